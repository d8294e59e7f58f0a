"""CPU time of the component's own work."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from random import Random

from component import Privacy
from values import fill

PROSE = (
    "The team met on 2026-0#-1# to go over the delayed shipment. Order 1####### had left the warehouse late, because "
    "version #.##.# of the planning tool was still being rolled out. Everyone agreed that the customer should hear "
    "from us first, and that the next release should make such delays visible well before they begin to hurt.\n"
)
RECORD = {
    "id": "!!!!!!!!-!!!!-4!!!-a!!!-!!!!!!!!!!!!",
    "order": "ORD-2026-######",
    "created": "2026-0#-1#T1#:2#:3#Z",
    "version": "#.##.#",
    "amount": "1##.##",
    "status": "shipped",
    "note": "Left with the neighbour, as the customer asked",
}
HOSTILE = [
    "7",
    "@",
    "1 ",
    "123 ",
    "01 ",
    "01 234 ",
    "1234 ",
    "a@",
    "a.b@c",
    "\\",
    "\\u0031",
    "eyJaaaaaaaaaaaaaaaaaa-",
    "-----BEGIN PRIVATE KEY",
]
HOSTILE += ["://a:b", "1234567,", "1234567,1\n"]


def repeated(size: int, part: Callable[[], str]) -> str:
    return "".join(part() for _ in range(size // len(part()) + 1))[:size]


def microseconds(privacy: Privacy, idle: Privacy, text: str, rounds: int) -> float:
    """The median, less the same call to a mask that does nothing, which is what Python spends on copying."""

    def once(mask: Privacy) -> int:
        start = time.thread_time_ns()
        mask.find_spans(mask.store, [text])
        return time.thread_time_ns() - start

    return sorted(once(privacy) - once(idle) for _ in range(rounds))[rounds // 2] / 1000


def report() -> None:
    privacy, idle, rng = Privacy({}), Privacy({}, "tests/components/test-mask.wasm"), Random(1)
    standard_library = Path(json.__file__).parents[1]
    clean = {
        "prose": repeated(100_000, lambda: fill(rng, PROSE)),
        "code": (standard_library / "argparse.py").read_text()[200:].ljust(100_000)[:100_000],
        "JSON": repeated(100_000, lambda: fill(rng, json.dumps(RECORD) + ",")),
    }
    clean["JSON inside JSON"] = json.dumps(clean["JSON"])[:100_000]
    clean["words alone"] = "x " * 50_000
    print("\n| 100 KB of | µs |\n|---|---|")
    for name, text in clean.items():
        assert not privacy.find(text), name
        print(f"| {name} | {microseconds(privacy, idle, text, 501):.0f} |")
    for regex in (r"EMP-\d{6}", r"[A-Z]{3}\d{6}"):
        with_pattern = Privacy({"patterns": [{"kind": "employee", "regex": regex}]})
        print(f"| prose, with `{regex}` | {microseconds(with_pattern, idle, clean['prose'], 21):.0f} |")
    print("\n| Repeated | ns per byte at 100 KB | at 10 MB |\n|---|---|---|")
    for part in HOSTILE:
        texts = [part * (size // len(part)) for size in (100_000, 10_000_000)]
        small, large = (microseconds(privacy, idle, text, 3) * 1000 / len(text) for text in texts)
        print(f"| `{part!r}` | {small:.1f} | {large:.1f} |")
