//! Claude Code takes everything as options, and reaches Mews over HTTP.

use std::process::Command;

use serde_json::json;

use super::{Launch, ToolNames};
use crate::run::BRIDGE_SECRET;

const TOOLS: ToolNames = ToolNames {
    write: &["Edit", "NotebookEdit", "Write"],
    shell: &["Bash", "Monitor", "PowerShell"],
    web_search: &["WebSearch"],
    web_fetch: &["WebFetch"],
};

pub fn prepare(launch: &Launch, command: &mut Command) {
    let headers = json!({"Authorization": format!("Bearer ${{{BRIDGE_SECRET}}}")});
    let servers = json!({"mcpServers": {"mews": {"type": "http", "url": launch.mcp_url, "headers": headers}}});
    // Without `=`, these options would swallow a prompt that follows them.
    command.arg(format!("--mcp-config={servers}")).args(["--strict-mcp-config", "--allowedTools=mcp__mews"]);
    command.args(launch.withheld(&TOOLS).iter().map(|tool| format!("--disallowedTools={tool}")));
    command.args(launch.other_folders("--add-dir")).arg(format!("--append-system-prompt={}", launch.hint));
    command.env("CLAUDE_CODE_TMPDIR", launch.temporary).env("DISABLE_AUTOUPDATER", "1");
    command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
}
