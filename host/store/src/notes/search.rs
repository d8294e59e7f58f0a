//! Ranked search, at a cost that does not grow with how common a word is.
//!
//! Either engine's own ranking reads every match. So its index only lists notes, a bounded number for each term;
//! those lists choose a few candidates, and the candidates are ranked by BM25.

use foldhash::HashMap;
use futures_util::future::try_join_all;

use super::words::{IN_TITLE, scope_term};
use super::{Note, NoteScope, Query, within};
use crate::db::sql;
use crate::record::Record;
use crate::tables::NoteStore;
use crate::{Error, Result};

/// The most notes that are listed for a term: the newest.
const LISTED: usize = 1000;
const MIN_CANDIDATES: usize = 40;
/// What a word in the title counts for, besides its one occurrence.
const TITLE_WEIGHT: f64 = 1.0;
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.5;
/// Beyond this, a term's further occurrences are not counted.
const COUNTED_BYTES: usize = 16_384;

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub note: Note,
    pub score: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// Best first.
    pub hits: Vec<Hit>,
    /// How many other notes hold a word of the query.
    pub more: usize,
    /// `more` is a lower bound.
    pub uncounted: bool,
}

/// The terms that a note is known to hold, and to hold in its title, as bits.
#[derive(Clone, Copy, Default)]
struct Known {
    anywhere: u32,
    in_title: u32,
}

/// BM25's weight of a term. A full list shows how densely the term occurs, which stands in for its count.
fn rarity(list: &[i64], notes: i64) -> f64 {
    let share = match list.iter().min() {
        Some(oldest) if list.len() == LISTED => LISTED as f64 / (notes - oldest + 1).max(LISTED as i64) as f64,
        _ => (list.len() as f64 + 0.5) / (notes.max(list.len() as i64) as f64 + 1.0),
    };
    (1.0 + 1.0 / share).ln()
}

fn weight_of(bits: u32, weights: &[f64]) -> f64 {
    weights.iter().enumerate().filter(|(term, _)| bits & 1 << term != 0).map(|(_, weight)| weight).sum()
}

