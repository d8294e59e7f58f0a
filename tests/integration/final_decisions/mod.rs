//! What a person has decided stays decided, and no request goes round the decision.

mod grants;
mod model;
mod reference;
mod requests;
mod runs;

use serde_json::{Value, json};

use crate::harness::*;

const COUNT: &str = "mcp_f_count";

/// How often the fixture `f` has met this method or `tool:NAME`.
async fn received(mews: &Mews, what: &str) -> u64 {
    json_of(&mews.rest_as(AGENT).call("mcp_f_stats", json!({})).await)[what].as_u64().unwrap_or(0)
}

fn key(key: &str) -> Value {
    json!({ "key": key })
}

async fn permit(operator: &Rest, agent: &str, tool: &str, permission: Option<&str>) {
    operator
        .put(&format!("/api/v1/agents/{agent}/tools/{tool}"), json!({ "permission": permission }))
        .await
        .expect(200);
}

async fn upload_test_policy(operator: &Rest, change: Value) {
    let component = std::fs::read(repository("tests/components/test-policy.wasm")).unwrap();
    Reply::to(operator.request(reqwest::Method::POST, "/api/v1/plugins?name=probe").body(component)).await.expect(201);
    operator.put("/api/v1/plugins/probe", change).await.expect(200);
}
