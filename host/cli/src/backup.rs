//! `mews backup` and `mews restore`.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use mews_config::Config;
use mews_runtime::Clock;
use mews_store::{BackupSecrets, DataFolder, Error, KeySource, Restore, Secret};
use serde_json::json;

use crate::client::{Answer, Client, Refusal};
use crate::output::{self, Output};
use crate::{Place, address, variable};

const PASSPHRASE: &str = "MEWS_BACKUP_PASSPHRASE";
/// Whoever gets the file can guess for as long as they like.
const MIN_PASSPHRASE_CHARS: usize = 12;
const POLL: Duration = Duration::from_millis(50);
const RESTART_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Subcommand)]
pub enum Command {
    /// Copy the database, the plugins, the sealing key and the config file into one new, encrypted file
    ///
    /// It asks for a passphrase, unless MEWS_BACKUP_PASSPHRASE holds one.
    Backup {
        file: PathBuf,
        /// Leave out the sealing key and the config file, and do not encrypt
        #[arg(long)]
        without_secrets: bool,
    },
    /// Put a backup in place, and keep what it replaces. A running Mews restarts with it
    Restore { file: PathBuf },
}

impl Command {
    pub async fn run(self, place: &Place, out: Output) -> Result<()> {
        ensure!(variable("MEWS_DATABASE_URL").is_none() && !runs_on_postgres(place).await, Error::BackupOfPostgres);
        let config_file = place.config_file();
        // A config file that does not load is worth backing up too, and a key from the wrong place is noticed.
        let config = config_file.as_deref().and_then(|file| Config::load(file).ok()).unwrap_or_default();
        let key = mews_admin::key_source(variable("MEWS_SECRET_KEY"), &config);
        let (answer, told) = match self {
            Self::Backup { file, without_secrets } => {
                let config = config_file.as_deref().map(read_if_there).transpose()?.flatten();
                let passphrase = (!without_secrets).then(new_passphrase).transpose()?;
                let secrets = passphrase.map(|passphrase| BackupSecrets { key, config, passphrase });
                mews_store::back_up(&place.data_folder()?, secrets, &file).await?;
                let warning = match without_secrets {
                    true => "Keep the sealing key too: it cannot be restored without.",
                    false => "Keep the passphrase: it cannot be restored without.",
                };
                (json!({"file": file.to_string_lossy()}), format!("Wrote {}. {warning}", file.display()))
            }
            Self::Restore { file } => {
                let restore = restore(place, &file, &key, out).await?;
                let kept = Some(restore.kept.to_string_lossy()).filter(|_| restore.kept.exists());
                let mut told = format!("Restored {}.", file.display());
                told.extend(kept.iter().map(|kept| format!(" The data that it replaced is in {kept}.")));
                (json!({"replaced": kept}), told)
            }
        };
        out.show(&Answer::of(&answer), || Ok(told))
    }
}

fn passphrase(question: &str) -> io::Result<Secret> {
    match variable(PASSPHRASE) {
        Some(given) => Ok(given.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()),
        None if output::can_ask() => rpassword::prompt_password(question).map(Secret),
        None => Err(io::Error::other(format!(
            "a passphrase is needed, and there is no terminal to ask in: set {PASSPHRASE}"
        ))),
    }
}

fn new_passphrase() -> Result<Secret> {
    let chosen = passphrase("Choose a passphrase for the backup: ")?;
    ensure!(
        chosen.0.chars().count() >= MIN_PASSPHRASE_CHARS,
        "the passphrase needs at least {MIN_PASSPHRASE_CHARS} characters."
    );
    ensure!(passphrase("Type it again: ")? == chosen, "the passphrases differ, so nothing was written.");
    Ok(chosen)
}

/// The Mews that runs in the data folder, whichever other `--listen` names.
fn folders_own(place: &Place) -> Result<Client> {
    let listen = address::recorded(&place.data_folder()?).context("another Mews command is using the data folder")?;
    Client::find(&Place { listen: Some(listen), ..place.clone() })
}

/// Its folder may still hold the SQLite database that it was migrated from.
async fn runs_on_postgres(place: &Place) -> bool {
    let engine = async { folders_own(place)?.get("status").await?.part::<String>("database") };
    engine.await.is_ok_and(|engine| engine == "postgresql")
}

async fn restore(place: &Place, file: &Path, key: &KeySource, out: Output) -> Result<Restore> {
    let (data, stopped) = match DataFolder::open(&place.data_folder()?) {
        Ok(folder) => (folder.path().to_owned(), Some(folder)),
        Err(Error::FolderInUse(data)) => (data, None),
        Err(error) => return Err(error.into()),
    };
    let restore =
        Restore::prepare(&data, file, key, || passphrase("The backup's passphrase: "), Clock::default().now()).await?;
    if data.join(mews_store::SQLITE_FILE).exists() {
        let restart = if stopped.is_some() { "" } else { ", and restart Mews" };
        out.confirm(format_args!("Replace the data in {} with this backup{restart}?", data.display()))?;
    }
    if let (Some(config), Some(file)) = (&restore.config, place.config_file()) {
        restore_config(&file, config, &data).with_context(|| format!("cannot restore {}", file.display()))?;
    }
    match stopped {
        Some(folder) => {
            restore.decide()?;
            Restore::complete(&folder, key).await?;
        }
        None => restart(place, &data, &restore, key).await?,
    }
    Ok(restore)
}

async fn restart(place: &Place, data: &Path, restore: &Restore, key: &KeySource) -> Result<()> {
    let client = folders_own(place)?;
    client.get("status").await?;
    restore.decide()?;
    match client.post("restore", &json!({})).await {
        Err(error) if error.is::<Refusal>() => return Err(restore.withdraw().map_or_else(Into::into, |()| error)),
        asked => asked.context("the backup takes its place when Mews next starts")?,
    };
    let deadline = tokio::time::Instant::now() + RESTART_PATIENCE;
    while Restore::is_due(data, key)? || address::recorded(data).is_none() {
        if tokio::time::Instant::now() > deadline {
            bail!("Mews has not started again: see its log. The backup takes its place when it does.");
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

fn read_if_there(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// A config file that is there is never replaced. The backup's then goes where no agent reads its tokens.
fn restore_config(file: &Path, content: &[u8], data: &Path) -> Result<()> {
    let target = match read_if_there(file)? {
        Some(present) if present == content => return Ok(()),
        Some(_) => data.join(file.file_name().unwrap_or_default()).with_added_extension("restored"),
        None => file.to_owned(),
    };
    target.parent().into_iter().try_for_each(fs::create_dir_all)?;
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&target)?.write_all(content)?;
    output::note(format_args!("The backup's config file is in {}.", target.display()));
    Ok(())
}
