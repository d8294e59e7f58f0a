//! What the words around a number say of it.

use super::groups::{Gap, Number};
use super::tables::Tables;
use crate::kind::Kind::{self, *};

/// How far before a number its label may start, in bytes.
const REACH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Names(Kind),
    /// Says that the number is an order's, an amount or the like.
    Ordinary,
    /// May stand between a label and its number.
    Filler,
    Other,
}
use Word::*;

/// `word` is in lower case, with `?` for each non-ASCII letter, so `téléphone` is `t?l?phone`.
fn meaning(word: &[u8]) -> Word {
    match word {
        b"tel" | b"t?l" | b"fax" | b"call" | b"cell" | b"mob" | b"mobile" | b"portable" | b"handy" | b"sms"
        | b"whatsapp" | b"hotline" | b"msisdn" | b"phones" | b"rufnummer" => Names(Phone),
        [.., b'p', b'h', b'o', b'n', b'e'] | [b'p', b'h', b'o', b'n', b'e', b'n', ..] => Names(Phone),
        [b't', b'e', b'l', b'e', b'f', b'o', b'n', ..] | [b'm', b'o', b'b', b'i', b'l', ..] => Names(Phone),
        [b'a', b'p', b'p', b'e', b'l', b'e', ..] | [b'h', b'?', b'v', b'j', ..] => Names(Phone),
        b"card" | b"cards" | b"cardnumber" | b"creditcard" | b"cc" | b"pan" | b"visa" | b"mastercard" | b"amex"
        | b"maestro" | b"carte" | b"cb" | b"karte" | b"kreditkarte" | b"kartennummer" => Names(CreditCard),
        b"ssn" | b"ssns" | b"security" => Names(Ssn),
        b"account" | b"acct" | b"compte" | b"bban" | b"giro" => Names(BankAccount),
        b"tax" | b"vat" | b"tin" | b"tva" | b"fiscal" | b"fiscale" => Names(TaxNumber),
        [b'a', b'd', b'?' | b'o', b's' | b'a', b'z', ..] => Names(TaxNumber),
        b"nir" | b"insee" | b"s?cu" | b"sociale" | b"personal" | b"szem?lyi" | b"szemelyi" => Names(PersonalId),
        b"taj" | b"tb" | [b't', b'a', b'j', b's', b'z', ..] => Names(TajNumber),
        b"order"
        | b"invoice"
        | b"commande"
        | b"facture"
        | b"tracking"
        | b"serial"
        | b"sku"
        | b"isbn"
        | b"ean"
        | b"version"
        | b"build"
        | b"timestamp"
        | b"amount"
        | b"montant"
        | b"total"
        | b"?sszeg"
        | b"size"
        | b"seed"
        | b"hash"
        | [b'r', b'e', b'n', b'd', b'e', b'l', b'?' | b'e', b's', ..] => Ordinary,
        b"number"
        | b"num"
        | b"no"
        | b"nr"
        | b"n"
        | b"n?"
        | b"id"
        | b"is"
        | b"at"
        | b"on"
        | b"me"
        | b"us"
        | b"home"
        | b"work"
        | b"num?ro"
        | b"est"
        | b"le"
        | b"au"
        | b"moi"
        | b"nous"
        | b"fixe"
        | b"a"
        | b"az"
        | b"nummer"
        | [b's', b'z', b'?' | b'a', b'm']
        | b"sz?ma"
        | b"sz?mom" => Filler,
        [_, _, _, _, _, _, ..] => hungarian_compound(word),
        _ => Other,
    }
}

/// Hungarian joins words on both sides of a stem, as in `bankkártyaszáma`.
fn hungarian_compound(word: &[u8]) -> Word {
    let word = word.strip_prefix(b"bank").or_else(|| word.strip_prefix(b"hitel")).unwrap_or(word);
    match word {
        [b'k', b'?' | b'a', b'r', b't', b'y', ..] => Names(CreditCard),
        [b's', b'z', b'?' | b'a', b'm', b'l', ..] => Names(BankAccount),
        _ => Other,
    }
}

/// The meanings of the words that end a text, last first, as far back as a digit or the previous field.
/// `phoneNumber` and `phone_number` are two words.
struct WordsBack<'a>(&'a [u8]);

impl Iterator for WordsBack<'_> {
    type Item = Word;

    #[inline(always)]
    fn next(&mut self) -> Option<Word> {
        let text = self.0;
        let mut at = text.len();
        let is_accented = |at: usize| matches!(text[..at], [.., 0xC3..=0xC5, _] | [.., 0xC2, 0xB0]);
        loop {
            match text[..at] {
                [.., b'a'..=b'z' | b'A'..=b'Z'] => break,
                [] | [.., b'0'..=b'9' | b';' | b'}'] | [.., b'"' | b'\'', b','] => return None,
                [.., 0x80..=0xFF] if is_accented(at) => break,
                _ => at -= 1,
            }
        }
        let mut word = [0; 32];
        let mut start = word.len();
        while at > 0 && start > 0 {
            let byte = text[at - 1];
            if byte.is_ascii_alphabetic() {
                (at, start) = (at - 1, start - 1);
                word[start] = byte | 0x20;
                if byte < b'a' && matches!(text[..at], [.., b'a'..=b'z']) {
                    break;
                }
            } else if byte >= 0x80 && is_accented(at) {
                (at, start) = (at - 2, start - 1);
                word[start] = b'?';
            } else {
                break;
            }
        }
        self.0 = &text[..at];
        Some(meaning(&word[start..]))
    }
}

