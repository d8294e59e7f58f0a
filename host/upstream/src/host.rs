//! What this crate asks of the gateway.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::HeaderValue;
use mews_wire::{Notification, Object, Reply};

use crate::Owner;

/// Hears what belongs to no call. The plain methods run on a server's reader, and must not block.
pub trait Host: Send + Sync + 'static {
    /// The status or a listing changed, also one that only some callers see.
    fn changed(&self);

    /// A resource update, a log message, a task's status, a completed elicitation or an unknown notification.
    fn notification(&self, owner: &Owner, notification: Notification);

    /// A request that the server made while no call was in flight, such as `roots/list`.
    fn question<'a>(&'a self, owner: &'a Owner, method: &'a str, params: Object) -> BoxFuture<'a, Reply>;

    /// Whether the owner's session has a client that is still connected, however long it has been silent.
    fn is_connected(&self, _owner: &Owner) -> bool {
        false
    }

    /// The sign-in for a new link to a remote server, if there is one.
    fn credential(&self, _owner: &Owner) -> Option<Arc<dyn Credential>> {
        None
    }

    /// A remote server wants a sign-in, or a wider one. `None` if that would not help.
    fn challenged<'a>(&'a self, _owner: &'a Owner, _challenge: Challenge<'a>) -> BoxFuture<'a, Option<Remedy>> {
        Box::pin(async { None })
    }

    /// For text that may quote the server, before it is logged or shown.
    fn without_secrets(&self, text: &str) -> String;
}

/// A 401 or a 403, with its `WWW-Authenticate`.
#[derive(Clone, Copy)]
pub enum Challenge<'a> {
    Unauthorized(&'a str),
    Forbidden(&'a str),
}

/// What came of a [`Challenge`].
pub enum Remedy {
    /// A person must sign in, as this advice says.
    SignIn(String),
    /// The host has signed in by itself.
    SignedIn,
    /// Why that failed.
    Failed(String),
}

/// One sign-in, whose token changes over time.
pub trait Credential: Send + Sync {
    /// The `Authorization` for a request. Given one that the server has `refused`, a better one if there is any.
    fn authorization<'a>(&'a self, refused: Option<&'a HeaderValue>) -> BoxFuture<'a, Result<HeaderValue, Unusable>>;
}

pub enum Unusable {
    /// It was revoked, deleted or replaced.
    Ended,
    ForNow(String),
}

/// A server inside Mews. It is spoken to as a 2025-11-25 server, and cancelled by dropping the future.
/// If it refuses `initialize`, it is taken to have tools and nothing else.
pub trait InProcess: Send + Sync + 'static {
    fn request<'a>(&'a self, method: &'a str, params: Object) -> BoxFuture<'a, Reply>;

    /// What serves the callers of this folder in its place, if it uses `${project}`.
    fn for_project(&self, _project: &Path) -> Option<Arc<dyn InProcess>> {
        None
    }
}
