//! Which hosts and addresses a grant covers.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use http::uri::Authority;
use ipnet::IpNet;

/// How far a request to a host may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Granted by a wildcard: only to public addresses.
    Public,
    /// Granted by name: wherever the name leads.
    Anywhere,
}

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

/// IANA's special-purpose ranges that are not globally reachable, multicast, and the IPv6 tunnels to IPv4.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
     192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("these are ranges"))
        .collect()
});

pub fn is_public(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        // NAT64 carries an IPv4 address in its last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from(v6.to_bits() as u32).into()
        }
        other => other,
    };
    !NOT_PUBLIC.iter().any(|range| range.contains(&address))
}
