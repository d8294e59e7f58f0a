//! `search_tool` and `use_tool`, for an agent with too many tools to list.

mod index;
mod words;

use std::num::NonZeroUsize;

pub use index::Index;
use mews_wire::{Json, Object};
use serde::Deserialize;
use serde_json::json;

use crate::tool::{self, Outcome, definition, read_only};

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 20;

pub fn definitions() -> [Object; 2] {
    let search = "Find a tool for a task among the many that are not listed. Returns the best matches with their \
        input schemas, to be called through use_tool. If none fits, search again in other words.";
    let query = json!({
        "query": {"type": "string", "description": "What to do, in a few English words, with the service if you know it: \"create github issue\". Or a tool's name."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT, "description": "The most tools to return."},
    });
    let call = json!({
        "tool_name": {"type": "string", "description": "The tool's name, exactly as search_tool gave it."},
        "tool_input": {"type": "object", "additionalProperties": true, "description": "Its arguments, following its input schema."},
    });
    [
        definition("search_tool", search, query, &["query"], read_only()),
        definition(
            "use_tool",
            "Call a tool that search_tool found.",
            call,
            &["tool_name"],
            json!({"readOnlyHint": false}),
        ),
    ]
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
    limit: Option<NonZeroUsize>,
}

/// Answers `search_tool`. For a position in the index, `listed` gives the definition as the caller would see it
/// in a list, or `None` if the tool is outside the caller's scope.
pub fn call<'a>(index: &Index, arguments: Json<'_>, listed: impl Fn(usize) -> Option<Json<'a>>) -> Object {
    let answer = |Arguments { query, limit }| -> Outcome {
        let limit = limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get).min(MAX_LIMIT);
        let found: Vec<_> = index.ranked(&query).filter_map(listed).take(limit).map(Json::text).collect();
        if found.is_empty() {
            return Ok("No tool matches. Search again in other words, or by the name of the service.".into());
        }
        Ok(format!("{{\"tools\":[{}]}}", found.join(",")))
    };
    tool::result(tool::parse(tool::or_empty(arguments).text()).and_then(answer))
}
