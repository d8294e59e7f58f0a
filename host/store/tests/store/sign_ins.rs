use mews_store::*;

use crate::configuration::{agent, server};
use crate::site::{Site, race};

on_both_engines!(
    one_replica_refreshes_each_version,
    a_late_refresh_undoes_no_sign_in_or_out,
    a_state_is_taken_once_and_in_time,
    sign_ins_follow_their_server_and_go_with_their_agent,
);

async fn signed_in(store: &Store, agent: &str, content: &str) -> i64 {
    store.sign_ins.put_sign_in("crm", agent, &content.into()).await.unwrap();
    store.sign_ins.sign_in("crm", agent).await.unwrap().unwrap().version
}

async fn contents(store: &Store) -> Vec<String> {
    let rows = store.sign_ins.sign_ins().await.unwrap();
    rows.into_iter().map(|row| format!("{}/{}: {}", row.server, row.agent, row.content.0)).collect()
}

fn pending(state: &str, agent: &str, expires_at: i64) -> PendingSignIn {
    let (server, agent) = ("crm".into(), agent.into());
    PendingSignIn { state_hash: hash_token(state), server, agent, content: state.into(), expires_at }
}

fn need(agent: &str) -> SignInNeed {
    SignInNeed { server: "crm".into(), agent: agent.into(), content: "more".into() }
}

async fn one_replica_refreshes_each_version(site: Site) {
    let replicas = site.replicas(3).await;
    let store = &replicas[0];
    let version = signed_in(store, "", "first").await;
    let claims = race(&replicas, |store, _| async move { store.sign_ins.claim_refresh(version, 10, 20).await }).await;
    assert_eq!(claims.into_iter().filter(|won| *won).count(), 1);

    assert!(store.sign_ins.claim_refresh(version, 20, 30).await.unwrap(), "a claim runs out");
    store.sign_ins.release_refresh(version, 20).await.unwrap();
    assert!(!store.sign_ins.claim_refresh(version, 21, 31).await.unwrap(), "a late holder frees no later claim");
    store.sign_ins.release_refresh(version, 30).await.unwrap();
    assert!(store.sign_ins.claim_refresh(version, 21, 31).await.unwrap());

    assert!(store.sign_ins.finish_refresh(version, &"second".into()).await.unwrap());
    assert!(!store.sign_ins.claim_refresh(version, 99, 100).await.unwrap());
    let next = store.sign_ins.sign_in("crm", "").await.unwrap().unwrap();
    assert_eq!((next.content.0.as_str(), next.version), ("second", store.generation().await.unwrap()));
    assert!(store.sign_ins.claim_refresh(next.version, 22, 32).await.unwrap());
}

async fn a_late_refresh_undoes_no_sign_in_or_out(site: Site) {
    let store = site.open().await;
    let first = signed_in(&store, "", "first").await;
    store.sign_ins.put_sign_in_need(&need("")).await.unwrap();
    assert_eq!(store.sign_ins.sign_in_need("crm", "").await.unwrap(), Some(need("")));
    let second = signed_in(&store, "", "second").await;
    assert_eq!(store.sign_ins.sign_in_needs().await.unwrap(), []);
    assert!(!store.sign_ins.finish_refresh(first, &"late".into()).await.unwrap());

    assert_eq!(store.sign_ins.delete_sign_in("crm", "").await.unwrap().unwrap().content.0, "second");
    assert_eq!(store.sign_ins.delete_sign_in("crm", "").await.unwrap(), None);
    signed_in(&store, "", "third").await;
    assert!(!store.sign_ins.finish_refresh(second, &"late".into()).await.unwrap());
    assert_eq!(contents(&store).await, ["crm/: third"]);
}

async fn a_state_is_taken_once_and_in_time(site: Site) {
    let replicas = site.replicas(3).await;
    let store = &replicas[0];
    for state in ["prompt", "late"] {
        store.sign_ins.begin_sign_in(&pending(state, "", 10), 0).await.unwrap();
    }
    let take = |store: Store, _| async move { store.sign_ins.take_pending_sign_in(&hash_token("prompt"), 9).await };
    let taken: Vec<_> = race(&replicas, take).await.into_iter().flatten().collect();
    assert_eq!(taken, [pending("prompt", "", 10)]);
    assert_eq!(store.sign_ins.take_pending_sign_in(&hash_token("late"), 10).await.unwrap(), None);

    store.sign_ins.begin_sign_in(&pending("next", "", 20), 10).await.unwrap();
    assert_eq!(site.execute("SELECT 1 FROM pending_sign_ins").await, 1);
}

async fn sign_ins_follow_their_server_and_go_with_their_agent(site: Site) {
    let store = site.open().await;
    store.insert_server(&server("crm")).await.unwrap();
    for name in ["coder", "writer"] {
        store.insert_agent(&agent(name)).await.unwrap();
        signed_in(&store, name, "token").await;
        store.sign_ins.begin_sign_in(&pending(name, name, 10), 0).await.unwrap();
        store.sign_ins.put_sign_in_need(&need(name)).await.unwrap();
    }
    let rows = "SELECT 1 FROM sign_ins UNION ALL SELECT 1 FROM pending_sign_ins UNION ALL SELECT 1 FROM sign_in_needs";

    store.delete_agent("coder", 2, &Default::default()).await.unwrap();
    store.update_server(&ServerRecord { name: "sales".into(), ..server("crm") }, &Default::default()).await.unwrap();
    assert_eq!((contents(&store).await, site.execute(rows).await), (vec!["sales/writer: token".to_owned()], 3));
    store.delete_server("srv_crm", &Default::default()).await.unwrap();
    assert_eq!(site.execute(rows).await, 0);
}
