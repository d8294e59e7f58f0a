//! Whatever names a server or an agent follows its rename, and goes with its delete.

mod agents;
pub mod patterns;
mod settings;

use std::sync::Arc;

use foldhash::HashSet;
use mews_callers::Operator;
use mews_config::{AgentConfig, Config, Permission};
use mews_contract::{Error, ErrorKind, Result};
use mews_gateway::{Plugins, SENIORITY};
use mews_plugins::{LoadError, Mode, Slot};
use mews_routing::{Current, Declared, Snapshot, built_in};
use mews_store::{Pin, Rewrites, Store};
use serde_json::{Value, json};

use crate::changes::{Redacted, difference};
use crate::client_records::records_without;
use crate::edits::{Editing, Edits};
use crate::plugins::PluginManager;
use crate::plugins::change::PluginChange;
use crate::references::patterns::{Dialect, Naming, Offering, Renaming};
use crate::schema::mentions;

/// No server can choose a name for its tool that this would match.
pub const NO_TOOL: &str = "mcp_(deleted)";

pub enum Subject {
    Server {
        old: String,
        new: Option<String>,
        renaming: Renaming,
    },
    Agent(String),
    /// A new agent with the name of an earlier one.
    Heir(String),
}

/// What a change does to one place that holds patterns.
#[derive(Default)]
pub struct Effect {
    /// Something that it forbade or asked about would no longer be.
    lapses: bool,
    /// It would apply to something that it did not.
    gains: bool,
}

/// All that must change together with a server or an agent.
#[derive(Default)]
pub struct Following {
    pub rewrites: Rewrites,
    /// The action, subject and detail of a change row for each rewrite.
    rows: Vec<(&'static str, String, Option<Value>)>,
    warnings: Vec<Error>,
    lapsing: Vec<String>,
}

impl Following {
    fn warn(&mut self, code: &'static str, place: &str) {
        self.warnings.push(Error::new(ErrorKind::Conflict, code).with("place", place));
    }

    fn note(&mut self, place: String, effect: &Effect, subject: &Subject) {
        if let (true, Subject::Server { old, new, .. }) = (effect.gains, subject) {
            let warning = Error::new(ErrorKind::Conflict, "newly_named").with("place", &place);
            self.warnings.push(warning.with("name", new.as_ref().unwrap_or(old)));
        }
        self.lapsing.extend(effect.lapses.then_some(place));
    }

    fn unless_rules_lapse(self) -> Result<Self> {
        match self.lapsing.is_empty() {
            true => Ok(self),
            false => Err(Error::new(ErrorKind::Conflict, "rules_would_lapse").with("places", self.lapsing.join(", "))),
        }
    }

    fn check_config_file(&mut self, config: &Config, subject: &Subject, asks: &impl Fn(&str) -> bool) {
        let Subject::Server { renaming, .. } = subject else { return };
        for (name, agent) in &config.agents {
            let followed = agents::followed(agent, renaming);
            if followed.tools != agent.tools {
                self.warn("still_named", &format!("agents.{name}.tools"));
            }
            if followed.permissions != agent.permissions {
                self.warn("still_named", &format!("agents.{name}.permissions"));
            }
            self.note(format!("agents.{name}"), &agents::effect(agent, agent, renaming, asks), subject);
        }
        let mut final_answers = config.agent.tool_return_directly.iter().map(|pattern| pattern.as_str());
        if final_answers.any(|pattern| renaming.follow(pattern, Dialect::Agent) != [pattern]) {
            self.warn("still_named", "agent.tool_return_directly");
        }
    }
}

fn naming(declared: &Declared) -> Naming {
    Naming { server: declared.name.clone(), prefix: declared.config.prefix }
}

fn renaming(snapshot: &Snapshot, pins: &[Pin], old: &Declared, new: Option<&Declared>) -> Renaming {
    let offering = |declared: &Declared| {
        let offer = snapshot.source(&declared.name).and_then(|source| source.offer.as_deref());
        let tools: Vec<_> = offer.iter().flat_map(|offer| &offer.tools).map(|tool| tool.name.to_string()).collect();
        let prompts = offer.iter().flat_map(|offer| &offer.prompts).filter_map(|prompt| prompt.string("name"));
        // Pins know the tools of a server that is not running, and those that only some callers see.
        let listed: HashSet<_> = tools.iter().collect();
        let pinned = pins.iter().filter(|pin| *pin.server == *declared.name).map(|pin| &pin.tool);
        let pinned = pinned.filter(|tool| !tool.contains(['\n', '\t']) && !listed.contains(tool));
        let mut former_tools: Vec<_> = pinned.cloned().collect();
        former_tools.sort_unstable();
        Offering {
            before: naming(declared),
            after: if declared.name == old.name { new.map(naming) } else { Some(naming(declared)) },
            prompts: prompts.map(String::from).collect(),
            former_tools,
            tools,
        }
    };
    let built_in = built_in::offered(true, true, true, true).map(|(_, tool)| tool.id.to_string());
    Renaming::new(snapshot.entries.iter().map(|entry| offering(&entry.declared)).collect(), built_in)
}

fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    Ok(serde_json::from_str(json).map_err(|_| mews_store::Error::Damaged("configuration"))?)
}

