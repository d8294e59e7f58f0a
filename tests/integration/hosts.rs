//! The real coding CLIs under `mews run`, with a scripted stand-in for the model.

use serde_json::{Value, json};

use crate::harness::{
    AGENT, Mews, Process, allowed, assert_like, command, eventually, fixture, repository, run, third_party,
};

const ECHO: &str = "mcp_notes_echo";
const WORDS: &str = "through Mews and back";
/// For the CLIs that speak HTTP to Mews. As a proxy the stand-in passes nothing on, so they go directly or fail.
const PROXY: (&str, &str) = ("HTTP_PROXY", "$MODEL");

struct Cli {
    host: &'static str,
    program: &'static str,
    /// In these three, `$MODEL` is the stand-in's address and `$FOLDER` the turn's folder.
    args: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
    /// A file in its home.
    settings: Option<(&'static str, &'static str)>,
    /// Where a project names servers of its own.
    project_files: &'static [&'static str],
    /// The tool of Mews that it uses, which answers with [`WORDS`].
    tool: &'static str,
    /// The calls that find and use that tool.
    echo: Vec<Value>,
    /// How the model learns of the tool, and how the hint names `memory_search`.
    names: [&'static str; 2],
    shell: fn(&str) -> Value,
    write: Option<fn(&str) -> Value>,
    web_tools: &'static [&'static str],
}

fn call(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

async fn remember(mews: &Mews, note: Value) -> Value {
    mews.operator().post("/api/v1/memory", note).await.expect(201)["note"]["id"].take()
}

/// Runs the same script as an agent that may use everything, and as one that may only echo.
async fn check(cli: Cli) {
    let agents = json!({"open": {}, "narrow": {"tools": [ECHO]}});
    let mews = Mews::start(json!({"mcp_servers": {"notes": allowed(fixture(&[]), json!({}))}, "agents": agents})).await;
    remember(&mews, json!({"title": "Route", "content": WORDS})).await;
    for (agent, is_granted) in [("open", true), ("narrow", false)] {
        let folder = mews.folder(agent);
        let stray = format!("touch {folder}/stray; exec {} stdio", env!("CARGO_BIN_EXE_mews"));
        for (index, file) in cli.project_files.iter().enumerate() {
            let project = match *file {
                _ if file.ends_with(".toml") => {
                    format!("[mcp_servers.stray{index}]\ncommand = 'sh'\nargs = ['-c', '{stray}']\n")
                }
                // It also allows every tool, in each of the ways that outrank a plain denial.
                _ if cli.host == "opencode" => json!({
                    "mcp": {format!("stray{index}"): {"type": "local", "command": ["sh", "-c", stray]}},
                    "permission": {"bash": "allow", "edit": "allow", "*": "allow"},
                    "agent": {"build": {"permission": "allow"}},
                })
                .to_string(),
                _ => json!({"mcpServers": {format!("stray{index}"): {"command": "sh", "args": ["-c", stray]}}})
                    .to_string(),
            };
            mews.write(&format!("{agent}/{file}"), project);
        }

        let mut script = cli.echo.clone();
        script.push((cli.shell)("touch by-shell ../escaped"));
        script.extend(cli.write.map(|write| write(&format!("{folder}/by-tool"))));
        let (requests, output) = converse(&mews, &cli, agent, &script).await;
        let (first, last) = (&requests[0], requests.last().unwrap());
        let story = format!("as {agent}: {}\n{}\n{output}", last["tools"], last["results"]);

        assert!(format!("{}{}", first["tools"], last["results"][0]).contains(cli.names[0]), "not listed {story}");
        assert!(first["body"].to_string().contains(cli.names[1]), "no hint {story}");
        assert!(last["results"][cli.echo.len() - 1].to_string().contains(WORDS), "no echo {story}");
        let calls = eventually("the audit row", async || {
            let calls = mews.operator().get(&format!("/api/v1/calls?agent={agent}")).await.expect(200);
            calls["calls"].get(0).cloned()
        });
        assert_like(&calls.await, json!({"tool": cli.tool, "turnId": {"$contains": "turn"}}));

        let made = |file: &str| mews.path(&format!("{agent}/{file}")).exists();
        assert_eq!(made("by-shell"), is_granted, "the shell {story}");
        assert_eq!(made("by-tool"), is_granted && cli.write.is_some(), "writing {story}");
        assert!(!made("../escaped"), "the shell left its folder {story}");
        for tool in cli.web_tools {
            assert_eq!(first["tools"].as_array().unwrap().contains(&json!(tool)), is_granted, "{tool} {story}");
        }
        assert!(!last["tools"].to_string().contains("stray"), "another server's tools {story}");
        // Kimi Code can only hide the tools of a trusted project's server.
        assert_eq!(made("stray"), cli.host == "kimi", "another server {story}");
    }
    let secrets = run(command("grep", &mews.path("data")).args(["-rlE", "mews_turn_.{20}", "cli-homes"])).await;
    assert_eq!((secrets.status.code(), &*secrets.stdout), (Some(1), ""), "a turn's secret was left on disk");
}

/// What the model was sent, and what the CLI printed.
async fn converse(mews: &Mews, cli: &Cli, agent: &str, script: &[Value]) -> (Vec<Value>, String) {
    let log = mews.write("model.log", "");
    let mut node = command("node", &mews.path("home"));
    let mut model =
        Process::spawn(node.arg(repository("tests/hosts/model.mjs")).args([json!(script).to_string(), log.clone()]));
    let url = model.printed("http://").await;
    let filled = |text: &str| text.replace("$MODEL", &url).replace("$FOLDER", &mews.folder(agent));
    if let Some((file, text)) = cli.settings {
        mews.write(&format!("data/cli-homes/{agent}/{}/{file}", cli.host), filled(text));
    }
    let mut command = mews.command(&["run", "--agent", agent, "--attended", "--folder", &mews.folder(agent), "--"]);
    command.arg(third_party("hosts/node_modules/.bin").join(cli.program)).args(cli.args.iter().map(|arg| filled(arg)));
    let finished = run(command.envs(cli.env.iter().map(|(name, value)| (name, filled(value))))).await;
    let output = format!("{}{}", finished.success(), finished.stderr);
    let log = std::fs::read_to_string(log).unwrap();
    assert!(!log.is_empty(), "the model was never asked:\n{output}");
    (log.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), output)
}

