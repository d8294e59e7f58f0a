//! Prometheus metrics. Calls are counted from the audit queue, and all else is read when it is asked for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use mews_contract::{LANGUAGES, Outcome};
use mews_gateway::Readiness;
use mews_plugins::Stats;
use mews_routing::Current;
use mews_store::{AuditLog, CallFacts, Meter, Store};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::config_file::ConfigFollower;
use crate::plugins::PluginManager;
use crate::servers::server_info;

/// Agents and servers come and go, and a policy words its own codes. Past this, a metric's new labels are [`OTHER`].
const MAX_SERIES: usize = 2000;
const MAX_LABEL_CHARS: usize = 64;
const OTHER: &str = "(other)";
const BUCKETS: [f64; 15] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 10., 60., 300.];

/// A metric with a bounded number of series.
struct Labelled<const N: usize, M> {
    family: Family<[(&'static str, String); N], M>,
    series: AtomicUsize,
}

impl<const N: usize, M: Clone> Labelled<N, M> {
    fn new(metric: fn() -> M) -> Self {
        Self { family: Family::new_with_constructor(metric), series: AtomicUsize::new(0) }
    }

    fn of(&self, labels: [(&'static str, &str); N]) -> M {
        let labels = labels.map(|(name, value)| (name, value.chars().take(MAX_LABEL_CHARS).collect()));
        let is_known = self.family.get(&labels).is_some();
        match is_known || self.series.fetch_add(1, Ordering::Relaxed) < MAX_SERIES {
            true => self.family.get_or_create_owned(&labels),
            false => self.family.get_or_create_owned(&labels.map(|(name, _)| (name, OTHER.to_owned()))),
        }
    }
}

impl<const N: usize, M: Clone + Default> Default for Labelled<N, M> {
    fn default() -> Self {
        Self::new(M::default)
    }
}

pub struct Metrics {
    calls: Labelled<4, Counter>,
    refusals: Labelled<2, Counter>,
    durations: Labelled<1, Histogram>,
    http_errors: Labelled<1, Counter>,
}

/// What only the listener knows.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnectionCounts {
    pub open: usize,
    /// Closed or refused to make room.
    pub shed: u64,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Labelled::default(),
            refusals: Labelled::default(),
            durations: Labelled::new(|| Histogram::new(BUCKETS)),
            http_errors: Labelled::default(),
        }
    }
}

impl Meter for Metrics {
    fn count(&self, facts: &CallFacts, durations_us: &[i64]) {
        let (server, calls) = (("server", facts.server.as_deref().unwrap_or_default()), durations_us.len() as u64);
        let labels = [("agent", &*facts.agent), server, ("method", &*facts.method), ("outcome", &*facts.outcome)];
        self.calls.of(labels).inc_by(calls);
        let is = |outcomes: &[Outcome]| outcomes.iter().any(|outcome| outcome.as_str() == &*facts.outcome);
        if is(&[Outcome::Ran, Outcome::Failed]) {
            let histogram = self.durations.of([server]);
            durations_us.iter().for_each(|duration| histogram.observe(*duration as f64 / 1e6));
        } else if is(&[Outcome::Denied, Outcome::Skipped, Outcome::WaitingApproval]) {
            let (policy, code) = (facts.policy.as_deref(), facts.code.as_deref());
            self.refusals
                .of([("policy", policy.unwrap_or_default()), ("code", code.unwrap_or_default())])
                .inc_by(calls);
        }
    }
}

pub struct Monitoring {
    pub(crate) store: Store,
    pub(crate) snapshot: Arc<Current>,
    pub(crate) audit: AuditLog,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) readiness: Arc<Readiness>,
    pub(crate) config_file: Arc<ConfigFollower>,
    pub(crate) plugin_manager: Arc<PluginManager>,
}

impl Monitoring {
    pub fn count_http_error(&self, status: http::StatusCode) {
        self.metrics.http_errors.of([("status", status.as_str())]).inc();
    }

