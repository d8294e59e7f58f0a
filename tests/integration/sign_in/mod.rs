//! OAuth to servers, against `oidc-provider`. `tests/fixture/protected.mjs` lists what can be steered.

mod clients;
mod commands;
mod distrust;
mod tokens;

use reqwest::Url;
use serde_json::{Value, json};

use crate::harness::*;

const SERVER: &str = "/api/v1/mcp/servers/crm";
const START: &str = "/api/v1/mcp/servers/crm/oauth/start";
const FINISH: &str = "/api/v1/mcp/oauth/finish";

/// The server `crm`, and its authorization server.
pub struct Site(pub Remote);

impl Site {
    pub async fn new() -> Self {
        Self(Remote::protected(&[]).await)
    }

    fn origin(&self) -> String {
        Url::parse(&self.0.url).unwrap().origin().ascii_serialization()
    }

    async fn control(&self, orders: Value) -> Value {
        Rest::new(&self.origin(), None).post("/control", orders).await.expect(200)
    }

    async fn seen(&self, what: &str) -> Value {
        self.control(json!({})).await[what].take()
    }

    fn config(&self, keys: Value) -> Value {
        json!({ "mcp_servers": { "crm": allowed(self.0.entry(), keys) } })
    }

    /// A Mews whose `crm`, with these further keys, awaits a sign-in.
    async fn mews(&self, keys: Value) -> Mews {
        awaiting(self.config(keys)).await
    }

    /// Where the browser is sent once `user` has agreed on that page.
    pub async fn agree(&self, page: &Url, user: &str) -> String {
        self.control(json!({ "visit": page.as_str(), "user": user })).await["location"].as_str().unwrap().to_owned()
    }

    async fn sign_in_as(&self, mews: &Mews, holder: Value, user: &str) {
        let back = self.agree(&start(mews, holder).await, user).await;
        assert_eq!(landing(&back).await, "/mcp-settings?signedIn=crm", "{}", server(mews).await);
    }

    async fn sign_in(&self, mews: &Mews) {
        self.sign_in_as(mews, json!({}), "ada").await;
    }
}

async fn awaiting(config: Value) -> Mews {
    let mut mews = Mews::default();
    mews.configure(config);
    mews.env("MEWS_LOG", "warn,mews=trace,rmcp=trace").launch().await;
    mews.server_is("crm", "awaiting_sign_in").await;
    mews
}

async fn server(mews: &Mews) -> Value {
    mews.operator().get(SERVER).await.expect(200)["server"].take()
}

async fn start(mews: &Mews, holder: Value) -> Url {
    mews.operator().post(START, holder).await.expect(200)["url"].as_str().unwrap().parse().unwrap()
}

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(key, _)| key == name).unwrap_or_else(|| panic!("no {name} in {url}")).1.into()
}

/// Where the callback leads a browser, which has no credential.
pub async fn landing(callback: &str) -> String {
    let reply = Reply::to(http().get(callback)).await;
    assert_eq!(reply.status, 303, "{}", reply.text);
    reply.headers["location"].to_str().unwrap().to_owned()
}

/// Whom the server takes this agent for.
async fn user_of(mews: &Mews, agent: &str) -> Value {
    let result = mews.rest_as(agent).call("mcp_crm_request", json!({})).await;
    assert_eq!(outcome_of(&result), "ran", "{result}");
    json_of(&result)["headers"]["x-user"].take()
}

#[tokio::test]
async fn a_401_leads_to_a_sign_in_that_survives_a_restart() {
    for flags in [&["--revision", LEGACY], &["--revision", MODERN], &["--transport", "sse"]] {
        let site = Site(Remote::protected(flags).await);
        let mut mews = site.mews(json!({})).await;
        let signed_out = json!({ "agent": null, "signedIn": false, "needed": true });
        let advice = json!({ "$contains": "`mews login crm`" });
        assert_like(&server(&mews).await, json!({ "authType": "oauth", "error": advice, "signIns": [signed_out] }));

        let page = start(&mews, json!({})).await;
        let asked = ["resource", "scope", "code_challenge_method"].map(|name| parameter(&page, name));
        assert_eq!(asked, [&site.0.url, "offline_access read", "S256"]);
        let back = site.agree(&page, "ada").await;
        assert_eq!(landing(&back).await, "/mcp-settings?signedIn=crm");
        assert_eq!(landing(&back).await, "/mcp-settings?signInError=sign_in_expired");
        let signed_in = json!({ "signedIn": true, "needed": false, "scopes": ["read"] });
        assert_like(
            &server(&mews).await,
            json!({ "status": "connected", "authType": "oauth", "signIns": [signed_in] }),
        );
        assert_eq!(user_of(&mews, AGENT).await, "ada");

        mews.kill().await;
        mews.launch().await;
        assert_eq!(user_of(&mews, AGENT).await, "ada");
        let client = json!({ "application_type": "native", "client_name": "Mews" });
        assert_like(&site.control(json!({})).await, json!({ "registered": [client], "refreshes": 0 }));
        let changes = mews.operator().rows("/api/v1/changes", "changes").await;
        assert_like(&changes[0], json!({ "action": "server.sign_in", "subject": "crm" }));
    }
}

