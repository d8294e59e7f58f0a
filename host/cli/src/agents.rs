//! `mews agent`.

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Subcommand};
use mews_config::Permission;
use mews_contract::{AgentInfo, AgentTool};
use mews_wire::Object;
use reqwest::Method;
use serde_json::json;

use crate::client::{Answer, Client, segment};
use crate::output::{self, Output, brief, table, word};

const AGENTS: &str = "agents";

#[derive(Subcommand)]
pub enum Command {
    /// List the agents
    #[command(visible_alias = "ls")]
    List,
    /// Add an agent, and print its token
    Add {
        name: String,
        /// A person watches its calls
        #[arg(long)]
        attended: bool,
        /// Tool ids or patterns with `*`, separated by commas [default: all]
        #[arg(long, alias = "tool", value_name = "PATTERNS", value_delimiter = ',')]
        tools: Vec<String>,
    },
    /// Show an agent, with its permission for each of its tools
    Show { name: String },
    /// Change an agent's tool list, or whether it is attended
    #[command(group = ArgGroup::new("change").required(true).multiple(true))]
    Edit {
        name: String,
        /// A person watches its calls
        #[arg(long, group = "change")]
        attended: bool,
        /// Nobody watches its calls
        #[arg(long, group = "change", conflicts_with = "attended")]
        autonomous: bool,
        /// Replace its tool list
        #[arg(long, group = "change", value_name = "PATTERNS", value_delimiter = ',')]
        tools: Option<Vec<String>>,
        /// Add to its tool list
        #[arg(long, group = "change", value_name = "PATTERNS", value_delimiter = ',')]
        add_tools: Vec<String>,
        /// Take these entries off its tool list
        #[arg(long, group = "change", value_name = "PATTERNS", value_delimiter = ',')]
        remove_tools: Vec<String>,
        /// Empty its tool list, which gives it every tool
        #[arg(long, group = "change", conflicts_with_all = ["tools", "add_tools", "remove_tools"])]
        all_tools: bool,
    },
    /// Set whether an agent's calls of a tool run, wait for approval or are denied
    Permit {
        name: String,
        /// A tool's id, or a pattern with `*`
        tool: String,
        /// `default` takes back what was set
        #[arg(value_parser = ["always", "ask", "never", "default"])]
        permission: String,
    },
    /// Replace an agent's token, and print the new one
    Token { name: String },
    /// Remove an agent
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

impl Command {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        match self {
            Self::List => list(client, out).await,
            Self::Add { name, attended, tools } => {
                let given = trimmed(&tools);
                ensure!(
                    given.is_empty() == tools.is_empty(),
                    "--tools names no tool. Leave it out to give every tool."
                );
                let answer = client.post(AGENTS, &json!({"name": name, "attended": attended, "tools": given})).await?;
                show_token(client, out, &answer)
            }
            Self::Show { name } => show(client, out, &name).await,
            Self::Edit { name, attended, autonomous, tools, add_tools, remove_tools, all_tools } => {
                let agent = one(client, &name).await?;
                let start = if all_tools { Vec::new() } else { trimmed(tools.as_ref().unwrap_or(&agent.tools)) };
                let tools = edited(start, &add_tools, &remove_tools)?;
                let mut change = json!({});
                if attended || autonomous {
                    change["attended"] = json!(attended);
                }
                if tools != agent.tools {
                    confirm_list(&agent, out, &tools, !add_tools.is_empty())?;
                    change["tools"] = json!(tools);
                }
                update(client, out, &agent, &change).await
            }
            Self::Permit { name, tool, permission } => {
                permit(client, out, &name, &tool, Some(permission).filter(|permission| permission != "default")).await
            }
            Self::Token { name } => {
                let question = format!("Replace the token of {name}? Clients with the old one stop working at once.");
                let (agent, path) = (one(client, &name).await?, format!("{}/token", path(&name)));
                confirm(&agent, out, &question)?;
                show_token(client, out, &client.edit(Method::POST, &path, &agent.etag, &Object::EMPTY).await?)
            }
            Self::Remove { name } => {
                let question = format!("Remove {name}, with its token and its permissions?");
                let agent = one(client, &name).await?;
                confirm(&agent, out, &question)?;
                out.show(&client.delete_if(&path(&name), &agent.etag).await?, || Ok(format!("Removed {name}.")))
            }
        }
    }
}

/// Asks nothing about an agent of the config file: Mews refuses that change, and says why.
fn confirm(agent: &AgentInfo, out: Output, question: &str) -> Result<()> {
    if agent.read_only { Ok(()) } else { out.confirm(question) }
}

/// An empty list means all, so removing the last entry widens it, and adding the first narrows it.
fn confirm_list(agent: &AgentInfo, out: Output, tools: &[String], is_adding: bool) -> Result<()> {
    let name = &agent.name;
    if tools.is_empty() {
        confirm(agent, out, &format!("An empty tool list gives {name} every tool, now and later. Empty it?"))
    } else if agent.tools.is_empty() && is_adding {
        confirm(agent, out, &format!("{name} has every tool. Limit it to {}?", tools.join(", ")))
    } else {
        Ok(())
    }
}

fn kind(agent: &AgentInfo) -> &'static str {
    if agent.attended { "attended" } else { "autonomous" }
}

fn tool_list(agent: &AgentInfo) -> String {
    if agent.tools.is_empty() { "all".into() } else { agent.tools.join(", ") }
}

