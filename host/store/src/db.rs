//! Connections and transactions: the one place that tells the two engines apart for ordinary statements.

use std::{borrow::Cow, io, sync::Arc, time::Duration};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Postgres, Sqlite, SqlitePool, Transaction,
    pool::PoolOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::timeout,
};

use crate::{
    DataFolder, Error, Result, Sealer, digest, folder,
    record::{Bind, FromRow, RawRow, Row, Value},
    reserve::Reserve,
};

pub(crate) const CONNECTION_WAIT: Duration = Duration::from_secs(10);
/// PostgreSQL may fall silent with the connection still open, as after a failover, and TCP need never notice.
const STATEMENT_WAIT: Duration = Duration::from_secs(20);
/// A connection that is silent for longer when it has next to nothing to do is replaced.
pub(crate) const PING_WAIT: Duration = Duration::from_secs(3);
/// In the data folder.
pub const SQLITE_FILE: &str = "mews.db";

/// The level is named, because a statement after `lock` must see what the last holder committed. The timeout frees
/// the locks of a replica that froze or lost its network, which TCP would take hours to notice.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '120s'";
const BEGIN_BEHIND: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '3s'";

/// A statement, with the values of `$1`, `$2` and so on. Its text is never built from data.
pub(crate) struct Sql<'a> {
    pub text: Cow<'static, str>,
    pub values: Vec<Value<'a>>,
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::db::Sql { text: $text.into(), values: vec![$($crate::record::Bind::value(&$value)),*] }
    };
}
pub(crate) use sql;

impl<'a> Sql<'a> {
    pub fn then(mut self, text: &str) -> Self {
        self.text.to_mut().extend([" ", text]);
        self
    }

    /// Appends `text` and a placeholder for `value`, or nothing without a value.
    pub fn with<T: Bind>(self, text: &str, value: &'a Option<T>) -> Self {
        let Some(value) = value else { return self };
        self.then(text).bound(value)
    }

    /// As [`Self::with`], for a `text` that opens a bracket.
    pub fn with_subquery<T: Bind>(self, text: &str, value: &'a Option<T>) -> Self {
        if value.is_some() { self.with(text, value).then(")") } else { self }
    }

    /// Appends a placeholder for `value`.
    pub fn bound<T: Bind>(mut self, value: &'a T) -> Self {
        self.values.push(value.value());
        let place = format!("${}", self.values.len());
        self.then(&place)
    }

    /// Appends one or more values in brackets, repeated to one of a few lengths so that few statements are prepared.
    pub fn list<T: Bind>(mut self, items: &'a [T]) -> Self {
        let first = self.values.len() + 1;
        self.values.extend(items.iter().cycle().take(items.len().next_power_of_two()).map(Bind::value));
        let places: Vec<_> = (first..=self.values.len()).map(|number| format!("${number}")).collect();
        self.then(&format!("({})", places.join(",")))
    }
}

pub(crate) async fn within<T, E: From<sqlx::Error>>(
    wait: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let silent = || io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {wait:?}"));
    timeout(wait, work).await.map_err(|_| sqlx::Error::Io(silent()))?
}

/// For a statement on PostgreSQL.
pub(crate) async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    within(STATEMENT_WAIT, work).await
}

/// Makes the sqlx query of a statement, for whichever engine the context asks for.
macro_rules! query {
    ($sql:expr, $sealer:expr) => {{
        let mut query = sqlx::query(AssertSqlSafe($sql.text));
        for value in $sql.values {
            query = match value {
                Value::Integer(integer) => query.bind(integer),
                // PostgreSQL cannot store it, and the engines must behave alike.
                Value::Text(Some(text)) if text.contains('\0') => return Err(Error::NulInText),
                Value::Text(text) => query.bind(text),
                Value::Blob(blob) => query.bind(blob),
                Value::Secret(secret) => query.bind(secret.map(|secret| secret.seal($sealer))),
            };
        }
        query
    }};
}

macro_rules! fetch {
    ($sql:expr, $sealer:expr, $executor:expr, $engine:path $(, $bounded:ident)?) => {{
        let rows = query!($sql, $sealer).fetch_all($executor);
        $(let rows = $bounded(rows);)?
        let rows = rows.await?;
        rows.into_iter().map(|row| FromRow::from_row(&mut Row::new($engine(row), $sealer))).collect()
    }};
}

enum Engine {
    /// SQLite takes one writer at a time, and `turn` queues them fairly. `behind` commits without `fsync`.
    Sqlite {
        readers: SqlitePool,
        durable: SqlitePool,
        behind: SqlitePool,
        turn: Arc<Mutex<Reserve>>,
    },
    Postgres(PgPool),
}

