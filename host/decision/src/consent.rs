//! Brings a request before the approvals, and waits for a person's word on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mews_callers::{Client, Link};
use mews_contract::visible;
use mews_replicas::Replicas;
use mews_routing::{BUILT_IN, Current, Permits};
use mews_runtime::{Clock, Tasks, millis};
use mews_store::{Admission, Approval, ApprovalStatus, Arrival, Decision, Digest, Scope, Store, digest_parts, new_id};
use mews_wire::{Object, Reply, method};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::approvals::{Approvals, Details, LIFETIME};
use crate::attempt::{Attempt, Target};
use crate::ledger;
use crate::record::Record;
use crate::stop::{Ask, Stop, StopReason};

/// How often a held call reports progress, and looks for a decision that it did not hear of.
const TICK: Duration = Duration::from_secs(1);
const QUESTION: &str = "mews-approval";
const MAX_SHOWN_ARGUMENTS: usize = 8192;

pub enum Consent {
    /// The request may be sent now.
    Given,
    /// Its approval is no longer pending, and was not rejected.
    Changed,
}

/// What lasts while one request is judged again and again.
#[derive(Default)]
pub struct Asking {
    waiting_since: Option<Instant>,
    asked_client: bool,
}

impl Asking {
    /// Whether a request that nothing asks about may have an approval all the same, which it has to use up.
    pub fn may_hold_approval(&self, client: &Client) -> bool {
        self.waiting_since.is_some() || client.identity.turn().is_some_and(|turn| turn.may_hold_approvals())
    }
}

fn rejected(reason: Option<&str>) -> Stop {
    let reason = reason.map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
    Stop::Denied(StopReason::own("rejected", format!("A person rejected this call. Do not repeat it.{reason}")))
}

impl Attempt<'_, '_> {
    fn server_name(&self) -> &str {
        self.target.server().map_or(&BUILT_IN.0, |server| &server.name)
    }

    /// The tool's own name, or the method of any other request.
    fn action(&self) -> &str {
        match self.target {
            Target::Tool(route) => &route.tool.name,
            Target::Content(content) => content.method,
        }
    }

    fn conversation(&self) -> Option<&str> {
        self.client.identity.caller.conversation.as_deref()
    }

    /// Which request this is.
    fn call_key(&self) -> Digest {
        // The same arguments mean something else in another folder, or to another tenant's session.
        let in_folders = self.target.server().is_none_or(|server| server.is_per_project());
        let (variant, subject) = match self.target {
            Target::Tool(route) => (route.offer().map_or("", |offer| &offer.variant), None),
            Target::Content(content) => (&*content.variant, Some(&*content.name)),
        };
        let parts = [
            &**self.client.identity.caller.key(),
            self.conversation().unwrap_or_default(),
            self.snapshot.accepted.first_name(self.server_name()),
            self.action(),
            &self.arguments.json().canonical(),
            self.facts.folders.first().filter(|_| in_folders).map_or("", |folder| folder),
            variant,
        ];
        digest_parts(&Vec::from_iter(parts.into_iter().chain(subject).map(str::as_bytes)))
    }

    fn is_recent(&self, rejected_at: i64) -> bool {
        self.at - rejected_at < millis(LIFETIME)
    }

    /// The snapshot spares every other request a look at the database.
    #[inline]
    pub fn may_have_been_rejected(&self) -> bool {
        let rejections = self.snapshot.accepted.rejections(&self.client.identity.caller, self.action());
        let rejections = rejections.filter(|all| all.values().any(|at| self.is_recent(*at)));
        rejections.is_some_and(|all| all.contains_key(&self.call_key()))
    }

    /// No grant or permission answers this, so a rejected call runs only if a person approves that very call.
    pub async fn earlier_rejection(&self, store: &Store) -> Result<Option<Ask>, Stop> {
        let stands = store.approvals.rejections(Some(self.call_key())).await?.iter().any(|it| self.is_recent(it.at));
        let because = StopReason::own("rejected_before", "A person rejected this same call earlier.".into());
        Ok(stands.then_some(Ask { because, widenable: false }))
    }

