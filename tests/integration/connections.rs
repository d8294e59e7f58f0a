//! The health inventory.

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::*;

const CONNECTIONS: &str = "/api/v1/connections";

async fn row(mews: &Mews, name: &str) -> Value {
    mews.operator().get(&format!("{CONNECTIONS}/{name}")).await.expect(200)["connection"].take()
}

async fn row_like(mews: &Mews, name: &str, pattern: Value) -> Value {
    let is_it = |row: &Value| mismatch(row, &pattern).is_none();
    eventually(&format!("{name} to be {pattern}"), async || Some(row(mews, name).await).filter(is_it)).await
}

fn with_time(status: &str, time: &str) -> Value {
    json!({ "status": status, time: { "$not": null } })
}

/// Waits until this many more scheduled probes have ended.
async fn probed(mews: &Mews, name: &str, times: usize) {
    for _ in 0..times {
        let last = row(mews, name).await["lastCheckAt"].take();
        row_like(mews, name, json!({ "lastCheckAt": { "$not": last } })).await;
    }
}

async fn hear(events: &mut reqwest::Response, name: &str, status: &str) {
    let wanted = format!("event: connection\ndata: {}", json!({ "id": name, "name": name, "status": status }));
    let mut heard = String::new();
    while !heard.contains(&wanted) {
        heard += str::from_utf8(&patiently("an event", events.chunk()).await.unwrap().unwrap()).unwrap();
    }
}

#[tokio::test]
async fn a_process_that_crashes_or_hangs_shows_although_it_is_restarted() {
    let mews =
        Mews::start(json!({ "mcp_servers": { "notes": fixture(&[]) }, "connections": { "interval": "1s" } })).await;
    let mut events = mews.operator().request(Method::GET, "/api/v1/events").send().await.unwrap();
    let client = mews.client(MODERN).await;
    client.call("mcp_notes_crash", json!({})).await;
    hear(&mut events, "notes", "failing").await;
    row_like(&mews, "notes", json!({ "status": "healthy", "lastErrorCode": "disconnected" })).await;

    let pid = json_of(&client.call("mcp_notes_process", json!({})).await)["pid"].take();
    kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), Signal::STOP).unwrap();
    row_like(&mews, "notes", json!({ "status": "failing", "lastErrorCode": "connection_unanswered" })).await;
    assert_like(&mews.servers().await[0], json!({ "status": "disconnected", "errorCode": "connection_unanswered" }));
    assert!(!mews.cli(&["test", "notes"]).await.status.success());
    until("the hung process to end", async || !is_running(pid.as_u64().unwrap()).await).await;
    assert_ne!(json_of(&client.call("mcp_notes_process", json!({})).await)["pid"], pid);
}

#[tokio::test]
async fn a_row_goes_red_when_its_server_dies_without_waiting_for_a_probe() {
    for revision in ERAS {
        let mut remote = Remote::fixture(&["--revision", revision]).await;
        let config = json!({ "mcp_servers": { "crm": remote.entry() }, "connections": { "interval": "1h" } });
        let mut mews = Mews::start(config).await;
        let healthy = row_like(&mews, "crm", with_time("healthy", "lastSuccessAt")).await;
        assert_like(&healthy, json!({ "type": "mcp", "id": "crm", "serverId": "crm", "lastError": null }));
        let mut events = mews.operator().request(Method::GET, "/api/v1/events").send().await.unwrap();

        remote.kill().await;
        hear(&mut events, "crm", "failing").await;
        let failing = row_like(&mews, "crm", with_time("failing", "lastErrorAt")).await;
        assert_eq!(failing["lastSuccessAt"], healthy["lastSuccessAt"]);
        let tested = mews.operator().post(&format!("{CONNECTIONS}/crm/test"), json!({})).await.expect(200);
        assert_like(
            &tested,
            json!({ "ok": false, "connection": { "status": "failing", "lastErrorCode": "unreachable" } }),
        );

        remote.revive().await;
        row_like(&mews, "crm", json!({ "status": "healthy", "lastSuccessAt": { "$not": healthy["lastSuccessAt"] } }))
            .await;
        drop(events);
        mews.restart().await;
        row_like(&mews, "crm", json!({ "status": "healthy", "lastErrorCode": "unreachable" })).await;
    }
}

#[tokio::test]
async fn the_schedule_finds_a_silent_death_and_neither_wakes_a_lazy_server_nor_keeps_it_up() {
    // These stand-ins hold no stream open, so only a request can tell that they are gone.
    let mut remote = Remote::media_providers().await;
    let servers = json!({
        "quiet": { "url": format!("{}/heygen", remote.url) },
        "lazy": allowed(fixture(&[]), json!({ "start": "lazy", "idle_stop": "2s" })),
        "off": allowed(fixture(&[]), json!({ "enabled": false })),
        "unset": { "command": "${NOT_SET_ANYWHERE}" },
    });
    let mut mews = Mews::default();
    mews.configure(json!({ "mcp_servers": servers, "connections": { "interval": "100ms" } }));
    mews.launch().await;
    row_like(&mews, "lazy", with_time("idle", "lastSuccessAt")).await;
    probed(&mews, "quiet", 3).await;
    let asleep = row(&mews, "lazy").await;
    probed(&mews, "quiet", 5).await;
    let rows = json!([{ "status": "healthy" }, asleep, { "status": "disabled", "lastCheckAt": null }, { "lastErrorCode": "variable_unset" }]);
    assert_like(&json!(mews.operator().rows(CONNECTIONS, "connections").await), rows);

    let tested = mews.operator().post(&format!("{CONNECTIONS}/lazy/test"), json!({})).await.expect(200);
    assert_like(&tested, json!({ "ok": true, "connection": { "lastCheckAt": { "$not": asleep["lastCheckAt"] } } }));
    remote.kill().await;
    row_like(&mews, "quiet", with_time("failing", "lastErrorAt")).await;
    let french = mews.operator().request(Method::GET, &format!("{CONNECTIONS}/unset")).header("accept-language", "fr");
    assert_like(
        &Reply::to(french).await.json,
        json!({ "connection": { "lastError": { "$contains": "La variable" } } }),
    );
    mews.operator().post(&format!("{CONNECTIONS}/missing/test"), json!({})).await.expect(404);
}
