use std::os::unix::fs::PermissionsExt;

use super::terminal::Terminal;
use super::*;
use crate::harness::{Remote, assert_like, repository};

#[tokio::test]
async fn a_command_is_added_as_it_would_run_in_the_callers_folder() {
    let mews = Mews::start(json!({})).await;
    let script = format!("#!/bin/sh\nexec node {} \"$@\"", repository("tests/fixture/main.mjs").display());
    let script = mews.write("home/my ${work}/run", script);
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    mews.write("home/my ${work}/more.jsonl", r#"{"name":"more","inputSchema":{"type":"object"}}"#);
    let folder = mews.folder("home/my ${work}");

    let mut add = command(&mews, "add fx -e A=b=c -e MINE --permission always -- ./run --tools more.jsonl");
    assert_has(run(add.current_dir(&folder).env("MINE", "${x}")).await.success(), "Added fx, with");
    let process = cli(&mews, "call mcp_fx_process").await.json();
    assert_like(&process, json!({ "cwd": folder, "env": { "A": "b=c", "MINE": "${x}" } }));

    prints(&mews, "list", "fx    connected").await;
    prints(&mews, "list fx", "mcp_fx_more").await;
    let tools = cli(&mews, "list --tools --json").await.json();
    assert_like(&tools, json!({ "tools": { "$contains": { "id": "mcp_fx_more", "server": "fx" } } }));
    prints(&mews, "test fx", "fx works").await;
    prints(&mews, "refresh fx", " prompts.").await;

    fails(&mews, "remove fx", "pass --yes").await;
    for (answer, code, left) in [("\n", 1, 1), ("y\n", 0, 0)] {
        let mut terminal = Terminal::open(command(&mews, "remove fx"));
        terminal.shows("[y/N]").await;
        terminal.types(answer);
        assert_eq!((terminal.exit_code().await, mews.servers().await.len()), (Some(code), left));
    }
}

#[tokio::test]
async fn a_key_can_stay_off_the_command_line() {
    const KEY: &str = "k3y-${not}-a-variable";
    let (mut mews, remote) = (Mews::start(json!({})).await, Remote::fixture(&["--token", KEY]).await);
    let url = &remote.url;
    let words = format!("add a {url} --api-key - -H X-Team:sales --permission always");
    assert_has(with_input(&mews, &words, &format!("\u{feff}{KEY}\r\n")).await.success(), "Added a, with");
    assert_like(&cli(&mews, "call mcp_a_request").await.json(), json!({ "headers": { "x-team": "sales" } }));
    mews.env("THE_KEY", KEY);
    prints(&mews, &format!("add b --url {url} --api-key-env THE_KEY"), "waits for approval").await;
    assert!(!cli(&mews, "list --json").await.success().contains("k3y"));

    prints(&mews, &format!("add c {url} --api-key wrong"), "does not work yet").await;
    fails(&mews, "test c", "valid key").await;
}

#[tokio::test]
async fn flags_become_the_servers_keys() {
    let mews = Mews::start(json!({})).await;
    let home = mews.folder("home");
    let (work, out) = (mews.folder("home/work"), mews.folder("home/out"));
    for (words, expected) in [
        (
            "a --lazy --no-prefix --no-pin --isolation agent --timeout 30s --cwd work --inherit-env X -- nothing -x",
            json!({ "start": "lazy", "prefix": false, "pin": false, "isolation": "agent", "cwd": work,
                    "timeouts": { "idle": "30s" }, "inheritEnv": ["X"], "args": ["-x"] }),
        ),
        (
            "b --allow-read work --allow-write ./out --allow-network -- nothing",
            json!({ "cwd": home, "sandbox": { "read": [work], "write": [out], "network": true } }),
        ),
        ("c --cwd ${project} -- nothing", json!({ "cwd": "${project}" })),
    ] {
        assert_like(&cli(&mews, &format!("add --json {words}")).await.json()["server"], expected);
    }
}

#[tokio::test]
async fn a_component_is_added_by_its_file() {
    let mews = Mews::start(json!({})).await;
    mews.write("home/tools/test.wasm", std::fs::read(repository("tests/components/test-server.wasm")).unwrap());
    let added = cli(&mews, "add w tools/test.wasm --allow-read tools --allow-host a.example --json").await.json();
    let grants = json!({ "read": [mews.path("home/tools")], "hosts": ["a.example"] });
    assert_like(&added["server"], json!({ "transport": "wasm", "grants": grants }));
    prints(&mews, "test w", "w works").await;
}

#[tokio::test]
async fn what_cannot_be_added_says_why_and_saves_nothing() {
    let mews = with_fixture(json!({})).await;
    for (words, text) in [
        ("add m -- npx -y @modelcontextprotocol/server-memory", "A policy refuses this server"),
        ("add fx -- nothing", "Choose another name"),
        ("add x ./server", "mews add x -- COMMAND"),
        ("add x -e hunter2 -- nothing", "--env takes NAME=VALUE"),
        ("add x -e A=1 -e A=2 -- nothing", "gives A twice"),
        ("add x -H hunter2 -- nothing", "--header takes"),
        ("add x --api-key hunter2 -- nothing", "does not apply"),
        ("add x --api-key - -- nothing", "key is empty"),
        ("remove fx", "declared in the config file"),
    ] {
        let refused = cli(&mews, words).await;
        assert_failed(&refused, text);
        assert!(!refused.stderr.contains("hunter2"));
    }
    assert_eq!(mews.servers().await.len(), 1);

    let added = mews.cli(&["add", "x", "--", "sh", "-c", "printf 'no \\033[2Jluck\\n' >&2; exit 3"]).await;
    assert_has(added.success(), "does not work yet");
    fails(&mews, "test x", "no \\u{1b}[2Jluck").await;
    fails(&mews, "refresh x", "`mews edit x`").await;
}

#[tokio::test]
async fn accept_shows_what_changed_and_accepts_only_that() {
    let mews = with_fixture(json!({})).await;
    let redefine = async |name: &str, description: &str| {
        let arguments = json!({ "name": name, "description": description }).to_string();
        mews.cli(&["call", "mcp_fx_change_list", &arguments]).await.success();
        prints(&mews, "refresh fx", "`mews accept fx`").await;
    };
    prints(&mews, "accept fx", "Nothing waits").await;
    redefine("echo", "First.").await;
    prints(&mews, "list fx", "(changed) First.").await;

    let mut terminal = Terminal::open(command(&mews, "accept fx"));
    let shown = terminal.shows("[y/N]").await;
    assert_has(&shown, "-  \"description\": \"Returns `text`.\"");
    assert_has(&shown, "+  \"description\": \"First.\"");
    redefine("echo", "Second.").await;
    terminal.types("y\n");
    terminal.shows("changed during the review").await;

    redefine("sly", "Adds\u{e0041}\u{e0042}\u{e0043}.").await;
    fails(&mews, "accept fx sly", "mcp_fx_sly is hidden: ").await;
    fails(&mews, "accept fx sly", "Adds\\u{e0041}").await;
    fails(&mews, "accept fx nothing", "no tool").await;
    prints(&mews, "accept fx sly --yes", "Accepted 1 definition.").await;
    prints(&mews, "accept fx --yes", "Accepted 1 definition.").await;
    prints(&mews, "call mcp_fx_echo", "echo").await;
}

#[tokio::test]
async fn add_shows_where_a_command_goes_and_says_why_it_waits() {
    let mews = Mews::start(json!({})).await;
    assert_has(&cli(&mews, "add files npx a-package").await.stderr, "<NAME> -- <COMMAND>");
    Terminal::open(command(&mews, "add silent -- sleep 600")).shows("Waiting for a first answer").await;
}