    fn to_approval(&self, ask: Option<&Ask>) -> Approval {
        let (identity, turn, secrets) = (&self.client.identity, self.client.identity.turn(), &self.snapshot.secrets);
        let (tool_id, method, definition_digest) = match self.target {
            Target::Tool(route) => (route.tool.id.clone(), None, route.definition_digest()),
            Target::Content(content) => {
                (secrets.remove_from_text(&content.id).into(), Some(content.method.into()), content.server.fingerprint)
            }
        };
        let details = ask.map(|ask| Details { tool_id, method, because: ask.because.clone() });
        let shown =
            ask.map(|_| secrets.named_in_json(self.arguments.json()).unwrap_or_else(|| self.arguments.to_string()));
        Approval {
            id: new_id("apr"),
            call_key: self.call_key(),
            definition_digest,
            agent: identity.caller.key().to_string(),
            person: identity.caller.person.as_deref().map(String::from),
            conversation: self.conversation().map(String::from),
            server: self.server_name().to_owned(),
            tool: self.action().to_owned(),
            arguments: shown.unwrap_or_default().into(),
            reason: json!(details).to_string(),
            policy: ask.and_then(|ask| ask.because.policy.as_deref().map(String::from)),
            widenable: ask.is_some_and(|ask| ask.widenable),
            turn: turn.map(|turn| turn.id.to_string()),
            run: turn.and_then(|turn| turn.binding.run_id.as_deref().map(String::from)),
            session: self.client.session.as_ref().map(|session| session.key.to_string()),
            created_at: self.at,
            expires_at: self.at + millis(LIFETIME),
            status: ApprovalStatus::Pending,
            decided_at: None,
            decided_by: None,
            rejection_reason: None,
        }
    }
}

pub struct Consents {
    pub store: Store,
    pub clock: Clock,
    pub tasks: Tasks,
    pub snapshot: Arc<Current>,
    pub replicas: Arc<Replicas>,
    pub approvals: Arc<Approvals>,
}

impl Consents {
    /// Begins the ledger entry along with giving consent.
    pub async fn seek_approval(
        &self,
        attempt: &Attempt<'_, '_>,
        ask: Option<Ask>,
        (ledger, limits): (&mut Option<ledger::Entry>, &mut Permits),
        asking: &mut Asking,
        link: &Link,
        record: &mut Record,
    ) -> Result<Consent, Stop> {
        ask.iter().for_each(|ask| record.decided(&ask.because));
        let max_pending = attempt.snapshot.config.approvals.max_pending;
        let arrival = Arrival {
            request: attempt.to_approval(ask.as_ref()),
            asks: ask.is_some(),
            ledger_key: ledger.as_ref().map(|entry| &entry.key),
            max_pending: max_pending.try_into().unwrap_or(u32::MAX),
        };
        let (admission, closed) = self.store.approvals.admit(arrival).await.inspect_err(|_| limits.give_back())?;
        self.approvals.announce_closed(&closed);
        if !matches!(admission, Admission::Runs { .. }) {
            limits.give_back();
        }
        let mut concerns = |id: &str| record.note(|facts| facts.approval = Some(id.into()));
        let approval = match admission {
            Admission::Runs { approval, began } => {
                approval.iter().for_each(|id| concerns(id));
                ledger.iter_mut().for_each(|entry| entry.began = began);
                return Ok(Consent::Given);
            }
            Admission::Rejected(rejection) => {
                concerns(&rejection.id);
                return Err(rejected(rejection.rejection_reason.as_deref()));
            }
            Admission::TooManyPending => {
                let message = format!("This agent already has {max_pending} calls waiting for approval.");
                return Err(Stop::Denied(StopReason::own("too_many_pending", message)));
            }
            Admission::Opened(approval) => {
                self.approvals.announce_opened(&approval);
                approval
            }
            Admission::Shared(approval) => approval,
        };
        concerns(&approval.id);
        // The review that came with a newer snapshot may have been too early for this one.
        if !std::ptr::eq(&**self.snapshot.load(), attempt.snapshot) {
            self.approvals.review_approvals().await?;
        }
        let because = ask.ok_or(Stop::Unavailable)?.because;
        match self.wait_for_person(attempt, &approval, &because, asking, link).await? {
            None => Err(Stop::Waiting { approval: approval.id, because }),
            Some(closed) if closed.status == ApprovalStatus::Rejected => {
                Err(rejected(closed.rejection_reason.as_deref()))
            }
            // What closed it may have been done on another replica.
            Some(_) => self.replicas.catch_up().await.map(|()| Consent::Changed).map_err(|_| Stop::Unavailable),
        }
    }

