use super::*;

#[tokio::test]
async fn each_change_is_recorded_with_before_and_after_less_secrets() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "f", json!({"env": {"NOTE": "first-hidden-value"}})).await;
    let change = json!({"permission": "ask", "env": {"NOTE": "other-hidden-value"}});
    operator.put("/api/v1/mcp/servers/f", change).await.expect(200);
    add_agent(&operator, "a", json!({"tools": ["mcp_f_echo"]})).await;
    operator.put("/api/v1/agents/a", json!({"tools": ["mcp_f_echo", "mcp_f_count"]})).await.expect(200);
    operator.put("/api/v1/agents/a/tools/mcp_f_echo", json!({"permission": "never"})).await.expect(200);
    let token = operator.post("/api/v1/agents/a/token", json!({})).await.expect(200)["token"].take();
    operator.put(GATE, json!({"settings": {"rules": [{"action": "deny", "tool": "count"}]}})).await.expect(200);
    operator.put(GATE, json!({"settings": {"rules": []}})).await.expect(200);
    operator.delete("/api/v1/agents/a").await.expect(200);
    operator.delete("/api/v1/mcp/servers/f").await.expect(200);

    let record = operator.get("/api/v1/changes").await;
    let rule = json!({"action": "deny", "tool": "count"});
    let details = [
        json!({"before": {"name": "f", "command": "node", "env": {"NOTE": "***"}}, "after": null}),
        json!({"before": {"token": "***", "grants": {"f": {"echo": "never"}}}, "after": null}),
        json!({"before": {"settings": {"rules": [rule]}}, "after": {"settings": {"rules": []}}}),
        json!({"after": {"settings": {"rules": [rule]}}}),
        json!({"before": {"token": "***"}, "after": {"token": "***"}}),
        json!({"before": {"mcp_f_echo": "ask"}, "after": {"mcp_f_echo": "never"}}),
        json!({"before": {"tools": ["mcp_f_echo"]}, "after": {"tools": ["mcp_f_echo", "mcp_f_count"]}}),
        json!({"before": null, "after": {"tools": ["mcp_f_echo"], "token": "***"}}),
        json!({"before": {"permission": "always"}, "after": {"permission": "ask", "env": {"NOTE": "***"}}}),
        json!({"before": null, "after": {"name": "f", "type": "stdio"}}),
    ];
    assert_like(&record.json["changes"], json!(details.map(|detail| json!({"detail": detail}))));
    for secret in ["hidden-value", &token_of("a"), token.as_str().unwrap()] {
        assert!(!record.text.contains(secret), "{}", record.text);
    }
    let listed = mews.cli(&["activity", "--changes"]).await;
    for line in
        [r#"permission: "always" → "ask""#, r#"+ tools[1]: "mcp_f_count""#, &format!("- settings.rules[0]: {rule}")]
    {
        assert!(listed.success().contains(line), "{line}: {listed:?}");
    }
}
