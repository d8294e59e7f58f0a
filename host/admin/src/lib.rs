//! What operators see and change. Each change is committed, recorded, and in effect when its method returns.

pub mod activity;
mod admin;
pub mod agents;
pub mod approvals;
pub mod catalog;
pub mod changes;
pub mod client_records;
pub mod config_file;
pub mod connections;
pub mod edits;
pub mod etag;
pub mod export;
pub mod input;
pub mod login;
pub mod maintenance;
pub mod media;
pub mod memory;
pub mod metrics;
pub mod plugins;
pub mod references;
pub mod schema;
pub mod servers;
pub mod settings;
pub mod sign_ins;
mod start_error;
pub mod unmatched;

pub use admin::{Admin, Options, key_source};
