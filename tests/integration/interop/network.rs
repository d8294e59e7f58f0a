//! Certificates and proxies, on the way out and on the way in.

use reqwest::Method;
use serde_json::json;

use super::{assert_works, echo, entry};
use crate::harness::*;

/// As people make one, which marks it as an authority's. Gives the files of its key and of itself.
async fn certificate(mews: &Mews, name: &str, more: &str) -> [String; 2] {
    let make = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout {name}.key -out {name}.crt {more}"
    );
    run(command("openssl", &mews.path("home")).args(make.split_whitespace())).await.success();
    ["key", "crt"].map(|ending| format!("{}/{name}.{ending}", mews.path("home").display()))
}

#[tokio::test]
async fn a_trusted_certificate_works_and_every_other_is_refused_in_words() {
    let mut mews = Mews::default();
    let address = "-subj /CN=nas -addext subjectAltName=IP:127.0.0.1";
    let mut sites = Vec::new();
    let client = certificate(&mews, "client", "-subj /CN=client").await;
    let with_bom = mews.write("bom.key", format!("\u{feff}{}", std::fs::read_to_string(&client[0]).unwrap()));
    for (name, more) in [("node", address), ("system", address), ("bare", "-subj /CN=localhost"), ("mutual", address)] {
        let [key, cert] = certificate(&mews, name, more).await;
        let args = ["http", &key, &cert, &client[1]];
        let site = Remote::script("awkward.mjs", &args[..if name == "mutual" { 4 } else { 3 }]).await;
        sites.push((site.url.replace("http:", "https:"), cert, site));
    }
    let [node, system, bare, mutual] = [0, 1, 2, 3].map(|index| (&sites[index].0, &sites[index].1));
    let named = bare.0.replace("127.0.0.1", "localhost");
    let at = |origin: &str, tls| allowed(json!({ "url": format!("{origin}/moved-307/mcp"), "tls": tls }), json!({}));
    let cases = [
        ("node", at(node.0, json!({})), ""),
        ("system", at(system.0, json!({})), ""),
        ("named", at(&named, json!({ "ca": bare.1 })), ""),
        ("mutual", at(mutual.0, json!({ "ca": mutual.1, "cert": client[1], "key": with_bom })), ""),
        ("untrusted", at(&named, json!({})), "its certificate is not trusted"),
        ("misnamed", at(bare.0, json!({ "ca": bare.1 })), "its certificate is for another name"),
        ("anonymous", at(mutual.0, json!({ "ca": mutual.1 })), "it asks for a client certificate"),
        ("mismatched", at(mutual.0, json!({ "cert": node.1, "key": client[0] })), "is not the key of `tls.cert`"),
        ("swapped", at(mutual.0, json!({ "cert": client[0], "key": client[1] })), "`tls.cert` holds no certificate"),
        ("nginx", json!({ "url": format!("{}/nginx/mcp", node.0) }), "No required SSL certificate was sent"),
        ("missing", at(node.0, json!({ "ca": "absent.pem" })), "absent.pem cannot be read"),
    ];
    let servers = serde_json::Map::from_iter(cases.iter().map(|(name, server, _)| (name.to_string(), server.clone())));
    mews.configure(json!({ "mcp_servers": servers }));
    mews.env("NODE_EXTRA_CA_CERTS", node.1).env("SSL_CERT_FILE", system.1).launch().await;
    for (name, _, cause) in cases {
        if cause.is_empty() {
            mews.server_is(name, "connected").await;
            assert_works(&mews, name).await;
        } else {
            let status = if cause.starts_with("it") { "disconnected" } else { "error" };
            assert_like(&mews.server_is(name, status).await, json!({ "error": { "$contains": cause } }));
        }
    }
    // The commands trust what the gateway does. This is no Mews, which they learn once they are through TLS.
    for (trusted, said) in [(node.1.as_str(), "not as Mews does"), ("", "its certificate is not trusted")] {
        let mut list = mews.command(&["list"]);
        let variables =
            [("MEWS_LISTEN", node.0.as_str()), ("MEWS_ADMIN_TOKEN", "any"), ("NODE_EXTRA_CA_CERTS", trusted)];
        crate::cli::assert_has(&run(list.envs(variables)).await.stderr, said);
    }
    // The files are read again for each connection.
    mews.write("config/absent.pem", std::fs::read(node.1).unwrap());
    mews.operator().post("/api/v1/mcp/servers/missing/test", json!({})).await.expect(200);
    mews.server_is("missing", "connected").await;
}

#[tokio::test]
async fn a_server_is_reached_through_an_http_or_a_socks_proxy() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let printed = site.process.output();
    for (variable, proxy) in [("HTTP_PROXY", &*site.url), ("ALL_PROXY", printed.lines().next().unwrap())] {
        let mut mews = Mews::default();
        let far = allowed(entry(&site, "plain"), json!({ "url": "http://mcp.invalid/sticky/mcp" }));
        mews.configure(json!({ "mcp_servers": { "far": far } }));
        mews.env(variable, proxy).launch().await;
        mews.all_connected().await;
        assert_works(&mews, "far").await;
    }
}

#[tokio::test]
async fn the_password_of_a_proxy_or_an_index_reaches_no_agent() {
    let mut mews = Mews::default();
    mews.configure(json!({ "mcp_servers": { "s": awkward("tattling") } }));
    mews.env("HTTPS_PROXY", "http://bob:hunter2@127.0.0.1:1").env("http_proxy", "eve:hunter2@127.0.0.1:1");
    mews.env("UV_INDEX_URL", "https://ci:a-long-hunter2-password@index.invalid/simple").launch().await;
    mews.all_connected().await;
    let said = echo(&mews, "s").await;
    assert!(said.contains("HTTPS_PROXY") && said.contains("UV_INDEX_URL") && !said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn behind_a_trusted_proxy_a_stranger_locks_only_themselves_out() {
    const PASSWORD: &str = "correct horse battery";
    for (proxies, status) in [(json!([]), 429), (json!(["127.0.0.1"]), 204)] {
        let mews = Mews::start(json!({ "security": { "trusted_proxies": proxies } })).await;
        let token = mews.operator().post("/api/v1/login/link", json!({})).await.expect(200)["token"].take();
        mews.anonymous()
            .post("/api/v1/login/password", json!({ "token": token, "password": PASSWORD }))
            .await
            .expect(204);
        let log_in = async |from: &str, password: &str| {
            let request = mews.anonymous().request(Method::POST, "/api/v1/login").header("x-forwarded-for", from);
            Reply::to(request.json(&json!({ "password": password }))).await.status
        };
        for claimed in 0..10 {
            assert_eq!(log_in(&format!("10.0.0.{claimed}, 192.0.2.1"), "a guess").await, 403);
        }
        assert_eq!([log_in("192.0.2.1", PASSWORD).await, log_in("192.0.2.2", PASSWORD).await], [429, status]);
    }
}
