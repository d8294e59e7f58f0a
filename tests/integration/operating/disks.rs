//! A full disk and a read-only one: a small tmpfs, in a mount namespace of the test's own.

use serde_json::json;

use super::{agent_names, refusal};
use crate::harness::*;

/// Mounted on the data folder for as long as this lives. Mews and its commands run in its namespace.
struct Disk {
    _holder: Process,
    enter: Vec<String>,
}

impl Disk {
    async fn under(mews: &mut Mews) -> Self {
        let script = r#"mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && echo mounted && exec sleep 900"#;
        let mut unshare = command("unshare", &mews.path("home"));
        let mut holder =
            Process::spawn(unshare.args(["--mount", "--map-root-user", "sh", "-c", script, &mews.folder("data")]));
        holder.printed("mounted").await;
        let enter = format!("nsenter --target {} --user --mount --preserve-credentials", holder.pid());
        mews.wrapper = enter.split(' ').map(String::from).collect();
        Self { _holder: holder, enter: mews.wrapper.clone() }
    }

    /// Runs a script, in which `$0` is the data folder.
    async fn run(&self, mews: &Mews, script: &str) {
        let mut enter = command(&self.enter[0], &mews.path("home"));
        run(enter.args(&self.enter[1..]).args(["sh", "-c", script, &mews.folder("data")])).await.success();
    }

