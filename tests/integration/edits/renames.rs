use super::*;

const AUTONOMY: &str = "/api/v1/plugins/autonomy";

async fn change(operator: &Rest, server: &str, keys: Value) -> Reply {
    operator.put(&format!("{SERVERS}/{server}"), keys).await
}

async fn agent(operator: &Rest, name: &str) -> Value {
    operator.get(&format!("{AGENTS}/{name}")).await.expect(200)["agent"].take()
}

async fn settings(operator: &Rest, path: &str) -> Value {
    operator.get(path).await.expect(200)["plugin"]["settings"].take()
}

#[tokio::test]
async fn lists_permissions_and_rules_follow_a_rename() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "old", json!({})).await;
    add_server(&operator, "old_2", json!({})).await;
    let keys =
        json!({"attended": true, "tools": ["mcp_old_*", "mcp_old_2_*"], "permissions": {"mcp_old_echo": "never"}});
    add_agent(&operator, "a", keys).await;
    let rules = |server: Value, tool: &str| {
        json!({"rules": [{"action": "deny", "agent": AGENT, "server": server, "tool": "echo"},
            {"action": "deny", "agent": AGENT, "tool": tool}]})
    };
    operator.put(GATE, json!({"settings": rules(json!("ol*"), "mcp_old_count")})).await.expect(200);
    let watching = json!({"watched": ["old", "old_2"], "key": "old"}).to_string();
    mews.cli(&["plugin", "add", &test_policy(), "--settings", &watching, "--yes"]).await.success();

    assert_eq!(change(&operator, "old", json!({"name": "new"})).await.expect(200)["warnings"], json!([]));
    let expected =
        json!({"tools": ["mcp_new_*", "mcp_old_2_*"], "permissions": {"mcp_new_echo": "never", "mcp_old_echo": null}});
    assert_like(&agent(&operator, "a").await, expected);
    assert_eq!(settings(&operator, GATE).await, rules(json!(["ol*", "new"]), "mcp_new_count"));
    assert_eq!(
        settings(&operator, "/api/v1/plugins/test-policy").await,
        json!({"watched": ["new", "old_2"], "key": "old"})
    );
    for (agent, tool, expected) in [
        ("a", "mcp_new_echo", "denied"),
        ("a", "mcp_new_count", "ran"),
        ("a", "mcp_old_2_echo", "ran"),
        (AGENT, "mcp_new_echo", "denied"),
        (AGENT, "mcp_new_count", "denied"),
        (AGENT, "mcp_old_2_count", "ran"),
    ] {
        assert_eq!(outcome(&mews, agent, tool).await, expected, "{agent} calls {tool}");
    }
    let rows = operator.rows("/api/v1/changes?limit=4", "changes").await;
    assert_eq!(rows.iter().map(|row| &row["subject"]).collect::<Vec<_>>(), ["new", "test-policy", "gate", "a"]);
}

#[tokio::test]
async fn a_deleted_name_leaves_nothing_to_inherit_and_widens_nothing() {
    let mews = Mews::start(json!({"approvals": {"hold": "0s"}})).await;
    let operator = mews.operator();
    add_server(&operator, "f", json!({})).await;
    add_server(&operator, "g", json!({})).await;
    add_agent(&operator, "a", json!({"tools": ["mcp_f_*"], "permissions": {"mcp_f_echo": "always"}})).await;
    add_agent(&operator, "b", json!({})).await;
    let rules = json!([{"action": "allow", "agent": "b"}, {"action": "allow", "server": ["f"]}, {"action": "deny", "server": ["f", "g"]}]);
    operator.put(GATE, json!({"settings": {"rules": rules}})).await.expect(200);
    let ladder = json!({"agents": {"a": {"mail": "approve"}, "b": {"write": "auto"}}});
    operator.put(AUTONOMY, json!({"settings": ladder})).await.expect(200);

    operator.delete(&format!("{SERVERS}/f")).await.expect(200);
    operator.delete(&format!("{AGENTS}/b")).await.expect(200);
    add_server(&operator, "f", json!({})).await;
    add_agent(&operator, "b", json!({})).await;
    assert_like(&agent(&operator, "a").await, json!({"tools": ["mcp_(deleted)"], "permissions": {"mcp_f_echo": null}}));
    assert_eq!(mews.rest_as("a").get("/api/v1/mcp/tools/list").await.expect(200)["tools"], json!([]));
    assert_eq!(settings(&operator, AUTONOMY).await, json!({"agents": {"a": {"mail": "approve"}}}));
    let rules = json!([{"action": "allow", "agent": "(deleted)"}, {"action": "allow", "server": ["(deleted)"]},
        {"action": "deny", "server": ["g"]}]);
    assert_eq!(settings(&operator, GATE).await["rules"], rules);
    assert_eq!(outcome(&mews, "b", "mcp_g_echo").await, "denied");
}

