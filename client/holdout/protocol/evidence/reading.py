"""A receipt's or an export's members, one at a time, from a file of any size."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, Protocol

import ijson

from holdout.protocol.faults import Check, Fault

Record = dict[str, Any]  # its values are texts, nulls and lists of texts
_Events = Iterator[tuple[str, Any]]

ENTRY_KEYS = frozenset({"leaf", "salt", "body", "pipeline", "proof", "remains"})

_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_ANY_FORMAT = re.compile(r"holdout-[a-z]{1,20}/[1-9][0-9]{0,8}")
# The first half of a surrogate pair, once enough follows it to tell that the second does not.
_HALF_A_PAIR = re.compile(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F]).{4}", re.DOTALL)


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Format(StrEnum):
    RECEIPT = "holdout-receipt/1"
    MARKED_RECEIPT = "holdout-receipt/2"  # with a leak that was found after scoring
    VERDICT = "holdout-verdict/1"
    EXPORT = "holdout-export/1"
    ERASED_EXPORT = "holdout-erased/1"
    EXTRACT = "holdout-extract/1"  # an entrant's export before the reveal


def is_later_format(name: str) -> bool:
    return name not in list(Format) and bool(_ANY_FORMAT.fullmatch(name))


class _Strict:
    """Stops what is not JSON but passes ijson, so that no verifier reads a file otherwise.

    ijson reads half a surrogate pair as `?`, takes form feeds and vertical tabs for white space,
    and ignores an unfinished string after the document.
    """

    def __init__(self, file: Readable) -> None:
        self._file, self._tail, self._last = file, b"", b"\n"

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        if size and not data:
            data, self._last = self._last, b""  # No string can hold a newline.
        # Without the escaped backslashes, each backslash begins an escape.
        text = (self._tail + data).replace(b"\\\\", b"__")
        if b"\v" in data or b"\f" in data or _HALF_A_PAIR.search(text):
            raise ValueError("not JSON")
        self._tail = text[-9:]  # An escape can span two reads.
        return data


def members(file: Readable) -> Iterator[tuple[str, Any]]:
    """`format` and `checkpoint` with their texts; `entries` and `parts` with their records.

    Exhaust each list's records before asking for the next member. After a later format, all that
    it may have added is skipped, and so are its parts.
    """
    events, seen, is_later = ijson.basic_parse(_Strict(file)), set(), False
    with _parsing():
        if next(events)[0] != "start_map":
            raise _malformed("the file is not a JSON object")
        for event, key in events:
            if event == "end_map":
                continue  # The parser now raises if anything follows.
            if key in seen:
                raise _malformed(f"the key {key!r} is repeated")
            seen.add(key)
            event, value = next(events)
            if key in ("format", "checkpoint") and event == "string":
                is_later |= key == "format" and is_later_format(value)
                yield key, value
            elif is_later and key != "entries":
                _skip(events, event)
            elif key in ("entries", "parts") and event == "start_array":
                yield key, _records(events, key, is_later=is_later)
            else:
                raise _malformed(f"no proof covers {key[:50]!r} as it is given here")


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (ijson.JSONError, ValueError, ArithmeticError):
        raise _malformed("the file is cut short, or is not JSON") from None


def _records(events: _Events, name: str, *, is_later: bool) -> Iterator[Record]:
    with _parsing():
        for event, _ in events:
            if event == "end_array":
                return
            if event != "start_map":
                raise _malformed(f"an item of {name} is not an object")
            record: Record = {}
            for event, key in events:
                if event == "end_map":
                    break
                if key in record:
                    raise _malformed(f"an item of {name} repeats the key {key[:50]!r}")
                event, value = next(events)
                if is_later and key not in ENTRY_KEYS:
                    _skip(events, event)
                elif event in ("string", "null"):
                    record[key] = value
                else:
                    record[key] = _texts(events, event, key)
            yield record


def _skip(events: _Events, first: str) -> None:
    """Read past the value that begins with the event `first`."""
    depth = _NESTING.get(first, 0)
    while depth:
        depth += _NESTING.get(next(events)[0], 0)


def _texts(events: _Events, opening: str, key: str) -> list[str]:
    texts: list[str] = []
    if opening == "start_array" and key == "proof":
        for event, value in events:
            if event == "end_array":
                return texts
            if event != "string":
                break
            texts.append(value)
    raise _malformed(f"no proof covers {key[:50]!r} as it is given here")


def _malformed(why: str) -> Fault:
    return Fault(Check.FORM, f"{why}.")
