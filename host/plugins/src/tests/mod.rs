//! The built test components, run on the real engine.

mod limits;
mod masks_and_catalogs;
mod policies;
mod registry;
mod servers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::*;

const POLICY: &str = "tests/components/test-policy.wasm";
const MASK: &str = "tests/components/test-mask.wasm";
const CATALOG: &str = "tests/components/test-catalog.wasm";
const SERVER: &str = "tests/components/test-server.wasm";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn bytes(file: &str) -> Bytes {
    std::fs::read(repository().join(file)).unwrap().into()
}

/// Shares compiled code between tests and runs, since an unoptimised build compiles slowly.
fn engine() -> Engine {
    Engine::new(Some(repository().join("target/compiled-components"))).unwrap()
}

/// Loads one at a time, so that the first test to want a component compiles it for all.
async fn component(file: &str) -> Arc<Component> {
    static COMPILING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = COMPILING.lock().await;
    engine().load(bytes(file)).await.unwrap()
}

fn options(mode: Mode, settings: Value) -> PluginOptions {
    PluginOptions { mode, settings: settings.to_string(), isolate: false }
}

/// Settings for the test policy, by which each of these words in a call brings about the action of that name.
fn obeys(actions: &[&str]) -> Value {
    json!({ "rules": actions.iter().map(|action| json!({ "when": action, "then": action })).collect::<Vec<_>>() })
}

async fn plugin(file: &str, options: PluginOptions) -> Plugin {
    Plugin::new("tested", component(file).await, &options, Arc::default()).await.unwrap()
}

fn call(word: &str) -> Arc<CallFacts> {
    Arc::new(CallFacts { arguments: json!({ "word": word }).to_string().into(), ..CallFacts::default() })
}

/// `allow`, or the kind of verdict with its plugin and code.
fn summary(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Ask(refusal) => format!("ask {} {}", refusal.plugin, refusal.reason.code),
        Verdict::Deny(refusal) => format!("deny {} {}", refusal.plugin, refusal.reason.code),
    }
}

/// A set of exactly these plugins.
async fn set(plugins: &[(&str, &str, Mode, Value)]) -> Arc<PluginSet> {
    let (mut stored, mut all_options) = (Vec::new(), BTreeMap::new());
    for (name, file, mode, settings) in plugins {
        component(file).await;
        stored.push(Stored { name: name.to_string(), bytes: bytes(file) });
        all_options.insert(name.to_string(), options(*mode, settings.clone()));
    }
    let data = TempDir::new().unwrap();
    let inputs = Inputs { stored, options: all_options, ..Inputs::default() };
    Registry::new(engine(), data.path().into(), Vec::new()).refresh(&inputs).await.unwrap()
}
