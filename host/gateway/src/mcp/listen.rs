//! What reaches a client outside its calls: on a legacy session's stream, or a modern `subscriptions/listen`.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use mews_upstream::{Owner, Subscription, Topic};
use mews_wire::{Era, Id, Json, Kind, Message, Notification, Object, Reply, Request, code, meta, method};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;

use super::answering::{Answering, Work};
use super::client::Client;
use super::link::{Link, Outgoing};
use super::reads::{Allowed, Wanted, replied, required};
use super::session::Session;
use super::window::ProxyStream;
use crate::Gateway;
use crate::call::{Stop, Target};
use crate::content::Kind as ContentKind;
use crate::server::Server;

/// A client that falls this far behind misses notifications, and holds up nobody.
const BACKLOG: usize = 256;
const MAX_WATCHES: usize = 1024;
const QUESTION_PATIENCE: Duration = Duration::from_secs(600);

/// For each of [`crate::view::View::digests`]: its key in a listen's filter, and its notification.
const LIST_CHANGES: [(&str, &str); 4] = [
    ("toolsListChanged", method::TOOLS_CHANGED),
    ("promptsListChanged", method::PROMPTS_CHANGED),
    ("resourcesListChanged", method::RESOURCES_CHANGED),
    ("resourcesListChanged", method::RESOURCES_CHANGED),
];

pub enum Unanswerable {
    NoStream,
    /// So many requests wait to be answered on it.
    TooMany(usize),
}

/// What one client wants to hear of, and its stream while it has one.
#[derive(Default)]
pub(crate) struct Audience {
    watches: Mutex<Vec<Watch>>,
    tasks: Vec<(String, Subscription)>,
    stream: Mutex<Option<mpsc::Sender<Message>>>,
}

struct Watch {
    /// As the client spells it.
    uri: String,
    own_uri: String,
    server: Arc<Server>,
    _subscription: Subscription,
}

impl Audience {
    pub fn unwatch(&self, uri: &str) {
        self.watches.lock().retain(|watch| watch.uri != uri);
    }

    pub fn close(&self) {
        self.watches.lock().clear();
        self.stream.lock().take();
    }

    pub fn announce_list_changes(&self) {
        let Some(stream) = self.stream() else { return };
        for method in [method::TOOLS_CHANGED, method::PROMPTS_CHANGED, method::RESOURCES_CHANGED] {
            let _ = stream.try_send(Message::Notification(Notification::new(method, Object::EMPTY)));
        }
    }

    fn stream(&self) -> Option<mpsc::Sender<Message>> {
        self.stream.lock().clone().filter(|stream| !stream.is_closed())
    }
}

type Listener = (Arc<Client>, Arc<Audience>);

/// The open streams, by agent.
#[derive(Default)]
pub(crate) struct Listeners(Mutex<HashMap<Arc<str>, HashMap<usize, Listener>>>);

/// Takes its stream off the list when it is dropped.
pub(super) struct Listening<'a>(&'a Listeners, &'a Arc<Client>);

impl Listeners {
    pub(super) fn add<'a>(&'a self, client: &'a Arc<Client>, audience: Arc<Audience>) -> Listening<'a> {
        let mut agents = self.0.lock();
        agents
            .entry(client.identity.agent.clone())
            .or_default()
            .insert(Arc::as_ptr(client).addr(), (client.clone(), audience));
        Listening(self, client)
    }

    pub fn has_window(&self, agent: &str, window: &str) -> bool {
        let agents = self.0.lock();
        agents.get(agent).is_some_and(|streams| streams.values().any(|(client, _)| client.window() == Some(window)))
    }

    /// The streams of the callers whose requests go to this instance of the server.
    fn of(&self, server: &Server, owner: &Owner, wanted: impl Fn(&Listener) -> bool) -> Vec<Listener> {
        let agents = self.0.lock();
        let of_agent = agents.iter().filter(|(agent, _)| owner.agent.as_deref().is_none_or(|only| *only == ***agent));
        let is_owner = |client: &Client| {
            owner.matches(&client.as_caller(client.folder().filter(|_| server.is_per_project()).as_deref()))
        };
        of_agent
            .flat_map(|(_, streams)| streams.values())
            .filter(|listener| wanted(listener) && is_owner(&listener.0))
            .cloned()
            .collect()
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        let removed =
            self.0.0.lock().get_mut(&self.1.identity.agent).map(|streams| streams.remove(&Arc::as_ptr(self.1).addr()));
        drop(removed);
    }
}

