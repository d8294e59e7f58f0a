//! Which server a resource's URI leads to.
//!
//! A URI keeps its spelling unless it would lead the caller to another server. Then it gets an alias
//! with the same scheme, which names the server: `ui://app` becomes `ui://via-mews.b/app`.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use mews_callers::Caller;
use mews_replicas::Outbox;
use mews_wire::Object;
use parking_lot::Mutex;

use crate::edit::edit_strings;
use crate::offer::Offer;

pub const LINK_NOTICE: &str = "link";
const MAX_SKILL_DEPTH: usize = 32;
const ALIAS_MARK: &str = "via-mews.";

/// Where a server may name a resource in a definition, a result or a notification.
const URIS: [&[&str]; 12] = [
    &["uri"],
    &["uriTemplate"],
    &["contents", "uri"],
    &["resources", "uri"],
    &["skill", "uri"],
    &["skill", "resources", "uri"],
    &["content", "uri"],
    &["content", "resource", "uri"],
    &["messages", "content", "uri"],
    &["messages", "content", "resource", "uri"],
    &["_meta", "ui", "resourceUri"],
    &["_meta", "ui/resourceUri"],
];

/// The scheme with its punctuation, and the rest.
fn split_scheme(uri: &str) -> (&str, &str) {
    let colon = uri.find(':').map_or(0, |colon| colon + 1);
    uri.split_at(if uri[colon..].starts_with("//") { colon + 2 } else { colon })
}

fn alias(server: &str, uri: &str) -> String {
    let (scheme, rest) = split_scheme(uri);
    format!("{scheme}{ALIAS_MARK}{server}/{rest}")
}

/// The server that an alias names, and that server's own URI.
pub fn unaliased(uri: &str) -> Option<(&str, String)> {
    let (scheme, rest) = split_scheme(uri);
    let (server, rest) = rest.strip_prefix(ALIAS_MARK)?.split_once('/')?;
    Some((server, format!("{scheme}{rest}")))
}

/// Whether some values for the template's expressions give `uri`.
fn matches_template(template: &str, uri: &str) -> bool {
    let mut literals = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, literal)| literal));
    let Some(rest) = literals.next().and_then(|first| uri.strip_prefix(first)) else { return false };
    let Some(last) = literals.next_back() else { return rest.is_empty() };
    let rest = literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// The resources of the servers in one caller's scope. The first server to offer a URI keeps it.
#[derive(Default)]
pub struct Resources {
    offers: Vec<Arc<Offer>>,
    listed: HashMap<Box<str>, usize>,
    templates: Vec<(Box<str>, usize)>,
    /// By directory. A skill's files name each other by relative paths, so they all lead to one server.
    skills: HashMap<Box<str>, usize>,
}

impl Resources {
    pub fn new(offers: &[Arc<Offer>]) -> Self {
        let offers: Vec<_> = offers.iter().filter(|offer| offer.advertises(&["resources"])).cloned().collect();
        let mut resources = Self::default();
        for (index, offer) in offers.iter().enumerate() {
            let templates = offer.templates.iter().filter_map(|template| template.string("uriTemplate"));
            resources.templates.extend(templates.map(|template| (template.into(), index)));
            for uri in offer.skills.iter().filter_map(|skill| skill.string("uri")) {
                resources.skills.entry(uri.strip_suffix("/SKILL.md").unwrap_or(&uri).into()).or_insert(index);
            }
            let listed = offer.resources.iter().filter_map(|resource| resource.string("uri"));
            let apps = offer.tools.iter().filter_map(|tool| tool.app());
            for uri in listed.chain(apps) {
                resources.listed.entry(uri.into()).or_insert(index);
            }
        }
        Self { offers, ..resources }
    }

    fn declared(&self, uri: &str) -> Option<&Arc<Offer>> {
        let same = || self.templates.iter().find(|(template, _)| **template == *uri);
        let matching = || self.templates.iter().find(|(template, _)| matches_template(template, uri));
        let directories = uri.match_indices('/').map(|(end, _)| &uri[..end]).take(MAX_SKILL_DEPTH).chain([uri]);
        let in_skills = directories.filter_map(|directory| self.skills.get(directory));
        let index =
            in_skills.chain(self.listed.get(uri)).min().or_else(|| same().or_else(matching).map(|(_, index)| index))?;
        Some(&self.offers[*index])
    }

    fn named(&self, server: &str) -> Option<&Arc<Offer>> {
        // A client's URL library may lower the case of what it takes for a host.
        let exact = self.offers.iter().find(|offer| *offer.server.name == *server);
        exact.or_else(|| self.offers.iter().find(|offer| offer.server.name.eq_ignore_ascii_case(server)))
    }

