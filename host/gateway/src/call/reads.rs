//! Requests for prompts, resources, completions and tasks, on their way through the decision.

use std::borrow::Cow;
use std::sync::Arc;

use mews_callers::{Client, Link, Session};
use mews_decision::{Asking, Attempt, Permit, Record, Stop, Target};
use mews_routing::{Content, ContentKind, List, Offer, Server, View, adapt};
use mews_upstream::{Subscription, Topic};
use mews_wire::{Era, Object, Raw, Reply, code, method, quote};
use serde_json::json;

use crate::call::{Calls, malformed, object_or_empty, refuse_look_alike_keys, required};
use crate::notify::subscribing_method;
use crate::outlet::{Cleared, conclude};
use crate::views::Purpose;

/// What a client asks for, by its own name for it.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub method: &'static str,
    pub kind: ContentKind,
    pub id: &'a str,
    pub arguments: &'a Raw,
}

/// A request that has passed the decision.
pub struct Allowed<'c> {
    pub view: Arc<View>,
    pub offer: Arc<Offer>,
    pub content: Content,
    pub permit: Permit<'c>,
}

/// The key that names what the request is about, and the object that has it.
fn reference(method: &str, params: &Object) -> Result<(ContentKind, &'static str, Object), Stop> {
    Ok(match method {
        method::GET_PROMPT => (ContentKind::Prompt, "name", params.clone()),
        _ if method::reads_resource(method) => (ContentKind::Resource, "uri", params.clone()),
        method::COMPLETE => {
            refuse_look_alike_keys(params)?;
            let reference = params.object("ref").unwrap_or_default();
            // A server may go by the type or by the key, and must find only what was judged.
            match (reference.string("type").as_deref(), reference.get("uri")) {
                (Some("ref/prompt") | None, None) => (ContentKind::Prompt, "name", reference.clone()),
                (Some("ref/resource") | None, Some(_)) => (ContentKind::Resource, "uri", reference.clone()),
                _ => return Err(malformed("`ref` names neither a prompt nor a resource")),
            }
        }
        _ => (ContentKind::Task, "taskId", params.clone()),
    })
}

/// Those of a prompt, or the one that is being completed.
fn arguments(method: &str, params: &Object) -> Option<Raw> {
    params.shared(if method == method::COMPLETE { "argument" } else { "arguments" })
}

impl Calls {
    /// Decides a request and relays it. It fails with an error of Mews's own.
    pub async fn read(
        &self,
        client: &Client,
        method: &'static str,
        params: &Object,
        link: &Link,
    ) -> Result<Reply, Reply> {
        let (snapshot, arguments) = (self.snapshot.load_full(), arguments(method, params));
        let mut record =
            self.auditor.record(&snapshot, client, method.into(), arguments.clone()).await.map_err(Stop::into_error)?;
        self.auditor.trace(&mut record, client, params, link);
        let answered = async {
            let (kind, key, reference) = reference(method, params)?;
            let id = required(&reference, key)?;
            let arguments = &object_or_empty(arguments)?;
            let wanted = Wanted { method, kind, id: &id, arguments };
            let Allowed { view, offer, content, permit } = self.allow(client, &wanted, link, &mut record).await?;
            if method == method::COMPLETE && !offer.completes() {
                let none = Reply::Result(Object::from_value(&json!({"completion": {"values": []}})));
                let none = adapt::reply(none, method, Era::Legacy, client.profile.revision);
                return self.outlets.outlet(client, &view, None, false).reply(none).await;
            }
            let own_name = (content.name != id).then(|| quote(&content.name));
            let renamed = own_name.as_deref().map(|own_name| (key, Some(own_name)));
            let reference = (method == method::COMPLETE).then(|| reference.patched(renamed.as_slice()));
            let patch = reference.as_ref().map(|reference| ("ref", Some(reference.as_str()))).or(renamed);
            let outgoing = mews_upstream::Outgoing { method, params, patch: patch.as_slice(), tool: None, trace: &[] };
            let cleared = self.forward(client, &view, &permit, (&offer, None), outgoing, link).await?;
            Ok(cleared.adapted(|reply| match reply {
                Reply::Result(result) if method == method::READ_DIRECTORY => {
                    Reply::Result(view.directory(&offer.server, &result))
                }
                reply => reply,
            }))
        };
        let answered = answered.await;
        record.monitored(&snapshot, client);
        conclude(&mut record, &answered);
        replied(answered).map_err(|error| match (method, error.error_code()) {
            // The skills extension has the modern code in either era.
            (method::GET_SKILL | method::READ_DIRECTORY, Some(code::RESOURCE_NOT_FOUND)) => {
                error.map(|error| error.patched(&[("code", Some(&code::INVALID_PARAMS.to_string()))]))
            }
            _ => error,
        })
    }

