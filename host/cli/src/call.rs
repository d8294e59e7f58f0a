//! `mews call`.

use std::convert::Infallible;
use std::io::{self, Read};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use mews_proxy::project_header;
use mews_wire::{Json, Kind, Object, Rules, headers, quote};
use reqwest::{Method, RequestBuilder};

use crate::client::{Client, Refusal, segment};
use crate::output::{self, Output, exit_code, pretty};
use crate::{agents, approvals};

/// How often an unanswered call is looked for among the approvals.
const LOOK_EVERY: Duration = Duration::from_millis(500);

const EXAMPLES: &str = r#"Examples:
  mews call mcp_files_read_text_file path=a.txt head=3
  mews call mcp_files_read_multiple_files 'paths:=["a.txt", "b.txt"]'
  mews call mcp_files_write_file - < arguments.json"#;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Call {
    /// The tool's id, as `mews list --tools` shows it
    tool: String,
    /// One JSON object, `-` to read it from standard input, or key=value and key:=JSON pairs
    arguments: Vec<String>,
    /// Call as this agent [default: the only one, or `default`]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

impl Call {
    pub async fn run(self, client: &Client, out: Output) -> Result<ExitCode> {
        let agent = agents::choose(client, self.agent.clone()).await?;
        let arguments = self.arguments(client, &agent).await?;
        let call = Object::of(&[("name", Some(&quote(&self.tool))), ("arguments", Some(arguments.as_str()))]);
        let path = format!("{}/call", agents::path(&agent));
        let result = tokio::select! {
            answer = client.answer(from_here(client, Method::POST, &path).json(&call)) => match answer {
                Ok(answer) => answer.0,
                Err(error) => return Err(self.with_starter_hint(client, error).await),
            },
            never = self.tell_when_held(client, &agent, &arguments) => match never {},
        };

        let failed = result.get("isError").and_then(Json::as_bool) == Some(true);
        if out.json {
            output::payload(result.as_str())?;
        } else if failed {
            output::note(format_args!("error: {}", parts(&result).join("\n")));
        } else {
            parts(&result).iter().try_for_each(|part| output::payload(part))?;
        }
        if let Some(id) = result.meta("mews/approvalId").and_then(Json::as_str).filter(|_| failed) {
            output::note(format_args!("Run `mews approvals approve {}`, then repeat the call.", output::one_line(&id)));
        }
        Ok(exit_code(!failed))
    }

    async fn arguments(&self, client: &Client, agent: &str) -> Result<Object> {
        let json = match self.arguments.as_slice() {
            [only] if only == "-" => {
                let mut json = Vec::new();
                io::stdin().read_to_end(&mut json).context("cannot read the arguments from standard input")?;
                json
            }
            [only] if only.trim_start().starts_with(['{', '[']) => only.clone().into_bytes(),
            [] => return Ok(Object::EMPTY),
            pairs => return from_pairs(pairs, &self.properties(client, agent).await?),
        };
        Object::parse(json, Rules::ANY).context("the arguments are not a JSON object")
    }

    /// The schemas of the tool's arguments. An unknown tool has none, and the call itself says so.
    async fn properties(&self, client: &Client, agent: &str) -> Result<Object> {
        let path = format!("{}/tools/{}/definition", agents::path(agent), segment(&self.tool));
        let definition = match client.answer(from_here(client, Method::GET, &path)).await {
            Err(error) if Refusal::has_code(&error, "tool_not_found") => return Ok(Object::EMPTY),
            answer => answer?.0.object("definition"),
        };
        Ok(definition.and_then(|tool| tool.object("inputSchema")?.object("properties")).unwrap_or_default())
    }

    /// The manual's first calls go to `time`, which not every Mews starts with.
    async fn with_starter_hint(&self, client: &Client, error: anyhow::Error) -> anyhow::Error {
        let is_for_time = Refusal::has_code(&error, mews_contract::UNKNOWN_TOOL) && self.tool.starts_with("mcp_time_");
        if is_for_time && client.get("mcp/servers/time").await.is_err() {
            output::note("This Mews has no server `time`. `mews install time --permission always` adds it.");
        }
        error
    }

