//! Each tool tries one capability on its `target` and reports what happened.

use std::collections::BTreeMap;

use mews_sdk::server::http::Request;
use mews_sdk::server::{
    Blob, Body, Content, Failure, McpServer, PromptArgument, PromptDefinition, PromptMessage, ResourceContents,
    ResourceDefinition, Role, ToolDefinition, ToolResult, files, run_tool, secret,
};
use mews_sdk::{Capability, NoSettings, Plugin, Reason, host};
use schemars::JsonSchema;
use serde::Deserialize;

const TOOLS: [&str; 10] = ["read", "write", "list", "get", "post", "secret", "exists", "image", "trap", "spin"];

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    target: String,
}

struct TestServer;

impl Plugin for TestServer {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

fn attempt(tool: &str, target: &str) -> std::io::Result<ToolResult> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Ok(ToolResult::text(match tool {
        "read" => text(files::read(target)?),
        "write" => files::write(target, b"written").map(|()| "done")?.into(),
        "list" => files::list(target)?.join(" "),
        "get" => text(Request::get(target).send()?.body),
        "post" => text(Request { method: "POST", body: b"posted", ..Request::get(target) }.send()?.body),
        "secret" => secret(target).unwrap_or("unset".into()),
        "exists" => host::exists(target).to_string(),
        "image" => {
            let image = Content::Image(Blob { mime_type: "image/png".into(), data: vec![1, 2, 3] });
            return Ok(ToolResult { content: vec![image], structured: Some(target.into()), is_error: false });
        }
        "spin" => loop {
            std::hint::black_box(());
        },
        _ => panic!("told to trap"),
    }))
}

impl McpServer for TestServer {
    const OFFERS: &[&str] = &["tools", "resources", "prompts"];

    fn capabilities() -> Vec<Capability> {
        vec![Capability::WriteFolders, Capability::Host("*".into()), Capability::Secret("PROBE_KEY".into())]
    }

    fn tools(&self) -> Vec<ToolDefinition> {
        TOOLS.map(|name| ToolDefinition::new::<Arguments>(name, "Tries it")).into()
    }

    fn call_tool(&self, name: &str, arguments: &str) -> Result<ToolResult, Failure> {
        if !TOOLS.contains(&name) {
            return Err(Failure::NotFound);
        }
        Ok(run_tool(arguments, |Arguments { target }| attempt(name, &target).map_err(|error| error.to_string())))
    }

    fn resources(&self) -> Vec<ResourceDefinition> {
        let resource = |(uri, template): (&str, bool)| ResourceDefinition {
            uri: uri.into(),
            name: "note".into(),
            description: None,
            mime_type: None,
            template,
        };
        [("note://first", false), ("note://{name}", true)].map(resource).into()
    }

    fn read_resource(&self, uri: &str) -> Result<Vec<ResourceContents>, Failure> {
        let name = uri.strip_prefix("note://").ok_or(Failure::NotFound)?;
        let contents = |body| ResourceContents { uri: uri.into(), mime_type: None, body };
        Ok([Body::Text(name.into()), Body::Binary(name.into())].map(contents).into())
    }

    fn prompts(&self) -> Vec<PromptDefinition> {
        let who = PromptArgument { name: "who".into(), description: "A name".into(), required: true };
        vec![PromptDefinition { name: "greet".into(), description: "Greets".into(), arguments: vec![who] }]
    }

    fn get_prompt(&self, _: &str, arguments: &BTreeMap<String, String>) -> Result<Vec<PromptMessage>, Failure> {
        let who = arguments.get("who").ok_or(Failure::InvalidParams("who is missing".into()))?;
        Ok(vec![PromptMessage { role: Role::User, content: Content::Text(format!("Greet {who}")) }])
    }
}

mews_sdk::export_server!(TestServer);
