//! A new plugin is compiled once, and not by each replica while it still serves the old one.

use mews_contract::Result;
use mews_plugins::Digest;

use crate::plugins::Plugins;

/// PostgreSQL takes a value of up to 1 GB.
const MAX_CODE_BYTES: usize = 256 << 20;

impl Plugins {
    /// Call it before the component is put in use.
    pub async fn share_compiled(&self, digest: Digest) -> Result<()> {
        if self.replicas.has_peers()
            && let Some(code) = self.registry.engine().export(digest).await
            && code.len() <= MAX_CODE_BYTES
        {
            self.store.plugins.put_compiled(&digest.0, code).await?;
        }
        Ok(())
    }

    pub async fn adopt_compiled(&self, digest: Digest) -> Result<()> {
        let engine = self.registry.engine();
        if self.replicas.is_replica()
            && !engine.has_compiled(digest)
            && let Some(code) = self.store.plugins.compiled(&digest.0).await?
        {
            tracing::info!("another replica has compiled the component {digest}");
            // SAFETY: the seal proves that `share_compiled` exported exactly these bytes for this digest.
            unsafe { engine.import(digest, code) }.await;
        }
        Ok(())
    }
}
