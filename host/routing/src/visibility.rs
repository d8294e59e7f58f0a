//! Which servers a caller sees, by its client and its folder, and what it calls them.

use std::cmp::Reverse;
use std::path::{Component, Path};
use std::sync::Arc;

use foldhash::HashMap;
use mews_callers::Client;
use mews_config::Variables;

use crate::names;
use crate::server::Declared;

/// Where a view is seen from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    /// An operator's: the servers of every project, under their real names.
    Everywhere,
    /// A folder that is unknown, or in no server's project.
    Outside,
    /// The nearest project around the caller's folder. Any other that holds the folder holds this one too.
    Project(Arc<Path>),
}

/// What a caller calls each server that it sees, by the server's real name.
pub type ServerNames = HashMap<Arc<str>, Arc<str>>;

struct Scope {
    name: Arc<str>,
    alias: Arc<str>,
    is_prefixed: bool,
    is_enabled: bool,
    /// `None` for a server of no project. One whose projects cannot be read is in none of them.
    projects: Option<Vec<Arc<Path>>>,
    clients: Vec<String>,
}

/// Covers the servers that do not run too: calls meant for one of them must not go to another of its name.
#[derive(Default)]
pub struct Visibility {
    /// Oldest first.
    scopes: Vec<Scope>,
    /// Deepest first.
    projects: Vec<Arc<Path>>,
}

/// Without links. A folder that is not on this machine is taken as it is written.
fn real_folder(folder: &Path) -> Option<Arc<Path>> {
    let is_plain = || folder.components().all(|part| part != Component::ParentDir);
    folder.canonicalize().ok().map(Arc::from).or_else(|| is_plain().then(|| folder.into()))
}

fn depth(folder: &Path) -> usize {
    folder.components().count()
}

impl Scope {
    fn lists(&self, client: Option<&str>) -> bool {
        client.is_some_and(|client| self.clients.iter().any(|listed| listed.eq_ignore_ascii_case(client)))
    }

    fn admits(&self, client: Option<&str>) -> bool {
        client.is_none() || self.clients.is_empty() || self.lists(client)
    }

    /// The depth of its nearest project, 0 if it needs none, and `None` if it is not seen from there.
    fn nearness(&self, location: &Location) -> Option<usize> {
        match (&self.projects, location) {
            (None, _) | (_, Location::Everywhere) => Some(0),
            (Some(_), Location::Outside) => None,
            (Some(projects), Location::Project(nearest)) => {
                projects.iter().filter(|project| nearest.starts_with(project)).map(|project| depth(project)).max()
            }
        }
    }
}

