//! Plugins: their components, earlier versions and what an operator set for them.

use crate::db::{Sql, sql};
use crate::record::{Record, record, words};
use crate::tables::PluginStore;
use crate::{Digest, Result, Secret, digest};

const VERSIONS_KEPT: u32 = 10;
const DELETE_UNUSED_COMPONENTS: &str =
    "DELETE FROM components WHERE digest NOT IN (SELECT digest FROM plugin_versions)";

words! {
    pub enum PluginMode {
        Enforce = "enforce",
        Monitor = "monitor",
        Off = "off",
    }
}

record! {
    /// What is `None` here is left to the embedded component, the plugin folders or the defaults.
    pub struct PluginRecord in "plugins" {
        pub name: String,
        /// The stored component in use.
        pub digest: Option<Digest>,
        pub mode: Option<PluginMode>,
        /// JSON.
        pub settings: Option<Secret>,
        pub updated_at: i64,
    }
}

record! {
    pub struct PluginVersion in "plugin_versions" {
        pub plugin: String,
        pub digest: Digest,
        /// As the component's manifest gives it.
        pub version: String,
        pub added_at: i64,
    }
}

impl PluginStore {
    pub async fn plugins(&self) -> Result<Vec<PluginRecord>> {
        self.db.all(sql!(PluginRecord::select("ORDER BY name"))).await
    }

    /// When a plugin that has stored settings was last changed.
    pub async fn plugin_configured_at(&self, name: &str) -> Result<Option<i64>> {
        self.db.first(sql!("SELECT updated_at FROM plugins WHERE name = $1 AND settings IS NOT NULL", name)).await
    }

    pub async fn component(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.db.first(sql!("SELECT content FROM components WHERE digest = $1", digest)).await
    }

    /// Stores a component as the plugin's newest version and puts it in use, together with the mode and settings that
    /// are given.
    pub async fn install_plugin(
        &self,
        name: &str,
        version: &str,
        component: &[u8],
        (mode, settings): (Option<PluginMode>, Option<&str>),
        now: i64,
    ) -> Result<Digest> {
        let (digest, settings) = (digest(component), settings.map(Secret::from));
        let activate = "INSERT INTO plugins (name, digest, mode, settings, updated_at) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (name) DO UPDATE SET digest = $2, mode = COALESCE($3, plugins.mode),
            settings = COALESCE($4, plugins.settings), updated_at = $5";
        let version = PluginVersion { plugin: name.into(), digest, version: version.into(), added_at: now };
        self.add_version(&version, component, sql!(activate, name, digest, mode, settings, now)).await?;
        Ok(digest)
    }

    /// Stores a component that is in use from elsewhere as the plugin's newest version.
    pub async fn keep_plugin_version(&self, name: &str, version: &str, component: &[u8], now: i64) -> Result<()> {
        let version =
            PluginVersion { plugin: name.into(), digest: digest(component), version: version.into(), added_at: now };
        let plugin = sql!("INSERT INTO plugins (name, updated_at) VALUES ($1, $2) ON CONFLICT DO NOTHING", name, now);
        self.add_version(&version, component, plugin).await
    }

    /// The last ten versions are kept.
    async fn add_version<'a>(&self, version: &'a PluginVersion, component: &'a [u8], plugin: Sql<'a>) -> Result<()> {
        let (name, digest) = (&version.plugin, &version.digest);
        let trim = "DELETE FROM plugin_versions WHERE plugin = $1
            AND id NOT IN (SELECT id FROM plugin_versions WHERE plugin = $1 ORDER BY id DESC LIMIT $2)";
        self.db
            .change(vec![
                sql!("INSERT INTO components VALUES ($1, $2) ON CONFLICT DO NOTHING", *digest, component),
                plugin,
                sql!("DELETE FROM plugin_versions WHERE plugin = $1 AND digest = $2", *name, *digest),
                version.insert(),
                sql!(trim, *name, VERSIONS_KEPT),
                sql!(DELETE_UNUSED_COMPONENTS),
            ])
            .await
            .map(drop)
    }

    /// Newest first.
    pub async fn plugin_versions(&self, name: &str) -> Result<Vec<PluginVersion>> {
        self.db.all(sql!(PluginVersion::select("WHERE plugin = $1 ORDER BY id DESC"), name)).await
    }

    /// Takes the plugin's stored component out of use, and keeps its versions.
    pub async fn deactivate_plugin(&self, name: &str, now: i64) -> Result<()> {
        self.db
            .change(vec![sql!("UPDATE plugins SET digest = NULL, updated_at = $2 WHERE name = $1", name, now)])
            .await
            .map(drop)
    }

    /// Sets what is given and keeps the rest. The plugin need not have a stored component.
    pub async fn configure_plugin(
        &self,
        name: &str,
        mode: Option<PluginMode>,
        settings: Option<&str>,
        now: i64,
    ) -> Result<()> {
        let settings = settings.map(Secret::from);
        let upsert = "INSERT INTO plugins (name, mode, settings, updated_at) VALUES ($1, $2, $3, $4)
            ON CONFLICT (name) DO UPDATE SET mode = COALESCE($2, plugins.mode),
            settings = COALESCE($3, plugins.settings), updated_at = $4";
        self.db.change(vec![sql!(upsert, name, mode, settings, now)]).await.map(drop)
    }

    /// Removes the plugin with its settings and all its versions.
    pub async fn delete_plugin(&self, name: &str) -> Result<bool> {
        self.db.change(vec![sql!("DELETE FROM plugins WHERE name = $1", name), sql!(DELETE_UNUSED_COMPONENTS)]).await
    }
}
