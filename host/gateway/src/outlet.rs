//! The one way out for what a server or a built-in tool says: secrets go, masks apply, names become the client's.

use std::sync::Arc;

use mews_callers::{Answers, Client};
use mews_decision::{Record, Roots, Stop};
use mews_routing::{Current, Links, Server, View};
use mews_wire::{Object, Reply, quote};

use crate::masking::Masker;
use crate::task_ids::TaskIds;

pub struct Outlet<'a> {
    outlets: &'a Outlets,
    client: &'a Client,
    view: &'a View,
    /// `None` for a built-in tool.
    server: Option<&'a Server>,
    masker: Option<Box<Masker>>,
}

/// A reply that has passed an [`Outlet`]. No other reply of a server is sent to a client.
pub struct Cleared {
    reply: Reply,
    /// JSON: counts of what was masked.
    pub masked: Option<Arc<str>>,
}

impl Cleared {
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    pub fn failed(&self) -> bool {
        self.reply.is_failure()
    }

    /// For the members that Mews owns.
    pub fn adapted(self, adapt: impl FnOnce(Reply) -> Reply) -> Self {
        Self { reply: adapt(self.reply), ..self }
    }

    pub fn into_reply(self) -> Reply {
        self.reply
    }
}

pub fn conclude(record: &mut Record, ended: &Result<Cleared, Stop>) {
    match ended {
        Ok(cleared) => record.replied(&cleared.reply, &cleared.masked),
        Err(stop) => record.stopped(stop),
    }
}

pub struct Outlets {
    pub(crate) snapshot: Arc<Current>,
    pub(crate) links: Arc<Links>,
    pub(crate) roots: Arc<Roots>,
    pub(crate) task_ids: Arc<TaskIds>,
}

impl Outlets {
    pub async fn pass_answers(&self, client: &Client, server: &Server, answers: Answers) -> Answers {
        let mut passed = Vec::with_capacity(answers.len());
        for (key, mut reply) in answers {
            if let Reply::Result(answer) = reply {
                reply = Reply::Result(
                    self.task_ids.restore_tasks(client, self.roots.judge_roots(client, server, answer).await),
                );
            }
            passed.push((key, reply));
        }
        passed
    }

    /// `is_memory` is for a memory tool's words, which are always masked.
    pub fn outlet<'a>(
        &'a self,
        client: &'a Client,
        view: &'a View,
        server: Option<&'a Server>,
        is_memory: bool,
    ) -> Outlet<'a> {
        let is_masked = is_memory || view.masks || server.is_some_and(|server| server.resolved.mask);
        let masker = is_masked.then(|| Box::new(Masker::new(self.snapshot.load().plugins.clone(), is_memory)));
        Outlet { outlets: self, client, view, server, masker }
    }
}

impl Outlet<'_> {
    pub async fn clear(&mut self, payload: Object) -> Result<Object, Stop> {
        let mut payload = match self.server {
            Some(server) => server.secrets.remove_from(payload),
            None => self.outlets.snapshot.load().secrets.remove_from(payload),
        };
        if let Some(masker) = &mut self.masker {
            payload = Box::pin(masker.mask(payload)).await?;
        }
        let Some(Server { name, .. }) = self.server else { return Ok(payload) };
        let payload =
            self.view.resources.expose(name, payload, Some((&self.outlets.links, &self.client.identity.caller)));
        Ok(self.outlets.task_ids.expose_tasks(self.client, name, payload))
    }

    /// For the words that a reply will be made of. The reply passes too, and nothing is counted twice.
    pub async fn clear_ahead(&mut self, words: Object) -> Result<Object, Stop> {
        let cleared = self.clear(words).await?;
        if let Some(masker) = &mut self.masker {
            masker.is_second_pass = true;
        }
        Ok(cleared)
    }

    pub async fn reply(mut self, reply: Reply) -> Result<Cleared, Stop> {
        let reply = match reply {
            Reply::Result(result) => Reply::Result(self.clear(result).await?),
            Reply::Error(error) => Reply::Error(self.clear(error).await?),
        };
        Ok(Cleared { reply, masked: self.masker.and_then(|masker| masker.counts()) })
    }

    /// The error may quote the server.
    pub async fn failure(&mut self, error: mews_upstream::Error) -> Stop {
        let cleared = self.clear(Object::of(&[("message", Some(&quote(&error.message)))])).await.unwrap_or_default();
        let cause = cleared.string("message").unwrap_or(error.code.as_str().into());
        let server = self.server.map_or("", |server| &server.name);
        Stop::ServerFailed {
            message: format!("The server `{server}` failed: {cause}"),
            may_have_run: error.may_have_run,
        }
    }
}
