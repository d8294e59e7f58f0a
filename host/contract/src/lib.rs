//! What the API says: its types and its errors. The API, the web UI and the CLI all take them from here.

mod calls;
mod error;
mod hosts;
mod media;
mod text;
mod turns;

pub use calls::{Outcome, UNKNOWN_TOOL};
pub use error::{Error, ErrorKind, LANGUAGES, Result};
pub use hosts::{Host, OwnTools};
pub use media::{BalanceInfo, JobInfo};
pub use text::visible;
pub use turns::{RunInfo, TurnInput};
