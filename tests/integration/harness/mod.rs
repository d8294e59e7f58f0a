//! What the end-to-end tests share: Mews as a process, servers to put behind it and a client to put in front.

mod client;
mod collector;
mod exchange;
mod matching;
mod mews;
mod nginx;
mod operating;
mod pages;
#[path = "../../../host/store/tests/store/postgres.rs"]
mod postgres;
mod process;
mod replicas;
mod rest;
mod servers;
mod walk;

use std::time::Duration;

pub use client::{Client, ERAS, LEGACY, MODERN, json_of, text_of};
pub use collector::Collector;
pub use exchange::Exchange;
pub use matching::{assert_like, mismatch};
pub use mews::{ADMIN_TOKEN, AGENT, Mews, token_of};
pub use nginx::Nginx;
pub use operating::{BRIDGE, CALL_ROUTE, Turn, approval_of, outcome_of};
pub use pages::{Block, Page};
pub use postgres::Postgres;
pub use process::{Finished, Process, command, is_running, repository, run, run_within, third_party};
pub use replicas::{SECRET_KEY, launch_together, replicas};
pub use rest::{Reply, Rest, http};
pub use servers::{Remote, allowed, awkward, fixture, npm_server, python_server};
pub use walk::files_under;

/// The longest that anything is waited for. Generous, since tests must pass on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Awaits `work`, and fails the test if it hangs.
pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    patiently(what, async {
        loop {
            match probe().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}

/// Polls until `condition` holds.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually(what, async || condition().await.then_some(())).await
}
