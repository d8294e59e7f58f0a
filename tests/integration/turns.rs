//! A turn's secret, what is bound to it, and which tools it gets.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_secret_works_from_this_machine_until_its_turn_ends() {
    let mut mews = Mews::start(json!({ "security": { "bridge_networks": ["198.51.100.0/24"] } })).await;
    let mut turn = mews.operator().begin_turn(json!({ "agent": AGENT })).await;
    for (header, value, status) in [
        ("x-forwarded-for", "192.0.2.7", 401),
        ("x-forwarded-for", "127.0.0.1, 192.0.2.7", 401),
        ("x-real-ip", "192.0.2.7", 401),
        ("forwarded", "for=192.0.2.7", 401),
        ("forwarded", "for=unknown", 401),
        ("x-forwarded-for", "127.0.0.1", 200),
        ("x-forwarded-for", "198.51.100.9", 200),
    ] {
        Reply::to(turn.bridge(Method::GET, "list").header(header, value)).await.expect(status);
        let client = mews.client_as(AGENT, MODERN).token(&turn.secret).header(header, value);
        assert_eq!(client.send(&client.envelope("tools/list", json!({}))).await.status, status, "{header}: {value}");
    }

    mews.restart().await;
    turn.rest = mews.anonymous();
    turn.list().await.expect(200);
    let session = mews.client_as(AGENT, LEGACY).token(&turn.secret).connect().await;
    let mut stream = session.listen(&[]).await;
    mews.operator().delete(&format!("/api/v1/turns/{}", turn.opened["id"].as_str().unwrap())).await.expect(200);
    turn.list().await.expect(401);
    assert_eq!(session.send(&session.envelope("tools/list", json!({}))).await.status, 401);
    while stream.next_raw().await.is_some() {}

    mews.kill().await;
    mews.launch().await;
    turn.rest = mews.anonymous();
    turn.list().await.expect(401);
}

#[tokio::test]
async fn nothing_that_the_caller_sends_changes_what_is_bound() {
    let server = Remote::fixture(&[]).await;
    let entry = allowed(server.entry(), json!({ "forward_headers": ["X-Org-Id", "X-User-Id"] }));
    let mews = Mews::start(json!({ "mcp_servers": { "f": entry } })).await;
    let bound = json!({ "agent": AGENT, "conversationId": "c", "projectId": "p", "headers": { "X-Org-Id": "bound" } });
    let turn = mews.operator().begin_turn(bound).await;

    let claims = json!({ "agent": "other", "conversationId": "x", "projectId": "x", "attended": true });
    let call = json!({ "name": "mcp_f_request", "arguments": claims, "_meta": claims, "conversationId": "x" });
    let request = turn.bridge(Method::POST, "call").header("x-org-id", "mine").header("x-user-id", "mine").json(&call);
    let headers = json_of(&Reply::to(request).await.expect(200))["headers"].take();
    assert_like(
        &headers,
        json!({ "x-org-id": "bound", "x-user-id": null, "x-mews-bridge-secret": null, "authorization": null }),
    );
    let row = json!({ "agent": AGENT, "conversationId": "c", "projectId": "p", "attended": false, "turnId": turn.opened["id"] });
    assert_like(&json!(mews.operator().audited("").await), json!([row]));
}

fn names(tools: &Value) -> String {
    let mut names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

/// A platform that registers tools under their own names.
fn platform(mews: &Mews, names: &str) -> Value {
    let definitions: Vec<_> =
        names.split(' ').map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }).to_string()).collect();
    let file = mews.write("tools", definitions.join("\n"));
    allowed(fixture(&["--tools", &file, "--only", &names.replace(' ', ",")]), json!({ "prefix": false }))
}

