//! Any client with any server: what passes through Mews, and what Mews translates between the eras.

mod bytes;
mod faults;
mod final_answers;
mod isolation;
mod names;
mod notifications;
mod questions;
mod sessions;
mod tasks;

use serde_json::{Value, json};

use crate::harness::*;

/// Each kind of server: its name, its revision, and its flags if it is remote.
const KINDS: [(&str, &str, Option<&[&str]>); 6] = [
    ("old-pipe", LEGACY, None),
    ("new-pipe", MODERN, None),
    ("old-http", LEGACY, Some(&[])),
    ("new-http", MODERN, Some(&[])),
    ("old-events", "2025-06-18", Some(&["--reply", "sse", "--crlf"])),
    ("oldest-sse", "2024-11-05", Some(&["--transport", "sse"])),
];

/// Mews before a fixture of each kind, with the agents [`AGENT`] and `other`.
struct Farm {
    mews: Mews,
    _remotes: Vec<Remote>,
}

impl Farm {
    async fn start(flags: &[&str]) -> Self {
        Self::with_plugins(flags, json!({})).await
    }

    async fn with_plugins(flags: &[&str], plugins: Value) -> Self {
        let (mut servers, mut remotes) = (json!({}), Vec::new());
        for (name, revision, remote) in KINDS {
            let flags = [&["--revision", revision], remote.unwrap_or_default(), flags].concat();
            servers[name] = if remote.is_some() {
                remotes.push(Remote::fixture(&flags).await);
                remotes.last().unwrap().entry()
            } else {
                fixture(&flags)
            };
        }
        let agents = json!({ AGENT: { "attended": true }, "other": {} });
        Self {
            mews: Mews::start(json!({ "mcp_servers": servers, "agents": agents, "plugins": plugins })).await,
            _remotes: remotes,
        }
    }
}

/// A client's era, a server's name and that server's revision.
fn pairings() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let all = ERAS.into_iter().flat_map(|era| KINDS.map(|(server, revision, _)| (era, server, revision)));
    all.inspect(|(era, server, _)| println!("a {era} client with {server}"))
}

fn call_of(server: &str, tool: &str, arguments: Value) -> Value {
    json!({ "name": format!("mcp_{server}_{tool}"), "arguments": arguments })
}

async fn call(client: &Client, server: &str, tool: &str, arguments: Value) -> Value {
    client.result("tools/call", call_of(server, tool, arguments)).await
}

/// How often the fixture has counted `event`.
async fn counted(client: &Client, server: &str, event: &str) -> u64 {
    json_of(&call(client, server, "stats", json!({})).await)[event].as_u64().unwrap_or(0)
}

/// A call that has reached its server and runs until `path` exists, with its request.
async fn waiting_call(client: &Client, server: &str, path: &std::path::Path) -> (Exchange, Value) {
    let mut params = call_of(server, "wait", json!({ "path": path }));
    params["_meta"] = json!({ "progressToken": "waiting" });
    let request = client.envelope("tools/call", params);
    let mut exchange = client.send(&request).await;
    assert_eq!(exchange.next().await["method"], "notifications/progress");
    (exchange, request)
}

/// The response that ends an exchange.
async fn response_of(exchange: Exchange) -> Value {
    serde_json::from_str(&exchange.last_raw().await).unwrap()
}

fn file_uri(path: &str) -> Value {
    json!({ "uri": format!("file://{path}") })
}

/// A client whose only root is `folder`.
async fn rooted(mews: &Mews, era: &str, folder: &str) -> Client {
    let roots = json!({ "roots": [file_uri(folder)] });
    mews.client_as(AGENT, era).answering(move |_| roots.clone()).connect().await
}
