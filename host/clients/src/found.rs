//! Finds the entries in a client's file, or in text from anywhere.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::syntax::{BOM, Syntax, at};
use crate::{Addition, Client, ENTRY, Error, Places, Result, file};

const MAX_ENTRIES: usize = 500;

/// Where servers stand in a text of no known client, with the client that the key gives away.
const SECTIONS: [(&[&str], Option<Client>); 6] = [
    (&["mcpServers"], None),
    (&["servers"], None),
    (&["mcp_servers"], None),
    (&["context_servers"], Some(Client::Zed)),
    (&["mcp", "servers"], Some(Client::Vscode)),
    (&["mcp"], Some(Client::Opencode)),
];

/// Where a text comes from, which decides what its variables and relative paths mean.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub client: Option<Client>,
    /// Without one, the text may not have other files read.
    pub file: Option<PathBuf>,
    /// The project that its servers belong to.
    pub folder: Option<PathBuf>,
    pub home: PathBuf,
    /// For a `.mcp.json`: the files in which Claude Code notes the entries that the person has rejected.
    pub rejections: Vec<PathBuf>,
}

/// One entry, as it was written.
#[derive(Clone)]
pub struct Found {
    pub name: String,
    /// The keys that lead to it.
    pub keys: Vec<String>,
    pub origin: Arc<Origin>,
    /// `connect` has taken it out of its file.
    pub is_taken_out: bool,
    pub(crate) entry: Value,
    /// A list elsewhere in the file switches it off.
    pub(crate) is_excluded: bool,
}

/// One file, with its entries or the reason why it cannot be read.
pub struct Source {
    pub origin: Origin,
    pub entries: Result<Vec<Found>>,
}

impl Source {
    /// The files that the clients have on this machine: the person's own, then those of `project`.
    pub fn on_this_machine(places: &Places, project: Option<&Path>) -> Vec<Self> {
        let own = Client::ALL.into_iter().flat_map(|client| client.user_files(places));
        let names = Client::ALL.into_iter().flat_map(Client::project_files);
        let files: indexmap::IndexSet<_> = own.chain(names.filter_map(|name| Some(project?.join(name)))).collect();
        let source = |path: PathBuf| {
            let (text, origin) = (file::read(&path).transpose()?, Origin::of(&path, places));
            Some(Self { entries: text.and_then(|text| origin.entries(&text)), origin })
        };
        files.into_iter().filter_map(source).collect()
    }
}

impl Origin {
    /// Tells the client and the project from the file's path.
    pub fn of(file: &Path, places: &Places) -> Self {
        let origin = Self { file: Some(file.to_owned()), home: places.home().to_owned(), ..Self::default() };
        for client in Client::ALL {
            if client.user_files(places).iter().any(|own| own == file) {
                return Self { client: Some(client), ..origin };
            }
        }
        for client in Client::ALL {
            if let Some(name) = client.project_files().iter().find(|name| file.ends_with(name)) {
                let folder = file.ancestors().nth(name.split('/').count()).map(Path::to_owned);
                let rejections = folder.iter().filter(|_| *name == ".mcp.json").flat_map(|it| claude_files(places, it));
                return Self { client: Some(client), rejections: rejections.collect(), folder, ..origin };
            }
        }
        let client = file.ends_with("claude_desktop_config.json").then_some(Client::ClaudeDesktop);
        Self { client, folder: file.parent().map(Path::to_owned), ..origin }
    }

