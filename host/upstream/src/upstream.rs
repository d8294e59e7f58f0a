//! One configured server, with an instance for each owner.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::join_all;
use mews_config::{Isolation, Reach, ResolvedServer, Start};
use mews_wire::{Era, Notification, Object, method};
use parking_lot::RwLock;

use crate::caller::Partition;
use crate::instance::{Instance, Lease, Role};
use crate::outgoing::{RELAYED_CAPABILITIES, without_tasks};
use crate::server::Server;
use crate::{
    Error, ErrorCode, Exchange, Host, InProcess, Listing, Outgoing, Owner, Requester, RootsRequest, Shared, State,
    Status, Subscription, Topic,
};

/// Sessions are cheap next to processes, whose cap is a setting.
const MAX_REMOTE_INSTANCES: usize = 4096;
/// How long after an instance was first needed a list still waits for it.
const FIRST_LISTING_PATIENCE: Duration = Duration::from_secs(10);
/// The same where the common listing can stand in. Some clients give all of Mews ten seconds to start.
const SHORT_LISTING_PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it stops the server, without waiting as [`Self::stop`] does.
pub struct Upstream {
    server: Arc<Server>,
    partition: Arc<Partition>,
    primary: Arc<Instance>,
    extras: RwLock<HashMap<Vec<u8>, Arc<Instance>>>,
}

impl Upstream {
    /// Returns at once; needs a Tokio runtime. With `in_process`, the config's `reach` is not used.
    pub fn start(
        name: impl Into<String>,
        config: ResolvedServer,
        stored: Option<Listing>,
        shared: Arc<Shared>,
        host: Arc<dyn Host>,
        in_process: Option<Arc<dyn InProcess>>,
    ) -> Self {
        let partition = Arc::new(match (&in_process, &config.reach) {
            (Some(_), _) => Partition { by_project: config.uses_project(), ..Partition::default() },
            (None, reach) => Partition {
                by_agent: config.isolation == Isolation::Agent,
                by_session: config.isolation == Isolation::Session,
                by_project: config.isolation == Isolation::Project || config.uses_project(),
                by_sign_in: config.oauth().is_some_and(|(_, oauth)| oauth.per_agent),
                headers: if let Reach::Remote(remote) = reach { remote.forward_headers.clone() } else { Vec::new() },
            },
        });
        let server = Arc::new(Server::new(name.into(), config, shared, host, in_process));
        let config = &server.config;
        let is_process = server.is_process();
        if is_process {
            *server.era.lock() = stored.as_ref().map(Listing::era);
        }
        // A process that no caller is sent to is only there to be listed.
        let on_demand = config.start == Start::Lazy || is_process && config.isolation != Isolation::Shared;
        let at_once = match config.uses_project() {
            true => config.listed_in.is_some() && stored.is_none(),
            false => config.start == Start::Eager || stored.is_none(),
        };
        let (owner, role) = (Owner::nobody(partition.clone()), Role::Primary { on_demand });
        let primary = Instance::start(&server, owner, role, RELAYED_CAPABILITIES.into(), stored, at_once);
        Self { server, partition, primary, extras: RwLock::default() }
    }

    /// For showing only: whatever it says, [`Self::send`] may succeed, for it starts the caller's instance.
    pub fn status(&self) -> Status {
        let mut shown = self.primary.clone();
        if shown.state() != State::Connected {
            let extras = self.extras.read();
            let connected = extras.values().find(|extra| extra.state() == State::Connected);
            let active =
                || extras.values().filter(|extra| extra.state() != State::Idle).max_by_key(|extra| extra.created);
            shown = connected.or_else(|| active().filter(|_| shown.state() == State::Idle)).cloned().unwrap_or(shown);
        }
        let report = shown.report.borrow().clone();
        let revision = shown.live_link().map(|link| link.revision()).or_else(|| Some(self.listing()?.revision));
        let (state, error) = match shown.live_link().and_then(|link| link.calls.lock().liveness.fault.clone()) {
            Some(fault) => (State::after(&fault), Some(fault)),
            None => (report.state, report.error),
        };
        Status { state, error, stderr: self.server.stderr(), revision }
    }

    /// What the server lists for a caller with no project and no forwarded header. This is the one to store.
    pub fn listing(&self) -> Option<Arc<Listing>> {
        self.primary.own_listing()
    }

    /// Whether [`Self::listing_for`] may differ from [`Self::listing`].
    pub fn lists_vary(&self) -> bool {
        self.partition.by_project
            || self.partition.by_sign_in
            || !self.partition.headers.is_empty()
            || self.server.divergent_twins.exist()
    }

    /// What the caller's own instance has listed, if anything. Starts nothing.
    pub fn own_listing(&self, caller: &Requester<'_>) -> Option<Arc<Listing>> {
        self.extras.read().get(&self.partition.key(caller)).and_then(|extra| extra.own_listing())
    }

