//! Servers that belong to projects and clients, and processes that belong to windows.

mod day;
mod processes;
mod visibility;
mod window;

use serde_json::{Value, json};

use self::window::Window;
use crate::harness::*;

/// What `mews import` gives a program.
fn per_window(server: Value) -> Value {
    allowed(server, json!({"cwd": "${project}", "isolation": "session"}))
}

fn roots_of(folders: &[&str]) -> Value {
    json!({"roots": folders.iter().map(|folder| json!({"uri": format!("file://{folder}")})).collect::<Vec<_>>()})
}

/// `mews stdio` in `folder`, for a client that has these roots, if any.
async fn open(mews: &Mews, era: &str, folder: &str, roots: Option<&[&str]>) -> Window {
    let mut proxy = mews.command(&["stdio"]);
    proxy.current_dir(folder).env("MEWS_URL", &mews.url).env("MEWS_TOKEN", token_of(AGENT));
    Window::open(&mut proxy, era, roots.map(roots_of)).await
}
