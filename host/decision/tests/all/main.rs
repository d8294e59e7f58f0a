//! The decision and its approvals, on a store and the real `gate`, with no gateway.

#[path = "../../../routing/tests/all/fixture.rs"]
mod fixture;

use std::sync::Arc;
use std::time::Duration;

use mews_callers::Link;
use mews_decision::{Approvals, Asking, Attempt, Auditor, Consents, Decider, Roots, Stop, Target};
use mews_plugins::{Engine, Inputs, PluginOptions, Registry, Stored};
use mews_replicas::{Address, Events, Replicas};
use mews_routing::{Current, Snapshot};
use mews_runtime::{Clock, Tasks};
use mews_store::{AuditLog, DataFolder, Decision, KeySource, Scope, Store};
use mews_wire::{Raw, Rules};
use tempfile::TempDir;

const GATE: &[u8] = include_bytes!("../../../../policies/gate.wasm");
const RULES: &str = r#"{"rules": [{"agent": "ruled", "tool": "*write", "action": "deny"}]}"#;

struct Parts {
    decider: Decider,
    auditor: Auditor,
    approvals: Arc<Approvals>,
    _folder: TempDir,
}

fn config(server: &str, agent: &str) -> String {
    format!(
        "approvals: {{hold: 0s}}\nmcp_servers: {{db: {{URL, {server}}}}}\nagents: {{coder: {{{agent}}}, ruled: {{}}}}"
    )
}

impl Parts {
    async fn new(server: &str, agent: &str) -> Self {
        let (folder, clock, tasks) = (TempDir::new().unwrap(), Clock::default(), Tasks::default());
        let store = Store::open(&DataFolder::open(folder.path()).unwrap(), None, KeySource::File).await.unwrap();
        let engine = Engine::new(Some(concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled").into())).unwrap();
        let inputs = Inputs {
            stored: vec![Stored { name: "gate".into(), bytes: GATE.into() }],
            options: [("gate".into(), PluginOptions { settings: RULES.into(), ..Default::default() })].into(),
            places: Arc::default(),
        };
        let plugins = Registry::new(engine, folder.path().into(), Vec::new()).refresh(&inputs).await.unwrap();
        let snapshot = Arc::new(Current::new(fixture::snapshot(&config(server, agent), plugins).await));
        let alone = Replicas::new(store.clone(), clock.clone(), Address::Url(String::new()), "").await.unwrap();
        let (replicas, audit) = (Arc::new(alone.0), AuditLog::start(store.clone(), Default::default()));
        let approvals = Arc::new(Approvals {
            store: store.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            snapshot: snapshot.clone(),
            events: Events::new(None),
            decided: Default::default(),
        });
        let roots = Arc::new(Roots { clock: clock.clone(), snapshot: snapshot.clone() });
        let auditor = Auditor {
            clock: clock.clone(),
            snapshot: snapshot.clone(),
            replicas: replicas.clone(),
            audit,
            traces: None,
        };
        let consents =
            Consents { store: store.clone(), clock, tasks, snapshot, replicas, approvals: approvals.clone() };
        Self { decider: Decider { store, roots, consents }, auditor, approvals, _folder: folder }
    }

    async fn decide(&self, agent: &str, tool: &str) -> Result<(), Stop> {
        let (snapshot, client) = (self.approvals.snapshot.load_full(), fixture::client(agent));
        let (view, arguments) = (snapshot.common_view(&client), Raw::parse("{}", Rules::ANY).unwrap());
        let target = Target::Tool(view.tool(tool).unwrap());
        let attempt = Attempt::new(&client, &snapshot, target, &arguments, self.approvals.clock.now());
        let mut record = self.auditor.record(&snapshot, &client, "tools/call".into(), None).await?;
        let permit = self.decider.permit(&attempt, &mut Asking::default(), &Link::default(), &mut record).await?;
        assert!(permit.is_some(), "no call is held here");
        Ok(())
    }

    /// `runs`, or the code of what stops the call.
    async fn outcome(&self, agent: &str, tool: &str) -> String {
        self.decide(agent, tool).await.map_or_else(|stop| stop.code().to_owned(), |()| "runs".into())
    }

    /// The approval that a write waits for.
    async fn ask(&self) -> String {
        let Err(Stop::Waiting { approval, .. }) = self.decide("coder", "mcp_db_write").await else {
            panic!("it did not ask")
        };
        approval
    }

    async fn answer(&self, id: &str, decision: Decision) {
        let approvals = &self.decider.store.approvals;
        let approval = approvals.approval(id).await.unwrap().unwrap();
        approvals.decide(&approval, &decision, "admin", self.approvals.clock.now()).await.unwrap();
    }

    async fn status(&self, id: &str) -> &'static str {
        self.decider.store.approvals.approval(id).await.unwrap().unwrap().status.as_str()
    }

    async fn reconfigure(&self, server: &str, agent: &str) {
        let old = self.approvals.snapshot.load_full();
        let accepted = old.accepted.reloaded(&self.decider.store).await.unwrap();
        let new = fixture::snapshot(&config(server, agent), old.plugins.clone()).await;
        self.approvals.snapshot.publish(Snapshot { accepted, ..new });
        self.approvals.review_approvals().await.unwrap();
    }
}

#[tokio::test]
async fn scope_comes_before_policies_and_those_before_limits_and_permission() {
    let parts =
        Parts::new("allow_reads: true, limits: {calls: 1, per: 1h}", "permissions: {mcp_db_write: never}").await;
    for (agent, tool, expected) in [
        ("coder", "mcp_db_write", "permission_never"),
        ("ruled", "mcp_db_write", "rule_denies"),
        ("coder", "mcp_db_read", "runs"),
        ("coder", "mcp_db_read", "rate_limited"),
        ("coder", "mcp_db_write", "permission_never"),
        ("ruled", "mcp_db_write", "rule_denies"),
    ] {
        assert_eq!(parts.outcome(agent, tool).await, expected, "{agent} {tool}");
    }
}

#[tokio::test]
async fn an_approval_serves_one_call_and_a_rejection_outlasts_an_always() {
    let parts = Parts::new("", "").await;
    let first = parts.ask().await;
    assert_eq!(parts.ask().await, first);
    parts.answer(&first, Decision::Approve(Scope::Once)).await;
    assert_eq!(parts.outcome("coder", "mcp_db_write").await, "runs");

    let second = parts.ask().await;
    parts.answer(&second, Decision::Reject { reason: None }).await;
    parts.reconfigure("permission: always", "").await;
    assert!(parts.outcome("coder", "mcp_db_write").await.starts_with("rejected"));
    assert_eq!([parts.status(&first).await, parts.status(&second).await], ["used", "rejected"]);
}

#[tokio::test]
async fn a_pending_approval_follows_the_configuration_and_the_clock() {
    let parts = Parts::new("", "").await;
    for (server, agent, expected) in [
        ("mask: true", "", "pending"),
        ("permission: always", "", "released"),
        ("permission: never", "", "lapsed"),
        ("", "tools: [mcp_db_read]", "lapsed"),
    ] {
        let approval = parts.ask().await;
        parts.reconfigure(server, agent).await;
        assert_eq!(parts.status(&approval).await, expected, "{server}{agent}");
        parts.reconfigure("", "").await;
    }
    let approval = parts.ask().await;
    parts.approvals.clock.advance(Duration::from_secs(73 * 3600));
    parts.approvals.expire_approvals().await.unwrap();
    assert_eq!(parts.status(&approval).await, "expired");
}
