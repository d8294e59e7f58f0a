use std::sync::Arc;

use serde_json::json;

use crate::world::{SECRET, World};

#[tokio::test]
async fn ignore_files_count_from_the_top_of_the_folder() {
    let world = World::new();
    world.put("../.gitignore", "*\n");
    world.put("../outside/rules", "*\n");
    world.link(".ignore", "../outside/rules");
    world.put(".gitignore", "\u{feff}*.log\r\n# note\r\n/build/\r\n");
    world.put(".git/info/exclude", "mine\n");
    world.put("src/.ignore", "!keep.log\n");
    for path in [
        "a.rs",
        "a.log",
        "mine",
        "build/a.rs",
        "src/build/b.rs",
        "src/b.log",
        "src/keep.log",
        ".hidden/c.rs",
        "nested/.git/x",
        "nested/own.log",
    ] {
        world.put(path, "hit\n");
    }
    for (tool, arguments, expected) in [
        ("grep", json!({"pattern": "hit", "filesOnly": true}), "a.rs\nnested/own.log\nsrc/build/b.rs\nsrc/keep.log\n"),
        ("grep", json!({"pattern": "hit", "path": "src", "glob": "*.log"}), "src/keep.log:1:hit\n"),
        ("grep", json!({"pattern": "hit", "path": "build"}), "build/a.rs:1:hit\n"),
        ("grep", json!({"pattern": "HIT", "path": ".hidden", "ignoreCase": true}), ".hidden/c.rs:1:hit\n"),
        ("grep", json!({"pattern": "h.t", "literal": true}), "No matches.\n"),
        ("glob", json!({"pattern": "*.rs"}), ".hidden/c.rs\na.rs\nsrc/build/b.rs\n"),
        ("glob", json!({"pattern": "./*.rs"}), "a.rs\n"),
        ("glob", json!({"pattern": world.path("src/*.log")}), "src/keep.log\n"),
        ("glob", json!({"pattern": "src/**/*.{rs,log}"}), "src/build/b.rs\nsrc/keep.log\n"),
    ] {
        world.gives(tool, arguments, expected).await;
    }
}

#[tokio::test]
async fn results_say_when_they_are_truncated() {
    let world = World::new();
    world.put("a", "x\nhit\ny\nz\nhit\n");
    world.put("b\nc", "x\n");
    world
        .gives("grep", json!({"pattern": "hit", "limit": 2, "context": 1}), "a-1-x\na:2:hit\na-3-y\na-4-z\na:5:hit\n")
        .await;
    assert!(world.call("grep", json!({"pattern": "hit", "limit": 1})).await.starts_with("a:2:hit\n[Truncated"));
    world.gives("glob", json!({"pattern": "*", "limit": 2}), "a\n\"b\\nc\"\n").await;
    assert!(world.call("glob", json!({"pattern": "*", "limit": 1})).await.starts_with("a\n[Truncated"));
    (0..20).for_each(|file| world.put(&format!("{file}/wide"), format!("{}\n", "w".repeat(900)).repeat(50)));
    let text = world.call("grep", json!({"pattern": "w", "limit": 1_000_000})).await;
    assert!((59_000..60_200).contains(&text.len()) && text.contains("w… [line truncated]\n[Truncated"));
}

#[tokio::test]
async fn the_policies_are_asked_about_folders_and_reported_files() {
    let world = World::new();
    world.put("vault/deep/note", SECRET);
    world.put("src/vault", SECRET);
    world.put("src/fish", "fish\n");
    (0..100).for_each(|file| world.put(&format!("src/{file}"), "other\n"));
    world.gives("grep", json!({"pattern": "fish"}), "src/fish:1:fish\n").await;
    let mut asked = world.questions.lock().clone();
    asked.sort();
    assert_eq!(asked, ["", "src", "src/fish", "src/vault", "vault"].map(|path| world.path(path)));
    world.gives("glob", json!({"pattern": "[a-z]*"}), "src/fish\n").await;
}

#[tokio::test]
async fn a_dropped_call_stops_walking() {
    let mut world = World::new();
    (0..200).for_each(|folder| world.put(&format!("{folder}/a"), ""));
    let (ask, mut questions) = tokio::sync::mpsc::unbounded_channel();
    world.workspace.refuses = Arc::new(move |_| {
        let (answer, answered) = tokio::sync::oneshot::channel::<()>();
        ask.send(answer).unwrap();
        Box::pin(async { answered.await.is_ok() })
    });
    let call = tokio::spawn(async move { world.call("grep", json!({"pattern": "a"})).await });
    drop(questions.recv().await);
    let first_folder = questions.recv().await;
    call.abort();
    assert!(call.await.is_err());
    drop(first_folder);
    let mut later = 0;
    while questions.recv().await.is_some() {
        later += 1;
    }
    assert!(later < 8, "{later}");
}
