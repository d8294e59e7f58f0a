//! What moving in has left behind: keys in files, and the work of version 0.1.0.

use anyhow::Result;
use mews_clients::{Client as Editor, Places};
use mews_contract::{ClientInfo, FileWithKeys, ImportStatus, ImportedServer, Outdated};
use serde_json::json;

use super::connect;
use crate::client::{Client, Refusal};
use crate::output::{self, Output, one_line};

/// Nothing, where Mews does not work with this machine's clients.
async fn about_clients<T: Default + serde::de::DeserializeOwned>(
    client: &Client,
    route: &str,
    part: &str,
) -> Result<T> {
    if !client.is_local() {
        return Ok(T::default());
    }
    match client.query(route, &Places::from_env()).await {
        Err(error) if Refusal::has_code(&error, "client_files_forbidden") => Ok(T::default()),
        answer => answer?.part(part),
    }
}

pub async fn locked_out(client: &Client) -> Result<Vec<ClientInfo>> {
    let all: Vec<ClientInfo> = about_clients(client, "clients", "clients").await?;
    Ok(all.into_iter().filter(|info| info.locked_out).collect())
}

pub async fn files_with_keys(client: &Client) -> Result<Vec<FileWithKeys>> {
    about_clients(client, "clients/keys", "files").await
}

pub fn describe_keys(file: &FileWithKeys) -> String {
    one_line(&format!("{} still holds a key of {}.", file.path, file.servers.join(", ")))
}

pub async fn find_outdated(client: &Client) -> Result<Outdated> {
    about_clients(client, "clients/outdated", "outdated").await
}

pub async fn mend(outdated: Outdated, client: &Client, out: Output) -> Result<()> {
    let say = |line: String| if out.json { Ok(()) } else { output::say(line) };
    if !outdated.servers.is_empty() || !outdated.backups.is_empty() {
        let request = json!({"places": Places::from_env()});
        let answer = output::while_starting(client.post("clients/outdated/mend", &request)).await?;
        outdated.backups.iter().try_for_each(|backup| say(one_line(&format!("Encrypted and removed {backup}."))))?;
        for ImportedServer { name, status, enabled, clients, projects, error, .. } in
            answer.part::<Vec<ImportedServer>>("servers")?
        {
            let projects = if projects.is_empty() { "every project".into() } else { projects.join(", ") };
            let scope = one_line(&format!("for {}, in {projects}", clients.join(", ")));
            match status {
                ImportStatus::Updated => say(format!("{name} is now {scope}."))?,
                ImportStatus::Added if !enabled => say(format!(
                    "Added {name} {scope}, switched off. Before you switch it on, add it to the rules that name \
                     the server which it was merged with."
                ))?,
                ImportStatus::Added => say(format!("Added {name} {scope}. It was merged with an entry that differs."))?,
                _ => anyhow::bail!(one_line(&format!("{name} cannot be mended: {}", error.unwrap_or_default()))),
            }
        }
    }
    for editor in outdated.clients {
        say(connect::again(client, editor, false).await?)?;
    }
    if outdated.copilot_is_empty {
        say(connect::again(client, Editor::Copilot, true).await?)?;
    }
    Ok(())
}
