//! Turns text into terms: English words, without case or inflection.

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a about all am an and any are as at be by can could did do does for from has have her his how \
    i if in into is it its me my of on or our please s should so some that the their them there these this those to us \
    was we were what when where which who why will with would you your";

/// Words that requests and definitions use for the same thing.
const SYNONYMS: &[&str] = &[
    "create make new add",
    "delete remove erase",
    "update edit change modify patch",
    "get read retrieve fetch show display view see list",
    "search find look locate query",
    "run execute exec",
    "send post write",
    "open navigate visit go",
    "click press tap",
    "stop end close cancel",
    "directory folder dir",
    "repository repo",
    "pr prs pull",
    "issue ticket bug",
    "user people person member",
    "image picture photo screenshot",
    "web internet online",
    "website site page url",
    "documentation docs",
    "database db",
    "nearby near local",
    "elevation altitude height",
    "kubernetes k8s",
];

/// Numbers the stems. Each spelling is stemmed once.
#[derive(Default)]
pub(super) struct Vocabulary {
    stems: HashMap<String, u32>,
    spellings: HashMap<String, Option<u32>>,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.stems.len()
    }

    pub fn learn(&mut self, text: &str) -> Vec<u32> {
        let term = |word: &str| {
            if let Some(&known) = self.spellings.get(word) {
                return known;
            }
            let next = self.stems.len() as u32;
            let term = stem(word).map(|stem| *self.stems.entry(stem).or_insert(next));
            self.spellings.insert(word.to_owned(), term);
            term
        };
        words(text).filter_map(term).collect()
    }

    /// The terms of `text` that were learnt.
    pub fn find(&self, text: &str) -> Vec<u32> {
        words(text).filter_map(|word| self.stems.get(&stem(word)?).copied()).collect()
    }
}

pub(super) fn synonyms(vocabulary: &mut Vocabulary) -> HashMap<u32, Vec<u32>> {
    let mut all = HashMap::<u32, Vec<u32>>::default();
    for group in SYNONYMS.iter().map(|group| vocabulary.learn(group)) {
        for &term in &group {
            all.entry(term).or_default().extend(group.iter().filter(|&&other| other != term));
        }
    }
    all
}

fn stem(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let is_stop_word = STOP_WORDS.split(' ').any(|stop| stop == word);
    (!is_stop_word).then(|| Stemmer::create(Algorithm::English).stem(&word).into_owned())
}

/// A word in camel case counts whole and in parts, so that `GitHub` meets `github` and `listUsers` meets `users`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).flat_map(|word| {
        let bytes = word.as_bytes();
        let is_hump = move |&at: &usize| bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase();
        let ends = (1..word.len()).filter(is_hump).chain([word.len()]);
        let parts = ends.scan(0, move |start, end| Some(&word[std::mem::replace(start, end)..end]));
        parts.filter(move |part| part.len() < word.len()).chain([word])
    })
}
