//! Loads, limits and runs WebAssembly components. Knows nothing of HTTP servers, SQL or the config file.
//!
//! An [`Engine`] compiles bytes into a [`Component`]. With settings that becomes a [`Plugin`], which owns warm
//! instances, or with grants a [`WasmServer`]. The [`Registry`] resolves every source of components into an immutable
//! [`PluginSet`], which the call path asks for verdicts.

mod bindings;
mod catalog;
mod component;
mod engine;
mod facts;
mod grants;
mod imports;
mod instance;
mod mask;
pub mod media;
mod plugin;
mod pool;
mod real_path;
mod registry;
mod schedule;
mod server;
mod set;
mod stats;
#[cfg(test)]
mod tests;
mod verdict;

pub use bindings::exports::mews::plugin::plugin::Capability;
pub use bindings::mews::plugin::catalog_types::{Entry, Input, Launch, LicenceClass, Process, Remote, Section, Target};
pub use catalog::CatalogEntry;
pub use component::{Component, Hook, LoadError, Manifest, World};
pub use engine::{Digest, Engine, MAX_COMPONENT_BYTES};
pub use facts::{CallFacts, CallerFacts, Places, RequestFacts, ServerFacts, ToolFacts};
pub use grants::Grants;
pub use instance::Fault;
pub use mask::{Findings, Masking};
pub use plugin::{Mode, Plugin, PluginOptions};
pub use real_path::real_path;
pub use registry::{Embedded, Inputs, Registry, Stored, read_component};
pub use server::{RequestError, WasmServer};
pub use set::{Exemptions, Origin, PluginSet, Slot};
pub use stats::Stats;
pub use verdict::{Judgement, Reason, Refusal, Verdict};
