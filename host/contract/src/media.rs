//! Media providers and their jobs.

use jiff::Timestamp;
use mews_runtime::timestamp;
use mews_store::MediaJob;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BalanceInfo {
    pub id: String,
    /// Null where the provider does not tell, or failed.
    #[schema(value_type = Option<f64>)]
    pub credits: Option<serde_json::Number>,
    pub daily_cap: Option<i64>,
    pub used_today: i64,
    pub error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobInfo {
    pub id: String,
    /// Null once the agent is deleted.
    pub agent: Option<String>,
    pub project_id: Option<String>,
    pub provider: String,
    pub kind: String,
    pub model: Option<String>,
    /// Its first 2,000 characters.
    pub prompt: Option<String>,
    /// `queued`, `running`, `completed`, `failed` or `cancelled`.
    pub status: &'static str,
    /// Each is `http` or `https`.
    pub urls: Vec<String>,
    /// Why it failed, or why the provider cannot be asked about it at present.
    pub error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl From<MediaJob> for JobInfo {
    fn from(job: MediaJob) -> Self {
        Self {
            id: job.id,
            agent: job.agent,
            project_id: job.project,
            provider: job.provider,
            kind: job.kind,
            model: job.model,
            prompt: job.prompt,
            status: job.status.as_str(),
            urls: serde_json::from_str(&job.urls).unwrap_or_default(),
            error: job.error,
            created_at: timestamp(job.created_at),
            updated_at: timestamp(job.updated_at),
        }
    }
}