    /// The approval once it is closed, or `None` if the request cannot wait for that.
    async fn wait_for_person(
        &self,
        attempt: &Attempt<'_, '_>,
        approval: &Approval,
        because: &StopReason,
        asking: &mut Asking,
        link: &Link,
    ) -> Result<Option<Approval>, Stop> {
        if let Some(turn) = attempt.client.identity.turn() {
            turn.has_asked.store(true, Ordering::Relaxed);
            return Ok(None);
        }
        let hold = attempt.snapshot.config.approvals.hold;
        let until = *asking.waiting_since.get_or_insert_with(Instant::now) + hold;
        // Nobody should approve what a dialog cannot show in full.
        let can_ask = attempt.facts.attended
            && attempt.client.answers(method::ELICIT, &Object::EMPTY)
            && approval.arguments.0.len() <= MAX_SHOWN_ARGUMENTS;
        if can_ask && !std::mem::replace(&mut asking.asked_client, true) {
            let subject = match attempt.target {
                Target::Tool(route) => route.tool.id.to_string(),
                Target::Content(content) => format!("{} of {}", content.method, visible(&content.id)),
            };
            return self.ask_client(&subject, approval, because, link).await;
        }
        tokio::select! {
            biased;
            () = link.client_gone() => Ok(None),
            closed = self.once_closed(&approval.id) => closed,
            () = report_holding(&approval.id, until, hold, link) => Ok(None),
            // It may have been opened after its token was replaced, and before the snapshot said so.
            () = self.snapshot.until_lapsed(&attempt.client.identity) => {
                self.approvals.announce_closed(self.store.approvals.lapse_approval(&approval.id).await?.as_slice());
                Ok(self.store.approvals.approval(&approval.id).await?)
            }
        }
    }

    /// Ends when the approval is no longer pending, or with `None` when Mews stops.
    async fn once_closed(&self, id: &str) -> Result<Option<Approval>, Stop> {
        let (store, id, mut decisions) = (self.store.clone(), id.to_owned(), self.approvals.decided.subscribe());
        let watch = self.tasks.closing.clone().run_until_cancelled_owned(async move {
            loop {
                match store.approvals.approval(&id).await? {
                    Some(approval) if approval.status == ApprovalStatus::Pending => {}
                    closed => return Ok::<_, mews_store::Error>(closed),
                }
                let _ = timeout(TICK, decisions.changed()).await;
            }
        });
        // In a task, because a call that waits for its client is not polled, and would keep a connection in mid-query.
        let watched = AbortOnDropHandle::new(tokio::spawn(watch)).await.map_err(|_| Stop::Unavailable)?;
        Ok(watched.transpose()?.flatten())
    }

    /// Asks the person at the client, while an operator may still decide first.
    async fn ask_client(
        &self,
        subject: &str,
        approval: &Approval,
        because: &StopReason,
        link: &Link,
    ) -> Result<Option<Approval>, Stop> {
        let arguments = visible(&approval.arguments.0);
        let message = format!("Allow {subject} with these arguments?\n\n{arguments}\n\n{}", because.message);
        let mut properties = json!({});
        if approval.widenable {
            properties["remember"] =
                json!({"type": "boolean", "title": "Allow this tool for the rest of the session", "default": false});
        }
        let question = json!({"message": message, "requestedSchema": {"type": "object", "properties": properties}});
        let answer = tokio::select! {
            biased;
            () = link.client_gone() => return Ok(None),
            answer = link.ask_one(QUESTION, method::ELICIT, Object::from_value(&question)) => answer,
            closed = self.once_closed(&approval.id) => {
                link.withdraw(QUESTION.into()).await;
                return closed;
            }
        };
        // A client that could not ask has its request held.
        let Reply::Result(answer) = answer else { return Ok(self.store.approvals.approval(&approval.id).await?) };
        let remember = answer.get("content").and_then(|content| content.get("remember")?.as_bool()) == Some(true);
        let decision = match answer.string("action").as_deref() {
            Some("accept") if remember && approval.widenable => Decision::Approve(Scope::Conversation),
            Some("accept") => Decision::Approve(Scope::Once),
            Some("decline") => Decision::Reject { reason: None },
            _ => return Ok(None),
        };
        let by = format!("the client of {}", approval.agent);
        let mut closed = self.store.approvals.decide(approval, &decision, &by, self.clock.now()).await?;
        let is_declined = matches!(decision, Decision::Reject { .. });
        // Where an operator said yes first, the no still holds.
        if is_declined && closed.is_empty() {
            closed.extend(self.store.approvals.lapse_approval(&approval.id).await?);
        }
        self.snapshot.mark_stale();
        self.approvals.announce_closed(&closed);
        if is_declined { Err(rejected(None)) } else { Ok(self.store.approvals.approval(&approval.id).await?) }
    }
}

/// Keeps the client's timeout from running out, and ends when the hold does.
async fn report_holding(approval: &str, until: Instant, hold: Duration, link: &Link) {
    while let Some(left) = until.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
        // Progress must rise, and the server's own starts low, so the wait is told as a small fraction.
        let progress = (hold - left.min(hold)).as_secs_f64() / 1e6;
        link.progress(Object::from_value(
            &json!({"progress": progress, "message": format!("Waiting for approval ({approval})")}),
        ))
        .await;
        sleep(left.min(TICK)).await;
    }
}