    /// In the OpenMetrics text format. It needs no database.
    pub fn metrics(&self, connections: ConnectionCounts) -> String {
        let (audit, metrics) = (self.audit.load(), &self.metrics);
        let mut all = Registry::with_prefix("mews");
        all.register("build", "The version of Mews", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        all.register("calls", "Calls that have ended", metrics.calls.family.clone());
        all.register("refusals", "Calls that were denied, skipped or left waiting", metrics.refusals.family.clone());
        all.register("call_duration_seconds", "Of calls that ran or failed", metrics.durations.family.clone());
        all.register("http_errors", "HTTP answers with a status of 400 or more", metrics.http_errors.family.clone());
        all.register("connections_shed", "Connections closed or refused for room", ConstCounter::new(connections.shed));
        for (name, help, value) in [
            ("ready", "Whether /readyz answers 200", usize::from(self.readiness.readiness().is_ok())),
            (
                "config_broken",
                "Whether the config file fails to load",
                usize::from(self.config_file.config_error().is_some()),
            ),
            ("connections", "Open client connections", connections.open),
            ("calls_in_flight", "Calls that have begun and not ended", audit.in_flight),
            ("audit_queue_rows", "Audit rows that are not yet written", audit.unwritten),
            ("audit_queue_capacity", "How many calls may be in flight or unwritten", audit.capacity),
            ("audit_failing", "Whether the last write of audit rows failed", usize::from(audit.failing)),
        ] {
            all.register(name, help, ConstGauge::new(value as i64));
        }
        self.register_servers(&mut all);
        self.register_plugins(&mut all);
        let mut page = String::new();
        text::encode(&mut page, &all).expect("a string takes any text");
        page
    }

    fn register_servers(&self, all: &mut Registry) {
        let (statuses, tools) = (Labelled::<2, Gauge>::default(), Labelled::<1, Gauge>::default());
        let snapshot = self.snapshot.load();
        for server in
            snapshot.listed_entries().map(|entry| server_info(entry, &snapshot, &[], self.store.sealer(), LANGUAGES[0]))
        {
            statuses.of([("server", &server.name), ("status", &server.status)]).inc();
            tools.of([("server", &server.name)]).inc_by(server.tool_count as i64);
        }
        all.register("server_status", "1 for the status that a server has", statuses.family);
        all.register("server_tools", "How many tools a server lists", tools.family);
    }

    fn register_plugins(&self, all: &mut Registry) {
        let (hooks, failures) = (Labelled::<1, Counter>::default(), Labelled::<1, Counter>::default());
        let (seconds, broken) = (Labelled::<1, Counter<f64, AtomicU64>>::default(), Labelled::<1, Gauge>::default());
        for slot in self.snapshot.load().plugins.slots() {
            let (Stats { calls, faults, total_nanos, .. }, plugin) =
                (self.plugin_manager.plugin_stats(slot), [("plugin", &*slot.name)]);
            hooks.of(plugin).inc_by(calls);
            failures.of(plugin).inc_by(faults);
            seconds.of(plugin).inc_by(total_nanos as f64 / 1e9);
            broken.of(plugin).inc_by(slot.error.is_some().into());
        }
        all.register("plugin_calls", "Calls into a plugin since it was loaded", hooks.family);
        all.register(
            "plugin_faults",
            "Calls into a plugin that trapped, timed out or answered nonsense",
            failures.family,
        );
        all.register("plugin_seconds", "Time spent in a plugin", seconds.family);
        all.register("plugin_broken", "Whether a plugin's newest version or settings fail to load", broken.family);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_bounded_and_no_call_goes_uncounted() {
        let family = Labelled::<1, Counter>::default();
        for number in (0..MAX_SERIES + 50).chain([0]) {
            family.of([("agent", &number.to_string())]).inc();
        }
        assert_eq!([OTHER, "0"].map(|agent| family.of([("agent", agent)]).get()), [50, 2]);
    }
}
