//! Kimi Code takes its servers from a file in its home, and the tools to hide from a variable.

use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::{Launch, ToolNames};

const TOOLS: ToolNames =
    ToolNames { write: &["Edit", "Write"], shell: &["Bash"], web_search: &["WebSearch"], web_fetch: &["FetchURL"] };
/// A trusted project may add servers.
const OTHER_SERVERS_TOOLS: &str = "mcp__!(mews__*)";

pub fn prepare(launch: &Launch, command: &mut Command) -> Result<()> {
    let servers = json!({"mcpServers": {"mews": {"command": launch.helper, "args": ["stdio"]}}});
    launch.home.edit(".kimi-code/mcp.json", |_| Ok(format!("{servers:#}\n")))?;
    launch.home.add_line(".kimi-code/AGENTS.md", launch.hint)?;
    let hidden = [launch.withheld(&TOOLS), vec![OTHER_SERVERS_TOOLS]].concat();
    command.env("KIMI_CODE_TOOLS_DISABLED", hidden.join(",")).env("KIMI_CODE_NO_AUTO_UPDATE", "1");
    command.args(launch.other_folders("--add-dir"));
    Ok(())
}
