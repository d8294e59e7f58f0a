"""Random values of each kind, in the spellings people use. Check digits come from python-stdnum where it has them."""

import base64
import json
import re
import string
from collections.abc import Callable
from datetime import date, timedelta
from random import Random

import phonenumbers
from stdnum import iban, luhn, numdb
from stdnum.fr import nir
from stdnum.hu import anum
from stdnum.us import ssn

SPACES = [" ", " ", " ", "\u00a0", "\u202f"]
ALPHABETS = {
    "#": string.digits,
    "^": string.ascii_uppercase,
    "~": string.ascii_lowercase,
    "*": string.ascii_letters + string.digits,
    "&": string.ascii_letters + string.digits + "-_",
    "!": "0123456789abcdef",
}


def fill(rng: Random, *templates: str) -> str:
    """Picks a template, and replaces each key of ALPHABETS in it by a random character."""
    return "".join(rng.choice(ALPHABETS.get(character, character)) for character in rng.choice(templates))


def spell(rng: Random, value: str, *layouts: str) -> str:
    """Picks a layout, and puts the value's characters in place of its `_`."""
    characters, space = iter(value), rng.choice(SPACES)
    return "".join(next(characters) if c == "_" else space if c == " " else c for c in rng.choice(layouts))


def in_fours(rng: Random, value: str, *separators: str) -> str:
    return spell(rng, value, rng.choice(separators).join(re.findall(".{1,4}", "_" * len(value))))


def weighted(digits: str, weights: list[int]) -> int:
    return sum(int(digit) * weight for digit, weight in zip(digits, weights, strict=False))


def birthday(rng: Random) -> date:
    return date(1930, 1, 1) + timedelta(rng.randrange(34000))


def email(rng: Random) -> str:
    local = fill(rng, "~~~~~", "~~~~.~~~~~~", "^~~~_^~~~", "~.~~~~##", "~~~~+~~~", "o'~~~~", "~é~~ő.~~ü~", "用户##")
    domains = ["example.com", "mail.example.co.uk", "EXAMPLE.ORG", "példa.example", "xn--plda-bpa.test", "пример.тест"]
    return f"{local}@{rng.choice(domains)}"


def phone(rng: Random) -> str:
    region = rng.choice(["US", "GB", "FR", "DE", "HU"] * 3 + ["AT", "ES", "IT", "IN", "JP", "BR", "RO", "CH"])
    example = phonenumbers.example_number_for_type(region, rng.choice([0, 1]))
    assert example
    national = phonenumbers.national_significant_number(example)
    while True:
        kept = rng.randint(1, 3)
        number = phonenumbers.parse(f"+{example.country_code}{national[:kept]}{fill(rng, '#' * len(national[kept:]))}")
        if phonenumbers.is_valid_number(number):
            break
    styles = phonenumbers.PhoneNumberFormat
    text = phonenumbers.format_number(number, rng.choice([styles.E164, *[styles.INTERNATIONAL, styles.NATIONAL] * 3]))
    bare = re.sub(r"[^\d+]", "", text)
    plain = re.sub(r"[^\d+]+", " ", text).strip()
    respelled = [plain.replace(" ", separator) for separator in ["-", ".", "\u00a0"]]
    text = rng.choice([text] * 5 + [bare, *respelled, text.replace("+", "00"), re.sub(r"^(\+\d+) ", r"(\1) ", text)])
    return text + fill(rng, *[""] * 9, " ext. ###", " x##", " poste ##")


def iban_number(rng: Random) -> str:
    countries = {prefix[1]: prefix[3]["bban"] for prefix in numdb.get("iban").prefixes}
    country = rng.choice(["HU", "FR", "GB", "DE", rng.choice(sorted(countries)), rng.choice(sorted(countries))])
    fields = re.findall(r"(\d+)!(.)", countries[country])
    marks = {"n": "#", "a": "^", "c": "#####^"}
    bban = "".join(fill(rng, *marks[form]) for count, form in fields for _ in range(int(count)))
    text = in_fours(rng, country + iban.calc_check_digits(f"{country}00{bban}") + bban, "", " ", " ", "-")
    return text.lower() if rng.random() < 0.1 else text


def credit_card(rng: Random) -> str:
    issuers = [("4", 16), ("4", 16), ("4", 19), ("53", 16), ("2223", 16), ("37", 15), ("36", 14), ("6011", 16)]
    prefix, length = rng.choice([*issuers, ("3530", 16), ("62", 16), ("6759", 12), ("4", 13)])
    digits = prefix + fill(rng, "#" * (length - len(prefix) - 1))
    digits += luhn.calc_check_digit(digits)
    if length in (14, 15):
        return spell(rng, digits, *[gap.join(["____", "______", "_" * (length - 10)]) for gap in ["", " ", "-"]])
    return in_fours(rng, digits, "", " ", " ", "-", ".")


