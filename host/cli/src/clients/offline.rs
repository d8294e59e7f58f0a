//! `mews disconnect` while Mews is stopped.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use mews_clients::{Client as Editor, Places, file};
use mews_config::Config;
use mews_moving::offline;
use mews_store::{DataFolder, SQLITE_FILE, Store};
use serde_json::json;

use super::connect::{self, Outcomes};
use super::service::VARIABLES_FILE;
use crate::client::{Client, Refusal};
use crate::output::{self, Output};
use crate::{Place, variable};

pub async fn disconnect(place: &Place, out: Output, named: &[Editor]) -> Result<ExitCode> {
    let unreachable = match Client::find(place) {
        Ok(client) => match client.get("status").await {
            Err(error) if client.is_local() && !error.is::<Refusal>() => error,
            _ => return connect::disconnect(&client, out, named).await,
        },
        Err(error) => error,
    };
    let Some(store) = open_store(place).await? else { return Err(unreachable) };
    let outcome = restore(&store, out, named).await;
    store.close().await;
    outcome
}

/// From this shell, or else as the service has it.
fn setting(data_folder: &Path, name: &str) -> Option<String> {
    variable(name).or_else(|| {
        let words = shell_words::split(&file::read(&data_folder.join(VARIABLES_FILE)).ok()??).ok()?;
        words.iter().find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    })
}

/// `None` if no Mews has kept anything there.
async fn open_store(place: &Place) -> Result<Option<Store>> {
    let path = place.data_folder()?;
    let database_url = setting(&path, "MEWS_DATABASE_URL");
    if !path.is_dir() || (database_url.is_none() && !path.join(SQLITE_FILE).exists()) {
        return Ok(None);
    }
    // A config file that does not load may be why Mews is stopped. A key from the wrong place is noticed.
    let config = place.config_file().and_then(|file| Config::load(&file).ok()).unwrap_or_default();
    let key = mews_admin::key_source(setting(&path, "MEWS_SECRET_KEY"), &config);
    Ok(Some(Store::open(&DataFolder::open(&path)?, database_url.as_deref(), key).await?))
}

async fn restore(store: &Store, out: Output, named: &[Editor]) -> Result<ExitCode> {
    let places = Places::default().or_own().context("there is no home folder")?;
    let mut clients = Vec::new();
    for client in Editor::ALL {
        if named.contains(&client) || (named.is_empty() && offline::is_connected(store, client, &places).await?) {
            clients.push(client);
        }
    }
    ensure!(!clients.is_empty(), "no client is connected.");
    if named.is_empty() {
        let names: Vec<_> = clients.iter().map(|client| client.name()).collect();
        out.confirm(format_args!("Disconnect {}, and remove the agent of each?", names.join(", ")))?;
    }
    let mut outcomes = Outcomes::default();
    for client in clients {
        match offline::disconnect(store, client, &places, jiff::Timestamp::now().as_millisecond()).await {
            Ok(file) => {
                let (name, file) = (client.name(), file.display().to_string());
                if !out.json {
                    output::say(format_args!("Took Mews out of {file}, and revoked the token of {name}."))?;
                }
                outcomes
                    .answers
                    .push(json!({"client": {"id": client, "name": name, "file": file, "connected": false}}));
            }
            Err(error) => {
                output::note(format_args!("error: {error}"));
                outcomes.answers.push(json!({"error": error.to_string(), "code": error.code()}));
                outcomes.failed = true;
            }
        }
    }
    outcomes.finish(out)
}
