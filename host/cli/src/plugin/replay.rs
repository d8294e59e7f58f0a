//! `mews plugin replay`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use mews_contract::{ChangeGroup, ChangedCall, NotReplayable, Replay as Report, VerdictChange};
use reqwest::Method;
use serde::Serialize;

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

impl Replay {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        let request = client.request(Method::POST, "plugin-candidates/replay").query(&self);
        let answer = client.answer(request.json(&self.source.upload().await?)).await?;
        let report: Report = answer.read()?;
        let finished = !report.stopped_early;
        out.show(&answer, || Ok(describe_replay(report)))?;
        Ok(exit_code(finished))
    }
}

fn describe_replay(report: Report) -> String {
    let (mut parts, verdicts) = (Vec::new(), |change: &VerdictChange| format!("{} → {}", change.from, change.to));
    if !report.changes.is_empty() {
        let row = |ChangedCall { at, agent, change, reason, .. }| {
            [local_time(at), agent, change.tool.to_string(), verdicts(&change), brief(&reason, 80)]
        };
        parts.push(table(["TIME", "AGENT", "TOOL", "VERDICT", "REASON"], report.changes.into_iter().map(row)));
    }
    if !report.groups.is_empty() {
        let row = |ChangeGroup { change, calls }| {
            [calls.to_string(), change.tool.to_string(), verdicts(&change), change.code]
        };
        parts.push(table(["CALLS", "TOOL", "VERDICT", "CODE"], report.groups.into_iter().map(row)));
    }
    let mut summary = match report.replayed {
        0 => "No call was replayed, so this says nothing of the policy.".to_owned(),
        calls => format!("{} would change among {}.", count(report.changed, "verdict"), count(calls, "call")),
    };
    let NotReplayable { cut, altered, unknown_tool } = report.not_replayable;
    for (calls, why) in [
        (cut, "the arguments were too long to record"),
        (altered, "a secret was removed from the arguments"),
        (unknown_tool, "no running server offers the tool"),
    ] {
        if calls > 0 {
            summary += &format!("\n{} could not be replayed: {why}.", count(calls, "call"));
        }
    }
    if report.stopped_early {
        summary += "\nThe replay stopped early, because a policy kept failing.";
    }
    parts.push(summary);
    parts.join("\n\n")
}
