//! Telling a modern request from a legacy one, and checking its headers against its body.

use http::{HeaderMap, HeaderName};
use mews_callers::{Profile, header_mismatch};
use mews_wire::{Era, Message, Reply, Request, Revision, headers, meta, method};

use super::{PROTOCOL_VERSION, SESSION_ID, text};

const METHOD: HeaderName = HeaderName::from_static(headers::METHOD);
const NAME: HeaderName = HeaderName::from_static(headers::NAME);

/// Also true of a request that means to be modern and fails, so that it gets a modern error.
pub fn is_meant(headers: &HeaderMap, message: &Message) -> bool {
    let named = text(headers, PROTOCOL_VERSION).map(|version| Revision::parse(version).map(Revision::era));
    match message {
        _ if headers.contains_key(SESSION_ID) && named != Some(Some(Era::Modern)) => false,
        Message::Request(request) if request.method == method::INITIALIZE => {
            request.params.meta(meta::PROTOCOL_VERSION).is_some()
        }
        _ if named.is_some_and(|era| era != Some(Era::Legacy)) => true,
        Message::Request(request) => {
            request.method == method::DISCOVER || request.params.meta(meta::PROTOCOL_VERSION).is_some()
        }
        Message::Notification(_) | Message::Response(_) => false,
    }
}

pub fn check(received: &HeaderMap, request: &Request) -> Result<Profile, Reply> {
    let profile = Profile::of_request(&request.params, text(received, PROTOCOL_VERSION))?;
    if text(received, METHOD) != Some(&request.method) {
        return Err(header_mismatch(headers::METHOD));
    }
    let name = headers::name_key(&request.method).and_then(|key| request.params.string(key));
    if name.is_some() && text(received, NAME).and_then(headers::decode) != name {
        return Err(header_mismatch(headers::NAME));
    }
    Ok(profile)
}
