mod files;
mod properties;
mod reading;
mod rewriting;
mod shapes;

use std::path::Path;

use mews_clients::{Client, Found, Gate, Origin, Undo};

const GATE: Gate = Gate { url: "http://127.0.0.1:7411", helper: "/opt/it's \"here\"/mews", token: "t0ken" };

fn sample(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)).unwrap()
}

fn sample_of(client: Client) -> String {
    sample(&format!("{}.{}", client.id(), if client == Client::Codex { "toml" } else { "json" }))
}

/// The text as various editors save it.
fn savings(text: &str) -> [String; 6] {
    let windows = text.replace('\n', "\r\n");
    let mixed = text.replacen('\n', "\r\n", 3);
    [text.into(), format!("\u{feff}{text}"), format!("\u{feff}{windows}"), windows, mixed, text.trim_end().into()]
}

#[track_caller]
fn entries(client: Option<Client>, text: &str) -> Vec<Found> {
    Origin { client, ..Origin::default() }.entries(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// Connects, and switches off the entries that `is_off` picks.
#[track_caller]
fn connect(client: Client, text: &str, is_off: impl Fn(&str) -> bool) -> (String, Undo) {
    let off: Vec<_> =
        entries(Some(client), text).into_iter().filter(|one| is_off(&one.name)).map(|one| one.keys).collect();
    let entry = client.entry(client.ways()[0], &GATE);
    mews_clients::connect(client, Some(text), Some(&entry), &off).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// The names of the entries that are on.
fn running(client: Client, text: &str) -> Vec<String> {
    let is_on = |found: &Found| found.server(&Default::default()).unwrap().config.enabled;
    entries(Some(client), text).into_iter().filter(is_on).map(|found| found.name).collect()
}
