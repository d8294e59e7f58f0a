//! `mews backup` and `mews restore`.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::{agent_names, in_sqlite, refusal};
use crate::harness::*;

const MAKE_NEWER: &str = "UPDATE installation SET version = version + 1";
const PASSPHRASE: [&str; 2] = ["MEWS_BACKUP_PASSPHRASE", "twelve or more létters"];

fn with_passphrase(mut mews: Mews) -> Mews {
    mews.env(PASSPHRASE[0], PASSPHRASE[1]);
    mews
}

async fn add_agent(mews: &Mews, name: &str) {
    mews.operator().post("/api/v1/agents", json!({ "name": name })).await.expect(201);
}

async fn back_up(mews: &Mews, name: &str, flags: &[&str]) -> String {
    let file = mews.path(name).display().to_string();
    let mut command = mews.command(&[&["backup", &file, "--json"], flags].concat());
    assert_eq!(run(command.env(PASSPHRASE[0], PASSPHRASE[1])).await.json()["file"], file);
    file
}

#[tokio::test]
async fn a_backup_taken_under_writes_opens_on_another_machine() {
    let mut mews = with_passphrase(Mews::default());
    let key = "5a".repeat(32);
    mews.write("data/policies/guard.wasm", std::fs::read(repository("tests/components/test-policy.wasm")).unwrap());
    mews.env("MEWS_SECRET_KEY", &key).launch().await;
    let server = allowed(fixture(&[]), json!({ "name": "f", "env": { "SEALED": "a value" } }));
    mews.operator().post("/api/v1/mcp/servers", server).await.expect(201);
    let (added, done) = (Cell::new(0), Cell::new(false));
    let writing = async {
        while !done.get() {
            add_agent(&mews, &format!("a{:04}", added.get())).await;
            added.set(added.get() + 1);
        }
    };
    let ((), (acknowledged, file)) = tokio::join!(writing, async {
        until("some writes", async || added.get() >= 3).await;
        let taken = (added.get(), back_up(&mews, "backup", &[]).await);
        done.set(true);
        taken
    });
    assert_eq!(Path::new(&file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(refusal(&mews, &["backup", &file]).await.contains("already exists"));

    let written = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
    assert!([&key, &token_of(AGENT), "a0001"].iter().all(|secret| !written.contains(secret)));

    let mut other = with_passphrase(Mews::default());
    std::fs::remove_dir_all(other.path("config")).unwrap();
    assert_eq!(other.cli(&["restore", &file, "--json"]).await.json(), json!({ "replaced": null }));
    assert!(!String::from_utf8_lossy(&std::fs::read(other.path("data/mews.db")).unwrap()).contains(&key));
    other.launch().await;
    let mut names = agent_names(&other.operator()).await;
    names.retain(|name| name != AGENT);
    assert!(names.len() >= acknowledged);
    assert_eq!(names, Vec::from_iter((0..names.len()).map(|number| format!("a{number:04}"))));
    assert_eq!(json_of(&other.rest_as(AGENT).call("mcp_f_process", json!({})).await)["env"]["SEALED"], "a value");
    assert_eq!(other.operator().get("/api/v1/plugins/guard").await.expect(200)["plugin"]["origin"], "file");
}

#[tokio::test]
async fn a_running_mews_restarts_with_a_backup_and_no_approval_comes_back() {
    let asking = allowed(fixture(&[]), json!({ "permission": "ask" }));
    let mut mews =
        with_passphrase(Mews::start(json!({ "mcp_servers": { "f": asking }, "approvals": { "hold": "0s" } })).await);
    let count = async |mews: &Mews| mews.rest_as(AGENT).call("mcp_f_count", json!({ "key": "k" })).await;
    add_agent(&mews, "before").await;
    let turn = mews.operator().begin_turn(json!({ "agent": AGENT })).await;
    let approval = approval_of(&count(&mews).await);
    mews.operator().approve(&approval, "once").await.expect(200);
    let file = back_up(&mews, "backup", &[]).await;
    assert_eq!(outcome_of(&count(&mews).await), "ran");
    add_agent(&mews, "after").await;

    assert_eq!(mews.operator().post("/api/v1/restore", json!({})).await.expect(409)["code"], "nothing_to_restore");
    assert!(refusal(&mews, &["restore", &file]).await.contains("--yes"));
    let replaced = mews.cli(&["restore", &file, "--yes", "--json"]).await.json()["replaced"].take();
    mews.url = std::fs::read_to_string(mews.path("data/address")).unwrap().trim().to_owned();
    assert_eq!(agent_names(&mews.operator()).await, [AGENT, "before"]);
    assert_eq!(outcome_of(&count(&mews).await), "waiting_approval");
    assert_eq!(mews.operator().approval(&approval).await["status"], "lapsed");
    Rest::new(&mews.url, Some(&turn.secret)).get("/api/v1/mcp/tools/list").await.expect(401);
    assert_eq!(mews.operator().rows("/api/v1/changes", "changes").await[0]["action"], "backup.restore");

    mews.env("MEWS_DATA", replaced.as_str().unwrap()).restart().await;
    assert!(agent_names(&mews.operator()).await.contains(&"after".into()));
}

#[tokio::test]
async fn a_restore_that_cannot_work_changes_nothing() {
    let mut source = Mews::start(json!({})).await;
    let (good, keyless) =
        (back_up(&source, "good", &[]).await, back_up(&source, "keyless", &["--without-secrets"]).await);
    let (bytes, key) =
        (std::fs::read(&good).unwrap(), std::fs::read_to_string(source.path("data/secret.key")).unwrap());
    assert!(!String::from_utf8_lossy(&std::fs::read(&keyless).unwrap()).contains(key.trim()));
    let plain = std::fs::read(&keyless).unwrap();
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    let newer = source.write("newer", &plain);
    in_sqlite(newer.as_ref(), MAKE_NEWER).await;
    let astray = source.write("astray", &plain);
    in_sqlite(astray.as_ref(), "INSERT INTO backup_files VALUES ('policies', 'a/../../../x.wasm', x'00')").await;
    source.stop().await;

    let mut mews = with_passphrase(Mews::default());
    mews.env("MEWS_SECRET_KEY", &"6b".repeat(32)).launch().await;
    add_agent(&mews, "kept").await;
    let mut elsewhere = mews.command(&["restore", &good, "--yes"]);
    assert!(run(elsewhere.env_remove("MEWS_SECRET_KEY")).await.stderr.contains("not the key of the backup"));
    mews.restart().await;
    mews.stop().await;
    let before = files_under(&mews.path("data"));
    for (file, said) in [
        (source.path("missing").display().to_string(), "No such file"),
        (source.folder("folder"), "not a whole backup"),
        (source.write("empty", ""), "not a whole backup"),
        (source.write("text", "words ".repeat(1000)), "not a whole backup"),
        (source.write("cut", &bytes[..bytes.len() - 4096]), "not a whole backup"),
        (source.write("torn", &bytes[..bytes.len() - 100]), "not a whole backup"),
        (source.path("data/mews.db").display().to_string(), "not a whole backup"),
        (source.write("unended", &bytes[..bytes.len() - 20]), "not a whole backup"),
        (source.write("flipped", flipped), "not a whole backup"),
        (source.write("cut-plain", &plain[..plain.len() - 4096]), "not a whole backup"),
        (astray, "not a whole backup"),
        (newer, "from a newer Mews"),
        (keyless, "is not the one that sealed"),
        (good.clone(), "not the key of the backup"),
    ] {
        let refusal = refusal(&mews, &["restore", &file, "--yes"]).await;
        assert!(refusal.contains(said), "{file}: {refusal}");
        assert!(files_under(&mews.path("data")) == before, "{file} changed the data folder");
    }
    mews.launch().await;
    assert_eq!(agent_names(&mews.operator()).await, [AGENT, "kept"]);
    mews.env("MEWS_DATABASE_URL", "postgres://unused");
    assert!(refusal(&mews, &["restore", &good, "--yes"]).await.contains("pg_restore"));
}

#[tokio::test]
async fn the_next_start_completes_a_restore_that_was_cut_short() {
    let mut mews = Mews::start(json!({})).await;
    add_agent(&mews, "before").await;
    let file = back_up(&mews, "backup", &[]).await;
    let moves = [
        ("mews.db-wal", "restore/old/mews.db-wal"),
        ("mews.db-shm", "restore/old/mews.db-shm"),
        ("mews.db", "restore/old/mews.db"),
        ("secret.key", "restore/old/secret.key"),
        ("policies", "restore/old/policies"),
        ("catalog", "restore/old/catalog"),
        ("restore/new", "restore/placing"),
        ("restore/placing/mews.db", "mews.db"),
    ];
    for made in [0, 1, 3, 7, 8] {
        add_agent(&mews, "after").await;
        mews.kill().await;
        let data = mews.path("data");
        mews.folder("data/policies");
        mews.folder("data/catalog");
        let restore = mews_store::Restore::prepare(
            &data,
            file.as_ref(),
            &mews_store::KeySource::File,
            || Ok(PASSPHRASE[1].into()),
            made,
        )
        .await
        .unwrap();
        restore.decide().unwrap();
        moves
            .iter()
            .take(made as usize)
            .for_each(|(from, to)| std::fs::rename(data.join(from), data.join(to)).unwrap());
        mews.launch().await;
        assert_eq!(agent_names(&mews.operator()).await, [AGENT, "before"], "after {made} moves");
        let kept = in_sqlite(&restore.kept.join("mews.db"), "SELECT name FROM agents WHERE name = 'after'").await;
        assert!(kept.is_some(), "after {made} moves");
    }
}

#[tokio::test]
async fn the_passphrase_is_typed_or_given_and_must_be_right() {
    let mut mews = Mews::start(json!({})).await;
    mews.stop().await;
    let file = mews.path("home/backup").display().to_string();
    assert!(refusal(&mews, &["backup", &file]).await.contains(PASSPHRASE[0]));
    assert!(run(mews.command(&["backup", &file]).env(PASSPHRASE[0], "short")).await.stderr.contains("at least 12"));
    for (again, code) in [("something else", 1), (PASSPHRASE[1], 0)] {
        assert!(!Path::new(&file).exists());
        let mut terminal = crate::cli::terminal::Terminal::open(mews.command(&["backup", &file]));
        for (question, answer) in [("Choose a passphrase", PASSPHRASE[1]), ("again", again)] {
            terminal.shows(question).await;
            terminal.stops_echoing().await;
            terminal.types(&format!("{answer}\n"));
        }
        assert_eq!(terminal.exit_code().await, Some(code));
    }
    let restore =
        async |passphrase: &str| run(mews.command(&["restore", &file, "--yes"]).env(PASSPHRASE[0], passphrase)).await;
    assert!(restore("").await.stderr.contains(PASSPHRASE[0]));
    assert!(restore("another passphrase").await.stderr.contains("the passphrase is wrong"));
    mews.configure(json!({ "agents": { "other": {} } }));
    restore("twelve or more le\u{301}tters\r\n").await.success();
    assert_eq!(std::fs::read_dir(mews.path("config")).unwrap().count(), 1);
    assert!(std::fs::read_to_string(mews.path("data/mews.yaml.restored")).unwrap().contains(&token_of(AGENT)));
}

/// Its `gate` has the rule `{"action": "allow"}` in second place, which 0.1.0 took.
#[tokio::test]
async fn a_backup_of_0_1_0_restores_and_its_empty_allow_rule_stops_calls_until_it_is_mended() {
    let mut mews = Mews::default();
    mews.cli(&["restore", repository("tests/integration/operating/0.1.0.backup").to_str().unwrap()]).await.success();
    mews.configure(json!({ "mcp_servers": { "f": allowed(fixture(&[]), json!({})) } }));
    mews.launch().await;
    mews.logged("`f` is not started: The plugin gate is not loaded").await;
    assert!(mews.servers().await.is_empty());
    assert!(
        mews.cli(&["plugin", "list", "gate"])
            .await
            .success()
            .contains("Rule 2 of gate would allow every call. Give it")
    );
    let (operator, gate) = (mews.operator(), "/api/v1/plugins/gate");
    assert_eq!(operator.rows("/api/v1/memory", "notes").await[0]["content"], "Kept since 0.1.0");

    let mut settings = operator.get(gate).await.expect(200)["plugin"]["settings"].take();
    assert_eq!(settings["rules"], json!([{ "action": "deny", "tool": "drop_*" }, { "action": "allow" }]));
    operator.put(gate, json!({ "settings": settings })).await.expect(400);
    settings["rules"].as_array_mut().unwrap().pop();
    operator.put(gate, json!({ "settings": settings })).await.expect(200);
    mews.server_is("f", "connected").await;
    assert_eq!(outcome_of(&mews.rest_as(AGENT).call("mcp_f_echo", json!({})).await), "ran");
}

#[tokio::test]
async fn a_database_from_a_newer_mews_is_refused_and_left_alone() {
    let mut mews = Mews::start(json!({})).await;
    mews.stop().await;
    in_sqlite(&mews.path("data/mews.db"), MAKE_NEWER).await;
    let before = std::fs::read(mews.path("data/mews.db")).unwrap();
    assert!(refusal(&mews, &["serve"]).await.contains("the database is from a newer Mews"));
    assert!(std::fs::read(mews.path("data/mews.db")).unwrap() == before);
}

#[tokio::test]
async fn on_postgresql_the_manuals_commands_take_their_place() {
    let (url, new_url) = (Postgres::shared().database(), Postgres::shared().database());
    let asking = allowed(fixture(&[]), json!({ "name": "f", "permission": "ask" }));
    let mut mews = Mews::replica(&url, json!({ "approvals": { "hold": "0s" } }));
    mews.launch().await;
    mews.operator().post("/api/v1/mcp/servers", asking).await.expect(201);
    let approval = approval_of(&mews.rest_as(AGENT).call("mcp_f_echo", json!({})).await);
    mews.operator().approve(&approval, "once").await.expect(200);
    assert_eq!(mews.metric(r#"mews_refusals_total{policy="",code="permission_ask"}"#).await, Some(1.));
    // As after `mews migrate`, and from a shell that lacks the service's variables.
    mews.write("data/mews.db", "");
    let refused = run(mews.command(&["backup", "backup"]).env_remove("MEWS_DATABASE_URL")).await;
    assert!(refused.stderr.contains("keeps its data in PostgreSQL"), "{refused:?}");

    let manual = Page::read("docs/backup.md");
    let script: String = manual.blocks_in("sh").filter(|it| it.heading == "PostgreSQL").map(|it| &*it.text).collect();
    let mut shell = command("sh", &mews.path("home"));
    run(shell.args(["-ec", &script]).env("MEWS_DATABASE_URL", &url).env("NEW_URL", &new_url)).await.success();
    mews.env("MEWS_DATABASE_URL", &new_url).restart().await;
    mews.server_is("f", "connected").await;
    assert_eq!(mews.operator().approval(&approval).await["status"], "lapsed");
}
