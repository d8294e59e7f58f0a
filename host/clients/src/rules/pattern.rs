//! The names that clients give to servers' tools, and patterns of such names.

use mews_config::{glob, is_id_char};

use super::Selector;
use crate::{Client, ENTRY};

fn cleaned(name: &str) -> String {
    name.replace(|c| !is_id_char(c), "_")
}

/// What `client` puts before the names of this server's tools.
pub fn prefix(client: Client, server: &str) -> String {
    match client {
        Client::Opencode => format!("{}_", cleaned(server)),
        Client::Gemini => {
            let name = server.replace(|c| !is_id_char(c) && c != '.' && c != ':', "_");
            format!("mcp_{}_", name.strip_prefix("mcp_").unwrap_or(&name))
        }
        _ => format!("mcp__{}__", cleaned(server)),
    }
}

/// The patterns that a text must match, any one of them, for `pattern` to match it with `prefix` before it.
fn rests<'a>(pattern: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut rests = vec![pattern];
    for next in prefix.chars() {
        let step = |rest: &'a str| {
            let after = rest.trim_start_matches('*');
            [Some(rest).filter(|rest| rest.starts_with('*')), after.strip_prefix([next, '?'])]
        };
        rests = rests.into_iter().flat_map(step).flatten().collect();
        rests.sort_unstable();
        rests.dedup();
    }
    rests.retain(|rest| !rest.is_empty());
    if rests.iter().any(|rest| rest.chars().all(|c| c == '*')) { vec!["*"] } else { rests }
}

/// A `?` stands for any one character.
pub fn matches(pattern: &str, tool: &str) -> bool {
    let whole =
        |name: &str| rests(&format!("{pattern}\n"), name).iter().any(|rest| rest.trim_start_matches('*') == "\n");
    whole(tool) || whole(&cleaned(tool))
}

/// Patterns that take in at least the names which a hook's regular expression finds among servers' tools.
pub fn of_matcher(matcher: &str) -> Vec<String> {
    // `a(b|c)d` is `abd|acd`.
    if let Some((head, (group, tail))) =
        matcher.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?)))
    {
        let choices = group.trim_start_matches("?:").split('|');
        let tail = if tail.contains('(') { ".*" } else { tail };
        return choices.flat_map(|choice| of_matcher(&format!("{head}{choice}{tail}"))).collect();
    }
    let pattern = |part: &str| {
        let part = part.trim().trim_end_matches('$').replace(".*", "*").replace(".+", "*");
        let named = &part[part.find("mcp_")?..];
        let plain = named.split(|c| !is_id_char(c) && c != '*').next()?;
        Some(format!("{}*", plain.trim_end_matches('*')))
    };
    matcher.split('|').filter_map(pattern).collect()
}

impl Selector {
    /// The patterns of the tools of `server` that it takes in.
    pub(super) fn tools(&self, client: Client, server: &str) -> Vec<&str> {
        match self {
            Self::Joined(pattern) => rests(pattern, &prefix(client, server)),
            Self::Parts { server: named, tool } => {
                let is_same = client == Client::Cursor && glob(&named.to_lowercase(), &server.to_lowercase());
                if is_same || glob(named, server) { vec![tool] } else { Vec::new() }
            }
            Self::Unknown => vec!["*"],
        }
    }

    /// Whether it takes in every tool of Mews as it stands.
    pub(super) fn covers_mews(&self, client: Client) -> bool {
        !matches!(self, Self::Unknown) && self.tools(client, ENTRY) == ["*"]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), cases: 2000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_pattern_takes_in_the_same_tools_without_its_prefix(pattern in "[ab_*]{0,6}", prefix in "[ab_]{1,3}", tool in "[ab_]{1,4}") {
            let by_rests = rests(&pattern, &prefix).iter().any(|rest| matches(rest, &tool));
            prop_assert_eq!(by_rests, glob(&pattern, &format!("{prefix}{tool}")));
        }
    }

    #[test]
    fn a_hooks_matcher_is_read_widely() {
        for (matcher, expected) in [
            ("Bash|Edit", &[][..]),
            ("mcp__db__drop", &["mcp__db__drop*"]),
            ("Bash|^mcp__db__.*$", &["mcp__db__*"]),
            ("mcp__(db|git)__drop", &["mcp__db__drop*", "mcp__git__drop*"]),
        ] {
            assert_eq!(of_matcher(matcher), expected, "{matcher}");
        }
    }
}
