//! What servers offer besides tools, and which of it an agent may have.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashSet;
use mews_config::{AgentConfig, Permission, ToolName, ToolPattern};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::server::Server;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContentKind {
    Prompt,
    Resource,
    Task,
}

/// A request for a prompt, a resource or a task, with its server found.
pub struct Content {
    pub method: &'static str,
    pub kind: ContentKind,
    pub server: Arc<Server>,
    /// That of the listing that the caller sees.
    pub variant: String,
    /// What the caller calls it.
    pub id: String,
    /// What the server calls it.
    pub name: String,
    pub permission: Permission,
}

impl ContentKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Task => "task",
        }
    }
}

/// The URI as it is written, and as a server may read it if that differs: `a://b/c/%2e%2e/d` is also `a://b/d`.
pub fn readings(uri: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut pieces = uri.split('%');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape = format!("%{}", piece.get(..2).unwrap_or(piece));
        let character = percent_decode_str(&escape).decode_utf8_lossy();
        let is_plain = character.chars().all(|it| it.is_ascii_alphanumeric() || "-._~/\\".contains(it));
        decoded.extend([if is_plain { &*character } else { &escape }, &piece[escape.len() - 1..]]);
    }
    let decoded = decoded.replace('\\', "/");
    // A template is not a URL yet, and keeps its braces.
    let resolved = Url::parse(&decoded).map_or(decoded, |url| url.as_str().replace("%7B", "{").replace("%7D", "}"));
    let differs = resolved != uri && resolved.strip_suffix('/') != Some(uri);
    [Some(uri.into()), differs.then_some(resolved.into())].into_iter().flatten()
}

/// An agent's list and permissions, as they apply to prompts and resources.
#[derive(Default)]
pub struct ContentRules {
    /// `None` allows nothing.
    agent: Option<AgentConfig>,
    /// The user interfaces of the tools that it may use, by server and URI.
    pub apps: HashSet<(Arc<str>, String)>,
}

impl ContentRules {
    pub fn of(agent: Option<&AgentConfig>) -> Self {
        Self { agent: agent.cloned(), apps: HashSet::default() }
    }

    /// Whether its list takes in the whole server or some of its resources, and no `never` takes those out.
    pub fn may_reach(&self, server: &Server) -> bool {
        let names_some = |pattern: &ToolPattern| pattern.names_resources_of(&server.name);
        let lifts = |pattern: &ToolPattern, said| said != Permission::Never && names_some(pattern);
        self.is_listed(server, names_some) && self.permission(server, lifts) != Permission::Never
    }

    pub fn prompt(&self, server: &Server, id: &str, name: &str) -> Permission {
        let names_it = |pattern: &ToolPattern| pattern.matches(ToolName { id, server: Some(&server.name), tool: name });
        match self.is_listed(server, names_it) {
            true => self.permission(server, |pattern, _| names_it(pattern)),
            false => Permission::Never,
        }
    }

    /// Each reading of the URI has to pass.
    pub fn resource(&self, server: &Server, uri: &str) -> Permission {
        let is_app = self.apps.contains(&(server.name.clone(), uri.to_owned()));
        let of_reading = |uri: Cow<'_, str>| {
            // A refusal is not got round by letter case, and an allowance is never wider than it was written.
            let names_it = |pattern: &ToolPattern, permission| {
                pattern.names_resource(&server.name, &uri, permission != Permission::Always)
            };
            match self.own(server, names_it) {
                own if is_app => own.map_or(Permission::Always, |(_, said)| said),
                _ if self.is_listed(server, |pattern| names_it(pattern, Permission::Always)) => {
                    self.permission(server, names_it)
                }
                _ => Permission::Never,
            }
        };
        readings(uri).map(of_reading).max().unwrap_or(Permission::Never)
    }

    fn is_listed(&self, server: &Server, names_it: impl Fn(&ToolPattern) -> bool) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.may_use(all_of(server)) || agent.tools.iter().any(names_it))
    }

    /// As for a tool, an entry without `*` wins, and among patterns the strictest. But what is said of a whole server
    /// is meant for its tools, unless it is `never`.
    fn permission(&self, server: &Server, names_it: impl Fn(&ToolPattern, Permission) -> bool) -> Permission {
        let is_a_clients = self.agent.as_ref().is_some_and(|agent| agent.client.is_some());
        if is_a_clients && server.resolved.permission == Permission::Never {
            return Permission::Never;
        }
        let unless_never = |said| if said == Permission::Never { said } else { Permission::Always };
        let of_server = self.agent.as_ref().and_then(|agent| agent.permission_for(all_of(server)));
        let said = self.own(server, names_it).max(of_server.map(|said| (false, unless_never(said))));
        said.map_or(unless_never(server.resolved.permission), |(_, said)| said)
    }

    /// The weightiest of the entries that single it out: whether it has no `*`, and what it says.
    fn own(&self, server: &Server, names_it: impl Fn(&ToolPattern, Permission) -> bool) -> Option<(bool, Permission)> {
        let entries = self.agent.iter().flat_map(|agent| &agent.permissions);
        let own = entries.filter(|(pattern, said)| !pattern.matches(all_of(server)) && names_it(pattern, **said));
        own.map(|(pattern, said)| (pattern.is_exact(), *said)).max()
    }
}

/// Only a pattern that takes in the whole server matches this.
fn all_of(server: &Server) -> ToolName<'_> {
    ToolName { id: "", server: Some(&server.name), tool: "" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::readings;

    #[test]
    fn a_uri_is_also_read_as_a_server_may_read_it() {
        for (uri, other) in [
            ("docs://public/a%20b%40c", None),
            ("https://example.com", None),
            ("db://{table}/rows/{id}", None),
            ("not a url %", None),
            ("docs://wiki/public/../secret", Some("docs://wiki/secret")),
            ("docs://wiki/public/%2e%2E%2fsecret", Some("docs://wiki/secret")),
            ("docs://wiki/public/..\\%73ecret", Some("docs://wiki/secret")),
            ("FILE://localhost/etc/./passwd", Some("file:///etc/passwd")),
        ] {
            assert_eq!(readings(uri).collect::<Vec<_>>(), [Some(uri), other].into_iter().flatten().collect::<Vec<_>>());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_last_reading_climbs_no_folder(path in r"(a|é|%|\.\.|%2e|%2E%2e|/|%2f|\\|%5C){0,12}") {
            let uri = format!("docs://wiki/{path}");
            let last = readings(&uri).last().unwrap().to_lowercase();
            prop_assert!(last.split(['/', '\\']).all(|part| part != ".." && part != "%2e%2e"), "{last}");
        }
    }
}
