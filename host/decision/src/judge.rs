//! Tells the policies what they need to know, and takes their verdicts.

use std::borrow::Cow;
use std::sync::Arc;

use mews_plugins::{CallFacts, Refusal, RequestFacts, Verdict};
use mews_routing::{Content, ContentKind, Snapshot, facts, readings, without_secrets};
use mews_wire::method;
use serde_json::{Value, json};
use url::Url;

use crate::attempt::{Attempt, Target};
use crate::stop::{Ask, Stop, StopReason};

/// The request once for each way to read its URI, each with the call that stands for it if it reads a file.
pub fn request_readings(request: &RequestFacts) -> Vec<(Arc<RequestFacts>, Option<Arc<CallFacts>>)> {
    let RequestFacts { caller, server, method, kind, name, time_ms, .. } = request;
    let names = readings(name).take(if kind == ContentKind::Resource.as_str() { usize::MAX } else { 1 });
    let reading = |name: Cow<'_, str>| {
        let is_file = method.starts_with("resources/") && Url::parse(&name).is_ok_and(|url| url.scheme() == "file");
        let as_call =
            || facts::path_facts(caller.clone(), server.clone(), method::READ_RESOURCE, &name, *time_ms as i64);
        (Arc::new(RequestFacts { name: name.to_string(), ..request.clone() }), is_file.then(as_call))
    };
    names.map(reading).collect()
}

/// A policy sees a server's launch, and may quote it.
fn because(snapshot: &Snapshot, refusal: Refusal) -> StopReason {
    let Refusal { plugin, reason } = without_secrets(refusal, &snapshot.secrets);
    let code = snapshot.secrets.remove_from_text(&reason.code).into_owned();
    StopReason { policy: Some(plugin), code, message: reason.message, translations: reason.translations }
}

pub fn obey(snapshot: &Snapshot, verdict: Verdict) -> Result<Option<Ask>, Stop> {
    match verdict {
        Verdict::Allow => Ok(None),
        Verdict::Ask(refusal) => Ok(Some(Ask { because: because(snapshot, *refusal), widenable: false })),
        Verdict::Deny(refusal) => Err(Stop::Denied(because(snapshot, *refusal))),
    }
}

/// A monitored verdict, as an audit row holds it.
pub fn finding_of(snapshot: &Snapshot, verdict: Verdict) -> Option<Value> {
    let word = verdict.as_str();
    let StopReason { policy, code, message, .. } = because(snapshot, facts::refusal(verdict)?);
    Some(json!({"policy": policy, "verdict": word, "code": code, "reason": message}))
}

impl Attempt<'_, '_> {
    pub async fn ask_policies(&self) -> Result<Option<Ask>, Stop> {
        let route = match self.target {
            Target::Tool(route) => route,
            Target::Content(content) => return Box::pin(self.ask_about(content)).await,
        };
        let facts = Arc::new(CallFacts {
            caller: self.facts.clone(),
            tool: route.tool.facts.clone(),
            server: route.server_facts().clone(),
            arguments: self.arguments.clone().into_bytes(),
            time_ms: self.at as u64,
        });
        let judgement = self.snapshot.plugins.judge_known_call(&facts, &route.exemptions).await;
        obey(self.snapshot, self.client.monitored.enforced(judgement))
    }

    async fn ask_about(&self, content: &Content) -> Result<Option<Ask>, Stop> {
        let request = RequestFacts {
            caller: self.facts.clone(),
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
            objection = objection.or(obey(self.snapshot, self.client.monitored.enforced(judgement))?);
        }
        Ok(objection)
    }
}
