use super::*;
use crate::harness::{AGENT, Process, assert_like};

async fn echo(mews: &Mews, numbers: std::ops::Range<usize>) {
    let agent = mews.rest_as(AGENT);
    for number in numbers {
        let call = json!({ "name": "mcp_fx_echo", "arguments": { "n": number } });
        agent.post("/api/v1/mcp/tools/call", call).await.expect(200);
    }
}

fn numbers(lines: &str) -> Vec<u64> {
    let number = |line| serde_json::from_str::<Value>(line).unwrap()["arguments"]["n"].as_u64().unwrap();
    lines.lines().map(number).collect()
}

#[tokio::test]
async fn calls_are_filtered_paged_and_exported() {
    let mews = with_fixture(json!({})).await;
    prints(&mews, "activity", "No calls.").await;
    echo(&mews, 0..60).await;
    fails(&mews, "call mcp_fx_read path=~/.claude/notes", "Denied").await;
    for (flags, rows) in [
        ("-n 100", 61),
        ("-n 40", 40),
        ("--outcome denied", 1),
        ("--policy memory-store --server fx --agent test", 1),
        ("--since 1h", 20),
        ("--until 1d", 0),
        ("--until 2020-01-01", 0),
        ("--since 2020-01-01T00:00:00+02:00", 20),
    ] {
        let listed = cli(&mews, &format!("activity --json {flags}")).await.json();
        assert_eq!(listed["calls"].as_array().unwrap().len(), rows, "{flags}");
    }
    prints(&mews, "activity", "memory-store: ").await;
    let exported = cli(&mews, "activity --export --tool mcp_fx_echo").await;
    assert_eq!(numbers(exported.success()), Vec::from_iter(0..60));

    cli(&mews, "agent add coder").await.success();
    prints(&mews, "activity --changes", "agent.add  coder").await;
    assert_like(&cli(&mews, "activity --changes --export").await.json(), json!({ "action": "agent.add" }));
    for wrong in ["activity --changes --agent a", "activity --since soon"] {
        assert_eq!(cli(&mews, wrong).await.status.code(), Some(2), "{wrong}");
    }
}

#[tokio::test]
async fn follow_prints_each_matching_call_once() {
    let mews = with_fixture(json!({})).await;
    echo(&mews, 0..3).await;
    let mut follower = Process::spawn(&mut command(&mews, "activity --follow --json -n 2 --tool mcp_fx_echo"));
    follower.printed(r#"{"n":2}"#).await;
    cli(&mews, "call mcp_fx_stats").await.success();
    echo(&mews, 3..300).await;
    follower.printed(r#"{"n":299}"#).await;
    assert_eq!(numbers(&follower.output()), Vec::from_iter(1..300));
}
