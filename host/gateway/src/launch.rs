//! What a launch must pass before a server starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mews_config::{Config, Reach, ResolveError, ResolvedServer, ServerConfig, Variables};
use mews_contract::{Error, ErrorKind, Result};
use mews_plugins::{PluginSet, ServerFacts};
use mews_routing::{facts, without_secrets};
use mews_secrets::Secrets;

/// Not in `workspaces/`, where agents write: a server may run what it finds in its project.
const EMPTY_PROJECT: &str = "mcp-servers/empty-project";

/// With the least that git takes for a repository, since some servers start in nothing else.
fn make_empty_project(folder: &Path) -> std::io::Result<()> {
    let git = folder.join(".git");
    if git.join("HEAD").exists() {
        return Ok(());
    }
    ["objects", "refs"].iter().try_for_each(|name| std::fs::create_dir_all(git.join(name)))?;
    std::fs::write(git.join("HEAD"), "ref: refs/heads/main\n")
}

pub fn empty_project(data_folder: &Path) -> Option<PathBuf> {
    let folder = data_folder.join(EMPTY_PROJECT);
    let made = make_empty_project(&folder);
    made.inspect_err(|error| tracing::warn!("cannot make {}: {error}", folder.display())).ok().map(|()| folder)
}

/// A server that the policies admitted.
pub struct Admitted {
    pub resolved: ResolvedServer,
    pub facts: Arc<ServerFacts>,
}

pub fn resolve(server: &ServerConfig, config: &Config, variables: &Variables) -> Result<ResolvedServer> {
    let transport = server.transport();
    if !config.security.allows(transport) {
        return Err(Error::new(ErrorKind::Invalid, "transport_forbidden").with("transport", transport.as_str()));
    }
    server.resolve(variables).map_err(|error| match error {
        ResolveError::Unset(name) => Error::new(ErrorKind::Invalid, "variable_unset").with("name", name),
        _ => Error::invalid(error),
    })
}

/// A config file may lie in the data folder, where no server may work unless it is in `workspaces/`. Gives that
/// folder if the server was moved there.
pub fn leave_data_folder(server: &ServerConfig, resolved: &mut ResolvedServer, data_folder: &Path) -> Option<PathBuf> {
    let (Reach::Stdio(stdio), None) = (&mut resolved.reach, &server.cwd) else { return None };
    let cwd = stdio.cwd.clone().or_else(|| std::env::current_dir().ok())?.canonicalize().ok()?;
    let must_leave = stdio.checkout.is_none() && cwd.starts_with(data_folder);
    must_leave.then(|| stdio.cwd.insert(data_folder.join("workspaces")).clone())
}

pub async fn judge_launch(resolved: ResolvedServer, facts: Arc<ServerFacts>, plugins: &PluginSet) -> Result<Admitted> {
    let secrets = || Secrets::new(resolved.secrets().iter().cloned());
    let subject = format!("the server `{}`", facts.name);
    for launch in [Some(facts.clone()), facts::clone_facts(&facts.name, &resolved)].into_iter().flatten() {
        if let Some(refusal) = facts::concluded(plugins.admit_server(&launch).await, &subject) {
            return Err(without_secrets(refusal, &secrets()).into());
        }
    }
    match facts::concluded(plugins.check_launch(&facts).await, &subject) {
        Some(refusal) => Err(Error::unacceptable(without_secrets(refusal, &secrets()))),
        None => Ok(Admitted { resolved, facts }),
    }
}

/// For a program that runs in its caller's folder, the first of `folders` that exists and that the policies admit it
/// in. Fails if they refuse it in each.
pub async fn admitted_folder(
    name: &str,
    resolved: &ResolvedServer,
    folders: Vec<PathBuf>,
    plugins: &PluginSet,
) -> Result<Option<PathBuf>> {
    let mut outcome = Ok(None);
    if !resolved.uses_project() || !matches!(resolved.reach, Reach::Stdio(_)) {
        return outcome;
    }
    for folder in folders {
        if folder.is_dir() {
            let launch = resolved.with_project(&folder);
            let facts = Arc::new(facts::server_facts(name, &launch));
            outcome = judge_launch(launch, facts, plugins).await.map(|_| Some(folder));
            if outcome.is_ok() {
                break;
            }
        }
    }
    outcome
}
