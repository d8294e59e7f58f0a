//! One line of the client as one HTTP request, and its response as lines.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use mews_wire::{Id, Json, Message, Notification, Object, Reply, code, framing, meta, method};
use parking_lot::Mutex;
use reqwest::{
    Method, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
};
use sse_stream::SseByteStream;
use tokio::{
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};

use crate::{
    endpoint::Endpoint,
    parsed::{LISTS, Parsed},
    pipes,
    session::{Session, Setup},
};

const MAX_OPEN_QUESTIONS: usize = 1024;

/// The pause before a stream that broke is opened again.
pub const REOPEN_DELAY: Duration = Duration::from_secs(1);

/// The messages of a response, which is one JSON document or a stream of events.
pub type Incoming = BoxStream<'static, Parsed>;

/// Both ends of the helper: Mews, and the client.
pub struct Link {
    pub endpoint: Endpoint,
    output: mpsc::Sender<String>,
    pub session: Mutex<Option<Arc<Session>>>,
    pub setup: Mutex<Setup>,
    /// Held while the session is replaced, so that calls which lost it together share the new one.
    pub renewal: tokio::sync::Mutex<()>,
    /// Requests of Mews that the client has not answered.
    questions: Mutex<HashSet<Id>>,
    pub new_question: Notify,
    /// Mews has served a request that belongs to no session.
    pub served_modern: Notify,
}

impl Link {
    pub fn new(endpoint: Endpoint, output: mpsc::Sender<String>) -> Self {
        Self {
            endpoint,
            output,
            session: Mutex::default(),
            setup: Mutex::default(),
            renewal: tokio::sync::Mutex::default(),
            questions: Mutex::default(),
            new_question: Notify::new(),
            served_modern: Notify::new(),
        }
    }

    /// Sends `outgoing`, and sees to it that each of its requests gets exactly one answer.
    pub async fn call(&self, outgoing: &Parsed) {
        let mut pending: HashSet<Id> = outgoing.request_ids().cloned().collect();
        let mut is_listening = false;
        let failure = loop {
            let failure = match self.post(outgoing).await {
                Ok(incoming) => match self.relay(outgoing, incoming, &mut pending, &mut is_listening).await {
                    true => return,
                    false => self.endpoint.lost(),
                },
                Err(refusal) if refusal.is_outage => refusal.reason,
                Err(refusal) => break refusal.reason,
            };
            if !is_listening {
                break failure;
            }
            sleep(REOPEN_DELAY).await;
        };
        self.fail(outgoing, outgoing.request_ids().filter(|id| pending.contains(id)), &failure).await;
    }

    async fn post(&self, outgoing: &Parsed) -> Result<Incoming, Refusal> {
        let response = match outgoing.modern_headers() {
            Some(headers) => self.endpoint.send(Method::POST, &headers, &outgoing.bytes).await,
            None => self.post_in_session(outgoing).await,
        };
        self.open(response.map_err(Refusal::outage)?).await
    }

    pub async fn open(&self, response: Response) -> Result<Incoming, Refusal> {
        let status = response.status();
        let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        if status.is_success() && media_type.starts_with(b"text/event-stream") {
            let events =
                SseByteStream::new(response.bytes_stream()).take_while(|event| std::future::ready(event.is_ok()));
            return Ok(events.filter_map(async |event| Parsed::parse(event.ok()?.data?.into()).ok()).boxed());
        }
        let body = response.bytes().await.map_err(|_| Refusal::outage(self.endpoint.lost()))?;
        match Parsed::parse(body.clone()) {
            Ok(parsed) if status != StatusCode::UNAUTHORIZED => Ok(futures_util::stream::iter([parsed]).boxed()),
            _ if status == StatusCode::ACCEPTED => Ok(futures_util::stream::empty().boxed()),
            _ => Err(Refusal { reason: self.endpoint.explain(status, &body), is_outage: status.is_server_error() }),
        }
    }

