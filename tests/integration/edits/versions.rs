use futures_util::future::join_all;
use reqwest::Method;

use super::*;

async fn etag(operator: &Rest, path: &str) -> String {
    operator.get(path).await.headers["etag"].to_str().unwrap().to_owned()
}

async fn edit(operator: &Rest, method: Method, path: &str, etag: &str, body: &Value) -> Reply {
    Reply::to(operator.request(method, path).header("if-match", etag).json(body)).await
}

fn denying(tool: &str) -> Value {
    json!({"settings": {"rules": [{"action": "deny", "tool": tool}]}})
}

#[tokio::test]
async fn a_stale_edit_is_refused_and_changes_nothing() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    add_server(&operator, "f", json!({"env": {"KEY": "first"}})).await;
    add_agent(&operator, "a", json!({})).await;
    for (path, first, second) in [
        ("/api/v1/mcp/servers/f", json!({"env": {"KEY": "second"}}), json!({"env": {"KEY": "third"}})),
        ("/api/v1/agents/a", json!({"tools": ["mcp_f_echo"]}), json!({"tools": []})),
        (GATE, denying("echo"), denying("count")),
        ("/api/v1/plugins/autonomy", json!({"mode": "monitor"}), json!({"mode": "off"})),
        ("/api/v1/media/providers/fal", json!({"dailyCap": 1}), json!({"dailyCap": null})),
    ] {
        let read = etag(&operator, path).await;
        let saved = edit(&operator, Method::PUT, path, &read, &first).await;
        let current = saved.headers["etag"].to_str().unwrap().to_owned();
        assert_eq!(
            saved.expect(200).as_object().unwrap()[path.split('/').rev().nth(1).unwrap().trim_end_matches('s')]["etag"],
            current
        );

        assert_eq!(edit(&operator, Method::PUT, path, &read, &second).await.expect(412)["code"], "edit_conflict");
        if !path.contains("media") {
            edit(&operator, Method::DELETE, path, &read, &json!({})).await.expect(412);
        }
        assert_eq!(etag(&operator, path).await, current, "{path}");
        operator.put(path, second).await.expect(200);
        assert_ne!(etag(&operator, path).await, current, "{path}");
    }
}

#[tokio::test]
async fn no_edit_undoes_a_never_or_a_revocation_that_it_has_not_seen() {
    let mews = Mews::start(json!({})).await;
    let (operator, agent, echo) = (mews.operator(), "/api/v1/agents/a", "/api/v1/agents/a/tools/mcp_f_echo");
    add_server(&operator, "f", json!({})).await;
    add_agent(&operator, "a", json!({})).await;
    let (read, tools) =
        (etag(&operator, agent).await, operator.rows(&format!("{agent}/tools?server=f"), "tools").await);
    let tag_of = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap()["etag"].as_str().unwrap();
    operator.put(echo, json!({"permission": "never"})).await.expect(200);

    let ask = json!({"permission": "ask"});
    edit(&operator, Method::PUT, echo, tag_of("echo"), &ask).await.expect(412);
    edit(&operator, Method::PUT, agent, &read, &json!({"permissions": {"mcp_f_echo": "always"}})).await.expect(412);
    edit(&operator, Method::PUT, &format!("{agent}/tools/mcp_f_count"), tag_of("count"), &ask).await.expect(200);
    mews.cli(&["agent", "permit", "a", "mcp_f_*", "always"]).await.success();
    assert_eq!([outcome(&mews, "a", "mcp_f_echo").await, outcome(&mews, "a", "mcp_f_count").await], ["denied", "ran"]);

    let read = etag(&operator, agent).await;
    operator.put(agent, json!({"enabled": false})).await.expect(200);
    edit(&operator, Method::POST, &format!("{agent}/token"), &read, &json!({})).await.expect(412);
}

#[tokio::test]
async fn saving_the_right_guess_of_a_secret_does_not_bring_its_version_back() {
    let mews = Mews::start(json!({})).await;
    let (operator, path) = (mews.operator(), "/api/v1/mcp/servers/f");
    add_server(&operator, "f", json!({"env": {"PIN": "1234"}, "enabled": false})).await;
    let read = etag(&operator, path).await;
    operator.put(path, json!({"env": {"PIN": "1234"}})).await.expect(200);
    assert_ne!(etag(&operator, path).await, read);
}

#[tokio::test]
async fn of_edits_that_race_on_two_replicas_one_is_saved() {
    let both = replicas::<2>(json!({})).await;
    let operators = both.each_ref().map(Mews::operator);
    add_server(&operators[0], "f", json!({"enabled": false})).await;
    add_agent(&operators[0], "a", json!({})).await;
    type Body = fn(&str) -> Value;
    let edits: [(_, Body); 3] = [
        ("/api/v1/mcp/servers/f", |word| json!({"args": [word]})),
        ("/api/v1/agents/a", |word| json!({"tools": [word]})),
        (GATE, denying),
    ];
    for (path, body) in edits {
        let read = etag(&operators[0], path).await;
        let attempt = async |n: usize| edit(&operators[n % 2], Method::PUT, path, &read, &body(&format!("w{n}"))).await;
        let statuses: Vec<_> = join_all((0..6).map(attempt)).await.iter().map(|reply| reply.status).collect();
        assert_eq!(statuses.iter().filter(|status| **status == 412).count(), 5, "{path}: {statuses:?}");
        let winner = format!("\"w{}\"", statuses.iter().position(|status| *status == 200).unwrap());
        for operator in &operators {
            until("the edit to arrive", async || operator.get(path).await.text.contains(&winner)).await;
        }
    }
}

#[tokio::test]
async fn commands_that_overlap_lose_nothing_that_they_report_as_saved() {
    let mews = Mews::start(json!({})).await;
    add_agent(&mews.operator(), "a", json!({"tools": ["first"]})).await;
    let tools: Vec<_> = (0..8).map(|n| format!("tool{n}")).collect();
    let add = async |tool: &String| mews.cli(&["agent", "edit", "a", "--add-tools", tool]).await;
    let finished = join_all(tools.iter().map(add)).await;
    let saved = mews.operator().get("/api/v1/agents/a").await.text;
    for (tool, finished) in tools.iter().zip(finished) {
        assert_eq!(saved.contains(tool), finished.status.success(), "{tool}: {saved}");
        assert!(finished.status.success() || finished.stderr.contains("run the command again"), "{finished:?}");
    }
}
