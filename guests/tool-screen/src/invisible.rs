//! Characters that a model reads and a screen does not show.

/// This much white space pushes what follows it out of sight.
const MAX_BLANK_RUN: usize = 200;

pub fn find(text: &str) -> Option<char> {
    let (mut previous, mut blanks) = (' ', 0);
    let mut in_flag = 0_u8;
    text.trim_ascii_end().chars().find(|&character| {
        let before = std::mem::replace(&mut previous, character);
        blanks = if character.is_whitespace() { blanks + 1 } else { 0 };
        in_flag = if character == '🏴' { 7 } else { in_flag.saturating_sub(1) };
        // Emoji, Persian and Indic scripts need one of these after a character. A run of them spells a message.
        let shapes = !before.is_ascii() && !is_invisible(before);
        match character {
            '\u{fe0e}' | '\u{fe0f}' => !(shapes || matches!(before, '0'..='9' | '#' | '*')),
            '\u{200c}' | '\u{200d}' => !(shapes || before == '\u{fe0f}'),
            '\u{200e}' | '\u{200f}' | '\u{61c}' => !shapes,
            // The flags of England, Scotland and Wales are a black flag and six tags.
            '\u{e0061}'..='\u{e007a}' | '\u{e007f}' => in_flag == 0,
            _ => is_invisible(character) || blanks > MAX_BLANK_RUN,
        }
    })
}

/// Controls, and Unicode's default-ignorable code points.
fn is_invisible(character: char) -> bool {
    (character.is_control() && !matches!(character, '\t' | '\n' | '\r'))
        || matches!(u32::from(character),
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x202a..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}
