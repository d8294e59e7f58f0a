//! What a server offers, and accepting the definitions that changed or that a policy hides.

use std::collections::HashSet;
use std::sync::Arc;

use mews_callers::Operator;
use mews_contract::{Error, Result, ToolInfo};
use mews_routing::{Agent, Offer, Tool};
use mews_store::AcceptedScreening;
use mews_wire::{Object, Raw, Rules};
use serde_json::json;

use crate::servers::Servers;

impl Servers {
    /// The common listing's tools, then any of callers' own listings that wait to be accepted.
    pub async fn server_tools(&self, id: &str, language: &str) -> Result<Vec<ToolInfo>> {
        let snapshot = self.reconciler.settled_snapshot().await;
        let name = &snapshot.entry(id)?.declared.name;
        let view = snapshot.view_of(Agent::nobody(), None, Some(name.clone()));
        let mut tools: Vec<_> =
            view.routes().filter_map(|route| Some((route.offer()?.clone(), route.tool.clone()))).collect();
        let waiting = snapshot.unaccepted(name);
        let pins = if waiting.is_empty() { Vec::new() } else { self.store.pins().await? };
        let common = snapshot.source(name).and_then(|source| source.offer.as_ref());
        tools.extend(waiting.into_iter().filter(|(offer, _)| common.is_none_or(|common| !Arc::ptr_eq(common, offer))));

        let info = |(offer, tool): (Arc<Offer>, Arc<Tool>)| {
            let changed = snapshot.accepted.has_changed(&offer, &tool);
            let pin = changed
                .then(|| tool.pin_name())
                .and_then(|pinned| pins.iter().find(|pin| *pin.server == **name && pin.tool == pinned));
            let flagged = tool.flagged.as_ref().filter(|_| snapshot.accepted.is_screened_out(&offer, &tool));
            ToolInfo {
                id: tool.id.to_string(),
                name: tool.name.to_string(),
                description: tool.definition.string("description").map(String::from),
                definition: tool.definition.raw().clone(),
                digest: hex::encode(tool.digest),
                changed,
                accepted_definition: pin.and_then(|pin| Raw::parse(pin.definition.clone(), Rules::ANY).ok()),
                hidden: flagged.map(|refusal| Error::from(refusal.clone()).message(language)),
            }
        };
        Ok(tools.into_iter().map(info).collect())
    }

    /// Its resources, resource templates and prompts, as it describes them.
    pub async fn server_contents(&self, id: &str) -> Result<[Vec<Object>; 3]> {
        let snapshot = self.reconciler.settled_snapshot().await;
        let offer = snapshot.source(&snapshot.entry(id)?.declared.name).and_then(|source| source.offer.as_ref());
        Ok(offer
            .map(|offer| [offer.resources.clone(), offer.templates.clone(), offer.prompts.clone()])
            .unwrap_or_default())
    }

    /// Accepts one tool, by id or by name, or all of the server's. With `digests`, only the definitions that
    /// have one of them. Returns how many were waiting.
    pub async fn accept_definitions(
        &self,
        operator: &Operator,
        id: &str,
        tool: Option<&str>,
        digests: Option<&HashSet<String>>,
    ) -> Result<usize> {
        let (snapshot, now) = (self.snapshot.load_full(), self.clock.now());
        let server = &snapshot.entry(id)?.declared.name;
        let mut waiting = snapshot.unaccepted(server);
        if let Some(tool) = tool {
            let known =
                self.server_tools(id, "en").await?.into_iter().find(|known| known.id == tool || known.name == tool);
            let name = known.ok_or_else(|| Error::not_found("tool_not_found", tool))?.name;
            waiting.retain(|(_, waiting)| *waiting.name == name);
        }
        waiting.retain(|(_, tool)| digests.is_none_or(|digests| digests.contains(&hex::encode(tool.digest))));
        let pins: Vec<_> = waiting.iter().map(|(offer, tool)| offer.pin(tool, now)).collect();
        let flagged = pins.iter().zip(&waiting).filter(|(_, (_, tool))| tool.flagged.is_some());
        let screenings = flagged.map(|(pin, _)| AcceptedScreening {
            server: pin.server.clone(),
            tool: pin.tool.clone(),
            digest: pin.digest,
            accepted_at: now,
        });
        self.store.accept_screenings(&screenings.collect::<Vec<_>>()).await?;
        self.store.put_pins(&pins).await?;
        let names: Vec<_> = waiting.iter().map(|(_, tool)| &tool.name).collect();
        self.edits.changed(operator, "server.accept", server, Some(json!({"tools": names}))).await?;
        Ok(waiting.len())
    }
}
