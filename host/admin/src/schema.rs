//! What a plugin's JSON Schema says about each part of its settings.

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

/// Stands for a reference that leads nowhere, and so might have led to `writeOnly`.
static UNRESOLVED: Value = Value::Null;

/// Every subschema that may apply to one value. Of alternatives, all are taken to apply.
pub struct Schemas<'a> {
    root: &'a Value,
    applying: Vec<&'a Value>,
}

impl<'a> Schemas<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self { root, applying: Vec::new() }.with([root].into_iter().filter(|root| root.is_object()).collect())
    }

    /// These, and all that they refer to or are made of.
    fn with(&self, mut pending: Vec<&'a Value>) -> Self {
        let mut applying = Vec::<&Value>::new();
        while let Some(schema) = pending.pop() {
            if applying.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            applying.push(schema);
            let references = ["$ref", "$dynamicRef"].into_iter().filter_map(|key| schema[key].as_str());
            pending.extend(references.map(|reference| self.resolve(reference).unwrap_or(&UNRESOLVED)));
            pending.extend(["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten());
            pending.extend(["then", "else"].into_iter().filter_map(|key| schema.get(key)));
            let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|key| schema[key].as_object());
            pending.extend(dependent.flat_map(|schemas| schemas.values()));
        }
        Self { root: self.root, applying }
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let (id, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let document = if id.is_empty() { self.root } else { find(self.root, &|schema| schema["$id"] == id)? };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let is_anchor = |schema: &Value| schema["$anchor"] == *fragment || schema["$dynamicAnchor"] == *fragment;
        document.pointer(&fragment).or_else(|| find(document, &is_anchor))
    }

    fn descend<I: IntoIterator<Item = &'a Value>>(&self, inner: impl Fn(&'a Value) -> I) -> Self {
        self.with(self.applying.iter().copied().flat_map(inner).filter(|schema| schema.is_object()).collect())
    }

    pub fn member(&self, key: &str) -> Self {
        self.descend(|schema| {
            let patterns = schema["patternProperties"].as_object().into_iter().flatten();
            // A pattern that cannot be read may match.
            let matching = patterns.filter(|(pattern, _)| Regex::new(pattern).ok().is_none_or(|it| it.is_match(key)));
            let named: Vec<_> = matching.map(|(_, schema)| schema).chain(schema["properties"].get(key)).collect();
            if named.is_empty() {
                vec![&schema["additionalProperties"], &schema["unevaluatedProperties"]]
            } else {
                named
            }
        })
    }

    pub fn item(&self, index: usize) -> Self {
        self.descend(|schema| match schema["prefixItems"].get(index).or(schema["items"].get(index)) {
            Some(placed) => vec![placed],
            None => ["items", "additionalItems", "unevaluatedItems", "contains"].map(|key| &schema[key]).into(),
        })
    }

    pub fn is_write_only(&self) -> bool {
        self.applying.iter().any(|schema| schema["writeOnly"] == true || std::ptr::eq(*schema, &UNRESOLVED))
    }

    fn named(&self) -> Option<Named> {
        self.applying.iter().find_map(|schema| match schema["format"].as_str()? {
            "mews-server" => Some(Named::Server),
            "mews-agent" => Some(Named::Agent),
            "mews-tool" => Some(Named::Tool),
            _ => None,
        })
    }
}

fn find<'a>(value: &'a Value, is_it: &dyn Fn(&Value) -> bool) -> Option<&'a Value> {
    match value {
        Value::Object(_) if is_it(value) => Some(value),
        Value::Object(members) => members.values().find_map(|member| find(member, is_it)),
        Value::Array(items) => items.iter().find_map(|item| find(item, is_it)),
        _ => None,
    }
}

/// What a setting names, by the `format` of its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    Server,
    Agent,
    Tool,
}

/// A string, a list of strings or the keys of an object, which name servers, agents or tools.
#[derive(Debug, PartialEq)]
pub struct Mention {
    pub kind: Named,
    /// A JSON pointer into the settings.
    pub pointer: String,
    pub patterns: Vec<String>,
    pub are_keys: bool,
}

/// What lies inside an object comes before that object's keys.
pub fn mentions(schema: &Value, settings: &Value) -> Vec<Mention> {
    let mut found = Vec::new();
    collect(&Schemas::of(schema), settings, String::new(), &mut found);
    found
}

fn collect(schemas: &Schemas<'_>, value: &Value, pointer: String, found: &mut Vec<Mention>) {
    let (kind, patterns) = match value {
        Value::String(text) => (schemas.named(), vec![text.clone()]),
        Value::Array(items) => {
            let texts: Option<Vec<_>> = items.iter().map(|item| item.as_str().map(String::from)).collect();
            // The places of a tuple differ in what they name.
            let of_all = schemas.named().or_else(|| schemas.item(usize::MAX).named());
            if texts.is_none() || of_all.is_none() {
                for (index, item) in items.iter().enumerate() {
                    collect(&schemas.item(index), item, format!("{pointer}/{index}"), found);
                }
                return;
            }
            (of_all, texts.unwrap_or_default())
        }
        Value::Object(members) => {
            for (key, member) in members {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                collect(&schemas.member(key), member, pointer, found);
            }
            (schemas.descend(|schema| schema.get("propertyNames")).named(), members.keys().cloned().collect())
        }
        _ => return,
    };
    found.extend(kind.map(|kind| Mention { kind, pointer, patterns, are_keys: value.is_object() }));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_are_found_through_references_lists_and_keys() {
        let schema = json!({
            "properties": {
                "rules": {"items": {"$ref": "#/$defs/Rule"}},
                "agents": {"propertyNames": {"format": "mews-agent"}, "additionalProperties": {"$ref": "#/$defs/Rule"}},
            },
            "$defs": {"Rule": {"allOf": [{"$ref": "#/$defs/Rule"}], "properties": {
                "server": {"format": "mews-server"},
                "tool": {"anyOf": [{"items": {"format": "mews-tool"}}, {"type": "null"}]},
            }}},
        });
        let settings = json!({"server": "unmarked", "rules": [{"server": "a", "tool": ["b", "c"], "reason": "d"}],
            "agents": {"e/f": {"server": ["g"]}}});
        let found = mentions(&schema, &settings).into_iter();
        let found: Vec<_> = found.map(|it| format!("{:?} {} {}", it.kind, it.pointer, it.patterns.join(","))).collect();
        let expected =
            ["Server /rules/0/server a", "Tool /rules/0/tool b,c", "Server /agents/e~1f/server g", "Agent /agents e/f"];
        assert_eq!(found, expected);
    }
}
