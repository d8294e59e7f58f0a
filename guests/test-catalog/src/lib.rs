//! Offers `greeter`, which needs a key, and `diary`, a memory store. Reads documents of the form `url: …`, and
//! refuses any launch with `--unsafe`.

use std::collections::BTreeMap;

use mews_sdk::catalog::{Catalog, Entry, Input, Launch, Process, Remote, Section, Target};
use mews_sdk::{NoSettings, Plugin, Reason, Server};

struct TestCatalog;

impl Plugin for TestCatalog {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl Catalog for TestCatalog {
    fn entries(&self) -> Vec<Entry> {
        let key = Input { name: "GREETER_KEY".into(), description: "Any text".into(), required: true, secret: true };
        vec![
            Entry { section: Section::WithKey, inputs: vec![key], ..Entry::new("greeter", "Greeter", "Says hello") },
            Entry {
                section: Section::NotAvailable,
                packages: vec!["diary-mcp".into()],
                memory_store: true,
                ..Entry::new("diary", "Diary", "Keeps notes")
            },
        ]
    }

    fn launch(&self, entry: &Entry, inputs: &BTreeMap<String, String>) -> Result<Launch, Reason> {
        let env = inputs.clone().into_iter().collect();
        let target = match &entry.recipe {
            Some(url) => Target::Http(Remote { url: url.clone(), headers: Vec::new() }),
            None => Target::Stdio(Process { command: format!("{}-mcp", entry.id), args: vec!["--quiet".into()], env }),
        };
        Ok(Launch { target, options: Some(r#"{"isolation":"agent"}"#.into()) })
    }

    fn read_document(&self, document: &str) -> Result<Vec<Entry>, Reason> {
        let entry = |url: &str| Entry { recipe: Some(url.into()), ..Entry::new("remote", "Remote", "From a document") };
        Ok(document.strip_prefix("url: ").map(entry).into_iter().collect())
    }

    fn check_launch(&self, server: &Server) -> Result<(), Reason> {
        if server.args().iter().any(|arg| arg == "--unsafe") {
            return Err(Reason::new("unsafe_flag", "Remove --unsafe."));
        }
        Ok(())
    }
}

mews_sdk::export_catalog!(TestCatalog);
