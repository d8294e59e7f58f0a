//! `mews share`, and the words for who sees a server.

use anyhow::{Result, anyhow};
use clap::Args;
use mews_clients::Client as KnownClient;
use mews_contract::ServerInfo;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::Client;
use crate::output::{Output, one_line};

pub const EVERYONE: &str = "all clients";

#[derive(Args)]
pub struct Share {
    server: String,
    /// The clients to add, such as `codex` [default: all, now and later]
    #[arg(value_name = "CLIENT", value_parser = client_id)]
    clients: Vec<String>,
}

fn client_id(given: &str) -> Result<String> {
    let ids = KnownClient::ALL.map(KnownClient::id);
    let known = ids.iter().find(|id| id.eq_ignore_ascii_case(given));
    known.map(ToString::to_string).ok_or_else(|| anyhow!("the clients are {}", ids.join(", ")))
}

/// Such as `codex, in /code/shop, as sqlite`.
pub fn scope(server: &ServerInfo) -> String {
    let (clients, projects) = (listed(server, "clients"), listed(server, "projects"));
    let clients = if clients.is_empty() { EVERYONE.into() } else { clients.join(", ") };
    let projects = (!projects.is_empty()).then(|| format!(", in {}", projects.join(" and ")));
    let alias = server.config.get("alias").and_then(Value::as_str).map(|alias| format!(", as {alias}"));
    [Some(clients), projects, alias].into_iter().flatten().collect()
}

fn listed(server: &ServerInfo, key: &str) -> Vec<String> {
    server.config.get(key).and_then(|list| Deserialize::deserialize(list).ok()).unwrap_or_default()
}

impl Share {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let path = super::path(&self.server);
        let mut answer = client.get(&path).await?;
        let server = answer.part("server")?;
        let (before, etag) = (listed(&server, "clients"), server.etag);
        let mut clients = if self.clients.is_empty() { Vec::new() } else { before.clone() };
        // An empty list already means every client.
        for id in self.clients.into_iter().filter(|_| !before.is_empty()) {
            if !clients.iter().any(|listed| listed.eq_ignore_ascii_case(&id)) {
                clients.push(id);
            }
        }
        if clients != before {
            answer = client.edit(Method::PUT, &path, &etag, &json!({"clients": clients})).await?;
        }
        let server: ServerInfo = answer.part("server")?;
        out.show(&answer, || Ok(format!("{} is seen by {}.", server.name, one_line(&scope(&server)))))
    }
}
