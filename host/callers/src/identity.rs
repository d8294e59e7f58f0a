//! Proof of who a request comes from.

use std::sync::Arc;

use mews_store::Digest;

use crate::caller::Caller;
use crate::turn::Turn;

/// Proof that a request acts for an agent.
#[derive(Clone)]
pub struct Identity {
    pub caller: Caller,
    credential: Credential,
}

#[derive(Clone)]
enum Credential {
    Token(Digest),
    Turn(Arc<Turn>),
    /// An operator trying a tool as this agent.
    Operator,
}

/// Proof that a request comes from an operator.
#[derive(Clone)]
pub struct Operator {
    /// Recorded with what the operator changes.
    pub name: Arc<str>,
}

impl Identity {
    pub fn of_token(agent: Arc<str>, hash: Digest) -> Self {
        Self { caller: Caller::of_agent(agent), credential: Credential::Token(hash) }
    }

    pub fn of_turn(turn: Arc<Turn>) -> Self {
        let (project, conversation) = (turn.binding.project_id.clone(), turn.binding.conversation_id.clone());
        Self {
            caller: Caller { project, conversation, ..Caller::of_agent(turn.agent.clone()) },
            credential: Credential::Turn(turn),
        }
    }

    pub fn of_operator(agent: Arc<str>, operator: &Operator) -> Self {
        Self {
            caller: Caller { person: Some(operator.name.clone()), ..Caller::of_agent(agent) },
            credential: Credential::Operator,
        }
    }

    /// Whether the credential is still good, given the hash of the token that the agent has now.
    pub fn holds(&self, token_hash: Option<&Digest>) -> bool {
        match &self.credential {
            Credential::Token(hash) => token_hash == Some(hash),
            Credential::Turn(turn) => !turn.ended.is_cancelled(),
            Credential::Operator => true,
        }
    }

    pub fn turn(&self) -> Option<&Arc<Turn>> {
        match &self.credential {
            Credential::Turn(turn) => Some(turn),
            Credential::Token(_) | Credential::Operator => None,
        }
    }

    pub fn is_turn(&self) -> bool {
        self.turn().is_some()
    }

    /// Who owns this caller's sessions and parked calls: the agent, and its turn if it is in one.
    pub fn principal(&self) -> [&str; 2] {
        [self.caller.key(), self.turn().map_or("", |turn| &turn.id)]
    }
}
