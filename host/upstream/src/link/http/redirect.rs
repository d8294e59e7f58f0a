//! Where a server may send Mews on to. It is never another host, which would get the credentials.

use url::Url;

use crate::{Error, ErrorCode};

/// Where `location` leads from `from`.
pub fn destination(from: &Url, location: &[u8]) -> Result<Url, Error> {
    let to = str::from_utf8(location).ok().and_then(|location| from.join(location).ok());
    let to = to.ok_or_else(|| Error::new(ErrorCode::Protocol, "the server points to something that is not a URL"))?;
    let schemes = (from.host() == to.host()).then(|| (from.scheme(), to.scheme()));
    if to.origin() == from.origin() || schemes == Some(("http", "https")) && from.port().or(to.port()).is_none() {
        return Ok(to);
    }
    // A server behind a proxy knows neither the scheme nor the port that it is reached by.
    let adds_slash = schemes.is_some() && to.path() != from.path() && is_same_resource(from, &to);
    if schemes == Some(("https", "http")) || adds_slash {
        let mut kept = from.clone();
        kept.set_path(to.path());
        kept.set_query(to.query());
        return Ok(kept);
    }
    let origin = to.origin().ascii_serialization();
    let message = format!("the server points to another origin, {origin}: if you trust it, make it the `url`");
    Err(Error::new(ErrorCode::InvalidConfig, message))
}

/// Whether their paths differ in a final slash at most.
pub fn is_same_resource(from: &Url, to: &Url) -> bool {
    from.path().trim_end_matches('/') == to.path().trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_redirect_never_leaves_the_host_or_tls() {
        for (from, location, expected) in [
            ("https://h/mcp", "/v2?a=b", Some("https://h/v2?a=b")),
            ("https://h/mcp", "http://h/mcp/", Some("https://h/mcp/")),
            ("https://h:8443/sse", "http://h:8000/messages?s=1", Some("https://h:8443/messages?s=1")),
            ("http://h:8080/mcp", "http://h/mcp/", Some("http://h:8080/mcp/")),
            ("http://h/mcp", "https://h/mcp", Some("https://h/mcp")),
            ("http://h:8080/mcp", "https://h:8443/mcp", None),
            ("https://h/mcp", "https://h:8443/mcp", None),
            ("https://h/mcp", "https://other/mcp/", None),
            ("https://h/mcp", "http://h@other/mcp", None),
            ("https://h/mcp", "//other/mcp", None),
        ] {
            let to = super::destination(&from.parse().unwrap(), location.as_bytes());
            assert_eq!(to.ok().as_ref().map(url::Url::as_str), expected, "{from} {location}");
        }
    }
}
