//! An operator's own kind.

use std::ops::Range;

use memchr::memmem;
use mews_sdk::mask::Action;
use regex_lite::Regex;

pub struct Pattern {
    pub kind: String,
    pub action: Action,
    regex: Regex,
    /// What every match starts with. The small regex engine is slow, so it starts only where this is.
    prefix: String,
}

impl Pattern {
    pub fn new(kind: String, action: Action, regex: Regex) -> Self {
        let source = regex.as_str().trim_start_matches(r"\b");
        let rest = source.trim_start_matches(|c: char| c.is_alphanumeric() || "-_:/#@ ".contains(c));
        let mut prefix = if rest.contains('|') { "" } else { &source[..source.len() - rest.len()] }.to_owned();
        if rest.starts_with(['?', '*', '{']) {
            prefix.pop();
        }
        Self { kind, action, regex, prefix }
    }

    pub fn matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                from += memmem::find(text.as_bytes().get(from..)?, self.prefix.as_bytes())?;
                let found = self.regex.find_at(text, from)?.range();
                from = found.end;
                if !found.is_empty() {
                    return Some(found);
                }
                from += text[from..].chars().next()?.len_utf8();
            }
        })
    }
}
