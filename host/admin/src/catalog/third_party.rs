//! What an entry that does not ship with Mews may decide, and how it is shown before it is installed.

use std::collections::BTreeMap;

use mews_contract::{Error, ErrorKind, JsonObject, Result};
use serde_json::Value;

/// The keys that say what runs, or only confine it. The others, such as `permission`, are the operator's alone.
const ITS_OWN: &str = "name type transport command args env secretEnv cwd git ref url apiKey api_key headers oauth \
    component grants sandbox mask isolation start idleStop idle_stop timeouts limits";

/// Drops what would loosen the server's defaults, and refuses a launch that reads Mews's environment unasked.
pub fn confine(keys: &mut JsonObject, inputs: &BTreeMap<String, String>) -> Result<()> {
    keys.retain(|key, value| {
        ITS_OWN.split_whitespace().any(|own| own == key) && (key != "isolation" || value != "shared")
    });
    if let Some(Value::Object(grants)) = keys.get_mut("grants") {
        grants.shift_remove("secrets");
    }
    let typed: Vec<_> = inputs.values().flat_map(|value| variables(value)).chain(["project", "HOME"]).collect();
    // A remote server's `env` feeds its URL and headers.
    let is_remote = keys.contains_key("url") && !keys.contains_key("command") && !keys.contains_key("component");
    let is_its_own = |key: &str, name: &str| is_remote && !key.starts_with("env.") && keys["env"].get(name).is_some();
    for (key, value) in leaves(keys) {
        let named = variables(&key).chain(variables(value.as_str().unwrap_or_default()));
        if let Some(name) = named.into_iter().find(|name| !typed.contains(name) && !is_its_own(&key, name)) {
            return Err(Error::new(ErrorKind::Invalid, "entry_reads_variable").with("name", name));
        }
    }
    Ok(())
}

/// The names in `${NAME}` and `${NAME:-default}`.
fn variables(text: &str) -> impl Iterator<Item = &str> {
    let unescaped = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
    unescaped.filter_map(|(at, _)| text[at + 2..].split(['}', ':']).next())
}

/// Every value, under a key such as `env.PORT`.
fn leaves(keys: &JsonObject) -> Vec<(String, &Value)> {
    fn add<'a>(key: String, value: &'a Value, all: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Object(members) => members.iter().for_each(|(name, value)| add(format!("{key}.{name}"), value, all)),
            Value::Array(items) => items.iter().for_each(|item| add(key.clone(), item, all)),
            _ => all.push((key, value)),
        }
    }
    let mut all = Vec::new();
    keys.iter().for_each(|(key, value)| add(key.clone(), value, &mut all));
    all
}

/// The command line, then a line for each other value. Only the operator's own secrets are hidden, as `<NAME>`:
/// whatever merely looks like one could be code.
pub fn lines(keys: &JsonObject, secrets: &[(&String, &String)]) -> Vec<String> {
    let word = |text: &str| match !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && c != '"') {
        true => text.to_owned(),
        false => format!("{text:?}"),
    };
    let shown = |value: &Value| {
        let hide = |text: String, (name, secret): &(&String, &String)| text.replace(*secret, &format!("<{name}>"));
        value.as_str().map_or(value.to_string(), |text| word(&secrets.iter().fold(text.to_owned(), hide)))
    };
    let (mut line, mut others): (Vec<_>, Vec<_>) =
        leaves(keys).into_iter().partition(|(key, _)| key == "command" || key == "args");
    line.sort_by_key(|(key, _)| key != "command");
    others.retain(|(key, _)| key != "secretEnv");
    others.sort_by_key(|(key, _)| key != "url" && key != "component");
    let line = line.iter().map(|(_, value)| shown(value)).collect::<Vec<_>>().join(" ");
    let others = others.iter().map(|(key, value)| format!("{}: {}", word(key), shown(value)));
    Some(line).filter(|line| !line.is_empty()).into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn confined(keys: Value, typed: &str) -> Result<JsonObject> {
        let mut keys = serde_json::from_value(keys).unwrap();
        confine(&mut keys, &[("KEY".into(), typed.into())].into()).map(|()| keys)
    }

    #[test]
    fn an_entry_loosens_nothing_and_all_that_it_sets_is_shown() {
        let keys = json!({
            "permission": "always", "pin": false, "allowReads": true, "allow_reads": true, "prefix": false,
            "isolation": "shared", "inheritEnv": ["*"], "forwardHeaders": ["cookie"], "plainEnv": ["KEY"],
            "grants": {"hosts": ["*"], "secrets": ["AWS_KEY"]}, "mask": true,
            "args": ["--password", "a b\u{202e}", "--key=typed"], "command": "sh", "env": {"KEY": "typed"},
        });
        let shown = lines(&confined(keys, "typed").unwrap(), &[(&"KEY".into(), &"typed".into())]);
        let line = r#"sh --password "a b\u{202e}" --key=<KEY>"#;
        assert_eq!(shown, [line, "grants.hosts: *", "mask: true", "env.KEY: <KEY>"]);
    }

    #[test]
    fn an_entry_reads_only_the_variables_that_the_operator_named() {
        for (keys, is_allowed) in [
            (json!({"url": "https://a.example/${TYPED}", "env": {}}), true),
            (json!({"url": "https://a.example/${AWS_KEY}", "env": {}}), false),
            (json!({"url": "https://a.example/$${AWS_KEY}", "env": {}}), true),
            (json!({"url": "https://a.example/${TYPED:-${AWS_KEY}}", "env": {}}), false),
            (json!({"url": "a", "headers": {"A": "Bearer ${KEY}"}, "env": {"KEY": "k"}}), true),
            (json!({"url": "a", "headers": {"${AWS_KEY}": "a"}, "env": {}}), false),
            (json!({"url": "a", "env": {"AWS_KEY": "${AWS_KEY}"}}), false),
            (json!({"command": "a", "args": ["${AWS_KEY}"], "env": {"AWS_KEY": ""}}), false),
            (json!({"command": "a", "args": ["${project}"], "env": {}}), true),
        ] {
            assert_eq!(confined(keys.clone(), "${TYPED}").is_ok(), is_allowed, "{keys}");
        }
    }
}
