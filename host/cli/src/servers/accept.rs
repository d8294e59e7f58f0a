//! `mews accept`.

use std::time::Duration;

use anyhow::Result;
use mews_contract::ToolInfo;
use serde_json::json;
use similar::TextDiff;

use super::{path, tools_of};
use crate::client::Client;
use crate::output::{self, Output, count, indented, one_line, pretty};

/// Past this, a diff is coarser but still true.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

pub async fn run(client: &Client, out: Output, server: &str, only: Option<&str>) -> Result<()> {
    let mut tools: Vec<ToolInfo> = tools_of(client, server).await?.part("tools")?;
    tools.retain(|tool| tool.changed || tool.hidden.is_some());
    tools.retain(|tool| only.is_none_or(|only| tool.id == only || tool.name == only));
    for tool in &tools {
        // Beside the question, wherever the output goes.
        output::note(review(tool));
    }
    if !tools.is_empty() {
        out.confirm(format_args!("Accept {} as shown?", count(tools.len(), "definition")))?;
    }
    let digests: Vec<_> = tools.iter().map(|tool| &tool.digest).collect();
    let answer = client.post(&format!("{}/accept", path(server)), &json!({"tool": only, "digests": digests})).await?;
    let accepted: usize = answer.part("accepted")?;
    out.show(&answer, || match accepted {
        0 if tools.is_empty() => Ok("Nothing waits to be accepted.".into()),
        _ => Ok(format!("Accepted {}.", count(accepted, "definition"))),
    })?;
    anyhow::ensure!(accepted >= tools.len(), "a definition changed during the review. Run this again to see it.");
    Ok(())
}

fn review(tool: &ToolInfo) -> String {
    let id = one_line(&tool.id);
    let now = pretty(tool.definition.json()) + "\n";
    let (heading, body) = match (&tool.hidden, &tool.accepted_definition) {
        (Some(reason), _) => (format!("{id} is hidden: {}", one_line(reason)), now),
        (None, None) => (format!("{id} is new:"), now),
        (None, Some(before)) => {
            let before = pretty(before.json()) + "\n";
            let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&before, &now);
            (format!("{id} has changed:"), diff.unified_diff().to_string())
        }
    };
    format!("{heading}\n{}\n", indented(&body))
}
