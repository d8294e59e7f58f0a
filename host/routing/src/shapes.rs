//! What the official clients demand of each entry in a list. They refuse the whole list for one that differs, and
//! that list holds every server's entries.

use std::borrow::Cow;

use jiff::Timestamp;
use mews_wire::{Era, Json, Kind, Object, Raw, quote};

use crate::output_schema;

use Shape::{AnyObject, Flag, Fraction, ListOf, Moment, Needed, Number, OneOf, Text, With};

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Flag,
    Number,
    /// From 0 to 1.
    Fraction,
    Moment,
    AnyObject,
    OneOf(&'static [&'static str]),
    ListOf(&'static Shape),
    With(Members),
    /// A text that its object is of no use without.
    Needed,
}

type Members = &'static [(&'static str, Shape)];

const ICON: Members =
    &[("src", Needed), ("mimeType", Text), ("sizes", ListOf(&Text)), ("theme", OneOf(&["light", "dark"]))];
const COMMON: Members =
    &[("name", Needed), ("title", Text), ("description", Text), ("icons", ListOf(&With(ICON))), ("_meta", AnyObject)];
const HINTS: Members = &[
    ("title", Text),
    ("readOnlyHint", Flag),
    ("destructiveHint", Flag),
    ("idempotentHint", Flag),
    ("openWorldHint", Flag),
];
const TOOL: Members = &[
    ("annotations", With(HINTS)),
    ("execution", With(&[("taskSupport", OneOf(&["required", "optional", "forbidden"]))])),
];
const ARGUMENT: Members = &[("name", Needed), ("title", Text), ("description", Text), ("required", Flag)];
const PROMPT: Members = &[("arguments", ListOf(&With(ARGUMENT)))];
const ANNOTATIONS: Members =
    &[("audience", ListOf(&OneOf(&["user", "assistant"]))), ("priority", Fraction), ("lastModified", Moment)];
const RESOURCE: Members = &[("mimeType", Text), ("size", Number), ("annotations", With(ANNOTATIONS))];

/// An entry that clients take, or what keeps it from being one.
pub type Mended = Result<Object, &'static str>;

/// The value as far as it has the shape. `None` if none of it is of use.
fn fit<'a>(value: Json<'a>, shape: Shape) -> Option<Cow<'a, str>> {
    let is_fit = match (shape, value.kind()) {
        (Text | Needed, Kind::String) | (AnyObject, Kind::Object) => true,
        (Flag, _) => value.as_bool().is_some(),
        (Number, _) => value.as_i64().is_some(),
        (Fraction, _) => value.text().parse().is_ok_and(|number: f64| (0.0..=1.0).contains(&number)),
        (OneOf(words), _) => words.contains(&&*value.as_str()?),
        (Moment, _) => {
            let text = value.as_str()?;
            let moment: Timestamp = text.parse().ok()?;
            let is_iso = text.get(10..11) == Some("T")
                && text.get(16..17) == Some(":")
                && (text.ends_with('Z') || text.as_bytes()[text.len() - 3] == b':');
            return Some(if is_iso { value.text().into() } else { quote(&moment.to_string()).into() });
        }
        (ListOf(shape), Kind::Array) => {
            let items: Vec<_> = value.elements().map(|item| fit(item, *shape)).collect();
            let is_whole = items.iter().all(|item| matches!(item, Some(Cow::Borrowed(_))));
            let joined = || format!("[{}]", items.iter().flatten().map(|item| &**item).collect::<Vec<_>>().join(","));
            return Some(if is_whole { value.text().into() } else { joined().into() });
        }
        (With(members), Kind::Object) => {
            let fitted = fit_members(&object(value)?, members)?;
            return Some(if fitted.as_str() == value.text() {
                value.text().into()
            } else {
                fitted.as_str().to_owned().into()
            });
        }
        _ => false,
    };
    is_fit.then(|| value.text().into())
}

fn object(value: Json<'_>) -> Option<Object> {
    Object::from_raw(Raw::from(value))
}

