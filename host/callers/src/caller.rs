//! On whose behalf a request is made.

use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub agent: Arc<str>,
    /// Known today only for an operator who tries a tool as the agent.
    pub person: Option<Arc<str>>,
    /// As a turn names them.
    pub project: Option<Arc<str>>,
    pub conversation: Option<Arc<str>>,
}

impl Caller {
    pub fn of_agent(agent: Arc<str>) -> Self {
        Self { agent, person: None, project: None, conversation: None }
    }

    /// Callers with one key share their approvals, grants, sign-ins, tasks, views and limits. It is stored with those.
    #[inline]
    pub fn key(&self) -> &Arc<str> {
        &self.agent
    }
}
