//! Deciding which server each entry becomes, so that no client gains one and none loses one.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mews_clients::{Found, Server, Values, free_name, launch, usable_name};
use mews_config::{OAuth, ServerConfig};
use mews_routing::Declared;

use crate::provenance::{Provenance, entry_key};

/// A project's name is cut to the length of the longest client id.
const MAX_QUALIFIER: usize = 14;

/// One server as it will be, with the entries that it stands for.
pub struct Plan {
    pub name: String,
    /// As it is now.
    pub present: Option<Declared>,
    pub config: ServerConfig,
    /// The server of version 0.1.0 that its keys come from.
    pub unscoped: Option<Declared>,
    pub entries: Vec<PlannedEntry>,
    /// Why its one entry cannot be a server.
    pub fault: Option<mews_clients::Error>,
}

pub struct PlannedEntry {
    /// Its place among all entries.
    index: usize,
    pub found: Found,
    pub written: Option<Server>,
    /// Its key and its files, if the server is to be noted as imported from it.
    pub link: Option<(String, Vec<PathBuf>)>,
}

pub struct Planner<'a> {
    pub servers: &'a [&'a Declared],
    pub provenance: &'a Provenance,
    pub values: &'a Values,
    /// The person named the text, so its servers are for every agent.
    pub is_shared: bool,
    /// Entries that lead there are left out.
    pub own_endpoint: &'a str,
}

impl Planner<'_> {
    /// In the order of the entries.
    pub fn plan(&self, entries: Vec<Found>) -> Vec<Plan> {
        let present = |server: &&Declared| Plan {
            present: Some((*server).clone()),
            ..Plan::new(server.name.to_string(), server.config.clone())
        };
        let mut plans: Vec<_> = self.servers.iter().map(present).collect();
        let read = |(index, found): (usize, Found)| (index, self.read(&found, &Values::new()), found);
        let mut entries: Vec<_> = entries.into_iter().enumerate().map(read).collect();
        // Of namesakes, the one that is most in use keeps the plain name.
        entries.sort_by_key(|(_, written, _)| {
            written.as_ref().map_or((true, true), |server| (!server.config.enabled, server.scope.project.is_some()))
        });
        for (index, written, found) in entries {
            let placed =
                written.and_then(|written| Ok(self.place(&mut plans, &found, &written)?.map(|place| (place, written))));
            match placed {
                Ok(Some(((at, is_linked), written))) => {
                    let files = found.origin.file.iter().chain(&written.files).cloned().collect();
                    let link = is_linked.then(|| (entry_key(&written), files));
                    plans[at].entries.push(PlannedEntry { index, found, written: Some(written), link });
                }
                Err(fault) if !found.is_taken_out => {
                    let name = unused_name(&plans, &usable_name(&found.name), found.origin.client.map(|one| one.id()));
                    let entries = vec![PlannedEntry { index, found, written: None, link: None }];
                    plans.push(Plan { entries, fault: Some(fault), ..Plan::new(name, ServerConfig::default()) });
                }
                _ => {}
            }
        }
        plans.retain(|plan| !plan.entries.is_empty());
        plans.iter_mut().for_each(|plan| plan.entries.sort_by_key(|entry| entry.index));
        plans.sort_by_key(|plan| plan.entries[0].index);
        plans
    }

    fn read(&self, found: &Found, values: &Values) -> mews_clients::Result<Server> {
        let mut server = found.server(values)?;
        server.scope.client.take_if(|_| self.is_shared);
        Ok(server)
    }

    /// The plan that stands for the entry, and whether the entry is to be linked to it.
    fn place(
        &self,
        plans: &mut Vec<Plan>,
        found: &Found,
        written: &Server,
    ) -> mews_clients::Result<Option<(usize, bool)>> {
        let url = written.config.url.as_deref().unwrap_or_default();
        if url.replace("//localhost:", "//127.0.0.1:").starts_with(self.own_endpoint) {
            return Ok(None);
        }
        let at = |server: &Declared| self.servers.iter().position(|one| one.id() == server.id());
        if let Some(at) = self.provenance.imported_as(self.servers, written).and_then(at) {
            return Ok(Some((at, false)));
        }
        if let Some(at) = self.servers.iter().position(|server| self.provenance.is_unscoped_for(server, written)) {
            return Ok(Some((self.scope_anew(plans, at, written), true)));
        }
        if let Some(at) = self.provenance.counterpart(self.servers, written).and_then(at) {
            return Ok(Some((at, false)));
        }
        // Its server has been removed from Mews since.
        if found.is_taken_out {
            return Ok(None);
        }
        let (mut config, name) = (self.read(found, self.values)?.scoped(), &written.scope.name);
        // A remote server has no folder, so a file that the person names gives it to callers without one too.
        if self.is_shared && config.url.is_some() && plans.iter().all(|plan| plan.visible_name() != name) {
            config.projects.clear();
        }
        let at = self.widen(plans, name, &config, written).unwrap_or_else(|| add(plans, name, written, config));
        Ok(Some((at, true)))
    }

    /// Adds the client or the project of `config` to a server that is otherwise the same.
    fn widen(&self, plans: &mut [Plan], name: &str, config: &ServerConfig, written: &Server) -> Option<usize> {
        let is_open = |plan: &Plan| {
            let is_stored = |server: &Declared| server.record.is_some() && !self.provenance.is_unscoped(server);
            plan.fault.is_none() && (plan.unscoped.is_some() || plan.present.as_ref().is_none_or(is_stored))
        };
        // Each project may have a value of its own for a variable.
        let spans_projects = written.variables.is_empty() && !config.projects.is_empty();
        plans.iter_mut().position(|plan| {
            if !is_open(plan) || plan.visible_name() != name || !is_alike(&plan.config, config) {
                return false;
            }
            // A server is seen by each of its clients in each of its projects, so only one list may grow.
            let ServerConfig { projects, clients, .. } = &mut plan.config;
            if *projects == config.projects {
                join(clients, &config.clients);
            } else if *clients == config.clients && spans_projects && !projects.is_empty() {
                join(projects, &config.projects);
            } else {
                return false;
            }
            true
        })
    }

    /// Version 0.1.0 made one server of all entries with the same launch. The first of them now narrows that server,
    /// and one that does not fit gets a copy, since only the server has the values that were given.
    fn scope_anew(&self, plans: &mut Vec<Plan>, at: usize, written: &Server) -> usize {
        let (old, entry) = (self.servers[at], &written.config);
        let was_narrowed = self.provenance.is_linked(old);
        let mut config = written.scope.apply(ServerConfig {
            cwd: if was_narrowed { entry.cwd.clone() } else { old.config.cwd.clone() },
            enabled: old.config.enabled && entry.enabled,
            timeouts: old.config.timeouts.or(entry.timeouts),
            alias: None,
            ..old.config.clone()
        });
        if let Some(OAuth { redirect_uri: Some(uri), .. }) = &entry.oauth {
            config.oauth.get_or_insert_default().redirect_uri.get_or_insert_with(|| uri.clone());
        }
        // It keeps its name, without an ending that only told it from a namesake.
        let is_qualified = old.name.starts_with(&format!("{}-", written.scope.name));
        let name = if is_qualified { &written.scope.name } else { &*old.name };
        let at = if was_narrowed || plans[at].unscoped.is_some() {
            self.widen(plans, name, &config, written).unwrap_or_else(|| add(plans, name, written, config))
        } else {
            config.alias = is_qualified.then(|| name.to_owned());
            plans[at].config = config;
            at
        };
        plans[at].unscoped = Some(old.clone());
        at
    }
}

