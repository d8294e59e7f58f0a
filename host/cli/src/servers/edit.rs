//! `mews edit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use mews_contract::ServerInfo;
use reqwest::Method;
use serde_json::{Value, json};

use super::add::{ApiKey, env_entry, header_entry, unique, whole_path};
use super::draft::{self, Draft};
use super::path;
use crate::client::{Answer, Client, Refusal};
use crate::config_text::Keys;
use crate::output::{self, Output, while_starting};
use crate::servers::attention;

const EXAMPLES: &str = "\
Examples:
  mews edit files                       # opens it in $VISUAL or $EDITOR
  mews edit crm --api-key - --permission always
  mews edit db -e LOG=debug --unset env.OLD --set timeouts.idle=30s --set 'projects=[/work/shop]'
  mews edit files -- npx -y @modelcontextprotocol/server-filesystem ~/other";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Edit {
    name: String,
    /// A new command, with all its arguments
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,
    /// A new URL
    #[arg(long)]
    url: Option<String>,
    /// A new name. Permissions and rules follow it
    #[arg(long, value_name = "NAME")]
    rename: Option<String>,
    /// Set a variable; NAME alone takes the value from this shell
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Set a header
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    #[command(flatten)]
    key: ApiKey,
    /// The command's working folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// Whether its tools run without a person's approval
    #[arg(long, value_parser = ["always", "ask", "never"])]
    permission: Option<String>,
    /// Set any key of a server, such as enabled=false, timeouts.idle=30s or 'args=[a, b]'
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Remove a key, or put it back to its default, such as api_key or env.NAME
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Apply the file that a refused edit left
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

/// The server as it was when the edit began.
struct Editing<'a> {
    client: &'a Client,
    server: ServerInfo,
    shown: Keys,
}

impl Edit {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer = client.get(&path(&self.name)).await?;
        let (server, shown): (ServerInfo, Keys) = (answer.part("server")?, answer.part("server")?);
        ensure!(!server.read_only, "{} is declared in the config file. Change it there.", server.name);
        let (patch, editing) = (self.patch(client.is_local(), &shown)?, Editing { client, server, shown });
        let saved = match &self.from {
            Some(_) if !patch.is_empty() => bail!("--from takes no other change: write that into the file."),
            Some(file) => editing.apply(file).await?,
            None if patch.is_empty() => editing.in_editor().await?,
            None => Some(editing.save(&editing.server.etag, &patch).await?),
        };
        let Some(saved) = saved else { return out.show(&answer, || Ok("Nothing was changed.".into())) };
        saved.print_warnings()?;
        out.show(&saved, || {
            let server: ServerInfo = saved.part("server")?;
            let state = if server.error.is_some() { ", but it does not work" } else { "" };
            Ok(format!("Changed {}{state}.{}", server.name, attention(&server)))
        })
    }

    /// What the flags change, as a JSON merge patch.
    fn patch(&self, is_local: bool, shown: &Keys) -> Result<Keys> {
        let is_cloned = shown.contains_key("git");
        let whole = |path: &str| if is_local && !is_cloned { whole_path(path) } else { Ok(path.to_owned()) };
        let mut changes = Vec::new();
        let mut change = |key: &str, value: Option<Value>| changes.extend(value.map(|value| (key.to_owned(), value)));
        change("name", self.rename.clone().map(Value::from));
        change("permission", self.permission.clone().map(Value::from));
        change("cwd", self.cwd.as_deref().map(whole).transpose()?.map(Value::from));
        change("api_key", self.key.read()?.map(Value::from));
        // Naming the type drops the keys of the former kind.
        let transport = shown.get("transport").and_then(Value::as_str).unwrap_or_default();
        if let Some((program, args)) = self.command.split_first() {
            change("type", (transport != "stdio").then(|| json!("stdio")));
            change("command", Some(json!(if program.contains('/') { whole(program)? } else { program.clone() })));
            change("args", Some(json!(args)));
        }
        if let Some(url) = &self.url {
            change("type", matches!(transport, "stdio" | "wasm").then(|| json!("http")));
            change("url", Some(json!(url)));
        }
        let env = unique("--env", self.env.iter().map(|entry| env_entry(entry)))?;
        let headers = unique("--header", self.header.iter().map(|entry| header_entry(entry)))?;
        changes.extend(env.into_iter().map(|(name, value)| (format!("env.{name}"), value)));
        changes.extend(headers.into_iter().map(|(name, value)| (format!("headers.{name}"), value)));
        changes.extend(self.unset.iter().map(|key| (key.clone(), Value::Null)));
        for entry in &self.set {
            let (key, value) = entry.split_once('=').context("--set takes KEY=VALUE")?;
            let is_list = value.starts_with('[') && !key.starts_with("env.") && !key.starts_with("headers.");
            changes.push((key.to_owned(), if is_list { draft::read_yaml(value)? } else { value.into() }));
        }
        nested(changes)
    }
}

/// `a.b` is `b` within `a`. No key lies deeper, so a variable's name may hold a dot.
fn nested(changes: Vec<(String, Value)>) -> Result<Keys> {
    let mut patch = Keys::new();
    for (key, value) in changes {
        let (section, last) = match key.split_once('.') {
            Some((section, last)) => (patch.entry(section).or_insert(json!({})).as_object_mut(), last),
            None => (Some(&mut patch), key.as_str()),
        };
        ensure!(section.is_some_and(|keys| keys.insert(last.into(), value).is_none()), "{key} is changed twice");
    }
    Ok(patch)
}

impl Editing<'_> {
    async fn save(&self, etag: &str, patch: &Keys) -> Result<Answer> {
        let patch = draft::keeping_hidden_keys(patch.clone());
        while_starting(self.client.edit(Method::PUT, &path(&self.server.id), etag, &patch)).await
    }

    /// `None` if the file changes nothing.
    async fn apply(&self, file: &Path) -> Result<Option<Answer>> {
        let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let (etag, patch) = draft::changes(&self.shown, &text)?;
        if patch.is_empty() {
            return Ok(None);
        }
        let saved = self.save(etag.as_ref().unwrap_or(&self.server.etag), &patch).await;
        if saved.as_ref().is_err_and(is_conflict) {
            output::note("To put the file in place of the newer version, delete its line `etag`.");
        }
        saved.map(Some)
    }

    async fn in_editor(&self) -> Result<Option<Answer>> {
        let draft = Draft::new(&self.server.name, &self.shown)?;
        loop {
            let saved = async {
                draft.open_in_editor()?;
                self.apply(&draft.path).await
            };
            let error = match saved.await {
                Err(error) if draft.is_edited() => error,
                outcome => {
                    draft.discard();
                    return outcome;
                }
            };
            let (file, name) = (draft.path.to_string_lossy(), &self.server.name);
            let file = shell_words::quote(&file);
            output::note(format_args!("Your edit is kept: `mews edit {name} --from {file}` applies it."));
            if is_conflict(&error) || !output::offer(format_args!("{error:#}\nEdit it again?"))? {
                return Err(error);
            }
        }
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    Refusal::has_code(error, "edit_conflict")
}
