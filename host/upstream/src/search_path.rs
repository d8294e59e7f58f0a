//! The `PATH` of a server's process. A service has a short one, where the user's shell would find the program.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio as Io;
use std::time::Duration;

use mews_config::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::process::inherited;

const SHELL_PATIENCE: Duration = Duration::from_secs(5);

/// The configured one. Or else Mews's own, then the command's folder, which holds the `node` of an `npx`, then the shell's.
pub(crate) async fn search_path(config: &Stdio) -> OsString {
    static OF_SHELL: OnceCell<Option<String>> = OnceCell::const_new();
    if let Some(configured) = config.env.get("PATH") {
        return configured.into();
    }
    let own = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let of_shell = OF_SHELL.get_or_init(async || timeout(SHELL_PATIENCE, ask_shell()).await.ok()?).await;
    let beside = Path::new(&config.command).parent().map(PathBuf::from);
    let mut folders: Vec<_> = env::split_paths(&own).collect();
    for folder in beside.into_iter().chain(of_shell.iter().flat_map(env::split_paths)) {
        if folder.is_absolute() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    env::join_paths(folders).unwrap_or(own)
}

/// As editors do. Started from a terminal, Mews has that `PATH` already.
async fn ask_shell() -> Option<String> {
    let mut command = Command::new(env::var_os("SHELL").filter(|_| env::var_os("TERM").is_none())?);
    // nvm and its like are set up for interactive shells only.
    command.args(["-i", "-l", "-c", "echo; /usr/bin/env"]).env_clear().envs(inherited());
    command.stdin(Io::null()).stdout(Io::piped()).stderr(Io::null()).process_group(0).kill_on_drop(true);
    let mut shell = command.spawn().ok()?;
    // Something that its start-up files launch may keep the pipe open.
    let mut lines = BufReader::new(shell.stdout.take()?).split(b'\n');
    loop {
        if let Some(path) = lines.next_segment().await.ok()??.strip_prefix(b"PATH=") {
            return String::from_utf8(path.to_vec()).ok();
        }
    }
}
