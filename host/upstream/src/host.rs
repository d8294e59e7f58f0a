//! What this crate asks of the gateway.

use futures_util::future::BoxFuture;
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
}

/// A server inside Mews. It is spoken to as a 2025-11-25 server, and cancelled by dropping the future.
/// If it refuses `initialize`, it is taken to have tools and nothing else.
pub trait InProcess: Send + Sync + 'static {
    fn request<'a>(&'a self, method: &'a str, params: Object) -> BoxFuture<'a, Reply>;
}
