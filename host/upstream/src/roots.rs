//! The roots of the one client that an instance serves.
//!
//! A legacy server asks for them as it starts and when it hears of a change, which is often when its client cannot be
//! asked. So the question waits for the client's next request, and that request waits for the answer to arrive.

use std::sync::Arc;
use std::time::Duration;

use mews_wire::{Notification, Object, Reply, method};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::instance::Lease;
use crate::link::Link;

/// How long a server's question waits for a client that cannot be asked yet.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may take to ask again once it has heard of a change.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(2);
/// A server does not say when it has applied its roots, and `server-filesystem` serves calls meanwhile.
const TIME_TO_APPLY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Roots(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// The server has asked outside a call, so it keeps what it is told.
    is_kept: bool,
    /// The client's latest answer, until it announces a change.
    current: Option<Object>,
    changes: u64,
    /// The server's question is due or waiting.
    is_awaited: bool,
    told: Option<(Option<Object>, Instant)>,
}

impl Roots {
    pub fn note_question(&self) {
        self.0.send_modify(|state| (state.is_kept, state.is_awaited) = (true, true));
    }

    pub fn note_change(&self) {
        self.0.send_modify(|state| (state.current, state.changes) = (None, state.changes + 1));
    }

    /// `from_client` is the same question on the client's own stream, which fails if it has none.
    pub async fn answer(&self, from_client: impl Future<Output = Reply>, fallback: Option<Object>) -> Reply {
        let supplied =
            async { self.0.subscribe().wait_for(|state| state.current.is_some()).await.ok()?.current.clone() };
        let asked = async {
            let reply = from_client.await;
            if let Reply::Error(_) = reply {
                sleep(ANSWER_TIMEOUT).await;
                return fallback.map_or(reply, Reply::Result);
            }
            reply
        };
        let reply = tokio::select! {
            biased;
            Some(roots) = supplied => Reply::Result(roots),
            reply = asked => reply,
        };
        let roots = if let Reply::Result(roots) = &reply { Some(roots.clone()) } else { None };
        self.0.send_modify(|state| (state.is_awaited, state.told) = (false, Some((roots, Instant::now()))));
        reply
    }

    async fn applied(&self) {
        let mut states = self.0.subscribe();
        if timeout(QUESTION_TIMEOUT, async { drop(states.wait_for(|state| !state.is_awaited).await) }).await.is_err() {
            // It does not follow changes, and the next call need not wait for it.
            let gave_up = |state: &State| Some((state.current.clone(), Instant::now() - TIME_TO_APPLY));
            self.0.send_modify(|state| (state.is_awaited, state.told) = (false, gave_up(state)));
        }
        let ready_at = self.0.borrow().told.as_ref().map(|(_, at)| *at + TIME_TO_APPLY);
        if let Some(ready_at) = ready_at.filter(|at| *at > Instant::now()) {
            sleep_until(ready_at).await;
        }
    }
}

/// An instance needs its client's roots before it serves a request.
pub struct RootsRequest {
    _lease: Lease,
    link: Arc<Link>,
    roots: Arc<Roots>,
    changes: u64,
}

impl RootsRequest {
    /// `None` once the server has the right roots, or wants none.
    pub(crate) async fn of(lease: Lease, link: Arc<Link>, announces_changes: bool) -> Option<Self> {
        let roots = lease.owner.roots.clone()?;
        let (is_kept, is_known, changes) = {
            let state = roots.0.borrow();
            (state.is_kept, announces_changes && state.current.is_some(), state.changes)
        };
        if is_kept && is_known {
            roots.applied().await;
        }
        (is_kept && !is_known).then_some(Self { _lease: lease, link, roots, changes })
    }

    /// Takes the client's answer, or `None` if it gave none, and returns once the server has it.
    pub async fn supply(self, answer: Option<Object>) {
        let roots = answer.or_else(|| self.link.owner.project_as_roots());
        let roots = roots.unwrap_or_else(|| Object::of(&[("roots", Some("[]"))]));
        let mut is_outdated = false;
        self.roots.0.send_modify(|state| {
            if state.changes == self.changes {
                let told = state.told.as_ref().and_then(|(told, _)| told.as_ref()?.get("roots"));
                is_outdated = !state.is_awaited && told != roots.get("roots");
                state.is_awaited |= is_outdated;
                state.current = Some(roots);
            }
        });
        if is_outdated {
            self.link.post(Notification::new(method::ROOTS_CHANGED, Object::EMPTY).encode());
        }
        self.roots.applied().await;
    }
}