    /// What the server lists for this caller. It waits only the first time, and for ten seconds at most.
    pub async fn listing_for(&self, caller: &Requester<'_>) -> Option<Arc<Listing>> {
        let own = self.own_listing(caller);
        if own.is_some() {
            return own;
        }
        if !self.partition.has_own_listing(caller) {
            return self.listing().filter(|_| !self.server.config.uses_project());
        }
        let lease = self.lease(caller).ok()?;
        lease.rouse();
        let common = self.listing().filter(|_| self.server.config.listed_in.is_some());
        let patience = if common.is_some() { SHORT_LISTING_PATIENCE } else { FIRST_LISTING_PATIENCE };
        let _ = tokio::time::timeout_at(lease.created + patience, lease.settled()).await;
        lease.own_listing().or(common.filter(|_| lease.state() == State::Connecting))
    }

    /// Resolves when the first attempt to connect has ended, or at once if none is due.
    pub async fn settled(&self) {
        self.primary.settled().await;
    }

    /// Lists the server again, starting it if need be, and also every other instance that is running.
    pub async fn refresh(&self) -> Result<Arc<Listing>, Error> {
        let extras: Vec<_> = self.extras.read().values().cloned().collect();
        let running = extras.iter().filter_map(|extra| Some((extra, extra.live_link()?)));
        let others = running.map(|(extra, link)| async move { extra.discover(&link).await });
        if self.server.config.uses_project() && self.server.config.listed_in.is_none() {
            return join_all(others).await.pop().unwrap_or_else(|| Err(project_required()));
        }
        let lease = Lease::new(&self.primary);
        let listing = async { lease.discover(&lease.link().await?).await }.await;
        join_all(others).await;
        match listing {
            // The link turned out to be dead, and the server itself may not be.
            Err(error) if error.code == ErrorCode::SessionExpired => lease.discover(&lease.link().await?).await,
            listing => listing,
        }
    }

    /// A real test: succeeds only if the server answers now, even one that has nothing to list.
    pub async fn probe(&self) -> Result<Arc<Listing>, Error> {
        // A list would be waited for as long as a start may take.
        if let Some(link) = self.primary.live_link() {
            let busy =
                || Err(Error::new(ErrorCode::Unanswered, "the server is busy with a call, and answers nothing else"));
            link.check().await.unwrap_or_else(busy).or_else(|error| match error.code {
                ErrorCode::Unanswered => Err(error),
                _ if link.offers(&["tools"]) => Ok(()),
                _ => Err(error),
            })?;
        }
        let listing = self.refresh().await;
        self.primary.live_link().inspect(|link| link.note(listing.clone().err()));
        listing
    }

    /// Asks each running process, or one session, whether it answers; `None` if that tells nothing. Starts nothing,
    /// and does not count as use. A server that would not tell of changes is listed again.
    pub async fn ping(&self) -> Option<Result<(), Error>> {
        let extras: Vec<_> = self.extras.read().values().filter_map(|extra| extra.live_link()).collect();
        let links = self.primary.live_link().into_iter().chain(extras);
        let links = links.take(if self.server.is_process() { usize::MAX } else { 1 });
        let outcome =
            join_all(links.map(async |link| link.check().await)).await.into_iter().flatten().reduce(Result::and);
        if let Some(link) = self.primary.live_link().filter(|link| outcome == Some(Ok(())) && !link.announces_changes())
        {
            link.stale.notify_one();
        }
        outcome
    }

    /// Fails the calls in flight, and returns once every process is gone and every session ended.
    pub async fn stop(&self) {
        self.server.stopping.cancel();
        self.server.tasks.close();
        self.server.tasks.wait().await;
    }

    /// Waits only if the caller's instance is not connected. An error here means that nothing was sent.
    pub async fn send(&self, caller: &Requester<'_>, outgoing: Outgoing<'_>) -> Result<Exchange, Error> {
        let lease = self.lease(caller)?;
        let link = match lease.live_link() {
            Some(link) => link,
            None => Box::pin(lease.link()).await?,
        };
        if let Some(level) = caller.log_level.and_then(|level| link.missing_log_level(level)) {
            Box::pin(link.set_log_level(level)).await;
        }
        Ok(Exchange::begin(lease, link, caller, outgoing))
    }

    /// Starts the caller's instance, and says whether it needs the client's roots before a request is sent.
    pub async fn roots_request(
        &self,
        caller: &Requester<'_>,
        announces_changes: bool,
    ) -> Result<Option<RootsRequest>, Error> {
        let lease = self.lease(caller)?;
        let link = lease.link().await?;
        Ok(RootsRequest::of(lease, link, announces_changes).await)
    }

    /// If the server refuses, its own error is in [`Error::reply`].
    pub async fn subscribe(&self, caller: &Requester<'_>, topic: Topic) -> Result<Subscription, Error> {
        Subscription::begin(self.lease(caller)?, topic).await
    }

    /// Starts afresh after this agent's sign-in has changed, or the one of all agents. Calls in flight go on.
    pub fn reconnect(&self, agent: Option<&str>) {
        let is_affected = |extra: &Instance| agent.is_none() || extra.owner.agent.as_deref() == agent;
        let mut extras = self.extras.write();
        let unused = extras.extract_if(|_, extra| is_affected(extra) && !extra.is_leased());
        unused.for_each(|(_, extra)| extra.stopping.cancel());
        for instance in extras.values().filter(|extra| is_affected(extra)).chain([&self.primary]) {
            if let Some(link) = instance.live_link() {
                link.close(Error::sign_in_changed());
            }
            Lease::new(instance).rouse();
        }
        drop(extras);
        self.server.host.changed();
    }

