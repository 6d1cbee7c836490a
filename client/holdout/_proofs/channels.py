"""Checkpoints in saved notices: a receiver's files, a pasted chat, or a chat's export."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from holdout._client.files import StrPath, local_path
from holdout._client.replies import Note
from holdout._proofs.verify import reading
from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.evidence.opening import checkpoint_at, other_text
from holdout.protocol.faults import Check, Fault
from holdout.protocol.notices import stamps_in
from holdout.protocol.wording import counted

_OVERLAP = 2**12  # more than any stamp takes
_CHECKPOINT = re.compile(r'"checkpoint"|\n\s*— '.encode())  # a key, or a signature's line


def checkpoints_in(
    files: Iterable[StrPath], test_set: str, key: VerifierKey
) -> tuple[list[Checkpoint], list[Note]]:
    """Return the checkpoint of each proof, and those of the set's notices in any other file."""
    checkpoints: list[Checkpoint] = []
    notes = []
    for file in files:
        name, path = os.fspath(file), local_path(file)
        with reading(name):
            stamps = set(_stamps_at(path))
            if not stamps and _may_be_proof(path):
                checkpoints.append(checkpoint_at(path, [key]))
                continue
            found, unsigned = _signed(stamps, test_set, key)
        checkpoints += found
        if unsigned:
            notes.append(_unsigned_note(name, unsigned, len(found)))
    return checkpoints, notes


def _may_be_proof(path: Path) -> bool:
    if path.is_dir() or zipfile.is_zipfile(path):
        return False
    with path.open("rb") as file:
        head = next(other_text(file), None)
    return head is None or _CHECKPOINT.search(head) is not None


def _signed(
    stamps: set[tuple[str, str]], test_set: str, key: VerifierKey
) -> tuple[list[Checkpoint], int]:
    """Anyone can write in a channel, so a stamp that the vault did not sign accuses nobody."""
    own, found = [note for name, note in stamps if name in (test_set, "")], []
    for note in own:
        with suppress(Fault):
            found.append(Checkpoint.open(note, [key]))
    if not found:
        raise Fault(
            Check.FORM,
            f"this is no receipt, export, report or checkpoint, and holds no notice of {test_set} "
            "that the vault has signed. Copy a message whole, with its last line.",
            cause="no_notice",
        )
    return found, len(own) - len(found)


def _unsigned_note(file: str, unsigned: int, signed: int) -> Note:
    message = (
        f"Of {counted(signed + unsigned, 'checkpoint')} in {file}, {unsigned:,} could not be used: "
        "cut short, altered or another vault's."
    )
    return Note("unsigned_notices", message)


def _stamps_at(path: Path) -> Iterator[tuple[str, str]]:
    if path.is_dir():
        for file in filter(Path.is_file, path.rglob("*")):
            yield from _stamps_at(file)
    elif zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    with archive.open(member) as opened:
                        yield from _stamps_among(other_text(opened))  # type: ignore[arg-type]
        except (zipfile.BadZipFile, RuntimeError, NotImplementedError):
            raise Fault(Check.FORM, "this zip file is damaged or locked. Unpack it.") from None
    else:
        with path.open("rb") as opened:
            yield from _stamps_among(other_text(opened))


def _stamps_among(pieces: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    text = ""
    for piece in pieces:
        text = text[-_OVERLAP:] + piece.decode(errors="replace")
        yield from stamps_in(text)
