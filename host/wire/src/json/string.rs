//! String literals: their end, their value, and how to write one.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

/// The byte after the valid literal that opens at `start`.
pub(super) fn end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    loop {
        at = next_special(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return at + 1,
            Some(_) => at += 2,
            None => return bytes.len(),
        }
    }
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

/// A valid literal's content, as runs of plain text and the escapes between them, each with its spelling.
#[inline]
pub(super) fn pieces(literal: &str) -> impl Iterator<Item = (Piece, &str)> {
    let mut rest = &literal[1..literal.len() - 1];
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    std::iter::from_fn(move || {
        let (piece, length) = match rest.as_bytes() {
            [] => return None,
            [b'\\', b'u', ..] => {
                let first = unit(rest)?;
                match char::decode_utf16([Some(first), unit(&rest[6..])].into_iter().flatten()).next()? {
                    Ok(character) => (Piece::Escaped(character), 6 * character.len_utf16()),
                    Err(_) => (Piece::LoneSurrogate(first), 6),
                }
            }
            [b'\\', letter, ..] => {
                let character = match letter {
                    b'b' => '\u{8}',
                    b'f' => '\u{c}',
                    b'n' => '\n',
                    b'r' => '\r',
                    b't' => '\t',
                    other => char::from(*other),
                };
                (Piece::Escaped(character), 2)
            }
            bytes => (Piece::Plain, next_special(bytes, 1)),
        };
        let spelling;
        (spelling, rest) = rest.split_at(length);
        Some((piece, spelling))
    })
}

pub(super) fn unquote(literal: &str) -> Cow<'_, str> {
    let content = &literal[1..literal.len() - 1];
    if next_special(literal.as_bytes(), 1) > content.len() {
        return Cow::Borrowed(content);
    }
    let mut value = String::with_capacity(content.len());
    for (piece, spelling) in pieces(literal) {
        match piece {
            Piece::Plain => value.push_str(spelling),
            Piece::Escaped(character) => value.push(character),
            Piece::LoneSurrogate(_) => value.push(char::REPLACEMENT_CHARACTER),
        }
    }
    Cow::Owned(value)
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
            value_at += match piece {
                Piece::Plain => spelling.len(),
                Piece::Escaped(character) => character.len_utf8(),
                Piece::LoneSurrogate(_) => char::REPLACEMENT_CHARACTER.len_utf8(),
            };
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
