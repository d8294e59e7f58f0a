//! `mews add`, `edit`, `list`, `test`, `refresh`, `accept`, `login`, `logout` and `remove`.

mod accept;
pub mod add;
mod draft;
mod edit;
mod login;
mod share;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use mews_contract::{ServerInfo, ToolInfo};
use mews_wire::Object;
use serde_json::Value;

use self::share::{EVERYONE, scope};
use crate::client::{Answer, Client, segment};
use crate::output::{self, Output, brief, count, exit_code, indented, one_line, table, word};
use crate::servers::login::scope_hint;

const SERVERS: &str = "mcp/servers";
const STDERR_LINES: usize = 5;

#[derive(Subcommand)]
pub enum Command {
    /// Add a server: a command, a URL or a WebAssembly component
    Add(Box<add::Add>),
    /// Change a server, with flags or in your editor
    Edit(Box<edit::Edit>),
    /// List the servers, or their tools
    #[command(visible_alias = "ls")]
    List {
        /// List this server's tools
        name: Option<String>,
        /// List every server's tools
        #[arg(long)]
        tools: bool,
    },
    /// Connect to a server afresh and say whether it works
    Test { name: String },
    /// Discover again what a server offers
    Refresh { name: String },
    /// Review and accept tools that have changed, or that a policy hides
    Accept {
        name: String,
        /// Only this tool, by id or by name
        tool: Option<String>,
    },
    /// Let further clients see a server that belongs to one
    Share(share::Share),
    /// Sign in to a server that asks for it
    Login(login::Login),
    /// Sign out of a server, and revoke its tokens
    Logout(login::Holder),
    /// Remove a server
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        match self {
            Self::Add(add) => add.run(client, out).await?,
            Self::Edit(edit) => edit.run(client, out).await?,
            Self::List { name: Some(name), .. } => list_tools_of(client, out, &name).await?,
            Self::List { tools: true, .. } => list_all_tools(client, out).await?,
            Self::List { .. } => list(client, out).await?,
            Self::Test { name } => return probe(client, out, &name, "test", describe_test).await,
            Self::Refresh { name } => return probe(client, out, &name, "refresh", describe_refresh).await,
            Self::Accept { name, tool } => accept::run(client, out, &name, tool.as_deref()).await?,
            Self::Share(share) => share.run(client, out).await?,
            Self::Login(login) => login.run(client, out).await?,
            Self::Logout(holder) => holder.log_out(client, out).await?,
            Self::Remove { name } => remove(client, out, &name).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What to do about its error, with the end of what its process wrote.
pub fn remedy(server: &ServerInfo) -> String {
    let name = &server.name;
    let correct = match server.read_only {
        true => "Correct it in the config file".to_owned(),
        false => format!("Correct it with `mews edit {name}`"),
    };
    let runtime = server.config.get("command").and_then(Value::as_str).and_then(runtime_of);
    let oauth = |key| server.config.get("oauth")?.get(key);
    let advice = match (server.error_code.as_deref().unwrap_or_default(), runtime) {
        ("command_not_found", Some(runtime)) => format!("Install {runtime}, and put it on the PATH of Mews."),
        ("variable_unset", _) if server.read_only => "Restart Mews once the variable is set.".to_owned(),
        ("variable_unset", _) => {
            format!("Restart Mews once the variable is set, or put the value in with `mews edit {name}`.")
        }
        ("plugin_not_loaded", _) => "The server is not at fault: `mews plugin list` shows the plugin.".to_owned(),
        ("sign_in_required" | "scope_required", _) if !server.sign_ins.is_empty() => {
            let agent = if oauth("perAgent") == Some(&Value::Bool(true)) { " --agent AGENT" } else { "" };
            format!("Run `mews login {name}{agent}`, or give it a key if that is what it takes.")
        }
        ("sign_in_required" | "key_refused", _) if oauth("grant").is_none_or(|grant| grant != "client_credentials") => {
            format!("It needs a valid key. {correct} to change the key.")
        }
        ("unreachable" | "timeout", _) => format!("Check that {} is up. Mews keeps trying.", server.target),
        _ if server.status == "blocked" => format!("A policy refuses it. {correct}, or do without it."),
        _ => format!("{correct} if it is set up wrongly; `mews test {name}` tries again."),
    };
    let lines: Vec<_> = server.stderr.trim_end().lines().collect();
    match &lines[lines.len().saturating_sub(STDERR_LINES)..] {
        [] => advice,
        last => format!("{advice}\nIt wrote:\n{}", indented(&last.join("\n"))),
    }
}

pub fn review_hint(server: &ServerInfo) -> Option<String> {
    let tools = count(server.needs_review, "tool");
    (server.needs_review > 0).then(|| format!("`mews accept {}` shows {tools} to review.", server.name))
}

/// Lines on whatever needs a person.
pub fn attention(server: &ServerInfo) -> String {
    let error = server.error.as_ref().map(|error| format!("\n{}: {}", server.name, one_line(error)));
    let remedy = server.error.is_some().then(|| format!("\n{}", indented(&remedy(server))));
    let scopes = server.sign_ins.iter().map(|sign_in| scope_hint(sign_in, &server.name));
    let warnings = server.warnings.iter().map(|warning| format!("\n{}: warning: {}", server.name, one_line(warning)));
    let hints = [error, remedy, review_hint(server).map(|hint| format!("\n{hint}"))].into_iter().chain(scopes);
    hints.flatten().chain(warnings).collect()
}

/// What provides a launcher that servers are commonly started with.
pub fn runtime_of(command: &str) -> Option<&'static str> {
    Some(match command {
        "npx" | "npm" | "node" => "Node.js (https://nodejs.org)",
        "uvx" | "uv" => "uv (https://docs.astral.sh/uv)",
        "python" | "python3" => "Python (https://www.python.org)",
        "docker" => "Docker (https://docs.docker.com)",
        _ => return None,
    })
}

fn path(name: &str) -> String {
    format!("{SERVERS}/{}", segment(name))
}

pub async fn all(client: &Client) -> Result<Vec<ServerInfo>> {
    client.get(SERVERS).await?.part("servers")
}

async fn one(client: &Client, name: &str) -> Result<ServerInfo> {
    client.get(&path(name)).await?.part("server")
}

/// `{tools}`.
pub async fn tools_of(client: &Client, name: &str) -> Result<Answer> {
    client.get(&format!("{}/tools", path(name))).await
}

async fn list(client: &Client, out: Output) -> Result<()> {
    let answer = client.get(SERVERS).await?;
    out.show(&answer, || {
        let servers: Vec<ServerInfo> = answer.part("servers")?;
        if servers.is_empty() {
            return Ok("No servers yet. Add one with `mews add NAME -- COMMAND…` or `mews add NAME URL`.".into());
        }
        let rows = servers.iter().map(|server| {
            let ServerInfo { name, status, tool_count, config, target, .. } = server;
            [name.clone(), status.clone(), tool_count.to_string(), word(config.get("permission")), brief(target, 80)]
        });
        let attention: String = servers.iter().map(attention).collect();
        let table = if servers.iter().all(|server| scope(server) == EVERYONE) {
            table(["NAME", "STATUS", "TOOLS", "PERMISSION", "TARGET"], rows)
        } else {
            let rows = rows.zip(&servers).map(|([name, status, tools, permission, target], server)| {
                [name, status, tools, permission, scope(server), target]
            });
            table(["NAME", "STATUS", "TOOLS", "PERMISSION", "SEEN BY", "TARGET"], rows)
        };
        Ok(format!("{table}\n{attention}").trim_end().to_owned())
    })
}

async fn list_tools_of(client: &Client, out: Output, name: &str) -> Result<()> {
    let (answer, server) = (tools_of(client, name).await?, one(client, name).await?);
    out.show(&answer, || Ok(tool_table(answer.part("tools")?) + &attention(&server)))
}

async fn list_all_tools(client: &Client, out: Output) -> Result<()> {
    let mut tools = Vec::new();
    for server in all(client).await? {
        let (answer, name) = (tools_of(client, &server.name).await?, mews_wire::quote(&server.name));
        tools.extend(answer.0.objects("tools").map(|tool| tool.patched(&[("server", Some(&name))])));
    }
    let answer = Answer(Object::of(&[("tools", Some(&serde_json::to_string(&tools)?))]));
    out.show(&answer, || Ok(tool_table(answer.part("tools")?)))
}

fn tool_table(tools: Vec<ToolInfo>) -> String {
    if tools.is_empty() {
        return "No tools.".into();
    }
    let rows = tools.into_iter().map(|tool| {
        let mark = if tool.hidden.is_some() {
            "(hidden) "
        } else if tool.changed {
            "(changed) "
        } else {
            ""
        };
        [tool.id, brief(&format!("{mark}{}", tool.description.unwrap_or_default()), 80)]
    });
    table(["TOOL", "DESCRIPTION"], rows)
}

/// Runs an action that answers `{ok}`, with an `error` if it is not.
async fn probe(
    client: &Client,
    out: Output,
    name: &str,
    action: &str,
    describe: fn(&Answer) -> Result<String>,
) -> Result<ExitCode> {
    let answer = client.post(&format!("{}/{action}", path(name)), &Object::EMPTY).await?;
    let (error, code) = (answer.part("error")?, answer.part("code")?);
    let server = ServerInfo { error, error_code: code, ..one(client, name).await? };
    if server.error.is_some() && !out.json {
        output::note(format_args!("error: {}", attention(&server).trim_start()));
    } else {
        out.show(&answer, || Ok(format!("{} {}.{}", server.name, describe(&answer)?, attention(&server))))?;
    }
    Ok(exit_code(answer.part("ok")?))
}

fn describe_test(answer: &Answer) -> Result<String> {
    Ok(format!("works, and has {}", count(answer.0.objects("tools").count(), "tool")))
}

fn describe_refresh(answer: &Answer) -> Result<String> {
    let counted = |noun: &str| anyhow::Ok(count(answer.part(&format!("{noun}s"))?, noun));
    Ok(format!("has {}, {} and {}", counted("tool")?, counted("resource")?, counted("prompt")?))
}

async fn remove(client: &Client, out: Output, name: &str) -> Result<()> {
    let server = one(client, name).await?;
    // Mews refuses to remove a server of the config file, and says why.
    if !server.read_only {
        out.confirm(format_args!("Remove {}, with its keys and the permissions given for its tools?", server.name))?;
    }
    out.show(&client.delete_if(&path(name), &server.etag).await?, || Ok(format!("Removed {}.", server.name)))
}
