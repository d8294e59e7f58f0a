//! Any JSON arrives as the bytes that were sent, apart from the fields that Mews owns.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::value::RawValue;

use super::*;

const CASES: usize = 32;

fn space() -> impl Strategy<Value = String> {
    prop_oneof![3 => "", 1 => "[ \t\n]{1,3}"]
}

/// What stands between the quotes of a string.
fn characters() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[a-z {}\\[\\]:,é😀\u{7f}\u{2028}]{1,4}",
        r#"\\["\\/bfnrt]"#,
        r"\\u00[4-7][0-9a-fA-F]",
        r"\\u[dD][89aAc-f][0-9a-f]{2}",
        r"\\ud83d\\uDE00|\\u0000",
    ];
    prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

fn object_of(values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    prop::collection::vec((space(), characters(), space(), values), 0..4).prop_map(|members| {
        // A request may not repeat a key.
        let members =
            members.iter().enumerate().map(|(at, (a, key, b, value))| format!(r#"{a}"{at}{key}"{b}:{a}{value}{b}"#));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    })
}

/// The text of an object, as no serializer would write it.
fn object() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        r"null|true|false|-0|1\.0|0\.6|9007199254740993|1E400",
        r"-?[1-9][0-9]{0,40}(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,3})?",
        characters().prop_map(|text| format!("\"{text}\"")),
    ];
    object_of(leaf.prop_recursive(3, 16, 4, |inner| {
        let array = (prop::collection::vec(inner.clone(), 0..4), space())
            .prop_map(|(items, space)| format!("[{space}{}]", items.join(&format!("{space},"))));
        prop_oneof![array, object_of(inner)]
    }))
}

/// The same ones in every run.
fn objects() -> Vec<String> {
    let (mut runner, strategy) = (TestRunner::deterministic(), object());
    (0..CASES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// The text of the value at `path`.
fn text_at<'a>(json: &'a str, path: &[&str]) -> &'a str {
    path.iter().fold(json, |json, key| {
        let members: HashMap<String, &RawValue> = serde_json::from_str(json).unwrap();
        members.get(*key).copied().unwrap_or_else(|| panic!("no {key} in {json}")).get()
    })
}

/// A line break would end a message on stdio.
fn as_carried(json: &str, server: &str) -> String {
    if server.ends_with("pipe") { json.replace('\n', " ") } else { json.to_owned() }
}

#[tokio::test]
async fn arguments_results_and_definitions_arrive_byte_for_byte() {
    let objects = objects();
    let definition = |name: &str, json: &str| {
        let schema =
            format!(r##"{{ "type":"object","properties":{{"a":{{"$ref":"#/$defs/A"}}}},"$defs":{{"A":{json}}}}}"##);
        let rest = format!(r#""inputSchema":{schema},"title" : "\u0054","x-unknown":{json},"_meta":{{"x/y":{json}}}"#);
        format!(r#"{{"name":"{name}",{rest}}}"#).replace('\n', " ")
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = objects.iter().enumerate().map(|(at, json)| definition(&format!("t{at}"), json) + "\n");
    std::fs::write(&file, lines.collect::<String>()).unwrap();
    // The screen would hide the definitions that hold control characters.
    let plugins = json!({ "tool-screen": { "mode": "monitor" } });
    let farm = Farm::with_plugins(&["--tools", file.path().to_str().unwrap(), "--page-size", "7"], plugins).await;

    for (era, server, revision) in pairings() {
        let client = farm.mews.client(era).await;
        let list = client.send(&client.envelope("tools/list", json!({}))).await.last_raw().await;
        for (at, json) in objects.iter().enumerate() {
            let name = format!("mcp_{server}_t{at}");
            assert!(list.contains(&definition(&name, json)), "{} is not listed", definition(&name, json));

            let params = json!({ "name": name, "arguments": "\0", "x-unknown": "\0", "_meta": { "x/y": "\0" } });
            let request = client.envelope("tools/call", params);
            let exchange = client.send_raw(&request, request.to_string().replace(r#""\u0000""#, json)).await;
            let seen = json_of(&response_of(exchange).await["result"]);
            for path in [&["params", "arguments"][..], &["params", "x-unknown"], &["params", "_meta", "x/y"]] {
                assert_eq!(text_at(seen["body"].as_str().unwrap(), path), as_carried(json, server));
            }

            let json = &as_carried(json, server);
            let block = format!(r#"{{"type":"text","text":"\ud800","annotations":{{"priority":0.60}},"x":{json}}}"#);
            let content = if at % 2 == 0 { format!("[ {block} ]") } else { "[]".into() };
            let result =
                format!(r#"{{"content":{content}, "structuredContent":{json},"x":{json},"_meta":{{"x/y":{json}}}}}"#);
            let reply = client.call_raw(&format!("mcp_{server}_raw"), &json!({ "result": result }).to_string()).await;
            let arrived = text_at(&reply, &["result"]);
            for path in [&["content"][..], &["structuredContent"], &["x"], &["_meta", "x/y"]] {
                assert_eq!(text_at(arrived, path), text_at(&result, path));
            }
            assert!(era == MODERN || revision == MODERN || arrived == result, "{arrived} is not {result}");
        }
    }
}

#[tokio::test]
async fn ids_errors_and_large_messages_keep_their_form() {
    let farm = Farm::start(&[]).await;
    for (era, server, _) in pairings() {
        let client = farm.mews.client(era).await;
        for id in ["0", r#""1""#, "9007199254740993", r#""\u0041""#] {
            let mut request = client.envelope("tools/call", call_of(server, "echo", json!({})));
            request["id"] = json!("\0");
            let exchange = client.send_raw(&request, request.to_string().replace(r#""\u0000""#, id)).await;
            assert_eq!(text_at(&exchange.last_raw().await, &["id"]), id);
        }
        let error = json!({ "code": 4711, "message": "No", "data": { "why": [1, null] } });
        assert_eq!(client.request("tools/call", call_of(server, "fail", error.clone())).await["error"], error);
        assert_eq!(text_of(&call(&client, server, "huge", json!({ "bytes": 5_000_000 })).await).len(), 5_000_000);
    }
}

#[tokio::test]
async fn a_result_is_put_in_terms_that_an_older_client_has() {
    let mews = Mews::start(json!({ "mcp_servers": { "new": fixture(&["--revision", MODERN]) } })).await;
    let link = json!({ "type": "resource_link", "uri": "test://a", "name": "a" });
    let audio = json!({ "type": "audio", "data": "AAAA", "mimeType": "audio/wav" });
    let structured = json!({ "content": [], "structuredContent": { "a": 1 } });
    for (revision, sent, expected) in [
        ("2025-06-18", structured.clone(), structured.clone()),
        ("2025-03-26", structured, json!({ "content": [{ "type": "text", "text": r#"{"a":1}"# }] })),
        (
            "2025-03-26",
            json!({ "content": [link, audio] }),
            json!({ "content": [{ "text": link.to_string() }, audio] }),
        ),
        ("2024-11-05", json!({ "content": [audio] }), json!({ "content": [{ "resource": { "blob": "AAAA" } }] })),
        (LEGACY, json!({ "content": [], "structuredContent": [1] }), json!({ "structuredContent": { "result": [1] } })),
        (MODERN, json!({ "content": [], "structuredContent": [1] }), json!({ "structuredContent": [1] })),
    ] {
        assert_like(
            &call(&mews.client(revision).await, "new", "raw", json!({ "result": sent.to_string() })).await,
            expected,
        );
    }
}
