//! `mews approvals`.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use futures_util::stream::{BoxStream, StreamExt};
use mews_contract::ApprovalInfo;
use serde_json::json;
use tokio::sync::mpsc;

use crate::client::{Answer, Client, Refusal, segment};
use crate::output::{self, Output, brief, indented, local_time, one_line, pretty, table};

const APPROVALS: &str = "approvals";
/// The most that the API lists at once.
const PAGE: usize = 1000;

#[derive(Args)]
pub struct Approvals {
    #[command(subcommand)]
    action: Option<Action>,
    /// Ask in this terminal about each pending approval, and each new one
    #[arg(long, short, conflicts_with = "status")]
    watch: bool,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// List the latest with this status instead of the pending ones
    #[arg(long, value_parser = ["pending", "approved", "rejected", "used", "released", "lapsed", "expired", "all"])]
    status: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List the pending approvals, as with no subcommand
    List,
    /// Show an approval with its whole arguments
    Show { id: String },
    /// Let the call run
    Approve {
        id: String,
        /// This call once, or the tool for the conversation or for good
        #[arg(long, default_value = "once", value_parser = ["once", "conversation", "always"])]
        scope: String,
    },
    /// Refuse the call
    Reject {
        id: String,
        /// What to tell the model
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl Approvals {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let agent = self.agent.as_deref();
        ensure!(!self.watch || matches!(self.action, None | Some(Action::List)), "--watch takes no subcommand");
        let (id, decision) = match &self.action {
            _ if self.watch => return watch(client, out, agent).await,
            None | Some(Action::List) => return list(client, out, agent, self.status.as_deref()).await,
            Some(Action::Show { id }) => {
                let answer = client.get(&path(id)).await?;
                return out.show(&answer, || Ok(in_full(&answer.part::<ApprovalInfo>("approval")?)));
            }
            Some(Action::Approve { id, scope }) => (id, Decision::Approve(scope)),
            Some(Action::Reject { id, reason }) => (id, Decision::Reject(reason.as_deref())),
        };
        decide(client, out, id, decision).await
    }
}

/// The tool and the reason stand after the arguments, which may be long enough to scroll the start away.
fn in_full(approval: &ApprovalInfo) -> String {
    let ApprovalInfo { id, status, agent, .. } = approval;
    let (arguments, at) = (pretty(approval.arguments.json()), local_time(approval.created_at));
    let (tool, reason) = (one_line(&approval.tool), one_line(&approval.reason));
    format!("{id} ({status}, {at})\n{}\n{agent} asks to call {tool} with the above.\n{reason}", indented(&arguments))
}

fn path(id: &str) -> String {
    format!("{APPROVALS}/{}", segment(id))
}

async fn page(client: &Client, agent: Option<&str>, status: Option<&str>) -> Result<Answer> {
    let limit = (status == Some("pending")).then(|| PAGE.to_string());
    client.query(APPROVALS, &[("status", status), ("agent", agent), ("limit", limit.as_deref())]).await
}

/// Newest first.
pub async fn pending(client: &Client, agent: Option<&str>) -> Result<Vec<ApprovalInfo>> {
    page(client, agent, Some("pending")).await?.part("approvals")
}

async fn list(client: &Client, out: Output, agent: Option<&str>, status: Option<&str>) -> Result<()> {
    let answer = page(client, agent, Some(status.unwrap_or("pending")).filter(|status| *status != "all")).await?;
    out.show(&answer, || {
        let approvals: Vec<ApprovalInfo> = answer.part("approvals")?;
        if approvals.is_empty() {
            return Ok(if status.is_none() { "Nothing waits for approval." } else { "No such approvals." }.into());
        }
        let rows = approvals.into_iter().rev().map(|approval| {
            let (at, arguments) = (local_time(approval.created_at), brief(approval.arguments.as_str(), 50));
            [approval.id, at, approval.status, approval.agent, approval.tool, arguments]
        });
        let table = table(["ID", "ASKED", "STATUS", "AGENT", "TOOL", "ARGUMENTS"], rows);
        Ok(table
            + "\n\n`mews approvals show ID` has the whole call and the reason; `approve ID` and `reject ID` decide.")
    })
}

#[derive(Clone, Copy)]
enum Decision<'a> {
    /// With its scope.
    Approve(&'a str),
    /// With its reason.
    Reject(Option<&'a str>),
}

async fn decide(client: &Client, out: Output, id: &str, decision: Decision<'_>) -> Result<()> {
    let answer = match decision {
        Decision::Approve(scope) => client.post(&format!("{}/approve", path(id)), &json!({"scope": scope})).await?,
        Decision::Reject(reason) => client.post(&format!("{}/reject", path(id)), &json!({"reason": reason})).await?,
    };
    out.show(&answer, || {
        let ApprovalInfo { agent, tool, .. } = answer.part("approval")?;
        let tool = one_line(&tool);
        Ok(match decision {
            Decision::Reject(_) => format!("Rejected {tool} for {agent}."),
            Decision::Approve("always") => format!("Approved {tool} for {agent}, from now on."),
            Decision::Approve("conversation") => format!("Approved {tool} for {agent}, for this conversation."),
            Decision::Approve(_) => format!("Approved {tool} for {agent}, once."),
        })
    })
}

async fn watch(client: &Client, out: Output, agent: Option<&str>) -> Result<()> {
    ensure!(!out.yes, "--yes does not answer approvals. To let a tool run unasked, see `mews agent permit`.");
    ensure!(output::can_ask(), "--watch needs a terminal. In a script, use `mews approvals --json` and `approve ID`.");
    let mut watch = Watch { client, out, events: client.events().await?, typed: typed_lines() };
    let mut skipped = HashSet::new();
    output::note("Watching for approvals. Ctrl-C stops.");
    loop {
        let pending = pending(client, agent).await?;
        skipped.retain(|id| pending.iter().any(|approval| approval.id == *id));
        let goes_on = match pending.iter().rfind(|approval| !skipped.contains(&approval.id)) {
            Some(oldest) => watch.ask(oldest, &mut skipped).await?,
            None => !matches!(watch.next().await?, Input::End),
        };
        if !goes_on {
            return Ok(());
        }
    }
}

struct Watch<'a> {
    client: &'a Client,
    out: Output,
    events: BoxStream<'a, Result<String>>,
    typed: mpsc::Receiver<String>,
}

enum Input {
    Line(String),
    /// Some approval may be new or closed.
    Change,
    End,
}

impl Watch<'_> {
    async fn next(&mut self) -> Result<Input> {
        loop {
            tokio::select! {
                line = self.typed.recv() => return Ok(line.map_or(Input::End, Input::Line)),
                kind = self.events.next() => if matches!(&*kind.context("Mews has stopped")??, "approval" | "change" | "lagged") {
                    return Ok(Input::Change);
                },
            }
        }
    }

