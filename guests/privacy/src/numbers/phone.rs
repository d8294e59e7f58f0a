use super::groups::{Gap, Number, value};
use super::labels::Context;
use crate::kind::{Found, Kind};
use crate::run;

/// Each calling code, with the least and most digits of its fixed and mobile numbers, as libphonenumber 9 has them.
#[rustfmt::skip]
const CALLING_CODES: &[(u16, u8, u8)] = &[
    (1, 10, 10), (7, 10, 10), (20, 8, 10), (27, 5, 9), (30, 10, 10), (31, 9, 11), (32, 8, 9), (33, 9, 9), (34, 9, 9),
    (36, 8, 9), (39, 6, 12), (40, 6, 9), (41, 9, 9), (43, 4, 13), (44, 9, 10), (45, 8, 8), (46, 7, 9), (47, 8, 8),
    (48, 7, 9), (49, 5, 15), (51, 8, 9), (52, 10, 10), (53, 6, 10), (54, 10, 11), (55, 10, 11), (56, 9, 9), (57, 8, 10),
    (58, 10, 10), (60, 8, 10), (61, 9, 9), (62, 7, 12), (63, 6, 10), (64, 8, 10), (65, 8, 8), (66, 8, 9), (81, 9, 10),
    (82, 5, 10), (84, 9, 10), (86, 7, 11), (90, 10, 10), (91, 10, 10), (92, 9, 10), (93, 9, 9), (94, 9, 9), (95, 6, 10),
    (98, 6, 10), (211, 9, 9), (212, 9, 9), (213, 8, 9), (216, 8, 8), (218, 9, 9), (220, 7, 9), (221, 9, 9), (222, 8, 8),
    (223, 8, 8), (224, 8, 9), (225, 10, 10), (226, 8, 8), (227, 8, 8), (228, 8, 8), (229, 10, 10), (230, 7, 8),
    (231, 7, 9), (232, 8, 8), (233, 9, 9), (234, 10, 10), (235, 8, 8), (236, 8, 8), (237, 9, 9), (238, 7, 7),
    (239, 7, 7), (240, 9, 9), (241, 7, 8), (242, 9, 9), (243, 7, 10), (244, 9, 9), (245, 9, 9), (246, 7, 7),
    (247, 5, 5), (248, 7, 7), (249, 9, 9), (250, 8, 9), (251, 9, 9), (252, 6, 9), (253, 8, 8), (254, 7, 9), (255, 9, 9),
    (256, 9, 9), (257, 8, 8), (258, 8, 9), (260, 9, 9), (261, 9, 9), (262, 9, 9), (263, 9, 9), (264, 8, 9), (265, 7, 9),
    (266, 8, 8), (267, 7, 8), (268, 8, 8), (269, 7, 7), (290, 4, 5), (291, 7, 7), (297, 7, 7), (298, 6, 6), (299, 6, 6),
    (350, 8, 8), (351, 9, 9), (352, 4, 11), (353, 7, 10), (354, 7, 9), (355, 8, 9), (356, 8, 8), (357, 8, 8),
    (358, 5, 10), (359, 6, 9), (370, 8, 8), (371, 8, 8), (372, 7, 8), (373, 8, 8), (374, 8, 8), (375, 9, 9),
    (376, 6, 9), (377, 8, 9), (378, 8, 10), (380, 9, 9), (381, 7, 12), (382, 8, 8), (383, 8, 12), (385, 8, 9),
    (386, 8, 8), (387, 8, 9), (389, 8, 8), (420, 9, 9), (421, 6, 9), (423, 7, 9), (500, 5, 5), (501, 7, 7), (502, 8, 8),
    (503, 8, 8), (504, 8, 8), (505, 8, 8), (506, 8, 8), (507, 7, 8), (508, 6, 9), (509, 8, 8), (590, 9, 9), (591, 8, 8),
    (592, 7, 7), (593, 8, 9), (594, 9, 9), (595, 7, 9), (596, 9, 9), (597, 6, 7), (598, 8, 8), (599, 7, 8), (670, 7, 8),
    (672, 6, 6), (673, 7, 7), (674, 7, 7), (675, 7, 8), (676, 5, 7), (677, 5, 7), (678, 5, 7), (679, 7, 7), (680, 7, 7),
    (681, 6, 6), (682, 5, 5), (683, 4, 7), (685, 5, 10), (686, 5, 8), (687, 6, 6), (688, 5, 7), (689, 8, 8),
    (690, 4, 7), (691, 7, 7), (692, 7, 7), (850, 8, 10), (852, 8, 8), (853, 8, 8), (855, 8, 9), (856, 8, 10),
    (880, 6, 10), (886, 8, 9), (960, 7, 7), (961, 7, 8), (962, 8, 9), (963, 8, 9), (964, 8, 10), (965, 8, 8),
    (966, 9, 9), (967, 7, 9), (968, 8, 8), (970, 8, 9), (971, 8, 9), (972, 8, 12), (973, 8, 8), (974, 8, 8),
    (975, 7, 8), (976, 8, 10), (977, 8, 10), (992, 9, 9), (993, 8, 8), (994, 9, 9), (995, 9, 9), (996, 9, 9),
    (998, 9, 9),
];

