//! The configuration as a file.

use mews_config::Permission;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::servers::JsonObject;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    /// The content of a config file.
    #[schema(value_type = Object)]
    pub config: JsonObject,
    /// What stands in it for secrets.
    pub variables: Vec<Variable>,
    /// Plugins whose code was uploaded or dropped in, which the file does not hold.
    pub components: Vec<String>,
    /// The `.wasm` files that servers name.
    pub component_files: Vec<String>,
    /// Servers with a sign-in, which it does not hold.
    pub sign_ins: Vec<String>,
    /// Media providers, which it leaves out.
    pub media_providers: Vec<String>,
    /// What clients' agents may call although the server is set to `never`. With the file alone, they may not.
    pub exceptions: Vec<Exception>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    /// Where it first stands, such as `mcp_servers.crm.api_key`.
    pub place: String,
    /// False for a plugin's setting that is a number or a boolean.
    pub is_text: bool,
}

/// A permission for one tool that a config file cannot give.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Exception {
    pub agent: String,
    pub tool: String,
    pub permission: Permission,
}