#[tokio::test]
async fn a_new_agent_is_not_trusted_as_one_that_left_the_config_file_was() {
    let mews = Mews::start(json!({"agents": {"gone": {}}})).await;
    let operator = mews.operator();
    let auto = json!({"write": "auto"});
    operator.put(AUTONOMY, json!({"settings": {"agents": {"gone": auto, "planned": auto}}})).await.expect(200);
    let rules = json!([{"action": "deny", "agent": "gone", "tool": "x"}, {"action": "allow", "agent": "gone"}]);
    operator.put(GATE, json!({"settings": {"rules": rules}})).await.expect(200);
    mews.configure(json!({}));
    until("the row", async || operator.get("/api/v1/changes").await.text.contains("agent.delete")).await;

    add_agent(&operator, "gone", json!({})).await;
    add_agent(&operator, "planned", json!({})).await;
    assert_eq!(settings(&operator, AUTONOMY).await, json!({"agents": {"planned": auto}}));
    assert_like(&settings(&operator, GATE).await["rules"], json!([{"agent": "gone"}, {"agent": "(deleted)"}]));
}

#[tokio::test]
async fn disconnecting_a_client_spares_a_later_agent_of_its_name() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    mews.write("home/.cursor/mcp.json", "{}");
    mews.cli(&["connect", "cursor", "--yes"]).await.success();
    operator.delete(&format!("{AGENTS}/cursor")).await.expect(200);
    add_agent(&operator, "cursor", json!({})).await;
    mews.cli(&["disconnect", "cursor", "--yes"]).await.success();
    assert_eq!(agent(&operator, "cursor").await["enabled"], true);
}

#[tokio::test]
async fn prompts_and_resources_follow_a_rename() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "old", json!({})).await;
    let prompt = operator.rows(&format!("{SERVERS}/old/prompts"), "prompts").await[0]["name"].take();
    let never = |server: &str| {
        let prompt = format!("mcp_{server}_{}", prompt.as_str().unwrap());
        json!({prompt: "never", format!("mcp_{server}_test://static-*"): "never"})
    };
    add_agent(&operator, "a", json!({"permissions": never("old")})).await;
    change(&operator, "old", json!({"name": "new"})).await.expect(200);
    assert_eq!(agent(&operator, "a").await["permissions"], never("new"));

    mews.configure(json!({"agents": {"b": {"permissions": {"mcp_new_test://static-text": "never"}}}}));
    mews.logged("reloaded").await;
    assert_eq!(change(&operator, "new", json!({"name": "newer"})).await.expect(409)["code"], "rules_would_lapse");
}

#[tokio::test]
async fn a_never_stays_with_its_tool_when_ids_change_hands() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "elder", json!({"prefix": false})).await;
    add_server(&operator, "younger", json!({"prefix": false})).await;
    let ids = async |server: &str| {
        let tools = operator.rows(&format!("{SERVERS}/{server}/tools"), "tools").await;
        ["echo", "count"]
            .map(|name| tools.iter().find(|tool| tool["name"] == name).unwrap()["id"].as_str().unwrap().to_owned())
    };
    let [_, displaced] = ids("younger").await;
    add_agent(&operator, "a", json!({"attended": true, "permissions": {"echo": "never", displaced: "never"}})).await;
    let outcomes = async |server: &str| {
        let [echo, count] = ids(server).await;
        [outcome(&mews, "a", &echo).await, outcome(&mews, "a", &count).await]
    };

    change(&operator, "elder", json!({"name": "first"})).await.expect(200);
    assert_eq!(ids("first").await, ["echo", "count"]);
    for keys in [json!({"name": "second"}), json!({"prefix": true}), json!({"prefix": false})] {
        let server = if keys["name"].is_string() { "younger" } else { "first" };
        change(&operator, server, keys.clone()).await.expect(200);
        assert_eq!(
            [outcomes("first").await, outcomes("second").await],
            [["denied", "ran"], ["ran", "denied"]],
            "{keys}"
        );
    }
    operator.delete(&format!("{SERVERS}/first")).await.expect(200);
    assert_eq!(outcomes("second").await, ["ran", "denied"]);
}

