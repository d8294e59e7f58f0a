//! MCP as Mews serves it, in either era and apart from any transport.

pub mod answering;
pub mod listen;
pub mod parked;
mod placement;
pub mod window;

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mews_callers::{Client, Link, Listeners, MAX_CAPABILITIES_BYTES, Profile, Session, Sessions, log_level};
use mews_contract::{Error, Result};
use mews_decision::{Auditor, Roots, Stop};
use mews_replicas::ReplicaId;
use mews_routing::{Current, Declared, List, adapt};
use mews_runtime::{Clock, Tasks};
use mews_wire::{Era, Message, Object, Reply, Request, Revision, code, method, quote};
use serde_json::json;

use crate::built_in::memory::instruction;
use crate::call::{Calls, required};
use crate::mcp::answering::{Answering, Work};
use crate::mcp::parked::Parked;
use crate::views::Views;

pub struct Mcp {
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) replica: ReplicaId,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) auditor: Arc<Auditor>,
    pub(crate) roots: Arc<Roots>,
    pub(crate) views: Arc<Views>,
    pub(crate) calls: Calls,
    pub(crate) sessions: Sessions,
    pub(crate) parked: Parked,
}

impl Mcp {
    /// How many bytes a request may have, and how deep it may nest.
    pub fn request_limits(&self) -> (usize, usize) {
        let limits = &self.snapshot.load().config.limits;
        (limits.request_bytes, limits.depth)
    }

    pub fn require_server(&self, name: &str) -> Result<()> {
        let is_it = |declared: &Declared| {
            (*declared.name == *name || declared.config.alias.as_deref() == Some(name)) && !declared.is_owned()
        };
        let is_declared = self.snapshot.load().entries.iter().any(|entry| is_it(&entry.declared));
        is_declared.then_some(()).ok_or_else(|| Error::not_found("server_not_found", name))
    }

    /// A new legacy session; `None` when the limit is reached and none is idle.
    pub fn open_session(&self, client: &Client, initialize: &Object) -> Option<Arc<Session>> {
        let limit = self.snapshot.load().config.limits.sessions;
        self.sessions.open(&client.identity, Profile::of_initialize(initialize), self.clock.now(), limit)
    }

    /// The caller's own session with this id.
    pub fn find_session(&self, client: &Client, id: &str) -> Option<Arc<Session>> {
        self.sessions.find(&client.identity, id, self.clock.now(), self.snapshot.load().config.limits.sessions)
    }

    pub fn end_session(&self, session: &Session) {
        let snapshot = self.snapshot.load();
        self.sessions.end(session, snapshot.config.limits.sessions);
        snapshot.upstreams().for_each(|upstream| upstream.end_session(&session.key));
    }

    /// Starts on a request. Nothing happens until the answer is polled.
    pub fn answer(self: &Arc<Self>, client: Client, request: Request) -> Answering {
        let client = Arc::new(client);
        let state = request.params.get("requestState").filter(|state| client.era() == Era::Modern && !state.is_null());
        let work = match state.map(|state| self.parked.resume(&client, &request, state)) {
            Some(Ok(work)) => work,
            Some(Err(reply @ Reply::Result(_))) => Work { link: Arc::default(), future: ready(reply).boxed() },
            Some(Err(refusal)) => {
                let (mcp, client, body) = (self.clone(), client.clone(), request.encode().into());
                let future = async move {
                    mcp.auditor.record_malformed(&client, body, &refusal).await;
                    refusal
                };
                Work { link: Arc::default(), future: future.boxed() }
            }
            None => {
                let link = Arc::<Link>::default();
                let (mcp, client, request, to_client) = (self.clone(), client.clone(), request.clone(), link.clone());
                let future =
                    match &*request.method {
                        // Apart from the rest, which would make its future several times as large.
                        method::CALL_TOOL => {
                            async move { mcp.calls.call_tool(&client, &request.params, &to_client).await }.boxed()
                        }
                        _ => async move {
                            mcp.dispatch(&client, &request, &to_client).await.unwrap_or_else(|refusal| refusal)
                        }
                        .boxed(),
                    };
                Work { link, future }
            }
        };
        work.link.follow(&request);
        Answering::new(self.clone(), client, work, Some(request))
    }

