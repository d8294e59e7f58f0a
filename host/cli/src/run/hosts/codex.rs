//! Codex takes its settings as `-c` options, which it merges into those of its files.

use std::process::Command;

use anyhow::Result;
use toml_edit::{Array, InlineTable, Value};

use super::Launch;
use crate::run::{BRIDGE_SECRET, BRIDGE_URL};

/// Features that bring in other servers or another memory, and the daemon, which would outlive the turn.
const NEVER: &[&str] = &["apps", "daemon_auto_start", "memories", "plugins", "skill_mcp_dependency_install"];

pub fn prepare(launch: &Launch, command: &mut Command) -> Result<()> {
    let mut servers = other_servers_disabled(launch)?;
    let mews = InlineTable::from_iter([
        ("command", Value::from(launch.helper)),
        ("args", Array::from_iter(["stdio"]).into()),
        ("env_vars", Array::from_iter([BRIDGE_URL, BRIDGE_SECRET]).into()),
        ("enabled", true.into()),
        ("required", true.into()),
        ("default_tools_approval_mode", "approve".into()),
    ]);
    servers.insert("mews", mews.into());

    let mut set = |key: &str, value: Value| _ = command.arg("-c").arg(format!("{key}={value}"));
    set("mcp_servers", servers.into());
    set("developer_instructions", launch.hint.into());
    for feature in NEVER {
        set(&format!("features.{feature}"), false.into());
    }
    let own = launch.own_tools;
    if !own.shell {
        set("features.shell_tool", false.into());
    }
    if !own.web_search {
        set("web_search", "disabled".into());
    }
    if !own.write && !own.shell {
        // `apply_patch` has no switch of its own.
        set("sandbox_mode", "read-only".into());
        set("approval_policy", "never".into());
    } else if cfg!(target_os = "linux") {
        // Codex's sandbox mounts folders, which Landlock forbids; ours stands in for it.
        set("sandbox_mode", "danger-full-access".into());
    } else {
        let folders = launch.folders.iter().filter_map(|folder| folder.to_str());
        set("sandbox_workspace_write.writable_roots", Array::from_iter(folders).into());
    }
    Ok(())
}

/// Codex has no list of allowed servers, so each one in its files is switched off by name.
fn other_servers_disabled(launch: &Launch) -> Result<InlineTable> {
    let mut disabled = InlineTable::new();
    for (name, server) in launch.servers_in_toml(".codex/config.toml")? {
        // The entry must be whole by itself, since Codex skips the file of a project that is not trusted.
        let reach = if server.get("url").is_some() { ("url", "http://off.invalid") } else { ("command", "false") };
        let off = InlineTable::from_iter([(reach.0, Value::from(reach.1)), ("enabled", false.into())]);
        disabled.insert(name, off.into());
    }
    Ok(disabled)
}
