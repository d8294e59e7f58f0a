//! The bounds on what a tool returns.

/// About 15,000 tokens, which leaves a model room to work.
pub(super) const MAX_BYTES: usize = 60_000;

/// Appends a line of a file without its ending, cut to `max` bytes.
pub(super) fn push_line(out: &mut String, line: &[u8], max: usize) {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    // Three more bytes complete any character that begins before the cut.
    let text = String::from_utf8_lossy(&line[..line.len().min(max + 3)]);
    out.push_str(&text[..text.floor_char_boundary(max)]);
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
