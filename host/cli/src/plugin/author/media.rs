//! Cases for a catalog's `media-mapping` hook.

use anyhow::{Result, ensure};
use mews_plugins::media::{Job, Request, Step, Task};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::cases::{Nothing, json_text};
use super::question::parsed;
use crate::output::word;

/// One task, and the MCP results of its calls so far.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub provider: String,
    generate: Option<Generate>,
    check: Option<String>,
    models: Option<String>,
    balance: Option<Nothing>,
    #[serde(default)]
    results: Vec<Value>,
}

/// The arguments of `media_generate`.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Generate {
    kind: String,
    prompt: Option<String>,
    model: Option<String>,
    image_url: Option<String>,
    #[serde(default)]
    options: Map<String, Value>,
}

impl Case {
    pub fn task(&self) -> Result<Task> {
        let generate = self.generate.clone().map(|Generate { kind, prompt, model, image_url, options }| {
            Task::Generate(Request { kind, prompt, model, image_url, options: json!(options).to_string() })
        });
        let balance = self.balance.as_ref().map(|_| Task::Balance);
        let given = [generate, self.check.clone().map(Task::Check), self.models.clone().map(Task::Models), balance];
        let mut tasks: Vec<_> = given.into_iter().flatten().collect();
        ensure!(tasks.len() == 1, "`media` takes one of `generate`, `check`, `models` and `balance`.");
        Ok(tasks.remove(0))
    }

    pub fn results(&self) -> Vec<String> {
        self.results.iter().map(json_text).collect()
    }
}

pub fn step(step: Step) -> Value {
    let job = |Job { handle, status, model, urls, error }| {
        let status = word(status).to_lowercase();
        json!({"handle": handle, "status": status, "model": model, "urls": urls, "error": error})
    };
    match step {
        Step::Call(call) => {
            json!({"call": {"name": call.name, "arguments": parsed(call.arguments), "outputs": call.outputs}})
        }
        Step::Jobs(jobs) => json!({"jobs": jobs.into_iter().map(job).collect::<Value>()}),
        Step::Models(models) => json!({"models": models}),
        Step::Balance(credits) => json!({"balance": {"credits": credits.map(parsed)}}),
    }
}
