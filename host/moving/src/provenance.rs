//! Which server of Mews stands for which entry of a client.

use std::path::PathBuf;

use mews_clients::{Server, launch};
use mews_contract::Result;
use mews_routing::Declared;
use mews_store::{Store, hash_token};
use serde_json::json;

/// `entry:KEY:SERVER` holds the files that the server's values were taken from.
const LINKS: &str = "entry:";
/// Version 0.1.0 wrote `imported:LAUNCH` with a server's id, and gave that server no scope.
const UNSCOPED: &str = "imported:";

/// An entry that was imported. The server's keys may have changed since.
#[derive(Clone, PartialEq)]
pub struct Link {
    entry: String,
    server: String,
    pub files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Provenance {
    links: Vec<Link>,
    /// The settings of version 0.1.0, each with its server's id.
    unscoped: Vec<(String, String)>,
}

fn digest(text: &str) -> String {
    hex::encode(hash_token(text))
}

/// The same in each client that has the entry.
pub fn entry_key(written: &Server) -> String {
    let scoped = written.scoped();
    digest(&json!([launch(&scoped), written.scope.name, scoped.projects]).to_string())
}

async fn links_under(store: &Store, prefix: &str) -> Result<Vec<Link>> {
    let links = store.settings_under(prefix).await?.into_iter().filter_map(|(name, files)| {
        let (entry, server) = name.strip_prefix(LINKS)?.split_once(':')?;
        Some(Link { entry: entry.into(), server: server.into(), files: serde_json::from_str(&files.0).ok()? })
    });
    Ok(links.collect())
}

impl Provenance {
    pub async fn load(store: &Store) -> Result<Self> {
        let unscoped = store.settings_under(UNSCOPED).await?.into_iter().map(|(name, server)| (name, server.0));
        Ok(Self { unscoped: unscoped.collect(), links: links_under(store, LINKS).await? })
    }

    /// As much as [`Self::counterpart`] needs for this entry.
    pub async fn of_entry(store: &Store, written: &Server) -> Result<Self> {
        Ok(Self { links: links_under(store, &format!("{LINKS}{}:", entry_key(written))).await?, ..Self::default() })
    }

    pub async fn link(store: &Store, entry: &str, server: &str, files: &[PathBuf]) -> Result<()> {
        let name = format!("{LINKS}{entry}:{server}");
        let known = links_under(store, &name).await?.into_iter().flat_map(|link| link.files);
        let files: indexmap::IndexSet<_> = known.chain(files.iter().cloned()).collect();
        let files: Vec<_> = files.iter().filter_map(|file| file.to_str()).collect();
        Ok(store.set_setting(&name, &json!(files).to_string()).await?)
    }

    pub fn links_of<'a>(&'a self, server: &'a Declared) -> impl Iterator<Item = &'a Link> {
        self.links.iter().filter(|link| link.server == server.id())
    }

    pub fn is_linked(&self, server: &Declared) -> bool {
        self.links_of(server).next().is_some()
    }

    /// Version 0.1.0 imported it, and not every entry that it stands for has been imported again.
    pub fn is_unscoped(&self, server: &Declared) -> bool {
        self.unscoped.iter().any(|(_, id)| id == server.id())
    }

    /// Whether version 0.1.0 took this server for the entry.
    pub fn is_unscoped_for(&self, server: &Declared, written: &Server) -> bool {
        let written = launch(&written.config);
        let setting = (format!("{UNSCOPED}{}", digest(&written)), server.id().to_owned());
        self.is_unscoped(server) && (self.unscoped.contains(&setting) || launch(&server.config) == written)
    }

    pub async fn mark_scoped(&self, store: &Store, server: &Declared) -> Result<()> {
        for (name, _) in self.unscoped.iter().filter(|(_, id)| id == server.id()) {
            store.delete_setting(name).await?;
        }
        Ok(())
    }

    /// The server that the entry was imported as, if its client still sees that.
    pub fn imported_as<'a>(&self, servers: &[&'a Declared], written: &Server) -> Option<&'a Declared> {
        let key = entry_key(written);
        best(servers.iter().copied().filter(|server| self.links_of(server).any(|link| link.entry == key)), written)
    }

    /// That server, or else one that its client sees and that is started in the same way.
    pub fn counterpart<'a>(&self, servers: &[&'a Declared], written: &Server) -> Option<&'a Declared> {
        let scoped = launch(&written.scoped());
        let anywhere = (!written.scope.depends_on_folder()).then(|| launch(&written.config));
        // A project's entry that is off keeps a namesake out of that project.
        let keeps_out = !written.config.enabled && written.scope.project.is_some();
        let is_same = |server: &&Declared| {
            let own = launch(&server.config);
            (own == scoped || Some(own) == anywhere) && !(keeps_out && server.config.enabled)
        };
        self.imported_as(servers, written).or_else(|| best(servers.iter().copied().filter(is_same), written))
    }
}

fn best<'a>(servers: impl Iterator<Item = &'a Declared>, written: &Server) -> Option<&'a Declared> {
    let differences = |Declared { name, config, .. }: &&Declared| {
        let is_namesake = config.alias.as_deref().unwrap_or(name) == written.scope.name;
        (config.enabled != written.config.enabled, !is_namesake, config.projects.is_empty(), config.clients.is_empty())
    };
    servers.filter(|server| written.scope.is_within(&server.config)).min_by_key(differences)
}
