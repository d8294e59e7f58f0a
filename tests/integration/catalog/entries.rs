use std::collections::HashSet;

use axum::response::Html;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{REGISTRY, entry_path, get_in, install, installed_with, offline, serve, started};
use crate::harness::{Mews, Rest, assert_like, outcome_of, repository, third_party};

/// Each entry of the `ready` section, with one of its tools.
const READY: [(&str, &str); 11] = [
    ("time", "get_current_time"),
    ("fetch", "fetch"),
    ("filesystem", "read_text_file"),
    ("git", "git_status"),
    ("sequential-thinking", "sequentialthinking"),
    ("playwright", "browser_navigate"),
    ("agent-browser", "agent_browser_open"),
    ("chrome-devtools", "take_snapshot"),
    ("context7", "resolve-library-id"),
    ("prisma", "migrate-status"),
    ("docker", "list_containers"),
];
const WITH_KEY: &str = "github postgres brave-search exa tavily firecrawl slack stripe cloudflare supabase \
    kubernetes browserbase";
const PAGE: &str = "<title>Local</title><h1>A page on loopback</h1>";

/// With Agent Browser named by its variable. The package's own script would mark this file as a program.
async fn with_browsers() -> Mews {
    let mut mews = offline(json!([]));
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let built = third_party(&format!("npm/node_modules/agent-browser/bin/agent-browser-{system}-{processor}"));
    let program = mews.path("agent-browser");
    // By another process: a file that this one had open for writing could still be busy in a sibling test's child.
    assert!(std::process::Command::new("install").arg(built).arg(&program).status().unwrap().success());
    mews.env("MEWS_AGENT_BROWSER_BIN", program.to_str().unwrap());
    started(mews).await
}

fn chromium() -> String {
    repository("tests/catalog/bin/test-chromium").display().to_string()
}

