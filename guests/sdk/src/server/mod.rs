//! The `server` world: an MCP server inside the gateway's process.

pub mod files;
pub mod http;

use std::collections::BTreeMap;
use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::server::exports::mews::plugin::prompts::{
    PromptArgument, PromptDefinition, PromptMessage, Role,
};
pub use crate::bindings::server::exports::mews::plugin::resources::{Body, ResourceContents, ResourceDefinition};
pub use crate::bindings::server::exports::mews::plugin::tools::{ToolDefinition, ToolResult};
use crate::bindings::server::exports::mews::plugin::{prompts, resources, tools};
pub use crate::bindings::server::mews::plugin::server_types::{Blob, Content, Failure};
use crate::plugin::{Exported, configured};
use crate::{Capability, Plugin};

/// Serves tools, and resources and prompts if it likes.
pub trait McpServer: Plugin {
    /// Which of `tools`, `resources` and `prompts` the server advertises.
    const OFFERS: &[&str] = &["tools"];

    /// What the server asks for. It gets what the operator also grants.
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }

    fn tools(&self) -> Vec<ToolDefinition>;

    /// `arguments` is a JSON object, which [`run_tool`] reads into a type.
    fn call_tool(&self, name: &str, arguments: &str) -> Result<ToolResult, Failure>;

    fn resources(&self) -> Vec<ResourceDefinition> {
        Vec::new()
    }

    fn read_resource(&self, _uri: &str) -> Result<Vec<ResourceContents>, Failure> {
        Err(Failure::NotFound)
    }

    fn prompts(&self) -> Vec<PromptDefinition> {
        Vec::new()
    }

    fn get_prompt(&self, _name: &str, _arguments: &BTreeMap<String, String>) -> Result<Vec<PromptMessage>, Failure> {
        Err(Failure::NotFound)
    }
}

/// Runs a tool on typed arguments. Wrong arguments and the tool's own errors go to the model, which can correct them.
pub fn run_tool<A: DeserializeOwned>(
    arguments: &str,
    tool: impl FnOnce(A) -> Result<ToolResult, String>,
) -> ToolResult {
    let arguments = serde_json::from_str(arguments).map_err(|error| format!("Invalid arguments: {error}"));
    arguments.and_then(tool).unwrap_or_else(ToolResult::error)
}

/// A secret that the server asked for and was granted. Native tests read the variable of that name.
pub fn secret(name: &str) -> Option<String> {
    if cfg!(target_arch = "wasm32") {
        wasip2::cli::environment::get_environment().into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
    } else {
        std::env::var(name).ok()
    }
}

impl ToolDefinition {
    /// A tool whose arguments are an `A`. The doc comments of its fields describe them to the model.
    pub fn new<A: JsonSchema>(name: &str, description: &str) -> Self {
        let mut schema = schemars::schema_for!(A);
        schema.remove("$schema");
        schema.remove("title");
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: schema.as_value().to_string(),
            extra: None,
        }
    }

    /// Adds further members of the MCP definition, as a JSON object: `{"annotations":{"readOnlyHint":true}}`.
    pub fn with_extra(self, json: &str) -> Self {
        Self { extra: Some(json.into()), ..self }
    }
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::Text(text.into())], structured: None, is_error: false }
    }

    /// An object, both as structured content and as text for clients that read only that.
    pub fn json(value: &impl Serialize) -> Self {
        match serde_json::to_string(value) {
            Ok(json) => Self { structured: Some(json.clone()), ..Self::text(json) },
            Err(error) => Self::error(error),
        }
    }

    pub fn error(error: impl Display) -> Self {
        Self { is_error: true, ..Self::text(error.to_string()) }
    }
}

impl<S: McpServer> tools::Guest for Exported<S> {
    fn list_tools() -> Vec<ToolDefinition> {
        configured::<S>().tools()
    }

    fn call_tool(name: String, arguments: String) -> Result<ToolResult, Failure> {
        configured::<S>().call_tool(&name, &arguments)
    }
}

impl<S: McpServer> resources::Guest for Exported<S> {
    fn list_resources() -> Vec<ResourceDefinition> {
        configured::<S>().resources()
    }

    fn read_resource(uri: String) -> Result<Vec<ResourceContents>, Failure> {
        configured::<S>().read_resource(&uri)
    }
}

impl<S: McpServer> prompts::Guest for Exported<S> {
    fn list_prompts() -> Vec<PromptDefinition> {
        configured::<S>().prompts()
    }

    fn get_prompt(name: String, arguments: Vec<(String, String)>) -> Result<Vec<PromptMessage>, Failure> {
        configured::<S>().get_prompt(&name, &arguments.into_iter().collect())
    }
}

/// Makes an [`McpServer`](crate::server::McpServer) the component that this crate builds.
#[macro_export]
macro_rules! export_server {
    ($plugin:ty) => {
        $crate::export_world!($plugin, server, export_server_hooks, {
            use $crate::server::McpServer;
            (<$plugin as McpServer>::OFFERS.to_vec(), <$plugin as McpServer>::capabilities())
        });
    };
}
