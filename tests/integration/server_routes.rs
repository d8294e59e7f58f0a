//! Servers that are stored in the database, over time and across restarts.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

const SERVERS: &str = "/api/v1/mcp/servers";

async fn add(mews: &Mews, name: &str, server: Value) -> String {
    let added = mews.operator().post(SERVERS, allowed(server, json!({ "name": name }))).await.expect(201);
    assert_eq!(added["server"]["status"], "connected", "{added}");
    format!("{SERVERS}/{}", added["server"]["id"].as_str().unwrap())
}

async fn offered(mews: &Mews) -> Vec<String> {
    let mut names = mews.client(MODERN).await.tool_names().await;
    names.retain(|name| name.starts_with("mcp_"));
    names
}

#[tokio::test]
async fn a_stored_server_is_blocked_for_as_long_as_a_policy_flags_it() {
    let mut mews = Mews::start(json!({})).await;
    let notes = mews.folder("home/notes");
    let path = add(&mews, "f", allowed(fixture(&[]), json!({ "env": { "FOLDER": notes } }))).await;
    let pid = json_of(&mews.rest_as(AGENT).call("mcp_f_process", json!({})).await)["pid"].as_u64().unwrap();
    let strict = json!({ "security": { "foreign_memory_paths": ["~/notes"] } });
    mews.configure(strict.clone());
    assert_like(
        &mews.server_is("f", "blocked").await,
        json!({ "blocked": "memory_store", "error": { "$contains": "notes" } }),
    );
    until("it to stop", async || !is_running(pid).await).await;

    mews.restart().await;
    let operator = mews.operator();
    assert_eq!(offered(&mews).await, [""; 0]);
    let code = "memory_store_blocked";
    assert_eq!(operator.post(&format!("{path}/refresh"), json!({})).await.expect(409)["code"], code);
    assert_like(
        &operator.post(&format!("{path}/test"), json!({})).await.expect(200),
        json!({ "ok": false, "code": code }),
    );
    assert_eq!(operator.put(&path, json!({ "name": "renamed" })).await.expect(409)["code"], code);

    mews.configure(json!({}));
    assert_eq!(mews.server_is("f", "connected").await["blocked"], json!(null));
    mews.configure(strict);
    mews.server_is("f", "blocked").await;
    assert_eq!(
        operator.put(&path, json!({ "env": { "FOLDER": null } })).await.expect(200)["server"]["status"],
        "connected"
    );

    // A folder becomes a vault with no change that Mews could notice.
    operator.put(&path, json!({ "cwd": mews.folder("home/vault") })).await.expect(200);
    mews.folder("home/vault/.obsidian");
    operator.post(&format!("{path}/refresh"), json!({})).await.expect(409);
    assert_eq!(offered(&mews).await, [""; 0]);
    assert_eq!(operator.delete(&path).await.expect(200)["deleted"], true);
}

#[tokio::test]
async fn an_id_stays_with_its_tool_when_a_colliding_server_is_added() {
    let mut mews = Mews::start(json!({})).await;
    add(
        &mews,
        "a_update",
        fixture(&[
            "--only",
            "resource",
            "--tools",
            &mews.write("tools", r#"{"name":"resource","inputSchema":{"type":"object"}}"#),
        ]),
    )
    .await;
    // The config file's servers are read first, so only seniority can keep the id where it is.
    mews.configure(json!({ "mcp_servers": { "a": fixture(&["--only", "update_resource"]) } }));
    mews.server_is("a", "connected").await;
    let ids = offered(&mews).await;
    assert_eq!((ids.len(), &*ids[0]), (2, "mcp_a_update_resource"));
    for _ in 0..2 {
        assert_eq!(offered(&mews).await, ids);
        for (id, server) in ids.iter().zip(["a_update", "a"]) {
            assert_eq!(outcome_of(&mews.rest_as(AGENT).call(id, json!({})).await), "ran");
            assert_eq!(mews.operator().audited("").await[0]["server"], server);
        }
        mews.restart().await;
    }
}

#[tokio::test]
async fn what_was_discovered_is_served_while_its_server_is_away() {
    let (mut server, mut mews) = (Remote::fixture(&[]).await, Mews::start(json!({})).await);
    let path = add(&mews, "f", server.entry()).await;
    let lists = async |mews: &Mews| {
        let client = mews.client(LEGACY).await;
        let lists = ["tools/list", "resources/list", "prompts/list"].map(|method| client.result(method, json!({})));
        futures_util::future::join_all(lists).await
    };
    let before = lists(&mews).await;
    server.kill().await;
    mews.restart().await;
    assert_eq!(lists(&mews).await, before);
    assert!(text_of(&mews.rest_as(AGENT).call("mcp_f_echo", json!({})).await).contains("did not run"));
    assert_eq!(mews.operator().post(&format!("{path}/test"), json!({})).await.expect(200)["ok"], false);
    assert_eq!(mews.server_is("f", "disconnected").await["lastTest"]["ok"], false);

    server.revive().await;
    mews.server_is("f", "connected").await;
}

#[tokio::test]
async fn refusals_come_in_the_language_asked_for() {
    let mews =
        Mews::start(json!({ "mcp_servers": { "declared": fixture(&[]) }, "security": { "transports": ["stdio"] } }))
            .await;
    for (method, path, body, status, code) in [
        (
            Method::POST,
            "",
            json!({ "name": "m", "command": "uvx", "args": ["basic-memory"] }),
            409,
            "memory_store_blocked",
        ),
        (Method::POST, "", json!({ "name": "declared", "command": "node" }), 409, "name_taken"),
        (Method::POST, "", json!({ "name": "a b", "command": "node" }), 400, "invalid_name"),
        (Method::POST, "", json!({ "name": "r", "url": mews.url }), 400, "transport_forbidden"),
        (Method::POST, "", json!({ "name": "x", "comand": "node" }), 400, "invalid_input"),
        (Method::PUT, "/declared", json!({}), 409, "declared_in_config"),
        (Method::DELETE, "/declared", json!({}), 409, "declared_in_config"),
        (Method::GET, "/absent", json!({}), 404, "server_not_found"),
    ] {
        let mut messages = Vec::new();
        for language in ["en-GB", "de, fr-CH;q=0.8, en;q=0.5", "hu", "de"] {
            let request = mews.operator().request(method.clone(), &format!("{SERVERS}{path}")).json(&body);
            let mut answer = Reply::to(request.header("accept-language", language)).await.expect(status);
            assert_eq!(answer["code"], code);
            messages.push(answer["error"].take());
        }
        let [en, fr, hu, unknown] = &messages[..] else { unreachable!() };
        assert!(en != fr && fr != hu && hu != en && en == unknown, "{messages:?}");
    }
    assert_eq!(mews.servers().await.len(), 1);
}
