//! A tool's text often holds JSON or a URL. The recognisers read it with those escapes undone.

use std::borrow::Cow;
use std::ops::Range;

use mews_sdk::mask::Finding;

use crate::{prefilter, run};

pub fn decode(raw: &str) -> Cow<'_, str> {
    let (mut text, mut copied) = (String::new(), 0);
    while let Some((range, character)) = next_escape(raw.as_bytes(), copied) {
        text.reserve(raw.len() - copied);
        text.push_str(&raw[copied..range.start]);
        text.push(character);
        copied = range.end;
    }
    if copied == 0 { raw.into() } else { (text + &raw[copied..]).into() }
}

/// Turns offsets in the decoded text into offsets in `raw`, so that no span cuts an escape in two.
pub fn restore_offsets(raw: &str, findings: &mut [Finding]) {
    let mut offsets: Vec<_> = findings.iter_mut().flat_map(|f| [&mut f.range.start, &mut f.range.end]).collect();
    offsets.sort_unstable();
    let (mut passed, mut shift, mut next) = (0, 0, None);
    for offset in offsets {
        while passed < *offset + shift {
            match next.get_or_insert_with(|| next_escape(raw.as_bytes(), passed)) {
                Some((range, character)) if range.start < *offset + shift => {
                    shift += range.len() - character.len_utf8();
                    passed = range.end;
                    next = None;
                }
                _ => break,
            }
        }
        *offset += shift;
    }
}

fn next_escape(raw: &[u8], mut from: usize) -> Option<(Range<usize>, char)> {
    loop {
        let start = prefilter::next_escape_mark(raw, from)?;
        // JSON inside JSON doubles its backslashes.
        from = start + if raw[start] == b'%' { 1 } else { run(&raw[start..], |&byte| byte == b'\\') };
        let escape = match (raw[start], &raw[from..]) {
            (b'%', [b'4', b'0', ..]) => Some((2, '@')),
            (b'%', [b'2', b'B' | b'b', ..]) => Some((2, '+')),
            (b'%', _) => None,
            (_, [b'n' | b'f' | b'b', ..]) => Some((1, '\n')),
            (_, [b'r', ..]) => Some((1, '\r')),
            (_, [b't', ..]) => Some((1, '\t')),
            (_, [literal @ (b'/' | b'@' | b'_' | b'.' | b'-' | b'+'), ..]) => Some((1, char::from(*literal))),
            (_, rest) => unicode(rest),
        };
        if let Some((length, character)) = escape {
            return Some((start..from + length, character));
        }
    }
}

/// Reads `uXXXX`, and the second half of a surrogate pair.
fn unicode(bytes: &[u8]) -> Option<(usize, char)> {
    let first = code_unit(bytes)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((5, character));
    }
    let second = 5 + run(&bytes[5..], |&byte| byte == b'\\');
    let pair = code_unit(&bytes[second..]).and_then(|low| char::decode_utf16([first, low]).next()?.ok());
    Some(pair.map_or((5, char::REPLACEMENT_CHARACTER), |character| (second + 5, character)))
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
