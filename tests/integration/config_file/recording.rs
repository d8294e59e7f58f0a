//! The rows that changes of the config file leave.

use serde_json::{Value, json};

use crate::harness::*;

/// Oldest first, once there are at least so many.
async fn rows(mews: &Mews, count: usize) -> Value {
    eventually("the rows", async || {
        let rows = mews.operator().rows("/api/v1/changes", "changes").await;
        (rows.len() >= count).then(|| rows.into_iter().rev().collect())
    })
    .await
}

#[tokio::test]
async fn each_change_has_a_row_with_before_and_after_and_no_secret() {
    let server = |permission: &str, key: &str| json!({ "command": "x", "args": ["--token", key], "env": { "API_KEY": key }, "enabled": false, "permission": permission });
    let rule = json!({ "action": "deny", "tool": "echo" });
    let mut mews = Mews::default();
    mews.configure(json!({
        "mcp_servers": { "f": server("ask", "hush-one"), "gone": server("ask", "hush-two") },
        "plugins": { "gate": { "settings": { "rules": [rule] } } },
    }));
    mews.launch().await;
    let mut config = json!({
        "mcp_servers": { "f": server("always", "hush-three") },
        "agents": { AGENT: { "attended": true, "token": "hush-four-is-a-token" } },
        "plugins": { "gate": { "settings": { "rules": [] } } },
        "approvals": { "webhook": "http://127.0.0.1:9/hush-five", "max_pending": 5 },
    });
    mews.configure(config.clone());
    let row = |action: &str, subject: &str, before: Value, after: Value| json!({ "actor": "config file", "action": action, "subject": subject, "detail": { "before": before, "after": after } });
    let mut expected = vec![
        row(
            "server.update",
            "f",
            json!({ "permission": "ask" }),
            json!({ "permission": "always", "env": { "API_KEY": "***" } }),
        ),
        row("server.delete", "gone", json!({ "command": "x" }), Value::Null),
        row("agent.update", AGENT, json!({ "token": "***" }), json!({ "token": "***" })),
        row(
            "plugin.update",
            "gate",
            json!({ "settings": { "rules": [rule] } }),
            json!({ "settings": { "rules": [] } }),
        ),
        row("config.update", "approvals", Value::Null, json!({ "approvals": { "max_pending": 5 } })),
    ];
    assert_like(&rows(&mews, 5).await, json!(expected));

    // Another spelling is no change, and one made while Mews is stopped is.
    mews.stop().await;
    config["approvals"] = json!({ "maxPending": 5, "webhook": config["approvals"]["webhook"] });
    config["agents"]["new"] = json!({ "tools": ["mcp_f_*"] });
    mews.configure(config);
    mews.launch().await;
    expected.push(row("agent.add", "new", Value::Null, json!({ "tools": ["mcp_f_*"] })));
    let all = rows(&mews, 6).await;
    assert_like(&all, json!(expected));
    assert!(!all.to_string().contains("hush"), "{all}");
}

#[tokio::test]
async fn replicas_record_a_change_once() {
    let all: [Mews; 2] = replicas(json!({})).await;
    for (name, count) in [("first", 2), ("second", 4)] {
        all.iter().for_each(|mews| mews.configure(json!({ "agents": { name: {} } })));
        for mews in &all {
            until("the agent", async || mews.rest_as(name).get("/api/v1/mcp/tools/list").await.status == 200).await;
        }
        rows(&all[0], count).await;
    }
    let expected = [("delete", AGENT), ("add", "first"), ("delete", "first"), ("add", "second")];
    let expected = expected.map(|(verb, name)| json!({ "action": format!("agent.{verb}"), "subject": name }));
    assert_like(&rows(&all[1], 4).await, json!(expected));
}
