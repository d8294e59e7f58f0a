//! Who reached an entry, from which project, and where its program ran.

use std::path::PathBuf;

use mews_config::{Isolation, ServerConfig, Transport, literal};

use crate::variables::PROJECT;
use crate::{Client, Found, Server, usable_name};

const HOME: &str = "~";

#[derive(Clone, Debug)]
pub struct Scope {
    /// What the client calls it, as a name of Mews.
    pub name: String,
    /// The client whose own file holds it. A project's file is for everyone who works there.
    pub client: Option<Client>,
    pub project: Option<PathBuf>,
    /// The `cwd` of a program that names none. `None` for a text of no known client.
    folder: Option<String>,
}

impl Scope {
    pub(crate) fn of(found: &Found) -> Self {
        let origin = &found.origin;
        let project = origin.folder.as_ref().map(|folder| folder.components().collect::<PathBuf>());
        let project_files = origin.client.map_or(&[][..], Client::project_files);
        let is_its_file = |folder: &PathBuf| project_files.iter().any(|name| origin.file == Some(folder.join(name)));
        let is_projects_file = project.as_ref().is_some_and(is_its_file);
        let project = project.filter(|_| is_projects_file || found.keys[0] == "projects");
        let folder = origin.client.map(|client| match client {
            // These have no working folder of their own.
            Client::ClaudeDesktop | Client::Cursor | Client::Vscode | Client::Windsurf => {
                project.as_ref().map_or(HOME.into(), |project| literal(&project.to_string_lossy()))
            }
            _ => PROJECT.into(),
        });
        Self { name: usable_name(&found.name), client: origin.client.filter(|_| !is_projects_file), project, folder }
    }

    /// `config` for this scope alone. A program runs where the client ran it, once for each window.
    pub fn apply(&self, mut config: ServerConfig) -> ServerConfig {
        config.clients = Vec::from_iter(self.client.map(|client| client.id().to_owned()));
        config.projects = Vec::from_iter(self.project.as_ref().map(|project| literal(&project.to_string_lossy())));
        if let Some(folder) = self.folder.as_ref().filter(|_| config.transport() == Transport::Stdio) {
            config.cwd.get_or_insert_with(|| folder.clone());
            config.isolation.get_or_insert(Isolation::Session);
        }
        config
    }

    /// Whether the client sees a server with these keys wherever it saw the entry.
    pub fn is_within(&self, config: &ServerConfig) -> bool {
        let is_listed = |client: Client| config.clients.iter().any(|id| id == client.id());
        let is_inside = |project: &PathBuf| {
            let project = PathBuf::from(literal(&project.to_string_lossy()));
            config.projects.iter().any(|listed| project.starts_with(listed))
        };
        (config.clients.is_empty() || self.client.is_some_and(is_listed))
            && (config.projects.is_empty() || self.project.as_ref().is_some_and(is_inside))
    }

    /// Whether the client ran it in a folder that it chose for the work at hand.
    pub fn depends_on_folder(&self) -> bool {
        self.folder.as_deref().is_some_and(|folder| folder != HOME)
    }
}

impl Server {
    /// Its keys, as an import sets them.
    pub fn scoped(&self) -> ServerConfig {
        self.scope.apply(self.config.clone())
    }
}
