//! Keeps web pages out: the `Host` and `Origin` checks, and CORS for the origins that are let in.

use std::net::IpAddr;

use axum::response::{IntoResponse, Response};
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Request, StatusCode};
use mews_config::Config;
use mews_contract::{Error, ErrorKind};

/// Returns the request's origin if it is an allowed one other than Mews's own.
pub fn check(headers: &HeaderMap, config: &Config) -> Result<Option<HeaderValue>, Error> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !is_own_host(host, config) {
        return Err(Error::new(ErrorKind::Forbidden, "host_forbidden"));
    }
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(None) };
    if is_own_origin(origin, headers, config) {
        return Ok(None);
    }
    let text = origin.to_str().unwrap_or_default();
    let is_allowed =
        config.security.allowed_origins.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(text));
    is_allowed.then(|| Some(origin.clone())).ok_or_else(|| Error::new(ErrorKind::Forbidden, "origin_forbidden"))
}

pub fn is_own_origin(origin: &HeaderValue, headers: &HeaderMap, config: &Config) -> bool {
    let origin = origin.to_str().unwrap_or_default();
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // A proxy may have put its own idea of the host in `Host`.
    config.public_origin().is_some_and(|url| url.eq_ignore_ascii_case(origin))
        || origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
}

/// `host:port` or `[v6]:port` without the port and the brackets.
fn without_port(authority: &str) -> &str {
    match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']').map_or(authority, |(address, _)| address),
        None => authority
            .split_once(':')
            .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
            .map_or(authority, |(host, _)| host),
    }
}

/// The nearest sender that is not a trusted proxy. Anyone may write the start of `X-Forwarded-For`.
pub fn source(headers: &HeaderMap, peer: IpAddr, config: &Config) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().map(|line| line.to_str().unwrap_or_default());
    let mut senders = lines.flat_map(|line| line.split(',')).rev().map_while(address);
    let mut source = peer;
    while config.security.trusted_proxies.iter().any(|proxies| proxies.contains(&source.to_canonical()))
        && let Some(sender) = senders.next()
    {
        source = sender;
    }
    source
}

/// As a proxy writes it, perhaps with a port.
pub fn address(node: &str) -> Option<IpAddr> {
    let node = node.trim().trim_matches('"');
    node.parse().or_else(|_| without_port(node).parse()).ok()
}

/// DNS rebinding needs a name, so any address is safe.
fn is_own_host(host: &str, config: &Config) -> bool {
    let public = || Some(without_port(config.public_origin()?.split_once("://")?.1));
    let name = without_port(host);
    name.parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || public().is_some_and(|public| public.eq_ignore_ascii_case(name))
        || config
            .security
            .allowed_hosts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(host))
}

pub fn preflight<B>(request: &Request<B>) -> Option<Response> {
    let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, PUT, DELETE")),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.unwrap_or(HeaderValue::from_static("authorization"))),
    ];
    (request.method() == Method::OPTIONS).then(|| (StatusCode::NO_CONTENT, headers).into_response())
}

pub fn share_with(origin: HeaderValue, headers: &mut HeaderMap) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(mews_wire::headers::SESSION_ID));
    headers.append(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("etag"));
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_is_believed() {
        let security =
            mews_config::Security { trusted_proxies: vec!["10.0.0.0/8".parse().unwrap()], ..Default::default() };
        let config = Config { security, ..Config::default() };
        for (peer, forwarded, expected) in [
            ("192.0.2.1", "192.0.2.2", "192.0.2.1"),
            ("10.0.0.1", "192.0.2.3, 192.0.2.2", "192.0.2.2"),
            ("::ffff:10.0.0.1", "192.0.2.3, [2001:db8::1]:80, 10.0.0.2", "2001:db8::1"),
            ("10.0.0.1", "192.0.2.3, unknown", "10.0.0.1"),
        ] {
            let headers = [("x-forwarded-for".parse().unwrap(), forwarded.parse().unwrap())].into_iter().collect();
            assert_eq!(source(&headers, peer.parse().unwrap(), &config).to_string(), expected);
        }
    }

    #[test]
    fn only_own_hosts_and_origins_pass() {
        let (allowed_hosts, allowed_origins) = (vec!["mews.example".into()], vec!["https://app.example/".into()]);
        let security = mews_config::Security { allowed_hosts, allowed_origins, ..Default::default() };
        let config = Config { security, public_url: Some("https://public.example/gw".into()), ..Config::default() };
        for (host, origin, expected) in [
            ("127.0.0.1:7411", None, Ok(false)),
            ("[::1]:7411", Some("http://[::1]:7411"), Ok(false)),
            ("LocalHost", None, Ok(false)),
            ("mews.example:443", Some("https://app.example"), Ok(true)),
            ("Public.example", Some("https://public.example"), Ok(false)),
            ("127.0.0.1:7411", Some("https://public.example"), Ok(false)),
            ("127.0.0.1:7411", Some("http://public.example"), Err("origin_forbidden")),
            ("public.example.other.example", None, Err("host_forbidden")),
            ("", None, Err("host_forbidden")),
            ("localhost.other.example", None, Err("host_forbidden")),
            ("127.0.0.1.other.example:7411", None, Err("host_forbidden")),
            ("localhost:7411", Some("http://localhost:3000"), Err("origin_forbidden")),
            ("localhost:7411", Some("null"), Err("origin_forbidden")),
        ] {
            let headers = [(header::HOST, Some(host)), (header::ORIGIN, origin)];
            let headers =
                headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().unwrap()))).collect();
            let checked = check(&headers, &config);
            assert_eq!(checked.as_ref().map(Option::is_some).map_err(Error::code), expected, "{host} {origin:?}");
        }
    }
}
