//! The clients that Mews knows, and where each keeps its servers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::syntax::Syntax;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[schema(as = ClientId)]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Codex,
    Gemini,
    Windsurf,
    Opencode,
    Zed,
    Copilot,
}

/// The variables by which clients find their files.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Places {
    /// Without it, all are taken from the environment of Mews.
    pub home: Option<String>,
    pub xdg_config_home: Option<String>,
    pub claude_config_dir: Option<String>,
    pub codex_home: Option<String>,
    pub gemini_cli_home: Option<String>,
    pub copilot_home: Option<String>,
    /// The folder that the person is in. Its rules are read even if no client lists it as a project.
    pub working_folder: Option<String>,
}

impl Places {
    pub fn from_env() -> Self {
        let folder = |name| std::path::absolute(std::env::var_os(name)?).ok()?.into_os_string().into_string().ok();
        Self {
            home: std::env::home_dir().and_then(|home| home.into_os_string().into_string().ok()),
            xdg_config_home: folder("XDG_CONFIG_HOME"),
            claude_config_dir: folder("CLAUDE_CONFIG_DIR"),
            codex_home: folder("CODEX_HOME"),
            gemini_cli_home: folder("GEMINI_CLI_HOME"),
            copilot_home: folder("COPILOT_HOME"),
            working_folder: std::env::current_dir().ok().and_then(|here| here.into_os_string().into_string().ok()),
        }
    }

    /// These, or this process's if they name no home. `None` if there is no home at all.
    pub fn or_own(self) -> Option<Self> {
        Some(if self.home.is_some() { self } else { Self::from_env() }).filter(|places| places.home().is_absolute())
    }

    pub fn home(&self) -> &Path {
        Path::new(self.home.as_deref().unwrap_or_default())
    }

    /// `~/.config`, which some programs use on macOS too.
    pub fn config(&self) -> PathBuf {
        self.folder(&self.xdg_config_home, ".config")
    }

    fn applications(&self) -> PathBuf {
        if cfg!(target_os = "macos") { self.home().join("Library/Application Support") } else { self.config() }
    }

    pub(crate) fn folder(&self, given: &Option<String>, default: &str) -> PathBuf {
        self.home().join(given.as_deref().unwrap_or(default))
    }
}

impl Client {
    pub const ALL: [Self; 10] = [
        Self::ClaudeDesktop,
        Self::ClaudeCode,
        Self::Cursor,
        Self::Vscode,
        Self::Codex,
        Self::Gemini,
        Self::Windsurf,
        Self::Opencode,
        Self::Zed,
        Self::Copilot,
    ];

    /// Its id, its name, the key of its servers, and its files in a project.
    fn facts(self) -> (&'static str, &'static str, &'static str, &'static [&'static str]) {
        match self {
            Self::ClaudeDesktop => ("claude-desktop", "Claude Desktop", "mcpServers", &[]),
            Self::ClaudeCode => ("claude-code", "Claude Code", "mcpServers", &[".mcp.json"]),
            Self::Cursor => ("cursor", "Cursor", "mcpServers", &[".cursor/mcp.json"]),
            Self::Vscode => ("vscode", "VS Code", "servers", &[".vscode/mcp.json"]),
            Self::Codex => ("codex", "Codex CLI", "mcp_servers", &[".codex/config.toml"]),
            Self::Gemini => ("gemini", "Gemini CLI", "mcpServers", &[".gemini/settings.json"]),
            Self::Windsurf => (
                "windsurf",
                "Devin Desktop",
                "mcpServers",
                &[
                    ".devin/mcp_config.json",
                    ".devin/mcp_config.local.json",
                    ".devin/config.json",
                    ".devin/config.local.json",
                ],
            ),
            Self::Opencode => (
                "opencode",
                "OpenCode",
                "mcp",
                &[".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"],
            ),
            Self::Zed => ("zed", "Zed", "context_servers", &[".zed/settings.json"]),
            Self::Copilot => ("copilot", "Copilot CLI", "mcpServers", &[".mcp.json", ".github/mcp.json"]),
        }
    }

    pub fn id(self) -> &'static str {
        self.facts().0
    }

    pub fn name(self) -> &'static str {
        self.facts().1
    }

    pub(crate) fn section(self) -> &'static str {
        self.facts().2
    }

    pub fn project_files(self) -> &'static [&'static str] {
        self.facts().3
    }

    /// By its id or its name, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        let plain = |text: &str| text.replace([' ', '-', '_'], "").to_lowercase();
        Self::ALL.into_iter().find(|client| [client.id(), client.name()].map(plain).contains(&plain(word)))
    }

    pub(crate) fn syntax(self) -> Syntax {
        if self == Self::Codex { Syntax::Toml } else { Syntax::Json }
    }

    /// The person's own files. Mews is written into the first.
    pub fn user_files(self, places: &Places) -> Vec<PathBuf> {
        let home = places.home();
        match self {
            Self::ClaudeDesktop => vec![places.applications().join("Claude/claude_desktop_config.json")],
            Self::ClaudeCode => vec![places.folder(&places.claude_config_dir, "").join(".claude.json")],
            Self::Cursor => vec![home.join(".cursor/mcp.json")],
            Self::Vscode => {
                ["mcp.json", "settings.json"].map(|name| places.applications().join("Code/User").join(name)).into()
            }
            Self::Codex => vec![places.folder(&places.codex_home, ".codex").join("config.toml")],
            Self::Gemini => vec![places.folder(&places.gemini_cli_home, "").join(".gemini/settings.json")],
            Self::Windsurf => {
                let (devin, windsurf) = (places.config().join("devin"), home.join(".codeium/windsurf"));
                // It was called Windsurf, and still reads that one's file.
                let [first, second] = if windsurf.is_dir() { [&windsurf, &devin] } else { [&devin, &windsurf] };
                vec![first.join("mcp_config.json"), second.join("mcp_config.json"), devin.join("config.json")]
            }
            Self::Opencode => {
                // It merges all three.
                let names = ["opencode.json", "opencode.jsonc", "config.json"];
                let mut files = names.map(|name| places.config().join("opencode").join(name));
                files.sort_by_key(|file| !file.exists());
                files.into()
            }
            Self::Zed if cfg!(target_os = "macos") => vec![home.join(".config/zed/settings.json")],
            Self::Zed => vec![places.config().join("zed/settings.json")],
            Self::Copilot => vec![places.folder(&places.copilot_home, ".copilot").join("mcp-config.json")],
        }
    }

    /// Whether some versions read only some of its files, so that each file which loses an entry must gain Mews.
    pub fn reads_files_apart(self) -> bool {
        self == Self::Windsurf
    }

    /// Whether it has left its file or its folder here.
    pub fn is_installed(self, places: &Places) -> bool {
        let file = &self.user_files(places)[0];
        file.exists() || file.parent().is_some_and(|folder| folder != places.home() && folder.is_dir())
    }
}
