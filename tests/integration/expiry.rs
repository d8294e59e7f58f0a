//! What runs out with time, on a gateway in this process whose clock the test moves.

use std::time::Duration;

use mews_admin::{Admin, Options};
use mews_replicas::Address;
use mews_runtime::Clock;
use serde_json::json;

use crate::harness::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_mews");
const MINUTE: Duration = Duration::from_secs(60);

async fn start_here(folders: &Mews, clock: &Clock) -> Admin {
    let options = Options {
        config_file: Some(folders.path("config/mews.yaml")),
        config_is_optional: false,
        cache_folder: Some(concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled").into()),
        data_folder: folders.path("data"),
        database_url: None,
        secret_key: Some("5a".repeat(32)),
        admin_token: Some(ADMIN_TOKEN.into()),
        address: Address::Listening(([127, 0, 0, 1], 0).into()),
        embedded: mews::EMBEDDED,
        reaper: mews_upstream::Reaper::new(PROGRAM, ["reaper"]),
        clock: clock.clone(),
    };
    Admin::start(options).await.unwrap()
}

#[tokio::test]
async fn secrets_grants_and_approvals_run_out() {
    let (folders, server, clock) = (Mews::default(), Remote::fixture(&[]).await, Clock::default());
    folders.configure(json!({ "approvals": { "hold": "0s" }, "mcp_servers": { "f": { "url": server.url } } }));
    let admin = start_here(&folders, &clock).await;
    let gateway = admin.gateway.clone();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = mews_endpoints::Api::new(admin, listener.local_addr().unwrap(), PROGRAM.into()).await;
    let [operator, agent] = [ADMIN_TOKEN, &token_of(AGENT)].map(|token| Rest::new(&api.local_url, Some(token)));
    tokio::spawn(mews_api::serve(api, listener, std::future::pending()));
    let pass = async |minutes: u32| {
        clock.advance(minutes * MINUTE);
        gateway.sweep().await.unwrap();
    };

    let [busy, idle] =
        [operator.begin_turn(json!({ "agent": AGENT })).await, operator.begin_turn(json!({ "agent": AGENT })).await];
    for _ in 0..3 {
        pass(110).await;
        busy.list().await.expect(200);
    }
    idle.list().await.expect(401);
    // No sweep is needed to end it.
    clock.advance(120 * MINUTE);
    busy.list().await.expect(401);

    let echo = async |text: &str| agent.call("mcp_f_echo", json!({ "text": text })).await;
    operator.approve(&approval_of(&echo("a").await), "conversation").await.expect(200);
    pass(50).await;
    assert_eq!(outcome_of(&echo("b").await), "ran");
    pass(11).await;
    let approved = approval_of(&echo("c").await);
    operator.approve(&approved, "once").await.expect(200);

    let turn = operator.begin_turn(json!({ "agent": AGENT, "runId": "run" })).await;
    let pending = approval_of(&turn.call("mcp_f_echo", json!({})).await);
    pass(71 * 60).await;
    assert_eq!(operator.run_status("run").await, "waiting_approval");
    clock.advance(60 * MINUTE);
    assert_ne!(approval_of(&echo("c").await), approved);
    operator.approve(&pending, "once").await.expect(409);
    assert_eq!(operator.approval(&pending).await["status"], "expired");
    assert_eq!(operator.run_status("run").await, "resumable");
}

#[tokio::test]
async fn a_token_that_is_replaced_is_a_secret_at_once_and_makes_no_new_snapshot() {
    let (folders, url) = (Mews::default(), "http://127.0.0.1:1/mcp");
    folders.configure(json!({ "mcp_servers": { "f": { "url": url } } }));
    let gateway = start_here(&folders, &Clock::default()).await.gateway;
    let grant = |token: &str| {
        let tokens = json!({"access": token, "scopes": [], "issued_at": 0, "futile_refreshes": 0});
        let client = json!({"id": "mews", "proof": "none", "redirect_uri": url});
        let grant = json!({"id": "grant_1", "url": url, "signed_in_at": 0, "issuer": url, "token_endpoint": url,
            "resource": url, "client": client, "asked_scopes": [], "tokens": tokens});
        grant.to_string().into()
    };
    gateway.store.sign_ins.put_sign_in("f", "", &grant("the-first-token")).await.unwrap();
    gateway.reconciler.reconcile().await.unwrap();
    let (before, version) = (gateway.snapshot.load_full(), gateway.sign_ins.rows()[0].version);

    assert!(gateway.store.sign_ins.finish_refresh(version, &grant("the-second-token")).await.unwrap());
    gateway.reconciler.reconcile().await.unwrap();
    assert!(std::sync::Arc::ptr_eq(&before, &gateway.snapshot.load_full()));
    for secrets in [&before.secrets, &before.sources[0].server.secrets] {
        assert!(!secrets.remove_from_text("the-first-token the-second-token").contains("token"));
    }
}
