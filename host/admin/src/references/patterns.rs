//! How a pattern must change to select the same tools once a server is renamed or deleted, or has its prefix switched.
//!
//! Ids are shortened, displaced and ambiguous, so a pattern is never taken apart by its text alone. It is matched
//! against every name before and after the change.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexSet;
use mews_config::{ToolName, ToolPattern, glob};
use mews_routing::names;

/// In the place of `*`, it makes a name that stands for all the tools that a server may yet offer.
const ANY_TEXT: &str = "Zq9";

#[derive(Clone, PartialEq)]
pub struct Naming {
    pub server: Arc<str>,
    pub prefix: bool,
}

/// One server across the change.
pub struct Offering {
    pub before: Naming,
    /// `None` if it is deleted.
    pub after: Option<Naming>,
    pub tools: Vec<String>,
    pub prompts: Vec<String>,
    /// Tools that it once listed. They take no id from another server.
    pub former_tools: Vec<String>,
}

/// How a pattern is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Agent,
    /// One that does not start with `mcp_` also selects by a server's own name for a tool.
    Plugin,
}

impl Dialect {
    fn matches(self, pattern: &str, name: ToolName<'_>) -> bool {
        (self.is_own_name(pattern) && glob(pattern, name.tool)) || ToolPattern::new(pattern).matches(name)
    }

    fn is_own_name(self, pattern: &str) -> bool {
        self == Self::Plugin && !pattern.starts_with("mcp_")
    }

    pub fn any_matches(self, patterns: &[String], name: ToolName<'_>) -> bool {
        patterns.iter().any(|pattern| self.matches(pattern, name))
    }
}

/// An id, and the server's name unless the tool is built in.
type Address = (String, Option<Arc<str>>);

/// A tool, prompt or resource across the change.
#[derive(Clone)]
pub struct Item {
    /// The server's name for it, which for a stand-in may hold [`ANY_TEXT`].
    name: String,
    before: Address,
    after: Option<Address>,
}

impl Item {
    fn at<'a>(&'a self, (id, server): &'a Address) -> ToolName<'a> {
        ToolName { id, server: server.as_deref(), tool: &self.name }
    }

    pub fn before(&self) -> ToolName<'_> {
        self.at(&self.before)
    }

    pub fn after(&self) -> Option<ToolName<'_>> {
        self.after.as_ref().map(|after| self.at(after))
    }

    fn has_moved(&self) -> bool {
        self.after.as_ref() != Some(&self.before)
    }

    /// The patterns that might select it after the change, the closest in form to `old` first.
    fn patterns(&self, old: &str) -> Vec<String> {
        let Some((id, Some(server))) = &self.after else { return Vec::new() };
        let in_full = format!("mcp_{server}_{}", self.name.replace(ANY_TEXT, "*"));
        match id.clone() {
            _ if self.name.contains(ANY_TEXT) => vec![in_full],
            id if old == self.before.0 && id.starts_with("mcp_") => vec![id, in_full],
            id => vec![in_full, id],
        }
    }
}

pub struct Renaming {
    servers: Vec<Offering>,
    items: Vec<Item>,
}

impl Naming {
    /// As a view gives ids out: the oldest server that wants one has it.
    fn address(&self, name: &str, taken: &mut HashSet<String>, takes: bool) -> Address {
        let usual = names::id(&self.server, name, self.prefix);
        let id = if taken.contains(&usual) { names::displaced_id(&self.server, name) } else { usual };
        taken.extend(takes.then(|| id.clone()));
        (id, Some(self.server.clone()))
    }
}

impl Offering {
    fn item(&self, name: &str, [before, after]: &mut [HashSet<String>; 2], takes: bool) -> Item {
        Item {
            name: name.to_owned(),
            before: self.before.address(name, before, takes),
            after: self.after.as_ref().map(|naming| naming.address(name, after, takes)),
        }
    }

    fn is_named_by(&self, pattern: &str) -> bool {
        pattern.starts_with(&format!("mcp_{}_", self.before.server))
    }

    fn is_unknown(&self) -> bool {
        self.tools.is_empty() && self.former_tools.is_empty()
    }

    /// Each part of `pattern` that could be meant for this server's own name for a tool.
    fn tool_parts<'a>(&self, pattern: &'a str) -> IndexSet<&'a str> {
        let (rest, is_exact) = (pattern.strip_prefix("mcp_"), !pattern.contains('*'));
        let splits = rest.into_iter().flat_map(|rest| rest.match_indices('_').map(|(at, _)| rest.split_at(at)));
        let parts = splits.filter(|(server, _)| glob(server, &self.before.server)).map(|(_, tool)| &tool[1..]);
        let may_be_bare = !self.before.prefix && self.after.is_some() && (!is_exact || self.is_unknown());
        let bare = Some(pattern).filter(|_| rest.is_none() && may_be_bare);
        (!is_exact).then_some("*").into_iter().chain(parts).chain(bare).collect()
    }
}

