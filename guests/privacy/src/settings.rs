use std::collections::BTreeMap;

use mews_sdk::mask::Action;
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kind::Kind;
use crate::pattern::Pattern;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What to do with each kind. All are masked by default, but for `ip_address`, which is off.
    actions: BTreeMap<Kind, Choice>,
    /// Kinds of your own.
    patterns: Vec<PatternSetting>,
    /// Values to leave alone, whatever their case and separators. `@example.com` allows every address of that domain.
    allow: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Off,
    Warn,
    #[default]
    Mask,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PatternSetting {
    /// Up to 64 ASCII letters, digits, `_` and `-`. `employee_id` is shown as `[EMPLOYEE_ID]`.
    kind: String,
    /// A regular expression, without look-around or backreferences.
    regex: String,
    #[serde(default)]
    action: Choice,
}

pub struct Privacy {
    actions: BTreeMap<Kind, Choice>,
    pub patterns: Vec<Pattern>,
    allowed: Vec<String>,
}

impl Choice {
    fn action(self) -> Option<Action> {
        match self {
            Self::Off => None,
            Self::Warn => Some(Action::Warn),
            Self::Mask => Some(Action::Mask),
        }
    }
}

impl Settings {
    pub fn compile(mut self) -> Result<Privacy, String> {
        self.actions.entry(Kind::IpAddress).or_insert(Choice::Off);
        let mut patterns = Vec::new();
        for PatternSetting { kind, regex, action } in self.patterns {
            if !(1..=64).contains(&kind.len()) || !kind.bytes().all(|byte| crate::secrets::is_token_byte(&byte)) {
                return Err(format!("the kind `{kind}` must be 1 to 64 ASCII letters, digits, `_` and `-`"));
            }
            let regex = Regex::new(&regex).map_err(|error| format!("the regex of `{kind}`: {error}"))?;
            patterns.extend(action.action().map(|action| Pattern::new(kind, action, regex)));
        }
        let allowed = self.allow.iter().map(|value| comparable(value)).collect();
        Ok(Privacy { actions: self.actions, patterns, allowed })
    }
}

impl Privacy {
    pub fn action(&self, kind: Kind) -> Option<Action> {
        self.actions.get(&kind).copied().unwrap_or_default().action()
    }

    pub fn allows(&self, value: &str) -> bool {
        if self.allowed.is_empty() {
            return false;
        }
        let value = comparable(value);
        self.allowed.iter().any(|allowed| *allowed == value || allowed.starts_with('@') && value.ends_with(allowed))
    }
}

/// Punctuation tells e-mail and IP addresses apart, and is only spelling in everything else.
fn comparable(value: &str) -> String {
    let exact = value.contains('@') || value.parse::<std::net::IpAddr>().is_ok();
    value.trim().chars().filter(|c| exact || c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
