//! What leaves Mews is masked in every copy, or does not leave.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::harness::*;

const ADDRESS: &str = "kovacs.anna@example.org";

async fn masking_mews() -> Mews {
    let servers = json!({"masked": allowed(fixture(&[]), json!({"mask": true})), "plain": fixture(&[])});
    Mews::start(json!({"mcp_servers": servers, "agents": {AGENT: {"attended": true}, "careful": {"attended": true, "mask": true}}})).await
}

/// The response to a call whose server answers with the JSON text `result`.
async fn through(client: &Client, server: &str, result: &str) -> String {
    client.call_raw(&format!("mcp_{server}_raw"), &json!({"result": result}).to_string()).await
}

/// `value` as a string literal, in one of the spellings that servers use.
fn spelled(value: &str) -> impl Strategy<Value = String> + use<> {
    let escaped: String = value.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let spellings = [
        json!(value).to_string(),
        json!(format!("Write to:\n{value}.")).to_string(),
        format!("\"{escaped}\""),
        json!(format!(r#"{{"to":"{escaped}"}}"#)).to_string(),
        json!(json!({"note": format!("é\t{value}")}).to_string()).to_string(),
    ];
    prop::sample::select(spellings.to_vec())
}

/// A result with the literal somewhere in it.
fn planted(literal: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = String> {
    let in_data = ["[1.50,@]", r#"{"data":@}"#, r#"{"blob" : @, "type":"image"}"#, r#"{"content":[{"type":@}]}"#];
    let places = [
        r#"{"content":[{"type":"text","text":@}]}"#,
        r#"{"content":[{"type":"text","text":@}],"isError":true}"#,
        r#"{"content":[{"type":"resource","resource":{"uri":"test://a","text":@}}]}"#,
        r#"{"content":[{"type":"resource_link","uri":"test://a","name":@}]}"#,
        r#"{"content":[],"structuredContent":{@:1}}"#,
        r#"{"content":[],"structuredContent":{"deep":#}}"#,
        r#"{"content":[],"_meta":{"deep":#}}"#,
        r#"{"content":[],"unknown":#}"#,
    ];
    let nesting = prop::collection::vec(prop::sample::select(in_data.to_vec()), 0..4);
    (literal, nesting, prop::sample::select(places.to_vec())).prop_map(|(literal, nesting, place)| {
        let deep = nesting.iter().fold("@".to_owned(), |inner, outer| outer.replace('@', &inner));
        place.replace('#', &deep).replace('@', &literal)
    })
}

#[tokio::test]
async fn a_planted_value_never_survives_and_a_clean_result_is_unchanged() {
    let mews = masking_mews().await;
    let (client, mut runner) = (mews.client(LEGACY).await, TestRunner::deterministic());
    for (value, placeholder) in [
        (ADDRESS, "[EMAIL]"),
        ("HU42 1177 3016 1111 1018 0000 0000", "[IBAN]"),
        ("4111 1111 1111 1111", "[CREDIT_CARD]"),
    ] {
        for _ in 0..60 {
            let result = planted(spelled(value)).new_tree(&mut runner).unwrap().current();
            let response = through(&client, "masked", &result).await;
            let decoded = serde_json::from_str::<Value>(&response).unwrap().to_string();
            assert!(decoded.contains(placeholder) && !decoded.contains(&value[4..12]), "{result} became {response}");
            assert!(!response.contains("u0031") && !response.contains("u006b"), "{result} became {response}");
        }
    }
    for _ in 0..60 {
        let result =
            planted(spelled("order 4821, version 1.2.3, on 2026-03-14")).new_tree(&mut runner).unwrap().current();
        assert!(through(&client, "masked", &result).await.contains(&result), "{result}");
    }
}

#[tokio::test]
async fn every_copy_is_masked_and_counted() {
    let mews = masking_mews().await;
    for era in ERAS {
        let client = mews.client(era).await;
        let image = json!({"type": "image", "mimeType": "image/png", "data": "4111111111111111"});
        let structured = json!({ADDRESS: 1, "szabo.peter@example.org": 2, "card": 4_111_111_111_111_111_u64, "phone": "20 123 4567"});
        let result = json!({"content": [{"type": "text", "text": format!("to {ADDRESS}")}, image], "structuredContent": structured});
        let masked = client.call("mcp_masked_raw", json!({"result": result.to_string()})).await;
        assert_eq!(masked["content"], json!([{"type": "text", "text": "to [EMAIL]"}, image]));
        assert_eq!(
            masked["structuredContent"],
            json!({"[EMAIL]": 1, "[EMAIL] (2)": 2, "card": "[CREDIT_CARD]", "phone": "[PHONE]"})
        );
        assert_eq!(
            mews.operator().audited("limit=1").await[0]["masked"],
            json!({"credit_card": 1, "email": 3, "phone": 1})
        );

        let failing = json!({"name": "mcp_masked_fail", "arguments": {"message": ADDRESS, "data": [ADDRESS]}});
        assert_like(
            &client.request("tools/call", failing).await,
            json!({"error": {"message": "[EMAIL]", "data": ["[EMAIL]"]}}),
        );
    }
}

#[tokio::test]
async fn only_masked_servers_and_agents_are_masked() {
    let mews = masking_mews().await;
    for (agent, server, expected) in
        [(AGENT, "plain", ADDRESS), (AGENT, "masked", "[EMAIL]"), ("careful", "plain", "[EMAIL]")]
    {
        let result = mews.rest_as(agent).call(&format!("mcp_{server}_echo"), json!({"text": ADDRESS})).await;
        assert_eq!(text_of(&result), expected, "{agent} {server}");
    }
    let client = mews.client_as("careful", LEGACY).connect().await;
    client.call("mcp_plain_change_list", json!({"list": "resources", "name": format!("inbox/{ADDRESS}")})).await;
    let listed = async || client.result("resources/list", json!({})).await.to_string();
    until("the new resource", async || listed().await.contains("[EMAIL]")).await;
    assert!(!listed().await.contains(ADDRESS));

    let file = mews.write("letter.txt", format!("\u{feff}Dear {ADDRESS},\r\n"));
    assert_eq!(mews.cli(&["mask", &file]).await.stdout, "\u{feff}Dear [EMAIL],\r\n");
}

#[tokio::test]
async fn a_scan_that_fails_in_any_way_withholds_the_result() {
    let servers = json!({"masked": allowed(fixture(&[]), json!({"mask": true}))});
    let mut mews = Mews::default();
    mews.write("data/policies/test-mask.wasm", std::fs::read(repository("tests/components/test-mask.wasm")).unwrap());
    mews.configure(json!({"mcp_servers": servers}));
    mews.launch().await;
    let echo = async |text: &str| {
        text_of(&mews.rest_as(AGENT).call("mcp_masked_echo", json!({"text": text})).await).to_owned()
    };
    const WITHHELD: &str = "Error: tool result withheld (privacy scan failed)";
    for fault in ["!trap", "!spin", "!outside", "!é"] {
        assert_eq!(echo(fault).await, WITHHELD, "{fault}");
        assert_eq!(echo("fine").await, "fine");
    }
    mews.configure(
        json!({"mcp_servers": servers, "plugins": {"privacy": {"mode": "monitor"}, "test-mask": {"mode": "off"}}}),
    );
    until("no mask to be enforcing", async || echo("fine").await == WITHHELD).await;
}
