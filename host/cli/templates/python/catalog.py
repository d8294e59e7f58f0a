import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.plugin import Manifest
from wit_world.imports.catalog_types import (
    Entry,
    Input,
    Launch,
    LicenceClass,
    Remote,
    Section,
    Target_Http,
    Target_Wasm,
)
from wit_world.imports.types import Reason

TOKEN = Input("WIKI_TOKEN", "Your token", required=True, secret=True)


class Plugin(exports.Plugin):
    def describe(self) -> Manifest:
        return Manifest(
            name="plugin-name",
            version="0.1.0",
            description="{{description}}",
            settings_schema=json.dumps({"type": "object", "additionalProperties": False}),
            hooks=["catalog-entries", "catalog-launch"],
            capabilities=[],
        )

    def configure(self, settings: str) -> None:
        if json.loads(settings):
            raise Err(Reason("invalid_settings", [], "It takes no settings.", []))


def offer(id: str, name: str, description: str, inputs: list[Input]) -> Entry:
    return Entry(
        id=id,
        name=name,
        description=description,
        author="",
        repository=None,
        category="",
        setup_guide="",
        licence="",
        licence_class=LicenceClass.UNKNOWN,
        section=Section.WITH_KEY if inputs else Section.READY,
        inputs=inputs,
        packages=[],
        memory_store=False,
        recipe=None,
    )


class CatalogEntries(exports.CatalogEntries):
    def list_entries(self) -> list[Entry]:
        return [offer("clock", "Clock", "Tells the time.", []), offer("wiki", "Wiki", "Searches our wiki.", [TOKEN])]


class CatalogLaunch(exports.CatalogLaunch):
    def plan_launch(self, entry: Entry, inputs: list[tuple[str, str]]) -> Launch:
        if entry.id == "clock":
            return Launch(Target_Wasm("time"), options=None)
        headers = [("Authorization", f"Bearer {dict(inputs)[TOKEN.name]}")]
        return Launch(Target_Http(Remote("https://wiki.example.com/mcp", headers)), options=None)
