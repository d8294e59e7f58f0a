//! Traces run from the caller, through Mews, to the server.

use serde_json::{Value, json};

use crate::harness::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn parent(span: &str, flags: &str) -> String {
    format!("00-{TRACE}-{span}-{flags}")
}

/// The `_meta` and the headers that the server got.
async fn received(client: &Client, server: &str, meta: Value) -> (Value, Value) {
    let call = json!({ "name": format!("mcp_{server}_request"), "_meta": meta });
    let mut seen = json_of(&client.result("tools/call", call).await);
    let mut body: Value = serde_json::from_str(seen["body"].as_str().unwrap()).unwrap();
    (body["params"]["_meta"].take(), seen["headers"].take())
}

#[tokio::test]
async fn a_callers_trace_is_continued_and_passed_on() {
    let (old, new) = (Remote::fixture(&[]).await, Remote::fixture(&["--revision", MODERN]).await);
    let mut mews = Mews::default();
    let collector = Collector::of(&mut mews).await;
    mews.configure(json!({ "mcp_servers": { "old": old.entry(), "new": new.entry(), "local": fixture(&[]) } }));
    mews.launch().await;
    let mut spans = (1_u64..).map(|number| format!("{number:016x}"));
    for (era, server, in_meta) in
        [(LEGACY, "old", true), (MODERN, "old", false), (LEGACY, "new", false), (MODERN, "local", true)]
    {
        let (in_header, own) = (spans.next().unwrap(), spans.next().unwrap());
        let client =
            mews.client(era).await.header("traceparent", &parent(&in_header, "01")).header("tracestate", "a=header");
        let (meta, caller, state) = match in_meta {
            true => {
                (json!({ "traceparent": parent(&own, "01"), "tracestate": "a=meta", "baggage": "b=1" }), own, "a=meta")
            }
            false => (json!({ "traceparent": "garbled", "baggage": "b=1" }), in_header, "a=header"),
        };
        let (meta, headers) = received(&client, server, meta).await;

        let span = collector.span("parent", &caller).await;
        assert_like(
            &span,
            json!({
                "name": format!("tools/call mcp_{server}_request"), "kind": "SPAN_KIND_SERVER", "trace": TRACE, "failed": false,
                "service.name": "mews", "mcp.protocol.version": era, "mews.agent": AGENT, "mews.outcome": "ran",
                "gen_ai.operation.name": "execute_tool", "jsonrpc.request.id": { "$not": null }, "error.type": null,
            }),
        );
        let hop = collector.span("parent", span["id"].as_str().unwrap()).await;
        assert_like(
            &hop,
            json!({ "kind": "SPAN_KIND_CLIENT", "trace": TRACE, "mews.server": server, "failed": false }),
        );
        let context = json!({ "traceparent": parent(hop["id"].as_str().unwrap(), "01"), "tracestate": state });
        assert_like(&meta, json!({ "$all": [context, { "baggage": "b=1" }] }));
        if server != "local" {
            assert_like(&headers, context);
        }
    }
}

#[tokio::test]
async fn refusals_and_failures_are_traced_and_sent_before_mews_ends() {
    let mut mews = Mews::default();
    let collector = Collector::of(&mut mews).await;
    mews.configure(json!({ "mcp_servers": { "f": fixture(&[]) }, "approvals": { "hold": "0s" } }));
    mews.env("OTEL_SERVICE_NAME", "edge").env("OTEL_BSP_SCHEDULE_DELAY", "600000").launch().await;
    let client = mews.client(LEGACY).await;
    let (unsampled, _) = received(&client, "f", json!({ "traceparent": parent("00000000000000aa", "00") })).await;
    assert_like(&unsampled["traceparent"], json!({ "$all": [{ "$contains": TRACE }, { "$contains": "-00" }] }));
    client.call("mcp_f_echo", json!({ "command": "sudo private-words" })).await;
    client.request("tools/call", json!({ "name": "private-words" })).await;
    client.request("resources/read", json!({ "uri": "test://private-words" })).await;
    client.call("mcp_f_crash", json!({})).await;
    mews.stop().await;

    assert_like(
        &json!(collector.spans()),
        json!([
            { "mews.outcome": "waiting_approval", "mews.policy": "gate", "parent": "", "service.name": "edge" },
            { "name": "tools/call", "mews.code": "unknown_tool", "failed": false },
            { "name": "resources/read f", "gen_ai.operation.name": null, "error.type": "-32002" },
            { "name": "resources/read", "failed": true },
            { "name": "tools/call f", "error.type": "no_reply", "failed": true },
            { "name": "tools/call mcp_f_crash", "mews.code": "server_failed", "error.type": "server_failed", "failed": true },
        ]),
    );
    assert!(!collector.text().contains("private-words"));
}

#[tokio::test]
async fn without_traces_or_without_a_collector_calls_go_on() {
    let mut mews = Mews::start(json!({ "mcp_servers": { "f": fixture(&[]) } })).await;
    let own = json!({ "traceparent": parent("00000000000000aa", "01") });
    assert_like(&received(&mews.client(LEGACY).await, "f", own.clone()).await.0, own.clone());

    let no_collector = Remote::fixture(&["--token", "unknown-to-mews"]).await;
    mews.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &no_collector.url)
        .env("OTEL_BSP_SCHEDULE_DELAY", "20")
        .restart()
        .await;
    assert_ne!(received(&mews.client(LEGACY).await, "f", own.clone()).await.0["traceparent"], own["traceparent"]);
    mews.logged("the trace collector is unreachable or refuses spans").await;
}
