//! `mews run` around a plain shell: its turn, its signals and its sandbox.

use std::os::unix::fs::symlink;
use std::path::Path;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;

use crate::harness::{AGENT, Mews, Process, Reply, allowed, assert_like, eventually, fixture, is_running, run, until};

fn shell(mews: &Mews, options: &[&str], script: &str) -> Command {
    let mut command = mews.command(&["run", "--agent", AGENT]);
    command.args(options).args(["--", "sh", "-c", script]).current_dir(mews.folder("work"));
    command
}

async fn is_live(mews: &Mews, secret: &str) -> bool {
    let list = mews.anonymous().request(Method::GET, "/api/v1/internal/cli-mcp/tools/list");
    let status = Reply::to(list.header("x-mews-bridge-secret", secret)).await.status;
    assert!(matches!(status, 200 | 401), "{status}");
    status == 200
}

#[tokio::test]
async fn a_command_calls_tools_in_a_turn_that_ends_with_it() {
    let mews = Mews::start(json!({"mcp_servers": {"notes": allowed(fixture(&[]), json!({}))}})).await;
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": "mcp_notes_echo", "arguments": {"text": "heard"}, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let script = format!("echo $MEWS_BRIDGE_SECRET; echo '{request}' | {} stdio; exit 7", env!("CARGO_BIN_EXE_mews"));
    let options = ["--attended", "--conversation", "chat", "--project", "site", "--run", "nightly"];

    let finished = run(&mut shell(&mews, &options, &script)).await;
    assert_eq!((finished.status.code(), &*finished.stderr), (Some(7), ""));
    let (secret, reply) = finished.stdout.split_once('\n').unwrap();
    assert_like(&serde_json::from_str(reply).unwrap(), json!({"result": {"content": [{"text": "heard"}]}}));
    assert!(!is_live(&mews, secret).await);
    let row = eventually("the audit row", async || {
        mews.operator().get("/api/v1/calls").await.expect(200)["calls"].get(0).cloned()
    });
    assert_like(
        &row.await,
        json!({"agent": AGENT, "attended": true, "conversationId": "chat", "projectId": "site", "runId": "nightly"}),
    );
    assert_eq!(mews.operator().get("/api/v1/runs/nightly").await.expect(200)["run"]["status"], "failed");
}

#[tokio::test]
async fn a_signal_reaches_the_command_and_the_turn_ends() {
    let mews = Mews::start(json!({})).await;
    for (signal, trap, code) in [
        (Signal::TERM, "trap 'exit 3' TERM", Some(3)),
        (Signal::INT, "trap 'exit 4' INT", Some(4)),
        (Signal::HUP, ":", Some(129)),
        (Signal::KILL, ":", None),
    ] {
        let script = format!("{trap}; echo ready $$ $MEWS_BRIDGE_SECRET $TMPDIR; while sleep 0.05; do :; done");
        let mut process = Process::spawn(&mut shell(&mews, &[], &script));
        let line = process.printed("ready").await;
        let [_, pid, secret, temporary] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(is_live(&mews, secret).await && Path::new(temporary).is_dir());

        assert_eq!(process.end_with(signal).await.code(), code, "{signal:?}");
        until("the turn to end", async || !is_live(&mews, secret).await && !Path::new(temporary).exists()).await;
        if cfg!(target_os = "linux") {
            until("the command to end", async || !is_running(pid.parse().unwrap()).await).await;
        }
    }
}

