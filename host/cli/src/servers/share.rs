//! `mews share`, and the words for who sees a server.

use anyhow::{Result, anyhow};
use clap::Args;
use mews_clients::Client as KnownClient;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::client::Client;
use crate::output::{Output, one_line};

#[derive(Args)]
pub struct Share {
    server: String,
    /// The clients to add, such as `codex` [default: all, now and later]
    #[arg(value_name = "CLIENT", value_parser = client_id)]
    clients: Vec<String>,
}

/// The keys of a server that say who sees it.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Scope {
    projects: Vec<String>,
    clients: Vec<String>,
    alias: Option<String>,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    etag: String,
    #[serde(flatten)]
    scope: Scope,
}

fn client_id(given: &str) -> Result<String> {
    let ids = KnownClient::ALL.map(KnownClient::id);
    let known = ids.iter().find(|id| id.eq_ignore_ascii_case(given));
    known.map(ToString::to_string).ok_or_else(|| anyhow!("the clients are {}", ids.join(", ")))
}

impl Scope {
    /// Such as `codex, in /code/shop, as sqlite`.
    pub fn describe(&self) -> String {
        let clients = if self.clients.is_empty() { "all clients".into() } else { self.clients.join(", ") };
        let projects = (!self.projects.is_empty()).then(|| format!(", in {}", self.projects.join(" and ")));
        let alias = self.alias.as_ref().map(|alias| format!(", as {alias}"));
        [Some(clients), projects, alias].into_iter().flatten().collect()
    }
}

impl Share {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let path = super::path(&self.server);
        let mut answer = client.get(&path).await?;
        let Server { etag, scope, .. } = answer.part("server")?;
        let mut clients = if self.clients.is_empty() { Vec::new() } else { scope.clients.clone() };
        // An empty list already means every client.
        for id in self.clients.into_iter().filter(|_| !scope.clients.is_empty()) {
            if !clients.iter().any(|listed| listed.eq_ignore_ascii_case(&id)) {
                clients.push(id);
            }
        }
        if clients != scope.clients {
            answer = client.edit(Method::PUT, &path, &etag, &json!({"clients": clients})).await?;
        }
        let Server { name, scope, .. } = answer.part("server")?;
        out.show(&answer, || Ok(format!("{name} is seen by {}.", one_line(&scope.describe()))))
    }
}
