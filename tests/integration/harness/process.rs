//! Child processes with a clean environment, whose output a failing test shows.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::{PATIENCE, eventually, patiently};

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of someone else's program in `.tools/`, which may run only where `make test` has confined it.
pub fn third_party(path: &str) -> PathBuf {
    let confined = std::env::var_os("MEWS_TEST_NETWORK").is_some();
    assert!(confined, "this test starts third-party programs: run it with `make test ONLY=its_name`");
    repository(".tools").join(path)
}

/// A command that inherits nothing but `PATH`, with our Node and git first on it.
pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let tools = repository(".tools/base/bin");
    assert!(tools.is_dir(), "the test tools are missing: run `make tools`");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(program);
    command.env_clear().env("PATH", path).env("HOME", home).current_dir(home).stdin(Stdio::null()).kill_on_drop(true);
    command
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(&self) -> &str {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        &self.stdout
    }

    /// The JSON that a successful command printed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.success()).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Finished {
    run_within(PATIENCE, command).await
}

pub async fn run_within(patience: Duration, command: &mut Command) -> Finished {
    let what = format!("{:?}", command.as_std());
    let ended = tokio::time::timeout(patience, command.output()).await;
    let output = ended.unwrap_or_else(|_| panic!("gave up waiting for {what}"));
    let output = output.unwrap_or_else(|error| panic!("{what}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Finished { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Whether a process exists and is no zombie.
pub async fn is_running(pid: u64) -> bool {
    let state = run(Command::new("ps").args(["-o", "state=", "-p", &pid.to_string()])).await.stdout;
    state.trim().chars().next().is_some_and(|state| state != 'Z')
}

/// A long-running child, killed when dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let file = || log.as_file().try_clone().unwrap();
        let child = command.stdout(file()).stderr(file()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{:?}: {error}", command.as_std())), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("the process has ended")
    }

    /// Everything so far on stdout and stderr.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for a whole line that holds `marker`, and gives the line from there on.
    pub async fn printed(&mut self, marker: &str) -> String {
        eventually(marker, async || {
            let ended = self.child.try_wait().unwrap();
            let output = self.output();
            let line = output.find(marker).and_then(|start| output[start..].split_once('\n'));
            assert!(line.is_some() || ended.is_none(), "the process ended before it printed {marker:?}");
            line.map(|(line, _)| line.to_owned())
        })
        .await
    }

    pub async fn end_with(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
        patiently("the process to end", self.child.wait()).await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- output of a child process ---\n{}", self.output());
        }
    }
}
