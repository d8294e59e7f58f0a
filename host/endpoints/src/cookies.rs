//! The cookies of the web UI.

use std::time::Duration;

use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderName, Uri, header};

pub fn get(headers: &HeaderMap, name: &str) -> Option<String> {
    // Another program on this host may have set one that is not ASCII.
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name).map(|it| it.value().to_owned())
}

/// A browser shares cookies between a host's ports, and each port may have a Mews of its own.
fn session_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    match host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok()) {
        Some(port) => format!("mews_session_{port}"),
        None => "mews_session".to_owned(),
    }
}

pub fn session(headers: &HeaderMap) -> Option<String> {
    get(headers, &session_name(headers))
}

/// The header that answers a login. `Origin` says whether the browser came by HTTPS, whatever proxy lies
/// between; without one, `own_url` does.
pub fn set_session(request: &HeaderMap, own_url: &str, token: String, lifetime: Duration) -> [(HeaderName, String); 1] {
    let origin = request.get(header::ORIGIN).map_or(own_url.as_bytes(), |origin| origin.as_bytes());
    let cookie = Cookie::build((session_name(request), token))
        .path(own_url.parse::<Uri>().map_or("/".to_owned(), |url| url.path().to_owned()))
        .http_only(true)
        // Strict would log out whoever returns from a server's sign-in page.
        .same_site(SameSite::Lax)
        .secure(origin.starts_with(b"https://"))
        .max_age(lifetime.try_into().unwrap_or_default());
    [(header::SET_COOKIE, cookie.to_string())]
}
