//! The commands for writing a plugin. They run it on the gateway's own engine, and need no running Mews.

mod bench;
mod cases;
pub mod expect;
mod inspect;
mod media;
mod new;
mod question;
mod test;

use std::fmt::Debug;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use mews_plugins::{Component, Engine};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{self, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use self::cases::Cases;
use super::source;
use crate::output::{Output, indented, note};
use crate::{Place, block_on, variable};

#[derive(Subcommand)]
pub enum Command {
    /// Start a plugin: a project that builds with `make`
    New(new::New),
    /// Show what a component is, what it asks for and which settings it takes
    Inspect { file: PathBuf },
    /// Run a component's cases, and fail if an answer is not the expected one
    Test(Trial),
    /// Time each of a component's cases
    Bench(Trial),
}

#[derive(Args)]
pub struct Trial {
    /// A .wasm file
    file: PathBuf,
    /// [default: cases.yaml beside the component]
    cases: Option<PathBuf>,
    /// Only the cases whose name holds this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

impl Command {
    pub fn run(self, place: &Place, out: Output) -> Result<ExitCode> {
        block_on(async {
            match self {
                Self::New(new) => new.run(out),
                Self::Inspect { file } => inspect::run(&*load(&file, place).await?, out),
                Self::Test(trial) => {
                    let plugin_lines = Targets::new().with_target("mews_plugins", Level::DEBUG);
                    tracing_subscriber::registry().with(ShowLog.with_filter(plugin_lines)).init();
                    test::run(&trial.cases()?, &load(&trial.file, place).await?, out).await
                }
                Self::Bench(trial) => bench::run(&trial.cases()?, &load(&trial.file, place).await?, out).await,
            }
        })
    }
}

impl Trial {
    fn cases(&self) -> Result<Cases> {
        let file = self.cases.clone().unwrap_or_else(|| self.file.with_file_name("cases.yaml"));
        Cases::read(&file, self.only.as_deref().unwrap_or_default())
    }
}

/// Shares the gateway's cache, so that a component which was tested is already compiled when it is added.
async fn load(file: &Path, place: &Place) -> Result<Arc<Component>> {
    let bytes = source::read(file)?;
    let cache = variable("MEWS_CACHE").map(PathBuf::from).or_else(|| Some(place.data_folder().ok()?.join("cache")));
    // Its files are run as native code.
    let cache = cache.filter(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok());
    Engine::new(cache)?.load(bytes.into()).await.with_context(|| format!("cannot load {}", file.display()))
}

/// Shows what a plugin logs and prints, such as a panic or a traceback.
struct ShowLog;

impl<S: Subscriber> Layer<S> for ShowLog {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        struct Text;
        impl tracing::field::Visit for Text {
            fn record_str(&mut self, field: &Field, text: &str) {
                if field.name() == "text" {
                    note(indented(text));
                }
            }

            fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
        }
        event.record(&mut Text);
    }
}