pub struct References {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) plugin_manager: Arc<PluginManager>,
}

impl References {
    /// Whether a plugin's settings or the config file name `server` in a way that would not hold for its `copy`.
    pub async fn rules_name(&self, server: &Declared, copy: &str) -> Result<bool> {
        let copy = Declared { name: copy.into(), ..server.clone() };
        match self.follow_server(&self.edits.begin_edit().await?, server, Some(&copy)).await {
            Err(error) if error.code() == "rules_would_lapse" => Ok(true),
            following => following.map(|found| !found.rewrites.plugins.is_empty() || !found.warnings.is_empty()),
        }
    }

    /// For a server that becomes `new`, or is deleted. Refuses a change that would make a rule stop holding.
    pub async fn follow_server(&self, _: &Editing<'_>, old: &Declared, new: Option<&Declared>) -> Result<Following> {
        let (snapshot, mut following) = (self.snapshot.load_full(), Following::default());
        if new.map(naming) == Some(naming(old)) {
            return Ok(following);
        }
        let subject = Subject::Server {
            old: old.name.to_string(),
            new: new.map(|new| new.name.to_string()),
            renaming: renaming(&snapshot, &self.store.pins().await?, old, new),
        };
        let asks = |server: &str| {
            let mut all = new.into_iter().chain(snapshot.entries.iter().map(|entry| &entry.declared));
            let config = all.find(|declared| *declared.name == *server).map(|declared| &declared.config);
            config.is_some_and(|config| config.permission != Permission::Always && !config.allow_reads)
        };
        following.check_config_file(&snapshot.config, &subject, &asks);
        self.follow_in_agents(&subject, &asks, &mut following).await?;
        self.follow_in_plugins(&subject, &mut following).await?;

        // As a newcomer it would lose its ids to other servers.
        if let (Some(new), Some(order)) = (new, self.store.setting(SENIORITY).await?) {
            let order =
                decode::<Vec<Arc<str>>>(&order)?.into_iter().filter(|name| *name == old.name || *name != new.name);
            let order: Vec<_> = order.map(|name| if name == old.name { new.name.clone() } else { name }).collect();
            following.rewrites.settings.push((SENIORITY.into(), json!(order).to_string().into()));
        }
        following.unless_rules_lapse()
    }

    /// For an agent that is deleted.
    pub async fn follow_agent(&self, _: &Editing<'_>, name: &str) -> Result<Following> {
        let mut following = Following::default();
        following.rewrites.settings = records_without(&self.store, name).await?;
        self.follow_in_plugins(&Subject::Agent(name.to_owned()), &mut following).await?;
        Ok(following)
    }

    /// Before an agent is added. Settings still name one that left the config file, since it might have come back.
    pub async fn disinherit(&self, _: &Editing<'_>, operator: &Operator, name: &str) -> Result<()> {
        let mut following = Following::default();
        if self.store.has_deleted_agent(name).await? {
            self.follow_in_plugins(&Subject::Heir(name.to_owned()), &mut following).await?;
        }
        if !following.rewrites.plugins.is_empty() {
            self.store.rewrite(&following.rewrites).await?;
        }
        self.followed(operator, following).await.map(drop)
    }

