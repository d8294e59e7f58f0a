//! The clock and the background tasks.

mod clock;
mod tasks;

pub use clock::{Clock, millis, timestamp};
pub use tasks::{Tasks, blocking};
