//! Plugins for Mews. Implement [`Plugin`] and the trait of one world, then register the type with that world's macro.
//!
//! | World | Trait | Macro |
//! |---|---|---|
//! | policy | [`Policy`] | [`export_policy!`] |
//! | mask | [`mask::Mask`] | [`export_mask!`] |
//! | catalog | [`catalog::Catalog`] | [`export_catalog!`] |
//! | catalog, with media providers | [`media::MediaMapping`] | [`export_media_catalog!`] |
//! | server | [`server::McpServer`] | [`export_server!`] |
//!
//! Everything but a server's files and HTTP also runs natively, so `cargo test` needs no Wasm:
//!
//! ```
//! use mews_sdk::{Call, Message, NoSettings, Plugin, Policy, Reason, Tool, Verdict};
//!
//! const UNATTENDED: Message = Message::new("unattended", "{tool} needs a person watching.")
//!     .translated(&[("fr", "{tool} exige la présence d’une personne.")]);
//!
//! struct Watched;
//!
//! impl Plugin for Watched {
//!     type Settings = NoSettings;
//!
//!     fn new(_: NoSettings) -> Result<Self, Reason> {
//!         Ok(Self)
//!     }
//! }
//!
//! impl Policy for Watched {
//!     fn judge_call(&self, call: &Call) -> Verdict {
//!         if call.attended() { Verdict::Allow } else { Verdict::Deny(UNATTENDED.with(&[("tool", call.tool().id())])) }
//!     }
//! }
//!
//! mews_sdk::export_policy!(Watched);
//!
//! let call = Call::default().with_tool(Tool::default().with_id("deploy"));
//! let Verdict::Deny(reason) = Watched::from_settings("{}").unwrap().judge_call(&call) else { panic!() };
//! assert_eq!(reason.message, "deploy needs a person watching.");
//! ```

#[doc(hidden)]
pub mod bindings;
pub mod catalog;
mod facts;
pub mod host;
pub mod json;
pub mod mask;
pub mod media;
#[doc(hidden)]
pub mod plugin;
mod policy;
#[cfg(not(target_arch = "wasm32"))]
mod real_path;
mod reason;
pub mod server;

pub use facts::{Call, Request, Server, Tool};
pub use plugin::{Capability, NoSettings, Plugin};
pub use policy::{Hook, Policy, Verdict};
pub use reason::{Message, Reason};
