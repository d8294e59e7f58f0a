//! Legacy clients' sessions.
//!
//! A session's id is a sealed token that holds its handshake. The table here is a cache with the live
//! parts, so a session outlives both eviction and a restart.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use foldhash::{HashMap, HashSet};
use mews_replicas::{ALONE, ReplicaId};
use mews_store::Sealer;
use mews_wire::{Id, Json, Object, Raw, Reply, Revision};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::audience::Audience;
use crate::identity::Identity;
use crate::link::Link;
use crate::profile::Profile;

const PURPOSE: &str = "session";
/// The id travels in a header of every request.
const MAX_SEALED_CAPABILITIES: usize = 1024;
const MAX_REMEMBERED_TASKS: usize = 256;

pub struct Session {
    pub id: Arc<str>,
    /// A short name for the session that grants nothing.
    pub key: Box<str>,
    principal: [String; 2],
    /// The one that opened it.
    pub replica: ReplicaId,
    /// Its id holds all of its handshake.
    pub is_portable: bool,
    pub audience: Arc<Audience>,
    last_used: AtomicI64,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live {
    profile: Profile,
    in_flight: Vec<(Id, Arc<Link>)>,
    questions: Vec<Asked>,
    questions_asked: u64,
    /// This replica, which its questions name.
    asker: ReplicaId,
    /// The client's first root, once it has been asked.
    root: Option<Option<PathBuf>>,
    tasks: VecDeque<String>,
}

struct Asked {
    id: Id,
    link: Arc<Link>,
    key: String,
}

#[derive(Serialize, Deserialize)]
struct Sealed(Box<str>, [String; 2], Revision, Option<Raw>, ReplicaId);

/// The replica that waits for the answer with this id.
pub fn asker(id: &Id) -> Option<ReplicaId> {
    ReplicaId::from_str_radix(id.json().as_str()?.split_once('.')?.0, 16).ok()
}

impl Session {
    pub fn profile(&self) -> Profile {
        self.live.lock().profile.clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Profile)) {
        change(&mut self.live.lock().profile);
    }

    pub fn root(&self) -> Option<Option<PathBuf>> {
        self.live.lock().root.clone()
    }

    pub fn set_root(&self, root: Option<Option<PathBuf>>) {
        self.live.lock().root = root;
    }

    pub fn tasks(&self) -> Vec<String> {
        self.live.lock().tasks.iter().cloned().collect()
    }

    pub fn remember_task(&self, id: String) {
        let tasks = &mut self.live.lock().tasks;
        tasks.push_back(id);
        tasks.drain(..tasks.len().saturating_sub(MAX_REMEMBERED_TASKS));
    }

    pub fn begin(&self, id: Id, link: Arc<Link>) {
        self.live.lock().in_flight.push((id, link));
    }

    pub fn finish(&self, link: &Arc<Link>) {
        let mut live = self.live.lock();
        live.in_flight.retain(|(_, other)| !Arc::ptr_eq(other, link));
        live.questions.retain(|asked| !Arc::ptr_eq(&asked.link, link));
    }

    /// Some clients give overlapping requests one id. Then there is no telling which is meant, and all go on.
    pub fn cancel(&self, id: Json<'_>) {
        let live = self.live.lock();
        let mut meant = live.in_flight.iter().filter(|(other, _)| other.json() == id);
        if let (Some((_, link)), None) = (meant.next(), meant.next()) {
            link.cancel();
        }
    }

    pub fn expect_answer(&self, link: Arc<Link>, key: String) -> Id {
        let mut live = self.live.lock();
        live.questions_asked += 1;
        let id = match live.asker {
            ALONE => Id::from(live.questions_asked),
            asker => Id::text(&format!("{asker:x}.{}", live.questions_asked)),
        };
        live.questions.push(Asked { id: id.clone(), link, key });
        id
    }

    pub fn take_answer(&self, id: &Id, reply: Reply) {
        if let Some(asked) = self.take_question(|asked| asked.id == *id) {
            asked.link.answer(vec![(asked.key, reply)]);
        }
    }

    pub fn withdraw(&self, link: &Arc<Link>, key: &str) -> Option<Id> {
        self.take_question(|asked| Arc::ptr_eq(&asked.link, link) && asked.key == key).map(|asked| asked.id)
    }

