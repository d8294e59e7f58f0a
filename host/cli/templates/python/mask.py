import json
import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.masking import Action, Span
from wit_world.exports.plugin import Manifest
from wit_world.imports.types import Reason

# Spans count UTF-8 bytes, so the search is in bytes.
EMPLOYEE_ID = re.compile(rb"EMP-[0-9]+")


class Plugin(exports.Plugin):
    def describe(self) -> Manifest:
        return Manifest(
            name="plugin-name",
            version="0.1.0",
            description="{{description}}",
            settings_schema=json.dumps({"type": "object", "additionalProperties": False}),
            hooks=["masking"],
            capabilities=[],
        )

    def configure(self, settings: str) -> None:
        if json.loads(settings):
            raise Err(Reason("invalid_settings", [], "It takes no settings.", []))


class Masking(exports.Masking):
    def find_spans(self, texts: list[str]) -> list[Span]:
        return [
            Span(index, match.start(), match.end(), "employee_id", Action.MASK)
            for index, text in enumerate(texts)
            for match in EMPLOYEE_ID.finditer(text.encode())
        ]