    async fn follow_in_agents(
        &self,
        subject: &Subject,
        asks: &impl Fn(&str) -> bool,
        following: &mut Following,
    ) -> Result<()> {
        let Subject::Server { renaming, .. } = subject else { return Ok(()) };
        for record in self.store.agents().await? {
            let before: AgentConfig = decode(&record.config)?;
            let after = agents::followed(&before, renaming);
            following.note(
                format!("agents.{}", record.name),
                &agents::effect(&before, &after, renaming, asks),
                subject,
            );
            if let Some(detail) = difference(Some(Redacted::agent(&before)), Some(Redacted::agent(&after))) {
                following.rewrites.agents.push((record.name.clone(), json!(after).to_string()));
                following.rows.push(("agent.update", record.name, Some(detail)));
            }
        }
        Ok(())
    }

    async fn follow_in_plugins(&self, subject: &Subject, following: &mut Following) -> Result<()> {
        self.plugins.reload().await?;
        let (loaded, config, stored) =
            (self.plugins.loaded(), self.snapshot.config(), self.store.plugins.plugins().await?);
        for slot in loaded.set.slots() {
            let declared = config.plugins.get(&*slot.name);
            if let Some(declared) = declared {
                self.follow_in_plugin(slot, json!(declared.settings), Kept::InFile, subject, following).await;
            }
            let record = stored.iter().find(|record| record.name == *slot.name);
            if let Some(settings) = record.and_then(|record| record.settings.as_ref()) {
                let kept = if declared.is_some() { Kept::Shadowed } else { Kept::Stored };
                self.follow_in_plugin(slot, decode(&settings.0)?, kept, subject, following).await;
            }
        }
        Ok(())
    }

    async fn follow_in_plugin(
        &self,
        slot: &Slot,
        before: Value,
        kept: Kept,
        subject: &Subject,
        following: &mut Following,
    ) {
        let (name, whole) = (&*slot.name, format!("plugins.{}.settings", slot.name));
        let Some(component) = self.plugin_manager.configured_component(slot).await else {
            let (Subject::Server { old, .. } | Subject::Agent(old) | Subject::Heir(old)) = subject;
            if before.to_string().contains(old) {
                following.warn("not_rewritten", &whole);
            }
            return;
        };
        let (manifest, mut after) = (component.manifest(), before.clone());
        let mut found = mentions(&manifest.settings_schema, &before);
        found.retain(|mention| subject.concerns(mention, &before));
        if kept != Kept::InFile {
            found.iter().for_each(|mention| subject.rewrite(mention, &mut after));
        }
        if after != before && !matches!(slot.error, Some(LoadError::Settings(_))) {
            let change = PluginChange { mode: None, settings: after.as_object().cloned() };
            if self.plugin_manager.try_plugin(name, component.clone(), &change).await.is_err() {
                after = before.clone();
            }
        }
        for mention in &found {
            let (place, followed) =
                (format!("{whole}{}", mention.pointer.replace('/', ".")), subject.followed(mention));
            if after == before && followed.is_some() {
                following.warn(if kept == Kept::InFile { "still_named" } else { "not_rewritten" }, &place);
            }
            let patterns = followed.filter(|_| after != before).unwrap_or_else(|| mention.patterns.clone());
            let mut effect = subject.effect(mention, &patterns, &before);
            effect.lapses &= slot.mode == Mode::Enforce && kept != Kept::Shadowed;
            following.note(place, &effect, subject);
        }
        let redacted = |settings| Some(Redacted::plugin(json!({}), settings, Some(manifest)));
        if let Some(detail) = difference(redacted(&before), redacted(&after)) {
            following.rewrites.plugins.push((name.to_owned(), after.to_string().into()));
            following.rows.push(("plugin.update", name.to_owned(), Some(detail)));
        }
    }

    /// Once the rewrites are committed: loads and records them. Returns what the operator must see to.
    pub async fn followed(&self, operator: &Operator, following: Following) -> Result<Vec<Error>> {
        if !following.rewrites.plugins.is_empty() {
            self.plugins.reload().await?;
        }
        for (action, subject, detail) in following.rows {
            self.edits.write_change(&operator.name, action, &subject, detail).await?;
        }
        Ok(following.warnings)
    }
}

/// Where a plugin's settings are.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    InFile,
    Stored,
    /// Stored, and out of use while the config file has others.
    Shadowed,
}
