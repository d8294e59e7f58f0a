//! The operator's login to the web UI.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use mews_callers::Operator;
use mews_contract::{Error, ErrorKind, Result};
use mews_runtime::{Clock, blocking, millis};
use mews_store::{LoginLimit, Store, Ticket, hash_token, new_token};
use tokio::sync::Mutex;
use unicode_normalization::UnicodeNormalization;

use crate::edits::Edits;

pub const SESSION_LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
const LINK_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const PASSWORD_LENGTH: RangeInclusive<usize> = 10..=256;
const LIMIT: LoginLimit = LoginLimit { from_one_source: 10, in_all: 100, window: 5 * 60 * 1000 };

/// Runs Argon2, one hash at a time: each takes 19 MiB. Keyboards differ in how they spell an accent.
async fn hashing<T: Send + 'static>(password: &str, work: impl FnOnce(&[u8]) -> T + Send + 'static) -> T {
    static TURN: Mutex<()> = Mutex::const_new(());
    let (password, _turn) = (password.nfkc().collect::<String>(), TURN.lock().await);
    blocking(move || work(password.as_bytes())).await
}

fn web_operator() -> Operator {
    Operator { name: "web".into() }
}

pub struct Login {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Arc<Edits>,
}

impl Login {
    pub async fn has_password(&self) -> Result<bool> {
        Ok(self.store.password_hash().await?.is_some())
    }

    /// At the very first start, the token of a link to choose the password with.
    pub async fn first_password_link(&self) -> Result<Option<String>> {
        match self.store.claim_setting("set-up-link", "given").await? {
            true => self.issue(Ticket::Link, LINK_LIFETIME).await.map(Some),
            false => Ok(None),
        }
    }

    /// The token of a link to choose a new password with. An earlier link ends.
    pub async fn password_link(&self, operator: &Operator) -> Result<String> {
        self.edits.record_change(operator, "password.link", "", None).await?;
        self.issue(Ticket::Link, LINK_LIFETIME).await
    }

    pub async fn is_password_link(&self, token: &str) -> Result<bool> {
        Ok(self.store.ticket_is_live(Ticket::Link, &hash_token(token), self.clock.now()).await?)
    }

    /// Spends the link, ends every session, and returns the token of a new one.
    pub async fn set_password(&self, link: &str, password: &str) -> Result<String> {
        let spent = || Error::new(ErrorKind::Forbidden, "link_spent");
        if !self.is_password_link(link).await? {
            return Err(spent());
        }
        if !PASSWORD_LENGTH.contains(&password.chars().count()) {
            let error = Error::new(ErrorKind::Invalid, "password_length");
            return Err(error.with("least", PASSWORD_LENGTH.start()).with("most", PASSWORD_LENGTH.end()));
        }
        let hash = hashing(password, |password| Argon2::default().hash_password(password).map(|hash| hash.to_string()));
        let hash = hash.await.map_err(Error::invalid)?;
        if !self.store.set_password_hash(&hash_token(link), &hash, self.clock.now()).await? {
            return Err(spent());
        }
        self.edits.record_change(&web_operator(), "password.set", "", None).await?;
        self.issue(Ticket::Session, SESSION_LIFETIME).await
    }

    /// Returns the token of a new session.
    pub async fn log_in(&self, password: &str, peer: IpAddr) -> Result<String> {
        let hash =
            self.store.password_hash().await?.ok_or_else(|| Error::new(ErrorKind::Conflict, "password_unset"))?;
        let (source, now) = (peer.to_canonical().to_string(), self.clock.now());
        if !self.store.spend_login_attempt(&source, LIMIT, now).await? {
            return Err(Error::new(ErrorKind::TooMany, "too_many_logins"));
        }
        let verify = move |password: &[u8]| {
            PasswordHash::new(&hash).is_ok_and(|hash| Argon2::default().verify_password(password, &hash).is_ok())
        };
        if !hashing(password, verify).await {
            tracing::warn!("a login from {source} failed");
            return Err(Error::new(ErrorKind::Forbidden, "password_wrong"));
        }
        self.store.refund_login_attempt(&source, now).await?;
        self.issue(Ticket::Session, SESSION_LIFETIME).await
    }

    pub async fn log_out(&self, session: &str) -> Result<()> {
        Ok(self.store.delete_ticket(&hash_token(session)).await?)
    }

    pub async fn session_operator(&self, session: &str) -> Result<Option<Operator>> {
        Ok(self.store.ticket_is_live(Ticket::Session, &hash_token(session), self.clock.now()).await?.then(web_operator))
    }

    async fn issue(&self, kind: Ticket, lifetime: Duration) -> Result<String> {
        let token = new_token("mews_web");
        self.store.insert_ticket(kind, &hash_token(&token), self.clock.now() + millis(lifetime)).await?;
        Ok(token)
    }
}
