//! What a server says or asks outside any call, on its way to the clients that it concerns.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mews_callers::{Link, Listener, Listeners};
use mews_decision::{Attempt, Target};
use mews_replicas::Replicas;
use mews_routing::{ContentKind, Current};
use mews_runtime::{Clock, Tasks};
use mews_upstream::Owner;
use mews_wire::{Era, Message, Notification, Object, Reply, Request, method};

use crate::outlet::Outlets;
use crate::task_ids::TaskIds;

const QUESTION_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Notifier {
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) task_ids: Arc<TaskIds>,
    pub(crate) outlets: Arc<Outlets>,
}

impl Notifier {
    /// Passes on what a server said outside any call, to those whom it concerns.
    pub fn announce(self: &Arc<Self>, server: &str, owner: &Owner, notification: &Notification) {
        let snapshot = self.snapshot.load_full();
        // A replica without its database cannot tell whose secrets still hold.
        let Some(server) =
            snapshot.source(server).map(|source| &source.server).filter(|_| self.replicas.is_confirmed())
        else {
            return;
        };
        let Notification { method, params } = notification;
        let is_private = owner.agent.is_some() || owner.session.is_some();
        let updated = params.string("uri").unwrap_or_default();
        let task = params.string("taskId").unwrap_or_default();
        let concerns = |(client, audience): &Listener| match &**method {
            // An update may be about something inside what was subscribed to.
            method::RESOURCE_UPDATED => audience
                .watches
                .lock()
                .iter()
                .any(|watch| watch.server == server.name && is_within(&updated, &watch.own_uri)),
            method::TASK_CHANGED => {
                let changed = self.task_ids.task_id(client, &server.name, &task);
                audience.tasks.iter().any(|(id, _)| *id == changed)
            }
            method::TASK_STATUS => client
                .session
                .as_ref()
                .is_some_and(|session| session.tasks().contains(&self.task_ids.task_id(client, &server.name, &task))),
            method::LOG => {
                is_private && client.session.as_ref().is_some_and(|session| session.profile().wants_log(params))
            }
            _ => is_private && client.era() == Era::Legacy,
        };
        for (client, audience) in self.listeners.of(server.is_per_project(), owner, concerns) {
            let view = snapshot.common_view(&client);
            let in_scope = view.offer(&server.name).is_some()
                || server.upstream.lists_vary() && !server.is_owned && view.name_of(&server.name).is_some();
            let Some(place) = audience.stream().filter(|_| in_scope).and_then(|stream| stream.try_reserve_owned().ok())
            else {
                continue;
            };
            let (notifier, server, Notification { method, params }) =
                (self.clone(), server.clone(), notification.clone());
            let snapshot = snapshot.clone();
            let mut delivery = Box::pin(async move {
                let subject = match &*method {
                    method::RESOURCE_UPDATED => params.string("uri").map(|uri| (ContentKind::Resource, uri)),
                    _ => params.string("taskId").map(|id| (ContentKind::Task, id)),
                };
                if let Some((kind, name)) = subject {
                    let content = view.content(subscribing_method(kind), kind, &server, &name, &name);
                    let arguments = Object::EMPTY.raw().clone();
                    let attempt =
                        Attempt::new(&client, &snapshot, Target::Content(&content), &arguments, notifier.clock.now());
                    attempt.is_still_allowed().await.then_some(())?;
                }
                let is_memory = params.get("taskId").is_some()
                    && view.offer(&server.name).is_some_and(|offer| offer.has_memory_tools());
                let params =
                    notifier.outlets.outlet(&client, &view, Some(&server), is_memory).clear(params).await.ok()?;
                Some(place.send(Message::Notification(Notification { method, params })))
            });
            // Only a plugin can make it wait.
            if (&mut delivery).now_or_never().is_none() {
                self.tasks.spawn(delivery);
            }
        }
    }

    /// A server's question outside any call has an answer only where just one caller could be meant.
    pub async fn ask_owner(&self, server: &str, owner: &Owner, method: &str, params: Object) -> Option<Reply> {
        owner.session.as_ref()?;
        let snapshot = self.snapshot.load_full();
        let server = &*snapshot.source(server)?.server;
        let (client, audience) = self
            .listeners
            .of(server.is_per_project(), owner, |(client, _)| {
                client.session.is_some() && client.answers(method, &params)
            })
            .pop()?;
        if method == method::LIST_ROOTS && server.has_bound_folder(&client) {
            return None;
        }
        let (session, link) = (client.session.as_ref()?, Arc::<Link>::default());
        let view = Some(snapshot.common_view(&client)).filter(|view| view.name_of(&server.name).is_some())?;

        let params = self.outlets.outlet(&client, &view, Some(server), false).clear(params).await.ok()?;
        let question =
            Request { id: session.expect_answer(link.clone(), String::new()), method: method.to_owned(), params };
        let answered = async {
            audience.stream()?.send(Message::Request(question)).await.ok()?;
            tokio::time::timeout(QUESTION_TIMEOUT, link.answers_alone()).await.ok()
        };
        let answers = answered.await;
        session.finish(&link);
        Some(self.outlets.pass_answers(&client, server, answers?).await.pop()?.1)
    }
}

pub fn subscribing_method(kind: ContentKind) -> &'static str {
    if kind == ContentKind::Task { method::LISTEN } else { method::SUBSCRIBE }
}

fn is_within(uri: &str, parent: &str) -> bool {
    uri.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || parent.ends_with('/') || rest.starts_with(['/', '?', '#']))
}
