//! What operators allow beyond one call, and how that is taken back.

use crate::db::{Tx, sql};
use crate::record::{Record, record, words};
use crate::retention::DAY_MS;
use crate::tables::ApprovalStore;
use crate::{Approval, ApprovalStatus, Digest, Result};

const CONVERSATION_GRANT_MS: i64 = 30 * DAY_MS;
const SESSIONLESS_GRANT_MS: i64 = 3_600_000;
const NO_SESSION: &str = "no session";
const OF_TOOL: &str = "agent = $1 AND server = $2 AND tool = $3";

words! {
    pub enum Permission {
        Always = "always",
        Ask = "ask",
        Never = "never",
    }
}

record! {
    /// An agent's permission for one tool, on top of its configuration.
    pub struct PermissionGrant in "permission_grants" {
        pub agent: String,
        pub server: String,
        pub tool: String,
        pub permission: Permission,
        pub granted_at: i64,
    }
}

impl PermissionGrant {
    pub(crate) const KEY: &str = "agent, server, tool";
}

record! {
    /// An approval widened to every call of a tool, for a while.
    pub struct WideGrant in "wide_grants" {
        pub agent: String,
        /// `conversation`, `turn` or `session` with its id, or `no session`.
        pub scope: String,
        pub server: String,
        pub tool: String,
        pub definition_digest: Digest,
        pub approval: String,
        pub granted_at: i64,
        pub expires_at: i64,
    }
}

/// What "this conversation" means for a call.
fn scope_of(call: &Approval) -> String {
    let named = [("conversation", &call.conversation), ("turn", &call.turn), ("session", &call.session)];
    let scope = named.into_iter().find_map(|(kind, id)| Some(format!("{kind} {}", id.as_ref()?)));
    scope.unwrap_or_else(|| NO_SESSION.to_owned())
}

impl WideGrant {
    pub(crate) const KEY: &str = "agent, scope, server, tool";

    pub(crate) fn of(approval: &Approval, now: i64) -> Self {
        let (scope, Approval { agent, server, tool, definition_digest, id, .. }) =
            (scope_of(approval), approval.clone());
        let expires_at = now + if scope == NO_SESSION { SESSIONLESS_GRANT_MS } else { CONVERSATION_GRANT_MS };
        Self { agent, scope, server, tool, definition_digest, approval: id, granted_at: now, expires_at }
    }

    /// For a call of its agent and tool.
    pub(crate) fn covers(&self, call: &Approval) -> bool {
        call.widenable && self.definition_digest == call.definition_digest && self.scope == scope_of(call)
    }
}

impl ApprovalStore {
    pub async fn permission_grants(&self) -> Result<Vec<PermissionGrant>> {
        self.db.all(sql!(PermissionGrant::select(""))).await
    }

    /// Also ends the tools' conversation grants and unused approvals.
    pub async fn put_permission_grants(&self, grants: &[PermissionGrant]) -> Result<()> {
        let mut tx = self.db.begin_change().await?;
        for grant in grants {
            tx.run(grant.upsert(PermissionGrant::KEY)).await?;
            tx.end_grants_of_tool(&grant.agent, &grant.server, &grant.tool).await?;
        }
        tx.commit().await
    }

    /// Also ends the tool's conversation grants and unused approvals, whether or not it had a permission.
    pub async fn delete_permission_grant(&self, agent: &str, server: &str, tool: &str) -> Result<bool> {
        let mut tx = self.db.begin_change().await?;
        let deleted =
            tx.run(sql!(format!("DELETE FROM permission_grants WHERE {OF_TOOL}"), agent, server, tool)).await?;
        tx.end_grants_of_tool(agent, server, tool).await?;
        tx.commit().await?;
        Ok(deleted)
    }

    /// As [`Self::delete_permission_grant`], unless another permission has taken this one's place.
    pub async fn withdraw_permission_grant(&self, grant: &PermissionGrant) -> Result<bool> {
        let PermissionGrant { agent, server, tool, permission, granted_at } = grant;
        let delete = format!("DELETE FROM permission_grants WHERE {OF_TOOL} AND permission = $4 AND granted_at = $5");
        let mut tx = self.db.begin_change().await?;
        if !tx.run(sql!(delete, agent, server, tool, permission, granted_at)).await? {
            return Ok(false);
        }
        tx.end_grants_of_tool(agent, server, tool).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Those that have not expired.
    pub async fn wide_grants(&self, now: i64) -> Result<Vec<WideGrant>> {
        self.db.all(sql!(WideGrant::select("WHERE expires_at > $1"), now)).await
    }

    /// The approval that made it lapses too, unless its call has taken it.
    pub async fn withdraw_wide_grant(&self, grant: &WideGrant) -> Result<bool> {
        let mut tx = self.db.begin_reserved().await?;
        tx.lock_approvals(&grant.agent).await?;
        let delete = "DELETE FROM wide_grants WHERE agent = $1 AND approval = $2";
        let deleted = tx.run(sql!(delete, grant.agent, grant.approval)).await?;
        tx.lapse_approvals("id", &grant.approval).await?;
        tx.commit().await?;
        Ok(deleted)
    }

    /// Takes note of the tokens that the config file gives its agents. An agent whose token is not the one last noted
    /// loses what [`crate::Store::set_agent_token`] takes away.
    pub async fn note_declared_tokens(&self, tags: &[(&str, Digest)]) -> Result<()> {
        let noted: Vec<(String, Digest)> = self.db.all(sql!("SELECT agent, tag FROM declared_tokens")).await?;
        let noted: std::collections::HashMap<_, _> = noted.into_iter().collect();
        for (agent, tag) in tags.iter().filter(|(agent, tag)| noted.get(*agent) != Some(tag)) {
            let mut tx = self.db.begin_reserved().await?;
            tx.lock_approvals(agent).await?;
            if tx.run(sql!("UPDATE declared_tokens SET tag = $2 WHERE agent = $1 AND tag <> $2", agent, tag)).await? {
                tx.end_grants_of_agent(agent).await?;
            }
            tx.run(sql!("INSERT INTO declared_tokens VALUES ($1, $2) ON CONFLICT DO NOTHING", agent, tag)).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub(crate) async fn grant_covering(&mut self, call: &Approval) -> Result<Option<WideGrant>> {
        let (select, scope) = (format!("WHERE {OF_TOOL} AND scope = $4 AND expires_at > $5"), scope_of(call));
        let select = sql!(WideGrant::select(&select), call.agent, call.server, call.tool, scope, call.created_at);
        Ok(self.first::<WideGrant>(select).await?.filter(|grant| grant.covers(call)))
    }

    async fn end_grants_of_tool(&mut self, agent: &str, server: &str, tool: &str) -> Result<()> {
        self.lock_approvals(agent).await?;
        self.run(sql!(format!("DELETE FROM wide_grants WHERE {OF_TOOL}"), agent, server, tool)).await?;
        let unused = format!("status = 'approved' AND {OF_TOOL}");
        self.shift(ApprovalStatus::Lapsed, sql!(unused, agent, server, tool)).await.map(drop)
    }

    /// Its conversation grants and open approvals. Its permissions stay.
    pub(crate) async fn end_grants_of_agent(&mut self, agent: &str) -> Result<()> {
        self.lock_approvals(agent).await?;
        self.run(sql!("DELETE FROM wide_grants WHERE agent = $1", agent)).await?;
        self.lapse_approvals("agent", agent).await
    }
}