#[tokio::test]
async fn each_agent_has_a_sign_in_of_its_own() {
    let site = Site::new().await;
    let mut config = site.config(json!({ "oauth": { "per_agent": true }, "isolation": "shared" }));
    config["agents"] = json!({ "coder": {}, "idle": {}, "writer": {} });
    let mut mews = awaiting(config).await;
    for (holder, status, code) in
        [(json!({}), 400, "sign_in_agent_required"), (json!({ "agent": "other" }), 404, "agent_not_found")]
    {
        assert_eq!(mews.operator().post(START, holder).await.expect(status)["code"], code);
    }
    let has_tools = async |mews: &Mews, agent: &str| {
        mews.client_as(agent, MODERN).connect().await.tool_names().await.contains(&"mcp_crm_request".to_owned())
    };
    assert!(!has_tools(&mews, "writer").await);
    site.sign_in_as(&mews, json!({ "agent": "coder" }), "ada").await;
    site.sign_in_as(&mews, json!({ "agent": "writer" }), "grace").await;

    for _ in 0..2 {
        assert_eq!([user_of(&mews, "coder").await, user_of(&mews, "writer").await], ["ada", "grace"]);
        assert!(has_tools(&mews, "writer").await && !has_tools(&mews, "idle").await);
        let call = json!({ "name": "mcp_crm_request", "arguments": {} });
        mews.rest_as("idle").post(CALL_ROUTE, call).await.expect(404);
        mews.restart().await;
    }

    mews.server_is("crm", "connected").await;
    for agent in ["coder", "writer"] {
        user_of(&mews, agent).await;
    }
    site.control(json!({ "expire": true })).await;
    tokio::join!(tokens::hundred_calls(&mews, "coder"), tokens::hundred_calls(&mews, "writer"));
    assert_eq!(site.seen("refreshes").await, 2);

    site.control(json!({ "revoke": "ada" })).await;
    let refused = mews.rest_as("coder").call("mcp_crm_request", json!({})).await;
    assert!(text_of(&refused).contains("`mews login crm --agent coder`"), "{refused}");
    assert_eq!(user_of(&mews, "writer").await, "grace");
    let needs = [("coder", true), ("idle", true), ("writer", false)];
    let needs = needs.map(|(agent, needed)| json!({ "agent": agent, "needed": needed, "signedIn": !needed }));
    assert_like(&mews.server_is("crm", "connected").await, json!({ "signIns": needs }));

    mews.operator().delete(&format!("{SERVER}/oauth?agent=writer")).await.expect(200);
    mews.server_is("crm", "awaiting_sign_in").await;
    assert!(!has_tools(&mews, "writer").await);
}

#[tokio::test]
async fn a_call_that_lacks_a_scope_widens_the_next_sign_in() {
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    site.sign_in(&mews).await;
    let count = async || mews.rest_as(AGENT).call("mcp_crm_count", json!({ "key": "k" })).await;

    let refused = count().await;
    assert!(text_of(&refused).contains("lacks the scopes `write`, which `mews login crm`"), "{refused}");
    let lacking = json!({ "signedIn": true, "needed": true, "neededScopes": ["write"] });
    assert_like(&server(&mews).await, json!({ "status": "connected", "signIns": [lacking] }));
    assert!(mews.cli(&["list"]).await.success().contains("asks for scopes that calls lacked: write"));
    assert_eq!(user_of(&mews, AGENT).await, "ada");

    site.sign_in(&mews).await;
    assert_eq!(text_of(&count().await), "1");
    assert_like(&server(&mews).await["signIns"], json!([{ "needed": false, "scopes": ["read", "write"] }]));
}

