//! Reads the config file.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::{Map, Value};

use crate::{
    Config, InputError, LoadError, ResolveError, Variables,
    document::{Entry, Kind, Node, plain_key, snake_case},
    validate_name,
    variables::{expand, is_variable_name},
};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The keys of a server whose values are not text, and so cannot keep a variable until the server is resolved.
const TYPED_SERVER_KEYS: &[&str] = &[
    "limits",
    "type",
    "transport",
    "permission",
    "prefix",
    "pin",
    "mask",
    "enabled",
    "isolation",
    "start",
    "idlestop",
    "timeouts",
];

/// The config file as it was read.
#[derive(Default)]
pub struct ConfigFile {
    pub config: Config,
    /// The sections as they are written, with variables unexpanded. `None` if there is no file or only comments in it.
    pub written: Option<Map<String, Value>>,
}

impl ConfigFile {
    /// Reads `file`, with this process's environment as its variables. An optional one need not exist.
    pub fn load(file: &Path, is_optional: bool) -> Result<Self, LoadError> {
        let text = match read(file) {
            // A link whose target is gone is a config that went missing, and the defaults may be more lenient.
            Err(cause) if is_optional && cause.kind() == io::ErrorKind::NotFound && !file.is_symlink() => {
                return Ok(Self::default());
            }
            read => read.map_err(|cause| LoadError::Read { file: file.to_owned(), cause })?,
        };
        let damaged = |state| Err(LoadError::Damaged { file: file.to_owned(), state });
        // A crash can leave zeros in place of any part, and the parser takes the first for the end.
        if text.contains('\0') {
            return damaged("partly or wholly NUL bytes");
        }
        if text.trim_start_matches('\u{feff}').trim().is_empty() && file.is_file() {
            return damaged("empty");
        }
        Self::parse(&text, &Variables::from_env(Some(file)))
            .map_err(|problem| LoadError::Invalid { file: file.to_owned(), problem })
    }

    fn parse(text: &str, variables: &Variables) -> Result<Self, InputError> {
        let mut root = Node::from_yaml(text)?;
        if let Kind::Map(sections) = &mut root.kind {
            // `x-` keys hold anchors, as in a Compose file.
            sections.retain(|section| section.key != "$schema" && !section.key.starts_with("x-"));
        }
        let unexpanded = root.clone();
        let mut loader = Loader { variables, server_faults: HashMap::new(), warnings: Vec::new() };
        for section in root.entries_mut() {
            loader.expand_section(section).map_err(|error| error.under(&section.key))?;
        }

        let mut config: Config = root.read()?;
        for (name, server) in &mut config.mcp_servers {
            server.variable_fault = loader.server_faults.remove(name);
            loader.warnings.extend(server.warnings().iter().map(|warning| format!("the server {name}: {warning}")));
        }
        config.warnings = loader.warnings;
        Ok(Self { config, written: unexpanded.position.map(|_| unexpanded.read()).transpose()? })
    }

    /// The sections besides servers, agents and plugins, however their keys are spelled, by their names in the docs.
    pub fn other_sections(&self) -> Map<String, Value> {
        let mut sections = self.written.clone().map(with_documented_keys).unwrap_or_default();
        sections.retain(|name, _| !["mcpservers", "agents", "plugins"].contains(&plain_key(name).as_str()));
        sections
    }

    /// As they are written.
    pub fn plugin_settings(&self, name: &str) -> Option<&Map<String, Value>> {
        fn member<'a>(map: &'a Map<String, Value>, key: &str) -> Option<&'a Map<String, Value>> {
            map.iter().find(|(written, _)| plain_key(written) == key)?.1.as_object()
        }
        member(member(self.written.as_ref()?, "plugins")?.get(name)?.as_object()?, "settings")
    }
}

fn with_documented_keys(section: Map<String, Value>) -> Map<String, Value> {
    let documented = |(key, value): (String, Value)| {
        let value = if let Value::Object(inner) = value { with_documented_keys(inner).into() } else { value };
        let is_camel_case = key.starts_with(char::is_lowercase);
        (if is_camel_case { snake_case(&key) } else { key.to_lowercase() }.replace('-', "_"), value)
    };
    let is_set = |(_, value): &(String, Value)| !value.is_null() && value.as_object().is_none_or(|map| !map.is_empty());
    section.into_iter().map(documented).filter(is_set).collect()
}

impl Config {
    pub fn load(file: &Path) -> Result<Self, LoadError> {
        ConfigFile::load(file, false).map(|file| file.config)
    }

    /// Reads YAML or JSON. Variables are expanded, except in the text of servers, which `resolve` expands.
    pub fn parse(text: &str, variables: &Variables) -> Result<Self, InputError> {
        ConfigFile::parse(text, variables).map(|file| file.config)
    }
}

