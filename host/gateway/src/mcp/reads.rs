//! Requests for prompts, resources, completions and tasks, on their way through the decision.

use std::borrow::Cow;
use std::sync::Arc;

use mews_wire::{Era, Kind as JsonKind, Object, Raw, Reply, code, method, quote};
use serde_json::json;

use super::client::Client;
use super::link::Link;
use crate::Gateway;
use crate::call::{Asking, Cleared, Permit, Record, Stop, Target, refuse_look_alike_keys};
use crate::content::{Content, Kind};
use crate::offer::Offer;
use crate::view::View;

fn malformed(problem: impl std::fmt::Display) -> Stop {
    Stop::Malformed(Reply::error(code::INVALID_PARAMS, problem))
}

pub(super) fn required<'a>(params: &'a Object, key: &str) -> Result<Cow<'a, str>, Stop> {
    refuse_look_alike_keys(params).map_err(Stop::Malformed)?;
    params.string(key).ok_or_else(|| malformed(format_args!("`{key}` must be a string")))
}

/// What a client asks for, by its own name for it.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub method: &'static str,
    pub kind: Kind,
    pub id: &'a str,
    pub arguments: &'a Raw,
}

/// A request that has passed the decision.
pub(super) struct Allowed<'c> {
    pub view: Arc<View>,
    pub offer: Arc<Offer>,
    pub content: Content,
    pub permit: Permit<'c>,
}

/// The key that names what the request is about, and the object that has it.
fn reference(method: &str, params: &Object) -> Result<(Kind, &'static str, Object), Stop> {
    Ok(match method {
        method::GET_PROMPT => (Kind::Prompt, "name", params.clone()),
        method::READ_RESOURCE => (Kind::Resource, "uri", params.clone()),
        method::COMPLETE => {
            refuse_look_alike_keys(params).map_err(Stop::Malformed)?;
            let reference = params.object("ref").unwrap_or_default();
            // A server may go by the type or by the key, and must find only what was judged.
            match (reference.string("type").as_deref(), reference.get("uri")) {
                (Some("ref/prompt") | None, None) => (Kind::Prompt, "name", reference.clone()),
                (Some("ref/resource") | None, Some(_)) => (Kind::Resource, "uri", reference.clone()),
                _ => return Err(malformed("`ref` names neither a prompt nor a resource")),
            }
        }
        _ => (Kind::Task, "taskId", params.clone()),
    })
}

/// Those of a prompt, or the one that is being completed.
fn arguments(method: &str, params: &Object) -> Option<Raw> {
    params.shared(if method == method::COMPLETE { "argument" } else { "arguments" })
}

impl Gateway {
    /// Decides a request and relays it. It fails with an error of Mews's own.
    pub(super) async fn read(
        &self,
        client: &Client,
        method: &'static str,
        params: &Object,
        link: &Link,
    ) -> Result<Reply, Reply> {
        let (snapshot, arguments) = (self.snapshot.load_full(), arguments(method, params));
        let mut record =
            self.record(&snapshot, client, method.into(), arguments.clone()).await.map_err(Stop::into_error)?;
        self.trace(&mut record, client, params, link);
        let answered = async {
            let (kind, key, reference) = reference(method, params)?;
            let id = required(&reference, key)?;
            let arguments = match arguments.as_ref().map(|given| (given, given.json().kind())) {
                Some((given, JsonKind::Object)) => given,
                Some((_, JsonKind::Null)) | None => &Object::EMPTY.raw().clone(),
                Some(_) => return Err(malformed("`arguments` must be an object")),
            };
            let wanted = Wanted { method, kind, id: &id, arguments };
            let Allowed { view, offer, content, permit } = self.allow(client, &wanted, link, &mut record).await?;
            if method == method::COMPLETE && !offer.completes() {
                let none = Reply::Result(Object::from_value(&json!({"completion": {"values": []}})));
                let none = super::adapt::reply(none, method, Era::Legacy, client.profile.revision);
                return self.outlet(client, &view, None, false).reply(none).await;
            }
            let own_name = (content.name != id).then(|| quote(&content.name));
            let renamed = own_name.as_deref().map(|own_name| (key, Some(own_name)));
            let reference = (method == method::COMPLETE).then(|| reference.patched(renamed.as_slice()));
            let patch = reference.as_ref().map(|reference| ("ref", Some(reference.as_str()))).or(renamed);
            let outgoing = mews_upstream::Outgoing { method, params, patch: patch.as_slice(), tool: None, trace: &[] };
            self.forward(client, &view, &permit, (&offer, None), outgoing, link).await
        };
        let answered = answered.await;
        record.monitored(&snapshot, client);
        record.conclude(&answered);
        replied(answered)
    }

    /// Finds what is wanted, and puts it through the decision.
    pub(super) async fn allow<'c>(
        &self,
        client: &'c Client,
        wanted: &Wanted<'_>,
        link: &Link,
        record: &mut Record,
    ) -> Result<Allowed<'c>, Stop> {
        let (Wanted { method, kind, id, arguments }, mut asking) = (*wanted, Asking::default());
        let can_ask = matches!(method, method::GET_PROMPT | method::READ_RESOURCE).then_some(link);
        loop {
            let snapshot = self.snapshot.load_full();
            let view = self.view_with(&snapshot, client, can_ask, |_| true).await;
            let found = match kind {
                Kind::Prompt => view.prompt(id).map(|prompt| (&prompt.offer, Cow::from(&*prompt.name))),
                Kind::Resource => view.resource(&self.links, client, id),
                Kind::Task => {
                    self.task_source(client, id).and_then(|(server, own)| Some((view.offer(server)?, own.into())))
                }
            };
            let subject = snapshot.secrets.remove_from_text(id).into();
            record.concerns(found.as_ref().map(|(offer, _)| &offer.server.name), subject);
            let (offer, name) = found.ok_or_else(|| kind.not_offered(&snapshot, client, id))?;
            let content =
                Content { variant: offer.variant.clone(), ..view.content(method, kind, &offer.server, id, &name) };
            let attempt = self.attempt(client, &snapshot, Target::Content(&content), arguments);
            if let Some(permit) = self.permit(&attempt, &mut asking, link, record).await? {
                return Ok(Allowed { offer: offer.clone(), view, content, permit });
            }
        }
    }

    /// A resource's name and URI are often the very data that a mask is for.
    pub(super) async fn masked_resources(&self, client: &Client, view: &View) -> Result<Reply, Stop> {
        let mut resources = Vec::new();
        for offer in &view.offers {
            let mut outlet = self.outlet(client, view, Some(&offer.server), false);
            for resource in view.allowed(offer, &offer.resources) {
                resources.push(outlet.clear(resource.clone()).await?.as_str().to_owned());
            }
        }
        let list = Reply::Result(Object::of(&[("resources", Some(&format!("[{}]", resources.join(","))))]));
        Ok(super::adapt::reply(list, method::LIST_RESOURCES, Era::Legacy, client.profile.revision))
    }
}

/// What the server said, or else Mews's own error.
pub(super) fn replied(read: Result<Cleared, Stop>) -> Result<Reply, Reply> {
    read.map(Cleared::into_reply).map_err(Stop::into_error)
}
