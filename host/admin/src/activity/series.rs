//! Calls, refusals and latency over time.

use indexmap::IndexMap;
use jiff::Timestamp;
use mews_contract::{Error, Outcome, Result};
use mews_runtime::timestamp;
use mews_store::{Tallied, Tally};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::activity::Activity;

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;

/// How far back a series goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Range {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

impl Range {
    /// The number of periods, and the length of one.
    fn periods(self) -> (usize, i64) {
        match self {
            Self::Hour => (60, MINUTE_MS),
            Self::Day => (24, HOUR_MS),
            Self::Week => (42, 4 * HOUR_MS),
            Self::Month => (30, 24 * HOUR_MS),
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SeriesScope {
    #[param(inline)]
    pub range: Range,
    /// Only this agent's calls.
    pub agent: Option<String>,
    /// Only this server's calls. Not together with `agent`.
    pub server: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    pub period_seconds: i64,
    /// The oldest first. The last one holds the present.
    pub periods: Vec<Period>,
    pub total: Period,
}

#[derive(Clone, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    pub calls: i64,
    /// The number of calls with each outcome that occurred.
    #[schema(value_type = std::collections::HashMap<String, i64>)]
    pub outcomes: IndexMap<String, i64>,
    /// Of the calls that ran, if any did.
    pub mean_ms: Option<f64>,
    pub slowest_ms: Option<f64>,
    #[serde(skip)]
    ran: Tally,
}

impl Period {
    fn add(&mut self, outcome: &str, tally: Tally) {
        self.calls += tally.calls;
        *self.outcomes.entry(outcome.to_owned()).or_default() += tally.calls;
        if outcome == Outcome::Ran.as_str() {
            self.ran.add(tally);
            self.mean_ms = Some((self.ran.total_us / self.ran.calls) as f64 / 1000.0);
            self.slowest_ms = Some(self.ran.slowest_us as f64 / 1000.0);
        }
    }
}

impl Activity {
    pub async fn call_series(&self, scope: &SeriesScope) -> Result<Series> {
        let whose = match (&scope.agent, &scope.server) {
            (None, None) => Tallied::All,
            (Some(agent), None) => Tallied::Agent(agent),
            (None, Some(server)) => Tallied::Server(server),
            (Some(_), Some(_)) => return Err(Error::invalid("agent, server: give one of them")),
        };
        let (count, length) = scope.range.periods();
        let step = length.min(HOUR_MS);
        let start = (self.clock.now() / step + 1) * step - count as i64 * length;
        let period = |index: usize| Period { start: timestamp(start + index as i64 * length), ..Period::default() };
        let mut series =
            Series { period_seconds: length / 1000, periods: (0..count).map(period).collect(), total: period(0) };
        self.audit.flush().await?;
        for found in self.store.audit.call_tallies(whose, start, length, count).await? {
            series.periods[found.period].add(&found.outcome, found.tally);
            series.total.add(&found.outcome, found.tally);
        }
        Ok(series)
    }
}
