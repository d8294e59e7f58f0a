//! What runs out with time, on a gateway in this process whose clock the test moves.

use std::time::Duration;

use mews_admin::{Admin, Options};
use mews_replicas::Address;
use mews_runtime::Clock;
use serde_json::json;

use crate::harness::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn secrets_grants_and_approvals_run_out() {
    let (folders, server, clock) = (Mews::default(), Remote::fixture(&[]).await, Clock::default());
    folders.configure(json!({ "approvals": { "hold": "0s" }, "mcp_servers": { "f": { "url": server.url } } }));
    let program = env!("CARGO_BIN_EXE_mews");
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
        reaper: mews_upstream::Reaper::new(program, ["reaper"]),
        clock: clock.clone(),
    };
    let admin = Admin::start(options).await.unwrap();
    let gateway = admin.gateway.clone();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = mews_endpoints::Api::new(admin, listener.local_addr().unwrap(), program.into()).await;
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
