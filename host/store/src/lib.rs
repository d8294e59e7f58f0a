//! The database of Mews: SQL, migrations and sealed secrets.
//!
//! Only this crate knows SQL. It reads no clock: times are milliseconds since the Unix epoch, given by the caller.
//! A method that returns `Ok` has committed durably; only [`AuditLog`] writes behind.

mod agents;
mod approvals;
mod audit;
mod backup;
mod compiled;
mod connections;
mod damage;
mod db;
mod error;
mod folder;
mod grants;
mod key;
mod ledger;
mod login;
mod look_ups;
mod media;
mod migrate;
mod notes;
mod notices;
mod pins;
mod plugins;
mod pooler;
mod postgres_tls;
mod record;
mod replicas;
mod reserve;
mod restore;
mod retention;
mod rewrites;
mod sealer;
mod servers;
mod settings;
mod sign_ins;
mod tables;
mod token;
mod transfer;
mod turns;

use std::sync::Arc;

pub use agents::AgentRecord;
pub use approvals::{Admission, Approval, ApprovalFilter, ApprovalStatus, Arrival, Decision, Rejection, Scope};
pub use audit::{
    AuditLoad, AuditLog, AuditOptions, CallFacts, CallFilter, CallRow, Change, FoundCalls, MAX_ARGUMENT_BYTES, Meter,
    PeriodTally, Slot, StoredCall, StoredChange, Tallied, Tally,
};
pub use backup::{BackupSecrets, back_up};
pub use connections::Connection;
pub use db::SQLITE_FILE;
pub use error::{Error, Result};
pub use folder::{ADDRESS_FILE, DataFolder};
pub use grants::{Permission, PermissionGrant, WideGrant};
pub use key::KeySource;
pub use ledger::LedgerState;
pub use login::{LoginLimit, Ticket};
pub use media::{JobFilter, JobStatus, MediaJob};
pub use notes::{Draft, Found, Hit, Import, ImportCounts, Note, NoteScope, Query};
pub use notices::{Feed, KEPT_NOTICES, News, Notice};
pub use pins::{AcceptedScreening, Pin};
pub use plugins::{PluginMode, PluginRecord, PluginVersion};
pub use replicas::{EditLock, Replica};
pub use restore::Restore;
pub use retention::Retention;
pub use rewrites::Rewrites;
pub use sealer::{Sealer, Secret};
pub use servers::{Discovery, ServerRecord, ServerTest};
pub use sign_ins::{PendingSignIn, SignIn, SignInNeed};
pub use tables::{ApprovalStore, AuditStore, MediaStore, NoteStore, PluginStore, ReplicaStore, SignInStore, TurnStore};
pub use token::{Digest, digest, digest_parts, hash_token, new_id, new_token};
pub use transfer::copy_to_postgres;
pub use turns::{Run, RunStatus, Turn, TurnOutcome};

/// Servers, agents and settings, and a handle on each other group of tables; clones share its connections.
#[derive(Clone)]
pub struct Store {
    db: Arc<db::Db>,
    pub notes: NoteStore,
    pub audit: AuditStore,
    pub approvals: ApprovalStore,
    pub turns: TurnStore,
    pub sign_ins: SignInStore,
    pub media: MediaStore,
    pub plugins: PluginStore,
    pub replicas: ReplicaStore,
}

impl Store {
    /// Opens the PostgreSQL database at `database_url`, or else the folder's SQLite file, and migrates it.
    /// The folder stays locked for as long as the store lives.
    pub async fn open(folder: &DataFolder, database_url: Option<&str>, key: KeySource) -> Result<Self> {
        if database_url.is_none() {
            Restore::complete(folder, &key).await?;
            damage::refuse_lost_file(folder.path())?;
        }
        let key = key::Key::load(key, folder.path()).await?;
        let db = Arc::new(db::Db::connect(folder, database_url, key.sealer.clone()).await?);
        let store = Self {
            notes: NoteStore { db: db.clone() },
            audit: AuditStore { db: db.clone() },
            approvals: ApprovalStore { db: db.clone() },
            turns: TurnStore { db: db.clone() },
            sign_ins: SignInStore { db: db.clone() },
            media: MediaStore { db: db.clone() },
            plugins: PluginStore { db: db.clone() },
            replicas: ReplicaStore { db: db.clone() },
            db,
        };
        let prepare = async {
            damage::refuse_lost_tables(&store.db, folder.path()).await?;
            migrate::run(&store.db, key).await
        };
        if let Err(error) = prepare.await {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    }

    pub fn sealer(&self) -> &Sealer {
        &self.db.sealer
    }

    /// Closes the connections of every clone. Flush the [`AuditLog`] first.
    pub async fn close(&self) {
        self.db.close().await;
    }
}