pub(crate) struct Db {
    engine: Engine,
    pub sealer: Sealer,
    pub folder: DataFolder,
}

impl Db {
    pub async fn connect(folder: &DataFolder, url: Option<&str>, sealer: Sealer) -> Result<Self> {
        let engine = match url {
            Some(url) => connect_postgres(url).await?,
            None => connect_sqlite(folder)?,
        };
        Ok(Self { engine, sealer, folder: folder.clone() })
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.engine, Engine::Sqlite { .. })
    }

    pub fn postgres(&self) -> Option<&PgPool> {
        match &self.engine {
            Engine::Sqlite { .. } => None,
            Engine::Postgres(pool) => Some(pool),
        }
    }

    pub async fn close(&self) {
        match &self.engine {
            Engine::Sqlite { readers, durable, behind, .. } => {
                for pool in [readers, behind, durable] {
                    pool.close().await;
                }
            }
            Engine::Postgres(pool) => _ = timeout(PING_WAIT, pool.close()).await,
        }
    }

    /// Runs a statement that only reads.
    pub async fn all<T: FromRow>(&self, sql: Sql<'_>) -> Result<Vec<T>> {
        match &self.engine {
            Engine::Sqlite { readers, .. } => fetch!(sql, &self.sealer, readers, RawRow::Sqlite),
            Engine::Postgres(pool) => fetch!(sql, &self.sealer, pool, RawRow::Postgres, in_time),
        }
    }

    pub async fn first<T: FromRow>(&self, sql: Sql<'_>) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    /// Commits one statement, and says whether it changed a row.
    pub async fn write(&self, sql: Sql<'_>) -> Result<bool> {
        self.begin().await?.commit_after(sql).await
    }

    pub async fn begin(&self) -> Result<Tx<'_>> {
        self.begin_on(true).await
    }

    /// For taking access away: on SQLite, a small transaction of this kind succeeds on a full disk.
    pub async fn begin_reserved(&self) -> Result<Tx<'_>> {
        let mut tx = self.begin().await?;
        tx.turn.iter_mut().for_each(|Turn(reserve)| reserve.lend());
        Ok(tx)
    }

    /// A transaction that survives the death of the process, but perhaps not a power cut.
    pub async fn begin_behind(&self) -> Result<Tx<'_>> {
        self.begin_on(false).await
    }

    async fn begin_on(&self, sync: bool) -> Result<Tx<'_>> {
        let (engine, turn) = match &self.engine {
            Engine::Sqlite { durable, behind, turn, .. } => {
                let mut turn = turn.clone().lock_owned().await;
                turn.top_up();
                let pool = if sync { durable } else { behind };
                (EngineTx::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?), Some(Turn(turn)))
            }
            Engine::Postgres(pool) => {
                (EngineTx::Postgres(in_time(pool.begin_with(if sync { BEGIN } else { BEGIN_BEHIND })).await?), None)
            }
        };
        Ok(Tx { engine, sealer: &self.sealer, turn })
    }
}

fn pool_options<D: sqlx::Database>(connections: u32) -> PoolOptions<D> {
    PoolOptions::new().max_connections(connections).acquire_timeout(CONNECTION_WAIT)
}

fn connect_sqlite(folder: &DataFolder) -> Result<Engine> {
    let path = folder.path().join(SQLITE_FILE);
    // SQLite gives its other files the mode of this one. Closing a descriptor would drop the POSIX locks that this
    // process has on a database, so an existing one is left alone.
    if !path.exists() {
        folder::touch_private(&path)?;
    }
    let options = SqliteConnectOptions::new().filename(path).busy_timeout(CONNECTION_WAIT).disable_statement_logging();
    let writer = options.clone().journal_mode(SqliteJournalMode::Wal).pragma("journal_size_limit", "16777216");
    let pool = |connections, options| pool_options(connections).test_before_acquire(false).connect_lazy_with(options);
    Ok(Engine::Sqlite {
        readers: pool(4, options.read_only(true).row_buffer_size(1024)),
        // On macOS a plain fsync leaves the data in the drive's cache.
        durable: pool(1, writer.clone().synchronous(SqliteSynchronous::Full).pragma("fullfsync", "on")),
        behind: pool(1, writer.synchronous(SqliteSynchronous::Normal)),
        turn: Arc::new(Mutex::new(Reserve::open(folder.path())?)),
    })
}

