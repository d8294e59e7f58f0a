use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::world::{SECRET, World};

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "oldString": old, "newString": new})
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    let utf16: Vec<u8> = "\u{feff}é\r\ntwo".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["é\ntwo\n".as_bytes(), "é\ntwo".as_bytes(), "\u{feff}é\r\ntwo\r\n".as_bytes(), &utf16] {
        world.put("a.txt", saved);
        world.gives("read_file", json!({"path": "a.txt"}), "1\té\n2\ttwo\n").await;
        world.gives("grep", json!({"pattern": "^é$"}), "a.txt:1:é\n").await;
    }
}

#[tokio::test]
async fn reading_is_bounded_and_says_where_to_go_on() {
    let world = World::new();
    world.put("a", "a\nb\nc\n");
    let part = "2\tb\n[Truncated: more lines follow; go on with offset 3]\n";
    world.gives("read_file", json!({"path": "a", "offset": 2, "limit": 1}), part).await;
    world.gives("read_file", json!({"path": "a", "offset": 3, "limit": 1}), "3\tc\n").await;
    world.fails("read_file", json!({"path": "a", "offset": u64::MAX}), "the last line is 3").await;
    world.put("empty", "");
    world.gives("read_file", json!({"path": "empty"}), "[The file is empty]\n").await;
    world.put("wide", format!("{}\n", "€".repeat(20_000)).repeat(10));
    let text = world.call("read_file", json!({"path": "wide"})).await;
    assert!(text.contains("€… [line truncated]\n2\t€") && text.ends_with("offset 6]\n") && !text.contains('\u{fffd}'));
}

#[tokio::test]
async fn errors_name_their_cause() {
    let world = World::new();
    world.put("dir/image", b"\x89PNG\0");
    world.put("text", "aaa\nb\nb\n");
    world.link("loop", "loop");
    assert!(std::process::Command::new("mkfifo").arg(world.path("pipe")).status().unwrap().success());
    for (tool, arguments, cause) in [
        ("read_file", json!({"path": "dir/image"}), "binary"),
        ("read_file", json!({"path": "dir"}), "is a folder"),
        ("read_file", json!({"path": "pipe"}), "not a regular file"),
        ("read_file", json!({"path": "none"}), "none does not exist"),
        ("read_file", json!({"path": "loop"}), "loop of links"),
        ("read_file", json!({"path": "text", "limit": "9"}), "limit: invalid type"),
        ("read_file", json!({"file": "text"}), "expected one of `path`"),
        ("read_file", json!(null), "missing field `path`"),
        ("write_file", json!({"path": "dir", "content": ""}), "is a folder"),
        ("write_file", json!({"path": "new/", "content": ""}), "names a folder"),
        ("write_file", json!({"path": ".git/hooks/pre-commit", "content": ""}), "git's own files"),
        ("write_file", json!({"path": "dir/.GIT", "content": ""}), "git's own files"),
        ("edit_file", edit("text", "c", "d"), "not found"),
        ("edit_file", edit("text", "b", "d"), "lines 2 and 3"),
        ("edit_file", edit("text", "aa", "d"), "more than once"),
        ("edit_file", edit("text", "", "d"), "empty"),
        ("edit_file", edit("dir/image", "PNG", "d"), "binary"),
        ("grep", json!({"pattern": "("}), "invalid pattern"),
        ("grep", json!({"pattern": "PNG", "path": "dir/image"}), "binary"),
        ("glob", json!({"pattern": "["}), "invalid glob"),
    ] {
        world.fails(tool, arguments, cause).await;
    }
    assert_eq!(world.get("text"), "aaa\nb\nb\n");
}

