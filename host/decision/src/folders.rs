//! Whether a CLI may be given folders that it will reach by itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mews_callers::log_monitored;
use mews_contract::{Error, ErrorKind, OwnTools, Result};
use mews_plugins::{CallFacts, Mode, ToolFacts};
use mews_routing::{Agent, Snapshot};
use serde_json::json;

/// The policy that knows the protected places.
const PLACES_POLICY: &str = "memory-store";

/// For a CLI that will reach all of `paths` by itself, where no policy sees what it does.
pub async fn check_cli(snapshot: &Snapshot, agent: &str, paths: &[PathBuf]) -> Result<OwnTools> {
    let agent = snapshot.enabled_agent(agent)?;
    for path in paths {
        check_path(snapshot, agent, path).await?;
    }
    Ok(agent.own_tools())
}

/// Asks about a search of the whole folder. The other policies judge calls, and none is being made.
async fn check_path(snapshot: &Snapshot, agent: &Agent, path: &Path) -> Result<()> {
    let text = path.to_string_lossy();
    if !path.is_absolute() {
        return Err(Error::invalid(format_args!("paths: {text:.200} is not an absolute path")));
    }
    let Some(slot) = snapshot.plugins.slot(PLACES_POLICY).filter(|slot| slot.mode != Mode::Off) else {
        return Ok(());
    };
    let unchecked =
        || Error::new(ErrorKind::Conflict, "folder_unchecked").with("path", &text).with("policy", PLACES_POLICY);
    let search = Arc::new(CallFacts {
        caller: agent.facts.clone(),
        tool: Arc::new(ToolFacts { id: "search".into(), name: "search".into(), ..ToolFacts::default() }),
        arguments: json!({"path": text}).to_string().into(),
        ..CallFacts::default()
    });
    let verdict = match &slot.plugin {
        Some(plugin) => Some(plugin.judge_call(&search).await),
        None => None,
    };
    if slot.mode == Mode::Monitor {
        log_monitored(verdict.as_slice(), &format!("the folder {text:?}"));
        return Ok(());
    }
    let verdict = verdict.ok_or_else(unchecked)?;
    let Some(refusal) = verdict.refusal() else { return Ok(()) };
    let (_, place) = refusal.reason.params.iter().find(|(name, _)| name == "place").ok_or_else(unchecked)?;
    Err(Error::new(ErrorKind::Conflict, "folder_protected").with("path", &text).with("place", place))
}