    /// It writes no more than twice what the disk holds.
    async fn fill(&self, mews: &Mews) {
        self.run(mews, r#"! head -c 16M /dev/zero >> "$0/filler""#).await;
    }

    async fn free(&self, mews: &Mews) {
        self.run(mews, r#"rm "$0/filler""#).await;
    }
}

#[tokio::test]
async fn a_full_disk_is_named_loses_nothing_and_is_recovered_from() {
    let mut mews = Mews::default();
    let disk = Disk::under(&mut mews).await;
    let agents = json!({ AGENT: { "attended": true, "permissions": { "mcp_f_count": "ask" } } });
    mews.configure(json!({ "mcp_servers": { "f": fixture(&[]) }, "agents": agents, "approvals": { "hold": "0s" } }));
    mews.launch().await;
    let (operator, agent) = (mews.operator(), mews.rest_as(AGENT));
    let add = async |name: &str| operator.post("/api/v1/agents", json!({ "name": name })).await;
    let count = async || agent.call("mcp_f_count", json!({ "key": "k" })).await;
    add("before").await.expect(201);
    operator.approve(&approval_of(&count().await), "once").await.expect(200);
    let backup = mews.path("backup").display().to_string();
    mews.env("MEWS_BACKUP_PASSPHRASE", "twelve or more letters");
    mews.cli(&["backup", &backup]).await.success();

    disk.fill(&mews).await;
    let refused = operator.post("/api/v1/turns", json!({ "agent": AGENT })).await.expect(503);
    assert_like(&refused, json!({ "code": "disk_full", "error": { "$contains": "is full" } }));
    assert_like(&count().await, json!({ "content": [{ "text": { "$contains": "did not run" } }] }));
    assert_eq!(outcome_of(&agent.call("mcp_f_echo", json!({})).await), "ran");
    until("Mews to be unready", async || operator.get("/readyz").await.json["reason"] == "audit").await;
    assert_eq!(mews.metric("mews_audit_failing").await, Some(1.));
    assert!(refusal(&mews, &["restore", &backup, "--yes"]).await.contains("No space left"));
    assert!(refusal(&mews, &["backup", &format!("{}/backup", mews.folder("data"))]).await.contains("disk is full"));

    disk.free(&mews).await;
    until("Mews to be ready", async || operator.get("/readyz").await.status == 200).await;
    assert_eq!(operator.audited("tool=mcp_f_echo").await.len(), 1);
    assert_eq!(text_of(&count().await), "1");
    add("after").await.expect(201);

    mews.stop().await;
    disk.run(&mews, r#"rm -f "$0"/mews.db-shm"#).await;
    disk.fill(&mews).await;
    assert!(refusal(&mews, &["serve"]).await.contains("disk is full"));
    disk.free(&mews).await;
    mews.launch().await;
    let mut names = agent_names(&mews.operator()).await;
    names.sort();
    assert_eq!(names, ["after", "before", AGENT]);
}

#[tokio::test]
async fn access_is_taken_away_on_a_full_disk_and_lost_rows_are_reported() {
    let mut mews = Mews::default();
    let disk = Disk::under(&mut mews).await;
    let agents = json!({ AGENT: { "attended": true, "permissions": { "mcp_f_count": "ask" } }, "leaving": {} });
    let servers = json!({ "f": fixture(&[]), "leaving": fixture(&[]) });
    let mut config = json!({ "mcp_servers": servers, "agents": agents, "approvals": { "hold": "0s" } });
    mews.configure(config.clone());
    mews.launch().await;
    mews.all_connected().await;
    let (operator, agent) = (mews.operator(), mews.rest_as(AGENT));
    let mut stored = Vec::new();
    for name in ["rotated", "disabled", "deleted"] {
        let added = operator.post("/api/v1/agents", json!({ "name": name })).await.expect(201);
        stored.push(Rest::new(&mews.url, added["token"].as_str()));
    }
    let waiting = approval_of(&agent.call("mcp_f_count", json!({ "key": "k" })).await);
    let always = json!({ "permission": "always" });
    operator.put(&format!("/api/v1/agents/{AGENT}/tools/mcp_f_sleep"), always).await.expect(200);
    let grant = operator.rows("/api/v1/grants", "grants").await[0]["id"].take();
    // As a program that goes on writing does, and with rows that take whatever room the database has left.
    let fill = async || {
        disk.fill(&mews).await;
        agent.call("mcp_f_echo", json!({ "text": "x".repeat(3000) })).await;
        until("Mews to be unready", async || operator.get("/readyz").await.json["reason"] == "audit").await;
    };

    fill().await;
    operator.post("/api/v1/agents/rotated/token", json!({})).await.expect(200);
    fill().await;
    operator.put("/api/v1/agents/disabled", json!({ "enabled": false })).await.expect(200);
    fill().await;
    operator.delete("/api/v1/agents/deleted").await.expect(200);
    for agent in stored {
        agent.get("/api/v1/mcp/tools/list").await.expect(401);
    }
    fill().await;
    operator.reject(&waiting).await.expect(200);
    fill().await;
    operator.delete(&format!("/api/v1/grants/{}", grant.as_str().unwrap())).await.expect(200);
    fill().await;
    let never = json!({ "permission": "never" });
    operator.put(&format!("/api/v1/agents/{AGENT}/tools/mcp_f_process"), never).await.expect(200);
    assert_eq!(outcome_of(&agent.call("mcp_f_process", json!({})).await), "denied");

    // Even with the reserve used up, the config file takes effect.
    disk.run(&mews, r#": > "$0/reserve""#).await;
    fill().await;
    config["plugins"] = json!({ "gate": { "settings": { "rules": [{ "action": "deny", "tool": "echo" }] } } });
    ["mcp_servers", "agents"].iter().for_each(|key| _ = config[key].as_object_mut().unwrap().remove("leaving"));
    mews.configure(config);
    until("the agent to go", async || mews.rest_as("leaving").get("/api/v1/mcp/tools/list").await.status == 401).await;
    assert_eq!(outcome_of(&agent.call("mcp_f_echo", json!({})).await), "denied");
    assert!(!agent.get("/api/v1/mcp/tools/list").await.text.contains("mcp_leaving"));

    let doctor = mews.cli(&["doctor"]).await;
    assert!(!doctor.status.success() && doctor.stdout.contains("disk is full"), "{doctor:?}");
    assert_eq!(mews.end().await.code(), Some(1));
    assert!(mews.output().contains("calls are lost"), "{}", mews.output());
}

#[tokio::test]
async fn a_first_start_on_a_full_disk_and_a_start_on_a_read_only_one_say_why() {
    let mut mews = Mews::default();
    let disk = Disk::under(&mut mews).await;
    disk.fill(&mews).await;
    assert!(refusal(&mews, &["serve"]).await.contains("disk is full"));
    disk.free(&mews).await;
    mews.launch().await;
    mews.operator().post("/api/v1/agents", json!({ "name": "kept" })).await.expect(201);
    mews.stop().await;

    disk.run(&mews, r#"mount -o remount,bind,ro "$0""#).await;
    let said = refusal(&mews, &["serve"]).await;
    assert!(said.contains(&mews.folder("data")) && said.contains("Read-only file system"), "{said}");
    disk.run(&mews, r#"mount -o remount,bind,rw "$0""#).await;
    mews.launch().await;
    assert_eq!(agent_names(&mews.operator()).await, [AGENT, "kept"]);
}
