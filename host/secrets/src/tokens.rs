//! Keeps agents' tokens and turns' secrets out of rows, approvals and results, although most are stored only as hashes.
//!
//! A generated one is known by its shape. One that a user chose is known by a [`Hint`], which is taken whenever Mews
//! sees it in the clear.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use mews_config::Config;
use mews_store::{Digest, hash_token};
use parking_lot::Mutex;

use crate::hint::Hint;
use crate::removal::{Changing, Secrets};

/// A shorter token would also be found in ordinary text.
const MIN_LENGTH: usize = 12;

#[derive(Default)]
pub struct Tokens {
    /// Finds every token that is known.
    pub secrets: Arc<Changing>,
    /// Of the tokens that need no further hint.
    hashes: ArcSwap<foldhash::HashSet<Digest>>,
    known: Mutex<Option<Known>>,
}

#[derive(Clone, Default, PartialEq)]
struct Known {
    /// The config file's, each with its name.
    declared: Vec<(String, String)>,
    hints: BTreeSet<Hint>,
}

impl Tokens {
    /// For a token that an agent has, or is about to be given.
    pub fn learn(&self, token: &str) {
        self.learn_hashed(token, &hash_token(token));
    }

    pub fn learn_hashed(&self, token: &str, hash: &Digest) {
        if !is_generated(token) && token.len() >= MIN_LENGTH && !self.hashes.load().contains(hash) {
            self.change(|known| _ = known.hints.insert(Hint::of(token)));
        }
    }

    /// Takes up the config file's tokens and the stored hints. Gives every hint, those learnt here included.
    pub fn follow(&self, config: &Config, stored: &BTreeSet<Hint>) -> BTreeSet<Hint> {
        let declared = config.agents.iter().filter_map(|(name, agent)| {
            let token = agent.token().filter(|token| token.len() >= MIN_LENGTH)?;
            Some((token.to_owned(), format!("the token of the agent {name}")))
        });
        self.change(|known| {
            known.declared = declared.collect();
            known.hints.extend(stored.iter().cloned());
            known.hints.clone()
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Known) -> T) -> T {
        let mut current = self.known.lock();
        let mut known = current.clone().unwrap_or_default();
        let outcome = change(&mut known);
        if current.as_ref() != Some(&known) {
            self.secrets.replace(Secrets::with_tokens(known.declared.clone(), Vec::from_iter(known.hints.clone())));
            let declared = known.declared.iter().map(|(token, _)| hash_token(token));
            self.hashes.store(Arc::new(declared.chain(known.hints.iter().map(|hint| hint.hash)).collect()));
            *current = Some(known);
        }
        outcome
    }
}

fn is_generated(token: &str) -> bool {
    let is_random = |digits: &str| digits.len() == 48 && digits.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    token.strip_prefix("mews_agent_").is_some_and(is_random)
}
