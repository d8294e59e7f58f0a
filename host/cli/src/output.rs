//! What the commands print and ask. Results go to standard output; notes and questions go to standard error.
//!
//! Servers, models and policies write much of this text, so none of it reaches a terminal as a control character.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use clap::Args;
use comfy_table::{Table, presets};
use futures_util::stream::{BoxStream, TryStreamExt};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mews_contract::visible;
pub use mews_wire::pretty;

use crate::client::{Answer, Refusal};

/// How long a command may say nothing before it seems to hang.
const SILENCE: Duration = Duration::from_secs(2);

static READER_LEFT: AtomicBool = AtomicBool::new(false);

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print JSON, as the REST API answers
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes instead of asking
    #[arg(long, short, global = true)]
    pub yes: bool,
}

impl Output {
    /// Prints the answer itself for `--json`, and else what `describe` makes of it.
    pub fn show(self, answer: &Answer, describe: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.json { payload(answer.0.as_str()) } else { say(describe()?) }
    }

    /// Fails unless the person agrees.
    pub fn confirm(self, question: impl Display) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !can_ask() {
            bail!("{question} There is no terminal to ask in: pass --yes to go ahead.");
        }
        ensure!(matches!(ask(format_args!("{question} [y/N]"))?.as_str(), "y" | "yes"), "nothing was changed.");
        Ok(())
    }

    /// Ends a command that failed. With `--json`, the API's refusal is its output.
    pub fn fail(self, error: &anyhow::Error) -> ExitCode {
        if let Some(refusal) = error.downcast_ref::<Refusal>().filter(|_| self.json) {
            // The error below says the same.
            let _ = payload(refusal.body.as_str());
        }
        note(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    }
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The line that the person answers with, in lower case.
pub fn ask(question: impl Display) -> Result<String> {
    prompt(question);
    Ok(io::stdin().lines().next().context("nothing was answered.")??.trim().to_lowercase())
}

/// Whether the person takes up something that the command can do without. With no terminal, they do not.
pub fn offer(question: impl Display) -> Result<bool> {
    Ok(can_ask() && matches!(ask(format_args!("{question} [Y/n]"))?.as_str(), "" | "y" | "yes"))
}

pub fn exit_code(ok: bool) -> ExitCode {
    if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints bytes as they are. A closed pipe is no failure: the command's own exit status stands.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => READER_LEFT.store(true, Ordering::Relaxed),
        written => written.context("cannot write the output")?,
    }
    Ok(())
}

/// Whether a write has met a closed pipe, so that a command with no end of its own should stop.
pub fn reader_left() -> bool {
    READER_LEFT.load(Ordering::Relaxed)
}

/// Prints lines for a person.
pub fn say(text: impl Display) -> Result<()> {
    write(format!("{}\n", harmless(&text.to_string())).as_bytes())
}

/// Prints data, ending in a line feed: exactly for a file or a pipe, and harmless for a terminal.
pub fn payload(text: &str) -> Result<()> {
    let text = text.strip_suffix('\n').unwrap_or(text);
    if io::stdout().is_terminal() { say(text) } else { write(text.as_bytes()).and_then(|()| write(b"\n")) }
}

/// Prints a body of lines as [`payload`] does, as it arrives.
pub async fn download(mut body: BoxStream<'_, Result<Bytes>>) -> Result<()> {
    let (is_terminal, mut unprinted) = (io::stdout().is_terminal(), Vec::new());
    while let Some(chunk) = body.try_next().await?.filter(|_| !reader_left()) {
        if !is_terminal {
            write(&chunk)?;
            continue;
        }
        unprinted.extend(chunk);
        if let Some(end) = unprinted.iter().rposition(|byte| *byte == b'\n') {
            payload(&String::from_utf8_lossy(unprinted.drain(..=end).as_slice()))?;
        }
    }
    Ok(())
}

pub fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string()));
}

/// Awaits a request that starts servers, and tells a person at a terminal why it takes long.
pub async fn while_starting<T>(request: impl Future<Output = T>) -> T {
    let mut request = std::pin::pin!(request);
    if io::stderr().is_terminal() {
        match tokio::time::timeout(SILENCE, &mut request).await {
            Ok(answer) => return answer,
            Err(_) => note("Waiting for a first answer. A server may have to be downloaded before it starts…"),
        }
    }
    request.await
}

/// Puts a question. What was typed before it appeared is not an answer to it.
pub fn prompt(question: impl Display) {
    // SAFETY: the call takes a descriptor and a constant, and fails harmlessly on what is not a terminal.
    unsafe { libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH) };
    let _ = write!(io::stderr(), "{} ", harmless(&question.to_string()));
}

fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").split('\t').map(visible).collect::<Vec<_>>().join("\t")
}

/// The text on one line, so that it cannot pose as the lines around it.
pub fn one_line(text: &str) -> String {
    visible(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// One line of at most `width` characters.
pub fn brief(text: &str, width: usize) -> String {
    let line = one_line(text);
    if line.chars().count() <= width { line } else { line.chars().take(width - 1).chain(['…']).collect() }
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| one_line(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// What the API calls this value of an enum.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// Such as `1 tool` and `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_on_its_line_and_moves_no_cursor() {
        let rows = [["a\nb\u{1b}[2J".to_owned(), "c".to_owned()]];
        assert_eq!(table(["ONE", "TWO"], rows), "ONE           TWO\na b\\u{1b}[2J  c");
        assert_eq!(harmless("a\tb\r\nc\rd\u{202e}"), "a\tb\nc\\u{d}d\\u{202e}");
        assert_eq!([brief("ábc", 3), brief("ábcd", 3)], ["ábc", "áb…"]);
    }
}
