//! The entry by which each client reaches Mews.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{Client, Found};

/// What Mews is called in a client's file.
pub const ENTRY: &str = "mews";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    /// Through `mews stdio`.
    Stdio,
    Http,
}

/// How one agent gets in.
pub struct Gate<'a> {
    /// Such as `http://127.0.0.1:7411`.
    pub url: &'a str,
    /// The path of the `mews` program.
    pub helper: &'a str,
    pub token: &'a str,
}

impl Client {
    /// The ways in which it can reach Mews, the better one first.
    ///
    /// The helper tells Mews the folder in which the client starts its servers. Cursor may start them anywhere, and
    /// names its project as a root.
    pub fn ways(self) -> &'static [Way] {
        match self {
            Self::ClaudeDesktop => &[Way::Stdio],
            Self::Cursor => &[Way::Http, Way::Stdio],
            _ => &[Way::Stdio, Way::Http],
        }
    }

    pub fn entry(self, way: Way, gate: &Gate) -> Value {
        match way {
            Way::Stdio => self.helper_entry(gate.helper, json!({"MEWS_URL": gate.url, "MEWS_TOKEN": gate.token})),
            Way::Http => self.http_entry(&format!("{}/mcp", gate.url), gate.token),
        }
    }

    pub fn helper_entry(self, helper: &str, env: Value) -> Value {
        match self {
            Self::Opencode => json!({"type": "local", "command": [helper, "stdio"], "environment": env}),
            Self::ClaudeCode | Self::Vscode => {
                json!({"type": "stdio", "command": helper, "args": ["stdio"], "env": env})
            }
            Self::Copilot => json!({"type": "local", "command": helper, "args": ["stdio"], "env": env, "tools": ["*"]}),
            _ => json!({"command": helper, "args": ["stdio"], "env": env}),
        }
    }

    pub fn http_entry(self, url: &str, token: &str) -> Value {
        let headers = json!({"Authorization": format!("Bearer {token}")});
        match self {
            Self::Codex => json!({"url": url, "http_headers": headers}),
            Self::Opencode => json!({"type": "remote", "url": url, "headers": headers, "oauth": false}),
            Self::Windsurf => json!({"serverUrl": url, "headers": headers}),
            Self::Cursor | Self::Zed => json!({"url": url, "headers": headers}),
            Self::Copilot => json!({"type": "http", "url": url, "headers": headers, "tools": ["*"]}),
            _ => json!({"type": "http", "url": url, "headers": headers}),
        }
    }

    /// What a new entry for Mews takes over: the rules on the one in `text`, and how long the client waits for that one
    /// and for those that `moved`.
    pub fn inherited(self, text: &str, moved: &[&Found]) -> Map<String, Value> {
        const KEYS: [&str; 8] = [
            "includeTools",
            "excludeTools",
            "enabled_tools",
            "disabled_tools",
            "disabledTools",
            "trust",
            "default_tools_approval_mode",
            "tools",
        ];
        let tree = self.syntax().tree(text).unwrap_or_default();
        let earlier = &tree[self.section()][ENTRY];
        let mut rules = earlier.as_object().cloned().unwrap_or_default();
        rules.retain(|key, _| KEYS.contains(&key.as_str()));
        // Codex keeps numbers there too, which the tree has as text.
        let tools =
            rules.get_mut("tools").and_then(Value::as_object_mut).into_iter().flat_map(|tools| tools.values_mut());
        tools.filter_map(Value::as_object_mut).for_each(|tool| tool.retain(|key, _| key == "approval_mode"));
        let entries = Vec::from_iter(moved.iter().map(|found| &found.entry).chain([earlier]));
        rules.extend(self.timeouts(&entries));
        if self == Self::Codex && entries.iter().any(|entry| entry["required"] == true) {
            rules.insert("required".into(), true.into());
        }
        rules
    }

    /// The keys that make it wait for Mews as long as it waited for any of `entries`. Mews ends each server's calls
    /// at that server's own time.
    fn timeouts(self, entries: &[&Value]) -> Map<String, Value> {
        // Each with the longest that an entry without the key may get.
        let keys: &[(&str, u64)] = match self {
            Self::Codex => &[("tool_timeout_sec", 300), ("startup_timeout_sec", 30)],
            Self::Gemini | Self::Copilot => &[("timeout", 600_000)],
            Self::Opencode => &[("timeout", 60_000)],
            Self::Zed => &[("timeout", 60)],
            _ => &[],
        };
        let longest = |(key, usual): &(&str, u64)| {
            let written = entries.iter().filter_map(|entry| {
                let value = entry[key].get("execution").unwrap_or(&entry[key]);
                value.as_str()?.replace('_', "").parse::<f64>().ok()
            });
            Some((key.to_string(), json!((written.reduce(f64::max)?.ceil() as u64).max(*usual))))
        };
        keys.iter().filter_map(longest).collect()
    }
}

/// The link to `program` that is on the `PATH`, if there is one. It outlasts an upgrade that moves the program.
pub fn lasting_path(program: &Path) -> PathBuf {
    let is_it = |found: &PathBuf| found.is_absolute() && found.canonicalize().ok() == program.canonicalize().ok();
    which::which_all(ENTRY).into_iter().flatten().find(is_it).unwrap_or_else(|| program.to_owned())
}
