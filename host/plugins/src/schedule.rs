//! Keeps a slow guest from holding up other calls.
//!
//! A guest starts on its caller's worker, where nearly every call ends: no timer, no thread, no system call. One that
//! outlasts a slice is moved to a thread of its own, and stopped there at its deadline. A plugin that has lately met
//! its deadline is a suspect: its slice is much shorter, and its thread runs only when a core has nothing else to do.
//!
//! Time is the thread's CPU time, so a busy machine does not make a healthy policy deny.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Weak};
use std::task::{Context, Poll};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use wasmtime::UpdateDeadline;

use crate::Fault;

const TICK: Duration = Duration::from_millis(2);
const SLICE: Duration = Duration::from_millis(1);
/// Both the tick and the slice while there is a suspect.
const SUSPECT_SLICE: Duration = Duration::from_micros(100);
const SUSPECT_SECONDS: u64 = 10;
/// Waking the ticker costs a call a system call, so it lingers between calls that follow closely.
const LINGER_TICKS: u32 = 3;

thread_local! {
    /// This thread's CPU time at the last tick of the current poll.
    static LAST_TICK: Cell<Option<Duration>> = const { Cell::new(None) };
    /// Set by a guest that yielded in order to be moved.
    static MOVE_TO: Cell<Option<Lane>> = const { Cell::new(None) };
    /// On a guest's own thread: alive while its caller still waits.
    static CALLER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Ordinary,
    Idle,
}

/// Whole seconds on a monotonic clock.
pub fn seconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs()
}

/// Remembers for a while that a deadline was met.
#[derive(Default)]
pub struct Suspicion(AtomicU64);

impl Suspicion {
    pub fn raise(&self) {
        self.0.store(seconds() + SUSPECT_SECONDS, Relaxed);
    }

    pub fn holds(&self) -> bool {
        seconds() < self.0.load(Relaxed)
    }
}

/// The running time of one call.
pub struct Meter {
    used: Duration,
    budget: Duration,
}

impl Meter {
    pub fn new(budget: Duration) -> Self {
        Self { used: Duration::ZERO, budget }
    }

    /// Decides, at each tick, whether the guest goes on, moves or stops.
    pub fn tick(&mut self, suspect: bool) -> Result<UpdateDeadline, Fault> {
        let now = thread_cpu_time();
        self.used += now.saturating_sub(LAST_TICK.replace(Some(now)).unwrap_or(now));
        let caller_waits = CALLER.with_borrow(|caller| caller.as_ref().map(|caller| caller.strong_count() > 0));
        if self.used > self.budget || caller_waits == Some(false) {
            return Err(Fault::Deadline);
        }
        let (slice, lane) = if suspect { (SUSPECT_SLICE, Lane::Idle) } else { (SLICE, Lane::Ordinary) };
        if caller_waits.is_none() && self.used >= slice {
            MOVE_TO.set(Some(lane));
            return Ok(UpdateDeadline::Yield(1));
        }
        Ok(UpdateDeadline::Continue(1))
    }
}

#[derive(Default)]
struct Activity {
    entered: AtomicU64,
    left: AtomicU64,
    parked: AtomicBool,
    stopped: AtomicBool,
    suspicion: Suspicion,
}

/// Advances an engine's epoch while any guest runs, and sleeps otherwise.
pub struct Scheduler {
    activity: Arc<Activity>,
    ticker: Thread,
}

impl Scheduler {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Self> {
        let activity = Arc::<Activity>::default();
        let watched = activity.clone();
        let ticker = thread::Builder::new().name("mews-epoch".into()).spawn(move || tick(&engine, &watched))?;
        Ok(Self { activity, ticker: ticker.thread().clone() })
    }

    /// Ticks quickly for a while, so that a suspect's short slice is noticed.
    pub fn watch_closely(&self) {
        self.activity.suspicion.raise();
    }

    /// Drives a call into a guest. `patience` bounds the time on the wall, for a guest that waits instead of running.
    pub async fn run<F>(self: &Arc<Self>, mut guest: Pin<Box<F>>, patience: Duration) -> Result<F::Output, Fault>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        match poll_fn(|context| Poll::Ready(self.poll(guest.as_mut(), context))).await {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => {
                let rest = tokio::time::timeout(patience, self.finish(guest, MOVE_TO.take()));
                Box::pin(rest).await.unwrap_or(Err(Fault::Deadline))
            }
        }
    }

    async fn finish<F>(self: &Arc<Self>, mut guest: Pin<Box<F>>, mut lane: Option<Lane>) -> Result<F::Output, Fault>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        if lane.is_none() {
            let step = poll_fn(|context| match self.poll(guest.as_mut(), context) {
                Poll::Ready(output) => Poll::Ready(Ok(output)),
                Poll::Pending => MOVE_TO.take().map_or(Poll::Pending, |lane| Poll::Ready(Err(lane))),
            });
            match step.await {
                Ok(output) => return Ok(output),
                Err(asked) => lane = Some(asked),
            }
        }

        let (mut sender, receiver) = oneshot::channel();
        let waiting = Arc::new(());
        let (caller, scheduler, runtime) = (Arc::downgrade(&waiting), self.clone(), tokio::runtime::Handle::current());
        let alone = move || {
            if lane == Some(Lane::Idle) {
                run_only_when_idle();
            }
            CALLER.set(Some(caller));
            let output = runtime.block_on(async {
                tokio::select! {
                    output = poll_fn(|context| scheduler.poll(guest.as_mut(), context)) => Some(output),
                    () = sender.closed() => None,
                }
            });
            _ = output.map(|output| sender.send(output));
        };
        thread::Builder::new()
            .name("mews-guest".into())
            .spawn(alone)
            .map_err(|error| Fault::Host(error.to_string()))?;
        receiver.await.map_err(|_| Fault::Host("its thread ended".into()))
    }

    fn poll<F: Future>(&self, guest: Pin<&mut F>, context: &mut Context) -> Poll<F::Output> {
        self.activity.entered.fetch_add(1, SeqCst);
        if self.activity.parked.load(SeqCst) {
            self.ticker.unpark();
        }
        LAST_TICK.set(None);
        let poll = guest.poll(context);
        self.activity.left.fetch_add(1, SeqCst);
        poll
    }

    #[cfg(test)]
    pub fn is_asleep(&self) -> bool {
        self.activity.parked.load(SeqCst)
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.activity.stopped.store(true, SeqCst);
        self.ticker.unpark();
    }
}

fn tick(engine: &wasmtime::Engine, activity: &Activity) {
    let (mut finished, mut quiet_ticks) = (0, 0);
    while !activity.stopped.load(SeqCst) {
        thread::sleep(if activity.suspicion.holds() { SUSPECT_SLICE } else { TICK });
        engine.increment_epoch();
        quiet_ticks = if activity.entered.load(SeqCst) == finished { quiet_ticks + 1 } else { 0 };
        if quiet_ticks >= LINGER_TICKS {
            // A guest that enters from here on either sees the flag or is seen.
            activity.parked.store(true, SeqCst);
            if activity.entered.load(SeqCst) == finished {
                thread::park();
            }
            activity.parked.store(false, SeqCst);
            quiet_ticks = 0;
        }
        finished = activity.left.load(SeqCst);
    }
}

fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, and every supported system has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Where the system refuses, the thread keeps its priority and the deadline still ends it.
fn run_only_when_idle() {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `sched_param`, and 0 names the calling thread.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed());
    }
    #[cfg(target_os = "macos")]
    // SAFETY: takes no pointer and affects only the calling thread.
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_BACKGROUND, 0);
    }
}
