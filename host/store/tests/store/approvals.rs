use mews_store::{ApprovalStatus::*, *};

use crate::site::{Site, race};

on_both_engines!(
    racing_copies_share_one_approval_and_use_it_once,
    the_cap_holds_in_a_race,
    only_one_decision_counts,
    an_approval_expires,
    an_approval_answers_only_what_its_approver_saw,
    widening_needs_a_widenable_approval,
    a_rejection_stands_until_the_same_call_is_approved,
    an_approval_belongs_to_its_run_and_those_that_resume_it,
    grants_end_with_a_permission_or_a_token,
    lists_filter_and_page,
);

pub const DEFINITION: Digest = [200; 32];
const EXPIRY: i64 = 1000;

/// A request for the call whose key is `[call; 32]`.
pub fn request(id: &str, call: u8) -> Approval {
    Approval {
        id: id.into(),
        call_key: [call; 32],
        definition_digest: DEFINITION,
        agent: "coder".into(),
        person: None,
        conversation: Some("chat".into()),
        server: "files".into(),
        tool: "write".into(),
        arguments: "{\"text\":\"\0\"}".into(),
        reason: "{}".into(),
        policy: None,
        widenable: true,
        turn: None,
        run: None,
        session: None,
        created_at: 1,
        expires_at: EXPIRY,
        status: Pending,
        decided_at: None,
        decided_by: None,
        rejection_reason: None,
    }
}

pub async fn status(store: &Store, id: &str) -> ApprovalStatus {
    store.approvals.approval(id).await.unwrap().unwrap().status
}

pub fn arrival(request: Approval) -> Arrival<'static> {
    Arrival { request, asks: true, ledger_key: None, max_pending: 100 }
}

async fn admit(store: &Store, request: Approval) -> Admission {
    store.approvals.admit(arrival(request)).await.unwrap().0
}

pub async fn open(store: &Store, request: Approval) {
    assert_eq!(admit(store, request.clone()).await, Admission::Opened(request));
}

pub const ONCE: Decision = Decision::Approve(Scope::Once);
pub const REJECT: Decision = Decision::Reject { reason: None };

pub async fn decide(store: &Store, id: &str, decision: Decision, now: i64) -> Vec<Approval> {
    store
        .approvals
        .decide(&store.approvals.approval(id).await.unwrap().unwrap(), &decision, "admin", now)
        .await
        .unwrap()
}

fn runs_by(id: &str) -> Admission {
    Admission::Runs { approval: Some(id.into()), began: false }
}

fn at(now: i64, request: Approval) -> Approval {
    Approval { created_at: now, expires_at: now + EXPIRY, ..request }
}

async fn racing_copies_share_one_approval_and_use_it_once(site: Site) {
    let replicas = site.replicas(2).await;
    let store = &replicas[0];
    let copies = async |round: &'static str| {
        race(&replicas, |store, n| async move { Ok(admit(&store, request(&format!("{round} {n}"), 1)).await) }).await
    };
    let opened = copies("first").await;
    let [only] = &store.approvals.approvals(&ApprovalFilter::default(), 100).await.unwrap()[..] else {
        panic!("not one")
    };
    assert_eq!(store.approvals.count_pending_approvals(EXPIRY - 1).await.unwrap(), 1);
    assert_eq!(store.approvals.count_pending_approvals(EXPIRY).await.unwrap(), 0);
    assert_eq!(opened.iter().filter(|it| **it == Admission::Opened(only.clone())).count(), 1);
    assert_eq!(opened.iter().filter(|it| **it == Admission::Shared(only.clone())).count(), 49);

    let approved = decide(store, &only.id, ONCE, 2).await.remove(0);
    assert_eq!((approved.decided_at, approved.decided_by.as_deref()), (Some(2), Some("admin")));
    open(store, request("another call", 2)).await;

    let taken = copies("second").await;
    assert_eq!(
        taken.iter().filter(|it| matches!(it, Admission::Runs { .. })).collect::<Vec<_>>(),
        [&runs_by(&only.id)]
    );
    assert_eq!(taken.iter().filter(|it| matches!(it, Admission::Opened(_))).count(), 1);
    assert_eq!(status(store, &only.id).await, Used);
}

