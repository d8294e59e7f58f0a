//! A JSON object that can be patched without touching its other members.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Raw;
use crate::json::{self, Json, Kind, Member, Rules, write_quoted};

/// A key with its new value as JSON text, or `None` to remove it.
pub type Patch<'a> = (&'a str, Option<&'a str>);

#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    raw: Raw,
    fields: Vec<Field>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Field {
    key: Range<usize>,
    key_has_escapes: bool,
    value: Range<usize>,
}

impl Field {
    pub(crate) fn of(member: &Member) -> Self {
        Self { key: member.key.clone(), key_has_escapes: member.key_has_escapes, value: member.value.clone() }
    }

    pub(crate) fn key<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.key_has_escapes {
            true => Json::assume_valid(&text[self.key.clone()]).as_str().unwrap_or_default(),
            false => Cow::Borrowed(&text[self.key.start + 1..self.key.end - 1]),
        }
    }

    pub(crate) fn value<'a>(&self, text: &'a str) -> Json<'a> {
        Json::assume_valid(&text[self.value.clone()])
    }

    #[inline]
    pub(crate) fn is_named(&self, text: &str, name: &str) -> bool {
        (self.key.end - self.key.start == name.len() + 2 || self.key_has_escapes) && self.key(text) == name
    }
}

impl Object {
    pub const EMPTY: Self = Self { raw: Raw::EMPTY_OBJECT, fields: Vec::new() };

    pub fn parse(bytes: impl Into<Bytes>, rules: Rules) -> Result<Self, json::Error> {
        let mut fields = Vec::new();
        let raw =
            Raw::scan(bytes.into(), rules, |member| fields.extend((member.depth == 1).then(|| Field::of(member))))?;
        match raw.json().kind() {
            Kind::Object => Ok(Self { raw, fields }),
            _ => Err(json::Error::Syntax { offset: 0, expected: "an object" }),
        }
    }

    /// `None` if the value is not an object.
    pub fn from_raw(raw: Raw) -> Option<Self> {
        Self::parse(raw.into_bytes(), Rules::ANY).ok()
    }

    /// For what Mews writes itself. Panics unless `value` is an object.
    pub fn from_value(value: &serde_json::Value) -> Self {
        Self::parse(value.to_string(), Rules::ANY).expect("an object")
    }

    /// An object with these members.
    pub fn of(members: &[Patch<'_>]) -> Self {
        Self::EMPTY.patched(members)
    }

    /// The object at `field` of `whole`, from the members that the scan of `whole` found.
    pub(crate) fn within(whole: &Raw, field: &Field, mut fields: Vec<Field>) -> Option<Self> {
        let value = Some(field.value(whole.as_str())).filter(|value| value.kind() == Kind::Object)?;
        let shift = |span: &Range<usize>| span.start - field.value.start..span.end - field.value.start;
        fields.retain(|inner| field.value.contains(&inner.key.start));
        for inner in &mut fields {
            (inner.key, inner.value) = (shift(&inner.key), shift(&inner.value));
        }
        Some(Self { raw: whole.share(value), fields })
    }

    pub fn raw(&self) -> &Raw {
        &self.raw
    }

    pub fn as_str(&self) -> &str {
        self.raw.as_str()
    }

    pub fn json(&self) -> Json<'_> {
        self.raw.json()
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Json<'_>)> {
        self.fields.iter().map(|field| (field.key(self.as_str()), field.value(self.as_str())))
    }

    /// The value under `key`, found without reading the other values.
    #[inline]
    pub fn get(&self, key: &str) -> Option<Json<'_>> {
        let text = self.as_str();
        self.fields.iter().rfind(|field| field.is_named(text, key)).map(|field| field.value(text))
    }

    pub fn string(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.as_str()
    }

    /// The value under `key`, sharing this object's buffer.
    pub fn shared(&self, key: &str) -> Option<Raw> {
        self.get(key).map(|value| self.raw.share(value))
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        Self::from_raw(self.shared(key)?)
    }

    /// The objects in the array under `key`.
    pub fn objects(&self, key: &str) -> impl Iterator<Item = Object> {
        let elements = self.get(key).into_iter().flat_map(Json::elements);
        elements.filter_map(|element| Self::from_raw(self.raw.share(element)))
    }

    /// The value under `key` in `_meta`.
    pub fn meta(&self, key: &str) -> Option<Json<'_>> {
        self.get("_meta")?.get(key)
    }

    #[must_use]
    pub fn patched(&self, patches: &[Patch<'_>]) -> Self {
        let mut text = String::with_capacity(self.patched_size(patches));
        let mut fields = Vec::with_capacity(self.fields.len() + patches.len());
        self.splice(&mut text, patches, |field| fields.push(field));
        Self { raw: Raw::assume_valid(text), fields }
    }

    /// Patches `_meta`, and keeps its other keys.
    #[must_use]
    pub fn with_meta(&self, patches: &[Patch<'_>]) -> Self {
        let meta = self.object("_meta").unwrap_or_default().patched(patches);
        self.patched(&[("_meta", Some(meta.as_str()))])
    }

    /// Appends the patched object. A replaced member keeps its place, and a new one goes last.
    /// Of two patches for one key, the first counts.
    pub fn write_patched(&self, out: &mut String, patches: &[Patch<'_>]) {
        self.splice(out, patches, |_| {});
    }

    /// Room enough for the patched object, unless a new key needs escapes.
    pub fn patched_size(&self, patches: &[Patch<'_>]) -> usize {
        let added: usize =
            patches.iter().map(|(key, value)| value.map_or(0, |value| key.len() + value.len() + 4)).sum();
        self.as_str().len() + added
    }

    fn splice(&self, out: &mut String, patches: &[Patch<'_>], mut wrote: impl FnMut(Field)) {
        let text = self.as_str();
        let (mut read, mut any_written) = (1, false);
        out.push('{');
        for field in &self.fields {
            let gap = &text[std::mem::replace(&mut read, field.value.end)..field.key.start];
            let value = match patches.iter().find(|(key, _)| field.is_named(text, key)) {
                Some((_, None)) => continue,
                Some((_, Some(value))) => value,
                None => &text[field.value.clone()],
            };
            if any_written || !gap.contains(',') {
                out.push_str(gap);
            }
            let key = out.len()..out.len() + field.key.len();
            out.push_str(&text[field.key.start..field.value.start]);
            wrote(Field { key, key_has_escapes: field.key_has_escapes, value: append(out, value) });
            any_written = true;
        }
        for (index, (name, value)) in patches.iter().enumerate() {
            let is_new = || self.get(name).is_none() && patches[..index].iter().all(|(earlier, _)| earlier != name);
            let Some(value) = value.filter(|_| is_new()) else { continue };
            if std::mem::replace(&mut any_written, true) {
                out.push(',');
            }
            let start = out.len();
            write_quoted(out, name);
            let key = start..out.len();
            out.push(':');
            wrote(Field { key_has_escapes: key.len() != name.len() + 2, key, value: append(out, value) });
        }
        out.push_str(&text[read..]);
    }
}

fn append(out: &mut String, text: &str) -> Range<usize> {
    out.push_str(text);
    out.len() - text.len()..out.len()
}

impl Default for Object {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(Raw::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("expected an object"))
    }
}
