//! What operators see and change. Each change is committed, recorded, and in effect when its method returns.

pub mod activity;
pub mod agent_tools;
pub mod agents;
pub mod catalog;
pub mod changes;
pub mod clients;
pub mod connections;
pub mod definitions;
pub mod etag;
pub mod export;
pub mod login;
pub mod media;
pub mod memory;
pub mod plugins;
mod references;
mod restore;
pub mod series;
pub mod servers;
pub mod sign_ins;
mod starter;

use std::sync::Arc;

use mews_store::Change;
use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, Gateway, Operator, Result};

pub type JsonObject = Map<String, Value>;

/// Held while something is read, changed and written back.
type Editing<'a> = (tokio::sync::MutexGuard<'a, ()>, mews_store::EditLock);

impl Gateway {
    /// `detail` holds no secret.
    pub(crate) async fn changed(
        self: &Arc<Self>,
        operator: &Operator,
        action: &str,
        subject: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let recorded = self.write_change(&operator.name, action, subject, detail).await;
        self.reconcile().await?;
        self.announce_change(action, subject);
        recorded
    }

    /// For a change that no snapshot holds.
    async fn record_change(
        &self,
        operator: &Operator,
        action: &str,
        subject: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let recorded = self.write_change(&operator.name, action, subject, detail).await;
        self.announce_change(action, subject);
        recorded
    }

    pub(crate) async fn write_change(
        &self,
        actor: &str,
        action: &str,
        subject: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let (at, actor, detail) = (self.clock.now(), actor.to_owned(), detail.map(|detail| detail.to_string()));
        Ok(self
            .store
            .record_change(&Change { at, actor, action: action.into(), subject: subject.into(), detail })
            .await?)
    }

    pub(crate) fn announce_change(&self, action: &str, subject: &str) {
        self.events.send("change", json!({"action": action, "subject": subject}));
    }
}

/// Takes `name` out of the input, and drops the keys that only an answer has, so that one can be sent back.
fn take_name(input: &mut JsonObject, output_only: &[&str]) -> Result<Option<String>> {
    input.retain(|key, _| !output_only.contains(&key.as_str()));
    let Some(name) = input.shift_remove("name") else { return Ok(None) };
    let name = name.as_str().unwrap_or_default().trim();
    check_name(name).map(|()| Some(name.to_owned()))
}

fn check_name(name: &str) -> Result<()> {
    mews_config::validate_name(name).map_err(|_| Error::new(ErrorKind::Invalid, "invalid_name"))
}

/// The `before` of the next page, if this one is full.
pub fn next_page<T>(page: &[T], limit: u32, id: impl Fn(&T) -> i64) -> Option<i64> {
    page.last().filter(|_| page.len() == limit as usize).map(id)
}

fn name_taken(name: &str) -> Error {
    Error::new(ErrorKind::Conflict, "name_taken").with("name", name)
}

fn declared_in_file(name: &str) -> Error {
    Error::new(ErrorKind::Conflict, "declared_in_config").with("name", name)
}
