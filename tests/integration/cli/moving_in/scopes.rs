//! Which clients and projects an imported server is for, and with which keys.

use serde_json::{Value, json};

use super::{CURSOR, entry, write_servers};
use crate::cli::terminal::Terminal;
use crate::cli::{assert_has, cli, command, prints};
use crate::harness::{AGENT, LEGACY, Mews, Remote, assert_like, json_of, run};

const CLAUDE: &str = "home/.claude.json";
const GEMINI: &str = "home/.gemini/settings.json";

async fn servers(mews: &Mews) -> Value {
    mews.servers().await.into_iter().map(|server| (server["name"].as_str().unwrap().to_owned(), server)).collect()
}

/// The process that a window in `folder` reaches under this name.
async fn process(mews: &Mews, folder: &str, name: &str) -> Value {
    let client = mews.client_as(AGENT, LEGACY).header("x-mews-project", folder).connect().await;
    json_of(&client.call(&format!("mcp_{name}_process"), json!({})).await)
}

#[tokio::test]
async fn each_server_is_for_the_clients_and_projects_that_had_it() {
    let mews = Mews::start(json!({})).await;
    let (shop, blog) = (mews.folder("shop"), mews.folder("blog"));
    let with = |value: &str| entry(&[], json!({"env": {"WHICH": value}}));
    let project = |db| json!({"mcpServers": {"db": with(db), "lint": with("lint")}});
    let projects = json!({&shop: project("shop"), &blog: project("blog")});
    mews.write(CLAUDE, json!({"mcpServers": {"git": with("git")}, "projects": projects}).to_string());
    let mut off = with("git");
    off["enabled"] = json!(false);
    write_servers(&mews, GEMINI, json!({"git": with("git"), "lint": with("lint")}));
    write_servers(&mews, CURSOR, json!({"git": with("git")}));
    mews.write("home/.config/zed/settings.json", json!({"context_servers": {"git": off}}).to_string());

    prints(&mews, "import --yes --level client", &format!("db-blog is only for {blog}, and is still called db there."))
        .await;
    let expected = json!({
        "git": {"clients": ["claude-code", "gemini"], "projects": null, "cwd": "${project}", "isolation": "session"},
        "git-cursor": {"clients": ["cursor"], "alias": "git", "cwd": "~", "isolation": "session"},
        "git-zed": {"clients": ["zed"], "enabled": false},
        "lint": {"clients": ["gemini"], "projects": null},
        "lint-shop": {"clients": ["claude-code"], "projects": [shop, blog], "alias": "lint"},
        "db": {"clients": ["claude-code"], "projects": [shop], "alias": null},
        "db-blog": {"clients": ["claude-code"], "projects": [blog], "alias": "db"},
    });
    assert_like(&servers(&mews).await, expected);
    assert_eq!(mews.servers().await.len(), 7);
    prints(&mews, "import --yes --level client", "There is nothing new to import.").await;
    for (folder, which) in [(&shop, "shop"), (&blog, "blog")] {
        assert_like(&process(&mews, folder, "db").await, json!({"cwd": folder, "env": {"WHICH": which}}));
    }
}

#[tokio::test]
async fn a_second_import_adds_a_client_or_a_project() {
    let mews = Mews::start(json!({})).await;
    let fx = json!({"fx": entry(&[], json!({}))});
    write_servers(&mews, CLAUDE, fx.clone());
    cli(&mews, "import --yes --level writes").await.success();
    write_servers(&mews, GEMINI, fx);
    // Gemini CLI would not see it yet, so its entry must stay.
    let clients = mews.operator().rows("/api/v1/clients", "clients").await;
    assert_like(&json!(clients), json!({"$contains": {"id": "gemini", "imported": [], "others": ["fx"]}}));
    prints(&mews, "import --yes", "Updated 1 server.").await;
    assert_like(&servers(&mews).await["fx"], json!({"clients": ["claude-code", "gemini"], "allowReads": true}));

    // A variable may mean something else in each project.
    let keyed = entry(&[], json!({"env": {"KEY": "${KEY}"}}));
    for name in ["shop", "blog"] {
        write_servers(&mews, &format!("{name}/.mcp.json"), json!({"ui": entry(&["--crlf"], json!({})), "api": keyed}));
        let mut import = command(&mews, "import --yes --level client --project .");
        run(import.current_dir(mews.path(name)).env("KEY", name)).await.success();
    }
    let (shop, blog) = (mews.folder("shop"), mews.folder("blog"));
    assert_like(&servers(&mews).await["ui"], json!({"clients": null, "projects": [shop, blog]}));
    assert_eq!(process(&mews, &shop, "api").await["env"]["KEY"], "shop");
    assert_eq!(process(&mews, &blog, "api").await["env"]["KEY"], "blog");
}

#[tokio::test]
async fn a_named_file_is_for_everyone_and_an_editors_project_server_runs_in_its_project() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CURSOR, json!({"own": entry(&["--crlf"], json!({}))}));
    mews.write("shop/.vscode/mcp.json", json!({"servers": {"ui": entry(&[], json!({}))}}).to_string());
    for file in [CURSOR, "shop/.vscode/mcp.json"] {
        mews.cli(&["import", "--yes", "--level", "client", mews.path(file).to_str().unwrap()]).await.success();
    }
    let shop = mews.folder("shop");
    let expected = json!({"own": {"clients": null, "projects": null}, "ui": {"clients": null, "projects": [shop]}});
    assert_like(&servers(&mews).await, expected);
    assert_eq!(process(&mews, &mews.folder("shop/src"), "ui").await["cwd"], shop);
    prints(&mews, "import --yes", "There is nothing new to import.").await;
}

