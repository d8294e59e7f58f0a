//! Drives Mews and the [`Reference`] through the same random steps, and compares what the server has received after
//! each. `MINUTES=30` goes on with further seeds for that long, and `SEED=7` starts at that one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::Connection;
use tokio::task::JoinHandle;

use super::permit;
use super::reference::{Call, RISKY, Reference};
use crate::harness::*;

const KEYS: u8 = 4;
const SEEDS: u64 = 3;
const STEPS: u32 = 150;
const SERVERS: &str = "/api/v1/mcp/servers";

struct World {
    random: StdRng,
    reference: Reference,
    replicas: Vec<Mews>,
    database: Option<String>,
    server: Remote,
    /// The server is named after this.
    name: u32,
    tokens: BTreeMap<u8, String>,
    /// By the call with the key 0.
    turn_secrets: BTreeMap<Call, String>,
    /// Calls that wait on a replica, and end with their outcome.
    held: BTreeMap<Call, (usize, JoinHandle<String>)>,
    /// The latest approval of each call.
    approvals: BTreeMap<Call, String>,
    /// The calls that were decided last.
    decided: Vec<Call>,
    ran: BTreeMap<u8, usize>,
    /// Printed if the test fails.
    story: Vec<String>,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{:#?}", self.story.join("\n"), self.reference);
        }
    }
}

/// `gone` if the caller, the tool or Mews has.
async fn outcome(request: reqwest::RequestBuilder) -> String {
    let result = async { request.send().await.ok()?.error_for_status().ok()?.json::<Value>().await.ok() };
    result.await.map_or("gone".into(), |result| outcome_of(&result).into())
}

fn call_of(approval: &Value) -> Call {
    let digit = |text: &Value| text.as_str().map(|text| text.as_bytes()[0] - b'0');
    let [agent, key] = [&approval["agent"], &approval["arguments"]["key"]].map(|text| digit(text).unwrap());
    Call { agent, conversation: digit(&approval["conversationId"]), run: digit(&approval["runId"]), key }
}

impl World {
    async fn new(seed: u64, database: Option<String>) -> Self {
        let rules = [json!({ "action": "ask", "arguments": { "key": RISKY.to_string() } })];
        let config =
            json!({ "approvals": { "hold": "1h" }, "plugins": { "gate": { "settings": { "rules": rules } } } });
        let mut replicas = match &database {
            Some(url) => vec![Mews::replica(url, json!({})), Mews::replica(url, json!({}))],
            None => vec![Mews::default()],
        };
        replicas.iter().for_each(|mews| mews.configure(config.clone()));
        launch_together(&mut replicas).await;
        replicas[0].write("ran.log", "");
        let mut world = Self {
            random: StdRng::seed_from_u64(seed),
            reference: Reference::default(),
            replicas,
            database,
            server: Remote::fixture(&["--only", "count,change_list"]).await,
            name: 0,
            tokens: BTreeMap::new(),
            turn_secrets: BTreeMap::new(),
            held: BTreeMap::new(),
            approvals: BTreeMap::new(),
            decided: Vec::new(),
            ran: BTreeMap::new(),
            story: vec![format!("seed {seed}")],
        };
        world.add_server().await;
        for agent in 0..2 {
            world.add_agent(agent).await;
        }
        world.compare().await;
        world
    }

    fn any_replica(&mut self) -> usize {
        self.random.random_range(0..self.replicas.len())
    }

    fn operator(&mut self) -> Rest {
        let replica = self.any_replica();
        self.replicas[replica].operator()
    }

    fn pick<T>(&mut self, among: impl IntoIterator<Item = T>) -> Option<T> {
        among.into_iter().choose(&mut self.random)
    }

    fn tool(&self) -> String {
        format!("mcp_s{}_count", self.name)
    }

    fn server_path(&self) -> String {
        format!("{SERVERS}/s{}", self.name)
    }

    async fn add_server(&mut self) {
        // One listing for all agents, so that a changed definition is known to concern each approval.
        let server = json!({ "name": format!("s{}", self.name), "url": self.server.url, "isolation": "shared" });
        self.operator().post(SERVERS, server).await.expect(201);
        (self.reference.first_name, self.reference.server_allows) = (self.name, false);
    }

    async fn add_agent(&mut self, agent: u8) {
        let added =
            self.operator().post("/api/v1/agents", json!({ "name": agent.to_string(), "attended": true })).await;
        self.tokens.insert(agent, added.expect(201)["token"].as_str().unwrap().into());
    }

