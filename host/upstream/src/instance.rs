//! One owner's use of a server: keeps a link alive while it is wanted, and knows what it lists.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::handshake::Handshake;
use crate::link::subscribed::Topic;
use crate::link::{Link, OpenLink};
use crate::pace::Backoff;
use crate::server::Server;
use crate::twins::ListingSlot;
use crate::{Error, ErrorCode, Listing, Owner, State, discovery};

const TICK: Duration = Duration::from_secs(1);
/// The longest that a waiting caller sits out of a pause between attempts.
const PAUSE_ON_DEMAND: Duration = Duration::from_secs(1);
const REDISCOVERY_GAP: Duration = Duration::from_millis(100);

pub(crate) enum Role {
    /// Belongs to nobody, and its listing is the server's.
    Primary { on_demand: bool },
    /// Lists what the primary does, until it announces a change.
    Twin(Arc<Instance>),
    /// Started with a project or forwarded headers, so its listing is its own.
    Distinct,
}

#[derive(Clone)]
pub(crate) struct Report {
    pub state: State,
    pub error: Option<Error>,
    /// How many attempts to connect have ended, well or badly.
    pub attempts: u64,
}

pub(crate) struct Instance {
    pub server: Arc<Server>,
    pub owner: Arc<Owner>,
    pub role: Role,
    pub created: Instant,
    pub report: watch::Sender<Report>,
    pub stopping: CancellationToken,
    pub subscriptions: Mutex<BTreeMap<Topic, usize>>,
    pub unsubscribed: Notify,
    capabilities: String,
    link: RwLock<Option<Arc<Link>>>,
    listing: ListingSlot,
    /// Held during a discovery, so that an older listing never replaces a newer one.
    discovering: tokio::sync::Mutex<()>,
    leases: AtomicUsize,
    /// Set by each lease and turned into `last_used` now and then, which spares calls the clock.
    was_used: AtomicBool,
    last_used: Mutex<Option<Instant>>,
    demand: Notify,
    dismissed: Notify,
}

/// Keeps an instance from being stopped as idle.
pub(crate) struct Lease(Arc<Instance>);

impl Lease {
    pub fn new(instance: &Arc<Instance>) -> Self {
        instance.leases.fetch_add(1, Ordering::SeqCst);
        Self(instance.clone())
    }

    pub fn live_link(&self) -> Option<Arc<Link>> {
        self.0.live_link()
    }

    /// The live link, or the outcome of the next attempt to make one.
    pub async fn link(&self) -> Result<Arc<Link>, Error> {
        let mut reports = self.report.subscribe();
        let seen = reports.borrow().attempts;
        if let Some(link) = self.live_link() {
            return Ok(link);
        }
        self.demand.notify_one();
        let attempt = async { reports.wait_for(|report| report.attempts > seen).await.ok()?.error.clone() };
        let error = self.stopping.run_until_cancelled(attempt).await.ok_or_else(Error::stopped)?;
        self.live_link().ok_or_else(|| match error {
            Some(error) => Error { may_have_run: false, reply: None, ..error },
            None => Error::new(ErrorCode::Disconnected, "the server went away as soon as it had started"),
        })
    }

