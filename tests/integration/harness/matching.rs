//! Patterns over JSON. An object names only the keys that matter (null: absent or null), an array matches item by
//! item, `{"$contains": P}` finds a substring or an item, `{"$not": P}` inverts and `{"$all": [P…]}` combines.

use serde_json::{Value, json};

/// Where and how `actual` departs from `pattern`, if it does.
pub fn mismatch(actual: &Value, pattern: &Value) -> Option<String> {
    let unless = |holds: bool| (!holds).then(|| format!(" is {actual}, not {pattern}"));
    let fits = |actual, pattern| mismatch(actual, pattern).is_none();
    match (actual, pattern) {
        (_, Value::Object(fields)) if !fields.is_empty() => {
            fields.iter().find_map(|(key, inner)| match (&**key, actual) {
                ("$not", _) => unless(!fits(actual, inner)),
                ("$all", _) => inner.as_array().unwrap().iter().find_map(|each| mismatch(actual, each)),
                ("$contains", Value::String(text)) => unless(text.contains(inner.as_str().unwrap())),
                ("$contains", Value::Array(items)) => unless(items.iter().any(|item| fits(item, inner))),
                (_, Value::Object(_)) if key != "$contains" => {
                    mismatch(&actual[key], inner).map(|how| format!(".{key}{how}"))
                }
                _ => unless(false),
            })
        }
        (_, Value::Object(_)) => unless(actual.is_object()),
        (Value::Array(items), Value::Array(patterns)) if items.len() == patterns.len() => {
            (0..items.len()).find_map(|at| mismatch(&items[at], &patterns[at]).map(|how| format!("[{at}]{how}")))
        }
        _ => unless(actual == pattern),
    }
}

#[track_caller]
pub fn assert_like(actual: &Value, pattern: Value) {
    if let Some(how) = mismatch(actual, &pattern) {
        panic!("value{how}\nin {actual:#}");
    }
}

#[test]
fn patterns_tell_matches_from_mismatches() {
    let actual = json!({ "a": [{ "b": 1, "c": "some text" }], "d": false });
    for (pattern, fits) in [
        (json!({ "a": [{ "b": 1 }], "absent": null }), true),
        (json!({ "a": [{ "b": 2 }] }), false),
        (json!({ "a": [] }), false),
        (json!({ "d": null }), false),
        (json!({ "absent": {} }), false),
        (json!({ "absent": { "b": null } }), false),
        (json!({ "a": { "$contains": { "c": { "$contains": "text" } } } }), true),
        (json!({ "a": { "$contains": { "c": { "$contains": "prose" } } } }), false),
        (json!({ "a": { "$not": { "$contains": { "b": 1 } } } }), false),
        (json!({ "$all": [{ "d": false }, { "d": { "$not": true } }] }), true),
        (json!({ "$all": [{ "d": false }, { "d": true }] }), false),
    ] {
        assert_eq!(mismatch(&actual, &pattern).is_none(), fits, "{pattern}");
    }
}
