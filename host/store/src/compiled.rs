//! Compiled components on their way from the replica that took the upload to the others.

use crate::db::sql;
use crate::tables::PluginStore;
use crate::{Digest, Result};

/// They are only a hand-over, and a replica that comes later compiles for itself.
const KEPT: u32 = 4;

/// Ties the code to its component, so that not even another sealed value can stand in for it.
fn purpose(digest: &Digest) -> String {
    format!("compiled {}", hex::encode(digest))
}

impl PluginStore {
    /// Stored sealed, because it is run as native code.
    pub async fn put_compiled(&self, digest: &Digest, code: Vec<u8>) -> Result<()> {
        let (sealer, purpose) = (self.db.sealer.clone(), purpose(digest));
        let sealed = off_the_workers(move || sealer.seal(&purpose, &code)).await;
        let mut tx = self.db.begin().await?;
        tx.run(sql!("INSERT INTO compiled (digest, code) VALUES ($1, $2)", digest, sealed)).await?;
        tx.run(sql!("DELETE FROM compiled WHERE id NOT IN (SELECT id FROM compiled ORDER BY id DESC LIMIT $1)", KEPT))
            .await?;
        tx.commit().await
    }

    /// `None` unless a holder of the sealing key stored it for this component.
    pub async fn compiled(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        let newest = sql!("SELECT code FROM compiled WHERE digest = $1 ORDER BY id DESC LIMIT 1", digest);
        let Some(sealed) = self.db.first::<Vec<u8>>(newest).await? else { return Ok(None) };
        let (sealer, purpose) = (self.db.sealer.clone(), purpose(digest));
        Ok(off_the_workers(move || sealer.open(&purpose, &sealed)).await)
    }
}

async fn off_the_workers<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("sealing and opening do not panic")
}
