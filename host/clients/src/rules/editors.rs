//! The rules of Cursor, Zed and Copilot CLI, which name a server and a tool apart.

use std::path::PathBuf;

use serde_json::json;

use super::{Effect, Rules, Selector, Source, keys, members, strings};
use crate::{Addition, Client, ENTRY};

pub fn read_cursor(rules: &mut Rules, projects: &[PathBuf]) {
    let own = ["permissions.json", "cli-config.json"]
        .map(|name| Source::new(rules.places.home().join(".cursor").join(name), None));
    let of_projects = projects
        .iter()
        .flat_map(|project| [".cursor/permissions.json", ".cursor/cli.json"].map(|name| Source::within(project, name)));
    for source in own.into_iter().chain(of_projects) {
        let settings = rules.tree(&source);
        let lists: [(&[&str], _, _); 3] = [
            (&["mcpAllowlist"], ("", ""), Effect::Allow),
            (&["permissions", "allow"], ("Mcp(", ")"), Effect::Allow),
            (&["permissions", "deny"], ("Mcp(", ")"), Effect::Deny),
        ];
        for (path, (open, close), effect) in lists {
            for text in strings(path.iter().fold(&settings, |section, key| &section[key])) {
                let named = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)?.split_once(':'));
                let Some((server, tool)) = named else { continue };
                let restatement = rules.restatement(&source.file, true, move |tool| {
                    Addition::Item(keys(path), format!("{open}{ENTRY}:{tool}{close}").into())
                });
                let rank = i64::from(effect == Effect::Deny);
                rules.add(&source, text, Selector::parts(server.trim(), tool.trim()), effect, rank, restatement);
            }
        }
    }
}

pub fn read_zed(rules: &mut Rules) {
    let source = Source::new(Client::Zed.user_files(rules.places).swap_remove(0), None);
    let agent = rules.tree(&source)["agent"].take();
    for (name, settings) in members(&agent["tool_permissions"]["tools"]) {
        let Some((server, tool)) = name.strip_prefix("mcp:").and_then(|rest| rest.split_once(':')) else { continue };
        let effect = if settings["default"] == "deny" { Effect::Deny } else { Effect::Conditional };
        let settings = settings.clone();
        let restatement = rules.restatement(&source.file, false, move |tool| {
            Addition::Member(
                keys(&["agent", "tool_permissions", "tools", &format!("mcp:{ENTRY}:{tool}")]),
                settings.clone(),
            )
        });
        rules.add(&source, name, Selector::parts(server, tool), effect, 0, restatement);
    }
    for (profile, settings) in members(&agent["profiles"]) {
        for (server, preset) in members(&settings["context_servers"]) {
            for (tool, is_on) in members(&preset["tools"]) {
                let (profile, is_on) = (profile.clone(), is_on.clone());
                let restatement = rules.restatement(&source.file, false, move |tool| {
                    Addition::Member(
                        keys(&["agent", "profiles", &profile, "context_servers", ENTRY, "tools", tool]),
                        is_on.clone(),
                    )
                });
                rules.add(&source, tool, Selector::parts(server, tool), Effect::Conditional, 0, restatement);
            }
        }
    }
}

pub fn read_copilot(rules: &mut Rules, projects: &[PathBuf]) {
    let file = Client::Copilot.user_files(rules.places)[0].with_file_name("permissions-config.json");
    for (location, saved) in members(&rules.tree(&Source::new(&file, None))["locations"]) {
        for approval in saved["tool_approvals"].as_array().into_iter().flatten().filter(|one| one["kind"] == "mcp") {
            let Some(server) = approval["serverName"].as_str() else { continue };
            let path = keys(&["locations", location, "tool_approvals"]);
            let restatement = rules.restatement(&file, false, move |tool| {
                Addition::Item(path.clone(), json!({"kind": "mcp", "serverName": ENTRY, "toolName": tool}))
            });
            let selector = Selector::parts(server, approval["toolName"].as_str().unwrap_or("*"));
            rules.add(&Source::new(&file, Some(location.as_ref())), server, selector, Effect::Allow, 0, restatement);
        }
    }
    for project in projects {
        for name in [".github/copilot/settings.json", ".github/copilot/settings.local.json"] {
            let source = Source::within(project, name);
            for server in strings(&rules.tree(&source)["disabledMcpServers"]) {
                rules.switch_off_in(project, server, &source.file);
            }
        }
    }
}
