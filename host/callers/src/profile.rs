//! What a client says of itself.

use mews_wire::protocol::LOG_LEVELS;
use mews_wire::{Era, Json, Kind, Object, Raw, Reply, Revision, code, headers, meta};
use serde_json::json;

/// A session keeps them for as long as it lasts.
pub const MAX_CAPABILITIES_BYTES: usize = 8192;

/// What a client says of itself: once in a session, or with each modern request.
#[derive(Clone)]
pub struct Profile {
    pub revision: Revision,
    pub capabilities: Raw,
    pub log_level: Option<&'static str>,
}

impl Default for Profile {
    fn default() -> Self {
        Self { revision: Revision::LATEST_LEGACY, capabilities: Object::EMPTY.raw().clone(), log_level: None }
    }
}

impl Profile {
    pub fn of_initialize(params: &Object) -> Self {
        let asked = params.string("protocolVersion").and_then(|version| Revision::parse(&version));
        let capabilities = params
            .get("capabilities")
            .filter(|value| value.kind() == Kind::Object && value.text().len() <= MAX_CAPABILITIES_BYTES);
        Self {
            revision: asked.filter(|asked| asked.era() == Era::Legacy).unwrap_or(Revision::LATEST_LEGACY),
            capabilities: capabilities.unwrap_or(Json::EMPTY_OBJECT).into(),
            log_level: None,
        }
    }

    pub fn wants_log(&self, params: &Object) -> bool {
        let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
        match self.log_level {
            Some(least) => params.string("level").and_then(|level| rank(&level)) >= rank(least),
            None => self.revision.era() == Era::Legacy,
        }
    }

    /// Reads a modern request's `_meta`, whose version must be the one in the request's header.
    pub fn of_request(params: &Object, header_version: Option<&str>) -> Result<Self, Reply> {
        let (mut version, mut capabilities, mut level) = (None, None, None);
        for (key, value) in params.get("_meta").into_iter().flat_map(Json::members) {
            match &*key {
                meta::PROTOCOL_VERSION => version = value.as_str(),
                meta::CLIENT_CAPABILITIES => capabilities = Some(value).filter(|value| value.kind() == Kind::Object),
                meta::LOG_LEVEL => level = Some(value),
                _ => {}
            }
        }
        let missing = |key| Reply::error(code::INVALID_PARAMS, format_args!("`_meta` lacks `{key}`"));
        let version = version.ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        if header_version != Some(&version) {
            return Err(header_mismatch(headers::PROTOCOL_VERSION));
        }
        let revision = Revision::parse(&version).filter(|revision| revision.era() == Era::Modern);
        Ok(Self {
            revision: revision.ok_or_else(|| unsupported_version(&version))?,
            capabilities: params.raw().share(capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?),
            log_level: level.map(|level| log_level(Some(level))).transpose()?,
        })
    }
}

pub fn log_level(level: Option<Json<'_>>) -> Result<&'static str, Reply> {
    let level = level.and_then(Json::as_str);
    let known = LOG_LEVELS.into_iter().find(|known| level.as_deref() == Some(known));
    known.ok_or_else(|| Reply::error(code::INVALID_PARAMS, format_args!("the log level is one of {LOG_LEVELS:?}")))
}

pub fn header_mismatch(header: &str) -> Reply {
    Reply::error(code::HEADER_MISMATCH, format_args!("the `{header}` header is missing or differs from the body"))
}

pub fn unsupported_version(requested: &str) -> Reply {
    let data = json!({"supported": Revision::ALL, "requested": requested}).to_string();
    Reply::error_with(code::UNSUPPORTED_VERSION, "unsupported protocol version", Some(&data))
}
