//! What a change did: the values before and after it, less secrets.

use mews_config::{AgentConfig, HIDDEN, OAuth, ServerConfig};
use mews_contract::JsonObject;
use mews_plugins::Manifest;
use serde_json::{Map, Value, json};

use crate::settings;

/// A value, and the same as people may see it. What `shown` leaves out is a secret.
pub struct Redacted {
    real: Value,
    shown: Value,
}

impl Redacted {
    /// For a value that holds no secret.
    pub fn plain(value: Value) -> Self {
        Self { shown: value.clone(), real: value }
    }

    pub fn server(name: &str, config: &ServerConfig) -> Self {
        let (mut real, mut shown) = (json!(config), Value::Object(shown_config(config)));
        for value in [&mut real, &mut shown] {
            (value["name"], value["type"]) = (json!(name), json!(config.transport()));
        }
        Self { real, shown }
    }

    pub fn agent(config: &AgentConfig) -> Self {
        Self { real: json!(config), shown: json!(AgentConfig { token: None, ..config.clone() }) }
    }

    /// `options` is an object of what it has beside its settings, such as its mode.
    pub fn plugin(options: Value, settings: &Value, manifest: Option<&Manifest>) -> Self {
        let Self { mut real, mut shown } = Self::plain(options);
        (real["settings"], shown["settings"]) = (settings.clone(), settings::shown(settings, manifest).0);
        Self { real, shown }
    }

    /// Adds a key that holds no secret.
    pub fn with(mut self, key: &str, value: Value) -> Self {
        (self.shown[key], self.real[key]) = (value.clone(), value);
        self
    }

    /// All of it, with `***` for each secret.
    pub fn shown(&self) -> Value {
        self.side().whole()
    }

    fn side(&self) -> Side<'_> {
        Side { real: &self.real, shown: Some(&self.shown) }
    }
}

pub fn shown_config(config: &ServerConfig) -> JsonObject {
    let hidden = |values: &indexmap::IndexMap<String, String>| {
        values.keys().map(|key| (key.clone(), HIDDEN.to_owned())).collect()
    };
    let shown = ServerConfig {
        transport: None,
        command: config.shown_command(),
        args: config.shown_args(),
        url: config.shown_url(),
        git: config.shown_git(),
        api_key: None,
        oauth: config.oauth.clone().map(|oauth| OAuth { client_secret: None, ..oauth }),
        env: hidden(&config.env),
        headers: hidden(&config.headers),
        ..config.clone()
    };
    let Value::Object(mut shown) = json!(shown) else { return JsonObject::new() };
    shown.retain(|key, _| !matches!(key.as_str(), "type" | "transport" | "apiKey"));
    shown
}

#[derive(Clone, Copy)]
struct Side<'a> {
    real: &'a Value,
    shown: Option<&'a Value>,
}

impl Side<'_> {
    fn member(self, key: &str) -> Option<Self> {
        Some(Self { real: self.real.get(key)?, shown: self.shown.and_then(|shown| shown.get(key)) })
    }

    fn whole(self) -> Value {
        match (self.real, self.shown) {
            (Value::Object(members), Some(Value::Object(_))) => {
                members.keys().filter_map(|key| Some((key.clone(), self.member(key)?.whole()))).collect()
            }
            (_, shown) => shown.cloned().unwrap_or_else(|| HIDDEN.into()),
        }
    }
}

/// `{before, after}` with the keys that differ, or `None` if none does. A secret that changed is `***` on both sides.
/// A side that does not exist is null.
pub fn difference(before: Option<Redacted>, after: Option<Redacted>) -> Option<Value> {
    let [before, after] = differing([before.as_ref().map(Redacted::side), after.as_ref().map(Redacted::side)]);
    (before.is_some() || after.is_some()).then(|| json!({"before": before, "after": after}))
}

