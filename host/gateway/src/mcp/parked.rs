//! Calls that wait for a modern client to repeat its request with answers.
//!
//! The call stays here, judged once, and the client gets a sealed handle that is good for one use.

use std::collections::HashMap;
use std::time::Duration;

use mews_callers::{Answers, Client};
use mews_replicas::ReplicaId;
use mews_routing::adapt;
use mews_store::{Digest, Sealer, digest_parts};
use mews_upstream::Question;
use mews_wire::{Json, Object, Reply, Request, code, headers, quote};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::mcp::answering::Work;

const PURPOSE: &str = "request-state";
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const MAX_FOR_AGENT: usize = 256;

pub struct Parked {
    sealer: Sealer,
    replica: ReplicaId,
    calls: Mutex<HashMap<u128, Call>>,
}

struct Call {
    agent: std::sync::Arc<str>,
    /// Of the caller and the request, which a retry must share.
    digest: Digest,
    work: Work,
    open: Vec<Question>,
    answered: Answers,
    expires: Instant,
}

fn digest(client: &Client, request: &Request) -> Digest {
    let subject = headers::name_key(&request.method).and_then(|key| request.params.get(key));
    let arguments = request.params.get("arguments").filter(|value| !value.is_null()).unwrap_or(Json::EMPTY_OBJECT);
    let [agent, turn] = client.identity.principal();
    let subject = subject.map(Json::canonical).unwrap_or_default();
    digest_parts(&[agent, turn, &request.method, &subject, &arguments.canonical()].map(str::as_bytes))
}

impl Parked {
    pub fn new(sealer: Sealer, replica: ReplicaId) -> Self {
        Self { sealer, replica, calls: Mutex::default() }
    }

    /// The replica and the handle in a `requestState`.
    fn open(&self, state: Json<'_>) -> Option<(ReplicaId, u128)> {
        let opened = self.sealer.open_text(PURPOSE, &state.as_str()?)?;
        let (replica, handle) = opened.split_first_chunk()?;
        Some((ReplicaId::from_be_bytes(*replica), u128::from_be_bytes(handle.try_into().ok()?)))
    }

    pub fn keeper(&self, state: Json<'_>) -> Option<ReplicaId> {
        Some(self.open(state)?.0)
    }

    pub fn park(&self, client: &Client, request: &Request, work: Work, open: Vec<Question>) -> Reply {
        let (agent, digest) = (client.identity.caller.key().clone(), digest(client, request));
        self.keep(Call { agent, digest, work, open, answered: Vec::new(), expires: Instant::now() + LIFETIME })
    }

    fn keep(&self, call: Call) -> Reply {
        let requests = call.open.iter().map(|question| {
            format!(
                r#"{}:{{"method":{},"params":{}}}"#,
                quote(&question.key),
                quote(&question.method),
                question.params.as_str()
            )
        });
        let requests = format!("{{{}}}", requests.collect::<Vec<_>>().join(","));
        let handle: u128 = rand::random();
        let state =
            quote(&self.sealer.seal_text(PURPOSE, &[&self.replica.to_be_bytes()[..], &handle.to_be_bytes()].concat()));

        let mut calls = self.calls.lock();
        let own = || calls.iter().filter(|(_, other)| other.agent == call.agent);
        // Clients may abandon a question without a word, so the oldest makes room.
        let oldest = own().min_by_key(|(_, other)| other.expires).filter(|_| own().count() >= MAX_FOR_AGENT);
        let evicted = oldest.map(|(handle, _)| *handle).and_then(|handle| calls.remove(&handle));
        calls.insert(handle, call);
        drop((calls, evicted));

        let members = [("resultType", r#""input_required""#), ("inputRequests", &requests), ("requestState", &state)];
        Reply::Result(adapt::modern_result(&Object::of(&members.map(|(key, value)| (key, Some(value)))), ""))
    }

    /// The call that `request` retries, with its answers handed in; else the reply to give.
    pub fn resume(&self, client: &Client, request: &Request, state: Json<'_>) -> Result<Work, Reply> {
        let invalid = |problem| Reply::error(code::INVALID_PARAMS, problem);
        let responses = request
            .params
            .get("inputResponses")
            .map_or(Some(Object::EMPTY), |_| request.params.object("inputResponses"));
        let responses = responses.ok_or_else(|| invalid("`inputResponses` is not an object"))?;
        let (_, handle) = self.open(state).ok_or_else(|| invalid("`requestState` is not one that Mews gave"))?;

        let digest = digest(client, request);
        let mut call = {
            let mut calls = self.calls.lock();
            let gone = || invalid("`requestState` has expired, was used, or belongs to another request");
            let call = calls.get(&handle).filter(|call| call.digest == digest).ok_or_else(gone)?;
            if call.open.iter().any(|open| responses.get(&open.key).is_some() && responses.object(&open.key).is_none())
            {
                return Err(invalid("an answer in `inputResponses` is not an object"));
            }
            calls.remove(&handle).ok_or_else(gone)?
        };
        call.open.retain(|question| {
            let answer = responses.object(&question.key).map(|answer| (question.key.clone(), Reply::Result(answer)));
            let is_open = answer.is_none();
            call.answered.extend(answer);
            is_open
        });
        if !call.open.is_empty() {
            return Err(self.keep(call));
        }
        call.work.link.answer(call.answered);
        Ok(call.work)
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.lock().is_empty()
    }

    /// Cancels the calls whose clients never came back; all of them when Mews stops.
    pub fn expire(&self, all: bool) {
        let now = Instant::now();
        let expired: Vec<_> = self.calls.lock().extract_if(|_, call| all || call.expires <= now).collect();
        drop(expired);
    }
}
