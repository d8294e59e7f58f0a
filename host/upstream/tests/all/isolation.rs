//! Who shares a process, a session and a list.

use http::HeaderMap;
use mews_config::Limits;
use mews_upstream::{ErrorCode, Requester, State};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn isolation_decides_who_shares_a_process() {
    let folder = std::env::temp_dir();
    let inside = |caller| Requester { project: Some(&folder), ..caller };
    let callers = [inside(session("s")), session("t"), inside(agent("b"))];
    for (isolation, expected) in
        [("shared", [true, true]), ("agent", [true, false]), ("project", [false, true]), ("session", [false, false])]
    {
        let rig = Rig::with("stdio legacy", json!({"isolation": isolation})).await;
        let pid = async |index: usize| rig.echo(&callers[index]).await["pid"].clone();
        assert_eq!([pid(0).await == pid(1).await, pid(0).await == pid(2).await], expected, "{isolation}");
    }
}

#[tokio::test]
async fn each_project_gets_its_own_process_and_list() {
    let rig = Rig::with("stdio legacy", json!({"cwd": "${project}"})).await;
    assert_eq!(rig.upstream.status().state, State::Idle);
    assert_eq!(rig.call("echo", json!({})).await.unwrap_err().code, ErrorCode::ProjectRequired);
    for folder in [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()] {
        let path = folder.path().canonicalize().unwrap();
        let caller = Requester { project: Some(&path), ..agent("a") };
        let listing = rig.upstream.listing_for(&caller).await.unwrap();
        assert_eq!(value(&listing.resources[0])["name"], json!(path));
        assert_eq!(rig.echo(&caller).await["cwd"], json!(path));
    }
    assert_eq!(rig.upstream.status().state, State::Connected);
}

#[tokio::test]
async fn tenants_share_neither_a_session_nor_a_list() {
    let rig = Rig::with("json legacy needs=x-org", json!({"forward_headers": ["X-Org"]})).await;
    assert!(rig.upstream.lists_vary());
    let mut sessions = Vec::new();
    for org in ["acme", "zenith", "acme"] {
        let pairs = [("x-org", org), ("authorization", "Bearer mews"), ("x-other", "1")];
        let headers: HeaderMap =
            pairs.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let caller = Requester { headers: &headers, ..agent("a") };
        let mut listed = names(&rig.upstream.listing_for(&caller).await.unwrap());
        listed.retain(|name| !name.starts_with('t'));
        assert_eq!(listed, [org]);
        let sent = rig.echo(&caller).await["headers"].take();
        assert!(sent["x-org"] == org && sent["authorization"].is_null() && sent["x-other"].is_null(), "{sent}");
        sessions.push(sent["mcp-session-id"].clone());
    }
    assert!(sessions[0] != sessions[1] && sessions[0] == sessions[2]);
    assert!(rig.upstream.listing_for(&agent("a")).await.is_none());
}

#[tokio::test]
async fn an_instance_that_changes_its_list_changes_only_its_own() {
    let rig = Rig::with("stdio legacy", json!({"isolation": "agent"})).await;
    assert!(!rig.upstream.lists_vary());
    rig.call_as(&agent("a"), "change", json!({})).await.unwrap();
    until("the lists differ", async || rig.upstream.lists_vary()).await;
    let count = async |name| rig.upstream.listing_for(&agent(name)).await.unwrap().tools.len();
    assert_eq!((count("a").await, count("b").await), (6, 5));
}

#[tokio::test]
async fn lists_stop_varying_once_no_instance_differs() {
    // The change is the whole server's, and only the caller's session hears of it.
    let rig = Rig::with("events legacy", json!({"isolation": "agent"})).await;
    rig.call_as(&agent("a"), "change", json!({})).await.unwrap();
    until("the lists differ", async || rig.upstream.lists_vary()).await;
    rig.upstream.refresh().await.unwrap();
    assert!(!rig.upstream.lists_vary());
    assert_eq!(rig.upstream.listing_for(&agent("a")).await.unwrap().tools.len(), 6);

    let rig = Rig::with("stdio legacy", json!({"isolation": "session"})).await;
    rig.call_as(&session("s"), "change", json!({})).await.unwrap();
    until("the lists differ", async || rig.upstream.lists_vary()).await;
    rig.upstream.end_session("s");
    until("the lists agree", async || !rig.upstream.lists_vary()).await;
}

#[tokio::test]
async fn extra_processes_are_capped_and_end_with_their_session() {
    let limits = Limits { extra_processes: 1, ..Limits::default() };
    let rig =
        Rig::set_up("stdio legacy", Setup { config: json!({"isolation": "session"}), limits, ..Setup::default() })
            .await;
    let pid = rig.echo(&session("s")).await["pid"].take();
    assert_eq!(rig.call_as(&session("t"), "echo", json!({})).await.unwrap_err().code, ErrorCode::TooManyInstances);
    rig.upstream.end_session("s");
    until("the process ends", async || !is_alive(&pid)).await;
    rig.echo(&session("t")).await;
}

#[tokio::test]
async fn an_upstream_session_hears_of_its_roots_and_is_deleted() {
    let rig = Rig::with("json legacy", json!({"isolation": "session"})).await;
    rig.echo(&session("s")).await;
    rig.upstream.roots_changed("s");
    until("the change arrives", async || rig.seen("notifications/roots/list_changed").await.len() == 1).await;
    rig.upstream.end_session("s");
    until("the session is deleted", async || rig.seen("DELETE").await.len() == 1).await;
}

#[tokio::test]
async fn subscriptions_are_counted_and_reach_their_owner() {
    for way in STREAMING {
        let rig = Rig::with(way, json!({"isolation": "agent"})).await;
        let (first, second) = (rig.subscribe("ui://a").await, rig.subscribe("ui://a").await);
        drop(first);
        rig.call("touch", json!({"uri": "ui://a"})).await.unwrap();
        until("the update arrives", async || !rig.heard.notifications.lock().is_empty()).await;
        let (owner, update) = rig.heard.notifications.lock().remove(0);
        assert_eq!(value(&update.params), json!({"uri": "ui://a"}));
        assert!(owner.matches(&agent("a")) && !owner.matches(&agent("b")));
        drop(second);
        until("it is unsubscribed", async || rig.call("seen", json!({})).await.unwrap()["uris"] == json!([])).await;
    }
}
