//! Signing in at stand-ins for the large providers, with the lines that the manual gives.

use serde_json::{Value, json};

use super::{assert_works, echo};
use crate::harness::*;
use crate::sign_in::landing;

const START: &str = "/api/v1/mcp/servers/crm/oauth/start";

async fn with(provider: &str, oauth: impl Fn(&str) -> Value) -> (Remote, Mews) {
    let (site, mut mews) = (Remote::script("providers.mjs", &[provider]).await, Mews::default());
    let oauth = oauth(site.url.trim_end_matches("/mcp"));
    mews.configure(json!({ "mcp_servers": { "crm": allowed(site.entry(), json!({ "oauth": oauth })) } }));
    for name in ["ENTRA", "GOOGLE", "GITHUB", "SLACK"] {
        mews.env(&format!("{name}_SECRET"), "the-secret-of-the-client");
    }
    mews.launch().await;
    (site, mews)
}

async fn assert_outlasts_its_token(site: &Remote, mews: &Mews) {
    mews.server_is("crm", "connected").await;
    assert_works(mews, "crm").await;
    Rest::new(site.url.trim_end_matches("/mcp"), None).get("/expire").await.expect(200);
    assert_works(mews, "crm").await;
}

/// The provider's answer quotes the `Authorization` header.
async fn assert_names_a_rotated_secret(site: &Remote, mews: &Mews) {
    let provider = Rest::new(site.url.trim_end_matches("/mcp"), None);
    provider.get("/rotate").await;
    provider.get("/expire").await.expect(200);
    let said = echo(mews, "crm").await;
    assert!(said.contains("invalid_client") && said.contains("check the server's `oauth`"), "{said}");
    assert!(said.contains("Refused: ") && !said.contains("Basic bWV3czp"), "{said}");
}

#[tokio::test]
async fn each_large_provider_signs_in_and_refreshes() {
    let manual: Value =
        serde_saphyr::from_str(&Page::read("docs/sign-in.md").block("Large providers", "yaml")).unwrap();
    for provider in ["entra", "google", "github", "atlassian", "slack", "cognito", "audience"] {
        let oauth = |origin: &str| match provider {
            "atlassian" => json!({ "issuer": origin }),
            "cognito" => json!({ "client_id": "mews" }),
            "audience" => json!({ "client_id": "mews", "parameters": { "audience": "crm" } }),
            _ => manual["mcp_servers"][provider]["oauth"].clone(),
        };
        println!("{provider}");
        let (site, mews) = with(provider, oauth).await;
        mews.server_is("crm", "awaiting_sign_in").await;
        let page = mews.operator().post(START, json!({})).await.expect(200)["url"].take();
        let agreed = Reply::to(http().get(page.as_str().unwrap())).await;
        assert_eq!(agreed.status, 302, "{page}");
        assert_eq!(landing(agreed.headers["location"].to_str().unwrap()).await, "/mcp-settings?signedIn=crm");
        assert_outlasts_its_token(&site, &mews).await;
        if provider == "entra" {
            assert_names_a_rotated_secret(&site, &mews).await;
        }
    }
}

#[tokio::test]
async fn a_refusal_names_the_setting_that_settles_it() {
    for (provider, remedy) in
        [("atlassian", "set `oauth.issuer` to http://127.0.0.1:"), ("cognito", "set `oauth.client_id`")]
    {
        let (_site, mews) = with(provider, |_| json!({})).await;
        mews.server_is("crm", "awaiting_sign_in").await;
        assert_like(
            &mews.operator().post(START, json!({})).await.expect(503),
            json!({ "error": { "$contains": remedy } }),
        );
    }
}

#[tokio::test]
async fn a_machine_signs_in_by_itself() {
    let keys = |secret: &str| json!({ "grant": "client_credentials", "client_id": "mews", "client_secret": secret, "parameters": { "audience": "crm" } });
    for provider in ["audience", "entra"] {
        let (site, mews) = with(provider, |_| keys("the-secret-of-the-client")).await;
        assert_outlasts_its_token(&site, &mews).await;
        assert_like(&mews.servers().await[0], json!({ "signIns": [{ "signedIn": true, "needed": false }] }));
        assert_eq!(mews.operator().post(START, json!({})).await.expect(400)["code"], "sign_in_automatic");
        assert_names_a_rotated_secret(&site, &mews).await;
    }
    let (_site, mews) = with("audience", |_| keys("wrong-secret-of-the-client")).await;
    let refused = json!({ "error": { "$contains": "invalid_request" }, "signIns": [{ "needed": false }] });
    assert_like(&mews.server_is("crm", "error").await, refused);
}
