//! Faults that show only over time, and odd clients.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{WORKS, assert_works, echo, entry};
use crate::harness::*;

#[tokio::test]
async fn a_forgotten_session_is_replaced_however_the_server_says_so() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    // Only a call that surely has not run is repeated.
    for status in ["401", "409", "200", "503", "400-vague", "500-vague"] {
        let mews = Mews::start(json!({ "mcp_servers": { "s": entry(&site, &format!("forgetful-{status}")) } })).await;
        assert_works(&mews, "s").await;
        Rest::new(&site.url, None).get("/forget").await.expect(200);
        assert_eq!(echo(&mews, "s").await.contains(WORKS), ["401", "409"].contains(&status), "{status}");
        until("a new session", async || echo(&mews, "s").await.contains(WORKS)).await;
        mews.operator().post("/api/v1/mcp/servers/s/test", json!({})).await.expect(200);
    }
}

#[tokio::test]
async fn a_session_that_still_lists_its_tools_is_kept() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let server = allowed(entry(&site, "fussy"), json!({ "isolation": "shared" }));
    let mews = Mews::start(json!({ "mcp_servers": { "s": server } })).await;
    for _ in 0..3 {
        assert!(echo(&mews, "s").await.contains("Not in session 1"));
        mews.operator().post("/api/v1/mcp/servers/s/test", json!({})).await.expect(200);
    }
}

#[tokio::test]
async fn a_key_that_may_not_ask_for_the_newest_revision_still_works() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let mut server = entry(&site, "narrow-key");
    server["headers"] = json!({ "Authorization": "Bearer a-key-for-legacy-methods" });
    assert_works(&Mews::start(json!({ "mcp_servers": { "s": server } })).await, "s").await;
}

#[tokio::test]
async fn a_refusal_keeps_its_reason_and_a_silent_change_is_found() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let faults = ["forbidden", "other-id", "one-session", "text-token", "growing"];
    let servers = serde_json::Map::from_iter(faults.map(|fault| (fault.into(), entry(&site, fault))));
    let mews = Mews::start(json!({ "mcp_servers": servers, "connections": { "interval": "200ms" } })).await;
    for (server, reason) in [
        ("forbidden", "Your plan has no tools"),
        ("other-id", "The runtime failed"),
        ("one-session", "set `isolation: shared`"),
    ] {
        let said = echo(&mews, server).await;
        assert!(said.contains(reason), "{said}");
    }

    let client = mews.client(LEGACY).await;
    let with_text = json!({ "name": "mcp_text-token_echo", "_meta": { "progressToken": "a" } });
    assert_eq!(text_of(&client.result("tools/call", with_text).await), WORKS);
    assert!(echo(&mews, "text-token").await.contains("Bad progressToken"));
    assert_works(&mews, "text-token").await;

    assert_works(&mews, "growing").await;
    until("the new tool", async || client.tool_names().await.contains(&"mcp_growing_odd".into())).await;
}

#[tokio::test]
async fn a_process_that_is_busy_or_ignores_pings_is_not_restarted() {
    let servers = json!({ "busy": awkward("plain"), "deaf": awkward("no-ping") });
    let mews = Mews::start(json!({ "mcp_servers": servers, "connections": { "interval": "1s" } })).await;
    // A client that takes only JSON gets its headers long before the reply, too.
    let client = mews.client(LEGACY).await.header("accept", "application/json");
    assert_eq!(text_of(&client.call("mcp_busy_echo", json!({ "seconds": 45, "blocks": true })).await), WORKS);
    let healthy = json!({ "status": "healthy", "lastError": null });
    assert_like(&json!(mews.operator().rows("/api/v1/connections", "connections").await), json!([healthy, healthy]));
}

#[tokio::test]
async fn a_service_finds_what_the_users_shell_would() {
    let mut mews = Mews::default();
    let script = |path: &str, text: String| {
        let file = mews.write(path, text);
        set_permissions(&file, Permissions::from_mode(0o755)).unwrap();
        file
    };
    let program = repository("tests/fixture/awkward.mjs");
    let launcher = |node: &str| format!("#!/bin/sh\nexec {node} '{}' stdio plain\n", program.display());
    script("home/bin/from-the-shell", launcher("shells-node"));
    let absolute = script("elsewhere/server", launcher("node-beside-it"));
    for link in ["home/bin/shells-node", "elsewhere/node-beside-it"] {
        symlink(repository(".tools/base/bin/node"), mews.path(link)).unwrap();
    }
    mews.write("home/.bash_profile", "printf 'Good morning'\nexport PATH=$PATH:$HOME/bin\n");
    let servers = ["from-the-shell", &absolute].map(|command| allowed(json!({ "command": command }), json!({})));
    mews.configure(json!({ "mcp_servers": { "named": servers[0], "absolute": servers[1] } }));
    mews.env("PATH", "/usr/bin:/bin").env("SHELL", "/bin/bash").launch().await;
    mews.all_connected().await;
    assert_works(&mews, "named").await;
    assert_works(&mews, "absolute").await;
}

#[tokio::test]
async fn a_variable_that_no_request_carries_is_warned_of() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let keys = json!({ "env": { "USED": "a", "API_KEY": "never-sent" }, "headers": { "X-Team": "${USED}" } });
    let mews = Mews::start(json!({ "mcp_servers": { "s": allowed(entry(&site, "plain"), keys) } })).await;
    let warning = "`env.API_KEY` is not sent to a remote server";
    assert_like(&mews.servers().await[0], json!({ "warnings": [{ "$contains": warning }] }));
    assert!(mews.cli(&["check"]).await.success().contains(warning));
}

#[tokio::test]
async fn a_doubled_version_and_an_empty_array_for_params_are_taken() {
    let mews = Mews::start(json!({})).await;
    let client = mews.client(LEGACY).await.header("mcp-protocol-version", &format!("{LEGACY}, {LEGACY}"));
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": [] });
    assert!(client.send(&request).await.next().await["result"]["tools"].is_array());
}
