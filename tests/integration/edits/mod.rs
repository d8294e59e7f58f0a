//! What an operator's edit does to other edits, to the record, and to whatever names its subject.

mod changes;
mod renames;
mod replay;
mod settings;
mod versions;

use serde_json::{Value, json};

use crate::harness::*;

const SERVERS: &str = "/api/v1/mcp/servers";
const AGENTS: &str = "/api/v1/agents";
const GATE: &str = "/api/v1/plugins/gate";

/// The fixture as a stored server whose tools need no approval.
async fn add_server(operator: &Rest, name: &str, mut keys: Value) {
    keys["name"] = json!(name);
    operator.post(SERVERS, allowed(fixture(&["--only", "echo,count"]), keys)).await.expect(201);
}

async fn add_agent(operator: &Rest, name: &str, mut keys: Value) {
    (keys["name"], keys["token"]) = (json!(name), json!(token_of(name)));
    operator.post(AGENTS, keys).await.expect(201);
}

async fn outcome(mews: &Mews, agent: &str, tool: &str) -> String {
    outcome_of(&mews.rest_as(agent).call(tool, json!({})).await).to_owned()
}

fn test_policy() -> String {
    repository("tests/components/test-policy.wasm").display().to_string()
}
