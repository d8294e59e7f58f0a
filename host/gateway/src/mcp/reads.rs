//! Prompts, resources and completions: scoped, cleaned and audited like calls, but never held for approval.

use std::borrow::Cow;

use mews_wire::{Era, Object, Patch, Reply, code, method, quote};
use serde_json::json;

use super::client::Client;
use super::link::Link;
use crate::Gateway;
use crate::call::{Outcome, Permitted, refuse_look_alike_keys};
use crate::offer::Offer;
use crate::view::View;

pub(super) fn required<'a>(params: &'a Object, key: &str) -> Result<Cow<'a, str>, Reply> {
    refuse_look_alike_keys(params)?;
    params.string(key).ok_or_else(|| Reply::error(code::INVALID_PARAMS, format_args!("`{key}` must be a string")))
}

pub(super) fn unknown_resource(client: &Client, uri: &str) -> Reply {
    let code = if client.era() == Era::Modern { code::INVALID_PARAMS } else { code::RESOURCE_NOT_FOUND };
    Reply::error_with(code, "no server offers this resource", Some(&json!({"uri": uri}).to_string()))
}

fn unknown_prompt(name: &str) -> Reply {
    Reply::error(code::INVALID_PARAMS, format_args!("unknown prompt {name:.200}"))
}

/// A request that is not a tool call, with its server found.
pub(super) struct Read<'a> {
    pub view: &'a View,
    pub offer: &'a Offer,
    pub method: &'a str,
    pub params: &'a Object,
    pub patch: &'a [Patch<'a>],
}

impl Gateway {
    pub(super) async fn get_prompt(&self, client: &Client, params: &Object, link: &Link) -> Reply {
        let name = match required(params, "name") {
            Ok(name) => name,
            Err(reply) => return reply,
        };
        let view = &self.full_view(client, Some(link)).await;
        let target = view.prompt(&name).map(|(offer, own_name)| (offer, quote(own_name)));
        self.audited_read(client, method::GET_PROMPT, &name, params, target.as_ref().map(|found| found.0), async {
            let (offer, own_name) = target.as_ref().ok_or_else(|| unknown_prompt(&name))?;
            let patch = &[("name", Some(&**own_name))];
            Ok(self.read(client, Read { view, offer, method: method::GET_PROMPT, params, patch }, link).await)
        })
        .await
    }

    pub(super) async fn read_resource(&self, client: &Client, params: &Object, link: &Link) -> Reply {
        let uri = match required(params, "uri") {
            Ok(uri) => uri,
            Err(reply) => return reply,
        };
        let view = &self.full_view(client, Some(link)).await;
        let target = view.resource(&self.links, client, &uri);
        self.audited_read(client, method::READ_RESOURCE, &uri, params, target.as_ref().map(|found| found.0), async {
            let (offer, own_uri) = target.as_ref().ok_or_else(|| unknown_resource(client, &uri))?;
            self.judge_file_uri(client, &offer.server, own_uri).await.map_err(|stop| stop.into_error())?;
            let own_uri = (*own_uri != uri).then(|| quote(own_uri));
            let patch = own_uri.as_deref().map(|own_uri| ("uri", Some(own_uri)));
            let read = Read { view, offer, method: method::READ_RESOURCE, params, patch: patch.as_slice() };
            Ok(self.read(client, read, link).await)
        })
        .await
    }

    pub(super) async fn complete(&self, client: &Client, params: &Object, link: &Link) -> Reply {
        let view = &self.full_view(client, None).await;
        let reference = params.object("ref").unwrap_or_default();
        let target = match (reference.string("name"), reference.string("uri")) {
            (_, Some(uri)) => {
                let found = view.resource(&self.links, client, &uri).map(|(offer, own)| (offer, "uri", quote(&own)));
                found.ok_or_else(|| unknown_resource(client, &uri))
            }
            (Some(name), _) => {
                view.prompt(&name).map(|(offer, own)| (offer, "name", quote(own))).ok_or_else(|| unknown_prompt(&name))
            }
            _ => Err(Reply::error(code::INVALID_PARAMS, "`ref` names neither a prompt nor a resource")),
        };
        match target {
            Ok((offer, ..)) if !offer.completes() => {
                let none = Reply::Result(Object::from_value(&json!({"completion": {"values": []}})));
                super::adapt::reply(none, method::COMPLETE, Era::Legacy, client.profile.revision)
            }
            Ok((offer, key, own)) => {
                let reference = reference.patched(&[(key, Some(&own))]);
                let patch = &[("ref", Some(reference.as_str()))];
                self.read(client, Read { view, offer, method: method::COMPLETE, params, patch }, link).await
            }
            Err(reply) => reply,
        }
    }

    pub(super) async fn read(&self, client: &Client, read: Read<'_>, link: &Link) -> Reply {
        let Read { view, offer, method, params, patch } = read;
        let forwarded = async {
            let project = self.judged_project(client, &offer.server).await?;
            self.forward(client, view, Permitted::read(offer, method, params, patch, project), link).await
        };
        match forwarded.await {
            Ok(cleared) => cleared.into_reply(),
            Err(stop) => stop.into_error(),
        }
    }

    /// `read` fails with a refusal of Mews's own, and succeeds with whatever the server said.
    async fn audited_read(
        &self,
        client: &Client,
        method: &'static str,
        subject: &str,
        params: &Object,
        offer: Option<&Offer>,
        read: impl Future<Output = Result<Reply, Reply>>,
    ) -> Reply {
        let snapshot = self.snapshot.load_full();
        let mut record = match self.record(&snapshot, client, method.into(), params.shared("arguments")).await {
            Ok(record) => record,
            Err(stop) => return stop.into_error(),
        };
        record.concerns(offer.map(|offer| &offer.server.name), subject.into());
        let answered = read.await;
        record.end(match &answered {
            Ok(Reply::Result(_)) => Outcome::Ran,
            Ok(Reply::Error(_)) => Outcome::Failed,
            Err(_) => Outcome::Denied,
        });
        answered.unwrap_or_else(|refusal| refusal)
    }
}
