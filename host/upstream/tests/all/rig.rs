//! Starts a mock and an `Upstream` in front of it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use http::HeaderMap;
use mews_config::{Limits, ServerConfig, Variables};
use mews_upstream::{
    Error, Event, Exchange, Host, InProcess, Listing, Outgoing, Owner, Reaper, Requester, Shared, Subscription, Topic,
    Upstream,
};
use mews_wire::{Json, Notification, Object, Reply};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/mock.py");
pub const FIXTURE: &str = env!("CARGO_BIN_EXE_mews-upstream-fixture");
/// Every way to serve in which a call can be sent more than its reply.
pub const STREAMING: [&str; 5] = ["stdio legacy", "stdio modern", "events legacy", "events modern", "sse legacy"];

/// The interpreter itself, and not a version manager's slow shim.
pub static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]).output();
    String::from_utf8(found.expect("the tests need python3").stdout).unwrap()
});

pub fn every_way() -> impl Iterator<Item = &'static str> {
    STREAMING.into_iter().chain(["json legacy", "json modern"])
}

pub fn agent(agent: &str) -> Requester<'_> {
    static NONE: LazyLock<HeaderMap> = LazyLock::new(HeaderMap::new);
    Requester { agent, session: None, project: None, headers: &NONE, capabilities: Json::EMPTY_OBJECT, log_level: None }
}

pub fn session(session: &str) -> Requester<'_> {
    Requester { session: Some(session), ..agent("a") }
}

pub fn outgoing<'a>(method: &'a str, params: &'a Object) -> Outgoing<'a> {
    Outgoing { method, params, patch: &[], tool: None, trace: &[] }
}

pub fn value(object: &Object) -> Value {
    serde_json::from_str(object.as_str()).unwrap()
}

pub fn names(listing: &Listing) -> Vec<String> {
    listing.tools.iter().map(|tool| tool.string("name").unwrap().into_owned()).collect()
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn is_alive(pid: impl ToString) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

/// Skips to the reply, which must be a result.
pub async fn finish(exchange: &mut Exchange) -> Result<Object, Error> {
    loop {
        match exchange.next().await? {
            Event::Reply(Reply::Result(result)) => return Ok(result),
            Event::Progress(_) | Event::Notification(_) => {}
            other => panic!("unexpected {other:?}"),
        }
    }
}

#[derive(Default)]
pub struct Heard {
    pub changes: AtomicUsize,
    pub notifications: Mutex<Vec<(Owner, Notification)>>,
}

impl Host for Heard {
    fn changed(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    fn without_secrets(&self, text: &str) -> String {
        text.replace("sk-0123456789abcdef", "[secret]")
    }

    fn notification(&self, owner: &Owner, notification: Notification) {
        self.notifications.lock().push((owner.clone(), notification));
    }

    fn question<'a>(&'a self, owner: &'a Owner, _: &'a str, _: Object) -> BoxFuture<'a, Reply> {
        Box::pin(async { Reply::Result(Object::from_value(&json!({"askedFor": owner.session}))) })
    }
}

/// A process with the first line that it printed. Killed when dropped.
pub struct Running(pub Child, pub String);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, line)
    }

    pub fn mock(way: &str) -> Self {
        Self::start(Command::new(&*PYTHON).arg(MOCK).args(way.split(' ')).stderr(Stdio::null()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn stdio_config(way: &str) -> Value {
    json!({"command": *PYTHON, "args": std::iter::once(MOCK).chain(way.split(' ')).collect::<Vec<_>>()})
}

#[derive(Default)]
pub struct Setup {
    /// Keys of the server's config, over those that reach the mock.
    pub config: Value,
    pub limits: Limits,
    pub stored: Option<Listing>,
    pub in_process: Option<Arc<dyn InProcess>>,
}

pub struct Rig {
    pub upstream: Upstream,
    pub heard: Arc<Heard>,
    pub remote: Option<Running>,
}

impl Rig {
    /// `way` is the mock's arguments.
    pub async fn new(way: &str) -> Self {
        Self::with(way, json!({})).await
    }

    pub async fn with(way: &str, config: Value) -> Self {
        Self::set_up(way, Setup { config, ..Setup::default() }).await
    }

    pub async fn set_up(way: &str, setup: Setup) -> Self {
        println!("against: {way}");
        let remote = (!way.starts_with("stdio")).then(|| Running::mock(way));
        let mut config = match &remote {
            Some(Running(_, port)) => json!({"url": format!("http://127.0.0.1:{port}/mcp"), "isolation": "shared"}),
            None => stdio_config(way),
        };
        config.as_object_mut().unwrap().extend(setup.config.as_object().cloned().unwrap_or_default());
        let config = serde_json::from_value::<ServerConfig>(config).unwrap().resolve(&Variables::default()).unwrap();
        let mut shared = Shared::new(setup.limits, Reaper::new(FIXTURE, [""; 0]));
        shared.probe_timeout = Duration::from_millis(500);
        let heard = Arc::new(Heard::default());
        let upstream = Upstream::start("mock", config, setup.stored, Arc::new(shared), heard.clone(), setup.in_process);
        upstream.settled().await;
        Self { upstream, heard, remote }
    }

    pub async fn send(&self, caller: &Requester<'_>, tool: &str, arguments: Value) -> Result<Exchange, Error> {
        let params = Object::from_value(&json!({"name": tool, "arguments": arguments}));
        self.upstream.send(caller, outgoing("tools/call", &params)).await
    }

    pub async fn call_as(&self, caller: &Requester<'_>, tool: &str, arguments: Value) -> Result<Value, Error> {
        finish(&mut self.send(caller, tool, arguments).await?).await.map(|result| value(&result))
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Error> {
        self.call_as(&agent("a"), tool, arguments).await
    }

    pub async fn echo(&self, caller: &Requester<'_>) -> Value {
        self.call_as(caller, "echo", json!({})).await.unwrap()
    }

    /// Calls `echo` by patching the name in `params`.
    pub async fn echo_patched(&self, caller: &Requester<'_>, params: &Object, tool: Option<&Object>) -> Object {
        let call = Outgoing { patch: &[("name", Some(r#""echo""#))], tool, ..outgoing("tools/call", params) };
        finish(&mut self.upstream.send(caller, call).await.unwrap()).await.unwrap()
    }

    pub async fn subscribe(&self, uri: &str) -> Subscription {
        self.upstream.subscribe(&agent("a"), Topic::Resource(uri.into())).await.unwrap()
    }

    /// The messages with this method that the mock has received.
    pub async fn seen(&self, method: &str) -> Vec<Value> {
        let all = self.call("seen", json!({})).await.unwrap()["seen"].take();
        all.as_array().unwrap().iter().filter(|message| message["method"] == method).cloned().collect()
    }

    pub async fn calls_of(&self, tool: &str) -> Vec<Value> {
        self.seen("tools/call").await.into_iter().filter(|call| call["params"]["name"] == tool).collect()
    }
}
