//! `mews add`.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use mews_config::literal;
use mews_contract::ServerInfo;
use serde_json::{Map, Value, json};

use super::SERVERS;
use crate::client::Client;
use crate::output::{Output, count, while_starting};
use crate::servers::attention;
use crate::variable;

/// The one that clap derives puts the name last, and leaves out the `--`.
const USAGE: &str = "mews add [OPTIONS] <NAME> -- <COMMAND>...\n       mews add [OPTIONS] <NAME> <URL|FILE>";
const EXAMPLES: &str = "\
Examples:
  mews add files -- npx -y @modelcontextprotocol/server-filesystem ~/project
  mews add crm https://crm.example/mcp --api-key -
  mews add time ./time.wasm --permission always";

#[derive(Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
#[command(group = ArgGroup::new("reach").required(true).args(["target", "url", "command"]))]
pub struct Add {
    /// Its tools are named mcp_NAME_*
    name: String,
    /// A remote server's URL, or a component's .wasm file
    #[arg(value_name = "URL|FILE")]
    target: Option<String>,
    /// The command that runs it
    #[arg(last = true)]
    command: Vec<String>,
    /// The same as the URL after the name
    #[arg(long)]
    url: Option<String>,
    /// A variable for it; NAME alone takes the value from this shell
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// A variable of Mews's own environment that the command inherits
    #[arg(long, value_name = "NAME")]
    inherit_env: Vec<String>,
    /// The command's working folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// Clone this repository, and run the command in it
    #[arg(long, value_name = "URL", requires = "command")]
    git: Option<String>,
    /// Its branch, tag or commit id [default: its default branch]
    #[arg(long = "ref", value_name = "REF", requires = "git")]
    reference: Option<String>,
    /// A header to send with every request
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A header of the caller's request to pass on
    #[arg(long, value_name = "NAME")]
    forward_header: Vec<String>,
    #[command(flatten)]
    key: ApiKey,
    /// Whether its tools run without a person's approval [default: ask]
    #[arg(long, value_parser = ["always", "ask", "never"])]
    permission: Option<String>,
    /// Who shares one process or session
    #[arg(long, value_parser = ["shared", "agent", "project", "session"])]
    isolation: Option<String>,
    /// Start it on first use, and stop it when idle
    #[arg(long)]
    lazy: bool,
    /// Keep its tools' own names
    #[arg(long)]
    no_prefix: bool,
    /// Do not ask again when a tool's definition changes
    #[arg(long)]
    no_pin: bool,
    /// How long a call may go without progress, such as 30s
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Let it read this folder. A command is then confined to what is allowed
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<String>,
    /// Let it read and change this folder. A command is then confined to what is allowed
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<String>,
    /// Let a confined command use the network
    #[arg(long, conflicts_with_all = ["target", "url"])]
    allow_network: bool,
    /// Let a component send requests to this host
    #[arg(long, value_name = "HOST", conflicts_with_all = ["command", "url"])]
    allow_host: Vec<String>,
}

#[derive(Args)]
pub struct ApiKey {
    /// A bearer token; `-` asks for it, or reads it from standard input
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// Take the bearer token from this variable of this shell
    #[arg(long, value_name = "NAME", conflicts_with = "api_key")]
    api_key_env: Option<String>,
}

