//! Skills are resources, with a list and two requests of their own.

use serde_json::{Value, json};

use crate::harness::*;

const ROOT: &str = "skill://falconry/weighing";
const ALIAS: &str = "skill://via-mews.b/falconry/weighing";

fn uris(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["uri"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn two_servers_skills_stay_apart_and_within_scope() {
    let servers = json!({ "a": fixture(&["--skills"]), "b": fixture(&["--skills", "--revision", MODERN]) });
    let agents = json!({
        AGENT: {},
        "narrow": { "tools": ["mcp_a_echo"] },
        "no-tables": { "permissions": { "mcp_b_skill://*/tables*": "never" } },
    });
    let mews = Mews::start(json!({ "mcp_servers": servers, "agents": agents })).await;
    for era in ERAS {
        let client = mews.client(era).await;
        let skills = client.result("skills/list", json!({})).await["skills"].take();
        for (index, root) in [ROOT, ALIAS].into_iter().enumerate() {
            let files = ["SKILL.md", "tables/kestrel.md"].map(|file| format!("{root}/{file}"));
            assert_eq!(uris(&skills[index]["resources"]), files);
            assert_eq!(client.result("skills/get", json!({ "uri": files[0] })).await["skill"], skills[index]);
            let tables = client.result("resources/directory/read", json!({ "uri": format!("{root}/tables") })).await;
            assert_eq!(uris(&tables["resources"]), [&files[1]]);
            assert_eq!(
                client.result("resources/read", json!({ "uri": files[1] })).await["contents"][0]["text"],
                "190 g"
            );
        }
        let rows = mews.operator().audited("limit=4").await;
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["server"])), ["b", "b", "b", "a"]);

        let narrow = mews.client_as("narrow", era).connect().await;
        assert_eq!(narrow.result("skills/list", json!({})).await["skills"], json!([]));
        assert_eq!(narrow.request("skills/get", json!({ "uri": skills[0]["uri"] })).await["error"]["code"], -32602);
        let partial = mews.client_as("no-tables", era).connect().await;
        let directory = partial.result("resources/directory/read", json!({ "uri": ALIAS })).await;
        assert_eq!(uris(&directory["resources"]), [format!("{ALIAS}/SKILL.md")]);
    }
}
