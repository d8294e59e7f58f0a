//! Being one of several Mews on a PostgreSQL database. On SQLite none of this exists.

use std::time::Duration;

use mews_contract::{Error, ErrorKind, Result};
use mews_runtime::Clock;
use mews_store::{Notice, Store};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::events::{OUTBOX, Outbox};
use crate::members::{Address, InvalidReplicaUrl, Members};

/// New at each start, and higher for a later one. A Mews on SQLite has [`ALONE`].
pub type ReplicaId = i64;
pub const ALONE: ReplicaId = 0;

/// For so long, what was read from the database is trusted.
const TRUST: Duration = Duration::from_secs(5);

pub struct Replicas {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    /// `None` on SQLite.
    pub(crate) membership: Option<Membership>,
}

pub(crate) struct Membership {
    pub members: Members,
    pub progress: watch::Sender<Progress>,
    /// Asks for a look at the database now.
    pub nudge: Notify,
    /// The id of the newest audit row, whichever replica wrote it.
    pub last_call: watch::Sender<u64>,
    pub outbox: Outbox,
    pub left: CancellationToken,
}

/// Everything that was committed before these moments is in effect here.
#[derive(Default)]
pub(crate) struct Progress {
    pub notices_at: Option<Instant>,
    pub configuration_at: Option<Instant>,
    /// The one that the snapshot was made from.
    pub generation: Option<i64>,
}

impl Progress {
    fn confirmed_at(&self) -> Option<Instant> {
        self.notices_at.min(self.configuration_at)
    }
}

/// What a replica's tasks start with.
pub struct Joining {
    pub feed: mews_store::Feed,
    pub outgoing: mpsc::Receiver<Notice>,
}

fn unconfirmed() -> Error {
    Error::new(ErrorKind::Unavailable, "database_unavailable")
}

impl Replicas {
    pub async fn new(
        store: Store,
        clock: Clock,
        address: Address,
        admin_token: &str,
    ) -> Result<(Self, Option<Joining>), InvalidReplicaUrl> {
        let Some(feed) = store.replicas.feed() else { return Ok((Self { store, clock, membership: None }, None)) };
        let url = address.resolve(feed.network_address()).await?;
        let members = Members::new(url, store.sealer().tag("admin token", admin_token.as_bytes()), clock.now());
        let (queue, outgoing) = mpsc::channel(OUTBOX);
        let (outbox, (progress, nudge, last_call, left)) =
            (Outbox { origin: members.own.id, queue }, Default::default());
        let membership = Some(Membership { members, progress, nudge, last_call, outbox, left });
        Ok((Self { store, clock, membership }, Some(Joining { feed, outgoing })))
    }

    pub fn outbox(&self) -> Option<Outbox> {
        Some(self.membership.as_ref()?.outbox.clone())
    }

    pub fn last_call(&self) -> Option<watch::Receiver<u64>> {
        Some(self.membership.as_ref()?.last_call.subscribe())
    }

    pub fn has_peers(&self) -> bool {
        self.membership.as_ref().is_some_and(|own| own.members.has_peers())
    }

    /// The snapshot now holds this generation, which was read after `read_at`.
    pub fn applied(&self, generation: Option<i64>, read_at: Instant) {
        let Some(own) = &self.membership else { return };
        own.progress.send_modify(|progress| {
            progress.generation = generation;
            progress.configuration_at = progress.configuration_at.max(Some(read_at));
        });
    }

    pub fn is_replica(&self) -> bool {
        self.membership.is_some()
    }

    pub fn replica_id(&self) -> ReplicaId {
        self.membership.as_ref().map_or(ALONE, |own| own.members.own.id)
    }

    /// False on a replica that cannot tell whether a secret has been revoked or a rule changed.
    pub fn is_confirmed(&self) -> bool {
        let is_recent = |at: Instant| at.elapsed() < TRUST;
        self.membership.as_ref().is_none_or(|replicas| replicas.progress.borrow().confirmed_at().is_some_and(is_recent))
    }

    pub fn require_confirmed(&self) -> Result<()> {
        self.is_confirmed().then_some(()).ok_or_else(unconfirmed)
    }

    /// Waits until what any replica has acknowledged so far is in effect here. Those who wait share one look at the
    /// database, and nobody waits for a database that is known to be away.
    pub async fn catch_up(&self) -> Result<()> {
        self.require_confirmed()?;
        self.await_confirmation().await
    }

    pub async fn await_confirmation(&self) -> Result<()> {
        let Some(replicas) = &self.membership else { return Ok(()) };
        let (asked_at, mut progress) = (Some(Instant::now()), replicas.progress.subscribe());
        replicas.nudge.notify_one();
        let confirmed = timeout(TRUST, progress.wait_for(|progress| progress.confirmed_at() >= asked_at)).await;
        confirmed.map(drop).map_err(|_| unconfirmed())
    }
}