impl Add {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer = while_starting(client.post(SERVERS, &self.to_json(client.is_local())?)).await?;
        out.show(&answer, || Ok(added(&answer.part("server")?)))
    }

    /// Mews has a working folder of its own, so for one on this machine every path is made whole.
    fn to_json(&self, is_local: bool) -> Result<Value> {
        let whole = |path: &str| if is_local { whole_path(path) } else { Ok(path.to_owned()) };
        // With --git, a relative path starts from the clone.
        let in_launch = |path: &str| if self.git.is_some() { Ok(path.to_owned()) } else { whole(path) };
        let all_whole = |paths: &[String]| paths.iter().map(|path| whole(path)).collect::<Result<Vec<_>>>();
        let (read, write) = (all_whole(&self.allow_read)?, all_whole(&self.allow_write)?);
        let allows = !read.is_empty() || !write.is_empty() || self.allow_network || !self.allow_host.is_empty();
        let mut server = json!({
            "name": self.name,
            "env": unique("--env", self.env.iter().map(|entry| env_entry(entry)))?,
            "inheritEnv": self.inherit_env,
            "cwd": self.cwd.as_deref().map(in_launch).transpose()?,
            "git": self.git.as_deref().map(|url| if url.starts_with('.') { whole(url) } else { Ok(url.into()) }).transpose()?,
            "ref": self.reference,
            "headers": unique("--header", self.header.iter().map(|entry| header_entry(entry)))?,
            "forwardHeaders": self.forward_header,
            "permission": self.permission,
            "isolation": self.isolation,
            "start": self.lazy.then_some("lazy"),
            "prefix": self.no_prefix.then_some(false),
            "pin": self.no_pin.then_some(false),
            "timeouts": self.timeout.as_ref().map(|idle| json!({"idle": idle})),
        });
        match (self.command.split_first(), self.url.as_ref().or(self.target.as_ref())) {
            (Some((program, args)), _) => {
                server["command"] = json!(if program.contains('/') { in_launch(program)? } else { program.clone() });
                server["args"] = json!(args);
                // Nothing tells which arguments are paths, so the command runs where it was typed.
                if is_local && self.cwd.is_none() && self.git.is_none() {
                    server["cwd"] = json!(whole(".")?);
                }
                server["sandbox"] =
                    json!(allows.then(|| json!({"read": read, "write": write, "network": self.allow_network})));
            }
            (None, Some(url)) if self.url.is_some() || url.contains("://") => {
                ensure!(!allows, "the --allow flags are for a command or a component, not for a URL");
                server["url"] = json!(url);
            }
            (None, Some(file)) if Path::new(file).extension().is_some_and(|end| end.eq_ignore_ascii_case("wasm")) => {
                server["component"] = json!(whole(file)?);
                server["grants"] =
                    json!(allows.then(|| json!({"read": read, "write": write, "hosts": self.allow_host})));
            }
            _ => bail!(
                "that is neither a URL with http:// or https:// nor a .wasm file. A command goes after `--`: \
                 mews add {} -- COMMAND…",
                self.name
            ),
        }
        server["apiKey"] = json!(self.key.read()?);
        if let Value::Object(keys) = &mut server {
            keys.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
        }
        Ok(server)
    }
}

impl ApiKey {
    pub fn read(&self) -> Result<Option<String>> {
        let key = match (self.api_key.as_deref(), &self.api_key_env) {
            (Some("-"), _) if io::stdin().is_terminal() => rpassword::prompt_password("API key: ")?,
            (Some("-"), _) => io::read_to_string(io::stdin()).context("cannot read the key from standard input")?,
            (_, Some(name)) => variable(name).context("the variable that --api-key-env names is not set")?,
            (key, None) => return Ok(key.map(String::from)),
        };
        let key = key.trim_start_matches('\u{feff}').trim();
        ensure!(!key.is_empty(), "the API key is empty");
        Ok(Some(literal(key)))
    }
}

/// What to say of a server that has just been added.
pub fn added(server: &ServerInfo) -> String {
    let (name, tools) = (&server.name, count(server.tool_count, "tool"));
    let summary = match server.status.as_str() {
        _ if server.error.is_some() => format!("Added {name}, but it does not work yet."),
        "connecting" => format!("Added {name}. It is still starting: `mews list` shows how that goes."),
        _ if server.config["permission"] == "ask" => format!(
            "Added {name}, with {tools}: `mews list {name}` shows them.\nEach call waits for approval: see \
                     `mews approvals --watch`, or allow a tool with `mews agent permit`."
        ),
        _ => format!("Added {name}, with {tools}: `mews list {name}` shows them."),
    };
    summary + &attention(server)
}

/// A path that starts with `~` or a variable is Mews's to expand.
pub fn whole_path(path: &str) -> Result<String> {
    if path == "~" || ["/", "~/", "${"].iter().any(|start| path.starts_with(start)) {
        return Ok(path.to_owned());
    }
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let here = literal(here.to_str().context("the current folder's path is not UTF-8")?);
    Ok(std::path::absolute(Path::new(&here).join(path))?.display().to_string().trim_end_matches("/.").to_owned())
}

// These errors quote no entry, since a mistyped one may be a secret.

pub fn env_entry(entry: &str) -> Result<(&str, String)> {
    match entry.split_once('=') {
        Some((name, value)) => Ok((name, value.to_owned())),
        None => {
            let value = std::env::var(entry).ok().context("--env takes NAME=VALUE, or a NAME that is exported here")?;
            Ok((entry, literal(&value)))
        }
    }
}

pub fn header_entry(entry: &str) -> Result<(&str, String)> {
    let (name, value) = entry.split_once([':', '=']).context("--header takes `Name: value`")?;
    Ok((name.trim(), value.trim().to_owned()))
}

pub fn unique<'a>(flag: &str, entries: impl Iterator<Item = Result<(&'a str, String)>>) -> Result<Map<String, Value>> {
    let mut map = Map::new();
    for entry in entries {
        let (name, value) = entry?;
        ensure!(map.insert(name.to_owned(), value.into()).is_none(), "{flag} gives {name} twice");
    }
    Ok(map)
}
