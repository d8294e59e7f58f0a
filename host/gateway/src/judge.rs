//! Tells the policies what they need to know, and takes their verdicts.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use mews_config::{Reach, ResolvedServer, Stdio, Transport};
use mews_plugins::{CallFacts, CallerFacts, Judgement, Refusal, RequestFacts, ServerFacts, ToolFacts, Verdict};
use mews_wire::{Object, method, quote};
use serde_json::{Value, json};
use url::Url;

use crate::call::{Ask, Attempt, Because, Stop, Target};
use crate::content::{Content, Kind, readings};
use crate::mcp::Client;
use crate::monitor;
use crate::server::Server;
use crate::snapshot::Snapshot;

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

/// The request once for each way to read its URI, each with the call that stands for it if it reads a file.
pub fn request_readings(request: &RequestFacts) -> Vec<(Arc<RequestFacts>, Option<Arc<CallFacts>>)> {
    let RequestFacts { caller, server, method, kind, name, time_ms, .. } = request;
    let names = readings(name).take(if kind == Kind::Resource.as_str() { usize::MAX } else { 1 });
    let reading = |name: Cow<'_, str>| {
        let is_file = method.starts_with("resources/") && Url::parse(&name).is_ok_and(|url| url.scheme() == "file");
        let as_call = || path_facts(caller.clone(), server.clone(), method::READ_RESOURCE, &name, *time_ms as i64);
        (Arc::new(RequestFacts { name: name.to_string(), ..request.clone() }), is_file.then(as_call))
    };
    names.map(reading).collect()
}

/// For a server or a definition, which is never a question for a person and has no audit row.
pub fn concluded(judgement: Judgement, subject: &str) -> Option<Refusal> {
    monitor::log(&judgement.monitored, subject);
    refusal(judgement.verdict)
}

fn refusal(verdict: Verdict) -> Option<Refusal> {
    match verdict {
        Verdict::Allow => None,
        Verdict::Ask(refusal) | Verdict::Deny(refusal) => Some(*refusal),
    }
}

impl Snapshot {
    pub(crate) fn caller_facts(&self, client: &Client) -> Arc<CallerFacts> {
        if let Some(turn) = client.identity.turn() {
            return turn.facts.clone();
        }
        let agent = self.agent_of(&client.identity).map(|agent| agent.facts.clone()).unwrap_or_default();
        match client.folder() {
            Some(folder) => Arc::new(CallerFacts { folders: vec![text(folder)], ..CallerFacts::clone(&agent) }),
            None => agent,
        }
    }

    /// A policy sees a server's launch, and may quote it.
    fn because(&self, Refusal { plugin, reason }: Refusal) -> Because {
        let cleaned = |message: &str| self.secrets.remove_from_text(message).into_owned();
        let translations =
            reason.translations.into_iter().map(|(language, message)| (language, cleaned(&message))).collect();
        Because { policy: Some(plugin), message: cleaned(&reason.message), code: cleaned(&reason.code), translations }
    }

    fn obey(&self, verdict: Verdict) -> Result<Option<Ask>, Stop> {
        match verdict {
            Verdict::Allow => Ok(None),
            Verdict::Ask(refusal) => Ok(Some(Ask { because: self.because(*refusal), widenable: false })),
            Verdict::Deny(refusal) => Err(Stop::Denied(self.because(*refusal))),
        }
    }

    /// A monitored verdict, as an audit row holds it.
    pub(crate) fn finding_of(&self, verdict: Verdict) -> Option<Value> {
        let word = verdict.as_str();
        let Because { policy, code, message, .. } = self.because(refusal(verdict)?);
        Some(json!({"policy": policy, "verdict": word, "code": code, "reason": message}))
    }

    /// Only a denial keeps a folder from a server: what asks is put to the calls that work in it.
    pub(crate) async fn judge_root(&self, client: &Client, server: &Server, path: &str, at: i64) -> Result<(), Stop> {
        let facts = path_facts(self.caller_facts(client), server.facts.clone(), method::LIST_ROOTS, path, at);
        let mut judgement = self.plugins.judge_call(&facts).await;
        judgement.monitored.retain(|verdict| matches!(verdict, Verdict::Deny(_)));
        self.obey(client.monitored.enforced(judgement)).map(drop)
    }

    /// Judges the server as it would be launched for this project.
    pub(crate) async fn judge_launch(&self, client: &Client, server: &Server, project: &Path) -> Result<(), Stop> {
        let facts = Arc::new(server_facts(&server.name, &server.resolved.with_project(project)));
        self.obey(client.monitored.enforced(self.plugins.admit_server(&facts).await)).map(drop)
    }
}

impl Attempt<'_, '_> {
    pub(crate) async fn ask_policies(&self) -> Result<Option<Ask>, Stop> {
        let route = match self.target {
            Target::Tool(route) => route,
            Target::Content(content) => return Box::pin(self.ask_about(content)).await,
        };
        let facts = Arc::new(CallFacts {
            caller: self.caller.clone(),
            tool: route.tool.facts.clone(),
            server: route.server_facts().clone(),
            arguments: self.arguments.clone().into_bytes(),
            time_ms: self.at as u64,
        });
        let judgement = self.snapshot.plugins.judge_known_call(&facts, &route.exemptions).await;
        self.snapshot.obey(self.client.monitored.enforced(judgement))
    }

    async fn ask_about(&self, content: &Content) -> Result<Option<Ask>, Stop> {
        let request = RequestFacts {
            caller: self.caller.clone(),
            server: content.server.facts.clone(),
            method: content.method.into(),
            kind: content.kind.as_str().into(),
            name: content.name.clone(),
            arguments: self.arguments.clone().into_bytes(),
            time_ms: self.at as u64,
        };
        let mut objection = None;
        for (request, as_call) in request_readings(&request) {
            let judgement = self.snapshot.plugins.judge_request(&request, as_call.as_ref()).await;
            objection = objection.or(self.snapshot.obey(self.client.monitored.enforced(judgement))?);
        }
        Ok(objection)
    }
}
