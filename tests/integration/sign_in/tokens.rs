//! Refreshing tokens, losing them, and keeping them secret.

use futures_util::future::join_all;

use super::*;

pub async fn hundred_calls(mews: &Mews, agent: &str) {
    let caller = mews.rest_as(agent);
    let calls = (0..100).map(|number| caller.call("mcp_crm_echo", json!({ "text": number.to_string() })));
    for (number, result) in join_all(calls).await.iter().enumerate() {
        assert_eq!(text_of(result), number.to_string());
    }
}

#[tokio::test]
async fn a_hundred_calls_share_one_refresh() {
    for revision in ERAS {
        let site = Site(Remote::protected(&["--revision", revision]).await);
        let mut mews = site.mews(json!({})).await;
        site.control(json!({ "lifetime": 2 })).await;
        site.sign_in(&mews).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        hundred_calls(&mews, AGENT).await;
        assert_eq!(site.seen("refreshes").await, 1, "when its time is up");

        // The provider would end the sign-in if the first refresh token came again.
        mews.kill().await;
        mews.launch().await;
        user_of(&mews, AGENT).await;
        site.control(json!({ "expire": true })).await;
        hundred_calls(&mews, AGENT).await;
        assert_eq!(site.seen("refreshes").await, 2, "when the server refuses it");
    }
}

#[tokio::test]
async fn two_replicas_refresh_a_rotating_token_once() {
    let site = Site::new().await;
    let database = Postgres::shared().database();
    let mut replicas = [(); 2].map(|()| Mews::replica(&database, site.config(json!({}))));
    join_all(replicas.iter_mut().map(Mews::launch)).await;
    let [one, other] = &replicas;
    one.server_is("crm", "awaiting_sign_in").await;

    let back = site.agree(&start(one, json!({})).await, "ada").await;
    assert_eq!(landing(&back.replace(&one.url, &other.url)).await, "/mcp-settings?signedIn=crm");
    for refreshes in 1..=2 {
        for mews in &replicas {
            mews.server_is("crm", "connected").await;
            assert_eq!(user_of(mews, AGENT).await, "ada");
        }
        site.control(json!({ "expire": true })).await;
        tokio::join!(hundred_calls(one, AGENT), hundred_calls(other, AGENT));
        assert_eq!(site.seen("refreshes").await, refreshes);
    }

    one.rest_as(AGENT).call("mcp_crm_count", json!({})).await;
    assert_eq!(parameter(&start(other, json!({})).await, "scope"), "offline_access read write");
    one.operator().delete(&format!("{SERVER}/oauth")).await.expect(200);
    other.server_is("crm", "awaiting_sign_in").await;
}

#[tokio::test]
async fn a_revoked_sign_in_shows_as_awaited_and_is_tried_once() {
    let site = Site::new().await;
    let mut mews = site.mews(json!({})).await;
    site.sign_in(&mews).await;
    site.control(json!({ "revoke": true })).await;
    let caller = mews.rest_as(AGENT);
    for refused in join_all((0..20).map(|_| caller.call("mcp_crm_echo", json!({})))).await {
        assert!(text_of(&refused).contains("`mews login crm`"), "{refused}");
    }
    let awaited = json!({ "authType": "oauth", "errorCode": "sign_in_required", "signIns": [{ "signedIn": false }] });
    assert_like(&mews.server_is("crm", "awaiting_sign_in").await, awaited.clone());
    mews.restart().await;
    assert_like(&mews.server_is("crm", "awaiting_sign_in").await, awaited);
    assert_eq!(site.seen("refreshes").await, 1);

    site.sign_in(&mews).await;
    assert_eq!(user_of(&mews, AGENT).await, "ada");
}

#[tokio::test]
async fn an_outage_at_the_provider_or_the_server_keeps_the_sign_in() {
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    site.sign_in(&mews).await;
    let echo = async || mews.rest_as(AGENT).call("mcp_crm_echo", json!({ "text": "back" })).await;

    site.control(json!({ "expire": true, "outage": true })).await;
    let failed = echo().await;
    assert!(
        text_of(&failed).contains("could not be refreshed: the authorization server answered HTTP 503"),
        "{failed}"
    );
    site.control(json!({ "outage": false })).await;
    until("a call to work", async || text_of(&echo().await) == "back").await;

    site.control(json!({ "refuseAll": true })).await;
    for _ in 0..4 {
        assert!(text_of(&echo().await).contains("HTTP 401"));
    }
    assert_eq!(site.seen("refreshes").await, 2, "new tokens are not fetched for ever");
    site.control(json!({ "refuseAll": false })).await;
    until("a call to work", async || text_of(&echo().await) == "back").await;
}

