//! The config file: editing it under a running Mews, checking it, and losing it.

mod checking;
mod damage;
mod recording;

use serde_json::{Value, json};

use crate::harness::*;

async fn pid_of(mews: &Mews, server: &str) -> u64 {
    json_of(&mews.rest_as(AGENT).call(&format!("mcp_{server}_process"), json!({})).await)["pid"].as_u64().unwrap()
}

async fn config_error(mews: &Mews) -> Value {
    mews.operator().get("/api/v1/status").await.expect(200)["configError"].take()
}

#[tokio::test]
async fn only_changed_servers_restart() {
    let mut config = json!({ "mcp_servers": { "same": fixture(&[]), "changed": fixture(&[]), "gone": fixture(&[]) } });
    let mews = Mews::start(config.clone()).await;
    let (same, changed, gone) =
        (pid_of(&mews, "same").await, pid_of(&mews, "changed").await, pid_of(&mews, "gone").await);

    let servers = config["mcp_servers"].as_object_mut().unwrap();
    servers.remove("gone");
    servers.insert("new".into(), fixture(&[]));
    servers["changed"]["env"] = json!({ "LEVEL": "debug" });
    servers["same"]["pin"] = json!(false);
    mews.configure(config);
    mews.server_is("new", "connected").await;
    assert_eq!(pid_of(&mews, "same").await, same);
    assert_ne!(pid_of(&mews, "changed").await, changed);
    until("the old processes to end", async || !is_running(changed).await && !is_running(gone).await).await;
}

#[tokio::test]
async fn a_broken_or_deleted_file_leaves_the_last_good_one_and_an_empty_map_counts() {
    let config = json!({ "mcp_servers": { "f": fixture(&[]) } });
    let mews = Mews::start(config.clone()).await;
    let pid = pid_of(&mews, "f").await;
    for text in [Some("mcp_servers: [unclosed"), Some("mcp_server: {}"), None] {
        match text {
            Some(text) => mews.configure_text(text),
            None => std::fs::remove_file(mews.path("config/mews.yaml")).unwrap(),
        }
        until("the fault to show", async || config_error(&mews).await.is_string()).await;
        assert_eq!(pid_of(&mews, "f").await, pid);
        mews.configure(config.clone());
        until("the fault to clear", async || config_error(&mews).await.is_null()).await;
    }
    assert!(mews.output().contains("the last good configuration stays in use"));
    assert_eq!(pid_of(&mews, "f").await, pid);

    mews.configure_text("{}");
    until("the server to stop", async || !is_running(pid).await).await;
    mews.rest_as(AGENT).get("/api/v1/mcp/tools/list").await.expect(401);
}