fn differing(sides: [Option<Side<'_>>; 2]) -> [Option<Value>; 2] {
    let [Some(before), Some(after)] = sides else { return sides.map(|side| side.map(Side::whole)) };
    match (before.real, after.real) {
        (old, new) if old == new => [None, None],
        (Value::Object(old), Value::Object(new)) => {
            let mut changed = [Map::new(), Map::new()];
            for key in keys_of_both(old, new) {
                for (side, value) in changed.iter_mut().zip(differing([before.member(key), after.member(key)])) {
                    side.extend(value.map(|value| (key.clone(), value)));
                }
            }
            changed.map(|side| Some(Value::Object(side)))
        }
        _ => [Some(before.whole()), Some(after.whole())],
    }
}

fn keys_of_both<'a>(old: &'a Map<String, Value>, new: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
    old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)))
}

/// A row's detail as lines that need no translation: `key: 1 → 2`, and `+` or `-` before what came or went.
pub fn lines(detail: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match (detail.get("before"), detail.get("after")) {
        (Some(before), Some(after)) => describe("", before, after, &mut lines),
        _ => lines.extend(detail.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}"))),
    }
    lines
}

fn describe(path: &str, before: &Value, after: &Value, lines: &mut Vec<String>) {
    let none = Map::new();
    let members = |value| match value {
        &Value::Null => Some(&none),
        value => Value::as_object(value),
    };
    if let (Some(old), Some(new)) = (members(before), members(after)) {
        for key in keys_of_both(old, new) {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            describe(&path, &before[key], &after[key], lines);
        }
        return;
    }
    match (before, after) {
        (Value::Null, _) => lines.push(format!("+ {path}: {after}")),
        (_, Value::Null) => lines.push(format!("- {path}: {before}")),
        (Value::Array(old), Value::Array(new)) if old != new => {
            let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
            let (old, new) = (&old[start..], &new[start..]);
            let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
            for (sign, items) in [('-', old), ('+', new)] {
                let changed = items[..items.len() - end].iter().zip(start..);
                lines.extend(changed.map(|(item, index)| format!("{sign} {path}[{index}]: {item}")));
            }
        }
        _ => lines.push(format!("{path}: {before} → {after}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(keys: Value) -> Option<Redacted> {
        Some(Redacted::server("crm", &ServerConfig::from_json(keys.as_object().unwrap()).unwrap()))
    }

    #[test]
    fn a_changed_secret_is_listed_and_not_shown() {
        let keys = |secret: &str, permission: &str| {
            json!({"url": format!("https://crm.example/?token={secret}"), "apiKey": secret, "permission": permission,
                "headers": {"X-Team": secret, "X-Same": "1"}, "oauth": {"clientId": "id", "clientSecret": secret}})
        };
        let detail = difference(server(keys("first-secret", "ask")), server(keys("other-secret", "always"))).unwrap();
        let expected = [
            r#"url: "https://crm.example/?token=***" → "https://crm.example/?token=***""#,
            r#"apiKey: "***" → "***""#,
            r#"headers.X-Team: "***" → "***""#,
            r#"oauth.clientSecret: "***" → "***""#,
            r#"permission: "ask" → "always""#,
        ];
        assert_eq!(lines(&detail), expected);
        let added = difference(None, server(keys("first-secret", "ask"))).unwrap();
        assert!(added["after"]["apiKey"] == HIDDEN && !added.to_string().contains("first-secret"), "{added}");
        assert_eq!(difference(server(keys("first-secret", "ask")), server(keys("first-secret", "ask"))), None);
    }

    #[test]
    fn a_list_shows_the_items_that_came_and_went() {
        let [before, after] = [json!({"rules": [1, 2, 3], "a": {"b": 1}}), json!({"rules": [1, 4, 5, 3], "c": true})];
        let detail = difference(Some(Redacted::plain(before)), Some(Redacted::plain(after))).unwrap();
        assert_eq!(lines(&detail), ["- rules[1]: 2", "+ rules[1]: 4", "+ rules[2]: 5", "- a.b: 1", "+ c: true"]);
    }
}
