//! The ladder: what a caller may do alone while nobody is watching.

mod category;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use category::Category;
use mews_sdk::{Call, Hook, Message, Plugin, Policy, Reason, Server, Tool, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;

const NOTICE: Message = Message::new(
    "autonomy_notice",
    "Nobody is watching, and {tool} is an action ({category}) that this agent may only propose. It waits for a person: \
     say what you meant to do, and go on with other work.",
)
.translated(&[
    (
        "fr",
        "Personne ne supervise, et {tool} est une action ({category}) que cet agent peut seulement proposer. Elle \
     attend une personne : dites ce que vous comptiez faire, puis passez à autre chose.",
    ),
    (
        "hu",
        "Nincs felügyelet, és a(z) {tool} olyan művelet ({category}), amelyet ez az ügynök csak javasolhat. A hívás \
     emberre vár: írja le, mit tervezett, és folytassa más feladattal.",
    ),
]);

const APPROVE: Message = Message::new(
    "autonomy_approve",
    "Nobody is watching, and {tool} is an action ({category}) that needs a person's approval. Go on with other work \
     until it is decided.",
)
.translated(&[
    (
        "fr",
        "Personne ne supervise, et {tool} est une action ({category}) qui exige l’approbation d’une personne. Passez \
     à autre chose en attendant la décision.",
    ),
    (
        "hu",
        "Nincs felügyelet, és a(z) {tool} olyan művelet ({category}), amelyhez emberi jóváhagyás kell. A döntésig \
     folytassa más feladattal.",
    ),
]);

const CANNOT_BE_AUTO: Message =
    Message::new("invalid_settings", "{category} cannot be raised to auto: it always waits for a person.").translated(
        &[
            ("fr", "{category} ne peut pas passer à auto : cette catégorie attend toujours une personne."),
            ("hu", "A(z) {category} nem emelhető auto szintre: mindig emberi döntésre vár."),
        ],
    );

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Notice,
    Approve,
    Auto,
}

type Levels = BTreeMap<Category, Level>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Autonomy {
    /// Each category's level. Those left out stand at `notice`.
    #[serde(default)]
    levels: Levels,
    /// Levels by agent name, which take the place of the common ones.
    #[serde(default)]
    #[schemars(extend("propertyNames" = {"format": "mews-agent"}))]
    agents: BTreeMap<String, Levels>,
}

impl Plugin for Autonomy {
    type Settings = Self;

    fn new(ladder: Self) -> Result<Self, Reason> {
        let all = ladder.agents.values().chain([&ladder.levels]).flatten();
        let raised = all.filter(|(_, level)| **level == Level::Auto).map(|(category, _)| *category).min();
        match raised.filter(|gravest| !gravest.can_be_auto()) {
            Some(category) => Err(CANNOT_BE_AUTO.with(&[("category", category.name())])),
            None => Ok(ladder),
        }
    }
}

impl Autonomy {
    fn level(&self, category: Category, call: &Call) -> Level {
        let own = if self.agents.is_empty() { None } else { self.agents.get(call.agent()) };
        own.and_then(|own| own.get(&category)).or(self.levels.get(&category)).copied().unwrap_or(Level::Notice)
    }
}

impl Policy for Autonomy {
    const HOOKS: &[Hook] = &[Hook::JudgeCall, Hook::JudgesCalls];

    fn judges_calls(&self, tool: &Tool, server: &Server, attended: bool) -> bool {
        !attended && Category::of(tool, server).is_some()
    }

    fn judge_call(&self, call: &Call) -> Verdict {
        if call.attended() {
            return Verdict::Allow;
        }
        let Some(category) = Category::of(call.tool(), call.server()) else { return Verdict::Allow };
        let message = match self.level(category, call) {
            Level::Notice => NOTICE,
            Level::Approve => APPROVE,
            Level::Auto => return Verdict::Allow,
        };
        Verdict::Ask(message.with(&[("tool", call.tool().id()), ("category", category.name())]))
    }
}

mews_sdk::export_policy!(Autonomy);
