//! The secrets among a plugin's settings.

use mews_config::{HIDDEN, is_secret_name};
use mews_plugins::Manifest;
use serde_json::Value;

use crate::secrets::Secrets;

/// A shorter value would also be found in the words of a refusal.
const MIN_QUOTED_LENGTH: usize = 6;

/// The settings with [`HIDDEN`] for each secret, and those secrets. Without a manifest, any string may be one.
pub fn shown(settings: &str, manifest: Option<&Manifest>) -> (Value, Secrets) {
    let (mut settings, mut marked, mut found) = (serde_json::from_str(settings).unwrap_or_default(), vec![], vec![]);
    manifest.inspect(|manifest| marked_keys(&manifest.settings_schema, &mut marked));
    hide(
        &mut settings,
        false,
        &|key| manifest.is_none() || is_secret_name(key) || marked.iter().any(|marked| marked == key),
        &mut found,
    );
    (settings, Secrets::new(found.into_iter().filter(|secret| secret.len() >= MIN_QUOTED_LENGTH)))
}

/// The properties that a schema calls `writeOnly` or passwords, at any depth.
fn marked_keys(schema: &Value, keys: &mut Vec<String>) {
    match schema {
        Value::Array(items) => items.iter().for_each(|item| marked_keys(item, keys)),
        Value::Object(members) => {
            for (key, value) in members {
                if value["writeOnly"] == true || value["format"] == "password" {
                    keys.push(key.clone());
                }
                marked_keys(value, keys);
            }
        }
        _ => {}
    }
}

fn hide(value: &mut Value, is_secret: bool, names_secret: &dyn Fn(&str) -> bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) if is_secret => found.push(std::mem::replace(text, HIDDEN.into())),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, is_secret, names_secret, found)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, value)| hide(value, is_secret || names_secret(key), names_secret, found))
        }
        _ => {}
    }
}

/// A value that comes back as it was shown stays what it is.
pub fn restore(new: &mut Value, old: &Value) {
    match new {
        Value::String(text) if text == HIDDEN && old.is_string() => *new = old.clone(),
        Value::Array(items) => {
            let olds = old.as_array().map_or(&[][..], Vec::as_slice);
            let kept_places = items.len() == olds.len();
            for (place, item) in items.iter_mut().enumerate() {
                // An item that has moved must not take the secret of the one that stood there.
                let is_it = |old: &&Value| {
                    let mut restored = item.clone();
                    restore(&mut restored, old);
                    restored == **old
                };
                let (same_place, mut matching) = (olds.get(place).filter(|_| kept_places), olds.iter().filter(is_it));
                let only = matching.next().filter(|_| matching.next().is_none());
                restore(item, only.or(same_place).unwrap_or(&Value::Null));
            }
        }
        Value::Object(members) => members.iter_mut().for_each(|(key, value)| restore(value, &old[key])),
        _ => {}
    }
}

/// Whether a value still stands as it was shown, with nothing to restore it from.
pub fn holds_hidden(settings: &Value) -> bool {
    match settings {
        Value::Array(items) => items.iter().any(holds_hidden),
        Value::Object(members) => members.values().any(holds_hidden),
        other => other == HIDDEN,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_and_survive_being_sent_back() {
        let manifest = Manifest {
            name: String::new(),
            version: String::new(),
            description: String::new(),
            world: mews_plugins::World::Policy,
            settings_schema: json!({"$defs": {"Peer": {"properties": {"salt": {"writeOnly": true}}}}}),
            hooks: Vec::new(),
            capabilities: Vec::new(),
        };
        let settings = json!({"apiKeys": ["first-key"], "peers": [{"salt": "pepper", "host": "a"}], "maxTokens": 5});
        let (mut hidden, secrets) = shown(&settings.to_string(), Some(&manifest));
        assert_eq!(hidden, json!({"apiKeys": ["***"], "peers": [{"salt": "***", "host": "a"}], "maxTokens": 5}));
        assert_eq!(secrets.values().collect::<Vec<_>>(), ["first-key", "pepper"]);
        restore(&mut hidden, &settings);
        assert_eq!(hidden, settings);

        let mut one_left = json!([{"host": "b", "salt": "***"}]);
        restore(&mut one_left, &json!([{"host": "a", "salt": "first"}, {"host": "b", "salt": "second"}]));
        assert_eq!(one_left, json!([{"host": "b", "salt": "second"}]));
    }
}
