use proptest::prelude::*;

use super::*;

fn read(path: &str, bytes: &[u8]) -> Reading {
    let mut reading = Reading::default();
    reading.add_file(path, path, bytes);
    reading
}

/// Each note is `title|content`, and each skip `!reason`. Every way of saving the file gives the same.
#[track_caller]
fn check(path: &str, text: &str, expected: &[&str]) {
    let reading = read(path, text.as_bytes());
    let notes = reading.notes.iter().map(|note| format!("{}|{}", note.title, note.content));
    assert_eq!(
        notes.chain(reading.skipped.iter().map(|skip| format!("!{}", skip.reason))).collect::<Vec<_>>(),
        expected
    );
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(read(path, windows.as_bytes()), reading);
    assert_eq!(read(path, &windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), reading);
}

#[test]
fn only_what_names_one_note_is_its_origin() {
    let records = r#"[{"id": 1, "text": "a"}, {"id": 1, "text": "b"}, {"id": 2, "text": "c"}]"#;
    for (path, text, expected) in
        [("shop/CLAUDE.md", "a", &[true][..]), ("CLAUDE.md", "a", &[false]), ("a.json", records, &[true, false, true])]
    {
        let notes = read(path, text.as_bytes()).notes;
        assert_eq!(notes.iter().map(|note| note.origin.is_some()).collect::<Vec<_>>(), expected, "{path}");
    }
}

#[test]
fn markdown() {
    check("v/Été 1.2.MD", "# Heading\n[[Link|alias]] #tag\n", &["Été 1.2|# Heading\n[[Link|alias]] #tag"]);
    check(
        "v/a.md",
        "---\ntags:\n  - x\ntitle: \"A: b\"\n---\nText\n\n---\nMore",
        &["A: b|Text\n\n---\nMore\n\ntags:\n  - x\ntitle: \"A: b\""],
    );
    check("v/a.md", "---\ntitle: 2024\n---", &["2024|title: 2024"]);
    check("v/a.md", "---\ntitle:\n---\nText", &["a|Text\n\ntitle:"]);
    check("v/a.md", "---\n---\nText", &["a|Text"]);
    check("v/a.md", "---\nA rule, never closed", &["a|---\nA rule, never closed"]);
    check("v/a.md", "{not JSON}", &["a|{not JSON}"]);
    check("v/Untitled.md", "\n", &["!empty"]);
    check(
        "r/ts.mdc",
        "---\ndescription: \nglobs: *.ts\n---\nBe strict",
        &["ts|Be strict\n\ndescription: \nglobs: *.ts"],
    );
    check(
        "m/x.md",
        "---\nname: no-mocks\ndescription: Why\n---\nText",
        &["no-mocks|Text\n\nname: no-mocks\ndescription: Why"],
    );
    check("p/CLAUDE.md", "# Shop\nUse pnpm", &["Shop|# Shop\nUse pnpm"]);
    check("p/.cursorrules", "Use tabs", &[".cursorrules|Use tabs"]);
    assert_eq!(read("v/a.md", b"caf\xe9").skipped.len(), 1);
}

#[test]
fn graphs() {
    let lines = r#"{"type":"entity","name":"Shop","entityType":"service","observations":["Runs on port 80"]}
{"type":"relation","from":"Shop","to":"Db","relationType":"reads"}"#;
    let expected =
        ["Shop|Type: service\n- Runs on port 80\n\nRelations:\n- Shop reads Db", "Db|Relations:\n- Shop reads Db"];
    for path in ["memory.jsonl", "memory.json", "graph"] {
        check(path, lines, &expected);
    }
    let (entity, relation) = lines.split_once('\n').unwrap();
    check("read_graph.json", &format!("{{\n\"entities\": [{entity}],\n\"relations\": [{relation}]}}"), &expected);
}

#[test]
fn records() {
    let scroll = r#"{"result":{"points":[{"id":7,"payload":{"document":"Text","metadata":{"title":"T","n":1.10}},"vector":{"v":[0.1]}},
        {"id":8,"payload":null}],"next_page_offset":null},"status":"ok","time":0.001}"#;
    check("q.json", scroll, &["T|Text\n\nn: 1.10", "!record 2 holds no text"]);
    check("c.jsonl", "# my notes\n{\"text\":\"One\"}", &["One|One", "!line 1: not valid JSON at column 1"]);
    check(
        "r.jsonl",
        "{\"Text\":\"One\\ntwo\"}\n\n{\"text\":\n{\"city\":\"Pécs\"}",
        &["One|One\ntwo", "city: Pécs|city: Pécs", "!line 3: not valid JSON at column 8"],
    );
    check(
        "r.json",
        r#"["a\u0000", {"title":"T"}, {"content":"c","items":[1]}]"#,
        &["a\u{fffd}|a\u{fffd}", "T|T", "c|c\n\nitems: [1]"],
    );
    check(
        "r.json",
        "[\n{\"text\":",
        &["!not valid JSON, so the rest is not read: EOF while parsing a value at line 2 column 8"],
    );
    assert_eq!(read("r.json", ("[".repeat(100_000) + &"]".repeat(100_000)).as_bytes()).skipped.len(), 1);
}

#[test]
fn long_texts_are_divided_and_nothing_is_lost() {
    let text = "Some wörds in a paragraph.\n\n".repeat(20_000);
    let notes = read("big.md", text.as_bytes()).notes;
    assert_eq!(notes.iter().map(|note| &note.title).collect::<Vec<_>>(), ["big", "big (part 2)", "big (part 3)"]);
    assert!(notes.iter().all(|note| note.content.len() <= MAX_CONTENT_BYTES));
    assert_eq!(notes.iter().map(|note| format!("{}\n\n", note.content)).collect::<String>(), text);
    assert_eq!(one_line("card 4111 1111 1111 1111 and more", 22), "card…");
}

#[test]
fn places() {
    let taken = "memory.jsonl v/a.md v/b/c.Markdown .notes/a.md p/.cursorrules p/.cursor/rules/a/b.mdc .claude/CLAUDE.md \
        .claude/projects/-p/memory/MEMORY.md p/.claude/rules/a.md .codex/AGENTS.md .codex/memories/rollout_summaries/a.md \
        .gemini/GEMINI.md .gemini/tmp/p/memory/MEMORY.md";
    let left = "v/.obsidian/a.md v/.trash/a.md v/._a.md v/a.png v/a.json p/node_modules/a/README.md .claude/settings.json \
        .claude/plugins/a/CLAUDE.md .claude/projects/-p/a.md .claude/commands/a.md .codex/skills/a/SKILL.md \
        .cursor/extensions/a/README.md .gemini/tmp/p/a.md";
    for path in taken.split(' ') {
        assert!(holds_notes(path) && path.match_indices('/').all(|(end, _)| may_hold_notes(&path[..end])), "{path}");
    }
    left.split(' ').for_each(|path| assert!(!holds_notes(path), "{path}"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_export_reads_back(notes in prop::collection::vec(("[a-z#]{1,5}", "(\\\\|<!-- mews-note |\n|# |é| -->){0,8}x", prop::option::of("(-->|\"|\n|p){1,3}")), 1..4)) {
        let note = |(title, content, project_id): (String, String, _)| {
            NewNote { title, content: content.trim().into(), project_id, source: Some("s".into()), ..NewNote::default() }
        };
        let notes: Vec<_> = notes.into_iter().map(note).collect();
        let document: String = notes.iter().cloned().map(to_markdown).collect();
        prop_assert_eq!(read("memory.md", document.as_bytes()), Reading { notes, skipped: Vec::new() });
    }
}
