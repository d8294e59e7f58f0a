//! Sign-ins to servers: those that hold tokens, those under way, and those that a server has asked for.
//!
//! Each belongs to a server's name and to an agent's, which is empty for the sign-in that serves all agents.

use crate::db::sql;
use crate::record::{Record, record};
use crate::tables::SignInStore;
use crate::{Digest, Result, Secret};

pub(crate) const TABLES: [&str; 3] = ["sign_ins", "pending_sign_ins", "sign_in_needs"];

record! {
    pub struct SignIn in "sign_ins" {
        pub server: String,
        pub agent: String,
        /// JSON.
        pub content: Secret,
        /// The generation that wrote it, so no two contents ever have the same.
        pub version: i64,
    }
}

record! {
    pub struct PendingSignIn in "pending_sign_ins" {
        pub state_hash: Digest,
        pub server: String,
        pub agent: String,
        /// JSON.
        pub content: Secret,
        pub expires_at: i64,
    }
}

record! {
    pub struct SignInNeed in "sign_in_needs" {
        pub server: String,
        pub agent: String,
        /// JSON.
        pub content: Secret,
    }
}

const OWN: &str = "WHERE server = $1 AND agent = $2";

impl SignInStore {
    pub async fn sign_ins(&self) -> Result<Vec<SignIn>> {
        self.db.all(sql!(SignIn::select("ORDER BY server, agent"))).await
    }

    pub async fn sign_in(&self, server: &str, agent: &str) -> Result<Option<SignIn>> {
        self.db.first(sql!(SignIn::select(OWN), server, agent)).await
    }

    /// Takes the place of an earlier sign-in, also of one in the middle of a refresh, and meets the need for one.
    pub async fn put_sign_in(&self, server: &str, agent: &str, content: &Secret) -> Result<()> {
        let put = "INSERT INTO sign_ins VALUES ($1, $2, $3, (SELECT value FROM generation), 0)
            ON CONFLICT (server, agent)
            DO UPDATE SET content = excluded.content, version = excluded.version, claimed_until = 0";
        let met = format!("DELETE FROM sign_in_needs {OWN}");
        self.db.change(vec![sql!(put, server, agent, content), sql!(met, server, agent)]).await.map(drop)
    }

    /// Signs out: forgets the tokens, what is under way and what was asked for. Returns what held the tokens.
    pub async fn delete_sign_in(&self, server: &str, agent: &str) -> Result<Option<SignIn>> {
        let mut tx = self.db.begin_change().await?;
        let deleted = tx.first(sql!(SignIn::select(OWN), server, agent)).await?;
        for table in TABLES {
            tx.run(sql!(format!("DELETE FROM {table} {OWN}"), server, agent)).await?;
        }
        tx.commit().await?;
        Ok(deleted)
    }

    /// Of all who want to refresh this version, one gets `true`, until `until` or [`Self::release_refresh`].
    /// It is a claim and no lock, since no transaction may wait for an authorization server.
    pub async fn claim_refresh(&self, version: i64, now: i64, until: i64) -> Result<bool> {
        let claim = "UPDATE sign_ins SET claimed_until = $3 WHERE version = $1 AND claimed_until <= $2";
        self.db.write(sql!(claim, version, now, until)).await
    }

    /// Gives up the claim that runs until `until`, and no later one.
    pub async fn release_refresh(&self, version: i64, until: i64) -> Result<()> {
        let release = "UPDATE sign_ins SET claimed_until = 0 WHERE version = $1 AND claimed_until = $2";
        self.db.write(sql!(release, version, until)).await.map(drop)
    }

    /// Saves the outcome of a refresh, unless this version has been replaced or deleted meanwhile.
    pub async fn finish_refresh(&self, version: i64, content: &Secret) -> Result<bool> {
        let save = "UPDATE sign_ins SET content = $2, version = (SELECT value FROM generation), claimed_until = 0
            WHERE version = $1";
        self.db.change(vec![sql!(save, version, content)]).await
    }

    /// Also deletes those that have run out of time.
    pub async fn begin_sign_in(&self, pending: &PendingSignIn, now: i64) -> Result<()> {
        let mut tx = self.db.begin().await?;
        tx.run(sql!("DELETE FROM pending_sign_ins WHERE expires_at <= $1", now)).await?;
        tx.run(pending.insert()).await?;
        tx.commit().await
    }

    /// Of all who ask for one in time, one gets it.
    pub async fn take_pending_sign_in(&self, state_hash: &Digest, now: i64) -> Result<Option<PendingSignIn>> {
        // Anyone may ask, so a wrong guess costs no write.
        let live = PendingSignIn::select("WHERE state_hash = $1 AND expires_at > $2");
        let Some(pending) = self.db.first(sql!(live, state_hash, now)).await? else { return Ok(None) };
        let is_taken = self.db.write(sql!("DELETE FROM pending_sign_ins WHERE state_hash = $1", state_hash)).await?;
        Ok(is_taken.then_some(pending))
    }

    pub async fn sign_in_needs(&self) -> Result<Vec<SignInNeed>> {
        self.db.all(sql!(SignInNeed::select(""))).await
    }

    pub async fn sign_in_need(&self, server: &str, agent: &str) -> Result<Option<SignInNeed>> {
        self.db.first(sql!(SignInNeed::select(OWN), server, agent)).await
    }

    pub async fn put_sign_in_need(&self, need: &SignInNeed) -> Result<()> {
        self.db.write(need.upsert("server, agent")).await.map(drop)
    }
}
