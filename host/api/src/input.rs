//! Extractors that refuse in the API's own form, within the configured limits.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::response::{IntoResponse, Response};
use http::header;
use http::request::Parts;
use mews_admin::etag::IfMatch;
use mews_contract::Error;
use mews_wire::{Object, Rules};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use mews_endpoints::error::{Refused, Result};
use mews_endpoints::{Api, body};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;

/// The `{id}` of a path.
#[derive(Deserialize, IntoParams)]
pub struct Which {
    /// Its id. For a server or a connection, its name will do. A `/` in it is written `%2F`.
    pub id: String,
}

/// A JSON object. An empty body is one with no keys.
pub struct Input<T, const MAX_BYTES: usize = { usize::MAX }>(pub T);

impl<T: DeserializeOwned, const MAX_BYTES: usize> FromRequest<Arc<Api>> for Input<T, MAX_BYTES> {
    type Rejection = Refused;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (max_bytes, max_depth) = api.gateway.mcp.request_limits();
        let bytes = body::read(request.into_body(), max_bytes.min(MAX_BYTES)).await?;
        let object = if bytes.is_empty() {
            Object::EMPTY
        } else {
            Object::parse(bytes, Rules::strict(max_depth)).map_err(Error::invalid)?
        };
        let decoded = axum::Json::from_bytes(object.as_str().as_bytes());
        Ok(Self(decoded.map_err(|rejection| Error::invalid(cause(&rejection)))?.0))
    }
}

pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(
            axum::extract::Query::try_from_uri(&parts.uri).map_err(|rejection| Error::invalid(cause(&rejection)))?.0,
        ))
    }
}

/// The `If-Match` header of an edit.
#[derive(IntoParams)]
#[into_params(names("If-Match"), parameter_in = Header)]
pub struct Condition(
    /// The `etag` that was read. If that is no longer the current one, the answer is 412 and nothing changes.
    #[param(value_type = Option<String>)]
    pub IfMatch,
);

impl<S: Sync> FromRequestParts<S> for Condition {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let values = parts.headers.get_all(header::IF_MATCH).iter();
        let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        Ok(Self(if values.is_empty() { IfMatch::ANY } else { IfMatch::parse(&values.join(",")) }))
    }
}

/// A JSON answer with its `ETag`. That tells edits apart, and not such things as a server's status, so it must not
/// serve a cache.
pub struct Tagged<T>(pub String, pub T);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(header::ETAG, &*self.0), (header::CACHE_CONTROL, "no-store")], axum::Json(self.1)).into_response()
    }
}

/// Without the framework's preamble.
fn cause(rejection: &dyn std::error::Error) -> String {
    rejection.source().unwrap_or(rejection).to_string()
}

pub fn page_size(limit: Option<u32>) -> u32 {
    limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)
}
