//! The instances that began like the primary, and have come to list something else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::Listing;

/// An instance's own listing.
pub(crate) type ListingSlot = Arc<RwLock<Option<Arc<Listing>>>>;

#[derive(Default)]
pub(crate) struct DivergentTwins {
    slots: Mutex<Vec<ListingSlot>>,
    /// Whether there are any, for calls to read without the lock.
    exist: AtomicBool,
}

impl DivergentTwins {
    pub fn exist(&self) -> bool {
        self.exist.load(Ordering::Acquire)
    }

    /// After the primary's listing has changed, or that of `twin`. A twin may only have heard of a change first.
    pub fn review(&self, primary: &ListingSlot, twin: Option<&ListingSlot>) {
        let mut slots = self.slots.lock();
        let new = twin.filter(|twin| !slots.iter().any(|slot| Arc::ptr_eq(slot, twin)));
        slots.extend(new.cloned());
        let common = primary.read().clone();
        slots.retain(|slot| {
            let mut own = slot.write();
            own.take_if(|own| common.as_ref() == Some(own));
            own.is_some()
        });
        self.exist.store(!slots.is_empty(), Ordering::Release);
    }
}
