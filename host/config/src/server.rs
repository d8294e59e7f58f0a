//! A server as the config file, the REST API and the database hold it.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Interval, OAuth, ResolveError, error::shown_key, secrets};

/// One MCP server: a `command` to run, a `url` to reach or a `component` to load.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ServerConfig {
    /// Inferred from `command`, `url` or `component` when absent.
    #[serde(rename = "type", alias = "transport", skip_serializing_if = "Option::is_none")]
    pub transport: Option<Transport>,
    /// The program to run, without its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The program's arguments, one an item. No shell reads them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Variables for the program or component. For a remote server they feed `${…}` in its URL, key and headers.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, String>,
    /// The variables whose values are secrets, although their names do not say so.
    #[serde(alias = "secret_env", skip_serializing_if = "Vec::is_empty")]
    pub secret_env: Vec<String>,
    /// The variables whose values are no secrets, although their names or values suggest it.
    #[serde(alias = "plain_env", skip_serializing_if = "Vec::is_empty")]
    pub plain_env: Vec<String>,
    /// The program's working folder. Default: the config file's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// A repository to clone into the data folder. The program runs there, and relative paths start there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// Its branch, tag or whole commit id. Default: its default branch.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Further variables of Mews's own environment that the program inherits. A name may end in `*`.
    #[serde(alias = "inherit_env", skip_serializing_if = "Vec::is_empty")]
    pub inherit_env: Vec<String>,
    /// The address of a remote server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Sent to a remote server as a bearer token.
    #[serde(alias = "api_key", skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
    /// Sent with every request to a remote server.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    /// Headers of the caller's request that are copied to a remote server.
    #[serde(alias = "forward_headers", skip_serializing_if = "Vec::is_empty")]
    pub forward_headers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// The `.wasm` file of a server that runs inside Mews, or the name of a server plugin such as `time`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grants: Option<Grants>,
    /// Only callers that work in one of these folders, or inside one, see it. Empty or absent: all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<String>,
    /// Of the agents that have a `client`, only those of these clients see it. Empty or absent: all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<String>,
    /// The name that callers know it by, so that servers of several projects or clients can have the same one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    pub permission: Permission,
    /// Where `permission` is `ask`, run the tools annotated `readOnlyHint` without asking. Default: false.
    #[serde(alias = "allow_reads", skip_serializing_if = "std::ops::Not::not")]
    pub allow_reads: bool,
    /// Name its tools `mcp_<server>_<tool>`; false keeps their own names. Default: true.
    pub prefix: bool,
    /// Ask again for a tool whose definition has changed. Default: true.
    pub pin: bool,
    /// Mask what it sends back. Default: false.
    pub mask: bool,
    /// False keeps the entry without running the server. Default: true.
    pub enabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    pub start: Start,
    /// How long a lazy server, or an extra process of an isolated one, may go unused. Default: 10m.
    #[serde(alias = "idle_stop", skip_serializing_if = "Option::is_none")]
    pub idle_stop: Option<Interval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeouts: Option<Timeouts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<crate::CallLimits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// A variable that failed in a key which is not text. Such keys are expanded when the file is read, but the
    /// fault is this server's alone, so `resolve` reports it.
    #[serde(skip)]
    pub variable_fault: Option<ResolveError>,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            transport: None,
            command: None,
            args: Vec::new(),
            env: IndexMap::new(),
            secret_env: Vec::new(),
            plain_env: Vec::new(),
            cwd: None,
            git: None,
            reference: None,
            inherit_env: Vec::new(),
            url: None,
            api_key: None,
            headers: IndexMap::new(),
            forward_headers: Vec::new(),
            oauth: None,
            tls: None,
            component: None,
            grants: None,
            projects: Vec::new(),
            clients: Vec::new(),
            alias: None,
            permission: Permission::Ask,
            allow_reads: false,
            prefix: true,
            pin: true,
            mask: false,
            enabled: true,
            isolation: None,
            start: Start::Eager,
            idle_stop: None,
            timeouts: None,
            limits: None,
            sandbox: None,
            variable_fault: None,
        }
    }
}

impl ServerConfig {
    /// The transport as written, or as the other keys imply it.
    pub fn transport(&self) -> Transport {
        match self {
            Self { transport: Some(transport), .. } => *transport,
            Self { command: None, url: Some(_), .. } => Transport::Http,
            Self { command: None, component: Some(_), .. } => Transport::Wasm,
            _ => Transport::Stdio,
        }
    }