#[tokio::test]
async fn each_section_has_its_entries() {
    let entries = Mews::start(json!({})).await.operator().rows(REGISTRY, "servers").await;
    let section = |name: &str| {
        let own = entries.iter().filter(|entry| entry["section"] == name && entry["catalog"] == "core");
        own.map(|entry| entry["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(section("ready"), READY.map(|(id, _)| id).join(" "));
    assert_eq!(section("with_key"), WITH_KEY);
    assert_eq!(section("manual"), "sentry linear notion grafana vscode");
    assert_eq!(section("not_available"), "memory qdrant obsidian");
    assert_eq!(entries.iter().filter(|entry| entry["catalog"] == "media").count(), 4);
    let chrome = "npx -y chrome-devtools-mcp@latest --isolated --no-usage-statistics --no-performance-crux \
        --categoryExperimentalWebmcp=true";
    for expected in [
        json!({"id": "chrome-devtools", "category": "DevTools", "target": chrome}),
        json!({"id": "agent-browser", "category": "Browser", "licence": "Apache-2.0"}),
        json!({"id": "docker", "licenceClass": "copyleft"}),
    ] {
        assert_like(&json!(entries), json!({"$contains": expected}));
    }
}

#[tokio::test]
async fn every_text_of_every_entry_is_in_three_languages() {
    let mews = Mews::start(json!({})).await;
    let mut lists = Vec::new();
    for language in ["en", "fr-CA, en;q=0.5", "hu"] {
        lists.push(get_in(&mews, language, REGISTRY).await["servers"].take());
    }
    for (at, entry) in lists[0].as_array().unwrap().iter().enumerate() {
        let inputs = (0..entry["inputs"].as_array().unwrap().len()).map(|input| format!("inputs/{input}/description"));
        for key in ["description", "setupGuide", "category"].map(String::from).into_iter().chain(inputs) {
            let texts = lists.iter().map(|list| list[at].pointer(&format!("/{key}")).unwrap().as_str().unwrap());
            let texts: Vec<_> = texts.collect();
            // A category is one word, which French and Hungarian may share.
            let is_translated = texts[1..].iter().all(|text| *text != texts[0]);
            let is_own = key == "category" || HashSet::<&&str>::from_iter(&texts).len() == 3;
            assert!(is_translated && is_own && !texts.contains(&""), "{} {key}: {texts:?}", entry["id"]);
        }
    }
    assert_eq!(get_in(&mews, "de", REGISTRY).await["servers"], lists[0]);
    let found = get_in(&mews, "hu", &format!("{REGISTRY}?offline=true&search=ID%C5%90Z%C3%93N%C3%81K")).await;
    assert_like(&found, json!({"servers": [{"id": "time", "category": "Segédeszközök"}], "warnings": []}));
}

#[tokio::test]
async fn each_ready_entry_installs_and_lists_its_tools() {
    let mews = with_browsers().await;
    // Docker's server asks its daemon for a version before it lists anything.
    let daemon = serve(Router::new().route("/version", get(async || Json(json!({"ApiVersion": "1.44"}))))).await;
    for (id, tool) in READY {
        let env = if id == "docker" { json!({"DOCKER_HOST": daemon.replace("http", "tcp")}) } else { json!({}) };
        let server = installed_with(&mews, id, env, tool).await;
        let is_a_browser = ["playwright", "agent-browser", "chrome-devtools"].contains(&id);
        assert_eq!((&server["name"], server["isolation"] == "agent"), (&json!(id), is_a_browser));
        assert_like(
            &get_in(&mews, "en", &entry_path(id)).await["server"],
            json!({"installed": true, "missingRuntime": null}),
        );
    }
    assert_like(&install(&mews, "time", json!({})).await.expect(409), json!({"code": "name_taken"}));
}

async fn page() -> String {
    serve(Router::new().route("/", get(async || Html(PAGE)))).await
}

async fn ran(mews: &Mews, tool: &str, arguments: Value) -> String {
    let result = mews.rest_as("test").call(tool, arguments).await;
    assert_eq!(outcome_of(&result), "ran", "{result:#}");
    result.to_string()
}

#[tokio::test]
async fn chrome_devtools_opens_a_local_page() {
    let mews = started(offline(json!([]))).await;
    installed_with(&mews, "chrome-devtools", json!({"CHROME_PATH": chromium(), "HEADLESS": "true"}), "new_page").await;
    ran(&mews, "mcp_chrome-devtools_navigate_page", json!({"pageId": 1, "url": page().await})).await;
    let snapshot = ran(&mews, "mcp_chrome-devtools_take_snapshot", json!({"pageId": 1})).await;
    assert!(snapshot.contains("A page on loopback"), "{snapshot}");
}

#[tokio::test]
async fn agent_browser_opens_a_local_page_in_its_own_profile() {
    let mews = with_browsers().await;
    let profile = mews.path("data/browser/agent-browser");
    let env = json!({"AGENT_BROWSER_EXECUTABLE_PATH": chromium(), "AGENT_BROWSER_PROFILE": profile});
    installed_with(&mews, "agent-browser", env, "agent_browser_open").await;
    let call = async |tool: &str, arguments| {
        mews.rest_as("test").call(&format!("mcp_agent-browser_agent_browser_{tool}"), arguments).await
    };
    let opened = call("open", json!({"url": page().await})).await;
    let snapshot = call("snapshot", json!({})).await;
    // Before any assertion: its daemon would outlive the test.
    call("close", json!({})).await;
    assert!(snapshot.to_string().contains("A page on loopback"), "{opened:#}\n{snapshot:#}");
    assert!(profile.join("Default").is_dir());
}

#[tokio::test]
async fn two_agents_each_drive_an_agent_browser_of_their_own() {
    let mews = with_browsers().await;
    let added = mews.operator().post("/api/v1/agents", json!({"name": "other", "attended": true})).await.expect(201);
    let agents = [mews.rest_as("test"), Rest::new(&mews.url, added["token"].as_str())];
    let env = json!({"AGENT_BROWSER_EXECUTABLE_PATH": chromium()});
    installed_with(&mews, "agent-browser", env, "agent_browser_open").await;
    let (page, mut seen) = (page().await, Vec::new());
    for (number, agent) in agents.iter().enumerate() {
        agent.call("mcp_agent-browser_agent_browser_open", json!({"url": format!("{page}/?agent{number}")})).await;
    }
    for agent in &agents {
        seen.push(agent.call("mcp_agent-browser_agent_browser_get_url", json!({})).await.to_string());
        agent.call("mcp_agent-browser_agent_browser_close", json!({})).await;
    }
    assert_like(&json!(seen), json!([{"$contains": "?agent0"}, {"$contains": "?agent1"}]));
}

#[tokio::test]
async fn a_missing_runtime_comes_with_the_steps_to_get_it() {
    let mut mews = Mews::default();
    let nothing = mews.folder("nothing");
    mews.env("PATH", &nothing).launch().await;
    for (id, step) in [
        ("filesystem", "https://nodejs.org"),
        ("git", "https://docs.astral.sh/uv"),
        ("agent-browser", "npm install -g agent-browser"),
    ] {
        let entry = get_in(&mews, "fr", &entry_path(id)).await;
        let in_french = json!({"$all": [{"$contains": step}, {"$contains": "Il lui faut"}]});
        assert_like(&entry, json!({"server": {"missingRuntime": in_french}}));
        let expected = json!({"server": {"errorCode": "command_not_found", "error": {"$contains": step}}});
        assert_like(&install(&mews, id, json!({})).await.expect(201), expected);
    }
    assert_like(&get_in(&mews, "en", &entry_path("time")).await, json!({"server": {"missingRuntime": null}}));
}
