//! A call's audit row, from its reserved place to its outcome.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use bytes::Bytes;
use mews_callers::{Client, Link, Trace, Traces};
use mews_contract::Outcome;
use mews_replicas::Replicas;
use mews_routing::{Current, Snapshot};
use mews_runtime::Clock;
use mews_store::{AuditLog, CallFacts, CallRow, Slot};
use mews_wire::{Json, Object, Raw, Reply, Rules, method};

use crate::judge::finding_of;
use crate::stop::{Stop, StopReason};

pub static CALL_TOOL: LazyLock<Arc<str>> = LazyLock::new(|| method::CALL_TOOL.into());

/// The requests that go on to a server.
pub const REACH_SERVERS: [&str; 12] = [
    method::CALL_TOOL,
    method::GET_PROMPT,
    method::READ_RESOURCE,
    method::READ_DIRECTORY,
    method::GET_SKILL,
    method::SUBSCRIBE,
    method::LISTEN,
    method::COMPLETE,
    method::GET_TASK,
    method::UPDATE_TASK,
    method::CANCEL_TASK,
    method::TASK_RESULT,
];

/// The method in the row of a request that could not be read.
const UNREADABLE: &str = "(unreadable)";

/// Written when it is dropped, so that a cancelled call leaves its row too.
pub struct Record {
    pending: Option<(Slot, CallRow)>,
    outcome: Outcome,
    monitored: Vec<serde_json::Value>,
    began: Instant,
    trace: Option<Arc<Trace>>,
}

/// Begins the audit row of each request.
pub struct Auditor {
    pub clock: Clock,
    pub snapshot: Arc<Current>,
    pub replicas: Arc<Replicas>,
    pub audit: AuditLog,
    pub traces: Option<Traces>,
}

impl Auditor {
    pub async fn record(
        &self,
        snapshot: &Snapshot,
        client: &Client,
        method: Arc<str>,
        arguments: Option<Raw>,
    ) -> Result<Record, Stop> {
        if !self.replicas.is_confirmed() {
            return Err(Stop::Unavailable);
        }
        let slot = self.audit.reserve().await?;
        let cleaned = arguments.as_ref().and_then(|arguments| snapshot.secrets.remove_from_json(arguments.json()));
        let identity = &client.identity;
        let (turn, caller) = (identity.turn(), snapshot.caller_facts(client));
        let facts = CallFacts {
            agent: identity.caller.agent.clone(),
            person: identity.caller.person.clone(),
            conversation: identity.caller.conversation.clone(),
            project: identity.caller.project.clone(),
            turn: turn.map(|turn| turn.id.clone()),
            run: turn.and_then(|turn| turn.binding.run_id.clone()),
            attended: caller.attended,
            context: (!caller.folders.is_empty())
                .then(|| serde_json::json!({"folders": caller.folders}).to_string().into()),
            arguments_altered: cleaned.is_some(),
            method,
            tool: Arc::default(),
            outcome: Arc::default(),
            server: None,
            policy: None,
            code: None,
            reason: None,
            approval: None,
            masked: None,
            monitored: None,
            arguments_cut: false,
        };
        let arguments = cleaned.map(Into::into).or(arguments.map(Raw::into_bytes)).unwrap_or_default();
        let row = CallRow { at: self.clock.now(), duration_us: 0, arguments, facts };
        let pending = Some((slot, row));
        Ok(Record { pending, outcome: Outcome::Cancelled, monitored: Vec::new(), began: Instant::now(), trace: None })
    }

    /// Leaves the row of a request that was refused for its form before it could be decided.
    pub async fn record_malformed(&self, client: &Client, body: Bytes, refusal: &Reply) {
        let parsed = Raw::parse(body, Rules::ANY).ok();
        let message = parsed.clone().and_then(Object::from_raw).unwrap_or_default();
        let params = message.object("params").unwrap_or_else(|| message.clone());
        let given = message.string("method").or_else(|| message.get("name").map(|_| method::CALL_TOOL.into()));
        // Only the protocol's own words, since metrics count by them.
        let method = REACH_SERVERS.into_iter().find(|known| given.as_deref() == Some(known));
        let (snapshot, method) = (self.snapshot.load_full(), method.unwrap_or(UNREADABLE).into());
        if let Ok(mut record) = self.record(&snapshot, client, method, message.shared("params").or(parsed)).await {
            let subject = ["name", "uri", "taskId"].into_iter().find_map(|key| params.get(key).and_then(Json::as_str));
            record.concerns_unknown(&snapshot, &subject.unwrap_or_default());
            record.stopped(&Stop::Malformed(refusal.clone().map(|error| snapshot.secrets.remove_from(error))));
        }
    }

    /// Opens the request's span, which ends with its record.
    #[inline]
    pub fn trace(&self, record: &mut Record, client: &Client, params: &Object, link: &Link) {
        if let Some(traces) = &self.traces {
            record.trace = Some(
                link.trace
                    .get_or_init(|| {
                        Arc::new(traces.begin(&client.headers, client.profile.revision, link.request.get(), params))
                    })
                    .clone(),
            );
        }
    }
}

impl Record {
    pub fn note(&mut self, change: impl FnOnce(&mut CallFacts)) {
        if let Some((_, row)) = &mut self.pending {
            change(&mut row.facts);
        }
    }

    pub fn concerns(&mut self, server: Option<&Arc<str>>, subject: Arc<str>) {
        self.note(|facts| (facts.server, facts.tool) = (server.cloned(), subject));
    }

    /// For a name that led to no server.
    pub fn concerns_unknown(&mut self, snapshot: &Snapshot, name: &str) {
        self.concerns(None, snapshot.secrets.remove_from_text(name).into());
    }

    /// Takes what monitored policies have said of the request so far.
    #[inline]
    pub fn monitored(&mut self, snapshot: &Snapshot, client: &Client) {
        for finding in client.monitored.take().into_iter().filter_map(|verdict| finding_of(snapshot, verdict)) {
            if !self.monitored.contains(&finding) {
                self.monitored.push(finding);
            }
        }
    }

    pub fn decided(&mut self, because: &StopReason) {
        self.note(|facts| {
            facts.policy.clone_from(&because.policy);
            (facts.code, facts.reason) = (Some(because.code.as_str().into()), Some(because.message.as_str().into()));
        });
    }

    /// `masked` counts what was masked in the reply.
    pub fn replied(&mut self, reply: &Reply, masked: &Option<Arc<str>>) {
        self.outcome = if reply.is_failure() { Outcome::Failed } else { Outcome::Ran };
        self.trace.iter().for_each(|trace| trace.replied(reply));
        self.note(|facts| facts.masked.clone_from(masked));
    }

    /// For a request that has no reply of its server's.
    pub fn ran(&mut self) {
        self.outcome = Outcome::Ran;
    }

    pub fn stopped(&mut self, stop: &Stop) {
        self.outcome = stop.outcome();
        if let Stop::Withheld { mask, .. } = stop {
            self.note(|facts| facts.policy.clone_from(mask));
        }
        match stop.because() {
            Some(because) => self.decided(because),
            None => {
                self.note(|facts| (facts.code, facts.reason) = (Some(stop.code().into()), Some(stop.message().into())))
            }
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some((slot, mut row)) = self.pending.take() {
            row.duration_us = self.began.elapsed().as_micros() as i64;
            row.facts.monitored =
                (!self.monitored.is_empty()).then(|| serde_json::json!(self.monitored).to_string().into());
            row.facts.outcome = self.outcome.shared();
            self.trace.iter().for_each(|trace| trace.end(&row.facts));
            slot.write(row);
        }
    }
}
