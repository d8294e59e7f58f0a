//! A component and its settings, from the command line.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use mews_plugins::MAX_COMPONENT_BYTES;
use reqwest::Url;
use serde_json::{Map, Value, json};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Source {
    /// A .wasm file, or a URL with --sha256
    #[arg(value_name = "FILE")]
    source: String,
    /// The SHA-256 that the component must have
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// The plugin's name [default: the one in its manifest]
    #[arg(long)]
    name: Option<String>,
    /// Its settings, as a JSON object or @FILE [default: those of the plugin of this name]
    #[arg(long, value_name = "JSON")]
    settings: Option<String>,
}

impl Source {
    /// The body of an upload. Mews checks the digest before it compiles anything.
    pub async fn upload(&self) -> Result<Value> {
        let settings = self.settings.as_deref().map(settings).transpose()?;
        let component = match Url::parse(&self.source).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            Some(_) if self.sha256.is_none() => {
                bail!("a URL needs --sha256, with the digest that its author published.")
            }
            Some(url) => download(url).await.context("cannot download the component")?,
            None => read(Path::new(&self.source))?,
        };
        let sha256 = self.sha256.as_deref().map(|digest| digest.trim().trim_start_matches("sha256:"));
        Ok(
            json!({"component": BASE64_STANDARD.encode(component), "name": self.name, "sha256": sha256, "settings": settings}),
        )
    }
}

pub fn read(file: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", file.display());
    let is_small = std::fs::metadata(file).with_context(unreadable)?.len() <= MAX_COMPONENT_BYTES as u64;
    ensure!(is_small, "a component may be {} MiB at most.", MAX_COMPONENT_BYTES >> 20);
    std::fs::read(file).with_context(unreadable)
}

async fn download(url: Url) -> Result<Vec<u8>> {
    let request = http::Request::get(url.as_str()).body(Vec::new())?;
    let response = mews_http::Client::trusting().fetch(request, MAX_COMPONENT_BYTES, DOWNLOAD_TIMEOUT).await?;
    ensure!(response.status().is_success(), "the server answered HTTP {}", response.status());
    Ok(response.into_body())
}

/// A JSON object, or `@FILE` for one that holds secrets.
pub fn settings(argument: &str) -> Result<Map<String, Value>> {
    let text = match argument.strip_prefix('@') {
        Some(file) => std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?,
        None => argument.to_owned(),
    };
    match serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the settings are not JSON")? {
        Value::Object(settings) => Ok(settings),
        _ => bail!("the settings must be a JSON object."),
    }
}