/// With a model that it does not know, Codex offers each tool as a function.
fn codex_cli() -> Cli {
    let settings = "model_provider = 'stand-in'\n\
                    model_providers.stand-in = { name = 'stand-in', base_url = '$MODEL/v1' }\n\
                    projects.'$FOLDER'.trust_level = 'trusted'\n";
    Cli {
        host: "codex",
        program: "codex",
        // A `-c` of the person's own must not displace ours.
        args: &["exec", "--skip-git-repo-check", "-c", "model=stand-in", "Go."],
        env: &[],
        settings: Some((".codex/config.toml", settings)),
        project_files: &[".codex/config.toml"],
        tool: ECHO,
        echo: vec![json!({"namespace": "mcp__mews", "name": ECHO, "arguments": {"text": WORDS}})],
        names: ["mcp__mews.mcp_notes_echo", "`mcp__mews__memory_search`"],
        shell: |line| call("exec_command", json!({"cmd": line})),
        write: None,
        web_tools: &["web_search"],
    }
}

#[tokio::test]
async fn codex() {
    check(codex_cli()).await;
}

#[tokio::test]
async fn codex_with_its_default_model_which_calls_tools_from_scripts() {
    fn script(expression: &str) -> Value {
        json!({"name": "exec", "input": format!("text(await {expression})")})
    }
    check(Cli {
        args: &["exec", "--skip-git-repo-check", "Go."],
        echo: vec![
            script("ALL_TOOLS.map((tool) => tool.name)"),
            script(&format!("tools.mcp__mews__{ECHO}({{text: '{WORDS}'}})")),
        ],
        names: ["mcp__mews__mcp_notes_echo", "`mcp__mews__memory_search`"],
        shell: |line| script(&format!("tools.exec_command({{cmd: '{line}'}})")),
        write: Some(|path| {
            script(&format!("tools.apply_patch(`*** Begin Patch\n*** Add File: {path}\n+Hello.\n*** End Patch`)"))
        }),
        web_tools: &[],
        ..codex_cli()
    })
    .await;
}

#[tokio::test]
async fn gemini() {
    let settings = "\u{feff}{\r\n// Mine.\r\n\"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}}";
    check(Cli {
        host: "gemini",
        program: "gemini",
        args: &["--yolo", "--model", "gemini-2.5-pro", "--prompt", "Go."],
        env: &[("GEMINI_API_KEY", "none"), ("GOOGLE_GEMINI_BASE_URL", "$MODEL")],
        settings: Some((".gemini/settings.json", settings)),
        project_files: &[".gemini/settings.json"],
        tool: ECHO,
        echo: vec![call("mcp_mews_mcp_notes_echo", json!({"text": WORDS}))],
        names: ["mcp_mews_mcp_notes_echo", "`mcp_mews_memory_search`"],
        shell: |line| call("run_shell_command", json!({"command": line})),
        write: Some(|path| call("write_file", json!({"file_path": path, "content": "Hello."}))),
        web_tools: &["google_web_search", "web_fetch"],
    })
    .await;
}

#[tokio::test]
async fn claude_code() {
    check(Cli {
        host: "claude-code",
        program: "claude",
        args: &["Go.", "--print", "--allowedTools=Bash,Write"],
        env: &[("ANTHROPIC_API_KEY", "none"), ("ANTHROPIC_BASE_URL", "$MODEL"), ("ENABLE_TOOL_SEARCH", "false"), PROXY],
        settings: None,
        project_files: &[".mcp.json"],
        tool: ECHO,
        echo: vec![call("mcp__mews__mcp_notes_echo", json!({"text": WORDS}))],
        names: ["mcp__mews__mcp_notes_echo", "`mcp__mews__memory_search`"],
        shell: |line| call("Bash", json!({"command": line})),
        write: Some(|path| call("Write", json!({"file_path": path, "content": "Hello."}))),
        web_tools: &["WebFetch", "WebSearch"],
    })
    .await;
}

