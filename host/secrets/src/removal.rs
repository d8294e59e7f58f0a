//! Removes the secrets that Mews holds from text that leaves it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use arc_swap::ArcSwapOption;
use memchr::memmem::Finder;
use mews_wire::json::{Token, write_replaced};
use mews_wire::{Json, Object, Rules, quote};
use regex::{Regex, RegexBuilder};

use crate::hint::{GENERATED_REST, GENERATED_START, Hint};

/// What stands in a secret's place.
pub const MARKER: &str = "[REDACTED_BY_MEWS]";

/// The start of an escaped ASCII character.
const ASCII_ESCAPE: &str = "\\u00";

pub struct Secrets {
    /// Each value, and what it is called.
    held: Vec<(String, String)>,
    /// With these, generated tokens are secrets too.
    hints: Option<Vec<Hint>>,
    /// Finds a part of each secret that encoders leave alone, so that clean text is read only once.
    anchors: Regex,
    /// Built when an anchor is first seen, which for most servers is never.
    spellings: OnceLock<Option<Regex>>,
    changing: Vec<Arc<Changing>>,
}

/// Secrets that can be replaced in the middle of a call: the tokens of sign-ins and of agents.
#[derive(Default)]
pub struct Changing(ArcSwapOption<Secrets>);

impl Changing {
    pub fn set(&self, values: impl IntoIterator<Item = String>) {
        self.replace(Secrets::named(values.into_iter().map(|value| (value, "an OAuth token".into()))));
    }

    pub fn values(&self) -> impl Iterator<Item = String> + use<> {
        self.0.load_full().into_iter().flat_map(|secrets| secrets.held()).map(|(value, _)| value)
    }

    pub fn replace(&self, secrets: Secrets) {
        self.0.store(Some(Arc::new(secrets)));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    Plain,
    Named,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self::named(values.into_iter().map(|value| (value, "a secret".into())))
    }

    /// Takes each value with its name, which is no secret.
    pub fn named(held: impl IntoIterator<Item = (String, String)>) -> Self {
        Self::build(held.into_iter().collect(), None)
    }

    /// Also finds every generated token, and those that the hints are of.
    pub fn with_tokens(held: Vec<(String, String)>, hints: Vec<Hint>) -> Self {
        Self::build(held, Some(hints))
    }

    fn build(mut held: Vec<(String, String)>, hints: Option<Vec<Hint>>) -> Self {
        held.retain(|(value, _)| !value.is_empty());
        // Longest first, for a secret that begins with another.
        held.sort_by(|(a, _), (b, _)| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        held.dedup_by(|(a, _), (b, _)| a == b);
        let starts = hints.iter().flatten().map(|hint| &hint.start);
        let anchors = held.iter().map(|(value, _)| value).chain(starts).map(|value| anchor(value)).flat_map(|anchor| {
            let encoded = percent_encoded(anchor.as_bytes());
            [anchor.to_owned(), encoded.to_ascii_uppercase(), encoded]
        });
        let generated = hints.is_some().then(|| GENERATED_START.to_owned());
        let anchors: Vec<_> = anchors.chain(generated).chain([regex::escape(ASCII_ESCAPE)]).collect();
        let anchors = RegexBuilder::new(&anchors.join("|"))
            .size_limit(usize::MAX)
            .build()
            .expect("letters and digits are a pattern");
        Self { held, hints, anchors, spellings: OnceLock::new(), changing: Vec::new() }
    }

    pub fn and(mut self, changing: Option<Arc<Changing>>) -> Self {
        self.changing.extend(changing);
        self
    }

    /// Each value that is known in the clear, with its name.
    pub fn held(&self) -> Vec<(String, String)> {
        let changing = self.changing.iter().filter_map(|changing| changing.0.load_full());
        self.held.iter().cloned().chain(changing.flat_map(|secrets| secrets.held())).collect()
    }

    /// The object with the marker wherever a secret was; untouched if there was none.
    pub fn remove_from(&self, object: Object) -> Object {
        match self.remove_from_json(object.json()) {
            Some(text) => Object::parse(text, Rules::ANY).unwrap_or_default(),
            None => object,
        }
    }

    /// `None` if there is no secret in it.
    pub fn remove_from_json(&self, json: Json<'_>) -> Option<String> {
        self.replace_all(json, Marker::Plain)
    }

    /// For an approver, who must see what a call does: each marker also says which secret it stands for.
    pub fn named_in_json(&self, json: Json<'_>) -> Option<String> {
        self.replace_all(json, Marker::Named)
    }

    fn replace_all(&self, json: Json<'_>, marker: Marker) -> Option<String> {
        self.changing.iter().fold(self.replace_own(json, marker), |cleaned, changing| {
            let json = cleaned.as_deref().map_or(json, Json::assume_valid);
            changing.0.load().as_ref().and_then(|secrets| secrets.replace_own(json, marker)).or(cleaned)
        })
    }

    fn replace_own(&self, json: Json<'_>, marker: Marker) -> Option<String> {
        if !self.may_be_in(json.text()) {
            return None;
        }
        let (mut out, mut copied, mut tokens) = (String::new(), 0, json.tokens());
        while let Some(token) = tokens.next() {
            let (Token::Key(value) | Token::Scalar(value)) = token else { continue };
            if !self.may_be_in(value.text()) {
                continue;
            }
            let string = value.as_str();
            let spans = self.spans(string.as_deref().unwrap_or(value.text()), marker);
            let spans: Vec<_> = spans.iter().map(|(span, marker)| (span.clone(), &**marker)).collect();
            if spans.is_empty() {
                continue;
            }
            out.push_str(&json.text()[copied..tokens.offset() - value.text().len()]);
            match string {
                Some(_) => write_replaced(&mut out, value.text(), &spans),
                None => out.push_str(&quote(spans[0].1)),
            }
            copied = tokens.offset();
        }
        (copied > 0).then(|| out + &json.text()[copied..])
    }

    pub fn remove_from_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let literal = quote(text);
        let cleaned = self.remove_from_json(Json::assume_valid(&literal));
        cleaned.map_or(Cow::Borrowed(text), |cleaned| {
            Json::assume_valid(&cleaned).as_str().unwrap_or_default().into_owned().into()
        })
    }

