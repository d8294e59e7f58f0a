//! Brings a database to this version's schema, in one transaction that a refusal rolls back.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor};

use crate::{
    Digest, Error, Result,
    db::{Db, EngineTx, Tx, sql},
    key::Key,
};

/// What both engines run, and then what only one of them does.
struct Migration {
    both: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

const MIGRATIONS: &[Migration] = &[
    Migration {
        both: include_str!("../migrations/0001_initial.sql"),
        sqlite: include_str!("../migrations/0001_search_sqlite.sql"),
        postgres: include_str!("../migrations/0001_search_postgres.sql"),
    },
    Migration { both: include_str!("../migrations/0002_sign_ins_and_replicas.sql"), sqlite: "", postgres: "" },
    Migration { both: include_str!("../migrations/0003_final_decisions.sql"), sqlite: "", postgres: "" },
];

pub(crate) const LOCK: &str = "migrate";
const KNOWN: i64 = MIGRATIONS.len() as i64;

pub(crate) async fn run(db: &Db, key: Key) -> Result<()> {
    let mut tx = db.begin().await?;
    tx.lock_within(LOCK, Duration::MAX).await?;
    let found = match installation(&mut tx).await? {
        Some((found, fingerprint)) => {
            key.verified(fingerprint)?;
            found
        }
        None => {
            tx.run(sql!("INSERT INTO installation VALUES (0, $1)", Key::fingerprint_of(&key.sealer))).await?;
            // Before the commit: a key without a database is harmless, and the reverse is not.
            key.save().await?;
            0
        }
    };
    upgrade(&mut tx, found).await?;
    tx.commit().await
}

/// The schema's version and the key's fingerprint; `None` for a new database.
pub(crate) async fn installation(tx: &mut Tx<'_>) -> Result<Option<(i64, Digest)>> {
    script(tx, "CREATE TABLE IF NOT EXISTS installation (version BIGINT NOT NULL, key_fingerprint BLOB NOT NULL)")
        .await?;
    match tx.first(sql!("SELECT version, key_fingerprint FROM installation")).await? {
        Some((found, fingerprint)) => refuse_newer(found).map(|()| Some((found, fingerprint))),
        None => Ok(None),
    }
}

pub(crate) fn refuse_newer(found: i64) -> Result<()> {
    if found > KNOWN { Err(Error::NewerDatabase { found, known: KNOWN }) } else { Ok(()) }
}

pub(crate) async fn upgrade(tx: &mut Tx<'_>, found: i64) -> Result<()> {
    let is_sqlite = matches!(tx.engine, EngineTx::Sqlite(_));
    for migration in MIGRATIONS.iter().skip(found as usize) {
        script(tx, migration.both).await?;
        script(tx, if is_sqlite { migration.sqlite } else { migration.postgres }).await?;
    }
    tx.run(sql!("UPDATE installation SET version = $1 WHERE version < $1", KNOWN)).await.map(drop)
}

async fn script(tx: &mut Tx<'_>, text: &str) -> Result<()> {
    match &mut tx.engine {
        EngineTx::Sqlite(tx) => {
            tx.execute(AssertSqlSafe(text.replace("RISING_KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"))).await?;
        }
        EngineTx::Postgres(tx) => {
            let text = text.replace("RISING_KEY", "BIGSERIAL PRIMARY KEY").replace("BLOB", "BYTEA");
            tx.execute(AssertSqlSafe(format!("SET LOCAL client_min_messages = warning; {text}"))).await?;
        }
    }
    Ok(())
}
