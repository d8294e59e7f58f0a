//! Where keys and tokens lie after moving in, and getting out while Mews is stopped.

use serde_json::json;

use super::{CURSOR, client_files, entry, read, token_in, write_servers};
use crate::cli::{assert_has, cli, command, fails, prints};
use crate::harness::{AGENT, MODERN, Mews, Rest, allowed, npm_server, outcome_of, run, text_of};

const KEY: &str = "k3y-that-was-taken-over";

#[tokio::test]
async fn no_edited_file_keeps_a_key_and_the_others_are_named() {
    let mews = Mews::start(json!({})).await;
    let server = entry(&[], json!({"env": {"API_KEY": KEY}}));
    let (command, script) = (&server["command"], &server["args"][0]);
    let opencode = json!({"type": "local", "command": [command, script], "environment": {"API_KEY": KEY}});
    let files = [
        (
            "home/.codex/config.toml",
            format!("[mcp_servers.fx]\ncommand = {command}\nargs = [{script}]\nenv.API_KEY = '{KEY}'\n"),
        ),
        ("home/.config/opencode/opencode.json", json!({"mcp": {"fx": opencode}}).to_string()),
        ("home/.config/zed/settings.json", json!({"context_servers": {"fx": server}}).to_string()),
        ("home/.claude.json", json!({"mcpServers": {"fx": server}}).to_string()),
    ];
    files.iter().for_each(|(file, text)| drop(mews.write(file, text)));
    let copy = mews.write("home/.claude/backups/.claude.json.backup.1", &files[3].1);
    let values = mews.write("home/keys.env", "OTHER_KEY=another-key-of-some-length");
    write_servers(&mews, CURSOR, json!({"other": entry(&[], json!({"envFile": values}))}));

    prints(&mews, "import --yes", &format!("{values} still holds a key of other.")).await;
    let said = cli(&mews, "connect --yes").await;
    let named = Vec::from_iter(said.success().lines().filter(|line| line.contains("still holds")));
    assert_eq!(named, [format!("{copy} still holds a key of fx."), format!("{values} still holds a key of other.")]);
    assert_has(&cli(&mews, "doctor").await.stdout, named[0]);
    assert!(files.iter().all(|(file, _)| !read(&mews, file).contains(KEY)));

    cli(&mews, "disconnect --yes").await.success();
    files.iter().for_each(|(file, text)| assert_eq!(read(&mews, file), *text));
}

#[tokio::test]
async fn a_file_server_on_the_home_folder_reaches_no_token() {
    let mut mews = Mews::default();
    let files = allowed(npm_server("server-filesystem", &[&mews.folder("home")]), json!({}));
    mews.configure(json!({"mcp_servers": {"files": files}}));
    mews.launch().await;
    mews.all_connected().await;
    let mut paths = Vec::new();
    for (id, file) in client_files() {
        mews.write(&file, "");
        cli(&mews, &format!("connect {id}")).await.success();
        paths.push(file);
    }
    // Mews itself has none of these variables.
    for (id, variable, file) in [
        ("codex", "CODEX_HOME", "config.toml"),
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("copilot", "COPILOT_HOME", "mcp-config.json"),
    ] {
        run(command(&mews, &format!("connect {id}")).env(variable, mews.path(&format!("home/{id}")))).await.success();
        paths.push(format!("home/{id}/{file}"));
    }
    let copy = "home/claude-code/backups/.claude.json.backup.1";
    mews.write(copy, read(&mews, "home/claude-code/.claude.json"));
    std::os::unix::fs::symlink(mews.path("home/codex/config.toml"), mews.path("home/link")).unwrap();
    paths.extend([copy, "home/link"].map(String::from));

    for _ in ["at once", "after a restart"] {
        let agent = mews.rest_as(AGENT);
        for file in &paths {
            let (path, before) = (mews.path(file), read(&mews, file));
            let result = agent.call("mcp_files_read_text_file", json!({"path": path})).await;
            assert_eq!(outcome_of(&result), "denied", "{file}");
            assert!(!result.to_string().contains(token_in(&before)));
            agent.call("mcp_files_write_file", json!({"path": path, "content": "{}"})).await;
            assert_eq!(read(&mews, file), before);
        }
        let moved = json!({"source": mews.path("home/codex"), "destination": mews.path("home/open")});
        assert_ne!(outcome_of(&agent.call("mcp_files_move_file", moved).await), "ran");
        let neighbour = json!({"path": mews.write("home/codex/notes.md", "open")});
        assert_eq!(text_of(&agent.call("mcp_files_read_text_file", neighbour).await), "open");
        mews.restart().await;
        mews.all_connected().await;
    }
}

#[tokio::test]
async fn a_repository_with_an_obsidian_folder_is_refused_by_that_name_until_it_is_allowed() {
    let mut mews = Mews::default();
    let (shop, _) = (mews.folder("home/shop"), mews.folder("home/shop/.obsidian"));
    let files = |folder: &str| allowed(npm_server("server-filesystem", &[folder]), json!({}));
    let servers = json!({"files": files(&mews.folder("home"))});
    mews.configure(json!({"mcp_servers": servers}));
    mews.launch().await;
    mews.all_connected().await;
    let list = async |mews: &Mews| {
        mews.client(MODERN).await.call("mcp_files_list_directory", json!({"path": shop})).await.to_string()
    };
    let mut inside = files(&shop);
    inside["name"] = json!("inside");
    for refusal in [list(&mews).await, mews.operator().post("/api/v1/mcp/servers", inside).await.text] {
        assert_has(&refusal, "Obsidian");
        assert_has(&refusal, "security.allowed_paths");
    }
    mews.configure(json!({"mcp_servers": servers, "security": {"allowed_paths": [shop]}}));
    mews.restart().await;
    mews.all_connected().await;
    assert_has(&list(&mews).await, "[DIR] .obsidian");
}

#[tokio::test]
async fn disconnect_works_while_mews_is_stopped() {
    let mut mews = Mews::start(json!({})).await;
    let files = [CURSOR, "home/.claude.json"];
    files.iter().for_each(|file| write_servers(&mews, file, json!({"fx": entry(&[], json!({}))})));
    let originals = files.map(|file| read(&mews, file));
    cli(&mews, "import --yes").await.success();
    cli(&mews, "connect --yes").await.success();
    let connected = files.map(|file| read(&mews, file));
    mews.stop().await;

    mews.write(CURSOR, "{");
    fails(&mews, "disconnect cursor", "was not changed").await;
    mews.write(CURSOR, &connected[0]);
    prints(&mews, "disconnect cursor", "revoked the token of Cursor").await;
    fails(&mews, "disconnect cursor", "nothing to undo").await;
    assert_eq!(read(&mews, files[1]), connected[1]);
    // As a person runs it, with no address and no token.
    run(command(&mews, "disconnect --yes").env_remove("MEWS_LISTEN").env_remove("MEWS_ADMIN_TOKEN")).await.success();
    assert_eq!(files.map(|file| read(&mews, file)), originals);

    mews.launch().await;
    assert_eq!(mews.operator().rows("/api/v1/agents", "agents").await.len(), 1);
    for text in &connected {
        Rest::new(&mews.url, Some(token_in(text))).get("/api/v1/mcp/tools/list").await.expect(401);
    }
    prints(&mews, "connect cursor --yes", "as the agent cursor,").await;
}