impl Gateway {
    /// A legacy session's stream, which replaces any that it had. Its last step, a reply, answers nothing.
    pub fn open_stream(self: &Arc<Self>, client: Client, session: &Session) -> Answering {
        let (audience, client, link) = (session.audience.clone(), Arc::new(client), Arc::<Link>::default());
        let messages = open(&audience);
        let (gateway, listener, to_client) = (self.clone(), client.clone(), link.clone());
        let proxy = ProxyStream::of(self, &client);
        let future = async move {
            let _proxy = proxy;
            gateway.stream(&listener, audience, messages, &to_client, None).await;
            Reply::EMPTY
        };
        Answering::new(self.clone(), client, Work { link, future: future.boxed() }, None)
    }

    /// Answers on the session's stream, as HTTP+SSE does.
    pub fn answer_on_stream(self: &Arc<Self>, client: Client, request: Request) -> Result<(), Unanswerable> {
        let stream =
            client.session.as_ref().and_then(|session| session.audience.stream()).ok_or(Unanswerable::NoStream)?;
        // Each request holds a sender until its reply is on the stream.
        if stream.strong_count() > BACKLOG + 1 {
            return Err(Unanswerable::TooMany(BACKLOG));
        }
        let (id, mut answering) = (request.id.clone(), self.answer(client, request));
        self.spawn(async move {
            let relay = async {
                while let Some(step) = futures_util::StreamExt::next(&mut answering).await {
                    stream.send(step.into_message(&id)).await.ok()?;
                }
                Some(())
            };
            tokio::select! { _ = relay => {}, () = stream.closed() => {} }
        });
        Ok(())
    }

    pub(super) async fn subscribe(
        &self,
        client: &Client,
        audience: &Audience,
        params: &Object,
        link: &Link,
    ) -> Result<Object, Reply> {
        self.learn_root(client, link).await;
        match required(params, "uri").map_err(Stop::into_error) {
            Ok(uri) => self.watch(client, audience, &uri).await.map(|()| Object::EMPTY),
            Err(refusal) => {
                let request = Request { id: Id::from(0), method: method::SUBSCRIBE.into(), params: params.clone() };
                self.record_malformed(client, request.encode().into(), &refusal).await;
                Err(refusal)
            }
        }
    }

    /// Decides a subscription to a resource or a task, and makes it. Gives the server's own name for its subject too.
    async fn subscription(
        &self,
        client: &Client,
        kind: ContentKind,
        id: &str,
    ) -> Result<(Arc<Server>, String, Subscription), Reply> {
        let (method, arguments) = (subscribing_method(kind), &Object::EMPTY.raw().clone());
        let snapshot = self.snapshot.load_full();
        let mut record = self.record(&snapshot, client, method.into(), None).await.map_err(Stop::into_error)?;
        let allowed = self.allow(client, &Wanted { method, kind, id, arguments }, &Link::default(), &mut record).await;
        let Allowed { view, content, permit, .. } =
            allowed.inspect_err(|stop| record.stopped(stop)).map_err(Stop::into_error)?;
        let topic = if kind == ContentKind::Task { Topic::Task } else { Topic::Resource };
        let mut outlet = self.outlet(client, &view, Some(&content.server), false);
        let refused = match permit.subscribe(client, &content.server, topic(content.name.clone())).await {
            Ok(subscription) => {
                record.ran();
                return Ok((content.server.clone(), content.name.clone(), subscription));
            }
            Err(mews_upstream::Error { reply: Some(refusal), .. }) => outlet.reply(*refusal).await,
            Err(error) => Err(outlet.failure(error).await),
        };
        record.conclude(&refused);
        Err(replied(refused)?)
    }

    async fn watch(&self, client: &Client, audience: &Audience, uri: &str) -> Result<(), Reply> {
        let (server, own_uri, subscription) = self.subscription(client, ContentKind::Resource, uri).await?;
        audience.unwatch(uri);
        let mut watches = audience.watches.lock();
        if watches.len() >= MAX_WATCHES {
            return Err(Reply::error(
                code::INVALID_PARAMS,
                format_args!("a client may subscribe to {MAX_WATCHES} resources"),
            ));
        }
        watches.push(Watch { uri: uri.to_owned(), own_uri, server, _subscription: subscription });
        Ok(())
    }

