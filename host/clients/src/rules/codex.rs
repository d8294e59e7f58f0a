//! Codex's rules, which stand in each server's entry.

use serde_json::json;

use super::{Effect, Rules, Selector, Source, keys, members};
use crate::{Addition, Client, ENTRY, Found};

pub fn read(rules: &mut Rules, entries: &[&Found]) {
    // A project's entry stays where it is, with its rules.
    for found in entries.iter().filter(|found| found.origin.folder.is_none()) {
        let source = Source::of(found);
        let of_tools =
            members(&found.entry["tools"]).map(|(tool, settings)| (tool.as_str(), &settings["approval_mode"]));
        for (tool, mode) in [("*", &found.entry["default_tools_approval_mode"])].into_iter().chain(of_tools) {
            let Some(mode) = mode.as_str() else { continue };
            let settings = json!({"approval_mode": mode});
            let restatement = rules.restatement(&source.file, false, move |tool| {
                Addition::Member(keys(&[Client::Codex.section(), ENTRY, "tools", tool]), settings.clone())
            });
            let effect = if mode == "approve" { Effect::Allow } else { Effect::Ask };
            let text = if tool == "*" { "default_tools_approval_mode" } else { "approval_mode" };
            rules.add(&source, text, Selector::parts(&found.name, tool), effect, 0, restatement);
        }
    }
}
