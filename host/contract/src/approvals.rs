//! Approvals and grants.

use jiff::Timestamp;
use mews_wire::Raw;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalInfo {
    pub id: String,
    /// `pending`, `approved`, `rejected`, `used`, `released`, `lapsed` or `expired`.
    pub status: String,
    pub agent: String,
    pub server: String,
    /// `tools/call`, `prompts/get` or `resources/read`.
    pub method: String,
    /// The id of the tool or prompt, or the URI of the resource.
    pub tool: String,
    #[schema(value_type = Object)]
    pub arguments: Raw,
    pub reason: String,
    pub code: String,
    pub policy: Option<String>,
    /// Whether it may be approved with a wider scope than `once`.
    pub widenable: bool,
    pub conversation_id: Option<String>,
    pub turn_id: Option<String>,
    pub run_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    pub decided_by: Option<String>,
    pub rejection_reason: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrantInfo {
    /// A grant that is made again gets another.
    pub id: String,
    /// `once` for an approval that no call has used, `conversation`, or `permission`.
    pub kind: String,
    /// `always`, and for the kind `permission` also `ask` or `never`.
    pub permission: String,
    pub agent: String,
    pub server: String,
    /// The tool's id.
    pub tool: String,
    /// Where a `conversation` grant holds: `conversation`, `turn` or `session` with its id, or `no session`.
    pub within: Option<String>,
    pub approval_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub granted_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
}
