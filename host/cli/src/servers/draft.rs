//! A server as a file to edit, and what an edited one changes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use mews_config::{HIDDEN, ServerConfig};
use serde_json::Value;

use crate::config_text::{Keys, documented, yaml};
use crate::{output, variable};

const INSTRUCTIONS: &str = "\
# The keys are those of a server in the config file. Save and close to apply; empty the file to give up.
# *** stands for a value that is kept. `api_key` and `oauth.client_secret` are not shown, and are kept
# too: write one to replace it, or write it as null to remove it.
";

/// A file that only its owner can read, since a new secret may be typed into it. It stays unless it is discarded.
pub struct Draft {
    pub path: PathBuf,
    original: String,
}

impl Draft {
    pub fn new(name: &str, shown: &Keys) -> Result<Self> {
        let original = text(shown)?;
        let write = || {
            let mut file = tempfile::Builder::new().prefix(&format!("mews-{name}-")).suffix(".yaml").tempfile()?;
            file.write_all(original.as_bytes())?;
            anyhow::Ok(file.keep()?.1)
        };
        Ok(Self { path: write().context("cannot write a temporary file")?, original })
    }

    pub fn open_in_editor(&self) -> Result<()> {
        let editor =
            variable("VISUAL").or_else(|| variable("EDITOR")).or_else(|| output::can_ask().then(|| "vi".into()));
        let editor = editor.context("there is no terminal and no $EDITOR. `mews edit --help` lists the flags.")?;
        // As git does, since the variable may hold arguments.
        let mut shell = std::process::Command::new("/bin/sh");
        let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&self.path).status()?;
        ensure!(status.success(), "the editor `{editor}` failed ({status}), so nothing was changed.");
        Ok(())
    }

    pub fn is_edited(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|text| text != self.original.as_bytes())
    }

    pub fn discard(self) {
        // The editor may have removed it.
        let _ = std::fs::remove_file(self.path);
    }
}

/// `shown` is the API's answer, which also holds the server's status.
fn text(shown: &Keys) -> Result<String> {
    let is_setting = |key: &str| ServerConfig::from_json(&Keys::from_iter([(key.into(), Value::Null)])).is_ok();
    let mut keys = Keys::new();
    for (key, value) in shown.clone() {
        match key.as_str() {
            "etag" => keys.insert(key, value.as_str().map(|etag| etag.trim_matches('"')).into()),
            "transport" => keys.insert("type".into(), value),
            _ if key == "name" || is_setting(&key) => keys.insert(key, value),
            _ => None,
        };
    }
    Ok(format!("{INSTRUCTIONS}{}", yaml(&documented(keys))?))
}

/// The version that `edited` began from, and its changes to `shown` as a JSON merge patch.
pub fn changes(shown: &Keys, edited: &str) -> Result<(Option<String>, Keys)> {
    let read = |text: &str| match read_yaml(text)? {
        Value::Object(keys) => Ok(documented(keys)),
        _ => bail!("expected keys with values, as in `key: value`"),
    };
    let (mut before, mut after) = (read(&text(shown)?)?, read(edited)?);
    if after.is_empty() {
        return Ok((None, after));
    }
    before.shift_remove("etag");
    let etag = after.shift_remove("etag").and_then(|etag| Some(format!("\"{}\"", etag.as_str()?)));
    if !after.contains_key("name") {
        before.shift_remove("name");
    }
    Ok((etag, difference(&before, after)))
}

fn difference(before: &Keys, after: Keys) -> Keys {
    let removed = before.keys().filter(|key| !after.contains_key(*key));
    let mut patch: Keys = removed.map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in after {
        match (before.get(&key), value) {
            (Some(old), new) if *old == new => None,
            (Some(Value::Object(old)), Value::Object(new)) => patch.insert(key, difference(old, new).into()),
            (_, new) => patch.insert(key, new),
        };
    }
    patch
}

/// An item that YAML reads as null would reach the server as empty text.
pub fn read_yaml(text: &str) -> Result<Value> {
    fn has_null_item(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.contains(&Value::Null),
            Value::Object(members) => members.values().any(has_null_item),
            _ => false,
        }
    }
    let value = mews_config::read_yaml(text)?;
    ensure!(!has_null_item(&value), "an item of a list has no value. Put quotes around ~ and null.");
    Ok(value)
}

/// The API never shows these two keys, so it would take `***` for their new value.
pub fn keeping_hidden_keys(patch: Keys) -> Keys {
    let mut patch = documented(patch);
    patch.retain(|key, value| key != "api_key" || value != HIDDEN);
    if let Some(Value::Object(oauth)) = patch.get_mut("oauth") {
        oauth.retain(|key, value| key != "client_secret" || value != HIDDEN);
    }
    patch
}
