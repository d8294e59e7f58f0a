//! An inverted index over tool definitions, ranked by BM25F.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use mews_wire::Json;

use super::words::{Vocabulary, synonyms};

/// What a word counts for in the id and title, the description, and the parameters.
const FIELD_WEIGHTS: [f32; 3] = [3.0, 1.0, 0.3];
/// BM25's usual `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;
const SYNONYM_WEIGHT: f32 = 0.8;
/// Text past this, in one field or a query, is not read.
const MAX_FIELD_BYTES: usize = 4096;

pub struct Index {
    vocabulary: Vocabulary,
    /// For each term, the tools that have it and its score in each.
    postings: Vec<Vec<(u32, f32)>>,
    /// For each term, those that may stand for it.
    synonyms: HashMap<u32, Vec<u32>>,
    ids: HashMap<String, usize>,
    len: usize,
}

impl Index {
    /// A tool's position is its place in `tools`. Its id should hold the names of its server and itself.
    pub fn new<'a>(tools: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Self {
        let (mut vocabulary, mut ids) = (Vocabulary::default(), HashMap::default());
        let mut documents = Vec::new();
        for (id, definition) in tools {
            ids.insert(id.to_owned(), documents.len());
            documents.push(fields(id, definition).map(|text| vocabulary.learn(clipped(&text))));
        }
        let synonyms = synonyms(&mut vocabulary);
        let postings = postings(&documents, vocabulary.len(), &synonyms);
        Self { vocabulary, postings, synonyms, ids, len: documents.len() }
    }

    /// Every match, best first, sorted only as far as it is read.
    pub fn ranked(&self, query: &str) -> impl Iterator<Item = usize> + use<> {
        let mut terms = self.vocabulary.find(clipped(query));
        terms.sort_unstable();
        terms.dedup();
        let (mut scores, mut best) = (vec![0.0_f32; self.len], vec![0.0_f32; self.len]);
        for term in terms {
            // A word counts once for a tool: as itself, or as its best synonym there.
            let others = self.synonyms.get(&term).into_iter().flatten().map(|&other| (other, SYNONYM_WEIGHT));
            for (variant, weight) in others.chain([(term, 1.0)]) {
                for &(tool, score) in &self.postings[variant as usize] {
                    best[tool as usize] = best[tool as usize].max(score * weight);
                }
            }
            scores.iter_mut().zip(&mut best).for_each(|(score, best)| *score += std::mem::take(best));
        }
        if let Some(&named) = self.ids.get(query.trim()) {
            scores[named] = f32::MAX;
        }
        // The bits of positive floats are in the same order as their values.
        let matches = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut heap: BinaryHeap<_> = matches.map(|(tool, score)| (score.to_bits(), Reverse(tool))).collect();
        std::iter::from_fn(move || heap.pop().map(|(_, Reverse(tool))| tool))
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_FIELD_BYTES)]
}

fn fields(id: &str, definition: Json<'_>) -> [String; 3] {
    let text = |value: Option<Json<'_>>| value.and_then(Json::as_str).unwrap_or_default().into_owned();
    let title = text(definition.get("title").or_else(|| definition.at(&["annotations", "title"])));
    let mut parameters = String::new();
    for (name, schema) in definition.at(&["inputSchema", "properties"]).into_iter().flat_map(Json::members) {
        let choices = schema.get("enum").into_iter().flat_map(Json::elements).filter_map(Json::as_str);
        for part in [name, text(schema.get("description")).into()].into_iter().chain(choices) {
            parameters.extend([&part, " "]);
        }
    }
    let name = id.strip_prefix("mcp_").unwrap_or(id);
    [format!("{name} {title}"), text(definition.get("description")), parameters]
}

fn postings(documents: &[[Vec<u32>; 3]], terms: usize, synonyms: &HashMap<u32, Vec<u32>>) -> Vec<Vec<(u32, f32)>> {
    let count = documents.len() as f32;
    let average =
        [0, 1, 2].map(|field| documents.iter().map(|fields| fields[field].len()).sum::<usize>() as f32 / count);
    let mut postings = vec![Vec::<(u32, f32)>::new(); terms];
    for (tool, fields) in (0..).zip(documents) {
        for ((terms, weight), average) in fields.iter().zip(FIELD_WEIGHTS).zip(average) {
            let share = weight / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * terms.len() as f32 / average);
            for &term in terms {
                let tools = &mut postings[term as usize];
                match tools.last_mut() {
                    Some((last, frequency)) if *last == tool => *frequency += share,
                    _ => tools.push((tool, share)),
                }
            }
        }
    }
    let counts: Vec<_> = postings.iter().map(Vec::len).collect();
    for (term, tools) in (0..).zip(&mut postings) {
        // A rare word for a common thing, such as "show" for "get", says no more than the common one.
        let others = synonyms.get(&term).into_iter().flatten();
        let having = others.map(|&other| counts[other as usize]).fold(tools.len(), usize::max) as f32;
        let rarity = ((count - having + 0.5) / (having + 0.5)).ln_1p();
        tools.iter_mut().for_each(|(_, frequency)| *frequency = rarity * *frequency / (SATURATION + *frequency));
    }
    postings
}
