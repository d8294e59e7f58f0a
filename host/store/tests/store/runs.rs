use mews_store::{LedgerState::*, *};

use crate::{
    approvals::{ONCE, REJECT, arrival, decide, open, request, status},
    site::{Site, race},
};

on_both_engines!(
    a_turn_lives_until_it_ends_or_idles,
    a_run_keeps_its_agent_and_parent,
    runs_wait_for_their_approvals,
    a_run_is_interrupted_until_a_later_turn_completes,
    one_copy_begins_a_ledger_entry,
    relatives_are_consulted,
    an_approval_and_its_ledger_entry_commit_together,
);

const KEY: Digest = [9; 32];

pub fn turn(id: &str, run: Option<&str>) -> Turn {
    Turn {
        id: id.into(),
        secret_hash: hash_token(id),
        agent: "coder".into(),
        run: run.map(Into::into),
        binding: "{}".into(),
        created_at: 1,
        last_used_at: 1,
        ended_at: None,
    }
}

async fn a_turn_lives_until_it_ends_or_idles(site: Site) {
    let store = site.open().await;
    let live = async |id, idle_before| store.turns.live_turn(&hash_token(id), idle_before).await.unwrap();
    for id in ["busy", "idle"] {
        store.turns.insert_turn(&turn(id, None)).await.unwrap();
    }
    assert_eq!(live("idle", 0).await, Some(turn("idle", None)));
    assert_eq!(live("idle", 1).await, None);
    for now in [100, 50] {
        assert!(store.turns.touch_turn("busy", now).await.unwrap());
    }
    assert_eq!(
        store.turns.end_idle_turns(99, 200).await.unwrap(),
        [Turn { ended_at: Some(200), ..turn("idle", None) }]
    );
    assert!(live("busy", 99).await.is_some());
    assert!(store.turns.end_turn("busy", TurnOutcome::Completed, 300).await.unwrap().is_some());
    assert_eq!(
        (store.turns.end_turn("busy", TurnOutcome::Completed, 301).await.unwrap(), live("busy", 0).await),
        (None, None)
    );
    assert!(!store.turns.touch_turn("busy", 302).await.unwrap());
}

