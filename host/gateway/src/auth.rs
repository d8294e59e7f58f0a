//! Who a credential belongs to.

use std::net::IpAddr;
use std::sync::Arc;

use mews_callers::{Identity, Operator};
use mews_contract::Result;
use mews_routing::Current;
use mews_secrets::Tokens;
use mews_store::hash_token;
use subtle::ConstantTimeEq;

use crate::turns::Turns;

pub struct Authenticator {
    pub(crate) snapshot: Arc<Current>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) admin_token: String,
    pub(crate) turns: Arc<Turns>,
}

impl Authenticator {
    pub fn operator(&self, token: &str) -> Option<Operator> {
        let matches = hash_token(token).ct_eq(&hash_token(&self.admin_token));
        bool::from(matches).then(|| Operator { name: "admin".into() })
    }

    pub fn agent_identity(&self, token: &str) -> Option<Identity> {
        let hash = hash_token(token);
        let agent = self.snapshot.load().tokens.get(&hash)?.clone();
        self.tokens.learn_hashed(token, &hash);
        Some(Identity::of_token(agent, hash))
    }

    /// `hops` are the peer and every address that a proxy reported, `None` for one that is not an address.
    pub async fn turn_identity(&self, secret: &str, hops: &[Option<IpAddr>]) -> Result<Option<Identity>> {
        let snapshot = self.snapshot.load_full();
        let is_near = |address: IpAddr| {
            address.is_loopback()
                || snapshot.config.security.bridge_networks.iter().any(|network| network.contains(&address))
        };
        if !hops.iter().all(|hop| hop.is_some_and(|address| is_near(address.to_canonical()))) {
            return Ok(None);
        }
        let identity = self.turns.use_turn(secret).await?.map(Identity::of_turn);
        Ok(identity.filter(|identity| snapshot.agent_of(identity).is_some()))
    }

    /// Lets an operator call as `agent`, on the usual path.
    pub fn act_as(&self, operator: &Operator, agent: &str) -> Result<Identity> {
        let agent = self.snapshot.load().enabled_agent(agent)?.name.clone();
        Ok(Identity::of_operator(agent, operator))
    }
}
