//! The one pass that validates a text and notes where its outer members lie.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::string::{next_special, skip_ordinary, unquote};

/// What is asked of a text beyond being JSON.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub max_depth: usize,
    pub unique_keys: bool,
}

impl Rules {
    pub const ANY: Self = Self { max_depth: usize::MAX, unique_keys: false };

    /// For what a policy judges: with a repeated key, it and the server could read different values.
    pub const fn strict(max_depth: usize) -> Self {
        Self { max_depth, unique_keys: true }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Syntax { offset: usize, expected: &'static str },
    TooDeep { limit: usize },
    RepeatedKey(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { offset, expected } => write!(f, "not valid JSON: expected {expected} at byte {offset}"),
            Self::TooDeep { limit } => write!(f, "the JSON nests deeper than the limit of {limit} levels"),
            Self::RepeatedKey(key) => write!(f, "the key {key:?} is repeated in one object"),
        }
    }
}

impl std::error::Error for Error {}

/// Where an object's member lies in the scanned text.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// 1 in the outermost value, 2 in a value directly inside it.
    pub depth: usize,
    /// With its quotes.
    pub key: Range<usize>,
    pub key_has_escapes: bool,
    pub value: Range<usize>,
}

/// Validates `text`, and reports each member of the two outer levels as its value ends.
pub fn scan(text: &str, rules: Rules, mut found: impl FnMut(&Member)) -> Result<(), Error> {
    let mut cursor = Cursor { bytes: text.as_bytes(), at: 0 };
    let mut open = Nesting::default();
    let mut keys = Keys(Vec::with_capacity(if rules.unique_keys { 16 } else { 0 }));
    let mut outer = [Member { depth: 1, ..Member::default() }, Member { depth: 2, ..Member::default() }];
    loop {
        if open.in_object() {
            let (key, has_escapes) = cursor.key()?;
            if rules.unique_keys {
                let name =
                    if has_escapes { unquote(&text[key.clone()]) } else { text[key.start + 1..key.end - 1].into() };
                keys.0.push((open.depth, name));
            }
            if let Some(member) = outer.get_mut(open.depth - 1) {
                (member.key, member.key_has_escapes, member.value.start) = (key, has_escapes, cursor.at);
            }
        }
        match cursor.peek() {
            Some(bracket @ (b'{' | b'[')) => {
                if open.depth == rules.max_depth {
                    return Err(Error::TooDeep { limit: rules.max_depth });
                }
                cursor.at += 1;
                if !cursor.eat(if bracket == b'{' { b'}' } else { b']' }) {
                    open.push(bracket == b'{');
                    continue;
                }
            }
            _ => cursor.scalar()?,
        }
        // A value has ended, and with it perhaps the containers around it.
        loop {
            if open.depth == 0 {
                return if cursor.peek().is_none() { Ok(()) } else { Err(cursor.expected("the end")) };
            }
            let in_object = open.in_object();
            if let Some(member) = outer.get_mut(open.depth - 1).filter(|_| in_object) {
                member.value.end = cursor.at;
                found(member);
            }
            if cursor.eat(b',') {
                break;
            }
            if !cursor.eat(if in_object { b'}' } else { b']' }) {
                return Err(cursor.expected(if in_object { "`,` or `}`" } else { "`,` or `]`" }));
            }
            if rules.unique_keys {
                keys.close(open.depth)?;
            }
            open.pop();
        }
    }
}

/// One bit for each open container, set for an object. The innermost 64 need no allocation.
#[derive(Default)]
struct Nesting {
    depth: usize,
    innermost: u64,
    outer: Vec<u64>,
}

impl Nesting {
    fn in_object(&self) -> bool {
        self.innermost & 1 == 1
    }

    fn push(&mut self, is_object: bool) {
        if self.depth > 0 && self.depth.is_multiple_of(64) {
            self.outer.push(std::mem::take(&mut self.innermost));
        }
        self.innermost = self.innermost << 1 | u64::from(is_object);
        self.depth += 1;
    }

    fn pop(&mut self) {
        self.depth -= 1;
        self.innermost >>= 1;
        if self.depth.is_multiple_of(64) {
            self.innermost = self.outer.pop().unwrap_or(0);
        }
    }
}

/// The keys of the open objects, each with its depth.
struct Keys<'a>(Vec<(usize, Cow<'a, str>)>);

impl Keys<'_> {
    fn close(&mut self, depth: usize) -> Result<(), Error> {
        let first = self.0.iter().rposition(|(level, _)| *level != depth).map_or(0, |outer| outer + 1);
        let own = &mut self.0[first..];
        own.sort_unstable_by(|(_, a), (_, b)| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = own.windows(2).find(|pair| pair[0].1 == pair[1].1) {
            return Err(Error::RepeatedKey(pair[0].1.chars().take(80).collect()));
        }
        self.0.truncate(first);
        Ok(())
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn expected(&self, expected: &'static str) -> Error {
        Error::Syntax { offset: self.at, expected }
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.bytes.get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                next => return next.copied(),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let matched = self.peek() == Some(byte);
        self.at += usize::from(matched);
        matched
    }

    fn eat_if(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let matched = self.bytes.get(self.at).is_some_and(|next| wanted(*next));
        self.at += usize::from(matched);
        matched
    }

    /// Reads `"key":` and stops at the value. Also tells whether the key has escapes.
    #[inline]
    fn key(&mut self) -> Result<(Range<usize>, bool), Error> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let start = self.at;
        let has_escapes = self.string()?;
        let key = start..self.at;
        if !self.eat(b':') {
            return Err(self.expected("`:`"));
        }
        self.peek();
        Ok((key, has_escapes))
    }

    #[inline]
    fn scalar(&mut self) -> Result<(), Error> {
        match &self.bytes[self.at..] {
            [b'"', ..] => return self.string().map(drop),
            [b'-' | b'0'..=b'9', ..] => return self.number(),
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => self.at += 4,
            [b'f', b'a', b'l', b's', b'e', ..] => self.at += 5,
            _ => return Err(self.expected("a value")),
        }
        Ok(())
    }

    /// Tells whether the string has escapes.
    #[inline]
    fn string(&mut self) -> Result<bool, Error> {
        let at = next_special(self.bytes, self.at + 1);
        if self.bytes.get(at) == Some(&b'"') {
            self.at = at + 1;
            return Ok(false);
        }
        self.escaped_string(at).map(|()| true)
    }

    fn escaped_string(&mut self, mut at: usize) -> Result<(), Error> {
        let expected = loop {
            at = next_special(self.bytes, at);
            match &self.bytes[at..] {
                [b'"', ..] => {
                    self.at = at + 1;
                    return Ok(());
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                    at = skip_ordinary(self.bytes, at + 2)
                }
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => at += 6,
                [b'\\', ..] => break "a valid escape",
                [] => break "a closing quote",
                _ => break "an escape in place of a control character",
            }
        };
        Err(Error::Syntax { offset: at, expected })
    }

    fn number(&mut self) -> Result<(), Error> {
        self.eat_if(|byte| byte == b'-');
        if !self.eat_if(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.eat_if(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.eat_if(|byte| matches!(byte, b'e' | b'E')) {
            self.eat_if(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Error> {
        let start = self.at;
        while self.eat_if(|byte| byte.is_ascii_digit()) {}
        if self.at > start { Ok(()) } else { Err(self.expected("a digit")) }
    }
}
