//! Follows the config file: applies each good version, and records how it differs from the one before.

pub mod check;
pub mod version;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mews_config::{Config, ConfigFile, LoadError, Watcher};
use mews_gateway::{Plugins, Reconciler};
use mews_runtime::Clock;
use mews_store::{Change, Store};
use tokio::time::sleep;

use crate::config_file::version::Version;
use crate::edits::Edits;
use crate::sign_ins::SignInFlows;
use crate::start_error::StartError;

/// The setting that holds the last [`Version`] in use.
const LAST_VERSION: &str = "config-file";
const ACTOR: &str = "config file";
const RETRY: Duration = Duration::from_secs(1);

pub struct FollowedFile {
    path: PathBuf,
    watcher: Watcher,
    in_use: Version,
    /// Versions that took effect and are not yet recorded, each with its time if it was not there at the start.
    unrecorded: VecDeque<(Version, Option<i64>)>,
}

pub struct ConfigFollower {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) edits: Arc<Edits>,
    pub(crate) sign_in_flows: Arc<SignInFlows>,
    pub(crate) error: parking_lot::Mutex<Option<String>>,
    /// The file in use, as it is written.
    pub(crate) version: parking_lot::Mutex<Version>,
}

impl ConfigFollower {
    /// Why the config file, as it stands, is not the one in use.
    pub fn config_error(&self) -> Option<String> {
        self.error.lock().clone()
    }
}

impl FollowedFile {
    pub fn open(path: PathBuf, is_optional: bool) -> Result<(Self, Config), LoadError> {
        let watcher = Watcher::new([&path]);
        let file = ConfigFile::load(&path, is_optional)?;
        let in_use = Version::of(&path, &file);
        Ok((Self { path, watcher, unrecorded: [(in_use.clone(), None)].into(), in_use }, file.config))
    }

    /// A file may be missing, or all comments, unless Mews last ran with settings from it.
    pub async fn refuse_if_lost(&self, store: &Store) -> Result<(), StartError> {
        let last = store.setting(LAST_VERSION).await?.and_then(|last| serde_json::from_str(&last).ok());
        Ok(last.map_or(Ok(()), |last| self.refuse_loss(&last, &self.in_use))?)
    }

    fn refuse_loss(&self, before: &Version, after: &Version) -> Result<(), LoadError> {
        let state = if self.path.exists() { "cut down to comments" } else { "gone" };
        if after.has_lost(before) { Err(LoadError::Damaged { file: self.path.clone(), state }) } else { Ok(()) }
    }

    pub async fn follow(mut self, follower: Arc<ConfigFollower>) {
        *follower.version.lock() = self.in_use.clone();
        loop {
            self.record(&follower).await;
            tokio::select! {
                () = self.watcher.changed() => {
                    let error = self.reload(&follower).await.err();
                    error.iter().for_each(|error| tracing::error!("{error}; the last good configuration stays in use"));
                    *follower.error.lock() = error.as_ref().map(ToString::to_string);
                }
                () = sleep(RETRY), if !self.unrecorded.is_empty() => {}
            }
        }
    }

    async fn reload(&mut self, follower: &ConfigFollower) -> Result<(), LoadError> {
        let file = ConfigFile::load(&self.path, false)?;
        let version = Version::of(&self.path, &file);
        self.refuse_loss(&self.in_use, &version)?;
        self.in_use = version.clone();
        *follower.version.lock() = version.clone();
        self.unrecorded.push_back((version, Some(follower.clock.now())));

        let config = Arc::new(file.config);
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        follower.reconciler.reconfigure(config).await;
        tracing::info!("reloaded {}", self.path.display());
        Ok(())
    }

    /// The first version that a database sees has nothing to differ from.
    async fn record(&mut self, follower: &ConfigFollower) {
        while let Some((version, at)) = self.unrecorded.front() {
            let (at, plugins) = (at.unwrap_or_else(|| follower.clock.now()), follower.plugins.loaded());
            let mut changes = Vec::<Change>::new();
            let compare = |last: &str| {
                let last = serde_json::from_str(last).unwrap_or_default();
                for (action, subject, detail) in version.differences(&last, &plugins.set) {
                    changes.push(Change { at, actor: ACTOR.into(), action, subject, detail: Some(detail.to_string()) });
                }
                changes.clone()
            };
            let text = serde_json::json!(version).to_string();
            if follower.store.audit.record_difference(LAST_VERSION, &text, compare).await.is_err() {
                return;
            }
            changes.iter().for_each(|change| follower.edits.announce_change(&change.action, &change.subject));
            self.unrecorded.pop_front();
            let gone =
                |action| Vec::from_iter(changes.iter().filter(|change| change.action == action).map(|it| &it.subject));
            let (servers, agents) = (gone("server.delete"), gone("agent.delete"));
            if !servers.is_empty() || !agents.is_empty() {
                // A fault of the database is logged where it arises.
                let _ = follower.sign_in_flows.end_orphaned(&servers, &agents).await;
            }
        }
    }
}
