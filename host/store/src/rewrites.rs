//! What must change in the same transaction as the server or agent that it names.

use crate::{
    Result, Secret, Store,
    db::{Tx, sql},
};

/// New values, by name. Nothing is created.
#[derive(Default)]
pub struct Rewrites {
    /// Their configurations.
    pub agents: Vec<(String, String)>,
    /// Their settings.
    pub plugins: Vec<(String, Secret)>,
    pub settings: Vec<(String, Secret)>,
}

impl Tx<'_> {
    pub(crate) async fn rewrite(&mut self, rewrites: &Rewrites) -> Result<()> {
        for (name, config) in &rewrites.agents {
            self.run(sql!("UPDATE agents SET config = $2 WHERE name = $1", *name, *config)).await?;
        }
        for (name, settings) in &rewrites.plugins {
            self.run(sql!("UPDATE plugins SET settings = $2 WHERE name = $1", *name, *settings)).await?;
        }
        for (name, value) in &rewrites.settings {
            self.run(sql!("UPDATE settings SET value = $2 WHERE name = $1", *name, *value)).await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn rewrite(&self, rewrites: &Rewrites) -> Result<()> {
        let mut tx = self.db.begin_change().await?;
        tx.rewrite(rewrites).await?;
        tx.commit().await
    }

    /// Whether the record of changes knows of an earlier agent of this name.
    pub async fn has_deleted_agent(&self, name: &str) -> Result<bool> {
        let select = "SELECT id FROM changes WHERE action = 'agent.delete' AND subject = $1 LIMIT 1";
        Ok(self.db.first::<i64>(sql!(select, name)).await?.is_some())
    }

    /// The names and values of the settings whose names begin so.
    pub async fn settings_under(&self, prefix: &str) -> Result<Vec<(String, Secret)>> {
        self.db.all(sql!("SELECT name, value FROM settings WHERE substr(name, 1, length($1)) = $1", prefix)).await
    }
}
