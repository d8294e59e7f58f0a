//! JSON read in place, so that numbers keep their digits and nothing is re-encoded.
//!
//! The guest SDK compiles this same folder, so the host and its policies read arguments alike.
//! It may use only `std` and `memchr`.

mod block;
mod canonical;
mod scan;
mod string;

use std::borrow::Cow;
use std::fmt;

pub use scan::{Error, Member, Rules, scan};
pub use string::{quote, write_quoted, write_replaced};

/// One valid JSON value, as it was written, without the white space around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Json<'a> {
    pub const EMPTY_OBJECT: Json<'static> = Json("{}");

    /// Accepts any valid JSON, however deep.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        Self::parse_with(text, Rules::ANY)
    }

    pub fn parse_with(text: &'a str, rules: Rules) -> Result<Self, Error> {
        scan(text, rules, |_| {})?;
        Ok(Self::assume_valid(text))
    }

    /// For text that has been scanned before. Reading anything else may panic.
    pub fn assume_valid(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes()[0] {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b't' | b'f' => Kind::Bool,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.0 == "true")
    }

    pub fn as_i64(self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The string's value. Half a surrogate pair reads as U+FFFD.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.kind() == Kind::String).then(|| string::unquote(self.0))
    }

    /// The value under `key`; the last one, as most parsers read it, if the key repeats.
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.members().filter(|(name, _)| name == key).last().map(|(_, value)| value)
    }

    /// The value at the end of a chain of keys.
    pub fn at<K: AsRef<str>>(self, path: &[K]) -> Option<Json<'a>> {
        path.iter().try_fold(self, |value, key| value.get(key.as_ref()))
    }

    /// An object's keys and values in their written order; nothing for any other kind.
    ///
    /// Each step skips over one value, so recursing costs depth × size. [`Json::tokens`] does not.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut values = self.children(Kind::Object);
        std::iter::from_fn(move || Some((string::unquote(values.next()?.0), values.next()?)))
    }

    /// An array's values; nothing for any other kind.
    pub fn elements(self) -> impl Iterator<Item = Json<'a>> {
        self.children(Kind::Array)
    }

    /// Everything in the value, at any depth, in one pass.
    pub fn tokens(self) -> Tokens<'a> {
        Tokens { text: self.0, at: 0 }
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Json<'a>> {
        let mut tokens = Tokens { text: self.0, at: if self.kind() == of { 1 } else { self.0.len() } };
        std::iter::from_fn(move || match tokens.next()? {
            Token::Key(value) | Token::Scalar(value) => Some(value),
            Token::Close => None,
            Token::Open(_) => {
                let start = tokens.at - 1;
                tokens.skip_container();
                Some(Json(&tokens.text[start..tokens.at]))
            }
        })
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An object or an array begins.
    Open(Kind),
    Close,
    Key(Json<'a>),
    Scalar(Json<'a>),
}

#[derive(Clone, Debug)]
pub struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

impl Tokens<'_> {
    /// The byte just after the last token.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// Moves past the end of the innermost open object or array.
    pub fn skip_container(&mut self) {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.next() {
                Some(Token::Open(_)) => depth += 1,
                Some(Token::Close) => depth -= 1,
                Some(_) => {}
                None => return,
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        let start = self.at + bytes[self.at..].iter().position(|byte| !matches!(byte, b',' | b':' | ..=b' '))?;
        self.at = start + 1;
        Some(match bytes[start] {
            b'{' => Token::Open(Kind::Object),
            b'[' => Token::Open(Kind::Array),
            b'}' | b']' => Token::Close,
            b'"' => {
                self.at = string::end(bytes, start);
                let value = Json(&self.text[start..self.at]);
                let is_key = bytes[self.at..].trim_ascii_start().first() == Some(&b':');
                if is_key { Token::Key(value) } else { Token::Scalar(value) }
            }
            _ => {
                let rest = &bytes[start..];
                let length = rest.iter().position(|byte| matches!(byte, b',' | b'}' | b']' | ..=b' '));
                self.at = start + length.unwrap_or(rest.len());
                Token::Scalar(Json(&self.text[start..self.at]))
            }
        })
    }
}
