use std::os::unix::fs::symlink;

use super::*;
use crate::Mode::{Enforce, Monitor, Off};

#[tokio::test]
async fn a_component_describes_itself() {
    let component = component(POLICY).await;
    let manifest = component.manifest();
    assert_eq!((&*manifest.name, manifest.world), ("test-policy", World::Policy));
    assert_eq!(manifest.hooks, [Hook::CallPolicy, Hook::ServerPolicy, Hook::ToolPolicy]);
    assert_eq!(manifest.settings_schema["properties"]["rules"]["type"], "array");
    assert_eq!(component.digest(), Digest::of(&bytes(POLICY)));
}

#[tokio::test]
async fn the_strictest_enforced_verdict_wins() {
    let asks_instead = json!({ "rules": [{ "when": "ask", "then": "ask" }, { "when": "deny", "then": "ask" }] });
    let denies_all = json!({ "rules": [{ "when": "", "then": "deny" }] });
    let set = set(&[
        ("dormant", POLICY, Off, denies_all),
        ("gate", POLICY, Enforce, asks_instead),
        ("strict", POLICY, Enforce, obeys(&["ask", "deny", "trap"])),
        ("trial", POLICY, Monitor, obeys(&["deny", "eat"])),
    ])
    .await;
    for (word, verdict, monitored) in [
        ("hello", "allow", &[][..]),
        ("ask", "ask gate test_refusal", &[]),
        ("deny", "deny strict test_refusal", &["deny trial test_refusal"]),
        ("trap", "deny strict plugin_failed", &[]),
        ("eat", "allow", &["deny trial plugin_failed"]),
    ] {
        let judgement = set.judge_call(&call(word)).await;
        assert_eq!(summary(&judgement.verdict), verdict);
        assert_eq!(judgement.monitored.iter().map(summary).collect::<Vec<_>>(), monitored);
    }
    let stats = set.slot("strict").unwrap().plugin.as_ref().unwrap().stats();
    assert_eq!((stats.calls, stats.allowed, stats.asked, stats.denied, stats.faults), (5, 2, 1, 1, 1));
    assert!(0 < stats.slowest_nanos && stats.slowest_nanos < stats.total_nanos);
}

#[tokio::test]
async fn nothing_runs_without_an_enforced_gate() {
    for (name, file, mode) in
        [("other", POLICY, Enforce), ("gate", POLICY, Monitor), ("gate", POLICY, Off), ("gate", MASK, Enforce)]
    {
        let set = set(&[(name, file, mode, json!({}))]).await;
        assert_eq!(summary(&set.judge_call(&call("hello")).await.verdict), "deny gate gate_missing");
    }
    assert_eq!(summary(&PluginSet::default().judge_call(&call("hello")).await.verdict), "deny gate gate_missing");
}

#[tokio::test]
async fn servers_and_tools_are_judged() {
    let settings =
        json!({ "servers": [{ "when": "bad", "then": "deny" }], "tools": [{ "when": "bad", "then": "trap" }] });
    let set = set(&[("rules", POLICY, Enforce, settings)]).await;
    for (word, admitted, screened) in
        [("fine", "allow", "allow"), ("bad", "deny rules test_refusal", "deny rules plugin_failed")]
    {
        let server = Arc::new(ServerFacts { name: word.into(), ..ServerFacts::default() });
        let tool =
            Arc::new(ToolFacts { definition: json!({ "name": word }).to_string().into(), ..ToolFacts::default() });
        assert_eq!(summary(&set.admit_server(&server).await.verdict), admitted);
        assert_eq!(summary(&set.screen_tool(&tool, &server).await.verdict), screened);
    }
}

#[tokio::test]
async fn refusals_are_translated_and_bounded() {
    let verdict = plugin(POLICY, options(Enforce, obeys(&["deny"]))).await.judge_call(&call("deny")).await;
    let reason = &verdict.refusal().unwrap().reason;
    assert_eq!(reason.params, [("word".into(), "deny".into())]);
    assert_eq!(reason.message_in("FR-ca"), "Refusé à cause de deny.");
    assert_eq!(reason.message_in("de"), "Refused because of deny.");

    let echoes = plugin(POLICY, options(Enforce, obeys(&["echo"]))).await;
    let verdict = echoes.judge_call(&call(&format!("echo{}", "é".repeat(10_000)))).await;
    assert!((2000..2100).contains(&verdict.refusal().unwrap().reason.message.len()));
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let options = options(Enforce, json!({ "rulez": [] }));
    let error = Plugin::new("tested", component(POLICY).await, &options, Arc::default()).await.err().unwrap();
    assert!(matches!(&error, LoadError::Settings(reason) if reason.message.contains("`rulez`")), "{error}");
}

#[tokio::test]
async fn every_fact_reaches_the_policy() {
    let some = |text: &str| Some(text.to_owned());
    let places = Places {
        home: some("/h"),
        data_folder: "/d".into(),
        foreign_memory_paths: vec!["/f".into()],
        allowed_paths: vec!["/a".into()],
        memory_store_packages: vec!["m".into()],
    };
    let call = CallFacts {
        caller: Arc::new(CallerFacts {
            agent: "ag".into(),
            attended: true,
            conversation: some("c"),
            project: some("p"),
            folders: vec!["/w".into()],
        }),
        tool: Arc::new(ToolFacts {
            id: "mcp_s_echo".into(),
            name: "echo".into(),
            definition: r#"{"annotations":{"a":1}}"#.into(),
        }),
        server: Arc::new(ServerFacts {
            name: "s".into(),
            transport: "stdio".into(),
            command: some("run"),
            args: vec!["-x".into()],
            env: vec![("K".into(), "v".into())],
            cwd: some("/."),
            url: some("u"),
            granted_folders: vec!["/g".into()],
            catalog_memory_store: true,
        }),
        arguments: Bytes::new(),
        time_ms: 42,
    };
    let options = options(Enforce, obeys(&["echo"]));
    let policy = Plugin::new("tested", component(POLICY).await, &options, Arc::new(places.clone())).await.unwrap();
    let expected = [
        r#"("ag", "{}", true, Some("c"), Some("p"), ["/w"])"#,
        r#"("mcp_s_echo", "echo", "{\"annotations\":{\"a\":1}}", "{\"a\":1}")"#,
        r#"("s", "stdio", Some("run"), ["-x"], [("K", "v")], Some("u"))"#,
        r#"(["/g"], true, Some("/"), true)"#,
        &format!("(42, 42, {places:?})"),
    ];
    assert_eq!(policy.judge_call(&Arc::new(call)).await.refusal().unwrap().reason.message, expected.join("\n"));
}

#[test]
fn real_paths_follow_links_as_the_kernel_does() {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    std::fs::create_dir_all(root.join("a/b")).unwrap();
    for (link, target) in [("deep", "a/b"), ("dangling", "a/new"), ("loop", "loop")] {
        symlink(target, root.join(link)).unwrap();
    }
    let under = |path: &str| format!("{}/{path}", root.display());
    for (path, real) in
        [("deep/new/file", "a/b/new/file"), ("deep/../x", "a/x"), ("dangling", "a/new"), ("none/../deep/.", "a/b")]
    {
        assert_eq!(real_path(&under(path)), Some(under(real)));
    }
    assert_eq!((real_path(&under("loop")), real_path("relative")), (None, None));
}
