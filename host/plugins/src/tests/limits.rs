use std::time::Duration;

use super::*;

async fn unruly(isolate: bool) -> Plugin {
    plugin(
        POLICY,
        PluginOptions { isolate, ..options(Mode::Enforce, obeys(&["trap", "spin", "eat", "grow", "count"])) },
    )
    .await
}

/// The refusal's message, or nothing.
async fn says(policy: &Plugin, word: &str) -> String {
    policy.judge_call(&call(word)).await.refusal().map(|refusal| refusal.reason.message.clone()).unwrap_or_default()
}

#[tokio::test]
async fn an_instance_that_faults_or_grows_costs_one_call_and_is_replaced() {
    let policy = unruly(false).await;
    assert_eq!(says(&policy, "count").await, "1");
    for (word, cause) in [("trap", "crashed"), ("eat", "more memory"), ("grow", ""), ("spin", "deadline")] {
        assert_eq!(says(&policy, "count").await, "2", "a healthy instance is kept");
        let message = says(&policy, word).await;
        assert!(message.contains(cause) && message.is_empty() == cause.is_empty(), "{word}: {message}");
        assert_eq!(says(&policy, "count").await, "1", "after {word}");
    }
}

#[tokio::test]
async fn isolate_gives_each_call_a_fresh_instance() {
    let policy = unruly(true).await;
    assert_eq!([says(&policy, "count").await, says(&policy, "count").await], ["1", "1"]);
}

#[tokio::test]
async fn limits_grow_with_the_input() {
    // The copy of the input alone is past the cap of a small call.
    assert_eq!(says(&unruly(false).await, &format!("count{}", "-".repeat(70 << 20))).await, "1");
}

#[tokio::test]
async fn a_spinning_guest_leaves_the_only_worker_to_other_calls() {
    let policy = unruly(false).await;
    // The second time it is a suspect.
    for _ in 0..2 {
        let others = async {
            for _ in 0..3 {
                assert_eq!(says(&policy, "hello").await, "");
            }
        };
        // The large input buys it a deadline of seconds.
        let long_spin = format!("spin{}", "-".repeat(8 << 20));
        tokio::select! {
            biased;
            _ = says(&policy, &long_spin) => panic!("the other calls waited for the spinning one"),
            () = others => {}
        }
        assert!(says(&policy, "spin").await.contains("deadline"));
    }
}

#[tokio::test]
async fn the_ticker_sleeps_when_no_guest_runs_and_wakes_for_the_next() {
    let policy = unruly(false).await;
    for _ in 0..2 {
        let asleep = async {
            while !policy.component().scheduler.is_asleep() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), asleep).await.unwrap();
        assert!(says(&policy, "spin").await.contains("deadline"));
    }
}

#[tokio::test]
async fn compiled_code_is_reused_and_replaced_when_damaged() {
    let cache = TempDir::new().unwrap();
    let file = cache.path().join(format!("{}.cwasm", Digest::of(&bytes(MASK))));
    let load = || async {
        Engine::new(Some(cache.path().into())).unwrap().load(bytes(MASK)).await.unwrap();
        let metadata = file.metadata().unwrap();
        (metadata.len(), metadata.modified().unwrap())
    };
    std::fs::write(&file, "junk").unwrap();
    let written = load().await;
    assert!(written.0 > 10_000);
    assert_eq!(load().await, written);
}