    /// Every entry but Mews's own.
    pub fn entries(&self, text: &str) -> Result<Vec<Found>> {
        let (tree, by_syntax) = match self.client {
            Some(client) => (client.syntax().tree(text)?, None),
            None => any_tree(text, self.file.as_deref().and_then(Path::extension).unwrap_or_default())?,
        };
        let mut found = Vec::new();
        for (keys, by_key) in SECTIONS {
            let keys: Vec<_> = keys.iter().map(ToString::to_string).collect();
            let is_read = match self.client {
                Some(Client::Vscode) => keys == ["servers"] || keys == ["mcpServers"] || keys == ["mcp", "servers"],
                Some(Client::Opencode) => {
                    keys == ["mcp"] || (keys == ["mcp", "servers"] && !is_server(&tree["mcp"]["servers"]))
                }
                Some(client) => keys == [client.section()],
                // Other programs keep mere settings under `mcp`.
                None => keys != ["mcp"] || holds_servers(&tree["mcp"]),
            };
            if is_read {
                let origin = Self { client: self.client.or(by_key).or(by_syntax), ..self.clone() };
                found.extend(origin.section(&tree, keys, &tree["mcp"]["excluded"])?);
            }
        }
        // OpenCode's newer form keeps these two beside the servers.
        found.retain(|one| {
            !(one.keys[0] == "mcp" && one.keys.len() == 2 && ["servers", "timeout"].contains(&&*one.name))
                || is_server(&one.entry)
        });
        // A project's file may hold the entries alone.
        let may_be_bare = matches!(self.client, Some(Client::ClaudeCode | Client::Copilot)) && self.folder.is_some();
        if may_be_bare && found.is_empty() && holds_servers(&tree) {
            found = self.clone().section(&tree, Vec::new(), &Value::Null)?;
        }
        self.mark_switched_off(&tree, &mut found)?;
        // Claude Code keeps the servers of single projects in the person's file.
        let projects = tree["projects"].as_object().filter(|_| self.client.is_none_or(|one| one == Client::ClaudeCode));
        for (folder, project) in projects.into_iter().flatten() {
            let origin = Self { folder: Some(folder.into()), ..self.clone() };
            let keys = ["projects", folder, "mcpServers"].map(String::from).into();
            found.extend(origin.section(&tree, keys, &project["disabledMcpServers"])?);
        }
        if found.is_empty() && self.client.is_none() {
            // A README often shows the entries alone, or one without its name.
            let tree = if is_server(&tree) { Value::from(vec![tree]) } else { tree };
            if holds_servers(&tree) {
                found = self.clone().section(&tree, Vec::new(), &Value::Null)?;
            }
        }
        if found.len() > MAX_ENTRIES {
            return Err(Error::new(format!("it holds more than {MAX_ENTRIES} servers")));
        }
        found.retain(|found| !found.is_mews());
        Ok(found)
    }

    /// Marks the entries that the client's lists switch off, in this text or in a file beside it.
    fn mark_switched_off(&self, tree: &Value, found: &mut [Found]) -> Result<()> {
        let beside = |client, name: &str| {
            let path = self.file.as_ref().filter(|_| self.client == Some(client) && self.folder.is_none());
            let text = path.map_or(Ok(None), |path| file::read(&path.with_file_name(name)));
            let tree = text.and_then(|text| Syntax::Json.tree(&text.unwrap_or_default()));
            tree.map_err(|cause| Error::new(format!("{name} beside it says which servers are off, and {cause}")))
        };
        let enablement = beside(Client::Gemini, "mcp-server-enablement.json")?;
        let settings = beside(Client::Copilot, "settings.json")?;
        let rejected = self.rejected()?;
        let allowed = tree["mcp"]["allowed"].as_array().filter(|names| !names.is_empty());
        for Found { name, is_excluded, .. } in found {
            let name = name.as_str();
            *is_excluded |= allowed.is_some_and(|names| names.iter().all(|one| one != name))
                || rejected.iter().any(|one| one == name)
                || enablement[name.trim().to_lowercase()]["enabled"] == false
                || settings["disabledMcpServers"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        }
        Ok(())
    }

    fn rejected(&self) -> Result<Vec<Value>> {
        let (mut rejected, project) = (Vec::new(), self.folder.as_deref().unwrap_or(Path::new("")).to_string_lossy());
        for path in self.rejections.iter().filter(|_| self.client == Some(Client::ClaudeCode)) {
            let tree = file::read(path).and_then(|text| Syntax::Json.tree(&text.unwrap_or_default()));
            let unreadable = |cause| Error::new(format!("{} says which servers are off, and {cause}", path.display()));
            let tree = tree.map_err(unreadable)?;
            let lists = [&tree, &tree["projects"][&*project]].map(|settings| &settings["disabledMcpjsonServers"]);
            rejected.extend(lists.into_iter().filter_map(Value::as_array).flatten().cloned());
        }
        Ok(rejected)
    }

    fn section(self, tree: &Value, keys: Vec<String>, excluded: &Value) -> Result<Vec<Found>> {
        let entries: Vec<(&str, &Value)> = match at(tree, &keys) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Object(entries)) => entries.iter().map(|(name, entry)| (name.as_str(), entry)).collect(),
            Some(Value::Array(entries)) => entries
                .iter()
                .map(|entry| (entry["name"].as_str().or(entry["id"].as_str()).unwrap_or(""), entry))
                .collect(),
            Some(_) => return Err(Error::new(format!("`{}` does not map names to servers", keys.join(".")))),
        };
        let origin = Arc::new(self);
        let found = |(name, entry): (&str, &Value)| Found {
            name: name.to_owned(),
            keys: keys.iter().cloned().chain([name.to_owned()]).collect(),
            origin: origin.clone(),
            is_taken_out: false,
            entry: entry.clone(),
            is_excluded: excluded.as_array().is_some_and(|names| names.iter().any(|one| one == name)),
        };
        // Strict JSON has no comments, so people write them as members.
        Ok(entries.into_iter().filter(|(_, entry)| !entry.is_string()).take(MAX_ENTRIES + 1).map(found).collect())
    }
}

