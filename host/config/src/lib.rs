//! The configuration of Mews: the file, the servers and agents that it or the REST API declares, and their variables.
//!
//! A [`ServerConfig`] is a server as it was written. [`ServerConfig::resolve`] checks it and gives the
//! [`ResolvedServer`] that can be started, so a fault in one server never stops another.

mod agent;
mod browsers;
mod call_limits;
mod catalog;
mod document;
mod error;
mod folders;
mod git;
mod load;
mod names;
mod oauth;
mod pattern;
mod resolve;
mod resolved;
mod schema;
mod scope;
mod secrets;
mod server;
mod settings;
mod units;
mod update;
mod variables;
mod watch;

pub use agent::{AgentConfig, ToolMode};
pub use call_limits::CallLimits;
pub use catalog::{Catalog, CatalogSource};
pub use document::{read_yaml, snake_case};
pub use error::{InputError, LoadError, Position, ResolveError};
pub use folders::{default_config_file, default_data_folder};
pub use git::{Checkout, GIT_SCHEMES};
pub use load::ConfigFile;
pub use names::{NameError, validate_name};
pub use oauth::{GrantType, OAuth};
pub use pattern::{MAX_TOOL_ID_LENGTH, ToolName, ToolPattern, glob, is_id_char};
pub use resolved::{Reach, Remote, ResolvedGrants, ResolvedSandbox, ResolvedServer, Stdio, Wasm};
pub use schema::json_schema;
pub use secrets::{HIDDEN, is_secret, is_secret_name, secrets_in, shown as without_secrets};
pub use server::{Grants, Isolation, Permission, Sandbox, ServerConfig, Start, Timeouts, Tls, Transport};
pub use settings::Shutdown;
pub use settings::{
    AgentLoop, Approvals, Audit, Config, KeySource, Limits, Memory, PluginConfig, PluginMode, Secrets, Security,
};
pub use units::Interval;
pub use variables::{OWN_SECRET_VARIABLES, Variables, is_variable_name, literal};
pub use watch::Watcher;
