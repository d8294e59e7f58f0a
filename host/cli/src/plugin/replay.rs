//! `mews plugin replay`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::client::Client;
use crate::output::{Output, brief, count, exit_code, local_time, table};

#[derive(Args, Serialize)]
pub struct Replay {
    #[command(flatten)]
    #[serde(skip)]
    source: Source,
    /// Only this agent's calls
    #[arg(long)]
    agent: Option<String>,
    /// Only calls to this server
    #[arg(long)]
    server: Option<String>,
    /// How many changed calls to list; all are counted
    #[arg(long, default_value_t = 20)]
    limit: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    replayed: usize,
    changed: usize,
    not_replayable: NotReplayable,
    stopped_early: bool,
    groups: Vec<Group>,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NotReplayable {
    cut: usize,
    altered: usize,
    unknown_tool: usize,
}

#[derive(Deserialize)]
struct Group {
    tool: String,
    from: String,
    to: String,
    code: String,
    calls: usize,
}

#[derive(Deserialize)]
struct Change {
    at: Timestamp,
    agent: String,
    tool: String,
    from: String,
    to: String,
    reason: String,
}

impl Replay {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        let request = client.request(Method::POST, "plugin-candidates/replay").query(&self);
        let answer = client.answer(request.json(&self.source.upload().await?)).await?;
        let report: Report = answer.read()?;
        let finished = !report.stopped_early;
        out.show(&answer, || Ok(report.describe()))?;
        Ok(exit_code(finished))
    }
}

impl Report {
    fn describe(self) -> String {
        let mut parts = Vec::new();
        if !self.changes.is_empty() {
            let row = |it: Change| {
                [local_time(it.at), it.agent, it.tool, format!("{} → {}", it.from, it.to), brief(&it.reason, 80)]
            };
            parts.push(table(["TIME", "AGENT", "TOOL", "VERDICT", "REASON"], self.changes.into_iter().map(row)));
        }
        if !self.groups.is_empty() {
            let row = |it: Group| [it.calls.to_string(), it.tool, format!("{} → {}", it.from, it.to), it.code];
            parts.push(table(["CALLS", "TOOL", "VERDICT", "CODE"], self.groups.into_iter().map(row)));
        }
        let mut summary = match self.replayed {
            0 => "No call was replayed, so this says nothing of the policy.".to_owned(),
            calls => format!("{} would change among {}.", count(self.changed, "verdict"), count(calls, "call")),
        };
        let NotReplayable { cut, altered, unknown_tool } = self.not_replayable;
        for (calls, why) in [
            (cut, "the arguments were too long to record"),
            (altered, "a secret was removed from the arguments"),
            (unknown_tool, "no running server offers the tool"),
        ] {
            if calls > 0 {
                summary += &format!("\n{} could not be replayed: {why}.", count(calls, "call"));
            }
        }
        if self.stopped_early {
            summary += "\nThe replay stopped early, because a policy kept failing.";
        }
        parts.push(summary);
        parts.join("\n\n")
    }
}
