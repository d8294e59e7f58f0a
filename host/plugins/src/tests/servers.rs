use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;

use axum::extract::{ConnectInfo, Request};
use axum::response::{Html, IntoResponse, Redirect};
use mews_http::{Reach, is_public};
use mews_wire::json::Json;
use parking_lot::Mutex;

use super::*;
use crate::grants::hosts::HostPattern;
use crate::grants::{Egress, Granted};

async fn server(file: &str, grants: Grants) -> WasmServer {
    WasmServer::start("tested", component(file).await, &PluginOptions::default(), grants).await.unwrap()
}

async fn request(server: &WasmServer, method: &str, params: Value) -> Result<Value, RequestError> {
    let result = server.request(method, Json::parse(&params.to_string()).unwrap()).await?;
    Ok(serde_json::from_str(&result).unwrap())
}

/// A tool's text, as an error if the result is one.
async fn use_tool(server: &WasmServer, name: &str, arguments: Value) -> Result<String, String> {
    let result = request(server, "tools/call", json!({ "name": name, "arguments": arguments })).await.unwrap();
    let text = result["content"][0]["text"].as_str().unwrap().to_owned();
    if result["isError"] == true { Err(text) } else { Ok(text) }
}

async fn probe(server: &WasmServer, tool: &str, target: &str) -> Result<String, String> {
    use_tool(server, tool, json!({ "target": target })).await
}

fn hosts(hosts: &[&str]) -> Grants {
    Grants { hosts: hosts.iter().map(|&host| host.into()).collect(), ..Grants::default() }
}

/// A site on loopback, with the client's address of each request that it got. `/to?URL` redirects.
async fn site() -> (SocketAddr, Arc<Mutex<Vec<SocketAddr>>>) {
    let visits = Arc::<Mutex<Vec<_>>>::default();
    let seen = visits.clone();
    let answer = move |ConnectInfo(client): ConnectInfo<SocketAddr>, request: Request| async move {
        seen.lock().push(client);
        if let Some(next) = request.uri().query() {
            return Redirect::temporary(next).into_response();
        }
        let body = axum::body::to_bytes(request.into_body(), 100).await.unwrap();
        Html(format!("<h1>Hello</h1>{}", str::from_utf8(&body).unwrap())).into_response()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let app = axum::Router::new().fallback(answer).into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    (address, visits)
}

#[tokio::test]
async fn answers_come_in_the_shapes_of_mcp() {
    let server = server(SERVER, Grants::default()).await;
    let who = json!({ "name": "who", "description": "A name", "required": true });
    for (method, params, expected) in [
        ("ping", json!({}), Ok(json!({}))),
        ("resources/list", json!({}), Ok(json!({ "resources": [{ "uri": "note://first", "name": "note" }] }))),
        (
            "resources/templates/list",
            json!({}),
            Ok(json!({ "resourceTemplates": [{ "uriTemplate": "note://{name}", "name": "note" }] })),
        ),
        (
            "resources/read",
            json!({ "uri": "note://a" }),
            Ok(json!({ "contents": [{ "uri": "note://a", "text": "a" }, { "uri": "note://a", "blob": "YQ==" }] })),
        ),
        (
            "prompts/list",
            json!({}),
            Ok(json!({ "prompts": [{ "name": "greet", "description": "Greets", "arguments": [who] }] })),
        ),
        (
            "prompts/get",
            json!({ "name": "greet", "arguments": { "who": "\"x\"" } }),
            Ok(json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "Greet \"x\"" } }] })),
        ),
        (
            "tools/call",
            json!({ "name": "image", "arguments": { "target": "{\"n\":1}" } }),
            Ok(
                json!({ "content": [{ "type": "image", "data": "AQID", "mimeType": "image/png" }], "structuredContent": { "n": 1 }, "isError": false }),
            ),
        ),
        ("tools/call", json!({ "name": "image", "arguments": { "target": "{}, \"_meta\": 1" } }), Err(-32603)),
        ("tools/call", json!({ "name": "trap" }), Err(-32603)),
        ("tools/call", json!({ "name": "exists", "arguments": { "target": "/" } }), Err(-32603)),
        ("tools/call", json!({ "name": "nothing" }), Err(-32602)),
        ("tools/call", json!({ "name": "read", "arguments": [] }), Err(-32602)),
        ("resources/read", json!({}), Err(-32602)),
        ("prompts/get", json!({ "name": "greet" }), Err(-32602)),
        ("tasks/list", json!({}), Err(-32601)),
    ] {
        assert_eq!(
            request(&server, method, params.clone()).await.map_err(|error| error.code()),
            expected,
            "{method} {params}"
        );
    }
}

