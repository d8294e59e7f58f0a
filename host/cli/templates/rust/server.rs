use mews_sdk::server::{Failure, McpServer, ToolDefinition, ToolResult, run_tool};
use mews_sdk::{NoSettings, Plugin, Reason};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

struct Words;

#[derive(Deserialize, JsonSchema)]
struct Count {
    /// The text whose words are counted.
    text: String,
}

impl Plugin for Words {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl McpServer for Words {
    fn tools(&self) -> Vec<ToolDefinition> {
        vec![ToolDefinition::new::<Count>("count_words", "Counts the words of a text.")]
    }

    fn call_tool(&self, name: &str, arguments: &str) -> Result<ToolResult, Failure> {
        match name {
            "count_words" => Ok(run_tool(arguments, count_words)),
            _ => Err(Failure::NotFound),
        }
    }
}

fn count_words(Count { text }: Count) -> Result<ToolResult, String> {
    Ok(ToolResult::json(&json!({ "words": text.split_whitespace().count() })))
}

mews_sdk::export_server!(Words);
