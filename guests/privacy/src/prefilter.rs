//! Finds the few places worth reading. SIMD turns the text into a bit per byte for each class of character, and
//! shifts then test a shape at 32 places at once.

use wide::i8x16;

#[derive(Clone, Copy)]
pub enum Candidate {
    /// Six digits or more, perhaps in groups, that are neither an ISO date nor the end of a word.
    Number(Outline),
    /// A word that starts with two letters and two digits.
    CountryCode,
    /// Sixteen or more letters, digits, `_` and `-`, or five dashes before a letter.
    Token,
}

/// The sizes of a number's first two groups, and all its digits within the next 24 bytes at least.
#[derive(Clone, Copy)]
pub struct Outline {
    pub first: u32,
    pub second: u32,
    pub digits: u32,
}

const STEP: usize = 32;
/// A window holds 8 bytes before the places that it tests, and 24 after.
const TESTED: u64 = 0xFFFF_FFFF << 8;

/// Bit 0 is the earliest byte.
#[derive(Default)]
struct Window {
    digit: u64,
    letter: u64,
    /// `-` and `_`.
    joiner: u64,
    /// What may stand between groups of digits. Non-ASCII is included for its spaces and dashes.
    gap: u64,
}

#[inline(always)]
pub fn scan(text: &[u8], mut visit: impl FnMut(Candidate, usize)) {
    let (steps, rest) = text.as_chunks::<STEP>();
    let mut padded = [[b','; STEP]; 2];
    padded[0][..rest.len()].copy_from_slice(rest);

    let mut window = Window::default();
    let mut batch = [(0, Places::default()); 64];
    let mut end = 0;
    for steps in steps.chunks(batch.len()).chain([&padded[..]]) {
        // This loop makes no call and takes no branch, so that it keeps to registers.
        let mut count = 0;
        for step in steps {
            window.advance(step);
            end += STEP;
            let places = window.candidates();
            batch[count % 64] = (end, places);
            count += usize::from(places.any() != 0);
        }
        for (end, places) in &batch[..count] {
            let mut left = places.any();
            while left != 0 {
                let bit = left.trailing_zeros();
                left &= left - 1;
                let at = end + bit as usize - 64;
                if places.numbers >> bit & 1 != 0 {
                    let outline = places.outline(bit);
                    if outline.digits >= 6 {
                        visit(Candidate::Number(outline), at);
                    }
                }
                if places.country_codes >> bit & 1 != 0 {
                    visit(Candidate::CountryCode, at);
                }
                if places.tokens >> bit & 1 != 0 {
                    visit(Candidate::Token, at);
                }
            }
        }
    }
}

/// Where each kind of candidate starts in a window.
#[derive(Clone, Copy, Default)]
struct Places {
    numbers: u64,
    country_codes: u64,
    tokens: u64,
    digit: u64,
    gap: u64,
}

impl Places {
    #[inline(always)]
    fn any(&self) -> u64 {
        (self.numbers | self.country_codes | self.tokens) & TESTED
    }

    #[inline(always)]
    fn outline(&self, bit: u32) -> Outline {
        let stretch = (self.digit | self.gap) >> bit;
        let digits = self.digit >> bit & (stretch ^ stretch.wrapping_add(1));
        let first = digits.trailing_ones();
        let rest = digits >> first;
        Outline { first, second: rest.wrapping_shr(rest.trailing_zeros()).trailing_ones(), digits: digits.count_ones() }
    }
}

impl Window {
    #[inline(always)]
    fn advance(&mut self, step: &[u8; STEP]) {
        let (halves, _) = step.as_chunks();
        let (low, high) = (Self::classify(halves[0]), Self::classify(halves[1]));
        self.digit = self.digit >> 32 | low.digit << 32 | high.digit << 48;
        self.letter = self.letter >> 32 | low.letter << 32 | high.letter << 48;
        self.joiner = self.joiner >> 32 | low.joiner << 32 | high.joiner << 48;
        self.gap = self.gap >> 32 | low.gap << 32 | high.gap << 48;
    }

    #[inline(always)]
    fn classify(bytes: [u8; 16]) -> Self {
        let bytes = signed(bytes);
        let gap = all(b'0').simd_gt(bytes) & !(bytes.simd_eq(all(b',')) | bytes.simd_eq(all(b'"')));
        Self {
            digit: within(bytes, b'0', 10).to_bitmask().into(),
            letter: within(bytes | all(0x20), b'a', 26).to_bitmask().into(),
            joiner: (bytes.simd_eq(all(b'-')) | bytes.simd_eq(all(b'_'))).to_bitmask().into(),
            gap: gap.to_bitmask().into(),
        }
    }

    #[inline(always)]
    fn candidates(&self) -> Places {
        let Self { digit, letter, joiner, gap } = *self;
        let (word, dash) = (letter | digit, joiner & gap);
        let word_start = word & !(word << 1);

        let four = four_of(word | joiner);
        let eight = four & four >> 4;
        let long = eight & eight >> 8;
        // Markdown's emphasis may put a `_` before a token.
        let starts = !((word | joiner) << 1) | word_start & !(word << 2);
        let tokens = long & starts | letter & four_of(dash) << 5;
        let two_digits = digit & digit >> 1;
        let country_codes = word_start & letter & letter >> 1 & two_digits >> 2;
        let dashed_pair = dash & two_digits >> 1;
        let date = two_digits & two_digits >> 2 & dashed_pair >> 4 & dashed_pair >> 7 & !((digit | dash) >> 10);
        let grouped = four_of(digit | gap);
        let numbers = word_start & digit & grouped & grouped >> 2 & !date & !(dash << 1 & digit << 2);
        Places { numbers, country_codes, tokens, digit, gap }
    }
}

/// The next `%`, or backslash that does not escape a quote.
pub fn next_escape_mark(text: &[u8], mut from: usize) -> Option<usize> {
    #[inline(always)]
    fn marks(block: &[u8; 65], at: usize) -> i8x16 {
        let load = |at: usize| signed(block[at..].as_chunks().0[0]);
        load(at).simd_eq(all(b'%')) | load(at).simd_eq(all(b'\\')) & !load(at + 1).simd_eq(all(b'"'))
    }
    while let Some(block) = text[from..].first_chunk() {
        let (a, b, c, d) = (marks(block, 0), marks(block, 16), marks(block, 32), marks(block, 48));
        if (a | b | c | d).to_bitmask() != 0 {
            let (low, high) = (a.to_bitmask() | b.to_bitmask() << 16, c.to_bitmask() | d.to_bitmask() << 16);
            return Some(from + (u64::from(low) | u64::from(high) << 32).trailing_zeros() as usize);
        }
        from += 64;
    }
    text[from..].iter().position(|byte| matches!(byte, b'%' | b'\\')).map(|at| from + at)
}

#[inline(always)]
fn four_of(class: u64) -> u64 {
    let two = class & class >> 1;
    two & two >> 2
}

#[inline(always)]
fn signed(bytes: [u8; 16]) -> i8x16 {
    wide::bytemuck::cast(bytes)
}

#[inline(always)]
fn all(byte: u8) -> i8x16 {
    i8x16::splat(byte.cast_signed())
}

/// Moves the range to the lowest signed values, so that one comparison tests both its ends.
#[inline(always)]
fn within(bytes: i8x16, first: u8, count: u8) -> i8x16 {
    all(0x80 + count).simd_gt(bytes + all(0x80 - first))
}