    fn take_question(&self, wanted: impl Fn(&Asked) -> bool) -> Option<Asked> {
        let questions = &mut self.live.lock().questions;
        Some(questions.swap_remove(questions.iter().position(wanted)?))
    }
}

pub struct Sessions {
    sealer: Sealer,
    replica: ReplicaId,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    live: HashMap<Arc<str>, Arc<Session>>,
    /// The keys of ended sessions, in two generations of which the older is dropped.
    ended: [HashSet<Box<str>>; 2],
}

impl Sessions {
    pub fn new(sealer: Sealer, replica: ReplicaId) -> Self {
        Self { sealer, replica, table: RwLock::default() }
    }

    /// `None` when `limit` sessions are all in use.
    pub fn open(&self, identity: &Identity, profile: Profile, now: i64, limit: usize) -> Option<Arc<Session>> {
        let capabilities =
            Some(profile.capabilities.clone()).filter(|all| all.as_str().len() <= MAX_SEALED_CAPABILITIES);
        let key = hex::encode(rand::random::<[u8; 12]>()).into();
        let sealed = Sealed(key, identity.principal().map(String::from), profile.revision, capabilities, self.replica);
        let id = self.sealer.seal_text(PURPOSE, &serde_json::to_vec(&sealed).ok()?);
        self.insert(&id, sealed, profile, now, limit)
    }

    pub fn find(&self, identity: &Identity, id: &str, now: i64, limit: usize) -> Option<Arc<Session>> {
        let cached = self.table.read().live.get(id).cloned();
        let session = cached.or_else(|| {
            let sealed: Sealed = serde_json::from_slice(&self.sealer.open_text(PURPOSE, id)?).ok()?;
            let capabilities = sealed.3.clone().unwrap_or_else(|| Object::EMPTY.raw().clone());
            let profile = Profile { revision: sealed.2, capabilities, log_level: None };
            self.insert(id, sealed, profile, now, limit)
        })?;
        session.last_used.store(now, Ordering::Relaxed);
        (session.principal == identity.principal()).then_some(session)
    }

    fn insert(&self, id: &str, sealed: Sealed, profile: Profile, now: i64, limit: usize) -> Option<Arc<Session>> {
        let Sealed(key, principal, _, capabilities, replica) = sealed;
        let mut table = self.table.write();
        if table.ended.iter().any(|ended| ended.contains(&key)) {
            return None;
        }
        if table.live.len() >= limit {
            table.evict(limit.div_ceil(8));
        }
        let has_room = table.live.len() < limit;
        // An answer to a question from before a restart must not be taken for the answer to a new one.
        let questions_asked = rand::random_range(0..1 << 30);
        let live = Mutex::new(Live { profile, questions_asked, asker: self.replica, ..Live::default() });
        let session = Session {
            id: id.into(),
            key,
            principal,
            replica,
            is_portable: capabilities.is_some(),
            audience: Arc::default(),
            last_used: now.into(),
            live,
        };
        has_room.then(|| table.live.entry(session.id.clone()).or_insert_with(|| Arc::new(session)).clone())
    }

    pub fn have_questions(&self) -> bool {
        self.table.read().live.values().any(|session| !session.live.lock().questions.is_empty())
    }

    pub fn end(&self, session: &Session, limit: usize) {
        let mut table = self.table.write();
        table.live.remove(&session.id);
        if table.ended[0].len() >= limit {
            table.ended[1] = std::mem::take(&mut table.ended[0]);
        }
        table.ended[0].insert(session.key.clone());
        drop(table);
        session.live.lock().in_flight.iter().for_each(|(_, link)| link.cancel());
        session.audience.close();
    }
}

impl Table {
    /// Forgets the `count` sessions that have been idle longest. A request or a stream holds its session.
    fn evict(&mut self, count: usize) {
        let idle = self.live.values().filter(|session| Arc::strong_count(session) == 1);
        let mut idle: Vec<_> =
            idle.map(|session| (session.last_used.load(Ordering::Relaxed), session.id.clone())).collect();
        idle.sort_unstable();
        for (_, id) in idle.iter().take(count) {
            self.live.remove(id);
        }
    }
}
