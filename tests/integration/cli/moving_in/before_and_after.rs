//! The real coding CLIs on a lived-in home: in each project they have, reach and ask the same with Mews as without.
//!
//! Each has `notes`, `wiki`, `old` and `db`, and in each of the projects `shop` and `blog` another `db`. Of `notes`,
//! `count` is denied, `echo` asks, the rest is allowed, and `blog` also denies `stats`. `old` is off, and in `shop` so
//! is `wiki`. With nobody to ask, a client refuses the call that it would ask about.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CURSOR, entry, read, write_servers};
use crate::cli::cli;
use crate::harness::{Mews, Process, command, repository, run, third_party};

const SERVERS: [&str; 6] = ["notes", "wiki", "old", "db", "team", "cursors"];
/// OpenCode ends at the call that asks.
const CALLS: [(&str, &str); 3] = [("db", "process"), ("notes", "process"), ("notes", "echo")];

struct Cli {
    program: &'static str,
    args: &'static [&'static str],
    /// The variable that names the model's address.
    model_variable: &'static str,
    /// Its files, by their paths.
    files: Vec<(&'static str, String)>,
    /// The call of a server's tool.
    call: fn(&str, &str) -> Value,
    /// The servers that it goes on starting by itself.
    keeps: &'static [&'static str],
}

#[derive(Debug, PartialEq)]
struct Seen {
    /// As `SERVER_TOOL`.
    tools: BTreeSet<String>,
    /// For each of [`CALLS`]: the server that answered and its folder, `ran` or `refused`.
    outcomes: Vec<String>,
}

fn server(label: &str, more: Value) -> Value {
    entry(&["--only", "process,echo,count,stats", "--instructions", &format!("label:{label}")], more)
}

