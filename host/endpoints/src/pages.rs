//! The web UI over HTTP. Its pages read the REST API through the router, as the operator who asked for them.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Query;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::{HeaderMap, HeaderName, Method, Request, StatusCode, header};
use hyper::body::Incoming;
use mews_callers::Operator;
use mews_contract::LANGUAGES;
use mews_ui::{Answer, Visit};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::Handle;
use tower::ServiceExt;

use crate::error::Language;
use crate::{Api, body, cookies};

pub const HOME: &str = "/mcp-settings";
const ASSETS: &str = "/assets/";

const PROTECTION: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         media-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];

/// What can be seen without logging in.
pub fn is_open(path: &str) -> bool {
    matches!(path, "/" | "/login" | "/setup") || path.starts_with(ASSETS)
}

/// Also what a browser asks for in vain, which gets a page that says so.
pub fn owns<B>(request: &Request<B>) -> bool {
    let path = request.uri().path();
    let is_routed = path.starts_with("/api/") || matches!(path, "/healthz" | "/readyz" | "/metrics");
    let wants_page =
        || request.headers().get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    !is_routed && (is_open(path) || mews_ui::is_page(path) || request.method() == Method::GET && wants_page())
}

pub fn to_login<B>(request: &Request<B>, base: &str) -> Response {
    let here = request.uri().path_and_query().map_or(HOME, |here| here.as_str());
    Redirect::to(&format!("{base}/login?next={}", utf8_percent_encode(here, NON_ALPHANUMERIC))).into_response()
}

pub async fn serve(api: &Api, router: &Router, request: Request<Incoming>) -> Response {
    let response = match request.uri().path() {
        "/" => Redirect::to(&format!("{}{HOME}", api.gateway.snapshot.config().base_path())).into_response(),
        path if path.starts_with(ASSETS) => asset(&path[ASSETS.len()..], request.headers()),
        _ => page(api, router, request).await,
    };
    (PROTECTION, response).into_response()
}

fn asset(name: &str, headers: &HeaderMap) -> Response {
    let Some(asset) = mews_ui::asset(name) else { return StatusCode::NOT_FOUND.into_response() };
    let tag = format!("\"{}\"", asset.digest);
    let caching = [(header::ETAG, tag.as_str()), (header::CACHE_CONTROL, "no-cache")];
    match headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, asset.content_type)], asset.bytes).into_response(),
    }
}

/// A `POST` changes nothing: its body is for the page to show.
async fn page(api: &Api, router: &Router, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let chosen = |cookie: &str, among: &[&'static str]| {
        cookies::get(&head.headers, cookie).and_then(|value| among.iter().copied().find(|known| *known == value))
    };
    let language = chosen("mews_language", &LANGUAGES).unwrap_or_else(|| Language::of(&head.headers).0);
    let operator = head.extensions.get::<Operator>().cloned();
    let posted = match head.method == Method::POST && operator.is_some() {
        // An answer may be as large as a server's result.
        true => match body::read(body, api.gateway.mcp.request_limits().0).await {
            Ok(posted) => String::from_utf8(posted.into()).ok(),
            Err(error) => return Language(language).refuse(&error),
        },
        false => None,
    };
    let (router, runtime) = (router.clone(), Handle::current());
    let visit = Visit {
        path: head.uri.path().to_owned(),
        query: Query::<Vec<(String, String)>>::try_from_uri(&head.uri).map(|query| query.0).unwrap_or_default(),
        base: api.gateway.snapshot.config().base_path().to_owned(),
        language,
        theme: chosen("mews_theme", &["light", "dark"]),
        posted,
        api: Arc::new(move |address| {
            let answer = runtime.block_on(read(router.clone(), address, operator.clone(), language));
            answer.unwrap_or(Answer { status: 500, body: String::new() })
        }),
    };
    let Ok(Answer { status, body }) = tokio::task::spawn_blocking(|| mews_ui::render(visit)).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    (StatusCode::from_u16(status).unwrap_or_default(), [(header::CACHE_CONTROL, "no-store")], Html(body))
        .into_response()
}

async fn read(router: Router, address: &str, operator: Option<Operator>, language: &str) -> Option<Answer> {
    let request = Request::get(format!("/api/v1{address}")).header(header::ACCEPT_LANGUAGE, language);
    let request = match operator {
        Some(operator) => request.extension(operator),
        None if address.split('?').next() == Some("/login") => request,
        None => return None,
    };
    let Ok(response) = router.oneshot(request.body(Body::empty()).ok()?).await;
    // A stream would never end.
    response.headers().get(header::CONTENT_TYPE).filter(|kind| *kind == "application/json")?;
    let status = response.status().as_u16();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.ok()?;
    Some(Answer { status, body: String::from_utf8(body.into()).ok()? })
}