#[tokio::test]
async fn only_granted_folders_are_reached() {
    let folder = TempDir::new().unwrap();
    let at = |path: &str| format!("{}/{path}", folder.path().display());
    for name in ["read", "write", "private"] {
        fs::create_dir(at(name)).unwrap();
        fs::write(at(&format!("{name}/file")), name).unwrap();
    }
    symlink("../private", at("write/relative")).unwrap();
    symlink(at("private/file"), at("write/absolute")).unwrap();
    symlink("file", at("read/inner")).unwrap();
    let server = server(SERVER, Grants { read: vec![at("read")], write: vec![at("write")], ..Grants::default() }).await;

    for (tool, path, expected) in [
        ("read", "read/file", Some("read")),
        ("read", "read/inner", Some("read")),
        ("write", "write/new", Some("done")),
        ("read", "write/new", Some("written")),
        ("write", "read/file", None),
        ("write", "read/new", None),
        ("list", "read/..", None),
    ] {
        assert_eq!(probe(&server, tool, &at(path)).await.ok().as_deref(), expected, "{tool} {path}");
    }
    assert!(probe(&server, "list", &at("read")).await.unwrap().contains("inner"));
    for path in ["private/file", "write/../private/file", "write/relative/file", "write/absolute"] {
        for tool in ["read", "write"] {
            assert!(probe(&server, tool, &at(path)).await.is_err(), "{tool} {path}");
        }
    }
    assert_eq!(
        [at("read/file"), at("private/file")].map(|path| fs::read_to_string(path).unwrap()),
        ["read", "private"]
    );

    fs::remove_dir_all(at("read")).unwrap();
    symlink("private", at("read")).unwrap();
    request(&server, "tools/call", json!({ "name": "trap" })).await.unwrap_err();
    let on_a_new_instance = request(&server, "tools/list", json!({})).await;
    assert!(on_a_new_instance.unwrap_err().to_string().contains("leads elsewhere"));
}

#[tokio::test]
async fn a_secret_must_be_both_asked_for_and_granted() {
    let secrets = vec![("PROBE_KEY".into(), "asked".into()), ("OTHER_KEY".into(), "not asked".into())];
    let (granted, bare) =
        (server(SERVER, Grants { secrets, ..Grants::default() }).await, server(SERVER, Grants::default()).await);
    for (server, name, value) in [
        (&granted, "PROBE_KEY", "asked"),
        (&granted, "OTHER_KEY", "unset"),
        (&granted, "PATH", "unset"),
        (&bare, "PROBE_KEY", "unset"),
    ] {
        assert_eq!(probe(server, "secret", name).await.unwrap(), value);
    }
}

#[test]
fn grants_that_make_no_sense_are_refused() {
    let folder = |path: &str| Grants { read: vec![path.into()], ..Grants::default() };
    let bad_hosts =
        ["https://a.test", "a.test/path", "a*.test", "*.", "me@a.test", "a.test:99999", ""].map(|host| hosts(&[host]));
    for grants in bad_hosts.into_iter().chain([folder("relative"), folder("/no/such/folder")]) {
        assert!(Granted::new(&[Capability::ReadFolders], grants.clone()).is_err(), "{:?}", (grants.hosts, grants.read));
    }
}