fn outcome(result: &Value) -> String {
    let text = result.to_string().replace('\\', "");
    let after = |marker| text.split_once(marker).and_then(|(_, rest)| rest.split('"').next());
    match (after("label:"), after(r#""cwd":""#).and_then(|folder| folder.rsplit('/').next())) {
        (Some(label), Some(folder)) => format!("{label} in {folder}"),
        _ => if text.contains("echoed") { "ran" } else { "refused" }.into(),
    }
}

async fn work_in(mews: &Mews, cli: &Cli, project: &str, is_connected: bool) -> Seen {
    let script = CALLS.map(|(server, tool)| {
        let is_moved = is_connected && !cli.keeps.contains(&server);
        let mut call =
            if is_moved { (cli.call)("mews", &format!("mcp_{server}_{tool}")) } else { (cli.call)(server, tool) };
        call["arguments"] = json!({"text": "echoed"});
        call
    });
    let (log, home) = (mews.write("model.log", ""), mews.path("home"));
    let mut node = command("node", &home);
    let mut model =
        Process::spawn(node.arg(repository("tests/hosts/model.mjs")).args([json!(script).to_string(), log]));
    let url = model.printed("http://").await;

    let mut client = command(third_party("hosts/node_modules/.bin").join(cli.program), &home);
    client.args(cli.args.iter().map(|arg| arg.replace("$MODEL", &url))).env(cli.model_variable, &url);
    client.envs([
        ("ANTHROPIC_API_KEY", "none"),
        ("ENABLE_TOOL_SEARCH", "false"),
        ("GEMINI_API_KEY", "none"),
        ("OPENCODE_PURE", "1"),
    ]);
    let finished = run(client.current_dir(mews.path(project))).await;
    let log = read(mews, "model.log");
    let last: Value = serde_json::from_str(log.lines().last().unwrap_or_else(|| panic!("{finished:?}"))).unwrap();

    let plain = |name: &Value| {
        let name = name.as_str()?.replace("__", "_").replace('.', "_");
        let name = name.trim_start_matches("mcp_").trim_start_matches("mews_").trim_start_matches("mcp_");
        SERVERS.iter().any(|server| name.starts_with(server)).then(|| name.to_owned())
    };
    let tools: Vec<_> = last["tools"].as_array().unwrap().iter().filter_map(plain).collect();
    let outcomes = (0..CALLS.len()).map(|index| outcome(&last["results"][index])).collect();
    let seen = Seen { tools: tools.iter().cloned().collect(), outcomes };
    assert_eq!(seen.tools.len(), tools.len(), "a tool is there twice in {project}: {}", last["tools"]);
    seen
}

async fn check(mut mews: Mews, client: Cli) {
    write_servers(&mews, CURSOR, json!({"cursors": server("cursors", json!({}))}));
    client.files.iter().for_each(|(file, text)| drop(mews.write(file, text)));
    let mut before = Vec::new();
    for project in ["shop", "blog"] {
        let seen = work_in(&mews, &client, project, false).await;
        assert_eq!(
            seen.outcomes,
            [format!("{project}-db in {project}"), format!("notes in {project}"), "refused".into()]
        );
        let has = ["notes_process", "notes_count", "old_process", "wiki_process", "notes_stats"]
            .map(|tool| seen.tools.contains(tool));
        assert_eq!(has[..4], [true, false, false, project == "blog"], "{seen:?}");
        assert_eq!(has[4], project == "shop" || client.program == "codex", "{seen:?}");
        before.push((project, seen));
    }
    // Claude Code keeps rewriting its own file.
    let texts = |mews: &Mews| {
        let servers_only = |text: String| {
            let state: Value = serde_json::from_str(&text).unwrap();
            let projects = state["projects"].as_object().unwrap().values();
            let kept: Vec<_> = projects.map(|one| [&one["mcpServers"], &one["disabledMcpServers"]]).collect();
            json!([state["mcpServers"], kept])
        };
        let text = |file: &str| {
            if file.ends_with(".claude.json") { servers_only(read(mews, file)) } else { read(mews, file).into() }
        };
        Vec::from_iter(client.files.iter().map(|(file, _)| text(file)))
    };
    let original = texts(&mews);

    cli(&mews, &format!("import --yes --project {}", mews.folder("blog"))).await.success();
    // OpenCode keeps no list of its projects that Mews can read.
    let said = run(crate::cli::command(&mews, "connect --yes").current_dir(mews.path("shop"))).await;
    for (project, before) in before {
        assert_eq!(work_in(&mews, &client, project, true).await, before, "in {project}, after:\n{}", said.success());
    }
    let calls = mews.operator().rows("/api/v1/calls", "calls").await;
    assert!(calls.iter().any(|call| call["tool"] == "mcp_notes_process"), "{calls:?}");
    assert_eq!(mews.operator().rows("/api/v1/approvals", "approvals").await, [] as [Value; 0]);

    mews.stop().await;
    cli(&mews, "disconnect --yes").await.success();
    assert_eq!(texts(&mews), original);
    assert!(
        !mews.path("blog/.claude/settings.local.json").exists()
            && !mews.path("home/.gemini/policies/mews.toml").exists()
    );
}

fn pretty(value: Value) -> String {
    format!("{value:#}\n")
}

#[tokio::test]
async fn claude_code() {
    let mews = Mews::start(json!({})).await;
    let plain = |label| server(label, json!({}));
    let project = |db, off: &[&str]| json!({"hasTrustDialogAccepted": true, "mcpServers": {"db": plain(db)}, "disabledMcpServers": off});
    let state = json!({
        "mcpServers": {"notes": plain("notes"), "wiki": plain("wiki"), "old": plain("old"), "db": plain("db")},
        "projects": {mews.folder("shop"): project("shop-db", &["old", "wiki"]), mews.folder("blog"): project("blog-db", &["old"])},
    });
    let rules =
        json!({"allow": ["Bash(ls *)", "mcp__notes"], "ask": ["mcp__notes__echo"], "deny": ["mcp__notes__cou*"]});
    let files = vec![
        ("home/.claude.json", pretty(state)),
        ("home/.claude/settings.json", pretty(json!({"permissions": rules, "enableAllProjectMcpServers": true}))),
        ("shop/.claude/settings.local.json", pretty(json!({"permissions": {"allow": ["mcp__db__process"]}}))),
        (
            "blog/.claude/settings.json",
            pretty(json!({"permissions": {"allow": ["mcp__db__*"], "deny": ["mcp__notes__stats"]}})),
        ),
        ("blog/.mcp.json", pretty(json!({"mcpServers": {"team": plain("team")}}))),
    ];
    let call = |server: &str, tool: &str| json!({"name": format!("mcp__{server}__{tool}")});
    let args = &["Go.", "--print", "--permission-mode=default"];
    check(mews, Cli { program: "claude", args, model_variable: "ANTHROPIC_BASE_URL", files, call, keeps: &[] }).await;
}

/// A project's rule for `notes` would keep that entry in Codex, as the one for `wiki` does.
#[tokio::test]
async fn codex() {
    let mews = Mews::start(json!({})).await;
    let table = |name: &str, label: &str, more: &str| {
        let server = server(label, json!({}));
        format!("[mcp_servers.{name}]\ncommand = {}\nargs = {}\n{more}\n", server["command"], server["args"])
    };
    let approved = "default_tools_approval_mode = 'approve'\n";
    let notes =
        format!("{approved}disabled_tools = ['count']\ntool_timeout_sec = 900\ntools.echo.approval_mode = 'prompt'\n");
    let trusted =
        ["shop", "blog"].map(|project| format!("[projects.'{}']\ntrust_level = 'trusted'\n", mews.folder(project)));
    let own = [
        table("notes", "notes", &notes),
        table("wiki", "wiki", ""),
        table("old", "old", "enabled = false"),
        table("db", "db", ""),
    ];
    let files = vec![
        (
            "home/.codex/config.toml",
            format!("model = 'stand-in'\nmodel_provider = 'stand-in'\n{}{}", own.concat(), trusted.concat()),
        ),
        ("shop/.codex/config.toml", table("db", "shop-db", approved) + "[mcp_servers.wiki]\nenabled = false\n"),
        ("blog/.codex/config.toml", table("db", "blog-db", approved)),
    ];
    let call = |server: &str, tool: &str| json!({"namespace": format!("mcp__{server}"), "name": tool});
    let args = &[
        "exec",
        "--skip-git-repo-check",
        // Otherwise it goes on without the servers that take over a second, as on a busy machine.
        "-c",
        "mcp_optional_startup_grace_ms=0",
        "-c",
        "model_providers.stand-in={name='stand-in',base_url='$MODEL/v1'}",
        "Go.",
    ];
    check(mews, Cli { program: "codex", args, model_variable: "MODEL", files, call, keeps: &["db"] }).await;
}

#[tokio::test]
async fn gemini() {
    let mews = Mews::start(json!({})).await;
    let plain = |label| server(label, json!({}));
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "mcpServers": {
            "notes": server("notes", json!({"excludeTools": ["count"]})),
            "wiki": plain("wiki"), "old": plain("old"), "older": plain("older"), "db": plain("db"),
        },
        "mcp": {"allowed": ["notes", "wiki", "old", "db"]},
    });
    let policy = "[[rule]]\nmcpName = 'notes'\ntoolName = 'echo'\ndecision = 'ask_user'\npriority = 500\n";
    let files = vec![
        ("home/.gemini/settings.json", pretty(settings)),
        ("home/.gemini/mcp-server-enablement.json", pretty(json!({"old": {"enabled": false}}))),
        ("home/.gemini/policies/mine.toml", policy.into()),
        (
            "home/.gemini/trustedFolders.json",
            pretty(json!({mews.folder("shop"): "TRUST_FOLDER", mews.folder("blog"): "TRUST_FOLDER"})),
        ),
        (
            "shop/.gemini/settings.json",
            pretty(json!({"mcpServers": {"db": plain("shop-db")}, "mcp": {"excluded": ["wiki"]}})),
        ),
        (
            "blog/.gemini/settings.json",
            pretty(json!({"mcpServers": {"db": plain("blog-db")}, "tools": {"exclude": ["mcp_notes_stats"]}})),
        ),
    ];
    let call = |server: &str, tool: &str| json!({"name": format!("mcp_{server}_{tool}")});
    let args = &["--model", "gemini-2.5-pro", "--prompt", "Go."];
    check(mews, Cli { program: "gemini", args, model_variable: "GOOGLE_GEMINI_BASE_URL", files, call, keeps: &["db"] })
        .await;
}

