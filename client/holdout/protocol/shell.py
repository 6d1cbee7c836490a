"""Commands for people to paste, which mean the same to a POSIX shell and to PowerShell."""

import re
from collections.abc import Iterable

# PowerShell takes typographic quotes for plain ones.
_SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'
_BARE = re.compile(r"[\w%+=:./-][\w@%+=:./-]*", re.ASCII)
_SPECIAL_BETWEEN_DOUBLES = re.compile(rf"[{_DOUBLE}$`!]|\\(\\|\n|$)")


def quote(word: object) -> str:
    """
    >>> print(quote("a.csv"), quote("a b"), quote("it's"), quote("it's $5"))
    a.csv 'a b' "it's" it"'"'s $5'
    """
    text = str(word)
    if _BARE.fullmatch(text):
        return text
    if not re.search(f"[{_SINGLE}]", text):
        return f"'{text}'"
    if not _SPECIAL_BETWEEN_DOUBLES.search(text):
        return f'"{text}"'
    # In pieces. PowerShell joins them only if the first is bare, and else sees several words.
    start = found[0] if (found := _BARE.match(text)) else ""
    pieces = re.findall(f"[{_SINGLE}]+|[^{_SINGLE}]+", text.removeprefix(start))
    return start + "".join(f'"{part}"' if part[0] in _SINGLE else f"'{part}'" for part in pieces)


def join(words: Iterable[object]) -> str:
    return " ".join(map(quote, words))
