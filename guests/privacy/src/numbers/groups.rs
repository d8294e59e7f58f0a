const MOST_DIGITS: usize = 24;
const MOST_GROUPS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    Space,
    Dash,
    Dot,
    Slash,
    /// ` - ` or ` / `.
    Spaced,
    Open,
    Close,
}

/// The separator at this offset, and its width in bytes.
pub fn gap_at(text: &[u8], at: usize) -> Option<(Gap, usize)> {
    let (gap, width) = mark(&text[at..])?;
    let rest = &text[at + width..];
    Some(match (gap, mark(rest)) {
        (Gap::Space, Some((Gap::Open, more))) => (Gap::Open, width + more),
        (Gap::Close, Some((Gap::Space | Gap::Dash, more))) => (Gap::Close, width + more),
        (Gap::Space, Some((Gap::Dash | Gap::Slash, more))) => match mark(&rest[more..]) {
            Some((Gap::Space, last)) => (Gap::Spaced, width + more + last),
            _ => (gap, width),
        },
        _ => (gap, width),
    })
}

#[inline(always)]
fn mark(text: &[u8]) -> Option<(Gap, usize)> {
    Some(match text {
        [b' ', ..] => (Gap::Space, 1),
        [b'-', ..] => (Gap::Dash, 1),
        [b'.', ..] => (Gap::Dot, 1),
        [b'/', ..] => (Gap::Slash, 1),
        [b'(', ..] => (Gap::Open, 1),
        [b')', ..] => (Gap::Close, 1),
        // No-break, figure, thin and narrow spaces; typographic hyphens and dashes.
        [0xC2, 0xA0, ..] => (Gap::Space, 2),
        [0xE2, 0x80, 0x87 | 0x89 | 0xAF, ..] => (Gap::Space, 3),
        [0xE2, 0x80, 0x90..=0x93, ..] => (Gap::Dash, 3),
        _ => return None,
    })
}

/// As many groups of digits as the longest kind can have.
pub struct Groups {
    pub count: usize,
    digits: [u8; MOST_DIGITS],
    sizes: [u8; MOST_GROUPS],
    /// The gap that leads from each group to more digits.
    gaps: [Gap; MOST_GROUPS],
    /// After each group: the offset in the text, and the digits so far.
    ends: [(usize, u8); MOST_GROUPS],
    /// Whether more digits follow the last group.
    cut: bool,
    corsican: bool,
}

/// The first few of some [`Groups`].
pub struct Number<'a> {
    /// In ASCII.
    pub digits: &'a [u8],
    pub sizes: &'a [u8],
    pub gaps: &'a [Gap],
    pub end: usize,
    /// The size of the group that follows after a space, or 0.
    pub next_size: u8,
    /// Holds the `2A` or `2B` of a French NIR, as the `19` or `18` that its key counts.
    pub corsican: bool,
}

impl Groups {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            count: 0,
            digits: [0; _],
            sizes: [0; _],
            gaps: [Gap::Space; _],
            ends: [(0, 0); _],
            cut: false,
            corsican: false,
        }
    }

    pub fn read(&mut self, text: &[u8], mut at: usize) {
        let mut length = 0;
        while self.count < MOST_GROUPS {
            let first = length;
            loop {
                match text.get(at) {
                    Some(b'0'..=b'9') if length == MOST_DIGITS => return,
                    Some(&digit @ b'0'..=b'9') => self.digits[length] = digit,
                    Some(&letter @ (b'A' | b'B')) if length == 6 && self.digits[5] == b'2' => {
                        (self.digits[5], self.digits[6]) = (b'1', b'9' - (letter - b'A'));
                        self.corsican = true;
                    }
                    _ => break,
                }
                (at, length) = (at + 1, length + 1);
            }
            let group = self.count;
            (self.sizes[group], self.ends[group]) = ((length - first) as u8, (at, length as u8));
            self.count += 1;
            self.cut = false;
            let Some((gap, width)) = gap_at(text, at) else { return };
            at += width;
            if !text.get(at).is_some_and(u8::is_ascii_digit) {
                return;
            }
            (self.gaps[group], self.cut) = (gap, true);
        }
    }

    /// `None` if that is too short for any kind, or stops in the middle of a word, a fraction or a time.
    #[inline(always)]
    pub fn first(&self, count: usize, text: &[u8]) -> Option<Number<'_>> {
        let (end, length) = self.ends[count - 1];
        let followed = count < self.count || self.cut;
        let whole = match text[end..] {
            _ if followed => !matches!(self.gaps[count - 1], Gap::Dash | Gap::Dot),
            [b'x', b'0'..=b'9', ..] => count > 1,
            [b':', b'0'..=b'9', ..] => self.sizes[count - 1] > 2,
            [next, ..] => !next.is_ascii_alphanumeric(),
            [] => true,
        };
        (length >= 7 && whole).then(|| Number {
            digits: &self.digits[..length.into()],
            sizes: &self.sizes[..count],
            gaps: &self.gaps[..count - 1],
            end,
            next_size: if count < self.count && self.gaps[count - 1] == Gap::Space { self.sizes[count] } else { 0 },
            corsican: self.corsican,
        })
    }
}

impl Number<'_> {
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        self.gaps.is_empty()
    }

    #[inline(always)]
    pub fn is_fraction(&self) -> bool {
        matches!(self.gaps, [Gap::Dot]) && self.digits[0] != b'0'
            || matches!((self.sizes, self.gaps), ([1, _], [Gap::Dot]))
    }

    pub fn only(&self, gap: Gap) -> bool {
        self.gaps.iter().all(|&other| other == gap)
    }
}

pub fn value(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'))
}
