//! A request on its way through the decision, and what its caller's configuration says of it.

use std::sync::Arc;

use mews_callers::Client;
use mews_config::Permission;
use mews_plugins::CallerFacts;
use mews_routing::{Access, Content, ContentKind, Route, Server, Snapshot};
use mews_secrets::{MARKER, holds_marker};
use mews_wire::{Raw, method};

use crate::stop::{Ask, Stop, StopReason};

/// What a request is for.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Tool(&'a Route),
    Content(&'a Content),
}

/// A request whose target has been found, as of one snapshot.
pub struct Attempt<'a, 'c> {
    pub client: &'c Client,
    pub snapshot: &'a Snapshot,
    pub target: Target<'a>,
    pub arguments: &'a Raw,
    pub facts: Arc<CallerFacts>,
    pub at: i64,
}

impl<'a> Target<'a> {
    /// `None` for a built-in tool.
    pub fn server(self) -> Option<&'a Arc<Server>> {
        match self {
            Self::Tool(route) => route.offer().map(|offer| &offer.server),
            Self::Content(content) => Some(&content.server),
        }
    }

    /// Whether someone chose to make this one request. The others come with each keystroke, poll or connection.
    pub(crate) fn is_deliberate(self) -> bool {
        match self {
            Self::Tool(_) => true,
            Self::Content(content) => content.method == method::GET_PROMPT || method::reads_resource(content.method),
        }
    }
}

impl<'a, 'c> Attempt<'a, 'c> {
    pub fn new(client: &'c Client, snapshot: &'a Snapshot, target: Target<'a>, arguments: &'a Raw, at: i64) -> Self {
        Self { client, snapshot, target, arguments, facts: snapshot.caller_facts(client), at }
    }

    /// For what a subscription brings, since the rules may have changed after it was made.
    pub async fn is_still_allowed(&self) -> bool {
        let judged = async {
            self.scope()?;
            self.without_a_person(Ask::both(self.ask_policies().await?, self.permission()))
        };
        judged.await.is_ok()
    }

    pub(crate) fn scope(&self) -> Result<(), Stop> {
        let route = match self.target {
            Target::Tool(route) => route,
            Target::Content(content) if content.permission == Permission::Never => {
                return Err(Stop::not_offered(content.kind, self.snapshot, self.client, &content.id));
            }
            Target::Content(_) => return Ok(()),
        };
        let (code, why) = match route.access {
            Access::Listed => return Ok(()),
            Access::OutOfScope => ("out_of_scope", "is not one of this agent's tools"),
            Access::Never => ("permission_never", "is switched off for this agent"),
            Access::ScreenedOut => ("tool_screened", "is hidden until an operator accepts its definition"),
        };
        let name = if self.client.server.is_some() { &route.tool.name } else { &route.tool.id };
        Err(Stop::Denied(StopReason::own(code, format!("`{name}` {why}. Do not call it again."))))
    }

    /// What the gateway itself has against sending the request at once.
    pub(crate) fn permission(&self) -> Option<Ask> {
        let ask =
            |code, message: &str, widenable| Some(Ask { because: StopReason::own(code, message.into()), widenable });
        match self.target {
            Target::Content(content) if content.permission == Permission::Ask => {
                ask("permission_ask", &format!("This {} is set to ask first.", content.kind.as_str()), false)
            }
            Target::Content(_) => None,
            Target::Tool(_) if holds_marker(self.arguments.as_str()) => {
                let message = format!(
                    "The arguments hold {}, which stands for a secret. Writing it would destroy the real value.",
                    MARKER
                );
                ask("secret_marker", &message, false)
            }
            Target::Tool(route) if route.changed => {
                ask("definition_changed", "This tool's definition has changed since it was allowed.", false)
            }
            Target::Tool(route) if route.permission == Permission::Ask => {
                ask("permission_ask", "This tool is set to ask before it runs.", true)
            }
            Target::Tool(_) => None,
        }
    }

    /// What would ask is refused, except about a task: the call that began it has been through all this.
    pub(crate) fn without_a_person(&self, ask: Option<Ask>) -> Result<(), Stop> {
        match (ask, self.target) {
            (None, _) | (_, Target::Content(Content { kind: ContentKind::Task, .. })) => Ok(()),
            (Some(ask), _) => Err(Stop::Denied(ask.because)),
        }
    }
}
