//! `mews service`.

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use mews_clients::{Places, file, lasting_path};
use reqwest::Url;
use serde_json::json;

use super::service_env;
use super::unit::{Launch, Manager, Step, variables_text};
use crate::client::Client;
use crate::output::{self, Output};
use crate::{DEFAULT_LISTEN, Place, address, variable};

/// Without these the service would be another Mews than this one, but they are not written down unasked.
const SECRETS: [&str; 3] = ["MEWS_SECRET_KEY", "MEWS_DATABASE_URL", "MEWS_ADMIN_TOKEN"];
/// In the data folder, where no agent reads it.
pub(super) const VARIABLES_FILE: &str = "service.env";
/// The first start compiles the policies, and a stop waits for the calls in flight.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

#[derive(Subcommand)]
pub enum Command {
    /// Start Mews now and at every login, with this shell's PATH, proxy and certificates
    Install {
        #[command(flatten)]
        which: Which,
        /// Also give it this variable of this shell; the value is kept in the data folder
        #[arg(long, short, value_name = "NAME")]
        env: Vec<String>,
    },
    /// Stop the service and remove it; the data stays
    Uninstall(Which),
    /// Show whether the service is installed and running
    Status(Which),
}

#[derive(Args, Default)]
pub struct Which {
    /// [default: launchd on macOS, else systemd]
    #[arg(long)]
    manager: Option<Manager>,
}

struct Service {
    manager: Manager,
    places: Places,
    file: PathBuf,
}

impl Command {
    pub fn run(self, place: &Place, out: Output) -> Result<ExitCode> {
        let (Self::Install { which, .. } | Self::Uninstall(which) | Self::Status(which)) = &self;
        let service = Service::new(which)?;
        let (path, log) = (service.file.display(), service.manager.log(&service.places));
        let summary = match &self {
            Self::Install { env, .. } => service.install(place, env)?,
            Self::Uninstall(_) if !service.file.exists() => "The service is not installed.".into(),
            Self::Uninstall(_) => {
                service.run(&service.manager.stop())?;
                std::fs::remove_file(&service.file).with_context(|| format!("cannot remove {path}"))?;
                let variables = place.data_folder()?.join(VARIABLES_FILE);
                file::read_exactly(&variables)
                    .and_then(|old| old.map_or(Ok(()), |old| file::replace(&variables, Some(&old), None)))
                    .with_context(|| format!("cannot remove {}", variables.display()))?;
                service.manager.forget().map(|step| service.run(&step)).transpose()?;
                format!(
                    "Stopped the service, and removed {path}. Connected clients have no tools until Mews runs again."
                )
            }
            Self::Status(_) if !service.file.exists() => "The service is not installed: `mews service install`.".into(),
            Self::Status(_) => {
                let state = if service.is_running()? { "running" } else { "installed, but not running" };
                format!("The service is {state}.\n  File: {path}\n  Log: {log}")
            }
        };
        let is_running = || anyhow::Ok(service.file.exists() && service.is_running()?);
        if out.json {
            let state = json!({"installed": service.file.exists(), "running": is_running()?, "file": path.to_string(), "log": log});
            output::payload(&state.to_string())?;
        } else {
            output::say(summary)?;
        }
        Ok(output::exit_code(!matches!(self, Self::Status(_)) || is_running()?))
    }
}

impl Service {
    fn new(which: &Which) -> Result<Self> {
        let (manager, places) = (which.manager.unwrap_or(Manager::NATIVE), Places::from_env());
        let places = places.or_own().context("there is no home folder to keep a service in")?;
        Ok(Self { file: manager.file(&places), manager, places })
    }

