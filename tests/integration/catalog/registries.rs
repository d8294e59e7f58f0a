use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{REGISTRY, entry_path, get_in, install, installed_with, offline, serve, started};
use crate::harness::{Mews, Remote, assert_like, outcome_of};

const TOKEN: &str = "registry-token-0123456789";

/// A registry that takes a bearer token, ignores `search`, and has one server on each page.
struct StandIn {
    /// With the token in it.
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    async fn start(servers: Vec<Value>) -> Self {
        let (all, requests) = (servers.clone(), Arc::new(Mutex::new(Vec::new())));
        let list = async move |Query(query): Query<HashMap<String, String>>| {
            let at: usize = query.get("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            let next = (at + 1 < all.len()).then(|| (at + 1).to_string());
            Json(json!({"servers": [{"server": all[at]}], "metadata": {"count": 1, "nextCursor": next}}))
        };
        let latest = async move |Path(name): Path<String>| {
            let server = servers.iter().find(|server| server["name"] == name);
            server.map(|server| Json(json!({"server": server}))).ok_or(StatusCode::NOT_FOUND)
        };
        let seen = requests.clone();
        let guard = middleware::from_fn(move |headers: HeaderMap, request: Request, next: Next| {
            seen.lock().unwrap().push(request.uri().to_string());
            let is_known = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {TOKEN}"));
            async move { if is_known { Ok(next.run(request).await) } else { Err(StatusCode::UNAUTHORIZED) } }
        });
        let routes =
            Router::new().route("/v0.1/servers", get(list)).route("/v0.1/servers/{name}/versions/latest", get(latest));
        Self { url: serve(routes.layer(guard)).await.replace("//", &format!("//:{TOKEN}@")), requests }
    }

    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn document(name: &str, key: &str, way: Value) -> Value {
    json!({"name": name, "description": "For the tests", "version": "1.0.0", key: [way]})
}

fn package(name: &str, kind: &str, identifier: &str, version: &str, arguments: Value) -> Value {
    let own = json!({
        "registryType": kind, "identifier": identifier, "version": version, "transport": {"type": "stdio"},
        "packageArguments": arguments,
    });
    document(name, "packages", own)
}

fn clock(name: &str) -> Value {
    let zone = json!([{"type": "named", "name": "--local-timezone", "default": "Europe/Budapest"}]);
    package(name, "pypi", "mcp-server-time", "2026.10.19", zone)
}

async fn search(mews: &Mews, words: &str) -> (Vec<String>, Value) {
    let mut found = get_in(mews, "en", &format!("{REGISTRY}?search={words}")).await;
    let ids = found["servers"].as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap().to_owned());
    (ids.collect(), found["warnings"].take())
}

#[tokio::test]
async fn an_npm_a_pypi_and_a_remote_server_install_from_a_registry() {
    let hosted = Remote::fixture(&[]).await;
    let folder = json!([{"type": "positional", "valueHint": "folder", "isRequired": true}]);
    let key = json!({"key": {"isRequired": true, "isSecret": true}});
    let headers =
        json!([{"name": "X-Pass", "value": "v1 {key}", "variables": key}, {"name": "X-Home", "value": "${HOME}"}]);
    let registry = StandIn::start(vec![
        package("io.github.example/files-mcp", "npm", "@modelcontextprotocol/server-filesystem", "2026.8.31", folder),
        clock("io.github.example/clock"),
        document(
            "com.hosted/mcp",
            "remotes",
            json!({"type": "streamable-http", "url": hosted.url, "headers": headers}),
        ),
    ])
    .await;
    let mews = started(offline(json!([registry.url]))).await;
    let call = async |tool: &str, arguments| {
        let result = mews.rest_as("test").call(tool, arguments).await;
        assert_eq!(outcome_of(&result), "ran", "{result:#}");
        result.to_string()
    };

    let (file, folder) = (mews.write("notes/a.txt", "from a registry"), mews.folder("notes"));
    let files = "io.github.example/files-mcp";
    assert_like(&install(&mews, files, json!({})).await.expect(400), json!({"error": {"$contains": "folder"}}));
    let server = installed_with(&mews, files, json!({"folder": folder}), "read_text_file").await;
    let args = json!(["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", folder]);
    assert_like(&server, json!({"name": "files", "command": "npx", "args": args}));
    assert!(call("mcp_files_read_text_file", json!({"path": file})).await.contains("from a registry"));

    let server = installed_with(&mews, "io.github.example/clock", json!({}), "get_current_time").await;
    assert_eq!(server["target"], "uvx mcp-server-time@2026.10.19 --local-timezone Europe/Budapest");
    assert!(call("mcp_clock_get_current_time", json!({"timezone": "Asia/Tokyo"})).await.contains("+09:00"));

    let key = "a-key-of-some-length";
    let server = installed_with(&mews, "com.hosted/mcp", json!({"key": key}), "echo").await;
    assert!(server["name"] == "hosted" && !server.to_string().contains(key), "{server:#}");
    // The key arrived, and is taken out of the answer; the document's variable was not expanded.
    let seen = call("mcp_hosted_request", json!({})).await;
    assert!(seen.contains("REDACTED_BY_MEWS") && !seen.contains(key) && seen.contains("${HOME}"), "{seen}");

    let entry = get_in(&mews, "hu", &entry_path(files)).await;
    let source = registry.url.replace(&format!(":{TOKEN}@"), "");
    assert_like(&entry["server"], json!({"installed": true, "category": "Jegyzék", "source": source}));
}

#[tokio::test]
async fn only_a_search_or_a_whole_name_reaches_a_registry() {
    let registry =
        StandIn::start(vec![clock("a.example/sundial"), clock("a.example/other"), clock("b.example/sundial")]).await;
    let mews = started(offline(json!([registry.url]))).await;
    let operator = mews.operator();
    for query in ["", "?search=+", "?search=sundial&offline=true"] {
        operator.get(&format!("{REGISTRY}{query}")).await.expect(200);
    }
    install(&mews, "time", json!({})).await.expect(201);
    operator.get(&entry_path("mistyped")).await.expect(404);
    assert_eq!(registry.asked(), [""; 0]);

    let both = (vec!["a.example/sundial".to_owned(), "b.example/sundial".to_owned()], json!([]));
    assert_eq!(search(&mews, "SunDial+tests").await, both);
    let first = "/v0.1/servers?search=sundial&version=latest&limit=100";
    assert_eq!(registry.asked(), [first.into(), format!("{first}&cursor=1"), format!("{first}&cursor=2")]);
    assert_eq!(search(&mews, "sundial").await, both);
    assert_like(&operator.get(&entry_path("a.example/none")).await.expect(404), json!({"code": "entry_not_found"}));
    assert_eq!(registry.asked(), ["/v0.1/servers/a.example%2Fnone/versions/latest"]);
}

#[tokio::test]
async fn a_source_that_fails_is_named_and_hides_no_other() {
    let long = StandIn::start((0..11).map(|number| clock(&format!("a.example/other{number}"))).collect()).await;
    let huge = serve(Router::new().fallback(async || " ".repeat(5 << 20))).await;
    let login = serve(Router::new().fallback(async || "<h1>Sign in</h1>")).await;
    let wrong_token = long.url.replace(TOKEN, "a-wrong-token");
    let mews = offline(json!(["own.json", wrong_token, huge, login, long.url, "absent.json", "broken.json"]));
    mews.write("config/own.json", format!("\u{feff}{:#}", clock("a.example/sundial")).replace('\n', "\r\n"));
    mews.write("config/broken.json", "{\"name\": ");
    let mews = started(mews).await;

    let (ids, warnings) = search(&mews, "sundial").await;
    assert_eq!(ids, ["a.example/sundial"]);
    let causes =
        ["401", "larger than 4 MiB", "expected value", "more matches", "absent.json", "not a valid server.json"];
    assert_like(&warnings, causes.iter().map(|cause| json!({"$contains": cause})).collect());
    assert!(!warnings.to_string().contains("token"), "{warnings}");
    // A file needs no search; a name is not looked for behind a source that fails.
    assert_like(&get_in(&mews, "en", REGISTRY).await["servers"], json!({"$contains": {"id": "a.example/sundial"}}));
    assert_eq!(install(&mews, "a.example/other1", json!({})).await.json["code"], "catalog_source_failed");
}

#[tokio::test]
async fn a_slow_registry_is_waited_for_and_a_failed_one_is_not_taken_for_no_match() {
    let slow = async || {
        tokio::time::sleep(std::time::Duration::from_secs(20)).await;
        Json(json!({"servers": [{"server": clock("a.example/sundial")}]}))
    };
    let mews = started(offline(json!([serve(Router::new().route("/v0.1/servers", get(slow))).await]))).await;
    let found = mews.cli(&["catalog", "search", "sundial"]).await;
    assert!(found.success().contains("a.example/sundial"), "{}", found.stdout);
    assert!(found.stderr.contains("Waiting for the registry"), "{}", found.stderr);
    assert!(mews.cli(&["catalog", "search", "sundial", "moon"]).await.success().contains("No entry matches"));

    let mews = started(offline(json!([serve(Router::new()).await]))).await;
    let found = mews.cli(&["catalog", "search", "sundial"]).await;
    assert!(found.success().contains("the search is incomplete"), "{}", found.stdout);
}
