//! `run_command`.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use mews_upstream::sandbox::Sandbox;
use serde::Deserialize;

use super::output::MAX_BYTES;
use super::process::{self, Finished};
use super::walk::{Entry, Ignored, Step, walk};
use super::workspace::Job;
use crate::tool::Outcome;

pub(super) const DEFAULT_TIMEOUT_MS: u64 = 120_000;
pub(super) const MAX_TIMEOUT_MS: u64 = 600_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Arguments {
    command: String,
    args: Option<Vec<String>>,
    working_dir: Option<String>,
    stdin: Option<String>,
    timeout_ms: Option<u64>,
}

pub(super) fn run_command(job: &Job, arguments: Arguments) -> Outcome {
    job.reaper()?;
    let timeout_ms = arguments.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
    if !(1..=MAX_TIMEOUT_MS).contains(&timeout_ms) {
        return Err(format!("timeoutMs must be from 1 to {MAX_TIMEOUT_MS}"));
    }
    let start = job.locate_or_home(arguments.working_dir.as_deref())?;
    start.open_dir()?;
    let (name, scratch) = (&arguments.command, process::scratch()?);
    let program = if name.contains('/') { start.real().join(name) } else { PathBuf::from(name) };
    let mut command = process::command(job, program, &scratch);
    command.args(arguments.args.iter().flatten()).current_dir(start.real());
    let write = job.folders().chain([scratch.path()]).map(Path::to_owned).collect();
    Sandbox { write, ..Sandbox::default() }.confine(&mut command).map_err(|error| error.to_string())?;
    job.folders().try_for_each(|folder| holds_nothing_protected(job, folder))?;
    let input = arguments.stdin.unwrap_or_default();
    let finished = process::run(job, command, input.as_bytes(), Duration::from_millis(timeout_ms), MAX_BYTES / 4);
    report(finished.map_err(|error| not_started(name, &error))?, timeout_ms)
}

/// Landlock grants a folder with all that is in it, so a program could read whatever is protected there.
fn holds_nothing_protected(job: &Job, folder: &Path) -> Outcome<()> {
    let protected = OnceLock::new();
    let visit = |entry: &Entry<'_>| {
        if !job.refuses(entry.path) {
            return Step::Enter;
        }
        protected.get_or_init(|| job.shown(entry.path));
        Step::Stop
    };
    walk(job, &job.locate(folder)?, Ignored::Visit, || visit)?;
    protected.into_inner().map_or(Ok(()), |place| {
        Err(format!(
            "no command can run while the working folders hold a protected place ({place}). The other file tools work"
        ))
    })
}

fn not_started(name: &str, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied if name.contains(' ') => {
            format!("`{name}` is not a program. There is no shell: put the arguments in args")
        }
        ErrorKind::NotFound => format!("the program `{name}`, or the interpreter that it names, was not found"),
        ErrorKind::PermissionDenied => {
            format!("`{name}` is not executable, or is installed outside the system's folders and the working folders")
        }
        _ => format!("`{name}` did not start: {error}"),
    }
}

fn report(Finished { status, stdout, stderr }: Finished, timeout_ms: u64) -> Outcome {
    let mut text = match status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => format!("exit code {code}\n"),
        Some((None, signal)) => format!("ended by signal {}\n", signal.unwrap_or_default()),
        None => format!("timed out after {timeout_ms} ms, and was killed\n"),
    };
    for (name, output) in [("stdout", stdout.text()), ("stderr", stderr.text())] {
        if !output.is_empty() {
            text += &format!("[{name}]\n{}\n", output.strip_suffix('\n').unwrap_or(&output));
        }
    }
    if status.is_some_and(|status| status.success()) { Ok(text) } else { Err(text) }
}
