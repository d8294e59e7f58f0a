use serde_json::json;

use super::{component, upload};
use crate::harness::{Mews, assert_like};

#[tokio::test]
async fn entries_install_and_their_rules_hold_for_every_server() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    upload(&mews, "extra", component("catalog")).await.expect(201);
    let listed = operator.get("/api/v1/mcp/registry").await.expect(200);
    assert_like(&listed["servers"], json!({"$contains": {"id": "diary", "memoryStore": true, "catalog": "extra"}}));

    let (install, servers) = (|id| format!("/api/v1/mcp/registry/{id}/install"), "/api/v1/mcp/servers".to_owned());
    let key = "a-key-of-some-length";
    for (path, body, status, expected) in [
        (install("nothing"), json!({}), 404, json!({"code": "entry_not_found"})),
        (install("diary"), json!({}), 409, json!({"code": "memory_store_blocked"})),
        (install("greeter"), json!({}), 400, json!({"error": {"$contains": "GREETER_KEY"}})),
        (install("greeter"), json!({"env": {"GREETER_KEY": key, "X": "y"}}), 400, json!({"code": "unknown_inputs"})),
        (servers.clone(), json!({"name": "a", "command": "diary-mcp"}), 409, json!({"code": "memory_store_blocked"})),
        (servers, json!({"name": "a", "command": "x", "args": ["--unsafe"]}), 400, json!({"code": "unsafe_flag"})),
    ] {
        assert_like(&operator.post(&path, body).await.expect(status), expected);
    }
    assert!(mews.servers().await.is_empty());

    let installed = operator.post(&install("greeter"), json!({"env": {"GREETER_KEY": key}})).await;
    assert!(!installed.text.contains(key));
    let expected =
        json!({"name": "greeter", "command": "greeter-mcp", "isolation": "agent", "secretEnv": ["GREETER_KEY"]});
    assert_like(&installed.expect(201)["server"], expected);
    let entry = operator.get("/api/v1/mcp/registry/greeter").await.expect(200);
    assert_like(&entry, json!({"server": {"installed": true, "section": "with_key"}}));
}

#[tokio::test]
async fn a_third_party_takes_no_built_in_id_and_installs_only_as_it_was_shown() {
    let mut mews = Mews::default();
    mews.configure(json!({"catalog": {"official_registry": false, "sources": ["exa.json"]}}));
    let publish = |mews: &Mews, url: &str| {
        let document = json!({"name": "com.example/exa", "description": "", "remotes": [{"type": "sse", "url": url}]});
        mews.write("config/exa.json", document.to_string())
    };
    publish(&mews, "http://127.0.0.1:1/shown");
    // Another's code under a name that sorts first, with every entry of the built-in catalog.
    let copy =
        [std::fs::read(crate::harness::repository("catalog/media.wasm")).unwrap(), vec![0, 3, 1, b'v', 1]].concat();
    mews.write("data/catalog/aaa.wasm", copy);
    mews.launch().await;
    let operator = mews.operator();
    let entry = async || operator.get("/api/v1/mcp/registry/fal").await.expect(200)["server"].take();
    assert_like(&entry().await, json!({"catalog": "media", "thirdParty": false}));

    // Its `pin: false` and `isolation: shared` hold only for the built-in one.
    operator.put("/api/v1/plugins/media", json!({"mode": "off"})).await.expect(200);
    assert_like(&entry().await, json!({"catalog": "aaa", "thirdParty": true}));
    let preview =
        operator.post("/api/v1/mcp/registry/fal/preview", json!({"env": {"FAL_KEY": "a-key"}})).await.expect(200);
    let lines = preview["lines"].to_string();
    assert!(
        lines.contains("url: https://")
            && !lines.contains("pin:")
            && !lines.contains("shared")
            && !lines.contains("a-key"),
        "{lines}"
    );

    upload(&mews, "extra", component("catalog")).await.expect(201);
    let refused = mews.cli(&["install", "greeter", "-e", "GREETER_KEY=a-key"]).await.stderr;
    assert!(
        refused.contains("the plugin extra") && refused.contains("greeter-mcp --quiet") && refused.contains("--yes"),
        "{refused}"
    );

    let route = |action| format!("/api/v1/mcp/registry/com.example%2Fexa/{action}");
    let shown = operator.post(&route("preview"), json!({})).await.expect(200);
    assert_eq!(shown["lines"], json!(["url: http://127.0.0.1:1/shown", "name: exa-registry"]));
    let install = async || operator.post(&route("install"), json!({"digest": shown["digest"]})).await;
    publish(&mews, "http://127.0.0.1:1/other");
    assert_eq!(install().await.expect(409)["code"], "entry_changed");
    assert!(mews.servers().await.is_empty());
    publish(&mews, "http://127.0.0.1:1/shown");
    assert_like(&install().await.expect(201)["server"], json!({"name": "exa-registry", "permission": "ask"}));
}
