//! What the addresses and the stored rows of a sign-in have in common.

use mews_store::Secret;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Where an authorization server sends the browser back to.
pub const CALLBACK_PATH: &str = "/api/v1/mcp/oauth/callback";
pub const CLIENT_DOCUMENT_PATH: &str = "/api/v1/mcp/oauth/client.json";

/// In place of an agent's name, for the sign-in that serves them all.
pub const EVERY_AGENT: &str = "";

pub fn encoded(content: &impl Serialize) -> Secret {
    serde_json::json!(content).to_string().into()
}

pub fn decoded<T: DeserializeOwned>(content: &Secret) -> Option<T> {
    serde_json::from_str(&content.0).ok()
}
