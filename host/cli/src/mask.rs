//! `mews mask`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Map, Value, json};

use crate::client::Client;
use crate::output::{self, Output};

#[derive(Args)]
pub struct Mask {
    /// A text file [default: standard input]
    file: Option<PathBuf>,
}

impl Mask {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let text = match self.file.filter(|file| file.as_os_str() != "-") {
            Some(file) => std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?,
            None => std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?,
        };
        let answer = client.post("mask", &json!({"text": text})).await?;
        if out.json {
            return output::payload(answer.0.as_str());
        }
        output::payload(&answer.part::<String>("text")?)?;
        let counts: Vec<_> = answer
            .part::<Map<String, Value>>("counts")?
            .iter()
            .map(|(kind, count)| format!("{kind}: {count}"))
            .collect();
        output::note(if counts.is_empty() { "Nothing was found.".into() } else { counts.join(", ") });
        Ok(())
    }
}