#[tokio::test]
async fn an_edit_keeps_everything_else() {
    let world = World::new();
    world.put("run.sh", b"\xef\xbb\xbfone\r\ntwo\r\n\xe9\nend");
    world.link("link", world.path("run.sh"));
    fs::set_permissions(world.path("run.sh"), Permissions::from_mode(0o750)).unwrap();
    world.gives("edit_file", edit("link", "one\ntwo", "1\n2\n3"), "Replaced 1 occurrence in run.sh").await;
    assert_eq!(fs::read(world.path("run.sh")).unwrap(), b"\xef\xbb\xbf1\r\n2\r\n3\r\n\xe9\nend");
    assert_eq!(world.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(world.path("link").is_symlink());
    assert_eq!(world.path("").read_dir().unwrap().count(), 2);
    fs::set_permissions(world.path("run.sh"), Permissions::from_mode(0o444)).unwrap();
    world.fails("edit_file", edit("run.sh", "end", "x"), "read-only").await;
}

#[tokio::test]
async fn edits_sent_together_all_take_effect() {
    let world = World::new();
    let lines = |word| (0..20).map(|number| format!("<{word} {number}>")).collect::<Vec<_>>();
    let (old, new) = (lines("old"), lines("new"));
    let path = world.path("../second/deep/er/a").display().to_string();
    let created = world.call("write_file", json!({"path": path, "content": old.join("\n")})).await;
    assert_eq!(created, format!("Created {path} (169 bytes)"));
    futures_util::future::join_all(
        old.iter().zip(&new).map(|(old, new)| world.call("edit_file", edit(&path, old, new))),
    )
    .await;
    assert_eq!(world.get("../second/deep/er/a"), new.join("\n"));
}

#[tokio::test]
async fn no_path_or_link_leads_out_or_into_a_protected_place() {
    let world = World::new();
    world.put("vault/note", SECRET);
    world.put("../work-too/a", SECRET);
    world.link("up", "..");
    world.link("absolute", world.path("../outside"));
    world.link("file", "../outside/private.txt");
    world.link("dangling", "../outside/new");
    world.link("door", "vault");
    let absolute = world.path("../outside/private.txt").display().to_string();
    let outside = [
        "..",
        "../outside/private.txt",
        &absolute,
        "../work-too/a",
        "none/../../outside/private.txt",
        "up/outside/private.txt",
        "absolute",
        "absolute/new/a",
        "absolute/../outside/private.txt",
        "file",
        "dangling",
    ];
    let protected = ["vault", "vault/note", "vault/new", "door/note", "up/work/door/note", "new/vault/a"];
    for (paths, cause) in [(&outside[..], "outside the working folders"), (&protected[..], "protected place")] {
        for &path in paths {
            for (tool, arguments) in [
                ("read_file", json!({"path": path})),
                ("write_file", json!({"path": path, "content": "x"})),
                ("edit_file", edit(path, "fish", "x")),
                ("grep", json!({"path": path, "pattern": "."})),
                ("glob", json!({"path": path, "pattern": "*"})),
                ("git_status", json!({"path": path})),
                ("git_diff", json!({"path": path})),
                ("run_command", json!({"workingDir": path, "command": "ls"})),
            ] {
                world.fails(tool, arguments, cause).await;
            }
        }
    }
    world.gives("grep", json!({"pattern": "."}), "No matches.\n").await;
    world.gives("glob", json!({"pattern": "*"}), "No files match.\n").await;
    world.fails("glob", json!({"pattern": "../outside/*"}), "lies outside").await;
    assert_eq!(world.path("../outside").read_dir().unwrap().count(), 1);
    assert_eq!([world.get("../outside/private.txt"), world.get("vault/note")], [SECRET; 2]);
}

#[tokio::test]
async fn without_a_reaper_no_process_is_offered_or_started() {
    let mut world = World::new();
    world.workspace.reaper = None;
    let names: Vec<_> =
        mews_tools::files::definitions(false).iter().map(|tool| tool.string("name").unwrap().into_owned()).collect();
    assert_eq!(names, ["read_file", "write_file", "edit_file", "grep", "glob"]);
    world.fails("git_status", json!({}), "no processes").await;
    world.fails("run_command", json!({"command": "true"}), "no processes").await;
}

#[tokio::test]
async fn every_argument_in_a_schema_is_accepted() {
    let world = World::new();
    for tool in mews_tools::files::definitions(true) {
        let properties = tool.json().at(&["inputSchema", "properties"]).unwrap().members();
        let sample = |kind: &str| match kind {
            "\"string\"" => json!("none"),
            "\"integer\"" => json!(1),
            "\"boolean\"" => json!(true),
            _ => json!([]),
        };
        let arguments =
            properties.map(|(name, schema)| (name.into_owned(), sample(schema.get("type").unwrap().text())));
        let text = world.call(&tool.string("name").unwrap(), Value::Object(arguments.collect())).await;
        assert!(!text.contains("invalid arguments") && !text.contains("not a file tool"), "{text}");
    }
}
