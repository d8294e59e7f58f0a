use mews_store::*;

use crate::site::{Site, race};

on_both_engines!(
    a_cap_holds_across_replicas_for_a_day,
    one_replica_claims_a_job_until_it_ends,
    jobs_are_filtered_and_pruned
);

const DAY: i64 = 86_400_000;

fn job(id: impl ToString, at: i64) -> MediaJob {
    MediaJob {
        id: id.to_string(),
        agent: Some("coder".into()),
        project: None,
        provider: "fal".into(),
        kind: "image".into(),
        model: None,
        prompt: Some("a cat".into()),
        handle: None,
        status: JobStatus::Queued,
        urls: "[]".into(),
        error: None,
        counted: 2,
        created_at: at,
        updated_at: at,
        check_at: Some(at + 10),
    }
}

async fn a_cap_holds_across_replicas_for_a_day(site: Site) {
    let replicas = site.replicas(3).await;
    let added =
        race(&replicas, |store, n| async move { store.media.add_media_job(&job(n, DAY - 1), Some(7)).await }).await;
    assert_eq!(added.iter().filter(|added| added.is_ok()).count(), 3);
    assert!(added.iter().all(|added| matches!(added, Ok(()) | Err(6))));

    let store = &replicas[0];
    let elsewhere = MediaJob { provider: "heygen".into(), ..job("elsewhere", DAY - 1) };
    assert_eq!(store.media.add_media_job(&elsewhere, Some(2)).await.unwrap(), Ok(()));
    assert_eq!(store.media.media_used("fal", DAY - 1).await.unwrap(), 6);
    assert_eq!(store.media.add_media_job(&job("tomorrow", DAY), Some(2)).await.unwrap(), Ok(()));
    assert_eq!(store.media.media_used("fal", DAY).await.unwrap(), 2);
}

async fn one_replica_claims_a_job_until_it_ends(site: Site) {
    let replicas = site.replicas(3).await;
    let store = &replicas[0];
    store.media.add_media_job(&job("a", 0), None).await.unwrap().unwrap();
    assert_eq!(store.media.claim_media_jobs(9, 8, |_| 20).await.unwrap(), []);
    let claimed = race(&replicas, |store, _| async move { store.media.claim_media_jobs(10, 8, |_| 20).await }).await;
    assert_eq!(claimed.concat(), [MediaJob { check_at: Some(20), ..job("a", 0) }]);

    let ended = MediaJob { status: JobStatus::Completed, handle: Some("h".into()), check_at: None, ..job("a", 0) };
    assert!(store.media.update_media_job(&ended).await.unwrap());
    assert!(!store.media.update_media_job(&job("a", 0)).await.unwrap());
    assert_eq!(store.media.claim_media_jobs(DAY, 8, |_| 0).await.unwrap(), []);
    assert_eq!(store.media.media_jobs(&JobFilter::default(), 8).await.unwrap(), [ended]);
}

async fn jobs_are_filtered_and_pruned(site: Site) {
    let store = site.open().await;
    for job in [
        MediaJob { status: JobStatus::Failed, check_at: None, ..job("a", 1) },
        MediaJob { project: Some("shop".into()), ..job("b", 2) },
        MediaJob { agent: Some("writer".into()), provider: "heygen".into(), check_at: None, ..job("c", 2 * DAY) },
    ] {
        store.media.add_media_job(&job, None).await.unwrap().unwrap();
    }
    let ids = async |filter| -> String {
        store.media.media_jobs(&filter, 8).await.unwrap().into_iter().map(|job| job.id).collect()
    };
    let (all, text) = (JobFilter::default, |text: &str| Some(text.to_owned()));
    for (filter, expected) in [
        (all(), "cba"),
        (JobFilter { id: text("b"), ..all() }, "b"),
        (JobFilter { agent: text("coder"), project: text(""), ..all() }, "a"),
        (JobFilter { project: text("shop"), ..all() }, "b"),
        (JobFilter { provider: text("heygen"), ..all() }, "c"),
        (JobFilter { status: Some(JobStatus::Failed), ..all() }, "a"),
        (JobFilter { before: text("c"), ..all() }, "ba"),
    ] {
        assert_eq!(ids(filter).await, expected);
    }
    // One that is open stays, and so does one that may still count against a cap.
    store.audit.prune(Retention { max_age_ms: 1, ..Retention::default() }, 2 * DAY + 5).await.unwrap();
    assert_eq!(ids(all()).await, "cb");
}
