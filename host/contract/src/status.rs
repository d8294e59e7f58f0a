//! How Mews is doing.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::servers::LeftOut;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    /// Where people and their clients reach Mews.
    pub url: String,
    pub data_folder: String,
    /// `sqlite` or `postgresql`.
    pub database: String,
    /// Why the config file, as it stands, is not the one in use.
    pub config_error: Option<String>,
    pub left_out_servers: Vec<LeftOut>,
    /// Why `/readyz` answers 503.
    pub unready: Option<Unready>,
    /// The disk is full, or the data folder has lost its database or key.
    pub storage_error: Option<String>,
    /// A line for each name or pattern of an agent, a plugin or the config file that matches nothing.
    pub unmatched: Vec<String>,
    /// Null until the self-test has run.
    pub bridge: Option<BridgeTest>,
    /// Null while the database cannot be reached.
    pub pending_approvals: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BridgeTest {
    pub ok: bool,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unready {
    Draining,
    /// It has not heard from PostgreSQL for 5 s, and refuses calls.
    Database,
    /// Rows cannot be written, and calls are refused once the queue is full.
    Audit,
    /// Every call is refused: an enforced policy has no version that loads, or `gate` is not enforced.
    Policy,
}
