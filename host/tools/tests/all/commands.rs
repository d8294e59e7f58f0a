use std::process::Command;
use std::time::Duration;

use mews_tools::files::definitions;
use serde_json::{Value, json};

use crate::world::{FIXTURE, SECRET, World, hide_landlock};

/// Starts a grandchild, records its id and waits.
const PARENT: &str = "sleep 600 & echo $! > id; mv id pid; wait";

fn sh(script: &str) -> Value {
    json!({"command": "sh", "args": ["-c", script]})
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

async fn grandchild_ends(world: &World) {
    let stat = format!("/proc/{}/stat", world.get("pid").trim());
    until(|| !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "))).await;
}

#[tokio::test]
async fn a_program_runs_without_a_shell() {
    let world = World::new();
    world.put("sub/a", "");
    for (arguments, expected) in [
        (json!({"command": "echo", "args": ["$HOME", "*", "; ls"]}), "exit code 0\n[stdout]\n$HOME * ; ls\n"),
        (json!({"command": "ls", "workingDir": "sub"}), "exit code 0\n[stdout]\na\n"),
        (json!({"command": "wc", "args": ["-c"], "stdin": "x".repeat(500_000)}), "exit code 0\n[stdout]\n500000\n"),
        (json!({"command": "true", "stdin": "x".repeat(500_000)}), "exit code 0\n"),
        (sh("touch a ../second/a ~/a && echo no >&2; exit 3"), "Error: exit code 3\n[stderr]\nno\n"),
    ] {
        world.gives("run_command", arguments, expected).await;
    }
    world.fails("run_command", json!({"command": "ls -l"}), "put the arguments in args").await;
    world.fails("run_command", json!({"command": "./none"}), "not found").await;
    world.fails("run_command", json!({"command": "ls", "timeoutMs": 600_001}), "600000").await;
    let text = world.call("run_command", json!({"command": "seq", "args": ["500000"]})).await;
    assert!(
        text.len() < 31_000
            && text.contains("]\n1\n2\n")
            && text.contains("[Truncated")
            && text.ends_with("\n500000\n")
    );
}

#[tokio::test]
async fn a_program_stays_in_the_folders() {
    let world = World::new();
    world.link("link", "../outside/private.txt");
    for script in ["cat ../outside/private.txt", "cat link", "ls ../outside", "touch ../outside/new", "echo x > link"] {
        world.fails("run_command", sh(script), "Permission denied").await;
    }
    world.fails("run_command", sh("ln ../outside/private.txt hard && cat hard"), "exit code 1").await;
    assert_eq!(world.get("../outside/private.txt"), SECRET);
}

#[tokio::test]
async fn no_program_runs_beside_a_protected_place() {
    for place in ["a/vault/note", "a/.hidden/vault", "../second/vault/note"] {
        let world = World::new();
        world.put(".gitignore", "*\n");
        world.put(place, SECRET);
        world.fails("run_command", json!({"command": "cat", "args": [place]}), "hold a protected place").await;
    }
}

#[test]
fn a_program_sees_no_secret_of_the_host() {
    let world = World::new();
    let mut host = Command::new(FIXTURE);
    host.arg(world.path("")).arg(sh("env; cat /proc/$PPID/environ").to_string()).env("MEWS_SECRET_KEY", SECRET);
    let result = String::from_utf8(host.output().unwrap().stdout).unwrap();
    assert!(result.contains("PATH=") && result.contains("Permission denied") && !result.contains(SECRET.trim()));
}

#[tokio::test]
async fn the_group_ends_with_the_program() {
    let world = World::new();
    world.gives("run_command", sh("sleep 600 & echo $! > pid"), "exit code 0\n").await;
    grandchild_ends(&world).await;
}

#[tokio::test]
async fn the_group_ends_at_the_timeout() {
    let world = World::new();
    let mut timeout_ms = 100;
    while !world.path("pid").exists() {
        let arguments = json!({"command": "sh", "args": ["-c", PARENT], "timeoutMs": timeout_ms});
        world.fails("run_command", arguments, "timed out").await;
        timeout_ms *= 2;
    }
    grandchild_ends(&world).await;
}

#[tokio::test]
async fn the_group_ends_when_the_call_is_dropped() {
    let world = World::new();
    tokio::select! {
        text = world.call("run_command", sh(PARENT)) => panic!("{text}"),
        () = until(|| world.path("pid").exists()) => {}
    }
    grandchild_ends(&world).await;
}

#[tokio::test]
async fn the_group_ends_when_the_host_is_killed() {
    let world = World::new();
    // Input is written only after the reaper was told of the group.
    let arguments = sh(&format!("cat; {PARENT}")).to_string();
    let mut host = Command::new(FIXTURE)
        .arg(world.path(""))
        .arg(arguments)
        .env("TMPDIR", world.path("../second"))
        .spawn()
        .unwrap();
    until(|| world.path("pid").exists()).await;
    host.kill().unwrap();
    host.wait().unwrap();
    grandchild_ends(&world).await;
}

#[tokio::test]
async fn without_landlock_it_is_neither_offered_nor_run() {
    let is_offered = || definitions(true).iter().any(|tool| tool.string("name").unwrap() == "run_command");
    assert!(is_offered());
    hide_landlock();
    assert!(!is_offered());
    World::new().fails("run_command", json!({"command": "true"}), "Landlock").await;
}
