//! The Memory server's knowledge graph. Each entity is a note, with its observations and relations.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::Entry;

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Item {
    Entity { name: String, entity_type: String, observations: Vec<String> },
    Relation { from: String, to: String, relation_type: String },
}

#[derive(Default)]
pub(crate) struct Graph(IndexMap<String, Node>);

#[derive(Default)]
struct Node {
    facts: String,
    relations: String,
}

impl Graph {
    pub fn add(&mut self, item: Item) {
        match item {
            Item::Entity { name, entity_type, observations } => {
                let facts = &mut self.0.entry(name).or_default().facts;
                facts.extend(["Type: ", &entity_type, "\n"]);
                observations.iter().for_each(|observation| facts.extend(["- ", observation, "\n"]));
            }
            // The server lets a relation name entities that do not exist.
            Item::Relation { from, to, relation_type } => {
                let line = format!("- {from} {relation_type} {to}\n");
                for name in [Some(&from), Some(&to).filter(|to| **to != from)].into_iter().flatten() {
                    self.0.entry(name.clone()).or_default().relations.push_str(&line);
                }
            }
        }
    }

    pub fn entries(self) -> impl Iterator<Item = Entry> {
        self.0.into_iter().map(|(name, Node { facts, relations })| {
            let content = if relations.is_empty() { facts } else { format!("{facts}\nRelations:\n{relations}") };
            Entry::new(Some(name.clone()), name, content)
        })
    }
}
