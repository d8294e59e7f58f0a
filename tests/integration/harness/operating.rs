//! What an operator or an agent platform does over and over: turns, approvals and the audit log.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Reply, Rest, eventually};

pub const BRIDGE: &str = "/api/v1/internal/cli-mcp";
pub const CALL_ROUTE: &str = "/api/v1/mcp/tools/call";

/// `ran` or `failed` for a server's own result, else what Mews says in its place.
#[track_caller]
pub fn outcome_of(result: &Value) -> &str {
    assert!(result["content"].is_array(), "{result} is no tool result");
    result["_meta"]["mews/outcome"].as_str().unwrap_or(if result["isError"] == true { "failed" } else { "ran" })
}

#[track_caller]
pub fn approval_of(result: &Value) -> String {
    result["_meta"]["mews/approvalId"].as_str().unwrap_or_else(|| panic!("{result} does not wait")).to_owned()
}

pub struct Turn {
    pub secret: String,
    /// All that opening it answered.
    pub opened: Value,
    /// Without a credential.
    pub rest: Rest,
    operator: Rest,
}

impl Turn {
    pub fn bridge(&self, method: Method, route: &str) -> reqwest::RequestBuilder {
        self.rest.request(method, &format!("{BRIDGE}/tools/{route}")).header("x-mews-bridge-secret", &self.secret)
    }

    pub async fn list(&self) -> Reply {
        Reply::to(self.bridge(Method::GET, "list")).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let call = json!({ "name": tool, "arguments": arguments });
        Reply::to(self.bridge(Method::POST, "call").json(&call)).await.expect(200)
    }

    pub async fn end(&self) {
        self.operator.delete(&format!("/api/v1/turns/{}", self.opened["id"].as_str().unwrap())).await.expect(200);
    }
}

impl Rest {
    /// Calls a tool as an outside client.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.post(CALL_ROUTE, json!({ "name": tool, "arguments": arguments })).await.expect(200)
    }

    pub async fn begin_turn(&self, input: Value) -> Turn {
        let opened = self.post("/api/v1/turns", input).await.expect(201);
        let rest = Rest::new(opened["mcpUrl"].as_str().unwrap().trim_end_matches("/mcp"), None);
        Turn { secret: opened["secret"].as_str().unwrap().to_owned(), opened, rest, operator: self.clone() }
    }

    pub async fn run_status(&self, run: &str) -> Value {
        self.get(&format!("/api/v1/runs/{run}")).await.expect(200)["run"]["status"].take()
    }

    pub async fn pending(&self) -> Vec<Value> {
        self.rows("/api/v1/approvals?status=pending", "approvals").await
    }

    /// The id of the newest pending approval, once there is one.
    pub async fn next_pending(&self) -> String {
        eventually("an approval", async || Some(self.pending().await.first()?["id"].as_str()?.to_owned())).await
    }

    pub async fn approval(&self, id: &str) -> Value {
        self.get(&format!("/api/v1/approvals/{id}")).await.expect(200)["approval"].take()
    }

    pub async fn approve(&self, id: &str, scope: &str) -> Reply {
        self.post(&format!("/api/v1/approvals/{id}/approve"), json!({ "scope": scope })).await
    }

    pub async fn reject(&self, id: &str) -> Reply {
        self.post(&format!("/api/v1/approvals/{id}/reject"), json!({})).await
    }

    /// Audit rows, newest first.
    pub async fn audited(&self, query: &str) -> Vec<Value> {
        self.rows(&format!("/api/v1/calls?{query}"), "calls").await
    }

    pub async fn rows(&self, path: &str, key: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).await.expect(200)[key].take()).unwrap()
    }
}
