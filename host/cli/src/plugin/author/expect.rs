//! Compares an answer with what a case expects of it.

use serde_json::Value;
use similar::TextDiff;

/// How the answer departs from the expectation, as a diff of their YAML. A fault passes only where one is expected.
pub fn difference(expected: &Value, answer: &Value) -> Option<String> {
    let is_surprise = answer.get("fault").is_some() && expected.get("fault").is_none();
    let seen = if is_surprise { answer.clone() } else { as_expected(answer, expected) };
    (seen != *expected).then(|| {
        let (expected, seen) = (yaml(expected), yaml(&seen));
        let diff = TextDiff::from_lines(&expected, &seen);
        diff.iter_all_changes().map(|change| format!("{} {change}", change.tag())).collect()
    })
}

pub fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// The parts of `actual` that `expected` speaks of. It equals `expected` exactly when they agree.
fn as_expected(actual: &Value, expected: &Value) -> Value {
    let agrees = |actual, expected| as_expected(actual, expected) == *expected;
    let holds = match (actual, expected.get("$contains"), expected.get("$not")) {
        (Value::String(text), Some(Value::String(part)), None) => text.contains(part),
        (Value::Array(items), Some(item), None) => items.iter().any(|each| agrees(each, item)),
        (_, None, Some(unwanted)) => !agrees(actual, unwanted),
        _ => false,
    };
    match (actual, expected) {
        (_, Value::Object(keys)) if holds && keys.len() == 1 => expected.clone(),
        (Value::Number(actual), Value::Number(number)) if actual.is_f64() && actual.as_f64() == number.as_f64() => {
            expected.clone()
        }
        (Value::Object(_), Value::Object(keys)) if !keys.keys().any(|key| key == "$contains" || key == "$not") => {
            keys.iter().map(|(key, inner)| (key.clone(), as_expected(&actual[key], inner))).collect()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.iter().enumerate().map(|(at, item)| as_expected(item, &expected[at])).collect()
        }
        _ => actual.clone(),
    }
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