#[tokio::test]
async fn opencode() {
    let mews = Mews::start(json!({})).await;
    let local = |label, is_on: bool| {
        let server = server(label, json!({}));
        let words =
            Value::from_iter([&server["command"]].into_iter().chain(server["args"].as_array().unwrap()).cloned());
        json!({"type": "local", "command": words, "enabled": is_on})
    };
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{env:MODEL}/v1"}, "models": {"stand-in": {}}});
    let own = json!({
        "model": "local/stand-in",
        "provider": {"local": provider},
        "mcp": {"notes": local("notes", true), "wiki": local("wiki", true), "old": local("old", false), "db": local("db", true)},
        "permission": {"*": "ask", "notes_*": "allow", "*_echo": "ask", "notes_count": "deny", "db_process": "allow"},
    });
    let files = vec![
        ("home/.config/opencode/opencode.json", pretty(own)),
        ("shop/opencode.json", pretty(json!({"mcp": {"db": local("shop-db", true), "wiki": {"enabled": false}}}))),
        (
            "blog/opencode.json",
            pretty(json!({"mcp": {"db": local("blog-db", true)}, "permission": {"notes_stats": "deny"}})),
        ),
    ];
    let call = |server: &str, tool: &str| json!({"name": format!("{server}_{tool}")});
    check(
        mews,
        Cli { program: "opencode", args: &["run", "Go."], model_variable: "MODEL", files, call, keeps: &["db"] },
    )
    .await;
}