#[tokio::test]
async fn the_config_file_is_reported_and_its_prohibitions_stop_a_rename() {
    let config = |never: Value, denied: Value| {
        let rules = json!([{"action": "deny", "server": denied, "tool": "count"}, {"action": "allow", "agent": "b"}]);
        json!({"agents": {"a": {"attended": true, "tools": ["mcp_*"], "permissions": never}, "c": {"tools": ["mcp_old_*"]}},
            "plugins": {"gate": {"settings": {"rules": rules}}}})
    };
    let mews = Mews::start(config(json!({"mcp_old_echo": "never"}), json!("old"))).await;
    let operator = mews.operator();
    // Not even its tools are known.
    add_server(&operator, "old", json!({"enabled": false})).await;
    let rename = json!({"name": "new", "enabled": true});
    let places = json!({"$contains": "agents.a, plugins.gate.settings.rules.0.server."});
    assert_like(
        &change(&operator, "old", rename.clone()).await.expect(409),
        json!({"code": "rules_would_lapse", "error": places}),
    );
    assert_like(&json!(mews.servers().await), json!([{"name": "old", "status": "disabled"}]));

    mews.configure(config(json!({"mcp_old_echo": "never", "mcp_new_echo": "never"}), json!(["old", "new"])));
    mews.logged("reloaded").await;
    let warnings = change(&operator, "old", rename).await.expect(200)["warnings"].take();
    let places = ["agents.a.permissions", "agents.c.tools", "plugins.gate.settings.rules.0.server"];
    assert_like(&warnings, json!(places.map(|place| json!({"$contains": place}))));
    assert_eq!([outcome(&mews, "a", "mcp_new_echo").await, outcome(&mews, "a", "mcp_new_count").await], ["denied"; 2]);

    add_agent(&operator, "b", json!({})).await;
    for (words, place) in
        [(&["agent", "remove", "b", "--yes"][..], "rules.1.agent"), (&["remove", "new", "--yes"], "rules.0.server")]
    {
        let removed = mews.cli(words).await;
        assert!(removed.status.success() && removed.stderr.contains(place), "{removed:?}");
    }
}

#[tokio::test]
async fn a_rename_cannot_slip_a_server_past_a_deny_rule() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "db", json!({"enabled": false})).await;
    let rules = json!([{"action": "allow", "server": "dev-*"}, {"action": "deny", "tool": "echo"}]);
    operator.put(GATE, json!({"settings": {"rules": rules}})).await.expect(200);
    assert_eq!(change(&operator, "db", json!({"name": "dev-db"})).await.expect(409)["code"], "rules_would_lapse");
}

#[tokio::test]
async fn no_replica_serves_a_renamed_server_without_its_rules() {
    let [first, second] = replicas::<2>(json!({})).await;
    let operator = first.operator();
    add_server(&operator, "s0", json!({})).await;
    add_agent(&operator, "a", json!({"attended": true, "permissions": {"mcp_s0_echo": "never"}})).await;
    let rules = json!([{"action": "deny", "server": "s0", "tool": "count"}]);
    operator.put(GATE, json!({"settings": {"rules": rules}})).await.expect(200);
    let (caller, path) = (second.rest_as("a"), format!("{SERVERS}/s4"));
    until("the rule to arrive", async || second.operator().get(GATE).await.text.contains("s0")).await;
    let renames = async {
        for n in 0..4 {
            change(&operator, &format!("s{n}"), json!({"name": format!("s{}", n + 1)})).await.expect(200);
        }
    };
    let calls = until("the last name", async || {
        for tool in (0..5).flat_map(|n| [format!("mcp_s{n}_echo"), format!("mcp_s{n}_count")]) {
            let reply = caller.post(CALL_ROUTE, json!({"name": tool})).await;
            assert!(reply.status != 200 || outcome_of(&reply.json) != "ran", "{tool} ran");
        }
        second.operator().get(&path).await.json["server"]["status"] == "connected"
    });
    tokio::join!(renames, calls);
    assert_eq!(outcome(&second, "a", "mcp_s4_count").await, "denied");
}
