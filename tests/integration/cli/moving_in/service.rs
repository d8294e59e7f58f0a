//! The service managers here are stand-ins, alone on the `PATH`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use super::{CURSOR, read, write_servers};
use crate::cli::terminal::Terminal;
use crate::cli::{assert_failed, assert_has, cli, command, fails, prints};
use crate::harness::{self, LEGACY, Mews, Process, allowed, assert_like, fixture, repository, run, third_party, until};

const UNIT: &str = "home/.config/systemd/user/mews.service";
const AGENT: &str = "home/Library/LaunchAgents/dev.mews.gateway.plist";
const NATIVE: &str = if cfg!(target_os = "macos") { AGENT } else { UNIT };
const ODD: &str = r#"50% "$a" \ <&>"#;
const MANAGER: &str = r#"#!/bin/sh
echo "$*" >> "$HOME/calls"
if [ -e "$HOME/broken" ]; then echo "Failed to connect to bus" >&2; exit 1; fi
case "$*" in
  *is-active*) if [ -s "$HOME/runs" ]; then echo active; else echo inactive; exit 3; fi ;;
  print*) if [ -s "$HOME/runs" ]; then printf 'job = {\n\tstate = running\n}\n'; else exit 113; fi ;;
  *restart*|bootstrap*) echo yes > "$HOME/runs" ;;
  *disable*|bootout*) [ -s "$HOME/runs" ] && : > "$HOME/runs" ;;
esac
"#;

fn with_managers(mut mews: Mews) -> Mews {
    for program in ["systemctl", "launchctl"] {
        std::fs::set_permissions(mews.write(&format!("bin/{program}"), MANAGER), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    let path = mews.folder("bin");
    mews.env("PATH", &path).env("ODD", ODD);
    mews
}

async fn property_list(mews: &Mews, text: &str) -> serde_json::Value {
    let script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.argv[1].encode())))";
    run(harness::command(third_party("base/bin/python"), &mews.path("home")).args(["-c", script, text])).await.json()
}

/// Gives the service's file as it was installed, and the calls that changed something.
async fn installed_and_removed(mews: &Mews, manager: &str, file: &str) -> (String, Vec<String>) {
    let service = async |words: &str| cli(mews, &format!("service {words} --manager {manager}")).await;
    assert_eq!(service("status").await.status.code(), Some(1));
    assert_failed(&service("install").await, "--env MEWS_ADMIN_TOKEN");
    assert_has(service("install -e MEWS_ADMIN_TOKEN -e ODD").await.success(), "It takes over once you stop");
    assert_like(
        &service("status --json").await.json(),
        json!({"installed": true, "running": true, "file": mews.path(file)}),
    );
    assert_eq!(mews.path(file).metadata().unwrap().mode() & 0o777, 0o600);
    let (written, variables) = (read(mews, file), mews.path("data/service.env"));
    assert!(!written.contains(harness::ADMIN_TOKEN) && variables.metadata().unwrap().mode() & 0o777 == 0o600);
    std::fs::copy(&variables, mews.path("variables")).unwrap();
    assert_like(&service("uninstall --json").await.json(), json!({"installed": false, "running": false}));
    assert_has(service("uninstall").await.success(), "not installed");
    assert!(!variables.exists());
    let calls = read(mews, "home/calls");
    (
        written,
        calls
            .lines()
            .filter(|call| !call.contains("is-active") && !call.starts_with("print"))
            .map(String::from)
            .collect(),
    )
}

