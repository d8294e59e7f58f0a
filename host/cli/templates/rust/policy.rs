use mews_sdk::{Call, Hook, Message, Plugin, Policy, Reason, Verdict, json::Json};
use schemars::JsonSchema;
use serde::Deserialize;

const PROTECTED: Message = Message::new("protected_branch", "{branch} is protected. Use another branch.")
    .translated(&[("fr", "{branch} est protégée. Utilisez une autre branche.")]);

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Branches {
    /// The branches that no call may name.
    protected: Vec<String>,
}

impl Default for Branches {
    fn default() -> Self {
        Self { protected: vec!["main".into()] }
    }
}

impl Plugin for Branches {
    type Settings = Self;

    fn new(settings: Self) -> Result<Self, Reason> {
        Ok(settings)
    }
}

impl Policy for Branches {
    const HOOKS: &[Hook] = &[Hook::JudgeCall];

    fn judge_call(&self, call: &Call) -> Verdict {
        let branch = Json::assume_valid(call.arguments()).get("branch").and_then(Json::as_str);
        match branch.filter(|branch| self.protected.iter().any(|name| name == branch)) {
            Some(branch) => Verdict::Deny(PROTECTED.with(&[("branch", &branch)])),
            None => Verdict::Allow,
        }
    }
}

mews_sdk::export_policy!(Branches);