def social_security(rng: Random) -> str:
    while not ssn.is_valid(digits := fill(rng, "#" * 9)):
        pass
    return spell(rng, digits, "___-__-____", "___-__-____", "___ __ ____", "___\u2011__\u2011____", "_" * 9)


def giro(digits: str) -> str:
    return digits + str(-weighted(digits, [9, 7, 3, 1] * 4) % 10)


def bank_account(rng: Random) -> str:
    digits = giro(fill(rng, "1######", "5######", "6######")) + giro(fill(rng, "#" * 7, "#" * 15))
    return spell(rng, digits, *[gap.join(["_" * 8] * (len(digits) // 8)) for gap in ["-", "-", " ", " - ", ""]])


def tax_number(rng: Random) -> str:
    if rng.random() < 0.5:
        base = anum.validate(giro(fill(rng, "1######", "2######", "6######")))
        digits = f"{base}{rng.randint(1, 5)}{rng.randint(2, 44):02}"
        return spell(rng, digits, "________-_-__", "________-_-__", "HU________", "_" * 11)
    digits = f"8{(birthday(rng) - date(1867, 1, 1)).days}{fill(rng, '###')}"
    check = weighted(digits, list(range(1, 10))) % 11
    return spell(rng, f"{digits}{check}", "_" * 10, "_ _____ ___ _") if check < 10 else tax_number(rng)


def personal_id(rng: Random) -> str:
    born = birthday(rng)
    if rng.random() < 0.5:
        department = rng.choice([f"{rng.randint(1, 95):02}"] * 8 + ["2A", "2B"])
        digits = f"{rng.randint(1, 2)}{born:%y%m}{department}{fill(rng, '######')}"
        layouts = ["_ __ __ __ ___ ___ __", "_.__.__.__.___.___.__", "_" * 13 + " __", "_" * 15]
        return spell(rng, digits + nir.calc_check_digits(digits), *layouts)
    digits = f"{rng.randint(1, 2) + 2 * (born.year >= 2000)}{born:%y%m%d}{fill(rng, '###')}"
    check = weighted(digits, sorted(range(1, 11), reverse=born.year >= 1997)) % 11
    return (
        spell(rng, f"{digits}{check}", "_ ______ ____", "_-______-____", "_" * 11) if check < 10 else personal_id(rng)
    )


def taj_number(rng: Random) -> str:
    digits = fill(rng, "0#######", "1#######")
    return spell(rng, digits + str(weighted(digits, [3, 7] * 4) % 10), "___ ___ ___", "___-___-___", "_" * 9)


def secret(rng: Random) -> str:
    def encoded(value: object) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    label = rng.choice(["", "RSA ", "EC ", "OPENSSH "]) + "PRIVATE KEY"
    key = base64.encodebytes(rng.randbytes(200)).decode()
    jwt = f"{encoded({'alg': 'HS256', 'typ': 'JWT'})}.{encoded({'sub': fill(rng, '*****')})}.{'&' * 43}"
    tokens = ["ghp_" + "*" * 36, "github_pat_" + "*" * 22 + "_" + "*" * 59, "glpat-" + "&" * 20, "AKIA" + "^" * 16]
    tokens += ["sk-proj-" + "&" * 156, "sk-ant-api03-" + "&" * 93 + "AA", "sk_live_" + "*" * 24, "AIza" + "&" * 35]
    tokens += [f"xoxb-{'#' * 12}-{'#' * 12}-{'*' * 24}", f"SG.{'&' * 22}.{'&' * 43}", "npm_" + "*" * 36]
    return fill(rng, jwt, jwt, f"-----BEGIN {label}-----\n{key}-----END {label}-----", *tokens)


def ip_address(rng: Random) -> str:
    return fill(rng, f"198.51.100.{rng.randrange(256)}", f"10.{rng.randrange(256)}.#.#", "2001:db8:!!!!::!!!")


KINDS: dict[str, Callable[[Random], str]] = {
    "email": email,
    "phone": phone,
    "iban": iban_number,
    "credit_card": credit_card,
    "ssn": social_security,
    "bank_account": bank_account,
    "tax_number": tax_number,
    "personal_id": personal_id,
    "taj_number": taj_number,
    "secret": secret,
    "ip_address": ip_address,
}
