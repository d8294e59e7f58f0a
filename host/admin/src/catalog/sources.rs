//! Reads `server.json` files and asks registries. The catalog plugins make entries of what comes back.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use http::{Request, StatusCode};
use mews_config::CatalogSource;
use mews_contract::{Error, ErrorKind, Result};
use mews_http::Client;
use mews_plugins::PluginSet;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use url::Url;

use crate::catalog::{Catalog, Found, Words};

const MAX_DOCUMENT_BYTES: usize = 4 << 20;
const MAX_KEPT_BYTES: usize = 8 << 20;
const MAX_KEPT_DOCUMENTS: usize = 64;
const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// The official registry has taken 25 s for a search. Proxies in front of Mews wait a minute.
const TIMEOUT: Duration = Duration::from_secs(50);
/// A registry need not know `search`, and then every page has to be read.
const MAX_PAGES: usize = 10;
/// The largest that registries take, and the number of matches at which a search stops.
const PAGE_SIZE: usize = 100;

/// What registries last answered, oldest first. An old answer still serves while its registry is down.
#[derive(Default)]
pub struct Documents(Mutex<VecDeque<Kept>>);

#[derive(Clone)]
struct Kept {
    url: Url,
    text: Arc<str>,
    at: Instant,
}

#[derive(Deserialize)]
struct Page {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    next_cursor: String,
}

/// Why a source gave nothing, with no credential in it.
type Cause = String;

impl Documents {
    /// `None` where the registry has no such thing.
    async fn get(&self, url: Url) -> Result<Option<Arc<str>>, Cause> {
        let kept = self.0.lock().iter().find(|kept| kept.url == url).cloned();
        if let Some(kept) = kept.as_ref().filter(|kept| kept.at.elapsed() < FRESH_FOR) {
            return Ok(Some(kept.text.clone()));
        }
        let text = match download(&url).await {
            Ok(text) => text,
            Err(cause) => return kept.map(|kept| Some(kept.text)).ok_or(cause),
        };
        let mut all = self.0.lock();
        all.retain(|kept| kept.url != url);
        all.extend(text.clone().map(|text| Kept { url, text, at: Instant::now() }));
        while all.len() > MAX_KEPT_DOCUMENTS || all.iter().map(|kept| kept.text.len()).sum::<usize>() > MAX_KEPT_BYTES {
            all.pop_front();
        }
        Ok(text)
    }
}

async fn download(url: &Url) -> Result<Option<Arc<str>>, Cause> {
    let request = Request::get(url.as_str()).body(Vec::new()).map_err(|error| error.to_string())?;
    let response = Client::trusting().fetch(request, MAX_DOCUMENT_BYTES, TIMEOUT).await;
    let response = response.map_err(|error| match error {
        mews_http::Error::TooLarge(_) => too_large(),
        other => other.to_string(),
    })?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        status if status.is_success() => text_of(response.into_body()).map(Some),
        status => Err(format!("it answered HTTP {status}")),
    }
}

fn too_large() -> Cause {
    format!("it is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20)
}

async fn read_file(path: &Path) -> Result<Arc<str>, Cause> {
    let mut body = Vec::new();
    let read =
        async { tokio::fs::File::open(path).await?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut body).await };
    read.await.map_err(|error| error.to_string())?;
    text_of(body)
}

fn text_of(body: Vec<u8>) -> Result<Arc<str>, Cause> {
    if body.len() > MAX_DOCUMENT_BYTES {
        return Err(too_large());
    }
    String::from_utf8(body).map(Arc::from).map_err(|error| error.to_string())
}

/// A route below the registry's `/v0.1/servers`, which the configured URL may already end in.
fn route(registry: &Url, segments: &[&str]) -> Url {
    let mut url = registry.clone();
    let base = registry.path().trim_end_matches('/').trim_end_matches("/v0.1/servers").trim_end_matches("/v0.1");
    url.set_path(&format!("{base}/v0.1/servers"));
    if let Ok(mut path) = url.path_segments_mut() {
        path.extend(segments);
    }
    url
}

fn warning(code: &'static str, source: &CatalogSource) -> Error {
    Error::new(ErrorKind::Unavailable, code).with("source", source)
}

/// One source, and the catalogs that read its documents.
struct Reader<'a> {
    source: &'a CatalogSource,
    catalogs: &'a Result<PluginSet, Cause>,
    documents: &'a Documents,
}

