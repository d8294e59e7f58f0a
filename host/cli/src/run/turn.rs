//! A turn that lasts exactly as long as `mews run`, however that ends.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use mews_proxy::http_client;
use mews_wire::headers::BRIDGE_PATH;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use crate::Place;
use crate::client::{Client, segment};

/// Well within the two hours after which an unused secret dies.
const KEEP_ALIVE: Duration = Duration::from_secs(20 * 60);
/// How many seconds the watcher waits for a Mews that is restarting.
const ATTEMPTS: u32 = 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    id: String,
    pub secret: String,
    pub mcp_url: String,
    pub tools: Vec<Value>,
    pub prompt_hint: Option<String>,
}

pub struct Turn {
    client: Client,
    pub opened: Opened,
}

impl Turn {
    pub async fn open(client: Client, binding: &Value) -> Result<Self> {
        Ok(Self { opened: client.post("turns", binding).await?.read()?, client })
    }

    pub fn bridge_url(&self) -> String {
        let url = &self.opened.mcp_url;
        format!("{}{BRIDGE_PATH}", url.strip_suffix("/mcp").unwrap_or(url))
    }

    /// Does `work`, and ends the turn. If this process dies first, the watcher does, and removes `temporary`.
    pub async fn during(
        &self,
        place: &Place,
        temporary: &Path,
        work: impl Future<Output = Result<ExitCode>>,
    ) -> Result<ExitCode> {
        let (outcome, watcher) = match self.start_watcher(place, temporary) {
            Ok(watcher) => tokio::select! {
                outcome = work => (outcome, Some(watcher)),
                never = self.keep_alive() => match never {},
            },
            Err(error) => (Err(error), None),
        };
        let has_succeeded = outcome.as_ref().is_ok_and(|code| *code == ExitCode::SUCCESS);
        if let Err(error) = end(&self.client, &self.opened.id, if has_succeeded { "completed" } else { "failed" }).await
        {
            eprintln!("warning: the turn {} has not ended yet: {error:#}", self.opened.id);
        } else if let Some(mut watcher) = watcher {
            // A watcher that has gone needs no dismissal.
            let _ = watcher.stdin.as_mut().map(|input| input.write_all(b"ended"));
            let _ = watcher.wait();
        }
        outcome
    }

    fn start_watcher(&self, place: &Place, temporary: &Path) -> Result<Child> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--listen", self.client.url(), "--data"]).arg(place.data_folder()?);
        command.args(["watch-turn", &self.opened.id]).arg(temporary);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        command.spawn().context("cannot start the process that ends the turn")
    }

    /// A person may leave a CLI open overnight.
    async fn keep_alive(&self) -> Infallible {
        loop {
            sleep(KEEP_ALIVE).await;
            // A miss is made up for by the next try.
            let _ = self.use_secret().await;
        }
    }

    async fn use_secret(&self) -> Result<()> {
        let url = format!("{}/tools/list", self.bridge_url()).parse()?;
        let list = http_client(&url, HeaderMap::new())?.get(url).timeout(KEEP_ALIVE);
        list.header(mews_wire::headers::BRIDGE_SECRET, &self.opened.secret).send().await?;
        Ok(())
    }
}

async fn end(client: &Client, id: &str, outcome: &str) -> Result<()> {
    client.delete(&format!("turns/{}?outcome={outcome}", segment(id))).await.map(drop)
}

/// The watcher. Its input is a pipe from `mews run`, which the kernel closes even after `kill -9`.
pub async fn watch(place: &Place, id: &str, temporary: &Path) -> Result<()> {
    mews_upstream::reaper::outlast_signals();
    if !io::read_to_string(io::stdin())?.is_empty() {
        return Ok(());
    }
    let client = Client::find(place)?;
    for _ in 0..ATTEMPTS {
        if end(&client, id, "abandoned").await.is_ok() {
            break;
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(std::fs::remove_dir_all(temporary)?)
}
