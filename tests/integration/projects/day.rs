//! A day's work in two projects at once, with real servers: without Mews, and again after moving in.

use std::collections::BTreeMap;
use std::path::Path;

use axum::extract::Path as Route;
use axum::response::Html;
use axum::routing::get;
use futures_util::future::join_all;
use tokio::sync::Barrier;

use super::*;

const PROJECTS: [&str; 2] = ["shop", "blog"];
const CLAUDE: &str = "home/.claude.json";
/// The one statement of the day that the `gate` policy asks about.
const DESTRUCTIVE: &str = "DELETE FROM notes";

/// A home with two repositories, and Claude Code's servers for them.
async fn lived_in() -> Mews {
    let mews = Mews::default();
    let (home, code) = (mews.path("home"), mews.folder("home/code"));
    mews.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    let entry = |server: Value| json!({"type": "stdio", "command": server["command"], "args": server["args"]});
    let mut projects = json!({});
    for name in PROJECTS {
        let folder = mews.folder(&format!("home/code/{name}"));
        mews.write(&format!("home/code/{name}/.gitignore"), "*.db\n*.png\n.playwright-mcp\n");
        run(command("git", &home).args(["init", "--initial-branch=main", &folder])).await.success();
        let args = ["--db-path", &format!("{folder}/app.db")];
        let sqlite = entry(json!({"command": third_party("sqlite/bin/mcp-server-sqlite"), "args": args}));
        projects[folder] = json!({"mcpServers": {"sqlite": sqlite}, "hasTrustDialogAccepted": true});
    }
    let playwright = json!([
        third_party("npm/node_modules/@playwright/mcp/cli.js"),
        "--headless",
        "--isolated",
        "--executable-path",
        repository("tests/catalog/bin/test-chromium"),
    ]);
    let servers = json!({
        "files": entry(npm_server("server-filesystem", &[&code])),
        "git": entry(python_server("mcp-server-git", &[])),
        "playwright": entry(json!({"command": "node", "args": playwright})),
    });
    mews.write(CLAUDE, format!("{:#}\n", json!({"mcpServers": servers, "projects": projects})));
    mews
}

/// Server, tool and arguments.
fn script(project: &str, site: &str) -> Vec<(&'static str, &'static str, Value)> {
    let sql = |tool, query: String| ("sqlite", tool, json!({"query": query}));
    let git = |tool, mut arguments: Value| {
        arguments["repo_path"] = json!(".");
        ("git", tool, arguments)
    };
    let mut calls = vec![
        ("files", "list_allowed_directories", json!({})),
        ("files", "create_directory", json!({"path": "docs"})),
        sql("create_table", "CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)".into()),
        sql("write_query", "INSERT INTO notes (text) VALUES ('draft')".into()),
        sql("write_query", DESTRUCTIVE.into()),
    ];
    for task in ["morning", "evening"] {
        let (file, text) = (format!("docs/{task}.md"), format!("{project} in the {task}"));
        calls.extend([
            ("playwright", "browser_navigate", json!({"url": format!("{site}/{project}-{task}")})),
            ("files", "write_file", json!({"path": file, "content": format!("# {text}\nTODO\n")})),
            ("files", "edit_file", json!({"path": file, "edits": [{"oldText": "TODO", "newText": "Done"}]})),
            ("files", "read_text_file", json!({"path": file})),
            git("git_status", json!({})),
            git("git_add", json!({"files": [file]})),
            git("git_diff_staged", json!({})),
            git("git_commit", json!({"message": text})),
            sql("write_query", format!("INSERT INTO notes (text) VALUES ('{text}')")),
            sql("read_query", "SELECT * FROM notes".into()),
            ("playwright", "browser_snapshot", json!({"filename": format!("{task}.yml")})),
            ("playwright", "browser_take_screenshot", json!({"type": "png", "filename": format!("{task}.png")})),
        ]);
    }
    calls.push(("files", "write_file", json!({"path": "NOTES.md", "content": project})));
    calls.push(("playwright", "browser_close", json!({})));
    calls
}

/// Starts what Claude Code would in this folder, by the entries' names.
async fn launch(mews: &Mews, folder: &str) -> BTreeMap<String, Window> {
    let config: Value = serde_json::from_slice(&std::fs::read(mews.path(CLAUDE)).unwrap()).unwrap();
    let scopes = [&config["mcpServers"], &config["projects"][folder]["mcpServers"]];
    let mut servers = BTreeMap::new();
    for (name, entry) in scopes.into_iter().filter_map(Value::as_object).flatten() {
        let program = entry["command"].as_str().unwrap_or_else(|| panic!("{name} is no program"));
        let mut server = command(program, &mews.path("home"));
        server.current_dir(folder).args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
        server.envs(entry["env"].as_object().into_iter().flatten().map(|(name, it)| (name, it.as_str().unwrap())));
        let mut window = Window::open(&mut server, LEGACY, Some(roots_of(&[folder]))).await;
        window.tool_names().await;
        servers.insert(name.clone(), window);
    }
    servers
}

