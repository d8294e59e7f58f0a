"""Measures the privacy mask, and fails if it misses a target. docs/masking.md has the method."""

import argparse
import sys
import tomllib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import corpus
import generated
import speed
import tldextract
from component import Privacy, Span
from values import KINDS

SEEDS = {False: 1, True: 30_011}
LEAST_RECALL = dict.fromkeys(KINDS, 1.0) | {"phone": 0.8}
LEAST_CORPUS_BYTES = 20_000_000
# Findings in the corpus that were read: how many of each kind a package has that are real, or false.
KNOWN = tomllib.loads(Path(__file__).with_name("findings.toml").read_text())

Finder = Callable[[str], list[Span]]


def score(find: Finder, seed: int, verbose: bool) -> dict[str, tuple[float, float]]:
    """Precision and recall by kind. A value is found when one span of its kind covers all its letters and digits."""
    planted, found, right, reported = (Counter[str]() for _ in range(4))
    for text, value in generated.cases(seed):
        spans = find(text)
        touching = [span for span in spans if value and span.start < value.end and value.start < span.end]
        reported.update(span.kind for span in spans if span not in touching or value and span.kind == value.kind)
        wrong = len(touching) < len(spans)
        if value:
            matching = [span for span in touching if span.kind == value.kind]
            left = [text[value.start : span.start] + text[span.end : value.end] for span in matching]
            covered = any(not any(map(str.isalnum, rest)) for rest in left)
            planted[value.kind] += 1
            right[value.kind] += len(matching)
            found[value.kind] += covered
            wrong |= not covered
        if verbose and wrong:
            print(value and value.kind, repr(text), [(span.kind, text[span.start : span.end]) for span in spans])
    return {kind: (right[kind] / reported[kind], found[kind] / planted[kind]) for kind in KINDS if reported[kind]}


def check_generated(held_out: bool, verbose: bool, peer: bool) -> list[str]:
    ours = score(Privacy({"actions": {"ip_address": "mask"}}).find, SEEDS[held_out], verbose)
    theirs = {}
    if peer:
        import presidio

        theirs = score(presidio.find, SEEDS[held_out], False)
    print("\n| Kind | Precision | Recall | Presidio's precision | Presidio's recall |\n|---|---|---|---|---|")
    for kind in KINDS:
        figures = [f"{figure:.3f}" for figure in ours[kind] + theirs.get(kind, ())]
        print(f"| `{kind}` | {' | '.join([*figures, '', ''][:4])} |")
    return [f"the recall of {kind} is under {least}" for kind, least in LEAST_RECALL.items() if ours[kind][1] < least]


def check_corpus(held_out: bool, verbose: bool) -> list[str]:
    privacy, domains = Privacy({}), tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    size, addresses, counts = 0, 0, Counter[str]()
    for package, text in corpus.files(held_out):
        size += len(text.encode())
        for start, end, kind in privacy.find(text):
            # Packages name their authors.
            is_address = kind == "email" and bool(domains(text[start:end].rpartition("@")[2]).suffix)
            addresses += is_address
            counts[f"{package} {kind}"] += not is_address
            if verbose:
                print(
                    "address" if is_address else kind,
                    package,
                    repr(text[max(0, start - 40) : min(end + 20, start + 90)]),
                )
    real, false = (
        counts & Counter(KNOWN["held-out" if held_out else "tuning"][verdict]) for verdict in ("real", "false")
    )
    unread = counts - real - false
    print(f"\n{size / 1e6:.1f} MB of real files: {addresses} e-mail addresses under a public suffix, ", end="")
    print(f"{real.total()} other real findings, {false.total()} false, {unread.total()} not in findings.toml")
    failures = [f"findings.toml lacks {count} of {name}" for name, count in unread.items()]
    return failures + ["the corpus is too small"] * (size < LEAST_CORPUS_BYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of generated, presidio, corpus and speed; all by default")
    parser.add_argument("--held-out", action="store_true", help="use the seed and files that are not for tuning")
    parser.add_argument("--verbose", action="store_true", help="print each mistake, and each finding in the corpus")
    options = parser.parse_args()
    every = {"generated", "presidio", "corpus", "speed"}
    parts, failures = set(options.parts) or every, []
    if parts - every:
        parser.error(f"there is no part named {min(parts - every)}")
    if parts & {"generated", "presidio"}:
        failures += check_generated(options.held_out, options.verbose, "presidio" in parts)
    if "corpus" in parts:
        failures += check_corpus(options.held_out, options.verbose)
    if "speed" in parts:
        speed.report()
    sys.exit("\n".join(failures) or None)


main()