async fn the_cap_holds_in_a_race(site: Site) {
    let replicas = site.replicas(2).await;
    let capped = async |store: Store, request| {
        Ok(store.approvals.admit(Arrival { max_pending: 5, ..arrival(request) }).await?.0)
    };
    let opened = race(&replicas, |store, n| capped(store, request(&n.to_string(), n as u8))).await;
    assert_eq!(opened.iter().filter(|it| **it == Admission::TooManyPending).count(), 45);
    let other = capped(replicas[0].clone(), Approval { agent: "other".into(), ..request("other", 99) }).await;
    assert!(matches!(other, Ok(Admission::Opened(_))));
}

async fn only_one_decision_counts(site: Site) {
    let replicas = site.replicas(2).await;
    open(&replicas[0], request("a", 1)).await;
    let decisions = race(&replicas, |store, n| async move {
        store
            .approvals
            .decide(&request("a", 1), &[REJECT, ONCE, Decision::Approve(Scope::Always)][n % 3], "admin", 2)
            .await
    });
    let decided: Vec<_> = decisions.await.into_iter().flatten().collect();
    assert_eq!(decided, [replicas[1].approvals.approval("a").await.unwrap().unwrap()]);
}

async fn an_approval_expires(site: Site) {
    let store = site.open().await;
    for (id, call) in [("pending", 1), ("approved", 2), ("asked again", 3)] {
        open(&store, request(id, call)).await;
    }
    for id in ["approved", "asked again"] {
        assert_eq!(decide(&store, id, ONCE, EXPIRY - 1).await.len(), 1);
    }
    assert!(store.approvals.expire_approvals(EXPIRY - 1).await.unwrap().is_empty());
    assert_eq!(decide(&store, "pending", ONCE, EXPIRY).await, []);

    open(&store, at(EXPIRY, request("later", 3))).await;
    assert_eq!(status(&store, "asked again").await, Expired);
    let mut expired: Vec<_> =
        store.approvals.expire_approvals(EXPIRY).await.unwrap().into_iter().map(|it| it.id).collect();
    expired.sort();
    assert_eq!(expired, ["approved", "pending"]);
}

async fn an_approval_answers_only_what_its_approver_saw(site: Site) {
    let store = site.open().await;
    let by = |policy: &str, id, call| Approval { widenable: false, policy: Some(policy.into()), ..request(id, call) };
    for (approved, comes_back) in [
        (request("definition", 1), Approval { definition_digest: [7; 32], ..request("new definition", 1) }),
        (request("permission", 2), by("gate", "policy", 2)),
        (by("gate", "one policy", 3), by("autonomy", "another policy", 3)),
    ] {
        open(&store, approved.clone()).await;
        decide(&store, &approved.id, ONCE, 2).await;
        open(&store, comes_back).await;
        assert_eq!(status(&store, &approved.id).await, Lapsed);
    }
    decide(&store, "policy", ONCE, 2).await;
    assert_eq!(admit(&store, request("only the permission is left", 2)).await, runs_by("policy"));
    assert_eq!(store.approvals.lapse_approval("new definition").await.unwrap().unwrap().status, Lapsed);
    assert_eq!(store.approvals.lapse_approval("new definition").await.unwrap(), None);
}

async fn widening_needs_a_widenable_approval(site: Site) {
    let store = site.open().await;
    open(&store, Approval { widenable: false, ..request("narrow", 1) }).await;
    assert_eq!(decide(&store, "narrow", Decision::Approve(Scope::Always), 2).await, []);
    assert_eq!((status(&store, "narrow").await, store.generation().await.unwrap()), (Pending, 0));

    open(&store, request("chat", 2)).await;
    open(&store, request("covered", 3)).await;
    open(&store, Approval { conversation: Some("other".into()), ..request("elsewhere", 4) }).await;
    let closed = decide(&store, "chat", Decision::Approve(Scope::Conversation), 2).await;
    assert_eq!(
        closed.iter().map(|it| (&*it.id, it.status)).collect::<Vec<_>>(),
        [("chat", Approved), ("covered", Released)]
    );
    let ends = store.approvals.wide_grants(2).await.unwrap()[0].expires_at;
    assert_eq!(admit(&store, at(ends - 1, request("in time", 5))).await, runs_by("chat"));
    open(&store, at(ends, request("too late", 5))).await;
    open(&store, Approval { tool: "rm".into(), ..request("another tool", 6) }).await;

    decide(&store, "elsewhere", Decision::Approve(Scope::Always), 2).await;
    assert_eq!(store.approvals.permission_grants().await.unwrap()[0].permission, Permission::Always);
    assert_eq!(store.generation().await.unwrap(), 1);
}

