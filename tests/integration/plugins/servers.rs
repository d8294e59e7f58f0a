use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{PLUGINS, component, path_of, upload};
use crate::harness::{AGENT, LEGACY, Mews, Process, assert_like, repository, text_of, until};

/// A loopback server with one answer. Gives its address, and how often it was reached.
async fn mock(answer: String) -> (String, Arc<AtomicUsize>) {
    let (listener, reached) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
    let mock = (listener.local_addr().unwrap().to_string(), reached.clone());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            reached.fetch_add(1, SeqCst);
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    mock
}

#[tokio::test]
async fn a_server_reaches_only_what_it_was_granted() {
    let page = "HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\npage";
    let ((granted, _), (other, other_reached)) = (mock(page.into()).await, mock(page.into()).await);
    let redirect = format!("HTTP/1.1 302 Found\r\nlocation: http://{other}/\r\ncontent-length: 0\r\n\r\n");
    let (redirecting, redirected) = mock(redirect).await;
    let mut mews = Mews::default();
    let (inside, outside) = (mews.write("docs/a.txt", "inside"), mews.write("private/b.txt", "outside"));
    let docs = mews.folder("docs");
    std::os::unix::fs::symlink(&outside, mews.path("docs/link")).unwrap();
    let grants = json!({"read": [docs], "hosts": [granted, redirecting, "*"], "secrets": ["PROBE_KEY", "UNASKED"]});
    mews.configure(
        json!({"mcp_servers": {"probe": {"component": path_of("server"), "grants": grants, "permission": "always"}}}),
    );
    mews.env("PROBE_KEY", "short").env("UNASKED", "x").env("UNGRANTED", "x").launch().await;
    mews.all_connected().await;
    let client = mews.client(LEGACY).await;

    for (tool, target, expected) in [
        ("read", inside.clone(), Some("inside")),
        ("read", outside, None),
        ("read", format!("{docs}/../private/b.txt"), None),
        ("read", format!("{docs}/link"), None),
        ("write", inside, None),
        ("secret", "PROBE_KEY".into(), Some("short")),
        ("secret", "UNASKED".into(), Some("unset")),
        ("secret", "UNGRANTED".into(), Some("unset")),
        ("get", format!("http://{granted}/"), Some("page")),
        ("get", format!("http://{other}/"), None),
    ] {
        let result = client.call(&format!("mcp_probe_{tool}"), json!({"target": target})).await;
        assert_eq!((result["isError"] != true).then(|| text_of(&result)), expected, "{tool} {target}: {result}");
    }
    let web =
        json!({"name": "web", "component": "fetch", "grants": {"hosts": [redirecting, "*"]}, "permission": "always"});
    mews.operator().post("/api/v1/mcp/servers", web).await.expect(201);
    mews.all_connected().await;
    let fetched = client.call("mcp_web_fetch", json!({"url": format!("http://{redirecting}/")})).await;
    assert_like(&fetched, json!({"isError": true}));
    assert_eq!((redirected.load(SeqCst), other_reached.load(SeqCst)), (1, 0));
}

#[tokio::test]
async fn a_server_goes_through_the_proxy_and_only_to_what_it_was_granted() {
    let (proxy, reached) = mock("HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\npage".into()).await;
    let mut mews = Mews::default();
    let web = json!({"component": "fetch", "grants": {"hosts": ["granted.invalid"]}, "permission": "always"});
    mews.configure(json!({"mcp_servers": {"web": web}}));
    mews.env("HTTP_PROXY", &format!("http://{proxy}")).launch().await;
    mews.all_connected().await;
    let client = mews.client(LEGACY).await;
    let fetch = async |url| client.call("mcp_web_fetch", json!({"url": url})).await;
    assert_like(&fetch("http://other.invalid/").await, json!({"isError": true}));
    assert_eq!(reached.load(SeqCst), 0);
    assert_like(&json!(text_of(&fetch("http://granted.invalid/").await)), json!({"$contains": "page"}));
}

#[tokio::test]
async fn a_grant_of_the_project_opens_only_the_callers_folder() {
    let mut mews = Mews::default();
    let files = ["one", "two"].map(|name| mews.write(&format!("{name}/a.txt"), name));
    let probe = json!({"component": path_of("server"), "grants": {"read": ["${project}"]}, "permission": "always"});
    mews.configure(json!({"mcp_servers": {"probe": probe}}));
    mews.launch().await;
    for (own, expected) in [("one", [Some("one"), None]), ("two", [None, Some("two")])] {
        let client = mews.client_as(AGENT, LEGACY).header("x-mews-project", &mews.folder(own)).connect().await;
        until("its tools", async || client.tool_names().await.contains(&"mcp_probe_read".into())).await;
        for (file, expected) in files.iter().zip(expected) {
            let result = client.call("mcp_probe_read", json!({"target": file})).await;
            assert_eq!((result["isError"] != true).then(|| text_of(&result)), expected, "{own}: {result}");
        }
    }
    assert!(!mews.client(LEGACY).await.tool_names().await.contains(&"mcp_probe_read".into()));
}

#[tokio::test]
async fn a_server_follows_its_plugin_or_its_file() {
    let mut mews = Mews::default();
    let file = mews.write("config/own.wasm", component("server"));
    let servers = json!({"named": {"component": "later"}, "own": {"component": file}});
    mews.configure(json!({"mcp_servers": servers, "plugins": {"own": {"settings": {}}}}));
    mews.launch().await;
    mews.server_is("own", "connected").await;
    upload(&mews, "later", component("server")).await.expect(201);
    mews.server_is("named", "connected").await;

    let (client, time) = (mews.client(LEGACY).await, std::fs::read(repository("catalog/time.wasm")).unwrap());
    mews.write("config/own.wasm", "junk");
    mews.logged("the server `own` keeps its last good version").await;
    mews.write("config/own.wasm", &time);
    upload(&mews, "later", time).await.expect(201);
    until("the new tools", async || {
        let names = client.tool_names().await;
        ["mcp_named_get_current_time", "mcp_own_get_current_time"]
            .iter()
            .all(|name| names.iter().any(|listed| listed == name))
    })
    .await;
    mews.operator().put(&format!("{PLUGINS}/later"), json!({"mode": "off"})).await.expect(200);
    let tested = mews.operator().post("/api/v1/mcp/servers/named/test", json!({})).await.expect(200);
    assert_like(&tested, json!({"ok": false, "error": {"$contains": "switched off"}}));
}

#[tokio::test]
async fn a_first_start_without_a_config_file_serves_the_time() {
    let mut mews = Mews::default();
    for is_first in [true, false] {
        let mut process = Process::spawn(mews.command(&["serve", "--listen", "127.0.0.1:0"]).env_remove("MEWS_CONFIG"));
        mews.url = process.printed("http://").await.trim().to_owned();
        process.printed(if is_first { " connect " } else { "`mews password`" }).await;
        assert_eq!(process.output().contains(" call mcp_time_get_current_time"), is_first);
        if is_first {
            mews.cli(&["call", "mcp_time_get_current_time"]).await.success();
            mews.operator().delete("/api/v1/mcp/servers/time").await.expect(200);
        }
        assert!(mews.servers().await.is_empty());
        process.end_with(rustix::process::Signal::TERM).await;
    }
}
