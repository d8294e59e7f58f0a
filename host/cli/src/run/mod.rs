//! `mews run`: a coding CLI, or any command, inside a turn.

mod child;
mod home;
mod hosts;
mod reach;
mod turn;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Args;
use home::Home;
use hosts::Launch;
use mews_contract::Host;
use serde_json::json;
use turn::Turn;

use crate::Place;
use crate::client::Client;

pub use turn::watch;

const BRIDGE_URL: &str = "MEWS_BRIDGE_URL";
const BRIDGE_SECRET: &str = "MEWS_BRIDGE_SECRET";

/// These lead back to the person's own home, or to their keyring.
const PERSONAL_VARIABLES: &[&str] = &[
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "CODEX_SQLITE_HOME",
    "DBUS_SESSION_BUS_ADDRESS",
    "GEMINI_CLI_HOME",
    "GROK_HOME",
    "KIMI_CODE_HOME",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_DB",
    "OPENCODE_TUI_CONFIG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

#[derive(Args)]
pub struct Options {
    /// Whose tools and permissions the command gets
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// claude-code, codex, gemini, grok, kimi, opencode, or api for any other program [default: by the command's name]
    #[arg(long, value_parser = hosts::parse)]
    host: Option<Host>,
    /// A folder to work in; repeat it for more [default: the current folder]
    #[arg(long = "folder", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// A file or folder that may be read and run but not changed, such as a toolchain
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Whether a person is watching [default: on a terminal, yes]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    attended: Option<bool>,
    /// The conversation that the turn is part of
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// The project that the turn is part of
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The type of that project
    #[arg(long, value_name = "TYPE")]
    project_type: Option<String>,
    /// The supervised run that the turn is part of
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// A run whose completed calls are not to be repeated
    #[arg(long, value_name = "ID")]
    resumes: Option<String>,
    /// Leave out the tools that bring in other agents
    #[arg(long)]
    solo: bool,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn run(place: &Place, options: Options) -> Result<ExitCode> {
    let Options { agent, command: words, .. } = &options;
    let host = options.host.or_else(|| hosts::named_by(&words[0])).unwrap_or_default();
    let current = env::current_dir().context("the current folder cannot be used")?;
    let folders = if options.folders.is_empty() { vec![current.clone()] } else { real_paths(&options.folders)? };
    for folder in &folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    }
    let read = real_paths(&options.read)?;
    let program = which::which(&words[0])
        .with_context(|| format!("{} is not a program that can be run; is it installed?", words[0].display()))?;
    // The host's options go after the word that names it, which in `npx @openai/codex` is not the first.
    let named_at = words.iter().position(|word| hosts::named_by(word) == Some(host)).unwrap_or_default();
    let helper = env::current_exe()?;

    let client = Client::find(place)?;
    ensure!(
        client.is_local(),
        "a turn works only on the machine that Mews runs on, and {} is not this one",
        client.url()
    );
    let paths = [&folders[..], &read].concat();
    let own_tools = client.post("turns/check", &json!({"agent": agent, "paths": paths})).await?.part("ownTools")?;
    let home = Home::open(&place.data_folder()?, agent, host)?;
    let temporary = tempfile::Builder::new().prefix("mews-").permissions(home::owner_only()).tempdir()?;

    let mut command = Command::new(&program);
    let is_inside = folders.iter().any(|folder| current.starts_with(folder));
    let start = if is_inside { &current } else { &folders[0] };
    command.current_dir(start).env("PWD", start);
    let write = [&folders[..], &[home.path.clone(), temporary.path().into()]].concat();
    reach::confine(&mut command, place, &[&program, &helper, Path::new(&words[named_at])], read, write)?;

    let on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let binding = json!({
        "agent": agent,
        "host": host,
        "folders": folders,
        "attended": options.attended.unwrap_or(on_terminal),
        "conversationId": options.conversation,
        "projectId": options.project,
        "projectType": options.project_type,
        "runId": options.run,
        "resumesRunId": options.resumes,
        "solo": options.solo,
    });
    let turn = Turn::open(client, &binding).await?;
    let outcome = turn.during(place, temporary.path(), async {
        set_variables(&mut command, &home, temporary.path(), &turn);
        command.args(&words[1..=named_at]);
        let launch = Launch {
            home: &home,
            temporary: temporary.path(),
            start,
            folders: &folders,
            helper: helper.to_str().context("the path of Mews is not UTF-8")?,
            mcp_url: &turn.opened.mcp_url,
            hint: turn.opened.prompt_hint.as_deref().unwrap_or_default(),
            tools: &turn.opened.tools,
            own_tools,
            args: &words[named_at + 1..],
        };
        hosts::prepare(host, &launch, &mut command)?;
        command.args(launch.args);
        child::supervise(command).await
    });
    outcome.await
}

fn real_paths(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let real = |path: &PathBuf| {
        let real = path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
        ensure!(real.to_str().is_some(), "the path {} is not UTF-8", real.display());
        Ok(real)
    };
    paths.iter().map(real).collect()
}

/// The secret travels only here, since arguments are public and files outlast a crash.
fn set_variables(command: &mut Command, home: &Home, temporary: &Path, turn: &Turn) {
    let is_withheld = |name: &str| name.starts_with("MEWS_") || PERSONAL_VARIABLES.contains(&name);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_withheld)) {
        command.env_remove(name);
    }
    command.env("HOME", &home.path).env("TMPDIR", temporary);
    command.env(BRIDGE_URL, turn.bridge_url()).env(BRIDGE_SECRET, &turn.opened.secret);
}
