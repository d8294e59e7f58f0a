"""The built component, run by wasmtime as Mews runs it."""

import json
from pathlib import Path
from typing import NamedTuple

from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Func, Linker

ROOT = Path(__file__).resolve().parents[2]


class Span(NamedTuple):
    """Offsets count characters."""

    start: int
    end: int
    kind: str


class Privacy:
    def __init__(self, settings: dict[str, object], file: str = "policies/privacy.wasm") -> None:
        config = Config()
        config.epoch_interruption = True
        engine = Engine(config)
        component = Component.from_file(engine, str(ROOT / file))
        linker = Linker(engine)
        linker.define_unknown_imports_as_traps(component)
        self.store = Store(engine)
        self.store.set_epoch_deadline(1)
        self.instance = linker.instantiate(self.store, component)
        self.function("plugin", "configure")(self.store, json.dumps(settings))
        self.find_spans = self.function("masking", "find-spans")

    def function(self, interface: str, name: str) -> Func:
        parent = self.instance.get_export_index(self.store, f"mews:plugin/{interface}@0.1.0")
        index = self.instance.get_export_index(self.store, name, parent)
        function = index and self.instance.get_func(self.store, index)
        assert function, f"the component has no {name}"
        return function

    def find(self, text: str) -> list[Span]:
        found = self.find_spans(self.store, [text])
        data = text.encode() if found else b""
        return [Span(len(data[: s.start].decode()), len(data[: s.end].decode()), s.kind) for s in found]
