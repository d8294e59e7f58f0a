//! What policies answer, and the refusals that the host words for them.

use std::fmt::Display;
use std::sync::Arc;

use mews_wire::json::{Json, Token};

pub use crate::bindings::mews::plugin::types::Reason;

const MAX_TEXT_BYTES: usize = 2048;
const MAX_PAIRS: usize = 32;

/// A reason, with the plugin that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub plugin: Arc<str>,
    pub reason: Reason,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Allow,
    Ask(Box<Refusal>),
    Deny(Box<Refusal>),
}

impl Verdict {
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Allow => None,
            Self::Ask(refusal) | Self::Deny(refusal) => Some(refusal),
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask(_) => "ask",
            Self::Deny(_) => "deny",
        }
    }

    pub fn strictness(&self) -> u8 {
        match self {
            Self::Allow => 0,
            Self::Ask(_) => 1,
            Self::Deny(_) => 2,
        }
    }
}

/// What all policies together say. For a server or a tool definition the verdict is never `Ask`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Judgement {
    /// The strictest of the enforcing policies; among equals, that of the first by name.
    pub verdict: Verdict,
    /// What monitored policies would have asked or denied.
    pub monitored: Vec<Verdict>,
}

impl Reason {
    /// The message for a language tag such as `fr` or `fr-CA`, or else in English.
    pub fn message_in(&self, language: &str) -> &str {
        let find = |tag: &str| self.translations.iter().find(|(known, _)| known.eq_ignore_ascii_case(tag));
        let translation = find(language).or_else(|| find(language.split('-').next()?));
        translation.map_or(&self.message, |(_, text)| text)
    }

    /// A refusal of settings is logged, and may quote them. Whatever in them looks like a key is taken out.
    pub(crate) fn without_keys_of(mut self, settings: &str) -> Self {
        let strings = Json::parse(settings).into_iter().flat_map(Json::tokens).filter_map(|token| match token {
            Token::Scalar(value) => value.as_str(),
            _ => None,
        });
        let looks_like_key =
            |text: &str| text.len() >= 12 && !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit());
        for key in strings.filter(|text| looks_like_key(text)) {
            let pairs = self.params.iter_mut().chain(&mut self.translations).map(|(_, text)| text);
            pairs.chain([&mut self.message]).for_each(|text| *text = text.replace(&*key, "***"));
        }
        self
    }

    /// Cuts a guest's reason to a size that is fit to store with every call.
    pub(crate) fn bounded(mut self) -> Self {
        self.params.truncate(MAX_PAIRS);
        self.translations.truncate(MAX_PAIRS);
        let pairs = self.params.iter_mut().chain(&mut self.translations).flat_map(|(name, value)| [name, value]);
        for text in pairs.chain([&mut self.code, &mut self.message]).filter(|text| text.len() > MAX_TEXT_BYTES) {
            *text = format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        }
        self
    }
}

impl Refusal {
    pub(crate) fn new(plugin: &Arc<str>, reason: Reason) -> Box<Self> {
        Box::new(Self { plugin: plugin.clone(), reason: reason.bounded() })
    }

    fn worded(plugin: &Arc<str>, code: &str, param: (&str, String), [en, fr, hu]: [String; 3]) -> Box<Self> {
        let (params, translations) = (vec![(param.0.into(), param.1)], vec![("fr".into(), fr), ("hu".into(), hu)]);
        Self::new(plugin, Reason { code: code.into(), params, message: en, translations })
    }

    pub(crate) fn failed(plugin: &Arc<str>, cause: impl Display) -> Box<Self> {
        let messages = [
            format!("The plugin {plugin} gave no answer, because {cause}."),
            format!("Le plugin {plugin} n’a pas répondu ({cause})."),
            format!("A(z) {plugin} bővítmény nem adott választ ({cause})."),
        ];
        Self::worded(plugin, "plugin_failed", ("cause", cause.to_string()), messages)
    }

    pub(crate) fn not_loaded(plugin: &Arc<str>, cause: impl Display) -> Box<Self> {
        let messages = [
            format!("The plugin {plugin} is not loaded: {cause}. An operator must repair, remove or switch it off."),
            format!(
                "Le plugin {plugin} n’est pas chargé ({cause}). Un opérateur doit le réparer, le retirer ou le désactiver."
            ),
            format!(
                "A(z) {plugin} bővítmény nincs betöltve ({cause}). Egy üzemeltetőnek javítania, törölnie vagy kikapcsolnia kell."
            ),
        ];
        Self::worded(plugin, "plugin_not_loaded", ("cause", cause.to_string()), messages)
    }

    pub(crate) fn no_gate(gate: &str) -> Box<Self> {
        let messages = [
            format!("No call runs until an operator enforces a policy named {gate}."),
            format!("Aucun appel n’est exécuté tant qu’un opérateur n’applique pas une politique nommée {gate}."),
            format!("Egy hívás sem fut, amíg egy üzemeltető nem érvényesít egy {gate} nevű szabályzatot."),
        ];
        Self::worded(&gate.into(), "gate_missing", ("policy", gate.into()), messages)
    }

    pub(crate) fn no_mask() -> Box<Self> {
        let messages = ["No mask is enforced.", "Aucun masque n’est appliqué.", "Nincs érvényben lévő maszk."];
        Self::worded(&"mask".into(), "mask_missing", ("world", "mask".into()), messages.map(String::from))
    }

    pub(crate) fn missing_inputs(catalog: &Arc<str>, names: String) -> Box<Self> {
        let messages = [
            format!("These inputs are required: {names}."),
            format!("Ces valeurs sont obligatoires : {names}."),
            format!("Ezek az adatok kötelezők: {names}."),
        ];
        Self::worded(catalog, "missing_inputs", ("inputs", names), messages)
    }
}
