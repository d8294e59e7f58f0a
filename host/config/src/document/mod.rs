//! A YAML or JSON document that remembers where each value stood and how it was spelled.
//!
//! A value's type comes from the field that reads it, so `1.10` is exactly that text in `args`, and a variable can
//! stand for a number.

mod read;
mod yaml;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{InputError, Position};

#[derive(Clone)]
pub(crate) struct Node {
    pub position: Option<Position>,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Scalar { text: String, quoted: bool },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub position: Option<Position>,
    pub value: Node,
}

/// A YAML text as a tree in which every scalar but null is the text that spells it.
pub fn read_yaml(text: &str) -> Result<Value, InputError> {
    fn plain(node: Node) -> Value {
        match node.kind {
            _ if node.is_null() => Value::Null,
            Kind::Scalar { text, .. } => text.into(),
            Kind::List(items) => items.into_iter().map(plain).collect(),
            Kind::Map(entries) => entries.into_iter().map(|entry| (entry.key, plain(entry.value))).collect(),
        }
    }
    Node::from_yaml(text).map(plain)
}

impl Node {
    pub fn from_json(value: &Value) -> Result<Self, InputError> {
        let kind = match value {
            Value::Null => Kind::Scalar { text: String::new(), quoted: false },
            Value::String(text) => Kind::Scalar { text: text.clone(), quoted: true },
            // Its spelling is already lost: 1.10 has become 1.1.
            Value::Number(number) if number.is_f64() => return Err(InputError::new("write this number as a string")),
            Value::Bool(_) | Value::Number(_) => Kind::Scalar { text: value.to_string(), quoted: false },
            Value::Array(items) => Kind::List(items.iter().map(Self::from_json).collect::<Result<_, _>>()?),
            Value::Object(members) => {
                let entry = |(key, value): (&String, &Value)| {
                    let value = Self::from_json(value).map_err(|error| error.under(key))?;
                    Ok(Entry { key: key.clone(), position: None, value })
                };
                Kind::Map(members.iter().map(entry).collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { position: None, kind })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        T::deserialize(self).map_err(|error| error.at(self.position))
    }

    /// Empty for anything but a map.
    pub fn entries_mut(&mut self) -> &mut [Entry] {
        match &mut self.kind {
            Kind::Map(entries) => entries,
            _ => &mut [],
        }
    }

    /// Replaces each scalar at any depth, and stops at the first failure.
    pub fn rewrite<E>(
        &mut self,
        change: &mut impl FnMut(&str, Option<Position>) -> Result<String, E>,
    ) -> Result<(), E> {
        match &mut self.kind {
            Kind::Scalar { text, .. } => change(text, self.position).map(|changed| *text = changed),
            Kind::List(items) => items.iter_mut().try_for_each(|item| item.rewrite(change)),
            Kind::Map(entries) => entries.iter_mut().try_for_each(|entry| entry.value.rewrite(change)),
        }
    }

    pub fn clear(&mut self) {
        self.kind = Kind::Scalar { text: String::new(), quoted: false };
    }

    fn unquoted(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, quoted: false } => Some(text),
            _ => None,
        }
    }

    fn is_null(&self) -> bool {
        matches!(self.unquoted(), Some("" | "~" | "null" | "Null" | "NULL"))
    }
}

/// What all spellings of a key have in common: `api_key`, `apiKey` and `api-key` are one key.
pub(crate) fn plain_key(key: &str) -> String {
    key.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase()).collect()
}

pub fn snake_case(key: &str) -> String {
    key.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect()
}

pub(crate) fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |camel, word| camel + &word[..1].to_uppercase() + &word[1..])
}
