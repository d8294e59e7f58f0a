use std::os::unix::fs::symlink;

use super::terminal::Terminal;
use super::*;
use crate::harness::{assert_like, third_party};

async fn notes(mews: &Mews, query: &str) -> Value {
    mews.operator().get(&format!("/api/v1/memory?{query}")).await.expect(200)["notes"].take()
}

/// The path, time of change and bytes of everything under a path.
fn state(path: &std::path::Path) -> String {
    let own =
        format!("{path:?} {:?} {:?}", path.symlink_metadata().unwrap().modified().unwrap(), std::fs::read(path).ok());
    let inside = std::fs::read_dir(path).into_iter().flatten().filter(|_| !path.is_symlink());
    inside.fold(own, |all, entry| all + &state(&entry.unwrap().path()))
}

/// Previews, imports on a terminal with a bar, imports again as no change, and gives the notes before it rolls back.
async fn round_trip(mews: &Mews, source: &str, count: usize) -> Value {
    let (before, import) = (state(source.as_ref()), format!("memory import {source}"));
    prints(mews, &format!("{import} --dry-run"), &format!("{count} new, 0 changed, 0 already there")).await;
    fails(mews, &import, "pass --yes").await;
    assert_eq!(notes(mews, "").await, json!([]));

    let mut command = command(mews, &import);
    command.env("TERM", "xterm");
    let mut terminal = Terminal::open(command);
    terminal.shows(&format!("Import {count} notes? [y/N]")).await;
    terminal.types("y\n");
    terminal.shows(&format!("Importing [{}] {count}/{count}", "=".repeat(30))).await;
    terminal.shows(&format!("Added {count} notes")).await;
    assert_eq!(terminal.exit_code().await, Some(0));

    let imported = notes(mews, "").await;
    prints(mews, &import, "No change.").await;
    assert_eq!(notes(mews, "").await, imported);
    prints(mews, "memory rollback --yes", &format!("removed {count} notes")).await;
    assert_eq!(notes(mews, "").await, json!([]));
    assert_eq!(state(source.as_ref()), before);
    imported
}

