//! Turns a request into the bytes and headers that a server of either era expects.

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use mews_wire::headers::{self, Param};
use mews_wire::protocol::TASKS_EXTENSION;
use mews_wire::{Era, Json, Object, Patch, Raw, encode_request, meta, method};

use crate::Requester;

pub(crate) const CLIENT_INFO: &str = concat!(r#"{"name":"mews","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

/// What Mews can relay. It is declared where the server will meet more than one client, and a
/// client that lacks one of these answers that question with an error.
pub(crate) const RELAYED_CAPABILITIES: &str = concat!(
    r#"{"roots":{"listChanged":true},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},"#,
    r#""extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#
);

/// A server tells of tasks only those who declare them.
const LISTENING_CAPABILITIES: &str = r#"{"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;

#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    pub method: &'a str,
    /// As the client sent them, `_meta` included: it tells the client's era.
    pub params: &'a Object,
    /// Edits to `params`, applied in the same pass as this crate's.
    pub patch: &'a [Patch<'a>],
    /// The tool's definition, for `Mcp-Param` headers.
    pub tool: Option<&'a Object>,
    /// The fields of a W3C trace context, for `_meta` and the headers. They replace the caller's.
    pub trace: &'a [(&'static str, String)],
}

pub(crate) type Headers = Vec<(HeaderName, HeaderValue)>;

/// A request that is ready to go.
#[derive(Clone)]
pub(crate) struct Encoded {
    pub id: u64,
    pub body: Bytes,
    pub headers: Headers,
}

impl<'a> Outgoing<'a> {
    /// A request of Mews's own.
    pub(crate) fn own(method: &'a str, params: &'a Object) -> Self {
        Self { method, params, patch: &[], tool: None, trace: &[] }
    }

    pub(crate) fn encode(
        &self,
        id: u64,
        era: Era,
        over_http: bool,
        caller: Option<&Requester<'_>>,
        with_progress: bool,
    ) -> Encoded {
        let mut old_meta = self.value("_meta").and_then(|old| Object::from_raw(Raw::from(old))).unwrap_or_default();
        let caller_era = if old_meta.get(meta::PROTOCOL_VERSION).is_some() { Era::Modern } else { Era::Legacy };
        let is_modern = era == Era::Modern;

        let mut headers = if is_modern && over_http { self.mirrored() } else { Vec::new() };
        for (field, value) in self.trace {
            let value = Some(value).filter(|value| !value.is_empty());
            old_meta = old_meta.patched(&[(field, value.map(|value| mews_wire::quote(value)).as_deref())]);
            headers.extend(value.and_then(|value| Some((HeaderName::from_static(field), value.parse().ok()?))));
        }

        // Some servers take only one type of token, which their clients then use.
        let is_text = old_meta.get(meta::PROGRESS_TOKEN).is_some_and(|token| token.text().starts_with('"'));
        let token = with_progress.then(|| if is_text { format!(r#""{id}""#) } else { id.to_string() });
        let level = caller.filter(|_| is_modern).and_then(|caller| caller.log_level).map(mews_wire::quote);
        let translated =
            caller.filter(|_| is_modern && caller_era != era).and_then(|caller| without_tasks(caller.capabilities));
        let capabilities = match caller {
            Some(caller) => caller.capabilities.text(),
            None if self.method == method::LISTEN => LISTENING_CAPABILITIES,
            None => RELAYED_CAPABILITIES,
        };
        let meta_patch = [
            (meta::PROGRESS_TOKEN, token.as_deref()),
            (meta::PROTOCOL_VERSION, is_modern.then_some(r#""2026-07-28""#)),
            (meta::CLIENT_CAPABILITIES, is_modern.then(|| translated.as_ref().map_or(capabilities, Object::as_str))),
            (meta::CLIENT_INFO, is_modern.then_some(CLIENT_INFO)),
            (meta::LOG_LEVEL, level.as_deref()),
        ];
        let mut new_meta = String::with_capacity(old_meta.patched_size(&meta_patch));
        old_meta.write_patched(&mut new_meta, &meta_patch);

        let mut patch = Vec::with_capacity(self.patch.len() + 2);
        patch.push(("_meta", Some(new_meta.as_str()).filter(|text| *text != "{}")));
        if self.method == method::CALL_TOOL
            && (is_modern || caller_era != era)
            && !self.patch.iter().any(|(key, _)| *key == "task")
        {
            patch.push(("task", None));
        }
        patch.extend_from_slice(self.patch);
        Encoded { id, body: encode_request(id, self.method, self.params, &patch).into(), headers }
    }

    /// A member of `params` as the server will see it.
    fn value(&self, key: &str) -> Option<Json<'a>> {
        match self.patch.iter().find(|(patched, _)| *patched == key) {
            Some((_, value)) => value.map(Json::assume_valid),
            None => self.params.get(key),
        }
    }

    fn mirrored(&self) -> Headers {
        let mut mirrored = Vec::with_capacity(2);
        let mut push = |name, value: &str| {
            mirrored.extend(HeaderValue::from_str(&headers::encode(value)).ok().map(|value| (name, value)));
        };
        push(const { HeaderName::from_static(headers::METHOD) }, self.method);
        if let Some(name) = headers::name_key(self.method).and_then(|key| self.value(key)?.as_str()) {
            push(const { HeaderName::from_static(headers::NAME) }, &name);
        }
        if let (Some(tool), Some(arguments)) = (self.tool, self.value("arguments")) {
            for param in Param::of_tool(tool).unwrap_or_default() {
                if let (Some(value), Ok(name)) = (param.value(arguments), HeaderName::try_from(&param.header)) {
                    push(name, &value);
                }
            }
        }
        mirrored
    }
}

/// The two eras' tasks differ, so neither is declared to the other. `None` if there is nothing to remove.
pub(crate) fn without_tasks(capabilities: Json<'_>) -> Option<Object> {
    let capabilities = Some(capabilities).filter(|declared| declared.text().contains("tasks"))?;
    let capabilities = Object::from_raw(capabilities.into())?;
    let extensions = capabilities.object("extensions").map(|all| all.patched(&[(TASKS_EXTENSION, None)]));
    Some(capabilities.patched(&[("tasks", None), ("extensions", extensions.as_ref().map(Object::as_str))]))
}
