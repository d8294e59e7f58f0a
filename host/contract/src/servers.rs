//! Servers and their tools.

use jiff::Timestamp;
use mews_config::{ServerConfig, Transport};
use mews_wire::Raw;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub type JsonObject = Map<String, Value>;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub id: String,
    /// Its version, for `If-Match`.
    pub etag: String,
    pub name: String,
    pub transport: Transport,
    /// Its keys, with `***` for each secret and for every value of `env` and `headers`.
    #[serde(flatten)]
    #[schema(value_type = ServerConfig)]
    pub config: JsonObject,
    /// The command line, URL or component.
    pub target: String,
    /// `connected`, `connecting`, `disconnected`, `error`, `blocked`, `idle`, `awaiting_sign_in` or `disabled`.
    pub status: String,
    pub error: Option<String>,
    pub error_code: Option<String>,
    /// What it lists in a form that no client takes, and settings that have no effect. In English.
    pub warnings: Vec<String>,
    /// Why a policy refuses it, such as `memory_store`.
    pub blocked: Option<String>,
    /// `none`, `bearer` or `oauth`.
    pub auth_type: String,
    /// With OAuth: one for the server, or one for each agent.
    pub sign_ins: Vec<SignInInfo>,
    pub owned_by: Option<String>,
    /// The config file declares it.
    pub read_only: bool,
    pub protocol_version: Option<String>,
    /// The end of what its process wrote to stderr.
    pub stderr: String,
    pub tool_count: usize,
    pub resource_count: usize,
    pub prompt_count: usize,
    /// How many of its tools have changed, or are hidden by a policy, until they are accepted.
    pub needs_review: usize,
    pub last_test: Option<LastTest>,
}

/// A server of the config file that a policy refuses.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub name: String,
    pub error: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LastTest {
    pub ok: bool,
    pub error: Option<String>,
    pub code: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInInfo {
    /// Null for the sign-in that serves all agents.
    pub agent: Option<String>,
    pub signed_in: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub signed_in_at: Option<Timestamp>,
    /// A person should sign in: nobody has, the token is no longer taken, or it lacks scopes.
    pub needed: bool,
    pub scopes: Vec<String>,
    /// What refused calls lacked. The next sign-in asks for these too.
    pub needed_scopes: Vec<String>,
    /// Why the latest attempt failed.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolInfo {
    /// What agents call it.
    pub id: String,
    /// What its server calls it.
    pub name: String,
    pub description: Option<String>,
    #[schema(value_type = Object)]
    pub definition: Raw,
    /// Names this definition when it is accepted.
    pub digest: String,
    /// It asks before each call until its new definition is accepted.
    pub changed: bool,
    /// For a changed tool, the definition that was last accepted.
    #[schema(value_type = Option<Object>)]
    pub accepted_definition: Option<Raw>,
    /// Why a policy hides it until it is accepted.
    pub hidden: Option<String>,
}
