//! What a policy adds to a call, and what a spinning one costs the others on a single worker.
//! Run with `cargo run --release -p mews-plugins --example policy_cost`.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mews_plugins::{CallFacts, Engine, Plugin, PluginOptions, Verdict};

const SETTINGS: &str = r#"{"rules":[{"when":"spin","then":"spin"}]}"#;
const ROUND: Duration = Duration::from_secs(2);

fn call(arguments: &'static str) -> Arc<CallFacts> {
    Arc::new(CallFacts { arguments: arguments.into(), ..CallFacts::default() })
}

/// Times calls back to back. Each includes a turn of the worker, so whatever holds the worker shows.
async fn measure(label: &str, policy: &Plugin) {
    let (call, mut times, end) = (call(r#"{"path":"notes.txt"}"#), Vec::new(), Instant::now() + ROUND);
    let mut last = Instant::now();
    while last < end {
        assert_eq!(policy.judge_call(&call).await, Verdict::Allow);
        tokio::task::coop::consume_budget().await;
        let now = Instant::now();
        times.push(now - std::mem::replace(&mut last, now));
    }
    times.sort();
    let at = |per_mille: usize| times[(times.len() - 1) * per_mille / 1000];
    println!("{label}: median {:?}, p99 {:?}, p99.9 {:?}, {} calls", at(500), at(990), at(999), times.len());
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let bytes = std::fs::read(repository.join("tests/components/test-policy.wasm"))?;
    let started = Instant::now();
    let component = Engine::new(Some(repository.join("target/compiled-components")))?.load(bytes.into()).await?;
    let options = PluginOptions { settings: SETTINGS.into(), ..PluginOptions::default() };
    let policy = Arc::new(Plugin::new("measured", component, &options, Arc::default()).await?);
    println!("loaded in {:?}", started.elapsed());

    measure("alone", &policy).await;
    let spinner = policy.clone();
    tokio::spawn(async move {
        loop {
            spinner.judge_call(&call(r#"{"spin":true}"#)).await;
        }
    });
    measure("beside a spinning call", &policy).await;
    println!("deadlines met: {}", policy.stats().faults);
    Ok(())
}
