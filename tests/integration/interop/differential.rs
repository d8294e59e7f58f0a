//! Each awkward server, directly and through one Mews that has them all.

use serde_json::{Map, Value, json};

use super::{WORKS, entry};
use crate::harness::*;
use crate::official_clients::{Call, Sdk};

const ON_STDIO: &str = "plain empty-schema no-schema null-required null-members boolean-property dangling-output \
    python-pattern string-schema nameless odd-capability latin-1 old-java one-version undeclared no-ping slow-resources title";
const ON_HTTP: &str = "sticky gzip gzip-events moved-301 moved-307 only-sse firewall no-202 bom old-router brotli";

#[tokio::test]
async fn what_works_directly_works_through_mews_and_no_fault_spreads() {
    let site = Remote::script("awkward.mjs", &["http"]).await;
    let piped = ON_STDIO.split_whitespace().map(|fault| (fault.to_owned(), awkward(fault)));
    let servers: Map<_, _> =
        piped.chain(ON_HTTP.split(' ').map(|fault| (fault.to_owned(), entry(&site, fault)))).collect();
    let mews = Mews::start(json!({ "mcp_servers": servers })).await;
    let (home, merged) = (mews.path("home"), json!({ "url": format!("{}/mcp", mews.url), "token": token_of(AGENT) }));
    let calls: Vec<Call> = servers.keys().map(|name| (format!("mcp_{name}_echo"), json!({}), WORKS)).collect();
    let mut direct: Vec<_> = servers.values().cloned().collect();
    direct.iter_mut().for_each(|server| _ = server.as_object_mut().unwrap().remove("permission"));

    for sdk in [Sdk::TypeScript1, Sdk::TypeScript2, Sdk::Python("legacy"), Sdk::Python("auto")] {
        let alone = sdk.visit(&json!(direct), &[("echo".into(), json!({}), WORKS)], &home).await;
        let through = sdk.visit(&merged, &calls, &home).await;
        let mut failed_alone = Vec::new();
        for (index, name) in servers.keys().enumerate() {
            let said = text_of(&through["results"][index]);
            assert!(said.starts_with(WORKS), "{sdk:?} to {name}: {said}");
            let Value::Array(tools) = &alone[index]["tools"] else {
                failed_alone.push(name.as_str());
                continue;
            };
            assert_eq!(said, text_of(&alone[index]["results"][0]), "{sdk:?} to {name}");
            // Some of the clients would refuse every server's tools for this one.
            for tool in tools.iter().filter(|_| name != "string-schema") {
                assert_like(
                    &through["tools"],
                    json!({ "$contains": format!("mcp_{name}_{}", tool.as_str().unwrap()) }),
                );
            }
        }
        println!("{sdk:?} fails alone with {failed_alone:?}");
        assert!(!failed_alone.contains(&"plain") && failed_alone.contains(&"nameless"), "{sdk:?}: {failed_alone:?}");
    }

    for (name, warning) in [
        ("string-schema", "the tool `odd` is left out: its `inputSchema` does not describe an object"),
        ("nameless", "it has no name"),
        ("dangling-output", "the `outputSchema` of `odd` is left out"),
    ] {
        assert_like(&mews.server_is(name, "connected").await, json!({ "warnings": [{ "$contains": warning }] }));
        assert!(mews.cli(&["list"]).await.success().contains(warning));
    }
    assert_eq!(mews.server_is("empty-schema", "connected").await["warnings"], json!([]));
}
