//! The secrets among a plugin's settings: what its schema marks `writeOnly`.

use mews_config::HIDDEN;
use mews_contract::{Error, Result};
use mews_plugins::Manifest;
use mews_secrets::Secrets;
use serde_json::Value;

use crate::schema::Schemas;

/// A shorter value would also be found in the words of a refusal.
pub const MIN_QUOTED_LENGTH: usize = 6;

/// The settings with [`HIDDEN`] for each secret, and those secrets. Without a manifest, any value may be one.
pub fn shown(settings: &Value, manifest: Option<&Manifest>) -> (Value, Secrets) {
    let (shown, found) = split(settings, manifest);
    let texts = found.into_iter().map(|secret| secret.as_str().map_or_else(|| secret.to_string(), String::from));
    (shown, Secrets::new(texts.filter(|secret| secret.len() >= MIN_QUOTED_LENGTH)))
}

fn split(settings: &Value, manifest: Option<&Manifest>) -> (Value, Vec<Value>) {
    let (mut shown, mut found) = (settings.clone(), Vec::new());
    hide(&mut shown, manifest.map(|manifest| Schemas::of(&manifest.settings_schema)), &mut found);
    (shown, found)
}

/// Without `schemas`, all of `value` is secret.
fn hide(value: &mut Value, schemas: Option<Schemas<'_>>, found: &mut Vec<Value>) {
    let schemas = schemas.filter(|schemas| !schemas.is_write_only());
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                hide(item, schemas.as_ref().map(|schemas| schemas.item(index)), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                hide(member, schemas.as_ref().map(|schemas| schemas.member(key)), found);
            }
        }
        _ if schemas.is_some() || value.is_null() => {}
        _ => found.push(std::mem::replace(value, HIDDEN.into())),
    }
}

/// `new`, with the secrets of `old` wherever they came back as they were shown. `manifest` is the one that they were
/// shown by.
pub fn restored(mut new: Value, old: &Value, manifest: Option<&Manifest>) -> Result<Value> {
    let (new_shown, old_shown) = (split(&new, manifest).0, split(old, manifest).0);
    restore(&mut new, &new_shown, old, &old_shown);
    match split(&new, manifest).1.iter().any(|secret| secret == HIDDEN) {
        true => Err(Error::invalid("settings: write the secret again in place of ***")),
        false => Ok(new),
    }
}

fn restore(new: &mut Value, new_shown: &Value, old: &Value, old_shown: &Value) {
    match (new, new_shown.as_array(), old_shown.as_array()) {
        (Value::Array(items), Some(news), Some(olds)) => {
            for (place, origin) in origins(items, news, olds).into_iter().enumerate() {
                origin.inspect(|&origin| restore(&mut items[place], &news[place], &old[origin], &olds[origin]));
            }
        }
        (Value::Object(members), ..) => {
            members.iter_mut().for_each(|(key, value)| restore(value, &new_shown[key], &old[key], &old_shown[key]));
        }
        (new, ..) if *new == HIDDEN && old_shown == HIDDEN => *new = old.clone(),
        _ => {}
    }
}

/// The place that each item had in the old list, where that is certain: one that has moved must not take the secret
/// of the one that stood there. `news` and `olds` are the lists as they are shown.
fn origins(items: &[Value], news: &[Value], olds: &[Value]) -> Vec<Option<usize>> {
    let is_unmoved = |(place, old): (usize, &Value)| match news.get(place) {
        Some(new) => new == old || (!olds.contains(new) && !news.contains(old) && holds_hidden(&items[place])),
        None => false,
    };
    let is_appended = |item: &Value| !holds_hidden(item);
    if olds.iter().enumerate().all(is_unmoved) && items[olds.len()..].iter().all(is_appended) {
        return (0..news.len()).map(|place| (place < olds.len()).then_some(place)).collect();
    }
    let only_equal = |new: &Value| {
        let mut equal = (0..olds.len()).filter(|&place| olds[place] == *new);
        equal.next().filter(|_| equal.next().is_none())
    };
    news.iter().map(only_equal).collect()
}

fn holds_hidden(value: &Value) -> bool {
    texts(value).contains(&HIDDEN)
}

/// Every string in `value`, at any depth.
pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest() -> Manifest {
        let settings_schema = json!({
            "properties": {
                "peers": {"items": {"$ref": "#/$defs/Peer"}},
                "vault": {"anyOf": [{"$ref": "#vault"}, {"type": "null"}]},
                "byHost": {"properties": {"open": {}}, "additionalProperties": {"writeOnly": true}},
                "pair": {"prefixItems": [{}, {"writeOnly": true}]},
                "lost": {"$ref": "https://elsewhere.example/schema"},
            },
            "patternProperties": {"^x-": {"writeOnly": true}},
            "$defs": {
                "Peer": {"properties": {"salt": {"writeOnly": true}}},
                "Vault": {"$anchor": "vault", "writeOnly": true},
            },
        });
        let (name, version, description) = Default::default();
        let (hooks, capabilities) = Default::default();
        Manifest {
            name,
            version,
            description,
            world: mews_plugins::World::Policy,
            settings_schema,
            hooks,
            capabilities,
        }
    }

    #[test]
    fn only_what_is_write_only_is_hidden_and_it_survives_being_sent_back() {
        let settings = |secret: &dyn Fn(Value) -> Value| {
            json!({"secret": "a", "key": "b", "token-rotator": {"mode": "c"}, "salt": "d", "stars": "***",
                "peers": [{"salt": secret(json!("pepper")), "host": "e"}], "pair": ["f", secret(json!("g"))],
                "vault": {"pin": secret(json!(1234)), "keys": [secret(json!("h")), secret(json!("i"))]},
                "byHost": {"open": "j", "k": secret(json!("l"))}, "x-m": secret(json!(true)), "lost": secret(json!("n"))})
        };
        let (real, manifest) = (settings(&|secret| secret), manifest());
        let (hidden, secrets) = shown(&real, Some(&manifest));
        assert_eq!(hidden, settings(&|_| HIDDEN.into()));
        assert_eq!(Vec::from_iter(secrets.held().into_iter().map(|(value, _)| value)), ["pepper"]);
        assert_eq!(restored(hidden, &real, Some(&manifest)), Ok(real.clone()));
        assert_eq!(restored(json!({"key": "***"}), &real, Some(&manifest)), Ok(json!({"key": "***"})));
    }

    #[test]
    fn a_secret_stays_with_its_item() {
        let peers = |peers: &str| {
            let peer = |peer: &str| peer.split_once('=').map(|(host, salt)| json!({"host": host, "salt": salt}));
            json!({"peers": peers.split(' ').map(peer).collect::<Vec<_>>()})
        };
        for (sent, expected) in [
            ("b=***", Some("b=2")),
            ("b=*** a=***", Some("b=2 a=1")),
            ("c=*** b=9", Some("c=1 b=9")),
            ("a=*** c=*** d=4", Some("a=1 c=2 d=4")),
            ("d=4 a=*** b=***", Some("d=4 a=1 b=2")),
            ("c=***", None),
            ("c=*** d=4", None),
            ("a=*** b=*** c=***", None),
        ] {
            assert_eq!(restored(peers(sent), &peers("a=1 b=2"), Some(&manifest())).ok(), expected.map(peers), "{sent}");
        }
    }
}
