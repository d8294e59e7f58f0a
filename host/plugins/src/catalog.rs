//! The `catalog` world.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::facts::Subject;
use crate::imports::subject;
use crate::pool::hook;
use crate::{
    Entry, Fault, Hook, Judgement, Launch, Mode, Origin, Plugin, PluginSet, Reason, Refusal, ServerFacts, Verdict,
};

/// An entry, with the catalog that knows how to launch it.
#[derive(Clone)]
pub struct CatalogEntry {
    pub entry: Entry,
    pub catalog: Arc<Plugin>,
}

impl CatalogEntry {
    /// The entry with its texts in this language, as far as its catalog has them.
    pub async fn translated(&self, language: &str) -> Entry {
        let mut own = self.entry.clone();
        if !self.catalog.component().has(Hook::CatalogWording) {
            return own;
        }
        let (entry, language) = (own.clone(), language.to_owned());
        let bytes = entry.recipe.as_ref().map_or(0, String::len);
        let translate = hook!(catalog_wording, |hook, store| hook.call_translate_entry(store, &entry, &language));
        let Ok(Entry { name, description, category, setup_guide, inputs, .. }) =
            self.catalog.pool.call(Subject::Nothing, bytes, translate).await
        else {
            return own;
        };
        for (own, translated) in own.inputs.iter_mut().zip(inputs) {
            own.description = translated.description;
        }
        Entry { name, description, category, setup_guide, ..own }
    }

    /// How to launch the entry. Refuses with `missing_inputs` if a required one is absent or blank.
    pub async fn plan_launch(&self, inputs: &BTreeMap<String, String>) -> Result<Launch, Box<Refusal>> {
        let given = |name: &str| inputs.get(name).is_some_and(|value| !value.trim().is_empty());
        let missing = self.entry.inputs.iter().filter(|input| input.required && !given(&input.name));
        let missing: Vec<_> = missing.map(|input| input.name.as_str()).collect();
        if !missing.is_empty() {
            return Err(Refusal::missing_inputs(self.catalog.name(), missing.join(", ")));
        }
        let (entry, inputs) = (self.entry.clone(), Vec::from_iter(inputs.clone()));
        let bytes = entry.recipe.as_ref().map_or(0, String::len);
        let plan = hook!(catalog_launch, |hook, store| hook.call_plan_launch(store, &entry, &inputs));
        self.catalog.accepted(self.catalog.pool.call(Subject::Nothing, bytes, plan).await)
    }
}

impl Plugin {
    pub async fn list_entries(&self) -> Result<Vec<Entry>, Fault> {
        self.pool.call(Subject::Nothing, 0, hook!(catalog_entries, |hook, store| hook.call_list_entries(store))).await
    }

    pub async fn read_document(&self, document: Arc<str>) -> Result<Vec<Entry>, Box<Refusal>> {
        let bytes = document.len();
        let read = hook!(catalog_documents, |hook, store| hook.call_read_document(store, &document));
        self.accepted(self.pool.call(Subject::Nothing, bytes, read).await)
    }

    pub async fn check_launch(&self, server: &Arc<ServerFacts>) -> Verdict {
        let check = hook!(launch_rules, |hook, store| hook.call_check_launch(store, subject()));
        self.allow_or_deny(self.pool.call(Subject::Server(server.clone()), 0, check).await)
    }

    pub(crate) fn accepted<T>(&self, answer: Result<Result<T, Reason>, Fault>) -> Result<T, Box<Refusal>> {
        answer.map_err(|fault| Refusal::failed(self.name(), fault))?.map_err(|reason| Refusal::new(self.name(), reason))
    }
}

impl PluginSet {
    /// The entries of every enforced catalog. Of two with one id, in any letter case, the first stands. A catalog that
    /// fails is logged and left out.
    pub async fn catalog_entries(&self) -> Vec<CatalogEntry> {
        let mut all = Vec::new();
        for catalog in self.catalogs(Hook::CatalogEntries) {
            all.extend(offered_by(catalog, catalog.list_entries().await.unwrap_or_default()));
        }
        let mut ids = HashSet::new();
        all.retain(|offer| ids.insert(offer.entry.id.to_lowercase()));
        all
    }

    /// The entries that the catalogs find in a fetched document.
    pub async fn read_catalog_document(&self, document: Arc<str>) -> Result<Vec<CatalogEntry>, Box<Refusal>> {
        let mut all = Vec::new();
        for catalog in self.catalogs(Hook::CatalogDocuments) {
            all.extend(offered_by(catalog, catalog.read_document(document.clone()).await?));
        }
        Ok(all)
    }

    /// How to get a missing program, from the first catalog that knows.
    pub async fn install_steps(&self, program: &str, language: &str) -> Option<String> {
        for catalog in self.catalogs(Hook::CatalogWording) {
            let (program, language) = (program.to_owned(), language.to_owned());
            let ask = hook!(catalog_wording, |hook, store| hook.call_install_steps(store, &program, &language));
            if let Ok(Some(steps)) = catalog.pool.call(Subject::Nothing, 0, ask).await {
                return Some(steps);
            }
        }
        None
    }

    /// Is this launch acceptable to every catalog?
    pub async fn check_launch(&self, server: &Arc<ServerFacts>) -> Judgement {
        self.judge(Hook::LaunchRules, |catalog| catalog.check_launch(server)).await
    }

    /// The built-in ones first, so that no other takes their ids, and then by name.
    pub(crate) fn catalogs(&self, hook: Hook) -> Vec<&Arc<Plugin>> {
        let mut enforced: Vec<_> = self.slots().iter().filter(|slot| slot.mode == Mode::Enforce).collect();
        enforced.sort_by_key(|slot| slot.origin != Some(Origin::Embedded));
        enforced
            .into_iter()
            .filter_map(|slot| slot.plugin.as_ref())
            .filter(|plugin| plugin.component().has(hook))
            .collect()
    }
}

fn offered_by(catalog: &Arc<Plugin>, entries: Vec<Entry>) -> impl Iterator<Item = CatalogEntry> {
    entries.into_iter().map(|entry| CatalogEntry { entry, catalog: catalog.clone() })
}
