//! What a server, its authorization server or a response may not get away with.

use super::*;

#[tokio::test]
async fn a_sign_in_does_not_start_with_an_unfit_provider() {
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    for (metadata, code, cause) in [
        (json!({ "code_challenge_methods_supported": null }), "sign_in_failed", "does not offer PKCE"),
        (json!({ "code_challenge_methods_supported": ["plain"] }), "sign_in_failed", "does not offer PKCE"),
        (json!({ "issuer": site.origin() }), "sign_in_failed", "names another issuer"),
        (json!({ "authorization_endpoint": "javascript:void(0)" }), "sign_in_failed", "not https"),
        (json!({ "token_endpoint": "ftp://127.0.0.1/token" }), "sign_in_failed", "not https"),
        (json!({ "registration_endpoint": "file:///register" }), "sign_in_failed", "could not register"),
        (json!({ "registration_endpoint": null }), "sign_in_client_required", "oauth.client_id"),
    ] {
        site.control(json!({ "metadata": metadata })).await;
        let refusal = mews.operator().post(START, json!({})).await.json;
        assert_like(&refusal, json!({ "code": code, "error": { "$contains": cause } }));
    }
    assert_eq!(site.seen("registered").await, json!([]));

    site.control(json!({ "metadata": {} })).await;
    let pinned = site.mews(json!({ "oauth": { "issuer": site.origin() } })).await;
    let refusal = pinned.operator().post(START, json!({})).await.expect(503);
    assert_like(&refusal, json!({ "error": { "$contains": "and `oauth.issuer` is" } }));
}

#[tokio::test]
async fn a_response_counts_only_from_the_issuer_and_only_once() {
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    let issuer = site.seen("issuer").await.as_str().unwrap().to_owned();
    let slashed = format!("{issuer}/");
    for (response, cause) in [
        (vec![("code", "c")], "lacks the `iss`"),
        (vec![("code", "c"), ("iss", &slashed)], "another issuer"),
        (vec![("error", "access_denied"), ("iss", "https://other.example")], "another issuer"),
        (vec![("error", "access_denied"), ("error_description", "No"), ("iss", &issuer)], "access_denied (No)"),
        (vec![("iss", &issuer)], "no `code`"),
        (vec![("code", "made-up"), ("iss", &issuer)], "invalid_grant"),
    ] {
        let page = start(&mews, json!({})).await;
        assert_like(&server(&mews).await["signIns"], json!([{ "error": null }]));
        let mut forged: Url = parameter(&page, "redirect_uri").parse().unwrap();
        forged.query_pairs_mut().append_pair("state", &parameter(&page, "state")).extend_pairs(response);
        assert_eq!(landing(forged.as_str()).await, "/mcp-settings?signInError=sign_in_failed&server=crm");
        assert_like(&server(&mews).await["signIns"], json!([{ "signedIn": false, "error": { "$contains": cause } }]));
        assert_eq!(landing(&site.agree(&page, "ada").await).await, "/mcp-settings?signInError=sign_in_expired");
    }
    assert_eq!(site.seen("tokens").await, json!([]));
}