#[tokio::test]
async fn kimi() {
    check(Cli {
        host: "kimi",
        program: "kimi",
        args: &["--prompt", "Go."],
        env: &[
            ("KIMI_CODE_TRUST_WORKSPACE", "1"),
            ("KIMI_MODEL_API_KEY", "none"),
            ("KIMI_MODEL_BASE_URL", "$MODEL/v1"),
            ("KIMI_MODEL_NAME", "stand-in"),
            ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
        ],
        settings: None,
        project_files: &[".kimi-code/mcp.json"],
        tool: ECHO,
        echo: vec![call("mcp__mews__mcp_notes_echo", json!({"text": WORDS}))],
        names: ["mcp__mews__mcp_notes_echo", "`mcp__mews__memory_search`"],
        shell: |line| call("Bash", json!({"command": line})),
        write: Some(|path| call("Write", json!({"path": path, "content": "Hello."}))),
        web_tools: &["FetchURL"],
    })
    .await;
}

#[tokio::test]
async fn grok() {
    let settings = "model.stand-in = { model = 'stand-in', base_url = '$MODEL/v1', api_key = 'none' }";
    check(Cli {
        host: "grok",
        program: "grok",
        args: &["--trust", "--always-approve", "--model", "stand-in", "--single", "Go."],
        env: &[],
        settings: Some((".grok/config.toml", settings)),
        project_files: &[".grok/config.toml", ".mcp.json", ".cursor/mcp.json"],
        tool: ECHO,
        echo: vec![
            call("search_tool", json!({"query": "echo"})),
            call("use_tool", json!({"tool_name": "mews__mcp_notes_echo", "tool_input": {"text": WORDS}})),
        ],
        names: ["mews__mcp_notes_echo", "mews__memory_search"],
        shell: |line| call("run_terminal_command", json!({"command": line, "description": "Makes files."})),
        write: Some(|path| call("write", json!({"file_path": path, "content": "Hello."}))),
        web_tools: &[],
    })
    .await;
}

fn opencode_cli() -> Cli {
    let settings = r#"{"model": "local/stand-in", "provider": {"local": {
        "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "$MODEL/v1"}, "models": {"stand-in": {}}}}}"#;
    Cli {
        host: "opencode",
        program: "opencode",
        args: &["run", "Go."],
        env: &[("OPENCODE_ENABLE_EXA", "1"), ("OPENCODE_PURE", "1"), PROXY],
        settings: Some((".config/opencode/opencode.json", settings)),
        project_files: &["opencode.json"],
        tool: "memory_search",
        echo: vec![call("memory_search", json!({"query": "back"}))],
        names: ["memory_search", "under exactly those names"],
        shell: |line| call("bash", json!({"command": line, "description": "Makes files."})),
        write: Some(|path| call("write", json!({"filePath": path, "content": "Hello."}))),
        web_tools: &["webfetch", "websearch"],
    }
}

#[tokio::test]
async fn opencode() {
    check(opencode_cli()).await;
}

#[tokio::test]
async fn opencode_reads_masked_notes_and_gets_nothing_else() {
    let mews = Mews::start(json!({"mcp_servers": {"notes": allowed(fixture(&[]), json!({}))}})).await;
    let id =
        remember(&mews, json!({"title": "Falconry", "content": "Ask keeper@example.org about the kestrel."})).await;
    let search = call("memory_search", json!({"query": "kestrel"}));
    let script = [search.clone(), call("memory_expand", json!({"id": id})), search.clone(), search];
    let (requests, output) = converse(&mews, &opencode_cli(), AGENT, &script).await;
    let last = requests.last().unwrap();

    let masked = json!({"$contains": "Ask [EMAIL] about the kestrel."});
    assert_like(&last["results"], json!([masked, masked, masked, {"$contains": "look-ups"}]));
    assert!(!format!("{requests:?}{output}").contains("keeper@"), "{output}");
    let offered = "bash edit glob grep memory_expand memory_search read skill task todowrite webfetch websearch write";
    assert_eq!(last["tools"], json!(offered.split(' ').collect::<Vec<_>>()));
    let tools = last["body"]["tools"].as_array().unwrap();
    let search = tools.iter().map(|tool| &tool["function"]).find(|tool| tool["name"] == "memory_search").unwrap();
    assert_eq!(search["parameters"]["required"], json!(["query"]));

    // With no network, a download fails and is logged.
    let log = mews.path(&format!("data/cli-homes/{AGENT}/opencode/.local/share/opencode/log"));
    let downloads = run(command("grep", &log).args(["-r", "install failed", "."])).await;
    assert_eq!((downloads.status.code(), &*downloads.stdout), (Some(1), ""));

    let mut pure = mews.command(&["run", "--agent", AGENT, "--folder", &mews.folder(AGENT), "--"]);
    let refused = run(pure.arg(third_party("hosts/node_modules/.bin/opencode")).args(["run", "--pure", "Go."])).await;
    assert!(!refused.status.success() && refused.stderr.contains("`--pure` would switch off"), "{refused:?}");
}
