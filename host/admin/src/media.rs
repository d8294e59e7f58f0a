//! Setting up media providers, their defaults and caps, and looking at jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use mews_callers::Operator;
use mews_contract::{BalanceInfo, EntryInfo, JobInfo, Result, ServerInfo};
use mews_gateway::{Media, MediaProvider, Plugins, cap_setting, check_kind, default_setting};
use mews_plugins::media::Mapping;
use mews_routing::Agent;
use mews_runtime::Clock;
use mews_store::{JobFilter, Store};
use mews_tools::media::KINDS;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::catalog::Catalog;
use crate::catalog::install::Installation;
use crate::changes::{Redacted, difference};
use crate::edits::Edits;
use crate::etag::{IfMatch, etag};
use crate::servers::Servers;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderInfo {
    /// Its catalog entry: `id`, `name`, `description`, `setupGuide`, `inputs` and so on.
    #[serde(flatten)]
    pub entry: EntryInfo,
    /// The version of its cap, for `If-Match`.
    pub etag: String,
    pub kinds: Vec<String>,
    /// Null until it is set up. Signing in, changing the key and switching it off go by the server's routes.
    pub server: Option<ServerInfo>,
    /// The tools that Mews uses and the provider does not advertise.
    pub missing_tools: Vec<String>,
    /// The same as a sentence.
    pub mismatch: Option<String>,
    /// How many images, clips and the like it may be asked for in a day, in UTC.
    pub daily_cap: Option<i64>,
    pub used_today: i64,
}

#[derive(Serialize, ToSchema)]
pub struct DefaultInfo {
    pub kind: &'static str,
    /// The version of this choice, for `If-Match`.
    pub etag: String,
    /// The operator's choice.
    pub chosen: Option<String>,
    /// Who gets a request that names none: the chosen one if it is set up, else the first that offers this kind.
    pub provider: Option<String>,
}

pub struct MediaSetup {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) media: Arc<Media>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) servers: Arc<Servers>,
    pub(crate) catalog: Arc<Catalog>,
}

impl MediaSetup {
    /// Every provider that a catalog maps, set up or not.
    pub async fn media_providers(&self, language: &str) -> Result<Vec<ProviderInfo>> {
        let (mut mappings, mut infos) = (self.media.media_mappings().await?, Vec::new());
        mappings.retain(|mapping| self.plugins.loaded().entry(&mapping.provider.id).is_some());
        for mapping in mappings {
            infos.push(self.provider_info(mapping, language).await?);
        }
        Ok(infos)
    }

    pub async fn media_provider(&self, id: &str, language: &str) -> Result<ProviderInfo> {
        self.provider_info(self.media.media_mapping(id).await?, language).await
    }

    async fn provider_info(&self, mapping: Mapping, language: &str) -> Result<ProviderInfo> {
        let id = &mapping.provider.id;
        let set_up = self.media.media_provider(id).await.ok();
        let daily_cap = self.media.daily_cap(id).await?;
        Ok(ProviderInfo {
            etag: self.cap_etag(id, daily_cap),
            entry: self.catalog.catalog_entry(id, language).await?,
            server: match &set_up {
                Some(provider) => Some(self.servers.server(provider.entry.declared.id(), language).await?),
                None => None,
            },
            missing_tools: set_up.iter().flat_map(MediaProvider::missing_tools).map(String::from).collect(),
            mismatch: set_up.and_then(|provider| provider.mismatch()).map(|error| error.message(language)),
            daily_cap,
            used_today: self.store.media.media_used(id, self.clock.now()).await?,
            kinds: mapping.provider.kinds,
        })
    }

    fn cap_etag(&self, id: &str, cap: Option<i64>) -> String {
        etag(self.store.sealer(), &json!(["media cap", id, cap]))
    }

    /// Adds the provider's server from its catalog entry.
    pub async fn set_up_media_provider(
        &self,
        operator: &Operator,
        id: &str,
        installation: Installation,
        language: &str,
    ) -> Result<ProviderInfo> {
        self.media.media_mapping(id).await?;
        self.catalog.install_entry(operator, id, installation, language).await?;
        self.media_provider(id, language).await
    }

    /// Its cap and its jobs stay, and the open ones go on if it is set up again.
    pub async fn remove_media_provider(&self, operator: &Operator, id: &str, if_match: &IfMatch) -> Result<()> {
        let provider = self.media.media_provider(id).await?;
        if_match.check(&self.cap_etag(id, self.media.daily_cap(id).await?), id)?;
        self.servers.delete_server(operator, provider.entry.declared.id(), &IfMatch::ANY).await.map(drop)
    }

    pub async fn set_media_cap(
        &self,
        operator: &Operator,
        id: &str,
        cap: Option<u32>,
        if_match: &IfMatch,
    ) -> Result<()> {
        let _editing = self.edits.begin_edit().await?;
        self.media.media_mapping(id).await?;
        let before = self.media.daily_cap(id).await?;
        if_match.check(&self.cap_etag(id, before), id)?;
        self.set_or_delete(&cap_setting(id), cap.map(|cap| cap.to_string()).as_deref()).await?;
        let [before, after] = [before, cap.map(i64::from)].map(|cap| Some(Redacted::plain(json!({"dailyCap": cap}))));
        self.edits.record_change(operator, "media.cap", id, difference(before, after)).await
    }

    pub async fn media_defaults(&self) -> Result<Vec<DefaultInfo>> {
        let (all, mut defaults) = (self.media.media_providers().await?, Vec::new());
        for kind in KINDS {
            let provider = self.media.default_provider(&all, kind).await?.map(|provider| provider.id().to_owned());
            let chosen = self.store.setting(&default_setting(kind)).await?;
            let etag = etag(self.store.sealer(), &json!(["media default", kind, chosen]));
            defaults.push(DefaultInfo { kind, etag, chosen, provider });
        }
        Ok(defaults)
    }

    /// By kind; `None` takes a choice back. Nothing changes unless all are valid.
    pub async fn set_media_defaults(
        &self,
        operator: &Operator,
        chosen: &BTreeMap<String, Option<String>>,
        if_match: &IfMatch,
    ) -> Result<()> {
        let _editing = self.edits.begin_edit().await?;
        let mut before = BTreeMap::new();
        for default in self.media_defaults().await?.into_iter().filter(|default| chosen.contains_key(default.kind)) {
            if_match.check(&default.etag, default.kind)?;
            before.insert(default.kind, default.chosen);
        }
        for (kind, provider) in chosen {
            check_kind(kind)?;
            if let Some(id) = provider {
                self.media.media_provider(id).await?.check_offers(kind)?;
            }
        }
        for (kind, provider) in chosen {
            self.set_or_delete(&default_setting(kind), provider.as_deref()).await?;
        }
        let [before, after] = [json!(before), json!(chosen)].map(|choices| Some(Redacted::plain(choices)));
        self.edits.record_change(operator, "media.defaults", "", difference(before, after)).await
    }

    async fn set_or_delete(&self, setting: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.store.set_setting(setting, value).await?,
            None => _ = self.store.delete_setting(setting).await?,
        }
        Ok(())
    }

    /// Asks each provider that is set up and switched on.
    pub async fn media_balances(&self, language: &str) -> Result<Vec<BalanceInfo>> {
        self.media.balances_for(&Agent::nobody().name, language).await
    }

    /// Every agent's, newest first.
    pub async fn media_jobs(&self, filter: &JobFilter, limit: u32) -> Result<Vec<JobInfo>> {
        Ok(self.store.media.media_jobs(filter, limit).await?.into_iter().map(JobInfo::from).collect())
    }
}
