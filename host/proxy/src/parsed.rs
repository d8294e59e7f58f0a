//! What the helper needs to know of a line, which it passes on unchanged.

use bytes::Bytes;
use mews_wire::{Id, Message, Notification, Object, ParseError, Reply, Request, Rules, headers, meta, method};
use reqwest::header::{HeaderMap, HeaderValue};

/// The lists whose changes a client can be told of, each with its notification.
pub const LISTS: [(&str, &str); 3] =
    [("tools", method::TOOLS_CHANGED), ("prompts", method::PROMPTS_CHANGED), ("resources", method::RESOURCES_CHANGED)];

/// A message or a batch, with the bytes that it came as.
pub struct Parsed {
    pub bytes: Bytes,
    messages: Vec<Message>,
    pub is_batch: bool,
}

impl Parsed {
    pub fn parse(bytes: Bytes) -> Result<Self, ParseError> {
        let bytes = bytes.slice_ref(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii());
        match Message::parse(bytes.clone(), Rules::ANY) {
            Ok(message) => Ok(Self { bytes, messages: vec![message], is_batch: false }),
            // Mews answers for the members that are not messages.
            Err(ParseError::Batch(batch)) => {
                Ok(Self { bytes, messages: Message::parse_batch(&batch).flatten().collect(), is_batch: true })
            }
            Err(error) => Err(error),
        }
    }

    pub fn single(&self) -> Option<&Message> {
        self.messages.first().filter(|_| !self.is_batch)
    }

    pub fn request(&self) -> Option<&Request> {
        if let Some(Message::Request(request)) = self.single() { Some(request) } else { None }
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.messages
            .iter()
            .filter_map(|message| if let Message::Request(request) = message { Some(request) } else { None })
    }

    pub fn request_ids(&self) -> impl Iterator<Item = &Id> {
        self.requests().map(|request| &request.id)
    }

    pub fn replies(&self) -> impl Iterator<Item = (Option<&Id>, &Reply)> {
        self.messages.iter().filter_map(|message| match message {
            Message::Response(response) => Some((response.id.as_ref(), &response.reply)),
            _ => None,
        })
    }

    pub fn notification(&self, method: &str) -> Option<&Object> {
        match self.single()? {
            Message::Notification(notification) if notification.method == method => Some(&notification.params),
            _ => None,
        }
    }

    pub fn is_modern(&self) -> bool {
        self.request().is_some_and(|request| request.params.meta(meta::PROTOCOL_VERSION).is_some())
    }

    pub fn is_listen(&self) -> bool {
        self.request().is_some_and(|request| request.method == method::LISTEN)
    }

    /// The headers that mirror a modern message. `None` for a legacy one.
    pub fn modern_headers(&self) -> Option<HeaderMap> {
        let (Message::Request(Request { method, params, .. }) | Message::Notification(Notification { method, params })) =
            self.single()?
        else {
            return None;
        };
        let mirrored = [
            (headers::PROTOCOL_VERSION, params.meta(meta::PROTOCOL_VERSION)?.as_str()),
            (headers::METHOD, Some(method.into())),
            (headers::NAME, headers::name_key(method).and_then(|key| params.string(key))),
        ];
        let mut map = HeaderMap::new();
        for (name, value) in mirrored {
            if let Some(value) = value.and_then(|value| HeaderValue::from_str(&headers::encode(&value)).ok()) {
                map.insert(name, value);
            }
        }
        Some(map)
    }
}