#[tokio::test]
async fn only_granted_hosts_are_reached() {
    let (address, visits) = site().await;
    let (by_address, by_name) = (address.to_string(), format!("localhost:{}", address.port()));
    for grants in [hosts(&[]), hosts(&["*"]), hosts(&["127.0.0.1:1", "*.localhost"])] {
        let server = server(SERVER, grants).await;
        for host in [&by_address, &by_name, &format!("2130706433:{}", address.port())] {
            let error = probe(&server, "post", &format!("http://{host}/")).await.unwrap_err();
            assert!(error.contains("not granted"), "{host}: {error}");
        }
    }
    assert_eq!(visits.lock().len(), 0);

    let server = server(SERVER, hosts(&["localhost"])).await;
    assert_eq!(probe(&server, "post", &format!("http://{by_name}")).await.unwrap(), "<h1>Hello</h1>posted");
    // A connection returns to the pool a moment after its response.
    for _ in 0..20 {
        assert_eq!(probe(&server, "get", &format!("http://{by_name}/page")).await.unwrap(), "<h1>Hello</h1>");
    }
    assert!(std::collections::HashSet::<&SocketAddr>::from_iter(&*visits.lock()).len() < 21, "connections are reused");
}

#[tokio::test]
async fn fetch_follows_a_redirect_only_to_a_granted_host() {
    let ((granted, _), (other, other_visits)) = (site().await, site().await);
    let server = server("catalog/fetch.wasm", hosts(&["*", &granted.to_string()])).await;
    let via =
        async |next: String| use_tool(&server, "fetch", json!({ "url": format!("http://{granted}/to?{next}") })).await;
    assert_eq!(via("/page".into()).await.unwrap(), format!("Contents of http://{granted}/page:\n\n# Hello"));
    for host in ["127.0.0.1", "localhost"] {
        assert!(via(format!("http://{host}:{}/", other.port())).await.unwrap_err().contains("not granted"));
    }
    assert_eq!(other_visits.lock().len(), 0);
}

#[tokio::test]
async fn time_needs_no_grant() {
    let server = server("catalog/time.wasm", Grants::default()).await;
    let tool = &request(&server, "tools/list", json!({})).await.unwrap()["tools"][0];
    assert_eq!((&tool["inputSchema"]["type"], &tool["annotations"]["readOnlyHint"]), (&json!("object"), &json!(true)));
    let now = use_tool(&server, tool["name"].as_str().unwrap(), json!({ "timezone": "Asia/Tokyo" })).await.unwrap();
    assert!(now.contains("+09:00") && !now.contains("1970"), "{now}");
    assert_eq!(request(&server, "prompts/list", json!({})).await, Err(RequestError::MethodNotFound));
}

#[test]
fn host_patterns_cover_what_they_say() {
    use Reach::{Anywhere, Public};
    for (asked, granted, url, reach) in [
        ("*", "API.test", "https://api.TEST./", Some(Anywhere)),
        ("*", "api.test", "https://api.test.other.test/", None),
        ("*", "api.test", "https://api.test@other.test/", None),
        ("*", "api.test:443", "https://api.test/", Some(Anywhere)),
        ("*", "api.test:443", "http://api.test/", None),
        ("*", "*.api.test", "https://a.b.api.test/", Some(Public)),
        ("*", "*.api.test", "https://api.test/", None),
        ("*", "*.api.test", "https://otherapi.test/", None),
        ("api.test", "*", "https://api.test/", Some(Public)),
        ("api.test", "*", "https://other.test/", None),
        ("*", "*", "http://[::1]/", None),
        ("*", "[::1]", "http://[::1]:8080/", Some(Anywhere)),
    ] {
        let [asked, granted] = [asked, granted].map(|pattern| vec![HostPattern::parse(pattern).unwrap()]);
        assert_eq!(Egress::new(asked, granted).reach(&url.parse().unwrap()).ok(), reach, "{url}");
    }
}

#[test]
fn only_global_addresses_are_public() {
    let public = "1.1.1.1 172.32.0.1 100.128.0.1 223.1.1.1 2606:4700::1 2001:4860::1 ::ffff:1.1.1.1 64:ff9b::101:101";
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.1.1 224.0.0.1 255.255.255.255
                   :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: fd00::1 fe80::1 ff02::1";
    for (addresses, expected) in [(public, true), (private, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}
