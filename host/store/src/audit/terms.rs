//! A coarse index of the calls: which agents, turns and so on occur in each span of ids.
//!
//! An index on the rows would make each one several times dearer. This one is written only when a value is new to
//! its span, and lets a search pass over the spans that cannot match.

use std::sync::Arc;

use foldhash::HashSet;

use super::batch::Call;
use super::{CallFacts, CallFilter, StoredCall};
use crate::Result;
use crate::db::{Sql, Tx, integer_hash, sql};
use crate::record::Bind;
use crate::tables::AuditStore;

const SPAN: i64 = 1024;
/// How many spans one search looks up in the index, and how many of them it reads.
const SPANS_LOOKED_UP: i64 = 4096;
const SPANS_READ: usize = 12;

const COLUMNS: [&str; 7] = ["agent", "conversation", "turn", "run", "server", "outcome", "policy"];

impl CallFacts {
    fn indexed(&self) -> [Option<&Arc<str>>; COLUMNS.len()] {
        let Self { agent, conversation, turn, run, server, outcome, policy, .. } = self;
        [
            Some(agent),
            conversation.as_ref(),
            turn.as_ref(),
            run.as_ref(),
            server.as_ref(),
            Some(outcome),
            policy.as_ref(),
        ]
    }
}

impl CallFilter {
    fn terms(&self) -> Vec<i64> {
        let Self { agent, conversation, turn, run, server, outcome, policy, .. } = self;
        let values = COLUMNS.iter().zip([agent, conversation, turn, run, server, outcome, policy]);
        values.filter_map(|(column, value)| Some(term(column, value.as_ref()?))).collect()
    }
}

pub(super) fn term(column: &str, value: &str) -> i64 {
    integer_hash(&format!("{column}={value}"))
}

/// The values that the database is known to have for the newest span.
#[derive(Default)]
pub(super) struct Indexer {
    span: i64,
    known: HashSet<(usize, Arc<str>)>,
}

impl Indexer {
    /// Indexes calls whose ids follow one another from `first_id`.
    /// It is handed back on success only, since what it knows is wrong after a rollback.
    pub async fn index(mut self, tx: &mut Tx<'_>, first_id: i64, calls: &[Call], facts: &[&CallFacts]) -> Result<Self> {
        let mut last_seen = vec![-1; facts.len()];
        let mut new = Vec::new();
        for (id, &Call { facts: position, .. }) in (first_id..).zip(calls) {
            let span = id / SPAN;
            if std::mem::replace(&mut last_seen[position], span) == span {
                continue;
            }
            if std::mem::replace(&mut self.span, span) != span {
                self.known.clear();
            }
            for (column, value) in facts[position].indexed().into_iter().enumerate() {
                if let Some(value) = value.filter(|value| self.known.insert((column, (*value).clone()))) {
                    new.push((span, term(COLUMNS[column], value)));
                }
            }
        }
        let rows = new.iter().map(|(span, term)| [span.value(), term.value()]).collect();
        tx.insert_rows("call_terms", rows, "ON CONFLICT DO NOTHING").await?;
        Ok(self)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct FoundCalls {
    /// Newest first.
    pub calls: Vec<StoredCall>,
    /// The `before` with which to go on, unless the oldest call has been reached.
    pub next: Option<i64>,
}

impl AuditStore {
    /// As [`Self::calls`], in a time that does not grow with the record: rather than read on, it stops early and
    /// says where.
    pub async fn search_calls(&self, filter: &CallFilter, limit: u32) -> Result<FoundCalls> {
        let ends = "SELECT (SELECT MIN(id) FROM calls), (SELECT MAX(id) FROM calls)";
        let Some((Some(oldest), Some(newest))) = self.db.first::<(Option<i64>, Option<i64>)>(sql!(ends)).await? else {
            return Ok(FoundCalls { calls: Vec::new(), next: None });
        };
        let newest = newest.min(filter.before.map_or(i64::MAX, |before| before.max(0) - 1));
        let lowest = (oldest / SPAN).max(newest / SPAN - SPANS_LOOKED_UP);
        let spans = self.spans_with(&filter.terms(), newest / SPAN, lowest).await?;

        // One more than the limit tells whether there is a next page.
        let mut calls = Vec::new();
        for span in spans.iter().take(SPANS_READ) {
            let (first, last, wanted) =
                (span * SPAN, newest.min((span + 1) * SPAN - 1), limit + 1 - calls.len() as u32);
            // As a value and not a join, so that neither engine reads the facts of other spans.
            let select = filter.select_calls(&wanted, &last).then("AND id >=").bound(&first);
            let select = filter.test_facts(select.then("AND (SELECT 1 FROM call_facts WHERE id = calls.facts"));
            calls.extend(self.read_calls(select.then(") = 1 ORDER BY id DESC LIMIT $1")).await?);
            if calls.len() > limit as usize {
                calls.pop();
                return Ok(FoundCalls { next: calls.last().map(|last| last.id), calls });
            }
        }
        let unread = spans.get(SPANS_READ).map(|span| (span + 1) * SPAN);
        Ok(FoundCalls { calls, next: unread.or((lowest > oldest / SPAN).then_some(lowest * SPAN)) })
    }

    /// The newest spans that hold all the terms: one more than a search reads.
    async fn spans_with(&self, terms: &[i64], highest: i64, lowest: i64) -> Result<Vec<i64>> {
        let spans =
            "WITH RECURSIVE spans (n) AS (SELECT CAST($1 AS BIGINT) UNION ALL SELECT n - 1 FROM spans WHERE n > $2)
            SELECT n FROM spans WHERE TRUE";
        let select = terms.iter().fold(sql!(spans, highest, lowest), |select: Sql<'_>, term| {
            select.then("AND (SELECT 1 FROM call_terms WHERE span = n AND term =").bound(term).then(") = 1")
        });
        // Both engines give a recursive query's rows as it makes them, and stop at the limit.
        self.db.all(select.then(&format!("LIMIT {}", SPANS_READ + 1))).await
    }

    pub(crate) async fn prune_terms(&self) -> Result<()> {
        // With no call left, the last span's terms stay: the writer counts on them.
        let delete = "DELETE FROM call_terms
            WHERE span < COALESCE((SELECT MIN(id) FROM calls) / $1, (SELECT MAX(span) FROM call_terms))";
        self.db.write(sql!(delete, SPAN)).await.map(drop)
    }
}
