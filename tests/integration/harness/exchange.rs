//! The answer to one HTTP request of an MCP client, whether JSON or an event stream.

use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::patiently;

/// Dropping it hangs up.
pub struct Exchange {
    pub status: u16,
    pub headers: HeaderMap,
    messages: BoxStream<'static, String>,
}

impl Exchange {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = patiently("response headers", request.send()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let streamed = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let messages = if streamed {
            SseByteStream::new(response.bytes_stream()).map(|event| event.unwrap().data.unwrap_or_default()).boxed()
        } else {
            stream::once(async { response.text().await.unwrap() }).boxed()
        };
        Self { status, headers, messages: messages.filter(|text| std::future::ready(!text.is_empty())).boxed() }
    }

    /// The next message as it was sent, or nothing at the end.
    pub async fn next_raw(&mut self) -> Option<String> {
        patiently("a message", self.messages.next()).await
    }

    pub async fn next(&mut self) -> Value {
        let text = self.next_raw().await.unwrap_or_else(|| panic!("no more messages (HTTP {})", self.status));
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text:?} (HTTP {})", self.status))
    }

    /// Skips to the next request or notification with this method.
    pub async fn next_of(&mut self, method: &str) -> Value {
        loop {
            let message = self.next().await;
            if message["method"] == method {
                return message;
            }
        }
    }

    /// The last message, as it was sent: the response, where the exchange has one.
    pub async fn last_raw(mut self) -> String {
        let mut last = None;
        while let Some(text) = self.next_raw().await {
            last = Some(text);
        }
        last.unwrap_or_else(|| panic!("no message (HTTP {})", self.status))
    }
}
