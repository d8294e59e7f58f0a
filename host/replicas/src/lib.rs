//! Being one of several Mews on a PostgreSQL database, and the events that all of them share.

mod events;
mod follow;
mod members;
mod replicas;

pub use events::{Event, Events, Outbox};
pub use follow::{Follower, Heard};
pub use members::{Address, Elsewhere, InvalidReplicaUrl, Peer, ReplicaInfo};
pub use replicas::{ALONE, Joining, ReplicaId, Replicas};
