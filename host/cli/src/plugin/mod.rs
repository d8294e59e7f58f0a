//! `mews plugin`.

pub mod author;
pub mod operator;
mod replay;
mod source;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::client::Client;
use crate::output::Output;
use crate::{Place, block_on};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Operator(operator::Command),
}

impl Command {
    pub fn run(self, place: &Place, out: Output) -> Result<ExitCode> {
        match self {
            Self::Author(command) => command.run(place, out),
            Self::Operator(command) => block_on(command.run(&Client::find(place)?, out)),
        }
    }
}
