//! `mews login` and `mews logout`.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use mews_admin::sign_ins::TIME_TO_SIGN_IN;
use mews_contract::{ServerInfo, SignInInfo};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::path;
use crate::client::{Answer, Client, Refusal};
use crate::output::{self, Output, count};
use crate::servers::attention;
use crate::variable;

const POLL: Duration = Duration::from_millis(300);
/// How long a server may take to show as connected once it has its token.
const CONNECTING: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Holder {
    /// The server
    name: String,
    /// The agent whose sign-in it is, for a server with oauth.per_agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Args)]
pub struct Login {
    #[command(flatten)]
    holder: Holder,
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
}

/// For a sign-in that works, but not for every call.
pub fn scope_hint(sign_in: &SignInInfo, server: &str) -> Option<String> {
    let agent = sign_in.agent.as_ref().map(|agent| format!(" --agent {agent}")).unwrap_or_default();
    let scopes = output::brief(&sign_in.needed_scopes.join(" "), 80);
    (!scopes.is_empty()).then(|| format!("\n`mews login {server}{agent}` asks for scopes that calls lacked: {scopes}"))
}

impl Holder {
    /// `{server}`, and this sign-in as it shows there.
    async fn look(&self, client: &Client) -> Result<(Answer, SignInInfo)> {
        let answer = client.get(&path(&self.name)).await?;
        let sign_ins = answer.part::<ServerInfo>("server")?.sign_ins;
        Ok((answer, sign_ins.into_iter().find(|sign_in| sign_in.agent == self.agent).unwrap_or_default()))
    }

    /// Waits for the browser to come back to Mews.
    async fn by_callback(&self, client: &Client, before: &SignInInfo) -> Result<Answer> {
        let mut signed_in = None;
        loop {
            tokio::time::sleep(POLL).await;
            let (answer, now) = self.look(client).await?;
            if let Some(error) = now.error {
                bail!(error);
            }
            if now.signed_in_at.is_some() && now.signed_in_at != before.signed_in_at {
                let waited = signed_in.get_or_insert_with(tokio::time::Instant::now).elapsed();
                if answer.part::<ServerInfo>("server")?.status == "connected" || waited > CONNECTING {
                    return Ok(answer);
                }
            }
        }
    }

    pub async fn log_out(self, client: &Client, out: Output) -> Result<()> {
        let request = client.request(Method::DELETE, &format!("{}/oauth", path(&self.name)));
        let answer = client.answer(request.query(&[("agent", &self.agent)])).await?;
        out.show(&answer, || Ok(format!("Signed out of {}.", self.name)))
    }
}

impl Login {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let Self { holder, no_browser } = self;
        let (_, before) = holder.look(client).await?;
        let started =
            client.post(&format!("{}/oauth/start", path(&holder.name)), &json!({"agent": holder.agent})).await?;
        let url: String = started.part("url")?;
        output::note(format_args!(
            "Sign in to {} at:\n\n  {url}\n\nIf the browser ends on a page that does not load, paste that page's address here.",
            holder.name
        ));
        if !no_browser {
            open_in_browser(&url);
        }
        let answer = tokio::select! {
            answer = holder.by_callback(client, &before) => answer,
            Some(answer) = by_pasting(client) => answer,
            () = tokio::time::sleep(TIME_TO_SIGN_IN) => bail!("nobody signed in within {TIME_TO_SIGN_IN:?}"),
        }?;
        out.show(&answer, || {
            let server: ServerInfo = answer.part("server")?;
            let tools = count(server.tool_count, "tool");
            Ok(format!("Signed in to {}, which has {tools}.{}", server.name, attention(&server)))
        })
    }
}

/// `None` when the input ends. A slip of the hand is not the end of the sign-in.
async fn by_pasting(client: &Client) -> Option<Result<Answer>> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        let url = lines.next_line().await.ok()??;
        if url.trim().is_empty() {
            continue;
        }
        match client.post("mcp/oauth/finish", &json!({"url": url})).await {
            Err(error) if output::can_ask() && Refusal::has_code(&error, "invalid_input") => output::note(error),
            answer => return Some(answer.context("cannot finish with that address")),
        }
    }
}

/// The address has been printed, so a failure is not worth a word.
fn open_in_browser(url: &str) {
    let has_desktop = || variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY")).is_some();
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_desktop().then_some("xdg-open") };
    if let Some(program) = variable("BROWSER").or(opener.map(String::from)) {
        let mut command = tokio::process::Command::new(program);
        let _ = command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}
