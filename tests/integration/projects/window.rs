//! A client of either era that launches its server, as an editor's window does.

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use crate::harness::{Client, MODERN, patiently};

/// Killed when dropped.
pub struct Window {
    child: Child,
    /// Only writes the envelopes.
    client: Client,
    roots: Arc<Mutex<Option<Value>>>,
    /// `None` closes the server's input.
    input: mpsc::UnboundedSender<Option<Value>>,
    responses: mpsc::UnboundedReceiver<Value>,
}

impl Window {
    /// `roots` is its answer to `roots/list`.
    pub async fn open(command: &mut Command, era: &str, roots: Option<Value>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mut lines) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let capabilities = if roots.is_some() { json!({"roots": {"listChanged": true}}) } else { json!({}) };
        let roots = Arc::new(Mutex::new(roots));
        let ((input, mut written), (received, responses)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Some(Some(message)) = written.recv().await {
                let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
            }
        });
        let (answers, own_roots) = (input.clone(), roots.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let message: Value = serde_json::from_str(&line).unwrap();
                match (message["method"].as_str(), message.get("id")) {
                    (None, _) => drop(received.send(message)),
                    (Some(method), Some(id)) => {
                        let result = if method == "roots/list" { json!(*own_roots.lock().unwrap()) } else { json!({}) };
                        let _ = answers.send(Some(json!({"jsonrpc": "2.0", "id": id, "result": result})));
                    }
                    (Some(_), None) => {}
                }
            }
        });
        let client = Client::new("", era).capabilities(capabilities.clone());
        let mut window = Self { child, client, roots, input, responses };
        if era == MODERN {
            window.request("server/discover", json!({})).await;
        } else {
            let info = json!({"name": "window", "version": "1"});
            let hello = json!({"protocolVersion": era, "capabilities": capabilities, "clientInfo": info});
            assert!(window.request("initialize", hello).await["result"].is_object());
            window.notify("notifications/initialized");
        }
        window
    }

    pub fn notify(&self, method: &str) {
        self.input.send(Some(json!({"jsonrpc": "2.0", "method": method}))).unwrap();
    }

    pub fn set_roots(&self, roots: Value) {
        *self.roots.lock().unwrap() = Some(roots);
    }

    /// The final response, after any rounds of `input_required`.
    pub async fn request(&mut self, method: &str, mut params: Value) -> Value {
        loop {
            self.input.send(Some(self.client.envelope(method, params.clone()))).unwrap();
            let response = patiently(method, self.responses.recv()).await.expect("the server has ended");
            let Some(questions) = response["result"]["inputRequests"].as_object() else { return response };
            let roots = json!(*self.roots.lock().unwrap());
            params["inputResponses"] = Map::from_iter(questions.keys().map(|key| (key.clone(), roots.clone()))).into();
            params["requestState"] = response["result"]["requestState"].clone();
        }
    }

    pub async fn tool_names(&mut self) -> Vec<String> {
        let list = self.request("tools/list", json!({})).await;
        let tools = list["result"]["tools"].as_array().unwrap_or_else(|| panic!("{list}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut response = self.request("tools/call", json!({"name": tool, "arguments": arguments})).await;
        assert!(response["result"].is_object(), "{tool} answered {response}");
        response["result"].take()
    }

    pub async fn close(mut self) {
        self.input.send(None).unwrap();
        patiently("the window's server to end", self.child.wait()).await.unwrap();
    }
}
