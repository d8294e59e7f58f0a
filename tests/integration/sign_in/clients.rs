//! Who Mews says it is, and where the browser is sent back to.

use reqwest::Method;

use super::*;

const SECRET: &str = "a secret: with/what+needs escaping";
const CALLBACK: &str = "/api/v1/mcp/oauth/callback";
const DOCUMENT: &str = "/api/v1/mcp/oauth/client.json";

#[tokio::test]
async fn a_registered_client_is_kept_until_the_port_moves() {
    let site = Site::new().await;
    let mut mews = site.mews(json!({})).await;
    let first = json!({ "redirect_uris": [format!("{}{CALLBACK}", mews.url)] });
    for _ in 0..2 {
        site.sign_in(&mews).await;
    }
    assert_like(&site.seen("registered").await, json!([first]));

    let old_url = mews.url.clone();
    while mews.url == old_url {
        mews.restart().await;
    }
    site.sign_in(&mews).await;
    let second = json!({ "redirect_uris": [format!("{}{CALLBACK}", mews.url)] });
    assert_like(&site.seen("registered").await, json!([first, second]));

    let through_tunnel = mews.operator().request(Method::POST, START).header("host", "localhost:9000");
    assert_eq!(Reply::to(through_tunnel).await.expect(200)["redirectUri"], format!("http://localhost:9000{CALLBACK}"));
}

#[tokio::test]
async fn a_client_made_by_hand_keeps_its_exact_redirect_and_finishes_by_a_pasted_url() {
    let site = Site::new().await;
    let oauth = json!({ "clientId": "by-hand", "clientSecret": SECRET, "redirectUri": "http://localhost:8976/back" });
    let mut mews = Mews::start(json!({})).await;
    let entry = allowed(site.0.entry(), json!({ "name": "crm", "oauth": oauth }));
    let mut shown = mews.operator().post("/api/v1/mcp/servers", entry).await.expect(201)["server"].take();
    assert_like(&shown["oauth"], json!({ "clientId": "by-hand", "clientSecret": null }));
    mews.operator().put(SERVER, shown.take()).await.expect(200);

    for user in ["ada", "grace"] {
        let back = site.agree(&start(&mews, json!({})).await, user).await;
        assert!(back.starts_with("http://localhost:8976/back?"), "{back}");
        let finish = async |url: String| mews.operator().post(FINISH, json!({ "url": url })).await;
        assert_eq!(finish("http://localhost:8976/back".into()).await.expect(400)["code"], "invalid_input");
        assert_eq!(finish(format!(" \"{back}#_=_\"\r\n")).await.expect(200)["server"]["status"], "connected");
        assert_eq!(finish(back).await.expect(400)["code"], "sign_in_expired");
        site.control(json!({ "expire": true })).await;
        assert_eq!(user_of(&mews, AGENT).await, user);
        mews.restart().await;
    }
    assert_like(&site.control(json!({})).await, json!({ "registered": [], "refreshes": 2 }));

    let elsewhere = Site::new().await;
    site.control(json!({ "issuers": [elsewhere.seen("issuer").await] })).await;
    let refused = mews.operator().post(START, json!({})).await.expect(503);
    assert_like(&refused, json!({ "error": { "$contains": "the client is registered with" } }));
}

#[tokio::test]
async fn the_resource_is_sent_as_the_server_wrote_it() {
    let site = Site::new().await;
    // The provider compares it as text, in the sign-in and in each refresh.
    site.control(json!({ "resource": site.origin() })).await;
    let mut mews = site.mews(json!({})).await;
    assert_eq!(parameter(&start(&mews, json!({})).await, "resource"), site.origin());
    site.sign_in(&mews).await;
    mews.restart().await;
    site.control(json!({ "expire": true })).await;
    assert_eq!(user_of(&mews, AGENT).await, "ada");
}

#[tokio::test]
async fn the_public_url_names_the_callback_and_the_client_document() {
    const PUBLIC: &str = "https://mews.example";
    let site = Site::new().await;
    let mews = site.mews(json!({})).await;
    assert_eq!(mews.anonymous().get(DOCUMENT).await.expect(404)["code"], "client_document_absent");
    let configure = |keys| {
        let mut config = site.config(keys);
        config["public_url"] = json!(PUBLIC);
        mews.configure(config);
    };
    configure(json!({}));
    until("the reload", async || mews.operator().get("/api/v1/status").await.json["url"] == PUBLIC).await;

    let (id, callback) = (format!("{PUBLIC}{DOCUMENT}"), format!("{PUBLIC}{CALLBACK}"));
    let proxied =
        mews.anonymous().request(Method::GET, DOCUMENT).header("host", "mews.example").header("origin", PUBLIC);
    let document = json!({ "client_id": id, "client_name": "Mews", "redirect_uris": [callback] });
    assert_like(&Reply::to(proxied).await.expect(200), document);

    let back = site.agree(&start(&mews, json!({})).await, "ada").await;
    assert_eq!(landing(&back.replace(PUBLIC, &mews.url)).await, "/mcp-settings?signedIn=crm");
    assert_like(&site.seen("registered").await, json!([{ "application_type": "web", "redirect_uris": [callback] }]));

    site.control(json!({ "metadata": { "client_id_metadata_document_supported": true } })).await;
    assert_eq!(parameter(&start(&mews, json!({})).await, "client_id"), id);
    configure(json!({ "oauth": { "dynamic_registration": true } }));
    until("the reload", async || server(&mews).await["oauth"].is_object()).await;
    assert_eq!(site.seen("registered").await[0]["client_id"], parameter(&start(&mews, json!({})).await, "client_id"));
}

#[tokio::test]
async fn an_imported_client_signs_in_at_the_redirect_that_it_was_registered_with() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    for (file, oauth, registered) in [
        (".claude.json", json!({ "callbackPort": port }), format!("http://localhost:{port}/callback")),
        (
            ".gemini/settings.json",
            json!({ "redirectUri": format!("http://127.0.0.1:{port}/back") }),
            format!("http://127.0.0.1:{port}/back"),
        ),
    ] {
        let (site, mews) = (Site::new().await, Mews::start(json!({})).await);
        let servers = json!({ "mcpServers": { "crm": { "type": "http", "url": site.0.url, "oauth": oauth } } });
        mews.write(&format!("home/{file}"), servers.to_string());
        mews.cli(&["import", "--yes", "--level", "client"]).await.success();
        let back = site.agree(&start(&mews, json!({})).await, "ada").await;
        assert!(back.starts_with(&format!("{registered}?")), "{back}");
        // Nothing is pasted: Mews answers there, and then frees the port.
        assert_eq!(landing(&landing(&back).await).await, "/mcp-settings?signedIn=crm");
        assert_eq!(user_of(&mews, AGENT).await, "ada");
        crate::harness::until("the port is free", async || std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
            .await;
    }
}