impl Visibility {
    pub fn new<'a>(servers: impl Iterator<Item = &'a Declared>, variables: &Variables) -> Self {
        let scope = |Declared { name, config, .. }: &Declared| Scope {
            name: name.clone(),
            alias: config.alias.as_deref().map_or_else(|| name.clone(), Arc::from),
            is_prefixed: config.prefix,
            is_enabled: config.enabled,
            projects: (!config.projects.is_empty())
                .then(|| config.project_folders(variables).filter_map(|folder| real_folder(&folder.ok()?)).collect()),
            clients: config.clients.clone(),
        };
        let scopes: Vec<_> = servers.map(scope).collect();
        let mut projects: Vec<_> = scopes.iter().flat_map(|scope| scope.projects.iter().flatten().cloned()).collect();
        projects.sort_by_cached_key(|project| (Reverse(depth(project)), project.clone()));
        projects.dedup();
        Self { scopes, projects }
    }

    pub fn has_projects(&self) -> bool {
        !self.projects.is_empty()
    }

    #[inline]
    pub fn location_of(&self, client: &Client) -> Location {
        if self.projects.is_empty() || client.has_stand_in_folder {
            return Location::Outside;
        }
        client.folder().map_or(Location::Outside, |folder| self.locate(&folder))
    }

    fn locate(&self, folder: &Path) -> Location {
        let nearest = real_folder(folder).and_then(|real| self.projects.iter().find(|it| real.starts_with(it)));
        nearest.cloned().map_or(Location::Outside, Location::Project)
    }

    /// Whether this tool name could lead elsewhere once the caller's folder is known.
    pub fn depends_on_folder(&self, client: &Client, tool: &str) -> bool {
        self.scopes.iter().filter(|scope| scope.projects.is_some()).any(|scope| {
            [&scope.alias, &scope.name].into_iter().any(|name| match &client.server {
                Some(only) => only == name,
                None => names::may_belong_to(tool, name, scope.is_prefixed),
            })
        })
    }

    /// With `only`, just the server that the caller knows by that name, or else the one that really has it.
    pub fn names(&self, client: Option<&str>, location: &Location, only: Option<&str>) -> ServerNames {
        let admitted = self.scopes.iter().filter(|scope| scope.admits(client));
        let mut seen: Vec<_> = admitted
            .filter_map(|scope| Some((scope, (scope.nearness(location)?, scope.is_enabled, scope.lists(client)))))
            .collect();
        seen.sort_by_key(|(scope, rank)| (Reverse(*rank), scope.alias != scope.name));

        let mut holders: HashMap<&Arc<str>, (&Scope, _)> = HashMap::default();
        let mut tied = Vec::new();
        for (scope, rank) in seen {
            let name = if *location == Location::Everywhere { &scope.name } else { &scope.alias };
            let (holder, holder_rank) = *holders.entry(name).or_insert((scope, rank));
            if holder.name != scope.name && holder_rank == rank {
                tied.push((scope, rank));
            }
        }
        // Neither is meant to replace the other, as with two clients' servers for an agent that sees both.
        for (scope, rank) in tied {
            holders.entry(&scope.name).or_insert((scope, rank));
        }

        let mut names: ServerNames =
            holders.into_iter().map(|(name, (scope, _))| (scope.name.clone(), name.clone())).collect();
        if let Some(only) = only {
            let is_known_so = names.values().any(|name| **name == *only);
            names.retain(|real, name| **(if is_known_so { &*name } else { real }) == *only);
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use mews_config::ServerConfig;
    use serde_json::{Value, json};

    use super::*;

    fn visibility(servers: &Value) -> Visibility {
        let declared = servers.as_array().unwrap().iter().map(|pair| Declared {
            name: pair[0].as_str().unwrap().into(),
            config: ServerConfig::from_json(pair[1].as_object().unwrap()).unwrap(),
            record: None,
        });
        Visibility::new(declared.collect::<Vec<_>>().iter(), &Variables::from_env(None))
    }

    fn seen(visibility: &Visibility, client: Option<&str>, folder: &str) -> String {
        let names = visibility.names(client, &visibility.locate(Path::new(folder)), None);
        let mut names: Vec<_> = names.iter().map(|(real, name)| format!("{name}={real}")).collect();
        names.sort();
        names.join(" ")
    }

    #[test]
    fn the_nearest_project_has_the_name() {
        let visibility = visibility(&json!([
            ["db", {}],
            ["shop", {"alias": "db", "projects": ["/no/shop/"]}],
            ["api", {"alias": "db", "projects": ["/no/shop/api", "/no/blog"], "enabled": false}],
            ["lint", {"projects": ["/no/shop"]}],
            ["lost", {"projects": ["${MEWS_TEST_UNSET}"]}],
        ]));
        for (folder, expected) in [
            ("/", "db=db"),
            ("/no", "db=db"),
            ("/no/shop", "db=shop lint=lint"),
            ("/no/shop/web/src", "db=shop lint=lint"),
            ("/no/shop/api/src", "db=api lint=lint"),
            ("/no/blog", "db=api"),
            ("/no/shopping", "db=db"),
            ("/no/shop/../elsewhere", "db=db"),
        ] {
            assert_eq!(seen(&visibility, None, folder), expected, "{folder}");
        }
    }

    #[test]
    fn a_client_keeps_its_own_server_of_a_name() {
        let visibility = visibility(&json!([
            ["db-b", {"alias": "db", "clients": ["b"]}],
            ["db", {}],
            ["db-c", {"alias": "db", "clients": ["c"], "enabled": false}],
            ["db-a", {"alias": "db", "clients": ["A"]}],
        ]));
        for (client, expected) in
            [(Some("a"), "db=db-a"), (Some("b"), "db=db-b"), (Some("c"), "db=db"), (None, "db-a=db-a db-b=db-b db=db")]
        {
            assert_eq!(seen(&visibility, client, "/"), expected, "{client:?}");
        }
    }
}