#[tokio::test]
async fn a_systemd_unit_starts_this_mews() {
    let mews = with_managers(Mews::start(json!({})).await);
    let (unit, calls) = installed_and_removed(&mews, "systemd", UNIT).await;
    let (program, root, address) = (env!("CARGO_BIN_EXE_mews"), mews.folder(""), &mews.url["http://".len()..]);
    let start = format!(
        r#""{program}" "serve" "--data" "{root}data" "--config" "{root}config/mews.yaml" "--listen" "{address}""#
    );
    assert_has(&unit, &format!("\nExecStart={start}\n"));
    assert_has(&unit, &format!("\nEnvironment=\"PATH={root}bin\"\n"));
    assert_has(&unit, &format!("\nEnvironmentFile={root}data/service.env\n"));
    assert_has(&read(&mews, "variables"), r#"ODD="50% \"\$a\" \\ <&>""#);
    let expected =
        ["daemon-reload", "enable mews.service", "restart mews.service", "disable --now mews.service", "daemon-reload"];
    assert_eq!(calls, expected.map(|call| format!("--user {call}")));
}

#[tokio::test]
async fn a_launchd_agent_starts_this_mews() {
    let mews = with_managers(Mews::start(json!({})).await);
    let (written, calls) = installed_and_removed(&mews, "launchd", AGENT).await;
    let agent = property_list(&mews, &written).await;
    assert_like(&agent["EnvironmentVariables"], json!({"PATH": mews.path("bin")}));
    let words: Vec<String> = serde_json::from_value(agent["ProgramArguments"].clone()).unwrap();
    std::fs::copy(mews.path("variables"), &words[3]).unwrap();
    let started =
        run(harness::command(&words[0], &mews.path("home")).args(&words[1..4]).args(["printenv", "ODD"])).await;
    assert_eq!(started.success().trim_end(), ODD);
    assert_like(
        &agent,
        json!({"Label": "dev.mews.gateway", "RunAtLoad": true, "ProgramArguments": {"$contains": "serve"}}),
    );
    let domain = format!("gui/{}", rustix::process::getuid().as_raw());
    let (target, file) = (format!("{domain}/dev.mews.gateway"), mews.path(AGENT));
    let out = format!("bootout {target}");
    assert_eq!(calls, [out.clone(), format!("enable {target}"), format!("bootstrap {domain} {}", file.display()), out]);
}

#[tokio::test]
async fn a_failed_install_says_why_and_leaves_nothing() {
    let mut mews = with_managers(Mews::default());
    mews.env("MEWS_ADMIN_TOKEN", "").env("BAD", "a\nExecStartPre=b");
    fails(&mews, "service install --env BAD", "control character").await;
    fails(&mews, "service install --env UNSET", "exported here").await;
    mews.write("home/broken", "");
    fails(&mews, "service install", "Failed to connect to bus").await;
    assert_failed(&run(command(&mews, "service install").env("PATH", mews.folder("empty"))).await, "cannot run");
    assert!(!mews.path(NATIVE).exists());
}

#[tokio::test]
async fn connect_offers_to_switch_entries_off_and_to_install_the_service() {
    let mut mews = with_managers(Mews::default());
    mews.env("MEWS_ADMIN_TOKEN", "").launch().await;
    // Only the managers are on `PATH`.
    let fx = json!({"command": repository(".tools/base/bin/node"), "args": fixture(&[])["args"]});
    write_servers(&mews, CURSOR, json!({"fx": fx}));
    cli(&mews, "import --yes").await.success();
    prints(&mews, "connect zed --yes", "Connected Zed").await;
    assert!(!mews.path("home/calls").exists());

    let mut terminal = Terminal::open(command(&mews, "connect cursor"));
    for question in ["Cursor starts fx by itself, bypassing Mews. Switch off there? [Y/n]", "as a service? [Y/n]"] {
        terminal.shows(question).await;
        terminal.types("\n");
    }
    assert_eq!(terminal.exit_code().await, Some(0));
    assert!(mews.path(NATIVE).exists() && !read(&mews, CURSOR).contains("\"fx\""));
}

#[tokio::test]
async fn import_offers_to_start_a_mews_that_is_not_running() {
    let mut mews = with_managers(Mews::default());
    mews.env("MEWS_ADMIN_TOKEN", "").env("MEWS_LISTEN", "");
    write_servers(&mews, CURSOR, json!({"fx": {"command": "missing"}}));
    fails(&mews, "import --yes", "Mews is not running").await;

    let mut terminal = Terminal::open(command(&mews, "import"));
    terminal.shows("as a service? [Y/n]").await;
    terminal.types("y\n");
    terminal.shows("Mews is starting").await;
    // In the place of the manager.
    mews.launch().await;
    terminal.shows("Import 1 server? [y/N]").await;
}

#[tokio::test]
async fn an_offered_service_that_cannot_be_had_says_how_to_go_on() {
    let mut mews = with_managers(Mews::default());
    mews.env("MEWS_ADMIN_TOKEN", "").env("MEWS_LISTEN", "").write("home/broken", "");
    let accept = async |mews: &Mews, words| {
        let mut terminal = Terminal::open(command(mews, words));
        terminal.shows("as a service? [Y/n]").await;
        terminal.types("y\n");
        terminal.shows("keep `mews serve` running").await;
        terminal.exit_code().await
    };
    assert_eq!(accept(&mews, "import").await, Some(1));
    mews.launch().await;
    assert_eq!(accept(&mews, "connect cursor").await, Some(0));
}

#[tokio::test]
async fn the_services_servers_have_the_proxy_and_certificates_of_the_terminal() {
    let mut mews = with_managers(Mews::default());
    let node = json!({"command": repository(".tools/base/bin/node")});
    mews.configure(json!({"mcp_servers": {"fx": allowed(fixture(&[]), node)}}));
    let mut expected = json!({
        "HTTPS_PROXY": "http://me:hunter$2@127.0.0.1:9",
        "http_proxy": "me:hunter3@127.0.0.1:9",
        "NO_PROXY": "*.corp.example",
        "NODE_EXTRA_CA_CERTS": mews.write("home/ca.pem", ""),
        "npm_config_registry": "http://127.0.0.1:9/hunter4/",
        "LANG": "fr_FR.UTF-8",
    });
    for (name, value) in expected.as_object().unwrap() {
        mews.env(name, value.as_str().unwrap());
    }
    mews.env("REQUESTS_CA_BUNDLE", "ca.pem").env("DISPLAY", ":7").env("GITHUB_TOKEN", "hunter5");
    (expected["REQUESTS_CA_BUNDLE"], expected["DISPLAY"]) = (json!(mews.path("home/ca.pem")), json!(null));
    for (manager, file) in [("systemd", UNIT), ("launchd", AGENT)] {
        cli(&mews, &format!("service install -e MEWS_ADMIN_TOKEN --manager {manager}")).await.success();
        let written = read(&mews, file);
        assert!(written.contains("NODE_EXTRA_CA_CERTS") && !written.contains("hunter"), "{written}");
    }
    assert!(!read(&mews, "data/service.env").contains("hunter5"));

    // As launchd starts it.
    let agent = property_list(&mews, &read(&mews, AGENT)).await;
    let words: Vec<String> = serde_json::from_value(agent["ProgramArguments"].clone()).unwrap();
    let env = agent["EnvironmentVariables"].as_object().unwrap().iter();
    let mut start = harness::command(&words[0], &mews.path("home"));
    start.args(&words[1..]).envs(env.map(|(name, value)| (name, value.as_str().unwrap()))).current_dir("/");
    let mut service = Process::spawn(&mut start);
    mews.url = service.printed("Mews is listening on ").await.rsplit(' ').next().unwrap().to_owned();
    mews.all_connected().await;
    // Not from the result, which has lost the proxies' passwords.
    let pid = cli(&mews, "call mcp_fx_process").await.json()["pid"].take();
    let env = std::fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
    assert_like(&env.split('\0').filter_map(|variable| variable.split_once('=')).collect(), expected);
}

/// `mews stdio`, given a handshake and only the variables that a client passes on.
fn editor(mews: &Mews, url: &str) -> tokio::process::Command {
    let params = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "e", "version": "1"}});
    let handshake = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let mut helper = harness::command(env!("CARGO_BIN_EXE_mews"), &mews.path("home"));
    helper.arg("stdio").env("PATH", mews.path("bin")).env("MEWS_URL", url);
    helper.env("MEWS_TOKEN", harness::token_of(harness::AGENT));
    helper.stdin(std::fs::File::open(mews.write("handshake", format!("{handshake}\n"))).unwrap());
    helper
}

