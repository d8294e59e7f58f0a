//! Keeps a server telling of changes: by `resources/subscribe`, or by `subscriptions/listen`.

use std::collections::BTreeSet;
use std::sync::Arc;

use mews_wire::{Era, Object, method, quote};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::call::Call;
use crate::calls::Incoming;
use crate::instance::Lease;
use crate::link::Link;
use crate::pace::{Backoff, Pace};
use crate::{Error, ErrorCode, Owner};

const MAX_SUBSCRIBED: usize = 10_000;

/// Updates of one resource reach [`crate::Host::notification`] until the last of these for it is dropped.
pub struct Subscription {
    uri: String,
    lease: Lease,
}

impl Subscription {
    pub(crate) async fn begin(lease: Lease, uri: &str) -> Result<Self, Error> {
        let link = lease.link().await?;
        if !link.offers(&["resources", "subscribe"]) {
            return Err(Error::new(ErrorCode::Refused, "the server does not offer resource subscriptions"));
        }
        {
            let mut counts = lease.subscriptions.lock();
            if counts.len() >= MAX_SUBSCRIBED && !counts.contains_key(uri) {
                return Err(Error::new(
                    ErrorCode::Overloaded,
                    format!("{MAX_SUBSCRIBED} resources are subscribed to already"),
                ));
            }
            *counts.entry(uri.to_owned()).or_default() += 1;
        }
        let subscription = Self { uri: uri.to_owned(), lease };
        let mut subscribed = link.subscribed.lock().await;
        if !subscribed.uris.contains(uri) {
            match link.revision().era() {
                Era::Legacy => subscribed.add(&link, uri).await?,
                Era::Modern => subscribed.listen(&link, subscription.lease.wanted_uris()).await?,
            }
        }
        Ok(subscription)
    }

    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The same value, at the same address, that the updates come with.
    pub fn owner(&self) -> &Owner {
        &self.lease.owner
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut counts = self.lease.subscriptions.lock();
        match counts.get_mut(&self.uri) {
            Some(count @ 2..) => *count -= 1,
            _ => {
                counts.remove(&self.uri);
                self.lease.unsubscribed.notify_one();
            }
        }
    }
}

/// What the server on one link has been asked to tell.
#[derive(Default)]
pub(crate) struct Subscribed {
    uris: BTreeSet<String>,
    listener: Option<AbortOnDropHandle<Option<()>>>,
}

impl Subscribed {
    /// Makes the server's subscriptions the `wanted` ones, as far as it agrees.
    pub async fn align(&mut self, link: &Arc<Link>, wanted: BTreeSet<String>) -> Result<(), Error> {
        if link.revision().era() == Era::Modern {
            let is_aligned = self.listener.is_some() && self.uris == wanted;
            return if is_aligned { Ok(()) } else { self.listen(link, wanted).await };
        }
        let mut outcome = Ok(());
        for uri in &self.uris - &wanted {
            self.uris.remove(&uri);
            outcome = outcome.and(link.request(method::UNSUBSCRIBE, &naming(&uri)).await.map(drop));
        }
        for uri in &wanted - &self.uris {
            outcome = outcome.and(self.add(link, &uri).await);
        }
        outcome
    }

    async fn add(&mut self, link: &Arc<Link>, uri: &str) -> Result<(), Error> {
        link.request(method::SUBSCRIBE, &naming(uri)).await?;
        self.uris.insert(uri.to_owned());
        Ok(())
    }

    /// The old stream ends only once the new one is acknowledged, so that nothing falls between them.
    async fn listen(&mut self, link: &Arc<Link>, uris: BTreeSet<String>) -> Result<(), Error> {
        let changing = ["tools", "prompts", "resources"].into_iter().filter(|list| link.offers(&[list, "listChanged"]));
        let mut filter: serde_json::Map<_, _> =
            changing.map(|list| (format!("{list}ListChanged"), json!(true))).collect();
        if !uris.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(uris));
        }
        if filter.is_empty() {
            *self = Self::default();
            return Ok(());
        }
        let params = Object::from_value(&json!({ "notifications": filter }));
        let opened = open_listen(link, &params).await;
        if let Err(error) = &opened
            && (error.is_rejection() || self.listener.is_some())
        {
            return opened.map(drop);
        }
        let outcome = opened.as_ref().map(drop).map_err(Error::clone);
        let listener = link.spawn(keep_listening(link.clone(), params, opened.ok()));
        *self = Self { uris, listener: Some(AbortOnDropHandle::new(listener)) };
        outcome
    }
}

fn naming(uri: &str) -> Object {
    Object::of(&[("uri", Some(&quote(uri)))])
}

/// A server that is slow to acknowledge is taken to be listening.
async fn open_listen(link: &Arc<Link>, params: &Object) -> Result<Call, Error> {
    let mut call = link.call(Era::Modern, method::LISTEN, params);
    match tokio::time::timeout(link.server.shared.probe_timeout, call.next()).await {
        Ok(Incoming::Failed(error)) => Err(error),
        Ok(Incoming::Reply(reply)) => Err(Error::refused(method::LISTEN, reply)),
        _ => Ok(call),
    }
}

async fn keep_listening(link: Arc<Link>, params: Object, mut call: Option<Call>) {
    let mut backoff = Backoff::default();
    loop {
        let began = Instant::now();
        if let Some(mut call) = call.take() {
            let mut pace = Pace::new();
            while call.relay_one().await {
                pace.after_message(0, false).await;
            }
        }
        sleep(backoff.after(began)).await;
        call = open_listen(&link, &params).await.ok();
        if call.is_some() {
            // A list may have changed while nobody listened.
            link.stale.notify_one();
        }
    }
}
