import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.plugin import Manifest
from wit_world.exports.tools import ToolDefinition, ToolResult
from wit_world.imports.server_types import Content_Text, Failure_NotFound
from wit_world.imports.types import Reason


class Plugin(exports.Plugin):
    def describe(self) -> Manifest:
        return Manifest(
            name="plugin-name",
            version="0.1.0",
            description="{{description}}",
            settings_schema=json.dumps({"type": "object", "additionalProperties": False}),
            hooks=["tools"],
            capabilities=[],
        )

    def configure(self, settings: str) -> None:
        if json.loads(settings):
            raise Err(Reason("invalid_settings", [], "It takes no settings.", []))


class Tools(exports.Tools):
    def list_tools(self) -> list[ToolDefinition]:
        schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        return [ToolDefinition("count_words", "Counts the words of a text.", json.dumps(schema), extra=None)]

    def call_tool(self, name: str, arguments: str) -> ToolResult:
        if name != "count_words":
            raise Err(Failure_NotFound())
        text = json.loads(arguments).get("text")
        if not isinstance(text, str):
            return ToolResult([Content_Text("`text` must be a string.")], structured=None, is_error=True)
        answer = json.dumps({"words": len(text.split())})
        return ToolResult([Content_Text(answer)], structured=answer, is_error=False)
