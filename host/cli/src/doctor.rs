//! `mews doctor`.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Result;
use mews_admin::config_file::check::Findings;
use mews_contract::{LeftOut, Outdated, PluginInfo, ServerInfo, Status, Unready};
use mews_upstream::sandbox::Sandbox;
use serde::Serialize;
use serde_json::json;

use crate::client::{Answer, Client};
use crate::clients::leftovers::{describe_keys, files_with_keys, find_outdated, locked_out, mend};
use crate::output::{Output, count, exit_code, indented, one_line};
use crate::plugin::operator::{plugin_remedy, trouble};
use crate::servers::{self, remedy, review_hint, runtime_of};
use crate::{Embedded, Place, agents, check};

/// A Mews that has just started is given this long to finish its self-test, which has a deadline of its own.
const SELF_TEST_PATIENCE: Duration = Duration::from_secs(25);
const LAUNCHERS: [&str; 2] = ["npx", "uvx"];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Level,
    detail: String,
    remedy: Option<String>,
}

impl Check {
    fn new(status: Level, name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), status, detail: detail.into(), remedy: None }
    }

    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    fn describe(&self) -> String {
        let mark = match self.status {
            Level::Ok => "ok",
            Level::Warning => "warn",
            Level::Failed => "FAIL",
        };
        let remedy = self.remedy.as_ref().map(|remedy| format!("\n{}", indented(&indented(remedy))));
        format!("{mark:<6}{}: {}{}", self.name, one_line(&self.detail), remedy.unwrap_or_default())
    }
}

pub async fn run(place: &Place, out: Output, fix: bool, embedded: &'static [Embedded]) -> Result<ExitCode> {
    if fix {
        let client = Client::find(place)?;
        mend(find_outdated(&client).await?, &client, out).await?;
    }
    let mut checks = match running_mews(place).await {
        Ok(checks) => checks,
        Err(error) => {
            let gateway = Check::new(Level::Failed, "gateway", format!("{error:#}"));
            [gateway].into_iter().chain(config_file(place, embedded).await).collect()
        }
    };
    checks.extend(LAUNCHERS.map(launcher));
    checks.push(sandbox());

    let ok = checks.iter().all(|check| check.status != Level::Failed);
    let answer = Answer::of(&json!({"ok": ok, "checks": checks}));
    out.show(&answer, || Ok(Vec::from_iter(checks.iter().map(Check::describe)).join("\n")))?;
    Ok(exit_code(ok))
}

async fn running_mews(place: &Place) -> Result<Vec<Check>> {
    let client = Client::find(place)?;
    let Status { version, config_error, left_out_servers, bridge, unready, storage_error, unmatched, .. } =
        settled_status(&client).await?;
    let (own_version, detail) = (env!("CARGO_PKG_VERSION"), format!("Mews {version} at {}", client.url()));
    let gateway = match version == own_version {
        true => Check::new(Level::Ok, "gateway", detail),
        false => Check::new(Level::Warning, "gateway", detail).remedy(format!("Restart it to run {own_version}.")),
    };
    let config = match config_error {
        Some(error) => {
            Check::new(Level::Failed, "config", error).remedy("The last good one is in use until you fix it.")
        }
        None => Check::new(Level::Ok, "config", "no errors"),
    };
    let bridge = match bridge.map(|test| test.error) {
        Some(None) => Check::new(Level::Ok, "bridge", "the self-test passed"),
        Some(Some(error)) => Check::new(Level::Failed, "bridge", error),
        None => Check::new(Level::Failed, "bridge", "the self-test has not finished").remedy("See the log of Mews."),
    };
    let mut checks = vec![gateway, config, bridge];
    checks.extend(unready.map(readiness));
    checks.extend(storage_error.map(|error| Check::new(Level::Failed, "storage", error)));
    checks.extend(unmatched.into_iter().map(|line| Check::new(Level::Warning, "pattern", line)));
    // Without the database these cannot be listed, which must not hide what is known.
    match parts(&client).await {
        Ok(parts) => checks.extend(parts),
        Err(error) => checks.push(Check::new(Level::Failed, "gateway", format!("{error:#}"))),
    }
    checks.extend(clients(&client).await.unwrap_or_else(|error| {
        let unchecked = Check::new(Level::Warning, "moving in", format!("not checked: {error:#}"));
        vec![unchecked.remedy("If you have just upgraded Mews, restart it.")]
    }));
    checks.extend(left_out_servers.into_iter().map(|LeftOut { name, error }| {
        Check::new(Level::Failed, &format!("server {name}"), error).remedy("Change or remove it in the config file.")
    }));
    Ok(checks)
}

async fn parts(client: &Client) -> Result<Vec<Check>> {
    let plugins: Vec<PluginInfo> = client.get("plugins").await?.part("plugins")?;
    let mut checks = Vec::from_iter(plugins.iter().filter_map(|plugin| {
        let failed = Check::new(Level::Failed, &format!("plugin {}", plugin.name), trouble(plugin)?);
        Some(failed.remedy(plugin_remedy(plugin)))
    }));
    checks.extend(servers::all(client).await?.iter().map(server));
    checks.extend(agents::all(client).await?.iter().filter(|agent| !agent.enabled).map(|agent| {
        Check::new(Level::Warning, &format!("agent {}", agent.name), "disabled, because its token is unset or empty")
            .remedy("Give it a token in the config file, or set that token's variable where Mews is started.")
    }));
    Ok(checks)
}