fn read(file: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(file)?.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text)
}

struct Loader<'a> {
    variables: &'a Variables,
    server_faults: HashMap<String, ResolveError>,
    warnings: Vec<String>,
}

impl Loader<'_> {
    fn expand_section(&mut self, section: &mut Entry) -> Result<(), InputError> {
        let name = plain_key(&section.key);
        if name == "publicurl" {
            return rewrite(&mut section.value, |text| self.expand(text));
        }
        for entry in section.value.entries_mut() {
            if matches!(name.as_str(), "mcpservers" | "agents") {
                validate_name(&entry.key).map_err(|cause| InputError::new(cause).at(entry.position))?;
            }
            let expanded = match (name.as_str(), plain_key(&entry.key).as_str()) {
                ("mcpservers", _) => {
                    self.expand_server(entry);
                    Ok(())
                }
                ("agents", _) => self.expand_agent(entry),
                ("security", "foreignmemorypaths" | "allowedpaths") => self.expand_paths(&mut entry.value),
                ("catalog", "sources") => rewrite(&mut entry.value, |text| self.expand_source(text)),
                _ => rewrite(&mut entry.value, |text| self.expand(text)),
            };
            expanded.map_err(|error| error.under(&entry.key))?;
        }
        Ok(())
    }

    fn expand_server(&mut self, server: &mut Entry) {
        for entry in server.value.entries_mut() {
            let typed = match plain_key(&entry.key).as_str() {
                "oauth" => children(&mut entry.value, &["peragent", "dynamicregistration"]),
                "sandbox" => children(&mut entry.value, &["network"]),
                key => TYPED_SERVER_KEYS.contains(&key).then_some(&mut entry.value).into_iter().collect(),
            };
            for value in typed {
                if let Err(fault) = value.rewrite(&mut |text, _| self.expand(text)) {
                    value.clear();
                    self.server_faults.entry(server.key.clone()).or_insert(fault);
                }
            }
        }
    }

    fn expand_agent(&mut self, agent: &mut Entry) -> Result<(), InputError> {
        for Entry { key, value, .. } in agent.value.entries_mut() {
            let expanded = match plain_key(key).as_str() {
                "token" => rewrite(value, |text| self.expand_token(&agent.key, text)),
                _ => rewrite(value, |text| self.expand(text)),
            };
            expanded.map_err(|error| error.under(key))?;
        }
        Ok(())
    }

    /// A token stays inside Mews, so it may come from `MEWS_TOKEN`, which the stdio helper reads too.
    fn expand_token(&mut self, agent: &str, text: &str) -> Result<String, ResolveError> {
        // Taken as it is written, it would be a token that anyone can guess.
        let is_in_capitals = |name: &&str| is_variable_name(name) && !name.contains(char::is_lowercase);
        if let Some(name) = text.trim().strip_prefix('$').filter(is_in_capitals) {
            self.warnings.push(format!("the agent {agent} is disabled: write its token as ${{{name}}}, with braces"));
            return Ok(String::new());
        }
        let variables = self.variables;
        let mut lookup =
            |name: &str| if name == "MEWS_TOKEN" { Ok(variables.get(name)) } else { variables.get_shared(name) };
        match expand(text, &mut lookup) {
            Err(ResolveError::Unset(name)) => {
                self.warnings.push(format!("the agent {agent} is disabled: its token needs {name}, which is not set"));
                Ok(String::new())
            }
            other => other,
        }
    }

    fn expand_paths(&self, paths: &mut Node) -> Result<(), InputError> {
        if !matches!(paths.kind, Kind::List(_)) {
            return Ok(());
        }
        rewrite(paths, |text| Ok(self.variables.absolute(self.expand(text)?)?.to_string_lossy().into_owned()))
    }

    fn expand_source(&self, text: &str) -> Result<String, ResolveError> {
        let source = self.expand(text)?;
        if source.contains("://") { Ok(source) } else { Ok(self.variables.absolute(source)?.to_string_lossy().into()) }
    }

    fn expand(&self, text: &str) -> Result<String, ResolveError> {
        expand(text, &mut |name| self.variables.get_shared(name))
    }
}

fn rewrite(node: &mut Node, mut change: impl FnMut(&str) -> Result<String, ResolveError>) -> Result<(), InputError> {
    node.rewrite(&mut |text, position| change(text).map_err(|cause| InputError::new(cause).at(position)))
}

fn children<'a>(node: &'a mut Node, keys: &[&str]) -> Vec<&'a mut Node> {
    let named = node.entries_mut().iter_mut().filter(|entry| keys.contains(&plain_key(&entry.key).as_str()));
    named.map(|entry| &mut entry.value).collect()
}