    /// What it printed.
    fn run(&self, Step { args, may_fail }: &Step) -> Result<String> {
        let program = self.manager.program();
        let mut command = std::process::Command::new(program);
        // systemctl finds the user's manager by it, and MCP clients do not pass it on to `mews stdio`.
        if self.manager == Manager::Systemd && variable("XDG_RUNTIME_DIR").is_none() {
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", rustix::process::getuid().as_raw()));
        }
        let ended = command.args(args).stdin(Stdio::null()).output();
        let ended =
            ended.with_context(|| format!("cannot run {program}; without it, start `mews serve` in some other way"))?;
        if !ended.status.success() && !may_fail {
            bail!(
                "`{program} {}` failed: {}",
                args.join(" "),
                output::brief(&String::from_utf8_lossy(&ended.stderr), 400)
            );
        }
        Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
    }

    fn is_running(&self) -> Result<bool> {
        let (step, yes) = self.manager.probe();
        Ok(self.run(&step)?.lines().any(|line| line.trim() == yes))
    }

    fn start(&self) -> Result<()> {
        if self.manager == Manager::Launchd {
            // It refuses to load a job while the old one is still on its way out.
            self.run(&self.manager.stop())?;
            let deadline = Instant::now() + PATIENCE;
            while self.run(&self.manager.probe().0)?.contains("state = ") && Instant::now() < deadline {
                std::thread::sleep(POLL);
            }
        }
        self.manager.start(&self.file).iter().try_for_each(|step| self.run(step).map(drop))
    }

    /// Says what it did.
    fn install(&self, place: &Place, named: &[String]) -> Result<String> {
        let running_at = address::recorded(&place.data_folder()?);
        let is_in_the_way = running_at.is_some() && !(self.file.exists() && self.is_running()?);
        let (launch, variables) = launch(place, running_at, named)?;
        let definition = self.manager.definition(&launch, &self.places);
        let variables_file = place.data_folder()?.join(VARIABLES_FILE);
        let unwritable = || format!("cannot write {}", variables_file.display());
        let old_variables = file::read_exactly(&variables_file).with_context(unwritable)?;
        if variables != old_variables {
            file::replace(&variables_file, old_variables.as_deref(), variables.as_deref()).with_context(unwritable)?;
        }
        let path = self.file.display();
        let old = file::read_exactly(&self.file).with_context(|| format!("cannot read {path}"))?;
        file::replace(&self.file, old.as_deref(), Some(&definition)).with_context(|| format!("cannot write {path}"))?;
        if let Err(error) = self.start() {
            // The failure below is the one to report.
            let _ = file::replace(&self.file, Some(&definition), old.as_deref());
            let _ = file::replace(&variables_file, variables.as_deref(), old_variables.as_deref());
            return Err(error);
        }
        let next =
            if is_in_the_way { "It takes over once you stop the Mews that runs now" } else { "Mews is starting" };
        let log = self.manager.log(&self.places);
        Ok(format!("Installed {path}. {next}, and starts at every login.\n  Log: {log}"))
    }
}

/// With the text of its file of variables, if it needs one.
fn launch(place: &Place, running_at: Option<String>, named: &[String]) -> Result<(Launch, Option<String>)> {
    let text = |path: &Path| anyhow::Ok(std::path::absolute(path)?.to_str().context("a path is not UTF-8")?.to_owned());
    let program = lasting_path(&std::env::current_exe().context("cannot find the running program")?);
    let mut words = vec![text(&program)?, "serve".into(), "--data".into(), text(&place.data_folder()?)?];
    if let Some(config) = &place.config {
        words.extend(["--config".into(), text(config)?]);
    }
    // Connected clients know the address of the Mews that runs now.
    let listen = place.given_listen().map(String::from).or(running_at);
    words
        .extend(listen.into_iter().flat_map(|listen| ["--listen".into(), listen.trim_start_matches("http://").into()]));

    if let Some(name) = SECRETS.iter().find(|name| variable(name).is_some() && !named.iter().any(|one| one == *name)) {
        bail!(
            "{name} is set here, and the service needs it too. `mews service install --env {name}` keeps it in the data folder."
        );
    }
    let carried = service_env::carried().filter(|(name, _)| !named.contains(name));
    let (mut private, env): (Vec<_>, Vec<_>) = carried.partition(|(name, value)| service_env::is_private(name, value));
    for name in named {
        // It is not quoted, since a mistyped one may be a secret.
        let value = variable(name).filter(|_| mews_config::is_variable_name(name));
        private.push((name.clone(), value.context("--env takes the NAME of a variable that is exported here")?));
    }
    ensure!(!words.iter().any(|word| word.contains(char::is_control)), "a path holds a control character");
    for (name, value) in env.iter().chain(&private) {
        ensure!(!value.contains(char::is_control), "{name} holds a control character");
    }
    let variables = (!private.is_empty()).then(|| variables_text(&private));
    let variables_file = variables.as_ref().map(|_| text(&place.data_folder()?.join(VARIABLES_FILE))).transpose()?;
    Ok((Launch { words, env, variables_file }, variables))
}

