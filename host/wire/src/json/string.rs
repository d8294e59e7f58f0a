//! String literals: their end, their value, and how to write one.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::block::{self, Block};

/// The byte after the valid literal that opens at `start`.
pub(super) fn end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    loop {
        at = next_special(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return at + 1,
            Some(_) if bytes.get(at + 1) == Some(&b'u') => at += 2,
            Some(_) => at = skip_ordinary(bytes, at + 2),
            None => return bytes.len(),
        }
    }
}

/// Moves over plain text and common escapes, as far as that goes quickly. `at` is not inside an escape.
pub(super) fn skip_ordinary(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let length = Block(block).ordinary_length();
        at += length;
        // An escape in the last byte cannot be told from the block, and begins the next one.
        if length < block::SIZE - 1 {
            break;
        }
    }
    at
}

/// The first quote, backslash or control character from `at` on, eight bytes at a time.
#[inline]
pub(super) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        // Flipping one bit puts the quote just above the control characters, so one subtraction finds both.
        let quote_or_control = (word ^ (ONES * 0x02)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let found = (quote_or_control | backslash) & !word & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

pub(super) enum Piece {
    Plain,
    Escaped(char),
    LoneSurrogate(u16),
}

/// What the valid escape at the start of `bytes` stands for, and its length.
#[inline]
fn escape(bytes: &[u8]) -> (Piece, usize) {
    let unit = |at: usize| {
        let digits = bytes.get(at..)?.strip_prefix(b"\\u")?.get(..4)?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    if bytes[1] != b'u' {
        return (Piece::Escaped(char::from(ESCAPED[usize::from(bytes[1])])), 2);
    }
    match char::decode_utf16([0, 6].into_iter().map_while(unit)).next() {
        Some(Ok(character)) => (Piece::Escaped(character), 6 * character.len_utf16()),
        _ => (Piece::LoneSurrogate(unit(0).unwrap_or_default()), 6),
    }
}

/// What each letter means after a backslash.
static ESCAPED: [u8; 256] = {
    let (mut table, letters, meanings, mut index) = ([0; 256], b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t", 0);
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

impl Piece {
    /// `None` for plain text. Half a surrogate pair reads as U+FFFD.
    fn character(&self) -> Option<char> {
        match self {
            Self::Plain => None,
            Self::Escaped(character) => Some(*character),
            Self::LoneSurrogate(_) => Some(char::REPLACEMENT_CHARACTER),
        }
    }
}

/// A valid literal's content, as runs of plain text and the escapes between them, each with its spelling.
pub(super) fn pieces(literal: &str) -> impl Iterator<Item = (Piece, &str)> {
    let mut rest = &literal[1..literal.len() - 1];
    std::iter::from_fn(move || {
        let (piece, length) = match rest.as_bytes().first()? {
            b'\\' => escape(rest.as_bytes()),
            _ => (Piece::Plain, next_special(rest.as_bytes(), 1)),
        };
        let spelling;
        (spelling, rest) = rest.split_at(length);
        Some((piece, spelling))
    })
}

#[inline]
pub(super) fn unquote(literal: &str) -> Cow<'_, str> {
    let content = &literal[1..literal.len() - 1];
    if next_special(literal.as_bytes(), 1) > content.len() {
        Cow::Borrowed(content)
    } else {
        Cow::Owned(unescaped(content.as_bytes()))
    }
}

/// Copies a whole block's worth for each run of plain text, however short: a fixed size needs no loop.
fn unescaped(mut rest: &[u8]) -> String {
    const SIZE: usize = block::SIZE;
    let (mut value, mut written, mut padded) = (vec![0; rest.len() + SIZE], 0, [0; 2 * SIZE]);
    while !rest.is_empty() {
        let window = rest.first_chunk().unwrap_or_else(|| {
            padded.fill(0);
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let (mut escapes, mut read) = (Block(&window.as_chunks().0[0]).escapes(), 0);
        let end = rest.len().min(SIZE);
        while read < end {
            let at = (escapes.trailing_zeros() as usize).min(end);
            value[written..written + SIZE].copy_from_slice(&window[read..read + SIZE]);
            (written, read) = (written + at - read, at);
            if at == end {
                break;
            } else if window[at + 1] == b'u' {
                let (piece, length) = escape(&window[at..]);
                written += piece.character().unwrap_or_default().encode_utf8(&mut value[written..]).len();
                read += length;
                escapes &= u64::MAX.unbounded_shl(read as u32);
            } else {
                value[written] = ESCAPED[usize::from(window[at + 1])];
                (written, read, escapes) = (written + 1, read + 2, escapes & (escapes - 1));
            }
        }
        rest = &rest[read..];
    }
    value.truncate(written);
    String::from_utf8(value).expect("a valid literal's value is UTF-8")
}

/// Appends the literal with spans of its value replaced. Everything else keeps its spelling.
///
/// The spans are in order, apart from each other, and on the boundaries of characters.
pub fn write_replaced(out: &mut String, literal: &str, spans: &[(Range<usize>, &str)]) {
    let mut pieces = pieces(literal);
    let (mut value_at, mut literal_at) = (0, 1);
    let mut locate = |offset: usize| {
        while value_at < offset {
            let Some((piece, spelling)) = pieces.next() else { break };
            literal_at += spelling.len();
            value_at += piece.character().map_or(spelling.len(), char::len_utf8);
        }
        // Only a plain run can reach past the offset, and there the two lengths agree.
        literal_at - value_at.saturating_sub(offset)
    };
    let mut copied = 0;
    for (span, replacement) in spans {
        out.push_str(&literal[copied..locate(span.start)]);
        write_escaped(out, replacement);
        copied = locate(span.end);
    }
    out.push_str(&literal[copied..]);
}

/// `text` as a JSON string literal.
pub fn quote(text: &str) -> String {
    let mut literal = String::with_capacity(text.len() + 2);
    write_quoted(&mut literal, text);
    literal
}

pub fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    write_escaped(out, text);
    out.push('"');
}

pub(super) fn write_escaped(out: &mut String, mut text: &str) {
    loop {
        let plain = next_special(text.as_bytes(), 0);
        out.push_str(&text[..plain]);
        match text.as_bytes().get(plain) {
            None => return,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control) => write_unit(out, u16::from(*control)),
        }
        text = &text[plain + 1..];
    }
}

pub(super) fn write_unit(out: &mut String, unit: u16) {
    let _ = write!(out, "\\u{unit:04x}");
}
