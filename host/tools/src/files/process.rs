//! Runs a process group to its end, and keeps a bounded part of its output.

use std::collections::VecDeque;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use mews_upstream::Reaper;
use mews_upstream::sandbox::Sandbox;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::output;
use super::workspace::Job;
use crate::tool::Outcome;

/// How long the pipes may stay open after the group is gone: only a process that left it can still hold them.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub(super) fn can_confine() -> bool {
    Sandbox::default().confine(&mut Command::new("true")).is_ok()
}

/// The home and temporary folder of one call's processes.
pub(super) fn scratch() -> Outcome<TempDir> {
    let private = std::fs::Permissions::from_mode(0o700);
    let made = tempfile::Builder::new().prefix("mews-").permissions(private).tempdir();
    made.map_err(|error| format!("a temporary folder could not be made: {error}"))
}

/// A command that inherits the search path and the locale, and nothing else.
pub(super) fn command(job: &Job, program: impl AsRef<std::ffi::OsStr>, scratch: &TempDir) -> Command {
    let mut command = Command::new(program);
    let locale =
        ["LANG", "LC_ALL", "LC_CTYPE", "TZ"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(locale).env("HOME", scratch.path()).env("TMPDIR", scratch.path());
    // A file in a working folder must not stand in for a program such as git.
    let is_outside = |path: &PathBuf| {
        path.is_absolute()
            && path.canonicalize().is_ok_and(|real| !job.folders().any(|folder| real.starts_with(folder)))
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    // An empty PATH would mean the working folder.
    let path = std::env::split_paths(&path).filter(is_outside).chain(["/usr/bin".into()]);
    command.env("PATH", std::env::join_paths(path).expect("they were split at the separator"));
    command
}

pub(super) struct Finished {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    pub stdout: Capture,
    pub stderr: Capture,
}

/// The start and the end of a stream.
pub(super) struct Capture {
    pub head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
    /// The size of the head, and of the tail.
    room: usize,
}

impl Capture {
    fn new(room: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), dropped: 0, room }
    }

    async fn fill(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let (Some(mut pipe), mut buffer) = (pipe, vec![0; 1 << 16]) else { return };
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (head, tail) = buffer[..count].split_at(count.min(self.room - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            self.dropped += self.tail.drain(..self.tail.len().saturating_sub(self.room)).len();
        }
    }

    pub fn exceeds_head(&self) -> bool {
        !self.tail.is_empty()
    }

    pub fn text(mut self) -> String {
        if self.dropped > 0 {
            let (head, tail) =
                (String::from_utf8_lossy(&self.head), String::from_utf8_lossy(self.tail.make_contiguous()));
            let (kept_head, kept_tail) = (output::before_cut(&head), output::after_cut(&tail));
            let dropped = self.dropped + head.len() + tail.len() - kept_head.len() - kept_tail.len();
            return format!("{kept_head}\n[Truncated: {dropped} bytes left out]\n{kept_tail}");
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

struct Group<'a>(Pid, &'a Reaper);

impl Drop for Group<'_> {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
        self.1.forget(self.0);
    }
}

/// Keeps `room` bytes from each end of each stream.
pub(super) fn run(job: &Job, mut command: Command, input: &[u8], limit: Duration, room: usize) -> io::Result<Finished> {
    let reaper = job.go_on().and_then(|()| job.reaper()).map_err(io::Error::other)?;
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    job.runtime.block_on(async {
        let mut child = reaper.spawn(&mut command.into())?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("nobody has waited for it yet");
        let group = Group(id, reaper);
        let (mut stdout, mut stderr) = (Capture::new(room), Capture::new(room));
        let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // A program need not read its input.
                let _ = stdin.write_all(input).await;
            }
        };
        let mut pipes = Box::pin(futures_util::future::maybe_done(async {
            tokio::join!(feed, stdout.fill(out), stderr.fill(err));
        }));
        let pump = async {
            pipes.as_mut().await;
            std::future::pending().await
        };
        let status = tokio::select! {
            status = child.wait() => Some(status?),
            () = sleep(limit) => None,
            () = job.cancel.cancelled() => None,
            () = pump => None,
        };
        drop(group);
        let _ = timeout(LAST_OUTPUT, async { tokio::join!(child.wait(), pipes) }).await;
        Ok(Finished { status, stdout, stderr })
    })
}
