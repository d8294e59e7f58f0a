//! What a server offers, as it described it.

use std::sync::atomic::{AtomicU64, Ordering};

use mews_wire::{Era, Object, Revision, Rules};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// Unique in this process, and the same for as long as the contents are.
    #[serde(skip)]
    pub id: u64,
    pub revision: Revision,
    pub capabilities: Object,
    pub instructions: Option<String>,
    pub tools: Vec<Object>,
    pub prompts: Vec<Object>,
    pub resources: Vec<Object>,
    pub templates: Vec<Object>,
    pub skills: Vec<Object>,
}

impl Listing {
    pub(crate) fn next_id() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }

    pub fn era(&self) -> Era {
        self.revision.era()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every part is JSON already")
    }

    /// `None` unless the bytes came from [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let stored = Object::parse(bytes.to_vec(), Rules::ANY).ok()?;
        Some(Self {
            id: Self::next_id(),
            revision: Revision::parse(&stored.string("revision")?)?,
            capabilities: stored.object("capabilities")?,
            instructions: stored.string("instructions").map(Into::into),
            tools: stored.objects("tools").collect(),
            prompts: stored.objects("prompts").collect(),
            resources: stored.objects("resources").collect(),
            templates: stored.objects("templates").collect(),
            skills: stored.objects("skills").collect(),
        })
    }
}

/// Compares the contents, and not the id.
impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        (self.revision, &self.capabilities, &self.instructions)
            == (other.revision, &other.capabilities, &other.instructions)
            && (&self.tools, &self.prompts) == (&other.tools, &other.prompts)
            && (&self.resources, &self.templates, &self.skills) == (&other.resources, &other.templates, &other.skills)
    }
}
