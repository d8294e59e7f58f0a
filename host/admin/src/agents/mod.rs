//! Agents, their tokens and their permissions.

pub mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;

use mews_callers::Operator;
use mews_config::{AgentConfig, Permission};
use mews_contract::{AgentInfo, AgentTool, Error, ErrorKind, JsonObject, Result};
use mews_gateway::{Authenticator, Reconciler, Turns, Views};
use mews_routing::built_in::Family;
use mews_routing::{Access, Agent, Current, Route};
use mews_runtime::Clock;
use mews_secrets::Tokens;
use mews_store::{AgentRecord, PermissionGrant, Sealer, Store, hash_token, new_token};
use serde_json::json;

use crate::agents::tools::tokens_of;
use crate::changes::{Redacted, difference};
use crate::edits::{Editing, Edits};
use crate::etag::{IfMatch, etag};
use crate::input::{declared_in_file, name_taken, take_name};
use crate::references::References;
use crate::sign_ins::SignInFlows;

pub const TOKEN_PREFIX: &str = "mews_agent";
const MIN_TOKEN_LENGTH: usize = 16;
const OUTPUT_ONLY: [&str; 4] = ["id", "etag", "enabled", "readOnly"];

/// By server, and by the server's name for the tool.
fn sorted_grants(agent: &Agent) -> BTreeMap<&String, BTreeMap<&String, &Permission>> {
    agent.grants.iter().map(|(server, tools)| (server, tools.iter().collect())).collect()
}

fn agent_etag(agent: &Agent, sealer: &Sealer) -> String {
    etag(sealer, &json!(["agent", agent.name, agent.config, agent.token_hash.is_some(), sorted_grants(agent)]))
}

fn redacted_agent(agent: &Agent) -> Option<Redacted> {
    let token = agent.token_hash.map(hex::encode);
    Some(Redacted::agent(&AgentConfig { token, ..agent.config.clone() }).with("grants", json!(sorted_grants(agent))))
}

fn agent_info(agent: &Agent, sealer: &Sealer) -> AgentInfo {
    AgentInfo {
        id: agent.name.to_string(),
        etag: agent_etag(agent, sealer),
        name: agent.name.to_string(),
        client: agent.config.client.clone(),
        attended: agent.config.attended,
        mask: agent.config.mask,
        tool_mode: agent.config.tool_mode,
        tools: agent.config.tools.iter().map(ToString::to_string).collect(),
        permissions: agent
            .config
            .permissions
            .iter()
            .map(|(pattern, permission)| (pattern.to_string(), *permission))
            .collect(),
        limits: agent.config.limits,
        enabled: agent.token_hash.is_some(),
        read_only: agent.in_config_file,
    }
}

pub fn agent_tool(agent: &Agent, route: &Route, sealer: &Sealer) -> AgentTool {
    let state = json!(["permission", agent.name, route.server_name(), route.tool.name, route.permission]);
    AgentTool {
        id: route.tool.id.to_string(),
        etag: etag(sealer, &state),
        server: route.server_name().to_string(),
        name: route.tool.name.to_string(),
        description: route.tool.definition.string("description").map(String::from),
        permission: route.permission,
        in_scope: route.access != Access::OutOfScope,
        turns_only: route.access != Access::OutOfScope
            && match route.family() {
                Some(Family::Files) => true,
                Some(Family::Search) => false,
                _ => !agent.config.may_use(route.named()),
            },
        listed: route.access == Access::Listed,
        fixed: agent.config.permission_for(route.named()) == Some(Permission::Never),
        changed: route.changed,
        tokens: tokens_of(route),
    }
}

pub struct Agents {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) views: Arc<Views>,
    pub(crate) turns: Arc<Turns>,
    pub(crate) auth: Arc<Authenticator>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) references: Arc<References>,
    pub(crate) sign_in_flows: Arc<SignInFlows>,
}

impl Agents {
    pub fn agents(&self) -> Vec<AgentInfo> {
        self.snapshot.load().agents.values().map(|agent| agent_info(agent, self.store.sealer())).collect()
    }

    pub fn agent(&self, name: &str) -> Result<AgentInfo> {
        Ok(agent_info(self.snapshot.load().agent(name)?, self.store.sealer()))
    }

    /// Returns its token too, which cannot be read again.
    pub async fn add_agent(&self, operator: &Operator, input: JsonObject) -> Result<(AgentInfo, String)> {
        self.add_agent_within(&self.edits.begin_edit().await?, operator, input).await
    }

