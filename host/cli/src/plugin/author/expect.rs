//! Compares an answer with what a case expects of it.

use serde_json::Value;
use similar::TextDiff;

/// How the answer departs from the expectation, as a diff of their YAML. A fault passes only where one is expected.
pub fn difference(expected: &Value, answer: &Value) -> Option<String> {
    let is_surprise = answer.get("fault").is_some() && expected.get("fault").is_none();
    if is_surprise { diff(expected, answer) } else { mismatch(answer, expected) }
}

/// The same for any value.
pub fn mismatch(actual: &Value, expected: &Value) -> Option<String> {
    diff(expected, &as_expected(actual, expected))
}

fn diff(expected: &Value, seen: &Value) -> Option<String> {
    (seen != expected).then(|| {
        let (expected, seen) = (yaml(expected), yaml(seen));
        let diff = TextDiff::from_lines(&expected, &seen);
        diff.iter_all_changes().map(|change| format!("{} {change}", change.tag())).collect()
    })
}

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// The parts of `actual` that `expected` speaks of. It equals `expected` exactly when they agree.
fn as_expected(actual: &Value, expected: &Value) -> Value {
    let agrees = |actual: &Value, expected: &Value| as_expected(actual, expected) == *expected;
    let holds = |(key, inner): (&String, &Value)| match (key.as_str(), actual, inner) {
        ("$contains", Value::String(text), Value::String(part)) => text.contains(part),
        ("$contains", Value::Array(items), item) => items.iter().any(|each| agrees(each, item)),
        ("$not", _, unwanted) => !agrees(actual, unwanted),
        ("$all", _, Value::Array(all)) => all.iter().all(|each| agrees(actual, each)),
        _ => !is_operator(key) && actual.is_object() && agrees(&actual[key], inner),
    };
    match (actual, expected) {
        (_, Value::Object(keys)) if keys.keys().any(|key| is_operator(key)) => {
            if keys.iter().all(holds) {
                expected.clone()
            } else {
                actual.clone()
            }
        }
        (Value::Number(actual), Value::Number(number)) if actual.is_f64() && actual.as_f64() == number.as_f64() => {
            expected.clone()
        }
        (Value::Object(_), Value::Object(keys)) => {
            keys.iter().map(|(key, inner)| (key.clone(), as_expected(&actual[key], inner))).collect()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.iter().enumerate().map(|(at, item)| as_expected(item, &expected[at])).collect()
        }
        _ => actual.clone(),
    }
}

fn is_operator(key: &str) -> bool {
    matches!(key, "$contains" | "$not" | "$all")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_expectation_names_only_what_matters() {
        let answer = json!({"a": [{"b": 1.0, "c": "some text"}], "d": false});
        for (expected, agrees) in [
            (json!({"a": [{"b": 1}], "absent": null}), true),
            (json!({"a": [{"b": 2}]}), false),
            (json!({"a": []}), false),
            (json!({"a": [{}, null]}), false),
            (json!({"d": null}), false),
            (json!({"absent": {"b": null}}), false),
            (json!({"a": {"$contains": {"c": {"$contains": "text"}}}}), true),
            (json!({"a": {"$contains": {"c": {"$contains": "prose"}}}}), false),
            (json!({"a": {"$not": {"$contains": {"b": 1}}}}), false),
            (json!({"d": {"$not": true}}), true),
            (json!({"$not": {"d": true}, "a": []}), false),
            (json!({"absent": {}}), false),
            (json!({"$all": [{"d": false}, {"d": {"$not": true}}]}), true),
            (json!({"$all": [{"d": false}, {"d": true}]}), false),
        ] {
            assert_eq!(difference(&expected, &answer).is_none(), agrees, "{expected}");
        }
    }

    #[test]
    fn a_fault_satisfies_no_absence() {
        let diff = difference(&json!({"verdict": {"$not": "allow"}}), &json!({"fault": "crash"}));
        assert!(diff.unwrap().ends_with("+ fault: crash\n"));
    }
}
