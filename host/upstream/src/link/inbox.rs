//! Decides where each message from a server goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding_rs::UTF_8;
use memchr::memmem;
use mews_wire::framing::Frame;
use mews_wire::{Era, Id, Json, Message, Notification, ParseError, Reply, Request, Rules, code, meta, method};

use crate::calls::{Addressee, Incoming};
use crate::link::Link;
use crate::{Error, ErrorCode};

/// How long a question waits to learn its call, and how often it looks.
const HOLD: Duration = Duration::from_secs(30);
const HOLD_STEP: Duration = Duration::from_millis(20);

/// Everywhere here, `stream` is the call on whose own HTTP response a message came.
impl Link {
    /// Handles a message from a channel that all calls share. Returns whether a call was waiting for it as its reply.
    pub(crate) fn receive(self: &Arc<Self>, frame: Frame) -> bool {
        self.parse(frame, None).is_some_and(|message| self.dispatch(message, None))
    }

    /// Returns a single message. A batch is dispatched, and an unusable reply fails its call.
    pub(crate) fn parse(self: &Arc<Self>, frame: Frame, stream: Option<u64>) -> Option<Message> {
        let (id, error) = match frame {
            Frame::TooLong { head, tail } => {
                (replied_to(&head, &tail), Error::too_large(self.server.limits.server_message_bytes))
            }
            Frame::Line(line) => match Message::parse(line.clone(), Rules::ANY) {
                Ok(message) => return Some(message),
                Err(ParseError::Batch(batch)) => {
                    for message in Message::parse_batch(&batch).flatten() {
                        self.dispatch(message, stream);
                    }
                    return None;
                }
                Err(problem) => {
                    // Node and Python read a BOM as nothing, and bytes that are not UTF-8 as U+FFFD.
                    let (text, _) = UTF_8.decode_without_bom_handling(&line);
                    // A program that believes itself on a terminal sets the window's title first.
                    let start = text.find('{').filter(|_| text.starts_with('\x1b')).unwrap_or(0);
                    let text = text[start..].trim_start_matches('\u{feff}');
                    if text.as_bytes() != line {
                        return self.parse(Frame::Line(text.to_owned().into()), stream);
                    }
                    let message = format!("the server's reply is malformed: {problem}");
                    (replied_to(&line, &line), Error::new(ErrorCode::Protocol, message).after_sending())
                }
            },
        };
        match id {
            Some(id) => drop(self.deliver(id, Incoming::Failed(error))),
            None => tracing::debug!(server = self.server.name, "skipped output that is not a usable message"),
        }
        None
    }

    pub(crate) fn dispatch(self: &Arc<Self>, message: Message, stream: Option<u64>) -> bool {
        match message {
            Message::Response(response) => {
                let id = response.id.and_then(|id| minted(id.json()));
                return id.is_some_and(|id| self.deliver(id, Incoming::Reply(response.reply)));
            }
            Message::Request(request) => self.question(request, stream),
            Message::Notification(notification) => self.notification(notification, stream),
        }
        false
    }

    /// Returns whether the call took it.
    pub(crate) fn deliver(&self, call: u64, incoming: Incoming) -> bool {
        let pushed = self.calls.lock().push(call, incoming);
        pushed.map(|waker| waker.map(std::task::Waker::wake)).is_ok()
    }

    fn question(self: &Arc<Self>, request: Request, stream: Option<u64>) {
        if request.method == method::PING {
            return self.respond(&request.id, &Reply::EMPTY);
        }
        let addressee = self.calls.lock().addressee(stream);
        match addressee {
            // Were every call waiting for an answer, none would end.
            Addressee::OneOf(calls) if self.calls.lock().held.len() + 1 < calls.len() => self.hold(request, calls),
            addressee => self.put(request, addressee),
        }
    }

    /// A call that ends without the answer was not the one that asked, so the question goes to the last that is left.
    fn hold(self: &Arc<Self>, request: Request, possible: Vec<u64>) {
        self.calls.lock().held.push(request.id.clone());
        let (link, began) = (self.clone(), Instant::now());
        self.spawn(async move {
            let addressee = loop {
                tokio::time::sleep(HOLD_STEP).await;
                let mut calls = link.calls.lock();
                let Some(index) = calls.held.iter().position(|held| *held == request.id) else { return };
                let addressee = calls.addressee_among(|call| possible.contains(call));
                if !matches!(addressee, Addressee::OneOf(_)) || began.elapsed() > HOLD {
                    calls.held.swap_remove(index);
                    break addressee;
                }
            };
            link.put(request, addressee);
        });
    }

    fn put(self: &Arc<Self>, request: Request, addressee: Addressee) {
        let id = request.id.clone();
        let problem = match addressee {
            Addressee::Nobody => return self.ask_host(request),
            Addressee::Call(call) if self.deliver(call, Incoming::Question(request)) => return,
            Addressee::Call(_) => "the client cannot take another request now",
            Addressee::OneOf(_) | Addressee::Unclear => {
                "several clients are using this server, and the request does not say which one it is for"
            }
        };
        self.respond(&id, &Reply::error(code::INTERNAL_ERROR, problem));
    }

    /// Deals with a question whose call ended before it was answered.
    pub(crate) fn disown(self: &Arc<Self>, request: Request) {
        // Servers ask for roots on their own account, so that may have met the call by chance.
        if request.method == method::LIST_ROOTS {
            return self.ask_host(request);
        }
        self.respond(&request.id, &Reply::error(code::INTERNAL_ERROR, "the call ended before the client answered"));
    }

