//! What kind of place an address is.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

/// Which addresses a request may lead to. The widest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Loopback,
    Public,
    Anywhere,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the host has no address that may be reached")]
pub struct OutOfReach;

impl Reach {
    fn covers(self, address: IpAddr) -> bool {
        match self {
            Self::Loopback => address.is_loopback(),
            Self::Public => is_public(address),
            Self::Anywhere => true,
        }
    }

    /// What can be told without looking a name up.
    pub fn check_host(self, url: &Url) -> Result<(), OutOfReach> {
        let is_covered = match url.host().ok_or(OutOfReach)? {
            Host::Domain(_) => self != Self::Public || !is_loopback(url),
            Host::Ipv4(address) => self.covers(address.into()),
            Host::Ipv6(address) => self.covers(address.into()),
        };
        is_covered.then_some(()).ok_or(OutOfReach)
    }

    /// For a URL that a proxy or a browser will connect to. A name that does not resolve here may resolve there.
    pub async fn check(self, url: &Url) -> Result<(), OutOfReach> {
        self.check_host(url)?;
        let Some(name) = url.domain().filter(|_| self != Self::Anywhere) else { return Ok(()) };
        let mut found = tokio::net::lookup_host((name, 0)).await.into_iter().flatten();
        found.all(|address| self.covers(address.ip())).then_some(()).ok_or(OutOfReach)
    }

    fn covered(self, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, OutOfReach> {
        Some(Vec::from_iter(found.filter(|address| self.covers(address.ip()))))
            .filter(|kept| !kept.is_empty())
            .ok_or(OutOfReach)
    }
}

/// Checks the very addresses that are then connected to, so a name cannot change its answer in between.
impl reqwest::dns::Resolve for Reach {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let reach = *self;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(reach.covered(found)?.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

/// A proxy's loopback is not ours, so these never go through one.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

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

/// IANA's special-purpose ranges that are not globally reachable, multicast, and the IPv6 tunnels to IPv4.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
     192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("these are ranges"))
        .collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_only_its_public_addresses() {
        let [public, private, loopback] = ["8.8.8.8:0", "10.1.2.3:0", "[::1]:0"].map(|text| text.parse().unwrap());
        assert_eq!(Reach::Public.covered([private, public, loopback].into_iter()), Ok(vec![public]));
        assert_eq!(Reach::Loopback.covered([private, public, loopback].into_iter()), Ok(vec![loopback]));
        assert_eq!(Reach::Public.covered([private, loopback].into_iter()), Err(OutOfReach));
    }
}
