//! The manual's config files, JSON, and the commands that it quotes in prose and tables.

use clap::error::ErrorKind;
use mews_config::{Config, Variables};
use serde_json::{Value, json};

use crate::harness::{Mews, Page};

/// The YAML that is no config file, by its page and how it begins.
const OTHER_YAML: [(&str, &str); 3] = [
    ("docs/moving-in.md", "servers:"),        // Its walk imports it.
    ("docs/writing-plugins.md", "settings:"), // `plugin_guide` runs these cases.
    ("docs/operating.md", "scrape_configs:"), // Prometheus reads it.
];

/// Placeholders that only some words can take the place of.
const FILLED_IN: [(&str, &str); 4] =
    [("SHELL", "bash"), ("CLIENT", "cursor"), ("STATUS", "pending"), ("COMMAND", "list")];

/// Its servers are never started, since they name other machines.
#[tokio::test]
async fn every_config_file_loads_and_the_plugins_take_its_settings() {
    let mews = Mews::start(json!({})).await;
    let names = "CRM_KEY CRM_SECRET CODER_TOKEN NIGHTLY_TOKEN NOTES_KEY REGISTRY_TOKEN \
        BILLING_SECRET ENTRA_SECRET GITHUB_SECRET GOOGLE_SECRET SLACK_SECRET";
    let places = Variables::default().with_home(mews.path("home")).with_folder(mews.path("config"));
    let places = places.with_checkouts(mews.path("data/mcp-servers"));
    let variables =
        names.split(' ').fold(places, |all, name| all.with(name, format!("{name}-0123456789abcdef0123456789")));
    for page in Page::manual() {
        for block in page.blocks_in("yaml") {
            let (path, text) = (&*page.path, &block.text);
            serde_saphyr::from_str::<Value>(text).unwrap_or_else(|error| panic!("{path}: {error}"));
            if OTHER_YAML.iter().any(|(page, start)| *page == path && text.starts_with(start)) {
                continue;
            }
            let config = Config::parse(text, &variables).unwrap_or_else(|error| panic!("{path}: {error}\n{text}"));
            assert!(config.warnings.is_empty(), "{path}: {:?}", config.warnings);
            for (name, server) in &config.mcp_servers {
                assert_eq!(server.resolve(&variables).err().map(|error| error.to_string()), None, "{path}: {name}");
            }
            for (name, plugin) in &config.plugins {
                let reply =
                    mews.operator().put(&format!("/api/v1/plugins/{name}"), json!({"settings": plugin.settings})).await;
                assert_eq!(reply.status, 200, "{path}: {}", reply.text);
            }
        }
    }
}

#[test]
fn every_json_block_is_json() {
    for page in Page::manual() {
        for block in page.blocks_in("json") {
            serde_json::from_str::<Value>(&block.text).unwrap_or_else(|error| panic!("{}: {error}", page.path));
        }
    }
}

/// What is wrong with a synopsis. `[…]` is taken, each side of a `|` is tried, and it may stop short of its arguments.
fn fault_in(synopsis: &str) -> Option<String> {
    let words = shell_words::split(&synopsis.replace(['[', ']', '…'], "")).unwrap();
    let choices = words.iter().map(|word| word.split('|').count()).max().unwrap();
    (0..choices).find_map(|choice| {
        let chosen = words.iter().map(|word| word.split('|').cycle().nth(choice).unwrap());
        let line = chosen.map(|word| FILLED_IN.iter().find(|(name, _)| *name == word).map_or(word, |(_, value)| value));
        let error = mews_cli::grammar().try_get_matches_from(line).err()?;
        let stops_short = matches!(
            error.kind(),
            ErrorKind::MissingRequiredArgument
                | ErrorKind::MissingSubcommand
                | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
                | ErrorKind::DisplayHelp
                | ErrorKind::DisplayVersion
        );
        (!stops_short).then(|| error.to_string())
    })
}

#[test]
fn every_quoted_command_parses() {
    let mut faults = Vec::new();
    for Page { path, quotes, .. } in Page::manual().into_iter().chain([Page::read("CHANGELOG.md")]) {
        let commands = quotes.iter().filter(|quote| quote.starts_with("mews "));
        faults.extend(commands.filter_map(|quote| Some(format!("{path}: `{quote}`: {}", fault_in(quote)?))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for wrong in ["mews improt", "mews add [--nothing]", "mews agent permit NAME TOOL ask|maybe", "mews doctor NAME"] {
        assert!(fault_in(wrong).is_some(), "{wrong}");
    }
}