async fn with_stopped_service() -> Mews {
    let mut mews = with_managers(Mews::start(json!({})).await);
    cli(&mews, "service install -e MEWS_ADMIN_TOKEN").await.success();
    mews.stop().await;
    mews.write("home/calls", "");
    mews
}

#[tokio::test]
async fn an_editor_starts_the_service_and_waits_for_it() {
    let mews = with_stopped_service().await;
    let manager = async {
        until("the service to be started", async || read(&mews, "home/calls").contains("start ")).await;
        Process::spawn(&mut mews.command(&["serve"]))
    };
    let mut editor = editor(&mews, &mews.url);
    let (answered, _service) = tokio::join!(run(&mut editor), manager);
    assert_like(&answered.json(), json!({"id": 1, "result": {"protocolVersion": LEGACY}}));
}

#[tokio::test]
async fn an_editor_is_told_why_mews_never_came() {
    let told = async |is_broken: bool, is_elsewhere: bool, advice: &str| {
        let mews = with_stopped_service().await;
        is_broken.then(|| mews.write("home/broken", ""));
        // Bound and not listening, so nobody else answers there.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.set_reuseaddr(true).unwrap();
        closed.bind(if is_elsewhere { "127.0.0.1:0" } else { &mews.url["http://".len()..] }.parse().unwrap()).unwrap();
        let ended = run(&mut editor(&mews, &format!("http://{}", closed.local_addr().unwrap()))).await;
        assert_like(&ended.json(), json!({"id": 1, "error": {"message": {"$contains": advice}}}));
        assert_has(&ended.stderr, advice);
        assert_eq!(read(&mews, "home/calls").is_empty(), is_elsewhere);
    };
    tokio::join!(
        told(false, false, "Its service was started, but is not up. Its log: "),
        told(true, false, "Failed to connect to bus"),
        told(false, true, "Start it with `mews serve`, or correct MEWS_URL."),
    );
}
