//! Each page's shell blocks, typed in order into a new Mews, and what they must have done.

use serde_json::{Value, json};

use super::reader::{DATA, PROJECT, Reader, finish, interrupt};
use crate::cli::assert_has;
use crate::harness::*;
use crate::sign_in::{Site, landing};

macro_rules! walks {
    ($($walk:ident: $page:literal,)*) => {
        pub const PAGES: &[&str] = &[$($page),*];

        mod through {
            $(#[tokio::test]
            async fn $walk() {
                let mut reader = super::Reader::of($page);
                super::$walk(&mut reader).await;
                reader.close();
            })*
        }
    };
}

walks! {
    readme: "README.md",
    api: "docs/api.md",
    backup: "docs/backup.md",
    catalog: "docs/catalog.md",
    cli: "docs/cli.md",
    hosts: "docs/hosts.md",
    media: "docs/media.md",
    memory: "docs/memory.md",
    moving_in: "docs/moving-in.md",
    plugins: "docs/plugins.md",
    replicas: "docs/replicas.md",
    sign_in: "docs/sign-in.md",
    turns: "docs/turns.md",
    ui: "docs/ui.md",
}

const CLAUDE_CODE: &str = "home/.claude.json";
const CURSOR: &str = "home/.cursor/mcp.json";
const NO_SERVICE: (&str, &str) = ("as a service? [Y/n]", "n");

/// Gives both clients the filesystem server, as its own README has it.
fn with_two_clients(mews: &Mews) {
    let files =
        json!({"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", mews.path(PROJECT)]});
    mews.write(CLAUDE_CODE, json!({"numStartups": 12, "mcpServers": {"filesystem": files}}).to_string());
    mews.write(CURSOR, format!("{:#}\n", json!({"mcpServers": {"filesystem": files}})));
}

fn read(mews: &Mews, file: &str) -> String {
    std::fs::read_to_string(mews.path(file)).unwrap()
}

fn entries_of(mews: &Mews, file: &str) -> Value {
    serde_json::from_str::<Value>(&read(mews, file)).unwrap()["mcpServers"].take()
}

async fn readme(reader: &mut Reader) {
    with_two_clients(&reader.mews);
    let note = reader.mews.write("home/project/note.txt", "Read through Mews.");
    reader.start().await;
    reader.mews.logged(" import ").await;
    let answers = [
        ("Import 2 servers? [y/N]", "y"),
        ("Choose [1]:", ""),
        ("Connect Claude Code, Cursor? [y/N]", "y"),
        ("Switch off there? [Y/n]", ""),
        ("Switch off there? [Y/n]", ""),
        NO_SERVICE,
    ];
    let (mut terminal, shown) = reader.begin(&answers).await;
    assert_has(&shown, "mews approvals --watch");
    terminal.shows("Watching for approvals").await;
    let mews = &reader.mews;
    mews.server_is("context7", "connected").await;
    mews.server_is("filesystem", "idle").await;
    // The clients ask about what they had, and Mews about what is new. Context7's tools need the internet.
    let mut later = npm_server("server-filesystem", &[&mews.folder(PROJECT)]);
    (later["name"], later["permission"]) = (json!("later"), json!("ask"));
    mews.operator().post("/api/v1/mcp/servers", later).await.expect(201);

    for (file, agent) in [(CLAUDE_CODE, "claude-code"), (CURSOR, "cursor")] {
        let mut entries = entries_of(mews, file);
        assert_like(&entries, json!({"filesystem": null, "mews": {}}));
        let mut entry = entries["mews"].take();
        entry["token"] = json!(entry["headers"]["Authorization"].as_str().and_then(|it| it.strip_prefix("Bearer ")));
        let call = |server| json!({"name": format!("mcp_{server}_read_text_file"), "arguments": {"path": note}});
        let calls = json!([call("filesystem"), call("later")]);
        let mut client = command(third_party("base/bin/node"), &mews.path("home"));
        client.arg(repository("tests/clients/typescript.mjs")).args(["1", &entry.to_string(), &calls.to_string()]);
        let (report, ()) = tokio::join!(run(&mut client), async {
            terminal.shows(&format!("{agent} asks to call mcp_later_read_text_file")).await;
            terminal.shows("[q]uit:").await;
            terminal.types("y\n");
        });
        let results = report.json()["results"].take();
        assert_eq!([text_of(&results[0]), text_of(&results[1])], ["Read through Mews."; 2]);
    }
    interrupt(terminal).await;

    let denied = reader.run().await;
    assert_has(&denied.stderr, "main is protected. Use another branch.");
    reader.mews.cli(&["call", "mcp_time_get_current_time"]).await.success();
}