impl Plan {
    fn new(name: String, config: ServerConfig) -> Self {
        Self { name, present: None, config, unscoped: None, entries: Vec::new(), fault: None }
    }

    fn visible_name(&self) -> &str {
        self.config.alias.as_deref().unwrap_or(&self.name)
    }
}

fn is_alike(one: &ServerConfig, other: &ServerConfig) -> bool {
    let inherited = |config: &ServerConfig| BTreeSet::from_iter(config.inherit_env.clone());
    launch(one) == launch(other)
        && (one.enabled, one.timeouts, &one.oauth) == (other.enabled, other.timeouts, &other.oauth)
        && inherited(one) == inherited(other)
}

/// An empty list stands for all.
fn join(list: &mut Vec<String>, more: &[String]) {
    if more.is_empty() {
        list.clear();
    } else if !list.is_empty() {
        list.extend(Vec::from_iter(more.iter().filter(|one| !list.contains(one)).cloned()));
    }
}

fn unused_name(plans: &[Plan], name: &str, qualifier: Option<&str>) -> String {
    free_name(name, qualifier, |name| plans.iter().any(|plan| plan.name == name))
}

fn add(plans: &mut Vec<Plan>, name: &str, Server { scope, .. }: &Server, mut config: ServerConfig) -> usize {
    let project = scope.project.as_ref().and_then(|project| project.file_name()).map(|folder| {
        let folder = usable_name(&folder.to_string_lossy());
        folder[..folder.len().min(MAX_QUALIFIER)].trim_end_matches(['-', '_']).to_owned()
    });
    let own_name = unused_name(plans, name, project.as_deref().or(scope.client.map(|client| client.id())));
    // In a client, only a project's entry hides a namesake.
    let would_be_hidden = |other: &Plan| {
        let ServerConfig { projects, clients, .. } = &other.config;
        let is_seen =
            clients.is_empty() || scope.client.is_none_or(|client| clients.iter().any(|id| id == client.id()));
        other.fault.is_none() && other.visible_name() == name && projects.is_empty() && is_seen
    };
    if own_name != name && (scope.project.is_some() || !plans.iter().any(would_be_hidden)) {
        config.alias = Some(name.to_owned());
    }
    plans.push(Plan::new(own_name, config));
    plans.len() - 1
}
