use super::*;
use crate::harness::{Rest, assert_like};

#[tokio::test]
async fn an_agent_is_added_changed_and_removed() {
    let mews = with_fixture(json!({})).await;
    let listed = async |token: &str| Rest::new(&mews.url, Some(token.trim())).get("/api/v1/mcp/tools/list").await;
    let token = cli(&mews, "agent add coder --tools mcp_fx_echo,mcp_fx_raw").await.success().to_owned();
    let two = json!({ "tools": [{ "name": "mcp_fx_echo" }, { "name": "mcp_fx_raw" }] });
    assert_like(&listed(&token).await.expect(200), two);
    prints(&mews, "agent list", "autonomous  mcp_fx_echo, mcp_fx_raw").await;
    prints(&mews, "agent edit coder --attended --remove-tools mcp_fx_raw", "(attended)\nTools: mcp_fx_echo\n").await;

    prints(&mews, "agent permit coder mcp_fx_echo never", "mcp_fx_echo is `never` for coder.").await;
    fails(&mews, "call mcp_fx_echo --agent coder", "Denied").await;
    prints(&mews, "agent permit coder mcp_fx_echo default", "`always`").await;
    prints(&mews, "agent permit coder mcp_fx_* ask", "mcp_fx_*: ask").await;
    prints(&mews, "agent show coder", "mcp_fx_echo    ask").await;
    prints(&mews, "agent permit coder mcp_fx_raw always", "not on the agent's tool list").await;
    prints(&mews, "agent permit test mcp_fx_raw ask", "`ask` for test").await;
    fails(&mews, "agent token test", "declared in the config file").await;

    fails(&mews, "agent token coder", "pass --yes").await;
    let new_token = cli(&mews, "agent token coder --yes").await.success().to_owned();
    assert_eq!((listed(&token).await.status, listed(&new_token).await.status), (401, 200));
    fails(&mews, "agent remove coder", "pass --yes").await;
    prints(&mews, "agent remove coder -y", "Removed coder.").await;
    listed(&new_token).await.expect(401);
}

#[tokio::test]
async fn no_tool_list_is_emptied_unasked() {
    let mews = Mews::start(json!({})).await;
    fails(&mews, "agent add coder --tools=", "names no tool").await;
    cli(&mews, "agent add coder --tools a").await.success();
    for flags in ["--remove-tools a", "--tools=", "--tools ,", "--all-tools"] {
        fails(&mews, &format!("agent edit coder {flags}"), "gives coder every tool").await;
    }
    fails(&mews, "agent edit coder --remove-tools b", "not an entry").await;
    assert_like(&cli(&mews, "agent show coder --json").await.json(), json!({ "agent": { "tools": ["a"] } }));
    prints(&mews, "agent edit coder --all-tools --yes", "Tools: all").await;
    fails(&mews, "agent edit coder --add-tools b", "Limit it to b?").await;
}
