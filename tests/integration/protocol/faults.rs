//! Servers that hang, crash, flood or are missing, and Mews's own death.

use super::*;

#[tokio::test]
async fn a_healthy_server_is_served_while_four_others_are_not_well() {
    let mut mews = Mews::default();
    let (starts, recovered) = (mews.write("starts", ""), mews.path("recovered"));
    let crash = r#"echo >> "$0"; test -e "$1" && exec node "$2"; exit 1"#;
    mews.configure(json!({ "mcp_servers": {
        "hung": { "command": "sleep", "args": ["3600"] },
        "crashing": { "command": "sh", "args": ["-c", crash, starts, recovered, fixture(&[])["args"][0]] },
        "flooding": fixture(&["--flood"]),
        "missing": { "command": "no-such-server" },
        "stuck": fixture(&[]),
        "healthy": fixture(&[]),
    }}));
    mews.launch().await;
    for name in ["healthy", "flooding", "stuck"] {
        mews.server_is(name, "connected").await;
    }
    until("a crash loop", async || std::fs::read(&starts).unwrap().len() >= 3).await;
    let client = mews.client(LEGACY).await;
    let stuck = tokio::spawn(async move { call(&client, "stuck", "hang", json!({})).await });

    for era in ERAS {
        let client = mews.client(era).await;
        for round in 0..20 {
            assert_like(&json!(client.tool_names().await), json!({ "$contains": "mcp_healthy_echo" }));
            let text = round.to_string();
            assert_eq!(text_of(&call(&client, "healthy", "echo", json!({ "text": text })).await), text);
        }
    }
    assert!(!stuck.is_finished());
    for (name, status) in [("hung", "connecting"), ("crashing", "disconnected"), ("missing", "error")] {
        mews.server_is(name, status).await;
    }

    let client = mews.client(MODERN).await;
    let mut changes = client.listen(&[]).await;
    mews.write("recovered", "");
    changes.next_of("notifications/tools/list_changed").await;
    assert_like(&json!(client.tool_names().await), json!({ "$contains": "mcp_crashing_echo" }));
}

#[tokio::test]
async fn no_child_or_grandchild_is_left_after_kill_9() {
    let behind_a_shell = json!({ "command": "sh", "args": ["-c", r#"node "$0"; exit"#, fixture(&[])["args"][0]] });
    let servers = json!({ "plain": fixture(&[]), "wrapped": allowed(behind_a_shell, json!({})) });
    let mut mews = Mews::start(json!({ "mcp_servers": servers })).await;
    let (client, mut pids) = (mews.client(LEGACY).await, Vec::new());
    for server in ["plain", "wrapped"] {
        pids.push(json_of(&call(&client, server, "process", json!({})).await)["pid"].as_u64().unwrap());
        pids.push(json_of(&call(&client, server, "grandchild", json!({})).await).as_u64().unwrap());
    }
    for pid in &pids {
        assert!(is_running(*pid).await);
    }
    mews.kill().await;
    for pid in pids {
        until("a process to end", async || !is_running(pid).await).await;
    }
}

#[tokio::test]
async fn a_crash_fails_its_call_once_and_the_next_call_is_served() {
    let mut remote = Remote::fixture(&[]).await;
    let mews = Mews::start(json!({ "mcp_servers": { "piped": fixture(&[]), "remote": remote.entry() } })).await;
    for era in ERAS {
        let client = mews.client(era).await;
        let failed = json!({ "isError": true, "content": [{ "text": { "$contains": "may have run" } }] });
        assert_like(&call(&client, "piped", "crash", json!({})).await, failed);
        assert_eq!(counted(&client, "piped", "tool:crash").await, 0);

        assert_eq!(text_of(&call(&client, "remote", "count", json!({ "key": era })).await), "1");
        remote.kill().await;
        remote.revive().await;
        assert_eq!(text_of(&call(&client, "remote", "count", json!({ "key": era })).await), "1");
    }
}

#[tokio::test]
async fn a_lazy_server_is_listed_from_storage_and_started_by_a_call() {
    let mut mews = Mews::default();
    let starts = mews.write("starts", "");
    let args = json!(["-c", r#"echo >> "$0"; exec node "$1""#, starts, fixture(&[])["args"][0]]);
    let lazy = allowed(json!({ "command": "sh", "args": args }), json!({ "start": "lazy", "idle_stop": "1s" }));
    mews.configure(json!({ "mcp_servers": { "lazy": lazy } }));
    mews.launch().await;
    let started = || std::fs::read(&starts).unwrap().len();
    until("the first start", async || started() == 1).await;
    mews.server_is("lazy", "idle").await;
    mews.restart().await;

    let client = mews.client(LEGACY).await;
    assert_like(&json!(client.tool_names().await), json!({ "$contains": "mcp_lazy_echo" }));
    assert_eq!(started(), 1);
    let pid = json_of(&call(&client, "lazy", "process", json!({})).await)["pid"].as_u64().unwrap();
    assert_eq!(started(), 2);
    until("the idle process to end", async || !is_running(pid).await).await;
}

#[tokio::test]
async fn without_the_stdio_transport_no_process_is_started() {
    let (mut mews, remote) = (Mews::default(), Remote::fixture(&[]).await);
    let marker = mews.path("started");
    let mut process = json!({ "command": "touch", "args": [marker] });
    let servers = json!({ "declared": process, "remote": remote.entry() });
    mews.configure(json!({ "security": { "transports": ["http"] }, "mcp_servers": servers }));
    mews.launch().await;
    mews.server_is("remote", "connected").await;

    process["name"] = json!("added");
    assert_eq!(mews.operator().post("/api/v1/mcp/servers", process).await.expect(400)["code"], "transport_forbidden");
    let client = mews.client(LEGACY).await;
    assert_eq!(text_of(&call(&client, "remote", "echo", json!({ "text": "hi" })).await), "hi");
    mews.stop().await;
    assert!(!marker.exists());
}
