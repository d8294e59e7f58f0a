//! What reaches a client outside its calls: on a legacy session's stream, or a modern `subscriptions/listen`.

use std::future::pending;
use std::sync::Arc;

use futures_util::FutureExt;
use mews_callers::{Audience, BACKLOG, Client, Link, Outgoing, Session, Watch};
use mews_decision::Stop;
use mews_routing::ContentKind;
use mews_wire::{Id, Json, Kind, Message, Notification, Object, Reply, Request, code, meta, method};
use serde_json::json;
use tokio::sync::mpsc;

use crate::call::required;
use crate::mcp::Mcp;
use crate::mcp::answering::{Answering, Work};
use crate::mcp::window::ProxyStream;

const MAX_WATCHES: usize = 1024;

/// For each of [`View::digests`]: its key in a listen's filter, and its notification.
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

impl Mcp {
    /// A legacy session's stream, which replaces any that it had. Its last step, a reply, answers nothing.
    pub fn open_stream(self: &Arc<Self>, client: Client, session: &Session) -> Answering {
        let (audience, client, link) = (session.audience.clone(), Arc::new(client), Arc::<Link>::default());
        let messages = audience.open();
        let (mcp, listener, to_client) = (self.clone(), client.clone(), link.clone());
        let proxy = ProxyStream::of(self, &client);
        let future = async move {
            let _proxy = proxy;
            mcp.stream(&listener, audience, messages, &to_client, None).await;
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
        self.tasks.spawn(async move {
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

    pub async fn subscribe(
        &self,
        client: &Client,
        audience: &Audience,
        params: &Object,
        link: &Link,
    ) -> Result<Object, Reply> {
        self.roots.learn_root(client, link).await;
        match required(params, "uri").map_err(Stop::into_error) {
            Ok(uri) => self.watch(client, audience, &uri).await.map(|()| Object::EMPTY),
            Err(refusal) => {
                let request = Request { id: Id::from(0), method: method::SUBSCRIBE.into(), params: params.clone() };
                self.auditor.record_malformed(client, request.encode().into(), &refusal).await;
                Err(refusal)
            }
        }
    }

    async fn watch(&self, client: &Client, audience: &Audience, uri: &str) -> Result<(), Reply> {
        let (server, own_uri, subscription) = self.calls.subscription(client, ContentKind::Resource, uri).await?;
        audience.unwatch(uri);
        let mut watches = audience.watches.lock();
        if watches.len() >= MAX_WATCHES {
            return Err(Reply::error(
                code::INVALID_PARAMS,
                format_args!("a client may subscribe to {MAX_WATCHES} resources"),
            ));
        }
        watches.push(Watch {
            uri: uri.to_owned(),
            own_uri,
            server: server.name.clone(),
            serial: server.serial,
            _subscription: subscription,
        });
        Ok(())
    }

    pub async fn listen(&self, client: &Arc<Client>, request: &Request, link: &Link) -> Result<Object, Reply> {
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
            let subscribed = self.calls.subscription(client, ContentKind::Task, &id).await;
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
        let messages = audience.open();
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
        let mut changes = self.snapshot.changes();
        // Boxed, because an idle stream should cost little memory.
        let digests =
            || Box::pin(async { self.views.full_view(&self.views.for_listing(client), None).await.digests() });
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
                () = self.tasks.closing.cancelled(), if audience.stream().is_some() => drop(audience.stream.lock().take()),
            }
        }
    }

    /// A server that was restarted with a new configuration knows nothing of its subscribers.
    async fn renew_watches(&self, client: &Client, audience: &Audience) {
        let snapshot = self.snapshot.load_full();
        let is_stale =
            |watch: &&Watch| snapshot.source(&watch.server).is_some_and(|source| source.server.serial != watch.serial);
        let stale: Vec<_> = audience.watches.lock().iter().filter(is_stale).map(|watch| watch.uri.clone()).collect();
        for uri in stale {
            // It is tried again at the next change.
            let _ = self.watch(client, audience, &uri).await;
        }
    }
}
