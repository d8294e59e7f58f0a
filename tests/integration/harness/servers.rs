//! Servers to put behind Mews, as entries for `mcp_servers`.

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, command, repository, third_party};

const FIXTURE: &str = "tests/fixture/main.mjs";

/// A server entry whose tools need no approval, with the keys of `more` on top.
pub fn allowed(mut server: Value, more: Value) -> Value {
    server["permission"] = json!("always");
    server.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    server
}

fn stdio(command: impl serde::Serialize, script: Option<String>, args: &[&str]) -> Value {
    let args: Vec<&str> = script.as_deref().into_iter().chain(args.iter().copied()).collect();
    allowed(json!({ "command": command, "args": args }), json!({}))
}

/// Our fixture on stdio. `tests/fixture/options.mjs` lists the flags, and `tests/fixture/tools/` the tools.
pub fn fixture(flags: &[&str]) -> Value {
    stdio("node", Some(repository(FIXTURE).display().to_string()), flags)
}

/// A server on stdio with one of the faults of `tests/fixture/awkward.mjs`.
pub fn awkward(fault: &str) -> Value {
    stdio("node", Some(repository("tests/fixture/awkward.mjs").display().to_string()), &["stdio", fault])
}

fn npm_script(name: &str) -> String {
    third_party(&format!("npm/node_modules/@modelcontextprotocol/{name}/dist/index.js")).display().to_string()
}

/// `server-filesystem` or `server-everything`, on stdio.
pub fn npm_server(name: &str, args: &[&str]) -> Value {
    stdio("node", Some(npm_script(name)), args)
}

/// `mcp-server-git` or `mcp-server-time`, on stdio.
pub fn python_server(name: &str, args: &[&str]) -> Value {
    stdio(third_party("python/bin").join(name), None, args)
}

/// A server on a loopback port, killed when dropped.
pub struct Remote {
    pub url: String,
    pub process: Process,
    args: Vec<String>,
    home: TempDir,
}

impl Remote {
    /// Our fixture, on Streamable HTTP unless `flags` name another transport.
    pub async fn fixture(flags: &[&str]) -> Self {
        Self::start(&[&[repository(FIXTURE).to_str().unwrap(), "--transport", "http"], flags].concat(), "").await
    }

    /// Our fixture behind OAuth, with `oidc-provider` as its authorization server.
    pub async fn protected(flags: &[&str]) -> Self {
        assert!(third_party("npm/node_modules/oidc-provider").is_dir(), "run `make tools`");
        let script = repository("tests/fixture/protected.mjs");
        Self::start(&[&[script.to_str().unwrap(), "--transport", "http"], flags].concat(), "").await
    }

    /// `server-everything`, on the transport `streamableHttp` or `sse`.
    pub async fn everything(transport: &str) -> Self {
        let preload = repository("tests/lib/any-port.mjs");
        let args = ["--import", preload.to_str().unwrap(), &npm_script("server-everything"), transport];
        Self::start(&args, if transport == "sse" { "/sse" } else { "/mcp" }).await
    }

    /// The stand-in media providers, each at `url` and its id.
    pub async fn media_providers() -> Self {
        Self::script("media.mjs", &[]).await
    }

    /// A script of `tests/fixture` that prints its URL.
    pub async fn script(name: &str, args: &[&str]) -> Self {
        Self::start(&[&[repository("tests/fixture").join(name).to_str().unwrap()], args].concat(), "").await
    }

    async fn start(args: &[&str], path: &str) -> Self {
        let home = TempDir::new().unwrap();
        let mut process = Process::spawn(command("node", home.path()).args(args));
        let url = process.printed("http://127.0.0.1:").await + path;
        Self { url, process, args: args.iter().map(ToString::to_string).collect(), home }
    }

    pub fn entry(&self) -> Value {
        allowed(json!({ "url": self.url }), json!({}))
    }

    pub async fn kill(&mut self) {
        self.process.end_with(Signal::KILL).await;
    }

    /// Starts a killed fixture again on its old port, with no memory of its sessions.
    pub async fn revive(&mut self) {
        let port = reqwest::Url::parse(&self.url).unwrap().port().unwrap().to_string();
        self.process = Process::spawn(command("node", self.home.path()).args(&self.args).args(["--port", &port]));
        self.process.printed(&self.url).await;
    }
}
