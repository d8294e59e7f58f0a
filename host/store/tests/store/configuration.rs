use futures_util::poll;
use mews_store::*;

use crate::{
    approvals::{open, request, status},
    runs::turn,
    site::{Site, race},
};

on_both_engines!(
    servers_survive_a_restart,
    what_is_kept_under_a_name_follows_the_server,
    secrets_are_sealed,
    agents_leave_nothing_behind,
    pins_change_only_when_accepted,
    plugins_keep_versions,
    only_real_changes_raise_the_generation,
    a_cancelled_write_is_whole_or_absent,
);

pub fn server(name: &str) -> ServerRecord {
    ServerRecord {
        id: format!("srv_{name}"),
        name: name.into(),
        config: r#"{"apiKey":"hunter2"}"#.into(),
        owned_by: None,
        catalog_id: Some("git".into()),
        created_at: 1,
        updated_at: 1,
    }
}

pub fn agent(name: &str) -> AgentRecord {
    AgentRecord { name: name.into(), token_hash: None, config: "{}".into(), created_at: 1, updated_at: 1 }
}

fn pin(tool: &str, definition: &[u8]) -> Pin {
    let (server, tool) = ("files".into(), tool.into());
    Pin { server, tool, digest: digest(definition), definition: definition.into(), accepted_at: 1 }
}

fn grant(permission: Permission) -> PermissionGrant {
    PermissionGrant { agent: "coder".into(), server: "files".into(), tool: "write".into(), permission, granted_at: 1 }
}

async fn servers_survive_a_restart(site: Site) {
    let store = site.open().await;
    store.insert_server(&server("files")).await.unwrap();
    store.insert_server(&server("git")).await.unwrap();
    let twin = store.insert_server(&ServerRecord { id: "other".into(), ..server("files") }).await;
    assert_eq!(twin.unwrap_err().to_string(), "the server `files` already exists");
    let clash = store.update_server(&ServerRecord { name: "files".into(), ..server("git") }, &Default::default()).await;
    assert!(matches!(clash, Err(Error::Exists { .. })));
    assert!(matches!(store.insert_server(&server("a\0b")).await, Err(Error::NulInText)));
    assert!(!store.update_server(&server("absent"), &Default::default()).await.unwrap());
    let edited = ServerRecord { config: "{}".into(), owned_by: Some("media".into()), updated_at: 2, ..server("git") };
    assert!(store.update_server(&edited, &Default::default()).await.unwrap());

    let store = site.reopen(store).await;
    assert_eq!(store.servers().await.unwrap(), [server("files"), edited]);
}

async fn what_is_kept_under_a_name_follows_the_server(site: Site) {
    let store = site.open().await;
    store.insert_server(&server("files")).await.unwrap();
    let discovery = |name: &str| Discovery {
        server: name.into(),
        fingerprint: "f".into(),
        content: vec![0, 255],
        discovered_at: 1,
    };
    for discovery in [Discovery { content: vec![], ..discovery("files") }, discovery("files"), discovery("declared")] {
        store.put_discovery(&discovery).await.unwrap();
    }
    store.put_server_test(&ServerTest { server: "files".into(), result: "{}".into(), tested_at: 1 }).await.unwrap();
    store.put_pins(&[pin("write", b"one")]).await.unwrap();
    store.approvals.put_permission_grants(&[grant(Permission::Never)]).await.unwrap();
    open(&store, request("a", 1)).await;

    store.update_server(&ServerRecord { name: "disk".into(), ..server("files") }, &Default::default()).await.unwrap();
    assert_eq!(store.discovery("disk").await.unwrap(), Some(discovery("disk")));
    assert_eq!(store.server_tests().await.unwrap()[0].server, "disk");
    assert_eq!(store.pins().await.unwrap()[0].server, "disk");
    assert_eq!(store.approvals.permission_grants().await.unwrap()[0].server, "disk");
    assert_eq!(status(&store, "a").await, ApprovalStatus::Lapsed);

    assert!(store.delete_server("srv_files", &Default::default()).await.unwrap());
    assert!(!store.delete_server("srv_files", &Default::default()).await.unwrap());
    assert_eq!(store.discovery("declared").await.unwrap(), Some(discovery("declared")));
    assert_eq!(store.discovery("disk").await.unwrap(), None);
    assert_eq!((store.pins().await.unwrap(), store.approvals.permission_grants().await.unwrap()), (vec![], vec![]));
    store.forget_server("declared").await.unwrap();
    assert_eq!(store.discovery("declared").await.unwrap(), None);
}

async fn secrets_are_sealed(site: Site) {
    let store = site.open().await;
    store.insert_server(&server("files")).await.unwrap();
    store.set_setting("password", "hunter2").await.unwrap();
    store.plugins.configure_plugin("gate", None, Some("hunter2"), 1).await.unwrap();
    open(&store, Approval { arguments: "hunter2".into(), ..request("a", 1) }).await;
    store.turns.insert_turn(&Turn { binding: "hunter2".into(), ..turn("t", None) }).await.unwrap();
    let columns = ["servers.config", "settings.value", "plugins.settings", "approvals.arguments", "turns.binding"];
    for (table, column) in columns.map(|name| name.split_once('.').unwrap()) {
        let position = match site.url {
            Some(_) => format!("position('hunter2' IN {column})"),
            None => format!("instr({column}, CAST('hunter2' AS BLOB))"),
        };
        assert_eq!(site.execute(&format!("SELECT 1 FROM {table} WHERE {position} = 0")).await, 1, "{table}");
    }
    site.execute("UPDATE servers SET config = substr(config, 2)").await;
    assert!(matches!(store.servers().await, Err(Error::Damaged(_))));
}

