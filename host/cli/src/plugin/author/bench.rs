//! `mews plugin bench`: each case over and over, on a warm instance, as the gateway asks it.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mews_plugins::Component;
use serde_json::json;

use super::cases::Cases;
use super::expect::difference;
use super::question::Question;
use crate::client::Answer;
use crate::output::{Output, table};

const TIME_PER_CASE: Duration = Duration::from_millis(500);
const MAX_CALLS: usize = 1_000_000;

pub async fn run(cases: &Cases, component: &Arc<Component>, out: Output) -> Result<ExitCode> {
    let (mut rows, mut results) = (Vec::new(), Vec::new());
    for case in &cases.cases {
        let started = Instant::now();
        let question = Question::of(case, cases, component).await?;
        let start = started.elapsed();
        let is_right = difference(&json!(case.expect), &question.answer().await).is_none();
        ensure!(is_right, "the case {:?} fails. `mews plugin test` shows how.", case.name);
        if matches!(question, Question::Settled(_)) {
            continue;
        }
        let times = sorted_times(&question).await;
        ensure!(!question.has_faulted(), "the component failed while the case {:?} was repeated.", case.name);
        let [median, p99] = [50, 99].map(|percent| times[(times.len() - 1) * percent / 100]);
        let shown = |time: Duration| format!("{time:.1?}");
        rows.push([case.name.clone(), shown(median), shown(p99), times.len().to_string(), shown(start)]);
        let [median, p99, start] = [median, p99, start].map(|time| time.as_nanos() as u64);
        results.push(
            json!({"name": case.name, "medianNanos": median, "p99Nanos": p99, "calls": times.len(), "startNanos": start}),
        );
    }
    ensure!(!rows.is_empty(), "no case asks a question, so there is nothing to time.");
    let header = ["CASE", "MEDIAN", "P99", "CALLS", "NEW INSTANCE"];
    out.show(&Answer::of(&json!({"cases": results})), || Ok(table(header, rows)))?;
    Ok(ExitCode::SUCCESS)
}

/// Of at least one call.
async fn sorted_times(question: &Question) -> Vec<Duration> {
    let (mut times, end) = (Vec::new(), Instant::now() + TIME_PER_CASE);
    loop {
        let before = Instant::now();
        black_box(question.ask().await);
        let after = Instant::now();
        times.push(after - before);
        if after >= end || times.len() == MAX_CALLS {
            times.sort_unstable();
            return times;
        }
    }
}
