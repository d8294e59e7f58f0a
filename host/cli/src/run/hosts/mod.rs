//! How each CLI is told to use Mews and no other server, and which of its own tools to do without.
//!
//! Turns of one agent share a home and may overlap, so what is written there must suit them all.
//! Each CLI is told not to ask about Mews's tools, since Mews does the asking.

mod claude_code;
mod codex;
mod gemini;
mod grok;
mod kimi;
mod opencode;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use mews_contract::{Host, OwnTools};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use super::home::Home;

pub struct Launch<'a> {
    pub home: &'a Home,
    pub temporary: &'a Path,
    /// The folder that the CLI starts in.
    pub start: &'a Path,
    pub folders: &'a [PathBuf],
    /// The path of this binary.
    pub helper: &'a str,
    pub mcp_url: &'a str,
    /// A line for the system prompt.
    pub hint: &'a str,
    /// The definitions of the turn's tools.
    pub tools: &'a [Value],
    pub own_tools: OwnTools,
    /// The person's own arguments to the CLI.
    pub args: &'a [OsString],
}

/// What a CLI calls its own tools.
struct ToolNames {
    write: &'static [&'static str],
    shell: &'static [&'static str],
    web_search: &'static [&'static str],
    web_fetch: &'static [&'static str],
}

impl Launch<'_> {
    fn withheld(&self, names: &ToolNames) -> Vec<&'static str> {
        let OwnTools { write, shell, web_search, web_fetch } = self.own_tools;
        let groups =
            [(write, names.write), (shell, names.shell), (web_search, names.web_search), (web_fetch, names.web_fetch)];
        groups.into_iter().filter(|(granted, _)| !granted).flat_map(|(_, names)| names).copied().collect()
    }

    /// Each file of this name that the CLI may load, from the project or from its home, with its text.
    fn files_named(&self, name: &str) -> impl Iterator<Item = (PathBuf, String)> {
        let project = self.start.ancestors().filter(|folder| self.folders.iter().any(|top| folder.starts_with(top)));
        let files = project.chain([self.home.path.as_path()]).map(move |folder| folder.join(name));
        files.filter(|file| file.is_file()).filter_map(|file| Some((file.clone(), std::fs::read_to_string(file).ok()?)))
    }

    /// The `mcp_servers` of those files.
    fn servers_in_toml(&self, name: &str) -> Result<Vec<(String, Item)>> {
        let mut found = Vec::new();
        for (file, text) in self.files_named(name) {
            // The parser's own message quotes the file, which a link may have taken from anywhere.
            let config: DocumentMut =
                text.parse().ok().with_context(|| format!("{} is not valid TOML", file.display()))?;
            let servers = config.get("mcp_servers").and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
            found.extend(servers.map(|(name, server)| (name.to_owned(), server.clone())));
        }
        Ok(found)
    }

    /// `OPTION=FOLDER` for each folder but the one that the CLI starts in.
    fn other_folders(&self, option: &str) -> Vec<String> {
        let others = self.folders.iter().filter(|folder| *folder != self.start);
        others.map(|folder| format!("{option}={}", folder.display())).collect()
    }
}

/// Adds the host's options and variables to `command`, and writes its settings.
pub fn prepare(host: Host, launch: &Launch, command: &mut Command) -> Result<()> {
    match host {
        Host::Api => Ok(()),
        Host::ClaudeCode => claude_code::prepare(launch, command),
        Host::Codex => codex::prepare(launch, command),
        Host::Gemini => gemini::prepare(launch, command),
        Host::Grok => grok::prepare(launch, command),
        Host::Kimi => kimi::prepare(launch, command),
        Host::Opencode => opencode::prepare(launch, command),
    }
}

pub fn parse(name: &str) -> serde_json::Result<Host> {
    serde_json::from_value(name.into())
}

/// The host that a program or a package is named after.
pub fn named_by(word: &OsStr) -> Option<Host> {
    match Path::new(word).file_name()?.to_str()?.split(['.', '@']).next()? {
        "claude" | "claude-code" => Some(Host::ClaudeCode),
        "codex" => Some(Host::Codex),
        "gemini" | "gemini-cli" => Some(Host::Gemini),
        "grok" => Some(Host::Grok),
        "kimi" | "kimi-code" => Some(Host::Kimi),
        "opencode" | "opencode-ai" => Some(Host::Opencode),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_known_by_its_program_or_package() {
        for (word, host) in [
            ("claude", Some(Host::ClaudeCode)),
            ("/opt/bin/codex", Some(Host::Codex)),
            ("@openai/codex@0.177.4", Some(Host::Codex)),
            ("bundle/gemini.js", Some(Host::Gemini)),
            ("@moonshot-ai/kimi-code", Some(Host::Kimi)),
            ("opencode-ai@latest", Some(Host::Opencode)),
            ("codex-wrapper", None),
            ("/codex/sh", None),
            ("", None),
        ] {
            assert_eq!(named_by(word.as_ref()), host, "{word}");
        }
    }
}
