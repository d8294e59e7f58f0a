//! Everything that an operator has allowed or forbidden on top of the configuration, in one list.

use mews_callers::Operator;
use mews_contract::{Error, GrantInfo, Result};
use mews_decision::Details;
use mews_routing::{BUILT_IN, Snapshot, names};
use mews_runtime::timestamp;
use mews_store::{Approval, ApprovalFilter, ApprovalStatus, Permission, PermissionGrant, WideGrant, digest_parts};
use serde_json::json;

use crate::approvals::ApprovalQueue;

enum Grant {
    Once(Box<Approval>),
    Conversation(WideGrant),
    Permission(PermissionGrant),
}

/// Also for a tool that is not on offer at the moment.
fn tool_id(snapshot: &Snapshot, agent: &str, server: &str, tool: &str) -> String {
    let routed = snapshot
        .agents
        .get(agent)
        .and_then(|agent| Some(snapshot.widest_view(agent).route_of(server, tool)?.tool.id.to_string()));
    let is_prefixed = || *server != *BUILT_IN.0 && snapshot.entry(server).map_or(true, |it| it.declared.config.prefix);
    routed.unwrap_or_else(|| names::id(server, tool, is_prefixed()))
}

impl Grant {
    fn info(&self, snapshot: &Snapshot) -> Result<GrantInfo> {
        let info = |kind, permission: Permission, [agent, server]: [&String; 2], tool, made_by: &str, at: i64| {
            let (permission, time) = (permission.as_str(), at.to_string());
            let id = digest_parts(&[kind, permission, agent, server, made_by, &time].map(str::as_bytes));
            GrantInfo {
                id: format!("grant_{}", hex::encode(&id[..10])),
                kind: kind.into(),
                permission: permission.into(),
                agent: agent.clone(),
                server: server.clone(),
                tool,
                within: None,
                approval_id: None,
                granted_at: timestamp(at),
                expires_at: None,
            }
        };
        Ok(match self {
            Self::Once(approval) => {
                let Approval { id, agent, server, decided_at, expires_at, .. } = &**approval;
                let (tool, at) = (Details::of(approval)?.tool_id.to_string(), decided_at.unwrap_or_default());
                GrantInfo {
                    approval_id: Some(id.clone()),
                    expires_at: Some(timestamp(*expires_at)),
                    ..info("once", Permission::Always, [agent, server], tool, id, at)
                }
            }
            Self::Conversation(WideGrant { agent, scope, server, tool, approval, granted_at, expires_at, .. }) => {
                let tool = tool_id(snapshot, agent, server, tool);
                GrantInfo {
                    within: Some(scope.clone()),
                    approval_id: Some(approval.clone()),
                    expires_at: Some(timestamp(*expires_at)),
                    ..info("conversation", Permission::Always, [agent, server], tool, approval, *granted_at)
                }
            }
            Self::Permission(PermissionGrant { agent, server, tool, permission, granted_at }) => info(
                "permission",
                *permission,
                [agent, server],
                tool_id(snapshot, agent, server, tool),
                tool,
                *granted_at,
            ),
        })
    }
}

impl ApprovalQueue {
    /// Newest first.
    pub async fn grants(&self, agent: Option<&str>) -> Result<Vec<GrantInfo>> {
        let all = self.all_grants().await?.into_iter().map(|(info, _)| info);
        let mut grants: Vec<_> = all.filter(|grant| agent.is_none_or(|agent| grant.agent == agent)).collect();
        grants.sort_by(|one, other| (other.granted_at, &one.id).cmp(&(one.granted_at, &other.id)));
        Ok(grants)
    }

    pub async fn withdraw_grant(&self, operator: &Operator, id: &str) -> Result<GrantInfo> {
        let not_found = || Error::not_found("grant_not_found", id);
        let (info, grant) =
            self.all_grants().await?.into_iter().find(|(info, _)| info.id == id).ok_or_else(not_found)?;
        let withdrawn = match grant {
            Grant::Once(approval) => {
                let lapsed = self.store.approvals.lapse_approval(&approval.id).await?;
                self.approvals.announce_closed(lapsed.as_slice());
                lapsed.is_some()
            }
            Grant::Conversation(grant) => self.store.approvals.withdraw_wide_grant(&grant).await?,
            Grant::Permission(grant) => self.store.approvals.withdraw_permission_grant(&grant).await?,
        };
        if !withdrawn {
            return Err(not_found());
        }
        self.edits.changed(operator, "grant.withdraw", &info.agent, Some(json!(info))).await?;
        Ok(info)
    }

    /// An approval that made a wider grant is listed as that, and ends with it.
    async fn all_grants(&self) -> Result<Vec<(GrantInfo, Grant)>> {
        self.approvals.expire_approvals().await?;
        let approved = ApprovalFilter { status: Some(ApprovalStatus::Approved), ..ApprovalFilter::default() };
        let mut unused = self.store.approvals.approvals(&approved, u32::MAX).await?;
        let (wide, permissions) = (
            self.store.approvals.wide_grants(self.clock.now()).await?,
            self.store.approvals.permission_grants().await?,
        );
        unused.retain(|approval| {
            let Approval { id, agent, server, tool, decided_at, .. } = approval;
            let made = |grant: &PermissionGrant| {
                (&grant.agent, &grant.server, &grant.tool, Some(grant.granted_at)) == (agent, server, tool, *decided_at)
            };
            wide.iter().all(|grant| grant.approval != *id) && !permissions.iter().any(made)
        });
        let snapshot = self.snapshot.load();
        let grants = unused.into_iter().map(|approval| Grant::Once(approval.into()));
        let grants = grants.chain(wide.into_iter().map(Grant::Conversation));
        let grants = grants.chain(permissions.into_iter().map(Grant::Permission));
        grants.map(|grant| Ok((grant.info(&snapshot)?, grant))).collect()
    }
}
