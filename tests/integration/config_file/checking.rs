//! `mews check`, and what `doctor` and `/readyz` make of a file's faults.

use serde_json::{Value, json};

use crate::harness::*;

fn gate(rules: Value) -> Value {
    json!({ "gate": { "settings": { "rules": rules } } })
}

/// Whether it passed, and what it printed.
async fn check(mews: &Mews, config: Value, flags: &[&str]) -> (bool, String) {
    let file = mews.write("ci/mews.yaml", config.to_string());
    let finished = mews.cli(&[&["check", &file], flags].concat()).await;
    assert!(matches!(finished.status.code(), Some(0 | 1)) && finished.stderr.is_empty(), "{finished:?}");
    (finished.status.success(), finished.stdout)
}

fn component(name: &str) -> String {
    repository(&format!("tests/components/test-{name}.wasm")).display().to_string()
}

#[tokio::test]
async fn check_finds_each_fault_with_no_mews_and_no_data_folder() {
    let mut mews = Mews::default();
    mews.env("ACTION", "hush-hush-hush");
    mews.write("ci/empty.json", "");
    let server = |server: Value| json!({ "mcp_servers": { "s": server } });
    let token = json!({ "token": "the-same-token-twice" });
    for (config, expected) in [
        (
            json!({ "plugins": gate(json!([{ "action": "aks", "tool": "x" }])) }),
            "plugins.gate: it refused its settings",
        ),
        (json!({ "plugins": gate(json!([{ "action": "${ACTION}", "tool": "x" }])) }), "[REDACTED_BY_MEWS]"),
        (json!({ "plugins": { "gaet": {} } }), "plugins.gaet: there is no component of this name"),
        (json!({ "plugins": { "gate": { "mode": "off" } } }), "every call is refused"),
        (json!({ "agnets": {} }), "did you mean `agents`"),
        (json!({ "agents": { "a": token, "b": token } }), "agents.b.token"),
        (json!({ "catalog": { "sources": ["empty.json"] } }), "empty.json"),
        (server(json!({ "url": "ftp://a" })), "mcp_servers.s: `url`"),
        (server(json!({ "command": "npx", "args": ["@modelcontextprotocol/server-memory"] })), "mcp_servers.s: "),
        (server(json!({ "component": "tiem" })), "mcp_servers.s.component: there is no component"),
        (server(json!({ "component": component("policy") })), "where a server belongs"),
    ] {
        let (passed, said) = check(&mews, config, &[]).await;
        assert!(!passed && said.contains(expected) && said.contains("1 error,") && !said.contains("hush"), "{said}");
    }

    let guard = |rules: Value| json!({ "plugins": { "guard": { "settings": { "rules": rules } } } });
    let given = format!("--plugin=guard={}", component("policy"));
    assert!(check(&mews, guard(json!([])), &[&given]).await.0);
    assert!(check(&mews, guard(json!(1)), &[&given]).await.1.contains("plugins.guard: it refused its settings"));

    let servers = json!({ "files": fixture(&[]), "crm": { "url": "https://crm.example", "api_key": "${NOT_IN_CI}" }, "time": { "component": "time" } });
    let agents = json!({ "a": { "tools": ["mcp_files_*", "mcp_flies_*", "memory_*"] } });
    let rules = gate(json!([{ "action": "deny", "server": ["crm", "cmr"], "agent": "a", "tool": "whatever" }]));
    let (passed, said) =
        check(&mews, json!({ "mcp_servers": servers, "agents": agents, "plugins": rules }), &["--json"]).await;
    let warnings = ["NOT_IN_CI", "agents.a.tools: “mcp_flies_*”", "rules.0.server: “cmr”"]
        .map(|text| json!({ "$contains": text }));
    assert_like(&serde_json::from_str(&said).unwrap(), json!({ "ok": passed, "errors": [], "warnings": warnings }));
    assert!(passed && !mews.path("data").exists());
}

#[tokio::test]
async fn doctor_and_readiness_fail_while_no_call_can_run() {
    for plugins in [gate(json!([{ "action": "aks", "tool": "x" }])), json!({ "gaet": {} })] {
        let mut mews = Mews::default();
        mews.configure(json!({ "plugins": plugins }));
        assert!(mews.cli(&["doctor"]).await.stdout.contains("FAIL  config: plugins."));
        mews.launch().await;
        assert_eq!(mews.anonymous().get("/readyz").await.expect(503)["reason"], "policy");
        let doctor = mews.cli(&["doctor"]).await;
        assert!(!doctor.status.success() && doctor.stdout.contains("every call is refused"), "{doctor:?}");
        mews.configure(json!({}));
        until("Mews to be ready", async || mews.anonymous().get("/readyz").await.status == 200).await;
    }
}

#[tokio::test]
async fn a_name_that_matches_nothing_is_warned_of_also_after_a_rename() {
    let mut mews = Mews::default();
    let tools = ["mcp_f_echo", "mcp_f_ehco", "mcp_f_test_simple_prompt", "mcp_f_test://*", "mcp_corp_*", "memory_*"];
    mews.configure(json!({
        "mcp_servers": { "f": fixture(&[]) },
        "agents": { AGENT: { "tools": tools, "permissions": { "*_dleete": "never", "mcp_*_count": "ask" } } },
        "agent": { "tool_return_directly": ["mcp_g_echo"] },
        "plugins": gate(json!([{ "action": "deny", "server": ["corp", "firm"], "agent": "intern", "tool": ["echo", "ohce"] }])),
    }));
    mews.launch().await;
    let operator = mews.operator();
    operator.post("/api/v1/mcp/servers", allowed(fixture(&[]), json!({ "name": "corp" }))).await.expect(201);
    operator.post("/api/v1/agents", json!({ "name": "intern" })).await.expect(201);
    let unmatched = async || {
        mews.all_connected().await;
        let lines = operator.rows("/api/v1/status", "unmatched").await;
        let mut names: Vec<_> =
            lines.iter().map(|line| line.as_str().unwrap().split(['“', '”']).nth(1).unwrap()).collect();
        names.sort_unstable();
        names.join(" ")
    };
    assert_eq!(unmatched().await, "*_dleete firm mcp_f_ehco mcp_g_echo ohce");

    operator.put("/api/v1/mcp/servers/corp", json!({ "name": "firm" })).await.expect(200);
    operator.delete("/api/v1/agents/intern").await.expect(200);
    assert_eq!(unmatched().await, "*_dleete corp intern mcp_corp_* mcp_f_ehco mcp_g_echo ohce");
    let said = mews.cli(&["doctor"]).await;
    assert!(
        said.success().contains("warn  pattern: plugins.gate.settings.rules.0.server: “corp” matches no server"),
        "{said:?}"
    );
}
