//! Tasks, in both designs. A task's id is signed for its server and its owner, so Mews stores nothing.

use mews_store::digest_parts;
use mews_wire::{Object, Reply, meta, method, quote};

use super::client::Client;
use super::link::Link;
use super::session::Session;
use crate::Gateway;
use crate::edit::edit_strings;
use crate::replicas::{ALONE, ReplicaId};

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
pub(super) fn task_replica(id: &str) -> Option<ReplicaId> {
    ReplicaId::from_str_radix(parts(id)?[2], 16).ok()
}

impl Gateway {
    fn task_tag(&self, client: &Client, server: &str, own_id: &str) -> String {
        let owner = digest_parts(&[&client.identity.agent, server, own_id].map(str::as_bytes));
        hex::encode(&self.store.sealer().tag(PURPOSE, &owner)[..12])
    }

    pub(super) fn task_id(&self, client: &Client, server: &str, own_id: &str) -> String {
        let tag = self.task_tag(client, server, own_id);
        match self.replica_id() {
            ALONE => format!("{server}~{tag}~{own_id}"),
            replica => format!("{server}~{tag}.{replica:x}~{own_id}"),
        }
    }

    /// The server's name and its own id, if the task is this caller's.
    pub(super) fn task_source<'a>(&self, client: &Client, id: &'a str) -> Option<(&'a str, &'a str)> {
        let [server, tag, _, own_id] = parts(id)?;
        let expected = self.task_tag(client, server, own_id);
        bool::from(subtle::ConstantTimeEq::ct_eq(expected.as_bytes(), tag.as_bytes())).then_some((server, own_id))
    }

    /// A server's payload with the task ids that this caller uses.
    pub(crate) fn expose_tasks(&self, client: &Client, server: &str, payload: Object) -> Object {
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
    pub(crate) fn restore_tasks(&self, client: &Client, payload: Object) -> Object {
        edit_strings(payload, &TASK_IDS[2..], &|id| Some(self.task_source(client, id)?.1.to_owned()))
    }

    /// The session's own tasks. A server's list would show other callers' too.
    pub(super) async fn list_tasks(&self, client: &Client, session: &Session, link: &Link) -> Object {
        let mut tasks = Vec::new();
        for id in session.tasks() {
            let params = Object::of(&[("taskId", Some(&quote(&id)))]);
            if let Ok(Reply::Result(task)) = self.read(client, method::GET_TASK, &params, link).await {
                tasks.push(task.as_str().to_owned());
            }
        }
        Object::of(&[("tasks", Some(&format!("[{}]", tasks.join(","))))])
    }
}