#[tokio::test]
async fn an_obsidian_vault_is_imported_once_and_rolled_back() {
    let mews = Mews::start(json!({})).await;
    for (path, text) in [
        (".obsidian/app.json", "{}"),
        (".obsidian/plugins/dataview/README.md", "Not a note"),
        (".trash/Old.md", "Deleted"),
        ("Board.canvas", r#"{"nodes":[],"edges":[]}"#),
        ("Daily/2026-03-01.md", "\u{feff}- [ ] Call about [[Été à Pécs|the trip]]\r\n![[photo.png]] ^a1b2c3\r\n"),
        ("Untitled.md", ""),
        ("photo.png", "\0PNG"),
        (
            "Été à Pécs.md",
            "---\ntags:\n  - travel/hungary\naliases:\n  - Summer trip\nup: \"[[Home]]\"\n---\n> [!tip] Trains\n> Book early",
        ),
    ] {
        mews.write(&format!("Vault/{path}"), text);
    }
    symlink("..", mews.path("Vault/Daily/loop")).unwrap();
    let vault = mews.folder("Vault");
    let expected = json!([
        { "title": "Été à Pécs", "source": "Vault/Été à Pécs.md", "content": { "$contains": "Book early\n\ntags:\n  - travel/hungary" } },
        { "title": "2026-03-01", "content": "- [ ] Call about [[Été à Pécs|the trip]]\n![[photo.png]] ^a1b2c3" },
    ]);
    assert_like(&round_trip(&mews, &vault, 2).await, expected);

    let import = format!("memory import {vault} --project trips --yes");
    prints(&mews, &import, "Vault/Untitled.md: empty").await;
    mews.write("Vault/Daily/2026-03-01.md", "Cancelled");
    prints(&mews, &import, "0 new, 1 changed, 1 already there").await;
    assert_like(&notes(&mews, "q=call+cancelled").await, json!([{ "content": "Cancelled", "projectId": "trips" }]));
    prints(&mews, "memory rollback -y", "removed 1 note.").await;
    prints(&mews, "memory search call cancelled", "Call about").await;
    prints(&mews, "memory imports", "rolled back").await;
}

#[tokio::test]
async fn the_memory_servers_own_file_is_imported_once_and_rolled_back() {
    let mews = Mews::start(json!({})).await;
    let file = mews.path("memory.jsonl").display().to_string();
    let mut server = crate::harness::command("node", &mews.path("home"));
    server
        .arg(third_party("npm/node_modules/@modelcontextprotocol/server-memory/dist/index.js"))
        .env("MEMORY_FILE_PATH", &file);
    let entity = |name, observation| json!({ "name": name, "entityType": "service", "observations": [observation] });
    let relation = json!({ "from": "Shop", "to": "Café_Db", "relationType": "reads from" });
    for (tool, arguments) in [
        (
            "create_entities",
            json!({ "entities": [entity("Shop", "Says \"hi\"\non two lines"), entity("Café_Db", "Is backed up")] }),
        ),
        ("create_relations", json!({ "relations": [relation] })),
    ] {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let requests = [("initialize", hello), ("tools/call", json!({ "name": tool, "arguments": arguments }))];
        let lines = requests.map(|(method, params)| {
            format!("{}\n", json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
        });
        run(server.stdin(std::fs::File::open(mews.write("input", lines.concat())).unwrap())).await.success();
    }
    let expected = json!([
        { "title": "Café_Db", "source": "memory.jsonl", "content": "Type: service\n- Is backed up\n\nRelations:\n- Shop reads from Café_Db" },
        { "title": "Shop", "content": { "$contains": "- Says \"hi\"\non two lines" } },
    ]);
    assert_like(&round_trip(&mews, &file, 2).await, expected);
}

#[tokio::test]
async fn records_span_batches_and_an_agents_folder_gives_only_its_memory() {
    let mews = Mews::start(json!({})).await;
    let point = |n| {
        format!("{}\n", json!({ "id": n, "payload": { "document": format!("Fact {}", n % 1100) }, "vector": [0.5] }))
    };
    let points = mews.write("points.jsonl", (0..1200).map(point).collect::<String>() + "{broken");
    let expected = json!({
        "preview": { "added": 1100, "unchanged": 100 },
        "import": { "added": 1100 },
        "skipped": [{ "reason": { "$contains": "line 1201" } }],
    });
    assert_like(&cli(&mews, &format!("memory import {points} -y --json")).await.json(), expected);
    for path in ["CLAUDE.md", "projects/-shop/memory/MEMORY.md", "projects/-shop/session.jsonl", "plugins/x/README.md"]
    {
        mews.write(&format!("home/.claude/{path}"), path);
    }
    prints(&mews, &format!("memory import {} -y", mews.folder("home/.claude")), "Added 2 notes").await;
    fails(&mews, &format!("memory import {}", mews.folder("empty")), "holds no notes").await;
    fails(&mews, "memory import /no/such/vault", "cannot read /no/such/vault").await;
}

#[tokio::test]
async fn notes_are_added_edited_exported_and_removed() {
    let mews = Mews::start(json!({})).await;
    let added = with_input(&mews, "memory add Backups --project shop --json", "\u{feff}Every night\r\n# at two\r\n")
        .await
        .json();
    let id = added["note"]["id"].as_str().unwrap();
    prints(&mews, "memory add Style Tabs", "Style  (global, from operator)").await;
    prints(&mews, "memory search NIGHTS", "    Every night # at two").await;
    prints(&mews, "memory search night --global", "No note matches.").await;
    prints(&mews, &format!("memory edit {id} --title Dumps"), "Dumps  (project shop").await;
    prints(&mews, &format!("memory edit {id} --project-type web"), "Dumps  (type web").await;
    prints(&mews, "memory list --project-type web", id).await;
    prints(&mews, &format!("memory show {id}"), "Every night\n# at two").await;

    let export = mews.write("export.md", cli(&mews, "memory export").await.success());
    prints(&mews, &format!("memory import {export}"), "No change.").await;
    fails(&mews, &format!("memory remove {id}"), "pass --yes").await;
    prints(&mews, &format!("memory remove {id} -y"), "Removed").await;
    fails(&mews, &format!("memory show {id}"), "There is no note").await;
    prints(&mews, &format!("memory import {export} -y"), "Added 1 note ").await;
    assert_like(&notes(&mews, "projectType=web").await, json!([{ "title": "Dumps", "source": "operator" }]));
}

#[tokio::test]
async fn a_batch_of_files_is_read_by_mews_and_a_bad_batch_stores_nothing() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    let files = json!([{ "path": "v/a.md", "text": "One" }, { "path": "v/.trash/b.md", "text": "Two" }, { "path": "v/c.md", "text": "" }]);
    let batch = json!({ "name": "v", "files": files, "projectId": "p" });
    let preview = operator.post("/api/v1/memory/imports/preview", batch.clone()).await.expect(200);
    assert_like(&preview, json!({ "added": 1, "sample": ["a"], "skipped": [{ "place": "v/c.md" }] }));
    let import = operator.post("/api/v1/memory/imports", batch.clone()).await.expect(201);
    let path = format!("/api/v1/memory/imports/{}", import["import"]["id"].as_str().unwrap());
    for (bad, cause) in [
        (" ".into(), "notes[1].content: required"),
        ("x".repeat(262_145), "at most 262144 bytes"),
        ("a\0".into(), "NUL"),
    ] {
        let refused =
            operator.post(&path, json!({ "notes": [{ "content": "fine" }, { "content": bad }] })).await.expect(400);
        assert_like(&refused, json!({ "error": { "$contains": cause } }));
    }
    assert_like(&notes(&mews, "").await, json!([{ "title": "a", "projectId": "p" }]));
    assert_like(&operator.post(&format!("{path}/rollback"), json!({})).await.expect(200), json!({ "removed": 1 }));
    operator.post(&path, batch).await.expect(404);
    mews.rest_as("test").get("/api/v1/memory").await.expect(401);
}

#[tokio::test]
async fn an_upload_replaces_only_notes_of_its_own_source() {
    let mews = Mews::start(json!({})).await;
    for (source, text, expected) in [
        (json!("docs"), "shop", "shop"),
        (json!(null), "loose", "loose shop"),
        (json!("docs (2)"), "blog", "blog loose shop"),
        (json!("docs"), "store", "store blog loose"),
    ] {
        let batch = json!({ "name": "docs", "source": source, "files": [{ "path": "docs/a.md", "text": text }] });
        mews.operator().post("/api/v1/memory/imports", batch).await.expect(201);
        assert_like(&notes(&mews, "").await, expected.split(' ').map(|text| json!({ "content": text })).collect());
    }
}

#[tokio::test]
async fn a_note_that_moved_by_export_follows_its_file_or_is_a_conflict() {
    let (old, new) = tokio::join!(Mews::start(json!({})), Mews::start(json!({})));
    let write = |text: &str| ["a", "b"].map(|name| old.write(&format!("Vault/{name}.md"), format!("{name} {text}")));
    write("one");
    let import = format!("memory import {} -y", old.folder("Vault"));
    cli(&old, &import).await.success();
    for (note, text) in notes(&old, "").await.as_array().unwrap().iter().zip(["mine", "a one"]) {
        with_input(&old, &format!("memory edit {} --content -", note["id"].as_str().unwrap()), text).await.success();
    }
    let export = old.write("export.md", cli(&old, "memory export").await.success());
    prints(&new, &format!("memory import {export} -y"), "Added 2 notes").await;
    write("two");
    for mews in [&old, &new] {
        let said = cli(mews, &import).await;
        assert_has(said.success(), "0 new, 1 changed, 0 already there");
        assert_has(
            &said.stdout,
            "left out: 1. Mews has its own version of each; remove that note to take this one.\n  Vault/b.md",
        );
        assert_like(&notes(mews, "").await, json!([{ "content": "a two" }, { "content": "mine" }]));
    }
}

#[tokio::test]
async fn a_stale_edit_of_a_note_is_refused() {
    let mews = Mews::start(json!({})).await;
    let operator = mews.operator();
    let note = operator.post("/api/v1/memory", json!({ "content": "first" })).await.expect(201)["note"].take();
    let (path, read) = (format!("/api/v1/memory/{}", note["id"].as_str().unwrap()), note["etag"].as_str().unwrap());
    assert_eq!(operator.get(&path).await.headers["etag"], read);
    let send = async |method, text: &str| {
        let request = operator.request(method, &path).header("if-match", read);
        crate::harness::Reply::to(request.json(&json!({ "content": text }))).await.status
    };
    assert_eq!(send(reqwest::Method::PUT, "second").await, 200);
    assert_eq!([send(reqwest::Method::PUT, "late").await, send(reqwest::Method::DELETE, "").await], [412, 412]);

    let mut terminal =
        Terminal::open(command(&mews, &format!("memory edit {} --content -", note["id"].as_str().unwrap())));
    terminal.shows("Ctrl-D").await;
    operator.put(&path, json!({ "content": "third" })).await.expect(200);
    terminal.types("typed\n\x04");
    terminal.shows("not saved:\r\ntyped").await;
    assert_eq!(terminal.exit_code().await, Some(1));
    assert_like(&notes(&mews, "").await, json!([{ "content": "third" }]));
}
