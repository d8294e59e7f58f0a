//! Running Mews as a service: watching it, limiting it, stopping it, and what it survives.

mod backups;
mod call_limits;
mod database_tls;
#[cfg(target_os = "linux")]
mod disks;
mod draining;
#[cfg(target_os = "linux")]
mod exhaustion;
mod kills;
mod listings;
mod metrics;
mod traces;

use std::path::Path;

use serde_json::Value;
use sqlx::{ConnectOptions, Connection};

use crate::harness::{Mews, Rest};

async fn agent_names(operator: &Rest) -> Vec<String> {
    let name = |agent: &Value| agent["name"].as_str().unwrap().to_owned();
    operator.rows("/api/v1/agents", "agents").await.iter().map(name).collect()
}

/// The first value that a statement gives in a SQLite file.
pub async fn in_sqlite(file: &Path, statement: &'static str) -> Option<String> {
    let mut database = sqlx::sqlite::SqliteConnectOptions::new().filename(file).connect().await.unwrap();
    let value = sqlx::query_scalar(statement).fetch_optional(&mut database).await.unwrap();
    database.close().await.unwrap();
    value
}

/// What a command that must fail says.
pub async fn refusal(mews: &Mews, args: &[&str]) -> String {
    let finished = mews.cli(args).await;
    assert!(!finished.status.success(), "{finished:?}");
    finished.stderr
}
