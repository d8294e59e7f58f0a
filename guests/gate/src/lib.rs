//! Asks before destructive commands and secret files, and applies the operator's own rules.

mod commands;
mod hazard;
mod messages;
mod paths;
mod place;
mod request;
mod rules;
mod secrets;
mod sql;
#[cfg(test)]
mod tests;

use mews_sdk::json::Json;
use mews_sdk::{Call, Hook, Plugin, Policy, Reason, Request, Verdict, host};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gate {
    /// Tried in order. The first that matches decides, in place of the built-in checks.
    #[serde(default)]
    rules: Vec<rules::Rule>,
    #[serde(skip)]
    home: Option<String>,
}

impl Plugin for Gate {
    type Settings = Self;

    fn new(gate: Self) -> Result<Self, Reason> {
        rules::check(&gate.rules).map(|()| Self { home: host::places().home, ..gate })
    }
}

impl Policy for Gate {
    const HOOKS: &[Hook] = &[Hook::JudgeCall, Hook::JudgeRequest];

    fn judge_call(&self, call: &Call) -> Verdict {
        let ruled = match rules::judge(&self.rules, call, self.home.as_deref()) {
            // A rule that asks about everything must not hide from a search which of its files hold keys.
            ruled @ Some(Verdict::Ask(_)) if call.tool().name() == "files/visit" => ruled,
            Some(verdict) => return verdict,
            None => None,
        };
        match hazard::find(Json::assume_valid(call.arguments()), &|| call.tool().name().into()).0 {
            Some((hazard, subject)) => Verdict::Ask(messages::of_hazard(hazard, &subject)),
            None => ruled.unwrap_or(Verdict::Allow),
        }
    }

    fn judge_request(&self, request: &Request) -> Verdict {
        let asked = request::Asked::of(request);
        rules::judge_request(&self.rules, &asked, self.home.as_deref()).unwrap_or_else(|| {
            let found =
                asked.is_file.then(|| hazard::find(Json::assume_valid(&asked.arguments), &|| request::READ.into()).0);
            found
                .flatten()
                .map_or(Verdict::Allow, |(hazard, subject)| Verdict::Deny(messages::of_hazard(hazard, &subject)))
        })
    }
}

mews_sdk::export_policy!(Gate);
