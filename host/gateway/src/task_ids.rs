//! Tasks, in both designs. A task's id is signed for its server and its owner, so Mews stores nothing.

use mews_callers::Client;
use mews_replicas::{ALONE, ReplicaId};
use mews_routing::edit_strings;
use mews_store::{Sealer, digest_parts};
use mews_wire::{Object, meta};

const PURPOSE: &str = "task";

/// Where a server may name a task.
const TASK_IDS: [&[&str]; 3] = [&["taskId"], &["task", "taskId"], &["_meta", meta::RELATED_TASK, "taskId"]];

/// A task id's server, tag, replica and the server's own id. The replica only says where to ask, and is not signed.
fn parts(id: &str) -> Option<[&str; 4]> {
    let (server, (tag, own_id)) =
        id.split_once('~').and_then(|(server, rest)| Some((server, rest.split_once('~')?)))?;
    let (tag, replica) = tag.split_once('.').unwrap_or((tag, ""));
    Some([server, tag, replica, own_id])
}

/// The replica whose process or upstream session has the task.
pub fn task_replica(id: &str) -> Option<ReplicaId> {
    ReplicaId::from_str_radix(parts(id)?[2], 16).ok()
}

pub struct TaskIds {
    pub(crate) sealer: Sealer,
    pub(crate) replica: ReplicaId,
}

impl TaskIds {
    fn task_tag(&self, client: &Client, server: &str, own_id: &str) -> String {
        let owner = digest_parts(&[client.identity.caller.key(), server, own_id].map(str::as_bytes));
        hex::encode(&self.sealer.tag(PURPOSE, &owner)[..12])
    }

    pub fn task_id(&self, client: &Client, server: &str, own_id: &str) -> String {
        let tag = self.task_tag(client, server, own_id);
        match self.replica {
            ALONE => format!("{server}~{tag}~{own_id}"),
            replica => format!("{server}~{tag}.{replica:x}~{own_id}"),
        }
    }

    /// The server's name and its own id, if the task is this caller's.
    pub fn task_source<'a>(&self, client: &Client, id: &'a str) -> Option<(&'a str, &'a str)> {
        let [server, tag, _, own_id] = parts(id)?;
        let expected = self.task_tag(client, server, own_id);
        bool::from(subtle::ConstantTimeEq::ct_eq(expected.as_bytes(), tag.as_bytes())).then_some((server, own_id))
    }

    /// A server's payload with the task ids that this caller uses.
    pub fn expose_tasks(&self, client: &Client, server: &str, payload: Object) -> Object {
        if TASK_IDS.iter().all(|path| payload.get(path[0]).is_none()) {
            return payload;
        }
        let payload = edit_strings(payload, &TASK_IDS, &|own_id| Some(self.task_id(client, server, own_id)));
        let created = payload.get("task").and_then(|task| task.get("taskId")?.as_str());
        if let (Some(session), Some(id)) = (&client.session, created) {
            session.remember_task(id.into_owned());
        }
        payload
    }

    /// A client's answer with the task ids that the server uses.
    pub fn restore_tasks(&self, client: &Client, payload: Object) -> Object {
        edit_strings(payload, &TASK_IDS[2..], &|id| Some(self.task_source(client, id)?.1.to_owned()))
    }
}
