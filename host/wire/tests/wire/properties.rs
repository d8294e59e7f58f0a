//! The scanner and the patcher against `serde_json`, on seeded random input.

use bytes::BytesMut;
use mews_wire::framing::{Frame, Lines};
use mews_wire::{Json, Message, Object, Rules, headers, quote};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(|members| Value::Object(Map::from_iter(members))),
        ]
    })
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[ab]", "[a-c\"\\\\\n\u{1} !#é😀]{0,20}", any::<String>()]
}

fn written(value: &Value, pretty: bool) -> String {
    if pretty { format!("{value:#}") } else { value.to_string() }
}

fn rebuilt(json: Json<'_>) -> Value {
    match json.kind() {
        mews_wire::Kind::Object => json.members().map(|(key, value)| (key, rebuilt(value))).collect(),
        mews_wire::Kind::Array => json.elements().map(rebuilt).collect(),
        mews_wire::Kind::String => json.as_str().unwrap().into(),
        _ => json.text().parse().unwrap(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7411), failure_persistence: None, ..Default::default() })]

    #[test]
    fn reads_what_was_written(value in value(), pretty: bool) {
        let text = written(&value, pretty);
        let json = Json::parse_with(&text, Rules::strict(8)).unwrap();
        prop_assert_eq!(&rebuilt(json), &value);
        prop_assert_eq!(&json.canonical().parse::<Value>().unwrap(), &value);
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        prop_assert_eq!(json.canonical(), Json::parse(&sorted.to_string()).unwrap().canonical());
    }

    #[test]
    fn accepts_what_serde_accepts(value in value(), at: prop::sample::Index, junk in r#"[\[\]{}",:\\ue0-9. -]{0,2}"#, cut: bool) {
        let mut characters: Vec<char> = value.to_string().chars().collect();
        let at = at.index(characters.len());
        characters.splice(at..at + usize::from(cut), junk.chars());
        let text = String::from_iter(characters);
        prop_assert_eq!(Json::parse(&text).is_ok(), serde_json::from_str::<&RawValue>(&text).is_ok(), "{}", text);
    }

    #[test]
    fn patches_change_only_their_keys(
        members in prop::collection::vec((text(), value()), 0..5),
        patches in prop::collection::btree_map(text(), prop::option::of(value()), 0..4),
        pretty: bool,
    ) {
        let mut expected = Map::from_iter(members);
        let params = written(&Value::Object(expected.clone()), pretty);
        let message = format!(r#"{{"other":{{"a":1}},"params":{params},"jsonrpc":"2.0","method":"m"}}"#);
        let Ok(Message::Notification(parsed)) = Message::parse(message, Rules::ANY) else { panic!("not parsed") };
        prop_assert_eq!(parsed.params.patched(&[]).as_str().to_owned(), params);

        let texts: Vec<_> = patches.iter().map(|(key, value)| (key, value.as_ref().map(Value::to_string))).collect();
        let patched = parsed.params.patched(&texts.iter().map(|(key, text)| (key.as_str(), text.as_deref())).collect::<Vec<_>>());
        for (key, value) in patches.clone() {
            match value {
                Some(value) => expected.insert(key, value),
                None => expected.shift_remove(&key),
            };
        }
        prop_assert_eq!(rebuilt(patched.json()).to_string(), Value::Object(expected).to_string());
        prop_assert_eq!(Object::from_raw(patched.raw().clone()), Some(patched));
    }

    #[test]
    fn a_span_is_replaced_and_the_rest_keeps_its_spelling(parts in [text(), text(), text()], escaped: [bool; 3]) {
        let spell = |index: usize| match escaped[index] {
            true => parts[index].encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
            false => quote(&parts[index])[1..].strip_suffix('"').unwrap().to_owned(),
        };
        let (literal, mut out) = (format!(r#""{}{}{}""#, spell(0), spell(1), spell(2)), String::new());
        mews_wire::json::write_replaced(&mut out, &literal, &[(parts[0].len()..parts[0].len() + parts[1].len(), "<\n>")]);
        prop_assert_eq!(out, format!(r#""{}<\n>{}""#, spell(0), spell(2)));
    }

    #[test]
    fn long_strings_with_dense_escapes_read_as_serde_reads_them(
        content in r#"(a{1,70}|é|😀|\\\\|\\\\|\\"|\\n|\\t|\\/|\\u00e9|\\ud83d\\ude00){0,120}"#,
        junk in r#"["\\\n]?x?"#,
        at: prop::sample::Index,
    ) {
        let array = format!(r#"["{content}",1]"#);
        prop_assert_eq!(rebuilt(Json::parse(&array).unwrap()), array.parse::<Value>().unwrap());
        let (before, after) = array.split_at(array.floor_char_boundary(at.index(array.len())));
        let broken = [before, &junk, after].concat();
        prop_assert_eq!(Json::parse(&broken).is_ok(), serde_json::from_str::<&RawValue>(&broken).is_ok(), "{}", broken);
    }

    #[test]
    fn quoting_and_header_encoding_round_trip(text in text()) {
        prop_assert_eq!(&serde_json::from_str::<String>(&quote(&text)).unwrap(), &text);
        prop_assert_eq!(headers::decode(&headers::encode(&text)).map(String::from), Some(text));
    }

    #[test]
    fn lines_do_not_depend_on_chunking(lines in prop::collection::vec("[a-z]{1,30}", 0..8), chunk in 1_usize..40) {
        let stream: String = lines.iter().map(|line| format!("{line}\n\n")).collect();
        let (mut splitter, mut buffer, mut frames) = (Lines::new(20), BytesMut::new(), Vec::new());
        for bytes in stream.as_bytes().chunks(chunk) {
            buffer.extend_from_slice(bytes);
            frames.extend(std::iter::from_fn(|| splitter.next(&mut buffer)).map(|frame| match frame {
                Frame::Line(line) => (true, line),
                Frame::TooLong { tail, .. } => (false, tail),
            }));
        }
        prop_assert_eq!(frames, lines.into_iter().map(|line| (line.len() <= 20, line.into())).collect::<Vec<_>>());
    }
}
