//! OAuth 2.1 to remote servers.
//!
//! - The database holds every sign-in. What a call reads is a copy, which only [`SignIns::reload`] replaces: so a token is
//!   saved, and among the secrets that are removed, before it is first sent.
//! - A sign-in is for one URL, and is never sent to another.
//! - Every address that a server names is reached through [`Web`], which decides whether it may be.

mod client;
mod credentials;
mod discovery;
mod grant;
mod issuer;
mod machine;
mod need;
mod providers;
mod refresh;
mod sign_ins;
mod stored;
mod web;

pub use client::described;
pub use client::metadata;
pub use credentials::Credentials;
pub use discovery::{Authorization, AuthorizationServer, sign_in_failed};
pub use grant::Grant;
pub use sign_ins::SignIns;
pub use stored::{CALLBACK_PATH, CLIENT_DOCUMENT_PATH, EVERY_AGENT, decoded, encoded};
pub use web::Web;
