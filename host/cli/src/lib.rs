//! The commands of Mews.

mod serve;
pub mod stdio;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};

pub use mews_gateway::{Embedded, World};

/// An MCP gateway whose policies are sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "mews", version)]
struct Cli {
    #[command(flatten)]
    place: Place,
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
    /// The address that Mews listens on
    #[arg(long, global = true, env = "MEWS_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
}

impl Place {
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
    Serve,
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
    /// Ends the servers' processes once its input closes
    #[command(hide = true)]
    Reaper,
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

pub fn main(embedded: &'static [Embedded]) -> ExitCode {
    let Cli { place, command } = Cli::parse();
    mews_upstream::install_tls();
    run(&place, command, embedded).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(place: &Place, command: Command, embedded: &'static [Embedded]) -> Result<ExitCode> {
    match command {
        Command::Serve => serve::run(place, embedded)?,
        Command::Stdio { server } => block_on(stdio::run(server.as_deref()))?,
        Command::Schema => println!("{:#}", mews_config::json_schema()),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "mews", &mut std::io::stdout())
        }
        Command::Reaper => mews_upstream::reaper::main(),
    }
    Ok(ExitCode::SUCCESS)
}
