//! What a client's rules become once its entries are servers of Mews.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use mews_config::Permission;

use super::pattern::matches;
use super::{Effect, Rule, Rules, Selector, strings};
use crate::{Addition, Client, Found};

/// A client's entry, and the server of Mews that stands for it.
pub struct Served {
    pub found: Found,
    /// The server's name in Mews.
    pub server: String,
    /// The server's `projects`.
    pub projects: Vec<PathBuf>,
    /// What the client finds before the names of its tools, such as `mcp_db_`.
    pub prefix: String,
    /// By the server's name for each tool, the client's. `None` if they are not known.
    pub tools: Option<IndexMap<String, String>>,
    /// It has prompts or resources, which a `never` for all of its tools would hide too.
    pub has_content: bool,
    /// The agent's permission for what the client could use, if that is not left to the server.
    pub permission: Option<Permission>,
    /// The server's own permission.
    pub usual: Permission,
}

/// A rule that cannot be carried over.
pub struct Obstacle {
    pub file: PathBuf,
    /// Empty if the file cannot be read.
    pub rule: String,
}

#[derive(Default)]
pub struct Carried {
    /// For the client's agent.
    pub permissions: IndexMap<String, Permission>,
    /// By file.
    pub additions: IndexMap<PathBuf, Vec<Addition>>,
    /// The entries that must stay in the client, by their position.
    pub obstacles: IndexMap<usize, Obstacle>,
    /// The tools that become `never`, as the entry's name and a pattern.
    pub denied: IndexSet<(String, String)>,
}

/// What one entry needs.
#[derive(Default)]
struct Needs<'a> {
    denied: Vec<&'a str>,
    /// With the position of the rule that each comes from.
    additions: Vec<(usize, &'a PathBuf, Addition)>,
}

pub fn carry(rules: &Rules, served: &[Served]) -> Carried {
    let (mut carried, mut additions) = (Carried::default(), Vec::new());
    for (index, one) in served.iter().enumerate() {
        match one.needs(rules, served) {
            Ok(needs) => {
                for (tool, permission) in one.permissions(rules.client, &needs.denied) {
                    let held = carried.permissions.entry(format!("mcp_{}_{tool}", one.server)).or_insert(permission);
                    *held = permission.max(*held);
                }
                carried.denied.extend(needs.denied.iter().map(|tool| (one.found.name.clone(), tool.to_string())));
                additions.extend(needs.additions);
            }
            Err(Rule { source, text, .. }) => {
                carried.obstacles.insert(index, Obstacle { file: source.file.clone(), rule: text.clone() });
            }
        }
    }
    additions.sort_by_key(|(position, ..)| *position);
    let restated = additions.into_iter().map(|(_, file, addition)| (file.clone(), addition));
    for (file, addition) in rules.admissions.iter().cloned().chain(restated) {
        let earlier = carried.additions.entry(file).or_default();
        // The later rule about the same tools is the one that counts.
        earlier.retain(|earlier| match (earlier, &addition) {
            (Addition::Member(earlier, _), Addition::Member(path, _)) => earlier != path,
            _ => *earlier != addition,
        });
        earlier.push(addition);
    }
    carried
}

impl Served {
    fn needs<'a>(&'a self, rules: &'a Rules, all: &[Served]) -> Result<Needs<'a>, &'a Rule> {
        let applies = |rule: &Rule| match (&rule.source.project, &self.found.origin.folder) {
            (Some(ruled), Some(own)) => own.starts_with(ruled) || ruled.starts_with(own),
            _ => true,
        };
        let tools_of = |rule: &'a Rule| rule.selector.tools(rules.client, &self.found.name);
        let own = rules.rules.iter().enumerate().filter(|(_, rule)| applies(rule) && !tools_of(rule).is_empty());
        let own: Vec<_> = own.collect();