fn remarks(agent: &AgentInfo) -> String {
    let remarks = [(agent.read_only, "in the config file"), (!agent.enabled, "disabled: no token")];
    remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| *remark).collect::<Vec<_>>().join(", ")
}

fn summary(agent: &AgentInfo) -> String {
    let remarks = Some(remarks(agent)).filter(|remarks| !remarks.is_empty()).map(|remarks| format!(", {remarks}"));
    let permissions = agent.permissions.iter().map(|(tool, permission)| format!("\n{tool}: {}", word(permission)));
    let heading = format!("{} ({}{})", agent.name, kind(agent), remarks.unwrap_or_default());
    format!("{heading}\nTools: {}{}", tool_list(agent), permissions.collect::<String>())
}

fn remark(tool: &AgentTool) -> &'static str {
    match tool {
        AgentTool { in_scope: false, .. } => "not on the agent's tool list",
        AgentTool { listed: false, permission, .. } if *permission != Permission::Never => "hidden by a policy",
        AgentTool { changed: true, listed: true, .. } => "changed: asks until it is accepted",
        _ => "",
    }
}

pub fn path(name: &str) -> String {
    format!("{AGENTS}/{}", segment(name))
}

pub async fn all(client: &Client) -> Result<Vec<AgentInfo>> {
    client.get(AGENTS).await?.part("agents")
}

async fn one(client: &Client, name: &str) -> Result<AgentInfo> {
    client.get(&path(name)).await?.part("agent")
}

/// The agent that `--agent` names, else the only one, else `default`.
pub async fn choose(client: &Client, given: Option<String>) -> Result<String> {
    if let Some(name) = given {
        return Ok(name);
    }
    let names: Vec<_> = all(client).await?.into_iter().map(|agent| agent.name).collect();
    ensure!(!names.is_empty(), "there is no agent. Add one with `mews agent add NAME --attended`.");
    let chosen = names.iter().find(|name| names.len() == 1 || *name == "default");
    chosen.cloned().with_context(|| format!("choose an agent with --agent: {}", names.join(", ")))
}

fn trimmed(patterns: &[String]) -> Vec<String> {
    patterns.iter().map(|pattern| pattern.trim().to_owned()).filter(|pattern| !pattern.is_empty()).collect()
}

fn edited(tools: Vec<String>, add: &[String], remove: &[String]) -> Result<Vec<String>> {
    let mut tools: indexmap::IndexSet<_> = tools.into_iter().collect();
    for pattern in trimmed(remove) {
        ensure!(
            tools.shift_remove(&pattern),
            "{pattern} is not an entry of the tool list. To withhold one tool, set it to never with `mews agent permit`."
        );
    }
    tools.extend(trimmed(add));
    Ok(tools.into_iter().collect())
}

async fn list(client: &Client, out: Output) -> Result<()> {
    let answer = client.get(AGENTS).await?;
    out.show(&answer, || {
        let rows = answer.part::<Vec<AgentInfo>>("agents")?.into_iter();
        let rows =
            rows.map(|agent| [agent.name.clone(), kind(&agent).into(), brief(&tool_list(&agent), 60), remarks(&agent)]);
        Ok(table(["NAME", "KIND", "TOOLS", ""], rows))
    })
}

async fn show(client: &Client, out: Output, name: &str) -> Result<()> {
    let (agent, tools) = (client.get(&path(name)).await?, client.get(&format!("{}/tools", path(name))).await?);
    let answer = Answer(agent.0.patched(&[("tools", tools.0.get("tools").map(|tools| tools.text()))]));
    out.show(&answer, || {
        let tools = answer.part::<Vec<AgentTool>>("tools")?.into_iter().filter(|tool| tool.in_scope);
        let rows = tools.map(|tool| [tool.id.clone(), word(tool.permission), remark(&tool).into()]);
        Ok(format!("{}\n\n{}", summary(&answer.part::<AgentInfo>("agent")?), table(["TOOL", "PERMISSION", ""], rows)))
    })
}

async fn update(client: &Client, out: Output, agent: &AgentInfo, change: &serde_json::Value) -> Result<()> {
    let answer = client.edit(Method::PUT, &path(&agent.name), &agent.etag, change).await?;
    out.show(&answer, || Ok(summary(&answer.part::<AgentInfo>("agent")?)))
}

/// A pattern becomes part of the agent. One tool's permission is kept on top of it, so it works for any agent.
async fn permit(client: &Client, out: Output, name: &str, tool: &str, permission: Option<String>) -> Result<()> {
    if tool.contains('*') {
        return update(client, out, &one(client, name).await?, &json!({"permissions": {tool: permission}})).await;
    }
    let path = format!("{}/tools/{}", path(name), segment(tool));
    let answer = client.put(&path, &json!({"permission": permission})).await?;
    out.show(&answer, || {
        let tool: AgentTool = answer.part("tool")?;
        let remark = if remark(&tool).is_empty() { String::new() } else { format!(" ({})", remark(&tool)) };
        Ok(format!("{} is `{}` for {name}{remark}.", tool.id, word(tool.permission)))
    })
}

/// The token alone is the output, so that a script can capture it.
fn show_token(client: &Client, out: Output, answer: &Answer) -> Result<()> {
    if !out.json {
        let (AgentInfo { name, .. }, url) = (answer.part("agent")?, client.url());
        output::note(format_args!("The bearer token of {name} for {url}/mcp. It is shown only now:"));
    }
    out.show(answer, || answer.part("token"))
}
