//! What moving in has left behind: keys in files, and the work of version 0.1.0.

use anyhow::Result;
use mews_clients::{Client as Editor, Places};
use serde::Deserialize;
use serde_json::json;

use super::connect;
use crate::client::{Client, Refusal};
use crate::output::{self, Output, one_line};

#[derive(Deserialize)]
pub struct FileWithKeys {
    pub path: String,
    servers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    pub servers: Vec<String>,
    pub servers_from_elsewhere: Vec<String>,
    pub clients: Vec<Editor>,
    pub copilot_is_empty: bool,
    pub backups: Vec<String>,
}

#[derive(Deserialize)]
struct Mended {
    name: String,
    status: String,
    enabled: bool,
    clients: Vec<String>,
    projects: Vec<String>,
    error: Option<String>,
}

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

impl FileWithKeys {
    pub async fn all(client: &Client) -> Result<Vec<Self>> {
        about_clients(client, "clients/keys", "files").await
    }

    pub fn describe(&self) -> String {
        one_line(&format!("{} still holds a key of {}.", self.path, self.servers.join(", ")))
    }
}

impl Outdated {
    pub async fn find(client: &Client) -> Result<Self> {
        about_clients(client, "clients/outdated", "outdated").await
    }

    pub async fn mend(self, client: &Client, out: Output) -> Result<()> {
        let say = |line: String| if out.json { Ok(()) } else { output::say(line) };
        if !self.servers.is_empty() || !self.backups.is_empty() {
            let request = json!({"places": Places::from_env()});
            let answer = output::while_starting(client.post("clients/outdated/mend", &request)).await?;
            self.backups.iter().try_for_each(|backup| say(one_line(&format!("Encrypted and removed {backup}."))))?;
            for Mended { name, status, enabled, clients, projects, error } in answer.part::<Vec<Mended>>("servers")? {
                let projects = if projects.is_empty() { "every project".into() } else { projects.join(", ") };
                let scope = one_line(&format!("for {}, in {projects}", clients.join(", ")));
                match &*status {
                    "updated" => say(format!("{name} is now {scope}."))?,
                    "added" if !enabled => say(format!(
                        "Added {name} {scope}, switched off. Before you switch it on, add it to the rules that name \
                         the server which it was merged with."
                    ))?,
                    "added" => say(format!("Added {name} {scope}. It was merged with an entry that differs."))?,
                    _ => anyhow::bail!(one_line(&format!("{name} cannot be mended: {}", error.unwrap_or_default()))),
                }
            }
        }
        for editor in self.clients {
            say(connect::again(client, editor, false).await?)?;
        }
        if self.copilot_is_empty {
            say(connect::again(client, Editor::Copilot, true).await?)?;
        }
        Ok(())
    }
}
