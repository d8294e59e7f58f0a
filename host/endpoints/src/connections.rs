//! Keeps room for new clients, whatever the ones that are connected do.
//!
//! At the limit, the connections that have waited longest for their clients are closed. One that is being answered
//! never is, so no single credential may hold them all.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use mews_admin::metrics::ConnectionCounts;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

/// Finding the idlest reads the whole table, so one in so many go at a time.
const SHED_ONE_IN: usize = 16;

#[derive(Default)]
pub struct Connections {
    table: Mutex<Table>,
    /// Numbers the connections, and is the clock that their waiting is compared by.
    accepted: AtomicU64,
    shed: AtomicU64,
    /// The bytes in responses that wait for their clients to read on.
    pub unread: AtomicUsize,
    hasher: RandomState,
}

#[derive(Default)]
struct Table {
    open: HashMap<u64, Arc<Activity>>,
    /// How many connections each credential has opened, by its hash.
    held: HashMap<u64, usize>,
}

/// What one connection is doing.
#[derive(Default)]
pub struct Activity {
    number: u64,
    /// A request with a credential is being answered.
    busy: AtomicBool,
    /// Its client has stopped reading.
    pub stalled: AtomicBool,
    /// The size of the latest response.
    pub response_bytes: AtomicUsize,
    last_answered: AtomicU64,
    holder: OnceLock<u64>,
    pub task: OnceLock<AbortHandle>,
}

/// A place among the open connections, given up when it is dropped.
pub struct Seat {
    pub all: Arc<Connections>,
    pub activity: Arc<Activity>,
    limit: usize,
}

impl Connections {
    /// `None` when every seat is taken by a request that is being answered.
    pub fn admit(self: &Arc<Self>, limit: usize) -> Option<Seat> {
        let mut table = self.table.lock();
        let mut closing = Vec::new();
        if table.open.len() >= limit {
            let is_waiting = |one: &&Arc<Activity>| !one.busy.load(Relaxed) || one.stalled.load(Relaxed);
            closing.extend(table.open.values().filter(is_waiting).cloned());
            closing.sort_by_cached_key(|one| (one.last_answered.load(Relaxed), one.number));
            closing.truncate(table.open.len() - limit + limit.div_ceil(SHED_ONE_IN));
            closing.iter().for_each(|one| drop(table.open.remove(&one.number)));
        }
        let seat = (table.open.len() < limit).then(|| {
            let number = self.accepted.fetch_add(1, Relaxed) + 1;
            let activity = Arc::new(Activity { number, last_answered: number.into(), ..Activity::default() });
            table.open.insert(number, activity.clone());
            Seat { all: self.clone(), activity, limit }
        });
        drop(table);
        closing.iter().filter_map(|one| one.task.get()).for_each(AbortHandle::abort);
        self.shed.fetch_add(closing.len() as u64 + u64::from(seat.is_none()), Relaxed);
        seat
    }

    pub fn counts(&self) -> ConnectionCounts {
        ConnectionCounts { open: self.table.lock().open.len(), shed: self.shed.load(Relaxed) }
    }

    pub fn count_shed(&self) {
        self.shed.fetch_add(1, Relaxed);
    }
}

impl Seat {
    /// For a request that is answered only if its credential is good. Fails with the share that this one has used up.
    pub fn begin(&self, headers: &HeaderMap) -> Result<(), usize> {
        if self.activity.holder.get().is_none() {
            let (holder, share) =
                (self.all.hasher.hash_one(crate::credentials::any(headers)), self.limit - self.limit / 4);
            let mut table = self.all.table.lock();
            let held = table.held.entry(holder).or_default();
            if *held >= share {
                self.all.count_shed();
                return Err(share);
            }
            *held += 1;
            self.activity.holder.get_or_init(|| holder);
        }
        self.activity.busy.store(true, Relaxed);
        Ok(())
    }

    pub fn answered(&self) {
        self.activity.busy.store(false, Relaxed);
        self.activity.last_answered.store(self.all.accepted.load(Relaxed), Relaxed);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut table = self.all.table.lock();
        table.open.remove(&self.activity.number);
        if let Some(holder) = self.activity.holder.get()
            && let Some(held) = table.held.remove(holder).filter(|held| *held > 1)
        {
            table.held.insert(*holder, held - 1);
        }
    }
}
