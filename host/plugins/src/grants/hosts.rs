//! Which hosts and addresses a grant covers.

use http::uri::Authority;
use mews_http::Reach;

/// `api.example.com`, `*.example.com`, `*` or an address, each with an optional port.
#[derive(Clone, Debug)]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        let parsed = pattern.parse::<Authority>().ok().filter(|authority| {
            let (host, port) = (authority.host(), authority.port_u16());
            let name = host.strip_prefix("*.").unwrap_or(host);
            let nothing_else = pattern.len() == host.len() || (port.is_some() && !pattern.contains('@'));
            nothing_else && (host == "*" || !(name.is_empty() || name.contains('*')))
        });
        let authority =
            parsed.ok_or_else(|| format!("{pattern:?} is not a host such as api.example.com or *.example.com"))?;
        Ok(Self { host: normal(authority.host()), port: authority.port_u16() })
    }

    /// A wildcard reaches only public addresses, and a name wherever it leads.
    pub fn covers(&self, host: &str, port: u16) -> Option<Reach> {
        let host = normal(host);
        let reach = match self.host.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix).then_some(Reach::Public),
            None => (host == self.host).then_some(Reach::Anywhere),
        };
        reach.filter(|_| self.port.is_none_or(|granted| granted == port))
    }
}

fn normal(host: &str) -> String {
    host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase()
}
