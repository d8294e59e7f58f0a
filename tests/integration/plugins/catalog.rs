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
