use super::*;

#[tokio::test]
async fn a_replay_compares_with_what_is_enforced_and_says_when_it_had_no_calls() {
    let mews = Mews::start(json!({"mcp_servers": {"f": fixture(&[])}})).await;
    let (file, settings) = (test_policy(), json!({"rules": [{"when": "boom", "then": "deny"}]}).to_string());
    mews.cli(&["plugin", "add", &file, "--settings", &settings, "--mode", "monitor", "--yes"]).await.success();
    let empty = mews.cli(&["plugin", "replay", &file]).await;
    assert!(empty.success().starts_with("No call was replayed"), "{empty:?}");

    mews.rest_as(AGENT).call("mcp_f_echo", json!({"text": "boom"})).await;
    mews.rest_as(AGENT).call("memory_search", json!({"query": "boom"})).await;
    let replay = async || mews.cli(&["plugin", "replay", &file, "--json"]).await.json();
    assert_like(&replay().await, json!({"current": null, "replayed": 2, "changed": 2}));
    mews.cli(&["plugin", "set", "test-policy", "--mode", "enforce"]).await.success();
    assert_like(&replay().await, json!({"replayed": 2, "changed": 0}));
}
