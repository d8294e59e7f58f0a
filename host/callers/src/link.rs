//! The way from a running request back to the client that sent it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use mews_upstream::Question;
use mews_wire::{Id, Message, Notification, Object, Raw, Reply, Request, code, meta, method};
use parking_lot::Mutex;

use crate::traces::Trace;

pub type Answers = Vec<(String, Reply)>;

pub enum Outgoing {
    Message(Message),
    Questions(Vec<Question>),
    Withdrawn(String),
}

/// Shared by a request's future and the `Answering` that polls it, so one waker serves both.
#[derive(Default)]
pub struct Link {
    state: Mutex<State>,
    /// The id that the client first gave it.
    pub request: OnceLock<Id>,
    /// Set when the request is traced.
    pub trace: OnceLock<Arc<Trace>>,
}

#[derive(Default)]
struct State {
    outbox: VecDeque<Outgoing>,
    answers: Answers,
    progress_token: Option<Raw>,
    client_gone: bool,
    cancelled: bool,
    waker: Option<Waker>,
}

pub enum Due {
    Send(Outgoing),
    Cancel,
}

impl Link {
    /// Progress goes under the token of the request now being answered, which a retry replaces.
    pub fn follow(&self, Request { id, params, .. }: &Request) {
        self.request.get_or_init(|| id.clone());
        self.state.lock().progress_token = params.meta(meta::PROGRESS_TOKEN).map(|token| params.raw().share(token));
    }

    pub async fn progress(&self, params: Object) {
        let token = self.state.lock().progress_token.clone();
        if let Some(token) = token {
            let params = params.patched(&[(meta::PROGRESS_TOKEN, Some(token.as_str()))]);
            self.notify(Notification::new(method::PROGRESS, params)).await;
        }
    }

    pub async fn notify(&self, notification: Notification) {
        self.send(Outgoing::Message(Message::Notification(notification))).await;
    }

    pub async fn ask(&self, questions: Vec<Question>) {
        if !questions.is_empty() {
            self.send(Outgoing::Questions(questions)).await;
        }
    }

    pub async fn withdraw(&self, key: String) {
        self.send(Outgoing::Withdrawn(key)).await;
    }

    /// Ends once the message is taken, so that a slow client slows its own call and nothing piles up.
    pub async fn send(&self, outgoing: Outgoing) {
        self.state.lock().outbox.push_back(outgoing);
        self.until(|state| state.outbox.is_empty().then_some(())).await;
    }

    pub async fn answers(&self) -> Answers {
        self.until(|state| (!state.answers.is_empty()).then(|| std::mem::take(&mut state.answers))).await
    }

    /// For a question that belongs to no request, so that nothing else polls this link.
    pub async fn answers_alone(&self) -> Answers {
        let mut answers = std::pin::pin!(self.answers());
        poll_fn(|context| {
            self.state.lock().waker = Some(context.waker().clone());
            answers.as_mut().poll(context)
        })
        .await
    }

    /// Asks one question of Mews's own.
    pub async fn ask_one(&self, key: &str, method: &str, params: Object) -> Reply {
        self.ask(vec![Question { key: key.to_owned(), method: method.to_owned(), params }]).await;
        self.until(|state| Some(state.answers.swap_remove(state.answers.iter().position(|(of, _)| of == key)?).1)).await
    }

    pub async fn client_gone(&self) {
        self.until(|state| state.client_gone.then_some(())).await;
    }

    async fn until<T>(&self, mut ready: impl FnMut(&mut State) -> Option<T>) -> T {
        poll_fn(|_| ready(&mut self.state.lock()).map_or(Poll::Pending, Poll::Ready)).await
    }

    /// What to do before the future is polled again; with nothing to do, `waker` hears of changes.
    pub fn due(&self, waker: &Waker) -> Option<Due> {
        let mut state = self.state.lock();
        if state.cancelled {
            return Some(Due::Cancel);
        }
        if !state.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            state.waker = Some(waker.clone());
        }
        state.outbox.pop_front().map(Due::Send)
    }

    /// Returns the questions that are still to be sent.
    pub fn put_back(&self, questions: Vec<Question>) {
        if !questions.is_empty() {
            self.state.lock().outbox.push_front(Outgoing::Questions(questions));
        }
    }

    pub fn answer(&self, answers: Answers) {
        self.change(|state| state.answers.extend(answers));
    }

    pub fn cancel(&self) {
        self.change(|state| state.cancelled = true);
    }

    pub fn lose_client(&self) {
        self.change(|state| state.client_gone = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if let Some(waker) = &state.waker {
            waker.wake_by_ref();
        }
    }
}

pub fn unanswerable(method: &str) -> Reply {
    Reply::error(code::METHOD_NOT_FOUND, format_args!("no client that answers {method:.80} can be asked"))
}
