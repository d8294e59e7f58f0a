//! Turns text into the terms that both engines index, so that a search means the same on each.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::NoteScope;
use crate::digest;

const MAX_TERM_BYTES: usize = 64;
/// PostgreSQL holds 1 MiB of terms for a row.
const MAX_TERMS_BYTES: usize = 900_000;
const MAX_QUERY_BYTES: usize = 4096;
const MAX_QUERY_TERMS: usize = 12;
/// Starts the second term of a word in a title. No word holds it.
pub(super) const IN_TITLE: &str = "_";

/// English, French and Hungarian words that are left out of a query which has others.
const STOP_WORDS: &str = "a about an and are as at be by can did do does for from has have how i in is it me my of on or \
    our s should that the their there this to us was we were what when where which who why will with you your \
    au aux ce d dans de des du en est et l la le les nous ou pour qu que quel quelle qui sur un une \
    az egy es hogy hogyan hol mi mikor van vagy";

/// Scripts that put no space between words, or none before an ending. Their terms are pairs of characters.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || !c.is_ascii() && is_combining_mark(c)
}

/// Without accents and in lower case.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    // By way of capitals, `ß` meets `ss`, and `ı` meets `i`.
    let plain = word.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).flat_map(char::to_lowercase);
    let lower = plain.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().filter(|c| is_in_word(*c));
    lower
        .collect::<String>()
        .replace('œ', "oe")
        .replace('æ', "ae")
        .replace('ø', "o")
        .replace('ł', "l")
        .replace('đ', "d")
}

/// Each folded word, with its place in the text.
fn words(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let runs = text.split(|c| !is_in_word(c)).filter(|run| !run.is_empty());
    runs.flat_map(move |run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        let (place, folded) = (start..start + run.len(), fold(run));
        let (whole, pieces) =
            if folded.chars().any(is_unspaced) { (None, pieces(&folded)) } else { (Some(folded), Vec::new()) };
        whole.into_iter().chain(pieces).filter(|word| !word.is_empty()).map(move |word| (place.clone(), word))
    })
}

/// The pairs of characters in the unspaced parts of a run, and its other parts whole.
fn pieces(run: &str) -> Vec<String> {
    let characters: Vec<char> = run.chars().collect();
    let parts = characters.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b));
    parts
        .flat_map(|part| part.windows(if is_unspaced(part[0]) { part.len().min(2) } else { part.len() }))
        .map(String::from_iter)
        .collect()
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&word[..word.floor_char_boundary(MAX_TERM_BYTES)]).into_owned()
}

pub(super) fn scope_term(scope: &NoteScope) -> String {
    format!("__{}", hex::encode(&digest(scope.0.as_bytes())[..16]))
}

/// What is indexed of a note, with a space between terms.
pub(super) fn terms(scope: &NoteScope, title: &str, content: &str) -> String {
    let mut terms = scope_term(scope);
    for term in words(title).map(|(_, word)| stem(&word)) {
        terms.extend([" ", &term, " ", IN_TITLE, &term]);
    }
    words(content).for_each(|(_, word)| terms.extend([" ", &stem(&word)]));
    terms.truncate(terms[..terms.floor_char_boundary(MAX_TERMS_BYTES)].trim_end().len());
    terms
}

/// The words of a search. Any text is one: nothing in it is syntax.
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) terms: Vec<String>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let all = words(&text[..text.floor_char_boundary(MAX_QUERY_BYTES)]).map(|(_, word)| word);
        let (stop, telling): (Vec<_>, Vec<_>) = all.partition(|word| STOP_WORDS.split(' ').any(|stop| stop == word));
        let mut terms: Vec<_> = if telling.is_empty() { stop } else { telling }.iter().map(|word| stem(word)).collect();
        // Of too many words, the longer ones tend to say more.
        terms.sort_unstable_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        terms.dedup();
        terms.truncate(MAX_QUERY_TERMS);
        Self { terms }
    }

    /// About `length` characters of the text on one line, from where it has the most of the query's words.
    pub fn excerpt(&self, text: &str, length: usize) -> String {
        let has_term = |word: &str| {
            // Stemming is the costly part, and keeps a word's first letter.
            let may_match = self.terms.iter().any(|term| term.as_bytes()[0] == word.as_bytes()[0]);
            may_match.then(|| stem(word)).and_then(|stem| self.terms.iter().position(|term| *term == stem))
        };
        let matches: Vec<_> = words(text).filter_map(|(place, word)| Some((place.start, has_term(&word)?))).collect();
        let variety = |first: &usize| {
            let near = matches[*first..].iter().take(32).take_while(|(at, _)| at - matches[*first].0 < length * 3 / 4);
            near.fold(0u32, |seen, (_, term)| seen | 1 << term).count_ones()
        };
        let best = (0..matches.len()).rev().max_by_key(variety).map_or(0, |first| matches[first].0);
        let fits = text.chars().nth(length).is_none();
        let start = match text.floor_char_boundary(best.saturating_sub(length / 4)) {
            lead if lead == 0 || fits => 0,
            lead => text[lead..best].find(char::is_whitespace).map_or(best, |space| lead + space),
        };
        let rest = text[start..].trim();
        let end = rest
            .char_indices()
            .nth(length)
            .map(|(end, _)| rest[..end].rfind(char::is_whitespace).filter(|space| *space > end / 2).unwrap_or(end));
        let line = rest[..end.unwrap_or(rest.len())].split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{}{line}{}", if start > 0 { "…" } else { "" }, if end.is_some() { "…" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_excerpt_shows_where_the_words_meet() {
        let text =
            format!("The kettle.\n{}The blue\n\nKETTLES are here. {}", "Filler text. ".repeat(20), "More. ".repeat(20));
        assert_eq!(Query::new("blue kettle").excerpt(&text, 40), "…The blue KETTLES are here. More. More.…");
        assert_eq!(Query::new("absent").excerpt(&text, 20), "The kettle. Filler…");
        assert_eq!(Query::new("end").excerpt("It all fits, to the end", 40), "It all fits, to the end");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn terms_hold_no_syntax_and_any_text_has_an_excerpt(text in "(\\PC| |[a-z]){0,60}", length in 1..30usize) {
            let query = Query::new(&text);
            let indexed = terms(&NoteScope::GLOBAL, "", &text);
            for term in &query.terms {
                prop_assert!(!term.is_empty() && term.chars().all(is_in_word), "{term:?}");
                prop_assert!(indexed.split(' ').any(|other| other == term));
            }
            prop_assert!(query.excerpt(&text, length).chars().count() <= length + 2);
        }
    }
}
