//! `mews connect` and `mews disconnect`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use mews_clients::{Client as Editor, Places};
use mews_contract::{ClientInfo, Connected, Snippet};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{editors, service};
use crate::Place;
use crate::client::{Answer, Client, Refusal};
use crate::clients::leftovers::{describe_keys, files_with_keys};
use crate::output::{self, Output, one_line, table};

#[derive(Args)]
pub struct Connect {
    /// [default: all that are on this machine]
    #[arg(value_name = "CLIENT", value_parser = editors(), ignore_case = true)]
    clients: Vec<Editor>,
    /// Leave the imported entries on in the clients, where they bypass Mews
    #[arg(long)]
    keep_entries: bool,
    /// Switch off all imported entries, also those whose server does not work in Mews yet
    #[arg(long, conflicts_with_all = ["keep_entries", "list", "print"])]
    all_entries: bool,
    /// Let Mews ask as each server's permission says, on top of the client's own questions
    #[arg(long)]
    ask: bool,
    /// Show what would differ for each client, and change nothing
    #[arg(long, conflicts_with_all = ["list", "print", "service"])]
    dry_run: bool,
    /// Also run `mews service install`
    #[arg(long)]
    service: bool,
    /// Show each client and whether it is connected, and change nothing
    #[arg(long, conflicts_with_all = ["clients", "keep_entries", "service"])]
    list: bool,
    /// Print what to paste into the client's file, and change nothing
    #[arg(long, conflicts_with_all = ["list", "keep_entries", "service"])]
    print: bool,
}

/// The imported entries that are still on and need not stay: those that work in Mews, and those that do not.
fn still_on(info: &ClientInfo) -> (Vec<String>, Vec<String>) {
    info.imported
        .iter()
        .filter(|name| !info.staying.contains(name))
        .cloned()
        .partition(|name| !info.failing.contains(name))
}

fn preview(info: &ClientInfo) -> String {
    let lines = info.error.iter().chain(info.differences.iter().map(|difference| &difference.message));
    lines.fold(format!("{}:", info.name), |all, line| format!("{all}\n  {}", one_line(line)))
}

async fn listed(client: &Client) -> Result<Answer> {
    ensure!(client.is_local(), "Mews is on another machine. `mews connect CLIENT --print` shows what to paste here.");
    client.query("clients", &Places::from_env()).await
}

/// The clients that are named, or else those that `by_default` picks.
async fn chosen(client: &Client, named: &[Editor], by_default: fn(&ClientInfo) -> bool) -> Result<Vec<ClientInfo>> {
    let mut clients: Vec<ClientInfo> = listed(client).await?.part("clients")?;
    clients.retain(|info| if named.is_empty() { by_default(info) } else { named.contains(&info.id) });
    Ok(clients)
}

fn names(names: &[String]) -> String {
    one_line(&names.join(", "))
}

/// What happened to each client. One that fails does not hold up the others.
#[derive(Default)]
pub struct Outcomes {
    pub answers: Vec<Value>,
    pub failed: bool,
}

impl Outcomes {
    fn note(
        &mut self,
        out: Output,
        answer: Result<Answer>,
        describe: impl FnOnce(&Answer) -> Result<String>,
    ) -> Result<()> {
        match answer {
            Ok(answer) if out.json => self.answers.push(answer.read()?),
            Ok(answer) => output::say(describe(&answer)?)?,
            Err(error) => {
                let refusal = error.downcast::<Refusal>()?;
                output::note(format_args!("error: {refusal}"));
                self.answers.push(json!({"error": refusal.message, "code": refusal.code}));
                self.failed = true;
            }
        }
        Ok(())
    }

    pub fn finish(self, out: Output) -> Result<ExitCode> {
        if out.json {
            output::payload(&json!({"results": self.answers}).to_string())?;
        }
        Ok(output::exit_code(!self.failed))
    }
}

impl Connect {
    fn request(&self, switch_off: bool) -> Value {
        json!({"switchOff": switch_off, "switchOffAll": self.all_entries, "ask": self.ask, "places": Places::from_env()})
    }

    async fn previews(&self, client: &Client, clients: &[ClientInfo]) -> Result<Vec<Value>> {
        let (request, mut previews) = (self.request(!self.keep_entries), Vec::new());
        for ClientInfo { id, .. } in clients {
            previews
                .push(client.post(&format!("clients/{}/connect/preview", id.id()), &request).await?.part("client")?);
        }
        Ok(previews)
    }

