//! Keeps a server that floods, or keeps failing, from using up the machine.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const WINDOW: Duration = Duration::from_millis(10);
/// Bytes in a window, so 25 MB or 20,000 small messages a second.
const BUDGET: usize = 256 << 10;
const MESSAGE_COST: usize = 1280;

/// Slows the reading of output that nobody asked for. The server then blocks on its full pipe or socket.
pub(crate) struct Pace {
    spent: usize,
    window_end: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { spent: 0, window_end: Instant::now() }
    }

    /// A reply is free and pays for a few messages around it, so a busy server is not slowed.
    pub async fn after_message(&mut self, size: usize, is_reply: bool) {
        if is_reply {
            self.spent = self.spent.saturating_sub(16 * MESSAGE_COST);
        } else {
            self.after_bytes(size + MESSAGE_COST).await;
        }
    }

    pub async fn after_bytes(&mut self, size: usize) {
        self.spent += size;
        if self.spent >= BUDGET {
            let overdrawn = u32::try_from(self.spent / BUDGET - 1).unwrap_or(u32::MAX).min(100);
            sleep_until(self.window_end + WINDOW * overdrawn).await;
            *self = Self { spent: 0, window_end: Instant::now() + WINDOW };
        }
    }
}

/// Pauses that double from a quarter of a second to half a minute.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The pause after an attempt that began at `began`. One that lasted starts the series anew.
    pub fn after(&mut self, began: Instant) -> Duration {
        if began.elapsed() > Duration::from_secs(10) {
            self.failures = 0;
        }
        self.longer()
    }

    pub fn longer(&mut self) -> Duration {
        let pause = Duration::from_millis(250 << self.failures.min(7));
        self.failures = self.failures.saturating_add(1);
        pause.min(Duration::from_secs(30))
    }
}
