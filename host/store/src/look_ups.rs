//! The budgets of look-ups in memory. They hold across restarts and replicas.

use crate::Result;
use crate::db::sql;
use crate::tables::TurnStore;

impl TurnStore {
    /// Takes one of a turn's `budget` look-ups, unless none is left.
    pub async fn spend_turn_look_up(&self, turn: &str, budget: i64) -> Result<bool> {
        let spend = "UPDATE turns SET look_ups = look_ups + 1 WHERE id = $1 AND look_ups < $2";
        self.db.begin_behind().await?.commit_after(sql!(spend, turn, budget)).await
    }

    /// Takes one of the `budget` look-ups that an agent has in any `window`, or says when the next is free.
    pub async fn spend_agent_look_up(
        &self,
        agent: &str,
        budget: i64,
        window: i64,
        now: i64,
    ) -> Result<Result<(), i64>> {
        let mut tx = self.db.begin_behind().await?;
        tx.lock(&format!("look-ups of {agent}")).await?;
        tx.run(sql!("DELETE FROM look_ups WHERE agent = $1 AND at <= $2", agent, now.saturating_sub(window))).await?;
        let oldest_counted = "SELECT at FROM look_ups WHERE agent = $1 ORDER BY at DESC LIMIT 1 OFFSET $2";
        if let Some(at) = tx.first::<i64>(sql!(oldest_counted, agent, budget - 1)).await? {
            return Ok(Err(at.saturating_add(window)));
        }
        tx.run(sql!("INSERT INTO look_ups VALUES ($1, $2)", agent, now)).await?;
        tx.commit().await.map(Ok)
    }
}
