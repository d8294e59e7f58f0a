//! The operator's own rules.

use std::collections::BTreeMap;

use mews_policy_kit::arguments::{self, Argument, Role};
use mews_policy_kit::pattern::{ToolName, matches, rests};
use mews_policy_kit::text::glob;
use mews_policy_kit::{path, shell};
use mews_sdk::json::Json;
use mews_sdk::{Call, Reason, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::messages;
use crate::paths::Whereabouts;
use crate::place::{self, Place};
use crate::request::Asked;

/// A rule matches when all of its conditions do. An allow rule needs at least one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    action: Action,
    /// The agent's name.
    #[schemars(extend("format" = "mews-agent"))]
    #[serde(default, deserialize_with = "given")]
    agent: Option<Patterns>,
    /// The server's name.
    #[schemars(extend("format" = "mews-server"))]
    #[serde(default, deserialize_with = "given")]
    server: Option<Patterns>,
    /// The tool's id, such as `mcp_files_*`, or the server's own name for it.
    #[schemars(extend("format" = "mews-tool"))]
    #[serde(default, deserialize_with = "given")]
    tool: Option<Patterns>,
    /// Patterns for values, by argument or by a pointer such as `/options/dry_run`. To ask or deny, a plain name also
    /// matches at any depth.
    #[serde(default)]
    arguments: BTreeMap<String, Patterns>,
    /// Shown to the model and to the person who is asked.
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Allow,
    Ask,
    Deny,
}

/// A pattern, or a list of which one must match. `*` stands for any text.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a pattern or a list of patterns, with numbers and booleans in quotes")]
enum Patterns {
    One(String),
    Any(Vec<String>),
    /// A key without a value. It matches everything, so no allow rule may have it.
    #[serde(skip)]
    Unset,
}

fn given<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Patterns>, D::Error> {
    Option::deserialize(value).map(|patterns| patterns.or(Some(Patterns::Unset)))
}

impl Patterns {
    fn any(&self, test: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::One(pattern) => test(pattern),
            Self::Any(patterns) => patterns.iter().any(|pattern| test(pattern)),
            Self::Unset => false,
        }
    }
}

/// Refuses an allow rule that does not say what it allows.
pub fn check(rules: &[Rule]) -> Result<(), Reason> {
    for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.action == Action::Allow) {
        let number = (index + 1).to_string();
        let names = [("agent", &rule.agent), ("server", &rule.server), ("tool", &rule.tool)];
        let names = names.into_iter().filter_map(|(name, patterns)| Some((name.to_owned(), patterns.as_ref()?, false)));
        let arguments =
            rule.arguments.iter().map(|(key, patterns)| (format!("arguments.{key}"), patterns, is_blank(key)));
        let conditions: Vec<_> = names.chain(arguments).collect();
        if conditions.is_empty() {
            return Err(messages::NO_CONDITION.with(&[("rule", &number)]));
        }
        if let Some((name, ..)) =
            conditions.iter().find(|(_, patterns, unnamed)| *unnamed || !patterns.any(|it| !is_blank(it)))
        {
            return Err(messages::BLANK_CONDITION.with(&[("rule", &number), ("condition", name)]));
        }
    }
    Ok(())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

pub fn judge(rules: &[Rule], call: &Call, home: Option<&str>) -> Option<Verdict> {
    first(rules, &|rule| rule.matches(call, &Whereabouts { home, call: Some(call) }))
}

pub fn judge_request(rules: &[Rule], asked: &Asked, home: Option<&str>) -> Option<Verdict> {
    first(rules, &|rule| rule.matches_request(asked, &Whereabouts { home, call: None }))
}

fn first(rules: &[Rule], matches: &dyn Fn(&Rule) -> bool) -> Option<Verdict> {
    let (index, rule) = rules.iter().enumerate().find(|(_, rule)| matches(rule))?;
    let number = (index + 1).to_string();
    let params = [("rule", &*number), ("reason", rule.reason.as_deref().unwrap_or_default())];
    Some(match rule.action {
        Action::Allow => Verdict::Allow,
        Action::Ask => Verdict::Ask(messages::RULE_ASKS.with(&params)),
        Action::Deny => Verdict::Deny(messages::RULE_DENIES.with(&params)),
    })
}

fn holds(patterns: &Option<Patterns>, test: &dyn Fn(&str) -> bool) -> bool {
    patterns.as_ref().is_none_or(|patterns| matches!(patterns, Patterns::Unset) || patterns.any(test))
}