    /// The `env` of a remote server goes nowhere but into `${…}`, which surprises those who put a key there.
    pub fn warnings(&self) -> Vec<String> {
        if self.transport().kind() != Transport::Http {
            return Vec::new();
        }
        let uses =
            serde_json::json!([self.url, self.api_key, self.headers, self.forward_headers, self.oauth, self.tls]);
        let uses = uses.to_string();
        let is_used = |name: &str| ["}", ":"].iter().any(|end| uses.contains(&format!("${{{name}{end}")));
        let warning = |name: &String| {
            let name = shown_key(name);
            format!(
                "`env.{name}` is not sent to a remote server: use it as ${{{name}}} in `headers`, `api_key` or `url`"
            )
        };
        self.env.keys().filter(|name| !is_used(name)).map(warning).collect()
    }

    /// The command with no secret in it. Like the other `shown_` forms, it leaves variables unexpanded.
    pub fn shown_command(&self) -> Option<String> {
        self.command.as_deref().map(|command| secrets::shown(&self.without_secret_env(command)))
    }

    pub fn shown_args(&self) -> Vec<String> {
        secrets::shown_args(&self.args.iter().map(|arg| self.without_secret_env(arg)).collect::<Vec<_>>())
    }

    pub fn shown_url(&self) -> Option<String> {
        self.url.as_deref().map(|url| secrets::shown(&self.without_secret_env(url)))
    }

    pub fn shown_git(&self) -> Option<String> {
        self.git.as_deref().map(|url| secrets::shown(&self.without_secret_env(url)))
    }

    fn without_secret_env(&self, text: &str) -> String {
        let values = self.secret_env.iter().filter_map(|name| self.env.get(name)).filter(|value| !value.is_empty());
        values.fold(text.to_owned(), |text, value| text.replace(value, secrets::HIDDEN))
    }

    /// One line for a list or a log: the command line, the URL or the component.
    pub fn shown_target(&self) -> String {
        match self.transport().kind() {
            Transport::Stdio => {
                let quoted = |word: String| match word.is_empty() || word.contains(char::is_whitespace) {
                    true => format!("{word:?}"),
                    false => word,
                };
                self.shown_command().into_iter().chain(self.shown_args()).map(quoted).collect::<Vec<_>>().join(" ")
            }
            Transport::Wasm => self.component.clone().unwrap_or_default(),
            _ => self.shown_url().unwrap_or_default(),
        }
    }
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig")
            .field("transport", &self.transport())
            .field("target", &self.shown_target())
            .field("env", &self.env.keys())
            .field("headers", &self.headers.keys())
            .field("permission", &self.permission)
            .field("enabled", &self.enabled)
            .finish_non_exhaustive()
    }
}

/// How a server is reached. `http`, `streamable-http` and `sse` all mean a URL: Mews detects which protocol answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Stdio,
    Http,
    StreamableHttp,
    Sse,
    Wasm,
}

impl Transport {
    /// `Stdio`, `Http` or `Wasm`.
    pub fn kind(self) -> Self {
        match self {
            Self::StreamableHttp | Self::Sse => Self::Http,
            other => other,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::StreamableHttp => "streamable-http",
            Self::Sse => "sse",
            Self::Wasm => "wasm",
        }
    }
}

/// Whether a call runs without a person's approval. Default: `ask`.
// Ordered from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Always,
    #[default]
    Ask,
    Never,
}

/// Who shares one process or upstream session. Default: `agent` for a remote server or a browser, `project` where
/// `${project}` is used, else `shared`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    Shared,
    Agent,
    Project,
    Session,
}

/// `eager` (the default) keeps a server running; `lazy` starts it on first use and stops it when idle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    #[default]
    Eager,
    Lazy,
}

/// How long a start or a call may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// The handshake, and each list. Default: 2m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Interval>,
    /// A call without progress. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<Interval>,
    /// A call in all. Default: 1h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Interval>,
}

/// PEM files for a remote server that has a private certificate, or asks for a client's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    /// Certificates to trust besides the system's: the server's own, or its authority's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// The client certificate, followed by any intermediate ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<String>,
    /// Its private key, without a passphrase. Default: the key in the `cert` file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// Confines a program to these folders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// What it may read.
    pub read: Vec<String>,
    /// What it may read and change.
    pub write: Vec<String>,
    /// Whether it may use the network. Default: false.
    pub network: bool,
}

/// What a component may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Folders that it may read.
    pub read: Vec<String>,
    /// Folders that it may read and change.
    pub write: Vec<String>,
    /// Hosts that it may send requests to.
    pub hosts: Vec<String>,
    /// Variables of Mews's own environment that it may read.
    pub secrets: Vec<String>,
}
