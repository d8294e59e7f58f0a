//! What one caller sees: names, permissions, and lists that are rendered once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use indexmap::IndexMap;
use mews_callers::TurnScope;
use mews_config::{Permission, Transport};
use mews_tools::search::Index;
use mews_wire::protocol::TASKS_EXTENSION;
use mews_wire::{Era, Json, Kind, Object, Patch, method, quote};

use crate::agent::Agent;
use crate::built_in::{self, Family};
use crate::content::{Content, ContentKind, ContentRules};
use crate::offer::Offer;
use crate::resources::{Resources, unaliased};
use crate::route::{Access, Basis, Provider, Route};
use crate::server::Server;
use crate::visibility::{Location, ServerNames};
use crate::{adapt, names};

type Table<T> = IndexMap<Arc<str>, T, foldhash::fast::RandomState>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ViewKey {
    /// See [`Caller::key`].
    pub caller: Arc<str>,
    pub turn: Option<TurnScope>,
    pub server: Option<Arc<str>>,
    pub location: Location,
    /// For each source that is not seen as usual: its position, and the listing and variant seen instead.
    pub own: Vec<(usize, Option<(u64, String)>)>,
}

#[derive(Default)]
pub struct View {
    /// Also the tools that the caller may not use, by the name that it would call them.
    tools: Table<Route>,
    /// Where in `tools` those of a server with an alias are, by their real ids, which operators call them by.
    real_ids: Table<usize>,
    server_names: ServerNames,
    /// Those in scope.
    prompts: Table<Prompt>,
    pub resources: Resources,
    rules: ContentRules,
    /// The servers of which anything is in scope.
    pub offers: Vec<Arc<Offer>>,
    serves_one: bool,
    /// The agent has every result masked.
    pub masks: bool,
    /// Most tools are not listed, but found with `search_tool`.
    searches: bool,
    searchable: OnceLock<(Index, Vec<Object>)>,
    rendered: [[OnceLock<Object>; 2]; 5],
    digests: OnceLock<[u64; 4]>,
}

pub struct Prompt {
    pub offer: Arc<Offer>,
    /// The server's name for it.
    pub name: Box<str>,
    permission: Permission,
    definition: Object,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
    Skills,
}

impl List {
    /// Those whose changes are announced.
    const ANNOUNCED: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn of_method(method: &str) -> Option<Self> {
        Self::ANNOUNCED.into_iter().chain([Self::Skills]).find(|list| list.method_and_key().0 == method)
    }

    pub fn method_and_key(self) -> (&'static str, &'static str) {
        match self {
            Self::Tools => (method::LIST_TOOLS, "tools"),
            Self::Prompts => (method::LIST_PROMPTS, "prompts"),
            Self::Resources => (method::LIST_RESOURCES, "resources"),
            Self::Templates => (method::LIST_TEMPLATES, "resourceTemplates"),
            Self::Skills => (method::LIST_SKILLS, "skills"),
        }
    }
}

impl View {
    pub fn new(agent: &Agent, key: &ViewKey, offers: impl Iterator<Item = Arc<Offer>>, basis: &Basis<'_>) -> Self {
        let reaches_servers = key.turn.is_none_or(|turn| turn.reaches_servers());
        let rules = ContentRules::of(reaches_servers.then_some(&agent.config));
        let mut view = Self { serves_one: key.server.is_some(), masks: agent.config.mask, rules, ..Self::default() };
        view.server_names =
            basis.visibility.names(agent.config.client.as_deref(), &key.location, key.server.as_deref());
        // Over every server, so that an id is the same for all callers.
        let (mut tool_ids, mut prompt_ids) = (HashSet::default(), HashSet::default());
        for offer in offers {
            let server = &offer.server;
            // Nobody's view is what an operator inspects a server through.
            let is_hidden = server.is_owned && agent.name != Agent::nobody().name;
            let known_as = view.server_names.get(&server.name).filter(|_| !is_hidden).cloned();
            let (is_served, alias) = (known_as.is_some(), known_as.filter(|name| *name != server.name));
            let aliased = |name: &str| Some(names::id(alias.as_ref()?, name, server.resolved.prefix).into());
            let mut in_scope = view.rules.may_reach(server);
            for tool in &offer.tools {
                let tool =
                    if tool_ids.contains(&tool.id) { Arc::new(tool.displaced(&server.name)) } else { tool.clone() };
                if tool_ids.insert(tool.id.clone()) && is_served {
                    let shown = match view.serves_one {
                        true => tool.name.clone(),
                        false => free_name(&view.tools, aliased(&tool.name), &tool.id, server, &tool.name),
                    };
                    if shown != tool.id && !view.serves_one {
                        view.real_ids.insert(tool.id.clone(), view.tools.len());
                    }
                    let route = Route::new(agent, key.turn, Provider::Server(offer.clone()), tool, basis);
                    // The memory tools that every turn has bring nothing else of their server along.
                    if reaches_servers && route.access == Access::Listed && agent.config.may_use(route.named()) {
                        in_scope = true;
                        view.rules.apps.extend(route.tool.app().map(|uri| (server.name.clone(), uri.into_owned())));
                    }
                    view.tools.insert(shown, route);
                }
            }
            for (prompt, name) in offer.prompts.iter().filter_map(|prompt| Some((prompt, prompt.string("name")?))) {
                let ids =
                    [names::id(&server.name, &name, server.resolved.prefix), names::displaced_id(&server.name, &name)];
                let Some(id) = ids.into_iter().find(|id| prompt_ids.insert(id.clone())) else { continue };
                let permission = view.rules.prompt(server, &id, &name);
                if is_served && permission != Permission::Never {
                    in_scope = true;
                    let shown = match view.serves_one {
                        true => name.as_ref().into(),
                        false => free_name(&view.prompts, aliased(&name), &id.into(), server, &name),
                    };
                    let (offer, name, definition) = (offer.clone(), name.as_ref().into(), prompt.clone());
                    view.prompts.insert(shown, Prompt { offer, name, permission, definition });
                }
            }
            view.offers.extend((is_served && in_scope).then_some(offer));
        }
        if !view.serves_one {
            view.searches = built_in::searches(&agent.config, key.turn);
            let (has_folders, has_processes) =
                (key.turn.is_some_and(|turn| turn.has_folders), basis.config.security.allows(Transport::Stdio));
            // An agent platform may have registered its own under the same name.
            for (family, tool) in built_in::offered(has_folders, view.searches, has_processes, basis.has_media) {
                view.tools
                    .entry(tool.id.clone())
                    .or_insert_with(|| Route::new(agent, key.turn, Provider::BuiltIn(family), tool, basis));
            }
        }
        view.resources = Resources::new(&view.offers);
        view
    }

