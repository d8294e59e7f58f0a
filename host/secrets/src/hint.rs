//! How a token that is stored only as a hash is found in a text.

use std::ops::Range;

use mews_store::{Digest, hash_token};
use serde::{Deserialize, Serialize};

/// What `new_token` makes, in two parts of a pattern.
pub const GENERATED_START: &str = "mews_(?:agent|turn|admin|web)_";
pub const GENERATED_REST: &str = "[0-9a-f]{48}";
const HINT_CHARACTERS: usize = 4;

/// Says where in a text a token may stand, so that only that much is hashed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hint {
    pub hash: Digest,
    pub start: String,
    length: usize,
}

impl Hint {
    pub fn of(token: &str) -> Self {
        Self { hash: hash_token(token), start: token.chars().take(HINT_CHARACTERS).collect(), length: token.len() }
    }

    pub fn find_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let starts = text.match_indices(|first| self.start.starts_with(first)).map(|(at, _)| at);
        let is_it = |found: &str| found.starts_with(&self.start) && hash_token(found) == self.hash;
        starts.map(|at| at..at + self.length).filter(move |span| text.get(span.clone()).is_some_and(is_it))
    }
}