    /// Passes `incoming` on, and says whether that answered every request.
    async fn relay(
        &self,
        outgoing: &Parsed,
        mut incoming: Incoming,
        pending: &mut HashSet<Id>,
        is_listening: &mut bool,
    ) -> bool {
        while let Some(parsed) = incoming.next().await {
            if let Some(acknowledged) = parsed.notification(method::LISTEN_ACKNOWLEDGED)
                && outgoing.is_listen()
                && std::mem::replace(is_listening, true)
            {
                self.announce_missed_changes(acknowledged).await;
                continue;
            }
            if self.readdress(outgoing, pending.iter(), &parsed).await {
                return true;
            }
            for (id, reply) in parsed.replies() {
                if id.is_some_and(|id| pending.remove(id)) && matches!(reply, Reply::Result(_)) {
                    let answered = outgoing.requests().filter(|request| Some(&request.id) == id);
                    answered.for_each(|request| self.setup.lock().note(request));
                    if outgoing.is_modern() {
                        self.served_modern.notify_one();
                    }
                }
            }
            self.pass_on(parsed).await;
            if pending.is_empty() {
                break;
            }
        }
        if pending.is_empty() && incoming.size_hint().1 != Some(0) {
            // A connection is used again only once its response was read to the end.
            tokio::spawn(timeout(REOPEN_DELAY, incoming.count()));
        }
        pending.is_empty()
    }

    /// Mews may refuse a whole body before it has read an id, but a client can match an answer only by one.
    /// If `incoming` is such a refusal, gives it to each of `ids` and says so.
    pub async fn readdress(&self, outgoing: &Parsed, ids: impl Iterator<Item = &Id>, incoming: &Parsed) -> bool {
        let Some(Message::Response(mews_wire::Response { id: None, reply })) = incoming.single() else { return false };
        self.answer(outgoing, ids, reply).await;
        true
    }

    /// A subscription was opened again: the client gets no second acknowledgement, but lists may have changed.
    async fn announce_missed_changes(&self, acknowledged: &Object) {
        let params = Object::EMPTY
            .with_meta(&[(meta::SUBSCRIPTION_ID, acknowledged.meta(meta::SUBSCRIPTION_ID).map(Json::text))]);
        let filter = acknowledged.object("notifications").unwrap_or(Object::EMPTY);
        for (list, changed) in LISTS {
            if filter.get(&format!("{list}ListChanged")).and_then(Json::as_bool) == Some(true) {
                self.print(Notification::new(changed, params.clone()).encode()).await;
            }
        }
    }

    pub async fn pass_on(&self, parsed: Parsed) {
        for id in parsed.request_ids() {
            let mut questions = self.questions.lock();
            if questions.len() < MAX_OPEN_QUESTIONS {
                questions.insert(id.clone());
                self.new_question.notify_one();
            }
        }
        if let Some(id) = parsed.notification(method::CANCELLED).and_then(|params| Id::new(params.shared("requestId")?))
        {
            self.questions.lock().remove(&id);
        }
        let mut line = String::with_capacity(parsed.bytes.len() + 1);
        line.push_str(std::str::from_utf8(&parsed.bytes).expect("it was parsed as JSON"));
        self.print(line).await;
    }

    pub fn note_answers(&self, outgoing: &Parsed) {
        for id in outgoing.replies().filter_map(|(id, _)| id) {
            self.questions.lock().remove(id);
        }
    }

    pub fn take_questions(&self) -> HashSet<Id> {
        std::mem::take(&mut self.questions.lock())
    }

    pub async fn fail(&self, outgoing: &Parsed, ids: impl Iterator<Item = &Id>, reason: &str) {
        self.answer(outgoing, ids, &Reply::error(code::INTERNAL_ERROR, reason)).await;
    }

    async fn answer(&self, outgoing: &Parsed, ids: impl Iterator<Item = &Id>, error: &Reply) {
        let answers = ids.map(|id| error.encode(Some(id), &[])).collect::<Vec<_>>().join(",");
        // Clients show a server's standard error, and often not the error of a failed handshake.
        if answers.is_empty() || outgoing.requests().any(|request| request.method == method::INITIALIZE) {
            pipes::warn(&error.payload().string("message").unwrap_or_default());
        }
        if !answers.is_empty() {
            self.print(if outgoing.is_batch { format!("[{answers}]") } else { answers }).await;
        }
    }

    pub async fn print(&self, message: String) {
        // The main loop sees a closed output, and ends.
        let _ = self.output.send(framing::line(message)).await;
    }
}

/// Why a request got no JSON-RPC answer, in words for the user.
pub struct Refusal {
    pub reason: String,
    /// Whether it may pass by itself.
    is_outage: bool,
}

impl Refusal {
    fn outage(reason: String) -> Self {
        Self { reason, is_outage: true }
    }
}
