//! The helper's main loop: what happens to each line of the client, and how the helper ends.

use std::{
    collections::HashMap,
    io::{Read, Write},
    sync::Arc,
    time::Duration,
};

use mews_wire::{Id, Message, Reply, code, framing::Frame, method};
use tokio::{
    sync::mpsc,
    task::{self, AbortHandle, JoinError, JoinSet},
    time::timeout,
};

use crate::{endpoint::Endpoint, link::Link, parsed::Parsed, pipes};

const MAX_IN_FLIGHT: usize = 1024;

/// How long Mews may take over what it answers at once: a handshake, a notification or an answer of the client.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(
    endpoint: Endpoint,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let (lines, written) = pipes::write_lines(output);
    let link = Arc::new(Link::new(endpoint, lines.clone()));
    let mut relay = Relay { link, tasks: JoinSet::new(), calls: HashMap::new(), stream: None };
    let link = Arc::clone(&relay.link);
    relay.tasks.spawn(async move { link.hold_window().await });
    let mut stop = std::pin::pin!(stop);
    let was_stopped = tokio::select! {
        () = relay.serve(pipes::read_lines(input)) => false,
        () = lines.closed() => true,
        () = &mut stop => true,
    };
    relay.tasks.shutdown().await;
    let _ = timeout(GOODBYE_TIMEOUT, relay.link.end_session()).await;
    drop((relay, lines));
    if !was_stopped {
        tokio::select! {
            _ = written => {}
            () = stop => {}
        }
    }
}

struct Relay {
    link: Arc<Link>,
    tasks: JoinSet<()>,
    calls: HashMap<task::Id, Call>,
    /// The task that holds a session's GET stream.
    stream: Option<AbortHandle>,
}

/// A request, or a batch of them, that awaits its answer.
struct Call {
    /// `None` for a batch, whose other requests go on when one is cancelled.
    id: Option<Id>,
    is_modern: bool,
    is_endless: bool,
    task: AbortHandle,
}

impl Relay {
    async fn serve(&mut self, mut input: mpsc::Receiver<Frame>) {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next_with_id() => self.forget(ended),
                frame = input.recv() => match frame {
                    Some(frame) => self.accept(frame).await,
                    None => break,
                },
            }
        }
        while self.calls.values().any(|call| !call.is_endless) {
            // A call must not wait for an answer that can no longer come.
            for id in self.link.take_questions() {
                let refusal = Reply::error(code::INTERNAL_ERROR, "the client has gone").encode(Some(&id), &[]);
                self.accept(Frame::Line(refusal.into())).await;
            }
            tokio::select! {
                Some(ended) = self.tasks.join_next_with_id() => self.forget(ended),
                () = self.link.new_question.notified() => {}
            }
        }
    }

    fn forget(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        self.calls.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    async fn accept(&mut self, frame: Frame) {
        let Frame::Line(line) = frame else {
            let reason = format!("a message is larger than {} MiB", pipes::MAX_LINE_BYTES >> 20);
            return self.link.print(Reply::error(code::INVALID_REQUEST, reason).encode(None, &[])).await;
        };
        let outgoing = match Parsed::parse(line) {
            Ok(outgoing) => outgoing,
            Err(error) => return self.link.print(error.response().encode()).await,
        };
        match outgoing.single() {
            Some(Message::Request(request)) if request.method == method::INITIALIZE => self.initialize(outgoing).await,
            Some(Message::Notification(notification)) if notification.method == method::CANCELLED => {
                self.cancel(notification.params.shared("requestId").and_then(Id::new), &outgoing).await;
            }
            _ if outgoing.request_ids().next().is_some() => self.start(outgoing).await,
            _ => self.deliver(&outgoing).await,
        }
    }

    /// Holds back the lines that follow, since they need the session.
    async fn initialize(&mut self, outgoing: Parsed) {
        if let Some(stream) = self.stream.take() {
            stream.abort();
        }
        if timeout(PROMPT_TIMEOUT, self.link.initialize(&outgoing)).await.is_err() {
            let reason = format!("Mews did not answer within {PROMPT_TIMEOUT:?}. Check its log.");
            self.link.fail(&outgoing, outgoing.request_ids(), &reason).await;
        }
    }

    async fn start(&mut self, outgoing: Parsed) {
        if self.calls.len() >= MAX_IN_FLIGHT {
            let reason = format!("{MAX_IN_FLIGHT} requests are in flight already. This one was not sent.");
            return self.link.fail(&outgoing, outgoing.request_ids(), &reason).await;
        }
        let id = outgoing.request().map(|request| request.id.clone());
        let (is_modern, is_endless) = (outgoing.is_modern(), outgoing.is_listen());
        let link = Arc::clone(&self.link);
        let task = self.tasks.spawn(async move { link.call(&outgoing).await });
        self.calls.insert(task.id(), Call { id, is_modern, is_endless, task });
    }

    /// Closing its response cancels a modern request. In a session that means nothing, so Mews is told as well.
    async fn cancel(&mut self, id: Option<Id>, notification: &Parsed) {
        let mut was_modern = false;
        for call in self.calls.values().filter(|call| id.is_some() && call.id == id) {
            call.task.abort();
            was_modern = call.is_modern;
        }
        if !was_modern && self.link.session().is_some() {
            self.deliver(notification).await;
        }
    }

    /// Sends what gets no answer, in the order in which the client wrote it.
    async fn deliver(&mut self, outgoing: &Parsed) {
        self.link.note_answers(outgoing);
        if timeout(PROMPT_TIMEOUT, self.link.call(outgoing)).await.is_err() {
            pipes::warn(&format!("Mews did not take a message within {PROMPT_TIMEOUT:?}"));
        }
        if self.stream.is_none() && self.link.session().is_some() {
            let link = Arc::clone(&self.link);
            self.stream = Some(self.tasks.spawn(async move { link.follow_session().await }));
        }
    }
}
