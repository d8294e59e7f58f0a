//! Legacy clients: their revisions, transports, batches and sessions.

use reqwest::Method;

use super::*;

async fn both_eras() -> Mews {
    Mews::start(json!({ "mcp_servers": { "old": fixture(&[]), "new": fixture(&["--revision", MODERN]) } })).await
}

#[tokio::test]
async fn each_revision_is_agreed_to_and_the_first_two_may_send_batches() {
    let mews = both_eras().await;
    for (asked, agreed, has_batches) in [
        ("2024-11-05", "2024-11-05", true),
        ("2025-03-26", "2025-03-26", true),
        ("2025-06-18", "2025-06-18", false),
        ("2023-01-01", LEGACY, false),
    ] {
        let client = mews.client(asked).await;
        assert_eq!(client.server["protocolVersion"], agreed);
        let [old, new] = ["old", "new"]
            .map(|server| client.envelope("tools/call", call_of(server, "echo", json!({ "text": server }))));
        let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        let mut exchange = client.send(&json!([old, notification, new])).await;
        let holds = |request: &Value, text| json!({ "$contains": { "id": request["id"], "result": { "content": [{ "text": text }] } } });
        assert_eq!(exchange.status, if has_batches { 200 } else { 400 });
        let expected = if has_batches {
            json!({ "$all": [[{}, {}], holds(&old, "old"), holds(&new, "new")] })
        } else {
            json!({ "error": {} })
        };
        assert_like(&exchange.next().await, expected);
    }
}

#[tokio::test]
async fn a_client_of_http_and_sse_calls_is_asked_and_may_send_batches() {
    let mews = both_eras().await;
    let mut client = mews.client_as(AGENT, "2024-11-05");
    let mut stream = Exchange::open(client.http(Method::GET)).await;
    client.url = format!("{}{}", mews.url, stream.next_raw().await.unwrap());
    let post = async |message: Value| assert_eq!(client.send(&message).await.status, 202, "{message}");

    post(client.envelope("initialize", json!({ "protocolVersion": "2024-11-05", "capabilities": { "sampling": {} } })))
        .await;
    assert_eq!(stream.next().await["result"]["protocolVersion"], "2024-11-05");
    for server in ["old", "new"] {
        post(client.envelope("tools/call", call_of(server, "sample", json!({})))).await;
        let question = stream.next_of("sampling/createMessage").await;
        post(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "model": server } })).await;
        assert_eq!(json_of(&stream.next().await["result"]), json!({ "model": server }));
    }
    post(json!([client.envelope("ping", json!({})), client.envelope("ping", json!({}))])).await;
    assert_like(&json!([stream.next().await, stream.next().await]), json!([{ "result": {} }, { "result": {} }]));

    drop(stream);
    until("the session to end", async || client.send(&client.envelope("ping", json!({}))).await.status == 404).await;
}

#[tokio::test]
async fn a_session_outlives_a_restart_and_ends_when_deleted() {
    let mut mews = both_eras().await;
    let mut client = rooted(&mews, LEGACY, &mews.folder("project")).await;
    mews.restart().await;
    client.url = format!("{}/mcp", mews.url);
    for server in ["old", "new"] {
        assert_like(&json_of(&call(&client, server, "roots", json!({})).await), json!({ "roots": [{}] }));
    }
    let ping = client.envelope("ping", json!({}));
    assert_eq!(client.clone().header("mcp-session-id", "made-up").send(&ping).await.status, 404);
    assert_eq!(Exchange::open(client.http(Method::DELETE)).await.status, 200);
    assert_eq!(client.send(&ping).await.status, 404);
}

#[tokio::test]
async fn overlapping_calls_with_one_id_each_get_their_own_reply() {
    let mews = both_eras().await;
    let client = mews.client(LEGACY).await;
    for server in ["old", "new"] {
        let (waiting, first) = waiting_call(&client, server, &mews.path(server)).await;
        let mut second = client.envelope("tools/call", call_of(server, "echo", json!({ "text": "second" })));
        second["id"] = first["id"].clone();
        assert_eq!(text_of(&client.send(&second).await.next().await["result"]), "second");
        mews.write(server, "");
        assert_like(
            &response_of(waiting).await,
            json!({ "id": first["id"], "result": { "content": [{ "text": "done" }] } }),
        );
    }
}

#[tokio::test]
async fn events_are_named() {
    let mews = both_eras().await;
    let client = mews.client(LEGACY).await;
    let request = client.envelope("tools/call", call_of("old", "log", json!({})));
    let events = Reply::to(client.http(Method::POST).json(&request)).await.text;
    assert_eq!(events.matches("event: message\ndata: {").count(), 2, "{events}");
}
