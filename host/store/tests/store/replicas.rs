use std::time::Duration;

use mews_store::*;
use tokio::time::timeout;

use crate::{postgres::Postgres, runs::turn, site::Site};

on_both_engines!(
    replicas_are_listed_while_they_live,
    only_postgres_has_a_feed,
    edits_take_turns,
    compiled_code_is_handed_over_only_for_its_own_component
);

const PATIENCE: Duration = Duration::from_secs(120);

fn replica(id: i64, token: u8) -> Replica {
    let (url, version) = (format!("http://{id}"), "1".into());
    Replica { id, url, version, admin_tag: [token; 32], started_at: 1, seen_at: 10 }
}

async fn replicas_are_listed_while_they_live(site: Site) {
    let store = site.open().await;
    let ids = async || store.replicas.replicas().await.unwrap().iter().map(|replica| replica.id).collect::<Vec<_>>();
    for id in [2, 1] {
        store.replicas.join_replicas(&replica(id, 0), 0).await.unwrap();
    }
    let refused = store.replicas.join_replicas(&replica(3, 1), 9).await;
    assert!(matches!(refused, Err(Error::OtherAdminToken(_))), "{refused:?}");
    store.replicas.join_replicas(&Replica { id: 4, ..replica(2, 1) }, 10).await.unwrap();
    assert_eq!(ids().await, [1, 4]);

    store.replicas.renew_replica(&Replica { seen_at: 11, ..replica(4, 1) }).await.unwrap();
    store.replicas.give_up_replicas(10).await.unwrap();
    assert_eq!(ids().await, [4]);
    store.replicas.renew_replica(&replica(1, 0)).await.unwrap();
    store.replicas.leave_replicas(4).await.unwrap();
    assert_eq!(store.replicas.replicas().await.unwrap(), [replica(1, 0)]);
}

async fn only_postgres_has_a_feed(site: Site) {
    let store = site.open().await;
    let notice = |n: i64| Notice { origin: 7, kind: "change".into(), data: n.to_string() };
    let mut feed = store.replicas.feed();
    assert_eq!(feed.is_some(), site.url.is_some());
    let mut generation = 0;
    if let Some(feed) = &mut feed {
        generation = feed.read().await.unwrap().generation;
        store.set_setting("a", "b").await.unwrap();
        timeout(PATIENCE, feed.hinted()).await.unwrap();
    }
    for id in ["ended", "open"] {
        store.turns.insert_turn(&turn(id, None)).await.unwrap();
    }
    store.replicas.publish(&[notice(1), notice(2)]).await.unwrap();
    store.turns.end_turn("ended", TurnOutcome::Completed, 5).await.unwrap();
    assert_eq!(store.turns.open_turns().await.unwrap(), ["open"]);
    let Some(mut feed) = feed else { return assert_eq!(site.execute("SELECT * FROM notices").await, 0) };

    let (news, ended) =
        (feed.read().await.unwrap(), Notice { origin: 0, kind: Notice::TURNS_ENDED.into(), data: "ended".into() });
    assert_eq!(
        (news.generation, news.missed, news.notices),
        (generation + 1, false, vec![notice(1), notice(2), ended])
    );
    store.replicas.publish(&(0..=KEPT_NOTICES).map(notice).collect::<Vec<_>>()).await.unwrap();
    store.replicas.publish(&[notice(0)]).await.unwrap();
    assert!(feed.read().await.unwrap().missed);
    assert!(!feed.read().await.unwrap().missed);
}

async fn edits_take_turns(site: Site) {
    let replicas = site.replicas(2).await;
    let first = replicas[0].replicas.lock_edits().await.unwrap();
    // The holder can write, on either engine.
    replicas[0].set_setting("a", "b").await.unwrap();
    let other = replicas[1].clone();
    let second = tokio::spawn(async move { other.replicas.lock_edits().await.map(drop) });
    let waiters = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    while site.url.is_some() && site.execute(waiters).await == 0 {
        assert!(!second.is_finished());
    }
    drop(first);
    timeout(PATIENCE, second).await.unwrap().unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_copy_has_every_table_and_row_and_a_failed_one_leaves_nothing() {
    let (site, postgres) = (Site::sqlite(), Postgres::shared());
    let (store, url) = (site.open().await, postgres.database());
    store.close().await;
    drop(store);
    let rows = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
        INSERT INTO calls SELECT i, i, 0, 0, x'00ff' FROM n; DELETE FROM calls WHERE id = 20000";
    site.execute(rows).await;
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY tablename COLLATE \"C\"";
    let copy = async || copy_to_postgres(&DataFolder::open(&site.path()).unwrap(), &url).await;

    site.execute("CREATE TABLE foreign_to_mews (a TEXT)").await;
    assert!(copy().await.unwrap_err().to_string().contains("foreign_to_mews"));
    assert_eq!(postgres.sql(&url, tables), [""; 0]);
    site.execute("DROP TABLE foreign_to_mews").await;

    let mut copied = copy().await.unwrap();
    copied.sort();
    assert_eq!(postgres.sql(&url, tables), copied.iter().map(|(table, _)| &**table).collect::<Vec<_>>());
    for (table, rows) in copied {
        assert_eq!(site.execute(&format!("SELECT 1 FROM {table}")).await as u64, rows, "{table}");
    }
    assert_eq!(postgres.sql(&url, "SELECT COUNT(*) FROM calls WHERE arguments = '\\x00ff' AND at = id"), ["19999"]);
    assert_eq!(postgres.sql(&url, "SELECT nextval('calls_id_seq')"), ["20001"]);
    assert!(matches!(copy().await, Err(Error::TargetNotEmpty(_))));
}

async fn compiled_code_is_handed_over_only_for_its_own_component(site: Site) {
    let store = site.open().await;
    for n in 0..5 {
        store.plugins.put_compiled(&[n; 32], vec![n, 0]).await.unwrap();
    }
    assert_eq!(store.plugins.compiled(&[0; 32]).await.unwrap(), None);
    assert_eq!(store.plugins.compiled(&[1; 32]).await.unwrap(), Some(vec![1, 0]));
    site.execute("UPDATE compiled SET code = (SELECT code FROM compiled WHERE id = 5)").await;
    assert_eq!(store.plugins.compiled(&[1; 32]).await.unwrap(), None);
}
