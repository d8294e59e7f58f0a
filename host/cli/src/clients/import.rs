//! `mews import`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use mews_clients::{Client as Editor, Places, Values, file};
use mews_contract::{ImportStatus, ImportedServer, ServerImport, UsedVariable};
use serde_json::{Value, json};

use crate::client::{Answer, Client};
use crate::clients::leftovers::{describe_keys, files_with_keys};
use crate::output::{self, Output, brief, count, one_line, table, word};
use crate::variable;

const LEVELS: &str = "\
Who asks before a tool runs? Policies apply in all three.
  1  Mews asks for everything
  2  Mews asks for writes
  3  Leave the asking to the client
Choose [1]:";

#[derive(Args)]
pub struct Import {
    /// A client's file, or YAML with a `servers:` list; `-` is standard input [default: the clients' own files]
    file: Option<PathBuf>,
    /// Also read this project's files, such as .mcp.json
    #[arg(long, value_name = "DIR", conflicts_with = "file")]
    project: Option<PathBuf>,
    /// Mews asks for everything, asks for writes, or leaves the asking to the client. Also changes the
    /// servers that were imported earlier [default: ask]
    #[arg(long, value_parser = ["ask", "writes", "client"])]
    level: Option<String>,
    /// Import only these, by the names that --dry-run shows
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Option<Vec<String>>,
    /// Leave variables for Mews to look up, instead of sealing the values that they have in this shell
    #[arg(long)]
    keep_variables: bool,
    /// Show what there is, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        let mut request = self.request(client)?;
        if let Some(level) = &self.level {
            (request["level"], request["changeLevel"]) = (json!(level), json!(true));
        }
        let mut answer = client.post("clients/import/preview", &request).await?;
        let mut values = Values::new();
        if !self.keep_variables {
            // The clients had them from this shell, and a service would not.
            let report: ServerImport = answer.read()?;
            let names = self.chosen(&report).flat_map(|server| &server.variables).map(|used| &used.name);
            values.extend(names.filter_map(|name| Some((name.clone(), variable(name)?))));
        }
        if !values.is_empty() {
            request["values"] = json!(values);
            answer = client.post("clients/import/preview", &request).await?;
        }
        let found: ServerImport = answer.read()?;
        let chosen: Vec<_> = self.chosen(&found).collect();
        if let Some(unknown) =
            self.only.iter().flatten().find(|name| found.servers.iter().all(|one| one.name != **name))
        {
            anyhow::bail!("--only names {unknown}, which was not found. `mews import --dry-run` shows the names.");
        }
        let code = output::exit_code(found.files.iter().all(|file| file.error.is_none()));
        if self.dry_run || chosen.is_empty() {
            let is_done = chosen.is_empty() && !found.servers.is_empty();
            let verdict = if is_done { "\n\nThere is nothing new to import." } else { "" };
            out.show(&answer, || Ok(self.overview(&found, &values) + verdict))?;
            return Ok(code);
        }

