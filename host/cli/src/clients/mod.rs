//! `mews import`, `connect`, `disconnect` and `service`.

mod connect;
mod import;
pub mod leftovers;
mod offline;
mod service;
mod service_env;
mod unit;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mews_clients::Client as Editor;

pub use self::service::start_service_at;
use crate::Place;
use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Take over the servers that your MCP clients have configured
    Import(import::Import),
    /// Point MCP clients at Mews, each as an agent of its own
    Connect(connect::Connect),
    /// Undo `connect`
    Disconnect {
        /// [default: all that are connected]
        #[arg(value_name = "CLIENT", value_parser = editors(), ignore_case = true)]
        clients: Vec<Editor>,
    },
    /// Keep Mews running, as a systemd user unit or a launchd agent
    #[command(subcommand)]
    Service(service::Command),
}

fn editors() -> impl TypedValueParser<Value = Editor> {
    PossibleValuesParser::new(Editor::ALL.map(Editor::id)).try_map(|id| Editor::named(&id).ok_or("no such client"))
}

impl Command {
    pub async fn run(self, place: &Place, out: Output) -> Result<ExitCode> {
        match self {
            Self::Import(import) => import.run(&service::running_mews(place, out).await?, out).await,
            Self::Connect(connect) => connect.run(place, out).await,
            Self::Disconnect { clients } => offline::disconnect(place, out, &clients).await,
            Self::Service(command) => command.run(place, out),
        }
    }
}
