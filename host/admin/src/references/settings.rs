//! The names in a plugin's settings across a rename or a delete.

use indexmap::IndexSet;
use mews_config::glob;
use serde_json::{Map, Value, json};

use crate::client_records::NO_NAME;
use crate::references::patterns::Dialect;
use crate::references::{Effect, NO_TOOL, Subject};
use crate::schema::{Mention, Named};

impl Subject {
    /// A rule that restricts may have been written for the heir, and stays.
    pub fn concerns(&self, mention: &Mention, settings: &Value) -> bool {
        !matches!(self, Self::Heir(_))
            || mention.are_keys
            || rules_after_allowance(settings, &mention.pointer).is_some()
    }

    fn follow(&self, kind: Named, pattern: &str) -> Vec<String> {
        let (old, new) = match (self, kind) {
            (Self::Server { renaming, .. }, Named::Tool) => return renaming.follow(pattern, Dialect::Plugin),
            (Self::Server { old, new, .. }, Named::Server) => (old, new.as_ref()),
            (Self::Agent(old) | Self::Heir(old), Named::Agent) => (old, None),
            _ => return vec![pattern.to_owned()],
        };
        let stays = pattern != old || new == Some(old);
        let added = new.filter(|new| glob(pattern, old) && !glob(pattern, new));
        stays.then(|| pattern.to_owned()).into_iter().chain(added.cloned()).collect()
    }

    /// `None` if the change leaves them as they are.
    pub fn followed(&self, mention: &Mention) -> Option<Vec<String>> {
        let patterns: Vec<_> = mention.patterns.iter().flat_map(|pattern| self.follow(mention.kind, pattern)).collect();
        (patterns != mention.patterns).then(|| Vec::from_iter(IndexSet::<_>::from_iter(patterns)))
    }

    /// Mews cannot know what a plugin makes of an empty list or a missing key, nor whether a list is one of exceptions.
    /// So a last name gives way to one that nothing has, and the rule around it stays.
    pub fn rewrite(&self, mention: &Mention, settings: &mut Value) {
        let (Some(mut patterns), Some(place)) = (self.followed(mention), settings.pointer_mut(&mention.pointer)) else {
            return;
        };
        if patterns.is_empty() {
            patterns.push(if mention.kind == Named::Tool { NO_TOOL } else { NO_NAME }.to_owned());
        }
        *place = match (place.take(), &patterns[..]) {
            (Value::Object(members), _) => {
                let mut followed = Map::new();
                for (old, value) in members {
                    // What was set for the server outweighs what was left under its new name.
                    for key in self.follow(mention.kind, &old) {
                        if key != old || !followed.contains_key(&key) {
                            followed.insert(key, value.clone());
                        }
                    }
                }
                Value::Object(followed)
            }
            (Value::String(_), [one]) => json!(one),
            _ => json!(patterns),
        };
    }

    /// What the change does to a mention in `settings` that holds the patterns `after` from then on.
    pub fn effect(&self, mention: &Mention, after: &[String], settings: &Value) -> Effect {
        let (Self::Server { old, new, renaming }, before) = (self, &mention.patterns) else { return Effect::default() };
        let any_globs = |patterns: &[String], name: &str| patterns.iter().any(|pattern| glob(pattern, name));
        let selections: Vec<_> = match mention.kind {
            Named::Agent => Vec::new(),
            Named::Server => new.iter().map(|new| (any_globs(before, old), any_globs(after, new))).collect(),
            Named::Tool => {
                let (dialect, moved) =
                    (Dialect::Plugin, renaming.moved(before.iter().map(|it| &**it), Dialect::Plugin));
                let names = moved.iter().filter_map(|item| Some((item.before(), item.after()?)));
                names.map(|(old, new)| (dialect.any_matches(before, old), dialect.any_matches(after, new))).collect()
            }
        };
        let (loses, gains) = (selections.contains(&(true, false)), selections.contains(&(false, true)));
        let lapses = match rules_after_allowance(settings, &mention.pointer) {
            Some(later) => gains && !later.iter().all(allows),
            None => loses,
        };
        Effect { lapses, gains }
    }
}

fn allows(rule: &Value) -> bool {
    rule["action"] == "allow"
}

/// For a condition of a rule that allows, the rules that it comes before.
fn rules_after_allowance<'a>(settings: &'a Value, pointer: &str) -> Option<&'a [Value]> {
    let rule = pointer.rsplit_once('/')?.0;
    settings.pointer(rule).filter(|rule| allows(rule))?;
    let later = rule
        .rsplit_once('/')
        .and_then(|(list, index)| settings.pointer(list)?.as_array()?.get(index.parse::<usize>().ok()? + 1..));
    Some(later.unwrap_or_default())
}
