//! Versions of what operators edit, so that one edit cannot silently undo another.

use mews_contract::{Error, ErrorKind, Result};
use mews_store::Sealer;
use serde_json::Value;

/// The entity tag of `state`, with its quotes. It is keyed, so it says nothing of a secret in `state`. A state with
/// a secret must also hold the time of its last change: otherwise saving a guess would bring the old tag back.
pub fn etag(sealer: &Sealer, state: &Value) -> String {
    format!("\"{}\"", hex::encode(&sealer.tag("etag", state.to_string().as_bytes())[..12]))
}

/// The versions that an edit may be applied to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IfMatch(Option<Vec<String>>);

impl IfMatch {
    pub const ANY: Self = Self(None);

    /// Reads the value of an `If-Match` header. A proxy that compresses puts `W/` before a tag, and a shell may take
    /// its quotes off; it still names the same version.
    pub fn parse(header: &str) -> Self {
        let tag = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned();
        Self((header.trim() != "*").then(|| header.split(',').map(tag).collect()))
    }

    /// `current` must have been read under the lock on edits.
    pub fn check(&self, current: &str, name: &str) -> Result<()> {
        match &self.0 {
            Some(tags) if tags.iter().all(|tag| tag != current.trim_matches('"')) => {
                Err(Error::new(ErrorKind::Stale, "edit_conflict").with("name", name))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_matches_only_the_versions_that_it_names() {
        let holds = |header: &str| IfMatch::parse(header).check("\"ab\"", "x").is_ok();
        assert_eq!(["\"ab\"", "ab", "W/\"ab\"", "\"cd\", \"ab\"", " * "].map(holds), [true; 5]);
        assert_eq!(["\"cd\"", "", "\"\"", "\"a\"", "\"*\""].map(holds), [false; 5]);
    }
}
