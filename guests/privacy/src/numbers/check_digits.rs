//! The rules of each number, over ASCII digits of the right length.

use super::groups::value;

fn weighted(digits: &[u8], weight: impl Fn(usize) -> usize) -> usize {
    digits.iter().enumerate().map(|(place, digit)| usize::from(digit - b'0') * weight(place)).sum()
}

fn ends_in(digits: &[u8], check: usize) -> bool {
    digits.last().is_some_and(|last| usize::from(last - b'0') == check)
}

pub fn luhn(digits: &[u8]) -> bool {
    const DOUBLED: [u8; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let values = digits.iter().rev().map(|digit| digit - b'0').enumerate();
    values.map(|(place, value)| if place % 2 == 0 { value } else { DOUBLED[usize::from(value)] }).sum::<u8>() % 10 == 0
}

pub fn has_card_issuer(digits: &[u8]) -> bool {
    matches!(
        (value(&digits[..4]), digits.len()),
        (4000..=4999, 13 | 16 | 19) // Visa
            | (5100..=5599 | 2221..=2720, 16) // Mastercard
            | (3400..=3499 | 3700..=3799, 15) // American Express
            | (3000..=3059 | 3600..=3699 | 3800..=3999, 14 | 16) // Diners Club
            | (6011 | 6440..=6599, 16 | 19) // Discover
            | (3528..=3589 | 6200..=6299 | 2200..=2204, 16..=19) // JCB, UnionPay, Mir
            | (5018 | 5020 | 5038 | 5893 | 6304 | 6759 | 6761..=6763, _) // Maestro
    )
}

pub fn ssn(digits: &[u8]) -> bool {
    !matches!(value(&digits[..3]), 0 | 666 | 900..) && value(&digits[3..5]) != 0 && value(&digits[5..]) != 0
}

/// The weights 9, 7, 3, 1 of Hungarian bank accounts and company tax numbers.
pub fn giro(digits: &[u8]) -> bool {
    weighted(digits, |place| [9, 7, 3, 1][place % 4]).is_multiple_of(10)
}

pub fn bank_account(digits: &[u8]) -> bool {
    digits[0] != b'0' && giro(&digits[..8]) && giro(&digits[8..])
}

/// Adószám: a base number, a VAT code and a county.
pub fn company_tax_number(digits: &[u8]) -> bool {
    matches!(digits[8], b'1'..=b'5') && matches!(value(&digits[9..]), 2..=44 | 51) && giro(&digits[..8])
}

/// Adóazonosító jel: 8, the days from 1867 to the birth (here, 1900 to 2058), a serial and a check digit.
pub fn personal_tax_number(digits: &[u8]) -> bool {
    (812_053..870_000).contains(&value(&digits[..6])) && ends_in(digits, weighted(&digits[..9], |place| place + 1) % 11)
}

pub fn taj_number(digits: &[u8]) -> bool {
    ends_in(digits, weighted(&digits[..8], |place| [3, 7][place % 2]) % 10) && value(digits) != 0
}

/// Személyi azonosító: sex and century, birth date, serial. The weights run backwards for births from 1997 on.
pub fn personal_id(digits: &[u8]) -> bool {
    let (year, month, day) = (value(&digits[1..3]), value(&digits[3..5]), value(&digits[5..7]));
    let checks = |weight: fn(usize) -> usize| ends_in(digits, weighted(&digits[..10], weight) % 11);
    let from_1997 = year >= 97 || matches!(digits[0], b'3' | b'4');
    matches!((digits[0], month, day), (b'1'..=b'8', 1..=12, 1..=31))
        && (checks(|place| place + 1) || from_1997 && checks(|place| 10 - place))
}

/// The French NIR. Months from 20 on stand for an unknown one.
pub fn nir(digits: &[u8]) -> bool {
    matches!((digits[0], value(&digits[3..5])), (b'1'..=b'4' | b'7' | b'8', 1..=12 | 20..=42 | 50..))
        && 97 - value(&digits[..13]) % 97 == value(&digits[13..])
}
