//! `tests/moved-in-0.1.0` is a home and a data folder as `import --level client` and `connect` of that version left them.

use std::os::unix::fs::PermissionsExt;

use mews_store::{DataFolder, KeySource, Store, hash_token};
use serde_json::{Value, json};

use super::{CURSOR, read, token_in};
use crate::cli::{assert_has, cli, prints};
use crate::harness::{Client, LEGACY, Mews, assert_like, json_of, repository};

/// Where those folders were made.
const ROOT: &str = "/tmp/moved-in";
const CLAUDE: &str = "home/.claude.json";
const CODEX: &str = "home/.codex/config.toml";
const COPILOT: &str = "home/.copilot/mcp-config.json";
const BACKED_UP: [&str; 4] = [CLAUDE, CURSOR, CODEX, COPILOT];

fn backup(file: &str) -> String {
    format!("{file}.mews-backup")
}

async fn open_store(mews: &Mews) -> Store {
    Store::open(&DataFolder::open(&mews.path("data")).unwrap(), None, KeySource::File).await.unwrap()
}

/// Moves the folders to this machine, and starts this version on them.
async fn upgraded() -> Mews {
    let mut mews = Mews::default();
    mews.configure(json!({}));
    let old = |file: &str| std::fs::read(repository(&format!("tests/moved-in-0.1.0/{file}"))).unwrap();
    let root = mews.path("home").parent().unwrap().display().to_string();
    let others = ["home/.claude/settings.json", "home/.config/Code/User/mcp.json"].map(String::from);
    for file in BACKED_UP.into_iter().flat_map(|file| [file.into(), backup(file)]).chain(others) {
        mews.write(&file, String::from_utf8(old(&file)).unwrap().replace(ROOT, &root));
    }
    for file in ["data/mews.db", "data/secret.key"] {
        std::fs::set_permissions(mews.write(file, old(file)), PermissionsExt::from_mode(0o600)).unwrap();
    }
    // A client's record is named after the machine and the folder of its file.
    let (store, machine) = (open_store(&mews).await, std::fs::read_to_string("/etc/machine-id").unwrap_or_default());
    for (name, record) in store.settings_under("client:").await.unwrap() {
        let record = record.0.replace(ROOT, &root);
        let file = serde_json::from_str::<Value>(&record).unwrap()["edits"][0]["file"].as_str().unwrap().to_owned();
        let digest = hash_token(&format!("{machine}{}/", file.rsplit_once('/').unwrap().0));
        let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        store.delete_setting(&name).await.unwrap();
        store.set_setting(&format!("{}:{digest}", name.rsplit_once(':').unwrap().0), &record).await.unwrap();
    }
    store.close().await;
    drop(store);

    let script = format!("#!/bin/sh\nexec node '{}'\n", repository("tests/fixture/main.mjs").display());
    std::fs::set_permissions(mews.write("bin/fixture-server", script), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", mews.folder("bin"), std::env::var("PATH").unwrap());
    let _ = ["shop", "blog"].map(|project| mews.folder(project));
    mews.env("PATH", &path).launch().await;
    mews
}

async fn window(mews: &Mews, file: &str, project: &str) -> Client {
    let client = Client::new(&format!("{}/mcp", mews.url), LEGACY).token(token_in(&read(mews, file)));
    client.header("x-mews-project", &mews.folder(project)).connect().await
}

async fn servers_of(client: &Client) -> Vec<String> {
    let names = client.tool_names().await;
    let mut servers =
        Vec::from_iter(names.iter().filter_map(|name| name.strip_prefix("mcp_")?.strip_suffix("_process")));
    servers.sort_unstable();
    servers.into_iter().map(String::from).collect()
}

#[tokio::test]
async fn a_copy_of_a_server_is_no_way_around_the_rules_that_name_it() {
    let mut mews = upgraded().await;
    mews.configure(json!({"agents": {"careful": {"permissions": {"mcp_git_echo": "never"}}}}));
    mews.restart().await;
    assert_has(
        &cli(&mews, "doctor --fix").await.stdout,
        "Added git-cursor for cursor, in every project, switched off.",
    );
    mews.server_is("git-cursor", "disabled").await;
}

#[tokio::test]
async fn doctor_says_what_the_first_version_left_wrong_and_one_command_mends_it() {
    let mut mews = upgraded().await;
    let originals = BACKED_UP.map(|file| read(&mews, &backup(file)));
    let found = cli(&mews, "doctor").await;
    assert_eq!(found.status.code(), Some(1), "{found:?}");
    for fault in [
        "imported for every client and project",
        "rules: Claude Code, Cursor, VS Code, Codex CLI",
        "left with no servers: Copilot CLI",
        ".claude.json.mews-backup",
        "config.toml still holds a key of docs.",
        "`mews doctor --fix` mends it",
    ] {
        assert_has(&found.stdout, fault);
    }

    prints(&mews, "doctor --fix", "Added git-cursor for cursor").await;
    let after = cli(&mews, "doctor --fix").await;
    assert!(["moving in", "still holds", "Connected"].iter().all(|text| !after.success().contains(text)), "{after:?}");
    for project in ["shop", "blog"] {
        let claude = window(&mews, CLAUDE, project).await;
        assert_eq!(servers_of(&claude).await, ["db", "git", "notes"]);
        assert!(!claude.tool_names().await.contains(&"mcp_git_echo".into()));
        let process = json_of(&claude.call("mcp_db_process", json!({})).await);
        assert_like(&process, json!({"cwd": mews.folder(project), "env": {"WHICH": project}}));
    }
    assert_eq!(servers_of(&window(&mews, COPILOT, "shop").await).await, ["pilot"]);
    assert_eq!(servers_of(&window(&mews, CODEX, "shop").await).await, ["docs"]);
    // Its copy of the server has the value that was given once, and the denial that the person had set.
    let cursor = window(&mews, CURSOR, "shop").await;
    assert_eq!(servers_of(&cursor).await, ["git"]);
    assert!(!cursor.tool_names().await.contains(&"mcp_git_read".into()));
    assert!(json_of(&cursor.call("mcp_git_process", json!({})).await)["env"]["API_TOKEN"].is_string());

    cli(&mews, "disconnect --yes").await.success();
    mews.stop().await;
    let sealed = open_store(&mews).await.settings_under("client-backup:").await.unwrap();
    for (file, original) in BACKED_UP.into_iter().zip(originals) {
        assert!(!mews.path(&backup(file)).exists());
        assert_eq!(read(&mews, file), original);
        assert!(sealed.iter().any(|(_, kept)| serde_json::from_str::<Value>(&kept.0).unwrap()["text"] == original));
    }
}
