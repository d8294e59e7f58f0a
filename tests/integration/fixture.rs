//! The fixture and the harness's client with nothing between them, so that a failure elsewhere points at Mews.

use serde_json::json;

use crate::harness::*;

async fn pairs() -> Vec<(Remote, Client)> {
    let mut pairs = Vec::new();
    for (revision, reply) in [("2025-03-26", "json"), (LEGACY, "sse"), (MODERN, "json"), (MODERN, "sse")] {
        let server = Remote::fixture(&["--revision", revision, "--reply", reply, "--crlf"]).await;
        let client = Client::new(&server.url, revision).answering(|question| json!({ "to": question["method"] }));
        pairs.push((server, client.connect().await));
    }
    pairs
}

#[tokio::test]
async fn bytes_questions_and_notifications_travel() {
    for (_server, client) in pairs().await {
        let odd = r#"{"n": 9007199254740993, "f":1.0e0}"#;
        assert!(client.call_raw("request", odd).await.contains(r#"9007199254740993, \\\"f\\\":1.0e0}"#));
        assert!(client.call_raw("raw", &json!({ "result": odd }).to_string()).await.contains(odd));
        assert_eq!(json_of(&client.call("elicit", json!({})).await), json!({ "to": "elicitation/create" }));

        client.result("tools/call", json!({ "name": "progress", "_meta": { "progressToken": "p" } })).await;
        let progress = |step| json!({ "params": { "progressToken": "p", "progress": step } });
        assert_like(&client.notifications().into(), json!([progress(1), progress(2), progress(3)]));

        let mut stream = client.listen(&["test://watched-resource"]).await;
        client.call("change_list", json!({ "name": "fresh" })).await;
        client.call("update_resource", json!({})).await;
        assert_eq!(stream.next().await["method"], "notifications/tools/list_changed");
        assert_eq!(stream.next().await["method"], "notifications/resources/updated");
        assert!(client.tool_names().await.contains(&"fresh".to_owned()));
    }
}

#[tokio::test]
async fn tasks_run_in_both_designs() {
    let mut call = json!({ "name": "task", "arguments": { "requests": { "it": { "method": "roots/list" } } } });
    let answers = json!({ "it": { "roots": [] } });

    let server = Remote::fixture(&["--revision", MODERN]).await;
    let client =
        Client::new(&server.url, MODERN).capabilities(json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } }));
    let id = client.result("tools/call", call.clone()).await["taskId"].take();
    let get = async || client.result("tasks/get", json!({ "taskId": id })).await;
    until("the task to ask", async || get().await["status"] == "input_required").await;
    client.result("tasks/update", json!({ "taskId": id, "inputResponses": answers })).await;
    assert_eq!(json_of(&get().await["result"]), answers);

    let server = Remote::fixture(&[]).await;
    let client = Client::new(&server.url, LEGACY).answering(|_| json!({ "roots": [] })).connect().await;
    call["task"] = json!({});
    let id = client.result("tools/call", call).await["task"]["taskId"].take();
    assert_eq!(json_of(&client.result("tasks/result", json!({ "taskId": id })).await), answers);
}

#[tokio::test]
async fn a_revived_server_has_forgotten_its_sessions() {
    let mut server = Remote::fixture(&[]).await;
    let client = Client::new(&server.url, LEGACY).connect().await;
    let pid = server.process.pid().into();
    assert!(is_running(pid).await);
    server.kill().await;
    assert!(!is_running(pid).await);
    server.revive().await;
    assert_eq!(client.send(&client.envelope("ping", json!({}))).await.status, 404);
}