    /// Whether the person goes on watching.
    async fn ask(&mut self, approval: &ApprovalInfo, skipped: &mut HashSet<String>) -> Result<bool> {
        output::note(format_args!("\n{}", in_full(approval)));
        let wider = if approval.widenable { "[c]onversation, [a]lways, " } else { "" };
        let decision = loop {
            // Before the question shows, or a quick answer would be dropped too.
            while self.typed.try_recv().is_ok() {}
            output::prompt(format_args!("Allow? [y]es once, {wider}[n]o, [s]kip, [q]uit:"));
            let answer = loop {
                match self.next().await? {
                    Input::Line(line) => break line.trim().to_lowercase(),
                    Input::End => return Ok(false),
                    Input::Change => {
                        let ApprovalInfo { status, .. } =
                            self.client.get(&path(&approval.id)).await?.part("approval")?;
                        if status != "pending" {
                            output::note(format_args!("\nNo longer pending: it is {status}."));
                            return Ok(true);
                        }
                    }
                }
            };
            match answer.as_str() {
                "y" | "yes" => break Decision::Approve("once"),
                "c" | "conversation" if approval.widenable => break Decision::Approve("conversation"),
                "a" | "always" if approval.widenable => break Decision::Approve("always"),
                "n" | "no" => break Decision::Reject(None),
                "s" | "skip" => {
                    skipped.insert(approval.id.clone());
                    return Ok(true);
                }
                "q" | "quit" => return Ok(false),
                _ => {}
            }
        };
        match decide(self.client, self.out, &approval.id, decision).await {
            Err(error) if Refusal::has_code(&error, "approval_not_pending") => output::note("No longer pending."),
            decided => decided?,
        }
        Ok(true)
    }
}

/// Reads on a thread of its own, so that a question can be withdrawn while it waits.
fn typed_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            // Lines that come faster than questions answer none.
            let _ = sender.try_send(line);
        }
    });
    receiver
}