impl NoteStore {
    /// The notes that hold any word of the query. With no `scopes`, looks in all of them.
    pub async fn search_notes(&self, query: &Query, scopes: Option<&[NoteScope]>, limit: usize) -> Result<Found> {
        let terms = &query.terms;
        if terms.is_empty() || scopes.is_some_and(<[_]>::is_empty) {
            return Ok(Found::default());
        }
        let notes = self.db.first::<Option<i64>>(sql!("SELECT MAX(seq) FROM notes")).await?.flatten().unwrap_or(0);
        let lists = try_join_all(terms.iter().map(|term| self.holding(vec![term.clone()], scopes))).await?;
        let weights: Vec<_> = lists.iter().map(|list| rarity(list, notes)).collect();
        let uncounted = lists.iter().any(|list| list.len() == LISTED);

        let mut present: Vec<_> = (0..terms.len()).filter(|term| !lists[*term].is_empty()).collect();
        present.sort_by(|a, b| weights[*b].total_cmp(&weights[*a]));
        let mut further: Vec<(&[usize], &str)> = present.chunks(1).take(4).map(|term| (term, IN_TITLE)).collect();
        if uncounted {
            // A cut list hides older notes. Those that hold the rarest two or three terms together are asked for.
            further.extend((2..=present.len().min(3)).map(|size| (&present[..size], "")));
        }
        let spelled =
            |(group, prefix): &(&[usize], &str)| group.iter().map(|term| format!("{prefix}{}", terms[*term])).collect();
        let further_lists = try_join_all(further.iter().map(|group| self.holding(spelled(group), scopes))).await?;

        let mut known = HashMap::<i64, Known>::default();
        let singles = lists.iter().enumerate().map(|(term, list)| (1 << term, false, list));
        let groups = further.iter().zip(&further_lists).map(|((group, prefix), list)| {
            (group.iter().map(|term| 1 << term).sum::<u32>(), *prefix == IN_TITLE, list)
        });
        for (bits, in_title, list) in singles.chain(groups) {
            for seq in list {
                let note = known.entry(*seq).or_default();
                note.anywhere |= bits;
                note.in_title |= if in_title { bits } else { 0 };
            }
        }
        let promise =
            |note: &Known| weight_of(note.anywhere, &weights) + TITLE_WEIGHT * weight_of(note.in_title, &weights);
        let promising =
            best(known.iter().map(|(seq, note)| (*seq, promise(note))).collect(), MIN_CANDIDATES.max(limit));
        if promising.is_empty() {
            return Ok(Found::default());
        }

        let candidates: Vec<_> = promising.into_iter().map(|(seq, _)| seq).collect();
        let select = sql!(format!(
            "SELECT SUBSTR(terms, 1, {COUNTED_BYTES}), {} FROM notes WHERE replaced = 0 AND seq IN",
            Note::COLUMNS.join(", ")
        ));
        let mut rows: Vec<(String, Note)> = self.db.all(select.list(&candidates)).await?;
        // The index has applied the scopes already; this holds should it ever be wrong.
        rows.retain(|(_, note)| scopes.is_none_or(|scopes| scopes.contains(&note.scope)));
        let usual_length = rows.iter().map(|(indexed, _)| indexed.len() as f64).sum::<f64>() / rows.len() as f64;
        let hit = |(indexed, note): (String, Note)| {
            let score = score(&indexed, known[&note.seq], terms, &weights, usual_length);
            Hit { note, score }
        };
        let mut hits: Vec<_> = rows.into_iter().map(hit).collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.note.seq.cmp(&a.note.seq)));
        hits.truncate(limit);
        Ok(Found { more: known.len() - hits.len(), hits, uncounted })
    }

    /// The newest notes within the scopes that hold all of the terms. A term has no quote or space.
    async fn holding(&self, terms: Vec<String>, scopes: Option<&[NoteScope]>) -> Result<Vec<i64>> {
        // One row of text is far cheaper to fetch than a thousand rows.
        let list: Option<Option<String>> = if self.db.is_sqlite() {
            let mut expression = format!("\"{}\"", terms.join("\" AND \""));
            if let Some(scopes) = scopes {
                let mut scopes: Vec<_> = scopes.iter().map(scope_term).collect();
                scopes.sort_unstable();
                scopes.dedup();
                expression = format!("{expression} AND (\"{}\")", scopes.join("\" OR \""));
            }
            let newest = format!(
                "SELECT rowid AS seq FROM note_index WHERE note_index MATCH $1 ORDER BY rowid DESC LIMIT {LISTED}"
            );
            self.db.first(sql!(format!("SELECT GROUP_CONCAT(seq) FROM ({newest})"), expression)).await?
        } else {
            let expression = format!("'{}'", terms.join("' & '"));
            let newest = "SELECT STRING_AGG(CAST(seq AS TEXT), ',') FROM
                (SELECT seq FROM notes WHERE replaced = 0 AND lexemes @@ CAST($1 AS TSQUERY)";
            self.db
                .first(
                    within(sql!(newest, expression), scopes)
                        .then(&format!("ORDER BY seq DESC LIMIT {LISTED}) AS newest")),
                )
                .await?
        };
        list.flatten()
            .iter()
            .flat_map(|list| list.split(','))
            .map(|seq| seq.parse().map_err(|_| Error::Damaged("index")))
            .collect()
    }
}

/// The highest scores, and the newer of equals.
fn best(mut scored: Vec<(i64, f64)>, count: usize) -> Vec<(i64, f64)> {
    if scored.len() > count {
        scored.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        scored.truncate(count);
    }
    scored
}

fn score(indexed: &str, mut known: Known, terms: &[String], weights: &[f64], usual_length: f64) -> f64 {
    let mut counts = vec![0u32; terms.len()];
    for word in indexed.split(' ') {
        let in_title = word.strip_prefix(IN_TITLE);
        match terms.iter().position(|term| term == in_title.unwrap_or(word)) {
            Some(term) if in_title.is_some() => known.in_title |= 1 << term,
            Some(term) => counts[term] += 1,
            None => {}
        }
    }
    let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * indexed.len() as f64 / usual_length);
    let in_text = counts.iter().zip(weights).enumerate().map(|(term, (count, weight))| {
        let count = f64::from(*count.max(&(known.anywhere >> term & 1)));
        weight * count * (SATURATION + 1.0) / (count + damping)
    });
    in_text.sum::<f64>() + TITLE_WEIGHT * weight_of(known.in_title, weights)
}
