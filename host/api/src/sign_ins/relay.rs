//! Answering at a loopback `redirect_uri` that was registered for another program.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use axum::Router;
use axum::extract::RawQuery;
use axum::response::{IntoResponse, Redirect};
use http::{StatusCode, Uri};
use mews_admin::sign_ins::TIME_TO_SIGN_IN;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Sends the browser on to `callback`, once and for as long as a sign-in may take. Where the port is taken, the person
/// pastes the address instead.
pub async fn listen(redirect_uri: &str, callback: String) {
    let Some(uri) = redirect_uri.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http")) else { return };
    let addresses: Vec<IpAddr> = match uri.host().unwrap_or_default().trim_matches(['[', ']']) {
        "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        host => Vec::from_iter(host.parse().ok().filter(IpAddr::is_loopback)),
    };
    let (finish, done) = watch::channel(());
    let router = Router::new().fallback(async move |RawQuery(query): RawQuery| {
        let query = query.unwrap_or_default();
        if !query.split('&').any(|pair| pair.starts_with("state=")) {
            return StatusCode::NOT_FOUND.into_response();
        }
        finish.send_replace(());
        Redirect::to(&format!("{callback}?{query}")).into_response()
    });
    for address in addresses {
        let Ok(listener) = TcpListener::bind((address, uri.port_u16().unwrap_or(80))).await else { return };
        let mut done = done.clone();
        let ended = async move { drop(tokio::time::timeout(TIME_TO_SIGN_IN, done.changed()).await) };
        tokio::spawn(axum::serve(listener, router.clone()).with_graceful_shutdown(ended).into_future());
    }
}
