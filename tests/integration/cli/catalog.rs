use serde_json::json;

use super::terminal::Terminal;
use super::{assert_has, cli, command, fails, prints};
use crate::harness::{Mews, Remote, assert_like};

const KEY: &str = "typed-${NOT_A_VARIABLE}-key";

/// With one `server.json` among its sources, and no programs to start anything with.
async fn with_source(url: &str) -> Mews {
    let mut mews = Mews::default();
    let headers = json!([
        {"name": "X-Team", "description": "Your team", "isRequired": true},
        {"name": "X-Pass", "description": "Your key", "isRequired": true, "isSecret": true},
    ]);
    let remotes = json!([{"type": "streamable-http", "url": url, "headers": headers}]);
    let document = json!({"name": "com.example/crm", "description": "Customers\u{1b}[2J", "remotes": remotes});
    mews.write("config/crm.json", document.to_string());
    mews.configure(json!({"catalog": {"official_registry": false, "sources": ["crm.json", "absent.json"]}}));
    let nothing = mews.folder("nothing");
    mews.env("PATH", &nothing).launch().await;
    mews
}

#[tokio::test]
async fn the_catalog_is_listed_searched_shown_and_installed_from() {
    let mews = with_source("http://127.0.0.1:1/mcp").await;
    prints(&mews, "catalog", "sequential-thinking").await;
    let found = cli(&mews, "catalog search customers").await;
    assert!(found.success().contains("com.example/crm") && !found.stdout.contains(['\u{1b}']), "{found:?}");
    assert_has(&found.stderr, "absent.json could not be read");
    prints(&mews, "catalog search nothing like it", "the search is incomplete").await;
    prints(&mews, "catalog show github", "GITHUB_PERSONAL_ACCESS_TOKEN (required)").await;
    prints(&mews, "catalog show git", "uvx mcp-server-git").await;

    prints(&mews, "install time --name clock --permission always", "Added clock, with 2 tools").await;
    prints(&mews, "install git", "Install uv from").await;
    fails(&mews, "install git", "git is already installed. `--name NAME`").await;
    fails(&mews, "install exa", "EXA_API_KEY.\n`mews catalog show ID`").await;
    fails(&mews, "install memory", "A policy refuses this server").await;
    fails(&mews, "install com.example/crm -e X_Team=a -e X_Pass=secret", "pass --yes").await;
    std::fs::copy(mews.path("config/crm.json"), mews.path("config/absent.json")).unwrap();
    fails(&mews, "install nothing", "has no entry").await;
    assert_like(&json!(mews.servers().await), json!([{"name": "clock", "permission": "always"}, {"name": "git"}]));
}

#[tokio::test]
async fn a_terminal_is_asked_for_missing_inputs_and_shows_no_secret() {
    let hosted = Remote::fixture(&[]).await;
    let mews = with_source(&hosted.url).await;
    let mut terminal = Terminal::open(command(&mews, "install com.example/crm --permission always"));
    terminal.shows("X_Team (Your team):").await;
    terminal.types("sales\n");
    assert_has(&terminal.shows("X_Pass (Your key):").await, "sales");
    terminal.stops_echoing().await;
    terminal.types(&format!("{KEY}\n"));
    let shown = terminal.shows("[y/N]").await;
    assert!(shown.contains(&hosted.url) && shown.contains("headers.X-Pass: <X_Pass>"), "{shown}");
    terminal.types("y\n");
    let rest = shown + &terminal.shows("Added crm, with").await;
    assert!(!rest.contains("typed"), "{rest}");
    assert_eq!(terminal.exit_code().await, Some(0));
    let seen = mews.rest_as("test").call("mcp_crm_request", json!({})).await.to_string();
    assert!(seen.contains("sales") && seen.contains("x-pass") && !seen.contains("typed"), "{seen}");
}
