//! Checks a config file as a start would, with no database, and without starting a server or writing a file.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mews_config::{CatalogSource, Config, ConfigFile, Reach, ResolvedServer, Variables};
use mews_gateway::{
    admitted_folder, declared_options, judge_launch, leave_data_folder, refresh, registry_inputs, resolve,
};
use mews_plugins::{
    Embedded, Engine, Inputs, LoadError, Mode, Plugin, PluginSet, Registry, Stored, World, read_component,
};
use mews_routing::facts;
use mews_secrets::Secrets;
use serde::Serialize;
use serde_json::{Value, json};

use crate::settings::{MIN_QUOTED_LENGTH, texts};
use crate::start_error::StartError;
use crate::unmatched::Existing;

pub struct CheckOptions {
    pub file: PathBuf,
    /// It need not exist. The plugins that are dropped into it count.
    pub data_folder: PathBuf,
    pub cache_folder: Option<PathBuf>,
    /// Further plugins, by name.
    pub plugin_files: Vec<(String, PathBuf)>,
    pub embedded: &'static [Embedded],
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub errors: Vec<String>,
    /// What may be right where Mews runs, with its variables and its database.
    pub warnings: Vec<String>,
}

pub async fn check_config(options: CheckOptions) -> Result<Findings, StartError> {
    let file = match ConfigFile::load(&options.file, false) {
        Ok(file) => file,
        Err(error) => return Ok(Findings { errors: vec![error.to_string()], warnings: Vec::new() }),
    };
    let config = &file.config;
    let mut findings = Findings { errors: shared_tokens(config), warnings: config.warnings.clone() };

    let mut stored = Vec::new();
    for (name, path) in &options.plugin_files {
        match read_component(path).await {
            Ok(bytes) => stored.push(Stored { name: name.clone(), bytes }),
            Err(error) => findings.errors.push(format!("plugins.{name}: {error}")),
        }
    }
    let engine = Engine::new(options.cache_folder).map_err(StartError::Engine)?;
    let registry = Registry::new(engine, options.data_folder.clone(), options.embedded.to_vec());
    let declared: BTreeMap<_, _> =
        config.plugins.iter().map(|(name, plugin)| (name.clone(), declared_options(plugin))).collect();
    let mut inputs = registry_inputs(&registry, config, stored, declared, &options.data_folder, Some(&options.file));
    let plugins = refresh(&registry, &mut inputs).await?;
    findings.note_plugins(&plugins, &file);

    let variables = Variables::from_env(Some(&options.file)).with_checkouts(options.data_folder.join("mcp-servers"));
    for (name, server) in config.mcp_servers.iter().filter(|(_, server)| server.enabled) {
        let mut resolved = match resolve(server, config, &variables) {
            Ok(resolved) => resolved,
            Err(error) => {
                let is_local = error.code() == "variable_unset";
                let list = if is_local { &mut findings.warnings } else { &mut findings.errors };
                list.push(format!("mcp_servers.{name}: {error}"));
                continue;
            }
        };
        leave_data_folder(server, &mut resolved, &options.data_folder);
        if let Err(error) = load_component(name, &resolved, config, &registry, &inputs).await {
            findings.errors.push(format!("mcp_servers.{name}.component: {}", explained(name, &error, &file)));
        }
        let facts = Arc::new(facts::server_facts(name, &resolved));
        let projects = server.project_folders(&variables).flatten().collect();
        let judged = async {
            judge_launch(resolved.clone(), facts, &plugins).await?;
            admitted_folder(name, &resolved, projects, &plugins).await
        };
        // A policy that did not load refuses every server, and is reported once.
        if !plugins.slots().iter().any(|slot| slot.fails_closed)
            && let Err(error) = judged.await
        {
            findings.errors.push(format!("mcp_servers.{name}: {error}"));
        }
    }
    for source in &config.catalog.sources {
        if let CatalogSource::File(path) = source {
            findings.note_source(path).await;
        }
    }
    findings.warnings.extend(Existing::in_file(config, &plugins).unmatched().iter().map(ToString::to_string));
    Ok(findings)
}

impl Findings {
    fn note_plugins(&mut self, plugins: &PluginSet, file: &ConfigFile) {
        for slot in plugins.slots() {
            let Some(error) = &slot.error else { continue };
            let list =
                if slot.mode == Mode::Off && slot.origin.is_some() { &mut self.warnings } else { &mut self.errors };
            list.push(format!("plugins.{}: {}", slot.name, explained(&slot.name, error, file)));
        }
        if plugins.refuses_every_call() && !plugins.slots().iter().any(|slot| slot.fails_closed) {
            self.errors.push("plugins.gate.mode: every call is refused unless it is `enforce`".into());
        }
    }

    async fn note_source(&mut self, path: &Path) {
        let fault = |cause: &dyn std::fmt::Display| format!("catalog.sources: {}: {cause}", path.display());
        match tokio::fs::read_to_string(path).await {
            Ok(text) => {
                let parsed = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}'));
                self.errors.extend(parsed.err().map(|cause| fault(&cause)));
            }
            Err(cause) => self.warnings.push(fault(&cause)),
        }
    }
}

fn shared_tokens(config: &Config) -> Vec<String> {
    let mut holders = HashMap::new();
    let shared = config.agents.iter().filter_map(|(name, agent)| {
        let other = holders.insert(agent.token()?, name)?;
        Some(format!("agents.{name}.token: the agent {other} has it too, so neither can sign in"))
    });
    shared.collect()
}

/// The registry has judged the settings of a named plugin already, and knows nothing of a server's own file.
async fn load_component(
    name: &str,
    server: &ResolvedServer,
    config: &Config,
    registry: &Registry,
    inputs: &Inputs,
) -> Result<(), LoadError> {
    let Reach::Wasm(wasm) = &server.reach else { return Ok(()) };
    let plugins = registry.current();
    let world = if wasm.component.is_relative() {
        plugins.slot(&facts::text(&wasm.component)).ok_or(LoadError::Missing)?.world
    } else {
        let component = registry.engine().load(read_component(&wasm.component).await?).await?;
        let own = config.plugins.get(name).filter(|_| plugins.slot(name).is_none());
        let options = own.map(declared_options).unwrap_or_default();
        Some(Plugin::new(name, component, &options, inputs.places.clone()).await?.component().world())
    };
    match world {
        Some(found) if found != World::Server => Err(LoadError::WrongWorld { found, expected: World::Server }),
        _ => Ok(()),
    }
}

/// A component may quote the settings that it refuses, and what came from a variable must stay out of a CI log.
fn explained(plugin: &str, error: &LoadError, file: &ConfigFile) -> String {
    if *error == LoadError::Missing {
        return format!("{error}; correct the name, or give `mews check` its file with --plugin");
    }
    let expanded = json!(file.config.plugins.get(plugin).map(|plugin| &plugin.settings));
    let written = json!(file.plugin_settings(plugin));
    let (mut expanded, written) = (texts(&expanded), texts(&written));
    expanded.retain(|text| text.len() >= MIN_QUOTED_LENGTH && !written.contains(text));
    Secrets::new(expanded.into_iter().map(String::from)).remove_from_text(&error.to_string()).into_owned()
}
