//! Verdict counts and timings of one plugin, since it was loaded.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// Calls into any hook.
    pub calls: u64,
    pub allowed: u64,
    pub asked: u64,
    pub denied: u64,
    /// Calls that gave no valid answer. They are not among `denied`.
    pub faults: u64,
    pub total_nanos: u64,
    pub slowest_nanos: u64,
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Counters {
    pub allowed: Count,
    pub asked: Count,
    pub denied: Count,
    pub faults: Count,
    calls: Count,
    total_nanos: AtomicU64,
    slowest_nanos: AtomicU64,
}

impl Counters {
    pub fn timed(&self, took: Duration) {
        let nanos = took.as_nanos() as u64;
        self.calls.add();
        self.total_nanos.fetch_add(nanos, Relaxed);
        if nanos > self.slowest_nanos.load(Relaxed) {
            self.slowest_nanos.fetch_max(nanos, Relaxed);
        }
    }

    pub fn read(&self) -> Stats {
        Stats {
            calls: self.calls.get(),
            allowed: self.allowed.get(),
            asked: self.asked.get(),
            denied: self.denied.get(),
            faults: self.faults.get(),
            total_nanos: self.total_nanos.load(Relaxed),
            slowest_nanos: self.slowest_nanos.load(Relaxed),
        }
    }
}
