//! MCP sessions and the call path: decide, forward, clear, record.
//!
//! - A request reaches a server only with a `Permit`, and a server's words reach a client only through an `Outlet`.
//! - A call reads one immutable snapshot. It waits for the database only for an approval or a run's ledger.
//! - Nothing here knows how a request arrived.

mod auth;
mod built_in;
mod call;
mod gateway;
mod health;
mod launch;
mod launcher;
mod masking;
mod mcp;
mod media;
mod notes;
mod notify;
mod outlet;
mod plugins;
mod readiness;
mod reconcile;
mod task_ids;
mod turns;
mod upkeep;
mod views;

pub use auth::Authenticator;
pub use gateway::{Gateway, LostRows, Setup};
pub use health::{ProbeFailure, Probes};
pub use launch::{admitted_folder, judge_launch, leave_data_folder, resolve};
pub use launcher::Launcher;
pub use masking::{MaskedText, try_mask};
pub use mcp::answering::{Answering, Step};
pub use mcp::listen::Unanswerable;
pub use media::{Media, MediaProvider, cap_setting, check_kind, default_setting};
pub use notes::{EXCERPT_CHARS, draft, rounded, scope};
pub use plugins::{Loaded, Loader, Plugins, declared_options, folder_error, refresh, registry_inputs};
pub use readiness::Readiness;
pub use reconcile::{Reconciler, SENIORITY};
pub use turns::{OpenedTurn, Turns};
pub use views::Views;