    /// Ends once no client owes an answer.
    pub async fn questions_answered(&self) {
        while self.parked.has_calls() || self.sessions.have_questions() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Takes a notification, or the answer to a question.
    pub fn receive(&self, client: &Client, message: Message) {
        let Some(session) = &client.session else { return };
        match message {
            Message::Response(response) => {
                response.id.into_iter().for_each(|id| session.take_answer(&id, response.reply.clone()))
            }
            Message::Notification(notification) if notification.method == method::CANCELLED => {
                notification.params.get("requestId").into_iter().for_each(|id| session.cancel(id));
            }
            Message::Notification(notification) if notification.method == method::ROOTS_CHANGED => {
                let snapshot = self.snapshot.load();
                // Its folder was its first root, and which servers it has in the next is not known until it asks.
                let may_have_moved = session.root().is_some() && snapshot.visibility.has_projects();
                session.set_root(None);
                snapshot.upstreams().for_each(|upstream| upstream.roots_changed(&session.key));
                if may_have_moved {
                    session.audience.announce_list_changes();
                }
            }
            Message::Notification(_) | Message::Request(_) => {}
        }
    }

    /// Fails with an error of Mews's own.
    async fn dispatch(&self, client: &Arc<Client>, request: &Request, link: &Arc<Link>) -> Result<Reply, Reply> {
        let (method, params) = (&*request.method, &request.params);
        if let Some(list) = List::of_method(method) {
            return match params.get("cursor").filter(|cursor| !cursor.is_null() && cursor.text() != r#""""#) {
                Some(_) => Err(Reply::error(code::INVALID_PARAMS, "unknown cursor: every list comes in one page")),
                None => {
                    let can_ask = (client.era() == Era::Legacy).then_some(&**link);
                    let view = self.views.full_view(&self.views.for_listing(client), can_ask).await;
                    match list {
                        List::Resources | List::Skills
                            if view.masks || view.offers.iter().any(|offer| offer.server.resolved.mask) =>
                        {
                            self.calls.masked_resources(client, &view, list).await.map_err(Stop::into_error)
                        }
                        _ => Ok(Reply::Result(view.list(list, client.era()).clone())),
                    }
                }
            };
        }
        let read = |method| Box::pin(self.calls.read(client, method, params, link));
        let own = match (method, &client.session, client.era()) {
            (method::GET_PROMPT, ..) => return read(method::GET_PROMPT).await,
            (method::READ_RESOURCE, ..) => return read(method::READ_RESOURCE).await,
            (method::READ_DIRECTORY, ..) => return read(method::READ_DIRECTORY).await,
            (method::GET_SKILL, ..) => return read(method::GET_SKILL).await,
            (method::COMPLETE, ..) => return read(method::COMPLETE).await,
            (method::GET_TASK, ..) => return read(method::GET_TASK).await,
            (method::CANCEL_TASK, ..) => return read(method::CANCEL_TASK).await,
            (method::UPDATE_TASK, _, Era::Modern) => return read(method::UPDATE_TASK).await,
            (method::TASK_RESULT, _, Era::Legacy) => return read(method::TASK_RESULT).await,

            (method::DISCOVER, _, Era::Modern) => {
                Ok(self.introduction(client, &[("supportedVersions", Some(&json!(Revision::ALL).to_string()))]).await)
            }
            (method::LISTEN, _, Era::Modern) => self.listen(client, request, link).await,

            (method::INITIALIZE, Some(session), _) => {
                if params.get("capabilities").is_some_and(|declared| declared.text().len() > MAX_CAPABILITIES_BYTES) {
                    let problem = format!("`capabilities` is larger than the limit of {MAX_CAPABILITIES_BYTES} bytes");
                    return Err(Reply::error(code::INVALID_PARAMS, problem));
                }
                let profile = Profile::of_initialize(params);
                let version = quote(profile.revision.as_str());
                session.update(|known| *known = profile);
                let own = [("protocolVersion", Some(&*version)), ("serverInfo", Some(adapt::SERVER_INFO.as_str()))];
                Ok(self.introduction(client, &own).await)
            }
            (method::PING, _, Era::Legacy) => Ok(Object::EMPTY),
            (method::SET_LOG_LEVEL, Some(session), _) => log_level(params.get("level")).map(|level| {
                session.update(|profile| profile.log_level = Some(level));
                Object::EMPTY
            }),
            (method::SUBSCRIBE, Some(session), _) => self.subscribe(client, &session.audience, params, link).await,
            (method::UNSUBSCRIBE, Some(session), _) => required(params, "uri").map_err(Stop::into_error).map(|uri| {
                session.audience.unwatch(&uri);
                Object::EMPTY
            }),
            (method::LIST_TASKS, Some(session), _) => Ok(self.calls.list_tasks(client, session, link).await),
            _ => Err(Reply::error(code::METHOD_NOT_FOUND, format_args!("unknown method {method:.80}"))),
        };
        Ok(adapt::reply(own.map_or_else(|error| error, Reply::Result), method, Era::Legacy, client.profile.revision))
    }

    /// What `initialize` and `server/discover` have in common, after the members of their `own`.
    async fn introduction(&self, client: &Client, own: &[mews_wire::Patch<'_>]) -> Object {
        let view = self.views.full_view(&self.views.for_listing(client), None).await;
        let sections = instruction(client, &view).into_iter().chain(view.instructions());
        let instructions = sections.reduce(|all, section| all + "\n\n" + &section).map(|text| quote(&text));
        let capabilities = view.capabilities(client.era());
        Object::of(own)
            .patched(&[("capabilities", Some(capabilities.as_str())), ("instructions", instructions.as_deref())])
    }
}
