//! One instance of a component, and the limits of a call into it.

mod printed;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Store, Trap};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use self::printed::Printed;
use crate::component::Hooks;
use crate::facts::Subject;
use crate::grants::{Egress, Granted};
use crate::schedule::{self, Meter, Suspicion};
use crate::{Places, World};

const MIB: usize = 1 << 20;
/// An instance that a call left this much larger than it started is not kept.
const KEPT_GROWTH: usize = 8 * MIB;
const MAX_HOST_RESOURCES: usize = 1024;
const LOG_LINES_PER_SECOND: u32 = 50;

/// Why a component gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it ran past its deadline")]
    Deadline,
    #[error("it used more memory than it may")]
    Memory,
    #[error("it crashed: {0}")]
    Trap(String),
    #[error("its answer is not valid: {0}")]
    Answer(String),
    #[error("it could not be run: {0}")]
    Host(String),
}

impl From<wasmtime::Error> for Fault {
    fn from(error: wasmtime::Error) -> Self {
        match (error.downcast_ref::<Self>(), error.downcast_ref::<Trap>()) {
            (Some(fault), _) => fault.clone(),
            (_, Some(trap)) => Self::Trap(trap.to_string()),
            _ => Self::Trap(error.root_cause().to_string()),
        }
    }
}

/// What one call may use.
#[derive(Clone, Copy)]
pub struct Limits {
    running_time: Duration,
    /// On top of what the configured instance holds.
    memory: usize,
}

impl Limits {
    /// For instantiating and configuring, which for an interpreted language includes starting its runtime.
    pub const SET_UP: Self = Self { running_time: Duration::from_secs(5), memory: 256 * MIB };

    pub fn of_call(world: World, input_bytes: usize) -> Self {
        let (milliseconds, memory) = match world {
            World::Policy | World::Mask => (100, 64 * MIB),
            World::Catalog => (1000, 64 * MIB),
            World::Server => (10_000, 256 * MIB),
        };
        Self {
            running_time: Duration::from_millis(milliseconds) + Duration::from_nanos(250 * input_bytes as u64),
            memory: memory + 16 * input_bytes,
        }
    }

    /// The time on the wall, which also counts waiting for a core or a response.
    pub fn patience(self) -> Duration {
        Duration::from_secs(5) + 10 * self.running_time
    }
}

/// What an instance can reach beyond its subject.
pub enum Access {
    /// Nothing: the component is only asked for its manifest.
    Nothing,
    /// The narrow facts about the machine.
    Rules(Arc<Places>),
    Server(Granted),
}

impl Access {
    pub fn places(&self) -> wasmtime::Result<&Places> {
        match self {
            Self::Rules(places) => Ok(places),
            _ => wasmtime::bail!("only policies, masks and catalogs may ask about paths and places"),
        }
    }

    pub fn without_secrets(&self, text: String) -> String {
        match self {
            Self::Server(granted) => granted.without_secrets(text),
            _ => text,
        }
    }
}

/// What the instances of one plugin have in common.
pub struct Shared {
    pub name: Arc<str>,
    pub access: Access,
    pub suspicion: Suspicion,
    /// The current second, and the lines logged in it.
    logged: Mutex<(u64, u32)>,
}

impl Shared {
    pub fn new(name: &str, access: Access) -> Arc<Self> {
        Arc::new(Self { name: name.into(), access, suspicion: Suspicion::default(), logged: Mutex::default() })
    }

    pub fn may_log(&self) -> bool {
        let (now, mut logged) = (schedule::seconds(), self.logged.lock());
        *logged = (now, if logged.0 == now { logged.1.saturating_add(1) } else { 1 });
        logged.1 <= LOG_LINES_PER_SECOND
    }
}

pub struct State {
    pub shared: Arc<Shared>,
    pub subject: Subject,
    meter: Meter,
    memory: Memory,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    egress: Egress,
    table: ResourceTable,
}

impl State {
    /// A store with the limits of setting up.
    pub fn store(engine: &wasmtime::Engine, shared: Arc<Shared>) -> Result<Store<Self>, Fault> {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MIB as u64);
        // Otherwise a plugin that prints would use up the lines that it may log.
        if tracing::enabled!(tracing::Level::DEBUG) {
            wasi.stdout(Printed::new(&shared)).stderr(Printed::new(&shared));
        }
        let egress = match &shared.access {
            Access::Server(granted) => granted.apply(&mut wasi).map_err(Fault::Host)?,
            _ => Egress::default(),
        };
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HOST_RESOURCES);
        let state = Self {
            shared,
            subject: Subject::Nothing,
            meter: Meter::new(Limits::SET_UP.running_time),
            memory: Memory { used: 0, configured: None, cap: Limits::SET_UP.memory },
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            egress,
            table,
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            let state = store.data_mut();
            // Setting up is honest work even for a suspect.
            let suspect = state.memory.configured.is_some() && state.shared.suspicion.holds();
            Ok(state.meter.tick(suspect)?)
        });
        Ok(store)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.egress }
    }
}

/// The bytes of all memories and tables of an instance.
struct Memory {
    used: usize,
    /// What it held before its first call.
    configured: Option<usize>,
    cap: usize,
}

impl Memory {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.cap { Err(Fault::Memory.into()) } else { Ok(true) }
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    // Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}

pub struct Instance {
    pub store: Store<State>,
    pub hooks: Hooks,
}

impl Instance {
    pub fn begin(&mut self, subject: Subject, limits: Limits) {
        self.store.set_epoch_deadline(1);
        let state = self.store.data_mut();
        state.subject = subject;
        state.meter = Meter::new(limits.running_time);
        state.memory.cap = *state.memory.configured.get_or_insert(state.memory.used) + limits.memory;
    }

    /// Forgets the call, and says whether the instance is still worth keeping.
    pub fn end(&mut self) -> bool {
        let state = self.store.data_mut();
        state.subject = Subject::Nothing;
        state.memory.used <= state.memory.configured.unwrap_or_default() + KEPT_GROWTH
    }
}
