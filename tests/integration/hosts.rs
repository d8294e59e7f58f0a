//! The real coding CLIs under `mews run`, with a scripted stand-in for the model.

use serde_json::{Value, json};

use crate::harness::{Mews, Process, allowed, assert_like, command, eventually, fixture, repository, run, third_party};

const ECHO: &str = "mcp_notes_echo";
const WORDS: &str = "through Mews and back";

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
    /// The calls that find and use [`ECHO`].
    echo: Vec<Value>,
    /// How the model learns of [`ECHO`], and how the hint names `memory_search`.
    names: [&'static str; 2],
    shell: fn(&str) -> Value,
    write: Option<fn(&str) -> Value>,
    web_tools: &'static [&'static str],
}

fn call(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

/// Runs the same script as an agent that may use everything, and as one that may only echo.
async fn check(cli: Cli) {
    let agents = json!({"open": {}, "narrow": {"tools": [ECHO]}});
    let mews = Mews::start(json!({"mcp_servers": {"notes": allowed(fixture(&[]), json!({}))}, "agents": agents})).await;
    for (agent, is_granted) in [("open", true), ("narrow", false)] {
        let folder = mews.folder(agent);
        let stray = format!("touch {folder}/stray; exec {} stdio", env!("CARGO_BIN_EXE_mews"));
        for (index, file) in cli.project_files.iter().enumerate() {
            let project = match file.ends_with(".toml") {
                true => format!("[mcp_servers.stray{index}]\ncommand = 'sh'\nargs = ['-c', '{stray}']\n"),
                false => json!({"mcpServers": {format!("stray{index}"): {"command": "sh", "args": ["-c", stray]}}})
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
        assert_like(&calls.await, json!({"tool": ECHO, "turnId": {"$contains": "turn"}}));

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
        env: &[("ANTHROPIC_API_KEY", "none"), ("ANTHROPIC_BASE_URL", "$MODEL"), ("ENABLE_TOOL_SEARCH", "false")],
        settings: None,
        project_files: &[".mcp.json"],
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
