//! Who a credential belongs to.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use mews_config::{AgentConfig, Permission};
use mews_plugins::CallerFacts;
use mews_store::{Digest, hash_token};
use subtle::ConstantTimeEq;

use crate::Gateway;
use crate::snapshot::Snapshot;
use crate::turns::Turn;

#[derive(PartialEq)]
pub(crate) struct Agent {
    pub name: Arc<str>,
    /// Without its token.
    pub config: AgentConfig,
    pub facts: Arc<CallerFacts>,
    pub token_hash: Option<Digest>,
    /// Someone else has its token too, so it has none.
    pub shares_token: bool,
    /// It was given a token that is empty.
    pub disabled: bool,
    pub in_config_file: bool,
    /// What operators set on top of `config`, by server and by the server's name for the tool.
    pub grants: foldhash::HashMap<String, foldhash::HashMap<String, Permission>>,
}

impl Agent {
    /// With no token and no grants.
    pub fn new(name: &str, config: AgentConfig) -> Self {
        let facts = Arc::new(CallerFacts { agent: name.into(), attended: config.attended, ..CallerFacts::default() });
        Self {
            name: name.into(),
            config,
            facts,
            token_hash: None,
            shares_token: false,
            disabled: false,
            in_config_file: false,
            grants: Default::default(),
        }
    }

    /// An agent with no tools, under a name that no other can have.
    pub fn nobody() -> &'static Arc<Self> {
        static NOBODY: LazyLock<Arc<Agent>> = LazyLock::new(|| {
            let config = AgentConfig { tools: vec!["(none)".into()], ..AgentConfig::default() };
            Arc::new(Agent::new("(nobody)", config))
        });
        &NOBODY
    }
}

/// Proof that a request acts for an agent.
#[derive(Clone)]
pub struct Identity {
    pub(crate) agent: Arc<str>,
    credential: Credential,
}

#[derive(Clone)]
enum Credential {
    Token(Digest),
    Turn(Arc<Turn>),
    /// An operator trying a tool as this agent.
    Operator(Operator),
}

/// Proof that a request comes from an operator.
#[derive(Clone)]
pub struct Operator {
    /// Recorded with what the operator changes.
    pub(crate) name: Arc<str>,
}

impl Identity {
    pub(crate) fn of_turn(turn: Arc<Turn>) -> Self {
        Self { agent: turn.agent.clone(), credential: Credential::Turn(turn) }
    }

    pub(crate) fn turn(&self) -> Option<&Arc<Turn>> {
        match &self.credential {
            Credential::Turn(turn) => Some(turn),
            Credential::Token(_) | Credential::Operator(_) => None,
        }
    }

    pub fn is_turn(&self) -> bool {
        self.turn().is_some()
    }

    /// The person behind the agent, where one is known.
    pub(crate) fn person(&self) -> Option<&Arc<str>> {
        match &self.credential {
            Credential::Operator(operator) => Some(&operator.name),
            Credential::Token(_) | Credential::Turn(_) => None,
        }
    }

    /// Who owns this caller's sessions and parked calls: the agent, and its turn if it is in one.
    pub(crate) fn principal(&self) -> [&str; 2] {
        [&self.agent, self.turn().map_or("", |turn| &turn.id)]
    }
}

impl Snapshot {
    /// The caller's agent, for as long as the credential holds.
    pub(crate) fn agent_of(&self, identity: &Identity) -> Option<&Arc<Agent>> {
        let nobody = || Some(Agent::nobody()).filter(|nobody| nobody.name == identity.agent);
        self.agents.get(&identity.agent).or_else(nobody).filter(|agent| match &identity.credential {
            _ if agent.disabled => false,
            Credential::Token(hash) => agent.token_hash.as_ref() == Some(hash),
            Credential::Turn(turn) => !turn.ended.is_cancelled(),
            Credential::Operator(_) => true,
        })
    }
}

impl Gateway {
    pub fn operator(&self, token: &str) -> Option<Operator> {
        let matches = hash_token(token).ct_eq(&hash_token(&self.admin_token));
        bool::from(matches).then(|| Operator { name: "admin".into() })
    }

    pub fn agent_identity(&self, token: &str) -> Option<Identity> {
        let hash = hash_token(token);
        let agent = self.snapshot.load().tokens.get(&hash)?.clone();
        self.tokens.learn_hashed(token, &hash);
        Some(Identity { agent, credential: Credential::Token(hash) })
    }

    /// `hops` are the peer and every address that a proxy reported, `None` for one that is not an address.
    pub async fn turn_identity(&self, secret: &str, hops: &[Option<IpAddr>]) -> crate::Result<Option<Identity>> {
        let snapshot = self.snapshot.load_full();
        let is_near = |address: IpAddr| {
            address.is_loopback()
                || snapshot.config.security.bridge_networks.iter().any(|network| network.contains(&address))
        };
        if !hops.iter().all(|hop| hop.is_some_and(|address| is_near(address.to_canonical()))) {
            return Ok(None);
        }
        let identity = self.use_turn(secret).await?.map(Identity::of_turn);
        Ok(identity.filter(|identity| snapshot.agent_of(identity).is_some()))
    }

    /// Lets an operator call as `agent`, on the usual path.
    pub fn act_as(&self, operator: &Operator, agent: &str) -> crate::Result<Identity> {
        let agent = self.snapshot.load().enabled_agent(agent)?.name.clone();
        Ok(Identity { agent, credential: Credential::Operator(operator.clone()) })
    }
}
