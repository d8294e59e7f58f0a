//! What is removed from a call's result, row and approval, and what is left.

use serde_json::json;

use crate::harness::*;
use crate::operating::in_sqlite;

#[tokio::test]
async fn a_setting_passes_and_an_approver_is_told_which_secret_stands_in_a_call() {
    let env = json!({ "KUBE_SECRETS_NAMESPACE": "payments-prod", "SITE_KEY": "shop-front-page", "DB_PASSWORD": "billing-staging" });
    let mews = Mews::start(json!({ "approvals": { "hold": "0s" }, "mcp_servers": {
        "s": allowed(fixture(&[]), json!({ "env": env, "plain_env": ["SITE_KEY"] })),
        "shell": allowed(fixture(&[]), json!({ "permission": "ask" })),
    } }))
    .await;
    let (agent, text) = (mews.rest_as(AGENT), json!({ "text": "payments-prod shop-front-page billing-staging" }));
    assert_eq!(
        text_of(&agent.call("mcp_s_echo", text.clone()).await),
        "payments-prod shop-front-page [REDACTED_BY_MEWS]"
    );
    let approval = mews.operator().approval(&approval_of(&agent.call("mcp_shell_echo", text).await)).await;
    assert_eq!(
        approval["arguments"]["text"],
        "payments-prod shop-front-page [REDACTED_BY_MEWS: DB_PASSWORD of the server s]"
    );
}

#[tokio::test]
async fn no_kind_of_token_reaches_a_result_a_row_or_an_approval() {
    const CHOSEN: &str = "chosen/by a \"user\", é";
    let asking = allowed(fixture(&[]), json!({ "permission": "ask" }));
    let mut mews =
        Mews::start(json!({ "approvals": { "hold": "0s" }, "mcp_servers": { "f": fixture(&[]), "asks": asking } }))
            .await;
    let operator = mews.operator();
    let generated = operator.post("/api/v1/agents", json!({ "name": "generated" })).await.expect(201)["token"].take();
    operator.post("/api/v1/agents", json!({ "name": "chosen", "token": CHOSEN })).await.expect(201);
    let turn = operator.begin_turn(json!({ "agent": "generated" })).await;
    let tokens = [generated.as_str().unwrap(), CHOSEN, &turn.secret, &token_of(AGENT)];

    for round in ["first", "restarted"] {
        let arguments = json!({ "text": format!("{round}<{}>", tokens.join("><")) });
        let removed = format!("{round}{}", "<[REDACTED_BY_MEWS]>".repeat(4));
        let (operator, agent) = (mews.operator(), mews.rest_as(AGENT));
        assert_eq!(text_of(&agent.call("mcp_f_echo", arguments.clone()).await), removed);
        assert_eq!(operator.audited("tool=mcp_f_echo").await[0]["arguments"]["text"], removed);
        let approval = operator.approval(&approval_of(&agent.call("mcp_asks_echo", arguments).await)).await;
        let shown = approval["arguments"]["text"].as_str().unwrap();
        assert!(
            shown.matches("<[REDACTED_BY_MEWS").count() == 4 && !tokens.iter().any(|it| shown.contains(it)),
            "{shown}"
        );
        mews.restart().await;
        mews.all_connected().await;
    }
}

#[tokio::test]
async fn a_chosen_token_of_which_only_the_hash_is_stored_is_known_from_its_first_use() {
    let mut mews = Mews::start(json!({ "mcp_servers": { "f": fixture(&[]) } })).await;
    mews.operator().post("/api/v1/agents", json!({ "name": "old", "token": token_of("old") })).await.expect(201);
    mews.stop().await;
    let forget = "DELETE FROM settings WHERE name = 'token-hints' RETURNING name";
    assert!(in_sqlite(&mews.path("data/mews.db"), forget).await.is_some());
    mews.launch().await;
    mews.all_connected().await;
    let echoed = mews.rest_as("old").call("mcp_f_echo", json!({ "text": token_of("old") })).await;
    assert_eq!(text_of(&echoed), "[REDACTED_BY_MEWS]");
    assert_eq!(mews.operator().audited("agent=old").await[0]["arguments"]["text"], "[REDACTED_BY_MEWS]");
}
