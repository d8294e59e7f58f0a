//! A response's body as server-sent events.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use mews_wire::framing::{EventParser, Frame};

use super::body::Body;
use crate::{Error, ErrorCode};

/// Other tasks get a turn after this much, however fast the server sends.
const BYTES_IN_TURN: usize = 256 << 10;

/// Where a stream can be taken up again.
pub(crate) struct Position {
    pub last_id: HeaderValue,
    pub retry: Option<Duration>,
}

pub(crate) struct Events {
    body: Body,
    parser: EventParser,
    read_in_turn: usize,
    /// It answers a handshake, which a server of HTTP+SSE may take for the opening of its stream.
    pub is_greeting: bool,
}

impl Events {
    pub(super) fn new(body: Body, limit: usize, from: Option<&Position>) -> Self {
        let mut parser = EventParser::new(limit);
        if let Some(from) = from {
            (parser.last_id, parser.retry) = (Bytes::copy_from_slice(from.last_id.as_bytes()), from.retry);
        }
        Self { body, parser, read_in_turn: 0, is_greeting: false }
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<(Bytes, Frame)>, Error>> {
        loop {
            if self.read_in_turn > BYTES_IN_TURN {
                self.read_in_turn = 0;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if let Some(event) = self.parser.next_event() {
                return Poll::Ready(Ok(Some(event)));
            }
            match ready!(self.body.poll_chunk(cx))? {
                Some(chunk) => {
                    self.read_in_turn += chunk.len();
                    self.parser.feed(chunk);
                }
                None => return Poll::Ready(Ok(None)),
            }
        }
    }

    /// The next event with its name; `None` at the end of the stream.
    pub async fn next_event(&mut self) -> Result<Option<(Bytes, Frame)>, Error> {
        poll_fn(|cx| self.poll_event(cx)).await
    }

    pub fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Frame>, Error>> {
        loop {
            match ready!(self.poll_event(cx))? {
                Some((name, _)) if self.is_greeting && name == "endpoint" => {
                    let error = Error::new(ErrorCode::Http, "the server answers as one of HTTP+SSE");
                    return Poll::Ready(Err(Error { status: Some(StatusCode::METHOD_NOT_ALLOWED), ..error }));
                }
                Some((name, _)) if !matches!(&*name, b"" | b"message") => {}
                event => return Poll::Ready(Ok(event.map(|(_, data)| data))),
            }
        }
    }

    /// `None` if the server has sent no id.
    pub fn position(&self) -> Option<Position> {
        let last_id = HeaderValue::from_bytes(&self.parser.last_id).ok().filter(|id| !id.is_empty())?;
        Some(Position { last_id, retry: self.parser.retry })
    }

    pub fn release(self) {
        self.body.release();
    }
}
