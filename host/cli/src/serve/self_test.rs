//! Runs the real helper against this Mews, so that a broken bridge shows at start and not in someone's turn.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use mews_endpoints::Api;
use mews_wire::headers::BRIDGE_PATH;
use mews_wire::{Message, Reply, Response, Revision, Rules, method};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn run(api: Arc<Api>) {
    let tested =
        api.gateway.turns.with_probe_turn(|secret| tokio::time::timeout(PATIENCE, list_tools(&api, secret))).await;
    let outcome = tested
        .with_context(|| format!("no answer in time; check that this machine can reach {}", api.local_url))
        .flatten();
    let outcome = outcome.map_err(|error| format!("{error:#}"));
    match &outcome {
        Ok(()) => tracing::info!("CLI tool bridge self-test passed"),
        Err(reason) => tracing::warn!("CLI tool bridge self-test failed: {reason}"),
    }
    let _ = api.bridge_test.set(outcome);
}

async fn list_tools(api: &Api, secret: String) -> Result<()> {
    let mut helper = Command::new(&api.helper)
        .arg("stdio")
        .env("MEWS_BRIDGE_URL", format!("{}{BRIDGE_PATH}", api.local_url))
        .env("MEWS_BRIDGE_SECRET", secret)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| {
            format!("helper not found at {}; restart Mews from where it is installed", api.helper.display())
        })?;
    let (mut input, output) = helper.stdin.take().zip(helper.stdout.take()).context("the helper has no pipes")?;
    let mut lines = BufReader::new(output).lines();

    let hello = json!({"protocolVersion": Revision::LATEST_LEGACY, "capabilities": {}, "clientInfo": {"name": "mews-self-test", "version": "1"}});
    for (id, method, params) in [(1, method::INITIALIZE, hello), (2, method::LIST_TOOLS, json!({}))] {
        input
            .write_all(
                format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).as_bytes(),
            )
            .await?;
        let line = lines.next_line().await?.context("the helper ended without an answer; reinstall Mews")?;
        match Message::parse(line, Rules::ANY)? {
            Message::Response(Response { reply: Reply::Result(_), .. }) => {}
            Message::Response(Response { reply, .. }) => bail!(
                "{}; if Mews listens on another address than loopback, add it to security.bridge_networks",
                reply.payload().string("message").unwrap_or_default().trim_end_matches('.')
            ),
            _ => bail!("the helper answered `{method}` with something else; reinstall Mews"),
        }
    }
    drop(input);
    helper.wait().await?;
    Ok(())
}