#[tokio::test]
async fn a_command_keeps_a_home_of_its_own_and_gets_no_other_secret() {
    let mut mews = Mews::start(json!({})).await;
    mews.env("MEWS_SECRET_KEY", "key").env("MEWS_TOKEN", "token").env("CODEX_HOME", "/mine").env("MODEL_KEY", "kept");
    run(&mut shell(&mews, &[], "echo signed in > ~/login")).await.success();
    let script = "cat ~/login; echo $HOME $MODEL_KEY $CODEX_HOME; env | grep -o '^MEWS_[A-Z_]*' | sort";
    let home = mews.path("data/cli-homes/test/api");
    let expected = format!("signed in\n{} kept\nMEWS_BRIDGE_SECRET\nMEWS_BRIDGE_URL\n", home.display());
    assert_eq!(run(&mut shell(&mews, &[], script)).await.success(), expected);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_shell_stays_in_its_folders() {
    let mews = Mews::start(json!({})).await;
    let (work, second, tools) = (mews.folder("work"), mews.folder("second"), mews.folder("tools"));
    for file in ["home/diary", "tools/manual", "data/cli-homes/other/api/login"] {
        mews.write(file, "text");
    }
    symlink(mews.path("home"), mews.path("work/link")).unwrap();
    let environment = format!("cat /proc/{}/environ", mews.pid());
    for (script, is_allowed) in [
        ("mkdir a && echo text > a/file && mv a/file ../second && cat ../second/file", true),
        ("touch $TMPDIR/file ~/file && cat ../tools/manual /etc/passwd", true),
        ("touch ../outside", false),
        ("touch ../tools/file", false),
        ("touch link/file", false),
        ("cat ../home/diary", false),
        ("cat ../config/mews.yaml", false),
        ("ls ../data", false),
        ("cat ../data/mews.db", false),
        ("cat ../data/secret.key", false),
        ("cat ../data/cli-homes/other/api/login", false),
        (&environment, false),
    ] {
        let finished =
            run(&mut shell(&mews, &["--folder", &work, "--folder", &second, "--read", &tools], script)).await;
        let outcome = (finished.status.success(), finished.stderr.contains("Permission denied"));
        assert_eq!(outcome, (is_allowed, !is_allowed), "{script}: {}", finished.stderr);
    }
}

#[tokio::test]
async fn what_cannot_be_run_is_refused_with_the_cause() {
    let mews = Mews::start(json!({"security": {"foreign_memory_paths": ["~/projects/notes"]}})).await;
    for folder in ["home/.claude/projects", "home/projects/notes", "vault/.obsidian", "vault/daily"] {
        mews.folder(folder);
    }
    symlink(mews.path("data"), mews.path("link")).unwrap();
    for (options, cause) in [
        (["--folder", "../home"], "a protected place"),
        (["--folder", "../home/.claude/projects"], ".claude, a protected place"),
        (["--folder", "../home/projects"], "notes, a protected place"),
        (["--folder", "../vault/daily"], "vault, a protected place"),
        (["--folder", "../link"], "data, a protected place"),
        (["--folder", "/"], "a protected place"),
        (["--read", "../data"], "data, a protected place"),
        (["--folder", "../config"], "mews.yaml, a protected place"),
        (["--folder", "../missing"], "cannot open ../missing"),
        (["--folder", "../config/mews.yaml"], "is not a folder"),
        (["--host", "emacs"], "claude-code"),
        (["--resumes", "missing"], "missing"),
    ] {
        let finished = run(&mut shell(&mews, &options, "echo ran")).await;
        assert!(!finished.status.success() && finished.stdout.is_empty(), "{options:?}: {finished:?}");
        assert!(finished.stderr.contains(cause), "{options:?}: {}", finished.stderr);
    }
    run(&mut shell(&mews, &["--folder", &mews.folder("data/workspaces/site")], "touch file")).await.success();
}

#[tokio::test]
async fn settings_are_not_written_through_a_link_in_the_home() {
    let mews = Mews::start(json!({})).await;
    symlink(mews.folder("elsewhere"), Path::new(&mews.folder("data/cli-homes/test/kimi")).join(".kimi-code")).unwrap();
    let finished = run(&mut shell(&mews, &["--host", "kimi"], "echo ran")).await;
    assert!(finished.stderr.contains("cannot update") && finished.stdout.is_empty(), "{finished:?}");
    assert_eq!(std::fs::read_dir(mews.path("elsewhere")).unwrap().count(), 0);
}