pub fn read(number: &Number, context: &mut Context) -> Option<Found> {
    if number.digits.len() > 17 || number.corsican || is_date(number) {
        return None;
    }
    let before = &context.text[..context.start];
    let plus = match before {
        [.., previous, b'+'] if previous.is_ascii_alphanumeric() => 0,
        [.., b'+'] => 1,
        [.., b'+', b'('] => 2,
        [.., b'+', b' '] if number.sizes.len() > 2 => 2,
        _ => 0,
    };
    let is_fraction = number.is_fraction();
    let found = if plus > 0 {
        is_international(number.digits) && (!is_fraction || context.is_labelled(Kind::Phone))
    } else {
        is_national(number) && context.stands_alone(number) && !context.is_ordinary(number)
    };
    let fits_label = number.digits.len() <= 15
        && !matches!(number.sizes, [9..=15, _, ..])
        && !is_fraction
        && !number.gaps.contains(&Gap::Spaced)
        && !is_ip_address(number);
    let unclosed = number.gaps.contains(&Gap::Open) && !number.gaps.contains(&Gap::Close);
    if unclosed || !(found || fits_label && context.is_labelled(Kind::Phone)) {
        return None;
    }
    let mut start = context.start - plus;
    let closes = number.gaps.iter().find(|gap| matches!(gap, Gap::Open | Gap::Close)) == Some(&Gap::Close);
    start -= usize::from(closes && before[..start].ends_with(b"("));
    Some((start..number.end + extension(&context.text[number.end..]), Kind::Phone))
}

fn is_date(number: &Number) -> bool {
    let shaped = matches!(number.sizes, [1 | 2, 1 | 2, 4, ..] | [4, 1 | 2, 1 | 2, ..]);
    shaped && number.gaps[0] == number.gaps[1] && number.gaps[0] != Gap::Space && {
        let year = if number.sizes[0] == 4 { 0 } else { usize::from(number.sizes[0] + number.sizes[1]) };
        matches!(number.digits[year..], [b'1', b'9', ..] | [b'2', b'0', ..])
    }
}

fn is_ip_address(number: &Number) -> bool {
    matches!(number.sizes, [1..=3, 1..=3, 1..=3, 1..=3]) && number.only(Gap::Dot)
}

fn is_international(digits: &[u8]) -> bool {
    digits[0] != b'0'
        && (1..=3).any(|length| {
            let (code, national) = digits.split_at(length);
            CALLING_CODES.binary_search_by_key(&value(code), |entry| entry.0.into()).is_ok_and(|index| {
                let (_, least, most) = CALLING_CODES[index];
                // As in `+44 (0)20 …`.
                let national =
                    national.strip_prefix(b"0").filter(|rest| rest.len() >= least.into()).unwrap_or(national);
                (least..=most).contains(&(national.len() as u8)) && digits.len() >= 9
            })
        })
}

fn is_national(number: &Number) -> bool {
    let Number { digits, sizes, gaps, .. } = *number;
    if number.is_bare() {
        // Only mobile numbers of France, Hungary, the UK and Germany: anything else is too like an identifier.
        return matches!(
            (&digits[..4], digits.len()),
            ([b'0', b'6' | b'7', ..], 10)
                | ([b'0', b'6', b'2' | b'3' | b'5' | b'7', b'0'] | [b'0', b'7', ..], 11)
                | ([b'0', b'1', b'5'..=b'7', _], 11 | 12)
        );
    }
    let north_american = |digits: &[u8]| digits[0] >= b'2' && digits[3] >= b'2';
    match (digits, sizes) {
        _ if gaps == [Gap::Dot] => false,
        ([b'0', b'0', rest @ ..], [2..=5, 1..=5, _, ..]) => is_international(rest),
        ([b'0', b'1'..=b'9', ..], [2, 2, 2, 2, 2]) => number.only(gaps[0]) && !counts_up(digits),
        ([b'0', b'6', b'1'..=b'9', ..], [2, 1 | 2, 3 | 7, ..] | [2, 2, 2, 2, 3] | [2, 2, 4, 3]) => {
            matches!(digits.len(), 10 | 11)
        }
        ([b'0', b'1'..=b'9', ..], [3, 6]) => matches!(gaps[0], Gap::Space | Gap::Slash | Gap::Close | Gap::Spaced),
        // The UK's and Germany's area codes, and Hungary's written with its 06.
        ([b'0', b'1'..=b'9', ..], [3..=6, 2..=9, ..]) => (10..=12).contains(&digits.len()) && !gaps.contains(&Gap::Dot),
        (_, [3, 3, 4]) => {
            north_american(digits) && (gaps[0] == gaps[1] || gaps[1] == Gap::Dash || gaps[0] == Gap::Close)
        }
        ([b'1', rest @ ..], [1, 3, 3, 4]) => north_american(rest),
        ([b'2' | b'3' | b'5' | b'7', b'0', ..], [2, 3, 4]) => !number.only(Gap::Dot),
        ([b'1'..=b'9', ..], [1 | 2, 3, 3 | 4]) => gaps[0] == Gap::Close || gaps == [Gap::Slash, Gap::Dash],
        _ => false,
    }
}

/// `01 02 03 04 05` is a list.
fn counts_up(digits: &[u8]) -> bool {
    (0..4).all(|pair| value(&digits[pair * 2..][..2]) + 1 == value(&digits[pair * 2 + 2..][..2]))
}

/// The length of an extension, such as ` ext. 12`, that starts these bytes.
fn extension(after: &[u8]) -> usize {
    let lead = run(after, |byte| matches!(byte, b' ' | b',')).min(2);
    let words = ["extension ", "ext. ", "ext.", "ext ", "x", "poste ", "mellék ", "Durchwahl "].map(str::as_bytes);
    let starts = |word: &&[u8]| after[lead..].get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let Some(word) = words.into_iter().find(starts) else { return 0 };
    let digits = run(&after[lead + word.len()..], u8::is_ascii_digit);
    if (1..=6).contains(&digits) { lead + word.len() + digits } else { 0 }
}
