"""The generated set: texts that hold one value each, and texts that only look as if they did."""

import json
import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple
from uuid import UUID

from component import Span
from values import KINDS, birthday, fill

# In English, French and Hungarian, then as a key.
LABELS = {
    "email": ("e-mail address", "adresse électronique", "e-mail-címe", "email"),
    "phone": ("phone number", "numéro de téléphone", "telefonszáma", "homePhone"),
    "iban": ("IBAN", "IBAN", "IBAN-száma", "iban"),
    "credit_card": ("card number", "numéro de carte bancaire", "bankkártyaszáma", "card_number"),
    "ssn": ("Social Security number", "SSN", "SSN-je", "ssn"),
    "bank_account": ("bank account", "numéro de compte", "bankszámlaszáma", "accountNumber"),
    "tax_number": ("tax number", "numéro fiscal", "adóazonosító jele", "tax_id"),
    "personal_id": ("personal ID", "numéro de sécurité sociale", "személyi azonosítója", "personal_id"),
    "taj_number": ("TAJ number", "numéro TAJ", "TAJ-száma", "taj"),
    "secret": ("key", "clé", "kulcsa", "token"),
    "ip_address": ("IP address", "adresse IP", "IP-címe", "ip"),
}
SENTENCES = (
    ["The customer's LABEL is VALUE.", "On 2026-03-14 we changed the LABEL (VALUE), as asked.", "Please use VALUE!"],
    [
        "Son LABEL est le VALUE, merci.",
        "LABEL\u00a0: «\u00a0VALUE\u00a0»",
        "Le 14/03/2026, il a donné VALUE à l’accueil.",
    ],
    ["Az ügyfél LABEL VALUE.", "LABEL: „VALUE”, 2026. 03. 14. óta", "Ezt írta: VALUE, de még nem ellenőriztük."],
)
MARKDOWN = ["- **LABEL**: `VALUE`", "## LABEL\n\n_VALUE_\n", "| Row | LABEL |\n|---|---|\n| 1 | none |\n| 2 | VALUE |"]
LOOKALIKES = [
    "Order #########", "Order number: ################", "commande n° ##########", "Rendelésszám: ###########",
    "ORD-2026-######", "INV-####-####-####", "version #.##.###", "v##.#.#####-rc.#", "pkg@#.##.#", "icon@2x.png",
    "$#,###,###.##", "1## ### ### €", "1## ### ### Ft", "1#.###.###,## EUR", "!" * 40, "sha256:" + "!" * 64,
    "17########", "17###########", "17##############", "0.################", "4#.######, 1#.######", "1#:3#:4#.######",
    "ISBN 978-#-###-#####-#", "git@example.com:~~~~/~~~~.git", "sk-~~~~~-~~~~~~", "ZIP #####-####", "+#.#######",
]  # fmt: skip


class Case(NamedTuple):
    text: str
    planted: Span | None


def in_json(rng: Random, text: str, key: str) -> str:
    """As one of the common encoders writes it, sometimes twice over. NUL and SOH mark the value, and are kept."""
    encoded = json.dumps({"row": 7, key: text}, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2]))
    if rng.random() < 0.3:
        encoded = encoded.replace("@", r"\u0040").replace("+", r"\u002B").replace("/", r"\/")
    if rng.random() < 0.3:
        encoded = json.dumps({"body": encoded})
    return re.sub(r"\\+u000([01])", lambda match: chr(int(match[1])), encoded)


def planted(rng: Random, kind: str) -> Case:
    value, language = KINDS[kind](rng), rng.randrange(3)
    frames = SENTENCES[language] + MARKDOWN
    # Nothing but a label tells these from any other number.
    if value.isdigit() and kind in ("ssn", "taj_number", "bank_account", "tax_number"):
        frames = [frame for frame in frames if "LABEL" in frame]
    value = f"\0{value}\1"
    text = rng.choice(frames).replace("LABEL", LABELS[kind][language]).replace("VALUE", value)
    text = rng.choice([text, text, in_json(rng, text, "text"), in_json(rng, value, LABELS[kind][3])])
    start, end = text.index("\0"), text.index("\1") - 1
    return Case(re.sub("[\0\1]", "", text), Span(start, end, kind))


def lookalike(rng: Random) -> Case:
    day = birthday(rng)
    dates = [f"{day:{form}}" for form in ["%Y-%m-%dT1#:2#:3#+01:00", "%d/%m/%Y 1#:2#", "%Y.%m.%d.", "%Y%m%d-1#2#3#"]]
    value = fill(rng, *LOOKALIKES, *dates, str(UUID(int=rng.getrandbits(128))))
    text = rng.choice([frame for frame in rng.choice(SENTENCES) if "LABEL" not in frame]).replace("VALUE", value)
    return Case(rng.choice([text, f"| 2 | {value} |", in_json(rng, value, "value")]), None)


def cases(seed: int) -> Iterator[Case]:
    rng = Random(seed)
    for _ in range(500):
        yield from (planted(rng, kind) for kind in KINDS)
        yield from (lookalike(rng) for _ in KINDS)