        let mut needs = Needs::default();
        for (position, rule) in own.iter().copied() {
            // What the client would let through in spite of this rule.
            let above = own.iter().filter(|(_, other)| other.effect != Effect::Deny && other.rank > rule.rank);
            let exceptions: Vec<_> = above.flat_map(|(_, other)| tools_of(other)).collect();
            for pattern in tools_of(rule) {
                if rule.effect == Effect::Deny && self.is_ruled_everywhere_by(rule) {
                    if exceptions.is_empty() && !pattern.contains('?') {
                        needs.denied.push(pattern);
                        continue;
                    }
                    let is_denied = |tool: &&str| !exceptions.iter().any(|exception| matches(exception, tool));
                    needs.denied.extend(self.matching(pattern).map(|(tool, _)| tool).filter(is_denied));
                }
                // Where the last rule decides, one about all tools must again come after those that it overrules.
                let is_overruling = rules.client == Client::Opencode
                    && needs.additions.iter().any(|(_, file, _)| **file == rule.source.file);
                if rule.selector.covers_mews(rules.client) && !is_overruling {
                    continue;
                }
                let is_moot = self.tools.is_some() && self.matching(pattern).next().is_none();
                match &rule.restatement {
                    Some(restatement) => {
                        let names = self.names(pattern, restatement.takes_patterns, all);
                        // The server has never worked in Mews, so its entry moves only if the person insists.
                        let names = names.or((rule.effect == Effect::Allow).then(Vec::new)).ok_or(rule)?;
                        let written = names.iter().map(|name| (position, &restatement.file, (restatement.write)(name)));
                        needs.additions.extend(written);
                    }
                    None if is_moot && !matches!(rule.selector, Selector::Unknown) => {}
                    None => return Err(rule),
                }
            }
        }
        Ok(needs)
    }

    /// An agent's permissions are the same in every project.
    fn is_ruled_everywhere_by(&self, rule: &Rule) -> bool {
        let holds_all = |ruled: &PathBuf| self.projects.iter().all(|own| own.starts_with(ruled));
        rule.source.project.as_ref().is_none_or(|ruled| !self.projects.is_empty() && holds_all(ruled))
    }

    fn matching<'a>(&'a self, pattern: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let tools = self.tools.iter().flatten().map(|(tool, shown)| (tool.as_str(), shown.as_str()));
        tools.filter(move |(tool, _)| matches(pattern, tool))
    }

    /// What the client will call the tools that match `pattern`. `None` if that cannot be known.
    fn names(&self, pattern: &str, takes_patterns: bool, all: &[Served]) -> Option<Vec<String>> {
        // `mcp_db_*` would also take in the tools of `db_live`.
        let is_ambiguous =
            all.iter().any(|other| other.prefix != self.prefix && other.prefix.starts_with(&self.prefix));
        let is_exact = !pattern.contains(['*', '?']);
        let is_whole = is_exact || (takes_patterns && !is_ambiguous && !self.prefix.is_empty());
        if !is_whole && self.tools.is_none() {
            return None;
        }
        let whole = Some(format!("{}{pattern}", self.prefix)).filter(|_| is_whole);
        // A name that is too long is shortened, and then no longer matches.
        let is_missed = |shown: &&str| whole.as_ref().is_none_or(|whole| !matches(whole, shown));
        let missed: Vec<_> =
            self.matching(pattern).map(|(_, shown)| shown).filter(is_missed).map(String::from).collect();
        Some(whole.filter(|_| !is_exact || missed.is_empty()).into_iter().chain(missed).collect())
    }

    /// The only tools that the entry lets the client have.
    fn included(&self, client: Client) -> Option<Vec<&str>> {
        let keys = ["includeTools", "enabled_tools"].into_iter().chain((client == Client::Copilot).then_some("tools"));
        let list = keys.map(|key| &self.found.entry[key]).find(|list| list.is_array())?;
        // Gemini CLI also takes `name(arguments)`.
        let names: Vec<_> = strings(list).filter_map(|name| name.split('(').next()).collect();
        (!names.contains(&"*")).then_some(names)
    }

    /// By the server's name for a tool, or a pattern.
    fn permissions<'a>(&'a self, client: Client, denied: &[&'a str]) -> Vec<(&'a str, Permission)> {
        let never = |tool| (tool, Permission::Never);
        let mut permissions = Vec::from_iter(denied.iter().copied().map(never));
        let Some(included) = self.included(client) else {
            permissions.extend(self.permission.map(|permission| ("*", permission)));
            return permissions;
        };
        // This is for the tools that the server gains later.
        permissions.push(("*", if self.has_content { Permission::Ask } else { Permission::Never }));
        let others = self.tools.iter().flatten().filter(|(tool, _)| !included.contains(&tool.as_str()));
        permissions.extend(others.filter(|_| self.has_content).map(|(tool, _)| never(tool)));
        // An entry that names a tool would outweigh a pattern that denies it.
        let usable = included.into_iter().filter(|tool| !denied.iter().any(|pattern| matches(pattern, tool)));
        permissions.extend(usable.map(|tool| (tool, self.permission.unwrap_or(self.usual))));
        permissions
    }
}
