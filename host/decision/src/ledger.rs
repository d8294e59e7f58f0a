//! Keeps a resumed run from repeating what the original did.

use std::sync::Arc;

use mews_callers::Turn;
use mews_routing::built_in::Family;
use mews_store::{Digest, LedgerState, Store, digest_parts};
use mews_wire::Reply;

use crate::attempt::{Attempt, Target};
use crate::stop::{Ask, Stop, StopReason};

/// Past this, a turn that repeats its own call is taken to repeat the original's.
const MAX_REMEMBERED: usize = 4096;

/// A call's place in its run's ledger.
pub struct Entry {
    pub run: Arc<str>,
    pub key: Digest,
    /// For a call that works in a folder: the key of the same call where its folder was not noted.
    unplaced: Option<Digest>,
    turn: Arc<Turn>,
    /// This copy of the call wrote the entry, and may withdraw it.
    pub began: bool,
}

impl Entry {
    /// `None` outside a run, and for a tool that only reads.
    pub fn of(call: &Attempt<'_, '_>) -> Option<Self> {
        let (turn, Target::Tool(route)) = (call.client.identity.turn()?, call.target) else { return None };
        let run = turn.binding.run_id.clone().filter(|_| !route.tool.read_only)?;
        let server = call.snapshot.accepted.first_name(route.server_name());
        let parts = [server, &route.tool.name, &*call.arguments.json().canonical()];
        let key = |folder| digest_parts(&Vec::from_iter(parts.into_iter().chain(folder).map(str::as_bytes)));
        let is_placed =
            route.family() == Some(Family::Files) || route.offer().is_some_and(|it| it.server.is_per_project());
        let folder = call.facts.folders.first().filter(|_| is_placed).map(String::as_str);
        Some(Self { run, key: key(folder), unplaced: folder.map(|_| key(None)), turn: turn.clone(), began: false })
    }

    /// The furthest that the runs which this turn resumes got with the call.
    async fn earlier(&self, store: &Store, key: &Digest) -> Result<LedgerState, Stop> {
        let mut earlier = LedgerState::Absent;
        if self.turn.binding.has_ancestors || self.turn.binding.repeats_run {
            earlier = store.turns.relatives_ledger_state(&self.run, key).await?;
        }
        // Resumed under its own id, a run is its own original, except for what this turn has done.
        if self.turn.binding.repeats_run && !self.turn.sent.lock().contains(&self.key) {
            earlier = earlier.max(store.turns.ledger_state(&self.run, key).await?);
        }
        Ok(earlier)
    }

    pub async fn consult(&self, store: &Store) -> Result<Option<Ask>, Stop> {
        let mut earlier = self.earlier(store, &self.key).await?;
        if let Some(unplaced) = &self.unplaced {
            earlier = earlier.max(self.earlier(store, unplaced).await?.min(LedgerState::Started));
        }
        match earlier {
            LedgerState::Absent => Ok(None),
            LedgerState::Completed => Err(Stop::Skipped),
            LedgerState::Started => {
                let message = "The original run started this call and never saw it finish, so it may have run.";
                Ok(Some(Ask { because: StopReason::own("may_have_run", message.into()), widenable: false }))
            }
        }
    }

    pub async fn begin(&mut self, store: &Store, now: i64) -> Result<(), Stop> {
        self.began = store.turns.begin_ledger_entry(&self.run, &self.key, now).await? == LedgerState::Absent;
        Ok(())
    }

    /// A call that failed, or was never sent, may be tried again. One whose fate is unknown stays as started.
    pub async fn finish(self, store: &Store, ended: Result<&Reply, &Stop>, now: i64) {
        if self.turn.binding.repeats_run && self.began {
            let mut sent = self.turn.sent.lock();
            if sent.len() < MAX_REMEMBERED {
                sent.insert(self.key);
            }
        }
        let written = match ended {
            // A task has only begun.
            Ok(reply) if ["task", "taskId"].iter().any(|key| reply.payload().get(key).is_some()) => Ok(()),
            Ok(reply) if !reply.is_failure() => store.turns.finish_ledger_entry(&self.run, &self.key, now).await,
            Err(Stop::ServerFailed { may_have_run: true, .. } | Stop::Withheld { .. }) => Ok(()),
            _ if self.began => store.turns.abandon_ledger_entry(&self.run, &self.key).await,
            _ => Ok(()),
        };
        if let Err(error) = written {
            tracing::error!("a call of the run `{}` stays in its ledger as started: {error}", self.run);
        }
    }
}