        if !out.json {
            output::say(self.overview(&found, &values) + "\n")?;
        }
        out.confirm(format_args!("Import {}?", count(chosen.len(), "server")))?;
        let may_ask = !out.yes && output::can_ask();
        let new: Vec<_> = chosen.iter().filter(|server| server.status == ImportStatus::New).collect();
        if may_ask && self.level.is_none() && !new.is_empty() {
            request["level"] = json!(asked_level()?);
        }
        let mut typed = BTreeMap::<&str, Values>::new();
        for server in new.iter().filter(|_| may_ask && !self.keep_variables) {
            for UsedVariable { name, .. } in server.variables.iter().filter(|used| used.missing) {
                let question = one_line(&format!("{} needs {name}. Its value (Enter to skip):", server.name));
                let value = rpassword::prompt_password(question + " ")?.trim().to_owned();
                typed.entry(&server.name).or_default().insert(name.clone(), value);
            }
        }
        request["serverValues"] = json!(typed);
        request["only"] = chosen.iter().map(|server| server.name.as_str()).collect();
        let answer = output::while_starting(client.post("clients/import", &request)).await?;
        out.show(&answer, || outcome(&answer, &chosen))?;
        if !out.json {
            // `connect` takes the keys out of the clients' own files, and names what is left.
            let own: Vec<_> = Editor::ALL.iter().flat_map(|editor| editor.user_files(&Places::from_env())).collect();
            let files = files_with_keys(client).await?;
            let mut others = files.iter().filter(|file| !own.contains(&PathBuf::from(&file.path)));
            others.try_for_each(|file| output::say(describe_keys(file)))?;
        }
        Ok(code)
    }

    fn request(&self, client: &Client) -> Result<Value> {
        let whole =
            |path: &Path| anyhow::Ok(std::path::absolute(path)?.to_str().context("a path is not UTF-8")?.to_owned());
        let mut request = json!({"project": self.project.as_deref().map(whole).transpose()?});
        if client.is_local() {
            request["places"] = json!(Places::from_env());
        }
        match &self.file {
            None => {
                ensure!(client.is_local(), "Mews is on another machine. Name the file to import, and it is sent there.")
            }
            Some(path) if path == Path::new("-") => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes)?;
                request["text"] = file::decode(&bytes).context("cannot read standard input")?.into();
            }
            Some(path) => {
                let text =
                    file::read(path).map_err(anyhow::Error::new).and_then(|text| text.context("there is no such file"));
                request["text"] = text.with_context(|| format!("cannot read {}", path.display()))?.into();
                request["file"] = json!(client.is_local().then(|| whole(path)).transpose()?);
            }
        }
        Ok(request)
    }

    fn chosen<'a>(&'a self, report: &'a ServerImport) -> impl Iterator<Item = &'a ImportedServer> {
        let is_wanted = |server: &ImportedServer| self.only.as_ref().is_none_or(|only| only.contains(&server.name));
        report.servers.iter().filter(move |server| {
            matches!(server.status, ImportStatus::New | ImportStatus::Outdated) && is_wanted(server)
        })
    }

    fn overview(&self, report: &ServerImport, values: &Values) -> String {
        let row = |server: &ImportedServer| {
            let clients = server.found_in.iter().map(|place| place.client.map_or("the file", Editor::name));
            let clients = Vec::from_iter(clients.collect::<indexmap::IndexSet<_>>()).join(", ");
            let word = word(server.status);
            let status = match word.as_str() {
                "present" => "already in Mews",
                "outdated" => "in Mews, to update",
                "new" if !server.enabled => "new, switched off",
                status => status,
            };
            [server.name.clone(), status.into(), clients, server.target.clone()]
        };
        let mut lines = vec![match report.servers.is_empty() {
            true => "No servers were found.".into(),
            false => table(["NAME", "STATUS", "FROM", "COMMAND OR URL"], report.servers.iter().map(row)),
        }];
        let mut remarks: Vec<_> = report.files.iter().filter_map(|file| file.error.clone()).collect();
        for ImportedServer { name, status, projects, alias, variables, reads, error, .. } in &report.servers {
            remarks.extend(error.iter().map(|error| format!("{name} is refused: {error}")));
            if matches!(status, ImportStatus::New | ImportStatus::Outdated) {
                let only_in = (!projects.is_empty()).then(|| format!("is only for {}", projects.join(", ")));
                let called = alias.as_ref().map(|alias| format!("is still called {alias} there"));
                let facts = Vec::from_iter(only_in.into_iter().chain(called));
                remarks.extend((!facts.is_empty()).then(|| format!("{name} {}.", facts.join(", and "))));
            }
            if *status != ImportStatus::New {
                continue;
            }
            remarks.extend(reads.iter().map(|file| format!("{name} takes values from {file}.")));
            remarks.extend(variables.iter().filter_map(|used| match values.contains_key(&used.name) {
                true => Some(format!("{name} takes {} from this shell; the value is sealed.", used.name)),
                false => used.missing.then(|| format!("{name} needs {}, which is not set.", used.name)),
            }));
        }
        let in_project =
            Editor::ALL.iter().flat_map(|editor| editor.project_files()).find(|name| Path::new(name).exists());
        let is_home = std::env::current_dir().ok() == std::env::home_dir();
        if let Some(name) = in_project.filter(|_| self.file.is_none() && self.project.is_none() && !is_home) {
            remarks.push(format!("This folder has a {name}. If you trust it, add `--project .` to read it too."));
        }
        lines.extend((!remarks.is_empty()).then(String::new));
        lines.extend(remarks.iter().map(|remark| one_line(remark)));
        lines.join("\n")
    }
}

fn asked_level() -> Result<&'static str> {
    loop {
        match output::ask(LEVELS)?.as_str() {
            "" | "1" => return Ok("ask"),
            "2" => return Ok("writes"),
            "3" => return Ok("client"),
            _ => {}
        }
    }
}

fn outcome(answer: &Answer, chosen: &[&ImportedServer]) -> Result<String> {
    let mut servers = answer.read::<ServerImport>()?.servers;
    servers.retain(|server| chosen.iter().any(|one| one.name == server.name));
    let with_status = |status| servers.iter().filter(|server| server.status == status).count();
    let summary = match (with_status(ImportStatus::Added), with_status(ImportStatus::Updated)) {
        (0, updated @ 1..) => format!("Updated {}", count(updated, "server")),
        (added, 0) => format!("Imported {}", count(added, "server")),
        (added, updated) => format!("Imported {}, and updated {updated}", count(added, "server")),
    };
    let rows = servers.into_iter().map(|server| {
        [
            server.name,
            server.server_status.unwrap_or_else(|| word(server.status)),
            brief(&server.error.unwrap_or_default(), 160),
        ]
    });
    let table = table(["NAME", "STATUS", ""], rows);
    Ok(format!("{table}\n\n{summary}. Next: `mews connect` points your clients at Mews, or brings them up to date."))
}
