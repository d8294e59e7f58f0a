//! The commands that change the plugins of a running Mews.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;
use mews_contract::{Candidate, PluginInfo};
use mews_plugins::{Capability, Manifest, Mode, Stats, World};
use reqwest::Method;
use serde_json::{Value, json};

use super::replay::Replay;
use super::source::{self, Source};
use crate::client::{Answer, Client, segment};
use crate::output::{Output, indented, note, one_line, table, word};

const MODES: [&str; 3] = ["enforce", "monitor", "off"];

#[derive(Subcommand)]
pub enum Command {
    /// Add a component to the running Mews, or replace the plugin of its name
    Add {
        #[command(flatten)]
        source: Source,
        /// `monitor` records what it would do, and changes nothing [default: as before, else enforce]
        #[arg(long, value_parser = MODES)]
        mode: Option<String>,
    },
    /// List the plugins, or show one with its settings and versions
    #[command(alias = "ls")]
    List { name: Option<String> },
    /// Change a plugin's mode or settings
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        name: String,
        /// Settings to change. A value is JSON, or else text; `KEY=` removes one
        #[arg(value_name = "KEY=VALUE", group = "change")]
        changes: Vec<String>,
        /// `monitor` records what it would do, and changes nothing
        #[arg(long, value_parser = MODES, group = "change")]
        mode: Option<String>,
        /// All of its settings, as a JSON object or @FILE
        #[arg(long, value_name = "JSON", group = "change")]
        settings: Option<String>,
    },
    /// Remove a plugin with its file, versions and settings
    #[command(alias = "rm")]
    Remove { name: String },
    /// Go back to the version that was in use before
    Rollback {
        name: String,
        /// Another version: the start of its SHA-256, or `embedded`
        #[arg(long, value_name = "VERSION")]
        to: Option<String>,
    },
    /// Run a policy over the recorded calls, and list the verdicts that it would change
    Replay(Replay),
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        match self {
            Self::Add { source, mode } => {
                let mut upload = source.upload().await?;
                upload["mode"] = json!(mode);
                let Candidate { name, sha256, manifest, replaces, etag } =
                    client.post("plugin-candidates/inspect", &upload).await?.read()?;
                note(describe_manifest(&manifest, &name, &sha256));
                out.confirm(match replaces {
                    Some(old) => format!("Replace the version {}?", short(&old)),
                    None => "Add it?".to_owned(),
                })?;
                show_change(&client.edit(Method::POST, "plugins", &etag, &upload).await?, out)?;
            }
            Self::List { name: None } => {
                let answer = client.get("plugins").await?;
                out.show(&answer, || Ok(list(&answer.part::<Vec<PluginInfo>>("plugins")?)))?;
            }
            Self::List { name: Some(name) } => {
                let answer = client.get(&path(&name)).await?;
                out.show(&answer, || Ok(details(&answer.part::<PluginInfo>("plugin")?)))?;
            }
            Self::Set { name, changes, mode, settings } => {
                let mut settings = settings.as_deref().map(source::settings).transpose()?;
                let plugin = one(client, &name).await?;
                if settings.is_none() && !changes.is_empty() {
                    settings = plugin.settings.as_object().cloned();
                }
                for change in &changes {
                    let settings = settings.get_or_insert_default();
                    match change.split_once('=').context("write each setting as KEY=VALUE.")? {
                        (key, "") => settings.shift_remove(key),
                        (key, value) => {
                            settings.insert(key.into(), value.parse::<Value>().unwrap_or_else(|_| json!(value)))
                        }
                    };
                }
                let change = json!({"mode": mode, "settings": settings});
                show_change(&client.edit(Method::PUT, &path(&name), &plugin.etag, &change).await?, out)?;
            }
            Self::Remove { name } => {
                let plugin = one(client, &name).await?;
                out.confirm(format_args!("Remove the plugin {name} with its file, versions and settings?"))?;
                let is_built_in = plugin.versions.iter().any(|version| version.embedded);
                let rest = if is_built_in { " The built-in one is in use again." } else { "" };
                out.show(&client.delete_if(&path(&name), &plugin.etag).await?, || {
                    Ok(format!("Removed {name}.{rest}"))
                })?;
            }
            Self::Rollback { name, to } => {
                let (etag, path) = (one(client, &name).await?.etag, format!("{}/rollback", path(&name)));
                show_change(&client.edit(Method::POST, &path, &etag, &json!({"to": to})).await?, out)?;
            }
            Self::Replay(replay) => return replay.run(client, out).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn path(name: &str) -> String {
    format!("plugins/{}", segment(name))
}

async fn one(client: &Client, name: &str) -> Result<PluginInfo> {
    client.get(&path(name)).await?.part("plugin")
}

fn short(sha256: &str) -> &str {
    sha256.get(..12).unwrap_or(sha256)
}

fn show_change(answer: &Answer, out: Output) -> Result<()> {
    let plugin: PluginInfo = answer.part("plugin")?;
    if plugin.name == "gate" && plugin.mode != Mode::Enforce {
        note("No call runs until `gate` is enforced again.");
    }
    let version = plugin.sha256.as_deref().map_or("none", short);
    let state = format!("{}: version {version}, mode {}.", plugin.name, word(plugin.mode));
    out.show(answer, || Ok([state].into_iter().chain(trouble(&plugin)).collect::<Vec<_>>().join("\n")))
}

fn list(plugins: &[PluginInfo]) -> String {
    let row = |plugin: &PluginInfo| {
        let Stats { calls, asked, denied, faults, total_nanos, .. } = plugin.stats;
        [
            plugin.name.clone(),
            word(plugin.world),
            word(plugin.mode),
            word(plugin.origin),
            plugin.sha256.as_deref().map_or("", short).to_owned(),
            calls.to_string(),
            asked.to_string(),
            denied.to_string(),
            faults.to_string(),
            total_nanos.checked_div(calls).map(|mean| format!("{:.1} µs", mean as f64 / 1e3)).unwrap_or_default(),
        ]
    };
    let header = ["NAME", "WORLD", "MODE", "ORIGIN", "SHA-256", "CALLS", "ASKED", "DENIED", "FAULTS", "MEAN"];
    let troubles =
        plugins.iter().filter_map(|plugin| Some(format!("{}\n{}", trouble(plugin)?, indented(&plugin_remedy(plugin)))));
    [table(header, plugins.iter().map(row))].into_iter().chain(troubles).collect::<Vec<_>>().join("\n\n")
}

pub fn trouble(plugin: &PluginInfo) -> Option<String> {
    let effect = match &plugin.sha256 {
        _ if plugin.fails_closed => "refuses everything until it is repaired, removed or switched off",
        Some(_) => "keeps its last good version",
        None => "is not loaded",
    };
    Some(format!("{} {effect}: {}", plugin.name, one_line(plugin.error.as_ref()?)))
}

pub fn plugin_remedy(plugin: &PluginInfo) -> String {
    let guards = plugin.mode == Mode::Enforce && matches!(plugin.world, None | Some(World::Policy | World::Mask));
    let later = if guards && !plugin.fails_closed { " After a restart it would refuse everything." } else { "" };
    format!("Replace it, or run `mews plugin remove {}`.{later}", plugin.name)
}

fn details(plugin: &PluginInfo) -> String {
    let about = plugin
        .manifest
        .as_ref()
        .zip(plugin.sha256.as_ref())
        .map(|(it, sha256)| describe_manifest(it, &plugin.name, sha256));
    let versions = plugin.versions.iter().map(|version| {
        let notes = [("in use", version.in_use), ("embedded", version.embedded)].into_iter();
        let notes: Vec<_> = notes.filter_map(|(note, holds)| holds.then_some(note)).collect();
        [short(&version.sha256).to_owned(), version.version.clone().unwrap_or_default(), notes.join(", ")]
    });
    let options = format!("Mode: {}\nSettings: {:#}", word(plugin.mode), plugin.settings);
    let parts = [about, trouble(plugin), Some(options), Some(table(["SHA-256", "VERSION", ""], versions))];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn describe_manifest(manifest: &Manifest, name: &str, sha256: &str) -> String {
    let wishes = manifest.capabilities.iter().map(|capability| match capability {
        Capability::ReadFolders => "to read granted folders".to_owned(),
        Capability::WriteFolders => "to read and write granted folders".to_owned(),
        Capability::Host(host) if host == "*" => "to reach any granted host".to_owned(),
        Capability::Host(host) => format!("to reach {host}"),
        Capability::Secret(name) => format!("the secret {name}"),
    });
    let wishes = match wishes.collect::<Vec<_>>() {
        none if none.is_empty() => "no folder, host or secret".to_owned(),
        wishes => wishes.join("; "),
    };
    let lines = [
        format!("{name} {} ({}): {}", manifest.version, manifest.world, manifest.description),
        format!("SHA-256: {sha256}"),
        format!("Hooks: {}", Vec::from_iter(manifest.hooks.iter().map(word)).join(", ")),
        format!("Asks for: {wishes}"),
    ];
    lines.map(|line| one_line(&line)).join("\n")
}