    pub fn tool(&self, name: &str) -> Option<&Route> {
        self.tools.get(name).or_else(|| Some(&self.tools[*self.real_ids.get(name)?]))
    }

    /// What the caller calls this server. `None` if it belongs to another project or client, or another has its name.
    pub fn name_of(&self, server: &str) -> Option<&Arc<str>> {
        self.server_names.get(server)
    }

    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.tools.values()
    }

    /// By the server's own name for the tool.
    pub fn route_of(&self, server: &str, tool: &str) -> Option<&Route> {
        self.routes().find(|route| *route.tool.name == *tool && **route.server_name() == *server)
    }

    pub fn prompt(&self, name: &str) -> Option<&Prompt> {
        self.prompts.get(name)
    }

    pub fn offer(&self, server: &str) -> Option<&Arc<Offer>> {
        self.offers.iter().find(|offer| *offer.server.name == *server)
    }

    /// A request for what the caller calls `id` and the server `name`, with the caller's permission for it.
    pub fn content(
        &self,
        method: &'static str,
        kind: ContentKind,
        server: &Arc<Server>,
        id: &str,
        name: &str,
    ) -> Content {
        let permission = match kind {
            ContentKind::Prompt => self.prompt(id).map_or(Permission::Never, |prompt| prompt.permission),
            ContentKind::Resource => self.rules.resource(server, name),
            // Its id is signed for its owner.
            ContentKind::Task => Permission::Always,
        };
        let (server, variant) = (server.clone(), String::new());
        Content { method, kind, server, variant, id: id.into(), name: name.into(), permission }
    }

    /// Those of a server's resources, templates or skills that are in scope.
    pub fn allowed<'a>(&'a self, offer: &'a Offer, items: &'a [Object]) -> impl Iterator<Item = &'a Object> {
        items.iter().filter(|item| {
            let uri = item.string("uri").or_else(|| item.string("uriTemplate")).unwrap_or_default();
            self.rules.resource(&offer.server, &uri) != Permission::Never
        })
    }

    /// A server's directory, with its URIs as the caller sees them, without the entries that are out of scope.
    pub fn directory(&self, server: &Server, result: &Object) -> Object {
        let is_allowed = |entry: &Object| {
            let uri = entry.string("uri").unwrap_or_default();
            let own = unaliased(&uri).map_or(uri.to_string(), |(_, own)| own);
            self.rules.resource(server, &own) != Permission::Never
        };
        let entries: Vec<_> =
            result.objects("resources").filter(is_allowed).map(|entry| entry.as_str().to_owned()).collect();
        result.patched(&[("resources", Some(&format!("[{}]", entries.join(","))))])
    }

    /// The whole result of a list method.
    pub fn list(&self, list: List, era: Era) -> &Object {
        self.rendered[list as usize][era as usize].get_or_init(|| {
            let (method, key) = list.method_and_key();
            let items = self.items(list, era);
            let items: Vec<_> = items.iter().map(Object::as_str).collect();
            let result = Object::of(&[(key, Some(&format!("[{}]", items.join(","))))]);
            if era == Era::Modern { adapt::modern_result(&result, method) } else { result }
        })
    }

    /// One for each announced [`List`], which differs when the list does.
    pub fn digests(&self) -> [u64; 4] {
        let digest = |list| BuildHasherDefault::<DefaultHasher>::new().hash_one(self.list(list, Era::Legacy).as_str());
        *self.digests.get_or_init(|| List::ANNOUNCED.map(digest))
    }

    /// The definitions of the tools that the caller may use and `wanted` picks, under the names that it calls them.
    fn definitions(&self, era: Era, wanted: impl Fn(&Route) -> bool) -> Vec<Object> {
        let usable = self.tools.iter().filter(|(_, route)| route.access == Access::Listed && wanted(route));
        usable
            .map(|(name, route)| {
                self.resources.expose(route.server_name(), renamed(&route.definition(era), name), None)
            })
            .collect()
    }

    fn is_shown(&self, route: &Route) -> bool {
        !self.searches || route.family() == Some(Family::Search) || route.tool.id.starts_with("memory_")
    }

    /// The tools in its list.
    pub fn shown(&self) -> impl Iterator<Item = &Route> {
        self.routes().filter(|route| route.access == Access::Listed && self.is_shown(route))
    }

    /// The tools that are not shown, and an index of them.
    pub fn searchable(&self) -> &(Index, Vec<Object>) {
        self.searchable.get_or_init(|| {
            let definitions = self.definitions(Era::Legacy, |route| !self.is_shown(route));
            let names: Vec<_> = definitions.iter().map(|tool| tool.string("name").unwrap_or_default()).collect();
            let index = Index::new(names.iter().map(|name| &**name).zip(definitions.iter().map(Object::json)));
            (index, definitions)
        })
    }

    fn items(&self, list: List, era: Era) -> Vec<Object> {
        let expose = |offer: &Offer, item: Object| self.resources.expose(&offer.server.name, item, None);
        let of_offers = |items: fn(&Offer) -> &[Object]| {
            let allowed =
                self.offers.iter().flat_map(|offer| self.allowed(offer, items(offer)).map(move |it| (offer, it)));
            allowed.map(|(offer, item)| expose(offer, item.clone())).collect()
        };
        match list {
            List::Tools => self.definitions(era, |route| self.is_shown(route)),
            List::Prompts => self.prompts.iter().map(|(name, prompt)| renamed(&prompt.definition, name)).collect(),
            List::Resources => of_offers(|offer| &offer.resources),
            List::Templates => of_offers(|offer| &offer.templates),
            List::Skills => of_offers(|offer| &offer.skills),
        }
    }

    /// Servers come and go during a session, so the core capabilities are always declared.
    pub fn capabilities(&self, era: Era) -> Object {
        let same_era = || self.offers.iter().filter(|offer| offer.listing.era() == era);
        let merged = |key: &str| {
            let declared = self.offers.iter().flat_map(|offer| {
                let members = offer.capability(&[key]).into_iter().flat_map(Json::members);
                // A client refuses all of Mews for one that is not an object.
                let members = members.filter(|(_, value)| value.kind() == Kind::Object);
                members.filter(|(name, _)| name != TASKS_EXTENSION || era == Era::Modern && offer.listing.era() == era)
            });
            let declared: Vec<_> = declared.collect();
            let patches: Vec<Patch<'_>> = declared.iter().map(|(name, value)| (&**name, Some(value.text()))).collect();
            (!patches.is_empty()).then(|| Object::of(&patches))
        };
        let has_tasks =
            era == Era::Legacy && same_era().any(|offer| offer.advertises(&["tasks", "requests", "tools", "call"]));
        Object::of(&[
            ("tools", Some(r#"{"listChanged":true}"#)),
            ("prompts", Some(r#"{"listChanged":true}"#)),
            ("resources", Some(r#"{"subscribe":true,"listChanged":true}"#)),
            ("completions", Some("{}")),
            ("logging", Some("{}")),
            ("tasks", has_tasks.then_some(r#"{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}"#)),
            ("extensions", merged("extensions").as_ref().map(Object::as_str)),
            ("experimental", merged("experimental").as_ref().map(Object::as_str)),
        ])
    }

    pub fn instructions(&self) -> Option<String> {
        let sections = self.offers.iter().filter_map(|offer| {
            let text = offer.server.secrets.remove_from_text(offer.listing.instructions.as_deref()?);
            let name = self.name_of(&offer.server.name)?;
            Some(if self.serves_one { text.into_owned() } else { format!("## {name}\n\n{text}") })
        });
        sections.reduce(|all, section| all + "\n\n" + &section)
    }
}

/// An alias can give two servers' items one name where their ids differ, and then the later one is tagged.
fn free_name<T>(taken: &Table<T>, aliased: Option<Arc<str>>, id: &Arc<str>, server: &Server, name: &str) -> Arc<str> {
    let wanted = aliased.unwrap_or_else(|| id.clone());
    if taken.contains_key(&wanted) { names::displaced_id(&server.name, name).into() } else { wanted }
}

fn renamed(item: &Object, name: &str) -> Object {
    if item.string("name").as_deref() == Some(name) {
        item.clone()
    } else {
        item.patched(&[("name", Some(&quote(name)))])
    }
}
