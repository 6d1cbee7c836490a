"""Evidence on disk, also after a shell or a mail program has recoded or packed it."""

import codecs
import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.evidence.files import Proved, Wanted, verify_file
from holdout.protocol.evidence.reading import Readable, members
from holdout.protocol.evidence.reports import is_report, open_report
from holdout.protocol.faults import Check, Fault

_HEAD_BYTES = 2**16  # more than any checkpoint takes
_REPORT_BYTES = 2**27
_PROOF_START = re.compile(rb'\s*\{\s*"format"')


class _Utf8:
    """A file's text as UTF-8 without a byte order mark. `head` is its beginning."""

    def __init__(self, file: Readable) -> None:
        first = file.read(_HEAD_BYTES)
        is_wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-16")() if is_wide else None
        self.head = self._unread = self._recoded(first).removeprefix(codecs.BOM_UTF8)

    def _recoded(self, data: bytes) -> bytes:
        return self._decoder.decode(data, not data).encode() if self._decoder else data

    def read(self, size: int = -1) -> bytes:
        self._unread = self._unread or self._recoded(self._file.read(_HEAD_BYTES))
        size = len(self._unread) if size < 0 else size
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


def _unless_json(file: _Utf8, keys: Collection[VerifierKey]) -> Proved | None:
    """A report or a bare checkpoint. None for JSON, of which nothing has then been read."""
    if file.head.lstrip()[:1] in (b"{", b""):
        return None
    if is_report(file.head):
        text = bytearray()
        while piece := file.read():
            text += piece
            if len(text) > _REPORT_BYTES:
                raise Fault(Check.FORM, "the file is longer than any report.")
        return open_report(text.decode(), keys)
    if "— ".encode() not in file.head:
        raise Fault(
            Check.FORM, "this is no receipt, export, checkpoint, or report in HTML or Markdown."
        )
    # Pasting adds white space, and the signature still decides.
    note = "".join(f"{line.strip()}\n" for line in file.head.decode().strip().split("\n"))
    return Proved(Checkpoint.open(note, keys))


@contextmanager
def _decoded(file: BufferedReader) -> Iterator[_Utf8]:
    try:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        yield _Utf8(gzip.GzipFile(fileobj=file) if is_packed else file)
    except (UnicodeError, EOFError, zlib.error, gzip.BadGzipFile):
        raise Fault(Check.FORM, "the file is cut short, or is not text.") from None


@contextmanager
def _opened(path: Path) -> Iterator[_Utf8]:
    with path.open("rb") as file, _decoded(file) as text:
        yield text


def other_text(file: BufferedReader) -> Iterator[bytes]:
    """Yield a file's text in pieces, unless it is a receipt, an export or a report."""
    with _decoded(file) as text:
        if not (_PROOF_START.match(text.head) or is_report(text.head)):
            yield from iter(text.read, b"")


def verify_path(path: Path, keys: Collection[VerifierKey], wanted: Wanted) -> Proved:
    """A receipt, an export, a bare checkpoint or a report's. Raises `Fault`, or OSError."""
    with _opened(path) as file:
        return _unless_json(file, keys) or verify_file(file, keys, wanted)


def checkpoint_at(path: Path, keys: Collection[VerifierKey]) -> Checkpoint:
    """The signed checkpoint alone, without reading the entries."""
    with _opened(path) as file:
        if proved := _unless_json(file, keys):
            return proved.checkpoint
        for key, value in members(file):
            if key == "checkpoint":
                return Checkpoint.open(value, keys)
            if key != "format":
                break
    raise Fault(Check.FORM, "the checkpoint comes first, then entries, then any parts.")


def key_from(given: str) -> VerifierKey:
    """From a verifier key, or the path of a file that holds nothing else. Raises ValueError."""
    with suppress(ValueError):
        return VerifierKey.parse(given)
    with suppress(OSError, ValueError, Fault), _opened(Path(given).expanduser()) as file:
        return VerifierKey.parse(file.head.decode())
    raise ValueError(
        "That is neither a vault's key nor a file with one. `holdout key` prints it: "
        "a name, 8 hex digits and 44 more characters, joined by +."
    )