#[tokio::test]
async fn a_turn_gets_its_agents_tools_less_what_its_host_has() {
    const ALL: &str = "browse git_status memory_expand memory_search read_file run_command run_specialist write_file";
    let mut mews = Mews::default();
    let agents = json!({ "all": {}, "reader": { "tools": ["read_file", "git_status"] } });
    mews.configure(json!({ "mcp_servers": { "platform": platform(&mews, ALL) }, "agents": agents }));
    mews.launch().await;
    mews.all_connected().await;
    let (reading, everything) =
        ("read_file grep glob", "read_file grep glob write_file edit_file run_command git_status git_diff");
    for (agent, host, solo, tools, native) in [
        ("all", "api", false, ALL, ""),
        ("all", "api", true, &*ALL.replace(" run_specialist", ""), ""),
        ("all", "claude-code", false, "browse memory_expand memory_search run_specialist", everything),
        ("all", "grok", true, "browse memory_expand memory_search", everything),
        ("all", "opencode", false, "memory_expand memory_search", everything),
        ("reader", "api", false, "git_status memory_expand memory_search read_file", ""),
        ("reader", "codex", false, "git_status memory_expand memory_search", reading),
    ] {
        let turn =
            mews.operator().begin_turn(json!({ "agent": agent, "host": host, "solo": solo, "attended": true })).await;
        let platforms = |listed: &Value| {
            names(listed).split(' ').filter(|name| ALL.split(' ').any(|own| own == *name)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(platforms(&turn.opened["tools"]), tools, "{agent} on {host}");
        assert_eq!(names(&turn.list().await.expect(200)["tools"]), names(&turn.opened["tools"]));
        assert_eq!(turn.opened["nativeTools"], json!(native.split_whitespace().collect::<Vec<_>>()));
        for left_out in ALL.split(' ').filter(|tool| !tools.contains(tool)) {
            assert_eq!(turn.call(left_out, json!({})).await["_meta"]["mews/code"], "out_of_scope");
        }
    }
}

#[tokio::test]
async fn each_host_is_told_how_to_reach_and_name_the_tools() {
    let mews = Mews::start(json!({})).await;
    for (host, hint) in [
        ("api", json!(null)),
        ("claude-code", json!({ "$contains": "mcp__mews__memory_search" })),
        ("grok", json!({ "$contains": "tool_name: \"mews__memory_search\"" })),
        ("kimi", json!({ "$contains": "named `mews`" })),
    ] {
        let turn = mews.operator().begin_turn(json!({ "agent": AGENT, "host": host })).await;
        let entry = match host {
            "claude-code" => {
                let headers = [json!({ "name": "Authorization", "value": format!("Bearer {}", turn.secret) })];
                json!({ "name": "mews", "type": "http", "url": format!("{}/mcp", mews.url), "headers": headers })
            }
            _ => {
                let helper = std::fs::canonicalize(env!("CARGO_BIN_EXE_mews")).unwrap();
                let secret = json!({ "name": "MEWS_BRIDGE_SECRET", "value": turn.secret });
                json!({ "name": "mews", "command": helper, "args": ["stdio"], "env": { "$contains": secret } })
            }
        };
        assert_like(&turn.opened, json!({ "promptHint": hint, "mcpServers": [entry] }));
    }
}

#[tokio::test]
async fn the_self_test_passes_with_nothing_set_up() {
    let mut mews = Mews::default();
    mews.configure_text("{}");
    mews.launch().await;
    mews.logged("CLI tool bridge self-test passed").await;
    until("the status to say so", async || {
        mews.operator().get("/api/v1/status").await.expect(200)["bridge"]["ok"] == true
    })
    .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_failed_self_test_is_a_warning_with_a_remedy() {
    let (folders, beside) = (Mews::default(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    // As after an upgrade, the running binary is no longer where it was.
    let program = beside.path().join("mews");
    std::fs::hard_link(env!("CARGO_BIN_EXE_mews"), &program).unwrap();
    let script = r#"exec 3<"$0"; rm "$0"; exec /proc/self/fd/3 serve --listen 127.0.0.1:0"#;
    let mut process = Process::spawn(command("sh", &folders.path("home")).args(["-c", script]).arg(program));
    let warning = process.printed("CLI tool bridge self-test failed").await;
    assert!(warning.contains("helper not found") && warning.contains("restart Mews"), "{warning}");
    Rest::new(&process.printed("http://").await, None).get("/healthz").await.expect(200);
}
