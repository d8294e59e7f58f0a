//! One request in, a verdict out: scope, ledger, policies, limits, permission and approval.

mod approvals;
mod attempt;
mod consent;
mod folders;
mod judge;
mod ledger;
mod permit;
mod record;
mod roots;
mod stop;

pub use approvals::{Approvals, Details, approval_info};
pub use attempt::{Attempt, Target};
pub use consent::{Asking, Consents};
pub use folders::check_cli;
pub use judge::request_readings;
pub use permit::{Decider, Permit};
pub use record::{Auditor, CALL_TOOL, REACH_SERVERS, Record};
pub use roots::Roots;
pub use stop::{Stop, StopReason};