    /// Has a stopped or failed instance try again, without waiting for it.
    pub fn rouse(&self) {
        self.was_used.store(true, Ordering::Relaxed);
        self.demand.notify_one();
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Deref for Lease {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.was_used.load(Ordering::Relaxed) {
            self.was_used.store(true, Ordering::Relaxed);
        }
        self.leases.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Instance {
    /// With `at_once` it connects now, and otherwise when it is first needed.
    pub fn start(
        server: &Arc<Server>,
        owner: Owner,
        role: Role,
        capabilities: String,
        listing: Option<Listing>,
        at_once: bool,
    ) -> Arc<Self> {
        let state = if at_once { State::Connecting } else { State::Idle };
        let instance = Arc::new(Self {
            server: server.clone(),
            owner: Arc::new(owner),
            role,
            created: Instant::now(),
            report: watch::Sender::new(Report { state, error: None, attempts: 0 }),
            stopping: server.stopping.child_token(),
            subscriptions: Mutex::default(),
            unsubscribed: Notify::new(),
            capabilities,
            link: RwLock::new(None),
            listing: Arc::new(RwLock::new(listing.map(Arc::new))),
            discovering: tokio::sync::Mutex::new(()),
            leases: AtomicUsize::new(0),
            was_used: AtomicBool::new(false),
            last_used: Mutex::new(None),
            demand: Notify::new(),
            dismissed: Notify::new(),
        });
        let supervised = instance.clone();
        let supervise = async move {
            supervised.stopping.run_until_cancelled(supervised.supervise(at_once)).await;
            supervised.link.write().take();
            supervised.forget_divergence();
            supervised
                .report
                .send_modify(|report| (report.state, report.error) = (State::Disconnected, Some(Error::stopped())));
        };
        server.tasks.spawn_on(supervise, &server.runtime);
        instance
    }

    pub fn live_link(&self) -> Option<Arc<Link>> {
        self.link.read().as_ref().filter(|link| !link.is_closed()).cloned()
    }

    pub fn state(&self) -> State {
        self.report.borrow().state
    }

    /// For a twin, `None` while it lists the same as the primary.
    pub fn own_listing(&self) -> Option<Arc<Listing>> {
        self.listing.read().clone()
    }

    pub fn wanted_topics(&self) -> BTreeSet<Topic> {
        self.subscriptions.lock().keys().cloned().collect()
    }

    pub fn is_leased(&self) -> bool {
        self.leases.load(Ordering::SeqCst) > 0
    }

    pub fn last_used(&self) -> Option<Instant> {
        let mut last_used = self.last_used.lock();
        if self.was_used.swap(false, Ordering::Relaxed) || self.is_leased() {
            *last_used = Some(Instant::now());
        }
        *last_used
    }

    /// Stops it now as if it were idle, unless it is in use or always wanted.
    pub fn dismiss(&self) {
        self.was_used.store(false, Ordering::Relaxed);
        self.last_used.lock().take();
        self.dismissed.notify_waiters();
    }

    /// Resolves once there is nothing to wait for: an attempt has ended, or none is due.
    pub async fn settled(&self) {
        let _ =
            self.report.subscribe().wait_for(|report| report.attempts > 0 || report.state != State::Connecting).await;
    }

    /// Reads the lists again, and announces them only if they changed.
    pub async fn discover(&self, link: &Arc<Link>) -> Result<Arc<Listing>, Error> {
        let _alone = self.discovering.lock().await;
        let inherited = if let Role::Twin(primary) = &self.role { primary.own_listing() } else { None };
        let previous = self.own_listing().or_else(|| inherited.clone());
        let found = discovery::discover(link, previous.as_deref(), self.live_link().is_none())
            .await
            .map_err(|error| self.server.presentable(error))?;
        if let Some(previous) = previous.filter(|previous| **previous == found) {
            return Ok(previous);
        }
        let inherited = inherited.filter(|inherited| **inherited == found);
        let found = Arc::new(found);
        *self.listing.write() = inherited.is_none().then(|| found.clone());
        match &self.role {
            Role::Primary { .. } => self.server.divergent_twins.review(&self.listing, None),
            Role::Twin(primary) => self.server.divergent_twins.review(&primary.listing, Some(&self.listing)),
            Role::Distinct => {}
        }
        self.server.host.changed();
        Ok(inherited.unwrap_or(found))
    }

    /// What made a twin's list differ goes with its process or session.
    fn forget_divergence(&self) {
        let Role::Twin(primary) = &self.role else { return };
        let had_own = self.listing.write().take().is_some();
        if had_own {
            self.server.divergent_twins.review(&primary.listing, None);
            self.server.host.changed();
        }
    }

    fn is_wanted(&self) -> bool {
        let idle_stop = match self.role {
            Role::Primary { on_demand: false } => return true,
            // It serves no caller, and has no business in a project once it is listed.
            Role::Primary { .. } if self.server.config.listed_in.is_some() => TICK,
            _ => self.server.config.idle_stop,
        };
        self.last_used().is_some_and(|used| used.elapsed() < idle_stop)
    }

    /// `must_discover` keeps it trying until it has connected once, used or not.
    async fn supervise(&self, mut must_discover: bool) {
        let mut backoff = Backoff::default();
        loop {
            if !must_discover && !self.is_wanted() {
                self.forget_divergence();
                self.announce(State::Idle, None, false);
                while !self.is_wanted() {
                    self.demand.notified().await;
                }
                self.announce(State::Connecting, None, false);
            }
            let began = Instant::now();
            let pause = match self.connect().await {
                Ok(link) => {
                    must_discover = false;
                    self.was_used.store(true, Ordering::Relaxed);
                    let connected = Instant::now();
                    let Some(error) = self.serve(link).await else { continue };
                    let pause = backoff.after(connected);
                    if error.code == ErrorCode::SessionExpired {
                        // Routine, and over in a moment: nobody is told, and calls wait for the new session.
                        self.pause(began + pause, began + REDISCOVERY_GAP).await;
                        continue;
                    }
                    self.fail(error, false);
                    pause
                }
                Err(error) => {
                    must_discover &= matches!(self.role, Role::Primary { .. });
                    self.fail(error, true);
                    backoff.longer()
                }
            };
            self.pause(Instant::now() + pause, began + pause.min(PAUSE_ON_DEMAND)).await;
        }
    }

    async fn pause(&self, until: Instant, until_on_demand: Instant) {
        let on_demand = async {
            self.demand.notified().await;
            sleep_until(until_on_demand).await;
        };
        let _ = tokio::time::timeout_at(until, on_demand).await;
    }

    async fn connect(&self) -> Result<OpenLink, Error> {
        let link =
            Handshake { server: &self.server, owner: &self.owner, capabilities: &self.capabilities }.connect().await?;
        // Before discovery, so that no change goes unheard.
        self.align_subscriptions(&link).await;
        let inherits = matches!(&self.role, Role::Twin(primary) if primary.own_listing().is_some());
        if !inherits || self.own_listing().is_some() {
            self.discover(&link).await?;
        } else {
            link.await_start_up().await;
        }
        Ok(link)
    }

    /// Returns why the link closed, or `None` if it was stopped for being idle.
    async fn serve(&self, link: OpenLink) -> Option<Error> {
        *self.link.write() = Some(link.clone());
        self.announce(State::Connected, None, true);
        let keep_subscriptions = async {
            loop {
                self.unsubscribed.notified().await;
                self.align_subscriptions(&link).await;
            }
        };
        let reason = tokio::select! {
            () = link.closed.cancelled() => Some(link.close_reason()),
            () = self.until_idle() => None,
            () = self.keep_listing(&link) => None,
            () = keep_subscriptions => None,
        };
        self.link.write().take();
        reason
    }

    async fn until_idle(&self) {
        loop {
            self.last_used();
            let _ = tokio::time::timeout(TICK.min(self.server.config.idle_stop / 2), self.dismissed.notified()).await;
            if self.owner.session.is_some() && self.server.host.is_connected(&self.owner) {
                self.was_used.store(true, Ordering::Relaxed);
                continue;
            }
            // A caller takes its lease before it reads the link, so under this lock none can slip in.
            let mut published = self.link.write();
            if !self.is_wanted() {
                *published = None;
                return;
            }
        }
    }

    async fn keep_listing(&self, link: &Arc<Link>) {
        let mut backoff = Backoff::default();
        loop {
            link.stale.notified().await;
            let began = Instant::now();
            let error = self.discover(link).await.err();
            let pause = match &error {
                Some(_) => {
                    link.stale.notify_one();
                    backoff.longer()
                }
                None => {
                    backoff = Backoff::default();
                    // However often a server announces changes, listing it takes a fraction of the time.
                    (began.elapsed() * 4).clamp(REDISCOVERY_GAP, 20 * REDISCOVERY_GAP)
                }
            };
            self.announce(State::Connected, error, false);
            sleep(pause).await;
        }
    }

    async fn align_subscriptions(&self, link: &Arc<Link>) {
        let mut subscribed = link.subscribed.lock().await;
        if let Err(error) = subscribed.align(link, self.wanted_topics()).await {
            tracing::warn!(server = self.server.name, "changes may go unheard: {}", self.server.presentable(error));
        }
    }

    fn fail(&self, error: Error, ends_attempt: bool) {
        let error = self.server.presentable(error);
        self.announce(State::after(&error), Some(error), ends_attempt);
    }

    fn announce(&self, state: State, error: Option<Error>, ends_attempt: bool) {
        let is_news = {
            let report = self.report.borrow();
            report.state != state || report.error != error
        };
        match &error {
            Some(error) if is_news => tracing::warn!(server = self.server.name, state = state.as_str(), "{error}"),
            None if is_news => tracing::debug!(server = self.server.name, state = state.as_str()),
            _ => {}
        }
        self.report.send_modify(|report| {
            *report = Report { state, error, attempts: report.attempts + u64::from(ends_attempt) };
        });
        if is_news {
            self.server.host.changed();
        }
    }
}
