//! OpenCode gets a plugin, which offers the turn's tools and restricts the settings once they are merged.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Launch, ToolNames};

const SETTINGS: &str = ".config/opencode";
const PLUGIN: &str = include_str!("opencode.mjs");
/// The names of its permissions. `edit` covers `write` and `apply_patch` too.
const TOOLS: ToolNames =
    ToolNames { write: &["edit"], shell: &["bash"], web_search: &["websearch"], web_fetch: &["webfetch"] };

pub fn prepare(launch: &Launch, command: &mut Command) -> Result<()> {
    let is_pure = launch.args.iter().any(|arg| arg == "--pure" || arg == "--pure=true");
    ensure!(!is_pure, "`--pure` would switch off the plugin that limits OpenCode's tools; leave it out");
    let file = |name| format!("{SETTINGS}/{name}");
    launch.home.edit(&file("plugins/mews.js"), |_| Ok(PLUGIN.into()))?;
    launch.home.add_line(&file("AGENTS.md"), launch.hint)?;
    // Before it loads any plugin, OpenCode downloads its library for plugins, unless these two say that it has.
    let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    for (name, text) in [("package-lock.json", lock.to_string()), ("node_modules/.keep", "\n".into())] {
        launch.home.edit(&file(name), |old| Ok(if old.is_empty() { text } else { old.into() }))?;
    }

    let turn = json!({"tools": launch.tools, "withheld": launch.withheld(&TOOLS), "folders": launch.folders});
    command.env("MEWS_OPENCODE_TURN", turn.to_string());
    command.env("OPENCODE_PURE", "false").env("OPENCODE_DISABLE_AUTOUPDATE", "true");
    Ok(())
}
