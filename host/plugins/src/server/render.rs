//! A server's answers in MCP's JSON shapes.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use mews_wire::json::{Json, Kind, quote};

use crate::Fault;
use crate::bindings::exports::mews::plugin::prompts::{PromptArgument, PromptDefinition, PromptMessage, Role};
use crate::bindings::exports::mews::plugin::resources::{Body, ResourceContents, ResourceDefinition};
use crate::bindings::exports::mews::plugin::tools::{ToolDefinition, ToolResult};
use crate::bindings::mews::plugin::server_types::{Blob, Content};

type Rendered = Result<String, Fault>;

/// Writes an object member by member. The guest's own JSON passes as text, so that no digit is lost.
#[derive(Default)]
struct Object(String);

impl Object {
    fn json(mut self, key: &str, json: &str) -> Self {
        self.0.extend([if self.0.is_empty() { "{" } else { "," }, &quote(key), ":", json]);
        self
    }

    fn text(self, key: &str, text: &str) -> Self {
        self.json(key, &quote(text))
    }

    fn optional(self, key: &str, text: Option<&str>) -> Self {
        text.into_iter().fold(self, |object, text| object.text(key, text))
    }

    fn list<T>(
        self,
        key: &str,
        items: impl IntoIterator<Item = T>,
        item: impl Fn(T) -> Rendered,
    ) -> Result<Self, Fault> {
        let items = items.into_iter().map(item).collect::<Result<Vec<_>, _>>()?;
        Ok(self.json(key, &format!("[{}]", items.join(","))))
    }

    fn end(self) -> Rendered {
        Ok(self.0 + "}")
    }
}

fn parsed<'a>(what: &str, text: &'a str) -> Result<Json<'a>, Fault> {
    Json::parse(text).map_err(|error| Fault::Answer(format!("{what} is not JSON: {error}")))
}

fn object<'a>(what: &str, text: &'a str) -> Result<Json<'a>, Fault> {
    let json = parsed(what, text)?;
    if json.kind() == Kind::Object { Ok(json) } else { Err(Fault::Answer(format!("{what} is not a JSON object"))) }
}

pub fn tools(tools: Vec<ToolDefinition>) -> Rendered {
    let tool = |tool: ToolDefinition| {
        let schema = object("an input schema", &tool.input_schema)?.text();
        let own = Object::default().text("name", &tool.name).text("description", &tool.description);
        let extra = object("a tool's `extra`", tool.extra.as_deref().unwrap_or("{}"))?.members();
        let extra = extra.filter(|(key, _)| !matches!(&**key, "name" | "description" | "inputSchema"));
        extra.fold(own.json("inputSchema", schema), |all, (key, value)| all.json(&key, value.text())).end()
    };
    Object::default().list("tools", tools, tool)?.end()
}

pub fn tool_result(result: ToolResult) -> Rendered {
    let mut rendered = Object::default().list("content", result.content, content)?;
    if let Some(structured) = &result.structured {
        rendered = rendered.json("structuredContent", parsed("the structured content", structured)?.text());
    }
    rendered.json("isError", if result.is_error { "true" } else { "false" }).end()
}

fn content(content: Content) -> Rendered {
    let kind = |kind| Object::default().text("type", kind);
    let media = |name, blob: Blob| {
        kind(name).text("data", &BASE64_STANDARD.encode(blob.data)).text("mimeType", &blob.mime_type)
    };
    match content {
        Content::Text(text) => kind("text").text("text", &text).end(),
        Content::Image(blob) => media("image", blob).end(),
        Content::Audio(blob) => media("audio", blob).end(),
        Content::Other(json) => Ok(object("a content block", &json)?.text().into()),
    }
}

pub fn resources(resources: Vec<ResourceDefinition>, templates: bool) -> Rendered {
    let (list_key, uri_key) = if templates { ("resourceTemplates", "uriTemplate") } else { ("resources", "uri") };
    let resource = |resource: ResourceDefinition| {
        let named = Object::default().text(uri_key, &resource.uri).text("name", &resource.name);
        named
            .optional("description", resource.description.as_deref())
            .optional("mimeType", resource.mime_type.as_deref())
            .end()
    };
    Object::default().list(list_key, resources.into_iter().filter(|it| it.template == templates), resource)?.end()
}

pub fn resource_contents(contents: Vec<ResourceContents>) -> Rendered {
    let part = |part: ResourceContents| {
        let head = Object::default().text("uri", &part.uri).optional("mimeType", part.mime_type.as_deref());
        match part.body {
            Body::Text(text) => head.text("text", &text).end(),
            Body::Binary(bytes) => head.text("blob", &BASE64_STANDARD.encode(bytes)).end(),
        }
    };
    Object::default().list("contents", contents, part)?.end()
}

pub fn prompts(prompts: Vec<PromptDefinition>) -> Rendered {
    let described =
        |name: &str, description: &str| Object::default().text("name", name).text("description", description);
    let argument =
        |it: PromptArgument| described(&it.name, &it.description).json("required", &it.required.to_string()).end();
    let prompt =
        |it: PromptDefinition| described(&it.name, &it.description).list("arguments", it.arguments, argument)?.end();
    Object::default().list("prompts", prompts, prompt)?.end()
}

pub fn prompt_messages(messages: Vec<PromptMessage>) -> Rendered {
    let message = |message: PromptMessage| {
        let role = if message.role == Role::User { "user" } else { "assistant" };
        Object::default().text("role", role).json("content", &content(message.content)?).end()
    };
    Object::default().list("messages", messages, message)?.end()
}
