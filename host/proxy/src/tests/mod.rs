mod harness;

use serde_json::{Value, json};

use super::Endpoint;
use harness::{Harness, INITIALIZE, INITIALIZED};

const TOOLS_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

fn request(id: u32, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

fn call(id: u32) -> String {
    request(id, "tools/call", json!({"name": "a"}))
}

fn modern(id: u32, method: &str, mut params: Value) -> String {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    request(id, method, params)
}

fn result(id: impl Into<Value>) -> String {
    json!({"jsonrpc": "2.0", "id": id.into(), "result": {}}).to_string()
}

fn cancel(id: u32) -> String {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}).to_string()
}

#[tokio::test]
async fn a_session_relays_bytes_unchanged_and_calls_overlap() {
    let (mut helper, stream) = Harness::in_session().await;
    let slow = helper.pass(&call(1)).await;
    let odd =
        helper.pass(r#"{"id": 9007199254740993,"x":1.10,"jsonrpc":"2.0","method":"a","params":{"s":"\ud83d"}}"#).await;
    let sent = ["mcp-session-id", "mcp-protocol-version", "authorization", "x-mews-project"];
    assert_eq!(
        sent.map(|name| odd.header(name).unwrap()),
        ["one", "2025-06-18", "Bearer token", "/my%20r%C3%A9po/100%25"]
    );
    assert_eq!(odd.header("x-mews-helper").unwrap(), slow.header("x-mews-helper").unwrap());
    odd.answer(200, "{\"result\":{\"n\":1e400},\n\"jsonrpc\":\"2.0\",\"id\":9007199254740993}\n");
    assert_eq!(helper.read().await, r#"{"result":{"n":1e400}, "jsonrpc":"2.0","id":9007199254740993}"#);

    stream.send(TOOLS_CHANGED);
    assert_eq!(helper.read().await, TOOLS_CHANGED);

    let (events, question) = (slow.stream(), request(7, "elicitation/create", json!({})));
    events.send(&question);
    assert_eq!(helper.read().await, question);
    helper.pass(&result(7)).await.answer(202, "");
    events.send(&result(1));
    assert_eq!(helper.read().await, result(1));
    helper.finish(Some("one")).await;
}

#[tokio::test]
async fn a_lost_session_is_renewed_once_with_its_subscriptions() {
    let (mut helper, stream) = Harness::in_session().await;
    for (method, uri) in [("subscribe", "kept"), ("subscribe", "dropped"), ("unsubscribe", "dropped")] {
        helper.pass(&request(1, &format!("resources/{method}"), json!({"uri": uri}))).await.answer(200, &result(1));
        helper.read().await;
    }
    for refused in [helper.pass(&call(2)).await, helper.pass(&call(3)).await] {
        refused.answer(404, "");
    }
    helper.request().await.welcome("two");
    helper.expect(INITIALIZED).await.answer(202, "");
    let subscribe = helper.request().await;
    let repeated: Value = serde_json::from_str(&subscribe.body).unwrap();
    assert_eq!(repeated["params"]["uri"], "kept");
    subscribe.answer(200, &result(repeated["id"].clone()));
    for _ in 0..2 {
        let again = helper.request().await;
        let id = if again.body == call(2) { 2 } else { 3 };
        assert_eq!((again.body.clone(), again.header("mcp-session-id")), (call(id), Some("two")));
        again.answer(200, &result(id));
        assert_eq!(helper.read().await, result(id));
    }

    drop(stream);
    let _stream = helper.expect_get("two").await;
    assert_eq!(helper.read().await, TOOLS_CHANGED);
    helper.finish(Some("two")).await;
}

#[tokio::test]
async fn an_idle_client_gets_a_new_session_after_a_restart() {
    let (mut helper, stream) = Harness::in_session().await;
    drop(stream);
    helper.request().await.answer(404, "");
    helper.request().await.welcome("two");
    helper.expect(INITIALIZED).await.answer(202, "");
    let _stream = helper.expect_get("two").await;
    assert_eq!(helper.read().await, TOOLS_CHANGED);
    helper.finish(Some("two")).await;
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    let (mut helper, _stream) = Harness::in_session().await;
    drop(helper.pass(&call(1)).await.stream());
    let (id, message) = helper.read_error().await;
    assert!(id == 1 && message.contains("may have run"), "{message}");

    let events = helper.pass(&format!("[{},{TOOLS_CHANGED},{}]", call(2), call(3))).await.stream();
    events.send(&result(3));
    drop(events);
    assert_eq!(helper.read().await, result(3));
    let rest: Vec<Value> = serde_json::from_str(&helper.read().await).unwrap();
    assert!(rest.len() == 1 && rest[0]["id"] == 2 && rest[0]["error"].is_object());
    helper.finish(Some("one")).await;
}

#[tokio::test]
async fn a_cancelled_call_gets_no_answer_in_either_era() {
    let (mut helper, _stream) = Harness::in_session().await;
    let events = helper.pass(&call(1)).await.stream();
    helper.pass(&cancel(1)).await.answer(202, "");
    events.closed().await;

    let seen = helper.pass(&modern(2, "tools/call", json!({"name": "é"}))).await;
    let mirrored = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-session-id"].map(|name| seen.header(name));
    assert_eq!(mirrored, [Some("2026-07-28"), Some("tools/call"), Some("=?base64?w6k=?="), None]);
    let events = seen.stream();
    helper.write(&cancel(2));
    events.closed().await;
    helper.finish(Some("one")).await;
}

#[tokio::test]
async fn a_subscription_outlives_its_stream_and_does_not_hold_up_the_exit() {
    let mut helper = Harness::start().await;
    let listen = modern(4, "subscriptions/listen", json!({}));
    let meta = json!({"io.modelcontextprotocol/subscriptionId": 4});
    let notification = |method, params| json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string();
    let acknowledged = notification(
        "notifications/subscriptions/acknowledged",
        json!({"_meta": meta, "notifications": {"toolsListChanged": true}}),
    );
    helper.pass(&listen).await.stream().send(&acknowledged);
    assert_eq!(helper.read().await, acknowledged);

    let events = helper.expect(&listen).await.stream();
    events.send(&acknowledged);
    assert_eq!(helper.read().await, notification("notifications/tools/list_changed", json!({"_meta": meta})));
    helper.finish(None).await;
}

#[tokio::test]
async fn calls_in_flight_finish_after_the_input_closes() {
    let (mut helper, _stream) = Harness::in_session().await;
    let events = helper.pass(&call(1)).await.stream();
    helper.close_input();
    events.send(&request(7, "elicitation/create", json!({})));
    helper.read().await;
    let refusal = helper.request().await;
    assert!(refusal.body.starts_with(r#"{"jsonrpc":"2.0","id":7,"error""#), "{}", refusal.body);
    refusal.answer(202, "");
    events.send(&result(1));
    assert_eq!(helper.read().await, result(1));
    helper.finish(Some("one")).await;
}

#[tokio::test]
async fn each_refusal_reaches_its_request_with_advice() {
    let mut helper = Harness::start().await;
    let error = |id: Value| json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32600, "message": "no"}}).to_string();
    for (line, id) in [(INITIALIZE.to_owned(), 0), (modern(5, "tools/list", json!({})), 5)] {
        for (status, body, expected) in [
            (401, error(Value::Null), "Mews refused MEWS_TOKEN"),
            (400, error(Value::Null), "no"),
            (404, error(id.into()), "no"),
            (413, r#"{"error":"too large","code":"x"}"#.into(), "Mews answered 413 Payload Too Large: too large"),
            (200, "<html>".into(), "Check MEWS_URL"),
            (502, String::new(), "may have run"),
        ] {
            helper.pass(&line).await.answer(status, &body);
            let (answered, message) = helper.read_error().await;
            assert!(answered == id && message.contains(expected), "{status}: {answered} {message}");
        }
    }
    helper.write("not JSON");
    assert_eq!(helper.read_error().await.0, Value::Null);
    helper.finish(None).await;
}

#[tokio::test]
async fn each_request_is_told_when_mews_is_down() {
    // A port that is ours, and on which nothing listens.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut helper = Harness::with(&[("MEWS_URL", &format!("http://{}", socket.local_addr().unwrap()))], None).await;
    for (line, id) in [(INITIALIZE.to_owned(), 0), (call(1), 1)] {
        helper.write(&line);
        let (answered, message) = helper.read_error().await;
        assert!(answered == id && message.contains("Start it with `mews serve`"), "{message}");
    }
    helper.finish(None).await;
}

#[tokio::test]
async fn the_variables_choose_the_endpoint_and_the_credential() {
    let token = ("MEWS_TOKEN", "t");
    let bridge = [("MEWS_BRIDGE_URL", "{}/api/v1/internal/cli-mcp"), ("MEWS_BRIDGE_SECRET", "s"), token];
    for (variables, server, expected) in [
        (&[("MEWS_URL", "{}/"), token][..], None, ("/mcp", Some("Bearer t"), None)),
        (&[("MEWS_URL", "{}/base/mcp")], Some("git"), ("/base/mcp/servers/git", None, None)),
        (&[("MEWS_URL", "{}/mcp/servers/git")], None, ("/mcp/servers/git", None, None)),
        (&bridge, None, ("/mcp", None, Some("s"))),
    ] {
        let mut helper = Harness::with(variables, server).await;
        let seen = helper.pass(INITIALIZE).await;
        assert_eq!((seen.path.as_str(), seen.header("authorization"), seen.header("x-mews-bridge-secret")), expected);
    }
    for (name, value, server, expected) in [
        ("MEWS_BRIDGE_SECRET", "hush", None, "set both"),
        ("MEWS_URL", "localhost:1", None, "MEWS_URL must be the address"),
        ("MEWS_URL", "http://me:hush@localhost", None, "MEWS_URL must be the address"),
        ("MEWS_TOKEN", "hush\nhush", None, "MEWS_TOKEN holds a control character"),
        ("", "", Some("../x"), "--server: a name is"),
    ] {
        let error =
            Endpoint::new(|asked| (asked == name).then(|| value.to_owned()), server, None, |_| None).err().unwrap();
        let message = format!("{error:#}");
        assert!(message.contains(expected) && !message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn only_a_handshake_waits_for_the_mews_behind_a_proxy() {
    let mut mews = Harness::start().await;
    mews.pass(INITIALIZE).await.answer(502, "<html>");
    mews.expect(INITIALIZE).await.answer(200, &result(0));
    assert_eq!(mews.read().await, result(0));

    let mut mews = Harness::start().await;
    mews.pass(&modern(1, "tools/call", json!({"name": "a"}))).await.answer(502, "<html>");
    assert!(mews.read_error().await.1.contains("may have run"));
}
