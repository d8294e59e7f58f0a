//! Every request that reaches a server passes scope and policies, and leaves a row.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::{received, upload_test_policy};
use crate::harness::*;

const TEXT: &str = "test://static-text";
const WATCHED: &str = "test://watched-resource";
const WIDGET: &str = "ui://fixture/widget.html";
const PROMPT: &str = "mcp_f_test_simple_prompt";

/// Every method that Mews has a name for.
fn methods() -> Vec<String> {
    let source = std::fs::read_to_string(repository("host/wire/src/protocol.rs")).unwrap();
    let names = source.split_once("pub mod method {").unwrap().1.lines().filter(|line| line.contains("pub const"));
    names.map(|line| line.split('"').nth(1).unwrap().to_owned()).collect()
}

/// Params with which the method gets as far as it can. A new method has to be given some.
fn params_of(method: &str, task: &Value) -> Value {
    match method {
        "tools/call" => json!({ "name": "mcp_f_echo" }),
        "prompts/get" => json!({ "name": PROMPT }),
        "resources/read" | "resources/subscribe" | "resources/unsubscribe" => json!({ "uri": TEXT }),
        "skills/get" => json!({ "uri": "skill://falconry/weighing/SKILL.md" }),
        "resources/directory/read" => json!({ "uri": "skill://falconry/weighing" }),
        "subscriptions/listen" => json!({ "notifications": { "resourceSubscriptions": [TEXT], "taskIds": [task] } }),
        "completion/complete" => {
            json!({ "ref": { "type": "ref/prompt", "name": PROMPT }, "argument": { "name": "city", "value": "p" } })
        }
        "tasks/get" | "tasks/result" | "tasks/cancel" => json!({ "taskId": task }),
        "tasks/update" => json!({ "taskId": task, "inputResponses": {} }),
        "logging/setLevel" => json!({ "level": "debug" }),
        "initialize"
        | "server/discover"
        | "ping"
        | "tools/list"
        | "prompts/list"
        | "resources/list"
        | "resources/templates/list"
        | "skills/list"
        | "tasks/list"
        | "elicitation/create"
        | "sampling/createMessage"
        | "roots/list" => json!({}),
        _ if method.starts_with("notifications/") => json!({}),
        _ => panic!("say what {method} takes, so that it is checked too"),
    }
}