#[tokio::test]
async fn a_named_files_remote_server_never_stands_in_for_another_projects_namesake() {
    let mews = Mews::start(json!({})).await;
    let mut remotes = Vec::new();
    for name in ["shop", "blog"] {
        remotes.push(Remote::fixture(&["--instructions", name]).await);
        let file = format!("{name}/.mcp.json");
        write_servers(&mews, &file, json!({"db": {"url": remotes.last().unwrap().url}}));
        mews.cli(&["import", "--yes", "--level", "client", mews.path(&file).to_str().unwrap()]).await.success();
    }
    assert_like(&servers(&mews).await["db"], json!({"projects": null}));
    for name in ["shop", "blog"] {
        assert_like(&process(&mews, &mews.folder(name), "db").await["argv"], json!({"$contains": name}));
    }
}

#[tokio::test]
async fn two_servers_that_use_one_variable_each_keep_their_own_value() {
    let mews = Mews::start(json!({})).await;
    let keyed = |name| entry(&["--instructions", name], json!({"env": {"MODE": "${API_KEY}"}}));
    write_servers(&mews, CLAUDE, json!({"one": keyed("one"), "two": keyed("two")}));
    let mut terminal = Terminal::open(command(&mews, "import --level client"));
    terminal.shows("Import 2 servers? [y/N]").await;
    terminal.types("y\n");
    for name in ["one", "two"] {
        terminal.shows(&format!("{name} needs API_KEY. Its value")).await;
        terminal.stops_echoing().await;
        terminal.types(&format!("{name}\n"));
    }
    assert_eq!(terminal.exit_code().await, Some(0));
    for name in ["one", "two"] {
        assert_eq!(process(&mews, &mews.folder("shop"), name).await["env"]["MODE"], name);
    }
}

#[tokio::test]
async fn a_level_that_is_given_again_changes_the_imported_servers() {
    let (by_hand, remote) = (Remote::fixture(&[]).await, Remote::fixture(&[]).await);
    let mews = Mews::start(json!({})).await;
    mews.operator().post("/api/v1/mcp/servers", json!({"name": "mine", "url": by_hand.url})).await.expect(201);
    let (barred, gone) = (entry(&["--crlf"], json!({})), entry(&[], json!({})));
    let entries = json!({"docs": {"url": remote.url}, "mine": {"url": by_hand.url}, "barred": barred, "gone": gone});
    write_servers(&mews, CURSOR, entries);
    cli(&mews, "import --yes").await.success();
    // The entries are no longer in the file.
    cli(&mews, "connect cursor --all-entries --yes").await.success();
    mews.operator().put("/api/v1/mcp/servers/barred", json!({"permission": "never"})).await.expect(200);
    mews.operator().delete("/api/v1/mcp/servers/gone").await.expect(200);

    assert_has(cli(&mews, "import --yes --level client").await.success(), "Updated 1 server.");
    let permission = |level| json!({"permission": level});
    let expected =
        json!({"docs": permission("always"), "mine": permission("ask"), "barred": permission("never"), "gone": null});
    assert_like(&servers(&mews).await, expected);
    prints(&mews, "import --yes", "There is nothing new to import.").await;
    cli(&mews, "import --yes --level writes").await.success();
    assert_like(&servers(&mews).await["docs"], json!({"permission": "ask", "allowReads": true}));
}

#[tokio::test]
async fn each_clients_timeout_is_carried_over_in_its_own_unit() {
    let mews = Mews::start(json!({})).await;
    let timed = |timeout| json!({"url": "http://127.0.0.1:1/mcp", "timeout": timeout});
    write_servers(&mews, CLAUDE, json!({"claude": timed(json!(600_000)), "ignored": timed(json!(30))}));
    write_servers(&mews, GEMINI, json!({"gemini": timed(json!(1500)), "odd": timed(json!(-1))}));
    write_servers(&mews, CURSOR, json!({"cursor": timed(json!(9000))}));
    mews.write("home/.config/zed/settings.json", json!({"context_servers": {"zed": timed(json!(90))}}).to_string());
    let opencode = json!({"mcp": {"open": timed(json!({"request": 45_000, "startup": 2000}))}});
    mews.write("home/.config/opencode/opencode.json", opencode.to_string());
    let codex =
        "[mcp_servers.codex]\nurl = 'http://127.0.0.1:1/mcp'\ntool_timeout_sec = 7200.0\nstartup_timeout_sec = 300";
    mews.write("home/.codex/config.toml", codex);
    cli(&mews, "import --yes").await.success();
    let servers = servers(&mews).await;
    for (name, idle) in [("claude", "10m"), ("gemini", "1s 500ms"), ("zed", "1m 30s"), ("open", "45s")] {
        assert_eq!(servers[name]["timeouts"], json!({"idle": idle}), "{name}");
    }
    assert_eq!(servers["codex"]["timeouts"], json!({"start": "5m", "idle": "2h"}));
    for name in ["ignored", "odd", "cursor"] {
        assert_like(&servers[name], json!({"name": name, "timeouts": null}));
    }
}
