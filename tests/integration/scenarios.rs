//! Runs every file of `tests/scenarios/`. `tests/README.md` describes the format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::harness::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    config: Value,
    /// The status to wait for, by server. Without it, all must connect.
    statuses: Option<BTreeMap<String, String>>,
    steps: Vec<Step>,
}

/// One of `call`, `request` and `rest`, with what should come back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    call: Option<String>,
    request: Option<String>,
    rest: Option<String>,
    /// The arguments, params or body.
    with: Option<Value>,
    /// The caller. By default `test` for MCP and the operator for REST; `nobody` has no credential.
    agent: Option<String>,
    expect: Map<String, Value>,
}

impl Step {
    /// What came back, once for each way of asking.
    async fn outcomes(&self, mews: &Mews) -> Vec<(&'static str, Value)> {
        let with = self.with.clone().unwrap_or(json!({}));
        let (method, params) = match (&self.call, &self.request, &self.rest) {
            (Some(tool), None, None) => ("tools/call", json!({ "name": tool, "arguments": with })),
            (None, Some(method), None) => (method.as_str(), with),
            (None, None, Some(route)) => return vec![("REST", self.rest(mews, route).await)],
            _ => panic!("a step needs exactly one of call, request and rest"),
        };
        let mut outcomes = Vec::new();
        for era in ERAS {
            let client = mews.client_as(self.agent.as_deref().unwrap_or(AGENT), era).connect().await;
            outcomes.push((era, client.request(method, params.clone()).await));
        }
        outcomes
    }

    async fn rest(&self, mews: &Mews, route: &str) -> Value {
        let caller = match self.agent.as_deref() {
            None => mews.operator(),
            Some("nobody") => mews.anonymous(),
            Some(agent) => mews.rest_as(agent),
        };
        let (method, path) = route.split_once(' ').expect("rest is a method and a path");
        let request = caller.request(method.parse().unwrap(), path);
        let reply = Reply::to(self.with.iter().fold(request, |request, body| request.json(body))).await;
        json!({ "status": reply.status, "body": reply.json })
    }
}

fn read(file: &Path, mews: &Mews) -> Scenario {
    let text = std::fs::read_to_string(file).unwrap();
    let text = text.replace("$ROOT/", mews.path("").to_str().unwrap());
    let text = text.replace("$FIXTURE", repository("tests/fixture/main.mjs").to_str().unwrap());
    let text = match text.contains("$TOOLS/") {
        true => text.replace("$TOOLS/", third_party("").to_str().unwrap()),
        false => text,
    };
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

async fn check(file: PathBuf) {
    let mut mews = Mews::default();
    let scenario = read(&file, &mews);
    for (path, contents) in &scenario.files {
        mews.write(path, contents);
    }
    for (name, value) in &scenario.env {
        mews.env(name, value);
    }
    mews.configure(scenario.config);
    mews.launch().await;
    if scenario.statuses.is_none() {
        mews.all_connected().await;
    }
    for (server, status) in scenario.statuses.iter().flatten() {
        mews.server_is(server, status).await;
    }

    let mut faults = Vec::new();
    for (number, step) in (1..).zip(&scenario.steps) {
        assert!(!step.expect.is_empty(), "step {number} expects nothing");
        for (way, outcome) in step.outcomes(&mews).await {
            let how = mismatch(&outcome, &step.expect.clone().into());
            faults.extend(how.map(|how| format!("step {number} ({way}): reply{how}\n  in {outcome}")));
        }
    }
    assert!(faults.is_empty(), "{}:\n{}", file.display(), faults.join("\n"));
}

/// `SCENARIO=text` selects the files whose name holds that text.
#[tokio::test]
async fn every_scenario_holds() {
    let wanted = std::env::var("SCENARIO").unwrap_or_default();
    let files = std::fs::read_dir(repository("tests/scenarios")).unwrap().map(Result::unwrap);
    let files: Vec<_> = files.filter(|file| file.file_name().to_string_lossy().contains(&wanted)).collect();
    assert!(!files.is_empty(), "no scenario is named like {wanted:?}");

    let tasks = tokio::task::LocalSet::new();
    let mut failed = Vec::new();
    for file in files {
        if tasks.run_until(tasks.spawn_local(check(file.path()))).await.is_err() {
            failed.push(file.file_name());
        }
    }
    assert!(failed.is_empty(), "failed: {failed:?}");
}
