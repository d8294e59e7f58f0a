//! The official SDKs' clients reach real servers through one Mews.

use std::path::Path;
use std::process::Stdio;

use futures_util::{sink, stream};
use rmcp::model::{CallToolRequestParams, ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::*;

#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    TypeScript1,
    TypeScript2,
    Python(&'static str),
    Rust,
}

/// Each client, with the revision that it should settle on.
const CLIENTS: [(Sdk, &str); 5] = [
    (Sdk::TypeScript1, LEGACY),
    (Sdk::TypeScript2, MODERN),
    (Sdk::Python("legacy"), LEGACY),
    (Sdk::Python("auto"), MODERN),
    (Sdk::Rust, LEGACY),
];

/// A tool, its arguments, and something that its result says.
pub type Call = (String, Value, &'static str);

impl Sdk {
    /// Connects to `{url, token}` or `{command, args, env}`, and reports `{revision, tools, results}`.
    pub async fn visit(self, server: &Value, calls: &[Call], home: &Path) -> Value {
        let (node, python) = (third_party("base/bin/node"), third_party("python/bin/python"));
        let (program, script, mode) = match self {
            Self::TypeScript1 => (node, "typescript.mjs", "1"),
            Self::TypeScript2 => (node, "typescript.mjs", "2"),
            Self::Python(mode) => (python, "python.py", mode),
            Self::Rust => return patiently("rmcp", visit_with_rmcp(server, calls, home)).await,
        };
        let calls: Value =
            calls.iter().map(|(name, arguments, _)| json!({ "name": name, "arguments": arguments })).collect();
        let args = [mode, &server.to_string(), &calls.to_string()];
        run(command(program, home).arg(repository("tests/clients").join(script)).args(args)).await.json()
    }

    async fn check(self, revision: &str, server: &Value, calls: &[Call], home: &Path) {
        println!("{self:?} to {server}");
        let report = self.visit(server, calls, home).await;
        assert_eq!(report["revision"], revision);
        for (index, (name, _, says)) in calls.iter().enumerate() {
            assert_like(&report["tools"], json!({ "$contains": name }));
            let content = json!({ "$contains": { "text": { "$contains": says } } });
            assert_like(&report["results"][index], json!({ "isError": { "$not": true }, "content": content }));
        }
    }
}

async fn visit_with_rmcp(server: &Value, calls: &[Call], home: &Path) -> Value {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if let Some(url) = server["url"].as_str() {
        let config = StreamableHttpClientTransportConfig::with_uri(url).auth_header(text(&server["token"]));
        return report(().serve(StreamableHttpClientTransport::with_client(http(), config)).await.unwrap(), calls)
            .await;
    }
    let mut command = command(text(&server["command"]), home);
    command.args(server["args"].as_array().unwrap().iter().map(text));
    command.envs(server["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let outgoing = sink::unfold(child.stdin.take().unwrap(), async |mut pipe, message: ClientJsonRpcMessage| {
        pipe.write_all(format!("{}\n", json!(message)).as_bytes()).await.map(|()| pipe)
    });
    let incoming = stream::unfold(BufReader::new(child.stdout.take().unwrap()).lines(), async |mut lines| {
        let line = lines.next_line().await.unwrap()?;
        Some((serde_json::from_str::<ServerJsonRpcMessage>(&line).unwrap(), lines))
    });
    report(().serve((Box::pin(outgoing), Box::pin(incoming))).await.unwrap(), calls).await
}

async fn report(client: RunningService<RoleClient, ()>, calls: &[Call]) -> Value {
    let tools: Vec<_> = client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    let mut results = Vec::new();
    for (name, arguments, _) in calls {
        let call = CallToolRequestParams::new(name.clone()).with_arguments(arguments.as_object().unwrap().clone());
        results.push(client.call_tool(call).await.unwrap());
    }
    let revision = client.peer_info().unwrap().protocol_version.clone();
    client.cancel().await.unwrap();
    json!({ "revision": revision, "tools": tools, "results": results })
}

#[tokio::test]
async fn list_and_call_real_servers_over_http_and_stdio() {
    let mut mews = Mews::default();
    let (home, project) = (mews.path("home"), mews.folder("project"));
    let note = mews.write("project/note.txt", "The kestrel is fed at dawn.");
    run(command("git", &home).args(["init", &project])).await.success();
    let (streamable, sse) = tokio::join!(Remote::everything("streamableHttp"), Remote::everything("sse"));
    mews.configure(json!({ "mcp_servers": {
        "files": npm_server("server-filesystem", &[&project]),
        "git": python_server("mcp-server-git", &["--repository", &project]),
        "piped": npm_server("server-everything", &["stdio"]),
        "streamable": streamable.entry(),
        "sse": sse.entry(),
    }}));
    mews.launch().await;
    mews.all_connected().await;

    let mut calls: Vec<Call> = vec![
        ("mcp_files_read_text_file".into(), json!({ "path": note }), "fed at dawn"),
        ("mcp_git_git_status".into(), json!({ "repo_path": project }), "note.txt"),
    ];
    for server in ["piped", "streamable", "sse"] {
        calls.push((format!("mcp_{server}_echo"), json!({ "message": "héllo 🦅" }), "héllo 🦅"));
        calls.push((format!("mcp_{server}_get-sum"), json!({ "a": 19, "b": 23 }), "42"));
    }
    let token = token_of(AGENT);
    let env = json!({ "MEWS_URL": mews.url, "MEWS_TOKEN": token });
    let over_http = json!({ "url": format!("{}/mcp", mews.url), "token": token });
    let over_stdio = json!({ "command": env!("CARGO_BIN_EXE_mews"), "args": ["stdio"], "env": env });
    for (sdk, revision) in CLIENTS {
        tokio::join!(sdk.check(revision, &over_http, &calls, &home), sdk.check(revision, &over_stdio, &calls, &home));
    }

    let (tool, arguments, says) = &calls[0];
    let printed = mews.cli(&["call", tool, &arguments.to_string(), "--agent", AGENT, "--json"]).await.json();
    assert!(printed.to_string().contains(says), "{printed}");
}

/// The other tests lean on the fixture, so the official clients must accept it too.
#[tokio::test]
async fn accept_the_fixture() {
    let home = tempfile::tempdir().unwrap();
    let calls = [("echo".into(), json!({ "text": "hello" }), "hello")];
    for (sdk, revision) in CLIENTS {
        let remote = Remote::fixture(&["--revision", revision, "--token", "secret"]).await;
        sdk.check(revision, &json!({ "url": remote.url, "token": "secret" }), &calls, home.path()).await;
        let piped = json!({ "command": "node", "args": fixture(&["--revision", revision])["args"], "env": {} });
        sdk.check(revision, &piped, &calls, home.path()).await;
    }
}

#[tokio::test]
async fn reach_three_replicas_behind_nginx() {
    let own = allowed(fixture(&[]), json!({ "isolation": "session" }));
    let all = replicas(json!({ "mcp_servers": { "f": own } })).await;
    let (nginx, token, home) = (Nginx::before(&all).await, token_of(AGENT), all[0].path("home"));
    let env = json!({ "MEWS_URL": nginx.url, "MEWS_TOKEN": token });
    let over_http = json!({ "url": format!("{}/mcp", nginx.url), "token": token });
    let over_stdio = json!({ "command": env!("CARGO_BIN_EXE_mews"), "args": ["stdio"], "env": env });
    for (sdk, revision) in CLIENTS {
        // A session's calls all reach one process.
        let calls = ["1", "2", "3"].map(|count| {
            let tool = if revision == LEGACY { "mcp_f_count" } else { "mcp_f_echo" };
            (tool.into(), json!({ "text": count }), count)
        });
        tokio::join!(sdk.check(revision, &over_http, &calls, &home), sdk.check(revision, &over_stdio, &calls, &home));
    }
}
