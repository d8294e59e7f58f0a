//! What one tool is to one caller: who runs it, and whether it is listed, asks, or is refused.

use std::sync::Arc;

use mews_callers::TurnScope;
use mews_config::{Config, Permission, ToolName};
use mews_plugins::{Exemptions, ServerFacts};
use mews_store::Digest;
use mews_wire::{Era, Object};

use crate::accepted::Accepted;
use crate::adapt;
use crate::agent::Agent;
use crate::built_in::{self, Family};
use crate::offer::{Offer, RETURN_DIRECTLY, Tool};
use crate::server::BUILT_IN;
use crate::visibility::Visibility;

/// What every caller's routes depend on.
pub struct Basis<'a> {
    pub config: &'a Config,
    pub accepted: &'a Accepted,
    pub visibility: &'a Visibility,
    pub has_media: bool,
}

pub struct Route {
    pub provider: Provider,
    pub tool: Arc<Tool>,
    pub access: Access,
    pub permission: Permission,
    /// Its definition is not the one that was accepted.
    pub changed: bool,
    /// Its result is the final answer of a turn.
    pub terminal: bool,
    pub exemptions: Exemptions,
}

pub enum Provider {
    Server(Arc<Offer>),
    BuiltIn(Family),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Listed,
    OutOfScope,
    Never,
    ScreenedOut,
}

impl Route {
    pub fn new(agent: &Agent, turn: Option<TurnScope>, provider: Provider, tool: Arc<Tool>, basis: &Basis<'_>) -> Self {
        let (permission, changed, is_screened_out) = match &provider {
            Provider::Server(offer) => (
                match offer.server.resolved.permission {
                    Permission::Ask if offer.server.resolved.allow_reads && tool.read_only => Permission::Always,
                    permission => permission,
                },
                basis.accepted.has_changed(offer, &tool),
                basis.accepted.is_screened_out(offer, &tool),
            ),
            Provider::BuiltIn(_) => (built_in::default_permission(&tool), false, false),
        };
        let mut route = Self {
            provider,
            tool,
            access: Access::Listed,
            permission,
            changed,
            terminal: false,
            exemptions: Exemptions::default(),
        };
        let final_answers = &basis.config.agent.tool_return_directly;
        route.terminal =
            route.tool.marked_terminal || final_answers.iter().any(|pattern| pattern.matches(route.named()));
        route.permission = agent.permission(route.server_name(), route.named()).unwrap_or(permission);
        // `mews connect` allows a client's agent whole servers, and that must not disarm a server's own switch.
        if permission == Permission::Never && agent.config.client.is_some() {
            route.permission = route.grant(agent).map_or(Permission::Never, |_| route.permission);
        }
        let in_list = route.family() == Some(Family::Search) || agent.config.may_use(route.named());
        route.access = match route.permission {
            _ if !turn.map_or(in_list, |turn| agent.has_in_turn(turn, &route.tool.id, in_list)) => Access::OutOfScope,
            Permission::Never => Access::Never,
            _ if is_screened_out => Access::ScreenedOut,
            Permission::Always | Permission::Ask => Access::Listed,
        };
        route
    }

    pub fn offer(&self) -> Option<&Arc<Offer>> {
        match &self.provider {
            Provider::Server(offer) => Some(offer),
            Provider::BuiltIn(_) => None,
        }
    }

    pub fn family(&self) -> Option<Family> {
        match self.provider {
            Provider::Server(_) => None,
            Provider::BuiltIn(family) => Some(family),
        }
    }

    pub fn server_name(&self) -> &Arc<str> {
        self.offer().map_or_else(|| &BUILT_IN.0, |offer| &offer.server.name)
    }

    pub fn server_facts(&self) -> &Arc<ServerFacts> {
        self.offer().map_or_else(|| &BUILT_IN.1, |offer| &offer.server.facts)
    }

    pub fn named(&self) -> ToolName<'_> {
        ToolName { id: &self.tool.id, server: self.offer().map(|offer| &*offer.server.name), tool: &self.tool.name }
    }

    /// What an operator set for this tool, on top of the agent's configuration.
    pub fn grant(&self, agent: &Agent) -> Option<Permission> {
        agent.grant(self.server_name(), &self.tool.name)
    }

    /// What an approval is tied to.
    pub fn definition_digest(&self) -> Digest {
        self.offer().map_or(self.tool.digest, |offer| offer.definition_digest(&self.tool))
    }

    /// As a client of this era is shown it, still under its server's name.
    pub fn definition(&self, era: Era) -> Object {
        let own = &self.tool.definition;
        let for_legacy = era == Era::Legacy && self.offer().is_some_and(|offer| offer.listing.era() == Era::Modern);
        let definition = for_legacy.then(|| adapt::legacy_tool(own)).flatten().unwrap_or_else(|| own.clone());
        if self.terminal { definition.with_meta(&[(RETURN_DIRECTLY, Some("true"))]) } else { definition }
    }
}
