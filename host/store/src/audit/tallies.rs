//! Counts and durations of calls by the minute and by the hour, added up once a batch, so that a chart reads no call.

use foldhash::HashMap;

use super::CallFacts;
use super::batch::Call;
use super::terms::term;
use crate::Result;
use crate::db::{Tx, sql};
use crate::record::Bind;
use crate::tables::AuditStore;

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 3_600_000;
const MINUTES_KEPT_MS: i64 = 3 * HOUR_MS;
const ALL_CALLS: i64 = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub calls: i64,
    pub total_us: i64,
    pub slowest_us: i64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.total_us = self.total_us.saturating_add(other.total_us);
        self.slowest_us = self.slowest_us.max(other.slowest_us);
    }
}

/// Whose calls are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tallied<'a> {
    All,
    Agent(&'a str),
    Server(&'a str),
}

impl Tallied<'_> {
    fn term(self) -> i64 {
        match self {
            Self::All => ALL_CALLS,
            Self::Agent(name) => term("agent", name),
            Self::Server(name) => term("server", name),
        }
    }
}

/// The calls of one period that had one outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeriodTally {
    /// Counted from 0.
    pub period: usize,
    pub outcome: String,
    pub tally: Tally,
}

pub(super) async fn add(tx: &mut Tx<'_>, calls: &[Call], facts: &[&CallFacts]) -> Result<()> {
    let mut by_facts = HashMap::<(usize, i64), Tally>::default();
    for &Call { at, duration_us, facts: position, .. } in calls {
        let call = Tally { calls: 1, total_us: duration_us, slowest_us: duration_us };
        by_facts.entry((position, at / MINUTE_MS)).or_default().add(call);
    }
    let mut tallies = HashMap::<_, Tally>::default();
    for ((position, minute), tally) in by_facts {
        let CallFacts { agent, server, outcome, .. } = facts[position];
        for whose in [Tallied::All, Tallied::Agent(agent)].into_iter().chain(server.as_deref().map(Tallied::Server)) {
            tallies.entry((minute * MINUTE_MS, whose, &**outcome)).or_default().add(tally);
        }
    }
    // One statement may not update a row twice, so the minutes of an hour are added up first.
    let mut rows = HashMap::<_, Tally>::default();
    for ((at, whose, outcome), tally) in tallies {
        let term = whose.term();
        for step in [MINUTE_MS, HOUR_MS] {
            rows.entry((step, at / step * step, term, outcome)).or_default().add(tally);
        }
    }
    let rows = rows.iter().map(|((step, start, term, outcome), Tally { calls, total_us, slowest_us })| {
        [
            step.value(),
            start.value(),
            term.value(),
            outcome.value(),
            calls.value(),
            total_us.value(),
            slowest_us.value(),
        ]
    });
    let rows = rows.collect();
    let add = "ON CONFLICT (step, start, term, outcome) DO UPDATE SET calls = call_tallies.calls + excluded.calls,
        total_us = call_tallies.total_us + excluded.total_us,
        slowest_us = CASE WHEN excluded.slowest_us > call_tallies.slowest_us
            THEN excluded.slowest_us ELSE call_tallies.slowest_us END";
    tx.insert_rows("call_tallies", rows, add).await
}

impl AuditStore {
    /// `periods` periods of `length` from `start` on. Both are whole hours, or else whole minutes of the last three
    /// hours. A period without calls is left out.
    pub async fn call_tallies(
        &self,
        whose: Tallied<'_>,
        start: i64,
        length: i64,
        periods: usize,
    ) -> Result<Vec<PeriodTally>> {
        let step = if length % HOUR_MS == 0 { HOUR_MS } else { MINUTE_MS };
        // Listed, because a range would pass the rows of every other agent and server.
        let starts: Vec<i64> = (start..start + length * periods as i64).step_by(step as usize).collect();
        let term = whose.term();
        let select = "SELECT (start - $1) / $2, outcome, CAST(SUM(calls) AS BIGINT), CAST(SUM(total_us) AS BIGINT),
            MAX(slowest_us) FROM call_tallies WHERE step = $3 AND term = $4 AND start IN";
        let select = sql!(select, start, length, step, term).list(&starts).then("GROUP BY 1, 2 ORDER BY 1, 2");
        let rows = self.db.all::<(i64, (String, (i64, (i64, i64))))>(select).await?.into_iter();
        let tallies = rows.map(|(period, (outcome, (calls, (total_us, slowest_us))))| PeriodTally {
            period: period as usize,
            outcome,
            tally: Tally { calls, total_us, slowest_us },
        });
        Ok(tallies.collect())
    }

    /// No stored call is older than this.
    pub(crate) async fn first_tallied_hour(&self) -> Result<Option<i64>> {
        Ok(self.db.first(sql!("SELECT MIN(start) FROM call_tallies WHERE step = $1", HOUR_MS)).await?.flatten())
    }

    pub(crate) async fn prune_tallies(&self, cutoff: i64, now: i64) -> Result<()> {
        for (step, cutoff) in [(MINUTE_MS, cutoff.max(now - MINUTES_KEPT_MS)), (HOUR_MS, cutoff)] {
            let ended = cutoff.saturating_sub(step);
            self.db.write(sql!("DELETE FROM call_tallies WHERE step = $1 AND start <= $2", step, ended)).await?;
        }
        Ok(())
    }
}
