//! The several places and forms in which one client keeps servers.

use mews_clients::Client::{self, *};
use mews_clients::{Places, Source, Values};
use serde_json::{Value, json};

/// Each entry of these files in a home folder, with its client and whether it is on.
fn found(files: &[(&str, Value)]) -> Vec<(Client, String, bool)> {
    let home = tempfile::tempdir().unwrap();
    let whole = |name: &str| home.path().join(name).display().to_string();
    let vscode = Vscode.user_files(&Places { home: Some(whole("")), ..Places::default() })[0].with_file_name("");
    for (name, text) in files {
        let path = home.path().join(name.replace("VSCODE/", &vscode.to_string_lossy()));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.to_string()).unwrap();
    }
    let places = Places { home: Some(whole("")), copilot_home: Some(whole("pilot")), ..Places::default() };
    let sources = Source::on_this_machine(&places, Some(&home.path().join("shop")));
    let entries = sources.into_iter().flat_map(|source| source.entries.unwrap());
    entries
        .map(|one| (one.origin.client.unwrap(), one.name.clone(), one.server(&Values::new()).unwrap().config.enabled))
        .collect()
}

#[test]
fn every_shape_that_a_client_reads_is_read() {
    let (x, local) = (json!({"command": "x"}), json!({"type": "local", "command": ["x"]}));
    for (client, file, text) in [
        (Vscode, "VSCODE/settings.json", json!({"mcp": {"inputs": [], "servers": {"a": x}}})),
        (
            Opencode,
            ".config/opencode/opencode.json",
            json!({"mcp": {"timeout": {"startup": 1}, "servers": {"a": local}}}),
        ),
        (Opencode, "shop/.opencode/opencode.json", json!({"mcp": {"a": local}})),
        (Windsurf, ".config/devin/mcp_config.json", json!({"mcpServers": {"a": x}})),
        (Windsurf, ".config/devin/config.json", json!({"mcpServers": {"a": x}})),
        (Windsurf, ".codeium/windsurf/mcp_config.json", json!({"mcpServers": {"a": x}})),
        (Windsurf, "shop/.devin/config.local.json", json!({"mcpServers": {"a": x}})),
        (Copilot, "pilot/mcp-config.json", json!({"mcpServers": {"a": x}})),
        (Copilot, "shop/.github/mcp.json", json!({"a": x})),
        (ClaudeCode, "shop/.mcp.json", json!({"a": x})),
    ] {
        assert_eq!(found(&[(file, text)]), [(client, "a".into(), true)], "{file}");
    }
    let named_so = json!({"mcp": {"servers": local, "timeout": local}});
    assert_eq!(found(&[(".config/opencode/opencode.json", named_so)]).len(), 2);
}

#[test]
fn what_a_list_switches_off_is_off() {
    let x = json!({"command": "x"});
    let found = found(&[
        (
            ".gemini/settings.json",
            json!({"mcpServers": {"on": x, "unlisted": x, "Paused": x}, "mcp": {"allowed": ["on", "Paused"]}}),
        ),
        (".gemini/mcp-server-enablement.json", json!({"paused": {"enabled": false}, "on": {"enabled": true}})),
        ("pilot/mcp-config.json", json!({"mcpServers": {"on": x, "off": x}})),
        ("pilot/settings.json", json!({"disabledMcpServers": ["off"]})),
    ]);
    assert_eq!(found.len(), 5);
    assert!(found.iter().all(|(_, name, is_on)| *is_on == (name == "on")), "{found:?}");
}
