//! Drives one request, and turns what it has to say into the messages of its client's era.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use mews_callers::{Client, Due, Link, Outgoing, unanswerable};
use mews_upstream::Question;
use mews_wire::{Era, Id, Message, Notification, Object, Reply, Request, Response, method};

use crate::mcp::Mcp;

pub enum Step {
    /// A notification or a question, ahead of the reply.
    Message(Message),
    Reply(Reply),
}

impl Step {
    /// `id` is the request's.
    pub fn into_message(self, id: &Id) -> Message {
        match self {
            Self::Message(message) => message,
            Self::Reply(reply) => Message::Response(Response { id: Some(id.clone()), reply }),
        }
    }
}

/// A request's work. Dropping it cancels the request at its server.
pub struct Work {
    pub link: Arc<Link>,
    pub future: BoxFuture<'static, Reply>,
}

/// The steps of one answer. It ends after the reply, or with none if the client cancelled.
///
/// It runs on the task that polls it, so a call costs no task of its own.
pub struct Answering {
    mcp: Arc<Mcp>,
    client: Arc<Client>,
    work: Option<Work>,
    /// For a modern client, whose questions end this answer and are answered by a retry.
    request: Option<Request>,
    /// A legacy client that hangs up has not cancelled.
    outlives_client: bool,
}

impl Answering {
    pub fn new(mcp: Arc<Mcp>, client: Arc<Client>, work: Work, request: Option<Request>) -> Self {
        let outlives_client = client.era() == Era::Legacy && request.is_some();
        if let (Some(session), Some(request)) = (&client.session, &request) {
            session.begin(request.id.clone(), work.link.clone());
        }
        Self { mcp, client, work: Some(work), request, outlives_client }
    }

    /// The reply alone, for a client that takes nothing else. Questions are refused for it.
    pub async fn reply(&mut self) -> Option<Reply> {
        loop {
            match (self.next().await?, &self.client.session) {
                (Step::Reply(reply), _) => return Some(reply),
                (Step::Message(Message::Request(question)), Some(session)) => {
                    session.take_answer(&question.id, unanswerable(&question.method));
                }
                (Step::Message(_), _) => {}
            }
        }
    }

    fn finish(&mut self) -> Option<Work> {
        let work = self.work.take()?;
        if let Some(session) = &self.client.session {
            session.finish(&work.link);
        }
        Some(work)
    }

    fn translate(&mut self, outgoing: Outgoing) -> Option<Step> {
        let link = &self.work.as_ref()?.link;
        match (outgoing, &self.client.session) {
            (Outgoing::Message(message), _) => Some(Step::Message(message)),
            (Outgoing::Questions(mut questions), Some(session)) => {
                let Question { key, method, params } = questions.remove(0);
                link.put_back(questions);
                let id = session.expect_answer(link.clone(), key);
                Some(Step::Message(Message::Request(Request { id, method, params })))
            }
            (Outgoing::Questions(questions), None) => {
                let (work, request) = (self.finish()?, self.request.as_ref()?);
                Some(Step::Reply(self.mcp.parked.park(&self.client, request, work, questions)))
            }
            (Outgoing::Withdrawn(key), session) => {
                let id = session.as_ref()?.withdraw(link, &key)?;
                Some(Step::Message(cancellation(&id)))
            }
        }
    }
}

fn cancellation(id: &Id) -> Message {
    Message::Notification(Notification::new(method::CANCELLED, Object::of(&[("requestId", Some(id.as_str()))])))
}

impl Stream for Answering {
    type Item = Step;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Step>> {
        let mut polled = false;
        while let Some(work) = &mut self.work {
            match work.link.due(context.waker()) {
                Some(Due::Cancel) => drop(self.finish()),
                Some(Due::Send(outgoing)) => match self.translate(outgoing) {
                    Some(step) => return Poll::Ready(Some(step)),
                    None => polled = false,
                },
                None if polled => return Poll::Pending,
                None => match work.future.poll_unpin(context) {
                    Poll::Ready(reply) => {
                        self.finish();
                        return Poll::Ready(Some(Step::Reply(reply)));
                    }
                    Poll::Pending => polled = true,
                },
            }
        }
        Poll::Ready(None)
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        let Some(work) = self.work.take_if(|_| self.outlives_client) else { return drop(self.finish()) };
        work.link.lose_client();
        let (mcp, client) = (self.mcp.clone(), self.client.clone());
        let mut rest = Self { mcp, client, work: Some(work), request: self.request.take(), outlives_client: false };
        self.mcp.tasks.spawn(async move { rest.reply().await });
    }
}
