//! `mews plugin test`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use mews_plugins::Component;
use serde_json::json;

use super::cases::Cases;
use super::expect::{difference, yaml};
use super::question::Question;
use crate::client::Answer;
use crate::output::{Output, exit_code, indented, one_line, say};

pub async fn run(cases: &Cases, component: &Arc<Component>, out: Output) -> Result<ExitCode> {
    let (mut results, mut failed) = (Vec::new(), 0);
    for case in &cases.cases {
        let answer = Question::of(case, cases, component).await?.answer().await;
        let difference = difference(&json!(case.expect), &answer);
        failed += usize::from(difference.is_some());
        let name = one_line(&case.name);
        match difference {
            _ if out.json => results.push(json!({"name": case.name, "passed": difference.is_none(), "answer": answer})),
            None => say(format_args!("ok    {name}"))?,
            Some(diff) => {
                say(format_args!("FAIL  {name}\n  Expected (-) and answered (+):\n{}", indented(&diff)))?;
                say(format_args!("  The whole answer:\n{}\n", indented(&yaml(&answer))))?;
            }
        }
    }
    let passed = cases.cases.len() - failed;
    let answer = Answer::of(&json!({"passed": passed, "failed": failed, "cases": results}));
    out.show(&answer, || Ok(format!("\n{passed} passed, {failed} failed.")))?;
    Ok(exit_code(failed == 0))
}
