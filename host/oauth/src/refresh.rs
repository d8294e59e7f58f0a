//! One refresh at a time for each sign-in: a mutex among this replica's calls, and a claim in the database among replicas.

use std::sync::Arc;
use std::time::Duration;

use mews_contract::Result;
use mews_runtime::millis;
use tokio::time::{Instant, sleep};

use crate::client::Failure;
use crate::credentials::{Credentials, Held};
use crate::grant::{Grant, Tokens};
use crate::sign_ins::SignIns;
use crate::stored::encoded;
use crate::web;

/// Long enough for the request and for saving its answer, with clocks that differ.
const CLAIM: Duration = web::TIMEOUT.saturating_add(Duration::from_secs(25));
const CLAIM_POLL: Duration = Duration::from_millis(50);
const SAVE_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(2);
/// Between refreshes that seem to be of no use.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);
const FUTILE_REFRESHES: u32 = 2;

/// A refresh that left the tokens as they were. Those who waited for it share its outcome.
pub struct Setback {
    until: Instant,
    cause: String,
    /// After a refusal the old token is sent, for the server to ask for a sign-in.
    is_refusal: bool,
}

impl Setback {
    fn outage(cause: impl ToString) -> Self {
        Self { until: Instant::now() + PAUSE_AFTER_OUTAGE, cause: cause.to_string(), is_refusal: false }
    }

    fn refusal(cause: String) -> Self {
        Self { until: Instant::now() + PAUSE_AFTER_REFUSAL, cause, is_refusal: true }
    }
}

impl Held {
    pub fn wants_refresh(&self, was_refused: bool, now: i64) -> bool {
        let is_futile = || self.tokens.futile_refreshes >= FUTILE_REFRESHES && self.is_new(now);
        (self.tokens.refresh.is_some() || self.grant.needs_no_person)
            && (self.tokens.is_due(now) || was_refused && !is_futile())
    }

    fn is_new(&self, now: i64) -> bool {
        now - self.tokens.issued_at < millis(PAUSE_AFTER_REFUSAL)
    }
}

impl Credentials {
    /// Why this agent's token was not refreshed, if the authorization server refused.
    pub(crate) async fn refusal(&self, agent: &str) -> Option<String> {
        let setback = self.held(agent)?.refreshing.clone().lock_owned().await;
        let cause = &setback.as_ref().filter(|setback| setback.is_refusal)?.cause;
        Some(format!("the token was not refreshed, since {cause}: check the server's `oauth` settings"))
    }

    /// Afterwards the best token to be had is held, if there is any. An error is an outage.
    pub async fn refresh(self: &Arc<Self>, stale: &Arc<Held>, was_refused: bool) -> Result<(), String> {
        let mut setback = stale.refreshing.clone().lock_owned().await;
        let (credentials, stale) = (self.clone(), stale.clone());
        // A task of its own: if the caller left halfway, a rotated token would be lost.
        let refreshing = self.sign_ins.tasks.tracker.spawn(async move {
            if credentials.held(&stale.agent).is_none_or(|held| held.version != stale.version) {
                return Ok(());
            }
            if setback.as_ref().is_none_or(|setback| setback.until <= Instant::now()) {
                let outcome = credentials.replace(&stale, was_refused).await;
                *setback = outcome.unwrap_or_else(|error| Some(Setback::outage(error)));
            }
            setback.as_ref().filter(|setback| !setback.is_refusal).map_or(Ok(()), |outage| Err(outage.cause.clone()))
        });
        refreshing.await.map_err(|error| error.to_string())?
    }

    async fn replace(&self, stale: &Held, was_refused: bool) -> Result<Option<Setback>> {
        let Held { agent, version, grant, tokens, .. } = stale;
        let SignIns { store, clock, .. } = &*self.sign_ins;
        let until = loop {
            let until = clock.now() + millis(CLAIM);
            if store.sign_ins.claim_refresh(*version, clock.now(), until).await? {
                break until;
            }
            if store.sign_ins.sign_in(&self.server, agent).await?.is_none_or(|row| row.version != *version) {
                return self.sign_ins.reload().await.map(|()| None);
            }
            sleep(CLAIM_POLL).await;
        };

        let futile_refreshes = if was_refused && stale.is_new(clock.now()) { tokens.futile_refreshes + 1 } else { 0 };
        let token = tokens.refresh.as_deref().unwrap_or_default();
        let tokens = match grant.refresh(&self.web, token, &tokens.scopes, clock.now()).await {
            Ok(tokens) => Some(Tokens { futile_refreshes, ..tokens }),
            Err(Failure { cause, refusal }) => {
                tracing::warn!(server = &*self.server, "the token was not refreshed: {cause}");
                if !refusal.as_ref().is_some_and(|error| grant.is_ended_by(error)) {
                    store.sign_ins.release_refresh(*version, until).await?;
                    return Ok(Some(if refusal.is_some() { Setback::refusal(cause) } else { Setback::outage(cause) }));
                }
                None
            }
        };

        // The old refresh token may be spent, so the new one outwaits a hiccup of the database.
        let content = encoded(&Grant { tokens, ..grant.clone() });
        while let Err(error) = store.sign_ins.finish_refresh(*version, &content).await {
            if clock.now() >= until {
                return Err(error.into());
            }
            sleep(SAVE_PAUSE).await;
        }
        self.sign_ins.reload().await.map(|()| None)
    }
}
