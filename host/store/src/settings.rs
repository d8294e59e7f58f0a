//! The generation of the stored configuration, and small named settings.

use crate::db::{Db, Sql, Tx, sql};
use crate::{Error, Result, Secret, Store};

/// Gives the setting `$1` the value `$2`, a [`Secret`].
pub(crate) const PUT_SETTING: &str =
    "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";

impl Tx<'_> {
    pub(crate) async fn bump_generation(&mut self) -> Result<()> {
        self.run(sql!("UPDATE generation SET value = value + 1")).await?;
        self.hint().await
    }
}

impl Db {
    /// Begins a change of configuration. The generation's row lock puts such changes in one order.
    pub(crate) async fn begin_change(&self) -> Result<Tx<'_>> {
        let mut tx = self.begin_reserved().await?;
        tx.bump_generation().await?;
        Ok(tx)
    }

    /// Commits the statements as one change, unless none of them touches a row.
    pub(crate) async fn change(&self, statements: Vec<Sql<'_>>) -> Result<bool> {
        let mut tx = self.begin_change().await?;
        let mut changed = false;
        for statement in statements {
            changed |= tx.run(statement).await?;
        }
        if changed {
            tx.commit().await?;
        }
        Ok(changed)
    }
}

impl Store {
    /// Rises with each change to servers, agents, permission grants, pins, screenings, plugins or settings.
    /// Read it before loading those, so that a change in between is noticed at the next look.
    pub async fn generation(&self) -> Result<i64> {
        self.db.first(sql!("SELECT value FROM generation")).await?.ok_or(Error::Damaged("generation"))
    }

    pub async fn setting(&self, name: &str) -> Result<Option<String>> {
        let value = self.db.first::<Secret>(sql!("SELECT value FROM settings WHERE name = $1", name)).await?;
        Ok(value.map(|value| value.0))
    }

    /// The value is stored sealed.
    pub async fn set_setting(&self, name: &str, value: &str) -> Result<()> {
        self.db.change(vec![sql!(PUT_SETTING, name, Secret::from(value))]).await.map(drop)
    }

    /// Sets a setting that has no value yet. Of racing callers, one gets `true`.
    pub async fn claim_setting(&self, name: &str, value: &str) -> Result<bool> {
        let claim = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        self.db.change(vec![sql!(claim, name, Secret::from(value))]).await
    }

    pub async fn delete_setting(&self, name: &str) -> Result<bool> {
        self.db.change(vec![sql!("DELETE FROM settings WHERE name = $1", name)]).await
    }
}