async fn connect_postgres(url: &str) -> Result<Engine> {
    if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", _))) {
        return Err(Error::DatabaseUrl);
    }
    // PgBouncer refuses that parameter, and Mews stores no floats.
    let options = crate::postgres_tls::options(url)?.disable_statement_logging().extra_float_digits(None);
    // A pool would retry, and then report a timeout instead of the cause.
    let (options, mut first) = within(CONNECTION_WAIT, crate::postgres_tls::connect(options)).await?;
    within(CONNECTION_WAIT, crate::pooler::require_sessions(&mut first, &options)).await?;
    first.close().await?;
    // The pool's own pings have no deadline, and silent connections would keep their places in it.
    let pool = pool_options::<Postgres>(10)
        .test_before_acquire(false)
        .before_acquire(|connection, _| Box::pin(answers(connection)))
        .after_release(|connection, _| Box::pin(answers(connection)));
    Ok(Engine::Postgres(pool.connect_lazy_with(options)))
}

async fn answers(connection: &mut PgConnection) -> sqlx::Result<bool> {
    within(PING_WAIT, connection.ping()).await.map(|()| true)
}

pub(crate) enum EngineTx {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

/// A write transaction, rolled back unless committed.
pub(crate) struct Tx<'a> {
    pub engine: EngineTx,
    sealer: &'a Sealer,
    turn: Option<Turn>,
}

/// The right to write to SQLite.
struct Turn(OwnedMutexGuard<Reserve>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.take_back();
    }
}

impl Tx<'_> {
    /// Waits until no other transaction, on any replica, holds `name`. On SQLite every writer is alone already.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        self.lock_within(name, STATEMENT_WAIT).await
    }

    /// For a lock that may be held for long.
    pub async fn lock_within(&mut self, name: &str, wait: Duration) -> Result<()> {
        if let EngineTx::Postgres(tx) = &mut self.engine {
            let lock = sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(integer_hash(name));
            within(wait, lock.execute(&mut **tx)).await?;
        }
        Ok(())
    }

    /// Says whether the statement changed a row.
    pub async fn run(&mut self, sql: Sql<'_>) -> Result<bool> {
        let changed = match &mut self.engine {
            EngineTx::Sqlite(tx) => query!(sql, self.sealer).execute(&mut **tx).await?.rows_affected(),
            EngineTx::Postgres(tx) => in_time(query!(sql, self.sealer).execute(&mut **tx)).await?.rows_affected(),
        };
        Ok(changed > 0)
    }

    /// Inserts whole rows, in statements of a few fixed sizes so that each is prepared once.
    pub async fn insert_rows<'v, const COLUMNS: usize>(
        &mut self,
        table: &str,
        rows: Vec<[Value<'v>; COLUMNS]>,
        on_conflict: &str,
    ) -> Result<()> {
        let mut rest = rows.into_iter();
        while let Some(size) = [64, 16, 6, 4, 1].into_iter().find(|size| *size <= rest.len()) {
            let places: Vec<_> = (1..=size * COLUMNS).map(|number| format!("${number}")).collect();
            let rows: Vec<_> = places.chunks(COLUMNS).map(|row| row.join(",")).collect();
            let text = format!("INSERT INTO {table} VALUES ({}) {on_conflict}", rows.join("),("));
            let values = rest.by_ref().take(size).flatten().collect();
            self.run(Sql { text: text.into(), values }).await?;
        }
        Ok(())
    }

    pub async fn all<T: FromRow>(&mut self, sql: Sql<'_>) -> Result<Vec<T>> {
        match &mut self.engine {
            EngineTx::Sqlite(tx) => fetch!(sql, self.sealer, &mut **tx, RawRow::Sqlite),
            EngineTx::Postgres(tx) => fetch!(sql, self.sealer, &mut **tx, RawRow::Postgres, in_time),
        }
    }

    pub async fn first<T: FromRow>(&mut self, sql: Sql<'_>) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    /// Commits after a last statement, and says whether that changed a row.
    pub async fn commit_after(mut self, sql: Sql<'_>) -> Result<bool> {
        let changed = self.run(sql).await?;
        self.commit().await?;
        Ok(changed)
    }

    /// Commits after a last statement, and returns what its `RETURNING` clause gives.
    pub async fn commit_returning<T: FromRow>(mut self, sql: Sql<'_>) -> Result<Vec<T>> {
        let rows = self.all(sql).await?;
        self.commit().await?;
        Ok(rows)
    }

    pub async fn commit(self) -> Result<()> {
        match self.engine {
            EngineTx::Sqlite(tx) => tx.commit().await?,
            EngineTx::Postgres(tx) => in_time(tx.commit()).await?,
        }
        Ok(())
    }
}

pub(crate) fn integer_hash(text: &str) -> i64 {
    i64::from_le_bytes(*digest(text.as_bytes()).first_chunk().expect("a digest has 32 bytes"))
}