    fn ask_host(self: &Arc<Self>, request: Request) {
        let (link, id) = (self.clone(), request.id.clone());
        let is_for_roots = request.method == method::LIST_ROOTS;
        let roots = self.owner.roots.clone().filter(|_| is_for_roots);
        roots.iter().for_each(|roots| roots.note_question());
        let asked = self.run_errand(async move {
            let from_host = async { link.server.host.question(&link.owner, &request.method, request.params).await };
            let reply = match (roots, link.owner.project_as_roots().filter(|_| is_for_roots)) {
                (Some(roots), project) => roots.answer(from_host, project).await,
                (None, Some(project)) => Reply::Result(project),
                (None, None) => from_host.await,
            };
            link.respond(&request.id, &reply);
        });
        if !asked {
            self.respond(&id, &Reply::error(code::INTERNAL_ERROR, "too many requests are waiting for an answer"));
        }
    }

    fn notification(self: &Arc<Self>, mut notification: Notification, stream: Option<u64>) {
        let params = &notification.params;
        let listen = params.meta(meta::SUBSCRIPTION_ID).map(minted);
        match notification.method.as_str() {
            method::PROGRESS => {
                if let Some(call) = params.get(meta::PROGRESS_TOKEN).and_then(minted) {
                    self.deliver(call, Incoming::Progress(notification.params));
                }
            }
            method::CANCELLED => {
                if let Some(id) = params.shared("requestId").and_then(Id::new) {
                    self.cancelled(id);
                }
            }
            method::LISTEN_ACKNOWLEDGED => {
                if let Some(call) = listen.flatten().or(stream) {
                    self.deliver(call, Incoming::Notification(notification));
                }
            }
            method::TOOLS_CHANGED | method::PROMPTS_CHANGED | method::RESOURCES_CHANGED => self.stale.notify_one(),
            _ if listen.is_some() => {
                // The id is of Mews's subscription, and would mislead a client.
                let rest = params.object("_meta").unwrap_or_default().patched(&[(meta::SUBSCRIPTION_ID, None)]);
                notification.params = params.patched(&[("_meta", (!rest.is_empty()).then(|| rest.as_str()))]);
                self.server.host.notification(&self.owner, notification);
            }
            method::RESOURCE_UPDATED | method::TASK_STATUS | method::TASK_CHANGED | method::ELICITATION_COMPLETE => {
                self.server.host.notification(&self.owner, notification);
            }
            _ => {
                let addressee = self.calls.lock().addressee(stream);
                match addressee {
                    Addressee::Nobody => self.server.host.notification(&self.owner, notification),
                    Addressee::Call(call) => drop(self.deliver(call, Incoming::Notification(notification))),
                    Addressee::OneOf(_) | Addressee::Unclear => {}
                }
            }
        }
    }

    /// A legacy server withdraws its own request; a modern one ends a subscription of ours.
    fn cancelled(&self, id: Id) {
        self.calls.lock().held.retain(|held| *held != id);
        let asked = self.calls.lock().settle(&id);
        if let Some(call) = asked {
            self.deliver(call, Incoming::Withdrawn(id));
        } else if let Some(call) = minted(id.json()).filter(|_| self.revision().era() == Era::Modern) {
            let error = Error::new(ErrorCode::Disconnected, "the server cancelled the request");
            self.deliver(call, Incoming::Failed(error.after_sending()));
        }
    }
}

/// An id or token of Mews's, also when a server turned it into a string or a float.
pub(super) fn minted(value: Json<'_>) -> Option<u64> {
    let text = value.text().trim_matches('"');
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// The id of a reply that cannot be parsed, read from the envelope before and after its payload.
fn replied_to(head: &[u8], tail: &[u8]) -> Option<u64> {
    let head = head.trim_ascii_start().strip_prefix(b"{")?;
    let before = head.split(|byte| b"{[".contains(byte)).next()?;
    let after =
        tail.trim_ascii_end().strip_suffix(b"}").and_then(|tail| tail.rsplit(|byte| b"}]".contains(byte)).next());
    let envelope = [before, after.unwrap_or_default()];
    let value_of = |key: &str| {
        envelope.iter().find_map(|part| {
            part[memmem::find(part, key.as_bytes())? + key.len()..].trim_ascii_start().strip_prefix(b":")
        })
    };
    value_of(r#""jsonrpc""#).and(value_of(r#""result""#).or(value_of(r#""error""#)))?;
    let digits = value_of(r#""id""#)?.trim_ascii_start().split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_unusable_reply_names_its_call_and_nothing_else_does() {
        for (text, expected) in [
            (r#"{"jsonrpc":"2.0","id":7,"result":{"id":8}}"#, Some(7)),
            (r#"{"result":{"id":8,"a":{"id":9}}, "jsonrpc": "2.0", "id" : 7}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","id":7,"error":{"message":"cut sho"#, Some(7)),
            (r#"{"jsonrpc":"2.0","id":7,"result":null}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","id":7,"method":"roots/list","params":{"result":1}}"#, None),
            (r#"{"jsonrpc":"2.0","result":{"id":8}}"#, None),
            (r#"{"level":30,"id":7,"result":"fine"}"#, None),
            (r#"sending {"jsonrpc":"2.0","id":7,"result":{}}"#, None),
        ] {
            assert_eq!(super::replied_to(text.as_bytes(), text.as_bytes()), expected, "{text}");
        }
    }
}
