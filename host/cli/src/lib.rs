//! The commands of Mews.

mod activity;
mod address;
mod agents;
mod approvals;
mod backup;
mod call;
mod catalog;
mod check;
mod client;
mod clients;
mod config_text;
mod doctor;
mod export;
mod grants;
mod mask;
mod memory;
mod migrate;
mod output;
mod password;
mod plugin;
mod run;
mod serve;
mod servers;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};

pub use mews_plugins::{Digest, Embedded, World};
pub use plugin::author::expect::mismatch;

use crate::client::Client;
use crate::output::Output;

const DEFAULT_LISTEN: &str = "127.0.0.1:7411";

/// An MCP gateway whose policies are sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "mews", version)]
struct Cli {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    out: Output,
    #[command(subcommand)]
    command: Command,
}

/// Where a Mews is: `serve` starts one there, and the other commands find it by the same flags.
#[derive(Args, Clone)]
#[command(next_help_heading = "Where Mews is")]
struct Place {
    /// The config file [default: mews.yaml in the platform's config folder]
    #[arg(long, global = true, env = "MEWS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The data folder [default: mews in the platform's data folder]
    #[arg(long, global = true, env = "MEWS_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address that Mews listens on [default: that of the running Mews; for `serve`, 127.0.0.1:7411]
    #[arg(long, global = true, env = "MEWS_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
}

impl Place {
    fn given_listen(&self) -> Option<&str> {
        self.listen.as_deref().map(str::trim).filter(|listen| !listen.is_empty())
    }

    fn config_file(&self) -> Option<PathBuf> {
        self.config.clone().or_else(mews_config::default_config_file)
    }

    fn data_folder(&self) -> Result<PathBuf> {
        self.data
            .clone()
            .or_else(mews_config::default_data_folder)
            .context("there is no home folder; name a data folder with --data")
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    #[command(alias = "start")]
    Serve,
    #[command(flatten)]
    Servers(servers::Command),
    /// Browse and search the servers that can be installed
    Catalog(catalog::Catalog),
    /// Add a server from the catalog
    Install(catalog::Install),
    #[command(flatten)]
    Clients(clients::Command),
    /// Call a tool as an agent, under the same rules as any caller
    Call(call::Call),
    /// Manage agents: their tokens, tool lists and permissions
    #[command(subcommand, alias = "agents")]
    Agent(agents::Command),
    /// List and decide the calls that wait for a person
    Approvals(approvals::Approvals),
    /// List and withdraw what agents have been allowed beyond their configuration
    Grants(grants::Grants),
    /// Search, edit, import and export the notes that agents remember
    #[command(subcommand)]
    Memory(memory::Command),
    /// Show the record of calls, or of changes
    Activity(Box<activity::Activity>),
    /// Write, try and manage plugins
    #[command(subcommand, alias = "plugins")]
    Plugin(plugin::Command),
    /// Show what the masks make of a text
    Mask(mask::Mask),
    /// Print a one-time link for choosing the web UI's password
    Password,
    #[command(flatten)]
    Backup(backup::Command),
    /// Print the servers, agents and plugin settings as a config file, with variables for the secrets
    Export,
    /// Check a config file and its plugins' settings, with no Mews running
    Check(check::Check),
    /// Check Mews, its servers and this machine
    #[command(alias = "status")]
    Doctor {
        /// First mend what `import` and `connect` of version 0.1.0 left wrong
        #[arg(long)]
        fix: bool,
    },
    /// Copy a stopped Mews from SQLite into an empty PostgreSQL database
    Migrate(migrate::Migrate),
    /// Run a coding CLI, or any command, in a turn and a sandbox
    Run(run::Options),
    /// Connect a client that only launches processes to a running Mews
    Stdio {
        /// Serve this one server, under its own tool names
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
    },
    /// Print the JSON Schema of the config file
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Ends the servers' processes once its input closes
    #[command(hide = true)]
    Reaper,
    /// Ends a turn if its input closes with nothing said
    #[command(hide = true)]
    WatchTurn { id: String, temporary: PathBuf },
}

/// A variable's value, unless it is unset or blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Runs a command that needs no more than one thread.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A read of standard input may still be waiting.
    runtime.shutdown_background();
    outcome
}

/// Every command and flag.
pub fn grammar() -> clap::Command {
    Cli::command()
}

pub fn main(embedded: &'static [Embedded]) -> ExitCode {
    let Cli { place, out, command } = Cli::parse();
    mews_http::install_tls();
    run(&place, out, command, embedded).unwrap_or_else(|error| out.fail(&error))
}

fn run(place: &Place, out: Output, command: Command, embedded: &'static [Embedded]) -> Result<ExitCode> {
    let client = || Client::find(place);
    match command {
        Command::Serve => serve::run(place, embedded)?,
        Command::Servers(command) => return block_on(command.run(&client()?, out)),
        Command::Catalog(catalog) => block_on(catalog.run(&client()?, out))?,
        Command::Install(install) => block_on(install.run(&client()?, out))?,
        Command::Clients(command) => return block_on(command.run(place, out)),
        Command::Call(call) => return block_on(call.run(&client()?, out)),
        Command::Agent(command) => block_on(command.run(&client()?, out))?,
        Command::Approvals(approvals) => block_on(approvals.run(&client()?, out))?,
        Command::Grants(grants) => block_on(grants.run(&client()?, out))?,
        Command::Memory(command) => block_on(command.run(&client()?, out))?,
        Command::Activity(activity) => block_on(activity.run(&client()?, out))?,
        Command::Plugin(command) => return command.run(place, out),
        Command::Mask(mask) => block_on(mask.run(&client()?, out))?,
        Command::Password => block_on(password::run(&client()?, out))?,
        Command::Backup(command) => block_on(command.run(place, out))?,
        Command::Export => block_on(export::run(&client()?, out))?,
        Command::Check(check) => return block_on(check.run(place, out, embedded)),
        Command::Doctor { fix } => return block_on(doctor::run(place, out, fix, embedded)),
        Command::Migrate(migrate) => block_on(migrate.run(place, out))?,
        Command::Run(options) => return block_on(run::run(place, options)),
        Command::WatchTurn { id, temporary } => block_on(run::watch(place, &id, &temporary))?,
        Command::Stdio { server } => block_on(mews_proxy::run(server.as_deref(), clients::start_service_at))?,
        Command::Schema => output::payload(&format!("{:#}", mews_config::json_schema()))?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut grammar(), "mews", &mut script);
            output::write(&script)?;
        }
        Command::Manual { folder } => clap_mangen::generate_to(grammar(), &folder)
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        Command::Reaper => mews_upstream::reaper::main(),
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        super::grammar().debug_assert();
    }
}
