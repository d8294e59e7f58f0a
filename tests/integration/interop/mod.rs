//! The servers, networks and providers that people have. `tests/fixture/awkward.mjs` has the servers' faults.

mod databases;
mod differential;
mod network;
mod providers;
mod servers;
mod skills;

use serde_json::{Value, json};

use crate::harness::*;

const WORKS: &str = "it works";

fn entry(site: &Remote, fault: &str) -> Value {
    allowed(json!({ "url": format!("{}/{fault}/mcp", site.url) }), json!({}))
}

/// What the server's `echo` says, or why it did not run.
async fn echo(mews: &Mews, server: &str) -> String {
    let call = json!({ "name": format!("mcp_{server}_echo"), "arguments": {} });
    mews.rest_as(AGENT).post(CALL_ROUTE, call).await.text
}

async fn assert_works(mews: &Mews, server: &str) {
    let said = echo(mews, server).await;
    assert!(said.contains(WORKS), "{server}: {said}");
}
