//! JSON-RPC envelopes.

use std::fmt::{self, Write};

use bytes::Bytes;

use crate::json::{self, Json, Kind, Rules, quote, write_quoted};
use crate::object::{Field, Object, Patch};
use crate::{Raw, code};

/// A request id as it was written, so that it returns with its type and all its digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(Raw);

impl Id {
    /// `None` unless the value is a string or a number.
    pub fn new(value: Raw) -> Option<Self> {
        matches!(value.json().kind(), Kind::String | Kind::Number).then_some(Self(value))
    }

    pub fn text(text: &str) -> Self {
        Self(Raw::assume_valid(quote(text)))
    }

    pub fn json(&self) -> Json<'_> {
        self.0.json()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.as_str().parse().ok()
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(Raw::assume_valid(number.to_string()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub enum Message {
    Request(Request),
    Notification(Notification),
    Response(Response),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub id: Id,
    pub method: String,
    /// Empty when absent.
    pub params: Object,
}

#[derive(Clone, Debug)]
pub struct Notification {
    pub method: String,
    /// Empty when absent.
    pub params: Object,
}

#[derive(Clone, Debug)]
pub struct Response {
    /// Absent from an error about a message whose id could not be read.
    pub id: Option<Id>,
    pub reply: Reply,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Result(Object),
    Error(Object),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ParseError {
    #[error(transparent)]
    Json(#[from] json::Error),
    /// An array, for [`Message::parse_batch`].
    #[error("not a JSON-RPC message: it is a batch")]
    Batch(Raw),
    #[error("not a JSON-RPC message: {problem}")]
    Envelope { problem: &'static str, id: Option<Id> },
}

impl ParseError {
    /// The answer that JSON-RPC asks for.
    pub fn response(&self) -> Response {
        let (code, id) = match self {
            Self::Json(json::Error::Syntax { .. }) => (code::PARSE_ERROR, None),
            Self::Json(_) | Self::Batch(_) => (code::INVALID_REQUEST, None),
            Self::Envelope { id, .. } => (code::INVALID_REQUEST, id.clone()),
        };
        Response { id, reply: Reply::error(code, self) }
    }
}

impl Message {
    /// Validates the whole message and finds the members of its payload, in one pass.
    pub fn parse(bytes: impl Into<Bytes>, rules: Rules) -> Result<Self, ParseError> {
        let (mut envelope, mut payload) = (Vec::new(), Vec::new());
        let raw = Raw::scan(bytes.into(), rules, |member| {
            if member.depth == 1 { &mut envelope } else { &mut payload }.push(Field::of(member));
        })?;
        if raw.json().kind() == Kind::Array {
            return Err(ParseError::Batch(raw));
        }
        let text = raw.as_str();
        let present = |name| {
            envelope.iter().rfind(|field| field.is_named(text, name)).filter(|field| !field.value(text).is_null())
        };
        let written_id = present("id").map(|field| Id::new(raw.share(field.value(text))));
        let invalid = |problem| ParseError::Envelope { problem, id: written_id.clone().flatten() };
        let id =
            written_id.clone().map(|id| id.ok_or_else(|| invalid("`id` is not a string or a number"))).transpose()?;
        if present("jsonrpc").and_then(|field| field.value(text).as_str()).as_deref() != Some("2.0") {
            return Err(invalid("it is not an object with `\"jsonrpc\": \"2.0\"`"));
        }
        let object = |field, problem| Object::within(&raw, field, payload).ok_or_else(|| invalid(problem));

        if let Some(method) = present("method") {
            let method = method.value(text).as_str().ok_or_else(|| invalid("`method` is not a string"))?.into_owned();
            // PHP writes an empty object as an empty array.
            let params = present("params").filter(|field| field.value(text).text() != "[]");
            let params = params.map_or(Ok(Object::EMPTY), |field| object(field, "`params` is not an object"))?;
            return Ok(match id {
                Some(id) => Self::Request(Request { id, method, params }),
                None => Self::Notification(Notification { method, params }),
            });
        }
        let reply = match (present("error"), present("result")) {
            (Some(error), _) => Reply::Error(object(error, "`error` is not an object")?),
            (None, Some(result)) => Reply::Result(object(result, "`result` is not an object")?),
            (None, None) => return Err(invalid("it has no `method`, `result` or `error`")),
        };
        Ok(Self::Response(Response { id, reply }))
    }

    /// The messages of a batch, which has passed its rules as a whole.
    pub fn parse_batch(batch: &Raw) -> impl Iterator<Item = Result<Self, ParseError>> {
        batch.json().elements().map(|element| Self::parse(batch.share(element).into_bytes(), Rules::ANY))
    }

    pub fn encode(&self) -> String {
        match self {
            Self::Request(request) => request.encode(),
            Self::Notification(notification) => notification.encode(),
            Self::Response(response) => response.encode(),
        }
    }
}

/// Room for an envelope, and for the framing that may follow it.
const ENVELOPE_SIZE: usize = 96;

pub fn encode_request(id: impl fmt::Display, method: &str, params: &Object, patches: &[Patch<'_>]) -> String {
    let mut out = String::with_capacity(ENVELOPE_SIZE + params.patched_size(patches));
    let _ = write!(out, r#"{{"jsonrpc":"2.0","id":{id},"method":"#);
    finish_call(out, method, params, patches)
}

fn finish_call(mut out: String, method: &str, params: &Object, patches: &[Patch<'_>]) -> String {
    write_quoted(&mut out, method);
    if !(params.is_empty() && patches.is_empty()) {
        out.push_str(r#","params":"#);
        params.write_patched(&mut out, patches);
    }
    out.push('}');
    out
}

impl Request {
    pub fn encode(&self) -> String {
        encode_request(&self.id, &self.method, &self.params, &[])
    }
}

impl Notification {
    pub fn new(method: &str, params: Object) -> Self {
        Self { method: method.to_owned(), params }
    }

    pub fn encode(&self) -> String {
        finish_call(r#"{"jsonrpc":"2.0","method":"#.to_owned(), &self.method, &self.params, &[])
    }
}

impl Response {
    pub fn encode(&self) -> String {
        self.reply.encode(self.id.as_ref(), &[])
    }
}

impl Reply {
    pub const EMPTY: Self = Self::Result(Object::EMPTY);

    pub fn error(code: i64, message: impl fmt::Display) -> Self {
        Self::error_with(code, message, None)
    }

    /// `data` is JSON text.
    pub fn error_with(code: i64, message: impl fmt::Display, data: Option<&str>) -> Self {
        let (code, message) = (code.to_string(), quote(&message.to_string()));
        Self::Error(Object::of(&[("code", Some(&code)), ("message", Some(&message)), ("data", data)]))
    }

    /// The result or the error.
    pub fn payload(&self) -> &Object {
        let (Self::Result(payload) | Self::Error(payload)) = self;
        payload
    }

    #[must_use]
    pub fn map(self, change: impl FnOnce(Object) -> Object) -> Self {
        match self {
            Self::Result(result) => Self::Result(change(result)),
            Self::Error(error) => Self::Error(change(error)),
        }
    }

    /// An error, or a tool's result that says that it is one.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Error(_)) || self.payload().get("isError").and_then(Json::as_bool) == Some(true)
    }

    pub fn error_code(&self) -> Option<i64> {
        match self {
            Self::Result(_) => None,
            Self::Error(error) => error.get("code")?.as_i64(),
        }
    }

    /// The whole response, with `patches` applied to the payload.
    pub fn encode(&self, id: Option<&Id>, patches: &[Patch<'_>]) -> String {
        let mut out = String::with_capacity(ENVELOPE_SIZE + self.payload().patched_size(patches));
        out.push_str(r#"{"jsonrpc":"2.0","id":"#);
        out.push_str(id.map_or("null", Id::as_str));
        out.push_str(if matches!(self, Self::Result(_)) { r#","result":"# } else { r#","error":"# });
        self.payload().write_patched(&mut out, patches);
        out.push('}');
        out
    }
}
