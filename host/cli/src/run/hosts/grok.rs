//! Grok takes its servers from the settings in its home, and its rules as options.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Value, table, value};

use super::{Launch, ToolNames};

const SETTINGS: &str = ".grok/config.toml";
const DISABLED: &str = "disabled_mcp_servers";
/// Switches that bring in other servers or another memory.
const NEVER: &[&str] =
    &["GROK_CLAUDE_MCPS_ENABLED", "GROK_CURSOR_MCPS_ENABLED", "GROK_MANAGED_MCPS_ENABLED", "GROK_MEMORY"];
/// The classes of its permission rules. `--disallowed-tools` would remove the tools, but not in an interactive session.
const TOOLS: ToolNames =
    ToolNames { write: &["Edit"], shell: &["Bash"], web_search: &["WebSearch"], web_fetch: &["WebFetch"] };

pub fn prepare(launch: &Launch, command: &mut Command) -> Result<()> {
    let mut others: BTreeSet<_> = launch.servers_in_toml(SETTINGS)?.into_iter().map(|(name, _)| name).collect();
    let shared =
        launch.files_named(".mcp.json").filter_map(|(_, text)| serde_json::from_str::<serde_json::Value>(&text).ok());
    others.extend(shared.filter_map(|file| file["mcpServers"].as_object().cloned()).flatten().map(|(name, _)| name));
    launch.home.edit(SETTINGS, |settings| with_server(settings, launch.helper, others))?;

    command.envs(NEVER.iter().map(|name| (name, "0")));
    command.arg("--allow=MCPTool(mews__*)").arg(format!("--rules={}", launch.hint));
    command.args(launch.withheld(&TOOLS).iter().map(|class| format!("--deny={class}")));
    // The search runs at the model's provider, where no rule reaches it.
    if !launch.own_tools.web_search {
        command.arg("--disable-web-search");
    }
    Ok(())
}

/// Grok's list of allowed servers is for administrators alone, so the `others` are switched off by name.
fn with_server(settings: &str, helper: &str, mut others: BTreeSet<String>) -> Result<String> {
    let mut settings: DocumentMut = settings.parse()?;
    let disabled = settings.get(DISABLED).and_then(Item::as_array).into_iter().flatten();
    others.extend(disabled.filter_map(Value::as_str).map(String::from));
    others.remove("mews");
    settings.insert(DISABLED, value(Array::from_iter(others)));
    let mews = InlineTable::from_iter([("command", Value::from(helper)), ("args", Array::from_iter(["stdio"]).into())]);
    // A leader process would serve later turns with this one's secret.
    for (section, key, setting) in [("mcp_servers", "mews", value(mews)), ("cli", "use_leader", value(false))] {
        let table = settings.entry(section).or_insert_with(table).as_table_like_mut();
        table.with_context(|| format!("{section} is not a table"))?.insert(key, setting);
    }
    Ok(settings.to_string())
}
