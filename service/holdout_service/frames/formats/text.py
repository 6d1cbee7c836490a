"""Bytes as UTF-8 with Unix line ends, which is all that the text formats know."""

import codecs
import re

import charset_normalizer
import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.frames.faults import quoted
from holdout_service.frames.tables.table import Reading
from holdout_service.messages import FileRefused, refused

# Offered a code page too, the library takes it for much UTF-8 that has lost a byte, and even for
# some that is whole.
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_HEAD_BYTES = 2**16
_HEAD_LINES = 200
_LONGEST_HEAD = 2**22
# Titles and a header come on top of the rows, whose exact number is checked after reading.
_SPARE_LINES = 100
_ENCODINGS = (
    Option("encoding", "cp1252", "if Windows saved it in a Western European language"),
    Option("encoding", None, "for another, such as cp1251, shift_jis or utf-16-le"),
)


def as_utf8(data: bytes | bytearray, encoding: str | None) -> bytes:
    found = charset_normalizer.from_bytes(data, cp_isolation=_UNICODE).best()
    # One name serves all files of a request, and is not meant for those that are in Unicode.
    if encoding and not (found and found.multi_byte_usage):
        return _tidied(_decoded_as(encoding, data).encode())
    if found is None:
        raise _not_text()
    return _tidied(str(found).encode())


def _decoded_as(encoding: str, data: bytes | bytearray) -> str:
    try:
        if codecs.lookup(encoding).name in ("punycode", "idna"):  # for host names, and quadratic
            raise LookupError
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"Line {line} is not {quoted([encoding])} text."
        raise refused("encoding", message, line, options=_ENCODINGS) from None
    except (LookupError, ValueError):
        message = f"There is no encoding {quoted([encoding])}. Try one like utf-8 or shift_jis."
        raise refused("encoding", message) from None


def _tidied(text: bytes) -> bytes:
    """A search for one byte is much faster than a replacement, so each waits for one."""
    if b"\xef" in text:  # Files that were joined each bring their mark.
        text = text.replace(codecs.BOM_UTF8, b"")
    text = text.removesuffix(b"\x1a")  # DOS's end of file, which `copy a+b` still writes
    if b"\0" in text:
        # Fixed-width exports pad cells with NUL. Anywhere else it shows that this is no text.
        text = text[:4] + re.sub(rb'(?<!\0)\0++(?![^,;\t\r\n"])', b"", text[4:])
        if b"\0" in text:
            raise _not_text()
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
        # Among lines that end otherwise, a lone carriage return may be part of a text.
        if text.endswith(b"\r") or text.count(b"\r") >= text.count(b"\n"):
            text = text.replace(b"\r", b"\n")
    if text.startswith(b"```") and text.rstrip().endswith(b"\n```"):  # pasted from Markdown
        text = text.rstrip().removesuffix(b"```").partition(b"\n")[2]
    return text


def _not_text() -> FileRefused:
    return refused(
        "encoding",
        "The file is not UTF-8 text, nor Parquet, Feather, xlsx or .npy. If it was written as "
        "UTF-8, a character is damaged or cut off: write it again.",
        options=_ENCODINGS,
    )


def first_lines(text: bytes) -> list[str]:
    """The whole lines from which a format is recognised."""
    end = text.find(b"\n", _HEAD_BYTES)
    for _ in range(5):  # Even a very wide file shows a few.
        end = end if end < 0 else text.find(b"\n", end + 1)
    # One endless line must not be studied to its end before a limit refuses it.
    head = text[: min(_LONGEST_HEAD, len(text) if end < 0 else end)]
    return [line.decode(errors="ignore") for line in head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]]


def count_lines(text: bytes, reading: Reading) -> int:
    """Count the lines, and refuse too many before anything is parsed."""
    view, step = np.frombuffer(text, np.uint8), 2**18
    ends = sum(int(np.count_nonzero(view[n : n + step] == 10)) for n in range(0, len(text), step))
    reading.limits.require("max_rows", ends - _SPARE_LINES, "rows in a file")
    return ends + (not text.endswith(b"\n"))


def split_lines(text: bytes, reading: Reading) -> pl.Series:
    """Every line, stripped. Line n is at index n − 1."""
    count_lines(text, reading)
    whole = pl.Series("line", [text.removesuffix(b"\n")]).cast(pl.String)
    return whole.str.split("\n").explode().str.strip_chars()
