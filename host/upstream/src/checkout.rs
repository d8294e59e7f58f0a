//! Fetches the code of a server that names a repository.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mews_config::{Checkout, GIT_SCHEMES, Stdio};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::process::Process;
use crate::{Error, ErrorCode, Shared};

const PATIENCE: Duration = Duration::from_secs(1800);
const MAX_COMPLAINT: u64 = 16 << 10;

/// Does nothing if the code is there. The folder appears whole or not at all, so racing starts do no harm.
pub(crate) async fn ensure(checkout: &Checkout, shared: &Arc<Shared>) -> Result<(), Error> {
    let Some(parent) = checkout.folder.parent().filter(|_| !checkout.folder.is_dir()) else { return Ok(()) };
    let unwritable = |error: std::io::Error| failed(&format!("{} cannot be written: {error}", parent.display()));
    std::fs::create_dir_all(parent).map_err(unwritable)?;
    let draft = tempfile::Builder::new().prefix(".cloning-").tempdir_in(parent).map_err(unwritable)?;

    // Unlike `clone`, this takes a commit id too, and keeps the URL, with its password, out of the folder.
    let fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "--", "origin", &checkout.reference];
    for args in [&["init", "--quiet"][..], &fetch, &["checkout", "--quiet", "--detach", "FETCH_HEAD"]] {
        let ran = timeout(PATIENCE, git(args, draft.path(), &checkout.url, shared)).await;
        ran.map_err(|_| failed(&format!("git did not finish within {PATIENCE:?}")))??;
    }
    std::fs::rename(draft.path(), &checkout.folder)
        .or_else(|error| checkout.folder.is_dir().then_some(()).ok_or(error))
        .map_err(unwritable)
}

async fn git(args: &[&str], folder: &Path, url: &str, shared: &Arc<Shared>) -> Result<(), Error> {
    let settings = [
        // As a setting, the URL cannot be read as a flag, and no list of processes shows it.
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "remote.origin.url"),
        ("GIT_CONFIG_VALUE_0", url),
        ("GIT_ALLOW_PROTOCOL", &GIT_SCHEMES.join(":")),
        // Nobody is there to type a password.
        ("GIT_TERMINAL_PROMPT", "0"),
        ("SSH_ASKPASS", "false"),
        ("SSH_ASKPASS_REQUIRE", "force"),
        ("SSH_AUTH_SOCK", &std::env::var("SSH_AUTH_SOCK").unwrap_or_default()),
        ("LC_ALL", "C"),
    ];
    let launch = Stdio {
        command: "git".into(),
        args: args.iter().map(ToString::to_string).collect(),
        env: settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        cwd: Some(folder.to_owned()),
        sandbox: None,
        checkout: None,
    };
    let mut process = Process::start(&launch, shared).await?;
    drop(process.child.stdin.take());
    let mut complaint = Vec::new();
    if let Some(stderr) = process.child.stderr.take() {
        // The exit status says whether it failed.
        let _ = stderr.take(MAX_COMPLAINT).read_to_end(&mut complaint).await;
    }
    if process.child.wait().await.is_ok_and(|status| status.success()) {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&complaint).replace(url, "the repository");
    let mut causes = complaint.lines().filter(|line| !line.to_lowercase().starts_with("warning:"));
    Err(failed(causes.next().unwrap_or("git failed")))
}

fn failed(cause: &str) -> Error {
    Error::new(ErrorCode::CloneFailed, format!("its code cannot be cloned: {cause:.300}"))
}
