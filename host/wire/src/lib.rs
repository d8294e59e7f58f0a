//! JSON-RPC envelopes, protocol revisions, framing, and the rewrite that masks ask for.
//!
//! Payloads stay the bytes that arrived. An [`Object`] knows where its members lie, so that the few
//! fields Mews owns can be replaced while the rest is copied.

pub mod framing;
pub mod headers;
pub mod json;
pub mod masking;
mod message;
mod object;
mod pretty;
pub mod protocol;
mod raw;

pub use json::{Json, Kind, Rules, quote};
pub use message::{Id, Message, Notification, ParseError, Reply, Request, Response, encode_request};
pub use object::{Object, Patch};
pub use pretty::pretty;
pub use protocol::{Era, Revision, code, meta, method};
pub use raw::Raw;
