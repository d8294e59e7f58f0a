use serde_json::json;

use super::{CURSOR, client_files, entry, sample, write_servers};
use crate::cli::terminal::Terminal;
use crate::cli::{assert_failed, assert_has, cli, command, fails, prints, with_input};
use crate::harness::{AGENT, MODERN, Mews, Remote, Reply, assert_like, json_of, outcome_of, run};

const KEY: &str = "k3y-0f-the-docs";
const PREVIEW: &str = "/api/v1/clients/import/preview";

#[tokio::test]
async fn the_clients_files_import_as_one_server_for_each_way_of_running_it() {
    let mews = Mews::start(json!({})).await;
    for (id, file) in client_files() {
        mews.write(&file, sample(id));
    }
    let found = mews.operator().post(PREVIEW, json!({})).await.expect(200);
    assert_eq!(found["files"].as_array().unwrap().len(), 10);
    let (editors, target) =
        (["claude-desktop", "cursor", "vscode", "windsurf"], "files-server --root \"/srv/Zoë's notes\"");
    let docs = json!({"name": "docs", "status": "new", "variables": [{"name": "DOCS_KEY", "missing": true}]});
    let expected = json!([
        {"name": "files", "target": target, "clients": editors},
        {"name": "files-claude-code", "alias": "files", "clients": ["claude-code", "codex", "gemini", "opencode", "zed", "copilot"]},
        {"name": "docs-shop", "alias": "docs", "clients": ["claude-code"]},
        docs,
        // It has a timeout of its own.
        {"name": "docs-gemini", "clients": ["gemini"]},
    ]);
    assert_like(&found["servers"], expected);

    prints(&mews, "import --dry-run", "docs needs DOCS_KEY, which is not set.").await;
    fails(&mews, "import", "pass --yes").await;
    assert!(mews.servers().await.is_empty());
    prints(&mews, "import --yes", "Imported 5 servers.").await;
    prints(&mews, "import", "There is nothing new to import.").await;
    // They are kept, although one lacks its program and the other its key.
    assert_eq!(mews.server_is("docs", "error").await["errorCode"], "variable_unset");
    assert_like(
        &mews.server_is("files", "error").await,
        json!({"errorCode": "command_not_found", "permission": "ask"}),
    );
    assert_like(
        &cli(&mews, "import --yes --json").await.json()["servers"],
        json!(vec![json!({"status": "present"}); 5]),
    );
}