    async fn tell_when_held(&self, client: &Client, agent: &str, arguments: &Object) -> Infallible {
        let arguments = arguments.json().canonical();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // If Mews has gone, the call itself reports that.
            let mut pending = approvals::pending(client, Some(agent)).await.unwrap_or_default().into_iter();
            let held = pending.find(|approval| {
                let is_outside_a_turn = approval.conversation_id.is_none();
                approval.tool == self.tool && is_outside_a_turn && approval.arguments.json().canonical() == arguments
            });
            if let Some(approval) = held {
                let (id, reason) = (approval.id, output::one_line(&approval.reason));
                output::note(format_args!(
                    "Held for approval: {reason}\nIn another terminal: mews approvals approve {id}"
                ));
                return std::future::pending().await;
            }
        }
    }
}

/// A request that names this folder as its project, as `mews stdio` does.
fn from_here(client: &Client, method: Method, path: &str) -> RequestBuilder {
    let request = client.request(method, path);
    match std::env::current_dir() {
        Ok(folder) if client.is_local() => request.header(headers::PROJECT, project_header(&folder)),
        _ => request,
    }
}

/// `key:=JSON` is JSON. `key=value` is text, unless the key's schema rules that out and the value is JSON.
fn from_pairs(pairs: &[String], properties: &Object) -> Result<Object> {
    let mut members = indexmap::IndexMap::new();
    for (index, pair) in pairs.iter().enumerate() {
        let Some((key, value)) = pair.split_once('=') else {
            bail!("argument {} is not key=value. Give pairs, or one JSON object, or `-`.", index + 1);
        };
        let (key, json) = match (key.strip_suffix(':'), Json::parse(value)) {
            (Some(key), json) => (key, json.with_context(|| format!("the value of {key} is not JSON"))?.to_string()),
            (None, Ok(json)) if properties.get(key).is_some_and(rules_out_text) => (key, json.to_string()),
            (None, _) => (key, quote(value)),
        };
        ensure!(members.insert(key, json).is_none(), "{key} is given twice. Write a list as {key}:='[…]'.");
    }
    Ok(Object::of(&members.iter().map(|(key, json)| (*key, Some(json.as_str()))).collect::<Vec<_>>()))
}

fn rules_out_text(schema: Json<'_>) -> bool {
    let is_text = |name: Json<'_>| name.as_str().as_deref() == Some("string");
    let by_type = |schema: Json<'_>| schema.get("type").is_some_and(|of| !is_text(of) && !of.elements().any(is_text));
    let choices = schema.get("anyOf").or_else(|| schema.get("oneOf"));
    by_type(schema) || choices.is_some_and(|choices| choices.elements().all(by_type))
}

/// A result's content as text; what is not text is named.
fn parts(result: &Object) -> Vec<String> {
    let part = |block: Object| {
        let inner = block.object("resource").unwrap_or_else(|| block.clone());
        inner.string("text").map(String::from).unwrap_or_else(|| {
            let facts = [block.string("type"), inner.string("mimeType"), inner.string("uri")];
            format!("[{}: --json prints it]", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
        })
    };
    let parts: Vec<_> = result.objects("content").map(part).collect();
    match result.get("structuredContent").filter(|value| value.kind() != Kind::Null) {
        Some(structured) if parts.is_empty() => vec![pretty(structured)],
        _ => parts,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pairs_follow_the_schema() {
        let properties = Object::from_value(&json!({
            "text": {"type": "string"},
            "n": {"type": "number"},
            "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "either": {"type": ["integer", "string"]},
        }));
        for (pairs, expected) in [
            ("text=007 n=1.10", Ok(r#"{"text":"007","n":1.10}"#)),
            ("text=true maybe=3 either=3 other=3", Ok(r#"{"text":"true","maybe":3,"either":"3","other":"3"}"#)),
            (r#"text=a="b" n=many empty="#, Ok(r#"{"text":"a=\"b\"","n":"many","empty":""}"#)),
            ("other:=[12345678901234567890123]", Ok(r#"{"other":[12345678901234567890123]}"#)),
            ("other:=[", Err("the value of other is not JSON")),
            ("n=1 n:=2", Err("n is given twice")),
            ("n=1 loose", Err("argument 2 is not key=value")),
        ] {
            let words: Vec<_> = pairs.split(' ').map(String::from).collect();
            match (from_pairs(&words, &properties), expected) {
                (Ok(object), Ok(json)) => assert_eq!(object.as_str(), json),
                (Err(error), Err(start)) => assert!(error.to_string().starts_with(start), "{error}"),
                (outcome, _) => panic!("{pairs}: {outcome:?}"),
            }
        }
    }
}
