//! The sections of the config file.

use std::{fmt, path::PathBuf, time::Duration};

use indexmap::IndexMap;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::{AgentConfig, Interval, ServerConfig, ToolPattern, Transport, units};

/// The config file of Mews.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The address that people reach Mews at behind a proxy, such as `https://mews.example.com` or `https://example.com/mews`.
    #[serde(deserialize_with = "units::web_base")]
    pub public_url: Option<String>,
    /// The servers behind the gateway, by name.
    pub mcp_servers: IndexMap<String, ServerConfig>,
    /// The identities that may call tools, by name.
    pub agents: IndexMap<String, AgentConfig>,
    pub approvals: Approvals,
    pub agent: AgentLoop,
    pub connections: Connections,
    /// How each component runs, by name.
    pub plugins: IndexMap<String, PluginConfig>,
    pub catalog: crate::Catalog,
    pub security: Security,
    pub secrets: Secrets,
    pub limits: Limits,
    pub shutdown: Shutdown,
    pub audit: Audit,
    pub memory: Memory,
    /// What is worth logging about a file that still loaded, such as an agent whose token variable is unset.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Calls that wait for a person.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// How long an outside client's call waits for a decision. Default: 45s.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Interval")]
    pub hold: Duration,
    /// A URL that is told of each new approval.
    #[serde(deserialize_with = "units::web_url")]
    #[schemars(with = "Option<String>")]
    pub webhook: Option<Url>,
    /// How many approvals one agent may have pending. Default: 100.
    #[serde(deserialize_with = "units::positive")]
    pub max_pending: usize,
}

impl Default for Approvals {
    fn default() -> Self {
        Self { hold: Duration::from_secs(45), webhook: None, max_pending: 100 }
    }
}

impl fmt::Debug for Approvals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The path of a webhook is usually its credential.
        f.debug_struct("Approvals")
            .field("hold", &self.hold)
            .field("webhook", &self.webhook.as_ref().and_then(Url::host_str))
            .field("max_pending", &self.max_pending)
            .finish()
    }
}

/// What an agent platform's loop is told.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLoop {
    /// Tools whose result is the final answer of a turn.
    pub tool_return_directly: Vec<ToolPattern>,
}

/// How the health of servers is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Connections {
    /// How often each running server is asked whether it still answers. Default: 30s.
    #[serde(deserialize_with = "units::positive_duration")]
    #[schemars(with = "Interval")]
    pub interval: Duration,
}

impl Default for Connections {
    fn default() -> Self {
        Self { interval: Duration::from_secs(30) }
    }
}

/// How one component runs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginConfig {
    pub mode: PluginMode,
    /// The component's own settings, which it checks when it is loaded.
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// Give each call a fresh instance. Default: false.
    pub isolate: bool,
}

impl fmt::Debug for PluginConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginConfig")
            .field("mode", &self.mode)
            .field("settings", &self.settings.keys().collect::<Vec<_>>())
            .field("isolate", &self.isolate)
            .finish()
    }
}

/// `enforce` (the default) applies a component's verdicts, `monitor` only records them, and `off` does not run it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum PluginMode {
    #[default]
    Enforce,
    Monitor,
    Off,
}

/// What servers may reach, and who may reach Mews.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Security {
    /// Further places that hold another tool's memory, which no server may use.
    pub foreign_memory_paths: Vec<PathBuf>,
    /// Exceptions to the protected places, in addition to the built-in ones.
    pub allowed_paths: Vec<PathBuf>,
    /// The kinds of server that may run. Without `stdio`, no process is ever started. Default: all.
    pub transports: Vec<Transport>,
    /// Addresses or networks, besides this machine, from which a turn's secret works.
    #[serde(deserialize_with = "units::networks")]
    #[schemars(with = "Vec<String>")]
    pub bridge_networks: Vec<IpNet>,
    /// Addresses or networks of the proxies whose `X-Forwarded-For` is believed when logins are counted.
    #[serde(deserialize_with = "units::networks")]
    #[schemars(with = "Vec<String>")]
    pub trusted_proxies: Vec<IpNet>,
    /// Further names by which Mews is reached, such as `mews.example.com`.
    #[serde(deserialize_with = "units::hosts")]
    pub allowed_hosts: Vec<String>,
    /// Further web origins that may call Mews, such as `https://app.example.com`.
    #[serde(deserialize_with = "units::origins")]
    pub allowed_origins: Vec<String>,
}

