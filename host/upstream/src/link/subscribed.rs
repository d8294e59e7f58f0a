//! Keeps a server telling of changes: by `resources/subscribe`, or by `subscriptions/listen`.

use std::collections::BTreeSet;
use std::sync::Arc;

use mews_wire::{Era, Object, method, quote};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;
use crate::calls::Incoming;
use crate::link::Link;
use crate::link::call::Call;
use crate::pace::{Backoff, Pace};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Resource(String),
    /// Of the modern design. A legacy server tells of its tasks unasked.
    Task(String),
}

impl Topic {
    /// Its list in the filter of a `subscriptions/listen`, and its entry there.
    fn in_filter(&self) -> (&'static str, &str) {
        match self {
            Self::Resource(uri) => ("resourceSubscriptions", uri),
            Self::Task(id) => ("taskIds", id),
        }
    }
}

/// What the server on one link has been asked to tell.
#[derive(Default)]
pub(crate) struct Subscribed {
    pub topics: BTreeSet<Topic>,
    listener: Option<AbortOnDropHandle<Option<()>>>,
}

impl Subscribed {
    /// Makes the server's subscriptions the `wanted` ones, as far as it agrees.
    pub async fn align(&mut self, link: &Arc<Link>, wanted: BTreeSet<Topic>) -> Result<(), Error> {
        if link.revision().era() == Era::Modern {
            let is_aligned = self.listener.is_some() && self.topics == wanted;
            return if is_aligned { Ok(()) } else { self.listen(link, wanted).await };
        }
        let mut outcome = Ok(());
        for topic in &self.topics - &wanted {
            self.topics.remove(&topic);
            outcome = outcome.and(link.request(method::UNSUBSCRIBE, &naming(&topic)).await.map(drop));
        }
        for topic in &wanted - &self.topics {
            outcome = outcome.and(self.add(link, &topic).await);
        }
        outcome
    }

    pub async fn add(&mut self, link: &Arc<Link>, topic: &Topic) -> Result<(), Error> {
        link.request(method::SUBSCRIBE, &naming(topic)).await?;
        self.topics.insert(topic.clone());
        Ok(())
    }

    /// The old stream ends only once the new one is acknowledged, so that nothing falls between them.
    pub async fn listen(&mut self, link: &Arc<Link>, topics: BTreeSet<Topic>) -> Result<(), Error> {
        let changing = ["tools", "prompts", "resources"].into_iter().filter(|list| link.offers(&[list, "listChanged"]));
        let mut filter: serde_json::Map<_, _> =
            changing.map(|list| (format!("{list}ListChanged"), json!(true))).collect();
        for list in topics.iter().map(Topic::in_filter).collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0) {
            filter.insert(list[0].0.into(), list.iter().map(|(_, entry)| *entry).collect());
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
        *self = Self { topics, listener: Some(AbortOnDropHandle::new(listener)) };
        outcome
    }
}

fn naming(topic: &Topic) -> Object {
    Object::of(&[("uri", Some(&quote(topic.in_filter().1)))])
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
