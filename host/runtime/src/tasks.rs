//! Work in the background, and its end when Mews stops.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Tasks {
    pub tracker: TaskTracker,
    /// Ends streams, holds and upkeep. Calls in flight go on.
    pub closing: CancellationToken,
    /// Ends the built-in tools' calls, when the servers are stopped.
    pub cut_off: CancellationToken,
}

impl Tasks {
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) {
        // Nothing is left to run it on when this is reached while the runtime is being dropped.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.tracker.spawn_on(work, &runtime);
        }
    }

    pub fn until_closing(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(self.closing.clone().run_until_cancelled_owned(work));
    }
}

/// Runs long work away from the threads that serve calls.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|ended| std::panic::resume_unwind(ended.into_panic()))
}
