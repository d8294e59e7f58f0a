//! What reaches the server, and what comes back.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use mews_config::Limits;
use mews_upstream::{ErrorCode, Event, InProcess, Requester};
use mews_wire::{Json, Object, Reply, Rules};
use serde_json::{Value, json};

use crate::rig::*;

const AWKWARD: &str = r#"{"id":9007199254740993, "priority":0.60,"big":1e400,"text":"\ud83d é\u00e9","content":[]}"#;

async fn sent(rig: &Rig, caller: &Requester<'_>, params: String) -> Object {
    let echo = rig.echo_patched(caller, &Object::parse(params, Rules::ANY).unwrap(), None).await;
    Object::parse(echo.string("raw").unwrap().into_owned(), Rules::ANY).unwrap().object("params").unwrap()
}

#[tokio::test]
async fn payloads_arrive_byte_for_byte() {
    for way in every_way() {
        let rig = Rig::new(way).await;
        let params =
            format!("{{\"name\":\"mcp_x_echo\",\r\n\"arguments\":{AWKWARD},\"x\":1,\"_meta\":{{\"mine\":1.50}}}}");
        let params = sent(&rig, &agent("a"), params).await;
        assert_eq!(params.get("arguments").unwrap().text(), AWKWARD);
        assert_eq!((params.get("x").unwrap().text(), params.meta("mine").unwrap().text()), ("1", "1.50"));

        let mut exchange = rig.send(&agent("a"), "verbatim", json!({"text": AWKWARD})).await.unwrap();
        assert_eq!(finish(&mut exchange).await.unwrap().as_str(), AWKWARD);
    }
}