impl Renaming {
    /// `servers` are all that there are, oldest first.
    pub fn new(servers: Vec<Offering>, built_in: impl Iterator<Item = String>) -> Self {
        let (mut items, mut tool_ids, mut prompt_ids) = (Vec::new(), Default::default(), Default::default());
        for server in &servers {
            items.extend(server.tools.iter().map(|name| server.item(name, &mut tool_ids, true)));
            items.extend(server.prompts.iter().map(|name| server.item(name, &mut prompt_ids, true)));
            items.extend(server.former_tools.iter().map(|name| server.item(name, &mut tool_ids, false)));
        }
        items.extend(built_in.map(|id| Item { before: (id.clone(), None), after: Some((id.clone(), None)), name: id }));
        Self { servers, items }
    }

    /// Items for what `pattern` selects that no server has listed: resources, and tools that may come.
    fn stand_ins(&self, pattern: &str, dialect: Dialect) -> Vec<Item> {
        let selects = |item: &Item| dialect.matches(pattern, item.before());
        let owners: HashSet<_> = self.items.iter().filter(|item| selects(item)).map(|item| &item.before.1).collect();
        if !pattern.contains('*') && !owners.is_empty() {
            return Vec::new();
        }
        // `mcp_a_b_*` is for the server `a_b`, and for `a` only if that may have such a tool.
        let closest = self.servers.iter().filter(|server| server.is_named_by(pattern));
        let closest = closest.map(|server| server.before.server.len()).max();
        let is_meant = |server: &&Offering| {
            !server.is_named_by(pattern)
                || closest == Some(server.before.server.len())
                || server.is_unknown()
                || owners.contains(&Some(server.before.server.clone()))
        };
        let items = self.servers.iter().filter(is_meant).flat_map(|server| {
            let parts = server.tool_parts(pattern).into_iter();
            parts.map(|part| server.item(&part.replace('*', ANY_TEXT), &mut Default::default(), false))
        });
        items.filter(selects).collect()
    }