async fn a_run_keeps_its_agent_and_parent(site: Site) {
    let store = site.open().await;
    store.turns.start_run("first", "coder", None, 1).await.unwrap();
    store.turns.start_run("second", "coder", Some("first"), 1).await.unwrap();
    store.turns.insert_turn(&turn("t", Some("second"))).await.unwrap();
    store.turns.end_turn("t", TurnOutcome::Completed, 2).await.unwrap();
    assert_eq!(store.turns.settle_runs(2).await.unwrap()[0].status, RunStatus::Completed);
    for parent in [None, Some("first")] {
        let again = store.turns.start_run("second", "coder", parent, 3).await.unwrap();
        assert_eq!((again.parent.as_deref(), again.status), (Some("first"), RunStatus::Running));
    }
    for (id, agent, parent, expected) in [
        ("first", "other", None, "already exists"),
        ("first", "coder", Some("second"), "already exists"),
        ("third", "other", Some("first"), "does not exist"),
        ("third", "coder", Some("third"), "does not exist"),
    ] {
        let message = store.turns.start_run(id, agent, parent, 4).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

async fn runs_wait_for_their_approvals(site: Site) {
    let store = site.open().await;
    let settle = async |now| {
        let runs = store.turns.settle_runs(now).await.unwrap();
        let mut changed: Vec<_> = runs.iter().map(|run| format!("{} {}", run.id, run.status.as_str())).collect();
        changed.sort();
        changed.join(", ")
    };
    let runs = [("asks", Some(1)), ("also", Some(1)), ("quick", Some(2)), ("quiet", None)];
    for (run, call) in runs {
        store.turns.start_run(run, "coder", None, 1).await.unwrap();
        assert_eq!(settle(1).await, "");
        store.turns.insert_turn(&turn(run, Some(run))).await.unwrap();
        if let Some(call) = call {
            open(&store, Approval { run: Some(run.into()), ..request(run, call) }).await;
        }
    }
    decide(&store, "quick", ONCE, 2).await;
    for (run, _) in runs {
        store.turns.end_turn(run, TurnOutcome::Completed, 2).await.unwrap();
    }
    assert_eq!(settle(3).await, "also waiting_approval, asks waiting_approval, quick resumable, quiet completed");
    assert_eq!(settle(4).await, "");
    decide(&store, "asks", REJECT, 5).await;
    assert_eq!(settle(5).await, "asks resumable");
    store.turns.start_run("asks", "coder", None, 6).await.unwrap();
    assert_eq!(settle(6).await, "");
    assert_eq!(store.turns.run("asks").await.unwrap().unwrap().status, RunStatus::Running);
}

async fn a_run_is_interrupted_until_a_later_turn_completes(site: Site) {
    let store = site.open().await;
    let begin = async |id, created_at| {
        store.turns.start_run("run", "coder", None, created_at).await.unwrap();
        store.turns.insert_turn(&Turn { created_at, ..turn(id, Some("run")) }).await.unwrap();
    };
    let settled = async |now| store.turns.settle_runs(now).await.unwrap().remove(0).status;
    begin("fails", 1).await;
    begin("alongside", 1).await;
    store.turns.end_turn("fails", TurnOutcome::Failed, 2).await.unwrap();
    store.turns.end_turn("alongside", TurnOutcome::Completed, 3).await.unwrap();
    assert_eq!(settled(3).await, RunStatus::Failed);
    begin("idles", 4).await;
    store.turns.end_idle_turns(5, 5).await.unwrap();
    assert_eq!(settled(5).await, RunStatus::Abandoned);
    begin("retry", 6).await;
    store.turns.end_turn("retry", TurnOutcome::Completed, 7).await.unwrap();
    assert_eq!(settled(7).await, RunStatus::Completed);
}

async fn one_copy_begins_a_ledger_entry(site: Site) {
    let replicas = site.replicas(2).await;
    let store = &replicas[0];
    store.turns.start_run("run", "coder", None, 1).await.unwrap();
    for _ in 0..2 {
        store.turns.abandon_ledger_entry("run", &KEY).await.unwrap();
        let mut before =
            race(&replicas, |store, _| async move { store.turns.begin_ledger_entry("run", &KEY, 1).await }).await;
        before.sort();
        assert_eq!(before, [&[Absent][..], &[Started; 49]].concat());
    }
    store.turns.finish_ledger_entry("run", &KEY, 2).await.unwrap();
    store.turns.abandon_ledger_entry("run", &KEY).await.unwrap();
    assert_eq!(store.turns.begin_ledger_entry("run", &KEY, 3).await.unwrap(), Completed);
}

async fn relatives_are_consulted(site: Site) {
    let store = site.open().await;
    for (run, parent) in [("a", None), ("b", Some("a")), ("c", Some("b")), ("d", Some("a")), ("stranger", None)] {
        store.turns.start_run(run, "coder", parent, 1).await.unwrap();
        store.turns.begin_ledger_entry(run, &KEY, 1).await.unwrap();
    }
    assert_eq!(store.turns.relatives_ledger_state("c", &KEY).await.unwrap(), Started);
    store.turns.finish_ledger_entry("b", &KEY, 2).await.unwrap();
    let store = site.reopen(store).await;
    for (run, key, expected) in [
        ("a", KEY, Completed),
        ("b", KEY, Started),
        ("c", KEY, Completed),
        ("d", KEY, Completed),
        ("c", [0; 32], Absent),
        ("stranger", KEY, Absent),
    ] {
        assert_eq!(store.turns.relatives_ledger_state(run, &key).await.unwrap(), expected, "{run}");
    }
}

async fn an_approval_and_its_ledger_entry_commit_together(site: Site) {
    let replicas = site.replicas(2).await;
    let store = &replicas[0];
    fn of_run(id: &str) -> Approval {
        Approval { run: Some("run".into()), ..request(id, 1) }
    }
    async fn take(store: Store, id: String) -> Result<Admission> {
        Ok(store.approvals.admit(Arrival { ledger_key: Some(&KEY), ..arrival(of_run(&id)) }).await?.0)
    }
    assert_eq!(take(store.clone(), "a".into()).await.unwrap(), Admission::Opened(of_run("a")));
    decide(store, "a", ONCE, 2).await;
    // There is no such run yet.
    take(store.clone(), "b".into()).await.unwrap_err();
    assert_eq!(status(store, "a").await, ApprovalStatus::Approved);

    store.turns.start_run("run", "coder", None, 1).await.unwrap();
    assert_eq!(store.turns.ledger_state("run", &KEY).await.unwrap(), Absent);
    let mut winners = race(&replicas, |store, n| take(store, n.to_string())).await;
    winners.retain(|admission| matches!(admission, Admission::Runs { .. }));
    assert_eq!(winners, [Admission::Runs { approval: Some("a".into()), began: true }]);
    assert_eq!(store.turns.ledger_state("run", &KEY).await.unwrap(), Started);
}