    pub(super) async fn listen(&self, client: &Arc<Client>, request: &Request, link: &Link) -> Result<Object, Reply> {
        let asked = request.params.get("notifications").filter(|filter| filter.kind() == Kind::Object);
        let asked = asked.ok_or_else(|| Reply::error(code::INVALID_PARAMS, "`notifications` must be an object"))?;
        let strings =
            |key| asked.get(key).into_iter().flat_map(Json::elements).filter_map(Json::as_str).take(MAX_WATCHES);

        let mut accepted = json!({});
        for (key, _) in LIST_CHANGES.iter().filter(|(key, _)| asked.get(key).and_then(Json::as_bool) == Some(true)) {
            accepted[key] = json!(true);
        }
        let mut tasks = Vec::new();
        for id in strings("taskIds").collect::<Vec<_>>() {
            let subscribed = self.subscription(client, ContentKind::Task, &id).await;
            tasks.extend(subscribed.ok().map(|(.., subscription)| (id.into_owned(), subscription)));
        }
        let task_ids = tasks.iter().map(|(id, _)| id.as_str()).collect();
        let audience = Arc::new(Audience { tasks, ..Audience::default() });
        let mut uris = Vec::new();
        for uri in strings("resourceSubscriptions").collect::<Vec<_>>() {
            uris.extend(self.watch(client, &audience, &uri).await.ok().map(|()| uri));
        }
        for (key, values) in [("resourceSubscriptions", json!(uris)), ("taskIds", task_ids)] {
            if values.as_array().is_some_and(|values| !values.is_empty()) {
                accepted[key] = values;
            }
        }
        let messages = open(&audience);
        self.stream(client, audience, messages, link, Some((&request.id, &Object::from_value(&accepted)))).await;
        Ok(Object::EMPTY.with_meta(&[(meta::SUBSCRIPTION_ID, Some(request.id.as_str()))]))
    }

    /// Runs until the stream is replaced, the credential lapses or Mews stops. `listen` is a modern request's
    /// id and the filter that it is granted.
    async fn stream(
        &self,
        client: &Arc<Client>,
        audience: Arc<Audience>,
        mut messages: mpsc::Receiver<Message>,
        link: &Link,
        listen: Option<(&Id, &Object)>,
    ) {
        let send = |message| {
            link.send(Outgoing::Message(match (message, listen) {
                (Message::Notification(Notification { method, params }), Some((id, _))) => {
                    Message::Notification(Notification {
                        method,
                        params: params.with_meta(&[(meta::SUBSCRIPTION_ID, Some(id.as_str()))]),
                    })
                }
                (message, _) => message,
            }))
        };
        let notify = |method, params| send(Message::Notification(Notification::new(method, params)));
        let _listening = self.listeners.add(client, audience.clone());
        let mut changes = self.views_changed.subscribe();
        // Boxed, because an idle stream should cost little memory.
        let digests = || Box::pin(async { self.full_view(&self.for_listing(client), None).await.digests() });
        let mut known = digests().await;
        if let Some((_, filter)) = listen {
            notify(method::LISTEN_ACKNOWLEDGED, Object::of(&[("notifications", Some(filter.as_str()))])).await;
        }
        let turn_ended = || async {
            match client.identity.turn() {
                Some(turn) => turn.ended.cancelled().await,
                None => pending().await,
            }
        };
        while self.snapshot.load().agent_of(&client.identity).is_some() {
            tokio::select! {
                message = messages.recv() => match message {
                    Some(message) => send(message).await,
                    None => return,
                },
                _ = changes.changed() => {
                    let before = std::mem::replace(&mut known, digests().await);
                    let changed = LIST_CHANGES.iter().zip(before.iter().zip(&known)).filter(|(_, (old, new))| old != new);
                    let mut changed: Vec<_> = changed.map(|(change, _)| *change).collect();
                    changed.dedup();
                    for (_, method) in changed.into_iter().filter(|(key, _)| listen.is_none_or(|(_, filter)| filter.get(key).is_some())) {
                        notify(method, Object::EMPTY).await;
                    }
                    Box::pin(self.renew_watches(client, &audience)).await;
                }
                () = turn_ended() => return,
                // The stream then ends after the replies that are still to come on it.
                () = self.closing.cancelled(), if audience.stream().is_some() => drop(audience.stream.lock().take()),
            }
        }
    }

