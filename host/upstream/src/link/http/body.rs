//! A response's body, as the server meant it. Dropping it before its end closes the connection.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::Response;
use http_body::Body as _;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use mews_http::root_cause;

use super::gzip::Gzip;
use crate::{Error, ErrorCode};

/// How long, and by how much, the end of an event stream may trail its reply.
const TRAILING: Duration = Duration::from_millis(500);
const TRAILING_BYTES: usize = 16 << 10;

pub(crate) struct Body {
    incoming: Incoming,
    gzip: Option<Box<Gzip>>,
}

impl Body {
    pub fn of(response: Response<Incoming>) -> Response<Self> {
        let gzip = Gzip::announced_in(response.headers());
        response.map(|incoming| Self { incoming, gzip })
    }

    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        loop {
            if let Some(gzip) = self.gzip.as_mut().filter(|gzip| !gzip.unread.is_empty()) {
                return Poll::Ready(gzip.next_piece().map(Some));
            }
            match (ready!(self.poll_sent(cx))?, &mut self.gzip) {
                (Some(sent), Some(gzip)) => gzip.unread = sent,
                (sent, _) => return Poll::Ready(Ok(sent)),
            }
        }
    }

    fn poll_sent(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx)).transpose().map_err(|error| broken(&error))?;
        Poll::Ready(Ok(frame.map(|frame| frame.into_data().unwrap_or_default())))
    }

    /// Reads it all, without a copy if it comes in one piece.
    pub async fn collect(mut self, limit: usize) -> Result<Bytes, Error> {
        let announced = usize::try_from(self.incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(Error::too_large(limit));
        }
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while !self.incoming.is_end_stream() || self.gzip.is_some() {
            let Some(chunk) = poll_fn(|cx| self.poll_chunk(cx)).await? else { break };
            if first.len() + joined.len() + chunk.len() > limit {
                return Err(Error::too_large(limit));
            }
            if first.is_empty() && joined.is_empty() {
                first = chunk;
            } else {
                joined.reserve(announced.saturating_sub(joined.len()));
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&chunk);
            }
        }
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    }

    /// Keeps the connection for another request, once the rest of this response has arrived.
    pub fn release(self) {
        if !self.incoming.is_end_stream() {
            tokio::spawn(tokio::time::timeout(TRAILING, Limited::new(self.incoming, TRAILING_BYTES).collect()));
        }
    }
}

pub(super) fn broken(error: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(ErrorCode::Disconnected, format!("the connection broke: {}", root_cause(error))).after_sending()
}
