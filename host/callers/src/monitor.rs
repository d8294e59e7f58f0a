//! What the policies in monitor mode would have done during one request.

use std::sync::{Arc, OnceLock};

use mews_plugins::{Judgement, Refusal, Verdict};
use parking_lot::Mutex;

const MAX_VERDICTS: usize = 16;

/// Costs nothing until there is something to keep.
#[derive(Clone, Default)]
pub struct Monitored(OnceLock<Arc<Verdicts>>);

/// Those that no audit row takes, as in a listing, go to the log.
#[derive(Default)]
struct Verdicts(Mutex<Vec<Verdict>>);

impl Monitored {
    /// A copy that adds to the same verdicts.
    pub fn shared(&self) -> Self {
        self.0.get_or_init(Arc::default);
        self.clone()
    }

    /// Keeps the monitored verdicts, and gives the enforced one.
    pub fn enforced(&self, judgement: Judgement) -> Verdict {
        for verdict in judgement.monitored {
            let mut kept = self.0.get_or_init(Arc::default).0.lock();
            if kept.len() < MAX_VERDICTS && !kept.contains(&verdict) {
                kept.push(verdict);
            }
        }
        judgement.verdict
    }

    pub fn take(&self) -> Vec<Verdict> {
        self.0.get().map(|verdicts| std::mem::take(&mut *verdicts.0.lock())).unwrap_or_default()
    }
}

impl Drop for Verdicts {
    fn drop(&mut self) {
        log_monitored(self.0.get_mut(), "a request");
    }
}

pub fn log_monitored(monitored: &[Verdict], subject: &str) {
    // Not the message, which may quote a launch.
    for Refusal { plugin, reason } in monitored.iter().filter_map(Verdict::refusal) {
        tracing::warn!("the monitored plugin `{plugin}` would refuse {subject} ({})", reason.code.escape_debug());
    }
}