impl Found {
    /// What switches an entry of this name off in its project, in the person's own file. Few clients have that.
    pub fn switch(&self) -> Option<Addition> {
        let project = self.origin.folder.as_ref().filter(|_| self.origin.client == Some(Client::ClaudeCode))?;
        let path = ["projects", project.to_str()?, "disabledMcpServers"].map(String::from);
        Some(Addition::Item(path.into(), self.name.as_str().into()))
    }

    fn is_mews(&self) -> bool {
        let command = &self.entry["command"];
        let first = if command.is_array() { &command[1] } else { &self.entry["args"][0] };
        let program = command.as_str().or(command[0].as_str()).unwrap_or_default();
        self.name == ENTRY || (Path::new(program).ends_with(ENTRY) && first == "stdio")
    }
}

fn claude_files(places: &Places, project: &Path) -> [PathBuf; 4] {
    [
        Client::ClaudeCode.user_files(places).swap_remove(0),
        places.folder(&places.claude_config_dir, ".claude").join("settings.json"),
        project.join(".claude/settings.json"),
        project.join(".claude/settings.local.json"),
    ]
}

pub(crate) fn is_server(entry: &Value) -> bool {
    ["command", "url", "serverUrl", "httpUrl"].iter().any(|key| entry[key].is_string() || entry[key].is_array())
}

fn holds_servers(section: &Value) -> bool {
    let members = section.as_object().into_iter().flat_map(|members| members.values());
    members.chain(section.as_array().into_iter().flatten()).any(is_server)
}

/// JSON, some members of a JSON object, TOML or YAML, perhaps in a Markdown fence.
fn any_tree(text: &str, extension: &OsStr) -> Result<(Value, Option<Client>)> {
    let text = text.trim_start_matches(BOM);
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    let text = fenced.unwrap_or(text);
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let is_toml = first.starts_with('[') || first.split(':').next().is_some_and(|start| start.contains('='));
    if extension.eq_ignore_ascii_case("toml") || (is_toml && !first.starts_with(['{', '/', '"'])) {
        Ok((Syntax::Toml.tree(text)?, Some(Client::Codex)))
    } else if first.starts_with(['{', '/']) {
        Ok((Syntax::Json.tree(text)?, None))
    } else if first.starts_with('"') {
        Ok((Syntax::Json.tree(&format!("{{{text}\n}}"))?, None))
    } else {
        let tree = mews_config::read_yaml(text).map_err(|error| {
            let place = error.position.map(|at| format!("at line {}, column {}: ", at.line, at.column));
            Error::new(format!("{}{error}", place.unwrap_or_default()))
        });
        Ok((tree?, None))
    }
}