async fn a_rejection_stands_until_the_same_call_is_approved(site: Site) {
    let store = site.open().await;
    open(&store, request("a", 1)).await;
    let rejected = decide(&store, "a", Decision::Reject { reason: Some("Not today.".into()) }, 10).await.remove(0);
    assert_eq!((rejected.status, rejected.rejection_reason.as_deref()), (Rejected, Some("Not today.")));
    let store = site.reopen(store).await;
    for asks in [true, false] {
        let repeated = store.approvals.admit(Arrival { asks, ..arrival(at(600_010, request("b", 1))) }).await;
        assert_eq!(repeated.unwrap().0, Admission::Rejected(rejected.clone()));
    }
    open(&store, at(600_011, request("c", 1))).await;
    let standing = Rejection { agent: "coder".into(), tool: "write".into(), call_key: [1; 32], at: 10 };
    decide(&store, "c", ONCE, 600_012).await;
    assert_eq!(
        (store.approvals.rejections(None).await.unwrap(), store.generation().await.unwrap()),
        (vec![standing], 1)
    );
    assert_eq!(store.approvals.rejections(Some([2; 32])).await.unwrap(), []);
    assert_eq!(admit(&store, at(600_013, request("d", 1))).await, runs_by("c"));
    assert_eq!(store.approvals.rejections(None).await.unwrap(), []);
}

async fn an_approval_belongs_to_its_run_and_those_that_resume_it(site: Site) {
    let store = site.open().await;
    let of = |run: &str| Approval { run: Some(run.into()), ..request(run, 1) };
    for (run, parent) in [("root", None), ("asker", Some("root")), ("sibling", Some("root")), ("child", Some("asker"))]
    {
        store.turns.start_run(run, "coder", parent, 1).await.unwrap();
    }
    open(&store, of("asker")).await;
    decide(&store, "asker", ONCE, 2).await;
    for other in [of("sibling"), of("root"), request("no run", 1)] {
        open(&store, other).await;
    }
    assert_eq!(admit(&store, of("child")).await, runs_by("asker"));
}

async fn grants_end_with_a_permission_or_a_token(site: Site) {
    let store = site.open().await;
    let granted = async |id: &str, call| {
        open(&store, request(id, call)).await;
        decide(&store, id, Decision::Approve(Scope::Conversation), 2).await;
    };
    let left = async |id| (status(&store, id).await, store.approvals.wide_grants(2).await.unwrap().len());
    store.approvals.note_declared_tokens(&[("coder", [1; 32])]).await.unwrap();
    granted("token", 1).await;
    store.approvals.note_declared_tokens(&[("coder", [1; 32]), ("other", [2; 32])]).await.unwrap();
    assert_eq!(left("token").await, (Approved, 1));
    store.approvals.note_declared_tokens(&[("coder", [3; 32])]).await.unwrap();
    assert_eq!(left("token").await, (Lapsed, 0));

    granted("permission", 2).await;
    let (agent, server, tool) = ("coder".into(), "files".into(), "write".into());
    let ask = PermissionGrant { agent, server, tool, permission: Permission::Ask, granted_at: 3 };
    store.approvals.put_permission_grants(std::slice::from_ref(&ask)).await.unwrap();
    assert_eq!(left("permission").await, (Lapsed, 0));
    assert!(
        !store.approvals.withdraw_permission_grant(&PermissionGrant { granted_at: 2, ..ask.clone() }).await.unwrap()
    );
    assert!(store.approvals.withdraw_permission_grant(&ask).await.unwrap());
}

async fn lists_filter_and_page(site: Site) {
    let store = site.open().await;
    open(&store, Approval { run: Some("run".into()), ..request("a", 1) }).await;
    open(&store, Approval { agent: "other".into(), ..request("b", 2) }).await;
    open(&store, Approval { created_at: 0, ..request("c", 3) }).await;
    decide(&store, "c", REJECT, 2).await;
    let all = ApprovalFilter::default;
    for (filter, limit, expected) in [
        (all(), 9, "bac"),
        (all(), 1, "b"),
        (ApprovalFilter { before: Some("b".into()), ..all() }, 9, "ac"),
        (ApprovalFilter { status: Some(Pending), agent: Some("coder".into()), ..all() }, 9, "a"),
        (ApprovalFilter { run: Some("run".into()), ..all() }, 9, "a"),
    ] {
        let ids: String =
            store.approvals.approvals(&filter, limit).await.unwrap().into_iter().map(|it| it.id).collect();
        assert_eq!(ids, expected, "{filter:?}");
    }
}
