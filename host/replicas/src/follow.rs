//! Takes in what the other replicas did, and tells them what this one did.

use std::sync::Arc;
use std::time::Duration;

use mews_store::{Feed, Notice};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::replicas::{Joining, Membership, Replicas};

/// How often the database is read when no hint comes.
const POLL: Duration = Duration::from_secs(1);
/// Whatever the number of hints and of callers who wait, reads are this far apart.
const PAUSE: Duration = Duration::from_millis(2);
const RETRY: Duration = Duration::from_millis(250);
const BATCH: usize = 256;

/// What one look at the database has brought.
pub struct Heard {
    pub configuration_changed: bool,
    /// Those of the other replicas.
    pub notices: Vec<Notice>,
    /// Some notices were gone before they could be read.
    pub lagged: bool,
    /// What notices could have said has to be looked up.
    pub has_missed: bool,
}

/// Acts on what the other replicas did.
pub trait Follower: Send + Sync + 'static {
    fn hear(&self, heard: Heard) -> impl Future<Output = mews_store::Result<()>> + Send;
}

impl Replicas {
    /// Its tasks outlast the draining of calls, and end when this replica leaves.
    pub fn follow_replicas(self: &Arc<Self>, Joining { feed, outgoing }: Joining, follower: Arc<impl Follower>) {
        let all = self.clone();
        tokio::spawn(async move {
            let Some(own) = &all.membership else { return };
            let work = async {
                tokio::join!(all.follow(own, feed, &*follower), all.publish_all(outgoing), all.stay_listed(own))
            };
            own.left.run_until_cancelled(work).await;
        });
    }

    async fn follow(&self, replicas: &Membership, mut feed: Feed, follower: &impl Follower) {
        // Whether notices went unheeded, so that all that they could have said has to be looked up.
        let (mut is_behind, mut is_away) = (false, false);
        loop {
            match self.take_news(replicas, &mut feed, &mut is_behind, follower).await {
                Ok(()) => {
                    if std::mem::take(&mut is_away) {
                        tracing::info!("the database is back");
                    }
                    sleep(PAUSE).await;
                    tokio::select! { () = feed.hinted() => {}, () = replicas.nudge.notified() => {}, () = sleep(POLL) => {} }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_away, true) {
                        tracing::error!("{error}; calls are refused unless it answers within 5 s of its last answer");
                    }
                    sleep(RETRY).await;
                }
            }
        }
    }

    async fn take_news(
        &self,
        replicas: &Membership,
        feed: &mut Feed,
        is_behind: &mut bool,
        follower: &impl Follower,
    ) -> mews_store::Result<()> {
        let read_at = Some(Instant::now());
        let news = feed.read().await?;
        let configuration_changed = replicas.progress.borrow().generation != Some(news.generation);
        replicas.last_call.send_if_modified(|last| std::mem::replace(last, news.last_call) != news.last_call);

        let others = news.notices.into_iter().filter(|notice| notice.origin != self.replica_id());
        let (of_members, notices): (Vec<_>, _) = others.partition(|notice| notice.kind == Notice::REPLICAS_CHANGED);
        let has_missed = std::mem::replace(is_behind, true) || news.missed;
        follower.hear(Heard { configuration_changed, notices, lagged: news.missed, has_missed }).await?;
        if has_missed || !of_members.is_empty() {
            replicas.members.update(self.store.replicas.replicas().await?);
        }
        *is_behind = false;

        replicas.progress.send_modify(|progress| {
            progress.notices_at = read_at;
            if progress.generation == Some(news.generation) {
                progress.configuration_at = progress.configuration_at.max(read_at);
            }
        });
        Ok(())
    }

    async fn publish_all(&self, mut outgoing: mpsc::Receiver<Notice>) {
        let mut batch = Vec::new();
        while outgoing.recv_many(&mut batch, BATCH).await > 0 {
            // That the database is away is logged where it is read.
            while self.store.replicas.publish(&batch).await.is_err() {
                sleep(RETRY).await;
            }
            batch.clear();
        }
    }
}
