//! Rate and concurrency limits of agents and servers. Only calls that run count, and each replica counts its own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use mews_callers::Caller;
use mews_config::CallLimits;
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::server::Entry;

/// There is no knowing when a running call will end.
const RETRY_WHEN_BUSY: Duration = Duration::from_secs(1);

/// A snapshot's limits, by the name of the agent or server that has some.
#[derive(Default)]
pub struct Limiters {
    agents: HashMap<Arc<str>, Limiter>,
    servers: HashMap<Arc<str>, Limiter>,
}

pub struct Limited {
    pub code: &'static str,
    pub message: String,
    pub retry_after: Duration,
}

struct Limiter {
    limits: CallLimits,
    /// Outlives the snapshot, so that no change of configuration resets a count.
    usage: Arc<Mutex<Usage>>,
}

#[derive(Default)]
struct Usage {
    running: u32,
    /// When the calls in the window started, oldest first.
    starts: VecDeque<Instant>,
}

/// A running call, as its agent and its server count it.
#[derive(Default)]
pub struct Permits(Vec<Permit>);

struct Permit {
    usage: Arc<Mutex<Usage>>,
    start: Instant,
}

impl Limiters {
    pub fn following(&self, agents: &[Arc<Agent>], entries: &[Arc<Entry>]) -> Self {
        let carry = |old: &HashMap<Arc<str>, Limiter>, name: &Arc<str>, limits: Option<CallLimits>| {
            let usage = || old.get(name).map(|limiter| limiter.usage.clone()).unwrap_or_default();
            limits.map(|limits| (name.clone(), Limiter { limits, usage: usage() }))
        };
        let servers = entries.iter().map(|entry| &entry.declared);
        Self {
            agents: agents.iter().filter_map(|agent| carry(&self.agents, &agent.name, agent.config.limits)).collect(),
            servers: servers.filter_map(|server| carry(&self.servers, &server.name, server.config.limits)).collect(),
        }
    }

    #[inline]
    pub fn enter(&self, caller: &Caller, server: Option<&str>) -> Result<Permits, Limited> {
        if self.agents.is_empty() && self.servers.is_empty() {
            return Ok(Permits(Vec::new()));
        }
        self.enter_at(caller.key(), server, Instant::now())
    }

    fn enter_at(&self, agent: &str, server: Option<&str>, now: Instant) -> Result<Permits, Limited> {
        let mut permits = Permits(Vec::new());
        for (kind, limiters, name) in [("agent", &self.agents, Some(agent)), ("server", &self.servers, server)] {
            if let Some((name, limiter)) = name.and_then(|name| limiters.get_key_value(name)) {
                let permit = limiter.enter(kind, name, now).inspect_err(|_| permits.give_back())?;
                permits.0.push(permit);
            }
        }
        Ok(permits)
    }
}

impl Limiter {
    fn enter(&self, kind: &str, name: &str, now: Instant) -> Result<Permit, Limited> {
        let limited = |code, limit: String, retry_after| Limited {
            code,
            message: format!("The {kind} `{name}` is limited to {limit}."),
            retry_after,
        };
        let (mut usage, window) = (self.usage.lock(), self.limits.window());
        while usage.starts.pop_front_if(|start| now.saturating_duration_since(*start) >= window).is_some() {}
        // The limit may have been lowered, so the call that has to lapse need not be the oldest.
        if let Some(calls) = self.limits.calls
            && let Some(lapsing) = usage.starts.len().checked_sub(calls as usize)
        {
            let per = jiff::SignedDuration::try_from(window).unwrap_or_default();
            let left = window.saturating_sub(now.saturating_duration_since(usage.starts[lapsing]));
            return Err(limited("rate_limited", format!("{} per {per:#} (limits.calls)", counted(calls)), left));
        }
        if let Some(most) = self.limits.concurrent.filter(|most| usage.running >= *most) {
            let limit = format!("{} at once (limits.concurrent)", counted(most));
            return Err(limited("concurrency_limited", limit, RETRY_WHEN_BUSY));
        }
        usage.running += 1;
        usage.starts.extend(self.limits.calls.map(|_| now));
        Ok(Permit { usage: self.usage.clone(), start: now })
    }
}

fn counted(calls: u32) -> String {
    format!("{calls} call{}", if calls == 1 { "" } else { "s" })
}

impl Permits {
    /// For a call that will not run after all.
    pub fn give_back(&mut self) {
        for permit in self.0.drain(..) {
            let starts = &mut permit.usage.lock().starts;
            starts.iter().rposition(|start| *start == permit.start).and_then(|position| starts.remove(position));
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.usage.lock().running -= 1;
    }
}

#[cfg(test)]
mod tests {
    use mews_config::Interval;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_call_runs_exactly_when_its_window_has_room(calls in 1..5_u32, gaps in prop::collection::vec(0..60_u64, 0..60)) {
            let window = Duration::from_millis(100);
            let limits = CallLimits { calls: Some(calls), per: Some(Interval(window)), concurrent: None };
            let agents = HashMap::from_iter([("a".into(), Limiter { limits, usage: Arc::default() })]);
            let (limiters, mut now) = (Limiters { agents, ..Limiters::default() }, Instant::now());
            let mut ran = Vec::new();
            for gap in gaps {
                now += Duration::from_millis(gap);
                let in_window = |at: Instant| ran.iter().filter(|start| at - **start < window).count() as u32;
                match limiters.enter_at("a", None, now) {
                    Err(Limited { retry_after, .. }) => {
                        prop_assert_eq!(in_window(now + retry_after - Duration::from_micros(1)), calls);
                        prop_assert!(in_window(now + retry_after) < calls);
                    }
                    _ => {
                        prop_assert!(in_window(now) < calls);
                        ran.push(now);
                    }
                }
            }
        }
    }
}
