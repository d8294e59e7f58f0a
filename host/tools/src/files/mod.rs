//! The file tools, for a turn with folders.
//!
//! Invariants:
//! - A file is opened only through a [`workspace::Place`], which lies in a folder and was not refused.
//! - Nothing that a walk or git found is reported before the policies were asked about it.
//! - Dropping a call stops its work and kills its processes.

mod command;
mod definitions;
mod git;
mod glob;
mod grep;
mod output;
mod process;
mod read;
#[expect(dead_code, reason = "the policies' own resolver, linked here so that both see the same real path")]
mod real_path;
mod repository;
mod walk;
mod workspace;
mod write;

use mews_wire::{Json, Object};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use definitions::definitions;
use workspace::Job;
pub use workspace::{Refuses, Workspace};

use crate::tool::{self, Outcome, parse};

/// Each call holds a blocking thread. Commands have their own places, since they may run for minutes.
static COMMANDS: Semaphore = Semaphore::const_new(64);
static OTHERS: Semaphore = Semaphore::const_new(32);

/// Runs one of [`definitions`]. Every failure is a result with `isError`.
pub async fn call(workspace: &Workspace, name: &str, arguments: Json<'_>) -> Object {
    let places = if name == "run_command" { &COMMANDS } else { &OTHERS };
    let place = places.acquire().await;
    let cancel = CancellationToken::new();
    let _on_drop = cancel.clone().drop_guard();
    let (workspace, name, arguments) =
        (workspace.clone(), name.to_owned(), tool::or_empty(arguments).text().to_owned());
    let work = tokio::task::spawn_blocking(move || {
        let _place = place;
        tool::result(Job::new(workspace, cancel).and_then(|job| run(&job, &name, &arguments)))
    });
    work.await.unwrap_or_else(|_| tool::result(Err("the tool failed unexpectedly".into())))
}

fn run(job: &Job, name: &str, arguments: &str) -> Outcome {
    match name {
        "read_file" => read::read_file(job, parse(arguments)?),
        "write_file" => write::write_file(job, parse(arguments)?),
        "edit_file" => write::edit_file(job, parse(arguments)?),
        "grep" => grep::grep(job, parse(arguments)?),
        "glob" => glob::glob(job, parse(arguments)?),
        "git_status" => git::status(job, parse(arguments)?),
        "git_diff" => git::diff(job, parse(arguments)?),
        "run_command" => command::run_command(job, parse(arguments)?),
        _ => Err(format!("{name} is not a file tool")),
    }
}
