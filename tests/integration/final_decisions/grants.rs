//! Where a decision meets a grant, a permission or a token.

use serde_json::{Value, json};

use super::{COUNT, key, permit, received};
use crate::harness::*;

fn config(hold: &str, count: &str) -> Value {
    let agent = json!({ "attended": true, "permissions": { COUNT: count } });
    json!({ "approvals": { "hold": hold }, "mcp_servers": { "f": fixture(&[]) }, "agents": { AGENT: agent } })
}

async fn outcome(mews: &Mews, name: &str) -> String {
    outcome_of(&mews.rest_as(AGENT).call(COUNT, key(name)).await).into()
}

async fn asked(mews: &Mews, name: &str) -> String {
    approval_of(&mews.rest_as(AGENT).call(COUNT, key(name)).await)
}

async fn reloaded(mews: &Mews, config: Value) {
    let reloads = || mews.output().matches("reloaded").count();
    let before = reloads();
    mews.configure(config);
    until("the reload", async || reloads() > before).await;
}

#[tokio::test]
async fn a_grant_releases_the_calls_that_it_covers_and_a_later_rejection_is_too_late() {
    for way in ["always", "conversation", "permission"] {
        let mews = Mews::start(config("1h", "ask")).await;
        let (operator, agent) = (mews.operator(), mews.rest_as(AGENT));
        let (first, second, ()) = tokio::join!(agent.call(COUNT, key("a")), agent.call(COUNT, key("b")), async {
            let both = eventually("both", async || Some(operator.pending().await).filter(|all| all.len() == 2)).await;
            let [one, other] = [0, 1].map(|at| both[at]["id"].as_str().unwrap());
            match way {
                "permission" => permit(&operator, AGENT, COUNT, Some("always")).await,
                scope => drop(operator.approve(one, scope).await.expect(200)),
            }
            let late = operator.reject(other).await.expect(409);
            assert_like(&late, json!({ "code": "approval_not_pending", "error": { "$contains": "released" } }));
        });
        assert_eq!([outcome_of(&first), outcome_of(&second)], ["ran", "ran"], "{way}");
    }
}

#[tokio::test]
async fn a_rejected_call_stays_rejected_under_a_later_grant_and_its_reason_is_told() {
    let mews = Mews::start(config("0s", "ask")).await;
    let (operator, reason) = (mews.operator(), "Use the staging copy.");
    let [rejected, approved] = [asked(&mews, "a").await, asked(&mews, "b").await];
    let path = format!("/api/v1/approvals/{rejected}/reject");
    operator.post(&path, json!({ "reason": "x".repeat(2001) })).await.expect(400);
    operator.post(&path, json!({ "reasons": reason })).await.expect(400);
    mews.cli(&["approvals", "reject", &rejected, "--reason", reason]).await.success();
    operator.approve(&approved, "always").await.expect(200);

    let told = json!({ "$contains": reason });
    let result = mews.rest_as(AGENT).call(COUNT, key("a")).await;
    assert_like(&result, json!({ "content": [{ "text": told }], "_meta": { "mews/code": "rejected" } }));
    assert_eq!(operator.approval(&rejected).await["rejectionReason"], reason);
    assert_like(&operator.audited("outcome=denied").await.into(), json!([{ "reason": told, "approvalId": rejected }]));
    let changes = operator.rows("/api/v1/changes", "changes").await;
    assert_like(&changes.into(), json!({ "$contains": { "subject": rejected, "detail": { "reason": reason } } }));
    assert_eq!((outcome(&mews, "c").await, received(&mews, "tool:count").await), ("ran".into(), 1));
}

#[tokio::test]
async fn a_permission_ends_unused_approvals_and_conversation_grants_wherever_it_is_set() {
    let mews = Mews::start(config("0s", "ask")).await;
    let operator = mews.operator();
    operator.approve(&asked(&mews, "a").await, "always").await.expect(200);
    assert_eq!(outcome(&mews, "a").await, "ran");
    permit(&operator, AGENT, COUNT, Some("ask")).await;

    operator.approve(&asked(&mews, "a").await, "conversation").await.expect(200);
    for permission in [Some("never"), None] {
        permit(&operator, AGENT, COUNT, permission).await;
    }
    for meanwhile in ["never", "always"] {
        operator.approve(&asked(&mews, "a").await, "conversation").await.expect(200);
        for permission in [meanwhile, "ask"] {
            reloaded(&mews, config("0s", permission)).await;
        }
    }
    assert_eq!([outcome(&mews, "a").await, outcome(&mews, "b").await], ["waiting_approval"; 2]);
    assert_eq!(received(&mews, "tool:count").await, 1);
}

