use std::time::Duration;

use futures_util::TryStreamExt;
use mews_store::*;

use crate::{
    approvals::{REJECT, decide, open, request},
    runs::turn,
    site::{Site, race},
};

on_both_engines!(
    rows_come_back_as_written,
    odd_rows_are_bounded_and_hold_up_nothing,
    filters_and_pages,
    a_search_finds_what_a_scan_does,
    tallies_add_up_across_replicas,
    a_full_queue_loses_nothing,
    an_outage_refuses_calls_and_loses_nothing,
    rows_are_written_without_a_flush,
    old_records_are_pruned,
    the_age_limit_holds_to_the_millisecond,
    the_size_cap_keeps_the_newest,
    changes_page_both_ways,
);

const DAY: i64 = 86_400_000;

fn patient() -> AuditOptions {
    AuditOptions { patience: Duration::from_secs(120), ..Default::default() }
}

fn row(at: i64, tool: &str) -> CallRow {
    let facts = CallFacts { agent: "coder".into(), tool: tool.into(), outcome: "ok".into(), ..Default::default() };
    CallRow { at, duration_us: 7, arguments: format!("{{\"n\":{at}}}").into(), facts }
}

async fn write(log: &AuditLog, rows: impl IntoIterator<Item = CallRow>) {
    for row in rows {
        log.reserve().await.unwrap().write(row);
    }
    log.flush().await.unwrap();
}

async fn store_with(site: &Site, rows: impl IntoIterator<Item = CallRow>) -> Store {
    let store = site.open().await;
    write(&AuditLog::start(store.clone(), patient()), rows).await;
    store
}

async fn scan(store: &Store) -> Vec<CallRow> {
    let calls = store.audit.scan_calls(CallFilter::default()).try_concat().await.unwrap();
    let as_row = |call: StoredCall| {
        let StoredCall { at, duration_us, arguments, facts, .. } = call;
        CallRow { at, duration_us, arguments, facts: (*facts).clone() }
    };
    calls.into_iter().map(as_row).collect()
}

async fn times(store: &Store) -> Vec<i64> {
    scan(store).await.iter().map(|row| row.at).collect()
}

