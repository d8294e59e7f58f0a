//! What one server offers, prepared once for all the callers that see it.

use std::borrow::Cow;
use std::sync::Arc;

use mews_plugins::{PluginSet, Refusal, ToolFacts};
use mews_store::{Digest, Pin, digest, digest_parts};
use mews_upstream::Listing;
use mews_wire::headers::Param;
use mews_wire::{Json, Object, Revision, Rules, quote};

use crate::server::{Server, without_secrets};
use crate::shapes::{self, Mended};
use crate::{facts, names};

pub const RETURN_DIRECTLY: &str = "syntheticbrew.ai/return-directly";
/// Comparing definitions costs depth × size.
const MAX_DEFINITION_DEPTH: usize = 256;
/// PostgreSQL refuses a key of about 2,700 bytes, and no snapshot is made while a pin cannot be stored.
const MAX_PIN_NAME_BYTES: usize = 1024;
const MAX_WARNINGS: usize = 10;

/// Their results are always masked, whoever serves them.
const MEMORY_TOOLS: [&str; 6] =
    ["memory_search", "search_memory", "memory_expand", "search_knowledge", "get_page", "read_team_memory"];

pub struct Offer {
    pub server: Arc<Server>,
    pub listing: Arc<Listing>,
    /// Tells tenants and projects apart. Empty for the common listing.
    pub variant: String,
    capabilities: Object,
    pub tools: Vec<Arc<Tool>>,
    pub prompts: Vec<Object>,
    pub resources: Vec<Object>,
    pub templates: Vec<Object>,
    pub skills: Vec<Object>,
    /// What is left out of these, and why.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Tool {
    pub id: Arc<str>,
    /// The server's name for it.
    pub name: Arc<str>,
    pub quoted_name: String,
    pub definition: Object,
    pub digest: Digest,
    pub facts: Arc<ToolFacts>,
    /// Why a policy would hide it.
    pub flagged: Option<Refusal>,
    pub read_only: bool,
    /// Its definition says that its result is a final answer.
    pub marked_terminal: bool,
    /// Its definition says that it runs only as a task of the legacy design.
    pub needs_task: bool,
    /// Its results are always masked.
    pub is_memory: bool,
    pub mirrored: Vec<Param>,
}

