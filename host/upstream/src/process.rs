//! Starts a server's process, and ends it with all that it started.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio as Io};
use std::sync::Arc;
use std::time::Duration;

use mews_config::Stdio;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use crate::sandbox::Sandbox;
use crate::search_path::search_path;
use crate::{Error, ErrorCode, Shared};

const GRACE: Duration = Duration::from_secs(1);

/// Compared without regard to case. A name that ends in `_` is a prefix.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_",
    "XDG_",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_ENV_PROXY",
    "NODE_USE_SYSTEM_CA",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "AWS_CA_BUNDLE",
    "NPM_CONFIG_",
    "PIP_",
    "UV_",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "NVM_DIR",
    "VOLTA_HOME",
    "DOCKER_HOST",
];

/// Whether every child gets this variable of Mews's own.
pub fn is_inherited(name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    INHERITED.iter().any(|known| if known.ends_with('_') { upper.starts_with(known) } else { upper == *known })
        && !mews_config::is_secret(name, value)
}

pub(crate) fn inherited() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os()
        .filter(|(name, value)| name.to_str().is_some_and(|name| is_inherited(name, &value.to_string_lossy())))
}

/// What every child is given all the same, such as the password of a proxy or a package index, each with its name.
pub fn inherited_secrets() -> impl Iterator<Item = (String, String)> {
    inherited().flat_map(|(name, value)| {
        let secrets = mews_config::secrets_in(&name.to_string_lossy(), &value.to_string_lossy());
        secrets.into_iter().map(move |secret| (secret, format!("{} of Mews", name.display())))
    })
}

/// The leader of a process group. Dropping it kills the group.
pub(crate) struct Process {
    pub child: Child,
    group: Pid,
    shared: Arc<Shared>,
}

impl Process {
    pub async fn start(config: &Stdio, shared: &Arc<Shared>) -> Result<Self, Error> {
        let path = search_path(config).await;
        let mut command = Command::new(&config.command);
        command.args(&config.args).process_group(0).stdin(Io::piped()).stdout(Io::piped()).stderr(Io::piped());
        command.env_clear().envs(inherited()).envs(&config.env).env("PATH", &path);
        if let Some(cwd) = &config.cwd {
            if !cwd.is_dir() {
                let message = format!("the working folder {} does not exist", cwd.display());
                return Err(Error::new(ErrorCode::StartFailed, message));
            }
            command.current_dir(cwd);
        }
        if let Some(granted) = &config.sandbox {
            let code = config.checkout.as_ref().map(|checkout| checkout.folder.clone());
            let read = granted.read.iter().cloned().chain(program_file(config, &path)).chain(code).collect();
            Sandbox { read, write: granted.write.clone(), network: granted.network }
                .confine(&mut command)
                .map_err(|error| Error::new(ErrorCode::SandboxUnavailable, error.to_string()))?;
        }
        let child = shared.reaper.spawn(&mut command.into()).map_err(|error| not_started(config, &path, &error))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("nobody has waited for it yet");
        Ok(Self { child, group, shared: shared.clone() })
    }

    pub async fn exit_status(&mut self, patience: Duration) -> Option<ExitStatus> {
        timeout(patience, self.child.wait()).await.ok()?.ok()
    }

    /// Call with stdin closed, which is the first request to leave.
    pub async fn end(mut self) {
        self.exit_status(GRACE).await;
        for signal in [Signal::TERM, Signal::KILL] {
            if kill_process_group(self.group, signal).is_ok() {
                let _ = timeout(GRACE, self.emptied()).await;
            }
        }
    }

    async fn emptied(&mut self) {
        let _ = self.child.wait().await;
        while test_kill_process_group(self.group).is_ok() {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
        self.shared.reaper.forget(self.group);
    }
}

/// The file that the command names, which a sandbox must let it run.
fn program_file(config: &Stdio, path: &OsStr) -> Option<PathBuf> {
    // Joining an absolute command gives that command.
    std::env::split_paths(path).map(|folder| folder.join(&config.command)).find(|file| file.is_file())
}

fn not_started(config: &Stdio, path: &OsStr, error: &io::Error) -> Error {
    let command = &config.command;
    if error.kind() != io::ErrorKind::NotFound {
        return Error::new(ErrorCode::StartFailed, format!("the command `{command}` did not start: {error}"));
    }
    let advice = if program_file(config, path).is_some() {
        "needs an interpreter that is not installed"
    } else if command.contains(' ') {
        "was not found: put its arguments in `args`"
    } else if Path::new(command).is_absolute() {
        "was not found"
    } else {
        "was not found in PATH: install it, or give its full path"
    };
    Error::new(ErrorCode::CommandNotFound, format!("the command `{command}` {advice}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn settings_are_inherited_and_credentials_are_not() {
        for name in ["PATH", "LC_ALL", "https_proxy", "npm_config_registry", "UV_INDEX_URL"] {
            assert!(super::is_inherited(name, "a-value"), "{name}");
        }
        for name in ["MEWS_SECRET_KEY", "MEWS_DATA", "PATHS", "npm_config__auth", "UV_PUBLISH_TOKEN", "GITHUB_TOKEN"] {
            assert!(!super::is_inherited(name, "a-value"), "{name}");
        }
    }
}
