//! The few facts about the machine that a plugin may ask for. In native tests, paths and the clock are the real ones.

pub use crate::bindings::base::mews::plugin::host::Level;
#[cfg(target_arch = "wasm32")]
pub use crate::bindings::base::mews::plugin::host::{exists, log, now, real_path};
#[cfg(not(target_arch = "wasm32"))]
pub use native::*;

/// Where things are. It never changes for an instance, so read it in [`Plugin::new`](crate::Plugin::new).
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The home folder of the user that Mews runs as.
    pub home: Option<String>,
    pub data_folder: String,
    /// `security.foreign_memory_paths`.
    pub foreign_memory_paths: Vec<String>,
    /// `security.allowed_paths`.
    pub allowed_paths: Vec<String>,
    /// The packages of the catalog entries that are flagged as memory stores.
    pub memory_store_packages: Vec<String>,
}

#[cfg(target_arch = "wasm32")]
pub fn places() -> Places {
    use crate::bindings::base::mews::plugin::places;
    Places {
        home: places::home(),
        data_folder: places::data_folder(),
        foreign_memory_paths: places::foreign_memory_paths(),
        allowed_paths: places::allowed_paths(),
        memory_store_packages: places::memory_store_packages(),
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod native {
    use std::cell::{Cell, RefCell};
    use std::time::UNIX_EPOCH;

    use super::{Level, Places};
    pub use crate::real_path::{exists, real_path};

    thread_local! {
        static PLACES: RefCell<Places> = RefCell::default();
        static NOW: Cell<Option<u64>> = const { Cell::new(None) };
    }

    pub fn places() -> Places {
        PLACES.with_borrow(Places::clone)
    }

    /// Sets what [`places`] answers in this test.
    pub fn set_places(places: Places) {
        PLACES.set(places);
    }

    /// Milliseconds since 1970.
    pub fn now() -> u64 {
        NOW.get().unwrap_or_else(|| UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
    }

    /// Sets what [`now`] answers in this test.
    pub fn set_now(milliseconds: u64) {
        NOW.set(Some(milliseconds));
    }

    pub fn log(level: Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }
}