    pub async fn add_agent_within(
        &self,
        editing: &Editing<'_>,
        operator: &Operator,
        mut input: JsonObject,
    ) -> Result<(AgentInfo, String)> {
        let name = take_name(&mut input, &OUTPUT_ONLY)?.ok_or_else(|| Error::invalid("name: required"))?;
        let config = AgentConfig::from_json(&input).map_err(Error::invalid)?;
        if self.snapshot.load().agents.contains_key(&*name) {
            return Err(name_taken(&name));
        }
        let token = self.usable_token(config.token())?;
        self.references.disinherit(editing, operator, &name).await?;
        self.store_agent(&name, config, &token).await?;
        self.turns.forget_turns(|turn| *turn.agent == *name);
        self.agent_changed(operator, "agent.add", &name, None).await?;
        Ok((self.agent(&name)?, token))
    }

    /// On the first start with no agent, creates an attended one and returns its token.
    pub async fn add_default_agent(&self) -> Result<Option<String>> {
        if !self.snapshot.load().agents.is_empty() || !self.store.claim_setting("default-agent", "created").await? {
            return Ok(None);
        }
        let token = new_token(TOKEN_PREFIX);
        self.store_agent("default", AgentConfig { attended: true, ..AgentConfig::default() }, &token).await?;
        self.reconciler.reconcile().await?;
        Ok(Some(token))
    }

    async fn store_agent(&self, name: &str, config: AgentConfig, token: &str) -> Result<()> {
        let (config, now) = (json!(AgentConfig { token: None, ..config }).to_string(), self.clock.now());
        let record = AgentRecord {
            name: name.into(),
            token_hash: Some(hash_token(token)),
            config,
            created_at: now,
            updated_at: now,
        };
        Ok(self.store.insert_agent(&record).await?)
    }

    /// The token that was given, or a new one.
    fn usable_token(&self, given: Option<&str>) -> Result<String> {
        let Some(token) = given else { return Ok(new_token(TOKEN_PREFIX)) };
        if token.len() < MIN_TOKEN_LENGTH
            || self.auth.operator(token).is_some()
            || self.auth.agent_identity(token).is_some()
        {
            return Err(Error::new(ErrorKind::Invalid, "token_unusable").with("length", MIN_TOKEN_LENGTH));
        }
        self.tokens.learn(token);
        Ok(token.to_owned())
    }

    fn stored_agent(&self, name: &str) -> Result<Arc<Agent>> {
        Some(self.snapshot.load().agent(name)?.clone())
            .filter(|agent| !agent.in_config_file)
            .ok_or_else(|| declared_in_file(name))
    }

    /// Puts a change in effect, and records how the agent then differs from what it was.
    async fn agent_changed(&self, operator: &Operator, action: &str, name: &str, before: Option<&Agent>) -> Result<()> {
        let reconciled = self.reconciler.reconcile().await;
        let after = self.snapshot.load().agents.get(name).and_then(|agent| redacted_agent(agent));
        let detail = difference(before.and_then(redacted_agent), after).filter(|_| reconciled.is_ok());
        self.edits.record_change(operator, action, name, detail).await.and(reconciled)
    }

    pub async fn update_agent(
        &self,
        operator: &Operator,
        name: &str,
        input: JsonObject,
        if_match: &IfMatch,
    ) -> Result<AgentInfo> {
        let editing = self.edits.begin_edit().await?;
        if_match.check(&agent_etag(&*self.stored_agent(name)?, self.store.sealer()), name)?;
        self.update_agent_within(&editing, operator, name, input).await
    }

    pub async fn update_agent_within(
        &self,
        _: &Editing<'_>,
        operator: &Operator,
        name: &str,
        mut input: JsonObject,
    ) -> Result<AgentInfo> {
        let switches_off = input.get("enabled") == Some(&json!(false));
        if take_name(&mut input, &OUTPUT_ONLY)?.is_some_and(|given| given != name) {
            return Err(Error::invalid("name: an agent cannot be renamed"));
        }
        let agent = self.stored_agent(name)?;
        let config = agent.config.updated(&input).map_err(Error::invalid)?;
        let token = config.token().map(|token| self.usable_token(Some(token))).transpose()?;
        let changes_token = config.token.is_some() || switches_off;

        let (stored, now) = (json!(AgentConfig { token: None, ..config.clone() }), self.clock.now());
        self.store.set_agent_config(name, &stored.to_string(), now).await?;

        // An earlier grant must not outweigh the permission that is set now. A tool's own `never` yields only to an
        // entry that names that tool.
        let view = self.snapshot.load().widest_view(&agent);
        for route in view.routes() {
            let named = route.named();
            let is_named = || config.permissions.keys().any(|pattern| pattern.is_exact() && pattern.matches(named));
            if route.grant(&agent).is_some_and(|grant| grant != Permission::Never || is_named())
                && config.permission_for(named) != agent.config.permission_for(named)
            {
                self.store.approvals.delete_permission_grant(name, route.server_name(), &route.tool.name).await?;
            }
        }
        if changes_token {
            self.store.set_agent_token(name, token.as_deref().map(hash_token), now).await?;
        }
        self.agent_changed(operator, "agent.update", name, Some(&agent)).await?;
        self.agent(name)
    }

