//! Gemini CLI's rules: lists in its settings, `trust` in an entry, and policy files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::pattern::prefix;
use super::{Effect, Restatement, Rules, Selector, Source, files_in, front_matter, keys, read_hooks, strings};
use crate::{Addition, Client, ENTRY, Found};

const SETTINGS: &str = ".gemini/settings.json";
const SYSTEM: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };
/// The priorities of a person's policies run from 0 to 999, and the client gives its settings places among them.
const LISTS: [(&str, Effect, i64); 4] = [
    ("core", Effect::Allow, 250),
    ("allowed", Effect::Allow, 300),
    ("confirmationRequired", Effect::Ask, 350),
    ("exclude", Effect::Deny, 400),
];
const TRUST: i64 = 200;
const ADMINISTRATOR: i64 = 1000;

pub fn read(rules: &mut Rules, projects: &[PathBuf], entries: &[&Found]) {
    let own = Source::new(Client::Gemini.user_files(rules.places).swap_remove(0), None);
    let settings = read_settings(rules, &own, true);
    read_settings(rules, &Source::new(Path::new(SYSTEM).join("settings.json"), None), false);
    read_agents(rules, &own.file.with_file_name("agents"), None);

    // Paths that the settings name take the place of the usual folder.
    let home = rules.places.home();
    let named = strings(&settings["policyPaths"]).map(|path| home.join(path.trim_start_matches("~/")));
    let named: Vec<_> = named.collect();
    let folders = if named.is_empty() { vec![own.file.with_file_name("policies")] } else { named };
    let target = folders.iter().find(|path| !path.is_file()).map(|folder| folder.join("mews.toml"));
    for path in folders {
        for file in if path.is_file() { vec![path] } else { files_in(&path, "toml") } {
            read_policies(rules, &Source::new(file, None), target.as_deref(), 0);
        }
    }
    for file in files_in(&Path::new(SYSTEM).join("policies"), "toml") {
        read_policies(rules, &Source::new(file, None), None, ADMINISTRATOR);
    }
    for found in entries.iter().filter(|found| found.entry["trust"] == true && found.origin.folder.is_none()) {
        let rule = json!({"decision": "allow", "priority": TRUST, "modes": ["default", "autoEdit", "yolo"]});
        let restatement = target.as_ref().and_then(|file| policy(rules, file, rule));
        rules.add(&Source::of(found), "trust", Selector::parts(&found.name, "*"), Effect::Allow, TRUST, restatement);
    }

    for project in projects {
        let source = Source::within(project, SETTINGS);
        let lists = read_settings(rules, &source, true)["mcp"].take();
        read_agents(rules, &project.join(".gemini/agents"), Some(project));
        let is_among = |list: &str, name: &str| strings(&lists[list]).any(|one| one == name);
        for Found { name, .. } in entries.iter().filter(|found| found.origin.folder.is_none()) {
            if is_among("excluded", name) || (strings(&lists["allowed"]).next().is_some() && !is_among("allowed", name))
            {
                rules.switch_off_in(project, name, &source.file);
            }
        }
    }
}

fn read_settings(rules: &mut Rules, source: &Source, is_editable: bool) -> Value {
    let settings = rules.tree(source);
    for (list, effect, rank) in LISTS {
        for text in strings(&settings["tools"][list]) {
            let restatement = listed(rules, &source.file, list).filter(|_| is_editable);
            rules.add(source, text, selector(text.split('(').next().unwrap_or(text)), effect, rank, restatement);
        }
    }
    let allowed: Vec<_> = strings(&settings["mcp"]["allowed"]).collect();
    match allowed.is_empty() || allowed.contains(&ENTRY) {
        true => {}
        false if !is_editable => rules.unknown(source, "mcp.allowed"),
        false => rules.admissions.push((source.file.clone(), Addition::Item(keys(&["mcp", "allowed"]), ENTRY.into()))),
    }
    read_hooks(rules, source, &settings);
    settings
}

fn read_policies(rules: &mut Rules, source: &Source, target: Option<&Path>, tier: i64) {
    for rule in rules.tree(source)["rule"].as_array().into_iter().flatten().filter(|rule| rule.is_object()) {
        let priority: i64 = rule["priority"].as_str().and_then(|number| number.parse().ok()).unwrap_or_default();
        let is_conditional = ["argsPattern", "modes", "interactive", "subagent", "toolAnnotations"]
            .iter()
            .any(|key| !rule[key].is_null());
        let effect = match rule["decision"].as_str() {
            Some("allow") => Effect::Allow,
            Some("deny") if is_conditional => Effect::Conditional,
            Some("deny") => Effect::Deny,
            _ => Effect::Ask,
        };
        let mut twin = rule.clone();
        twin["priority"] = priority.into();
        twin.as_object_mut().map(|members| members.shift_remove("mcpName"));
        for tool in strings(&rule["toolName"]).chain(rule["toolName"].is_null().then_some("*")) {
            let selector = match rule["mcpName"].as_str() {
                Some(server) => {
                    Selector::parts(server, tool.strip_prefix(&prefix(Client::Gemini, server)).unwrap_or(tool))
                }
                None => selector(tool),
            };
            let restatement = target.and_then(|file| policy(rules, file, twin.clone()));
            rules.add(source, tool, selector, effect, tier + priority, restatement);
        }
    }
}

/// The tools that subagents name for themselves.
fn read_agents(rules: &mut Rules, folder: &Path, project: Option<&Path>) {
    for source in files_in(folder, "md").into_iter().map(|file| Source::new(file, project)) {
        let text = rules.text(&source).unwrap_or_default();
        for tool in strings(&mews_config::read_yaml(front_matter(&text)).unwrap_or_default()["tools"]) {
            rules.add(&source, tool, selector(tool), Effect::Conditional, 0, None);
        }
    }
}

fn selector(name: &str) -> Selector {
    match name.strip_prefix("mcp_").and_then(|rest| rest.strip_suffix("_*")) {
        Some(server) => Selector::parts(server, "*"),
        // The client puts dots for the middle of a long name.
        None => Selector::Joined(name.replace("...", "*")),
    }
}

/// Its only patterns are for whole servers.
fn listed(rules: &Rules, file: &Path, list: &'static str) -> Option<Restatement> {
    rules.restatement(file, false, move |tool| Addition::Item(keys(&["tools", list]), full_name(tool)))
}

fn policy(rules: &Rules, file: &Path, rule: Value) -> Option<Restatement> {
    rules.restatement(file, false, move |tool| {
        let mut rule = rule.clone();
        rule["toolName"] = full_name(tool);
        Addition::Item(keys(&["rule"]), rule)
    })
}

fn full_name(tool: &str) -> Value {
    format!("{}{tool}", prefix(Client::Gemini, ENTRY)).into()
}

pub fn denial(rules: &Rules, project: &Path) -> Option<Restatement> {
    listed(rules, &project.join(SETTINGS), "exclude")
}
