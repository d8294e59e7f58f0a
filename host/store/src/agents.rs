//! The agents that are stored, and not declared in the config file.

use crate::{
    Digest, Result, Rewrites, Store, TurnOutcome,
    db::{Tx, sql},
    record::{Record, record},
};

record! {
    pub struct AgentRecord in "agents" {
        pub name: String,
        /// Without one the agent cannot sign in.
        pub token_hash: Option<Digest>,
        /// JSON.
        pub config: String,
        pub created_at: i64,
        pub updated_at: i64,
    }
}

impl Store {
    pub async fn agents(&self) -> Result<Vec<AgentRecord>> {
        self.db.all(sql!(AgentRecord::select("ORDER BY created_at, name"))).await
    }

    /// Fails with [`crate::Error::Exists`] if the name is taken. Inherits nothing from an agent that the config file
    /// once declared under that name.
    pub async fn insert_agent(&self, agent: &AgentRecord) -> Result<()> {
        let mut tx = self.db.begin_change().await?;
        tx.run(agent.insert()).await.map_err(|error| error.or_exists("agent", &agent.name))?;
        forget_and_commit(tx, &agent.name, agent.created_at).await
    }

    /// Apart from the token, so that an edit can never bring back one that was rotated meanwhile.
    pub async fn set_agent_config(&self, name: &str, config: &str, now: i64) -> Result<bool> {
        self.db
            .change(vec![sql!("UPDATE agents SET config = $2, updated_at = $3 WHERE name = $1", name, config, now)])
            .await
    }

    /// Also ends its conversation grants and open approvals, which were given to whoever held the old token.
    pub async fn set_agent_token(&self, name: &str, token_hash: Option<Digest>, now: i64) -> Result<bool> {
        let update = "UPDATE agents SET token_hash = $2, updated_at = $3 WHERE name = $1";
        let mut tx = self.db.begin_change().await?;
        if !tx.run(sql!(update, name, token_hash, now)).await? {
            return Ok(false);
        }
        tx.end_grants_of_agent(name).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Also removes its grants, ends its turns and lapses its approvals: a later agent of that name inherits nothing.
    pub async fn delete_agent(&self, name: &str, now: i64, rewrites: &Rewrites) -> Result<bool> {
        let mut tx = self.db.begin_change().await?;
        if !tx.run(sql!("DELETE FROM agents WHERE name = $1", name)).await? {
            return Ok(false);
        }
        tx.rewrite(rewrites).await?;
        forget_and_commit(tx, name, now).await?;
        Ok(true)
    }
}

async fn forget_and_commit(mut tx: Tx<'_>, name: &str, now: i64) -> Result<()> {
    tx.run(sql!("DELETE FROM permission_grants WHERE agent = $1", name)).await?;
    tx.end_grants_of_agent(name).await?;
    let ended = tx.end_turns(sql!("agent = $2", now, name), TurnOutcome::Abandoned).await?;
    for table in crate::sign_ins::TABLES {
        tx.run(sql!(format!("DELETE FROM {table} WHERE agent = $1"), name)).await?;
    }
    tx.run(sql!("UPDATE media_jobs SET agent = NULL WHERE agent = $1", name)).await?;
    tx.commit_ending(ended.into_iter().map(|turn| turn.id).collect()).await
}