fn full_facts() -> CallFacts {
    let text = |text: &str| Some(text.into());
    CallFacts {
        agent: "agent".into(),
        person: text("person"),
        conversation: text("conversation"),
        project: text("project"),
        turn: text("turn"),
        run: text("run"),
        attended: true,
        method: "method".into(),
        server: text("server"),
        tool: "tool".into(),
        outcome: "outcome".into(),
        policy: text("policy"),
        code: text("code"),
        reason: text("árvíztűrő"),
        approval: text("approval"),
        masked: text(r#"{"email":2}"#),
        monitored: text("[]"),
        context: text("{}"),
        arguments_cut: false,
        arguments_altered: true,
    }
}

async fn rows_come_back_as_written(site: Site) {
    // Enough for every size of statement, and for more than one page of a scan.
    let mut rows: Vec<_> = (0..2388).map(|at| row(at, &format!("tool {}", at % 203))).collect();
    rows.push(CallRow { facts: full_facts(), arguments: vec![0, 255].into(), ..row(1, "") });
    rows.push(CallRow::default());
    let store = store_with(&site, rows.clone()).await;
    assert_eq!(scan(&store).await, rows);
    assert_eq!(site.execute("SELECT 1 FROM call_facts").await, 205);
    let broad = CallFilter { agent: Some("coder".into()), since: Some(1), ..Default::default() };
    assert_eq!(store.audit.scan_calls(broad).try_concat().await.unwrap().len(), 2387);
}

async fn odd_rows_are_bounded_and_hold_up_nothing(site: Site) {
    let mut empty_conversation = row(1, "nul\0");
    empty_conversation.facts.conversation = Some("".into());
    let exact = CallRow { arguments: "x".repeat(MAX_ARGUMENT_BYTES).into(), ..row(2, "exact") };
    let long = CallRow { arguments: "€".repeat(2000).into(), ..row(3, &"€".repeat(100_000)) };
    let store = store_with(&site, [empty_conversation, exact.clone(), long]).await;
    let mut cut = CallRow { arguments: "€".repeat(1365).into(), ..row(3, &"€".repeat(682)) };
    cut.facts.arguments_cut = true;
    assert_eq!(scan(&store).await, [row(1, "nul\0"), exact, cut]);
}

async fn filters_and_pages(site: Site) {
    let full = CallRow { facts: full_facts(), ..row(3, "") };
    let store = store_with(&site, [row(1, "a"), row(2, "b"), full, row(4, "a")]).await;
    let all = CallFilter::default;
    let text = |text: &str| Some(text.to_owned());
    let second = store.audit.calls(&all(), 3).await.unwrap()[2].id;
    let cases: [(CallFilter, &[i64]); 18] = [
        (all(), &[4, 3, 2]),
        (CallFilter { before: Some(second), ..all() }, &[1]),
        (CallFilter { after: Some(second), ..all() }, &[4, 3]),
        (CallFilter { since: Some(2), until: Some(4), ..all() }, &[3, 2]),
        (CallFilter { tool: text("a"), ..all() }, &[4, 1]),
        (CallFilter { tool: text("a"), agent: text("coder"), since: Some(2), ..all() }, &[4]),
        (CallFilter { tool: text("a"), agent: text("agent"), ..all() }, &[]),
        (CallFilter { tool: text("' OR ''='"), ..all() }, &[]),
        (CallFilter { agent: text("agent"), ..all() }, &[3]),
        (CallFilter { conversation: text("conversation"), ..all() }, &[3]),
        (CallFilter { project: text("project"), ..all() }, &[3]),
        (CallFilter { turn: text("turn"), ..all() }, &[3]),
        (CallFilter { run: text("run"), ..all() }, &[3]),
        (CallFilter { server: text("server"), ..all() }, &[3]),
        (CallFilter { tool: text("tool"), ..all() }, &[3]),
        (CallFilter { method: text("method"), ..all() }, &[3]),
        (CallFilter { outcome: text("outcome"), ..all() }, &[3]),
        (CallFilter { policy: text("policy"), ..all() }, &[3]),
    ];
    for (filter, expected) in cases {
        let found: Vec<_> = store.audit.calls(&filter, 3).await.unwrap().iter().map(|call| call.at).collect();
        assert_eq!(found, expected, "{filter:?}");
        let found: Vec<_> =
            store.audit.search_calls(&filter, 3).await.unwrap().calls.iter().map(|call| call.at).collect();
        assert_eq!(found, expected, "search: {filter:?}");
    }
}

/// Follows a search to its end, and counts its pages.
async fn search(store: &Store, mut filter: CallFilter, limit: u32) -> (Vec<StoredCall>, usize) {
    let mut all = Vec::new();
    for pages in 1.. {
        let FoundCalls { calls, next } = store.audit.search_calls(&filter, limit).await.unwrap();
        assert!(calls.len() <= limit as usize);
        all.extend(calls);
        filter.before = next;
        if next.is_none() {
            return (all, pages);
        }
    }
    unreachable!()
}

async fn a_search_finds_what_a_scan_does(site: Site) {
    let replicas = site.replicas(2).await;
    let logs: Vec<_> = replicas.iter().map(|store| AuditLog::start(store.clone(), patient())).collect();
    let varied = |at: i64| {
        let mut row = row(at, "tool");
        row.facts.agent = ["even", "odd"][at as usize % 2].into();
        row.facts.server = Some(format!("server {}", at % 50).into());
        row.facts.turn = Some(format!("turn {}", at / 700).into());
        row
    };
    for batch in 0..20 {
        write(&logs[batch as usize % 2], (batch * 777..(batch + 1) * 777).map(varied)).await;
    }
    let (store, all, text) = (&replicas[0], CallFilter::default, |text: &str| Some(text.to_owned()));
    let cases = [
        (CallFilter { turn: text("turn 1"), ..all() }, 700, 2),
        (CallFilter { turn: text("turn 0"), server: text("server 7"), ..all() }, 14, 1),
        (CallFilter { turn: text("none"), ..all() }, 0, 1),
        // Each of these occurs in all 16 spans, which is more than one search reads.
        (CallFilter { server: text("server 7"), ..all() }, 311, 2),
        (CallFilter { server: text("server 7"), agent: text("even"), ..all() }, 0, 2),
    ];
    for (filter, count, pages) in cases {
        let scanned = store.audit.calls(&filter, 1000).await.unwrap();
        assert_eq!(scanned.len(), count, "{filter:?}");
        assert_eq!(search(store, filter.clone(), 350).await, (scanned, pages), "{filter:?}");
    }

    store.audit.prune(Retention { max_bytes: 0, ..Default::default() }, 0).await.unwrap();
    assert_eq!(site.execute("SELECT DISTINCT span FROM call_terms").await, 1);
    write(&logs[1], [varied(15_539)]).await;
    assert_eq!(search(store, CallFilter { agent: text("odd"), ..all() }, 9).await.0.len(), 1);
}

async fn tallies_add_up_across_replicas(site: Site) {
    const MINUTE: i64 = 60_000;
    let replicas = site.replicas(2).await;
    for store in &replicas {
        let rows =
            [(0, "a", "ok", 10), (MINUTE - 1, "b", "ok", 30), (MINUTE, "a", "no", 1), (61 * MINUTE, "a", "ok", 5)];
        let rows = rows.map(|(at, server, outcome, duration_us)| {
            let facts = CallFacts { server: Some(server.into()), outcome: outcome.into(), ..row(0, "").facts };
            CallRow { duration_us, facts, ..row(at, "") }
        });
        write(&AuditLog::start(store.clone(), patient()), rows).await;
    }
    let check = async |whose, minutes: i64, expected: &[(usize, &str, [i64; 3])]| {
        let found = replicas[0].audit.call_tallies(whose, 0, minutes * MINUTE, 2).await.unwrap();
        let found = found.iter().map(|PeriodTally { period, outcome, tally }| {
            (*period, &**outcome, [tally.calls, tally.total_us, tally.slowest_us])
        });
        assert_eq!(found.collect::<Vec<_>>(), expected, "{whose:?} by {minutes}");
    };
    let hours = [(0, "no", [2, 2, 1]), (0, "ok", [4, 80, 30]), (1, "ok", [2, 10, 5])];
    check(Tallied::All, 1, &[(0, "ok", [4, 80, 30]), (1, "no", [2, 2, 1])]).await;
    check(Tallied::Agent("coder"), 60, &hours).await;
    check(Tallied::All, 120, &[(0, "no", [2, 2, 1]), (0, "ok", [6, 90, 30])]).await;
    check(Tallied::Server("b"), 60, &[(0, "ok", [2, 60, 30])]).await;
    check(Tallied::Agent("b"), 60, &[]).await;

    replicas[0].audit.prune(Retention::default(), DAY).await.unwrap();
    check(Tallied::All, 1, &[]).await;
    check(Tallied::All, 60, &hours).await;
    replicas[0].audit.prune(Retention::default(), 31 * DAY).await.unwrap();
    check(Tallied::All, 60, &[]).await;
}

async fn a_full_queue_loses_nothing(site: Site) {
    let replicas = site.replicas(2).await;
    let options = AuditOptions { capacity: 16, ..patient() };
    let logs: Vec<_> = replicas.iter().map(|store| AuditLog::start(store.clone(), options)).collect();
    race(&replicas, |_, n| {
        let (log, first) = (logs[n % 2].clone(), n as i64 * 20);
        async move {
            drop(log.reserve().await?);
            for at in first..first + 20 {
                log.reserve().await?.write(row(at, "tool"));
            }
            log.flush().await
        }
    })
    .await;
    let mut times = times(&replicas[0]).await;
    times.sort();
    assert_eq!(times, Vec::from_iter(0..1000));
}

async fn an_outage_refuses_calls_and_loses_nothing(site: Site) {
    let store = site.open().await;
    let options = AuditOptions { capacity: 3, patience: Duration::from_millis(200), ..patient() };
    let log = AuditLog::start(store.clone(), options);
    site.execute("ALTER TABLE calls RENAME TO away").await;
    for at in 0..3 {
        log.reserve().await.unwrap().write(row(at, "tool"));
    }
    assert!(matches!(log.reserve().await, Err(Error::AuditUnavailable)));
    assert!(matches!(log.flush().await, Err(Error::AuditUnavailable)));

    site.execute("ALTER TABLE away RENAME TO calls").await;
    stored(log.written(), 3).await;
    assert_eq!(scan(&store).await, [0, 1, 2].map(|at| row(at, "tool")));
    assert!(log.reserve().await.is_ok());
}

async fn stored(mut written: tokio::sync::watch::Receiver<u64>, rows: u64) {
    tokio::time::timeout(patient().patience, written.wait_for(|written| *written == rows)).await.unwrap().unwrap();
}

async fn rows_are_written_without_a_flush(site: Site) {
    let store = site.open().await;
    let log = AuditLog::start(store.clone(), patient());
    log.reserve().await.unwrap().write(row(1, "tool"));
    stored(log.written(), 1).await;

    let (slot, written) = (log.reserve().await.unwrap(), log.written());
    drop(log);
    slot.write(row(2, "tool"));
    stored(written, 2).await;
    assert_eq!(times(&store).await, [1, 2]);
}

fn change(at: i64) -> Change {
    Change { at, actor: "admin".into(), action: "server.add".into(), subject: "files".into(), detail: None }
}

async fn old_records_are_pruned(site: Site) {
    let store = site.open().await;
    let log = AuditLog::start(store.clone(), patient());
    write(&log, (0..5100).map(|at| row(at, "old")).chain([row(0, "both")])).await;
    write(&log, [row(20 * DAY, "both"), row(1, "straggler")]).await;
    for at in [1, 20 * DAY] {
        store.audit.record_change(&change(at)).await.unwrap();
    }
    for (id, call) in [("open", 1), ("closed", 2)] {
        open(&store, request(id, call)).await;
        store.turns.insert_turn(&turn(id, None)).await.unwrap();
    }
    decide(&store, "closed", REJECT, 2).await;
    store.turns.end_turn("closed", TurnOutcome::Completed, 2).await.unwrap();

    store.audit.prune(Retention::default(), 40 * DAY).await.unwrap();
    assert_eq!(site.execute("SELECT 1 FROM call_facts WHERE tool = 'old'").await, 0);
    write(&log, [row(40 * DAY, "old")]).await;
    assert_eq!(scan(&store).await, [row(20 * DAY, "both"), row(40 * DAY, "old")]);
    assert_eq!(store.audit.changes(None, 9).await.unwrap().len(), 1);
    for (id, kept) in [("open", true), ("closed", false)] {
        assert_eq!(store.approvals.approval(id).await.unwrap().is_some(), kept);
        assert_eq!(store.turns.turn(id).await.unwrap().is_some(), kept);
    }
}

async fn the_age_limit_holds_to_the_millisecond(site: Site) {
    let all = [DAY, DAY + 1, DAY + 2, 2 * DAY];
    let store = store_with(&site, all.map(|at| row(at, &format!("tool {at}")))).await;
    for (gone, cutoff) in all.into_iter().chain([3 * DAY]).enumerate() {
        store.audit.prune(Retention::default(), 30 * DAY + cutoff).await.unwrap();
        assert_eq!(times(&store).await, all[gone..]);
    }
    assert_eq!(site.execute("SELECT 1 FROM call_facts").await, 0);
}

async fn the_size_cap_keeps_the_newest(site: Site) {
    let long_arguments = |at| CallRow { arguments: vec![b'x'; 4000].into(), ..row(at, "tool") };
    let long_name = |at| row(at, &format!("{at:01700}"));
    let store = site.open().await;
    let log = AuditLog::start(store.clone(), patient());
    for make in [long_arguments as fn(i64) -> CallRow, long_name] {
        write(&log, (0..100).map(make)).await;
        for _ in 0..2 {
            store.audit.prune(Retention { max_bytes: 42_000, ..Default::default() }, 100).await.unwrap();
            assert_eq!(times(&store).await, Vec::from_iter(90..100));
        }
        let last = store.audit.last_call_id().await.unwrap();
        store.audit.prune(Retention { max_bytes: 0, ..Default::default() }, 100).await.unwrap();
        write(&log, [make(0)]).await;
        assert!(store.audit.last_call_id().await.unwrap() > last, "an id was used again");
        assert_eq!(scan(&store).await, [make(0)]);
        store.audit.prune(Retention { max_bytes: 0, ..Default::default() }, 100).await.unwrap();
    }
}

async fn changes_page_both_ways(site: Site) {
    let store = site.open().await;
    for at in 1..=3 {
        store.audit.record_change(&change(at)).await.unwrap();
    }
    let changes = |page: Vec<StoredChange>| page.into_iter().map(|stored| stored.change).collect::<Vec<_>>();
    let newest = store.audit.changes(None, 2).await.unwrap();
    assert_eq!(changes(store.audit.changes(Some(newest[1].id), 2).await.unwrap()), [change(1)]);
    assert_eq!(changes(newest), [change(3), change(2)]);
    assert_eq!(changes(store.audit.changes_after(0, 2).await.unwrap()), [change(1), change(2)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_batch_whose_commit_went_unanswered_is_stored_once() {
    use std::sync::atomic::{AtomicBool, Ordering};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{UnixListener, UnixStream};

    static CUT: AtomicBool = AtomicBool::new(false);
    let (mut site, folder) = (Site::postgres().await, tempfile::tempdir_in("/tmp").unwrap());
    let url = site.url.take().unwrap();
    let (start, sockets) = url.split_once("host=").unwrap();
    site.url = Some(format!("{start}host={}", folder.path().display()));
    let (proxy, server) =
        (UnixListener::bind(folder.path().join(".s.PGSQL.5432")).unwrap(), format!("{sockets}/.s.PGSQL.5432"));
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            let (mut from_client, mut to_client) = client.into_split();
            let (mut from_server, mut to_server) = UnixStream::connect(&server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
            tokio::spawn(async move {
                let mut buffer = vec![0; 65_536];
                while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
                    let is_commit = buffer[..length].windows(6).any(|word| word == b"COMMIT");
                    if is_commit && CUT.swap(false, Ordering::Relaxed)
                        || to_client.write_all(&buffer[..length]).await.is_err()
                    {
                        break;
                    }
                }
            });
        }
    });

    let store = site.open().await;
    let log = AuditLog::start(store.clone(), patient());
    CUT.store(true, Ordering::Relaxed);
    write(&log, [row(1, "a"), row(2, "a")]).await;
    assert!(!CUT.load(Ordering::Relaxed));
    write(&log, [row(3, "a")]).await;
    assert_eq!(scan(&store).await, [1, 2, 3].map(|at| row(at, "a")));
}
