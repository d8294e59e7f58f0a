//! The one decision. Nothing that a client asks for reaches a server without a [`Permit`], and only
//! [`Gateway::permit`] makes one.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use mews_config::Permission;
use mews_plugins::CallerFacts;
use mews_wire::Raw;

use super::approval::{Asking, Consent};
use super::limits::Places;
use super::{Ask, Because, Record, Stop, ledger};
use crate::content::{Content, Kind};
use crate::mcp::Client;
use crate::mcp::link::Link;
use crate::route::{Access, Route};
use crate::server::Server;
use crate::snapshot::Snapshot;
use crate::{Gateway, secrets};

/// What a request is for.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Tool(&'a Route),
    Content(&'a Content),
}

/// A request whose target has been found, as of one snapshot.
pub(crate) struct Attempt<'a, 'c> {
    pub client: &'c Client,
    pub snapshot: &'a Snapshot,
    pub target: Target<'a>,
    pub arguments: &'a Raw,
    pub caller: Arc<CallerFacts>,
    pub at: i64,
}

/// Proof that a request may be sent. The request counts against its limits for as long as this lives.
pub(crate) struct Permit<'c> {
    project: Option<Cow<'c, Path>>,
    pub(super) ledger: Option<ledger::Entry>,
    _places: Places,
}

impl Permit<'_> {
    /// The folder that was judged, for a server that runs once for each.
    pub fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }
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
    fn is_deliberate(self) -> bool {
        match self {
            Self::Tool(_) => true,
            Self::Content(content) => content.is_deliberate(),
        }
    }
}

impl Gateway {
    pub(crate) fn attempt<'a, 'c>(
        &self,
        client: &'c Client,
        snapshot: &'a Snapshot,
        target: Target<'a>,
        arguments: &'a Raw,
    ) -> Attempt<'a, 'c> {
        Attempt { client, snapshot, target, arguments, caller: snapshot.caller_facts(client), at: self.clock.now() }
    }

    /// scope → ledger → policies → limits → permission → approval
    ///
    /// `None` if the request has waited for a person. No approval overrides what is true by now, so it starts over.
    pub(crate) async fn permit<'c>(
        &self,
        attempt: &Attempt<'_, 'c>,
        asking: &mut Asking,
        link: &Link,
        record: &mut Record,
    ) -> Result<Option<Permit<'c>>, Stop> {
        let Attempt { client, snapshot, target, .. } = *attempt;
        attempt.scope()?;

        let mut ledger = ledger::Entry::of(attempt);
        let doubt = match &ledger {
            Some(entry) => Box::pin(entry.consult(&self.store)).await?,
            None => None,
        };

        let project = match target.server().filter(|server| server.is_per_project()) {
            Some(server) => Box::pin(self.project_for(attempt, server, link)).await?,
            None => None,
        };
        let objection = attempt.ask_policies().await;
        record.monitored(snapshot, client);
        let objection = objection?;
        let rejection = match attempt.may_have_been_rejected() {
            true => Box::pin(attempt.earlier_rejection(&self.store)).await?,
            false => None,
        };

        // Before an approval is used up or a ledger entry begun, which a refusal could not undo.
        let mut places = match target.is_deliberate() {
            true => snapshot.limiters.enter(&client.identity.agent, target.server().map(|server| &*server.name))?,
            false => Places::default(),
        };

        let ask = Ask::both(Ask::both(Ask::both(doubt, objection), rejection), attempt.permission());
        if !target.is_deliberate() {
            attempt.without_a_person(ask)?;
        } else if ask.is_some() || asking.may_hold_approval(client) {
            let seeking = self.seek_approval(attempt, ask, (&mut ledger, &mut places), asking, link, record);
            if let Consent::Changed = Box::pin(seeking).await? {
                return Ok(None);
            }
        } else if let Some(entry) = &mut ledger {
            Box::pin(entry.begin(&self.store, attempt.at)).await?;
        }
        Ok(Some(Permit { project, ledger, _places: places }))
    }
}

impl Attempt<'_, '_> {
    /// For what a subscription brings, since the rules may have changed after it was made.
    pub async fn is_still_allowed(&self) -> bool {
        let judged = async {
            self.scope()?;
            self.without_a_person(Ask::both(self.ask_policies().await?, self.permission()))
        };
        judged.await.is_ok()
    }

    fn scope(&self) -> Result<(), Stop> {
        let route = match self.target {
            Target::Tool(route) => route,
            Target::Content(content) if content.permission == Permission::Never => {
                return Err(content.kind.not_offered(self.snapshot, self.client, &content.id));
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
        Err(Stop::Denied(Because::own(code, format!("`{name}` {why}. Do not call it again."))))
    }

    /// What the gateway itself has against sending the request at once.
    fn permission(&self) -> Option<Ask> {
        let ask = |code, message: &str, widenable| Some(Ask { because: Because::own(code, message.into()), widenable });
        match self.target {
            Target::Content(content) if content.permission == Permission::Ask => {
                ask("permission_ask", &format!("This {} is set to ask first.", content.kind.as_str()), false)
            }
            Target::Content(_) => None,
            Target::Tool(_) if secrets::holds_marker(self.arguments.as_str()) => {
                let message = format!(
                    "The arguments hold {}, which stands for a secret. Writing it would destroy the real value.",
                    secrets::MARKER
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
    fn without_a_person(&self, ask: Option<Ask>) -> Result<(), Stop> {
        match (ask, self.target) {
            (None, _) | (_, Target::Content(Content { kind: Kind::Task, .. })) => Ok(()),
            (Some(ask), _) => Err(Stop::Denied(ask.because)),
        }
    }
}
