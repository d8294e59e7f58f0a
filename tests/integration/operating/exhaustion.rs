//! Under a cap on its memory and files, Mews refuses what is past a limit and outlasts clients that stall.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::harness::*;

const MIB: usize = 1 << 20;
/// Writable address space. The stalled bodies below are more, so keeping them ends Mews.
const MEMORY_CAP: usize = 768 * MIB;
/// The same for the unread responses, since those that Mews keeps lie in buffers of up to twice their size.
const RESPONSES_CAP: usize = 1400 * MIB;
/// So Mews takes 128 connections.
const FILES: usize = 256;
const OTHER: &str = "other";

/// The servers are remote, since a child would inherit the caps.
async fn capped(memory: usize, servers: Value) -> Mews {
    let mut mews = Mews::default();
    mews.configure(
        json!({ "mcp_servers": servers, "agents": { AGENT: { "attended": true }, OTHER: { "attended": true } } }),
    );
    mews.wrapper = vec!["prlimit".into(), format!("--data={memory}"), format!("--nofile={FILES}")];
    mews.env("MEWS_THREADS", "2").env("RAYON_NUM_THREADS", "2").launch().await;
    mews.server_is("f", "connected").await;
    mews
}

/// On new connections, another agent's call runs and the operator is answered.
async fn assert_serves_others(mews: &Mews) {
    assert_eq!(text_of(&mews.rest_as(OTHER).call("mcp_f_echo", json!({ "text": "hi" })).await), "hi");
    mews.operator().get("/api/v1/agents").await.expect(200);
}

