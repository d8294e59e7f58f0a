use mews_wire::headers::Param;
use mews_wire::json::Error;
use mews_wire::{Json, Message, Object, Rules, code, framing};
use serde_json::json;

#[test]
fn repeated_keys_are_found_at_any_depth_and_in_any_spelling() {
    for (text, repeated) in [
        (r#"{"a":1,"a":2}"#, Some("a")),
        (r#"[{"x":[{"path":1,"b":{"c":1},"p\u0061th":2}]}]"#, Some("path")),
        (r#"{"a":{"a":1},"b":[{"a":1},{"a":2}],"A":3}"#, None),
    ] {
        let expected = repeated.map(|key| Error::RepeatedKey(key.into()));
        assert_eq!(Json::parse_with(text, Rules::strict(128)).err(), expected, "{text}");
    }
}

#[test]
fn depth_is_limited_exactly_and_costs_no_stack() {
    let nested = |depth: usize| r#"[{"a":"#.repeat(depth / 2) + "1" + &"}]".repeat(depth / 2);
    assert!(Json::parse_with(&nested(128), Rules::strict(128)).is_ok());
    assert_eq!(Json::parse_with(&nested(128), Rules::strict(127)), Err(Error::TooDeep { limit: 127 }));
    assert!(Json::parse(&nested(1_000_000)).is_ok());
}

#[test]
fn canonical_form_ignores_spelling_but_no_digit() {
    for (a, b, same) in [
        (r#"{"b":"\u00e9\/","a":[1, 2]}"#, r#"{ "a":[1,2], "b":"é/" }"#, true),
        (r#""\ud83d\ude00\u000a""#, r#""😀\n""#, true),
        (r#""\uD83D""#, r#""\ud83d""#, true),
        (r#""\ud83d""#, r#""\ud83e""#, false),
        ("90071992547409931234567", "90071992547409931234568", false),
        ("[1,2]", "[2,1]", false),
    ] {
        assert_eq!(Json::parse(a).unwrap().canonical() == Json::parse(b).unwrap().canonical(), same, "{a} {b}");
    }
}

#[test]
fn a_lone_surrogate_does_not_swallow_its_neighbour() {
    assert_eq!(Json::parse(r#""\ud83d\u0041\ude00""#).unwrap().as_str().unwrap(), "\u{fffd}A\u{fffd}");
}

#[test]
fn messages_keep_their_ids_and_payloads() {
    for text in [
        r#"{"jsonrpc":"2.0","id":9007199254740993,"method":"m","params":{ "n" : 1.50e+400 }}"#,
        r#"{"jsonrpc":"2.0","id":"1","result":{"s":"\ud83d","priority":0.6}}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"m","extra":[]}}"#,
        r#"{"jsonrpc":"2.0","method":"m"}"#,
    ] {
        assert_eq!(Message::parse(format!("\u{feff} {text}\r\n"), Rules::ANY).unwrap().encode(), text);
    }
}

#[test]
fn bad_messages_get_the_right_error() {
    for (text, expected, id) in [
        (&b"{"[..], code::PARSE_ERROR, None),
        (b"\"\xff\"", code::PARSE_ERROR, None),
        (b"7", code::INVALID_REQUEST, None),
        (br#"{"id":1,"method":"m"}"#, code::INVALID_REQUEST, Some(1)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"m"}"#, code::INVALID_REQUEST, None),
        (br#"{"jsonrpc":"2.0","id":2,"method":"m","params":[1]}"#, code::INVALID_REQUEST, Some(2)),
    ] {
        let response = Message::parse(text, Rules::ANY).unwrap_err().response();
        assert_eq!((response.reply.error_code(), response.id), (Some(expected), id.map(Into::into)));
    }
}

#[test]
fn framed_messages_are_one_line() {
    assert_eq!(framing::event("{\r\n\"a\":\"\\n\"}".into()), "event: message\ndata: {  \"a\":\"\\n\"}\n\n");
}

#[test]
fn mirrored_arguments_follow_the_rules_for_annotations() {
    let marked = |kind: &str, name: &str| json!({"type": kind, "x-mcp-header": name});
    let params = |properties| Param::of_tool(&Object::from_value(&json!({"inputSchema": {"properties": properties}})));
    for invalid in [
        json!({"a": marked("number", "A")}),
        json!({"a": marked("string", "")}),
        json!({"a": marked("string", "A B")}),
        json!({"a": marked("string", "A"), "b": marked("string", "a")}),
        json!({"a": {"items": marked("string", "A")}}),
    ] {
        assert!(params(invalid.clone()).is_err(), "{invalid}");
    }
    let found = params(json!({"a": {"properties": {"b": marked("integer", "Count")}}})).unwrap();
    let arguments = Json::parse(r#"{"a":{"b":42}}"#).unwrap();
    assert_eq!(found[0].header, "mcp-param-count");
    assert_eq!([Some("42.0"), Some("43"), None].map(|header| found[0].agrees(arguments, header)), [true, false, false]);
}
