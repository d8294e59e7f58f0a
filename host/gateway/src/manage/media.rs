//! Setting up media providers, their defaults and caps, and looking at jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use mews_plugins::media::Mapping;
use mews_store::MediaJob;
pub use mews_store::{JobFilter, JobStatus};
pub use mews_tools::media::KINDS;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::catalog::{EntryInfo, Installation};
use super::changes::{Redacted, difference};
use super::etag::{IfMatch, etag};
use super::servers::ServerInfo;
use crate::clock::timestamp;
use crate::media::{Provider, cap_setting, check_kind, default_setting};
use crate::{Gateway, Operator, Result};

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

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BalanceInfo {
    pub id: String,
    /// Null where the provider does not tell, or failed.
    #[schema(value_type = Option<f64>)]
    pub credits: Option<serde_json::Number>,
    pub daily_cap: Option<i64>,
    pub used_today: i64,
    pub error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobInfo {
    pub id: String,
    /// Null once the agent is deleted.
    pub agent: Option<String>,
    pub project_id: Option<String>,
    pub provider: String,
    pub kind: String,
    pub model: Option<String>,
    /// Its first 2,000 characters.
    pub prompt: Option<String>,
    /// `queued`, `running`, `completed`, `failed` or `cancelled`.
    pub status: &'static str,
    /// Each is `http` or `https`.
    pub urls: Vec<String>,
    /// Why it failed, or why the provider cannot be asked about it at present.
    pub error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl From<MediaJob> for JobInfo {
    fn from(job: MediaJob) -> Self {
        Self {
            id: job.id,
            agent: job.agent,
            project_id: job.project,
            provider: job.provider,
            kind: job.kind,
            model: job.model,
            prompt: job.prompt,
            status: job.status.as_str(),
            urls: serde_json::from_str(&job.urls).unwrap_or_default(),
            error: job.error,
            created_at: timestamp(job.created_at),
            updated_at: timestamp(job.updated_at),
        }
    }
}

impl Gateway {
    /// Every provider that a catalog maps, set up or not.
    pub async fn media_providers(self: &Arc<Self>, language: &str) -> Result<Vec<ProviderInfo>> {
        let (mut mappings, mut infos) = (self.snapshot.load_full().media_mappings().await?, Vec::new());
        mappings.retain(|mapping| self.plugins.loaded().entry(&mapping.provider.id).is_some());
        for mapping in mappings {
            infos.push(self.provider_info(mapping, language).await?);
        }
        Ok(infos)
    }

    pub async fn media_provider(self: &Arc<Self>, id: &str, language: &str) -> Result<ProviderInfo> {
        self.provider_info(self.snapshot.load_full().media_mapping(id).await?, language).await
    }

    async fn provider_info(self: &Arc<Self>, mapping: Mapping, language: &str) -> Result<ProviderInfo> {
        let id = &mapping.provider.id;
        let set_up = self.snapshot.load_full().media_provider(id).await.ok();
        let daily_cap = self.daily_cap(id).await?;
        Ok(ProviderInfo {
            etag: self.cap_etag(id, daily_cap),
            entry: self.catalog_entry(id, language).await?,
            server: match &set_up {
                Some(provider) => Some(self.server(provider.entry.declared.id(), language).await?),
                None => None,
            },
            missing_tools: set_up.iter().flat_map(Provider::missing_tools).map(String::from).collect(),
            mismatch: set_up.and_then(|provider| provider.mismatch()).map(|error| error.message(language)),
            daily_cap,
            used_today: self.store.media_used(id, self.clock.now()).await?,
            kinds: mapping.provider.kinds,
        })
    }

    fn cap_etag(&self, id: &str, cap: Option<i64>) -> String {
        etag(self.store.sealer(), &json!(["media cap", id, cap]))
    }

    /// Adds the provider's server from its catalog entry.
    pub async fn set_up_media_provider(
        self: &Arc<Self>,
        operator: &Operator,
        id: &str,
        installation: impl Into<Installation>,
        language: &str,
    ) -> Result<ProviderInfo> {
        self.snapshot.load_full().media_mapping(id).await?;
        self.install_entry(operator, id, installation, language).await?;
        self.media_provider(id, language).await
    }

    /// Its cap and its jobs stay, and the open ones go on if it is set up again.
    pub async fn remove_media_provider(
        self: &Arc<Self>,
        operator: &Operator,
        id: &str,
        if_match: &IfMatch,
    ) -> Result<()> {
        let provider = self.snapshot.load_full().media_provider(id).await?;
        if_match.check(&self.cap_etag(id, self.daily_cap(id).await?), id)?;
        self.delete_server(operator, provider.entry.declared.id(), &IfMatch::ANY).await.map(drop)
    }

    pub async fn set_media_cap(
        &self,
        operator: &Operator,
        id: &str,
        cap: Option<u32>,
        if_match: &IfMatch,
    ) -> Result<()> {
        let _editing = self.begin_edit().await?;
        self.snapshot.load_full().media_mapping(id).await?;
        let before = self.daily_cap(id).await?;
        if_match.check(&self.cap_etag(id, before), id)?;
        self.set_or_delete(&cap_setting(id), cap.map(|cap| cap.to_string()).as_deref()).await?;
        let [before, after] = [before, cap.map(i64::from)].map(|cap| Some(Redacted::plain(json!({"dailyCap": cap}))));
        self.record_change(operator, "media.cap", id, difference(before, after)).await
    }

    pub async fn media_defaults(&self) -> Result<Vec<DefaultInfo>> {
        let (all, mut defaults) = (self.snapshot.load_full().media_providers().await?, Vec::new());
        for kind in KINDS {
            let provider = self.default_provider(&all, kind).await?.map(|provider| provider.id().to_owned());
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
        let _editing = self.begin_edit().await?;
        let mut before = BTreeMap::new();
        for default in self.media_defaults().await?.into_iter().filter(|default| chosen.contains_key(default.kind)) {
            if_match.check(&default.etag, default.kind)?;
            before.insert(default.kind, default.chosen);
        }
        let snapshot = self.snapshot.load_full();
        for (kind, provider) in chosen {
            check_kind(kind)?;
            if let Some(id) = provider {
                snapshot.media_provider(id).await?.check_offers(kind)?;
            }
        }
        for (kind, provider) in chosen {
            self.set_or_delete(&default_setting(kind), provider.as_deref()).await?;
        }
        let [before, after] = [json!(before), json!(chosen)].map(|choices| Some(Redacted::plain(choices)));
        self.record_change(operator, "media.defaults", "", difference(before, after)).await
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
        self.balances_for(&crate::identity::Agent::nobody().name, language).await
    }

    pub(crate) async fn balances_for(&self, agent: &str, language: &str) -> Result<Vec<BalanceInfo>> {
        let mut providers = self.snapshot.load_full().media_providers().await?;
        providers.retain(Provider::is_enabled);
        let balance = |provider: Provider| async move {
            let (id, credits) = (provider.id(), provider.credits(agent).await);
            Ok(BalanceInfo {
                id: id.to_owned(),
                error: credits.as_ref().err().map(|failure| failure.error.message(language)),
                credits: credits.unwrap_or_default(),
                daily_cap: self.daily_cap(id).await?,
                used_today: self.store.media_used(id, self.clock.now()).await?,
            })
        };
        try_join_all(providers.into_iter().map(balance)).await
    }

    /// Every agent's, newest first.
    pub async fn media_jobs(&self, filter: &JobFilter, limit: u32) -> Result<Vec<JobInfo>> {
        Ok(self.store.media_jobs(filter, limit).await?.into_iter().map(JobInfo::from).collect())
    }
}
