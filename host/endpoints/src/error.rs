//! The one place where an error becomes an HTTP answer.

use std::convert::Infallible;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use mews_contract::{Error, ErrorKind, LANGUAGES};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct ErrorBody {
    /// In the language of `Accept-Language`.
    error: String,
    code: String,
}

pub fn status(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::Stale => StatusCode::PRECONDITION_FAILED,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::TooMany => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::Misdirected => StatusCode::MISDIRECTED_REQUEST,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// The one of Mews's languages that the request prefers.
#[derive(Clone, Copy)]
pub struct Language(pub &'static str);

impl Language {
    pub fn of(headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let known = |tag: String| {
            LANGUAGES
                .into_iter()
                .find(|known| tag.split('-').next().is_some_and(|main| main.eq_ignore_ascii_case(known)))
        };
        Self(accept_language::parse(accepted).into_iter().find_map(known).unwrap_or(LANGUAGES[0]))
    }

    pub fn refuse(self, error: &Error) -> Response {
        let mut response = (status(error), Json(ErrorBody { error: error.message(self.0), code: error.code().into() }))
            .into_response();
        if error.kind == ErrorKind::Unauthenticated {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="mews""#));
        }
        response
    }
}

impl<S: Sync> FromRequestParts<S> for Language {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Infallible> {
        Ok(Self::of(&parts.headers))
    }
}

/// A handler's error. It rides on the response until [`translate`] knows the language.
pub struct Refused(Error);

pub type Result<T> = std::result::Result<T, Refused>;

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (status(&self.0), axum::Extension(self.0)).into_response()
    }
}

pub async fn translate(language: Language, mut response: Response) -> Response {
    let error = response.extensions_mut().remove::<Error>().or_else(|| routers_own(&response));
    error.map_or(response, |error| language.refuse(&error))
}

/// The router refuses some requests before any handler, and not in JSON.
fn routers_own(response: &Response) -> Option<Error> {
    let is_json = || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    match response.status() {
        StatusCode::METHOD_NOT_ALLOWED => Some(Error::new(ErrorKind::WrongMethod, "method_not_allowed")),
        StatusCode::BAD_REQUEST if !is_json() => Some(Error::invalid("a part of the path cannot be read")),
        _ => None,
    }
}
