use std::{fs, os::unix::fs::PermissionsExt};

use mews_store::{DataFolder, Error, KeySource, Store};

use crate::site::{Site, key};

on_both_engines!(
    the_folder_is_private_and_locked,
    a_generated_key_is_kept,
    a_missing_or_wrong_key_changes_nothing,
    a_newer_database_is_refused,
    replicas_start_together,
);

async fn refusal(site: &Site, key: KeySource) -> Error {
    site.open_with(key).await.err().expect("the store opened")
}

async fn the_folder_is_private_and_locked(site: Site) {
    fs::create_dir(site.path()).unwrap();
    fs::set_permissions(site.path(), fs::Permissions::from_mode(0o755)).unwrap();
    DataFolder::open(&site.path()).unwrap().admin_token().unwrap();
    let store = site.open_with(KeySource::File).await.unwrap();
    for path in fs::read_dir(site.path()).unwrap().map(|entry| entry.unwrap().path()).chain([site.path()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert!(matches!(DataFolder::open(&site.path()), Err(Error::FolderInUse(_))));
    store.close().await;
    drop(store);
    DataFolder::open(&site.path()).unwrap();
}

async fn a_generated_key_is_kept(site: Site) {
    let store = site.open_with(KeySource::File).await.unwrap();
    store.set_setting("colour", "green").await.unwrap();
    let hex = store.sealer().key_hex();
    store.close().await;
    drop(store);
    let file = site.path().join("secret.key");
    assert_eq!(fs::read_to_string(&file).unwrap().trim(), hex);
    fs::write(file, format!("\u{feff}{}\r\n", hex.to_uppercase())).unwrap();
    for source in [KeySource::File, KeySource::Value(hex.into())] {
        let store = site.open_with(source).await.unwrap();
        assert_eq!(store.setting("colour").await.unwrap().as_deref(), Some("green"));
        store.close().await;
    }
}

async fn a_missing_or_wrong_key_changes_nothing(site: Site) {
    let store = site.open().await;
    store.set_setting("colour", "green").await.unwrap();
    store.close().await;
    drop(store);
    assert!(matches!(refusal(&site, key("b")).await, Error::WrongKey(place) if place == "MEWS_SECRET_KEY"));
    assert!(matches!(refusal(&site, key("x")).await, Error::MalformedKey(_)));
    assert!(matches!(refusal(&site, key("")).await, Error::MalformedKey(_)));
    assert!(matches!(refusal(&site, KeySource::File).await, Error::MissingKey(place) if place.ends_with("secret.key")));
    assert!(!site.path().join("secret.key").exists());
    assert_eq!(site.open().await.setting("colour").await.unwrap().as_deref(), Some("green"));
}

async fn a_newer_database_is_refused(site: Site) {
    site.open().await.close().await;
    site.execute("UPDATE installation SET version = 999").await;
    assert!(matches!(refusal(&site, key("a")).await, Error::NewerDatabase { found: 999, .. }));
    assert_eq!(site.execute("SELECT 1 FROM installation WHERE version = 999").await, 1);
}

async fn replicas_start_together(site: Site) {
    let replicas = site.replicas(6).await;
    assert_eq!(site.execute("SELECT 1 FROM installation").await, 1);
    replicas[0].set_setting("colour", "green").await.unwrap();
    assert_eq!(replicas[5].generation().await.unwrap(), 1);
}

#[test]
fn a_shared_folder_is_left_alone() {
    let site = Site::sqlite();
    fs::create_dir(site.path()).unwrap();
    fs::set_permissions(site.path(), fs::Permissions::from_mode(0o1777)).unwrap();
    assert!(matches!(DataFolder::open(&site.path()), Err(Error::SharedFolder(_))));
    assert_eq!(fs::metadata(site.path()).unwrap().permissions().mode() & 0o7777, 0o1777);
    assert_eq!(fs::read_dir(site.path()).unwrap().count(), 0);
}

#[test]
fn the_admin_token_is_generated_once() {
    let site = Site::sqlite();
    assert_eq!(DataFolder::read_admin_token(&site.path()).unwrap(), None);
    let folder = DataFolder::open(&site.path()).unwrap();
    let token = folder.admin_token().unwrap();
    assert_eq!(folder.admin_token().unwrap(), token);
    assert_eq!(DataFolder::read_admin_token(&site.path()).unwrap(), Some(token.clone()));
    for damaged in ["\n", &"\0".repeat(60), "mews_ad", &token[..14], &token[..token.len() - 1]] {
        fs::write(site.path().join("admin-token"), damaged).unwrap();
        assert!(matches!(folder.admin_token(), Err(Error::DamagedAdminToken(_))), "{damaged:?}");
    }
    fs::write(site.path().join("admin-token"), "\u{feff}mews_admin_of-my-own\r\n").unwrap();
    assert_eq!(folder.admin_token().unwrap(), "mews_admin_of-my-own");
}

#[tokio::test]
async fn sqlite_uses_its_write_ahead_log() {
    let site = Site::sqlite();
    let _store = site.open().await;
    assert_eq!(site.execute("SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'").await, 1);
}

#[tokio::test]
async fn a_bad_database_url_is_explained_without_its_password() {
    let site = Site::sqlite();
    let folder = DataFolder::open(&site.path()).unwrap();
    for (url, expected) in [
        ("mysql://mews:hunter2@localhost/mews".to_owned(), "must be a PostgreSQL URL"),
        ("postgres://mews:hunter2@localhost:port/mews".to_owned(), "must be a PostgreSQL URL"),
        (
            crate::postgres::Postgres::shared().url("absent").replace("mews@", "mews:hunter2@"),
            "\"absent\" does not exist",
        ),
    ] {
        let message = Store::open(&folder, Some(&url), key("a")).await.err().unwrap().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}
