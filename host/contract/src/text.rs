//! Other people's text, made safe to put before a person who decides on it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The text with each control, invisible or direction-changing character written as an escape. Line feeds stay.
pub fn visible(text: &str) -> std::borrow::Cow<'_, str> {
    static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}--\n]").expect("a valid pattern")
    });
    UNSEEN.replace_all(text, |found: &Captures<'_>| found[0].escape_unicode().to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        assert_eq!(super::visible("é\u{202e}txt\u{1b}[2J\u{e0041}\n"), "é\\u{202e}txt\\u{1b}[2J\\u{e0041}\n");
    }
}
