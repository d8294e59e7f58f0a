//! One JSON-RPC request on one link, over any transport.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use mews_wire::framing::Frame;
use mews_wire::{Era, Id, Message, Notification, Object, Reply, Response, Rules, method};

use crate::calls::{Asker, Incoming};
use crate::link::http::{self, Answer, Events};
use crate::link::inbox::minted;
use crate::link::{Link, Transport};
use crate::outgoing::Encoded;
use crate::{Error, ErrorCode};

/// Dropping it before its last event cancels it.
pub(crate) struct Call {
    pub link: Arc<Link>,
    id: u64,
    source: Source,
    /// Whether the server may be working on it.
    running: bool,
}

/// Where the reply comes from.
enum Source {
    /// The link's reader puts it in the table of calls.
    Reader,
    Posting(BoxFuture<'static, Result<Answer, Error>>),
    Events(Box<Events>),
    InProcess(BoxFuture<'static, Reply>),
    Failed(Error),
}

impl Call {
    pub fn new(link: Arc<Link>, request: Encoded, asker: Option<Asker>) -> Self {
        let id = request.id;
        let opened = link.calls.lock().open(id, asker);
        let source = opened.and_then(|is_busy| match &link.transport {
            Transport::Stdio(pipe) => pipe.write(&request.body, is_busy).map(|()| Source::Reader),
            Transport::Http(_) => {
                Ok(Source::Posting(Box::pin(http::post(link.clone(), request.headers, request.body))))
            }
            Transport::InProcess(server) => {
                let server = server.clone();
                Ok(Source::InProcess(Box::pin(async move {
                    match Message::parse(request.body, Rules::ANY) {
                        Ok(Message::Request(request)) => server.request(&request.method, request.params).await,
                        _ => unreachable!("Mews encoded this request itself"),
                    }
                })))
            }
        });
        let running = matches!(source, Ok(Source::Reader));
        Self { link, id, source: source.unwrap_or_else(Source::Failed), running }
    }

    pub fn answer(&self, question: &Id, reply: &Reply) {
        if self.link.calls.lock().settle(question).is_some() {
            self.link.respond(question, reply);
        }
    }

    pub async fn next(&mut self) -> Incoming {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The result of a request of Mews's own.
    pub async fn result(&mut self, method: &str) -> Result<Object, Error> {
        loop {
            match self.next().await {
                Incoming::Reply(Reply::Result(result)) => return Ok(result),
                Incoming::Reply(refusal) => return Err(Error::refused(method, refusal)),
                Incoming::Failed(error) => return Err(error),
                _ => {}
            }
        }
    }

    /// Lets one message of a long-lived request through to wherever it goes. Returns `false` at the end.
    pub async fn relay_one(&mut self) -> bool {
        !poll_fn(|cx| self.poll_step(cx)).await.is_some_and(|incoming| incoming.is_last())
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Incoming> {
        loop {
            if let Some(incoming) = ready!(self.poll_step(cx)) {
                return Poll::Ready(incoming);
            }
        }
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Option<Incoming>> {
        let incoming = match self.poll_table(cx) {
            Some(incoming) => incoming,
            None => match ready!(self.poll_source(cx)) {
                Ok(Some(reply)) => Incoming::Reply(reply),
                Ok(None) => return Poll::Ready(None),
                Err(error) => Incoming::Failed(error),
            },
        };
        match &incoming {
            Incoming::Reply(reply) => {
                self.running = false;
                if let Reply::Error(_) = reply {
                    self.link.note_refusal(reply);
                }
                if let Source::Events(events) = std::mem::replace(&mut self.source, Source::Reader) {
                    events.release();
                }
            }
            Incoming::Failed(error) => {
                self.running &= error.may_have_run;
                self.link.doubt_session(error);
            }
            _ => {}
        }
        Poll::Ready(Some(incoming))
    }

    fn poll_table(&mut self, cx: &Context<'_>) -> Option<Incoming> {
        if let Source::Failed(error) = &self.source {
            return Some(Incoming::Failed(error.clone()));
        }
        let mut calls = self.link.calls.lock();
        match calls.poll(self.id, cx) {
            Poll::Pending => None,
            Poll::Ready(Some(incoming)) => Some(incoming),
            Poll::Ready(None) => {
                let error = calls.closed.clone().unwrap_or_else(Error::stopped);
                // A request with a response of its own learns its own fate there.
                let is_cut_off = matches!(self.source, Source::Reader) || error.code == ErrorCode::Stopped;
                is_cut_off.then(|| Incoming::Failed(Error { reply: None, ..error.after_sending() }))
            }
        }
    }

    /// Takes one step. Whatever is not the reply goes through the table.
    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Reply>, Error>> {
        Poll::Ready(match &mut self.source {
            Source::Reader | Source::Failed(_) => return Poll::Pending,
            Source::InProcess(reply) => Ok(Some(ready!(reply.as_mut().poll(cx)))),
            Source::Posting(posting) => {
                self.running = true;
                let answer = ready!(posting.as_mut().poll(cx));
                self.source = Source::Reader;
                match answer? {
                    Answer::Accepted => Ok(None),
                    Answer::Events(events) => {
                        self.source = Source::Events(events);
                        Ok(None)
                    }
                    Answer::Body(body) => {
                        let reply = self.receive(Frame::Line(body));
                        if reply.is_none() {
                            let error =
                                Error::new(ErrorCode::Protocol, "the server's response is not a reply in JSON-RPC");
                            self.link.deliver(self.id, Incoming::Failed(error.after_sending()));
                        }
                        Ok(reply)
                    }
                }
            }
            Source::Events(events) => match ready!(events.poll_message(cx)) {
                Ok(Some(Frame::TooLong { .. })) => Err(Error::too_large(self.link.server.limits.server_message_bytes)),
                Ok(Some(frame)) => Ok(self.receive(frame)),
                ended => match events.position() {
                    Some(position) if self.link.revision().era() == Era::Legacy => {
                        self.source = Source::Posting(Box::pin(http::resume(self.link.clone(), position)));
                        Ok(None)
                    }
                    _ => Err(ended.err().unwrap_or_else(|| {
                        Error::new(ErrorCode::Disconnected, "the server ended its response without a reply")
                            .after_sending()
                    })),
                },
            },
        })
    }

    /// Handles a message from this call's own response, and returns it if it is the reply.
    fn receive(&self, frame: Frame) -> Option<Reply> {
        match self.link.parse(frame, Some(self.id))? {
            Message::Response(Response { id, reply }) if id.as_ref().is_none_or(|id| id.as_u64() == Some(self.id)) => {
                Some(reply)
            }
            // A proxy that failed the request has made up an id.
            Message::Response(Response { id: Some(id), reply: error @ Reply::Error(_) })
                if minted(id.json()).is_none() =>
            {
                Some(error)
            }
            other => {
                self.link.dispatch(other, Some(self.id));
                None
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let link = &self.link;
        let questions = link.calls.lock().remove(self.id, self.running);
        // A handshake cannot be cancelled, and to a modern server closing the response says it all.
        if self.running && link.is_established() && !(link.is_http() && link.revision().era() == Era::Modern) {
            let params = Object::of(&[("requestId", Some(&self.id.to_string()))]);
            link.post(Notification::new(method::CANCELLED, params).encode());
        }
        for question in questions {
            link.disown(question);
        }
    }
}
