//! `mews catalog` and `mews install`.

use std::io;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use mews_config::literal;
use mews_contract::{EntryInfo, InputInfo, ServerInfo};
use serde_json::json;
use tokio::time::timeout;

use crate::client::{Client, segment};
use crate::output::{self, Output, brief, can_ask, indented, one_line, table};
use crate::servers::add::{added, env_entry, unique};

const REGISTRY: &str = "mcp/registry";
const EXAMPLES: &str = "\
Examples:
  mews install playwright
  mews install filesystem -e FOLDER=~/project
  mews install github -e GITHUB_PERSONAL_ACCESS_TOKEN
  mews install io.github.example/weather --name weather";

#[derive(Args)]
pub struct Catalog {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the entries that are known without the network (the default)
    #[command(visible_alias = "ls")]
    List,
    /// Search the catalog, the official MCP Registry and `catalog.sources`
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// Ask no registry
        #[arg(long)]
        offline: bool,
    },
    /// Show an entry: what it runs, what it needs and how to set it up
    Show { id: String },
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Install {
    /// The entry's id, as `mews catalog` shows it
    id: String,
    /// An input; NAME alone takes the value from this shell. On a terminal, missing ones are asked for
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The server's name [default: the entry's]
    #[arg(long)]
    name: Option<String>,
    /// Whether its tools run without a person's approval [default: ask]
    #[arg(long, value_parser = ["always", "ask", "never"])]
    permission: Option<String>,
}

fn path(id: &str) -> String {
    format!("{REGISTRY}/{}", segment(id))
}

impl Catalog {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer = match self.command.unwrap_or(Command::List) {
            Command::List => client.get(REGISTRY).await?,
            Command::Search { words, offline } => {
                let query = json!({"search": words.join(" "), "offline": offline});
                patiently(client.query(REGISTRY, &query)).await?
            }
            Command::Show { id } => {
                let answer = patiently(client.get(&path(&id))).await?;
                return out.show(&answer, || Ok(details(&answer.part::<EntryInfo>("server")?)));
            }
        };
        let (warnings, entries): (Vec<String>, Vec<EntryInfo>) = (answer.part("warnings")?, answer.part("servers")?);
        for warning in &warnings {
            output::note(format_args!("warning: {}", one_line(warning)));
        }
        out.show(&answer, || match entries.is_empty() && !warnings.is_empty() {
            true => Ok("Nothing was found, but the search is incomplete.".into()),
            false => Ok(listing(&entries)),
        })
    }
}

/// Says now and then that a slow registry is still being waited for.
async fn patiently<T>(request: impl Future<Output = T>) -> T {
    let (mut request, began) = (pin!(request), Instant::now());
    for pause in [3, 7, 10, 10, 10].map(Duration::from_secs) {
        match timeout(pause, &mut request).await {
            Ok(answer) => return answer,
            Err(_) => output::note(format_args!("Waiting for the registry ({} s)…", began.elapsed().as_secs())),
        }
    }
    request.await
}

fn listing(entries: &[EntryInfo]) -> String {
    if entries.is_empty() {
        return "No entry matches. `mews add` takes any command or URL.".into();
    }
    let row = |entry: &EntryInfo| {
        [entry.id.clone(), state(entry).to_owned(), entry.category.clone(), brief(&entry.description, 70)]
    };
    let table = table(["ID", "STATE", "CATEGORY", "DESCRIPTION"], entries.iter().map(row));
    format!("{table}\n\n`mews catalog show ID` says more, and `mews install ID` adds one.")
}

fn state(entry: &EntryInfo) -> &'static str {
    match entry.section.as_str() {
        _ if entry.installed => "installed",
        "not_available" => "not available",
        _ if entry.missing_runtime.is_some() => "needs a program",
        "ready" => "ready",
        "with_key" => "needs a key",
        _ => "needs set-up",
    }
}