    pub async fn run(self, place: &Place, out: Output) -> Result<ExitCode> {
        if self.list || self.print {
            let client = Client::find(place)?;
            if self.list { list(&client, out).await } else { print(&client, out, &self.clients).await }?;
            return Ok(ExitCode::SUCCESS);
        }
        let client = if self.dry_run { Client::find(place)? } else { service::running_mews(place, out).await? };
        let clients = chosen(&client, &self.clients, |info| info.installed).await?;
        ensure!(!clients.is_empty(), "no client was found on this machine. Name one, as in `mews connect cursor`.");
        let previews = self.previews(&client, &clients).await?;
        let clients: Vec<ClientInfo> = previews.iter().map(ClientInfo::deserialize).collect::<Result<_, _>>()?;
        if !out.json {
            clients.iter().try_for_each(|info| output::say(preview(info)))?;
        }
        if self.dry_run {
            out.json.then(|| output::payload(&json!({"clients": previews}).to_string())).transpose()?;
            return Ok(output::exit_code(clients.iter().all(|info| info.error.is_none())));
        }
        if self.clients.is_empty() {
            let all: Vec<_> = clients.iter().map(|info| info.name.clone()).collect();
            out.confirm(format_args!("Connect {}?", names(&all)))?;
        }

        let mut outcomes = Outcomes::default();
        for info @ ClientInfo { id, name, .. } in &clients {
            let (working, _) = still_on(info);
            let question = format!("{name} starts {} by itself, bypassing Mews. Switch off there?", names(&working));
            let is_open = !self.keep_entries && !self.all_entries && !working.is_empty();
            let switch_off = is_open && (out.yes || output::offer(question)?);
            let answer = client.post(&format!("clients/{}/connect", id.id()), &self.request(switch_off)).await;
            outcomes.note(out, answer, |answer| Ok(described(answer.read()?)))?;
        }
        if !outcomes.failed && !out.json {
            files_with_keys(&client).await?.iter().try_for_each(|file| output::say(describe_keys(file)))?;
            output::note("When Mews asks, answer it in `mews approvals --watch` or on the web UI's Approvals page.");
        }
        if !outcomes.failed || self.service {
            service::offer(place, out, self.service)?;
        }
        outcomes.finish(out)
    }
}

/// Brings a connection up to date, and leaves it to each server's permission what Mews asks. Gives what to say.
pub async fn again(client: &Client, editor: Editor, switch_off: bool) -> Result<String> {
    let request = json!({"switchOff": switch_off, "ask": true, "places": Places::from_env()});
    let connected: Connected = client.post(&format!("clients/{}/connect", editor.id()), &request).await?.read()?;
    Ok(format!("{}\n{}", preview(&connected.client), described(connected)))
}

fn described(Connected { client, exposed }: Connected) -> String {
    let (working, left_on) = still_on(&client);
    let ClientInfo { id, name, file, agent, mut failing, others, switched_off, .. } = client;
    failing.retain(|name| switched_off.contains(name));
    let agent = agent.unwrap_or_default();
    let mut lines = vec![format!("Connected {name} as the agent {agent}, in {file}. Restart it to pick that up.")];
    let mut remark = |label: &str, list: &[String], advice: &str| {
        lines.extend((!list.is_empty()).then(|| format!("  {label}: {}{advice}", names(list))));
    };
    remark("Switched off there", &switched_off, "");
    remark("Imported, but still on there", &working, &format!(". `mews connect {} --yes` switches them off.", id.id()));
    remark(
        "Not working in Mews yet, so left on there",
        &left_on,
        &format!(". `mews list` says why. Once that is mended, run `mews connect {}` again.", id.id()),
    );
    remark("Not working in Mews yet", &failing, ". `mews list` says why.");
    remark("Not running in Mews, so left on there", &others, ". `mews import` shows what it can take.");
    if exposed {
        lines.push(format!(
            "  Other users can read the token in that file. To stop that: chmod 600 {}",
            shell_words::quote(&file)
        ));
    }
    lines.join("\n")
}

async fn list(client: &Client, out: Output) -> Result<()> {
    let answer = listed(client).await?;
    out.show(&answer, || {
        let row = |info: ClientInfo| {
            let status = match info {
                ClientInfo { locked_out: true, .. } => "locked out: connect it again",
                ClientInfo { connected: true, .. } => "connected",
                ClientInfo { installed: true, .. } => "not connected",
                _ => "not found",
            };
            [info.id.id().into(), status.into(), info.file, names(&[info.imported, info.others].concat())]
        };
        Ok(table(
            ["CLIENT", "STATUS", "FILE", "BYPASSING MEWS"],
            answer.part::<Vec<ClientInfo>>("clients")?.into_iter().map(row),
        ))
    })
}

async fn print(client: &Client, out: Output, named: &[Editor]) -> Result<()> {
    ensure!(named.len() == 1, "--print takes one client, as in `mews connect cursor --print`.");
    let answer = client.query("clients/snippets", &[("url", client.url())]).await?;
    let placeholder: String = answer.part("placeholder")?;
    out.show(&answer, || {
        let mut snippets: Vec<Snippet> = answer.part("snippets")?;
        snippets.retain(|snippet| snippet.preferred && named.contains(&snippet.client));
        for Snippet { file, .. } in &snippets {
            output::note(format_args!(
                "For {file}. `mews agent add NAME --attended` gives the token for {placeholder}."
            ));
        }
        Ok(snippets.iter().map(|snippet| snippet.text.trim_end()).collect())
    })
}

pub async fn disconnect(client: &Client, out: Output, named: &[Editor]) -> Result<ExitCode> {
    let clients = chosen(client, named, |info| info.connected).await?;
    ensure!(!clients.is_empty(), "no client is connected.");
    if named.is_empty() {
        let all: Vec<_> = clients.iter().map(|info| info.name.clone()).collect();
        out.confirm(format_args!("Disconnect {}, and remove the agent of each?", names(&all)))?;
    }
    let mut outcomes = Outcomes::default();
    for ClientInfo { id, name, file, switched_off, .. } in &clients {
        let answer =
            client.post(&format!("clients/{}/disconnect", id.id()), &json!({"places": Places::from_env()})).await;
        let back = if switched_off.is_empty() {
            String::new()
        } else {
            format!("\n  On again there: {}", names(switched_off))
        };
        outcomes
            .note(out, answer, |_| Ok(format!("Took Mews out of {file}, and removed the agent of {name}.{back}")))?;
    }
    outcomes.finish(out)
}