    /// A server that was restarted with a new configuration knows nothing of its subscribers.
    async fn renew_watches(&self, client: &Client, audience: &Audience) {
        let snapshot = self.snapshot.load_full();
        let is_stale = |watch: &&Watch| {
            snapshot.source(&watch.server.name).is_some_and(|source| !Arc::ptr_eq(&source.server, &watch.server))
        };
        let stale: Vec<_> = audience.watches.lock().iter().filter(is_stale).map(|watch| watch.uri.clone()).collect();
        for uri in stale {
            // It is tried again at the next change.
            let _ = self.watch(client, audience, &uri).await;
        }
    }

    /// Passes on what a server said outside any call, to those whom it concerns.
    pub(crate) fn announce(self: &Arc<Self>, server: &str, owner: &Owner, notification: &Notification) {
        let snapshot = self.snapshot.load_full();
        // A replica without its database cannot tell whose secrets still hold.
        let Some(server) = snapshot.source(server).map(|source| &source.server).filter(|_| self.is_confirmed()) else {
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
                .any(|watch| watch.server.name == server.name && is_within(&updated, &watch.own_uri)),
            method::TASK_CHANGED => {
                let changed = self.task_id(client, &server.name, &task);
                audience.tasks.iter().any(|(id, _)| *id == changed)
            }
            method::TASK_STATUS => client
                .session
                .as_ref()
                .is_some_and(|session| session.tasks().contains(&self.task_id(client, &server.name, &task))),
            method::LOG => {
                is_private && client.session.as_ref().is_some_and(|session| session.profile().wants_log(params))
            }
            _ => is_private && client.era() == Era::Legacy,
        };
        for (client, audience) in self.listeners.of(server, owner, concerns) {
            let view = snapshot.common_view(&client);
            let in_scope = view.offer(&server.name).is_some()
                || server.upstream.lists_vary() && !server.is_owned && view.name_of(&server.name).is_some();
            let Some(place) = audience.stream().filter(|_| in_scope).and_then(|stream| stream.try_reserve_owned().ok())
            else {
                continue;
            };
            let (gateway, server, Notification { method, params }) =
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
                    let attempt = gateway.attempt(&client, &snapshot, Target::Content(&content), &arguments);
                    attempt.is_still_allowed().await.then_some(())?;
                }
                let is_memory = params.get("taskId").is_some()
                    && view.offer(&server.name).is_some_and(|offer| offer.has_memory_tools());
                let params = gateway.outlet(&client, &view, Some(&server), is_memory).clear(params).await.ok()?;
                Some(place.send(Message::Notification(Notification { method, params })))
            });
            // Only a plugin can make it wait.
            if (&mut delivery).now_or_never().is_none() {
                self.spawn(delivery);
            }
        }
    }

    /// A server's question outside any call has an answer only where just one caller could be meant.
    pub(crate) async fn ask_owner(&self, server: &str, owner: &Owner, method: &str, params: Object) -> Option<Reply> {
        owner.session.as_ref()?;
        let snapshot = self.snapshot.load_full();
        let server = &*snapshot.source(server)?.server;
        let (client, audience) = self
            .listeners
            .of(server, owner, |(client, _)| client.session.is_some() && client.answers(method, &params))
            .pop()?;
        if method == method::LIST_ROOTS && client.has_bound_folder(server) {
            return None;
        }
        let (session, link) = (client.session.as_ref()?, Arc::<Link>::default());
        let view = Some(snapshot.common_view(&client)).filter(|view| view.name_of(&server.name).is_some())?;

        let params = self.outlet(&client, &view, Some(server), false).clear(params).await.ok()?;
        let question =
            Request { id: session.expect_answer(link.clone(), String::new()), method: method.to_owned(), params };
        let answered = async {
            audience.stream()?.send(Message::Request(question)).await.ok()?;
            tokio::time::timeout(QUESTION_PATIENCE, link.answers_alone()).await.ok()
        };
        let answers = answered.await;
        session.finish(&link);
        Some(self.pass_answers(&client, server, answers?).await.pop()?.1)
    }
}

fn subscribing_method(kind: ContentKind) -> &'static str {
    if kind == ContentKind::Task { method::LISTEN } else { method::SUBSCRIBE }
}

fn open(audience: &Audience) -> mpsc::Receiver<Message> {
    let (stream, messages) = mpsc::channel(BACKLOG);
    *audience.stream.lock() = Some(stream);
    messages
}

fn is_within(uri: &str, parent: &str) -> bool {
    uri.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || parent.ends_with('/') || rest.starts_with(['/', '?', '#']))
}
