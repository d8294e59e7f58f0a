//! Claude Code's rules, and Devin's, which are written the same way.

use std::path::{Path, PathBuf};

use super::pattern::prefix;
use super::{
    Effect, Restatement, Rules, Selector, Source, children, files_in, front_matter, keys, read_hooks, strings,
};
use crate::{Addition, Client, ENTRY};

const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
const LOCAL: &str = ".claude/settings.local.json";

pub fn read(rules: &mut Rules, projects: &[PathBuf]) {
    let folder = rules.places.folder(&rules.places.claude_config_dir, ".claude");
    let state = Source::new(Client::ClaudeCode.user_files(rules.places).swap_remove(0), None);
    let known = rules.tree(&state)["projects"].take();

    let managed = files_in(&Path::new(MANAGED).join("managed-settings.d"), "json");
    for file in [Path::new(MANAGED).join("managed-settings.json")].into_iter().chain(managed) {
        read_settings(rules, &Source::new(file, None), None, true);
    }
    let own = Source::new(folder.join("settings.json"), None);
    read_settings(rules, &own, Some(&own.file), true);
    read_definitions(rules, &folder, None);

    for project in projects {
        let (kept, local) = (&known[&*project.to_string_lossy()], project.join(LOCAL));
        // What a repository allows counts only once the person has trusted it.
        let is_trusted =
            project.ancestors().any(|one| known[&*one.to_string_lossy()]["hasTrustDialogAccepted"] == true);
        read_settings(rules, &Source::within(project, ".claude/settings.json"), Some(&local), is_trusted);
        read_settings(rules, &Source::within(project, LOCAL), Some(&local), true);
        read_definitions(rules, &project.join(".claude"), Some(project));
        for name in strings(&kept["disabledMcpServers"]) {
            rules.switch_off_in(project, name, &state.file);
        }
    }
}

pub fn read_devin(rules: &mut Rules, projects: &[PathBuf]) {
    let own = Source::new(rules.places.config().join("devin/config.json"), None);
    read_settings(rules, &own, Some(&own.file), true);
    for project in projects {
        for name in [".devin/config.json", ".devin/config.local.json"] {
            read_settings(rules, &Source::within(project, name), Some(&project.join(".devin/config.local.json")), true);
        }
    }
}

/// `target` is the file in which its rules are said again.
fn read_settings(rules: &mut Rules, source: &Source, target: Option<&Path>, may_allow: bool) {
    let settings = rules.tree(source);
    let lists = [("allow", Effect::Allow), ("ask", Effect::Ask), ("deny", Effect::Deny)];
    for (rank, (list, effect)) in (0..).zip(lists).skip(usize::from(!may_allow)) {
        for text in strings(&settings["permissions"][list]) {
            // An `allow` has to name its server.
            let is_void = effect == Effect::Allow
                && rules.client == Client::ClaudeCode
                && text.split("__").take(2).any(|part| part.contains('*'));
            if let Some(selector) = selector(text).filter(|_| !is_void) {
                let restatement = target.and_then(|file| listed(rules, file, list));
                rules.add(source, text, selector, effect, rank, restatement);
            }
        }
    }
    for name in settings["deniedMcpServers"].as_array().into_iter().flatten().map(|server| &server["serverName"]) {
        match name.as_str() {
            Some(name) => {
                let restatement = target.and_then(|file| listed(rules, file, "deny"));
                rules.add(source, name, Selector::parts(name, "*"), Effect::Deny, i64::MAX, restatement);
            }
            None => rules.unknown(source, "deniedMcpServers"),
        }
    }
    // It judges servers by their commands and URLs, which it would no longer see.
    if !settings["allowedMcpServers"].is_null() {
        rules.unknown(source, "allowedMcpServers");
    }
    read_hooks(rules, source, &settings);
}

/// The tools that subagents, commands and skills name for themselves.
fn read_definitions(rules: &mut Rules, folder: &Path, project: Option<&Path>) {
    let skills = children(&folder.join("skills")).into_iter().map(|skill| skill.join("SKILL.md"));
    for file in ["agents", "commands"].into_iter().flat_map(|kind| files_in(&folder.join(kind), "md")).chain(skills) {
        let source = Source::new(file, project);
        let text = rules.text(&source).unwrap_or_default();
        let lines = front_matter(&text).lines().filter(|line| !line.starts_with("description:"));
        let words = lines.flat_map(|line| line.split([' ', '\t', ',', '[', ']', '"', '\'']));
        for word in words.filter(|word| word.starts_with("mcp__")) {
            selector(word).into_iter().for_each(|one| rules.add(&source, word, one, Effect::Conditional, 0, None));
        }
    }
}

/// `mcp__db` is short for `mcp__db__*`. The client skips a rule that gives a server's tool arguments.
fn selector(text: &str) -> Option<Selector> {
    let is_server = text.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__") && !rest.contains('*'));
    (!text.contains('(')).then(|| Selector::Joined(if is_server { format!("{text}__*") } else { text.to_owned() }))
}

fn listed(rules: &Rules, file: &Path, list: &'static str) -> Option<Restatement> {
    let prefix = prefix(rules.client, ENTRY);
    rules.restatement(file, true, move |tool| {
        Addition::Item(keys(&["permissions", list]), format!("{prefix}{tool}").into())
    })
}

pub fn denial(rules: &Rules, project: &Path, file: &str) -> Option<Restatement> {
    listed(rules, &project.join(file), "deny")
}
