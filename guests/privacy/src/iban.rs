use std::ops::Range;

use crate::numbers::{Gap, gap_at};

/// From release 101 of SWIFT's IBAN registry.
fn length_in(country: [u8; 2]) -> Option<usize> {
    Some(match &country {
        b"NO" => 15,
        b"BE" => 16,
        b"DK" | b"FI" | b"FK" | b"FO" | b"GL" | b"NL" | b"SD" => 18,
        b"MK" | b"SI" => 19,
        b"AT" | b"BA" | b"EE" | b"KZ" | b"LT" | b"LU" | b"MN" | b"XK" => 20,
        b"CH" | b"HR" | b"LI" | b"LV" => 21,
        b"BG" | b"BH" | b"CR" | b"DE" | b"GB" | b"GE" | b"IE" | b"ME" | b"RS" | b"VA" => 22,
        b"AE" | b"GI" | b"IL" | b"IQ" | b"OM" | b"SO" | b"TL" => 23,
        b"AD" | b"CZ" | b"ES" | b"MD" | b"PK" | b"RO" | b"SA" | b"SE" | b"SK" | b"TN" | b"VG" => 24,
        b"LY" | b"PT" | b"ST" => 25,
        b"IS" | b"TR" => 26,
        b"BI" | b"DJ" | b"FR" | b"GR" | b"IT" | b"MC" | b"MR" | b"SM" => 27,
        b"AL" | b"AZ" | b"BY" | b"CY" | b"DO" | b"GT" | b"HN" | b"HU" | b"LB" | b"NI" | b"PL" | b"SV" => 28,
        b"BR" | b"EG" | b"PS" | b"QA" | b"UA" => 29,
        b"JO" | b"KW" | b"MU" | b"YE" => 30,
        b"MT" | b"SC" => 31,
        b"LC" => 32,
        b"RU" => 33,
        _ => return None,
    })
}

/// `start` is at two letters and two digits.
#[inline(always)]
pub fn read(text: &[u8], start: usize) -> Option<Range<usize>> {
    let length = length_in([text[start].to_ascii_uppercase(), text[start + 1].to_ascii_uppercase()])?;
    let (mut end, mut remainder, mut in_fours) = (start + 4, 0, true);
    for place in 4..length {
        if let Some((Gap::Space | Gap::Dash | Gap::Dot, width)) = gap_at(text, end) {
            end += width;
            in_fours &= place % 4 == 0;
        }
        remainder = append(remainder, *text.get(end)?)?;
        end += 1;
    }
    let valid = text[start..start + 4].iter().try_fold(remainder, |remainder, &byte| append(remainder, byte))? == 1;
    // One in 97 hashes and base64 words of the right length would pass, and so would `de12 and some words`.
    let body = &text[start + 4..end];
    let plausible = !body.iter().any(u8::is_ascii_lowercase)
        || !body.iter().any(u8::is_ascii_uppercase) && !body.iter().all(u8::is_ascii_hexdigit) && in_fours;
    (valid && plausible && !text.get(end).is_some_and(u8::is_ascii_alphanumeric)).then_some(start..end)
}

fn append(remainder: u32, byte: u8) -> Option<u32> {
    let value = char::from(byte).to_digit(36)?;
    Some((remainder * if value < 10 { 10 } else { 100 } + value) % 97)
}
