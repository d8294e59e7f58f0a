//! Servers, tools and paths as the policies are told of them.

use std::path::Path;
use std::sync::Arc;

use mews_callers::log_monitored;
use mews_config::{Reach, ResolvedServer, Stdio, Transport};
use mews_plugins::{CallFacts, CallerFacts, Judgement, Refusal, ServerFacts, ToolFacts, Verdict};
use mews_wire::{Object, quote};

pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

pub fn server_facts(name: &str, server: &ResolvedServer) -> ServerFacts {
    let facts = ServerFacts {
        name: name.into(),
        transport: server.reach.transport().as_str().into(),
        ..ServerFacts::default()
    };
    match &server.reach {
        Reach::Stdio(stdio) => ServerFacts {
            command: Some(stdio.command.clone()),
            args: stdio.args.clone(),
            env: stdio.env.clone().into_iter().collect(),
            cwd: stdio.cwd.clone().or_else(|| std::env::current_dir().ok()).map(text),
            granted_folders: stdio
                .sandbox
                .iter()
                .flat_map(|sandbox| sandbox.read.iter().chain(&sandbox.write))
                .map(text)
                .collect(),
            ..facts
        },
        Reach::Remote(remote) => ServerFacts { url: Some(remote.url.to_string()), ..facts },
        Reach::Wasm(wasm) => ServerFacts {
            command: Some(text(&wasm.component)),
            env: wasm.env.clone().into_iter().collect(),
            granted_folders: wasm.grants.read.iter().chain(&wasm.grants.write).map(text).collect(),
            ..facts
        },
    }
}

/// Fetching a server's code is judged as a launch of its own, since its command need not say what that code is.
pub fn clone_facts(name: &str, server: &ResolvedServer) -> Option<Arc<ServerFacts>> {
    let Reach::Stdio(Stdio { checkout: Some(checkout), .. }) = &server.reach else { return None };
    Some(Arc::new(ServerFacts {
        name: name.into(),
        transport: Transport::Stdio.as_str().into(),
        command: Some("git".into()),
        args: vec!["clone".into(), format!("git+{}", checkout.source)],
        granted_folders: checkout.local.iter().map(text).collect(),
        ..ServerFacts::default()
    }))
}

pub fn tool_facts(id: &str, name: &str, definition: &Object) -> ToolFacts {
    ToolFacts { id: id.into(), name: name.into(), definition: definition.raw().clone().into_bytes() }
}

/// A path as the `path` argument of a tool that only reads, named after what is done with it.
pub fn path_facts(
    caller: Arc<CallerFacts>,
    server: Arc<ServerFacts>,
    action: &str,
    path: &str,
    at: i64,
) -> Arc<CallFacts> {
    let definition = Object::of(&[("name", Some(&quote(action))), ("annotations", Some(r#"{"readOnlyHint":true}"#))]);
    let (tool, arguments) =
        (Arc::new(tool_facts(action, action, &definition)), format!(r#"{{"path":{}}}"#, quote(path)).into());
    Arc::new(CallFacts { caller, tool, server, arguments, time_ms: at as u64 })
}

/// For a server or a definition, which is never a question for a person and has no audit row.
pub fn concluded(judgement: Judgement, subject: &str) -> Option<Refusal> {
    log_monitored(&judgement.monitored, subject);
    refusal(judgement.verdict)
}

pub fn refusal(verdict: Verdict) -> Option<Refusal> {
    match verdict {
        Verdict::Allow => None,
        Verdict::Ask(refusal) | Verdict::Deny(refusal) => Some(*refusal),
    }
}