/// Connects and sends `text`, as far as Mews takes it.
async fn send(mews: &Mews, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut stream = socket.connect(mews.url.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let _ = patiently("Mews to take a request", stream.write_all(text.as_bytes())).await;
    stream
}

fn head(length: usize) -> String {
    let token = token_of(AGENT);
    format!(
        "POST {CALL_ROUTE} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n"
    )
}

fn whole_call(tool: &str, arguments: Value) -> String {
    let body = json!({ "name": tool, "arguments": arguments }).to_string();
    head(body.len()) + &body
}

/// Reads until the answer holds `words`.
async fn assert_answers(stream: &mut TcpStream, words: &str) {
    let mut answer = Vec::new();
    while !String::from_utf8_lossy(&answer).contains(words) {
        let read = patiently(words, stream.read_buf(&mut answer)).await;
        assert!(read.is_ok_and(|bytes| bytes > 0), "no {words:?} in {}", String::from_utf8_lossy(&answer));
    }
}

#[tokio::test]
async fn each_stated_limit_is_refused_by_name() {
    let scratch = Mews::default();
    let tool = |number| json!({ "name": format!("t{number}"), "inputSchema": { "type": "object" } }).to_string();
    let tools = scratch.write("tools", Vec::from_iter((0..10_001).map(tool)).join("\n"));
    let (server, crowded) = (Remote::fixture(&[]).await, Remote::fixture(&["--tools", &tools]).await);
    let mews = capped(MEMORY_CAP, json!({ "f": server.entry(), "crowded": crowded.entry() })).await;
    let agent = mews.rest_as(AGENT);

    // Before a byte of the body is sent, and without its end ever coming.
    assert_answers(&mut send(&mews, &head(1 << 40)).await, "limit of 33554432 bytes").await;
    let chunks = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB)).repeat(33);
    let chunked = head(0).replace("content-length: 0", "transfer-encoding: chunked") + &chunks;
    assert_answers(&mut send(&mews, &chunked).await, "limit of 33554432 bytes").await;
    assert_answers(&mut send(&mews, &format!("GET / HTTP/1.1\r\nx: {}", "x".repeat(33 << 10))).await, "431").await;

    let keys: String = (0..200_000).map(|number| format!(r#""{number}":0,"#)).collect();
    for (arguments, named) in [("[".repeat(30 * MIB), "128"), (format!(r#"{{{keys}"7":0}}"#), "7")] {
        let body = format!(r#"{{"name":"mcp_f_echo","arguments":{arguments}}}"#);
        let refused = Reply::to(agent.request(Method::POST, CALL_ROUTE).body(body)).await.expect(400);
        assert_like(&refused, json!({ "error": { "message": { "$contains": named } } }));
    }
    let client = mews.client("2025-03-26").await;
    let batch = format!("[{}]", [r#"{"jsonrpc":"2.0","method":"x"}"#].repeat(200_000).join(","));
    assert!(client.send_raw(&json!({}), batch).await.last_raw().await.contains("1 to 256"));
    let component = mews.operator().request(Method::POST, "/api/v1/plugins?name=big").body(vec![0; 129 * MIB]);
    assert_eq!(Reply::to(component).await.expect(413)["code"], "component_too_large");

    let huge = agent.call("mcp_f_huge", json!({ "bytes": 200 * MIB })).await;
    assert_like(
        &huge,
        json!({ "isError": true, "content": [{ "text": { "$contains": "limits.server_message_bytes" } }] }),
    );
    assert_like(
        &mews.server_is("crowded", "error").await,
        json!({ "error": { "$contains": "limits.tools_per_server" } }),
    );
    assert_serves_others(&mews).await;
}

#[tokio::test]
async fn idle_connections_and_unfinished_requests_make_room_for_others() {
    let server = Remote::fixture(&[]).await;
    let mews = capped(MEMORY_CAP, json!({ "f": server.entry() })).await;
    let mut running = send(&mews, &whole_call("mcp_f_wait", json!({ "path": mews.path("go") }))).await;
    until("the call to begin", async || mews.metric("mews_calls_in_flight").await == Some(1.)).await;
    let half_a_head = format!("GET /healthz HTTP/1.1\r\nx: {}", "x".repeat(30_000));
    let unread = "GET /api/v1/agents HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(20);
    let half_a_login = "POST /api/v1/login HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{";
    for beginning in ["", &half_a_head, half_a_login, &unread, &(head(100) + "{")] {
        let mut crowd = Vec::new();
        for _ in 0..FILES + 50 {
            crowd.push(send(&mews, beginning).await);
        }
        assert_serves_others(&mews).await;
        assert!(mews.metric("mews_connections").await.unwrap() <= (FILES / 2) as f64);
    }
    until("only the first call to be in flight", async || mews.metric("mews_calls_in_flight").await == Some(1.)).await;
    mews.write("go", "");
    assert_answers(&mut running, "done").await;
    assert!(!mews.output().contains("cannot accept"));
}

#[tokio::test]
async fn one_agents_streams_cannot_take_every_connection() {
    let server = Remote::fixture(&[]).await;
    let mews = capped(MEMORY_CAP, json!({ "f": server.entry() })).await;
    let token = token_of(AGENT);
    let stream = format!(
        "GET /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\naccept: text/event-stream\r\n\r\n"
    );
    let mut streams = Vec::new();
    for number in 0..FILES {
        streams.push(send(&mews, &stream).await);
        assert_answers(&mut streams[number], if number < 96 { "event: endpoint" } else { "too_many_connections" })
            .await;
    }
    assert_serves_others(&mews).await;
    drop(streams);
    until("the share to come free", async || mews.rest_as(AGENT).get("/api/v1/mcp/tools/list").await.status == 200)
        .await;
}

#[tokio::test]
async fn bodies_that_never_end_take_bounded_memory() {
    let server = Remote::fixture(&[]).await;
    let mews = capped(MEMORY_CAP, json!({ "f": server.entry() })).await;
    let most = head(32 * MIB) + &" ".repeat(31 * MIB);
    let mut stalled = Vec::new();
    for _ in 0..30 {
        stalled.push(send(&mews, &most).await);
    }
    assert_answers(&mut send(&mews, &most).await, "still arriving fill").await;
    assert_serves_others(&mews).await;
    drop(stalled);
    let (agent, large) =
        (mews.rest_as(AGENT), json!({ "name": "mcp_f_stats", "arguments": { "text": "x".repeat(MIB) } }));
    until("room to come free", async || agent.post(CALL_ROUTE, large.clone()).await.status == 200).await;
}

#[tokio::test]
async fn responses_and_streams_that_nobody_reads_take_bounded_memory() {
    let server = Remote::fixture(&[]).await;
    let mews = capped(RESPONSES_CAP, json!({ "f": server.entry() })).await;
    let client = mews.client(LEGACY).await;
    let flood = json!({ "name": "mcp_f_flood", "arguments": { "count": 400, "bytes": 100_000 } });
    let floods = [(); 2].map(|()| client.envelope("tools/call", flood.clone()));
    let _unread_streams = join_all(floods.iter().map(|flood| client.send(flood))).await;
    let mut unread = Vec::new();
    for number in 0..60 {
        unread.push(send(&mews, &whole_call("mcp_f_huge", json!({ "bytes": 24 * MIB }))).await);
        patiently("the response to begin", unread[number].peek(&mut [0])).await.unwrap();
        // Each has a second of grace, in which a fast machine would pile up any number. Eleven fill the room.
        let shed = async || mews.metric("mews_connections_shed_total").await.unwrap() as usize;
        until("the oldest to be closed", async || shed().await + 11 > number).await;
    }
    assert_serves_others(&mews).await;
}