fn fit_members(object: &Object, members: Members) -> Option<Object> {
    members.iter().try_fold(object.clone(), |object, (key, shape)| {
        Some(match (object.get(key).map(|value| fit(value, *shape)), shape) {
            (None | Some(None), Needed) => return None,
            (None | Some(Some(Cow::Borrowed(_))), _) => object.clone(),
            (Some(fitted), _) => object.patched(&[(key, fitted.as_deref())]),
        })
    })
}

fn entry(entry: &Object, own: Members) -> Mended {
    fit_members(entry, COMMON).and_then(|entry| fit_members(&entry, own)).ok_or("it has no name")
}

/// `era` is the server's. Only in the modern one may a tool's output be something else than an object.
pub fn tool(tool: &Object, era: Era) -> Mended {
    let tool = entry(tool, TOOL)?;
    let input =
        match tool.get("inputSchema").filter(|schema| !schema.is_null() && !["[]", "true"].contains(&schema.text())) {
            Some(schema) => {
                object(schema).and_then(object_schema).ok_or("its `inputSchema` does not describe an object")?
            }
            None => Object::of(&[("type", Some(r#""object""#))]),
        };
    // Without it the result is the same, only unchecked.
    let output = tool.object("outputSchema").and_then(|schema| match schema.string("type").as_deref() {
        Some("object") => object_schema(schema),
        _ => Some(schema).filter(|_| era == Era::Modern),
    });
    let output = output.filter(|schema| output_schema::compiles(schema.as_str()));
    let schemas = [("inputSchema", Some(input.as_str())), ("outputSchema", output.as_ref().map(Object::as_str))];
    Ok(changed(tool, &schemas))
}

pub fn prompt(prompt: &Object) -> Mended {
    entry(prompt, PROMPT)
}

/// A resource or a template, whose address is under `key`.
pub fn resource(resource: &Object, key: &str) -> Mended {
    let address = resource.get(key).filter(|address| address.kind() == Kind::String).ok_or("it has no URI")?;
    let name = resource.get("name").filter(|name| name.kind() == Kind::String).unwrap_or(address);
    entry(&changed(resource.clone(), &[("name", Some(name.text()))]), RESOURCE)
}

pub fn skill(skill: &Object) -> Mended {
    skill.string("uri").and(skill.object("frontmatter")).map(|_| skill.clone()).ok_or("it has no URI or no frontmatter")
}

/// Leaves the very bytes where nothing differs.
fn changed(object: Object, members: &[mews_wire::Patch<'_>]) -> Object {
    let differing = members.iter().filter(|(key, value)| object.get(key).map(Json::text) != *value);
    let differing: Vec<_> = differing.copied().collect();
    if differing.is_empty() { object } else { object.patched(&differing) }
}

fn object_schema(schema: Object) -> Option<Object> {
    let is_object = |kind: Json<'_>| kind.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("object"));
    if schema.get("type").is_some_and(|kind| !kind.is_null() && !is_object(kind) && !kind.elements().any(is_object)) {
        return None;
    }
    let required = schema.get("required").and_then(|required| match required.kind() {
        Kind::String => Some(format!("[{required}]").into()),
        _ => fit(required, ListOf(&Text)),
    });
    let properties = schema.object("properties").map(|properties| {
        let bare = properties.members().filter(|(_, schema)| schema.kind() != Kind::Object);
        let bare: Vec<_> = bare.map(|(name, schema)| (name, spelled_out(schema))).collect();
        changed(properties.clone(), &bare.iter().map(|(name, schema)| (&**name, Some(&**schema))).collect::<Vec<_>>())
    });
    let members = [
        ("type", Some(r#""object""#)),
        ("required", required.as_deref()),
        ("properties", properties.as_ref().map(Object::as_str)),
    ];
    Some(changed(schema.clone(), &members))
}

/// A property's schema that is a boolean, the name of a type, or nothing that says anything.
fn spelled_out(schema: Json<'_>) -> String {
    match schema.as_str() {
        Some(name) if output_schema::TYPES.contains(&&*name) => format!(r#"{{"type":{schema}}}"#),
        _ if schema.as_bool() == Some(false) => r#"{"not":{}}"#.into(),
        _ => "{}".into(),
    }
}

#[cfg(test)]
mod tests {
    use mews_wire::Rules;
    use proptest::prelude::*;

    use super::*;

    fn parsed(text: &str) -> Object {
        Object::parse(text.to_owned(), Rules::ANY).unwrap()
    }

    #[test]
    fn a_tool_is_mended_where_its_meaning_is_plain() {
        const PLAIN: &str = r#""inputSchema":{"type":"object"}"#;
        for (members, expected) in [
            (
                r#""inputSchema":{ "type" : "object", "maximum": 1.10 }"#,
                Some(r#""inputSchema":{ "type" : "object", "maximum": 1.10 }"#),
            ),
            (r#""description":null"#, Some(PLAIN)),
            (r#""inputSchema":{"required":null,"properties":[]}"#, Some(PLAIN)),
            (r#""inputSchema":{"type":["object","null"]},"outputSchema":{"type":"array"}"#, Some(PLAIN)),
            (
                r#""inputSchema":{"type":"object","required":"a"}"#,
                Some(r#""inputSchema":{"type":"object","required":["a"]}"#),
            ),
            (
                r#""inputSchema":{"type":"object","properties":{"a":true,"b":"string"}}"#,
                Some(r#""inputSchema":{"type":"object","properties":{"a":{},"b":{"type":"string"}}}"#),
            ),
            (r#""annotations":{"readOnlyHint":"true"}"#, Some(r#""annotations":{},"inputSchema":{"type":"object"}"#)),
            (r#""inputSchema":{"type":"string"}"#, None),
            (r#""inputSchema":"{}""#, None),
        ] {
            let mended = tool(&parsed(&format!(r#"{{"name":"a",{members}}}"#)), Era::Legacy).ok();
            assert_eq!(
                mended.map(|tool| tool.as_str().to_owned()),
                expected.map(|rest| format!(r#"{{"name":"a",{rest}}}"#))
            );
        }
    }

    #[test]
    fn a_resource_gets_a_name_and_a_moment_that_clients_read() {
        let mended = resource(
            &parsed(r#"{"uri":"a://b","annotations":{"lastModified":"2025-01-02 03:04:05+01","priority":7}}"#),
            "uri",
        );
        let expected = r#"{"uri":"a://b","annotations":{"lastModified":"2025-01-02T02:04:05Z"},"name":"a://b"}"#;
        assert_eq!(mended.unwrap().as_str(), expected);
    }

    fn json() -> impl Strategy<Value = String> {
        let key = "type|required|properties|inputSchema|outputSchema|annotations|icons|src|title|\\$ref|pattern";
        r#"null|true|false|1|"object"|"a"|"\(""#.prop_recursive(4, 24, 4, move |inner| {
            let members = prop::collection::btree_map(key, inner.clone(), 0..4);
            let joined = |all: std::collections::BTreeMap<_, _>| {
                all.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect::<Vec<_>>().join(",")
            };
            prop_oneof![
                members.prop_map(move |all| format!("{{{}}}", joined(all))),
                prop::collection::vec(inner, 0..3).prop_map(|all| format!("[{}]", all.join(","))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_mended_tool_is_json_and_needs_no_more_mending(input in json(), output in json(), icons in json()) {
            let listed = parsed(&format!(r#"{{"name":"a","inputSchema":{input},"outputSchema":{output},"icons":{icons}}}"#));
            if let Ok(once) = tool(&listed, Era::Legacy) {
                let twice = tool(&parsed(once.as_str()), Era::Legacy).unwrap();
                prop_assert_eq!(once.as_str(), twice.as_str());
                prop_assert_eq!(once.json().at(&["inputSchema", "type"]).map(Json::text), Some("\"object\""));
            }
        }
    }
}