#[tokio::test]
async fn a_caller_that_leaves_does_not_lose_the_rotated_token() {
    let site = Site(Remote::protected(&["--revision", MODERN]).await);
    let mews = site.mews(json!({})).await;
    site.sign_in(&mews).await;
    let client = mews.client(MODERN).await;
    site.control(json!({ "expire": true })).await;
    tokio::select! {
        _ = client.call("mcp_crm_echo", json!({})) => {}
        () = until("the refresh", async || site.seen("refreshes").await == 1) => {}
    }
    assert_eq!(user_of(&mews, AGENT).await, "ada");
    assert_eq!(site.seen("refreshes").await, 1);
}

#[tokio::test]
async fn no_answer_log_line_or_file_holds_a_token() {
    let site = Site::new().await;
    let mut mews = site.mews(json!({})).await;
    let back = site.agree(&start(&mews, json!({})).await, "ada").await;
    landing(&back).await;
    site.control(json!({ "expire": true })).await;

    // The first of these is answered with a token that did not exist when it began.
    let agent = mews.rest_as(AGENT);
    let shown = agent.call("mcp_crm_request", json!({})).await;
    assert_eq!(json_of(&shown)["headers"]["authorization"], "Bearer [REDACTED_BY_MEWS]");
    let mut secrets: Vec<String> = serde_json::from_value(site.seen("tokens").await).unwrap();
    let spent = secrets.remove(1);
    let quoted = agent.call("mcp_crm_echo", json!({ "text": secrets.join(" ") })).await;
    assert_eq!(text_of(&quoted), ["[REDACTED_BY_MEWS]"; 3].join(" "));
    secrets.extend([spent, parameter(&back.parse().unwrap(), "code")]);

    let shown = mews.walk_routes(&["crm"]).await.into_iter().chain(mews.walk_pages(&["crm"]).await);
    let mut seen = Vec::from_iter(shown.map(|(address, _, text)| (address, text)));
    mews.stop().await;
    seen.push(("the log".into(), mews.output()));
    seen.extend(
        files_under(&mews.path("data")).into_iter().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into())),
    );
    for (place, text) in seen {
        assert!(!secrets.iter().any(|secret| text.contains(secret)), "{place} holds a token");
    }
}

#[tokio::test]
async fn a_sign_in_follows_a_new_name_but_not_a_new_url() {
    let (site, other) = (Site::new().await, Remote::fixture(&[]).await);
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    let added = operator.post("/api/v1/mcp/servers", allowed(site.0.entry(), json!({ "name": "crm" }))).await;
    assert_eq!(added.expect(201)["server"]["status"], "awaiting_sign_in");
    site.sign_in(&mews).await;

    let renamed = operator.put(SERVER, json!({ "name": "sales" })).await.expect(200);
    assert_like(&renamed["server"], json!({ "status": "connected", "signIns": [{ "signedIn": true }] }));
    let moved = operator.put("/api/v1/mcp/servers/sales", json!({ "name": "crm", "url": other.url })).await.expect(200);
    assert_like(&moved["server"], json!({ "status": "connected", "authType": "none", "signIns": [] }));
    let request = json_of(&mews.rest_as(AGENT).call("mcp_crm_request", json!({})).await);
    assert_like(&request["headers"], json!({ "authorization": null }));
}

#[tokio::test]
async fn what_leaves_the_config_file_has_its_tokens_revoked() {
    let site = Site::new().await;
    let mut config = site.config(json!({ "oauth": { "per_agent": true } }));
    config["agents"] = json!({ "leaving": {}, "staying": {} });
    let mut mews = super::awaiting(config.clone()).await;
    site.sign_in_as(&mews, json!({ "agent": "leaving" }), "ada").await;
    site.sign_in_as(&mews, json!({ "agent": "staying" }), "grace").await;

    config["agents"] = json!({ "staying": {} });
    mews.configure(config.clone());
    until("a revocation", async || site.seen("revocations").await == 1).await;
    assert_eq!(user_of(&mews, "staying").await, "grace");

    mews.stop().await;
    mews.configure(json!({ "agents": config["agents"] }));
    mews.launch().await;
    until("another", async || site.seen("revocations").await == 2).await;
    mews.configure(config);
    assert_like(&mews.server_is("crm", "awaiting_sign_in").await, json!({ "signIns": [{ "signedIn": false }] }));
}
