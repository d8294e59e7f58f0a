//! The one decision. Nothing that a client asks for reaches a server without a [`Permit`], and only
//! [`Decider::permit`] makes one.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use mews_callers::{Client, Link};
use mews_routing::{Permits, Server};
use mews_runtime::Clock;
use mews_store::Store;
use mews_upstream::{Subscription, Topic};
use mews_wire::Reply;

use crate::attempt::{Attempt, Target};
use crate::consent::{Asking, Consent, Consents};
use crate::ledger;
use crate::record::Record;
use crate::roots::Roots;
use crate::stop::{Ask, Stop};

pub struct Decider {
    pub store: Store,
    pub roots: Arc<Roots>,
    pub consents: Consents,
}

/// Proof that a request may be sent. The request counts against its limits for as long as this lives.
pub struct Permit<'c> {
    project: Option<Cow<'c, Path>>,
    ledger: Option<ledger::Entry>,
    _limits: Permits,
}

impl Permit<'_> {
    pub async fn subscribe(
        &self,
        client: &Client,
        server: &Server,
        topic: Topic,
    ) -> Result<Subscription, mews_upstream::Error> {
        server.upstream.subscribe(&client.as_requester(self.project()), topic).await
    }

    /// The folder that was judged, for a server that runs once for each.
    pub fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }
}

impl Decider {
    /// scope → ledger → policies → limits → permission → approval
    ///
    /// `None` if the request has waited for a person. No approval overrides what is true by now, so it starts over.
    pub async fn permit<'c>(
        &self,
        attempt: &Attempt<'_, 'c>,
        asking: &mut Asking,
        link: &Link,
        record: &mut Record,
    ) -> Result<Option<Permit<'c>>, Stop> {
        let Attempt { client, snapshot, target, .. } = *attempt;
        attempt.scope()?;

        let mut ledger = ledger::Entry::of(attempt);
        let doubt = match &ledger {
            Some(entry) => Box::pin(entry.consult(&self.store)).await?,
            None => None,
        };

        let project = match target.server().filter(|server| server.is_per_project()) {
            Some(server) => {
                if let Target::Tool(_) = target {
                    Box::pin(self.roots.learn_root(client, link)).await;
                }
                Box::pin(self.roots.judged_project(snapshot, client, server)).await?
            }
            None => None,
        };
        let objection = attempt.ask_policies().await;
        record.monitored(snapshot, client);
        let objection = objection?;
        let rejection = match attempt.may_have_been_rejected() {
            true => Box::pin(attempt.earlier_rejection(&self.store)).await?,
            false => None,
        };

        // Before an approval is used up or a ledger entry begun, which a refusal could not undo.
        let mut limits = match target.is_deliberate() {
            true => snapshot.limiters.enter(&client.identity.caller, target.server().map(|server| &*server.name))?,
            false => Permits::default(),
        };

        let ask = Ask::both(Ask::both(Ask::both(doubt, objection), rejection), attempt.permission());
        if !target.is_deliberate() {
            attempt.without_a_person(ask)?;
        } else if ask.is_some() || asking.may_hold_approval(client) {
            let seeking = self.consents.seek_approval(attempt, ask, (&mut ledger, &mut limits), asking, link, record);
            if let Consent::Changed = Box::pin(seeking).await? {
                return Ok(None);
            }
        } else if let Some(entry) = &mut ledger {
            Box::pin(entry.begin(&self.store, attempt.at)).await?;
        }
        Ok(Some(Permit { project, ledger, _limits: limits }))
    }

    /// Notes in its run's ledger how the request ended.
    pub async fn finish(&self, permit: &mut Permit<'_>, ended: Result<&Reply, &Stop>, clock: &Clock) {
        if let Some(entry) = permit.ledger.take() {
            Box::pin(entry.finish(&self.store, ended, clock.now())).await;
        }
    }
}