    /// What has another name after the change, with stand-ins for these patterns.
    pub fn moved<'a>(&self, patterns: impl IntoIterator<Item = &'a str>, dialect: Dialect) -> Vec<Item> {
        let stand_ins = patterns.into_iter().flat_map(|pattern| self.stand_ins(pattern, dialect));
        self.items.iter().cloned().chain(stand_ins).filter(Item::has_moved).collect()
    }

    /// What takes the place of `pattern`: itself, others, both or nothing. No new pattern selects a tool that it did
    /// not, so some tools may be left out; [`Self::moved`] serves to find that out.
    pub fn follow(&self, pattern: &str, dialect: Dialect) -> Vec<String> {
        let stand_ins = self.stand_ins(pattern, dialect);
        let (selected, others): (Vec<_>, Vec<_>) =
            stand_ins.iter().chain(&self.items).partition(|item| dialect.matches(pattern, item.before()));
        let reaches = |pattern: &str, item: &Item| item.after().is_some_and(|name| dialect.matches(pattern, name));
        let is_general = dialect.is_own_name(pattern)
            || (pattern.contains('*') && !self.servers.iter().any(|server| server.is_named_by(pattern)));
        let stays = is_general || selected.is_empty() || selected.iter().any(|item| reaches(pattern, item));

        let mut patterns = Vec::from_iter(stays.then(|| pattern.to_owned()));
        for item in selected {
            if !patterns.iter().any(|pattern| reaches(pattern, item)) {
                let fits = |new: &String| reaches(new, item) && !others.iter().any(|other| reaches(new, other));
                patterns.extend(item.patterns(pattern).into_iter().find(fits));
            }
        }
        patterns
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const LONG: &str = "a_tool_whose_name_is_far_too_long_to_fit_into_an_id";

    /// `name`, or `!name` for a server without a prefix.
    fn naming(text: &str) -> Naming {
        Naming { server: text.trim_start_matches('!').into(), prefix: !text.starts_with('!') }
    }

    /// The first server becomes `to`.
    fn renaming(servers: &[(&str, &[&str])], to: Option<&str>) -> Renaming {
        let offering = |(place, (name, tools)): (usize, &(&str, &[&str]))| Offering {
            before: naming(name),
            after: if place == 0 { to.map(naming) } else { Some(naming(name)) },
            tools: tools.iter().map(ToString::to_string).collect(),
            prompts: Vec::new(),
            former_tools: Vec::new(),
        };
        Renaming::new(servers.iter().enumerate().map(offering).collect(), ["read_file".to_owned()].into_iter())
    }

    #[track_caller]
    fn check(renaming: &Renaming, cases: &[(&str, &[&str])]) {
        for (pattern, expected) in cases {
            assert_eq!(renaming.follow(pattern, Dialect::Agent), *expected, "{pattern}");
        }
    }

    #[test]
    fn patterns_follow_a_rename() {
        let servers: [(_, &[_]); 2] = [("old", &["echo", LONG]), ("old_2", &["echo"])];
        check(
            &renaming(&servers, Some("new")),
            &[
                ("mcp_old_echo", &["mcp_new_echo"]),
                ("mcp_old_not_listed", &["mcp_new_not_listed"]),
                ("mcp_old_*", &["mcp_new_*"]),
                ("mcp_old_del*", &["mcp_new_del*"]),
                ("mcp_old_docs://a/*", &["mcp_new_docs://a/*"]),
                (&names::id("old", LONG, true), &[&names::id("new", LONG, true)]),
                ("mcp_old_2_*", &["mcp_old_2_*"]),
                ("mcp_old_2_echo", &["mcp_old_2_echo"]),
                ("mcp_o*_echo", &["mcp_o*_echo", "mcp_new_echo"]),
                ("mcp_old*", &["mcp_old*", "mcp_new_*"]),
                ("mcp_*_echo", &["mcp_*_echo"]),
                ("*", &["*"]),
            ],
        );
    }

    #[test]
    fn a_delete_takes_only_what_was_for_that_server() {
        let servers: [(_, &[_]); 3] = [("!a_b", &["echo", "read_file"]), ("!c", &["echo"]), ("a", &["echo"])];
        let renaming = renaming(&servers, None);
        check(
            &renaming,
            &[
                ("mcp_a_b_*", &[]),
                ("echo", &[]),
                ("read_file", &["read_file"]),
                ("mcp_a*", &["mcp_a*"]),
                (&names::displaced_id("c", "echo"), &["mcp_c_echo"]),
            ],
        );
        assert_eq!(renaming.follow("echo", Dialect::Plugin), ["echo"]);
    }

    #[test]
    fn patterns_follow_a_switched_prefix() {
        let cases: [(_, &[_]); 2] = [("echo", &["mcp_s_echo"]), ("ec*", &["ec*", "mcp_s_ec*"])];
        check(&renaming(&[("!s", &["echo"])], Some("s")), &cases);
        check(&renaming(&[("!s", &[])], Some("s")), &cases);
        check(&renaming(&[("s", &["echo"])], Some("!s")), &[("mcp_s_echo", &["mcp_s_echo"])]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::with_cases(1000) })]

        #[test]
        fn a_rewrite_loses_no_listed_tool_and_adds_none(
            names in Just(vec!["a", "a_b", "ab", "b"]).prop_shuffle(),
            bare in any::<[bool; 4]>(),
            tools in prop::array::uniform3(subsequence(vec!["c", "b_c", "b.c", LONG], 0..4)),
            parts in (select(vec!["mcp_", "", "*"]), select(vec!["a_", "a_b_", "a*_", "*_", ""]), select(vec!["*", "c", "b_*", "b_c"])),
            by_id in any::<Option<prop::sample::Index>>(),
            deletes in any::<bool>(),
        ) {
            let names: Vec<_> = names.iter().zip(bare).map(|(name, bare)| format!("{}{name}", if bare { "!" } else { "" })).collect();
            let servers: Vec<_> = names.iter().zip(&tools).map(|(name, tools)| (&**name, &**tools)).collect();
            let renaming = renaming(&servers, (!deletes).then_some(&names[3]));
            let pattern = by_id.map_or([parts.0, parts.1, parts.2].concat(), |at| at.get(&renaming.items).before.0.clone());
            let new = renaming.follow(&pattern, Dialect::Agent);
            let added: Vec<_> = new.iter().filter(|new| **new != pattern).cloned().collect();
            for item in &renaming.items {
                let Some(after) = item.after() else { continue };
                match Dialect::Agent.matches(&pattern, item.before()) {
                    // Only where two tools answer to one id can a pattern not be had.
                    true => prop_assert!(
                        Dialect::Agent.any_matches(&new, after) || renaming.items.iter().filter_map(Item::after)
                            .filter(|other| Dialect::Agent.matches(after.id, *other)).count() > 1,
                        "{pattern} → {new:?} loses {after:?}"
                    ),
                    false => prop_assert!(!Dialect::Agent.any_matches(&added, after), "{pattern} → {new:?} adds {after:?}"),
                }
            }
        }
    }
}
