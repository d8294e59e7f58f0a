//! The commands that operate a running Mews.

mod activity;
mod agents;
mod approvals;
mod call;
mod catalog;
mod editing;
mod exporting;
mod finding;
mod memory;
mod moving_in;
mod servers;
pub mod terminal;

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Finished, Mews, allowed, fixture, run};

/// The fixture as the server `fx`, with the keys of `more` on top.
async fn with_fixture(more: Value) -> Mews {
    Mews::start(json!({ "mcp_servers": { "fx": allowed(fixture(&[]), more) } })).await
}

/// `mews WORDS`, split at spaces.
fn command(mews: &Mews, words: &str) -> Command {
    mews.command(&words.split(' ').collect::<Vec<_>>())
}

async fn cli(mews: &Mews, words: &str) -> Finished {
    run(&mut command(mews, words)).await
}

async fn with_input(mews: &Mews, words: &str, input: &str) -> Finished {
    run(command(mews, words).stdin(std::fs::File::open(mews.write("input", input)).unwrap())).await
}

/// The command succeeds, and its output holds `text`.
async fn prints(mews: &Mews, words: &str, text: &str) {
    assert_has(cli(mews, words).await.success(), text);
}

/// The command exits with 1, and its error holds `text`.
async fn fails(mews: &Mews, words: &str, text: &str) {
    assert_failed(&cli(mews, words).await, text);
}

#[track_caller]
fn assert_failed(finished: &Finished, text: &str) {
    assert_eq!(finished.status.code(), Some(1), "{finished:?}");
    assert_has(&finished.stderr, text);
}

#[track_caller]
pub fn assert_has(output: &str, text: &str) {
    assert!(output.contains(text), "no {text:?} in:\n{output}");
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let mews = with_fixture(json!({})).await;
    cli(&mews, "call mcp_fx_echo").await.success();
    for words in ["list --tools", "activity --follow", "activity --export", "completions bash", "schema"] {
        let (_, writer) = std::io::pipe().unwrap();
        let child = command(&mews, words).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let ended = crate::harness::patiently(words, child.wait_with_output()).await.unwrap();
        assert!(ended.status.success() && ended.stderr.is_empty(), "{words}: {ended:?}");
    }
}
