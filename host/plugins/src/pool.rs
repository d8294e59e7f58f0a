//! The warm instances of one configured component. Every call into a guest goes through [`Pool::call`].

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::facts::Subject;
use crate::instance::{Access, Instance, Limits, Shared};
use crate::stats::Counters;
use crate::{Component, Fault, LoadError, PluginOptions};

/// Further calls wait their turn.
const MAX_RUNNING: usize = 64;
const MAX_WARM: usize = 16;

/// The last argument of [`Pool::call`]: runs an expression on one hook of an instance.
macro_rules! hook {
    ($interface:ident, |$hook:ident, $store:ident| $call:expr) => {
        move |mut instance: Box<$crate::instance::Instance>| async move {
            let $crate::instance::Instance { store: $store, hooks } = &mut *instance;
            let answer = match &hooks.$interface {
                Some($hook) => $call.await.map_err($crate::Fault::from),
                None => Err($crate::Fault::Host("it has no such hook".into())),
            };
            answer.map(|answer| (instance, answer))
        }
    };
}
pub(crate) use hook;

pub struct Pool {
    pub component: Arc<Component>,
    pub shared: Arc<Shared>,
    pub counters: Counters,
    pub settings: Arc<str>,
    pub isolate: bool,
    #[expect(clippy::vec_box, reason = "an instance is large, and moves twice in every call")]
    warm: Mutex<Vec<Box<Instance>>>,
    running: Semaphore,
}

impl Pool {
    /// Fails unless a first instance accepts the settings.
    pub async fn start(
        name: &str,
        component: Arc<Component>,
        options: &PluginOptions,
        access: Access,
    ) -> Result<Self, LoadError> {
        let (shared, settings) = (Shared::new(name, access), Arc::<str>::from(&*options.settings));
        let first = component.instantiate(shared.clone(), settings.clone()).await?;
        Ok(Self {
            component,
            shared,
            counters: Counters::default(),
            settings,
            isolate: options.isolate,
            warm: Mutex::new(vec![first]),
            running: Semaphore::new(MAX_RUNNING),
        })
    }

    /// `input_bytes` is the size of what is passed besides the subject.
    pub async fn call<T, F>(
        &self,
        subject: Subject,
        input_bytes: usize,
        hook: impl FnOnce(Box<Instance>) -> F,
    ) -> Result<T, Fault>
    where
        T: Send + 'static,
        F: Future<Output = Result<(Box<Instance>, T), Fault>> + Send + 'static,
    {
        // Only waiting spends the task's cooperative budget, and most calls do not wait.
        let _turn = match self.running.try_acquire() {
            Ok(turn) => turn,
            Err(_) => self.running.acquire().await.expect("the semaphore is never closed"),
        };
        let started = Instant::now();
        let warm = self.warm.lock().pop();
        let mut instance = match warm {
            Some(instance) => instance,
            None => Box::pin(self.instantiate()).await?,
        };
        let limits = Limits::of_call(self.component.world(), input_bytes + subject.bytes());
        instance.begin(subject, limits);
        let outcome = self.component.scheduler.run(Box::pin(hook(instance)), limits.patience()).await.flatten();
        self.counters.timed(started.elapsed());

        let (mut instance, answer) = outcome.map_err(|fault| self.failed(fault))?;
        if instance.end() && !self.isolate {
            let mut warm = self.warm.lock();
            if warm.len() < MAX_WARM {
                warm.push(instance);
            }
        }
        Ok(answer)
    }

    async fn instantiate(&self) -> Result<Box<Instance>, Fault> {
        let instance = self.component.instantiate(self.shared.clone(), self.settings.clone()).await;
        instance.map_err(|error| match error {
            LoadError::Fault(fault) => self.failed(fault),
            other => self.failed(Fault::Host(other.to_string())),
        })
    }

    /// Counts and logs a fault.
    pub fn failed(&self, fault: Fault) -> Fault {
        self.counters.faults.add();
        if fault == Fault::Deadline {
            self.shared.suspicion.raise();
            self.component.scheduler.watch_closely();
        }
        if self.shared.may_log() {
            tracing::warn!(plugin = &*self.shared.name, %fault, "a plugin failed");
        }
        fault
    }
}