fn details(entry: &EntryInfo) -> String {
    let facts = [
        ("State", Some(state(entry))),
        ("Category", Some(entry.category.as_str())),
        ("Author", Some(entry.author.as_str())),
        ("Licence", Some(entry.licence.as_str())),
        ("Code", entry.repository.as_deref()),
        ("Found in", entry.source.as_deref()),
        ("Runs", entry.target.as_deref()),
    ];
    let line = |(label, value): (&str, Option<&str>)| {
        Some(format!("{label:10}{}", one_line(value.filter(|value| !value.is_empty())?)))
    };
    let input = |InputInfo { name, description, required, .. }: &InputInfo| {
        let need = if *required { "required" } else { "optional" };
        one_line(&format!("{name} ({need}): {description}"))
    };
    let inputs = entry.inputs.iter().map(input).collect::<Vec<_>>().join("\n");
    let paragraphs = [
        one_line(&format!("{}: {}", entry.name, entry.description)),
        facts.into_iter().filter_map(line).collect::<Vec<_>>().join("\n"),
        if inputs.is_empty() { inputs } else { format!("Inputs:\n{}", indented(&inputs)) },
        entry.setup_guide.clone(),
        entry.missing_runtime.clone().unwrap_or_default(),
    ];
    paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

impl Install {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let mut env = unique("--env", self.env.iter().map(|entry| env_entry(entry)))?;
        let entry: EntryInfo = client.get(&path(&self.id)).await?.part("server")?;
        // Before any key is asked for. With --json, the API's own refusal is the answer.
        if entry.installed && self.name.is_none() && !out.json {
            bail!("{} is already installed. `--name NAME` installs a second copy.", one_line(&entry.id));
        }
        let (id, source) =
            (one_line(&entry.id), entry.source.clone().unwrap_or(format!("the plugin {}", entry.catalog)));
        let is_missing = |input: &&InputInfo| input.required && !env.contains_key(&input.name);
        let missing: Vec<_> = entry.inputs.iter().filter(is_missing).collect();
        // Without a terminal, Mews refuses and names them.
        if !missing.is_empty() && !entry.memory_store && can_ask() {
            if entry.third_party {
                output::note(format_args!(
                    "{id} comes from {source}. You will see what it runs before it is installed."
                ));
            }
            output::note(format_args!("{}\n", entry.setup_guide));
            for input in missing {
                env.insert(input.name.clone(), literal(&ask(input)?).into());
            }
        }
        let mut installation = json!({"env": env, "name": self.name, "permission": self.permission});
        if entry.third_party {
            let preview = client.post(&format!("{}/preview", path(&self.id)), &installation).await?;
            let lines = indented(&preview.part::<Vec<String>>("lines")?.join("\n"));
            out.confirm(format_args!("{id} comes from {source}, unchecked, and runs as\n{lines}\nInstall it?"))?;
            installation["digest"] = preview.part("digest")?;
        }
        let answer = output::while_starting(client.post(&format!("{}/install", path(&self.id)), &installation)).await?;
        out.show(&answer, || {
            let server: ServerInfo = answer.part("server")?;
            let name = &server.name;
            Ok(match (&entry.missing_runtime, server.error.is_some()) {
                (Some(steps), true) => {
                    format!("Added {name}, but it cannot start yet.\n{steps}\n`mews test {name}` then tries again.")
                }
                _ => added(&server),
            })
        })
    }
}

fn ask(input: &InputInfo) -> Result<String> {
    let name = one_line(&input.name);
    let question = format!("{name} ({}):", one_line(input.description.trim_end_matches('.')));
    let answer = match input.secret {
        true => rpassword::prompt_password(question + " "),
        false => {
            output::prompt(question);
            io::stdin().lines().next().transpose().map(Option::unwrap_or_default)
        }
    };
    let answer = answer.with_context(|| format!("cannot read {name}"))?;
    ensure!(!answer.trim().is_empty(), "{name} is needed, so nothing was installed.");
    Ok(answer)
}
