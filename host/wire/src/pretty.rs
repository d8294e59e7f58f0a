//! JSON for a person to read.

use crate::json::{Json, Kind, Token};

/// Deeper levels are not indented further, so that the text stays in proportion to the JSON.
const MAX_INDENT: usize = 12;

/// Indents JSON without decoding it, so that a person sees every digit and escape that a server would.
pub fn pretty(json: Json<'_>) -> String {
    let (mut text, mut closers, mut previous) = (String::new(), Vec::new(), None);
    for token in json.tokens() {
        let closer = if token == Token::Close { closers.pop() } else { None };
        let line_break = match (previous, closer) {
            (None | Some(Token::Key(_)), _) | (Some(Token::Open(_)), Some(_)) => None,
            (Some(Token::Open(_)), None) | (_, Some(_)) => Some("\n"),
            _ => Some(",\n"),
        };
        if let Some(line_break) = line_break {
            text.extend([line_break, &"  ".repeat(closers.len().min(MAX_INDENT))]);
        }
        match token {
            Token::Open(kind) => {
                let (opener, closer) = if kind == Kind::Object { ('{', '}') } else { ('[', ']') };
                text.push(opener);
                closers.push(closer);
            }
            Token::Close => text.extend(closer),
            Token::Key(key) => text.extend([key.text(), ": "]),
            Token::Scalar(value) => text.push_str(value.text()),
        }
        previous = Some(token);
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn indenting_keeps_digits_and_escapes() {
        let json = Json::parse(r#"{"n":1.10e400,"\u0061":[]}"#).unwrap();
        assert_eq!(pretty(json), "{\n  \"n\": 1.10e400,\n  \"\\u0061\": []\n}");
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), ".{0,4}".prop_map(Value::from)];
        leaf.prop_recursive(4, 32, 4, |inner| {
            let members = prop::collection::vec((".{0,3}", inner.clone()), 0..4);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), members.prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn indenting_agrees_with_serde(value in values()) {
            prop_assert_eq!(pretty(Json::parse(&value.to_string()).unwrap()), format!("{value:#}"));
        }
    }
}
