//! `mews activity`.

use anyhow::{Context, Result};
use clap::Args;
use futures_util::StreamExt;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use mews_contract::{CallInfo, ChangeInfo};
use mews_wire::{Object, Raw};
use reqwest::Method;
use serde::Serialize;

use crate::client::{Answer, Client, decode};
use crate::output::{self, Output, brief, local_time, one_line, table};

/// The most that the API lists at once.
const PAGE: usize = 1000;
/// The most rows that are held at once. An export has no limit.
const MAX_ROWS: usize = 10_000;

#[derive(Args)]
pub struct Activity {
    #[command(flatten)]
    filter: Filter,
    /// How many of the latest to show
    #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u16).range(..=MAX_ROWS as i64))]
    limit: u16,
    /// Keep printing what happens; with --json, one object a line
    #[arg(long, short)]
    follow: bool,
    /// Print everything as JSON lines, oldest first
    #[arg(long, conflicts_with_all = ["follow", "limit"])]
    export: bool,
    /// What operators changed, instead of calls
    #[arg(long, conflicts_with = "Filter")]
    changes: bool,
}

#[derive(Args, Serialize)]
struct Filter {
    /// Only this agent's calls
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only calls to this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only calls of this tool
    #[arg(long, value_name = "ID")]
    tool: Option<String>,
    /// Only calls that ended so
    #[arg(long, value_parser = ["ran", "failed", "denied", "skipped", "waiting_approval", "cancelled"])]
    outcome: Option<String>,
    /// Only calls that this policy decided
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only calls in this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only calls in this project
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// Only calls in this turn
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Only calls in this run
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// From this time on: so long ago (15m, 2d), a local date or time, or a timestamp
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

impl Activity {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        if self.export {
            return output::download(client.download(&format!("{}/export", self.record()), &self.filter).await?).await;
        }
        if self.follow {
            return self.follow(client, out).await;
        }
        let rows = self.latest(client, self.limit.into(), 0).await?;
        let answer = Answer(Object::of(&[(self.record(), Some(&serde_json::to_string(&rows)?))]));
        out.show(&answer, || match self.changes {
            _ if rows.is_empty() => Ok(format!("No {}.", self.record())),
            true => {
                Ok(table(["TIME", "WHO", "ACTION", "SUBJECT", "DETAIL"], oldest_first(&rows, change_rows)?.concat()))
            }
            false => {
                Ok(table(["TIME", "AGENT", "TOOL", "OUTCOME", "TOOK", "DETAIL"], oldest_first(&rows, call_cells)?))
            }
        })
    }

    /// Both the route and the key of its rows.
    fn record(&self) -> &'static str {
        if self.changes { "changes" } else { "calls" }
    }

    /// Up to `wanted` rows whose ids are above `after`, newest first.
    async fn latest(&self, client: &Client, wanted: usize, after: i64) -> Result<Vec<Object>> {
        let (mut rows, mut before) = (Vec::new(), None::<i64>);
        while rows.len() < wanted {
            // It starts small: one that follows usually finds a row or two.
            let limit = (rows.len() * 4).clamp(25, PAGE).min(wanted - rows.len());
            let request = client.request(Method::GET, self.record()).query(&self.filter);
            let page = client.answer(request.query(&[("before", before), ("limit", Some(limit as i64))])).await?;
            rows.extend(page.0.objects(self.record()).filter(|row| id(row) > after));
            before = page.part("next")?;
            if before.is_none_or(|before| before <= after) {
                break;
            }
        }
        Ok(rows)
    }

    /// Events only wake it: they are unfiltered, and leave calls out under load.
    async fn follow(&self, client: &Client, out: Output) -> Result<()> {
        let mut events = client.events().await?.ready_chunks(PAGE);
        let mut rows = self.latest(client, usize::from(self.limit).max(1), 0).await?;
        let mut last = rows.first().map_or(0, id);
        rows.truncate(self.limit.into());
        loop {
            for row in rows.iter().rev() {
                match self.changes {
                    _ if out.json => output::payload(row.as_str())?,
                    true => change_rows(row)?.iter().try_for_each(|cells| output::say(line(cells)))?,
                    false => output::say(line(&call_cells(row)?))?,
                }
            }
            if output::reader_left() {
                return Ok(());
            }
            events.next().await.context("Mews has stopped")?.into_iter().try_for_each(|event| event.map(drop))?;
            rows = self.latest(client, MAX_ROWS, last).await?;
            last = rows.first().map_or(last, id);
            if rows.len() == MAX_ROWS {
                output::note("Too much is happening to show it all; --export leaves nothing out.");
            }
        }
    }
}

fn id(row: &Object) -> i64 {
    row.get("id").and_then(|id| id.as_i64()).unwrap_or_default()
}

fn oldest_first<T>(rows: &[Object], cells: fn(&Object) -> Result<T>) -> Result<Vec<T>> {
    rows.iter().rev().map(cells).collect()
}

fn line(cells: &[String]) -> String {
    cells.iter().map(|cell| one_line(cell)).collect::<Vec<_>>().join("  ")
}

fn call_cells(row: &Object) -> Result<[String; 6]> {
    let call: CallInfo = decode(row.as_str())?;
    let arguments = brief(call.arguments.as_ref().map_or("", Raw::as_str), 60);
    let detail = match call.reason.filter(|_| &*call.outcome != "ran") {
        Some(reason) => format!("{arguments} {}: {}", call.policy.as_deref().unwrap_or("Mews"), brief(&reason, 100)),
        None => arguments,
    };
    let took = format!("{:.1} ms", call.duration_ms);
    Ok([local_time(call.at), call.agent.to_string(), brief(&call.tool, 60), call.outcome.to_string(), took, detail])
}

/// One for each line of its summary.
fn change_rows(row: &Object) -> Result<Vec<[String; 5]>> {
    let ChangeInfo { at, actor, action, subject, summary, .. } = decode(row.as_str())?;
    let mut lines = summary.iter().map(|line| brief(line, 200));
    let first = [local_time(at), actor, action, subject, lines.next().unwrap_or_default()];
    let further = lines.map(|line| [String::new(), String::new(), String::new(), String::new(), line]);
    Ok([first].into_iter().chain(further).collect())
}

fn moment(text: &str) -> Result<Timestamp> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let moment = text.parse().ok().or_else(|| Some(ago().or_else(local)?.timestamp()));
    moment.context("write a time as 15m, 2d, 2026-03-01, \"2026-03-01 14:30\" or 2026-03-01T14:30:00Z")
}
