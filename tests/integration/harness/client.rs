//! An MCP client over HTTP for either era, which hides nothing of what it receives.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::{Exchange, http};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";
pub const ERAS: [&str; 2] = [LEGACY, MODERN];

/// The text of a tool result's first block.
#[track_caller]
pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// That text, parsed.
#[track_caller]
pub fn json_of(result: &Value) -> Value {
    serde_json::from_str(text_of(result)).unwrap_or_else(|error| panic!("{error} in {result}"))
}

type Answerer = dyn Fn(&Value) -> Value + Send + Sync;

/// Clones share the session, and can call at the same time.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    /// Sent with every request. After `connect`, a legacy session's id is among them.
    pub headers: HeaderMap,
    /// The result of `initialize` or `server/discover`.
    pub server: Value,
    revision: String,
    capabilities: Value,
    answerer: Arc<Answerer>,
    notifications: Arc<Mutex<Vec<Value>>>,
    last_id: Arc<AtomicU64>,
    http: reqwest::Client,
}

impl Client {
    pub fn new(url: &str, revision: &str) -> Self {
        let client = Self {
            url: url.to_owned(),
            headers: HeaderMap::new(),
            server: Value::Null,
            revision: revision.to_owned(),
            capabilities: json!({}),
            answerer: Arc::new(|question| panic!("a client with no capabilities was asked {question}")),
            notifications: Arc::default(),
            last_id: Arc::default(),
            http: http(),
        };
        client.header("accept", "application/json, text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }

    pub fn token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Declares elicitation, sampling and roots. `answerer` turns `{method, params}` into a result, in either era.
    pub fn answering(mut self, answerer: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        self.answerer = Arc::new(answerer);
        self.capabilities(json!({ "elicitation": {}, "sampling": {}, "roots": {} }))
    }

    fn is_modern(&self) -> bool {
        self.revision.as_str() >= MODERN
    }

    pub async fn connect(mut self) -> Self {
        if self.is_modern() {
            self.server = self.result("server/discover", json!({})).await;
            return self;
        }
        let info = json!({ "name": "harness", "version": "1" });
        let hello = json!({ "protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": info });
        let mut exchange = self.send(&self.envelope("initialize", hello)).await;
        let mut response = exchange.next().await;
        assert!(response["result"].is_object(), "initialize answered {response}");
        self.server = response["result"].take();
        if let Some(session) = exchange.headers.remove("mcp-session-id") {
            self.headers.insert("mcp-session-id", session);
        }
        let agreed = self.server["protocolVersion"].as_str().unwrap().to_owned();
        if agreed.as_str() >= "2025-06-18" {
            self = self.header("mcp-protocol-version", &agreed);
        }
        self.notify("notifications/initialized", json!({})).await;
        self
    }

    /// A request with a fresh id, and the `_meta` that its era needs where `params` does not bring its own.
    pub fn envelope(&self, method: &str, mut params: Value) -> Value {
        if self.is_modern() {
            for (key, value) in [("protocolVersion", &json!(self.revision)), ("clientCapabilities", &self.capabilities)]
            {
                let slot = &mut params["_meta"][format!("io.modelcontextprotocol/{key}")];
                if slot.is_null() {
                    slot.clone_from(value);
                }
            }
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
    }

    /// A bodiless request with this client's headers, for [`Exchange::open`].
    pub fn http(&self, method: Method) -> RequestBuilder {
        self.http.request(method, &self.url).headers(self.headers.clone())
    }

    /// Posts `body` byte for byte, under the headers that `message` calls for. This client's own headers win.
    pub async fn send_raw(&self, message: &Value, body: impl Into<reqwest::Body>) -> Exchange {
        let mut request = self.http.post(&self.url).header("content-type", "application/json");
        if self.is_modern() {
            let name = ["taskId", "name", "uri"].iter().find_map(|key| message["params"][key].as_str());
            let revision = Some(self.revision.as_str());
            let mirrored =
                [("mcp-protocol-version", revision), ("mcp-method", message["method"].as_str()), ("mcp-name", name)];
            for (header, value) in mirrored {
                if let Some(value) = value {
                    request = request.header(header, value);
                }
            }
        }
        Exchange::open(request.headers(self.headers.clone()).body(body)).await
    }

    /// Posts one message, and leaves the reading to the caller.
    pub async fn send(&self, message: &Value) -> Exchange {
        self.send_raw(message, message.to_string()).await
    }

    pub async fn notify(&self, method: &str, params: Value) {
        let exchange = self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params })).await;
        assert_eq!(exchange.status, 202, "{method} was not accepted");
    }

    /// The whole response to one request. A legacy server's questions are answered on the way.
    pub async fn request_once(&self, method: &str, params: Value) -> Value {
        let mut exchange = self.send(&self.envelope(method, params)).await;
        loop {
            let message = exchange.next().await;
            match (message.get("method"), message.get("id")) {
                (None, _) => return message,
                (Some(_), None) => self.notifications.lock().unwrap().push(message),
                (Some(method), Some(id)) => {
                    assert!(!self.is_modern(), "a {MODERN} client was sent the request {message}");
                    let result = if method == "ping" { json!({}) } else { (self.answerer)(&message) };
                    let answer = self.send(&json!({ "jsonrpc": "2.0", "id": id, "result": result })).await;
                    assert_eq!(answer.status, 202, "the answer to {message} was not accepted");
                }
            }
        }
    }

    /// The final response, after any rounds of `input_required`.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut response = self.request_once(method, params.clone()).await;
        while response["result"]["resultType"] == "input_required" {
            assert!(self.is_modern(), "a legacy client was sent {response}");
            let questions = response["result"]["inputRequests"].as_object().into_iter().flatten();
            let answers: Map<_, _> =
                questions.map(|(key, question)| (key.clone(), (self.answerer)(question))).collect();
            let mut retry = params.clone();
            retry["inputResponses"] = answers.into();
            if let Some(state) = response["result"].get("requestState") {
                retry["requestState"] = state.clone();
            }
            response = self.request_once(method, retry).await;
        }
        response
    }

    /// The result of a request that must not end in a JSON-RPC error.
    pub async fn result(&self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params).await;
        assert!(response.get("result").is_some(), "{method} answered {response}");
        response["result"].take()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.result("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// Calls a tool with the JSON text `arguments`, and gives the response's text.
    pub async fn call_raw(&self, tool: &str, arguments: &str) -> String {
        let message = self.envelope("tools/call", json!({ "name": tool, "arguments": "\0" }));
        self.send_raw(&message, message.to_string().replace(r#""\u0000""#, arguments)).await.last_raw().await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let list = self.result("tools/list", json!({})).await;
        list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Takes the notifications that have come with responses so far.
    pub fn notifications(&self) -> Vec<Value> {
        std::mem::take(&mut self.notifications.lock().unwrap())
    }

    /// The stream of list changes and of updates to `uris`, open and ready.
    pub async fn listen(&self, uris: &[&str]) -> Exchange {
        if !self.is_modern() {
            for uri in uris {
                self.result("resources/subscribe", json!({ "uri": uri })).await;
            }
            let stream = Exchange::open(self.http(Method::GET)).await;
            assert_eq!(stream.status, 200, "the GET stream was refused");
            return stream;
        }
        let notifications = json!({
            "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        let listen = self.envelope("subscriptions/listen", json!({ "notifications": notifications }));
        let mut stream = self.send(&listen).await;
        assert_eq!(stream.next().await["method"], "notifications/subscriptions/acknowledged");
        stream
    }
}
