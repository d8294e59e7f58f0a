"""Real source code, lock files and logs: the packages that the project's lock files install, and the system's logs."""

import sysconfig
import tomllib
from collections.abc import Iterator
from os import environ
from pathlib import Path

from component import ROOT

SUFFIXES = {".js", ".mjs", ".cjs", ".ts", ".py", ".pyx", ".rs", ".c", ".h", ".json", ".lock", ".toml", ".md", ".log"}
# So that a few huge packages do not make up the corpus.
BYTES_PER_PACKAGE = 400_000
# These are about personal data, and full of examples of it.
LEFT_OUT = {"phonenumbers", "presidio_analyzer", "stdnum"}


def packages() -> Iterator[tuple[str, Path]]:
    modules = ROOT / ".tools/npm/node_modules"
    for folder in [*modules.glob("[!@.]*"), *modules.glob("@*/*")]:
        yield f"npm/{folder.relative_to(modules)}", folder
    for folder in Path(sysconfig.get_path("purelib")).iterdir():
        if folder.is_dir() and folder.name not in LEFT_OUT:
            yield f"pypi/{folder.name}", folder
    registry = Path(environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
    for crate in tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]:
        for folder in registry.glob(f"*/{crate['name']}-{crate['version']}"):
            yield f"crates/{crate['name']}", folder


def files(held_out: bool) -> Iterator[tuple[str, str]]:
    """Each file's package and text. A package's first files are for tuning, and as many of its next are held out."""
    sources = [(name, sorted(folder.rglob("*"))) for name, folder in sorted(packages())]
    sources += [(f"logs/{log.name}", [log]) for log in [Path("/var/log/dpkg.log"), *Path("/var/log/apt").glob("*.log")]]
    for name, paths in sources:
        rooms = [BYTES_PER_PACKAGE, BYTES_PER_PACKAGE]
        for path in paths:
            if path.suffix not in SUFFIXES or not path.is_file():
                continue
            size = path.stat().st_size
            share = next((index for index, room in enumerate(rooms) if size <= room), None)
            if share is not None:
                rooms[share] -= size
            if share == held_out:
                yield name, path.read_text(errors="replace")