    async fn request(&mut self, call: Call, replica: usize) -> reqwest::RequestBuilder {
        let turn = Call { key: 0, ..call };
        if let Some(conversation) = call.conversation.filter(|_| !self.turn_secrets.contains_key(&turn)) {
            // A new run each time, so that the ledger skips nothing.
            let run = call.run.map(|run| format!("{run} at step {}", self.story.len()));
            let (agent, conversation) = (call.agent.to_string(), conversation.to_string());
            let input = json!({ "agent": agent, "conversationId": conversation, "runId": run, "attended": true });
            let secret = self.operator().begin_turn(input).await.secret;
            self.turn_secrets.insert(turn, secret);
        }
        let secret = self.turn_secrets.get(&turn).unwrap_or(&self.tokens[&call.agent]);
        let arguments = json!({ "key": call.key.to_string(), "log": self.replicas[0].path("ran.log") });
        let request = Rest::new(&self.replicas[replica].url, Some(secret)).request(Method::POST, CALL_ROUTE);
        request.json(&json!({ "name": self.tool(), "arguments": arguments }))
    }

    fn expect(&mut self, call: Call) -> &'static str {
        let expected = self.reference.call(call);
        *self.ran.entry(call.key).or_default() += usize::from(expected == "ran");
        expected
    }

    async fn call(&mut self, call: Call) {
        if call.conversation.is_none() {
            if !self.held.contains_key(&call) {
                let replica = self.any_replica();
                let waiting = tokio::spawn(outcome(self.request(call, replica).await));
                self.held.insert(call, (replica, waiting));
                self.resume(call).await;
            }
            return;
        }
        // Whether a copy still meets a rejection depends on when the approved one runs.
        let copies = if self.reference.rejection(call).is_some() { 1 } else { self.random.random_range(1..4) };
        let (mut requests, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..copies {
            let replica = self.any_replica();
            requests.push(outcome(self.request(call, replica).await));
            expected.push(self.expect(call));
        }
        let mut outcomes = join_all(requests).await;
        outcomes.sort();
        assert_eq!(outcomes, expected);
    }

    /// A held call is judged, as it is again whenever its approval closes.
    async fn resume(&mut self, call: Call) {
        match self.expect(call) {
            "waiting_approval" => {}
            expected => self.end_held(|other, _| other == call, expected).await,
        }
    }

    async fn end_held(&mut self, which: impl Fn(Call, usize) -> bool, expected: &str) {
        for (call, (_, ended)) in self.held.extract_if(.., |call, (at, _)| which(*call, *at)).collect::<Vec<_>>() {
            assert_eq!(patiently("a held call to end", ended).await.unwrap(), expected, "{call:?}");
        }
    }

    /// Mostly of a pending approval, and sometimes too late.
    async fn decide(&mut self, scope: Option<&str>) {
        let pending = self.reference.pending();
        let is_late = self.random.random_ratio(1, 5);
        let known: Vec<_> = self.approvals.clone().into_iter().collect();
        let is_pending = |call: &Call| pending.iter().any(|(other, _)| other == call);
        let Some((call, id)) = self.pick(known.into_iter().filter(|(call, _)| is_pending(call) != is_late)) else {
            return;
        };
        self.story.push(format!("    {call:?}"));
        let operator = self.operator();
        let status = match scope {
            Some(scope) => operator.approve(&id, scope).await.status,
            None => operator.reject(&id).await.status,
        };
        self.decided.insert(0, call);
        self.decided.truncate(2);
        let is_too_wide = scope.is_some_and(|scope| scope != "once") && !pending.contains(&(call, true));
        assert_eq!(
            status,
            if is_late {
                409
            } else if is_too_wide {
                400
            } else {
                200
            }
        );
        match scope {
            _ if status != 200 => {}
            Some(scope) => self.reference.approve(call, scope),
            None => self.reference.reject(call),
        }
    }

    async fn withdraw(&mut self) {
        let operator = self.operator();
        let mut grants = operator.rows("/api/v1/grants", "grants").await;
        grants.sort_by_key(|grant| ["agent", "kind", "grantedAt"].map(|key| grant[key].to_string()));
        let count = |kind: &str| grants.iter().filter(|grant| grant["kind"] == kind).count();
        assert_eq!(
            [count("conversation"), count("permission")],
            [self.reference.grants.len(), self.reference.permissions.len()]
        );
        let Some(grant) = self.pick(grants) else { return };
        self.story.push(format!("    {grant}"));
        if let Some(id) = grant["approvalId"].as_str() {
            let call = call_of(&operator.approval(id).await);
            if grant["kind"] == "conversation" {
                self.reference.grants.remove(&(call.agent, call.conversation));
            }
            self.reference.open.retain(|other, _| self.approvals[other] != id);
        } else {
            self.reference.set_permission(grant["agent"].as_str().unwrap().parse().unwrap(), None);
        }
        let path = format!("/api/v1/grants/{}", grant["id"].as_str().unwrap());
        operator.delete(&path).await.expect(200);
        operator.delete(&path).await.expect(404);
    }

    /// Mews's clock cannot be moved from outside, so what it has stored is made older.
    async fn pass(&mut self, minutes: u32) {
        let ms = u64::from(minutes) * 60_000;
        let age = format!(
            "UPDATE approvals SET created_at = created_at - {ms}, expires_at = expires_at - {ms}, decided_at = decided_at - {ms};
            UPDATE wide_grants SET expires_at = expires_at - {ms};
            UPDATE permission_grants SET granted_at = granted_at - {ms}"
        );
        if let Some(url) = &self.database {
            Postgres::shared().sql(url, &age);
        } else {
            let file = sqlx::sqlite::SqliteConnectOptions::new().filename(self.replicas[0].path("data/mews.db"));
            let mut database = sqlx::SqliteConnection::connect_with(&file.busy_timeout(PATIENCE)).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(age)).execute(&mut database).await.unwrap();
        }
        self.operator().pending().await;
        self.reference.settle(minutes);
    }

    async fn change_definition(&mut self) {
        let path = self.server_path();
        if std::mem::take(&mut self.reference.definition_changed) {
            self.operator().post(&format!("{path}/accept"), json!({})).await.expect(200);
            return;
        }
        let redefinition = json!({ "name": "count", "description": self.story.len().to_string(), "keep": true });
        Client::new(&self.server.url, LEGACY).connect().await.call("change_list", redefinition).await;
        for mews in &self.replicas {
            mews.operator().post(&format!("{path}/refresh"), json!({})).await.expect(200);
        }
        self.reference.definition_changed = true;
        self.reference.void(None);
    }

    async fn step(&mut self) {
        let agent = u8::from(self.random.random_ratio(1, 4));
        let steps = [
            ("call", 60),
            ("approve once", 10),
            ("approve conversation", 6),
            ("approve always", 5),
            ("reject", 6),
            ("withdraw", 5),
            ("permission", 7),
            ("server permission", 2),
            ("token", 2),
            ("definition", 2),
            ("rename", 2),
            ("delete server", 1),
            ("delete agent", 1),
            ("time", 6),
            ("restart", 2),
        ];
        let boost = |step| if step == "definition" && self.reference.definition_changed { 5 } else { 1 };
        let steps: Vec<_> = steps.iter().flat_map(|&(step, weight)| vec![step; weight * boost(step)]).collect();
        let step = self.pick(steps).unwrap();
        self.story.push(format!("{step} (agent {agent})"));
        match step {
            "call" => {
                let (conversation, run) = self
                    .pick([(None, None), (Some(0), None), (Some(0), Some(0)), (Some(0), Some(1)), (Some(1), None)])
                    .unwrap();
                let call = Call { agent, conversation, run, key: self.random.random_range(0..KEYS) };
                // Repeating what was just decided is what meets the decision, also from another run.
                let call = match (self.pick(self.decided.clone()), self.random.random_range(0..6)) {
                    (Some(decided), 0..3) => decided,
                    (Some(decided), 3) if decided.conversation == call.conversation => {
                        Call { run: call.run, ..decided }
                    }
                    (Some(decided), 4) => Call { key: call.key, ..decided },
                    _ => call,
                };
                self.story.push(format!("    {call:?}"));
                let needless = self.reference.needless_approval(call);
                self.call(call).await;
                if let Some(approval) = needless {
                    let stored = self.operator().approval(&self.approvals[&call]).await;
                    if stored["status"] == "pending" || stored["status"] == "approved" {
                        self.reference.open.insert(call, approval);
                    }
                }
            }
            "reject" => self.decide(None).await,
            "withdraw" => self.withdraw().await,
            "permission" => {
                let permission =
                    self.pick([None, None, Some("ask"), Some("ask"), Some("always"), Some("never")]).unwrap();
                self.story.push(format!("    {permission:?}"));
                permit(&self.operator(), &agent.to_string(), &self.tool(), permission).await;
                self.reference.set_permission(agent, permission);
            }
            "server permission" => {
                self.reference.server_allows ^= true;
                let change = json!({ "permission": if self.reference.server_allows { "always" } else { "ask" } });
                self.operator().put(&self.server_path(), change).await.expect(200);
            }
            "token" => {
                let replaced = self.operator().post(&format!("/api/v1/agents/{agent}/token"), json!({})).await;
                self.tokens.insert(agent, replaced.expect(200)["token"].as_str().unwrap().into());
                self.reference.void(Some(agent));
                self.end_held(|call, _| call.agent == agent, "gone").await;
            }
            "definition" => self.change_definition().await,
            "rename" => {
                let (path, name) = (self.server_path(), json!({ "name": format!("s{}", self.name + 1) }));
                self.operator().put(&path, name).await.expect(200);
                self.name += 1;
                self.reference.open.clear();
                self.end_held(|_, _| true, "gone").await;
            }
            "delete server" => {
                self.operator().delete(&self.server_path()).await.expect(200);
                self.end_held(|_, _| true, "gone").await;
                self.reference.void(None);
                self.reference.permissions.clear();
                self.reference.definition_changed = false;
                self.add_server().await;
            }
            "delete agent" => {
                self.operator().delete(&format!("/api/v1/agents/{agent}")).await.expect(200);
                self.end_held(|call, _| call.agent == agent, "gone").await;
                self.reference.void(Some(agent));
                self.reference.permissions.remove(&agent);
                self.turn_secrets.retain(|turn, _| turn.agent != agent);
                self.add_agent(agent).await;
            }
            "time" => {
                // No likely sum of these is within minutes of a limit, since the test takes real time too.
                let minutes = self.pick([22, 22, 2 * 60 + 7, 37 * 60]).unwrap();
                self.story.push(format!("    {minutes} minutes"));
                self.pass(minutes).await;
            }
            "restart" => {
                let replica = self.any_replica();
                self.replicas[replica].kill().await;
                self.end_held(|_, at| at == replica, "gone").await;
                self.replicas[replica].launch().await;
            }
            approve => self.decide(approve.strip_prefix("approve ")).await,
        }
        self.reference.settle(0);
        let woken = self.held.keys().filter(|call| self.reference.open.get(call).is_none_or(|it| it.is_approved));
        for call in woken.copied().collect::<Vec<_>>() {
            self.resume(call).await;
        }
        self.compare().await;
    }

    async fn compare(&mut self) {
        let (expected, deadline) = (self.reference.pending(), Instant::now() + PATIENCE / 4);
        for mews in &self.replicas {
            mews.all_connected().await;
            // A held call may still be on its way to the queue.
            loop {
                let pending = mews.operator().pending().await;
                let calls: BTreeSet<_> = pending.iter().map(|it| (call_of(it), it["widenable"] == true)).collect();
                if (&calls, pending.len()) == (&expected, expected.len()) {
                    self.approvals.extend(pending.iter().map(|it| (call_of(it), it["id"].as_str().unwrap().into())));
                    break;
                }
                assert!(Instant::now() < deadline, "{calls:#?} are pending, and not {expected:#?}");
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        let log = std::fs::read_to_string(self.replicas[0].path("ran.log")).unwrap();
        for key in 0..KEYS {
            let received = log.lines().filter(|line| *line == key.to_string()).count();
            assert_eq!(received, self.ran.get(&key).copied().unwrap_or(0), "calls with the key {key} at the server");
        }
    }
}

async fn follow_reference(engine: &str, database: impl Fn() -> Option<String>) {
    let number = |name| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let (first, until) = (number("SEED"), Instant::now() + Duration::from_secs(60 * number("MINUTES")));
    let (mut seeds, mut ran) = (0, 0);
    while seeds < SEEDS || Instant::now() < until {
        let mut world = World::new(first + seeds, database()).await;
        for _ in 0..STEPS {
            world.step().await;
        }
        seeds += 1;
        ran += world.ran.values().sum::<usize>();
    }
    assert!(ran > 0, "no call ran");
    eprintln!("on {engine}: {seeds} seeds, {} steps, {ran} calls reached the server", seeds * u64::from(STEPS));
}

#[tokio::test]
async fn approvals_follow_their_reference_on_sqlite() {
    follow_reference("SQLite", || None).await;
}

#[tokio::test]
async fn approvals_follow_their_reference_on_two_replicas() {
    follow_reference("PostgreSQL", || Some(Postgres::shared().database())).await;
}
