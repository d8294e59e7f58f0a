//! Fits what a server of one revision wrote to a client of another. Nothing else is touched.

use std::sync::LazyLock;

use mews_upstream::Question;
use mews_wire::{Era, Json, Kind, Object, Reply, Revision, code, meta, method, quote};
use serde_json::json;

use crate::edit::edit_objects;

/// Stands in for -32042, which the modern era forbids.
const SIGN_IN_AT_URL: i64 = -31042;

pub static SERVER_INFO: LazyLock<Object> =
    LazyLock::new(|| Object::from_value(&json!({"name": "mews", "version": env!("CARGO_PKG_VERSION")})));

/// Gives a reply the members that the client's era asks for. `served_in` is the era that wrote it.
pub fn reply(reply: Reply, method: &str, served_in: Era, client: Revision) -> Reply {
    match (reply, client.era()) {
        (Reply::Result(result), Era::Modern) => Reply::Result(modern_result(&result, method)),
        (Reply::Result(result), Era::Legacy) => {
            let result = if served_in == Era::Modern { without_modern_members(&result) } else { result };
            Reply::Result(if client < Revision::V2025_06_18 { with_older_content(result, client) } else { result })
        }
        (error, Era::Modern) => {
            let code = match error.error_code() {
                Some(code::RESOURCE_NOT_FOUND) => code::INVALID_PARAMS,
                Some(code::URL_ELICITATION_REQUIRED) => SIGN_IN_AT_URL,
                _ => return error,
            };
            error.map(|error| error.patched(&[("code", Some(&code.to_string()))]))
        }
        (error, Era::Legacy) => match (served_in, method, error.error_code()) {
            (Era::Modern, method::READ_RESOURCE, Some(code::INVALID_PARAMS)) => {
                error.map(|error| error.patched(&[("code", Some(&code::RESOURCE_NOT_FOUND.to_string()))]))
            }
            _ => error,
        },
    }
}

pub fn modern_result(result: &Object, method: &str) -> Object {
    static OWN_META: LazyLock<Object> =
        LazyLock::new(|| Object::of(&[(meta::SERVER_INFO, Some(SERVER_INFO.as_str()))]));
    let merged = result.object("_meta").map(|own| own.patched(&[(meta::SERVER_INFO, Some(SERVER_INFO.as_str()))]));
    let kind = result.get("resultType").map_or(r#""complete""#, Json::text);
    let patches = [
        ("resultType", Some(kind)),
        ("_meta", Some(merged.as_ref().unwrap_or(&OWN_META).as_str())),
        ("ttlMs", Some(result.get("ttlMs").map_or("0", Json::text))),
        // What Mews answers depends on the caller's credential.
        ("cacheScope", Some(r#""private""#)),
    ];
    let is_cacheable = method == method::DISCOVER || method::reads_resource(method) || method.ends_with("/list");
    result.patched(&patches[..if is_cacheable { 4 } else { 2 }])
}

fn without_modern_members(result: &Object) -> Object {
    let rest =
        result.meta(meta::SERVER_INFO).and(result.object("_meta")).map(|own| own.patched(&[(meta::SERVER_INFO, None)]));
    let meta = match &rest {
        Some(rest) => (!rest.is_empty()).then(|| rest.as_str()),
        None => result.get("_meta").map(Json::text),
    };
    result.patched(&[("resultType", None), ("ttlMs", None), ("cacheScope", None), ("_meta", meta)])
}

/// The schema of a modern tool's output, if legacy clients would refuse it for not describing an object.
fn non_object_schema(tool: &Object) -> Option<Json<'_>> {
    let describes_object = |schema: &Json<'_>| schema.get("type").and_then(Json::as_str).as_deref() == Some("object");
    tool.get("outputSchema").filter(|schema| !describes_object(schema))
}

/// A modern server's tool for a legacy client: other output than an object moves under `result`.
pub fn legacy_tool(tool: &Object) -> Option<Object> {
    let schema = non_object_schema(tool)?;
    let wrapped = format!(r#"{{"type":"object","properties":{{"result":{schema}}},"required":["result"]}}"#);
    // A moved schema's references would point at the wrapper.
    Some(tool.patched(&[("outputSchema", (!schema.text().contains("\"$ref\"")).then_some(&wrapped))]))
}

/// The result that goes with [`legacy_tool`].
pub fn legacy_tool_result(result: Object, tool: &Object) -> Object {
    match result.get("structuredContent") {
        Some(value) if value.kind() != Kind::Object || non_object_schema(tool).is_some() => {
            result.patched(&[("structuredContent", Some(&format!(r#"{{"result":{value}}}"#)))])
        }
        _ => result,
    }
}

/// Says in older kinds of content what an older client has no kind for.
fn with_older_content(result: Object, client: Revision) -> Object {
    let text_block = |json: Json<'_>| Object::of(&[("type", Some(r#""text""#)), ("text", Some(&quote(json.text())))]);
    let older_block = |block: &Object| match &*block.string("type")? {
        "resource_link" => Some(text_block(block.json())),
        "audio" if client < Revision::V2025_03_26 => {
            let (kind, data) = (block.get("mimeType").map(Json::text), block.get("data").map(Json::text));
            let resource = Object::of(&[("uri", Some(r#""audio:content""#)), ("mimeType", kind), ("blob", data)]);
            Some(Object::of(&[("type", Some(r#""resource""#)), ("resource", Some(resource.as_str()))]))
        }
        _ => None,
    };
    if let Some(value) = result.get("structuredContent")
        && result.get("content").is_none_or(|content| content.elements().next().is_none())
    {
        return result.patched(&[("content", Some(&format!("[{}]", text_block(value).as_str())))]);
    }
    let edited = edit_objects(&result, &["content"], &older_block);
    edited.or_else(|| edit_objects(&result, &["messages", "content"], &older_block)).unwrap_or(result)
}

/// A question's params for the client's era. Only the legacy one names each visit to a URL.
pub fn question(params: Object, client: Era) -> Object {
    if client == Era::Legacy && params.string("mode").as_deref() == Some("url") && params.get("elicitationId").is_none()
    {
        return params.patched(&[("elicitationId", Some(&quote(&mews_store::new_id("elicitation"))))]);
    }
    params
}

/// What a client must declare to be asked this question.
pub fn capability_for(question: &Question) -> Option<&'static str> {
    Some(match &*question.method {
        method::LIST_ROOTS => r#"{"roots":{}}"#,
        method::SAMPLE if question.params.get("tools").is_some() => r#"{"sampling":{"tools":{}}}"#,
        method::SAMPLE => r#"{"sampling":{}}"#,
        method::ELICIT if question.params.string("mode").as_deref() == Some("url") => r#"{"elicitation":{"url":{}}}"#,
        method::ELICIT => r#"{"elicitation":{"form":{}}}"#,
        _ => return None,
    })
}

/// A legacy server's error after a question that the client could not be asked, as a modern server would put it.
pub fn for_lack_of(capability: &str, error: Reply) -> Reply {
    let data =
        error.payload().object("data").unwrap_or_default().patched(&[("requiredCapabilities", Some(capability))]);
    let code = code::MISSING_CAPABILITY.to_string();
    error.map(|error| error.patched(&[("code", Some(&code)), ("data", Some(data.as_str()))]))
}
