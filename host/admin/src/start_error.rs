//! Why Mews cannot start.

use mews_config::LoadError;
use mews_contract::Error;
use mews_replicas::InvalidReplicaUrl;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] LoadError),
    #[error(transparent)]
    Store(#[from] mews_store::Error),
    #[error("cannot run WebAssembly on this machine: {0}")]
    Engine(std::io::Error),
    #[error(transparent)]
    ReplicaUrl(#[from] InvalidReplicaUrl),
    #[error(transparent)]
    Gateway(#[from] Error),
}
