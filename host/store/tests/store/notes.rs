use mews_store::*;

use crate::{
    runs::turn,
    site::{Site, race},
};

on_both_engines!(
    search_folds_and_takes_any_text,
    search_ranks_and_counts,
    old_notes_are_found_by_common_words,
    scopes_are_kept_apart,
    edits_and_deletions_reach_the_index,
    imports_replace_and_roll_back_in_any_order,
    a_note_that_moves_is_never_lost,
    a_saved_or_copied_note_is_never_doubled,
    racing_imports_add_nothing_twice,
    budgets_hold_under_races_and_restarts,
);

fn draft(title: &str, content: &str) -> Draft {
    Draft::new(NoteScope::GLOBAL, "test".into(), title.into(), content.into())
}

async fn titles(store: &Store, query: &str, scopes: Option<&[NoteScope]>) -> Vec<String> {
    let found = store.notes.search_notes(&Query::new(query), scopes, 10).await.unwrap();
    found.hits.into_iter().map(|hit| hit.note.title).collect()
}

async fn import(store: &Store, drafts: &[Draft]) -> Import {
    let preview = store.notes.preview_import(drafts).await.unwrap();
    let id = store.notes.begin_import("test", 1).await.unwrap().id;
    let (import, counts) = store.notes.import_notes(&id, drafts, 1).await.unwrap().unwrap();
    assert_eq!(preview, counts);
    assert_eq!((import.added, import.updated, import.unchanged), (counts.added, counts.updated, counts.unchanged));
    import
}

async fn search_folds_and_takes_any_text(site: Site) {
    let store = site.open().await;
    let long = "x".repeat(5000);
    let many: String = (0x4e00..0x9f00).cycle().step_by(7).take(87_000).filter_map(char::from_u32).collect();
    for (title, content) in [
        ("hu", "Árvíztűrő tükörfúrógép"),
        ("fr", "Le cœur de l’e\u{301}te\u{301}"),
        ("de", "Straße ΟΔΌΣ İstanbul"),
        ("en", "We deployed near the ﬁrewall_rules"),
        ("ja", "ホテルのパスワードはwifi"),
        ("long", &long),
        ("many", &many),
    ] {
        store.notes.add_note(&draft(title, content), 1).await.unwrap();
    }
    for (query, expected) in [
        ("ARVIZTURO", "hu"),
        ("TÜKÖRFÚRÓGÉP?", "hu"),
        ("coeur", "fr"),
        ("Été", "fr"),
        ("STRASSE", "de"),
        ("οδος", "de"),
        ("istanbul", "de"),
        ("deploying", "en"),
        ("where is the firewall", "en"),
        ("the", "en"),
        ("パスワード", "ja"),
        ("WIFI", "ja"),
        (&long, "long"),
        ("\"rule", "en"),
        ("NEAR(", "en"),
        ("NOT rules* -x ^y terms:z {a} AND OR", "en"),
        ("!rules & (b | c:*) <-> '\\", "en"),
        ("'; DROP TABLE notes; -- rules\0", "en"),
        ("", ""),
        ("*%_\"'🙂\u{301}", ""),
    ] {
        assert_eq!(titles(&store, query, None).await.join(" "), expected, "{query:.40}");
    }
}

async fn search_ranks_and_counts(site: Site) {
    let store = site.open().await;
    let mut drafts = vec![
        draft("both", "staging backup"),
        draft("Backup", "every night"),
        draft("once", "one backup was made there"),
    ];
    drafts.extend((0..20).map(|n| draft("common", &format!("staging {n}"))));
    import(&store, &drafts).await;
    assert_eq!(titles(&store, "backup", None).await, ["Backup", "both", "once"]);
    assert_eq!(titles(&store, "staging backup", None).await[..4], ["Backup", "both", "once", "common"]);
    let found = store.notes.search_notes(&Query::new("staging backup"), None, 5).await.unwrap();
    assert_eq!((found.hits.len(), found.more, found.uncounted), (5, 18, false));
}

async fn old_notes_are_found_by_common_words(site: Site) {
    let store = site.open().await;
    let mut drafts = vec![draft("pair", "red green"), draft("Green", "a colour")];
    drafts.extend((0..2200).map(|n| draft(&n.to_string(), ["red", "green"][n % 2])));
    let all = import(&store, &drafts).await;
    assert_eq!(titles(&store, "green", None).await[0], "Green");
    assert!(titles(&store, "red green absent", Some(&[NoteScope::GLOBAL])).await[..2].contains(&"pair".into()));
    assert!(store.notes.search_notes(&Query::new("red"), None, 5).await.unwrap().uncounted);
    assert_eq!(store.notes.roll_back_import(&all.id, 2).await.unwrap().unwrap().1, 2202);
    assert_eq!(store.notes.search_notes(&Query::new("red"), None, 5).await.unwrap(), Found::default());
}

