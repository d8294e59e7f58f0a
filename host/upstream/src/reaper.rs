//! Ends the servers' process groups when Mews dies, even by `kill -9`.
//!
//! A second process holds the reading end of a pipe from Mews, which tells it of each group with a
//! line: `+PID` to watch and `-PID` to forget. The kernel closes the pipe however Mews ends.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

const GRACE: Duration = Duration::from_secs(1);

/// A service manager may signal everything at once; a process that cleans up must be the last to go.
pub fn outlast_signals() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// The body of the reaper process. Returns once its input has closed and every group is gone.
pub fn main() {
    outlast_signals();
    let mut groups = watched(io::stdin().lock());
    groups.retain(|&group| kill_process_group(group, Signal::TERM).is_ok());
    let deadline = Instant::now() + GRACE;
    while !groups.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        groups.retain(|&group| test_kill_process_group(group).is_ok());
    }
    for group in groups {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

fn watched(input: impl BufRead) -> Vec<Pid> {
    let mut groups = BTreeSet::new();
    for change in input.lines().map_while(Result::ok).filter_map(|line| line.parse::<i32>().ok()) {
        // Signalling group 1 would reach every process.
        if change > 1 {
            groups.insert(change);
        } else {
            groups.remove(&change.saturating_neg());
        }
    }
    groups.into_iter().filter_map(Pid::from_raw).collect()
}

/// Mews's end of the pipe. The process starts with the first server, and again if it was killed.
pub struct Reaper {
    program: PathBuf,
    args: Vec<OsString>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    process: Option<Child>,
    groups: BTreeSet<i32>,
}

impl Reaper {
    /// `program` with `args` must run [`main`].
    pub fn new(program: impl Into<PathBuf>, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { program: program.into(), args: args.into_iter().map(Into::into).collect(), state: Mutex::default() }
    }

    /// Starts a process that leads a new group, and watches that group until [`Self::forget`].
    pub fn spawn(&self, command: &mut tokio::process::Command) -> io::Result<tokio::process::Child> {
        let mut state = self.state.lock();
        if !state.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None))) {
            let process = Command::new(&self.program)
                .args(&self.args)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .map_err(|error| io::Error::other(format!("the reaper process did not start: {error}")))?;
            state.process = Some(process);
            for group in state.groups.clone() {
                state.tell(group);
            }
        }
        let child = command.spawn()?;
        if let Some(group) = child.id() {
            state.groups.insert(group.cast_signed());
            state.tell(group.cast_signed());
        }
        Ok(child)
    }

    /// Call once the group has been ended.
    pub fn forget(&self, group: Pid) {
        let mut state = self.state.lock();
        state.groups.remove(&group.as_raw_pid());
        state.tell(-group.as_raw_pid());
    }
}

impl State {
    fn tell(&mut self, change: i32) {
        if let Some(pipe) = self.process.as_mut().and_then(|process| process.stdin.as_mut()) {
            // A reaper that has died is replaced, and told everything, at the next spawn.
            let _ = pipe.write_all(format!("{change:+}\n").as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_groups_still_watched_are_ended() {
        let groups = super::watched("+70\n+80\nnoise\n-70\n+1\n+0\n-1\n-2147483648\n+90\n".as_bytes());
        assert_eq!(groups.iter().map(|group| group.as_raw_pid()).collect::<Vec<_>>(), [80, 90]);
    }
}
