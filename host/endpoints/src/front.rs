//! The way of every request: guard, authenticate, then the entrance.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, Uri};
use hyper::body::Incoming;
use mews_contract::{Error, ErrorKind};
use mews_oauth::{CALLBACK_PATH, CLIENT_DOCUMENT_PATH};
use tower::ServiceExt;

use crate::error::Language;
use crate::{Api, credentials, guard, mcp, pages, relay};

/// Who may use a path. A path that is not named here is the operator's, so a new route is closed until it is.
#[derive(Clone, Copy)]
enum Audience {
    Anyone,
    Agents,
    Turns,
    Operators,
}

fn audience(path: &str) -> Audience {
    match path {
        _ if mcp::endpoint(path).is_some() => Audience::Agents,
        "/healthz" | "/readyz" => Audience::Anyone,
        CALLBACK_PATH | CLIENT_DOCUMENT_PATH => Audience::Anyone,
        "/api/v1/mcp/tools/list" | "/api/v1/mcp/tools/call" => Audience::Agents,
        "/api/v1/internal/cli-mcp/tools/list" | "/api/v1/internal/cli-mcp/tools/call" => Audience::Turns,
        "/api/v1/login" | "/api/v1/login/password" => Audience::Anyone,
        _ if pages::is_open(path) => Audience::Anyone,
        _ => Audience::Operators,
    }
}

pub fn is_open(path: &str) -> bool {
    matches!(audience(path), Audience::Anyone)
}

/// A change runs to its end, with its record, also if its client hangs up. A held call must notice that.
fn is_change(method: &Method, path: &str) -> bool {
    let is_call_route = |caller: &str| caller.ends_with("/tools") || caller.starts_with("/api/v1/agents/");
    let is_tool_call = method == Method::POST && path.strip_suffix("/call").is_some_and(is_call_route);
    method != Method::GET && !is_tool_call
}

/// A proxy may or may not take the path of `public_url` off, and a browser on this machine passes no proxy.
fn without_base(uri: &Uri, base: &str) -> Option<Uri> {
    let rest =
        uri.path().strip_prefix(base).filter(|rest| !base.is_empty() && (rest.is_empty() || rest.starts_with('/')))?;
    let path = uri.path();
    if is_open(path) || path.starts_with("/api/v1/") || mcp::endpoint(path).is_some() || mews_ui::is_page(path) {
        return None;
    }
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("/{}{query}", rest.trim_start_matches('/')).parse().ok()
}

pub struct Front {
    api: Arc<Api>,
    router: Router,
}

impl Front {
    pub fn new(api: Arc<Api>, router: Router) -> Self {
        Self { router, api }
    }

    pub async fn handle(&self, mut request: Request<Incoming>, peer: IpAddr) -> Response {
        if let Some(inner) = without_base(request.uri(), self.api.gateway.snapshot.load().config.base_path()) {
            *request.uri_mut() = inner;
        }
        // Before the credential: a page that has rebound a name must learn nothing, not even whether one is right.
        let cross_origin = match guard::check(request.headers(), &self.api.gateway.snapshot.config()) {
            Ok(cross_origin) => cross_origin,
            Err(error) => return Language::of(request.headers()).refuse(&error),
        };
        // A browser sends no credential with its preflight.
        let mut response = match cross_origin.as_ref().and_then(|_| guard::preflight(&request)) {
            Some(preflight) => preflight,
            None => self.enter(request, peer).await,
        };
        if let Some(origin) = cross_origin {
            guard::share_with(origin, response.headers_mut());
        }
        response
    }

    async fn enter(&self, mut request: Request<Incoming>, mut peer: IpAddr) -> Response {
        if self.api.gateway.replicas.is_replica() {
            match relay::admit(&self.api.gateway, &mut request, peer) {
                Ok(from) => peer = from,
                Err(error) => return Language::of(request.headers()).refuse(&error),
            }
        }
        let (gateway, headers) = (&self.api.gateway, request.headers());
        let unauthenticated = |code| Language::of(headers).refuse(&Error::new(ErrorKind::Unauthenticated, code));
        match audience(request.uri().path()) {
            Audience::Anyone => {
                let source = guard::source(headers, peer, &gateway.snapshot.config());
                request.extensions_mut().insert(source);
            }
            Audience::Agents => match credentials::agent(gateway, headers, peer).await {
                // The hot path has no use for the router.
                Ok(Some(identity)) if mcp::endpoint(request.uri().path()).is_some() => {
                    return mcp::handle(gateway, identity, request).await;
                }
                Ok(Some(identity)) => drop(request.extensions_mut().insert(identity)),
                Ok(None) => return unauthenticated("agent_required"),
                Err(error) => return Language::of(headers).refuse(&error),
            },
            Audience::Turns => match credentials::turn(gateway, headers, peer).await {
                Ok(Some(identity)) => drop(request.extensions_mut().insert(identity)),
                Ok(None) => return unauthenticated("turn_required"),
                Err(error) => return Language::of(headers).refuse(&error),
            },
            Audience::Operators => {
                match Box::pin(credentials::operator(&self.api.admin, request.method(), headers)).await {
                    Ok(Some(operator)) => {
                        // An operator sees what another replica acknowledged. Without the database, the last state will do.
                        let _ = Box::pin(gateway.replicas.catch_up()).await;
                        request.extensions_mut().insert(operator);
                    }
                    Ok(None) if pages::owns(&request) => {
                        return pages::to_login(&request, gateway.snapshot.config().base_path());
                    }
                    Ok(None) => return unauthenticated("operator_required"),
                    Err(error) => return Language::of(headers).refuse(&error),
                }
            }
        }
        if pages::owns(&request) {
            return Box::pin(pages::serve(&self.api, &self.router, request)).await;
        }
        let is_change = is_change(request.method(), request.uri().path());
        let routed = Box::pin(self.router.clone().oneshot(request.map(Body::new)));
        let Ok(response) = match is_change {
            true => {
                tokio::spawn(routed).await.unwrap_or_else(|_| Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response()))
            }
            false => routed.await,
        };
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_path_comes_off_once() {
        for (base, uri, expected) in [
            ("/gw", "/gw", Some("/")),
            ("/gw", "/gw/mcp?a=b", Some("/mcp?a=b")),
            ("/gw", "/gwen", None),
            ("/gw", "/mcp", None),
            ("/mcp", "/mcp/mcp", Some("/mcp")),
            ("/mcp", "/mcp/servers/a", None),
            ("/api", "/api/v1/status", None),
            ("", "/nothing", None),
        ] {
            let inner = without_base(&uri.parse().unwrap(), base).map(|inner| inner.to_string());
            assert_eq!(inner.as_deref(), expected, "{base} {uri}");
        }
    }

    #[test]
    fn what_is_named_call_is_still_changed() {
        for (method, path, expected) in [
            (Method::POST, "/api/v1/mcp/tools/call", false),
            (Method::POST, "/api/v1/internal/cli-mcp/tools/call", false),
            (Method::POST, "/api/v1/agents/call/call", false),
            (Method::GET, "/api/v1/agents/call", false),
            (Method::PUT, "/api/v1/agents/call", true),
            (Method::PUT, "/api/v1/agents/a/tools/call", true),
            (Method::DELETE, "/api/v1/mcp/servers/call", true),
            (Method::POST, "/api/v1/media/providers/call", true),
        ] {
            assert_eq!(is_change(&method, path), expected, "{method} {path}");
        }
    }
}