async fn agents_leave_nothing_behind(site: Site) {
    let store = site.open().await;
    let agent = agent("coder");
    store.insert_agent(&agent).await.unwrap();
    assert!(matches!(store.insert_agent(&agent).await, Err(Error::Exists { .. })));
    let token_hash = Some(hash_token("new"));
    assert!(store.set_agent_token("coder", token_hash, 2).await.unwrap());
    assert!(store.set_agent_config("coder", "[]", 3).await.unwrap());
    assert_eq!(
        store.agents().await.unwrap(),
        [AgentRecord { token_hash, config: "[]".into(), updated_at: 3, ..agent }]
    );

    store.approvals.put_permission_grants(&[grant(Permission::Ask)]).await.unwrap();
    assert!(store.approvals.delete_permission_grant("coder", "files", "write").await.unwrap());
    store.approvals.put_permission_grants(&[grant(Permission::Ask), grant(Permission::Always)]).await.unwrap();
    assert_eq!(store.approvals.permission_grants().await.unwrap(), [grant(Permission::Always)]);
    store.turns.insert_turn(&turn("t", None)).await.unwrap();
    open(&store, request("a", 1)).await;

    assert!(store.delete_agent("coder", 4, &Default::default()).await.unwrap());
    assert!(store.agents().await.unwrap().iter().all(|agent| agent.name != "coder"));
    assert_eq!(store.approvals.permission_grants().await.unwrap(), []);
    assert_eq!(store.turns.turn("t").await.unwrap().unwrap().ended_at, Some(4));
    assert_eq!(status(&store, "a").await, ApprovalStatus::Lapsed);
}

async fn pins_change_only_when_accepted(site: Site) {
    let store = site.open().await;
    assert!(store.pin_new(&[pin("write", b"one")]).await.unwrap());
    assert!(!store.pin_new(&[pin("write", b"two")]).await.unwrap());
    assert_eq!(store.pins().await.unwrap(), [pin("write", b"one")]);
    store.put_pins(&[pin("write", b"two")]).await.unwrap();
    assert_eq!(store.pins().await.unwrap(), [pin("write", b"two")]);

    let accepted =
        [AcceptedScreening { server: "files".into(), tool: "write".into(), digest: [1; 32], accepted_at: 1 }];
    store.accept_screenings(&accepted).await.unwrap();
    assert_eq!(store.accepted_screenings().await.unwrap(), accepted);
}

async fn plugins_keep_versions(site: Site) {
    let store = site.open().await;
    store.plugins.configure_plugin("gate", Some(PluginMode::Monitor), None, 1).await.unwrap();
    store.plugins.configure_plugin("gate", None, Some("{}"), 1).await.unwrap();
    store.plugins.install_plugin("twin", "1", &[11], (None, None), 1).await.unwrap();
    for number in (0..12).chain([5]) {
        store.plugins.install_plugin("gate", &number.to_string(), &[number], (None, None), 2).await.unwrap();
    }
    let versions: Vec<_> =
        store.plugins.plugin_versions("gate").await.unwrap().into_iter().map(|it| it.version).collect();
    assert_eq!(versions, ["5", "11", "10", "9", "8", "7", "6", "4", "3", "2"]);
    assert_eq!(store.plugins.component(&digest(&[1])).await.unwrap(), None);

    store.plugins.deactivate_plugin("gate", 3).await.unwrap();
    let expected = PluginRecord {
        name: "gate".into(),
        digest: None,
        mode: Some(PluginMode::Monitor),
        settings: Some("{}".into()),
        updated_at: 3,
    };
    assert_eq!(store.plugins.plugins().await.unwrap()[0], expected);

    assert!(store.plugins.delete_plugin("gate").await.unwrap());
    assert_eq!(store.plugins.component(&digest(&[3])).await.unwrap(), None);
    assert_eq!(store.plugins.component(&digest(&[11])).await.unwrap(), Some(vec![11]));
}

async fn only_real_changes_raise_the_generation(site: Site) {
    let replicas = site.replicas(2).await;
    let store = &replicas[0];
    let claims = race(&replicas, |store, n| async move { store.claim_setting("first", &n.to_string()).await }).await;
    assert_eq!(claims.into_iter().filter(|won| *won).count(), 1);
    race(&replicas, |store, n| async move { store.insert_server(&server(&n.to_string())).await }).await;
    assert_eq!(store.generation().await.unwrap(), 51);

    store.insert_server(&server("0")).await.unwrap_err();
    assert!(!store.delete_setting("absent").await.unwrap());
    assert_eq!(store.generation().await.unwrap(), 51);
    assert!(store.delete_setting("first").await.unwrap());
    assert_eq!(store.generation().await.unwrap(), 52);
}

/// A client that goes away drops its call at whatever point it has reached.
async fn a_cancelled_write_is_whole_or_absent(site: Site) {
    let store = site.open().await;
    for polls in 1..30 {
        let cancelled = server(&format!("cancelled {polls}"));
        let mut write = Box::pin(store.insert_server(&cancelled));
        for _ in 0..polls {
            if poll!(&mut write).is_ready() {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        drop(write);
        store.insert_server(&server(&format!("kept {polls}"))).await.unwrap();
    }
    let store = site.reopen(store).await;
    let servers = store.servers().await.unwrap();
    assert_eq!(servers.iter().filter(|server| server.name.starts_with("kept")).count(), 29);
    assert_eq!(store.generation().await.unwrap(), servers.len() as i64);
}