/// Starts the user's service if it is the Mews at `url`. Gives what to say should that Mews still not answer.
pub fn start_service_at(url: &Url) -> Option<String> {
    let service = Service::new(&Which::default()).ok()?;
    let definition = file::read(&service.file).ok()??;
    let (_, port) = service.manager.listen_in(&definition).unwrap_or(DEFAULT_LISTEN).rsplit_once(':')?;
    if !mews_http::is_loopback(url) || url.port_or_known_default() != port.parse().ok() {
        return None;
    }
    Some(match service.manager.wake(&service.file).iter().try_for_each(|step| service.run(step).map(drop)) {
        Ok(()) => format!("Its service was started, but is not up. Its log: {}", service.manager.log(&service.places)),
        Err(error) => format!("Its service could not be started, so run `mews serve`: {error:#}"),
    })
}

/// `--yes` does not answer this: a script that sets up a client has not asked for a service.
fn is_wanted(out: Output, question: &str) -> Result<bool> {
    let can_install =
        which::which(Manager::NATIVE.program()).is_ok() && SECRETS.iter().all(|name| variable(name).is_none());
    Ok(!out.yes && can_install && output::offer(question)?)
}

/// What to say when a service that was only offered cannot be had.
fn without(error: &anyhow::Error) -> String {
    format!("{error:#}\nThe service is not installed. Without it, keep `mews serve` running in a terminal of its own.")
}

/// After `connect`, whose clients have no tools whenever Mews is not running.
pub fn offer(place: &Place, out: Output, is_asked_for: bool) -> Result<()> {
    let service = Service::new(&Which::default())?;
    if is_asked_for {
        output::note(service.install(place, &[])?);
    } else if !service.file.exists() && is_wanted(out, "Keep Mews running after a reboot, as a service?")? {
        // The clients are connected all the same.
        output::note(service.install(place, &[]).unwrap_or_else(|error| format!("warning: {}", without(&error))));
    } else if !service.file.exists() && !out.json {
        output::note("`mews service install` keeps Mews running, so that the tools are still there after a reboot.");
    }
    Ok(())
}

/// The running Mews. If there is none, it offers to start one as a service.
pub async fn running_mews(place: &Place, out: Output) -> Result<Client> {
    let not_running = match Client::find(place) {
        Ok(client) => return Ok(client),
        Err(error) => error,
    };
    if place.given_listen().is_some()
        || !is_wanted(out, "Mews is not running. Start it now and at every login, as a service?")?
    {
        return Err(not_running);
    }
    let service = Service::new(&Which::default())?;
    output::note(service.install(place, &[]).map_err(|error| anyhow::Error::msg(without(&error)))?);
    let started = async {
        loop {
            match Client::find(place) {
                Ok(client) => return client,
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    };
    let log = service.manager.log(&service.places);
    tokio::time::timeout(PATIENCE, started).await.ok().with_context(|| format!("Mews did not start. Its log: {log}"))
}
