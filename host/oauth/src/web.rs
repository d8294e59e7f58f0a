//! Requests to addresses that a server has named, and so must not lead wherever it likes.

use std::time::Duration;

use http::{Request, Response};
use mews_config::{OAuth, Tls};
use mews_http::{Client, Error, Reach, is_loopback};
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use url::Url;

pub const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY: usize = 1 << 20;

/// The web as one server's sign-in may see it.
#[derive(Clone)]
pub struct Web {
    /// Without its query, which may hold a key.
    pub server: Url,
    pub oauth: OAuth,
    pub tls: Tls,
}

fn distrust(url: &Url, fault: &str) -> String {
    let origin = url.origin().ascii_serialization();
    format!("the sign-in leads to {origin}, which {fault}; if you trust it, add it to `oauth.trusted_origins`")
}

/// An error with its causes, of which the last is often the one that says something.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Web {
    pub fn new(server: &Url, oauth: &OAuth, tls: &Tls) -> Self {
        let mut server = server.clone();
        server.set_query(None);
        server.set_fragment(None);
        Self { server, oauth: oauth.clone(), tls: tls.clone() }
    }

    fn reach(&self, url: &Url) -> Result<Reach, String> {
        match url.scheme() {
            "http" | "https" => {}
            _ => return Err("the sign-in leads to an address that is not https".into()),
        }
        if url.origin() == self.server.origin() || self.oauth.trusts(&url.origin()) {
            Ok(Reach::Anywhere)
        } else if is_loopback(url) && is_loopback(&self.server) {
            Ok(Reach::Loopback)
        } else if url.scheme() != "https" {
            Err(distrust(url, "is not https"))
        } else if Reach::Public.check_host(url).is_err() {
            Err(distrust(url, "is not a public address"))
        } else {
            Ok(Reach::Public)
        }
    }

    /// For an endpoint that is used later, or by a browser.
    pub async fn check(&self, endpoint: &str) -> Result<(), String> {
        let url = parsed(endpoint)?;
        self.reach(&url)?.check(&url).await.map_err(|_| distrust(&url, "has no public address"))
    }

    /// Follows no redirect.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, String> {
        let url = parsed(&request.uri().to_string())?;
        let reach = self.reach(&url)?;
        // A client certificate is not shown wherever a server points.
        let tls = if reach == Reach::Public { Tls::default() } else { self.tls.clone() };
        let is_withheld = tls != self.tls;
        Client::within(reach).with_tls(tls).fetch(request, MAX_BODY, TIMEOUT).await.map_err(|error| match error {
            Error::OutOfReach(_) => distrust(&url, "has no public address"),
            Error::Failed(fault) if is_withheld && fault.contains("certificate") => {
                distrust(&url, &format!("cannot be reached without the server's `tls` ({fault})"))
            }
            other => format!("{} cannot be reached: {other}", url.origin().ascii_serialization()),
        })
    }
}

fn parsed(endpoint: &str) -> Result<Url, &'static str> {
    Url::parse(endpoint).map_err(|_| "the authorization server names an endpoint that is not a URL")
}

impl OAuthHttpClient for Web {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { Ok(self.send(request.request).await?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_leads_only_to_itself_and_to_public_https() {
        const REMOTE: &str = "https://mcp.example/mcp";
        const LOCAL: &str = "http://localhost:3000/mcp";
        let oauth = OAuth { trusted_origins: vec!["http://sso.corp.example:8080/".into()], ..OAuth::default() };
        for (server, url, expected) in [
            (REMOTE, "https://MCP.example:443/token", Ok(Reach::Anywhere)),
            (REMOTE, "https://login.example/token", Ok(Reach::Public)),
            (REMOTE, "http://sso.corp.example:8080/token", Ok(Reach::Anywhere)),
            (REMOTE, "http://sso.corp.example/token", Err("not https")),
            (REMOTE, "http://mcp.example/token", Err("not https")),
            (REMOTE, "javascript:void(0)", Err("not https")),
            (REMOTE, "https://mcp.example:8443/token", Ok(Reach::Public)),
            (REMOTE, "https://mcp.example@10.0.0.1/", Err("not a public")),
            (REMOTE, "https://localhost/", Err("not a public")),
            (REMOTE, "https://app.localhost/", Err("not a public")),
            (REMOTE, "https://2130706433/", Err("not a public")),
            (REMOTE, "https://169.254.1.1/", Err("not a public")),
            (REMOTE, "https://[::ffff:192.168.0.1]/", Err("not a public")),
            (REMOTE, "https://[fd00::1]/", Err("not a public")),
            (LOCAL, "http://127.0.0.1:4000/token", Ok(Reach::Loopback)),
            (LOCAL, "http://[::1]:4000/token", Ok(Reach::Loopback)),
            (LOCAL, "https://login.example/token", Ok(Reach::Public)),
            (LOCAL, "http://login.example/token", Err("not https")),
            (LOCAL, "https://192.168.0.1/token", Err("not a public")),
            ("http://10.0.0.5/mcp", "http://10.0.0.5/token", Ok(Reach::Anywhere)),
            ("http://10.0.0.5/mcp", "http://127.0.0.1/token", Err("not https")),
        ] {
            let reach = Web::new(&server.parse().unwrap(), &oauth, &Tls::default()).reach(&url.parse().unwrap());
            match expected {
                Ok(expected) => assert_eq!(reach, Ok(expected), "{url}"),
                Err(fault) => assert!(reach.is_err_and(|message| message.contains(fault)), "{url}"),
            }
        }
    }

    /// Asks a mock on loopback, which gives `answer`, on behalf of a remote server. Also says whether it was reached.
    async fn ask_mock(origin: &str, is_trusted: bool, answer: String) -> (Result<Response<Vec<u8>>, String>, bool) {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{origin}:{}/", listener.local_addr().unwrap().port());
        let oauth =
            OAuth { trusted_origins: is_trusted.then(|| url.clone()).into_iter().collect(), ..OAuth::default() };
        let web = Web::new(&"https://mcp.example/mcp".parse().unwrap(), &oauth, &Tls::default());
        let mut was_reached = false;
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            was_reached = stream.read(&mut [0; 4096]).await.is_ok();
            let _ = stream.write_all(answer.as_bytes()).await;
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = web.send(Request::get(url).body(Vec::new()).unwrap()) => outcome,
            never = serve => never,
        };
        (outcome, was_reached)
    }

    #[tokio::test]
    async fn only_a_trusted_private_origin_is_reached_and_it_leads_nowhere_else() {
        let moved = "HTTP/1.1 307 Moved\r\nlocation: /next\r\ncontent-length: 0\r\n\r\n";
        for origin in ["http://127.0.0.1", "https://127.0.0.1", "https://localhost"] {
            let (outcome, was_reached) = ask_mock(origin, false, moved.into()).await;
            assert!(outcome.unwrap_err().contains("oauth.trusted_origins") && !was_reached, "{origin}");
        }
        let (outcome, was_reached) = ask_mock("http://127.0.0.1", true, moved.into()).await;
        assert_eq!((outcome.unwrap().status().as_u16(), was_reached), (307, true));
        let endless = format!("HTTP/1.1 200 OK\r\n\r\n{}", "x".repeat(MAX_BODY + 1));
        assert!(ask_mock("http://127.0.0.1", true, endless).await.0.unwrap_err().contains("more than"));
    }
}
