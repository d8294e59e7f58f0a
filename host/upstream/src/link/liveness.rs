//! Finds out whether a server still answers, and gives up on a process that has hung or a session that is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mews_wire::{Era, Object, code, method};
use tokio::time::{sleep, timeout};

use crate::link::Link;
use crate::{Error, ErrorCode, handshake};

pub(super) const FORGOTTEN: &str = "the server has forgotten the session";
const PATIENCE: Duration = Duration::from_secs(10);
/// A process that has been silent for so long, with no call to explain it, has hung.
const HUNG_AFTER: Duration = Duration::from_secs(30);
const LISTS: [(&str, &str); 3] =
    [("tools", method::LIST_TOOLS), ("prompts", method::LIST_PROMPTS), ("resources", method::LIST_RESOURCES)];

/// What has gone wrong on a link since its last reply.
#[derive(Default)]
pub(crate) struct Liveness {
    pub fault: Option<Error>,
    /// When the first unanswered check began, and an id between those of the calls before and after it.
    silence: Option<(Instant, u64)>,
    /// The oldest call that was given up. The server may still be at it.
    pub abandoned: Option<u64>,
}

impl Link {
    /// `None` for a process that is silent while it works on a call: many do one thing at a time.
    pub async fn check(self: &Arc<Self>) -> Option<Result<(), Error>> {
        let began = (Instant::now(), self.server.next_id());
        let answer = timeout(PATIENCE, self.round_trip(PATIENCE / 2)).await;
        if matches!(answer, Ok(Err(_))) {
            // It may have put the session in doubt.
            drop(self.doubt.lock().await);
        }
        let outcome = match answer {
            _ if self.is_closed() && self.close_reason().code == ErrorCode::SessionExpired => Ok(()),
            // A refusal is an answer, and so is the end of a session: a new one is on its way.
            Ok(Err(error)) if matches!(error.code, ErrorCode::Refused | ErrorCode::SessionExpired) => Ok(()),
            Ok(Err(error)) if error.code != ErrorCode::Timeout => Err(self.server.presentable(error)),
            Ok(Ok(())) => Ok(()),
            _ => Err(self.fell_silent(began, self.any_list().is_some())?),
        };
        self.note(outcome.clone().err());
        Some(outcome)
    }

    /// Servers say in every way that a session is gone. It is given up if a ping and a list fail as `error` did.
    pub(super) fn doubt_session(self: &Arc<Self>, error: &Error) {
        if !may_mean_lost_session(error) || !self.is_established() || !self.has_session() {
            return;
        }
        let (Some(list), Ok(doubt)) = (self.any_list(), self.doubt.clone().try_lock_owned()) else { return };
        let (link, boundary) = (self.clone(), self.server.next_id());
        let verify = async move {
            let _doubt = doubt;
            for method in [method::PING, list] {
                link.request(method, &Object::EMPTY).await.err().filter(may_mean_lost_session)?;
            }
            // A server that is at work on a call may refuse all else.
            let is_busy = link.calls.lock().has_caller_before(boundary);
            (!is_busy).then(|| link.close(Error::new(ErrorCode::SessionExpired, FORGOTTEN)))
        };
        self.spawn(async { drop(timeout(PATIENCE, verify).await) });
    }

    /// Keeps the outcome of a check or a test, for the server's status.
    pub fn note(&self, fault: Option<Error>) {
        let before = std::mem::replace(&mut self.calls.lock().liveness.fault, fault.clone());
        if before != fault {
            self.server.host.changed();
        }
    }

    /// Some servers ignore pings, but each has answered a list, which is asked for `after` a while.
    pub(super) async fn round_trip(self: &Arc<Self>, after: Duration) -> Result<(), Error> {
        let listed = async {
            sleep(after).await;
            Some(self.request(self.any_list()?, &Object::EMPTY).await.map(drop))
        };
        tokio::select! { answer = self.ping() => answer, Some(answer) = listed => answer }
    }

    fn any_list(&self) -> Option<&'static str> {
        LISTS.iter().find(|(capability, _)| self.offers(&[capability])).map(|(_, method)| *method)
    }

    async fn ping(self: &Arc<Self>) -> Result<(), Error> {
        match self.revision().era() {
            Era::Legacy => self.request(method::PING, &Object::EMPTY).await.map(drop),
            Era::Modern => handshake::discover(self).await.map(drop),
        }
    }

    fn fell_silent(self: &Arc<Self>, began: (Instant, u64), is_conclusive: bool) -> Option<Error> {
        let unanswered = Error::new(ErrorCode::Unanswered, format!("the server did not answer within {PATIENCE:?}"));
        if !self.server.is_process() {
            return Some(unanswered);
        }
        let mut calls = self.calls.lock();
        let (since, boundary) = *calls.liveness.silence.get_or_insert(began);
        if calls.has_caller_before(boundary) {
            return None;
        }
        let may_be_at_work = calls.liveness.abandoned.is_some_and(|call| call < boundary);
        drop(calls);
        let limit = if may_be_at_work { HUNG_AFTER.max(self.server.config.idle_timeout) } else { HUNG_AFTER };
        if is_conclusive && since.elapsed() >= limit {
            self.close(Error::new(ErrorCode::Unanswered, "the process stopped answering, and is started again"));
        }
        Some(unanswered)
    }
}

/// A session may outlast a rate limit or an outage, and a server that faults the request has found its session.
fn may_mean_lost_session(error: &Error) -> bool {
    let is_passing = error.status.is_some_and(|status| matches!(status.as_u16(), 408 | 429 | 502..));
    matches!(error.code, ErrorCode::Refused | ErrorCode::Http)
        && !is_passing
        && !matches!(error.reply_code(), Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS))
}
