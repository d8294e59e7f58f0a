//! The memory tools' definitions, arguments and results. The notes are in the gateway's database.

use std::num::NonZeroUsize;

use mews_wire::{Json, Object};
use serde::Deserialize;
use serde_json::json;

use crate::tool::{self, definition, read_only};

pub const SEARCH: &str = "memory_search";
pub const EXPAND: &str = "memory_expand";
pub const SAVE: &str = "memory_save";
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

pub fn definitions() -> [Object; 3] {
    let search = "Search the person's long-term memory, which all their agents share: decisions, preferences and facts \
        from earlier work. Returns the best notes with excerpts. Look-ups are few, so put all your keywords in one query.";
    let query = json!({
        "query": {"type": "string", "description": "Keywords that the note would hold, in its language."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT, "description": "The most notes to return."},
    });
    let expand = "Read a note from memory when its excerpt is not enough. Counts as a look-up.";
    let id = json!({"id": {"type": "string", "description": "The note's id, from a search."}});
    let save = "Save a lasting fact, decision or preference to the person's long-term memory.";
    let note = json!({
        "title": {"type": "string", "description": "A few words that name the subject."},
        "content": {"type": "string", "description": "The note, understandable without this conversation."},
    });
    let adds = json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false});
    [
        definition(SEARCH, search, query, &["query"], read_only()),
        definition(EXPAND, expand, id, &["id"], read_only()),
        definition(SAVE, save, note, &["title", "content"], adds),
    ]
}

/// No request names a scope: that is the caller's, and any other argument is ignored.
pub enum Request {
    Search(Search),
    Expand(Expand),
    Save(Save),
}

#[derive(Deserialize)]
pub struct Search {
    pub query: String,
    limit: Option<NonZeroUsize>,
}

#[derive(Deserialize)]
pub struct Expand {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Save {
    #[serde(default)]
    pub title: String,
    pub content: String,
}

impl Search {
    pub fn limit(&self) -> usize {
        self.limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get).min(MAX_LIMIT)
    }
}

impl Request {
    pub fn parse(name: &str, arguments: Json<'_>) -> Result<Self, String> {
        let arguments = tool::or_empty(arguments).text();
        match name {
            SEARCH => tool::parse(arguments).map(Self::Search),
            EXPAND => tool::parse(arguments).map(Self::Expand),
            _ => tool::parse(arguments).map(Self::Save),
        }
    }
}

/// A result with a block for each text.
pub fn answer(texts: impl IntoIterator<Item = String>) -> Object {
    let blocks: Vec<_> = texts.into_iter().map(|text| json!({"type": "text", "text": text})).collect();
    Object::from_value(&json!({"content": blocks}))
}

pub fn failure(why: impl ToString) -> Object {
    tool::result(Err(why.to_string()))
}