    /// Finds what is wanted, and puts it through the decision.
    pub async fn allow<'c>(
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
            let view = self.views.own_view(&snapshot, client, can_ask, |_| true, Purpose::Request).await;
            let found = match kind {
                ContentKind::Prompt => view.prompt(id).map(|prompt| (&prompt.offer, Cow::from(&*prompt.name))),
                ContentKind::Resource => view.resources.route(&self.links, &client.identity.caller, id),
                ContentKind::Task => self
                    .task_ids
                    .task_source(client, id)
                    .and_then(|(server, own)| Some((view.offer(server)?, own.into()))),
            };
            let subject = snapshot.secrets.remove_from_text(id).into();
            record.concerns(found.as_ref().map(|(offer, _)| &offer.server.name), subject);
            let (offer, name) = found.ok_or_else(|| Stop::not_offered(kind, &snapshot, client, id))?;
            let content =
                Content { variant: offer.variant.clone(), ..view.content(method, kind, &offer.server, id, &name) };
            let attempt = Attempt::new(client, &snapshot, Target::Content(&content), arguments, self.clock.now());
            if let Some(permit) = self.decider.permit(&attempt, &mut asking, link, record).await? {
                return Ok(Allowed { offer: offer.clone(), view, content, permit });
            }
        }
    }

    /// Decides a subscription to a resource or a task, and makes it. Gives the server's own name for its subject too.
    pub async fn subscription(
        &self,
        client: &Client,
        kind: ContentKind,
        id: &str,
    ) -> Result<(Arc<Server>, String, Subscription), Reply> {
        let (method, arguments) = (subscribing_method(kind), &Object::EMPTY.raw().clone());
        let snapshot = self.snapshot.load_full();
        let mut record = self.auditor.record(&snapshot, client, method.into(), None).await.map_err(Stop::into_error)?;
        let allowed = self.allow(client, &Wanted { method, kind, id, arguments }, &Link::default(), &mut record).await;
        let Allowed { view, content, permit, .. } =
            allowed.inspect_err(|stop| record.stopped(stop)).map_err(Stop::into_error)?;
        let topic = if kind == ContentKind::Task { Topic::Task } else { Topic::Resource };
        let mut outlet = self.outlets.outlet(client, &view, Some(&content.server), false);
        let refused = match permit.subscribe(client, &content.server, topic(content.name.clone())).await {
            Ok(subscription) => {
                record.ran();
                return Ok((content.server.clone(), content.name.clone(), subscription));
            }
            Err(mews_upstream::Error { reply: Some(refusal), .. }) => outlet.reply(*refusal).await,
            Err(error) => Err(outlet.failure(error).await),
        };
        conclude(&mut record, &refused);
        Err(replied(refused)?)
    }

    /// The session's own tasks. A server's list would show other callers' too.
    pub async fn list_tasks(&self, client: &Client, session: &Session, link: &Link) -> Object {
        let mut tasks = Vec::new();
        for id in session.tasks() {
            let params = Object::of(&[("taskId", Some(&quote(&id)))]);
            if let Ok(Reply::Result(task)) = self.read(client, method::GET_TASK, &params, link).await {
                tasks.push(task.as_str().to_owned());
            }
        }
        Object::of(&[("tasks", Some(&format!("[{}]", tasks.join(","))))])
    }

    /// A resource's or a skill's name and URI are often the very data that a mask is for.
    pub async fn masked_resources(&self, client: &Client, view: &View, list: List) -> Result<Reply, Stop> {
        let mut resources = Vec::new();
        for offer in &view.offers {
            let mut outlet = self.outlets.outlet(client, view, Some(&offer.server), false);
            for resource in view.allowed(offer, if list == List::Skills { &offer.skills } else { &offer.resources }) {
                resources.push(outlet.clear(resource.clone()).await?.as_str().to_owned());
            }
        }
        let (method, key) = list.method_and_key();
        let list = Reply::Result(Object::of(&[(key, Some(&format!("[{}]", resources.join(","))))]));
        Ok(adapt::reply(list, method, Era::Legacy, client.profile.revision))
    }
}

/// What the server said, or else Mews's own error.
pub fn replied(read: Result<Cleared, Stop>) -> Result<Reply, Reply> {
    read.map(Cleared::into_reply).map_err(Stop::into_error)
}