impl Rule {
    fn matches(&self, call: &Call, at: &Whereabouts) -> bool {
        holds(&self.agent, &|pattern| glob(pattern, call.agent()))
            && holds(&self.server, &|pattern| glob(pattern, call.server().name()))
            && holds(&self.tool, &|pattern| {
                let (id, tool) = (call.tool().id(), call.tool().name());
                (!pattern.starts_with("mcp_") && glob(pattern, tool))
                    || matches(pattern, ToolName { id, server: Some(call.server().name()), tool })
            })
            && self.arguments.iter().all(|(key, patterns)| self.argument_matches(key, patterns, call.arguments(), at))
    }

    fn matches_request(&self, asked: &Asked, at: &Whereabouts) -> bool {
        let (request, allows) = (asked.request, self.action == Action::Allow);
        let server = request.server().name();
        if !holds(&self.agent, &|pattern| glob(pattern, request.agent()))
            || !holds(&self.server, &|it| glob(it, server))
        {
            return false;
        }
        // A task does not say which call began it, so it passes by any rule that may have allowed that call.
        if allows && request.kind() == "task" {
            return holds(&self.tool, &|pattern| {
                !pattern.starts_with("mcp_")
                    || asked.is_named_by(pattern, false)
                    || rests(pattern, server).next().is_some()
            });
        }
        holds(&self.tool, &|pattern| asked.is_named_by(pattern, !allows))
            && self.arguments.iter().all(|(key, patterns)| self.argument_matches(key, patterns, &asked.arguments, at))
    }

    /// One matching value is enough to ask or deny. To allow, there must be one at the very place, and every value
    /// that a deny rule would see must match.
    fn argument_matches(&self, key: &str, patterns: &Patterns, arguments: &str, at: &Whereabouts) -> bool {
        let allows = self.action == Action::Allow;
        let arguments = Json::assume_valid(arguments);
        let (mut matched, mut missed) = (false, false);
        let mut test = |value: &str| {
            // `DROP *` should stop `drop table`, but an allowance is never wider than it was written.
            let matches = if allows {
                patterns.any(|pattern| glob(pattern, value))
            } else {
                let value = value.trim_ascii().to_ascii_lowercase();
                patterns.any(|pattern| glob(&pattern.to_ascii_lowercase(), &value))
            };
            *(if matches { &mut matched } else { &mut missed }) = true;
        };
        let place = Place(key);
        let role = if place.is_pointer() { Role::of(&place.key()) } else { Role::of(key) };
        let is_command = matches!(role, Role::Command | Role::Script);
        let (mut present, mut unread, mut redirects) = (false, false, false);
        let mut on_value = |value: &str| {
            present = true;
            let is_path = matches!(role, Role::Path(_) | Role::Place(_));
            let local = path::local(value).filter(|_| is_path);
            let normal = local.as_deref().map(path::normalize);
            if !allows || (normal.is_none() && !is_command) {
                test(value);
            }
            normal.inspect(|normal| test(normal));
            local.filter(|_| !allows).inspect(|path| at.each_spelling(path, &mut test));
        };
        place::each_under(arguments, key, &mut on_value);
        let is_in_place = if place.is_pointer() {
            place.each(arguments, &mut |value| place::next_value(&mut value.tokens(), &mut on_value))
        } else {
            allows && place.each(arguments, &mut |_| {})
        };
        if is_command && present {
            arguments::find(arguments, &mut |argument| {
                if let Argument::Script(script) = argument {
                    let read = shell::script(script, &mut |command| {
                        redirects |= command.files.has(names_a_file);
                        test(&line(command, allows));
                    });
                    unread |= read.is_err();
                }
            });
        }
        if allows { is_in_place && matched && !missed && !unread && !redirects } else { matched || unread }
    }
}

/// Whether a redirection's target is more than a descriptor, as in `2>&1`, or `/dev/null`.
fn names_a_file(target: &str) -> bool {
    !matches!(target, "1" | "2" | "/dev/null")
}

/// A command as patterns see it. An allowance for `git` covers neither `./git` nor `PAGER=x git`.
fn line(command: &shell::Command, as_written: bool) -> String {
    let assignments = command.assignments.clone().filter(|_| as_written);
    let program = if as_written { command.path } else { command.program };
    assignments.chain([program]).chain(command.args.clone()).collect::<Vec<_>>().join(" ")
}
