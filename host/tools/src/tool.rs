//! What every built-in tool has: a definition, arguments and a result.

use mews_wire::{Json, Object};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The error is a sentence for the model, which says what to do differently.
pub(crate) type Outcome<T = String> = Result<T, String>;

pub(crate) fn definition(name: &str, description: &str, properties: Value, required: &[&str], hints: Value) -> Object {
    let schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    Object::from_value(&json!({"name": name, "description": description, "inputSchema": schema, "annotations": hints}))
}

pub(crate) fn read_only() -> Value {
    json!({"readOnlyHint": true, "openWorldHint": false})
}

pub(crate) fn parse<T: DeserializeOwned>(arguments: &str) -> Outcome<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(arguments))
        .map_err(|error| format!("invalid arguments: {error}"))
}

/// A call may leave its arguments out.
pub(crate) fn or_empty(arguments: Json<'_>) -> Json<'_> {
    if arguments.is_null() { Json::EMPTY_OBJECT } else { arguments }
}

pub(crate) fn result(outcome: Outcome) -> Object {
    Object::from_value(&match outcome {
        Ok(text) => json!({"content": [{"type": "text", "text": text}]}),
        Err(why) => json!({"content": [{"type": "text", "text": format!("Error: {why}")}], "isError": true}),
    })
}
