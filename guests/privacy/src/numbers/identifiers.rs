//! Cards, accounts and identity numbers. Check digits let a tenth of all numbers through, so each kind also needs a
//! shape of its own or a label.

use super::check_digits as check;
use super::groups::{Gap, Number};
use super::labels::Context;
use crate::kind::Kind::{self, *};
use crate::prefilter::Outline;

/// How a valid number is written.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// As only this kind is.
    Distinct,
    /// As this kind is, but an order number or an amount could be too.
    Shared,
    /// Only a label tells.
    Plain,
}
use Spelling::*;

/// Rules out most numbers before they are read: those that have no label, and no shape that `kind_of` knows.
#[inline(always)]
pub fn may_fit(outline: Outline, first_digit: u8, context: &mut Context) -> bool {
    let Outline { first, second, digits } = outline;
    let shaped = match (first, second) {
        (1, 2 | 5 | 6) | (3, 2 | 3) => digits >= 6,
        (4, 4 | 6) | (8, 1 | 8) => digits >= 11,
        // The start of a Corsican NIR.
        (6, 0) => context.text.get(context.start + 6).is_some_and(|byte| matches!(byte, b'A' | b'B')),
        (10, _) => first_digit == b'8',
        (9 | 11.., _) => true,
        _ => false,
    };
    shaped || digits >= 7 && context.has_label()
}

pub fn kind_of(number: &Number, context: &mut Context) -> Option<Kind> {
    let Number { digits, sizes, .. } = *number;
    let spelled = |distinct: bool, shared: bool| match (distinct, shared) {
        (true, _) => Distinct,
        (_, true) => Shared,
        _ => Plain,
    };
    let bare = number.is_bare();
    let plainly_separated = || number.only(Gap::Dash) || number.only(Gap::Space);
    let length = digits.len();
    if number.corsican && length != 15 || matches!(number.gaps, [Gap::Dot]) {
        return None;
    }

    // A label outranks a shape, as when a card number also passes for a bank account.
    let mut by_shape = None;
    let mut weigh = |kind: Kind, spelling: Spelling| {
        if context.mentions(kind) {
            return Some(kind);
        }
        let fits = spelling != Plain && context.stands_alone(number);
        if by_shape.is_none() && fits && (spelling == Distinct || !context.is_ordinary(number)) {
            by_shape = Some(kind);
        }
        None
    };
    macro_rules! consider {
        ($kind:expr, $valid:expr, $spelling:expr) => {
            if $valid && let Some(kind) = weigh($kind, $spelling) {
                return Some(kind);
            }
        };
    }
    match length {
        8 => consider!(TaxNumber, bare && check::giro(digits), Plain),
        9 => {
            let grouped = sizes == [3, 2, 4];
            consider!(
                Ssn,
                (bare || grouped) && check::ssn(digits),
                spelled(grouped && number.only(Gap::Dash), grouped && plainly_separated())
            );
            let grouped = sizes == [3, 3, 3];
            consider!(TajNumber, check::taj_number(digits), spelled(false, grouped && plainly_separated()));
        }
        10 => consider!(TaxNumber, check::personal_tax_number(digits), spelled(false, bare || sizes == [1, 5, 3, 1])),
        11 => {
            consider!(TaxNumber, check::company_tax_number(digits), spelled(sizes == [8, 1, 2], false));
            let grouped = matches!(sizes, [1, 6, 4] | [1, 6, 3, 1] | [1, 2, 2, 2, 4]);
            consider!(PersonalId, check::personal_id(digits), spelled(grouped, bare));
        }
        15 => {
            let grouped = matches!(sizes, [1, 2, 2, 2, 3, 3, 2] | [1, 2, 2, 5, 3, 2] | [13, 2]);
            consider!(PersonalId, check::nir(digits), spelled(grouped, bare));
        }
        16 | 24 => {
            // `20240101-20240131` is a range of dates.
            let grouped = matches!(sizes, [8, 8] | [8, 8, 8]) && !digits.starts_with(b"20");
            consider!(BankAccount, check::bank_account(digits), spelled(grouped, bare && length == 24));
        }
        _ => {}
    }
    if (12..=19).contains(&length) && !number.corsican && check::luhn(digits) {
        let issued = check::has_card_issuer(digits);
        let grouped = matches!(sizes, [4, 4, 4] | [4, 4, 4, 1..=4] | [4, 4, 5] | [4, 4, 4, 4, 1..=3] | [4, 6, 4 | 5])
            && (plainly_separated() || number.only(Gap::Dot) || number.only(Gap::Spaced));
        // A card's expiry date or code may follow it, and passes Luhn with it once in ten.
        let overlong = sizes.len() > 4 && length > 16 && check::luhn(&digits[..16]) && !issued;
        consider!(CreditCard, !overlong, spelled(issued && grouped, issued && bare));
    }
    by_shape
}
