//! A helper between a client and a Mews that the test plays, one request at a time.

use std::{
    convert::Infallible,
    io::{PipeWriter, Write},
    path::Path,
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use mews_wire::framing::Frame;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use crate::{Endpoint, pipes, relay};

pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{}}}"#;
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const WELCOME: &str = r#"{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}}}}"#;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

/// A request that reached the mock, and waits for the test to answer it.
pub struct Seen {
    pub method: Method,
    pub path: String,
    pub body: String,
    headers: HeaderMap,
    respond: oneshot::Sender<Response>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn answer(self, status: u16, body: &str) {
        self.send(Response::builder().status(status).body(body.to_owned().into()).unwrap());
    }

    pub fn welcome(self, session: &str) {
        assert_eq!((self.body.as_str(), self.header("mcp-session-id")), (INITIALIZE, None));
        self.send(Response::builder().header("mcp-session-id", session).body(WELCOME.into()).unwrap());
    }

    pub fn stream(self) -> Events {
        let (sender, mut receiver) = mpsc::channel::<String>(16);
        let chunks = futures_util::stream::poll_fn(move |context| {
            receiver.poll_recv(context).map(|chunk| chunk.map(Ok::<_, Infallible>))
        });
        self.send(
            Response::builder().header("content-type", "text/event-stream").body(Body::from_stream(chunks)).unwrap(),
        );
        sender.try_send(": hello\n\nid: 1\ndata:\n\n".into()).unwrap();
        Events(sender)
    }

    fn send(self, response: Response) {
        self.respond.send(response).unwrap();
    }
}

pub struct Events(mpsc::Sender<String>);

impl Events {
    pub fn send(&self, message: &str) {
        self.0.try_send(format!("data: {message}\r\n\r\n")).unwrap();
    }

    pub async fn closed(&self) {
        soon(self.0.closed()).await;
    }
}

pub struct Harness {
    input: Option<PipeWriter>,
    output: mpsc::Receiver<Frame>,
    requests: mpsc::Receiver<Seen>,
    helper: JoinHandle<()>,
}

impl Harness {
    pub async fn start() -> Self {
        Self::with(&[("MEWS_URL", "{}"), ("MEWS_TOKEN", "token\n")], None).await
    }

    /// In `variables`, `{}` stands for the mock's address.
    pub async fn with(variables: &[(&str, &str)], server: Option<&str>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (seen, requests) = mpsc::channel(64);
        let mock =
            axum::Router::new().fallback(move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
                let (respond, response) = oneshot::channel();
                let body = String::from_utf8(body.into()).unwrap();
                let _ = seen.send(Seen { method, path: uri.path().into(), body, headers, respond }).await;
                response.await.unwrap_or_default()
            });
        tokio::spawn(axum::serve(listener, mock).into_future());

        let variable = |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.replace("{}", &address));
        let endpoint = Endpoint::new(variable, server, Some(Path::new("/my répo/100%")), |_| None).unwrap();
        let ((stdin, input), (output, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let helper = tokio::spawn(relay::run(endpoint, stdin, stdout, std::future::pending()));
        Self { input: Some(input), output: pipes::read_lines(output), requests, helper }
    }

    /// A helper in the session `one`, with its GET stream.
    pub async fn in_session() -> (Self, Events) {
        let mut harness = Self::start().await;
        harness.write(&format!("\u{feff}{INITIALIZE}\r\n\n{INITIALIZED}"));
        harness.request().await.welcome("one");
        assert_eq!(harness.read().await, WELCOME);
        harness.expect(INITIALIZED).await.answer(202, "");
        let stream = harness.expect_get("one").await;
        (harness, stream)
    }

    pub fn write(&mut self, line: &str) {
        writeln!(self.input.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub async fn read(&mut self) -> String {
        let Some(Frame::Line(line)) = soon(self.output.recv()).await else { panic!("the output ended") };
        String::from_utf8(line.into()).unwrap()
    }

    /// Reads an error, and gives its id and its message.
    pub async fn read_error(&mut self) -> (Value, String) {
        let answer: Value = serde_json::from_str(&self.read().await).unwrap();
        (answer["id"].clone(), answer["error"]["message"].as_str().unwrap().to_owned())
    }

    pub async fn request(&mut self) -> Seen {
        soon(self.requests.recv()).await.unwrap()
    }

    pub async fn expect(&mut self, body: &str) -> Seen {
        let seen = self.request().await;
        assert_eq!((&seen.method, seen.body.as_str()), (&Method::POST, body));
        seen
    }

    pub async fn expect_get(&mut self, session: &str) -> Events {
        let seen = self.request().await;
        assert_eq!((&seen.method, seen.header("mcp-session-id")), (&Method::GET, Some(session)));
        seen.stream()
    }

    /// Writes `line`, which must arrive unchanged.
    pub async fn pass(&mut self, line: &str) -> Seen {
        self.write(line);
        self.expect(line).await
    }

    /// Checks that the helper ends `session`, and exits with nothing more to say to either side.
    pub async fn finish(mut self, session: Option<&str>) {
        self.close_input();
        if session.is_some() {
            let goodbye = self.request().await;
            assert_eq!((&goodbye.method, goodbye.header("mcp-session-id")), (&Method::DELETE, session));
        }
        soon(self.helper).await.unwrap();
        assert_eq!(soon(self.output.recv()).await, None);
        assert!(self.requests.is_empty());
    }
}