impl Reader<'_> {
    fn failed(&self, cause: Cause) -> Error {
        warning("catalog_source_failed", self.source).with("cause", cause)
    }

    async fn entries(&self, document: Arc<str>) -> Result<Vec<Found>> {
        let catalogs = self.catalogs.as_ref().map_err(|cause| self.failed(cause.clone()))?;
        let offers = catalogs.read_catalog_document(document).await;
        let offers = offers.map_err(|refusal| self.failed(refusal.reason.message))?;
        Ok(offers.into_iter().map(|offer| Found { offer, source: Some(self.source.to_string()) }).collect())
    }

    async fn file(&self, path: &Path) -> Result<Vec<Found>> {
        let found = self.entries(read_file(path).await.map_err(|cause| self.failed(cause))?).await?;
        if found.is_empty() { Err(warning("catalog_source_empty", self.source)) } else { Ok(found) }
    }

    /// What was found before an error stays in `found`.
    async fn search(&self, words: &Words, found: &mut Vec<Found>) -> Result<()> {
        let registry = match self.source {
            CatalogSource::File(path) => return self.file(path).await.map(|all| found.extend(all)),
            CatalogSource::Registry(registry) => registry,
        };
        // A registry looks for one piece of a name.
        let longest = words.0.iter().max_by_key(|word| word.len()).map_or("", String::as_str);
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let mut url = route(registry, &[]);
            url.query_pairs_mut()
                .extend_pairs([("search", longest), ("version", "latest"), ("limit", &PAGE_SIZE.to_string())])
                .extend_pairs(cursor.take().map(|cursor: String| ("cursor", cursor)));
            let page = self.documents.get(url).await.map_err(|cause| self.failed(cause))?;
            let page = page.ok_or_else(|| self.failed(StatusCode::NOT_FOUND.to_string()))?;
            // Such as a proxy's login page, which must not pass for no matches.
            let next: Option<Page> = match serde_json::from_str(&page) {
                Err(error) if !error.is_data() => return Err(self.failed(error.to_string())),
                next => next.ok(),
            };
            let entries = self.entries(page).await?.into_iter();
            found.extend(entries.filter(|found| words.are_in(&found.offer.entry)));
            cursor = next.map(|page| page.metadata.next_cursor).filter(|cursor| !cursor.is_empty());
            if cursor.is_none() || found.len() >= PAGE_SIZE {
                break;
            }
        }
        cursor.map_or(Ok(()), |_| Err(warning("catalog_search_cut", self.source)))
    }

    async fn find(&self, id: &str) -> Result<Option<Found>> {
        let found = match self.source {
            CatalogSource::File(path) => self.file(path).await?,
            CatalogSource::Registry(registry) => {
                let latest = self.documents.get(route(registry, &[id, "versions", "latest"])).await;
                let Some(document) = latest.map_err(|cause| self.failed(cause))? else { return Ok(None) };
                self.entries(document).await?
            }
        };
        Ok(found.into_iter().find(|found| found.offer.entry.id == id))
    }
}

impl Catalog {
    async fn sources(&self, with_registries: bool) -> Option<(Vec<CatalogSource>, Result<PluginSet, Cause>)> {
        let is_wanted = |source: &CatalogSource| with_registries || matches!(source, CatalogSource::File(_));
        let sources: Vec<_> = self.snapshot.config().catalog.all_sources().filter(is_wanted).collect();
        sources.first()?;
        let catalogs = self.plugins.registry.with_every_catalog(&self.plugins.loaded().places).await;
        Some((sources, catalogs.map_err(|error| error.to_string())))
    }

    /// Every entry of the files and, for an online search, the matches in the registries.
    pub async fn search_sources(&self, words: &Words, online: bool) -> (Vec<Found>, Vec<Error>) {
        let Some((sources, catalogs)) = self.sources(online && !words.0.is_empty()).await else {
            return Default::default();
        };
        let (catalogs, documents) = (&catalogs, &self.catalog_documents);
        let mut found: Vec<_> = sources.iter().map(|_| Vec::new()).collect();
        let searches = sources
            .iter()
            .zip(&mut found)
            .map(|(source, found)| async move { Reader { source, catalogs, documents }.search(words, found).await });
        let warnings = join_all(searches).await.into_iter().filter_map(Result::err).collect();
        (found.into_iter().flatten().collect(), warnings)
    }

    /// Asks the sources in order. One that fails ends the look-up: a later one could have a stranger's server under
    /// the same name.
    pub async fn find_in_sources(&self, id: &str) -> Result<Option<Found>> {
        // Every name in a registry holds a slash, so a mistyped id of ours goes nowhere.
        let Some((sources, catalogs)) = self.sources(id.contains('/')).await else { return Ok(None) };
        for source in &sources {
            let reader = Reader { source, catalogs: &catalogs, documents: &self.catalog_documents };
            if let Some(found) = reader.find(id).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
