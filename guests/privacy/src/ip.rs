use std::net::{IpAddr, Ipv4Addr};

use crate::kind::{Found, Kind};

/// Loopback and unspecified addresses identify nobody, and are left.
pub fn find(text: &str, found: &mut Vec<Found>) {
    let mut add = |word: &str, address: IpAddr| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        if !address.is_loopback() && !address.is_unspecified() {
            found.push((start..start + word.len(), Kind::IpAddress));
        }
    };
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | ':')) {
        // Without a digit or at this length it is a path in code, such as `a::b` or `E0::A`.
        if word.len() < 7 || !word.contains(|c: char| c.is_ascii_digit()) {
            continue;
        }
        let word = word.trim_end_matches('.');
        let unlabelled = word.split_once(':').map_or(word, |(_, rest)| rest);
        let mut spellings = [word, word.trim_end_matches(':'), unlabelled].into_iter();
        if let Some((word, address)) = spellings.find_map(|word| Some((word, word.parse().ok()?))) {
            add(word, address);
            continue;
        }
        for part in word.split(':') {
            if let Ok(address) = part.parse::<Ipv4Addr>() {
                add(part, address.into());
            }
        }
    }
}
