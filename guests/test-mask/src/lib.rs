//! Finds the words of `{"mask": {"hunter2": "secret"}, "warn": {…}}`, each with its kind. A text that is exactly
//! `!trap`, `!spin`, `!outside` or `!é` makes it trap, spin, or answer a span past the end or inside a character.

use std::collections::BTreeMap;

use mews_sdk::mask::{Action, Finding, Mask};
use mews_sdk::{Plugin, Reason};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct TestMask {
    mask: BTreeMap<String, String>,
    warn: BTreeMap<String, String>,
}

impl Plugin for TestMask {
    type Settings = Self;

    fn new(settings: Self) -> Result<Self, Reason> {
        Ok(settings)
    }
}

impl Mask for TestMask {
    fn find(&self, text: &str) -> Vec<Finding> {
        let broken = |range| vec![Finding { range, kind: "broken".into(), action: Action::Mask }];
        match text {
            "!trap" => panic!("told to trap"),
            "!spin" => loop {
                std::hint::spin_loop();
            },
            "!outside" => return broken(0..99),
            "!é" => return broken(0..2),
            _ => {}
        }
        let mut findings = Vec::new();
        for (words, action) in [(&self.mask, Action::Mask), (&self.warn, Action::Warn)] {
            for (word, kind) in words {
                let finding = |(start, _)| Finding { range: start..start + word.len(), kind: kind.clone(), action };
                findings.extend(text.match_indices(word).map(finding));
            }
        }
        findings
    }
}

mews_sdk::export_mask!(TestMask);
