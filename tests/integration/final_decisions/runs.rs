//! Where a run meets another run, another folder, a rename or a failure.

use serde_json::{Value, json};

use super::{COUNT, key, permit};
use crate::harness::*;

async fn turn(mews: &Mews, mut input: Value) -> Turn {
    input["agent"] = AGENT.into();
    input["conversationId"] = "shared".into();
    input["attended"] = true.into();
    mews.operator().begin_turn(input).await
}

async fn with_stored_server() -> Mews {
    let mews = Mews::start(json!({})).await;
    mews.operator().post("/api/v1/mcp/servers", allowed(fixture(&[]), json!({ "name": "f" }))).await.expect(201);
    mews
}

#[tokio::test]
async fn an_approval_is_spent_only_by_its_own_run() {
    let mews = with_stored_server().await;
    let operator = mews.operator();
    permit(&operator, AGENT, COUNT, Some("ask")).await;
    let (asker, other) =
        (turn(&mews, json!({ "runId": "asker" })).await, turn(&mews, json!({ "runId": "other" })).await);
    let id = approval_of(&asker.call(COUNT, key("a")).await);
    operator.approve(&id, "once").await.expect(200);
    asker.end().await;
    assert_ne!(approval_of(&other.call(COUNT, key("a")).await), id);
    let resumed = turn(&mews, json!({ "resumesRunId": "asker" })).await;
    assert_eq!(outcome_of(&resumed.call(COUNT, key("a")).await), "ran");
}

#[tokio::test]
async fn a_run_is_resumable_until_its_released_call_has_come_back() {
    let mews = with_stored_server().await;
    let operator = mews.operator();
    permit(&operator, AGENT, COUNT, Some("ask")).await;
    let (back, away) = (turn(&mews, json!({ "runId": "back" })).await, turn(&mews, json!({ "runId": "away" })).await);
    approval_of(&away.call(COUNT, key("b")).await);
    operator.approve(&approval_of(&back.call(COUNT, key("a")).await), "always").await.expect(200);
    assert_eq!(outcome_of(&back.call(COUNT, key("a")).await), "ran");
    back.end().await;
    away.end().await;
    assert_eq!([operator.run_status("back").await, operator.run_status("away").await], ["completed", "resumable"]);
}

#[tokio::test]
async fn a_write_in_another_folder_is_a_new_call() {
    let mews = Mews::start(json!({})).await;
    let write = json!({ "path": "notes.txt", "content": "hello" });
    for (folder, mut input, expected) in [
        ("one", json!({ "runId": "original" }), "ran"),
        ("one", json!({ "resumesRunId": "original" }), "skipped"),
        ("two", json!({ "resumesRunId": "original" }), "ran"),
    ] {
        input["folders"] = json!([mews.folder(folder)]);
        assert_eq!(outcome_of(&turn(&mews, input).await.call("write_file", write.clone()).await), expected);
        assert!(mews.path(folder).join("notes.txt").exists());
    }
}

#[tokio::test]
async fn a_rename_does_not_make_a_completed_call_a_new_one() {
    let mews = with_stored_server().await;
    turn(&mews, json!({ "runId": "original" })).await.call(COUNT, key("a")).await;
    for (old, new) in [("f", "g"), ("g", "h")] {
        mews.operator().put(&format!("/api/v1/mcp/servers/{old}"), json!({ "name": new })).await.expect(200);
        let resumed = turn(&mews, json!({ "resumesRunId": "original" })).await;
        assert_eq!(outcome_of(&resumed.call(&format!("mcp_{new}_count"), key("a")).await), "skipped");
    }
}

#[tokio::test]
async fn the_turn_after_one_that_did_not_complete_is_a_retry() {
    let mews = with_stored_server().await;
    let operator = mews.operator();
    for (outcome, again) in [("failed", "skipped"), ("abandoned", "skipped"), ("completed", "ran")] {
        let first = turn(&mews, json!({ "runId": outcome })).await;
        first.call(COUNT, key("a")).await;
        let path = format!("/api/v1/turns/{}?outcome=", first.opened["id"].as_str().unwrap());
        operator.delete(&format!("{path}aborted")).await.expect(400);
        for said in [outcome, "completed"] {
            operator.delete(&format!("{path}{said}")).await.expect(200);
        }
        assert_eq!(operator.run_status(outcome).await, outcome);

        let next = turn(&mews, json!({ "runId": outcome })).await;
        assert_eq!(outcome_of(&next.call(COUNT, key("a")).await), again);
        next.end().await;
        assert_eq!(operator.run_status(outcome).await, "completed");
    }
}

#[tokio::test]
async fn a_command_that_fails_leaves_its_run_failed() {
    let mews = Mews::start(json!({})).await;
    for (command, status) in [("false", "failed"), ("true", "completed")] {
        mews.cli(&["run", "--agent", AGENT, "--folder", &mews.folder("work"), "--run", "r", "--", command]).await;
        assert_eq!(mews.operator().run_status("r").await, status);
    }
}
