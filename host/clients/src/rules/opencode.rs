//! OpenCode's rules: `permission` and the older `tools`, for all of its agents or for one. The last match decides.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::pattern::prefix;
use super::{Effect, Restatement, Rules, Selector, Source, files_in, front_matter, keys, members};
use crate::syntax::Syntax;
use crate::{Addition, Client, ENTRY};

/// An agent's own rules come after all others.
const OF_AN_AGENT: i64 = 1 << 32;

pub fn read(rules: &mut Rules, projects: &[PathBuf]) {
    let folder = rules.places.config().join("opencode");
    for name in ["config.json", "opencode.json", "opencode.jsonc"] {
        read_config(rules, &Source::new(folder.join(name), None));
    }
    read_agents(rules, &folder, None);
    for project in projects {
        for name in Client::Opencode.project_files().iter().rev() {
            read_config(rules, &Source::within(project, name));
        }
        read_agents(rules, &project.join(".opencode"), Some(project));
    }
}

fn read_config(rules: &mut Rules, source: &Source) {
    let config = rules.tree(source);
    read_section(rules, source, &config, Some(&[]));
    for kind in ["agent", "mode"] {
        for (name, agent) in members(&config[kind]) {
            read_section(rules, source, agent, Some(&[kind, name]));
        }
    }
    // The list form of its next version.
    if config["permissions"].is_array() {
        rules.unknown(source, "permissions");
    }
}

fn read_agents(rules: &mut Rules, folder: &Path, project: Option<&Path>) {
    for file in ["agent", "agents"].into_iter().flat_map(|name| files_in(&folder.join(name), "md")) {
        let source = Source::new(file, project);
        let text = rules.text(&source).unwrap_or_default();
        // A description often holds a colon, which the client forgives.
        let lines: Vec<_> = front_matter(&text).lines().filter(|line| !line.starts_with("description:")).collect();
        read_section(rules, &source, &mews_config::read_yaml(&lines.join("\n")).unwrap_or_default(), None);
    }
}

/// `path` leads to the section, if that can be edited.
fn read_section(rules: &mut Rules, source: &Source, section: &Value, path: Option<&[&str]>) {
    let is_for_all = path.is_some_and(<[_]>::is_empty);
    for key in ["tools", "permission"] {
        for (pattern, action) in members(&section[key]) {
            let effect = match action {
                _ if action == "allow" || action == true => Effect::Allow,
                _ if action == "ask" => Effect::Ask,
                _ if (action == "deny" || action == false) && is_for_all => Effect::Deny,
                _ => Effect::Conditional,
            };
            let rank = rules.rules.len() as i64 + if is_for_all { 0 } else { OF_AN_AGENT };
            let restatement = path.and_then(|path| member(rules, &source.file, &[path, &[key]].concat(), action, ""));
            rules.add(source, pattern, Selector::Joined(pattern.clone()), effect, rank, restatement);
        }
    }
}

fn member(rules: &Rules, file: &Path, path: &[&str], action: &Value, ending: &'static str) -> Option<Restatement> {
    let (path, action, prefix) = (keys(path), action.clone(), prefix(Client::Opencode, ENTRY));
    rules.restatement(file, true, move |tool| {
        Addition::Member([&path[..], &[format!("{prefix}{tool}{ending}")]].concat(), action.clone())
    })
}

/// In a project's `file`.
pub fn denial(rules: &Rules, file: &Path) -> Option<Restatement> {
    let config = Syntax::Json.tree(&(rules.texts)(file).ok()??).ok()?;
    let has_room = config.get("permission").is_none_or(Value::is_object);
    // A key that the person's own file has too would keep its early place when the two are merged.
    member(rules, file, &["permission"], &"deny".into(), "*").filter(|_| has_room)
}
