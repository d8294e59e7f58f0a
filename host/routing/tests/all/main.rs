//! What a caller sees of a configuration.

mod fixture;

use std::sync::Arc;

use fixture::{client, snapshot};
use mews_callers::{Client, Identity};
use mews_routing::{Access, Snapshot};

/// Each tool of a server that the caller is shown, with its permission.
fn seen(snapshot: &Snapshot, client: &Client) -> String {
    let view = snapshot.common_view(client);
    let shown = view.shown().filter(|route| route.offer().is_some());
    shown.map(|route| format!("{}={:?}", route.tool.id, route.permission)).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn an_agents_list_and_permissions_stand_on_top_of_the_servers() {
    for (server, agent, expected) in [
        ("", "", "mcp_db_read=Ask mcp_db_write=Ask"),
        ("allow_reads: true", "", "mcp_db_read=Always mcp_db_write=Ask"),
        ("prefix: false", "tools: [write]", "write=Ask"),
        ("", "permissions: {mcp_db_*: never, mcp_db_read: always}", "mcp_db_read=Always"),
        ("permission: never", "permissions: {mcp_db_read: ask}", "mcp_db_read=Ask"),
        ("permission: never", "client: codex, permissions: {mcp_db_*: always}", ""),
        ("clients: [zed]", "client: codex", ""),
        ("projects: [/no/shop]", "", ""),
    ] {
        let config = format!("mcp_servers: {{db: {{URL, {server}}}}}\nagents: {{coder: {{{agent}}}}}");
        assert_eq!(seen(&snapshot(&config, Arc::default()).await, &client("coder")), expected, "{config}");
    }
}

#[tokio::test]
async fn the_older_server_keeps_a_name_even_where_it_is_switched_off() {
    let config =
        "mcp_servers: {a: {URL, prefix: false, permission: never}, b: {URL, prefix: false}}\nagents: {coder: {}}";
    let view = snapshot(config, Arc::default()).await.common_view(&client("coder"));
    let route = view.tool("write").unwrap();
    assert!(**route.server_name() == *"a" && route.access == Access::Never);
    assert!(view.route_of("b", "write").unwrap().tool.id.starts_with("mcp_b_write_"));
}

#[tokio::test]
async fn callers_with_one_key_share_a_view_and_a_replaced_token_has_none() {
    let snapshot = snapshot("mcp_servers: {db: {URL}}\nagents: {a: {}, b: {}}", Arc::default()).await;
    let [first, again, other] = ["a", "a", "b"].map(|agent| snapshot.common_view(&client(agent)));
    assert!(Arc::ptr_eq(&first, &again) && !Arc::ptr_eq(&first, &other));
    let replaced = Client::plain(Identity::of_token("a".into(), [0; 32]), Default::default());
    assert_eq!(snapshot.common_view(&replaced).routes().count(), 0);
}
