"""Presidio's pattern recognisers, called directly: no language model, and so no boost from context."""

import tldextract
from component import Span
from presidio_analyzer import EntityRecognizer
from presidio_analyzer import predefined_recognizers as known

# Its e-mail recogniser would download the public suffixes, and refuse the reserved domains that the set uses.
tldextract.extract = tldextract.TLDExtract(  # type: ignore[assignment]
    suffix_list_urls=(), cache_dir=None, extra_suffixes=["example", "test", "тест"]
)
REGIONS = ("US", "GB", "FR", "DE", "HU")
RECOGNISERS: dict[str, EntityRecognizer] = {
    "email": known.EmailRecognizer(),
    "phone": known.PhoneRecognizer(supported_regions=REGIONS),
    "iban": known.IbanRecognizer(),
    "credit_card": known.CreditCardRecognizer(),
    "ssn": known.UsSsnRecognizer(),
    "ip_address": known.IpRecognizer(),
}
# Below this are the patterns that Presidio itself calls very weak, such as any nine digits.
LEAST_SCORE = 0.4


def find(text: str) -> list[Span]:
    return [
        Span(result.start, result.end, kind)
        for kind, recogniser in RECOGNISERS.items()
        for result in recogniser.analyze(text, recogniser.supported_entities, None)  # type: ignore[arg-type]
        if result.score >= LEAST_SCORE
    ]
