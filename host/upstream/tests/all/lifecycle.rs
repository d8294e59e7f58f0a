//! Starting, recovering and ending processes.

use std::process::Command;

use mews_upstream::{ErrorCode, Listing, State};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    for (config, state, words) in [
        (json!({"command": "mews-no-such-command"}), State::Error, "`mews-no-such-command` was not found in PATH"),
        (json!({"cwd": "/no/such/folder"}), State::Error, "/no/such/folder does not exist"),
        (json!({"command": "sh", "args": ["-c", "exit 7"]}), State::Disconnected, "exit status: 7"),
    ] {
        let rig = Rig::with("stdio legacy", config).await;
        assert_eq!(rig.upstream.status().state, state);
        let error = rig.call("echo", json!({})).await.unwrap_err();
        assert!(error.message.contains(words) && !error.may_have_run, "{error:?}");
        assert!(rig.upstream.probe().await.is_err());
    }
}

#[tokio::test]
async fn a_child_gets_its_own_variables_and_not_ours() {
    let env = Rig::with("stdio legacy", json!({"env": {"OWN": "1"}})).await.echo(&agent("a")).await["env"].take();
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    assert!(env["OWN"] == "1" && env["PATH"].is_string() && env["CARGO_MANIFEST_DIR"].is_null());
}

#[tokio::test]
async fn a_crash_fails_its_call_and_the_server_returns_with_its_subscriptions() {
    for way in ["stdio legacy", "stdio modern"] {
        let rig = Rig::new(way).await;
        let _subscription = rig.subscribe("ui://a").await;
        let error = rig.call("crash", json!({})).await.unwrap_err();
        assert_eq!((error.code, error.may_have_run), (ErrorCode::Disconnected, true));
        assert!(rig.calls_of("crash").await.is_empty());
        assert_eq!(rig.call("seen", json!({})).await.unwrap()["uris"], json!(["ui://a"]));
    }
}

#[tokio::test]
async fn a_lazy_server_runs_only_while_it_is_used() {
    let config = json!({"start": "lazy", "idle_stop": "200ms"});
    let rig = Rig::with("stdio legacy", config.clone()).await;
    let stored = Listing::from_bytes(&rig.upstream.listing().unwrap().to_bytes());

    let rig = Rig::set_up("stdio legacy", Setup { config, stored, ..Setup::default() }).await;
    assert_eq!((rig.upstream.status().state, rig.upstream.listing().unwrap().tools.len()), (State::Idle, 5));
    rig.call("progress", json!({"steps": 1, "pause": 0.8})).await.unwrap();
    let pid = rig.echo(&agent("a")).await["pid"].take();
    until("it stops", async || !is_alive(&pid) && rig.upstream.status().state == State::Idle).await;
    assert_ne!(rig.echo(&agent("a")).await["pid"], pid);
}

#[tokio::test]
async fn no_stubborn_child_or_grandchild_outlives_a_stop_or_a_kill() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let way = format!("stdio legacy pids={}", file.path().display());
    let alive = || std::fs::read_to_string(&file).unwrap().split(' ').filter(|pid| is_alive(pid)).count();

    let rig = Rig::new(&way).await;
    let mut exchange = rig.send(&agent("a"), "hang", json!({})).await.unwrap();
    assert_eq!(alive(), 2);
    rig.upstream.stop().await;
    assert_eq!((alive(), finish(&mut exchange).await.unwrap_err().code), (0, ErrorCode::Stopped));

    let host = Running::start(Command::new(FIXTURE).arg(stdio_config(&way).to_string()));
    assert_eq!(alive(), 2);
    drop(host);
    until("the reaper ends both", async || alive() == 0).await;
}

#[tokio::test]
async fn a_sandbox_confines_or_the_server_does_not_start() {
    let [readable, writable, hidden] = [(); 3].map(|()| tempfile::NamedTempFile::new().unwrap());
    let python = std::fs::canonicalize(&*PYTHON).unwrap();
    let read = json!([readable.path(), MOCK, python.ancestors().nth(2)]);
    for network in [false, true] {
        let sandbox = json!({"read": read, "write": [writable.path()], "network": network});
        let rig = Rig::with("stdio legacy", json!({"command": python, "sandbox": sandbox})).await;
        if cfg!(not(target_os = "linux")) {
            return assert_eq!(rig.upstream.status().error.unwrap().code, ErrorCode::SandboxUnavailable);
        }
        for (file, read, write) in [(&readable, true, false), (&writable, true, true), (&hidden, false, false)] {
            let reached = rig.call("reach", json!({"path": file.path()})).await.unwrap();
            assert_eq!(reached, json!({"read": read, "write": write, "socket": network}));
        }
    }
    let error = Rig::with("stdio legacy", json!({"sandbox": {"read": ["/no/such"]}})).await.upstream.status().error;
    assert!(error.unwrap().message.contains("/no/such"));
}