#[tokio::test]
async fn owned_metadata_and_tasks_follow_the_eras() {
    let key = |name: &str| format!("io.modelcontextprotocol/{name}");
    let declared = json!({"roots": {}, "tasks": {}, "extensions": {key("tasks"): {}}});
    let text = declared.to_string();
    let caller = Requester { capabilities: Json::parse(&text).unwrap(), log_level: Some("info"), ..agent("a") };
    let legacy = json!({"task": {}, "_meta": {"progressToken": "theirs"}}).to_string();
    let modern =
        json!({"task": {}, "_meta": {key("protocolVersion"): "2026-07-28", key("clientInfo"): {}}}).to_string();

    let rig = Rig::new("stdio legacy").await;
    let (same, other) =
        (value(&sent(&rig, &caller, legacy.clone()).await), value(&sent(&rig, &caller, modern.clone()).await));
    assert_eq!((&same["task"], &other["task"]), (&json!({}), &Value::Null));
    assert!(same["_meta"]["progressToken"].as_str().is_some_and(|own| own.parse::<u64>().is_ok()));
    assert!(other["_meta"]["progressToken"].is_u64());
    assert_eq!(other["_meta"].as_object().unwrap().keys().collect::<Vec<_>>(), ["progressToken"]);
    assert_eq!(rig.seen("logging/setLevel").await.len(), 1);

    let rig = Rig::new("stdio modern").await;
    let (same, other) = (value(&sent(&rig, &caller, modern).await), value(&sent(&rig, &caller, legacy).await));
    assert_eq!(same["_meta"][key("clientCapabilities")], declared);
    assert_eq!(other["_meta"][key("clientCapabilities")], json!({"roots": {}, "extensions": {}}));
    assert_eq!((&other["task"], &other["_meta"][key("logLevel")]), (&Value::Null, &json!("info")));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn overlapping_calls_each_get_their_own_reply() {
    for way in every_way() {
        let rig = Rig::new(way).await;
        let call = async |size| rig.call("big", json!({"size": size, "pad": "p".repeat(size)})).await.unwrap();
        for (index, result) in join_all((0..24).map(|index| call(index * 9000))).await.iter().enumerate() {
            assert_eq!(result["text"].as_str().unwrap().len(), index * 9000);
        }
    }
}

#[tokio::test]
async fn an_oversized_or_malformed_reply_fails_its_call_alone() {
    let limits = Limits { server_message_bytes: 6 << 20, ..Limits::default() };
    for way in every_way() {
        let rig = Rig::set_up(way, Setup { limits, ..Setup::default() }).await;
        let error = rig.call("big", json!({"size": 7 << 20})).await.unwrap_err();
        assert_eq!((error.code, error.may_have_run), (ErrorCode::MessageTooLarge, true));
        assert_eq!(rig.call("verbatim", json!({"text": "{oops}"})).await.unwrap_err().code, ErrorCode::Protocol);
        let mut exchange = rig.send(&agent("a"), "big", json!({"size": 5 << 20})).await.unwrap();
        assert!(finish(&mut exchange).await.unwrap().as_str().len() > 5 << 20);
    }
}

#[tokio::test]
async fn progress_and_logs_come_in_order_before_the_reply() {
    for way in STREAMING {
        let rig = Rig::new(way).await;
        let mut exchange = rig.send(&agent("a"), "progress", json!({"steps": 3})).await.unwrap();
        for step in 0..3 {
            assert!(matches!(exchange.next().await, Ok(Event::Progress(params)) if value(&params)["progress"] == step));
        }
        assert!(matches!(exchange.next().await, Ok(Event::Reply(_))));
        let mut exchange = rig.send(&agent("a"), "log", json!({})).await.unwrap();
        assert!(matches!(exchange.next().await, Ok(Event::Notification(log)) if value(&log.params)["data"] == "hello"));
    }
}

#[tokio::test]
async fn progress_resets_the_idle_timer_but_not_the_maximum() {
    let rig = Rig::with("stdio legacy", json!({"timeouts": {"idle": "2s", "max": "5s"}})).await;
    let (silent, steady, endless) = tokio::join!(
        rig.call("hang", json!({})),
        rig.call("progress", json!({"steps": 5, "pause": 0.5})),
        rig.call("progress", json!({"steps": 10_000, "pause": 0.1})),
    );
    assert!(silent.unwrap_err().message.contains("progress for 2s"));
    steady.unwrap();
    assert!(endless.unwrap_err().message.contains("maximum time of 5s"));
    assert_eq!(rig.seen("notifications/cancelled").await.len(), 2);
}

#[tokio::test]
async fn dropping_an_exchange_cancels_in_the_way_of_the_era() {
    for way in STREAMING {
        let rig = Rig::new(way).await;
        let mut exchange = rig.send(&agent("a"), "hang", json!({})).await.unwrap();
        assert!(matches!(exchange.next().await, Ok(Event::Progress(_))));
        drop(exchange);
        let sign = if way == "events modern" { "closed" } else { "notifications/cancelled" };
        until("the cancel arrives", async || !rig.seen(sign).await.is_empty()).await;
        let cancels = rig.seen(sign).await;
        assert_eq!((cancels.len(), &cancels[0]["params"]["requestId"]), (1, &rig.calls_of("hang").await[0]["id"]));
    }
}

#[tokio::test]
async fn an_error_reply_is_passed_on_whatever_its_http_status() {
    for way in ["json modern", "json legacy", "stdio legacy"] {
        let rig = Rig::new(way).await;
        let event = rig.upstream.send(&agent("a"), outgoing("tasks/get", &Object::EMPTY)).await.unwrap().next().await;
        assert!(matches!(&event, Ok(Event::Reply(reply)) if reply.error_code() == Some(-32601)), "{event:?}");
    }
}

#[tokio::test]
async fn noise_on_stdout_and_stderr_is_survived_and_shows_no_secret() {
    let rig = Rig::with("stdio legacy", json!({"env": {"API_KEY": "sk-0123456789abcdef"}})).await;
    assert_eq!(rig.call("noise", json!({})).await.unwrap(), json!({"content": []}));
    until("stderr is read", async || rig.upstream.status().stderr.ends_with("last words [secret]")).await;
    assert_eq!(rig.upstream.status().stderr.len(), 4096);
}

#[tokio::test]
async fn a_flood_is_bounded_and_the_reply_survives_it() {
    let rig = Rig::new("stdio legacy").await;
    let mut parked = rig.send(&session("s"), "flood", json!({})).await.unwrap();
    // Another caller gets logs only once the flooding call has its reply.
    until("the flood ends", async || {
        let mut log = rig.send(&session("other"), "log", json!({})).await.unwrap();
        matches!(log.next().await, Ok(Event::Notification(_)))
    })
    .await;
    let mut kept = 0;
    while let Event::Notification(_) = parked.next().await.unwrap() {
        kept += 1;
    }
    assert!((1..=4096).contains(&kept), "{kept}");
}

#[tokio::test]
async fn a_server_inside_mews_is_listed_and_called() {
    struct Inside;
    impl InProcess for Inside {
        fn request<'a>(&'a self, method: &'a str, params: Object) -> BoxFuture<'a, Reply> {
            Box::pin(async move {
                match method {
                    "tools/list" => Reply::Result(Object::from_value(&json!({"tools": [{"name": "mirror"}]}))),
                    "tools/call" => Reply::Result(params.object("arguments").unwrap()),
                    _ => Reply::error(-32601, "no"),
                }
            })
        }
    }
    let rig = Rig::set_up("stdio", Setup { in_process: Some(Arc::new(Inside)), ..Setup::default() }).await;
    assert_eq!(names(&rig.upstream.listing().unwrap()), ["mirror"]);
    assert_eq!(rig.call("mirror", json!({"a": 1})).await.unwrap(), json!({"a": 1}));
}
