//! Sends a permitted request to its server, relays what the server says meanwhile, and clears its reply.

use std::borrow::Cow;
use std::path::Path;

use mews_upstream::{Event, Outgoing, Question};
use mews_wire::{Era, Json, Notification, Object, Patch, Reply, code, method};

use super::{Call, Stop};
use crate::Gateway;
use crate::mcp::link::{Answers, Link};
use crate::mcp::{Client, adapt};
use crate::offer::{Offer, RETURN_DIRECTLY, Tool};
use crate::server::Server;
use crate::view::View;

/// A request that may go to its server. For a tool call, only the call path can make one.
pub(crate) struct Permitted<'a> {
    offer: &'a Offer,
    tool: Option<&'a Tool>,
    outgoing: Outgoing<'a>,
    project: Option<Cow<'a, Path>>,
}

impl<'a> Permitted<'a> {
    pub(super) fn call(call: &Call<'a>, patch: &'a [Patch<'a>], project: Option<Cow<'a, Path>>) -> Self {
        let tool = &*call.route.tool;
        let outgoing = Outgoing { method: method::CALL_TOOL, params: call.params, patch, tool: Some(&tool.definition) };
        Self { offer: &call.route.offer, tool: Some(tool), outgoing, project }
    }

    /// Any other request, to a server in the caller's scope.
    pub fn read(
        offer: &'a Offer,
        method: &'a str,
        params: &'a Object,
        patch: &'a [Patch<'a>],
        project: Option<Cow<'a, Path>>,
    ) -> Self {
        assert_ne!(method, method::CALL_TOOL, "a tool call takes the call path");
        Self { offer, tool: None, outgoing: Outgoing { method, params, patch, tool: None }, project }
    }
}

/// A server's reply with its secrets removed, in the client's terms. Nothing else is sent to a client.
pub(crate) struct Cleared(Reply);

impl Cleared {
    pub fn failed(&self) -> bool {
        failed(&self.0)
    }

    pub fn into_reply(self) -> Reply {
        self.0
    }
}

fn failed(reply: &Reply) -> bool {
    matches!(reply, Reply::Error(_)) || reply.payload().get("isError").and_then(Json::as_bool) == Some(true)
}

pub(crate) fn unanswerable(method: &str) -> Reply {
    Reply::error(code::METHOD_NOT_FOUND, format_args!("no client that answers {method:.80} can be asked"))
}

impl Server {
    pub(crate) fn failure(&self, error: &mews_upstream::Error) -> Stop {
        let message = format!("The server `{}` failed: {}", self.name, self.secrets.remove_from_text(&error.message));
        Stop::ServerFailed { message, may_have_run: error.may_have_run }
    }
}

impl Gateway {
    pub(crate) async fn forward(
        &self,
        client: &Client,
        view: &View,
        permitted: Permitted<'_>,
        link: &Link,
    ) -> Result<Cleared, Stop> {
        let Permitted { offer, tool, outgoing, project } = permitted;
        let server = &*offer.server;
        let clear = |payload| self.clear(client, view, server, payload);
        // Answers that come with a first request have passed no question of Mews's, and may hold roots.
        let judged = match outgoing.params.object("inputResponses") {
            Some(given) => {
                let judged = Box::pin(self.judge_input_responses(client, server, &given)).await;
                Some(outgoing.params.patched(&[("inputResponses", Some(judged.as_str()))]))
            }
            None => None,
        };
        let outgoing = Outgoing { params: judged.as_ref().unwrap_or(outgoing.params), ..outgoing };
        let sent = server.upstream.send(&client.as_caller(project.as_deref()), outgoing).await;
        let mut exchange = sent.map_err(|error| server.failure(&error))?;
        let (mut has_asked, mut lacked) = (false, None);
        let reply = loop {
            let event = tokio::select! {
                biased;
                answers = link.answers(), if has_asked => {
                    exchange.answer(Box::pin(self.pass_answers(client, server, answers)).await);
                    continue;
                }
                event = exchange.next() => event.map_err(|error| server.failure(&error))?,
            };
            match event {
                Event::Reply(reply) => break reply,
                Event::Progress(params) => link.progress(clear(params)).await,
                Event::Notification(Notification { method, params }) => {
                    if method != method::LOG || client.profile.wants_log(&params) {
                        link.notify(Notification { method, params: clear(params) }).await;
                    }
                }
                Event::Withdrawn(key) => link.withdraw(key).await,
                Event::Questions(questions) => {
                    // A modern client can be asked only by the reply to one of these.
                    let can_ask = client.era() == Era::Legacy
                        || matches!(outgoing.method, method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE);
                    let (relayed, refused): (Vec<_>, Vec<_>) = questions
                        .into_iter()
                        .partition(|question| can_ask && client.answers(&question.method, &question.params));
                    lacked = lacked.or(refused.first().filter(|_| can_ask).and_then(adapt::capability_for));
                    exchange.answer(
                        refused.into_iter().map(|question| (question.key, unanswerable(&question.method))).collect(),
                    );
                    has_asked = true;
                    let cleared = |question: Question| Question {
                        params: adapt::question(clear(question.params), client.era()),
                        ..question
                    };
                    link.ask(relayed.into_iter().map(cleared).collect()).await;
                }
            }
        };
        let mut reply = reply.map(clear);
        if let (Some(lacked), Reply::Error(_), Era::Modern) = (lacked, &reply, client.era()) {
            reply = adapt::for_lack_of(lacked, reply);
        }
        if let (Some(tool), Reply::Result(result)) = (tool, &reply) {
            let is_final = tool.terminal && !failed(&reply) && result.get("content").is_some();
            if is_final || tool.terminal && result.meta(RETURN_DIRECTLY).is_some() {
                reply = reply.map(|result| result.with_meta(&[(RETURN_DIRECTLY, is_final.then_some("true"))]));
            }
            if (client.era(), exchange.era()) == (Era::Legacy, Era::Modern) && !failed(&reply) {
                reply = reply.map(|result| adapt::legacy_tool_result(result, &tool.definition));
            }
        }
        Ok(Cleared(adapt::reply(reply, outgoing.method, exchange.era(), client.profile.revision)))
    }

    /// Whatever a server says passes here on its way to a client.
    pub(crate) fn clear(&self, client: &Client, view: &View, server: &Server, payload: Object) -> Object {
        let payload = server.secrets.remove_from(payload);
        let payload = view.resources.expose(&server.name, payload, Some((&self.links, &client.identity.agent)));
        self.expose_tasks(client, &server.name, payload)
    }

    pub(crate) async fn pass_answers(&self, client: &Client, server: &Server, answers: Answers) -> Answers {
        let mut passed = Vec::with_capacity(answers.len());
        for (key, reply) in answers {
            passed.push((
                key,
                match reply {
                    Reply::Result(answer) => {
                        Reply::Result(self.restore_tasks(client, self.judge_roots(client, server, answer).await))
                    }
                    error @ Reply::Error(_) => error,
                },
            ));
        }
        passed
    }
}
