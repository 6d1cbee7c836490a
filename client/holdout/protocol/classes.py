"""When two spellings name one class. A model's `classes_` and a file's cells match alike."""

import re
import unicodedata
from decimal import Decimal

NUMBER = re.compile(r"[+-]?(\d{1,40}[.,]?\d{0,40}|\.\d{1,40})(e[+-]?\d{1,3})?", re.ASCII)
# Excel saves TRUE and FALSE in its user's language.
_TRUE = ("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "falsch", "faux", "falso", "onwaar")
BOOLEANS = dict.fromkeys(_TRUE, "1") | dict.fromkeys(_FALSE, "0")
LONGEST_NORMALISED = 1000  # Putting a run of accents in order takes quadratic time.


def class_key(name: str) -> str:
    """What is left of a class without its case and its spelling of a number or boolean.

    >>> {class_key(name) for name in ("1", "1.0", "1,0", "1e0", "TRUE", "Yes")}
    {'1'}
    """
    plain = name if len(name) > LONGEST_NORMALISED else unicodedata.normalize("NFKC", name)
    word = " ".join(plain.casefold().replace("−", "-").split())
    if NUMBER.fullmatch(word):
        return f"{Decimal(word.replace(',', '.')).normalize() + 0:f}"
    return BOOLEANS.get(word, word)
