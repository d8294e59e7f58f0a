//! The `mews` binary, in folders of its own.

use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::{Client, Finished, Process, Rest, command, eventually, run, until};

pub const ADMIN_TOKEN: &str = "operator-5f0c1d7e9b3a4c6d8e2f1a0b7c9d3e5f";
/// The attended agent that a config without `agents` is given.
pub const AGENT: &str = "test";
const CONFIG: &str = "config/mews.yaml";

/// The token that an agent gets when its config has none.
pub fn token_of(agent: &str) -> String {
    format!("{agent}-9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c4d")
}

/// Owns a temporary folder with `home/`, `config/`, `data/` and whatever a test writes. Killed when dropped.
pub struct Mews {
    /// `http://127.0.0.1:PORT`, with a new port at every launch.
    pub url: String,
    /// A program and its arguments that later launches and commands run under, such as `prlimit`.
    pub wrapper: Vec<String>,
    process: Option<Process>,
    env: Vec<(String, String)>,
    root: TempDir,
}

impl Default for Mews {
    /// Not yet running, for a test to [`write`](Self::write) files and set variables first.
    fn default() -> Self {
        let root = TempDir::with_prefix_in("mews-", std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let mews = Self { url: String::new(), wrapper: Vec::new(), process: None, env: Vec::new(), root };
        mews.folder("home");
        mews.configure(json!({}));
        mews
    }
}

impl Mews {
    /// Running, with every server of `config` connected.
    pub async fn start(config: Value) -> Self {
        let mut mews = Self::default();
        mews.configure(config);
        mews.launch().await;
        mews.all_connected().await;
        mews
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Makes a folder, and gives its whole path.
    pub fn folder(&self, relative: &str) -> String {
        std::fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative).display().to_string()
    }

    /// Writes a file, and gives its whole path.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    /// Sets a variable for later launches and commands.
    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Writes the config file, filling in [`AGENT`] and tokens. A running Mews reloads it by itself.
    pub fn configure(&self, mut config: Value) {
        if config["agents"].is_null() {
            config["agents"] = json!({ AGENT: { "attended": true } });
        }
        for (name, agent) in config["agents"].as_object_mut().unwrap() {
            if agent.get("token").is_none() {
                agent["token"] = token_of(name).into();
            }
        }
        self.configure_text(&format!("{config:#}"));
    }

    /// Writes the config file exactly as given.
    pub fn configure_text(&self, text: &str) {
        self.write(CONFIG, text);
    }

    /// `mews ARGS`, pointed at this instance. `["serve"]` suits a start that should fail.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_mews")]);
        let mut command = command(words.next().unwrap(), &self.path("home"));
        command.args(words).args(args).env("MEWS_CONFIG", self.path(CONFIG)).env("MEWS_DATA", self.path("data"));
        command.env("MEWS_LISTEN", self.url.strip_prefix("http://").unwrap_or("127.0.0.1:0"));
        // Compiling the policies would be most of the time that a test takes.
        command.env("MEWS_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled"));
        command.env("MEWS_ADMIN_TOKEN", ADMIN_TOKEN).envs(self.env.iter().cloned());
        command
    }

    pub async fn cli(&self, args: &[&str]) -> Finished {
        run(&mut self.command(args)).await
    }

    /// Starts serving, without waiting for any server.
    pub async fn launch(&mut self) {
        let mut process = Process::spawn(&mut self.command(&["serve", "--listen", "127.0.0.1:0"]));
        let line = process.printed("Mews is listening on ").await;
        self.url = line.split(' ').find(|word| word.starts_with("http://")).unwrap().to_owned();
        self.process = Some(process);
    }

    /// Shuts down gracefully.
    pub async fn stop(&mut self) {
        let status = self.end().await;
        assert!(status.success(), "Mews shut down with {status}");
    }

    /// The same, for a stop that may fail.
    pub async fn end(&mut self) -> std::process::ExitStatus {
        self.process.as_mut().unwrap().end_with(Signal::TERM).await
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.process.as_mut().unwrap().end_with(Signal::KILL).await;
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.launch().await;
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().pid()
    }

    /// Everything that the latest launch has printed.
    pub fn output(&self) -> String {
        self.process.as_ref().unwrap().output()
    }

    pub async fn logged(&self, text: &str) {
        until(&format!("{text:?} in the log"), async || self.output().contains(text)).await
    }

    pub fn operator(&self) -> Rest {
        Rest::new(&self.url, Some(ADMIN_TOKEN))
    }

    pub fn rest_as(&self, agent: &str) -> Rest {
        Rest::new(&self.url, Some(&token_of(agent)))
    }

    pub fn anonymous(&self) -> Rest {
        Rest::new(&self.url, None)
    }

    /// The value of the series that is written exactly so, such as `mews_server_tools{server="f"}`.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let page = self.operator().get("/metrics").await;
        assert_eq!(page.status, 200, "{}", page.text);
        page.text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub async fn servers(&self) -> Vec<Value> {
        let mut reply = self.operator().get("/api/v1/mcp/servers").await.expect(200);
        serde_json::from_value(reply["servers"].take()).unwrap()
    }

    /// Waits for a server to have a status, and gives its row.
    pub async fn server_is(&self, name: &str, status: &str) -> Value {
        let is_it = |server: &Value| server["name"] == name && server["status"] == status;
        eventually(&format!("{name} to be {status}"), async || self.servers().await.into_iter().find(is_it)).await
    }

    pub async fn all_connected(&self) {
        until("every server to connect", async || {
            let servers = self.servers().await;
            let failed = servers.iter().find(|server| server["status"] == "error" || server["status"] == "blocked");
            assert_eq!(failed, None, "a server cannot connect");
            // One that runs for each window is idle once it has been listed.
            let is_listed = |server: &Value| {
                server["isolation"] == "session" && server["status"] == "idle" && server["toolCount"] != 0
            };
            servers.iter().all(|server| server["status"] == "connected" || is_listed(server))
        })
        .await
    }

    /// A client of `/mcp` that is yet to [`connect`](Client::connect).
    pub fn client_as(&self, agent: &str, revision: &str) -> Client {
        Client::new(&format!("{}/mcp", self.url), revision).token(&token_of(agent))
    }

    /// [`AGENT`], connected to `/mcp`.
    pub async fn client(&self, revision: &str) -> Client {
        self.client_as(AGENT, revision).connect().await
    }
}
