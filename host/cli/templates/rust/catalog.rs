use std::collections::BTreeMap;

use mews_sdk::catalog::{Catalog, Entry, Input, Launch, Remote, Section, Target};
use mews_sdk::{NoSettings, Plugin, Reason};

struct Team;

impl Plugin for Team {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl Catalog for Team {
    fn entries(&self) -> Vec<Entry> {
        let token = Input { name: "WIKI_TOKEN".into(), description: "Your token".into(), required: true, secret: true };
        vec![
            Entry::new("clock", "Clock", "Tells the time."),
            Entry {
                section: Section::WithKey,
                inputs: vec![token],
                ..Entry::new("wiki", "Wiki", "Searches our wiki.")
            },
        ]
    }

    fn launch(&self, entry: &Entry, inputs: &BTreeMap<String, String>) -> Result<Launch, Reason> {
        let target = match entry.id.as_str() {
            "clock" => Target::Wasm("time".into()),
            _ => Target::Http(Remote {
                url: "https://wiki.example.com/mcp".into(),
                headers: vec![("Authorization".into(), format!("Bearer {}", inputs["WIKI_TOKEN"]))],
            }),
        };
        Ok(Launch { target, options: None })
    }
}

mews_sdk::export_catalog!(Team);