impl Security {
    pub fn allows(&self, transport: Transport) -> bool {
        self.transports.iter().any(|allowed| allowed.kind() == transport.kind())
    }
}

impl Config {
    /// `public_url` without its path.
    pub fn public_origin(&self) -> Option<&str> {
        self.public_url.as_ref()?.strip_suffix(self.base_path())
    }

    /// The path of `public_url`, such as `/mews`. Empty if it has none.
    pub fn base_path(&self) -> &str {
        let url = self.public_url.as_deref().unwrap_or_default();
        url.match_indices('/').nth(2).map_or("", |(start, _)| &url[start..])
    }
}

impl Default for Security {
    fn default() -> Self {
        Self {
            foreign_memory_paths: Vec::new(),
            allowed_paths: Vec::new(),
            transports: vec![Transport::Stdio, Transport::Http, Transport::Wasm],
            bridge_networks: Vec::new(),
            trusted_proxies: Vec::new(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
        }
    }
}

/// How secrets are sealed at rest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    pub key: KeySource,
}

/// Where the sealing key is kept unless `MEWS_SECRET_KEY` gives it. Default: `keyring` on macOS, `file` elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeySource {
    Keyring,
    File,
}

impl Default for KeySource {
    fn default() -> Self {
        if cfg!(target_os = "macos") { Self::Keyring } else { Self::File }
    }
}

/// Bounds on what clients and servers may send or hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request body. Default: 32MiB.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "units::Size")]
    pub request_bytes: usize,
    /// How deep a request's JSON may nest. Default: 128.
    #[serde(deserialize_with = "units::positive")]
    pub depth: usize,
    /// The largest message from a server. Default: 64MiB.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "units::Size")]
    pub server_message_bytes: usize,
    /// How many tools one server may list. Default: 10000.
    #[serde(deserialize_with = "units::positive")]
    pub tools_per_server: usize,
    /// How many further processes `isolation` may start for one server. Default: 32.
    #[serde(deserialize_with = "units::positive")]
    pub extra_processes: usize,
    /// How many client sessions may be open. Default: 100000.
    #[serde(deserialize_with = "units::positive")]
    pub sessions: usize,
    /// How many client connections may be open, and at most half of the files that Mews may open. Default: 20000.
    #[serde(deserialize_with = "units::positive")]
    pub connections: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 32 << 20,
            depth: 128,
            server_message_bytes: 64 << 20,
            tools_per_server: 10_000,
            extra_processes: 32,
            sessions: 100_000,
            connections: 20_000,
        }
    }
}

/// How Mews stops on SIGTERM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Shutdown {
    /// How long it goes on serving while `/readyz` tells a load balancer to send no more. Default: 0.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Interval")]
    pub notice: Duration,
    /// How long the calls in flight may then take. Default: 20s.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Interval")]
    pub drain: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { notice: Duration::ZERO, drain: Duration::from_secs(20) }
    }
}

/// How much of the record of calls is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// How long a row is kept. Default: 30d.
    #[serde(deserialize_with = "units::positive_duration")]
    #[schemars(with = "Interval")]
    pub retention: Duration,
    /// Past this size the oldest rows go. Default: 1GiB.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "units::Size")]
    pub max_size: u64,
}

impl Default for Audit {
    fn default() -> Self {
        Self { retention: Duration::from_secs(30 * 24 * 3600), max_size: 1 << 30 }
    }
}

/// How often agents may search or read their memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// How many look-ups a turn has. Default: 3.
    #[serde(deserialize_with = "units::positive")]
    pub turn_lookups: usize,
    /// How many look-ups an agent has outside turns, within `client_window`. Default: 3.
    #[serde(deserialize_with = "units::positive")]
    pub client_lookups: usize,
    /// How long a look-up counts against `client_lookups`. Default: 90s.
    #[serde(deserialize_with = "units::positive_duration")]
    #[schemars(with = "Interval")]
    pub client_window: Duration,
}

impl Default for Memory {
    fn default() -> Self {
        Self { turn_lookups: 3, client_lookups: 3, client_window: Duration::from_secs(90) }
    }
}
