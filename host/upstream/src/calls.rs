//! The calls in flight on one link, and what has arrived for each.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use http::HeaderName;
use mews_wire::{Id, Notification, Object, Reply, Request, headers};

use crate::link::liveness::Liveness;
use crate::{Error, Requester};

/// Past either bound, a call that is not being read loses progress and log messages.
const MAX_QUEUED: usize = 4096;
const MAX_QUEUED_BYTES: usize = 4 << 20;
const MAX_OPEN_QUESTIONS: usize = 64;
/// How long a server may still speak of a call that was cancelled.
const LINGER: Duration = Duration::from_secs(2);
const HELPER: HeaderName = HeaderName::from_static(headers::HELPER);

pub(crate) enum Incoming {
    Progress(Object),
    Notification(Notification),
    Question(Request),
    Withdrawn(Id),
    Reply(Reply),
    Failed(Error),
}

impl Incoming {
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Reply(_) | Self::Failed(_))
    }

    /// The size of what may be dropped; `None` for what must arrive.
    fn optional_size(&self) -> Option<usize> {
        match self {
            Self::Progress(params) | Self::Notification(Notification { params, .. }) => Some(params.as_str().len()),
            _ => None,
        }
    }
}

/// Equal for calls that are known to come from one client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asker {
    /// A session, or one `mews stdio` process.
    Client(u64),
    /// Two calls of an agent with neither may come from two clients.
    Alone { agent: u64, call: u64 },
}

impl Asker {
    pub fn of(caller: &Requester<'_>, call: u64) -> Self {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        match caller.session.map(str::as_bytes).or_else(|| Some(caller.headers.get(HELPER)?.as_bytes())) {
            Some(client) => Self::Client(KEYS.hash_one((caller.agent, client))),
            None => Self::Alone { agent: KEYS.hash_one(caller.agent), call },
        }
    }
}

/// Whom a message that names no call is for.
pub(crate) enum Addressee {
    Nobody,
    Call(u64),
    /// Calls of one agent, which may or may not come from one client.
    OneOf(Vec<u64>),
    Unclear,
}

#[derive(Default)]
struct Slot {
    /// `None` for a request of Mews's own.
    asker: Option<Asker>,
    /// Apart from the queue, which a plain call then never allocates.
    last: Option<Incoming>,
    queue: VecDeque<Incoming>,
    queued_bytes: usize,
    questions: Vec<Request>,
    waker: Option<Waker>,
}

#[derive(Default)]
pub(crate) struct Calls {
    slots: HashMap<u64, Slot>,
    /// The last two callers that cancelled: enough to tell one from several.
    cancelled: [Option<(Asker, Instant)>; 2],
    /// The server's questions that wait for all but one of their possible calls to end.
    pub held: Vec<Id>,
    pub liveness: Liveness,
    pub closed: Option<Error>,
}

impl Calls {
    /// Returns whether several other calls are in flight.
    pub fn open(&mut self, id: u64, asker: Option<Asker>) -> Result<bool, Error> {
        if let Some(error) = &self.closed {
            return Err(Error { may_have_run: false, ..error.clone() });
        }
        self.slots.insert(id, Slot { asker, ..Slot::default() });
        Ok(self.slots.len() > 2)
    }

    /// Forgets a call, and returns the questions that it left open.
    pub fn remove(&mut self, id: u64, cancelled: bool) -> Vec<Request> {
        let Some(slot) = self.slots.remove(&id) else { return Vec::new() };
        if let Some(asker) = slot.asker.filter(|_| cancelled) {
            if self.cancelled[0].is_some_and(|(latest, _)| latest != asker) {
                self.cancelled[1] = self.cancelled[0];
            }
            self.cancelled[0] = Some((asker, Instant::now()));
            self.liveness.abandoned = Some(self.liveness.abandoned.map_or(id, |older| older.min(id)));
        }
        slot.questions
    }

