//! Reads groups of digits, and decides from their shape, check digits and label what they are.

mod check_digits;
mod groups;
mod identifiers;
mod labels;
mod phone;
mod tables;

pub use groups::{Gap, gap_at};

use crate::kind::{Found, Kind};
use crate::prefilter::Outline;
use groups::Groups;
use labels::Context;

pub struct Reader<'a> {
    text: &'a [u8],
    tables: tables::Tables,
    /// Where the last finding ended.
    done: usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), tables: Default::default(), done: 0 }
    }

    /// The longest sensitive number that starts at this digit.
    #[inline(always)]
    pub fn read(&mut self, start: usize, outline: Outline) -> Option<Found> {
        let text = self.text;
        if start < self.done || matches!(text[..start], [.., b'0'..=b'9', b'.']) {
            return None;
        }
        let mut context = Context::new(text, start, self.done, &mut self.tables);
        let phone_shaped =
            context.plus() || text[start] == b'0' || matches!((outline.first, outline.second), (1..=3, 3));
        if !phone_shaped && !identifiers::may_fit(outline, text[start], &mut context) {
            return None;
        }
        // Inside a table of small numbers, such as a hex dump.
        if outline.first < 4
            && outline.second == outline.first
            && context.previous_size() == outline.first
            && text[start + outline.first as usize] == b' '
        {
            return None;
        }
        let found = Self::longest(&mut context, phone_shaped)?;
        self.done = found.0.end;
        Some(found)
    }

    #[inline(never)]
    fn longest(context: &mut Context, phone_shaped: bool) -> Option<Found> {
        let (text, start) = (context.text, context.start);
        let may_be_phone = phone_shaped || context.is_labelled(Kind::Phone);
        let mut groups = Groups::new();
        groups.read(text, start);
        for count in (1..=groups.count).rev() {
            let Some(number) = groups.first(count, text) else { continue };
            let identifier = |context: &mut Context| Some((start..number.end, identifiers::kind_of(&number, context)?));
            let found = if !may_be_phone {
                identifier(context)
            } else if context.plus() || context.is_labelled(Kind::Phone) && number.digits.len() < 12 {
                phone::read(&number, context).or_else(|| identifier(context))
            } else {
                identifier(context).or_else(|| phone::read(&number, context))
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// An IBAN, or the Hungarian VAT number `HU12345676`.
    pub fn read_with_country(&mut self, start: usize) -> Option<Found> {
        let found = crate::iban::read(self.text, start).map(|range| (range, Kind::Iban)).or_else(|| {
            let rest = self.text[start..].strip_prefix(b"HU")?;
            let digits = &rest[..crate::run(rest, u8::is_ascii_alphanumeric)];
            let valid = digits.len() == 8 && digits.iter().all(u8::is_ascii_digit) && check_digits::giro(digits);
            valid.then_some((start..start + 10, Kind::TaxNumber))
        })?;
        self.done = self.done.max(found.0.end);
        Some(found)
    }
}
