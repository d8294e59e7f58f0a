//! Media providers: hidden servers that a catalog plugin maps one common set of requests to.

pub mod jobs;
pub mod task;

use std::sync::Arc;

use futures_util::future::try_join_all;
use mews_contract::{BalanceInfo, Error, ErrorKind, Result};
use mews_plugins::media::Mapping;
use mews_replicas::Events;
use mews_routing::{Current, Entry, EntryStatus};
use mews_runtime::{Clock, Tasks};
use mews_store::Store;
use mews_tools::media::KINDS;

/// A provider that is set up.
pub struct MediaProvider {
    pub mapping: Mapping,
    pub entry: Arc<Entry>,
}

pub fn default_setting(kind: &str) -> String {
    format!("media-default/{kind}")
}

pub fn cap_setting(provider: &str) -> String {
    format!("media-cap/{provider}")
}

pub fn check_kind(kind: &str) -> Result<()> {
    let unknown = || Error::new(ErrorKind::Invalid, "media_kind_unknown").with("kind", format_args!("{kind:.80}"));
    if KINDS.contains(&kind) { Ok(()) } else { Err(unknown().with("kinds", KINDS.join(", "))) }
}

pub fn is_web_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

impl MediaProvider {
    pub fn id(&self) -> &str {
        &self.mapping.provider.id
    }

    pub fn is_enabled(&self) -> bool {
        !matches!(self.entry.status, EntryStatus::Disabled)
    }

    pub fn offers(&self, kind: &str) -> bool {
        self.mapping.provider.kinds.iter().any(|offered| offered == kind)
    }

    pub fn check_offers(&self, kind: &str) -> Result<()> {
        let unsupported = || Error::new(ErrorKind::Invalid, "media_kind_unsupported").with("name", self.id());
        let kinds = || self.mapping.provider.kinds.join(", ");
        if self.offers(kind) { Ok(()) } else { Err(unsupported().with("kind", kind).with("kinds", kinds())) }
    }

    /// The tools that the mapping calls and the server does not advertise. None before it has been discovered.
    pub fn missing_tools(&self) -> Vec<&str> {
        let Some(listing) = self.entry.server().and_then(|server| server.upstream.listing()) else { return Vec::new() };
        let is_missing = |name: &&str| listing.tools.iter().all(|tool| tool.string("name").as_deref() != Some(*name));
        self.mapping.provider.tools.iter().map(String::as_str).filter(is_missing).collect()
    }

    pub fn mismatch(&self) -> Option<Error> {
        let missing = Some(self.missing_tools()).filter(|missing| !missing.is_empty())?;
        Some(self.lacks(&missing.join(", ")))
    }

    fn lacks(&self, tools: &str) -> Error {
        Error::new(ErrorKind::Unavailable, "media_tools_missing").with("name", self.id()).with("tools", tools)
    }
}

pub struct Media {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) tasks: Tasks,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) events: Events,
}

impl Media {
    pub async fn media_mapping(&self, id: &str) -> Result<Mapping> {
        let found = self.media_mappings().await?.into_iter().find(|mapping| mapping.provider.id == id);
        found.ok_or_else(|| Error::not_found("media_provider_not_found", id))
    }

    pub async fn media_mappings(&self) -> Result<Vec<Mapping>> {
        self.snapshot.load_full().plugins.media_mappings().await.map_err(|refusal| (*refusal).into())
    }

    /// In the order in which they were set up.
    pub async fn media_providers(&self) -> Result<Vec<MediaProvider>> {
        let mappings = self.media_mappings().await?;
        let provider = |entry: &Arc<Entry>| {
            let mapping = mappings.iter().find(|mapping| entry.media_provider() == Some(&mapping.provider.id))?;
            Some(MediaProvider { mapping: mapping.clone(), entry: entry.clone() })
        };
        Ok(self.snapshot.load().entries.iter().filter_map(provider).collect())
    }

    pub async fn media_provider(&self, id: &str) -> Result<MediaProvider> {
        let mapping = self.media_mapping(id).await?;
        let entry = self.snapshot.load().entries.iter().find(|entry| entry.media_provider() == Some(id)).cloned();
        let not_set_up = || Error::new(ErrorKind::Conflict, "media_provider_not_set_up").with("name", id);
        Ok(MediaProvider { mapping, entry: entry.ok_or_else(not_set_up)? })
    }

    /// Logs each mismatch once, when a provider is discovered or its mapping changes.
    pub async fn report_mismatches(&self, reported: &mut Vec<Error>) {
        let has_media = self.snapshot.load().has_media();
        let providers = if has_media { self.media_providers().await } else { Ok(Vec::new()) };
        let found: Vec<_> = providers.iter().flatten().filter_map(MediaProvider::mismatch).collect();
        found.iter().filter(|mismatch| !reported.contains(mismatch)).for_each(|mismatch| tracing::warn!("{mismatch}"));
        *reported = found;
    }

    /// The operator's choice, as long as it is set up: a failing one does not hand the bill to another.
    /// Otherwise the first that offers this kind.
    pub async fn default_provider<'a>(
        &self,
        all: &'a [MediaProvider],
        kind: &str,
    ) -> Result<Option<&'a MediaProvider>> {
        let chosen = self.store.setting(&default_setting(kind)).await?;
        let able = || all.iter().filter(|provider| provider.offers(kind));
        let chosen = able().find(|provider| chosen.as_deref() == Some(provider.id()));
        Ok(chosen.or_else(|| able().find(|provider| provider.is_enabled())))
    }

    pub async fn balances_for(&self, agent: &str, language: &str) -> Result<Vec<BalanceInfo>> {
        let mut providers = self.media_providers().await?;
        providers.retain(MediaProvider::is_enabled);
        let balance = |provider: MediaProvider| async move {
            let (id, credits) = (provider.id(), provider.credits(agent).await);
            Ok(BalanceInfo {
                id: id.to_owned(),
                error: credits.as_ref().err().map(|failure| failure.error.message(language)),
                credits: credits.unwrap_or_default(),
                daily_cap: self.daily_cap(id).await?,
                used_today: self.store.media.media_used(id, self.clock.now()).await?,
            })
        };
        try_join_all(providers.into_iter().map(balance)).await
    }

    pub async fn daily_cap(&self, provider: &str) -> Result<Option<i64>> {
        let cap = self.store.setting(&cap_setting(provider)).await?;
        Ok(cap.map(|cap| cap.parse().map_err(|_| mews_store::Error::Damaged("daily cap"))).transpose()?)
    }
}
