//! Finds the credential in a request.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, Method, header};
use mews_admin::Admin;
use mews_admin::login::Login;
use mews_callers::{Identity, Operator};
use mews_contract::Result;
use mews_gateway::Gateway;

use crate::cookies;
use crate::guard::{address, is_own_origin};

const SESSION_CHECK: Duration = Duration::from_secs(5);
pub const BRIDGE_SECRET: HeaderName = HeaderName::from_static(mews_wire::headers::BRIDGE_SECRET);

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

/// The admin token, or the cookie of a login.
pub async fn operator(
    Admin { gateway, login, .. }: &Admin,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Option<Operator>> {
    if let Some(token) = bearer(headers) {
        return Ok(gateway.auth.operator(token));
    }
    // A browser adds the cookie whichever page asks, and names that page's origin in every request that changes.
    let is_own_page = headers
        .get(header::ORIGIN)
        .map_or(method.is_safe(), |origin| is_own_origin(origin, headers, &gateway.snapshot.config()));
    match cookies::session(headers).filter(|_| is_own_page) {
        Some(session) => login.session_operator(&session).await,
        None => Ok(None),
    }
}

/// Ends when the login that made this request has ended, on any replica. The admin token never does.
pub async fn logged_out(login: Arc<Login>, headers: HeaderMap) {
    let Some(session) = cookies::session(&headers).filter(|_| bearer(&headers).is_none()) else {
        return std::future::pending().await;
    };
    loop {
        tokio::time::sleep(SESSION_CHECK).await;
        if !matches!(login.session_operator(&session).await, Ok(Some(_))) {
            return;
        }
    }
}

/// An agent's token or a turn's secret. It fails when the database is needed to tell.
pub async fn agent(gateway: &Gateway, headers: &HeaderMap, peer: IpAddr) -> Result<Option<Identity>> {
    gateway.replicas.require_confirmed()?;
    let token = bearer(headers).filter(|_| !headers.contains_key(BRIDGE_SECRET));
    let by_token = || gateway.auth.agent_identity(token?);
    if let Some(identity) = by_token() {
        return Ok(Some(identity));
    }
    // Looking for a turn has taken in a token that another replica has only just issued.
    Ok(turn(gateway, headers, peer).await?.or_else(by_token))
}

/// The token or secret that the request gives, whoever's it is.
pub fn any(headers: &HeaderMap) -> Option<&str> {
    headers.get(BRIDGE_SECRET).map_or_else(|| bearer(headers), |secret| secret.to_str().ok())
}

pub async fn turn(gateway: &Gateway, headers: &HeaderMap, peer: IpAddr) -> Result<Option<Identity>> {
    gateway.replicas.require_confirmed()?;
    let Some(secret) = any(headers) else { return Ok(None) };
    let mut hops = proxied_for(headers);
    hops.push(Some(peer));
    match gateway.auth.turn_identity(secret, &hops).await? {
        // Its agent may be new too.
        None if gateway.replicas.is_replica() => {
            Box::pin(async {
                gateway.replicas.catch_up().await?;
                gateway.auth.turn_identity(secret, &hops).await
            })
            .await
        }
        found => Ok(found),
    }
}

/// Each client that a proxy reports; `None` for one that it hides or garbles.
fn proxied_for(headers: &HeaderMap) -> Vec<Option<IpAddr>> {
    let values = |name| headers.get_all(name).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let forwarded = values("forwarded").map(|element| {
        let mut pairs = element.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("for")).map_or("", |(_, node)| node)
    });
    forwarded.chain(values("x-forwarded-for")).chain(values("x-real-ip")).map(address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reported_client_is_found() {
        for (name, value, expected) in [
            ("x-forwarded-for", "127.0.0.1, 192.0.2.7:4711", vec!["127.0.0.1", "192.0.2.7"]),
            ("x-real-ip", "2001:db8::1", vec!["2001:db8::1"]),
            ("forwarded", r#"proto=https;For="[::1]:80", for=192.0.2.7"#, vec!["::1", "192.0.2.7"]),
            ("forwarded", "for=_hidden", vec![""]),
            ("forwarded", "proto=https", vec![""]),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(
                proxied_for(&headers),
                expected.iter().map(|hop| hop.parse().ok()).collect::<Vec<_>>(),
                "{value}"
            );
        }
    }
}
