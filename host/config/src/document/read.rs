//! Reads typed values from a document, and words the errors.

use std::fmt;

use serde::{
    Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, Visitor},
    forward_to_deserialize_any,
};

use super::{Entry, Kind, Node, plain_key, snake_case};
use crate::{InputError, error::shown_key};

type Result<T> = std::result::Result<T, InputError>;

/// Serde's own wording would repeat the value.
impl de::Error for InputError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::new(format!("expected {expected}"))
    }

    fn invalid_value(unexpected: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(unexpected, expected)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format!("`{}` is given twice, in two spellings", snake_case(field)))
    }
}

impl Node {
    fn text(&self, expected: &str) -> Result<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Ok(text),
            _ => Err(self.mismatch(expected)),
        }
    }

    fn entries(&self) -> Result<&[Entry]> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.mismatch("keys with values, as in `key: value`")),
        }
    }

    fn mismatch(&self, expected: &str) -> InputError {
        let found = match self.kind {
            Kind::Scalar { .. } => "a single value",
            Kind::List(_) => "a list",
            Kind::Map(_) => "keys with values",
        };
        InputError::new(format!("expected {expected}, but found {found}"))
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = InputError;

    /// Only free-form values come here. An unquoted one is a number or a boolean when JSON would call it one.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.kind {
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            Kind::Scalar { .. } if self.is_null() => visitor.visit_unit(),
            Kind::Scalar { text, quoted: true } => visitor.visit_str(text),
            Kind::Scalar { text, quoted: false } => match (text.as_str(), text.parse::<serde_json::Number>()) {
                ("true" | "True" | "TRUE", _) => visitor.visit_bool(true),
                ("false" | "False" | "FALSE", _) => visitor.visit_bool(false),
                (_, Ok(number)) => number.deserialize_any(visitor).map_err(InputError::new),
                (text, Err(_)) => visitor.visit_str(text),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text("true or false")?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(InputError::new("expected true or false")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let digits = self.text("a whole number")?.replace('_', "");
        visitor.visit_u64(digits.parse().map_err(|_| InputError::new("expected a whole number"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text("text")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    /// A field without a value never gets here: it is left out, and takes its default.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.kind {
            Kind::List(items) => visitor.visit_seq(Items(items.iter())),
            _ => Err(self.mismatch("a list, as in [a, b]")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Entries::new(self.entries()?.iter().map(|entry| (entry.key.as_str(), entry)).collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut known = Vec::new();
        for entry in self.entries()? {
            let field = find(fields, &entry.key).ok_or_else(|| unknown_key(entry, fields))?;
            // `~` is YAML's null, but whoever writes `cwd: ~` means the home folder.
            if !entry.value.is_null() || (field == "cwd" && entry.value.unquoted() == Some("~")) {
                known.push((field, entry));
            }
        }
        let mut entries = Entries::new(known);
        visitor.visit_map(&mut entries).map_err(|error| error.at(entries.current.and_then(|entry| entry.position)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let choices = format!("one of {}", variants.join(", "));
        let variant =
            find(variants, self.text(&choices)?).ok_or_else(|| InputError::new(format!("expected {choices}")));
        visitor.visit_enum(variant?.into_deserializer())
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }
}

fn find(names: &[&'static str], written: &str) -> Option<&'static str> {
    let written = plain_key(written);
    names.iter().copied().find(|name| plain_key(name) == written)
}

fn unknown_key(entry: &Entry, fields: &[&'static str]) -> InputError {
    let written = plain_key(entry.key.get(..64).unwrap_or(&entry.key));
    let likeness = |field: &str| strsim::jaro_winkler(&written, &plain_key(field));
    let mut valid: Vec<_> = fields.iter().map(|field| snake_case(field)).collect();
    valid.dedup();
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).expect("every section has keys");
    let advice = match likeness(nearest) > 0.8 {
        true => format!("did you mean `{nearest}`?"),
        false => format!("the nearest is `{nearest}`, of {}", valid.join(", ")),
    };
    InputError::new(format!("unknown key `{}`; {advice}", shown_key(&entry.key))).at(entry.position)
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = InputError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.next().map(|item| seed.deserialize(item).map_err(|error| error.at(item.position))).transpose()
    }
}

/// Entries, each with the name under which it is read.
struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, &'a Entry)>,
    current: Option<&'a Entry>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<(&'a str, &'a Entry)>) -> Self {
        Self { rest: entries.into_iter(), current: None }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = InputError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((name, entry)) = self.rest.next() else { return Ok(None) };
        self.current = Some(entry);
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let Entry { key, value, .. } = self.current.expect("serde reads a key before its value");
        seed.deserialize(value).map_err(|error| error.at(value.position).under(key))
    }
}
