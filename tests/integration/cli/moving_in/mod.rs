//! Importing clients' servers, connecting the clients, and keeping Mews running.

mod before_and_after;
mod connecting;
mod importing;
mod keys;
mod real_clients;
mod rules;
mod scopes;
mod service;
mod upgrading;

use serde_json::{Value, json};

use crate::harness::{Mews, fixture, repository};

const APPLICATIONS: &str = if cfg!(target_os = "macos") { "home/Library/Application Support" } else { "home/.config" };
const CURSOR: &str = "home/.cursor/mcp.json";

/// Each client's id and its file.
fn client_files() -> [(&'static str, String); 10] {
    [
        ("claude-desktop", format!("{APPLICATIONS}/Claude/claude_desktop_config.json")),
        ("claude-code", "home/.claude.json".into()),
        ("cursor", CURSOR.into()),
        ("vscode", format!("{APPLICATIONS}/Code/User/mcp.json")),
        ("codex", "home/.codex/config.toml".into()),
        ("gemini", "home/.gemini/settings.json".into()),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json".into()),
        ("opencode", "home/.config/opencode/opencode.json".into()),
        ("zed", "home/.config/zed/settings.json".into()),
        ("copilot", "home/.copilot/mcp-config.json".into()),
    ]
}

/// A client's sample as a Windows editor saves it. Its remote server is moved to a closed port of this machine.
fn sample(id: &str) -> String {
    let file = repository(&format!("host/clients/tests/samples/{id}.{}", if id == "codex" { "toml" } else { "json" }));
    let text = std::fs::read_to_string(file).unwrap().replace("https://docs.example", "http://127.0.0.1:1");
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// The fixture as a client's entry, with the keys of `more`.
fn entry(flags: &[&str], mut more: Value) -> Value {
    let mut server = fixture(flags);
    (more["command"], more["args"]) = (server["command"].take(), server["args"].take());
    more
}

fn write_servers(mews: &Mews, file: &str, servers: Value) {
    mews.write(file, format!("{:#}\n", json!({"mcpServers": servers})));
}

fn read(mews: &Mews, file: &str) -> String {
    std::fs::read_to_string(mews.path(file)).unwrap()
}

/// The token that `connect` wrote into a file.
fn token_in(text: &str) -> &str {
    text[text.find("mews_agent").unwrap()..].split('"').next().unwrap()
}
