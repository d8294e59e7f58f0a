//! A server that passed its checks, with variables expanded and defaults filled in.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use http::{HeaderMap, HeaderName};
use indexmap::IndexMap;
use url::Url;

use crate::{Checkout, Isolation, OAuth, Permission, Start, Tls, Transport, variables::PROJECT_MARK};

/// Two equal values describe the same running server.
#[derive(Clone, PartialEq)]
pub struct ResolvedServer {
    /// Until [`Self::with_project`], the caller's folder stands here as the text `${project}`.
    pub reach: Reach,
    pub permission: Permission,
    pub allow_reads: bool,
    pub prefix: bool,
    pub pin: bool,
    pub mask: bool,
    pub enabled: bool,
    pub isolation: Isolation,
    pub start: Start,
    pub idle_stop: Duration,
    /// `None` for the default of all servers.
    pub start_timeout: Option<Duration>,
    /// How long a call may go without progress.
    pub idle_timeout: Duration,
    pub max_timeout: Duration,
    /// The `${project}` of a process that is started only to be listed, before any caller has a folder.
    pub listed_in: Option<PathBuf>,
    /// `reach` with [`PROJECT_MARK`] wherever the folder goes.
    pub(crate) per_project: Option<Box<Reach>>,
    pub(crate) secrets: Vec<String>,
    pub(crate) secret_names: Vec<String>,
    pub(crate) shown_target: String,
}

#[derive(Clone, PartialEq)]
pub enum Reach {
    Stdio(Stdio),
    Remote(Remote),
    Wasm(Wasm),
}

#[derive(Clone, PartialEq)]
pub struct Stdio {
    /// An absolute path, or a bare name to look up in `PATH`.
    pub command: String,
    pub args: Vec<String>,
    /// What `inherit_env` names, then `env`. The variables that every child inherits are not among them.
    pub env: IndexMap<String, String>,
    /// Absent when the server names none and there is no config folder.
    pub cwd: Option<PathBuf>,
    pub sandbox: Option<ResolvedSandbox>,
    pub checkout: Option<Checkout>,
}

#[derive(Clone, PartialEq)]
pub struct Remote {
    /// Without a user or password, which have become an `Authorization` header.
    pub url: Url,
    /// With `api_key` as `Authorization`. Every value is marked sensitive.
    pub headers: HeaderMap,
    pub forward_headers: Vec<HeaderName>,
    /// `None` if it has an `Authorization` header, and so never signs in.
    pub oauth: Option<Box<OAuth>>,
    /// Its URL or a header holds a key, and nothing is said of `oauth`.
    pub has_key: bool,
    /// With absolute paths.
    pub tls: Box<Tls>,
}

#[derive(Clone, PartialEq)]
pub struct Wasm {
    /// An absolute path, or the bare name of a plugin.
    pub component: PathBuf,
    /// What `grants.secrets` names, then `env`.
    pub env: IndexMap<String, String>,
    pub grants: ResolvedGrants,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolvedSandbox {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolvedGrants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hosts: Vec<String>,
}

impl ResolvedServer {
    /// The values to remove from whatever this server sends back, the longest first.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// For each of [`Self::secrets`], the variable, header, flag or key that holds it.
    pub fn secret_names(&self) -> &[String] {
        &self.secret_names
    }

    /// The command line, URL or component, with no secret in it.
    pub fn shown_target(&self) -> &str {
        &self.shown_target
    }

    /// Where and how it signs in, if it may.
    pub fn oauth(&self) -> Option<(&Remote, &OAuth)> {
        let Reach::Remote(remote) = &self.reach else { return None };
        Some((remote, remote.oauth.as_deref()?))
    }

    /// Whether it needs [`Self::with_project`] before it can start.
    pub fn uses_project(&self) -> bool {
        self.per_project.is_some()
    }

    /// This server for the caller whose folder is the absolute path `project`.
    pub fn with_project(&self, project: &Path) -> Self {
        let mut server = self.clone();
        if let Some(reach) = server.per_project.take() {
            server.reach = *reach;
            server.reach.fill_project(&project.to_string_lossy());
        }
        server
    }

    /// This server as one of several instances. `instance` tells that one from those of every server.
    pub fn for_instance(&self, instance: &[u8], project: Option<&Path>) -> Self {
        let mut server = project.map_or_else(|| self.clone(), |project| self.with_project(project));
        if let Reach::Stdio(stdio) = &mut server.reach {
            stdio.keep_browser_apart(instance, self.idle_stop);
        }
        server
    }
}

impl Reach {
    pub fn transport(&self) -> Transport {
        match self {
            Self::Stdio(_) => Transport::Stdio,
            Self::Remote(_) => Transport::Http,
            Self::Wasm(_) => Transport::Wasm,
        }
    }

    pub(crate) fn fill_project(&mut self, project: &str) {
        let (texts, paths): (Vec<&mut String>, Vec<&mut PathBuf>) = match self {
            Self::Stdio(Stdio { args, env, cwd, sandbox, .. }) => {
                let confined = sandbox.iter_mut().flat_map(|sandbox| sandbox.read.iter_mut().chain(&mut sandbox.write));
                (args.iter_mut().chain(env.values_mut()).collect(), cwd.iter_mut().chain(confined).collect())
            }
            Self::Wasm(Wasm { env, grants, .. }) => {
                (env.values_mut().collect(), grants.read.iter_mut().chain(&mut grants.write).collect())
            }
            Self::Remote(_) => return,
        };
        for text in texts {
            *text = text.replace(PROJECT_MARK, project);
        }
        for path in paths {
            if let Some(text) = path.to_str() {
                *path = text.replace(PROJECT_MARK, project).into();
            }
        }
    }
}

impl fmt::Debug for ResolvedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResolvedServer")
            .field("transport", &self.reach.transport())
            .field("target", &self.shown_target)
            .field("isolation", &self.isolation)
            .finish_non_exhaustive()
    }
}

/// Names the transport alone, since any expanded value may be a secret.
impl fmt::Debug for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reach").field(&self.transport()).finish_non_exhaustive()
    }
}
