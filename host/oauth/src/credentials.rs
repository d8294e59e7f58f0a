//! This replica's copy of one server's sign-ins, as its links use them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use http::HeaderValue;
use mews_secrets::Changing;
use mews_store::SignIn;
use mews_upstream::{Credential, Owner, Unusable, Upstream};
use parking_lot::{Mutex, RwLock};

use crate::grant::{Grant, MIN_SECRET_LENGTH, Tokens};
use crate::refresh::Setback;
use crate::sign_ins::SignIns;
use crate::stored::{EVERY_AGENT, decoded};
use crate::web::Web;

pub struct Credentials {
    pub(crate) sign_ins: Arc<SignIns>,
    /// Starts afresh wherever someone signs in or out.
    pub upstream: OnceLock<Weak<Upstream>>,
    pub server: Arc<str>,
    pub web: Web,
    pub secrets: Arc<Changing>,
    /// By agent.
    held: RwLock<BTreeMap<String, Arc<Held>>>,
    /// Each agent's last access token but one, which may still be valid, or be in a reply that is on its way.
    retired: Mutex<BTreeMap<String, String>>,
    /// Held by whoever signs in with the client's own secret.
    pub(crate) signing_in: tokio::sync::Mutex<()>,
}

/// One version of a sign-in that has tokens.
pub struct Held {
    pub agent: String,
    pub version: i64,
    pub grant: Grant,
    pub tokens: Tokens,
    pub authorization: HeaderValue,
    /// Held by whoever refreshes it here.
    pub refreshing: Arc<tokio::sync::Mutex<Option<Setback>>>,
}

impl Credentials {
    pub(crate) fn new(sign_ins: Arc<SignIns>, server: Arc<str>, web: Web) -> Self {
        let (upstream, secrets, held, retired, signing_in) = Default::default();
        Self { sign_ins, upstream, server, web, secrets, held, retired, signing_in }
    }

    /// The sign-ins among `rows` that are for this server as it is now configured.
    pub fn grants<'a>(&'a self, rows: &'a [SignIn]) -> impl Iterator<Item = (&'a SignIn, Grant)> {
        let is_own =
            |row: &&SignIn| *row.server == *self.server && (row.agent != EVERY_AGENT) == self.web.oauth.per_agent;
        let grants = rows.iter().filter(is_own).filter_map(|row| Some((row, decoded::<Grant>(&row.content)?)));
        let oauth = &self.web.oauth;
        let is_as_configured = move |grant: &Grant| match oauth.needs_no_person() {
            // Nobody has to be asked for a new one.
            true => {
                grant.needs_no_person
                    && oauth.client_id.as_ref() == Some(&grant.client.id)
                    && oauth.scopes.iter().all(|scope| grant.asked_scopes.contains(scope))
            }
            false => !grant.needs_no_person,
        };
        grants.filter(move |(_, grant)| grant.url == self.web.server.as_str() && is_as_configured(grant))
    }

    /// Takes over what the database holds.
    pub(crate) fn follow(&self, rows: &[SignIn]) {
        let changed = self.adopt(rows);
        let Some(upstream) = self.upstream.get().and_then(Weak::upgrade) else { return };
        changed.iter().for_each(|agent| upstream.reconnect(Some(agent.as_str()).filter(|agent| *agent != EVERY_AGENT)));
    }

    /// Returns the agents whose sign-in is another than before.
    fn adopt(&self, rows: &[SignIn]) -> BTreeSet<String> {
        let old = self.held.read().clone();
        let hold = |(row, grant): (&SignIn, Grant)| {
            let same = old.get(&row.agent).filter(|held| held.version == row.version).cloned();
            Some((row.agent.clone(), same.or_else(|| Held::new(row, grant).map(Arc::new))?))
        };
        let new: BTreeMap<_, _> = self.grants(rows).filter_map(hold).collect();
        if old.values().map(|held| held.version).eq(new.values().map(|held| held.version)) {
            return BTreeSet::new();
        }

        let mut retired = self.retired.lock();
        let replaced = old.values().filter(|held| new.get(&held.agent).is_none_or(|next| next.version != held.version));
        retired.extend(replaced.map(|held| (held.agent.clone(), held.tokens.access.clone())));
        let current = new.values().flat_map(|held| held.grant.secrets());
        self.secrets.set(current.chain(retired.values().filter(|token| token.len() >= MIN_SECRET_LENGTH).cloned()));

        let id = |held: &Arc<Held>| held.grant.id.clone();
        let agents = old.keys().chain(new.keys());
        let changed = agents.filter(|agent| old.get(*agent).map(id) != new.get(*agent).map(id)).cloned().collect();
        *self.held.write() = new;
        changed
    }

    /// Whose sign-in an instance needs.
    pub fn agent_of<'a>(&self, owner: &'a Owner) -> &'a str {
        owner.agent.as_deref().filter(|_| self.web.oauth.per_agent).unwrap_or(EVERY_AGENT)
    }

    pub fn held(&self, agent: &str) -> Option<Arc<Held>> {
        self.held.read().get(agent).cloned()
    }

    pub fn credential(self: &Arc<Self>, owner: &Owner) -> Option<Arc<dyn Credential>> {
        let held = match self.agent_of(owner) {
            // Where agents sign in for themselves, this instance serves no call: it lists the server for operators.
            EVERY_AGENT => self.held.read().values().next().cloned(),
            agent => self.held(agent),
        }?;
        Some(Arc::new(Bearer { credentials: self.clone(), agent: held.agent.clone(), id: held.grant.id.clone() }))
    }
}

impl Held {
    fn new(row: &SignIn, grant: Grant) -> Option<Self> {
        let tokens = grant.tokens.clone()?;
        let (agent, authorization) = (row.agent.clone(), tokens.authorization()?);
        Some(Self { agent, version: row.version, grant, tokens, authorization, refreshing: Arc::default() })
    }
}

/// A link keeps to the sign-in that it began with: the next may be another person's.
struct Bearer {
    credentials: Arc<Credentials>,
    agent: String,
    id: String,
}

impl Bearer {
    fn held(&self) -> Result<Arc<Held>, Unusable> {
        self.credentials.held(&self.agent).filter(|held| held.grant.id == self.id).ok_or(Unusable::Ended)
    }
}

impl Credential for Bearer {
    fn authorization<'a>(&'a self, refused: Option<&'a HeaderValue>) -> BoxFuture<'a, Result<HeaderValue, Unusable>> {
        Box::pin(async move {
            let (held, clock) = (self.held()?, &self.credentials.sign_ins.clock);
            let was_refused = refused == Some(&held.authorization);
            if !held.wants_refresh(was_refused, clock.now()) {
                return Ok(held.authorization.clone());
            }
            match Box::pin(self.credentials.refresh(&held, was_refused)).await {
                Err(cause) if was_refused || held.tokens.has_expired(clock.now()) => {
                    Err(Unusable::ForNow(format!("the token could not be refreshed: {cause}")))
                }
                _ => Ok(self.held()?.authorization.clone()),
            }
        })
    }
}