async fn scopes_are_kept_apart(site: Site) {
    let store = site.open().await;
    let mut notes = Vec::new();
    for (title, project, kind) in
        [("global", None, None), ("type", None, Some("a")), ("a", Some("a"), Some("a")), ("A", Some("A"), None)]
    {
        let draft = Draft::new(NoteScope::narrowest(project, kind), "test".into(), title.into(), "shared".into());
        notes.push(store.notes.add_note(&draft, 1).await.unwrap());
    }
    for (project, kind, expected) in [
        (None, None, &["global"][..]),
        (Some("a"), None, &["a", "global"]),
        (Some("b"), Some("a"), &["type", "global"]),
        (Some("A"), Some("a"), &["A", "type", "global"]),
        (Some("%"), Some("\" OR \""), &["global"]),
    ] {
        let scopes = NoteScope::seen_from(project, kind);
        let found = store.notes.search_notes(&Query::new("shared"), Some(&scopes), 1).await.unwrap();
        assert_eq!(found.more + 1, expected.len());
        let listed = store.notes.notes(Some(&scopes), None, 10).await.unwrap();
        assert_eq!(listed.iter().map(|note| &note.title).collect::<Vec<_>>(), expected);
        let searched = titles(&store, "shared", Some(&scopes)).await;
        for note in &notes {
            let seen = expected.contains(&&*note.title);
            assert_eq!(
                (store.notes.note(&note.id, Some(&scopes)).await.unwrap().is_some(), searched.contains(&note.title)),
                (seen, seen)
            );
        }
    }
    assert_eq!(store.notes.notes(None, Some(notes[2].seq), 1).await.unwrap(), notes[1..2]);
}

async fn edits_and_deletions_reach_the_index(site: Site) {
    let store = site.open().await;
    let original = [draft("note", "apple").at_origin(Some("file"))];
    let first = import(&store, &original).await;
    let note = store.notes.add_note(&draft("note", "apple"), 2).await.unwrap();
    assert_eq!(note.import.as_ref(), Some(&first.id));
    let edited = store.notes.edit_note(&note.id, &draft("note", "pear"), 3).await.unwrap().unwrap();
    assert_eq!((edited.import, edited.created_at, edited.updated_at), (None, 1, 3));
    assert_eq!(import(&store, &original).await.unchanged, 1);
    assert_eq!(store.notes.roll_back_import(&first.id, 4).await.unwrap().unwrap().1, 0);
    assert_eq!([titles(&store, "apple", None).await.len(), titles(&store, "pear", None).await.len()], [0, 1]);
    assert!(store.notes.delete_note(&note.id).await.unwrap() && !store.notes.delete_note(&note.id).await.unwrap());
    assert_eq!(store.notes.search_notes(&Query::new("pear"), None, 5).await.unwrap(), Found::default());
}

async fn imports_replace_and_roll_back_in_any_order(site: Site) {
    let store = site.open().await;
    for order in [[2, 1, 0], [0, 1, 2], [1, 2, 0], [1, 0, 2]] {
        let mut imports = Vec::new();
        for version in 0..3 {
            let done = import(&store, &[draft(&version.to_string(), "text").at_origin(Some("file"))]).await;
            assert_eq!((done.added, done.updated), if version == 0 { (1, 0) } else { (0, 1) });
            imports.push(done.id);
        }
        for step in 0..3 {
            store.notes.roll_back_import(&imports[order[step]], 2).await.unwrap().unwrap();
            let newest_left = order[step + 1..].iter().max().map(usize::to_string);
            assert_eq!(titles(&store, "text", None).await, Vec::from_iter(newest_left));
        }
        assert_eq!(store.notes.import_notes(&imports[0], &[draft("late", "text")], 3).await.unwrap(), None);
    }
    assert_eq!(site.execute("SELECT id FROM notes").await, 0);
    assert_eq!(store.notes.imports(100).await.unwrap().len(), 12);

    let record = |id, title| draft(title, "text").at_origin(Some(id));
    import(&store, &[record("1", "a"), record("2", "b")]).await;
    let renumbered = import(&store, &[record("1", "c"), record("2", "a"), record("3", "b")]).await;
    assert_eq!((renumbered.added, titles(&store, "text", None).await.len()), (1, 3));
}

