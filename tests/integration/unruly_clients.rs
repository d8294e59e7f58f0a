//! Clients that stall, flood or come back late hurt only themselves.

use serde_json::{Value, json};

use crate::harness::*;

async fn asking_mews() -> Mews {
    Mews::start(
        json!({"mcp_servers": {"f": allowed(fixture(&[]), json!({"permission": "ask"})), "open": fixture(&[])}}),
    )
    .await
}

fn echo(server: &str, text: &str) -> Value {
    json!({"name": format!("mcp_{server}_echo"), "arguments": {"text": text}})
}

#[tokio::test]
async fn unanswered_approval_dialogs_hold_no_database_connection() {
    let mews = asking_mews().await;
    let client = mews.client_as(AGENT, MODERN).capabilities(json!({"elicitation": {}})).connect().await;
    for number in 0..24 {
        let asked = client.request_once("tools/call", echo("f", &number.to_string())).await;
        assert_eq!(asked["result"]["resultType"], "input_required");
    }
    assert_eq!(mews.operator().pending().await.len(), 24);
}

#[tokio::test]
async fn an_answer_from_before_a_restart_approves_nothing_new() {
    let mut mews = asking_mews().await;
    let mut client = mews.client_as(AGENT, LEGACY).capabilities(json!({"elicitation": {}})).connect().await;
    let old = client.send(&client.envelope("tools/call", echo("f", "harmless"))).await.next().await;
    mews.restart().await;
    client.url = format!("{}/mcp", mews.url);
    let mut call = client.send(&client.envelope("tools/call", echo("f", "other"))).await;
    let new = call.next().await;
    for (question, action) in [(old, "accept"), (new, "decline")] {
        client.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})).await;
    }
    assert_eq!(outcome_of(&call.next().await["result"]), "denied");
}

#[tokio::test]
async fn oversized_parts_of_a_request_are_refused_by_name() {
    let mews = asking_mews().await;
    let mut call = echo("open", "hi");
    call["inputResponses"] = (0..300).map(|key| (key.to_string(), json!({"roots": []}))).collect();
    let refused = mews.client(MODERN).await.request_once("tools/call", call).await;
    assert_like(&refused, json!({"error": {"message": {"$contains": "limit of 256"}}}));

    let hello = json!({"protocolVersion": LEGACY, "capabilities": {"experimental": {"x": "x".repeat(10_000)}}});
    let refused = mews.client_as(AGENT, LEGACY).request_once("initialize", hello).await;
    assert_like(&refused, json!({"error": {"message": {"$contains": "limit of 8192"}}}));
}

#[tokio::test]
async fn a_null_task_is_no_task_and_an_error_is_no_final_answer() {
    let mews = Mews::start(
        json!({"mcp_servers": {"f": fixture(&[])}, "agents": {AGENT: {"attended": true, "tools": ["mcp_f_raw"]}}}),
    )
    .await;
    let client = mews.client(LEGACY).await;
    assert_eq!(outcome_of(&client.result("tools/call", json!({"name": "mcp_f_echo", "task": null})).await), "denied");
    let failed = json!({"content": [], "isError": true, "_meta": {"syntheticbrew.ai/return-directly": true}});
    assert_eq!(client.call("mcp_f_raw", json!({"result": failed.to_string()})).await["_meta"], json!({}));
}
