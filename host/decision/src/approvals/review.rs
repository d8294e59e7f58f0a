//! Closes the approvals and conversation grants that a change of configuration has overtaken.

use mews_config::{Permission, ToolName};
use mews_routing::{Access, BUILT_IN, Route, Snapshot, names};
use mews_store::{Approval, ApprovalStatus, Digest};

use crate::approvals::{Approvals, Details};

/// What the configuration now says of something that was asked about.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    /// It is gone, switched off, or no longer what it was.
    Void,
    /// Its permission is `always`, which an operator has or has not granted on top of the configuration.
    Free {
        granted: bool,
        /// Whether its definition is known to be an accepted one.
        accepted: bool,
    },
    Unchanged,
}

/// Where nothing is known for sure, the digest is still compared when the call comes back.
fn finding(snapshot: &Snapshot, agent: &str, server: &str, tool: Option<&str>, digest: &Digest) -> Finding {
    let mut servers = snapshot.entries.iter().map(|entry| &entry.declared.name).chain([&BUILT_IN.0]);
    let agent = snapshot.agents.get(agent).filter(|agent| !agent.disabled);
    let Some(agent) = agent.filter(|_| servers.any(|name| **name == *server)) else { return Finding::Void };
    let source = snapshot.source(server);
    let Some(tool) = tool else {
        let is_relaunched = source.is_some_and(|source| source.server.fingerprint != *digest);
        return if is_relaunched { Finding::Void } else { Finding::Unchanged };
    };

    let view = snapshot.widest_view(agent);
    let route = view.route_of(server, tool);
    let is_listed_for_all = source.is_some_and(|source| !source.varies && source.offer.is_some());
    if is_listed_for_all && route.map(Route::definition_digest) != Some(*digest) {
        return Finding::Void;
    }
    let permission = match route {
        Some(route) if route.access != Access::Listed => return Finding::Void,
        Some(route) => Some(route.permission),
        None => {
            let id = names::id(server, tool, source.is_none_or(|source| source.server.resolved.prefix));
            agent.permission(server, ToolName { id: &id, server: Some(server), tool })
        }
    };
    match permission {
        Some(Permission::Never) => Finding::Void,
        Some(Permission::Always) => Finding::Free {
            granted: agent.grant(server, tool).is_some(),
            accepted: route.is_some_and(|route| !route.changed),
        },
        Some(Permission::Ask) | None => Finding::Unchanged,
    }
}

fn finding_on(snapshot: &Snapshot, approval: &Approval) -> Finding {
    let is_call = Details::of(approval).is_ok_and(|details| details.method.is_none());
    let Approval { agent, server, tool, definition_digest, .. } = approval;
    finding(snapshot, agent, server, is_call.then_some(tool), definition_digest)
}

fn is_for_definition(approval: &Approval) -> bool {
    Details::of(approval).is_ok_and(|details| details.because.code == "definition_changed")
}

impl Approvals {
    pub async fn review_approvals(&self) -> mews_store::Result<()> {
        let agents = self.snapshot.load().agents.clone();
        let tag = |hash: Option<Digest>| self.store.sealer().tag("declared token", &hash.unwrap_or_default());
        let declared = agents.values().filter(|agent| agent.in_config_file);
        let tags: Vec<_> = declared.map(|agent| (&*agent.name, tag(agent.token_hash))).collect();
        self.store.approvals.note_declared_tokens(&tags).await?;

        let (open, grants) =
            (self.store.approvals.open_approvals().await?, self.store.approvals.wide_grants(self.clock.now()).await?);
        // After those, so that it is no older than the one that any of them was asked under.
        let snapshot = self.snapshot.load_full();
        let mut closed = Vec::new();
        for approval in open {
            closed.extend(match finding_on(&snapshot, &approval) {
                Finding::Void => self.store.approvals.lapse_approval(&approval.id).await?,
                // An approval that made a grant stays for its call, and ends with that grant.
                Finding::Free { granted: true, .. }
                    if approval.widenable && approval.status == ApprovalStatus::Approved =>
                {
                    None
                }
                Finding::Free { accepted, .. } if approval.widenable || accepted && is_for_definition(&approval) => {
                    self.store.approvals.release_approval(&approval.id).await?
                }
                Finding::Free { .. } | Finding::Unchanged => None,
            });
        }
        for grant in grants {
            let finding = finding(&snapshot, &grant.agent, &grant.server, Some(&grant.tool), &grant.definition_digest);
            if finding != Finding::Unchanged {
                self.store.approvals.withdraw_wide_grant(&grant).await?;
            }
        }
        self.announce_closed(&closed);
        // The store closes some approvals by itself, along with the change that voids them.
        self.decided.send_replace(());
        self.settle_runs().await
    }
}
