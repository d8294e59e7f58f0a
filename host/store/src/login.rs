//! The operator's password, the sessions and one-time links of the web UI, and the limit on guesses.

use crate::{Digest, Result, Secret, Store, db::sql, record::words, settings::PUT_SETTING};

const PASSWORD: &str = "operator-password";

words! {
    /// What a token of the web UI is good for.
    pub enum Ticket {
        Session = "session",
        /// Choosing a password, once.
        Link = "link",
    }
}

impl Ticket {
    /// Past this many, the oldest end.
    fn kept(self) -> i64 {
        match self {
            Self::Session => 1000,
            Self::Link => 1,
        }
    }
}

/// How many logins may fail in any `window`.
#[derive(Clone, Copy)]
pub struct LoginLimit {
    pub from_one_source: i64,
    pub in_all: i64,
    pub window: i64,
}

impl Store {
    pub async fn password_hash(&self) -> Result<Option<String>> {
        self.setting(PASSWORD).await
    }

    /// Spends the link on a new password, and ends every session. `false` if the link is not a live one.
    pub async fn set_password_hash(&self, link: &Digest, hash: &str, now: i64) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let spend = "DELETE FROM tickets WHERE token_hash = $1 AND kind = $2 AND expires_at > $3";
        if !tx.run(sql!(spend, *link, Ticket::Link, now)).await? {
            return Ok(false);
        }
        tx.run(sql!(PUT_SETTING, PASSWORD, Secret::from(hash))).await?;
        tx.run(sql!("DELETE FROM tickets")).await?;
        tx.run(sql!("DELETE FROM login_attempts")).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn insert_ticket(&self, kind: Ticket, token_hash: &Digest, expires_at: i64) -> Result<()> {
        let mut tx = self.db.begin().await?;
        tx.lock("tickets").await?;
        let make_room = "DELETE FROM tickets WHERE kind = $1 AND token_hash NOT IN \
            (SELECT token_hash FROM tickets WHERE kind = $1 ORDER BY expires_at DESC LIMIT $2)";
        tx.run(sql!(make_room, kind, kind.kept() - 1)).await?;
        tx.run(sql!("INSERT INTO tickets VALUES ($1, $2, $3)", *token_hash, kind, expires_at)).await?;
        tx.commit().await
    }

    pub async fn ticket_is_live(&self, kind: Ticket, token_hash: &Digest, now: i64) -> Result<bool> {
        let live = "SELECT expires_at FROM tickets WHERE token_hash = $1 AND kind = $2 AND expires_at > $3";
        Ok(self.db.first::<i64>(sql!(live, *token_hash, kind, now)).await?.is_some())
    }

    pub async fn delete_ticket(&self, token_hash: &Digest) -> Result<()> {
        self.db.write(sql!("DELETE FROM tickets WHERE token_hash = $1", *token_hash)).await.map(drop)
    }

    /// Counts an attempt before it is checked, so that racing guesses gain nothing. `false` if none is left.
    pub async fn spend_login_attempt(&self, source: &str, limit: LoginLimit, now: i64) -> Result<bool> {
        let mut tx = self.db.begin_behind().await?;
        tx.lock("login attempts").await?;
        tx.run(sql!("DELETE FROM login_attempts WHERE at <= $1", now.saturating_sub(limit.window))).await?;
        let counts = "SELECT COUNT(*), COUNT(CASE WHEN source = $1 THEN 1 END) FROM login_attempts";
        let (all, own) = tx.first::<(i64, i64)>(sql!(counts, source)).await?.unwrap_or_default();
        if all >= limit.in_all || own >= limit.from_one_source {
            return Ok(false);
        }
        tx.run(sql!("INSERT INTO login_attempts VALUES ($1, $2)", source, now)).await?;
        tx.commit().await.map(|()| true)
    }

    /// Gives back the attempt that was counted at this time.
    pub async fn refund_login_attempt(&self, source: &str, at: i64) -> Result<()> {
        self.db.write(sql!("DELETE FROM login_attempts WHERE source = $1 AND at = $2", source, at)).await.map(drop)
    }
}
