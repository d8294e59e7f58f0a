//! The record of calls and changes.

use std::sync::Arc;

use jiff::Timestamp;
use mews_runtime::timestamp;
use mews_store::StoredCall;
use mews_wire::{Raw, Rules, quote};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallInfo {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub agent: Arc<str>,
    pub person: Option<Arc<str>>,
    pub conversation_id: Option<Arc<str>>,
    pub project_id: Option<Arc<str>>,
    pub turn_id: Option<Arc<str>>,
    pub run_id: Option<Arc<str>>,
    pub attended: bool,
    pub method: Arc<str>,
    pub server: Option<Arc<str>>,
    /// The id of the tool or prompt, or the URI of the resource.
    pub tool: Arc<str>,
    /// An object; or, when they were cut, their first 4 KiB as a string.
    #[schema(value_type = Value)]
    pub arguments: Option<Raw>,
    pub arguments_cut: bool,
    /// `ran`, `failed`, `denied`, `skipped`, `waiting_approval` or `cancelled`.
    pub outcome: Arc<str>,
    pub policy: Option<Arc<str>>,
    /// The reason's stable name, such as `rate_limited`.
    pub code: Option<Arc<str>>,
    pub reason: Option<Arc<str>>,
    pub approval_id: Option<Arc<str>>,
    pub duration_ms: f64,
    /// How many findings of each kind were masked.
    #[schema(value_type = Option<Object>)]
    pub masked: Option<Raw>,
    /// What the policies in monitor mode would have done.
    #[schema(value_type = Option<Vec<Object>>)]
    pub monitored: Option<Raw>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangeInfo {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub actor: String,
    /// Such as `server.add`.
    pub action: String,
    pub subject: String,
    /// For an edit, `before` and `after` with the keys that differ and `***` for each secret.
    #[schema(value_type = Option<Object>)]
    pub detail: Option<Raw>,
    /// The detail as lines for people.
    pub summary: Vec<String>,
}

pub fn raw_json(json: Option<&str>) -> Option<Raw> {
    Raw::parse(json?.to_owned(), Rules::ANY).ok()
}

impl From<StoredCall> for CallInfo {
    fn from(call: StoredCall) -> Self {
        let facts = (*call.facts).clone();
        let text = String::from_utf8_lossy(&call.arguments);
        let arguments = match facts.arguments_cut {
            true => Some(Raw::assume_valid(quote(&text))),
            false => Raw::parse(mews_wire::framing::line(text.into_owned()), Rules::ANY).ok(),
        };
        Self {
            id: call.id,
            at: timestamp(call.at),
            agent: facts.agent,
            person: facts.person,
            conversation_id: facts.conversation,
            project_id: facts.project,
            turn_id: facts.turn,
            run_id: facts.run,
            attended: facts.attended,
            method: facts.method,
            server: facts.server,
            tool: facts.tool,
            arguments,
            arguments_cut: facts.arguments_cut,
            outcome: facts.outcome,
            policy: facts.policy,
            code: facts.code,
            reason: facts.reason,
            approval_id: facts.approval,
            duration_ms: call.duration_us as f64 / 1000.0,
            masked: raw_json(facts.masked.as_deref()),
            monitored: raw_json(facts.monitored.as_deref()),
        }
    }
}
