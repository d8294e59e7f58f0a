//! Applies the mask components to what leaves Mews. If the scan fails in any way, nothing leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use mews_contract::Result;
use mews_decision::Stop;
use mews_plugins::{Masking, PluginSet, Refusal};
use mews_routing::Snapshot;
use mews_wire::masking::{Places, Span};
use mews_wire::{Object, Rules};
use serde::Serialize;
use utoipa::ToSchema;

/// How many findings there were of each kind. Those that were only counted are under `warned`.
#[derive(Default, Serialize, ToSchema)]
pub struct Counts {
    #[serde(flatten)]
    masked: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    warned: BTreeMap<String, usize>,
    /// What each mask in monitor mode would have hidden, and did not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    monitored: BTreeMap<String, usize>,
}

fn count<'a>(counts: &mut BTreeMap<String, usize>, spans: impl IntoIterator<Item = &'a Span>) {
    spans.into_iter().for_each(|span| *counts.entry(span.kind.clone()).or_default() += 1);
}

/// Masks all that one request brings back.
pub struct Masker {
    plugins: Arc<PluginSet>,
    is_memory: bool,
    counts: Counts,
    /// What follows is made of words that have been scanned, and still holds what was only warned of.
    pub is_second_pass: bool,
}

impl Masker {
    pub fn new(plugins: Arc<PluginSet>, is_memory: bool) -> Self {
        Self { plugins, is_memory, counts: Counts::default(), is_second_pass: false }
    }

    pub async fn mask(&mut self, payload: Object) -> Result<Object, Stop> {
        let (places, texts) = Places::of(payload.json()).ok_or_else(|| self.withheld(None))?;
        let masking = self.plugins.mask(&texts.into()).await.map_err(|refusal| self.withheld(Some(*refusal)))?;
        count(&mut self.counts.masked, places.findings(&masking.findings.masked));
        if !self.is_second_pass {
            self.count_what_stays(&places, &masking);
        }
        match places.masked(&masking.findings.masked) {
            Some(masked) => Object::parse(masked, Rules::ANY).map_err(|_| self.withheld(None)),
            None => Ok(payload),
        }
    }

    fn count_what_stays(&mut self, places: &Places, masking: &Masking) {
        count(&mut self.counts.warned, places.findings(&masking.findings.warned));
        for (mask, findings) in masking.monitored.iter().filter(|(_, findings)| !findings.masked.is_empty()) {
            *self.counts.monitored.entry(mask.to_string()).or_default() += findings.masked.len();
        }
    }

    fn withheld(&self, refusal: Option<Refusal>) -> Stop {
        Stop::Withheld { is_memory: self.is_memory, mask: refusal.map(|refusal| refusal.plugin) }
    }

    /// As JSON, unless nothing was found.
    pub fn counts(&self) -> Option<Arc<str>> {
        serde_json::to_string(&self.counts).ok().filter(|counts| counts != "{}").map(Arc::from)
    }
}

#[derive(Serialize, ToSchema)]
pub struct MaskedText {
    pub text: String,
    pub counts: Counts,
}

/// What the enforcing masks make of a text.
pub async fn try_mask(snapshot: &Snapshot, text: String) -> Result<MaskedText> {
    let (texts, plugins): (Arc<[String]>, _) = ([text].into(), snapshot.plugins.clone());
    let findings = plugins.mask(&texts).await.map_err(|refusal| *refusal)?.findings;
    let mut counts = Counts::default();
    count(&mut counts.masked, &findings.masked);
    count(&mut counts.warned, &findings.warned);
    Ok(MaskedText { text: findings.applied_to(&texts[0]), counts })
}
