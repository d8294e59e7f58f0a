//! The `mask` world.

use std::ops::Range;

use crate::Plugin;
pub use crate::bindings::mask::exports::mews::plugin::masking::Action;
use crate::bindings::mask::exports::mews::plugin::masking::{Guest, Span};
use crate::plugin::{Exported, configured};

/// A sensitive part of one text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// In bytes, on character boundaries.
    pub range: Range<usize>,
    /// Up to 64 ASCII letters, digits, `_` and `-`. `credit_card` is shown as `[CREDIT_CARD]`.
    pub kind: String,
    pub action: Action,
}

/// Finds what is sensitive; the host rewrites the result. A panic withholds it.
pub trait Mask: Plugin {
    /// Findings may overlap and come in any order.
    fn find(&self, text: &str) -> Vec<Finding>;
}

impl<M: Mask> Guest for Exported<M> {
    fn find_spans(texts: Vec<String>) -> Vec<Span> {
        let mask = configured::<M>();
        let mut spans = Vec::new();
        for (index, text) in (0..).zip(&texts) {
            spans.extend(mask.find(text).into_iter().map(|Finding { range, kind, action }| Span {
                text: index,
                start: range.start as u32,
                end: range.end as u32,
                kind,
                action,
            }));
        }
        spans
    }
}

/// Makes a [`Mask`](crate::mask::Mask) the component that this crate builds.
#[macro_export]
macro_rules! export_mask {
    ($plugin:ty) => {
        $crate::export_world!($plugin, mask, export_mask_hooks, (vec!["masking"], Vec::new()));
    };
}
