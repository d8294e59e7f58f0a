use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::json;
use tokio::process::Command;

use super::{GUARD, component, denying, guard_when, upload, variant};
use crate::harness::{LEGACY, Mews, run, text_of};

/// Room for what the database caches of the audit log.
const MAX_GROWTH_KB: u64 = 24 << 10;

async fn resident_kb(mews: &Mews) -> u64 {
    run(Command::new("ps").args(["-o", "rss=", "-p", &mews.pid().to_string()])).await.success().trim().parse().unwrap()
}

#[tokio::test]
async fn a_hundred_swaps_under_load_fail_no_call_and_leave_none_unjudged() {
    let mews = Mews::start(json!({})).await;
    let (operator, client, done) = (mews.operator(), mews.client(LEGACY).await, Cell::new(false));
    upload(&mews, "probe", component("server")).await.expect(201);
    let server = json!({"name": "probe", "component": "probe", "permission": "always"});
    operator.post("/api/v1/mcp/servers", server).await.expect(201);
    mews.write("data/policies/guard.wasm", component("policy"));
    guard_when(&mews, |plugin| plugin["sha256"].is_string()).await;
    operator.put(GUARD, json!({"settings": denying("boom")})).await.expect(200);

    let load = async || {
        let mut rounds = 0;
        while !done.get() {
            assert_eq!(text_of(&client.call("mcp_probe_secret", json!({"target": "calm"})).await), "unset");
            let denied = client.call("mcp_probe_secret", json!({"target": "boom"})).await;
            assert!(text_of(&denied).contains("Refused because of boom"), "{denied}");
            rounds += 1;
        }
        assert!(rounds > 0);
    };
    let drop_in = async |bytes: Vec<u8>, is_good: bool| {
        mews.write("data/policies/guard.wasm", bytes);
        guard_when(&mews, |plugin| plugin["error"].is_null() == is_good).await;
    };
    let ten_swaps = async || {
        for broken in [component("policy")[..5000].to_vec(), b"junk".to_vec(), component("mask")] {
            upload(&mews, "guard", broken.clone()).await.expect(400);
            drop_in(broken, false).await;
            drop_in(variant("policy", 1), true).await;
        }
        operator.put(GUARD, json!({"settings": {"rules": "all"}})).await.expect(400);
        operator.post(&format!("{GUARD}/rollback"), json!({})).await.expect(200);
        upload(&mews, "probe", variant("server", 1)).await.expect(201);
        upload(&mews, "probe", component("server")).await.expect(201);
    };
    let swaps = async {
        ten_swaps().await;
        let before = resident_kb(&mews).await;
        for _ in 0..10 {
            ten_swaps().await;
        }
        let after = resident_kb(&mews).await;
        assert!(after < before + MAX_GROWTH_KB, "grew from {before} to {after} KB");
        done.set(true);
    };
    tokio::join!(swaps, join_all((0..4).map(|_| load())));
}