    /// Stops the instances that belong to this session alone.
    pub fn end_session(&self, session: &str) {
        self.end_sessions(|owner| owner.session.as_deref() == Some(session));
    }

    /// The same for a session whose name its client chose, so that another agent may have used it too.
    pub fn end_session_of(&self, agent: &str, session: &str) {
        self.end_sessions(|owner| owner.agent.as_deref() == Some(agent) && owner.session.as_deref() == Some(session));
    }

    fn end_sessions(&self, has_ended: impl Fn(&Owner) -> bool) {
        if self.partition.by_session {
            let mut extras = self.extras.write();
            extras.extract_if(|_, extra| has_ended(&extra.owner)).for_each(|(_, extra)| extra.stopping.cancel());
        }
    }

    /// Tells the legacy instances that belong to this session alone. A shared one has no single set of roots.
    pub fn roots_changed(&self, session: &str) {
        let extras = self.extras.read();
        let own = extras.values().filter(|extra| extra.owner.session.as_deref() == Some(session));
        own.clone().flat_map(|extra| &extra.owner.roots).for_each(|roots| roots.note_change());
        for link in own.filter_map(|extra| extra.live_link()).filter(|link| link.revision().era() == Era::Legacy) {
            link.post(Notification::new(method::ROOTS_CHANGED, Object::EMPTY).encode());
        }
    }

    fn lease(&self, caller: &Requester<'_>) -> Result<Lease, Error> {
        if caller.project.is_none() && self.server.config.uses_project() {
            return Err(project_required());
        }
        let key = self.partition.key(caller);
        if key.is_empty() {
            return Ok(Lease::new(&self.primary));
        }
        if let Some(extra) = self.extras.read().get(&key) {
            return Ok(Lease::new(extra));
        }
        let mut extras = self.extras.write();
        if !extras.contains_key(&key) {
            if self.partition.by_session && caller.session.is_some() {
                // The session has moved to another folder, and would keep its old process for as long as it is open.
                let is_left = |extra: &Instance| {
                    let Owner { agent, session, project, .. } = &*extra.owner;
                    (agent.as_deref(), session.as_deref()) == (Some(caller.agent), caller.session)
                        && project.as_deref() != caller.project
                        && !extra.is_leased()
                };
                extras.extract_if(|_, extra| is_left(extra)).for_each(|(_, extra)| extra.stopping.cancel());
            }
            self.make_room(&mut extras)?;
        }
        Ok(Lease::new(extras.entry(key).or_insert_with(|| self.start_extra(caller))))
    }

    fn start_extra(&self, caller: &Requester<'_>) -> Arc<Instance> {
        if self.partition.by_session && self.primary.state() == State::Connected {
            // It may hold a port or a lock that a client's only window would have had to itself.
            self.primary.dismiss();
        }
        let owner = Owner::of(caller, &self.partition);
        let role =
            if self.partition.has_own_listing(caller) { Role::Distinct } else { Role::Twin(self.primary.clone()) };
        // A legacy server may be told of a client's own tasks, but not of the modern extension.
        let capabilities = match (&owner.session, without_tasks(caller.capabilities)) {
            (None, _) => RELAYED_CAPABILITIES.to_owned(),
            (Some(_), None) => caller.capabilities.text().to_owned(),
            (Some(_), Some(rest)) => rest
                .patched(&[("tasks", caller.capabilities.get("tasks").map(|tasks| tasks.text()))])
                .as_str()
                .to_owned(),
        };
        Instance::start(&self.server, owner, role, capabilities, None, true)
    }

    /// At the cap, the instance unused for longest goes, but never a running process: it holds someone's state.
    fn make_room(&self, extras: &mut HashMap<Vec<u8>, Arc<Instance>>) -> Result<(), Error> {
        let is_process = self.server.is_process();
        let is_local = is_process || self.server.in_process.is_some();
        let cap = if is_local { self.server.limits.extra_processes } else { MAX_REMOTE_INSTANCES };
        if extras.len() < cap {
            return Ok(());
        }
        let is_running = |extra: &Instance| matches!(extra.state(), State::Connected | State::Connecting);
        let spare = extras.values().filter(|extra| !(extra.is_leased() || is_process && is_running(extra)));
        let Some(oldest) = spare.min_by_key(|extra| extra.last_used()).cloned() else {
            let what = if is_local { "processes (`limits.extra_processes`)" } else { "sessions" };
            return Err(Error::new(ErrorCode::TooManyInstances, format!("the server already has {cap} {what} in use")));
        };
        oldest.stopping.cancel();
        extras.remove(&oldest.owner.key);
        Ok(())
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.server.stopping.cancel();
    }
}

fn project_required() -> Error {
    let message = "the server runs in its caller's folder (`${project}`), and no folder is known: connect with `mews stdio` or declare a root";
    Error::new(ErrorCode::ProjectRequired, message)
}