    /// `None` once the link is closed and nothing is left.
    pub fn poll(&mut self, id: u64, cx: &Context<'_>) -> Poll<Option<Incoming>> {
        let Some(slot) = self.slots.get_mut(&id) else { return Poll::Ready(None) };
        if let Some(incoming) = slot.queue.pop_front().or_else(|| slot.last.take()) {
            slot.queued_bytes -= incoming.optional_size().unwrap_or(0);
            return Poll::Ready(Some(incoming));
        }
        if self.closed.is_some() {
            return Poll::Ready(None);
        }
        if !slot.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            slot.waker = Some(cx.waker().clone());
        }
        Poll::Pending
    }

    /// Returns who to wake once the lock is released, or `Err` if the call cannot take it.
    pub fn push(&mut self, id: u64, incoming: Incoming) -> Result<Option<Waker>, ()> {
        let slot = self.slots.get_mut(&id).filter(|slot| slot.last.is_none()).ok_or(())?;
        if matches!(incoming, Incoming::Reply(_)) {
            self.liveness = Liveness::default();
        }
        if incoming.is_last() {
            slot.last = Some(incoming);
            return Ok(slot.waker.take());
        }
        let is_full = slot.queue.len() >= MAX_QUEUED || slot.queued_bytes > MAX_QUEUED_BYTES;
        match &incoming {
            Incoming::Withdrawn(_) => {}
            _ if is_full => return Err(()),
            Incoming::Question(_) if slot.questions.len() >= MAX_OPEN_QUESTIONS => return Err(()),
            Incoming::Question(question) => slot.questions.push(question.clone()),
            _ => slot.queued_bytes += incoming.optional_size().unwrap_or(0),
        }
        slot.queue.push_back(incoming);
        Ok(slot.waker.take())
    }

    /// Whether a caller still waits for a call that is older than this id.
    pub fn has_caller_before(&self, id: u64) -> bool {
        self.slots.iter().any(|(call, slot)| *call < id && slot.asker.is_some() && slot.last.is_none())
    }

    /// Closes the server's question with this id, and returns the call that had it.
    pub fn settle(&mut self, question: &Id) -> Option<u64> {
        self.slots.iter_mut().find_map(|(call, slot)| {
            let index = slot.questions.iter().position(|open| open.id == *question)?;
            slot.questions.swap_remove(index);
            Some(*call)
        })
    }

    /// `stream` is the call on whose own response the message came, if any.
    pub fn addressee(&self, stream: Option<u64>) -> Addressee {
        if let Some(id) = stream {
            let has_caller = self.slots.get(&id).is_some_and(|slot| slot.asker.is_some());
            return if has_caller { Addressee::Call(id) } else { Addressee::Nobody };
        }
        self.addressee_among(|_| true)
    }

    pub fn addressee_among(&self, is_possible: impl Fn(&u64) -> bool + Clone) -> Addressee {
        let running = self.slots.iter().filter(move |(id, slot)| slot.last.is_none() && is_possible(id));
        let running = running.filter_map(|(id, slot)| Some((*id, slot.asker?, slot.questions.is_empty())));
        // A call that waits for an answer is the least likely to ask again.
        let Some((id, asker, _)) = running.clone().max_by_key(|(id, _, is_free)| (*is_free, *id)) else {
            return Addressee::Nobody;
        };
        let mut lingering = self.cancelled.iter().flatten().filter(|(_, at)| at.elapsed() < LINGER);
        if lingering.any(|(other, _)| *other != asker) {
            return Addressee::Unclear;
        }
        let same_agent =
            |other| matches!((asker, other), (Asker::Alone { agent: a, .. }, Asker::Alone { agent: b, .. }) if a == b);
        if running.clone().all(|(_, other, _)| other == asker) {
            Addressee::Call(id)
        } else if running.clone().all(|(_, other, _)| same_agent(other)) {
            Addressee::OneOf(running.map(|(id, ..)| id).collect())
        } else {
            Addressee::Unclear
        }
    }

    /// Returns whether the link was still open.
    pub fn close(&mut self, error: Error) -> bool {
        if self.closed.is_some() {
            return false;
        }
        self.closed = Some(error);
        self.slots.values_mut().filter_map(|slot| slot.waker.take()).for_each(Waker::wake);
        true
    }
}
