//! What approvals should do, for one tool whose server is set to ask or always. Times are in minutes.

use std::collections::{BTreeMap, BTreeSet};

/// A policy asks about the calls with this key.
pub const RISKY: u8 = 0;
/// Of an approval, and of a rejection.
const LIFETIME: u32 = 72 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub agent: u8,
    /// `None` outside a turn.
    pub conversation: Option<u8>,
    pub run: Option<u8>,
    pub key: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Approval {
    pub is_approved: bool,
    pub is_widenable: bool,
    /// Nothing but a changed definition kept it from being widenable.
    is_for_definition: bool,
    expires: u32,
}

#[derive(Default, Debug)]
pub struct Reference {
    now: u32,
    pub server_allows: bool,
    pub definition_changed: bool,
    /// Stands for the name that the server was added under.
    pub first_name: u32,
    pub permissions: BTreeMap<u8, &'static str>,
    pub open: BTreeMap<Call, Approval>,
    /// When each agent's grant for a conversation ends.
    pub grants: BTreeMap<(u8, Option<u8>), u32>,
    /// When each call was rejected, in whichever run.
    rejected: BTreeMap<(u32, Call), u32>,
}

impl Reference {
    fn permission(&self, agent: u8) -> &'static str {
        self.permissions.get(&agent).unwrap_or(if self.server_allows { &"always" } else { &"ask" })
    }

    /// How long ago.
    pub fn rejection(&self, call: Call) -> Option<u32> {
        let at = self.rejected.get(&(self.first_name, Call { run: None, ..call }))?;
        Some(self.now - at).filter(|age| *age < LIFETIME)
    }

    fn is_plain(&self, call: Call) -> bool {
        call.key != RISKY && self.rejection(call).is_none()
    }

    /// The approval of a call that nothing asks about any more. Mews may close it when the call runs, or leave it.
    pub fn needless_approval(&self, call: Call) -> Option<Approval> {
        let is_free = self.permission(call.agent) == "always" && self.is_plain(call) && !self.definition_changed;
        self.open.get(&call).copied().filter(|_| is_free)
    }

    pub fn call(&mut self, call: Call) -> &'static str {
        let is_plain = self.is_plain(call);
        let is_widenable = is_plain && !self.definition_changed;
        if self.permission(call.agent) == "never" {
            return "denied";
        }
        self.open.retain(|other, approval| *other != call || is_widenable || !approval.is_widenable);
        let is_granted =
            self.permission(call.agent) == "always" || self.grants.contains_key(&(call.agent, call.conversation));
        if self.open.get(&call).is_some_and(|approval| approval.is_approved) {
            // Only an approval that was asked for after a rejection overturns it.
            let asked = self.open[&call].expires - LIFETIME;
            self.rejected
                .retain(|rejected, at| *rejected != (self.first_name, Call { run: None, ..call }) || asked <= *at);
        } else if self.rejection(call).is_some_and(|age| age < 10) {
            return "denied";
        } else if !(is_widenable && is_granted) {
            self.open.entry(call).or_insert(Approval {
                is_approved: false,
                is_widenable,
                is_for_definition: is_plain && self.definition_changed,
                expires: self.now + LIFETIME,
            });
            return "waiting_approval";
        }
        self.open.remove(&call);
        "ran"
    }

    pub fn approve(&mut self, call: Call, scope: &str) {
        self.open.get_mut(&call).unwrap().is_approved = true;
        let within = (call.agent, call.conversation);
        if scope == "always" {
            self.permissions.insert(call.agent, "always");
        } else if scope == "conversation" {
            self.grants.insert(within, self.now + if call.conversation.is_some() { 30 * 24 * 60 } else { 60 });
            self.open
                .retain(|other, it| (other.agent, other.conversation) != within || it.is_approved || !it.is_widenable);
        }
    }

    pub fn reject(&mut self, call: Call) {
        self.open.remove(&call);
        self.rejected.insert((self.first_name, Call { run: None, ..call }), self.now);
    }

    pub fn set_permission(&mut self, agent: u8, permission: Option<&'static str>) {
        self.permissions.remove(&agent);
        self.permissions.extend(permission.map(|permission| (agent, permission)));
        self.open.retain(|call, approval| call.agent != agent || !approval.is_approved);
        self.grants.retain(|(of, _), _| *of != agent);
    }

    /// The approvals and conversation grants of one agent, or of all.
    pub fn void(&mut self, agent: Option<u8>) {
        self.open.retain(|call, _| agent.is_some_and(|agent| call.agent != agent));
        self.grants.retain(|(of, _), _| agent.is_some_and(|agent| *of != agent));
    }

    /// After each step, which may have taken some minutes.
    pub fn settle(&mut self, minutes: u32) {
        self.now += minutes;
        let (mut open, mut grants) = (std::mem::take(&mut self.open), std::mem::take(&mut self.grants));
        open.retain(|call, approval| {
            let is_accepted = approval.is_for_definition && !self.definition_changed;
            let needs_none = self.permission(call.agent) == "always" && (approval.is_widenable || is_accepted);
            approval.expires > self.now && self.permission(call.agent) != "never" && !needs_none
        });
        grants.retain(|(agent, _), ends| *ends > self.now && self.permission(*agent) == "ask");
        (self.open, self.grants) = (open, grants);
    }

    pub fn pending(&self) -> BTreeSet<(Call, bool)> {
        self.open.iter().filter(|(_, it)| !it.is_approved).map(|(call, it)| (*call, it.is_widenable)).collect()
    }
}