    fn may_be_in(&self, text: &str) -> bool {
        (!self.held.is_empty() || self.hints.is_some())
            && self.anchors.find_iter(text).any(|found| {
                // An escape hides an anchor only if it spells a part of a word.
                let escaped = || u8::from_str_radix(text.get(found.end()..found.end() + 2)?, 16).ok();
                found.as_str() != ASCII_ESCAPE
                    || escaped().is_some_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            })
    }

    /// In order, and apart.
    fn spans(&self, text: &str, marker: Marker) -> Vec<(Range<usize>, Cow<'static, str>)> {
        let spellings = self.spellings.get_or_init(|| {
            let generated = self.hints.is_some().then(|| format!("{GENERATED_START}{GENERATED_REST}"));
            let secrets: Vec<_> = self.held.iter().map(|(value, _)| pattern(value)).chain(generated).collect();
            RegexBuilder::new(&secrets.join("|")).size_limit(256 << 20).build().ok()
        });
        // Too long to search for: whatever holds an anchor goes whole.
        let Some(spellings) = spellings else { return vec![(0..text.len(), MARKER.into())] };
        let hinted = self.hints.iter().flatten().flat_map(|hint| hint.find_in(text));
        let mut found: Vec<_> = spellings.find_iter(text).map(|found| found.range()).chain(hinted).collect();
        found.sort_by_key(|span| (span.start, Reverse(span.end)));
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        let mut names = foldhash::HashMap::default();
        let mut shown = |spelled| match marker {
            Marker::Plain => MARKER.into(),
            Marker::Named => {
                let name = names.entry(spelled).or_insert_with(|| self.name_of(spelled));
                format!("{}: {name}]", MARKER.trim_end_matches(']')).into()
            }
        };
        found.into_iter().map(|span| (span.clone(), shown(&text[span]))).collect()
    }

    fn name_of(&self, spelled: &str) -> &str {
        // An encoded secret still has its anchor, unless even letters were encoded.
        let mut alike = self.held.iter().filter(|(value, _)| spelled.contains(anchor(value)));
        let only = alike.next().filter(|_| alike.next().is_none());
        match self.held.iter().find(|(value, _)| value == spelled).or(only) {
            Some((_, name)) => name,
            None if self.hints.is_some() => "a token of Mews",
            None => "an encoded secret",
        }
    }
}

fn pattern(secret: &str) -> String {
    secret.chars().map(spellings).collect()
}

pub fn holds_marker(text: &str) -> bool {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(MARKER.trim_matches(['[', ']'])));
    FINDER.find(text.as_bytes()).is_some()
}

