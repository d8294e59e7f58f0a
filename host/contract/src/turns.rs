//! Turns and runs.

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use mews_runtime::timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::hosts::Host;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TurnInput {
    #[schema(required)]
    pub agent: String,
    pub conversation_id: Option<String>,
    pub project_id: Option<String>,
    pub project_type: Option<String>,
    /// Makes the turn part of a supervised run.
    pub run_id: Option<String>,
    /// The run whose completed calls are not to be repeated.
    pub resumes_run_id: Option<String>,
    /// False unless given, whatever the agent's setting.
    pub attended: Option<bool>,
    pub solo: Option<bool>,
    pub host: Option<Host>,
    /// Absolute paths. The first is the turn's `${project}`.
    #[schema(value_type = Option<Vec<String>>)]
    pub folders: Option<Vec<PathBuf>>,
    /// What `forward_headers` reads during the turn.
    pub headers: Option<IndexMap<String, String>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    pub id: String,
    pub agent: String,
    /// `running`, `waiting_approval`, `resumable`, `completed`, `failed` or `abandoned`.
    pub status: &'static str,
    pub resumes_run_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl From<mews_store::Run> for RunInfo {
    fn from(run: mews_store::Run) -> Self {
        Self {
            id: run.id,
            agent: run.agent,
            status: run.status.as_str(),
            resumes_run_id: run.parent,
            updated_at: timestamp(run.updated_at),
        }
    }
}
