//! Sends a permitted request to its server, and relays what the server says until it replies.

use std::sync::Arc;

use mews_callers::{Client, Link, unanswerable};
use mews_decision::{Permit, Stop};
use mews_routing::{Offer, Server, Tool, View, adapt};
use mews_upstream::{Event, Exchange, Outgoing, Question};
use mews_wire::{Era, Notification, Object, Reply, code, method};

use super::as_task;
use crate::call::Calls;
use crate::outlet::{Cleared, Outlet};

/// What passes between a server and a client before the reply.
pub struct Relay<'a> {
    pub calls: &'a Calls,
    pub client: &'a Client,
    pub server: &'a Arc<Server>,
    pub link: &'a Link,
    /// A modern client can be asked only by the reply to some methods.
    can_ask: bool,
    /// The capability for want of which a question was refused.
    lacked: Option<&'static str>,
}

impl Relay<'_> {
    pub async fn until_reply(
        &mut self,
        first: Event,
        exchange: &mut Exchange,
        outlet: &mut Outlet<'_>,
    ) -> Result<Reply, Stop> {
        let Self { calls, client, server, link, .. } = *self;
        let mut event = first;
        loop {
            match event {
                Event::Reply(reply) => return Ok(reply),
                Event::Progress(params) => link.progress(outlet.clear(params).await?).await,
                Event::Notification(Notification { method, params }) => {
                    if method != method::LOG || client.profile.wants_log(&params) {
                        link.notify(Notification { method, params: outlet.clear(params).await? }).await;
                    }
                }
                Event::Withdrawn(key) => link.withdraw(key).await,
                Event::Questions(questions) => self.ask(questions, exchange, outlet).await?,
            }
            let next = loop {
                tokio::select! {
                    biased;
                    answers = link.answers() => exchange.answer(calls.outlets.pass_answers(client, server, answers).await),
                    next = exchange.next() => break next,
                }
            };
            event = match next {
                Ok(event) => event,
                Err(error) => return Err(outlet.failure(error).await),
            };
        }
    }

    async fn ask(
        &mut self,
        questions: Vec<Question>,
        exchange: &mut Exchange,
        outlet: &mut Outlet<'_>,
    ) -> Result<(), Stop> {
        let mut relayed = Vec::new();
        for question in questions {
            if self.calls.tasks.closing.is_cancelled() {
                let stopping = Reply::error(code::INTERNAL_ERROR, "Mews is stopping, and can take no answer");
                exchange.answer(vec![(question.key, stopping)]);
            } else if self.can_ask && self.client.answers(&question.method, &question.params) {
                relayed.push(Question {
                    params: adapt::question(outlet.clear(question.params).await?, self.client.era()),
                    ..question
                });
            } else {
                self.lacked = self.lacked.or(adapt::capability_for(&question).filter(|_| self.can_ask));
                exchange.answer(vec![(question.key, unanswerable(&question.method))]);
            }
        }
        self.link.ask(relayed).await;
        Ok(())
    }
}

impl Calls {
    pub async fn forward(
        &self,
        client: &Client,
        view: &View,
        permit: &Permit<'_>,
        (offer, tool): (&Offer, Option<&Tool>),
        outgoing: Outgoing<'_>,
        link: &Link,
    ) -> Result<Cleared, Stop> {
        let server = &offer.server;
        // A task does not say which tool it came from.
        let of_task = || outgoing.method.starts_with("tasks/") && offer.has_memory_tools();
        let mut outlet =
            self.outlets.outlet(client, view, Some(&**server), tool.map_or_else(of_task, |tool| tool.is_memory));
        // Answers that come with a first request have passed no question of Mews's, and may hold roots.
        let judged = match outgoing.params.object("inputResponses") {
            Some(given) => {
                let judged = Box::pin(self.roots.judge_input_responses(client, server, &given)).await?;
                Some(outgoing.params.patched(&[("inputResponses", Some(judged.as_str()))]))
            }
            None => None,
        };
        let method = outgoing.method;
        let can_ask = || {
            client.era() == Era::Legacy
                || matches!(method, method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE)
        };
        if server.is_per_session()
            && can_ask()
            && client.answers(method::LIST_ROOTS, &Object::EMPTY)
            && let Err(error) = Box::pin(self.roots.share_roots(client, server, permit.project(), link)).await
        {
            return Err(Box::pin(outlet.failure(error)).await);
        }
        let hop = link.trace.get().map(|trace| trace.hop(outgoing.method, &server.name));
        let trace = hop.as_ref().map_or(&[][..], |hop| &hop.context);
        let outgoing = Outgoing { params: judged.as_ref().unwrap_or(outgoing.params), trace, ..outgoing };
        let mut relay = Relay { calls: self, client, server, link, can_ask: true, lacked: None };
        let (reply, era) = 'served: {
            let (project, era) = (permit.project(), offer.listing.era());
            if tool.is_some_and(|tool| as_task::is_required_by(tool, era, client, outgoing.params)) {
                break 'served (Box::pin(relay.run_as_task(era, outgoing, project, &mut outlet)).await?, era);
            }
            let mut exchange = match server.upstream.send(&client.as_requester(project), outgoing).await {
                Ok(exchange) => exchange,
                Err(error) => return Err(Box::pin(outlet.failure(error)).await),
            };
            let reply = match exchange.next().await {
                Ok(Event::Reply(reply)) => reply,
                Ok(event) => {
                    relay.can_ask = can_ask();
                    Box::pin(relay.until_reply(event, &mut exchange, &mut outlet)).await?
                }
                Err(error) => return Err(Box::pin(outlet.failure(error)).await),
            };
            let era = exchange.era();
            if tool.is_some() && as_task::is_demanded_by(&reply, era, client) {
                break 'served (Box::pin(relay.run_as_task(era, outgoing, project, &mut outlet)).await?, era);
            }
            (reply, era)
        };
        hop.iter().for_each(|hop| hop.answered(&reply));
        let is_unfinished = || reply.payload().string("resultType").is_some_and(|kind| kind != "complete");
        if (era, client.era()) == (Era::Modern, Era::Legacy) && is_unfinished() {
            let message = format!("The server `{}` gave a kind of result that this client cannot read", server.name);
            return Err(Stop::ServerFailed { message, may_have_run: true });
        }
        let cleared = outlet.reply(reply).await?;
        let failed = cleared.failed();
        Ok(cleared.adapted(|reply| {
            let reply = match (reply, client.era(), relay.lacked, tool) {
                (error @ Reply::Error(_), Era::Modern, Some(lacked), _) => adapt::for_lack_of(lacked, error),
                (reply, Era::Legacy, _, Some(tool)) if era == Era::Modern && !failed => {
                    reply.map(|result| adapt::legacy_tool_result(result, &tool.definition))
                }
                (reply, ..) => reply,
            };
            adapt::reply(reply, outgoing.method, era, client.profile.revision)
        }))
    }
}
