//! The TypeScript client compiles each `outputSchema` with Ajv while it lists tools, and one failure fails the list.

use std::collections::HashSet;

use serde_json::Value;

pub const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "null", "object", "array"];
const MAX_PATTERN_BYTES: usize = 4096;

pub fn compiles(schema: &str) -> bool {
    serde_json::from_str(schema).is_ok_and(|value| is_schema(&value, &Root { value: &value, names: names(&value) }))
}

struct Root<'a> {
    value: &'a Value,
    /// What a `$ref` can name besides a path: each `$id`, and each `$anchor`.
    names: HashSet<&'a str>,
}

fn names(schema: &Value) -> HashSet<&str> {
    let own = ["$id", "$anchor"].into_iter().filter_map(|keyword| schema[keyword].as_str());
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    let inner = members.chain(schema.as_array().into_iter().flatten()).flat_map(names);
    own.map(|name| name.trim_matches('#')).chain(inner).collect()
}

fn is_schema(schema: &Value, root: &Root<'_>) -> bool {
    let Value::Object(keywords) = schema else { return schema.is_boolean() };
    let all = |list: &Value| list.as_array().is_some_and(|list| list.iter().all(|schema| is_schema(schema, root)));
    let named = |map: &Value| map.as_object().is_some_and(|map| map.values().all(|schema| is_schema(schema, root)));
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    keywords.iter().all(|(keyword, value)| match keyword.as_str() {
        "type" => value.as_array().map_or(is_type(value), |names| names.iter().all(is_type)),
        "$ref" => value.as_str().is_some_and(|reference| leads_somewhere(reference, root)),
        "pattern" => value.as_str().is_some_and(is_pattern),
        "patternProperties" => {
            named(value) && value.as_object().is_some_and(|map| map.keys().all(|key| is_pattern(key)))
        }
        "properties" | "$defs" | "definitions" | "dependentSchemas" => named(value),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => all(value),
        "items" => all(value) || is_schema(value, root),
        "additionalProperties" | "additionalItems" | "contains" | "propertyNames" | "not" | "if" | "then" | "else" => {
            is_schema(value, root)
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "minLength" | "maxLength"
        | "minItems" | "maxItems" | "minProperties" | "maxProperties" => value.is_number(),
        "required" => value.is_array(),
        "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
        "format" | "$id" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        "nullable" => value.is_boolean() && keywords.contains_key("type"),
        "id" => false,
        _ => true,
    })
}

fn leads_somewhere(reference: &str, root: &Root<'_>) -> bool {
    match reference.split_once('#').unwrap_or((reference, "")) {
        ("", pointer) if pointer.is_empty() || pointer.starts_with('/') => {
            root.value.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy()).is_some()
        }
        ("", name) | (name, _) => root.names.contains(name),
    }
}

fn is_pattern(pattern: &str) -> bool {
    pattern.len() <= MAX_PATTERN_BYTES && regress::Regex::with_flags(pattern, "u").is_ok()
}
