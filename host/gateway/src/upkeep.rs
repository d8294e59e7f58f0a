//! What Mews does by itself while it runs.

use std::sync::Arc;
use std::time::Duration;

use mews_store::Retention;
use tokio::time::sleep;

use crate::clock::millis;
use crate::config_file::FollowedFile;
use crate::{Gateway, Result};

/// How often the database is asked whether something else changed it.
const POLL: Duration = Duration::from_secs(1);
/// Servers that connect together share a snapshot, and one that flaps cannot keep the gateway busy.
const COALESCE: Duration = Duration::from_millis(10);
const SWEEP: Duration = Duration::from_secs(30);
/// Pruning may read the whole audit log, so it comes with the first sweep and then only with every so many.
const SWEEPS_TO_PRUNE: u64 = 40;

impl Gateway {
    pub(crate) fn start_upkeep(self: &Arc<Self>, config_file: Option<FollowedFile>) {
        self.until_closing(self.clone().follow_changes());
        self.until_closing(self.clone().follow_plugin_folders());
        self.until_closing(self.clone().follow_stored_plugins());
        self.until_closing(self.clone().sweep_regularly());
        self.until_closing(self.clone().follow_connections());
        self.until_closing(self.clone().probe_regularly());
        self.until_closing(self.clone().follow_media_jobs());
        if let Some(file) = config_file {
            self.until_closing(file.follow(self.clone()));
        }
    }

    fn until_closing(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(self.closing.clone().run_until_cancelled_owned(work));
    }

    async fn follow_changes(self: Arc<Self>) {
        loop {
            tokio::select! { () = self.stale.notified() => {}, () = sleep(POLL) => {} }
            // The fault is logged where it arises, and the last snapshot stays.
            let _ = self.reconcile().await;
            sleep(COALESCE).await;
        }
    }

    async fn sweep_regularly(self: Arc<Self>) {
        for count in 0_u64.. {
            sleep(SWEEP).await;
            // A fault is logged where it arises, and the next sweep makes up for it.
            let _ = self.sweep().await;
            if count.is_multiple_of(SWEEPS_TO_PRUNE) {
                let _ = self.prune().await;
            }
        }
    }

    /// Ends what has run out of time.
    pub async fn sweep(&self) -> Result<()> {
        self.parked.expire(false);
        self.end_idle_turns().await?;
        Ok(self.expire_approvals().await?)
    }

    async fn prune(&self) -> Result<()> {
        let config = self.config();
        let retention = Retention {
            max_age_ms: millis(config.audit.retention),
            max_bytes: config.audit.max_size.try_into().unwrap_or(i64::MAX),
        };
        Ok(self.store.prune(retention, self.clock.now()).await?)
    }
}