pub struct Context<'a> {
    pub text: &'a [u8],
    pub start: usize,
    /// Where the previous finding ended.
    done: usize,
    tables: &'a mut Tables,
    label: Option<Word>,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8], start: usize, done: usize, tables: &'a mut Tables) -> Self {
        Self { text, start, done, tables, label: None }
    }

    #[inline(always)]
    fn words(&self) -> WordsBack<'a> {
        WordsBack(&self.text[self.start.saturating_sub(REACH)..self.start])
    }

    /// The word before the number, fillers aside, or else the heading of its column.
    fn label(&mut self) -> Word {
        if let Some(label) = self.label {
            return label;
        }
        let heading = self.tables.heading(self.text, self.start);
        let label =
            match heading.and_then(|heading| WordsBack(heading).find(|word| matches!(word, Names(_) | Ordinary))) {
                Some(label) => label,
                None => self.words().find(|word| !matches!(word, Filler)).unwrap_or(Other),
            };
        *self.label.insert(label)
    }

    #[inline(always)]
    pub fn has_label(&mut self) -> bool {
        matches!(self.label(), Names(_))
    }

    pub fn is_labelled(&mut self, kind: Kind) -> bool {
        self.label() == Names(kind)
    }

    /// Looser than a label, for numbers whose check digits already agree.
    pub fn mentions(&mut self, kind: Kind) -> bool {
        self.is_labelled(kind) || self.label() != Ordinary && self.words().take(6).any(|word| word == Names(kind))
    }

    /// An order number, an amount or the like.
    pub fn is_ordinary(&mut self, number: &Number) -> bool {
        const CURRENCIES: [&str; 10] = ["€", "$", "£", "Ft", "HUF", "EUR", "USD", "GBP", "euro", "forint"];
        let after = &self.text[number.end..];
        let after = &after[super::gap_at(after, 0).map_or(0, |(_, width)| width)..];
        let before = self.text[self.start.saturating_sub(8)..self.start].trim_ascii_end();
        let priced = CURRENCIES.iter().any(|c| after.starts_with(c.as_bytes()) || before.ends_with(c.as_bytes()));
        priced || self.label() == Ordinary || number.digits.len() > 16 && self.is_among_long_integers(number)
    }

    /// In a table of 64-bit constants, one in a few hundred passes for a card of 19 digits.
    fn is_among_long_integers(&self, number: &Number) -> bool {
        fn starts_long<'a>(bytes: impl Iterator<Item = &'a u8>) -> bool {
            let next = bytes.take(64).skip_while(|byte| b",()[] \t\r\n".contains(byte));
            next.take_while(|byte| byte.is_ascii_digit()).count() > 16
        }
        number.is_bare()
            && (starts_long(self.text[self.done..self.start].iter().rev())
                || starts_long(self.text[number.end..].iter()))
    }

    #[inline(always)]
    pub fn plus(&self) -> bool {
        matches!(self.text[..self.start], [.., b'+'] | [.., b'+', b'(' | b' '])
    }

    /// The size of the group of digits one space before the number, unless that ends a date, a time or a finding.
    pub fn previous_size(&self) -> u32 {
        let [before @ .., b' '] = &self.text[self.done..self.start] else { return 0 };
        // A byte of a hex dump.
        if let [.., b' ' | b'\t', b'0'..=b'9', b'a'..=b'f' | b'A'..=b'F'] = before {
            return 2;
        }
        let size = before.iter().rev().take(9).take_while(|byte| byte.is_ascii_digit()).count();
        if matches!(before[..before.len() - size], [.., b':' | b'-' | b'/']) { 0 } else { size as u32 }
    }

    /// Not part of an identifier such as `ORD-…` or a UUID, of a negative number, or of a row of numbers like it.
    pub fn stands_alone(&self, number: &Number) -> bool {
        let joined = match self.text[..self.start] {
            [.., before, b'-'] if before.is_ascii_alphanumeric() => true,
            [.., b'-'] => number.is_bare(),
            [.., b'#'] => number.digits[0] == b'0',
            _ => false,
        };
        let in_row = number.gaps.first() == Some(&Gap::Space) && {
            let (first, previous) = (u32::from(number.sizes[0]), self.previous_size());
            let has_neighbour = (1..=first).contains(&previous) || number.sizes.last() == Some(&number.next_size);
            // A card may well have one neighbour: an expiry date, a row number, another card.
            has_neighbour && first < 4 && number.digits.len() < 15 || previous == 4 && number.next_size == 4
        };
        !joined && !in_row
    }
}
