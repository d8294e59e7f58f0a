//! The HTTP side of Mews: the listener, its guards, the MCP endpoint, the bridge and the pages.

pub mod body;
mod connections;
pub mod cookies;
pub mod credentials;
pub mod error;
mod front;
mod guard;
mod mcp;
mod pages;
pub mod plain;
mod relay;
mod server;
mod stall;
mod upload;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use mews_admin::Admin;
use mews_gateway::Gateway;
use mews_moving::Moving;

pub use server::serve;

pub struct Api {
    pub gateway: Arc<Gateway>,
    pub admin: Admin,
    pub moving: Moving,
    /// Where a process on this machine reaches Mews, such as `http://127.0.0.1:7411`.
    pub local_url: String,
    /// The running binary, whose `stdio` command is the helper.
    pub helper: PathBuf,
    /// The outcome of the bridge's self-test, once it has run.
    pub bridge_test: OnceLock<Result<(), String>>,
    pub connections: Arc<connections::Connections>,
}

impl Api {
    pub async fn new(admin: Admin, address: SocketAddr, helper: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            gateway: admin.gateway.clone(),
            moving: Moving::start(&admin).await,
            admin,
            local_url: local_url(address),
            helper,
            bridge_test: OnceLock::new(),
            connections: Arc::default(),
        })
    }

    /// Where people and their clients reach Mews: `public_url`, or else the local address.
    pub fn url(&self) -> String {
        self.gateway.snapshot.config().public_url.as_ref().unwrap_or(&self.local_url).clone()
    }

    /// Where a person chooses the password with this token.
    pub fn set_up_url(&self, token: &str) -> String {
        format!("{}/setup?token={token}", self.url())
    }
}

/// Where a process on this machine reaches a Mews that listens on `address`.
pub fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}
