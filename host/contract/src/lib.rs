//! What the API says: its types and its errors. The API, the web UI and the CLI all take them from here.

mod activity;
mod agents;
mod approvals;
mod calls;
mod catalog;
mod clients;
mod error;
mod export;
mod hosts;
mod media;
mod memory;
mod messages;
mod plugins;
mod servers;
mod status;
mod text;
mod turns;

pub use activity::{CallInfo, ChangeInfo, raw_json};
pub use agents::{AgentInfo, AgentTool};
pub use approvals::{ApprovalInfo, GrantInfo};
pub use calls::{Outcome, UNKNOWN_TOOL};
pub use catalog::{EntryInfo, InputInfo};
pub use clients::{
    ClientFile, ClientInfo, Connected, Difference, FileWithKeys, FoundIn, ImportStatus, ImportedServer, Outdated,
    ServerImport, Snippet, UsedVariable,
};
pub use error::{Error, ErrorKind, Result};
pub use export::{Exception, Export, Variable};
pub use hosts::{Host, OwnTools};
pub use media::{BalanceInfo, JobInfo};
pub use memory::{Conflict, ImportInfo, NoteInfo};
pub use messages::{LANGUAGES, Messages, grouped};
pub use plugins::{Candidate, ChangeGroup, ChangedCall, NotReplayable, PluginInfo, Replay, VerdictChange, VersionInfo};
pub use servers::{JsonObject, LastTest, LeftOut, ServerInfo, SignInInfo, ToolInfo};
pub use status::{BridgeTest, Status, Unready};
pub use text::visible;
pub use turns::{RunInfo, TurnInput};
