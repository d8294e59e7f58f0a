//! Plugins, and what a replay finds.

use std::sync::Arc;

use jiff::Timestamp;
use mews_plugins::{Manifest, Mode, Origin, Stats, World};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginInfo {
    pub name: String,
    /// The version of its component, mode and settings together, for `If-Match`.
    pub etag: String,
    /// `policy`, `mask`, `catalog` or `server`.
    #[schema(value_type = Option<String>)]
    pub world: Option<World>,
    /// `embedded`, `file` or `database`; null if only settings have this name.
    #[schema(value_type = Option<String>)]
    pub origin: Option<Origin>,
    /// Of the version in use.
    pub sha256: Option<String>,
    /// `name`, `version`, `description`, `world`, `settingsSchema`, `hooks` and `capabilities`. In a list it is null for
    /// a built-in server that nothing runs, which is not compiled until it is asked for by name.
    #[schema(value_type = Option<Object>)]
    pub manifest: Option<Manifest>,
    #[schema(value_type = mews_config::PluginMode)]
    pub mode: Mode,
    /// With `***` for each secret.
    #[schema(value_type = Object)]
    pub settings: Value,
    pub isolate: bool,
    /// The config file declares its mode and settings.
    pub read_only: bool,
    /// Why its newest version or settings are not in use.
    pub error: Option<String>,
    pub error_code: Option<String>,
    /// It has no good version, and refuses whatever it might have been asked about.
    pub fails_closed: bool,
    /// `calls`, `allowed`, `asked`, `denied`, `faults`, `totalNanos` and `slowestNanos`, on this replica since the
    /// plugin was loaded.
    #[schema(value_type = Object)]
    pub stats: Stats,
    /// The most recently used first.
    pub versions: Vec<VersionInfo>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionInfo {
    pub sha256: String,
    /// As its manifest gives it, if that has been read.
    pub version: Option<String>,
    /// When it was last put in use.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    pub in_use: bool,
    pub embedded: bool,
}

/// A component that would load under its name.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub name: String,
    pub sha256: String,
    #[schema(value_type = Object)]
    pub manifest: Manifest,
    /// The SHA-256 of the version that it would replace.
    pub replaces: Option<String>,
    /// For the `If-Match` of its upload: the version of the plugin of that name, or of its absence.
    pub etag: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub name: String,
    /// The SHA-256 of the policy that the candidate was compared with. Null if none of that name is enforced.
    pub current: Option<String>,
    pub replayed: usize,
    pub changed: usize,
    pub not_replayable: NotReplayable,
    /// The replay ended before the last call, because a policy had failed ten times.
    pub stopped_early: bool,
    /// The changes by tool and verdict, the most frequent first.
    pub groups: Vec<ChangeGroup>,
    /// The oldest first.
    pub changes: Vec<ChangedCall>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotReplayable {
    /// The arguments were too long to record whole.
    pub cut: usize,
    /// A secret was removed from the arguments.
    pub altered: usize,
    /// No running server offers the tool, so its definition is unknown.
    pub unknown_tool: usize,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct VerdictChange {
    #[schema(value_type = String)]
    pub tool: Arc<str>,
    /// `allow`, `ask` or `deny`.
    pub from: String,
    pub to: String,
    /// Of the candidate's refusal, or of the current one that it lifts.
    pub code: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangeGroup {
    #[serde(flatten)]
    pub change: VerdictChange,
    pub calls: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangedCall {
    /// Its id in the audit log.
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub agent: String,
    #[serde(flatten)]
    pub change: VerdictChange,
    pub reason: String,
}
