"""Bytes as UTF-8 with Unix line ends, which is all that the text formats know."""

import codecs
import re

import polars as pl

from holdout.protocol.options import Option
from holdout_service.lazy import chardet
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.formats.scanning import count_byte, has_byte, is_ascii
from holdout_service.tables.memory import PER_OBJECT, PER_TEXT_CELL, reserve_parsing
from holdout_service.tables.reading import Reading

# Offered other code pages, the library takes many a small Western European table for one.
_USUAL = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_HEAD_BYTES = 2**16
_HEAD_LINES = 200
_LONGEST_HEAD = 2**22
# Titles and a header come on top of the rows, whose exact number is checked after reading.
_SPARE_LINES = 100
_DAMAGED = "If it was written as UTF-8, a character is damaged or cut off: write it again."
_ENCODINGS = (
    Option("encoding", "cp1252", "if Windows saved it in a Western European language"),
    Option("encoding", None, "for another, such as cp1251, cp1250 or shift_jis"),
)
_GUESSED = "encoding_guessed"


def as_utf8(data: bytes | bytearray, encoding: str | None) -> tuple[bytes, list[Note]]:
    """Read Unicode, and Windows-1252 with a note. Anything else needs its `encoding` stated."""
    data = bytes(data)
    examined = _HEAD_BYTES if is_ascii(data) else len(data) + 1
    found = chardet.detect(
        data, include_encodings=_USUAL, max_bytes=examined, no_match_encoding=None
    )["encoding"]
    if found == "ascii" and not encoding:
        return _tidied(data), []
    reserve_parsing(len(data), 4, "decoded")  # One emoji makes each character take four bytes.
    # One name serves all files of a request, and is not meant for those that are in Unicode.
    if found and found.lower().startswith("utf"):
        encoding = found
    if encoding:
        return _tidied(_decoded_as(encoding, data).encode()), []
    if not found or _is_misread_as_western(data):
        raise _not_text()
    note = Note(_GUESSED, f"The file was read as {found} text.", _ENCODINGS[1:])
    return _tidied(_decoded_as(found, data).encode()), [note]


def _is_misread_as_western(data: bytes) -> bool:
    """Whether it holds UTF-8, or words in another script. Windows-1252 decodes nearly any bytes."""
    return not data.decode(errors="ignore").isascii() or bool(re.search(rb"[\xc0-\xff]{4}", data))


def require_known_encoding(cells: pl.Series, findings: Findings) -> None:
    """Ask before `cells` are sealed or scored, if a guess at the encoding decided their text."""
    is_guess = any(note.code == _GUESSED for note in findings.notes)
    if is_guess and not cells.to_frame("cell").write_ndjson().isascii():
        message = "The file is not UTF-8, and scores depend on how it is read."
        raise findings.refusal("encoding", f"{message} {_DAMAGED}", *_ENCODINGS)


def _decoded_as(encoding: str, data: bytes) -> str:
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
    """Drop byte order marks, padding and a code fence, and end each line with a line feed."""
    # A search for one byte is much faster than a replacement, so it comes first.
    if has_byte(text, b"\xef"):  # Files that were joined each bring their mark.
        text = text.replace(codecs.BOM_UTF8, b"")
    text = text.removesuffix(b"\x1a")  # DOS's end of file, which `copy a+b` still writes
    if has_byte(text, b"\0"):
        # Fixed-width exports pad cells with NUL. Anywhere else it shows that this is no text.
        reserve_parsing(count_byte(text, b"\0") - text.count(b"\0\0"), PER_OBJECT)
        text = text[:4] + re.sub(rb'(?<!\0)\0++(?![^,;\t\r\n"])', b"", text[4:])
        if has_byte(text, b"\0"):
            raise _not_text()
    if has_byte(text, b"\r"):
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
        # Among lines that end otherwise, a lone carriage return may be part of a text.
        if text.endswith(b"\r") or count_byte(text, b"\r") >= count_byte(text, b"\n"):
            text = text.replace(b"\r", b"\n")
    if text.startswith(b"```") and text.rstrip().endswith(b"\n```"):  # pasted from Markdown
        text = text.rstrip().removesuffix(b"```").partition(b"\n")[2]
    return text


def _not_text() -> FileRefused:
    return refused(
        "encoding",
        f"The file is not text in Unicode or Windows-1252, nor Parquet, Feather, xlsx or .npy. "
        f"{_DAMAGED}",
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
    ends = count_byte(text, b"\n")
    reading.limits.require("max_rows", ends - _SPARE_LINES, "rows in a file")
    if ends > reading.expected.most_rows:
        reading.require_lines_for_set(ends, has_quotes=has_byte(text, b'"'))
    return ends + (not text.endswith(b"\n"))


def split_lines(text: bytes, reading: Reading) -> pl.Series:
    """Every line, stripped. Line n is at index n − 1."""
    reserve_parsing(count_lines(text, reading), 2 * PER_TEXT_CELL)
    whole = pl.Series("line", [text.removesuffix(b"\n")]).cast(pl.String)
    return whole.str.split("\n").explode().str.strip_chars()
