//! Importing clients' servers, and connecting the clients.

use mews_clients::{Client, Way};
use mews_config::Transport;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientInfo {
    pub id: Client,
    pub name: String,
    /// It has its file or its folder on Mews's machine.
    pub installed: bool,
    /// The file that Mews is written into.
    pub file: String,
    pub connected: bool,
    /// It is connected, but its file holds no token that Mews takes. Connecting again mends that.
    pub locked_out: bool,
    /// The agent that `connect` made for it.
    pub agent: Option<String>,
    /// Its entries that bypass Mews although Mews has them too. `switchOff` switches off those that are not `failing`.
    pub imported: Vec<String>,
    /// Those of `imported` and `switchedOff` that do not work in Mews at present.
    pub failing: Vec<String>,
    /// Those of `imported` that stay in the client in any case. `differences` says why.
    pub staying: Vec<String>,
    /// Its other entries that are on.
    pub others: Vec<String>,
    /// The entries that `disconnect` brings back.
    pub switched_off: Vec<String>,
    /// What is not as it was without Mews, once it is connected.
    pub differences: Vec<Difference>,
    /// Why its file cannot be used.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Connected {
    pub client: ClientInfo,
    /// Other users of the machine can read its file, which now holds a token.
    pub exposed: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// Such as `connect_denied`.
    pub code: String,
    pub message: String,
}

/// What to paste into one client's file.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snippet {
    pub client: Client,
    pub name: String,
    /// The usual place of its file, such as `~/.cursor/mcp.json`.
    pub file: String,
    pub way: Way,
    /// The way that `connect` takes. Each client has one such snippet.
    pub preferred: bool,
    /// `json` or `toml`.
    pub language: String,
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FileWithKeys {
    pub path: String,
    /// The imported servers whose keys it holds.
    pub servers: Vec<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    /// Every client sees them in every project, although their entries were for one.
    pub servers: Vec<String>,
    /// The same may be true of these, whose entries are in no client's own file.
    pub servers_from_elsewhere: Vec<String>,
    /// They were connected without their rules. Connecting them again mends that.
    pub clients: Vec<Client>,
    /// Copilot CLI's servers were taken out, and Mews was not put in.
    pub copilot_is_empty: bool,
    /// Copies of clients' files, in the clear.
    pub backups: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImportStatus {
    /// It can be imported.
    New,
    Added,
    /// Mews has it already, under `name`.
    Present,
    /// Mews has it, and an import adds a client or a project to it, or changes its level or its scope.
    Outdated,
    Updated,
    /// A policy refuses it, or Mews cannot run it. `error` says which.
    Refused,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ServerImport {
    pub servers: Vec<ImportedServer>,
    pub files: Vec<ClientFile>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportedServer {
    /// Its name in Mews.
    pub name: String,
    pub status: ImportStatus,
    pub transport: Option<Transport>,
    /// The command line or URL, with no secret in it.
    pub target: String,
    /// False if its clients have it switched off.
    pub enabled: bool,
    /// The only clients that see it. Empty: all.
    pub clients: Vec<String>,
    /// The only projects in which it is seen. Empty: all.
    pub projects: Vec<String>,
    /// What its clients call it, if `name` was taken.
    pub alias: Option<String>,
    /// Duplicates are merged, so there may be several.
    pub found_in: Vec<FoundIn>,
    pub variables: Vec<UsedVariable>,
    /// The files that its values are taken from.
    pub reads: Vec<String>,
    /// Once added, its status as a server, such as `connected`.
    pub server_status: Option<String>,
    pub error: Option<String>,
    pub code: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FoundIn {
    pub client: Option<Client>,
    pub file: Option<String>,
    /// What it is called there.
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsedVariable {
    pub name: String,
    /// The server cannot start until this has a value, in `values` or in the environment of Mews.
    pub missing: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ClientFile {
    pub client: Option<Client>,
    pub path: Option<String>,
    pub servers: usize,
    /// Why it cannot be read.
    pub error: Option<String>,
}
