//! What is particular to HTTP.

use std::collections::HashSet;
use std::process::Command;

use futures_util::future::join_all;
use mews_upstream::{ErrorCode, State};
use mews_wire::Object;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn connections_are_reused_after_either_kind_of_reply() {
    for way in ["json legacy", "events legacy", "events modern"] {
        let rig = Rig::new(way).await;
        let mut ports = HashSet::new();
        for _ in 0..60 {
            ports.insert(rig.echo(&agent("a")).await["headers"]["port"].to_string());
        }
        assert!(ports.len() < 15, "{} connections", ports.len());
    }
}

#[tokio::test]
async fn headers_mirror_the_patched_request() {
    let rig = Rig::with("json modern", json!({"api_key": "key-0123456789", "headers": {"X-Team": "sales"}})).await;
    let marked = |kind, header| json!({"type": kind, "x-mcp-header": header});
    let properties =
        json!({"city": marked("string", "City"), "n": marked("integer", "N"), "off": marked("boolean", "Off")});
    let tool = Object::from_value(&json!({"inputSchema": {"properties": properties}}));
    let params = Object::from_value(&json!({"name": "mcp_x_echo", "arguments": {"city": "Győr", "n": 7, "off": null}}));
    let echo = value(&rig.echo_patched(&agent("a"), &params, Some(&tool)).await);
    for (name, expected) in [
        ("mcp-protocol-version", json!("2026-07-28")),
        ("mcp-name", json!("echo")),
        ("mcp-param-city", json!("=?base64?R3nFkXI=?=")),
        ("mcp-param-n", json!("7")),
        ("mcp-param-off", json!(null)),
        ("authorization", json!("Bearer key-0123456789")),
        ("x-team", json!("sales")),
    ] {
        assert_eq!(echo["headers"][name], expected, "{name}");
    }
}

#[tokio::test]
async fn an_expired_session_is_renewed_once_for_all_with_its_subscriptions() {
    for way in ["events legacy", "json legacy expired=400"] {
        let rig = Rig::new(way).await;
        let _subscription = rig.subscribe("ui://a").await;
        rig.call("forget", json!({})).await.unwrap();
        assert!(join_all((0..8).map(|_| rig.call("echo", json!({})))).await.iter().all(Result::is_ok));
        assert_eq!((rig.seen("initialize").await.len(), rig.calls_of("echo").await.len()), (2, 8));
        assert_eq!(rig.call("seen", json!({})).await.unwrap()["uris"], json!(["ui://a"]));
    }
}

#[tokio::test]
async fn a_broken_off_response_is_resumed_or_fails_but_is_never_sent_again() {
    for (way, expected) in [("events legacy", Ok(json!({"resumed": true}))), ("events modern", Err(true))] {
        let rig = Rig::new(way).await;
        assert_eq!(rig.call("break-off", json!({})).await.map_err(|error| error.may_have_run), expected);
        assert_eq!(rig.calls_of("break-off").await.len(), 1);
    }
}

#[tokio::test]
async fn only_the_same_origin_is_followed() {
    let rig = Rig::new("json legacy redirect=/mcp/").await;
    assert_eq!(rig.echo(&agent("a")).await["headers"]["path"], "/mcp/");

    let elsewhere = Rig::new("json modern").await;
    let url = format!("http://127.0.0.1:{}/", elsewhere.remote.as_ref().unwrap().1);
    for way in [format!("json modern redirect={url}"), format!("sse legacy endpoint={url}")] {
        let error = Rig::new(&way).await.upstream.status().error.unwrap();
        assert!(error.message.contains("another origin"), "{error}");
    }
    assert_eq!(elsewhere.seen("server/discover").await.len(), 1);
    let error = Rig::new("json legacy redirect=/mcp").await.upstream.status().error.unwrap();
    assert!(error.message.contains("more than 5 times"), "{error}");
}

#[tokio::test]
async fn a_401_awaits_a_sign_in() {
    let rig = Rig::new("json legacy needs=authorization").await;
    assert_eq!(rig.upstream.status().state, State::AwaitingSignIn);
    let error = rig.call("echo", json!({})).await.unwrap_err();
    assert_eq!((error.code, error.may_have_run), (ErrorCode::SignInRequired, false));
}

#[tokio::test]
async fn a_server_that_goes_away_is_picked_up_again_in_either_era() {
    for (before, after) in
        [("json legacy", "json modern"), ("json modern", "events legacy"), ("sse legacy", "sse legacy")]
    {
        let mut rig = Rig::new(before).await;
        let port = rig.remote.take().unwrap().1.clone();
        until("the loss is seen", async || rig.upstream.status().state == State::Disconnected).await;
        let error = rig.call("echo", json!({})).await.unwrap_err();
        assert_eq!((error.code, error.may_have_run), (ErrorCode::Unreachable, false));
        assert!(rig.upstream.listing().is_some());

        rig.remote = Some(Running::mock(&format!("{after} port={port}")));
        until("it is back", async || rig.upstream.status().state == State::Connected).await;
        rig.echo(&agent("a")).await;
    }
}

/// The state and error of a host process that has only these variables.
fn state_with(url: &str, variables: &[(&str, &str)]) -> String {
    let config = json!({"url": url}).to_string();
    Running::start(Command::new(FIXTURE).arg(config).env_clear().envs(variables.iter().copied())).1.clone()
}

#[test]
fn the_proxy_variables_are_honoured_except_on_loopback() {
    let mock = Running::mock("json modern");
    let address = format!("http://127.0.0.1:{}", mock.1);
    // The mock takes a whole URL for a path, so it serves as its own proxy.
    assert_eq!(state_with("http://mcp.invalid/mcp", &[("HTTP_PROXY", &address)]), "connected ");
    assert_eq!(state_with(&address, &[("HTTP_PROXY", &address.replace("http", "socks5"))]), "connected ");
}

/// Elsewhere the roots do not come from `SSL_CERT_FILE`.
#[cfg(target_os = "linux")]
#[test]
fn https_needs_a_trusted_certificate_and_passes_through_a_proxy() {
    let [trusted, other] = [(); 2].map(|()| {
        let folder = tempfile::tempdir().unwrap();
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
            -subj /CN=mock -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:mcp.invalid";
        let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        (format!("{}/cert.pem", folder.path().display()), folder)
    });
    let mock = Running::mock(&format!("events legacy tls={}", trusted.1.path().display()));
    let url = format!("https://127.0.0.1:{}/mcp", mock.1);
    assert_eq!(state_with(&url, &[("SSL_CERT_FILE", &trusted.0)]), "connected ");
    let refused = state_with(&url, &[("SSL_CERT_FILE", &other.0)]);
    assert!(refused.starts_with("disconnected") && refused.contains("certificate"), "{refused}");

    let proxy = Running::mock(&format!("json modern tunnel={}", mock.1));
    let proxy = format!("http://127.0.0.1:{}", proxy.1);
    let variables = [("SSL_CERT_FILE", &*trusted.0), ("HTTPS_PROXY", &proxy)];
    assert_eq!(state_with("https://mcp.invalid/mcp", &variables), "connected ");
    let blocked = state_with("https://blocked.invalid/mcp", &variables);
    assert!(blocked.contains("the proxy blocks that host"), "{blocked}");
}