    /// The server behind a client's URI, and that server's own URI.
    pub fn route<'a>(&self, links: &Links, caller: &Caller, uri: &'a str) -> Option<(&Arc<Offer>, Cow<'a, str>)> {
        let scheme = split_scheme(uri).0;
        if let Some((server, own_uri)) = unaliased(uri)
            && let Some(offer) = self.named(server)
        {
            return Some((offer, own_uri.into()));
        }
        let linked = || self.named(&links.source(caller, uri)?);
        let uses_scheme = |index: &usize| {
            let known = self
                .listed
                .iter()
                .chain(&self.skills)
                .chain(self.templates.iter().map(|(template, index)| (template, index)));
            known.filter(|(_, owner)| *owner == index).any(|(known, _)| known.starts_with(scheme))
        };
        // A URI that nobody declared goes only where nothing else could be meant.
        let only = |candidates: Vec<usize>| (candidates.len() == 1).then(|| &self.offers[candidates[0]]);
        let all = || 0..self.offers.len();
        let guessed = || only(all().collect()).or_else(|| only(all().filter(uses_scheme).collect()));
        Some((self.declared(uri).or_else(linked).or_else(guessed)?, uri.into()))
    }

    /// A server's payload with URIs that lead back to it. `linked` remembers and tells who owns an undeclared one.
    pub fn expose(&self, server: &Arc<str>, payload: Object, linked: Option<(&Links, &Caller)>) -> Object {
        if self.offers.len() < 2 || self.offers.iter().all(|offer| offer.server.name != *server) {
            return payload;
        }
        if memchr::memmem::find(payload.as_str().as_bytes(), br#"ri""#).is_none()
            && payload.get("uriTemplate").is_none()
        {
            return payload;
        }
        edit_strings(payload, &URIS, &|uri| {
            let declared = self.declared(uri).map(|offer| offer.server.name.clone());
            let owner = declared.or_else(|| linked.map(|(links, caller)| links.claim(caller, uri, server)));
            // A server must not be able to pass off its URI as another's alias.
            let is_misleading =
                owner.is_some_and(|owner| owner != *server) || split_scheme(uri).1.starts_with(ALIAS_MARK);
            is_misleading.then(|| alias(server, uri))
        })
    }
}

/// The servers whose results held links that no list declares, in two generations of which the older is dropped.
#[derive(Default)]
pub struct Links {
    hasher: std::hash::RandomState,
    generations: Mutex<[HashMap<u64, Arc<str>>; 2]>,
    replicas: Option<Outbox>,
}

impl Links {
    const GENERATION_SIZE: usize = 32_768;

    pub fn new(replicas: Option<Outbox>) -> Self {
        Self { replicas, ..Self::default() }
    }

    /// Replicas need one hash that all of them compute.
    fn key(&self, caller: &Caller, uri: &str) -> u64 {
        let shared = || mews_store::digest_parts(&[caller.key(), uri].map(str::as_bytes)).first_chunk().copied();
        let shared = self.replicas.as_ref().and_then(|_| shared());
        shared.map_or_else(|| self.hasher.hash_one((caller.key(), uri)), u64::from_le_bytes)
    }

    fn source(&self, caller: &Caller, uri: &str) -> Option<Arc<str>> {
        let key = self.key(caller, uri);
        self.generations.lock().iter().find_map(|links| links.get(&key).cloned())
    }

    /// The server that gave the link first.
    fn claim(&self, caller: &Caller, uri: &str, server: &Arc<str>) -> Arc<str> {
        let key = self.key(caller, uri);
        let (owner, was_recent) = self.remember(key, server);
        // Links may be many, and must leave room for events.
        if let Some(replicas) = self.replicas.as_ref().filter(|replicas| !was_recent && !replicas.is_crowded()) {
            replicas.send(LINK_NOTICE, format!("{key} {owner}"));
        }
        owner
    }

    /// Takes in another replica's claim.
    pub fn learn(&self, notice: &str) {
        if let Some((Ok(key), server)) = notice.split_once(' ').map(|(key, server)| (key.parse(), server)) {
            self.remember(key, &server.into());
        }
    }

    fn remember(&self, key: u64, server: &Arc<str>) -> (Arc<str>, bool) {
        let [recent, older] = &mut *self.generations.lock();
        let owner = recent.get(&key).or(older.get(&key)).unwrap_or(server).clone();
        if recent.len() >= Self::GENERATION_SIZE {
            *older = std::mem::take(recent);
        }
        (owner.clone(), recent.insert(key, owner).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_keeps_the_scheme() {
        assert_eq!(alias("b", "ui://app/main"), "ui://via-mews.b/app/main");
        assert_eq!(alias("b", "file:///etc/{name}"), "file://via-mews.b//etc/{name}");
        assert_eq!(alias("b", "urn:x:y"), "urn:via-mews.b/x:y");
    }

    #[test]
    fn templates_match_their_expansions() {
        for (template, uri, expected) in [
            ("db://{table}/rows/{id}", "db://users/rows/7", true),
            ("db://{table}/rows/{id}", "db://users/columns/7", false),
            ("file:///{+path}.md", "file:///a/b.md.md", true),
            ("file:///{+path}.md", "file:///a/b.txt", false),
            ("q://find{?text,limit}", "q://find", true),
            ("plain://x", "plain://xy", false),
        ] {
            assert_eq!(matches_template(template, uri), expected, "{template} {uri}");
        }
    }
}
