//! A damaged file is never taken for an empty setting or a fresh start.

use std::fs;

use serde_json::{Value, json};

use super::config_error;
use crate::harness::*;
use crate::operating::refusal;

fn denying_a_push() -> Value {
    let rules = json!([{ "action": "deny", "arguments": { "command": "git push*" } }]);
    json!({ "mcp_servers": { "f": fixture(&[]) }, "plugins": { "gate": { "settings": { "rules": rules } } } })
}

#[tokio::test]
async fn a_damaged_config_file_leaves_the_last_good_one_and_stops_a_start() {
    let mut mews = Mews::start(denying_a_push()).await;
    let push = async |mews: &Mews| mews.rest_as(AGENT).call("mcp_f_echo", json!({ "command": "git push" })).await;
    let half_zeroed = format!("mcp_servers:\n{}", "\0".repeat(40));
    let damages = [
        ("", "is empty"),
        ("\u{feff}\r\n", "is empty"),
        ("\0\0\0", "NUL"),
        (&half_zeroed, "NUL"),
        ("# My conf", "comments"),
    ];
    for (text, state) in damages {
        mews.configure_text(text);
        let error = eventually("the fault", async || config_error(&mews).await.as_str().map(String::from)).await;
        assert!(error.contains(state) && error.contains("write {} in it"), "{error}");
        assert_eq!(outcome_of(&push(&mews).await), "denied");
        mews.configure(denying_a_push());
        until("the fault to clear", async || config_error(&mews).await.is_null()).await;
    }
    mews.stop().await;
    for (text, state) in damages {
        mews.configure_text(text);
        assert!(refusal(&mews, &["serve"]).await.contains(state), "{text:?}");
    }
    mews.configure(denying_a_push());
    mews.launch().await;
    mews.all_connected().await;
    assert_eq!(outcome_of(&push(&mews).await), "denied");

    mews.configure_text("{}");
    until("the agent to go", async || mews.rest_as(AGENT).get("/api/v1/mcp/tools/list").await.status == 401).await;
}

#[tokio::test]
async fn the_default_config_file_may_be_missing_only_if_it_had_no_settings() {
    let mews = Mews::default();
    let serve = || {
        let mut serve = mews.command(&["serve"]);
        serve.env_remove("MEWS_CONFIG").env("XDG_CONFIG_HOME", mews.path("home/.config"));
        serve
    };
    let folder = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let file = format!("home/{folder}/mews/mews.yaml");
    let mut running = Process::spawn(&mut serve());
    let operator = Rest::new(&running.printed("http://").await, Some(ADMIN_TOKEN));
    mews.write(&file, "approvals: {hold: 1s}");
    until("its row", async || !operator.rows("/api/v1/changes", "changes").await.is_empty()).await;
    running.end_with(rustix::process::Signal::TERM).await;

    fs::remove_file(mews.path(&file)).unwrap();
    assert!(run(&mut serve()).await.stderr.contains("mews.yaml is gone"));
    mews.write(&file, "{}");
    Process::spawn(&mut serve()).printed("Mews is listening").await;
}

#[tokio::test]
async fn a_lost_database_or_key_is_reported_and_stops_a_start() {
    for key in ["", SECRET_KEY] {
        let mut mews = Mews::default();
        mews.env("MEWS_SECRET_KEY", key).launch().await;
        mews.operator().post("/api/v1/agents", json!({ "name": "kept" })).await.expect(201);
        let (database, log, aside) = (mews.path("data/mews.db"), mews.path("data/mews.db-wal"), mews.path("aside"));
        for file in ["mews.db"].into_iter().chain(key.is_empty().then_some("secret.key")) {
            fs::rename(mews.path("data").join(file), &aside).unwrap();
            let doctor = mews.cli(&["doctor"]).await;
            let is_reported = |line: &str| line.starts_with("FAIL  storage") && line.contains(file);
            assert!(!doctor.status.success() && doctor.stdout.lines().any(is_reported), "{doctor:?}");
            fs::rename(&aside, mews.path("data").join(file)).unwrap();
        }
        mews.kill().await;

        let whole = [&database, &log].map(|file| (file, fs::read(file).unwrap()));
        let damages: [&dyn Fn() -> std::io::Result<()>; 3] =
            [&|| fs::write(&database, ""), &|| fs::remove_file(&database), &|| fs::write(&log, "")];
        for damage in damages {
            damage().unwrap();
            let left = fs::read(&log).unwrap();
            let said = refusal(&mews, &["serve"]).await;
            assert!(said.contains("mews.db is missing or empty") && said.contains("To start afresh"), "{said}");
            assert_eq!(fs::read(&log).unwrap_or_default(), left);
            whole.iter().for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        }
        mews.launch().await;
        mews.operator().get("/api/v1/agents/kept").await.expect(200);

        mews.stop().await;
        fs::remove_dir_all(mews.path("data")).unwrap();
        mews.launch().await;
        mews.operator().get("/api/v1/agents/kept").await.expect(404);
    }
}

#[tokio::test]
async fn a_damaged_policy_or_folder_of_policies_lets_no_call_through() {
    let mut mews = Mews::default();
    mews.write("data/policies/guard.wasm", "");
    mews.launch().await;
    assert_eq!(mews.anonymous().get("/readyz").await.expect(503)["reason"], "policy");
    mews.stop().await;

    fs::remove_dir_all(mews.path("data/policies")).unwrap();
    std::os::unix::fs::symlink(mews.path("not-mounted"), mews.path("data/policies")).unwrap();
    assert!(refusal(&mews, &["serve"]).await.contains("policies"));
}