#[tokio::test]
async fn every_method_that_reaches_a_server_is_decided_and_audited() {
    let mut reached = BTreeSet::new();
    for era in ERAS {
        let server = Remote::fixture(&["--revision", era, "--skills"]).await;
        let mews = Mews::start(json!({ "mcp_servers": { "f": server.entry() } })).await;
        let (operator, direct) = (mews.operator(), Client::new(&server.url, era).connect().await);
        let tasks = json!({ "tasks": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        let client = mews.client_as(AGENT, era).capabilities(tasks).connect().await;
        let mut started = client.result("tools/call", json!({ "name": "mcp_f_task", "task": {} })).await;
        let task = if era == MODERN { started["taskId"].take() } else { started["task"]["taskId"].take() };
        assert!(task.is_string(), "{started}");
        let requests_at_server = async || {
            let mut counts = json_of(&direct.call("stats", json!({})).await);
            // Ending a subscription takes nothing from the server.
            counts.as_object_mut().unwrap().retain(|method, _| {
                method.contains('/') && !method.starts_with("notifications/") && method != "resources/unsubscribe"
            });
            counts.as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum::<u64>()
        };

        for is_denied in [true, false] {
            let rules = if is_denied { json!([{ "action": "deny", "server": "f" }]) } else { json!([]) };
            operator.put("/api/v1/plugins/gate", json!({ "settings": { "rules": rules } })).await.expect(200);
            for method in methods().into_iter().filter(|method| method != "initialize") {
                let (before, rows_before) = (requests_at_server().await, operator.audited("limit=1000").await.len());
                // Kept open, since ending a stream may reach the server.
                let mut exchange = client.send(&client.envelope(&method, params_of(&method, &task))).await;
                exchange.next().await;
                // One of them is the request for the counts.
                let has_reached = requests_at_server().await > before + 1;
                let mut rows = operator.audited("limit=1000").await;
                rows.truncate(rows.len() - rows_before);
                assert!(!(is_denied && has_reached), "{method} of {era} went round the rule");
                assert!(!has_reached || !rows.is_empty(), "{method} of {era} left no row");
                assert!(
                    !is_denied || rows.iter().all(|row| row["code"] == "rule_denies"),
                    "{method} of {era}: {rows:?}"
                );
                reached.extend(has_reached.then_some(method));
            }
        }
    }
    let decided = mews_decision::REACH_SERVERS.into_iter().chain(["tasks/list"]).map(String::from);
    assert_eq!(reached, decided.collect());
}

async fn with_agents(agents: Value) -> Mews {
    let mut config = json!({ "approvals": { "hold": "0s" }, "mcp_servers": { "f": fixture(&[]) }, "agents": agents });
    config["agents"][AGENT] = json!({ "attended": true });
    Mews::start(config).await
}

/// `served`, `unknown`, or Mews's outcome.
async fn fate(client: &Client, method: &str, params: Value) -> String {
    let response = client.request(method, params).await;
    let refusal = || response["error"]["data"]["mews/outcome"].as_str().unwrap_or("unknown");
    if response["result"].is_object() { "served" } else { refusal() }.to_owned()
}

#[tokio::test]
async fn lists_and_permissions_name_resources_and_prompts() {
    let cases = [
        (json!({}), "served served served served"),
        (json!({ "tools": ["mcp_f_*"], "permissions": { "mcp_f_*": "ask" } }), "served served served served"),
        (json!({ "tools": ["mcp_f_echo", "mcp_f_*text*"] }), "unknown unknown unknown unknown"),
        (json!({ "tools": ["mcp_f_widget"] }), "unknown unknown served unknown"),
        (json!({ "tools": ["mcp_f_test://static-*", PROMPT] }), "served unknown unknown served"),
        (json!({ "tools": ["mcp_f_test://template/*"] }), "unknown served unknown unknown"),
        (
            json!({ "permissions": { "mcp_f_TEST://*": "never", "mcp_f_test://static-text": "always" } }),
            "served unknown served served",
        ),
        (
            json!({ "permissions": { "mcp_f_*": "never", "mcp_f_echo": "always", "mcp_f_test:*": "always" } }),
            "unknown unknown unknown unknown",
        ),
        (json!({ "permissions": { "mcp_f_ui:*": "never", PROMPT: "never" } }), "served served unknown unknown"),
        (
            json!({ "permissions": { "mcp_f_test://static-text": "ask", PROMPT: "ask" } }),
            "waiting_approval served served waiting_approval",
        ),
    ];
    let mews =
        with_agents(cases.iter().enumerate().map(|(at, (agent, _))| (format!("a{at}"), agent.clone())).collect()).await;
    for (at, (agent, expected)) in cases.iter().enumerate() {
        let (client, mut fates) = (mews.client_as(&format!("a{at}"), MODERN).connect().await, Vec::new());
        for uri in [TEXT, "test://template/7/data", WIDGET] {
            fates.push(fate(&client, "resources/read", json!({ "uri": uri })).await);
        }
        fates.push(fate(&client, "prompts/get", json!({ "name": PROMPT })).await);
        assert_eq!(fates.join(" "), *expected, "{agent}");

        let mut lists = String::new();
        for list in ["resources/list", "resources/templates/list", "prompts/list"] {
            lists += &client.result(list, json!({})).await.to_string();
        }
        let listed = [TEXT, "test://template/", WIDGET, PROMPT].map(|name| lists.contains(name));
        assert_eq!(listed[..], fates.iter().map(|fate| fate != "unknown").collect::<Vec<_>>(), "{agent}");
    }
}

#[tokio::test]
async fn no_spelling_of_a_uri_leads_out_of_scope() {
    let narrow = with_agents(json!({ "n": { "tools": ["mcp_f_test://template/7/*"] } })).await;
    let client = narrow.client_as("n", LEGACY).connect().await;
    for uri in ["test://template/7/../8/data", "test://template/7/%2E%2E%2F8/data"] {
        assert_eq!(fate(&client, "resources/read", json!({ "uri": uri })).await, "unknown");
    }
    assert_eq!(received(&narrow, "resources/read").await, 0);
}

#[tokio::test]
async fn a_read_that_asks_runs_once_when_it_is_approved() {
    let mews = with_agents(json!({ "reader": { "permissions": { "mcp_f_test:*": "ask" } } })).await;
    let (operator, client) = (mews.operator(), mews.client_as("reader", LEGACY).connect().await);
    let read = async |uri| fate(&client, "resources/read", json!({ "uri": uri })).await;
    assert_eq!(read(TEXT).await, "waiting_approval");
    let id = operator.next_pending().await;
    assert_like(&operator.approval(&id).await, json!({ "method": "resources/read", "tool": TEXT, "widenable": false }));
    operator.approve(&id, "once").await.expect(200);
    assert_eq!(
        [read(WATCHED).await, read(TEXT).await, read(TEXT).await],
        ["waiting_approval", "served", "waiting_approval"]
    );
    assert_eq!(fate(&client, "resources/subscribe", json!({ "uri": TEXT })).await, "denied");
    assert_eq!(received(&mews, "resources/read").await, 1);
}

#[tokio::test]
async fn a_subscription_brings_nothing_that_has_been_denied_since() {
    for era in ERAS {
        let mews = with_agents(json!({})).await;
        let mut stream = mews.client(era).await.listen(&[WATCHED, TEXT]).await;
        let rules = json!([{ "action": "deny", "tool": format!("mcp_f_{WATCHED}") }]);
        mews.operator().put("/api/v1/plugins/gate", json!({ "settings": { "rules": rules } })).await.expect(200);
        for uri in [WATCHED, TEXT] {
            mews.rest_as(AGENT).call("mcp_f_update_resource", json!({ "uri": uri })).await;
        }
        assert_eq!(stream.next_of("notifications/resources/updated").await["params"]["uri"], TEXT, "{era}");
    }
}

#[tokio::test]
async fn a_policy_without_the_hook_is_asked_only_about_files() {
    let mews = with_agents(json!({})).await;
    upload_test_policy(&mews.operator(), json!({ "settings": { "rules": [{ "when": "/", "then": "ask" }] } })).await;
    let client = mews.client(LEGACY).await;
    assert_eq!(fate(&client, "resources/read", json!({ "uri": TEXT })).await, "served");
    assert_eq!(fate(&client, "prompts/get", json!({ "name": PROMPT })).await, "served");
    assert_eq!(fate(&client, "resources/read", json!({ "uri": "file:///srv/a" })).await, "denied");
}

#[tokio::test]
async fn a_request_that_is_refused_for_its_form_leaves_a_row() {
    let mews = with_agents(json!({})).await;
    let (operator, client, modern) = (mews.operator(), mews.client(LEGACY).await, mews.client(MODERN).await);
    let mut expected = Vec::new();
    for (method, params, subject) in [
        ("tools/call", r#"{"name":"mcp_f_echo","arguments":"{}"}"#, "mcp_f_echo"),
        ("tools/call", r#"{"arguments":{}}"#, ""),
        ("tools/call", r#"{"name":"mcp_f_echo","Name":"other"}"#, "mcp_f_echo"),
        ("tools/call", r#"{"name":"mcp_f_echo","arguments":{"a":1,"a":2}}"#, "mcp_f_echo"),
        ("tools/call", "[]", ""),
        ("prompts/get", r#"{"name":7}"#, ""),
        ("resources/read", "{}", ""),
        ("resources/subscribe", "{}", ""),
        ("completion/complete", r#"{"ref":{"type":"ref/prompt","name":"a","uri":"b:"}}"#, ""),
    ] {
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        assert!(client.send_raw(&json!({}), body).await.next().await["error"].is_object(), "{params}");
        expected.push(json!({ "method": method, "tool": subject, "code": "malformed" }));
    }
    let call = modern.envelope("tools/call", json!({ "name": "mcp_f_echo" }));
    modern.clone().header("mcp-name", "other").send(&call).await.next().await;
    modern.request_once("tools/call", json!({ "name": "mcp_f_echo", "requestState": "made up" })).await;
    for body in [r#"{"name":"mcp_f_echo","name":"mcp_f_echo"}"#, r#"{"name":"mcp_f_echo","arguments":[]}"#, "{"] {
        Reply::to(mews.rest_as(AGENT).request(Method::POST, CALL_ROUTE).body(body)).await.expect(400);
    }
    expected.extend(vec![json!({ "method": "tools/call", "tool": "mcp_f_echo", "code": "malformed" }); 4]);
    expected.push(json!({ "method": "(unreadable)", "code": "malformed" }));
    expected.reverse();
    assert_like(&operator.audited("").await.into(), expected.into());
    assert_eq!(received(&mews, "tool:echo").await, 0);
}

#[tokio::test]
async fn monitor_records_whatever_enforce_would_do() {
    let mut mews = Mews::default();
    let (project, file) = (mews.folder("hidden-project"), mews.write("work/hidden.txt", "needle"));
    let per_project = allowed(fixture(&[]), json!({ "isolation": "project" }));
    mews.configure(json!({ "mcp_servers": { "f": fixture(&[]), "p": per_project } }));
    mews.launch().await;
    let operator = mews.operator();
    let settings = json!({ "rules": [{ "when": "hidden", "then": "deny" }] });
    upload_test_policy(&operator, json!({ "mode": "monitor", "settings": settings })).await;
    mews.server_is("f", "connected").await;

    let turn = async |folder: &str| {
        operator.begin_turn(json!({ "agent": AGENT, "attended": true, "folders": [folder] })).await
    };
    assert!(
        text_of(&turn(&mews.folder("work")).await.call("grep", json!({ "pattern": "needle" })).await)
            .contains("needle")
    );
    assert_eq!(outcome_of(&turn(&project).await.call("mcp_p_echo", json!({})).await), "ran");
    let client =
        mews.client_as(AGENT, LEGACY).answering(move |_| json!({ "roots": [{ "uri": format!("file://{project}") }] }));
    let mut client = client.connect().await;
    client.url += "/servers/f";
    assert!(text_of(&client.call("roots", json!({})).await).contains("hidden-project"));
    client.request("resources/read", json!({ "uri": format!("file://{file}") })).await;

    let row = json!({ "monitored": [{ "policy": "probe", "verdict": "deny", "code": "test_refusal" }] });
    assert_like(&operator.audited("").await.into(), vec![row; 4].into());
    mews.logged("the monitored plugin `probe` would refuse a request").await;
}

#[tokio::test]
async fn a_rule_can_be_tried_on_requests_by_replay_and_by_cases() {
    let mews = with_agents(json!({})).await;
    let client = mews.client(LEGACY).await;
    client.result("resources/read", json!({ "uri": TEXT })).await;
    client.result("prompts/get", json!({ "name": PROMPT })).await;
    let settings = json!({ "rules": [{ "action": "deny", "tool": [format!("mcp_f_{TEXT}"), "test_simple_prompt"] }] });
    let replay = mews.operator().post("/api/v1/plugins/gate/replay", json!({ "settings": settings })).await.expect(200);
    let denied = [TEXT, PROMPT].map(|tool| json!({ "tool": tool, "from": "allow", "to": "deny" }));
    assert_like(&replay, json!({ "replayed": 2, "changes": denied }));

    let case = |server, verdict| {
        let request = json!({ "method": "resources/read", "name": TEXT, "server": server });
        json!({ "name": server, "request": request, "expect": { "verdict": verdict } })
    };
    let cases = mews.write(
        "cases.yaml",
        json!({ "settings": settings, "cases": [case("f", "deny"), case("g", "allow")] }).to_string(),
    );
    mews.cli(&["plugin", "test", repository("policies/gate.wasm").to_str().unwrap(), &cases]).await.success();
}