#[tokio::test]
async fn never_lapses_what_waits() {
    let mews = Mews::start(config("1h", "ask")).await;
    let operator = mews.operator();
    let (held, ()) = tokio::join!(outcome(&mews, "a"), async {
        let id = operator.next_pending().await;
        permit(&operator, AGENT, COUNT, Some("never")).await;
        operator.approve(&id, "always").await.expect(409);
        assert_eq!(operator.approval(&id).await["status"], "lapsed");
    });
    assert_eq!([held, outcome(&mews, "a").await], ["denied"; 2]);
}

#[tokio::test]
async fn a_token_replaced_in_the_config_file_ends_grants_and_leaves_permissions() {
    let mut mews = Mews::start(config("0s", "ask")).await;
    mews.operator().approve(&asked(&mews, "a").await, "conversation").await.expect(200);
    permit(&mews.operator(), AGENT, "mcp_f_echo", Some("never")).await;
    let kinds = async |mews: &Mews| {
        let grants = mews.operator().rows("/api/v1/grants", "grants").await;
        grants.iter().map(|grant| grant["kind"].clone()).collect::<Vec<_>>()
    };
    mews.restart().await;
    assert_eq!(kinds(&mews).await, ["permission", "conversation"]);

    mews.stop().await;
    let mut replaced = config("0s", "ask");
    replaced["agents"][AGENT]["token"] = token_of("next").into();
    mews.configure(replaced);
    mews.launch().await;
    assert_eq!(kinds(&mews).await, ["permission"]);
    assert_eq!(outcome_of(&mews.rest_as("next").call(COUNT, key("a")).await), "waiting_approval");
}

#[tokio::test]
async fn each_grant_is_listed_and_withdrawn_from_the_command_line() {
    let mews = Mews::start(config("0s", "ask")).await;
    let operator = mews.operator();
    assert_eq!(mews.cli(&["grants"]).await.success().trim(), "There are no grants.");
    for (scope, shown) in [("once", "one call"), ("conversation", "calls with no session"), ("always", "always")] {
        operator.approve(&asked(&mews, "a").await, scope).await.expect(200);
        let listed = mews.cli(&["grants", "--agent", AGENT]).await.success().to_owned();
        let [row] = listed.lines().filter(|line| line.starts_with("grant_")).collect::<Vec<_>>()[..] else {
            panic!("{listed}")
        };
        assert!(row.contains(COUNT) && row.contains(shown), "{row}");
        assert!(operator.rows("/api/v1/grants?agent=other", "grants").await.is_empty());

        let id = row.split(' ').next().unwrap();
        mews.rest_as(AGENT).delete(&format!("/api/v1/grants/{id}")).await.expect(401);
        mews.cli(&["grants", "withdraw", id]).await.success();
        assert_eq!(operator.delete(&format!("/api/v1/grants/{id}")).await.expect(404)["code"], "grant_not_found");
    }
    assert_eq!((outcome(&mews, "a").await, received(&mews, "tool:count").await), ("waiting_approval".into(), 0));
}

#[tokio::test]
async fn a_no_at_the_client_holds_after_an_operators_yes() {
    let mews = Mews::start(config("0s", "ask")).await;
    let client = mews.client_as(AGENT, MODERN).answering(|_| json!({})).connect().await;
    let mut call = json!({ "name": COUNT, "arguments": key("a") });
    let question = client.request_once("tools/call", call.clone()).await["result"].take();
    mews.operator().approve(&mews.operator().next_pending().await, "once").await.expect(200);
    call["requestState"] = question["requestState"].clone();
    call["inputResponses"] = json!({ "mews-approval": { "action": "decline" } });
    assert_eq!(outcome_of(&client.request_once("tools/call", call).await["result"]), "denied");
    assert_eq!((outcome(&mews, "a").await, received(&mews, "tool:count").await), ("waiting_approval".into(), 0));
}

#[tokio::test]
async fn never_also_switches_off_a_clis_own_tool() {
    let mews = Mews::start(json!({})).await;
    let own_tools = async || {
        let checked = mews.operator().post("/api/v1/turns/check", json!({ "agent": AGENT, "paths": [] })).await;
        checked.expect(200)["ownTools"]["shell"].take()
    };
    assert_eq!(own_tools().await, true);
    permit(&mews.operator(), AGENT, "run_command", Some("never")).await;
    assert_eq!(own_tools().await, false);
}
