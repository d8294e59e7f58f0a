//! Replicas need `LISTEN` and prepared statements, which belong to a session. A pooler must not share sessions.

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, Row};

async fn backend(connection: &mut PgConnection) -> sqlx::Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(connection).await?.try_get(0)
}

/// Two connections share a session only through a pooler, or one changes its session between statements.
pub(crate) async fn require_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> sqlx::Result<()> {
    let mut second = options.connect().await?;
    let [before, other, after] = [backend(first).await?, backend(&mut second).await?, backend(first).await?];
    second.close().await?;
    if before == other || before != after {
        let cause = "a pooler such as PgBouncer shares sessions between connections: set its `pool_mode` to `session`, \
            or connect to PostgreSQL itself";
        return Err(sqlx::Error::Configuration(cause.into()));
    }
    Ok(())
}
