//! Which replicas there are, where they are reached, and how one knows a request to be from another.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use mews_contract::Result;
use mews_runtime::{millis, timestamp};
use mews_store::{Digest, Replica, digest_parts};
use serde::Serialize;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

use crate::replicas::{Membership, ReplicaId, Replicas};

const HEARTBEAT: Duration = Duration::from_secs(3);
/// A replica that has not been seen for so long is given up.
const LIFETIME: Duration = Duration::from_secs(15);
const VOUCHER: &str = "forwarded request";
const VOUCHER_LIFETIME: Duration = Duration::from_secs(60);

/// Where other replicas reach this one.
pub enum Address {
    /// The value of `MEWS_REPLICA_URL`.
    Url(String),
    Listening(SocketAddr),
}

#[derive(Debug, thiserror::Error)]
#[error("MEWS_REPLICA_URL must be an http or https URL with no path, such as http://10.0.0.7:7411")]
pub struct InvalidReplicaUrl;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elsewhere {
    /// To this replica, or to its heir once it is gone.
    Home(ReplicaId),
    /// To this replica, whose waiting call dies with it.
    Only(ReplicaId),
    /// To every replica, since any may be running the session's calls.
    Everywhere,
}

impl Address {
    /// A listener on every interface is named by the one that leads to the database.
    pub async fn resolve(self, database: Option<(&str, u16)>) -> Result<String, InvalidReplicaUrl> {
        let mut address = match self {
            Self::Listening(address) => address,
            Self::Url(text) => {
                let is_origin = |url: &url::Url| {
                    matches!(url.scheme(), "http" | "https") && url.as_str() == url.origin().ascii_serialization() + "/"
                };
                let url = url::Url::parse(&text).ok().filter(is_origin).ok_or(InvalidReplicaUrl)?;
                return Ok(url.origin().ascii_serialization());
            }
        };
        if address.ip().is_unspecified() {
            // Connecting a UDP socket sends nothing. It only picks a route.
            let routed = async {
                let socket = UdpSocket::bind((address.ip(), 0)).await.ok()?;
                socket.connect(database?).await.ok()?;
                Some(socket.local_addr().ok()?.ip().to_canonical())
            };
            let loopback = if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
            address.set_ip(routed.await.unwrap_or(loopback));
        }
        Ok(format!("http://{address}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    pub id: ReplicaId,
    pub url: Arc<str>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaInfo {
    pub id: String,
    /// Where the other replicas reach it.
    pub url: String,
    pub version: String,
    /// It gave this answer.
    pub answering: bool,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
}

pub struct Members {
    pub own: Replica,
    /// The others, oldest first.
    peers: ArcSwap<Vec<Peer>>,
}

impl Members {
    pub fn new(url: String, admin_tag: Digest, now: i64) -> Self {
        let (id, version) = (now << 20 | rand::random_range(0..1 << 20), env!("CARGO_PKG_VERSION").into());
        Self { own: Replica { id, url, version, admin_tag, started_at: now, seen_at: now }, peers: ArcSwap::default() }
    }

    pub fn has_peers(&self) -> bool {
        !self.peers.load().is_empty()
    }

    pub fn update(&self, listed: Vec<Replica>) {
        let others = listed.into_iter().filter(|replica| replica.id != self.own.id);
        let peers: Vec<_> = others.map(|replica| Peer { id: replica.id, url: replica.url.into() }).collect();
        if peers.iter().any(|peer| *peer.url == self.own.url) {
            tracing::warn!("another replica also claims {}; give each its own MEWS_REPLICA_URL", self.own.url);
        }
        self.peers.store(Arc::new(peers));
    }
}

/// Those to try for what `home` held, before `own` takes it over: `home`, the older ones from the youngest, and then
/// the younger ones from the oldest. All replicas agree on the order, and one that starts later comes last in it.
fn heirs(peers: &[Peer], home: ReplicaId, own: ReplicaId) -> Vec<Peer> {
    let rank = |id: ReplicaId| (id > home, id.abs_diff(home));
    let mut heirs: Vec<_> = peers.iter().filter(|peer| rank(peer.id) < rank(own)).cloned().collect();
    heirs.sort_by_key(|peer| rank(peer.id));
    heirs
}

impl Replicas {
    pub async fn join_replicas(&self) -> mews_store::Result<()> {
        let Some(replicas) = &self.membership else { return Ok(()) };
        let now = self.clock.now();
        self.store
            .replicas
            .join_replicas(&Replica { seen_at: now, ..replicas.members.own.clone() }, now - millis(LIFETIME))
            .await
    }

    pub(crate) async fn stay_listed(&self, replicas: &Membership) {
        // After the database was away nobody has been seen, so only one that has had it for a while judges others.
        let mut steady_since = Instant::now();
        loop {
            let last_beat = Instant::now();
            sleep(HEARTBEAT).await;
            let now = self.clock.now();
            let renewed =
                self.store.replicas.renew_replica(&Replica { seen_at: now, ..replicas.members.own.clone() }).await;
            if renewed.is_err() || last_beat.elapsed() > 2 * HEARTBEAT {
                steady_since = Instant::now();
            } else if steady_since.elapsed() >= LIFETIME {
                // The next beat tries again.
                let _ = self.store.replicas.give_up_replicas(now - millis(LIFETIME)).await;
            }
        }
    }

    pub async fn leave_replicas(&self) {
        if let Some(replicas) = &self.membership {
            replicas.left.cancel();
            // Failing that, the others give it up in time.
            let _ = timeout(HEARTBEAT, self.store.replicas.leave_replicas(self.replica_id())).await;
        }
    }

    /// Oldest first; none on SQLite.
    pub async fn replicas(&self) -> Result<Vec<ReplicaInfo>> {
        let info = |replica: Replica| ReplicaInfo {
            id: format!("{:x}", replica.id),
            url: replica.url,
            version: replica.version,
            answering: replica.id == self.replica_id(),
            started_at: timestamp(replica.started_at),
            seen_at: timestamp(replica.seen_at),
        };
        Ok(self.store.replicas.replicas().await?.into_iter().map(info).collect())
    }

    /// The replicas that a message goes to, in the order to try them.
    pub async fn peers_for(&self, elsewhere: Elsewhere) -> Result<Vec<Peer>> {
        let Some(Membership { members, .. }) = &self.membership else { return Ok(Vec::new()) };
        // One that is not known here is gone, or has only just started.
        if !matches!(elsewhere, Elsewhere::Home(id) | Elsewhere::Only(id) if members.peers.load().iter().any(|peer| peer.id == id))
        {
            self.catch_up().await?;
        }
        let peers = members.peers.load();
        Ok(match elsewhere {
            Elsewhere::Home(home) => heirs(&peers, home, members.own.id),
            Elsewhere::Only(owner) => peers.iter().filter(|peer| peer.id == owner).cloned().collect(),
            Elsewhere::Everywhere => peers.to_vec(),
        })
    }

    /// Tells `peer` that a replica took a request with this credential from the address `from`.
    pub fn voucher(&self, peer: &Peer, from: IpAddr, credential: &[&[u8]]) -> String {
        let claims = (peer.id, from, self.clock.now(), hex::encode(digest_parts(credential)));
        self.store.sealer().seal_text(VOUCHER, serde_json::json!(claims).to_string().as_bytes())
    }

    /// The address that the request came from, if the voucher is recent, and for this replica and this credential.
    pub fn vouched_for(&self, voucher: &str, credential: &[&[u8]]) -> Option<IpAddr> {
        let (to, from, at, digest): (ReplicaId, IpAddr, i64, String) =
            serde_json::from_slice(&self.store.sealer().open_text(VOUCHER, voucher)?).ok()?;
        let is_recent = (self.clock.now() - at).abs() < millis(VOUCHER_LIFETIME);
        (to == self.replica_id() && is_recent && digest == hex::encode(digest_parts(credential))).then_some(from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_agree_on_an_heir() {
        let all = [10, 20, 30, 40, 50];
        for (home, own, expected) in
            [(30, 20, &[30][..]), (30, 50, &[30, 20, 10, 40]), (35, 10, &[30, 20]), (35, 30, &[]), (5, 30, &[10, 20])]
        {
            let peers: Vec<_> = all.iter().filter(|id| **id != own).map(|&id| Peer { id, url: "".into() }).collect();
            assert_eq!(heirs(&peers, home, own).iter().map(|peer| peer.id).collect::<Vec<_>>(), expected);
        }
    }

    #[tokio::test]
    async fn an_address_becomes_a_url() {
        let (listening, url) = (|at: &str| Address::Listening(at.parse().unwrap()), |at: &str| Address::Url(at.into()));
        for (address, database, expected) in [
            (listening("[2001:db8::7]:80"), None, Some("http://[2001:db8::7]:80")),
            (listening("0.0.0.0:7411"), None, Some("http://127.0.0.1:7411")),
            (listening("0.0.0.0:7411"), Some(("127.0.0.1", 5432)), Some("http://127.0.0.1:7411")),
            (url("HTTPS://Mews-1.internal:8443/"), None, Some("https://mews-1.internal:8443")),
            (url("mews-1:7411"), None, None),
            (url("http://mews-1/mcp"), None, None),
            (url("http://user:password@mews-1"), None, None),
        ] {
            assert_eq!(address.resolve(database).await.ok().as_deref(), expected);
        }
    }
}