async fn api(reader: &mut Reader) {
    reader.start().await;
    assert_like(&reader.run().await.json(), json!({"servers": [{"name": "time"}]}));
}

async fn backup(reader: &mut Reader) {
    reader.mews.env("MEWS_BACKUP_PASSPHRASE", "twelve or more letters");
    reader.start().await;
    let (mut terminal, _) = reader.begin(&[]).await;
    terminal.shows("[y/N]").await;
    reader.mews.cli(&["remove", "time", "--yes"]).await.success();
    terminal.types("y\n");
    assert_has(&finish(terminal).await, "before-restore-");
    assert_like(&reader.mews.cli(&["list", "--json"]).await.json(), json!({"servers": [{"name": "time"}]}));
}

async fn catalog(reader: &mut Reader) {
    let package = json!({"registryType": "pypi", "identifier": "mcp-server-time", "transport": {"type": "stdio"}});
    let mut entry = json!({"name": "io.github.example/weather", "description": "Weather", "version": "1.0.0"});
    entry["packages"] = json!([package]);
    let source = reader.mews.write("server.json", entry.to_string());
    reader.configure(json!({"catalog": {"official_registry": false, "sources": [source]}}));
    reader.start().await;
    let mut terminal = reader.give_secret("EXA_API_KEY", "exa-0123456789abcdef").await;
    terminal.shows("Install it? [y/N]").await;
    terminal.types("y\n");
    finish(terminal).await;
    reader.mews.server_is("weather", "connected").await;
    let files = reader.mews.server_is("filesystem", "connected").await;
    assert_has(files["target"].as_str().unwrap(), "/project");
    assert_like(&reader.mews.servers().await.into(), json!({"$contains": {"name": "exa"}}));
}

