//! What a server has asked for. It is stored, since any replica may be the one to start the sign-in.

use mews_contract::Result;
use mews_store::SignInNeed;
use mews_upstream::{Challenge, Owner, Remedy};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};

use crate::credentials::Credentials;
use crate::stored::{EVERY_AGENT, decoded, encoded};

const MAX_CHALLENGE_BYTES: usize = 4096;
const MAX_SCOPES: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Need {
    url: String,
    /// The latest `WWW-Authenticate`.
    pub challenge: Option<String>,
    /// What refused calls lacked.
    pub scopes: Vec<String>,
    /// Why the latest attempt to sign in failed.
    pub failure: Option<String>,
}

impl Credentials {
    /// The need in `row`, if it is this server's as it is now configured.
    pub fn need_in(&self, row: &SignInNeed) -> Option<Need> {
        let is_own = *row.server == *self.server;
        is_own.then(|| decoded::<Need>(&row.content))?.filter(|need| need.url == self.web.server.as_str())
    }

    pub async fn need(&self, agent: &str) -> Result<Option<Need>> {
        Ok(self.sign_ins.store.sign_ins.sign_in_need(&self.server, agent).await?.and_then(|row| self.need_in(&row)))
    }

    /// Returns whether that changed it.
    pub async fn edit_need(&self, agent: &str, edit: impl FnOnce(&mut Need)) -> Result<bool> {
        let before = self.need(agent).await?;
        let mut need = Need { url: self.web.server.to_string(), ..before.clone().unwrap_or_default() };
        edit(&mut need);
        let is_news = before.as_ref() != Some(&need);
        if is_news {
            let row = SignInNeed { server: self.server.to_string(), agent: agent.to_owned(), content: encoded(&need) };
            self.sign_ins.store.sign_ins.put_sign_in_need(&row).await?;
        }
        Ok(is_news)
    }

    /// Notes what the server wants. `None` if no sign-in would help.
    pub async fn challenged(&self, owner: &Owner, challenge: Challenge<'_>, on_news: impl FnOnce()) -> Option<Remedy> {
        let agent = self.agent_of(owner);
        let (Challenge::Unauthorized(header) | Challenge::Forbidden(header)) = challenge;
        let header = Some(header).filter(|header| (1..=MAX_CHALLENGE_BYTES).contains(&header.len()));
        let lacking = match challenge {
            Challenge::Unauthorized(_) => Vec::new(),
            Challenge::Forbidden(_) => Some(self.never_asked(agent, header?)).filter(|scopes| !scopes.is_empty())?,
        };
        if self.web.oauth.needs_no_person() {
            return Some(Box::pin(self.sign_in_alone(header, lacking)).await);
        }
        let note = |need: &mut Need| {
            need.challenge = header.map(String::from);
            for scope in &lacking {
                if !need.scopes.contains(scope) && need.scopes.len() < MAX_SCOPES {
                    need.scopes.push(scope.clone());
                }
            }
        };
        // A fault of the database is logged where it arises, and the server will ask again.
        if self.edit_need(agent, note).await.unwrap_or(false) {
            on_news();
        }

        let command = match agent {
            EVERY_AGENT if self.web.oauth.per_agent => format!("mews login {} --agent AGENT", self.server),
            EVERY_AGENT => format!("mews login {}", self.server),
            agent => format!("mews login {} --agent {agent}", self.server),
        };
        Some(Remedy::SignIn(match self.refusal(agent).await {
            _ if !lacking.is_empty() => {
                format!("the sign-in lacks the scopes `{:.300}`, which `{command}` asks for", lacking.join(" "))
            }
            Some(refusal) => format!("{refusal}, or run `{command}`"),
            None => format!("`{command}` signs in"),
        }))
    }

    /// The scopes that a 403 wants and a new sign-in might bring. Asking for the same again would never end.
    fn never_asked(&self, agent: &str, header: &str) -> Vec<String> {
        let wanted = WWWAuthenticateParams::parse(header, &self.web.server);
        let scopes = wanted.scope.as_deref().filter(|_| wanted.is_insufficient_scope()).unwrap_or_default();
        let held = self.held(agent);
        let was_asked = |scope: &String| {
            held.as_ref()
                .is_some_and(|held| held.grant.asked_scopes.contains(scope) || held.tokens.scopes.contains(scope))
        };
        scopes.split_whitespace().map(String::from).filter(|scope| !was_asked(scope)).collect()
    }
}