impl Offer {
    pub async fn new(server: Arc<Server>, listing: Arc<Listing>, variant: String, plugins: &PluginSet) -> Self {
        let mut warnings = Vec::new();
        let mut mended = |kind: &str, items: &[Object], mend: &dyn Fn(&Object) -> Mended| {
            let mut kept = Vec::new();
            for listed in items.iter().map(|item| server.secrets.remove_from(item.clone())) {
                let name = listed.string("name").or(listed.string("uri")).unwrap_or_default();
                match mend(&listed) {
                    Ok(item) => {
                        if item.get("outputSchema").is_none() && listed.object("outputSchema").is_some() {
                            warnings.push(format!(
                                "the `outputSchema` of `{name:.100}` is left out: clients cannot use it"
                            ));
                        }
                        kept.push((item, listed));
                    }
                    Err(fault) => warnings.push(format!("the {kind} `{name:.100}` is left out: {fault}")),
                }
            }
            kept
        };
        let definitions = mended("tool", &listing.tools, &|tool| {
            let rules = Rules { max_depth: MAX_DEFINITION_DEPTH, ..Rules::ANY };
            Json::parse_with(tool.as_str(), rules).map_err(|_| "it is nested too deeply")?;
            shapes::tool(tool, listing.era())
        });
        let [prompts, resources, templates, skills] = [
            mended("prompt", &listing.prompts, &shapes::prompt),
            mended("resource", &listing.resources, &|resource| shapes::resource(resource, "uri")),
            mended("template", &listing.templates, &|template| shapes::resource(template, "uriTemplate")),
            mended("skill", &listing.skills, &shapes::skill),
        ]
        .map(|kept| kept.into_iter().map(|(item, _)| item).collect());
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("{more} more are left out"));
        }

        let (mut tools, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for (definition, listed) in definitions {
            let Some(name) = definition.string("name").map(Arc::<str>::from).filter(|name| seen.insert(name.clone()))
            else {
                continue;
            };
            let id: Arc<str> = names::id(&server.name, &name, server.resolved.prefix).into();
            let tool = Tool::mended(id, name, definition, &listed);
            let screened = plugins.screen_tool(&tool.facts, &server.facts).await;
            let flagged = facts::concluded(screened, &format!("the tool `{}`", tool.id));
            let flagged = flagged.map(|refusal| without_secrets(refusal, &server.secrets));
            tools.push(Arc::new(Tool { flagged, ..tool }));
        }
        let capabilities = server.secrets.remove_from(listing.capabilities.clone());
        Self { server, listing, variant, capabilities, tools, prompts, resources, templates, skills, warnings }
    }

    pub fn capability(&self, path: &[&str]) -> Option<Json<'_>> {
        self.capabilities.json().at(path).filter(|value| !value.is_null() && value.as_bool() != Some(false))
    }

    pub fn advertises(&self, path: &[&str]) -> bool {
        self.capability(path).is_some()
    }

    pub fn has_memory_tools(&self) -> bool {
        self.tools.iter().any(|tool| tool.is_memory)
    }

    /// The first revision had completions, and no capability for them.
    pub fn completes(&self) -> bool {
        self.advertises(&["completions"]) || self.listing.revision == Revision::V2024_11_05
    }

    /// The name that this definition is kept under once it is accepted. In the common listing it replaces the tool's
    /// earlier one; a tenant's or a project's stands beside it.
    pub fn pin_name(&self, tool: &Tool) -> String {
        if self.variant.is_empty() {
            tool.pin_name()
        } else {
            format!("{}\n{}", tool.pin_name(), hex::encode(tool.digest))
        }
    }

    /// What an approval is tied to: the tool as it is defined, on the server as it is launched.
    pub fn definition_digest(&self, tool: &Tool) -> Digest {
        digest_parts(&[&self.server.fingerprint, &tool.digest])
    }

    pub fn pin(&self, tool: &Tool, now: i64) -> Pin {
        let (server, definition) = (self.server.name.to_string(), tool.definition.as_str().into());
        Pin { server, tool: self.pin_name(tool), digest: tool.digest, definition, accepted_at: now }
    }
}

impl Tool {
    pub fn new(id: Arc<str>, name: Arc<str>, definition: Object) -> Self {
        Self::mended(id, name, definition.clone(), &definition)
    }

    /// What was accepted is the definition as it is `listed`, however Mews mends that.
    fn mended(id: Arc<str>, name: Arc<str>, definition: Object, listed: &Object) -> Self {
        let is_true = |key, inner| definition.get(key).and_then(|value| value.get(inner)?.as_bool()) == Some(true);
        Self {
            quoted_name: quote(&name),
            digest: digest(listed.json().canonical().as_bytes()),
            facts: Arc::new(facts::tool_facts(&id, &name, &definition)),
            flagged: None,
            read_only: is_true("annotations", "readOnlyHint"),
            marked_terminal: is_true("_meta", RETURN_DIRECTLY),
            needs_task: definition.json().at(&["execution", "taskSupport"]).and_then(Json::as_str).as_deref()
                == Some("required"),
            is_memory: MEMORY_TOOLS.contains(&&*id),
            mirrored: Param::of_tool(&definition).unwrap_or_default(),
            id,
            name,
            definition,
        }
    }

    /// The URI of its user interface.
    pub fn app(&self) -> Option<Cow<'_, str>> {
        let uri = self.definition.meta("ui").and_then(|ui| ui.get("resourceUri"));
        uri.or_else(|| self.definition.meta("ui/resourceUri"))?.as_str()
    }

    /// The name that its first definition is kept under.
    pub fn pin_name(&self) -> String {
        let name = self.name.escape_debug().to_string();
        // No escaped name holds a tab.
        if name.len() <= MAX_PIN_NAME_BYTES { name } else { format!("\t{}", hex::encode(digest(name.as_bytes()))) }
    }

    /// The same tool under the id that it gets when its usual one is taken.
    pub fn displaced(&self, server: &str) -> Self {
        let id: Arc<str> = names::displaced_id(server, &self.name).into();
        Self { facts: Arc::new(facts::tool_facts(&id, &self.name, &self.definition)), id, ..self.clone() }
    }
}
