//! `mews stdio`: lets a client that only launches processes talk to a running Mews.
//!
//! Each line of standard input is posted unchanged to the MCP endpoint, and each message that comes back is a line of
//! standard output.

mod connection;
mod endpoint;
mod link;
mod parsed;
mod pipes;
mod relay;
mod session;
mod startup;
#[cfg(test)]
mod tests;

use std::{env, io};

use futures_util::future::LocalBoxFuture;
use tokio::signal::unix::{SignalKind, signal};

pub use connection::{connect_fault, http_client, project_header};
use endpoint::Endpoint;
use startup::StartService;

/// Relays until standard input closes, to all of Mews or to the one `server`. A single-threaded runtime suits it best.
///
/// It is boxed so that it is compiled with this crate's optimisation, and not with the caller's.
pub fn run(server: Option<&str>, start_service: StartService) -> LocalBoxFuture<'_, anyhow::Result<()>> {
    Box::pin(serve(server, start_service))
}

async fn serve(server: Option<&str>, start_service: StartService) -> anyhow::Result<()> {
    let variable = |name: &str| env::var(name).ok();
    let endpoint = Endpoint::new(variable, server, env::current_dir().ok().as_deref(), start_service)?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    relay::run(endpoint, io::stdin(), io::stdout(), stop).await;
    Ok(())
}