#[tokio::test]
async fn signing_out_revokes_the_token_and_another_person_gets_a_new_session() {
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    let session = async || json_of(&mews.rest_as(AGENT).call("mcp_crm_request", json!({})).await)["session"].take();
    site.sign_in(&mews).await;
    let first = session().await;
    site.sign_in_as(&mews, json!({}), "grace").await;
    assert_eq!(user_of(&mews, AGENT).await, "grace");
    assert_ne!(session().await, first);

    let answer = mews.operator().delete(&format!("{SERVER}/oauth")).await.expect(200);
    assert_like(&answer["server"], json!({ "status": "awaiting_sign_in", "signIns": [{ "signedIn": false }] }));
    assert_eq!(site.seen("revocations").await, 1);
    let refused = mews.rest_as(AGENT).call("mcp_crm_request", json!({})).await;
    assert!(text_of(&refused).contains("`mews login crm`"), "{refused}");
}

#[tokio::test]
async fn removing_an_agent_or_a_server_revokes_its_tokens() {
    let (site, mews) = (Site::new().await, Mews::start(json!({})).await);
    let operator = mews.operator();
    let entry = allowed(site.0.entry(), json!({ "name": "crm", "oauth": { "perAgent": true } }));
    operator.post("/api/v1/mcp/servers", entry).await.expect(201);
    operator.post("/api/v1/agents", json!({ "name": "leaving" })).await.expect(201);
    site.sign_in_as(&mews, json!({ "agent": AGENT }), "ada").await;
    site.sign_in_as(&mews, json!({ "agent": "leaving" }), "grace").await;

    operator.delete(&format!("/api/v1/agents/{AGENT}")).await.expect(409);
    operator.delete("/api/v1/agents/leaving").await.expect(200);
    assert_eq!(site.seen("revocations").await, 1);
    assert_eq!(user_of(&mews, AGENT).await, "ada");

    operator.put(SERVER, json!({ "enabled": false })).await.expect(200);
    operator.delete(SERVER).await.expect(200);
    assert_eq!(site.seen("revocations").await, 2);
}

#[tokio::test]
async fn a_server_with_a_key_or_without_a_401_has_no_sign_ins() {
    let (open, site) = (Remote::fixture(&[]).await, Site::new().await);
    let guarded = Remote::fixture(&["--token", "the-right-key"]).await;
    let mut config = site.config(json!({ "api_key": "a-key-that-is-wrong" }));
    config["mcp_servers"]["open"] = open.entry();
    config["mcp_servers"]["local"] = fixture(&[]);
    config["mcp_servers"]["other"] = json!({ "url": guarded.url, "headers": { "X-Api-Key": "a-key-that-is-wrong" } });
    let mut mews = Mews::default();
    mews.configure(config);
    mews.launch().await;
    for name in ["crm", "other"] {
        let error = json!({ "$contains": "the key was refused" });
        assert_like(
            &mews.server_is(name, "error").await,
            json!({ "authType": "bearer", "signIns": [], "error": error }),
        );
    }
    assert_like(&mews.server_is("open", "connected").await, json!({ "authType": "none", "signIns": [] }));
    for (name, holder, code) in [
        ("crm", json!({}), "sign_in_not_applicable"),
        ("local", json!({}), "sign_in_not_applicable"),
        ("open", json!({ "agent": AGENT }), "sign_in_agent_unused"),
        ("open", json!({}), "sign_in_failed"),
    ] {
        let reply = mews.operator().post(&START.replace("crm", name), holder).await;
        assert_eq!(reply.json["code"], code, "{name}: {}", reply.text);
    }
}

#[tokio::test]
async fn a_media_providers_sign_in_returns_to_the_media_page() {
    let site = Site::new().await;
    let endpoints = json!({ "magnific": site.0.url });
    let mews = Mews::start(json!({ "plugins": { "media": { "settings": { "endpoints": endpoints } } } })).await;
    let provider = "/api/v1/media/providers/magnific";
    mews.operator().post(provider, json!({ "name": "crm" })).await.expect(201);
    let refused = mews.rest_as(AGENT).call("media_balance", json!({})).await;
    assert_like(&json_of(&refused), json!({ "providers": [{ "error": { "$contains": "`mews login crm`" } }] }));

    let back = site.agree(&start(&mews, json!({})).await, "ada").await;
    assert_eq!(landing(&back).await, "/media?signedIn=crm");
    // This server has none of Magnific's tools.
    let signed_in = json!({ "server": { "status": "connected" }, "missingTools": { "$contains": "images_generate" } });
    assert_like(&mews.operator().get(provider).await.json, json!({ "provider": signed_in }));
}
