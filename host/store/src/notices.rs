//! How replicas hear of each other's changes: a short log in the database, and NOTIFY as a hint to read it.

use std::future::pending;

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};

use crate::Result;
use crate::db::{EngineTx, PING_WAIT, Tx, in_time, sql, within};
use crate::tables::ReplicaStore;

const CHANNEL: &str = "mews";
/// A replica that falls further behind is told that it missed some.
pub const KEPT_NOTICES: i64 = 8192;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The replica that has already acted on it, or 0.
    pub origin: i64,
    pub kind: String,
    pub data: String,
}

impl Notice {
    /// Its data is the turns' ids, with spaces between them.
    pub const TURNS_ENDED: &str = "turns-ended";
    pub const REPLICAS_CHANGED: &str = "replicas-changed";

    pub(crate) fn for_all(kind: &str, data: String) -> Self {
        Self { origin: 0, kind: kind.into(), data }
    }
}

/// The state of the database at one moment.
#[derive(Debug)]
pub struct News {
    pub generation: i64,
    pub last_call: u64,
    /// Those since the last read, oldest first.
    pub notices: Vec<Notice>,
    /// There were others, which are gone. True of the first read.
    pub missed: bool,
}

impl Tx<'_> {
    /// Tells the replicas to look, once this commits.
    pub(crate) async fn hint(&mut self) -> Result<()> {
        if matches!(self.engine, EngineTx::Postgres(_)) {
            self.run(sql!("SELECT pg_notify($1, '')", CHANNEL)).await?;
        }
        Ok(())
    }

    /// Commits, and tells the replicas. SQLite has none, and keeps no notices.
    pub(crate) async fn commit_with(mut self, notices: &[Notice]) -> Result<()> {
        if notices.is_empty() || matches!(self.engine, EngineTx::Sqlite(_)) {
            return self.commit().await;
        }
        // The last lock that any transaction takes, so it closes no cycle. Ids then have no gaps, and appear in order.
        self.lock("notices").await?;
        if let EngineTx::Postgres(tx) = &mut self.engine {
            let append = "WITH newest AS (SELECT COALESCE(MAX(id), 0) AS id FROM notices),
                pruned AS (DELETE FROM notices WHERE id <= (SELECT id FROM newest) - $4)
                INSERT INTO notices SELECT newest.id + place, origin, kind, data
                FROM newest, unnest($1, $2, $3) WITH ORDINALITY AS new (origin, kind, data, place)";
            let append = sqlx::query(append)
                .bind(notices.iter().map(|notice| notice.origin).collect::<Vec<_>>())
                .bind(notices.iter().map(|notice| &*notice.kind).collect::<Vec<_>>())
                .bind(notices.iter().map(|notice| &*notice.data).collect::<Vec<_>>())
                .bind(KEPT_NOTICES);
            in_time(append.execute(&mut **tx)).await?;
        }
        self.hint().await?;
        self.commit().await
    }

    /// Commits a change that ended these turns.
    pub(crate) async fn commit_ending(self, turns: Vec<String>) -> Result<()> {
        let notice = (!turns.is_empty()).then(|| Notice::for_all(Notice::TURNS_ENDED, turns.join(" ")));
        self.commit_with(notice.as_slice()).await
    }
}

impl ReplicaStore {
    pub async fn publish(&self, notices: &[Notice]) -> Result<()> {
        self.db.begin_behind().await?.commit_with(notices).await
    }

    /// `None` on SQLite, which only one Mews uses.
    pub fn feed(&self) -> Option<Feed> {
        Some(Feed { options: (*self.db.postgres()?.connect_options()).clone(), listener: None, last: None })
    }
}

/// Follows the database on a connection of its own, which no load on the pool can delay. The connection that
/// listens is the one that is read, so a dead one does not go unnoticed.
pub struct Feed {
    options: PgConnectOptions,
    listener: Option<PgListener>,
    last: Option<i64>,
}

impl Feed {
    /// Ends when there may be news. Hints get lost, so read now and then without one. Safe to cancel.
    pub async fn hinted(&mut self) {
        let Some(listener) = &mut self.listener else { return pending().await };
        if !matches!(listener.try_recv().await, Ok(Some(_))) {
            self.listener = None;
        }
    }

    /// Connects again after a failure.
    pub async fn read(&mut self) -> Result<News> {
        within(PING_WAIT, self.read_once()).await
    }

    async fn read_once(&mut self) -> Result<News> {
        let mut listener = match self.listener.take() {
            Some(listener) => listener,
            None => listen(PgPoolOptions::new().max_connections(1).connect_lazy_with(self.options.clone())).await?,
        };
        while listener.next_buffered().is_some() {}
        let marks = "SELECT value, (SELECT COALESCE(MAX(id), 0) FROM calls), (SELECT COALESCE(MAX(id), 0) FROM notices)
            FROM generation";
        let (generation, last_call, newest): (i64, i64, i64) = sqlx::query_as(marks).fetch_one(&mut listener).await?;
        let mut rows: Vec<(i64, String, String)> = Vec::new();
        if let Some(last) = self.last.filter(|last| *last < newest) {
            let select = "SELECT origin, kind, data FROM notices WHERE id > $1 AND id <= $2 ORDER BY id";
            rows = sqlx::query_as(select).bind(last).bind(newest).fetch_all(&mut listener).await?;
        }
        let missed = self.last.replace(newest).is_none_or(|last| newest - last != rows.len() as i64);
        self.listener = Some(listener);
        let notices = rows.into_iter().map(|(origin, kind, data)| Notice { origin, kind, data }).collect();
        Ok(News { generation, last_call: last_call.unsigned_abs(), notices, missed })
    }

    /// The database's host and port, unless it is reached through a Unix socket.
    pub fn network_address(&self) -> Option<(&str, u16)> {
        let (host, port) = (self.options.get_host(), self.options.get_port());
        (self.options.get_socket().is_none() && !host.starts_with('/')).then(|| (host.trim_matches(['[', ']']), port))
    }
}

async fn listen(pool: PgPool) -> Result<PgListener> {
    let mut listener = PgListener::connect_with(&pool).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    Ok(listener)
}