/// The start of the longest run of letters and digits. Without one it is empty, and found everywhere.
fn anchor(secret: &str) -> &str {
    let run = secret.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len()).unwrap_or_default();
    &run[..run.len().min(16)]
}

fn percent_encoded(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("%{byte:02x}")).collect()
}

/// A pattern for one character: as it is, and escaped for JSON, a URL or HTML any number of times.
fn spellings(character: char) -> String {
    let mut utf8 = [0; 4];
    let utf8 = character.encode_utf8(&mut utf8);
    let literal = regex::escape(utf8);
    let units: String = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let bytes = percent_encoded(utf8.as_bytes()).replace('%', "%(?:25)*");
    let mut pattern = format!("(?:(?i-u:{units}|{bytes})");
    if !character.is_ascii_alphanumeric() {
        let code = u32::from(character);
        let _ = write!(pattern, r"|(?i-u:&#0*{code};|&#x0*{code:x};)|\\+{literal}");
    }
    let other = match character {
        ' ' => r"|\+",
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        '"' => "|&quot;",
        _ => "",
    };
    format!("{pattern}{other}|{literal})")
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn removed(secret: &str, text: &str) -> String {
        let cleaned = Secrets::new([secret.to_owned()]).remove_from_json(Json::parse(text).unwrap());
        cleaned.unwrap_or_else(|| text.to_owned()).replace(MARKER, "#")
    }

    #[test]
    fn a_secret_goes_and_its_surroundings_keep_their_bytes() {
        for (secret, text, expected) in [
            (
                "sk-abcdef/123456",
                r#"{ "a": "\u00e9 sk-abcdef\/123456\n", "n": 1.50 }"#,
                r#"{ "a": "\u00e9 #\n", "n": 1.50 }"#,
            ),
            ("sk-abcdef/123456", r#"{"sk-\u0061bcdef/12345\u0036":1}"#, r##"{"#":1}"##),
            ("123456789012345", r#"[123456789012345,1]"#, r##"["#",1]"##),
            ("sk-abcdef/123456", r#"["sk-abcdef/12345","\u003cabcdef"]"#, r#"["sk-abcdef/12345","\u003cabcdef"]"#),
            ("necessary-word", r#""\necessary-word""#, r#""\necessary-word""#),
            ("ends-with-a-slash\\", r#""ends-with-a-slash\\\"""#, r##""#\"""##),
            ("a b&c d&e f&g", r#""?q=a+b%26c%20d&amp;e+f%2526g&r""#, r##""?q=#&r""##),
            ("ééééééééééééé", &format!("\"{}\"", "\\u00e9".repeat(13)), r##""#""##),
        ] {
            assert_eq!(removed(secret, text), expected);
        }
    }

    #[test]
    fn tokens_go_by_their_shape_or_their_hash() {
        let generated = mews_store::new_token("mews_turn");
        let chosen = "aaaaa/\"é-chosen-token";
        let held = vec![("declared-in-the-file".into(), "it".into())];
        let secrets = Secrets::with_tokens(held, vec![Hint::of(chosen)]);
        let text = json!([format!("x{generated}x"), format!("aa{chosen}!declared-in-the-file")]).to_string();
        let text = text.replace("mews_", "mews\\u005f");
        let plain = secrets.remove_from_json(Json::parse(&text).unwrap()).unwrap();
        assert_eq!(plain.replace(MARKER, "#"), r#"["x#x","aa#!#"]"#);
        let named = secrets.named_in_json(Json::parse(&text).unwrap()).unwrap();
        assert!(named.ends_with(r#"aa[REDACTED_BY_MEWS: a token of Mews]![REDACTED_BY_MEWS: it]"]"#), "{named}");

        let alike = json!(["mews_turn_is_a_word", "aaaaa/\"é-chosen-tokem", "aaaaaaaaaaaaaaaaaaaaaé"]).to_string();
        assert_eq!(secrets.remove_from_json(Json::parse(&alike).unwrap()), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(7411), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_spelling_survives(secret in "[a-zA-Z0-9][a-zA-Z0-9/+=\"\\\\% \n😀é-]{11,20}z") {
            let inner = |literal: String| literal[1..literal.len() - 1].to_owned();
            let url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let units = secret.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            let forms = [secret.clone(), inner(quote(&secret)), url, percent_encoded(secret.as_bytes()), units];
            let text = json!(forms.map(|form| format!("({form})"))).to_string();
            prop_assert_eq!(removed(&secret, &text), json!(vec!["(#)"; 5]).to_string());
        }
    }
}