async fn cli(reader: &mut Reader) {
    reader.mews.write("home/project/b.txt", "second");
    reader.mews.write("home/project/arguments.json", r#"{"path": "c.txt", "content": "third"}"#);
    reader.start().await;
    let shown = reader.run().await;
    assert_has(shown.success(), "[FILE] b.txt");

    let shown = reader.run().await;
    assert_has(shown.success(), "second");
    assert_eq!(
        [read(&reader.mews, "home/project/a.txt"), read(&reader.mews, "home/project/c.txt")],
        ["hello", "third"]
    );

    until("the calls to be recorded", async || reader.mews.operator().audited("").await.len() == 5).await;
    let (mut terminal, _) = reader.begin(&[]).await;
    terminal.shows("ACTION").await;
    terminal.shows("mcp_files_read_multiple_files").await;
    interrupt(terminal).await;
    assert_eq!(read(&reader.mews, "home/project/calls.jsonl").lines().count(), 5);
}

/// `hosts.rs` runs the real programs. These two leave a mark where they start.
async fn hosts(reader: &mut Reader) {
    for program in ["claude", "codex"] {
        reader.program(program, &format!("echo {program} > started-by"));
    }
    reader.mews.folder("home/site");
    reader.mews.folder("home/assets");
    reader.start().await;
    reader.run().await.success();
    assert_eq!(read(&reader.mews, "home/project/started-by"), "claude\n");
    assert_eq!(read(&reader.mews, "home/site/started-by"), "codex\n");
}

async fn media(reader: &mut Reader) {
    let providers = Remote::media_providers().await;
    reader.configure(
        json!({"plugins": {"media": {"settings": {"endpoints": {"fal": format!("{}/fal", providers.url)}}}}}),
    );
    reader.start().await;
    let terminal = reader.give_secret("FAL_KEY", "fal-0123456789abcdef").await;
    assert_has(&finish(terminal).await, r#""fal""#);
    assert_eq!(reader.mews.server_is("fal", "connected").await["ownedBy"], "media");
}

async fn memory(reader: &mut Reader) {
    reader.mews.write("home/Documents/Vault/Checklist.md", "Run the tests before you deploy.");
    reader.start().await;
    let shown = reader.converse(&[("Import 1 note? [y/N]", "y")]).await;
    let (_, found) = shown.split_once("Added").unwrap();
    assert_has(found, "We never deploy on Fridays.");
    assert_has(found, "Run the tests before you deploy.");
}

async fn moving_in(reader: &mut Reader) {
    with_two_clients(&reader.mews);
    let original = read(&reader.mews, CURSOR);
    let server = |name| json!({"command": "uvx", "args": ["mcp-server-time", "--local-timezone", name]});
    let project = json!({"mcpServers": {"db": server("UTC"), "search": server("CET"), "other": server("EET")}});
    reader.mews.write("home/project/.mcp.json", project.to_string());
    reader.mews.folder("home/notes");
    reader.mews.write("home/project/team.yaml", reader.page.block("Importing", "yaml"));
    reader.start().await;
    let (yes, level, switch_off) = (("[y/N]", "y"), ("Choose [1]:", ""), ("there? [Y/n]", ""));
    reader.converse(&[yes, level, yes, switch_off, switch_off, NO_SERVICE]).await;
    assert_like(&entries_of(&reader.mews, CURSOR), json!({"filesystem": null, "mews": {}}));

    reader.converse(&[yes, level, yes]).await;
    let mut names: Vec<_> = reader.mews.servers().await.iter().map(|server| server["name"].to_string()).collect();
    names.sort();
    assert_eq!(names.join(" ").replace('"', ""), "db filesystem filesystem-cursor notes search time");

    assert_has(&reader.converse(&[NO_SERVICE]).await, "[mcp_servers.mews]");
    assert_eq!(read(&reader.mews, CURSOR), original);
    assert_has(&read(&reader.mews, "home/.config/zed/settings.json"), "mews_agent");
}

/// The README's walk builds a policy; this one takes a ready one.
async fn plugins(reader: &mut Reader) {
    let policy = std::fs::read(repository("tests/components/test-policy.wasm")).unwrap();
    reader.mews.write("home/project/test-policy.wasm", policy);
    let plugin = async |mews: &Mews| mews.operator().get("/api/v1/plugins/test-policy").await.json["plugin"].take();
    reader.start().await;
    let shown = reader.stand_in("no-main", "test-policy").converse(&[("Add it? [y/N]", "y")]).await;
    assert_has(&shown, "mode monitor");
    assert_like(&plugin(&reader.mews).await, json!({"origin": "database", "mode": "enforce"}));

    reader.mews.cli(&["plugin", "remove", "test-policy", "--yes"]).await.success();
    reader.stand_in("no-main", "test-policy").run().await.success();
    let in_force = json!({"origin": "file", "mode": "enforce", "manifest": {}});
    until("the file to load", async || mismatch(&plugin(&reader.mews).await, &in_force).is_none()).await;
}

async fn replicas(reader: &mut Reader) {
    const WRITTEN: &str = "postgres://mews:password@db.internal/mews";
    let (shared, empty) = (Postgres::shared().database(), Postgres::shared().database());
    let (own, usual) = (reader.mews.folder("replica"), reader.mews.folder(DATA));
    reader.mews.env("MEWS_DATA", &own);
    reader.stand_in(WRITTEN, &shared).stand_in("0.0.0.0:7411", "127.0.0.1:0");
    reader.stand_in("KEY=…", &format!("KEY={SECRET_KEY}")).stand_in("TOKEN=…", &format!("TOKEN={ADMIN_TOKEN}"));
    let (mut terminal, _) = reader.begin(&[]).await;
    terminal.shows("Mews is listening on ").await;
    let operator = Rest::new(terminal.shows("\n").await.trim(), Some(ADMIN_TOKEN));
    assert_eq!(operator.rows("/api/v1/replicas", "replicas").await.len(), 1);
    interrupt(terminal).await;

    reader.mews.env("MEWS_DATA", &usual);
    reader.start().await;
    reader.mews.stop().await;
    reader.stand_in(WRITTEN, &empty).run().await.success();
    assert_eq!(Postgres::shared().sql(&empty, "SELECT name FROM agents"), ["default"]);
}

async fn sign_in(reader: &mut Reader) {
    let site = Site::new().await;
    let browser = reader.program("browser", "echo \"$1\" > next && mv next page");
    reader.mews.env("BROWSER", &browser);
    reader.start().await;
    let (terminal, _) = reader.stand_in("https://mcp.linear.app/mcp", &site.0.url).begin(&[]).await;
    let page = reader.mews.path("home/project/page");
    let page = eventually("the browser", async || std::fs::read_to_string(&page).ok()).await;
    landing(&site.agree(&page.parse().unwrap(), "ada").await).await;
    assert_has(&finish(terminal).await, "Signed in to linear");
}

async fn turns(reader: &mut Reader) {
    reader.start().await;
    let turn = reader.run().await.json();
    let tools = Rest::new(&reader.mews.url, turn["secret"].as_str()).get("/api/v1/mcp/tools/list").await.expect(200);
    assert_like(&tools, json!({"tools": {"$contains": {"name": "mcp_time_get_current_time"}}}));
}

async fn ui(reader: &mut Reader) {
    reader.start().await;
    let page = Reply::to(http().get(reader.run().await.success().trim())).await;
    assert_has(&page.text, r#"type="password""#);
}
