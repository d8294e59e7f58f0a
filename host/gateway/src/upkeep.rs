//! What Mews does by itself while it runs.

use std::sync::Arc;
use std::time::Duration;

use mews_contract::Result;
use mews_replicas::{Event, Follower, Heard};
use mews_routing::LINK_NOTICE;
use mews_runtime::millis;
use mews_store::{Notice, Retention};
use serde_json::json;
use tokio::time::sleep;

use crate::gateway::Gateway;

/// How often the database is asked whether something else changed it.
const POLL: Duration = Duration::from_secs(1);
/// Servers that connect together share a snapshot, and one that flaps cannot keep the gateway busy.
const COALESCE: Duration = Duration::from_millis(10);
const SWEEP: Duration = Duration::from_secs(30);
/// Pruning may read the whole audit log, so it comes with the first sweep and then only with every so many.
const SWEEPS_TO_PRUNE: u64 = 40;

impl Follower for Gateway {
    async fn hear(&self, heard: Heard) -> mews_store::Result<()> {
        if heard.configuration_changed {
            self.snapshot.mark_stale();
        }
        let mut ended = foldhash::HashSet::default();
        for Notice { kind, data, .. } in &heard.notices {
            match kind.as_str() {
                Notice::TURNS_ENDED => ended.extend(data.split(' ')),
                LINK_NOTICE => self.links.learn(data),
                _ => {
                    if kind == "approval" {
                        self.approvals.decided.send_replace(());
                    }
                    self.events.pass_on(Event { kind: kind.clone().into(), data: data.as_str().into() });
                }
            }
        }
        if !ended.is_empty() {
            self.turns.forget_turns(|turn| ended.contains(&*turn.id));
        }
        if heard.lagged {
            self.events.send_local("lagged", json!({"missed": null}));
        }
        if heard.has_missed { self.turns.forget_ended_turns().await } else { Ok(()) }
    }
}

impl Gateway {
    pub(crate) fn start_upkeep(self: &Arc<Self>) {
        self.tasks.until_closing(self.clone().follow_changes());
        self.tasks.until_closing(self.clone().sweep_regularly());
        self.tasks.until_closing(self.plugins.clone().follow_plugin_folders());
        self.tasks.until_closing(self.plugins.clone().follow_stored_plugins());
        self.tasks.until_closing(self.probes.clone().follow_connections());
        self.tasks.until_closing(self.probes.clone().probe_regularly());
        self.tasks.until_closing(self.media.clone().follow_media_jobs());
    }

    async fn follow_changes(self: Arc<Self>) {
        loop {
            tokio::select! { () = self.snapshot.until_stale() => {}, () = sleep(POLL) => {} }
            // The fault is logged where it arises, and the last snapshot stays.
            let _ = self.reconciler.reconcile().await;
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
        self.mcp.parked.expire(false);
        self.turns.end_idle_turns().await?;
        Ok(self.approvals.expire_approvals().await?)
    }

    async fn prune(&self) -> Result<()> {
        let config = self.snapshot.config();
        let retention = Retention {
            max_age_ms: millis(config.audit.retention),
            max_bytes: config.audit.max_size.try_into().unwrap_or(i64::MAX),
        };
        Ok(self.store.audit.prune(retention, self.clock.now()).await?)
    }
}
