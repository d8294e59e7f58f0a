//! The bounds on what a tool returns.

/// About 15,000 tokens, which leaves a model room to work.
pub(super) const MAX_BYTES: usize = 60_000;

/// How far from a cut a word is dropped. Part of a key or a card number would be recognised by no mask.
const MAX_CUT_WORD: usize = 200;

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "-_.@+/=%".contains(character)
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == ' '
}

/// Without the word or the number that the cut went through.
pub(super) fn before_cut(text: &str) -> &str {
    let kept = text.trim_end_matches(is_in_word).trim_end_matches(is_in_number).len();
    &text[..kept.max(text.floor_char_boundary(text.len().saturating_sub(MAX_CUT_WORD)))]
}

pub(super) fn after_cut(text: &str) -> &str {
    let dropped = text.len() - text.trim_start_matches(is_in_word).trim_start_matches(is_in_number).len();
    &text[dropped.min(text.floor_char_boundary(MAX_CUT_WORD))..]
}

/// Appends a line of a file without its ending, cut to `max` bytes.
pub(super) fn push_line(out: &mut String, line: &[u8], max: usize) {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    // Three more bytes complete any character that begins before the cut.
    let text = String::from_utf8_lossy(&line[..line.len().min(max + 3)]);
    out.push_str(if text.len() > max { before_cut(&text[..text.floor_char_boundary(max)]) } else { &text });
    out.push_str(if text.len() > max { "… [line truncated]\n" } else { "\n" });
}

/// Cuts `text` to whole lines within the bound. If it was cut, here or before, a last line gives `advice`.
pub(super) fn bounded(mut text: String, already_cut: bool, advice: &str) -> String {
    let too_long = text.len() > MAX_BYTES;
    if too_long {
        text.truncate(memchr::memrchr(b'\n', &text.as_bytes()[..MAX_BYTES]).map_or(0, |end| end + 1));
    }
    if too_long || already_cut {
        text += &format!("[Truncated: {advice}]\n");
    }
    text
}
