//! A JSON value that owns a share of the buffer it arrived in.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::json::{self, Json, Member, Rules};

/// Valid JSON text, cheap to clone. Equality compares the text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Raw(Bytes);

impl Raw {
    pub(crate) const EMPTY_OBJECT: Self = Self(Bytes::from_static(b"{}"));

    pub fn parse(bytes: impl Into<Bytes>, rules: Rules) -> Result<Self, json::Error> {
        Self::scan(bytes.into(), rules, |_| {})
    }

    /// The members' positions are relative to the returned value.
    pub(crate) fn scan(bytes: Bytes, rules: Rules, found: impl FnMut(&Member)) -> Result<Self, json::Error> {
        let value = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes).trim_ascii();
        let text = simdutf8::compat::from_utf8(value)
            .map_err(|error| json::Error::Syntax { offset: error.valid_up_to(), expected: "UTF-8" })?;
        json::scan(text, rules, found)?;
        Ok(Self(if value.len() == bytes.len() { bytes } else { bytes.slice_ref(value) }))
    }

    /// For text assembled from parts that are valid JSON themselves.
    pub fn assume_valid(text: String) -> Self {
        debug_assert!(Json::parse(&text).is_ok_and(|json| json.text().len() == text.len()), "not JSON: {text}");
        Self(text.into())
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: every constructor takes a `str`, a part of one, or bytes that it checked.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
    }

    #[inline]
    pub fn json(&self) -> Json<'_> {
        Json::assume_valid(self.as_str())
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    /// Owns `part` without a copy. Panics unless it was read from this value.
    pub fn share(&self, part: Json<'_>) -> Self {
        Self(self.0.slice_ref(part.text().as_bytes()))
    }
}

/// Copies the text, so that a small value does not keep a large buffer alive.
impl From<Json<'_>> for Raw {
    fn from(json: Json<'_>) -> Self {
        Self(Bytes::copy_from_slice(json.text().as_bytes()))
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.as_str()).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(String::from(text).into()))
    }
}