/// Runs both projects' scripts in step, and gives the calls that waited for a person.
async fn work(mews: &Mews, site: &str, entries: &[&str]) -> Vec<Value> {
    let in_step = &Barrier::new(PROJECTS.len());
    let days = PROJECTS.map(async |project| {
        let mut servers = launch(mews, &mews.folder(&format!("home/code/{project}"))).await;
        assert_eq!(servers.keys().collect::<Vec<_>>(), entries);
        let mut asked = Vec::new();
        for (server, tool, arguments) in script(project, site) {
            in_step.wait().await;
            let (window, name) = match servers.contains_key(server) {
                true => (servers.get_mut(server).unwrap(), tool.to_owned()),
                false => (servers.get_mut("mews").unwrap(), format!("mcp_{server}_{tool}")),
            };
            let mut result = window.call(&name, arguments.clone()).await;
            if let Some(approval) = result["_meta"]["mews/approvalId"].as_str() {
                asked.push(json!({"code": result["_meta"]["mews/code"], "arguments": arguments}));
                let route = format!("/api/v1/approvals/{approval}/approve");
                mews.operator().post(&route, json!({})).await.expect(200);
                result = window.call(&name, arguments).await;
            }
            assert_ne!(result["isError"], true, "{name} in {project}: {result}");
        }
        join_all(servers.into_values().map(Window::close)).await;
        asked
    });
    join_all(days).await.concat()
}

/// Every file under `code`, each database as its rows, and each repository as its log.
async fn outcome(mews: &Mews) -> BTreeMap<String, String> {
    let (home, code) = (mews.path("home"), mews.path("home/code"));
    let mut found = BTreeMap::new();
    let mut folders = vec![code.clone()];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(&code).unwrap().to_str().unwrap().to_owned();
            let output = async |program: &Path, args: &[&str]| {
                run(command(program, &home).current_dir(path.parent().unwrap()).args(args)).await.success().to_owned()
            };
            let content = if name.ends_with(".git") {
                output("git".as_ref(), &["log", "--format=%s %T", "--stat"]).await
            } else if name.ends_with(".db") {
                let dump = "import sqlite3; print(*sqlite3.connect('app.db').iterdump())";
                output(&third_party("base/bin/python"), &["-c", dump]).await
            } else if name.ends_with(".playwright-mcp") {
                // Its files are named after the time.
                String::new()
            } else if path.is_dir() {
                folders.push(path);
                continue;
            } else if name.ends_with(".png") {
                assert!(std::fs::read(&path).unwrap().starts_with(b"\x89PNG"));
                String::new()
            } else {
                std::fs::read_to_string(&path).unwrap()
            };
            found.insert(name, content);
        }
    }
    found
}

#[tokio::test]
async fn a_day_in_two_projects_leaves_the_same_files_and_rows() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = format!("http://{}", listener.local_addr().unwrap());
    let page = get(async |Route(name): Route<String>| Html(format!("<h1>{name}</h1>")));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/{name}", page)).into_future());

    let without = lived_in().await;
    work(&without, &site, &["files", "git", "playwright", "sqlite"]).await;
    let expected = outcome(&without).await;
    for project in PROJECTS {
        assert_eq!(expected[&format!("{project}/NOTES.md")], project);
        for file in ["app.db", ".git", "evening.yml"] {
            let content = &expected[&format!("{project}/{file}")];
            assert!(content.contains("evening") && PROJECTS.iter().all(|it| content.contains(it) == (*it == project)));
        }
    }

    let mut mews = lived_in().await;
    mews.configure(json!({"approvals": {"hold": "0s"}}));
    mews.launch().await;
    mews.cli(&["import", "--yes"]).await.success();
    mews.cli(&["connect", "--yes"]).await.success();
    let asked = work(&mews, &site, &["mews"]).await;
    let calls = PROJECTS.len() * script("", "").len();
    println!("Mews asked {} times in {calls} calls: {}", asked.len(), json!(asked));
    assert_eq!(outcome(&mews).await, expected);
    let by_the_gate = json!({"code": {"$not": "permission_ask"}, "arguments": {"query": DESTRUCTIVE}});
    assert_like(&json!(asked), json!([by_the_gate, by_the_gate]));
}