async fn clients(client: &Client) -> Result<Vec<Check>> {
    let mut checks = outdated(find_outdated(client).await?);
    checks.extend(locked_out(client).await?.iter().map(|info| {
        let (id, file) = (info.id.id(), &info.file);
        Check::new(Level::Failed, &format!("client {id}"), format!("{file} holds no token that Mews takes"))
            .remedy(format!("Run `mews connect {id}`, or `mews disconnect {id}` to give it its own servers back."))
    }));
    checks.extend(files_with_keys(client).await?.iter().map(|file| {
        Check::new(Level::Warning, "keys", describe_keys(file))
            .remedy("`mews connect` takes them out of a client's own file. Edit or remove any other file yourself.")
    }));
    Ok(checks)
}

fn outdated(Outdated { servers, servers_from_elsewhere, clients, copilot_is_empty, backups }: Outdated) -> Vec<Check> {
    let clients = clients.iter().map(|client| client.name().to_owned()).collect();
    let copilot = Vec::from_iter(copilot_is_empty.then(|| "Copilot CLI".to_owned()));
    let faults = [
        ("imported for every client and project, and not run in the client's folder", servers),
        ("connected without the client's deny, ask and allow rules", clients),
        ("left with no servers", copilot),
        ("keys in the clear", backups),
    ];
    let failed = faults.into_iter().filter(|(_, names)| !names.is_empty()).map(|(fault, names)| {
        Check::new(Level::Failed, "moving in", format!("{fault}: {}", names.join(", ")))
            .remedy("Version 0.1.0 did that. `mews doctor --fix` mends it.")
    });
    let unknown = (!servers_from_elsewhere.is_empty()).then(|| {
        let detail = format!("imported for every project, from an unknown file: {}", servers_from_elsewhere.join(", "));
        Check::new(Level::Warning, "moving in", detail)
            .remedy("Import that file again, as in `mews import --project DIR`, to tie them to its project.")
    });
    failed.chain(unknown).collect()
}

async fn settled_status(client: &Client) -> Result<Status> {
    let deadline = tokio::time::Instant::now() + SELF_TEST_PATIENCE;
    loop {
        let answer = tokio::time::timeout(SELF_TEST_PATIENCE, client.get("status")).await;
        let silent = |_| anyhow::anyhow!("{} takes connections but does not answer. Restart Mews.", client.url());
        let status: Status = answer.map_err(silent)??.read()?;
        if status.bridge.is_some() || tokio::time::Instant::now() >= deadline {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A broken file is a likely reason for Mews not to be running.
async fn config_file(place: &Place, embedded: &'static [Embedded]) -> Vec<Check> {
    let is_there = |file: PathBuf| file.symlink_metadata().is_ok();
    let findings = match place.config.is_some() || place.config_file().is_some_and(is_there) {
        true => check::Check::default().findings(place, embedded).await,
        false => Ok(Findings::default()),
    };
    let Findings { errors, warnings } =
        findings.unwrap_or_else(|error| Findings { errors: vec![format!("{error:#}")], warnings: Vec::new() });
    let good = errors.is_empty().then(|| Check::new(Level::Ok, "config", "no errors"));
    let errors = errors.into_iter().map(|error| Check::new(Level::Failed, "config", error));
    let warnings = warnings.into_iter().map(|warning| Check::new(Level::Warning, "config", warning));
    good.into_iter().chain(errors).chain(warnings).collect()
}

fn readiness(reason: Unready) -> Check {
    let (detail, remedy) = match reason {
        Unready::Draining => ("Mews is stopping", "Start it again once it has stopped."),
        Unready::Database => ("PostgreSQL does not answer, so calls are refused", "See the log of Mews."),
        Unready::Audit => ("audit rows cannot be written", "See the log of Mews. A stop now loses those that wait."),
        Unready::Policy => ("every call is refused", "Repair the policy that does not load, and enforce `gate`."),
    };
    Check::new(Level::Failed, "ready", detail).remedy(remedy)
}

fn server(server: &ServerInfo) -> Check {
    let name = format!("server {}", server.name);
    let detail = format!("{}, {}", server.status, count(server.tool_count, "tool"));
    match (&server.error, review_hint(server)) {
        (Some(error), _) => Check::new(Level::Failed, &name, error).remedy(remedy(server)),
        (None, Some(hint)) => Check::new(Level::Warning, &name, detail).remedy(hint),
        (None, None) if server.status == "connecting" => Check::new(Level::Warning, &name, "still connecting"),
        (None, None) if !server.warnings.is_empty() => Check::new(Level::Warning, &name, server.warnings.join("; ")),
        (None, None) => Check::new(Level::Ok, &name, detail),
    }
}

fn launcher(name: &str) -> Check {
    match which::which(name) {
        Ok(path) => Check::new(Level::Ok, name, path.display().to_string()),
        Err(_) => Check::new(Level::Warning, name, "not on this shell's PATH")
            .remedy(format!("Many servers start with it. It comes with {}.", runtime_of(name).unwrap_or(name))),
    }
}

fn sandbox() -> Check {
    // The rules are made in the kernel at once; the command is never started.
    match Sandbox::default().confine(&mut Command::new("true")) {
        Ok(()) => Check::new(Level::Ok, "sandbox", "Landlock is available"),
        Err(error) => Check::new(Level::Warning, "sandbox", error.to_string())
            .remedy("A server with `sandbox` will not start on this machine."),
    }
}