    pub async fn delete_agent(&self, operator: &Operator, name: &str, if_match: &IfMatch) -> Result<Vec<Error>> {
        let editing = self.edits.begin_edit().await?;
        let agent = self.stored_agent(name)?;
        if_match.check(&agent_etag(&agent, self.store.sealer()), name)?;
        let following = self.references.follow_agent(&editing, name).await?;
        let deletion = async {
            let _editing = editing;
            self.store.delete_agent(name, self.clock.now(), &following.rewrites).await?;
            let warnings = self.references.followed(operator, following).await;
            self.turns.forget_turns(|turn| *turn.agent == *name);
            self.agent_changed(operator, "agent.delete", name, Some(&agent)).await.and(warnings)
        };
        self.sign_in_flows.revoking(|sign_in| sign_in.agent == name, deletion).await
    }

    /// The old token is dead when this returns.
    pub async fn rotate_token(&self, operator: &Operator, name: &str, if_match: &IfMatch) -> Result<String> {
        let _editing = self.edits.begin_edit().await?;
        let (agent, token) = (self.stored_agent(name)?, new_token(TOKEN_PREFIX));
        if_match.check(&agent_etag(&agent, self.store.sealer()), name)?;
        self.store.set_agent_token(name, Some(hash_token(&token)), self.clock.now()).await?;
        self.agent_changed(operator, "agent.rotate", name, Some(&agent)).await?;
        Ok(token)
    }

    /// Sets the agent's permission for one tool on top of its configuration, or with `None` removes that.
    pub async fn set_permission(
        &self,
        operator: &Operator,
        name: &str,
        tool_id: &str,
        permission: Option<Permission>,
        if_match: &IfMatch,
    ) -> Result<AgentTool> {
        let (_editing, sealer) = (self.edits.begin_edit().await?, self.store.sealer());
        let not_found = || Error::not_found("tool_not_found", tool_id);
        let snapshot = self.snapshot.load_full();
        let agent = snapshot.agent(name)?;
        let view = snapshot.widest_view(agent);
        let route = view.tool(tool_id).ok_or_else(not_found)?;
        if_match.check(&agent_tool(agent, route, sealer).etag, tool_id)?;
        let (server, tool) = (&**route.server_name(), &route.tool);
        let granted = match permission {
            Some(Permission::Never) => Some(mews_store::Permission::Never),
            Some(_) if agent.config.permission_for(route.named()) == Some(Permission::Never) => {
                return Err(Error::new(ErrorKind::Conflict, "permission_fixed").with("name", name));
            }
            Some(Permission::Always) => Some(mews_store::Permission::Always),
            Some(Permission::Ask) => Some(mews_store::Permission::Ask),
            None => None,
        };
        match granted {
            Some(permission) => {
                let grant = PermissionGrant {
                    agent: name.into(),
                    server: server.into(),
                    tool: tool.name.to_string(),
                    permission,
                    granted_at: self.clock.now(),
                };
                self.store.approvals.put_permission_grants(&[grant]).await?;
            }
            None => drop(self.store.approvals.delete_permission_grant(name, server, &tool.name).await?),
        }
        let reconciled = self.reconciler.reconcile().await;
        let snapshot = self.snapshot.load_full();
        let now = reconciled.and_then(|()| {
            let agent = snapshot.agent(name)?;
            let view = snapshot.widest_view(agent);
            view.tool(tool_id).map(|route| agent_tool(agent, route, sealer)).ok_or_else(not_found)
        });
        let after = now.as_ref().map_or(permission, |tool| Some(tool.permission));
        let detail = json!({"tool": tool_id, "permission": permission,
            "before": {tool_id: route.permission}, "after": {tool_id: after}});
        self.edits.record_change(operator, "agent.permission", name, Some(detail)).await.and(now)
    }
}
