//! A caller's hold on a topic, which keeps its instance running.

use mews_wire::Era;

use crate::instance::Lease;
use crate::link::subscribed::Topic;
use crate::{Error, ErrorCode};

const MAX_SUBSCRIBED: usize = 10_000;

/// News of one topic reaches [`crate::Host::notification`] until the last of these for it is dropped.
pub struct Subscription {
    topic: Topic,
    lease: Lease,
}

impl Subscription {
    pub(crate) async fn begin(lease: Lease, topic: Topic) -> Result<Self, Error> {
        let link = lease.link().await?;
        let (is_offered, kind) = match topic {
            Topic::Resource(_) => (link.offers(&["resources", "subscribe"]), "resource"),
            Topic::Task(_) => (link.revision().era() == Era::Modern, "task"),
        };
        if !is_offered {
            return Err(Error::new(ErrorCode::Refused, format!("the server does not offer {kind} subscriptions")));
        }
        {
            let mut counts = lease.subscriptions.lock();
            if counts.len() >= MAX_SUBSCRIBED && !counts.contains_key(&topic) {
                return Err(Error::new(
                    ErrorCode::Overloaded,
                    format!("{MAX_SUBSCRIBED} resources and tasks are subscribed to already"),
                ));
            }
            *counts.entry(topic.clone()).or_default() += 1;
        }
        let subscription = Self { topic, lease };
        let mut subscribed = link.subscribed.lock().await;
        if !subscribed.topics.contains(&subscription.topic) {
            match link.revision().era() {
                Era::Legacy => subscribed.add(&link, &subscription.topic).await?,
                Era::Modern => subscribed.listen(&link, subscription.lease.wanted_topics()).await?,
            }
        }
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut counts = self.lease.subscriptions.lock();
        match counts.get_mut(&self.topic) {
            Some(count @ 2..) => *count -= 1,
            _ => {
                counts.remove(&self.topic);
                self.lease.unsubscribed.notify_one();
            }
        }
    }
}