/// Each import is its batches. A batch is `place=title` for each of its notes.
async fn a_note_that_moves_is_never_lost(site: Site) {
    let store = site.open().await;
    let stored = async || {
        let mut titles = titles(&store, "text", None).await;
        titles.sort_unstable();
        titles.concat()
    };
    for story in [
        &[("z=A", "A"), ("a=A|z=B", "AB"), ("a=A|z=C", "AC"), ("a=D|z=C", "CD")][..],
        &[("a=A", "A"), ("a=B|z=A", "AB"), ("a=C", "AC")],
        &[("z=A", "A"), ("a=A z=B", "AB"), ("z=C", "AC")],
        &[("a=A b=B", "AB"), ("a=B b=A", "AB"), ("a=C", "AC")],
        &[("a=A b=B", "AB"), ("a=B|b=C", "ABC"), ("a=D", "ACD")],
        &[("b=A a=A", "A"), ("a=A|b=B", "AB")],
        &[("a=A", "A"), ("a=B", "B"), ("b=B|a=C", "BC"), ("b=D", "CD")],
        &[("a=A|a=B", "AB")],
    ] {
        let mut done = Vec::new();
        for (batches, expected) in story {
            let id = store.notes.begin_import("test", 1).await.unwrap().id;
            done.push((id.clone(), stored().await));
            for batch in batches.split('|') {
                let notes = batch.split(' ').map(|note| note.split_once('=').unwrap());
                let drafts: Vec<_> = notes.map(|(place, title)| draft(title, "text").at_origin(Some(place))).collect();
                store.notes.import_notes(&id, &drafts, 1).await.unwrap().unwrap();
            }
            assert_eq!(stored().await, *expected, "{batches} in {story:?}");
        }
        for (id, before) in done.into_iter().rev() {
            store.notes.roll_back_import(&id, 2).await.unwrap().unwrap();
            assert_eq!(stored().await, before, "rolling back in {story:?}");
        }
    }
}

async fn a_saved_or_copied_note_is_never_doubled(site: Site) {
    let store = site.open().await;
    let file = |text| [draft("note", text).at_origin(Some("file"))];
    let only = async || <[Note; 1]>::try_from(store.notes.notes(None, None, 9).await.unwrap()).unwrap()[0].clone();
    let copy = |note: &Note| [draft("note", &note.content).copy_of(&note.provenance().unwrap())];
    let conflicts = async |drafts: &[Draft]| store.notes.preview_import(drafts).await.unwrap().conflicts.len();

    import(&store, &file("one")).await;
    let first = only().await;
    assert_eq!(store.notes.edit_note(&first.id, &draft("note", "one"), 2).await.unwrap().as_ref(), Some(&first));
    import(&store, &[draft("note", "one")]).await;
    assert_eq!(import(&store, &file("two")).await.updated, 1);
    assert_eq!(conflicts(&copy(&first)).await, 1);

    let second = only().await;
    store.notes.delete_note(&second.id).await.unwrap();
    import(&store, &copy(&second)).await;
    assert_eq!(import(&store, &file("three")).await.updated, 1);

    let edited = store.notes.edit_note(&only().await.id, &draft("note", "mine"), 3).await.unwrap().unwrap();
    for _ in ["the note", "its copy"] {
        assert_eq!([conflicts(&file("three")).await, conflicts(&file("four")).await], [0, 1]);
        import(&store, &file("three")).await;
        import(&store, &file("four")).await;
        assert_eq!(only().await.content, "mine");
        store.notes.delete_note(&only().await.id).await.unwrap();
        import(&store, &copy(&edited)).await;
    }
}

async fn racing_imports_add_nothing_twice(site: Site) {
    let replicas = site.replicas(2).await;
    let added = race(&replicas, |store, _| async move {
        let id = store.notes.begin_import("race", 1).await?.id;
        Ok(store
            .notes
            .import_notes(&id, &[draft("a", "x"), draft("b", "x"), draft("a", "x")], 1)
            .await?
            .unwrap()
            .0
            .added)
    });
    assert_eq!(added.await.iter().sum::<i64>(), 2);
}

async fn budgets_hold_under_races_and_restarts(site: Site) {
    let replicas = site.replicas(2).await;
    replicas[0].turns.insert_turn(&turn("t", None)).await.unwrap();
    let by_turn = race(&replicas, |store, _| async move { store.turns.spend_turn_look_up("t", 3).await }).await;
    let by_agent =
        race(&replicas, |store, _| async move { Ok(store.turns.spend_agent_look_up("a", 3, 90, 10).await?.is_ok()) })
            .await;
    assert_eq!([by_turn, by_agent].map(|spent| spent.into_iter().filter(|spent| *spent).count()), [3, 3]);
    let last = replicas.into_iter().last().unwrap();
    let store = site.reopen(last).await;
    assert!(!store.turns.spend_turn_look_up("t", 3).await.unwrap());
    for (agent, now, expected) in [("a", 99, Err(100)), ("b", 99, Ok(())), ("a", 100, Ok(()))] {
        assert_eq!(store.turns.spend_agent_look_up(agent, 3, 90, now).await.unwrap(), expected);
    }
}