#[tokio::test]
async fn keys_are_sealed_and_reach_only_their_servers() {
    let (mews, remote) = (Mews::start(json!({})).await, Remote::fixture(&["--token", KEY]).await);
    let local = entry(&["--instructions", "${env:DOCS_KEY}"], json!({"env": {"PLAIN": "pl4in-value", "PORT": 80}}));
    let docs = json!({"url": remote.url, "headers": {"Authorization": "Bearer ${env:DOCS_KEY}"}});
    write_servers(&mews, CURSOR, json!({"local": local, "docs": docs}));
    let mut answers = String::new();
    for words in ["import --dry-run", "import --dry-run --json", "import --yes --level client", "list --json"] {
        answers += run(command(&mews, words).env("DOCS_KEY", KEY)).await.success();
    }
    assert_has(&answers, "docs takes DOCS_KEY from this shell");
    mews.all_connected().await;
    let process = json_of(&mews.client(MODERN).await.call("mcp_local_process", json!({})).await);
    assert_like(&process["env"], json!({"PLAIN": "pl4in-value", "PORT": "80"}));

    answers += &mews.operator().get("/api/v1/clients").await.text;
    for file in std::fs::read_dir(mews.path("data")).unwrap() {
        answers += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!(!(answers + &mews.output()).contains(KEY));
    assert!(!cli(&mews, "import --dry-run --json").await.success().contains("pl4in-value"));
    // The entries are known as imported, although their variable has become a value.
    let cursor = &cli(&mews, "connect --list --json").await.json()["clients"][2];
    assert_like(cursor, json!({"id": "cursor", "imported": ["local", "docs"], "others": []}));
}

#[tokio::test]
async fn refusals_namesakes_and_broken_files_are_reported() {
    let mews = Mews::start(json!({"mcp_servers": {"fx": entry(&[], json!({}))}})).await;
    let memory = json!({"command": "no-such-runner", "args": ["mcp-server-memory"], "env": {"A": "${env:UNSET}"}});
    let own = json!({"url": format!("{}/mcp", mews.url)});
    let servers = json!({"same": entry(&[], json!({})), "fx": entry(&["--crlf"], json!({})), "My Notes": memory, "own": own, "odd": {}});
    write_servers(&mews, CURSOR, servers);
    mews.write("home/.gemini/settings.json", "{\n  \"key\": hunter2");

    let imported = cli(&mews, "import --yes --json").await;
    assert_eq!(imported.status.code(), Some(1));
    let expected = json!({
        "servers": [
            {"name": "fx", "status": "present"},
            {"name": "fx-cursor", "status": "added", "error": null},
            {"name": "My-Notes", "status": "refused", "code": "memory_store_blocked"},
            {"name": "odd", "status": "refused", "code": "entry_unsupported"},
        ],
        "files": [{"error": null}, {"error": {"$all": [{"$contains": "line 2, column 10"}, {"$not": {"$contains": "hunter2"}}]}}],
    });
    assert_like(&serde_json::from_str(&imported.stdout).unwrap(), expected);
    assert_eq!(mews.servers().await.len(), 2);

    let french = mews.operator().request(reqwest::Method::POST, PREVIEW).header("accept-language", "fr");
    let odd = json!({"name": "odd", "error": {"$contains": "ni commande ni URL"}});
    assert_like(&Reply::to(french.json(&json!({}))).await.json["servers"], json!({"$contains": odd}));
}

#[tokio::test]
async fn each_level_asks_what_it_says() {
    let mews = Mews::start(json!({})).await;
    let look = json!({"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let tools = mews.write("tools.jsonl", look.to_string());
    let agent = mews.rest_as(AGENT);
    for (level, runs) in [("ask", [false, false]), ("writes", [true, false]), ("client", [true, true])] {
        let server = entry(&["--tools", &tools, "--instructions", level], json!({"name": level}));
        with_input(&mews, &format!("import - --yes --level {level}"), &format!("servers:\n  - {server}"))
            .await
            .success();
        for (tool, runs) in ["look", "echo"].into_iter().zip(runs) {
            let tools = mews.operator().rows(&format!("/api/v1/agents/{AGENT}/tools"), "tools").await;
            let id = format!("mcp_{level}_{tool}");
            let permission = &tools.iter().find(|tool| tool["id"] == id).unwrap()["permission"];
            assert_eq!(permission, if runs { "always" } else { "ask" }, "{id}");
            assert!(!runs || outcome_of(&agent.call(&id, json!({})).await) == "ran");
        }
    }
    // Policies apply all the same.
    let protected = json!({"path": mews.write("home/.claude/notes.md", "")});
    assert_eq!(outcome_of(&agent.call("mcp_client_read", protected).await), "denied");
}

#[tokio::test]
async fn a_projects_files_are_read_only_when_it_is_named() {
    let mews = Mews::start(json!({})).await;
    let project = mews.folder("shop");
    write_servers(
        &mews,
        "shop/.mcp.json",
        json!({"one": entry(&["--instructions", "./a"], json!({})), "two": {"command": "x"}}),
    );
    let in_project = async |words| run(command(&mews, words).current_dir(&project)).await;
    assert_has(in_project("import --yes").await.success(), "add `--project .`");
    assert_failed(&in_project("import --yes --project . --only three").await, "--only names three");
    in_project("import --yes --project . --only one").await.success();
    assert_like(
        &json!(mews.servers().await),
        json!([{"name": "one", "projects": [project], "cwd": project, "toolCount": {"$not": 0}}]),
    );
    fails(&mews, "import missing.json", "cannot read missing.json").await;
}

#[tokio::test]
async fn a_person_is_asked_for_the_level() {
    let mews = Mews::start(json!({})).await;
    write_servers(&mews, CURSOR, json!({"fx": entry(&[], json!({}))}));
    let mut terminal = Terminal::open(command(&mews, "import"));
    for (question, answer) in [("Import 1 server? [y/N]", "y\n"), ("Choose [1]:", "2\n")] {
        terminal.shows(question).await;
        terminal.types(answer);
    }
    assert_eq!(terminal.exit_code().await, Some(0));
    assert_eq!(mews.servers().await[0]["allowReads"], true);
}

#[tokio::test]
async fn a_hosted_mews_takes_text_and_leaves_files_alone() {
    let (mews, remote) = (Mews::start(json!({"security": {"transports": ["http"]}})).await, Remote::fixture(&[]).await);
    write_servers(&mews, CURSOR, json!({"docs": {"url": remote.url}}));
    let operator = mews.operator();
    assert_eq!(operator.get("/api/v1/clients").await.expect(403)["code"], "client_files_forbidden");
    for route in ["import/preview", "import", "cursor/connect", "cursor/disconnect"] {
        assert_eq!(
            operator.post(&format!("/api/v1/clients/{route}"), json!({})).await.expect(403)["code"],
            "client_files_forbidden"
        );
    }
    let reads = json!({"url": remote.url, "headers": {"A": format!("${{file:{}}}", mews.write("key", KEY))}});
    let text =
        json!({"mcpServers": {"docs": {"url": remote.url}, "local": {"command": "x"}, "reads": reads}}).to_string();
    let imported =
        operator.post("/api/v1/clients/import", json!({"text": text, "file": mews.path(CURSOR)})).await.expect(200);
    assert_like(
        &imported["servers"],
        json!([{"status": "added"}, {"code": "transport_forbidden"}, {"code": "entry_unsupported"}]),
    );
    operator.get("/api/v1/clients/snippets").await.expect(200);
}

#[tokio::test]
async fn a_pasted_snippet_gives_the_keys_for_adding_it() {
    let mews = Mews::start(json!({})).await;
    let parse = async |text: &str| mews.operator().post("/api/v1/clients/parse", json!({"text": text})).await;
    let text =
        format!("```json\n\"mcpServers\": {{\"My Fixture\": {}}}\n```", entry(&[], json!({"env": {"KEY": "<yours>"}})));
    let server = parse(&text).await.expect(200)["servers"][0].take();
    assert_like(&server, json!({"name": "My-Fixture", "transport": "stdio", "env": {"KEY": "<yours>"}}));
    assert_eq!(mews.operator().post("/api/v1/mcp/servers", server).await.expect(201)["server"]["status"], "connected");
    assert_eq!(parse("{\"a\": ").await.expect(400)["code"], "text_unreadable");
    assert_eq!(parse("npx -y a-server").await.expect(400)["code"], "no_servers_in_text");
}
