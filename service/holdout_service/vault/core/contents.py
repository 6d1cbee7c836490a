"""A test set's encrypted contents. Labels are opened here and nowhere else."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl
from sqlalchemy.orm import Session

from holdout.protocol import leaves
from holdout.protocol.media import FILE_COLUMN
from holdout_service import datasets, work
from holdout_service.accounts.callers import Caller
from holdout_service.messages import refused
from holdout_service.metrics import Predicted
from holdout_service.runtime import Runtime
from holdout_service.store import blobs
from holdout_service.store.key_file import KEY_BYTES
from holdout_service.store.schema import Look, TestSet
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.history import HistoryTask
from holdout_service.vault.core import files
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.served_files import Served

Fingerprints = dict[str, str]  # by part, for the log entry that goes with it
_SCORING_BYTES_PER_ROW = 100
# Less than sealing reserves for a table, so that whatever was sealed can be served.
_SERVING_MEMORY_PER_BYTE = 6


@dataclass(frozen=True)
class DraftedPart:
    """A part that is stored, but belongs to no set or look yet."""

    blob_id: str
    fingerprint: str | None  # None for a part that no log entry vouches for


class Drafts(ExitStack):
    """Stores parts before any lock is taken. On exit, those that were not committed are deleted.

    Without a `key` they are for a new set, which takes the one that is made here.
    """

    def __init__(self, runtime: Runtime, key: bytes | None = None) -> None:
        super().__init__()
        self._blobs, self.key = runtime.blobs, key or secrets.token_bytes(KEY_BYTES)

    def labels(self, ids: datasets.RowIds, answers: datasets.Answers) -> dict[str, DraftedPart]:
        return {
            "ids": self._add([datasets.pack_ids(ids)], fingerprinted=True),
            "answers": self._add([datasets.pack_answers(answers)], fingerprinted=True),
        }

    def former_ids(self, ids: datasets.RowIds) -> dict[str, DraftedPart]:
        return {"former_ids": self._add([datasets.pack_ids(ids)])}

    def dev(self, ids: datasets.RowIds, answers: datasets.Answers) -> dict[str, DraftedPart]:
        return {
            "dev/ids": self._add([datasets.pack_ids(ids)]),
            "dev/answers": self._add([datasets.pack_answers(answers)]),
        }

    def example_ids(self, ids: datasets.RowIds) -> dict[str, DraftedPart]:
        return {"examples/ids": self._add([datasets.pack_ids(ids)])}

    def table(self, table: pl.DataFrame) -> DraftedPart:
        return self._add([datasets.pack_frame(table)])

    def files(self, source: files.Files, tables: Sequence[pl.DataFrame]) -> dict[str, DraftedPart]:
        """Store the files that these tables name."""
        packing = files.Packing(source, tables)
        draft = self._blobs.draft(self.key, packing.pieces(), files.CHUNK_BYTES)
        parts = {files.FILES: DraftedPart(self.enter_context(draft), None)}
        return parts | {part: self.table(table) for part, table in packing.tables().items()}

    def predictions(self, predicted: Predicted) -> DraftedPart:
        return self._add(list(datasets.pack_predicted(predicted)), fingerprinted=True)

    def _add(self, pieces: Sequence[blobs.Buffer], *, fingerprinted: bool = False) -> DraftedPart:
        blob_id = self.enter_context(self._blobs.draft(self.key, pieces))
        if not fingerprinted:
            return DraftedPart(blob_id, None)
        salt = blobs.first_salt(self.key, blob_id)
        return DraftedPart(blob_id, leaves.part_fingerprint(salt, pieces))


class Contents:
    """Read a part only without a lock, since that may wait for the bucket."""

    def __init__(self, session: Session, runtime: Runtime, test_set: TestSet) -> None:
        self._session, self._runtime = session, runtime
        self._set_id = test_set.id
        self._tables, self.has_files = test_set.tables, files.has_files(test_set)
        self._key = runtime.keyring.get(session, test_set.id)
        self.layout = datasets.Layout.model_validate(test_set.layout)

    @classmethod
    def of(cls, access: Access) -> "Contents":
        return cls(access.session, access.caller.runtime, access.test_set)

    def ids(self) -> datasets.RowIds:
        return datasets.unpack_ids(self.read("ids"))

    def answers(self) -> datasets.Answers:
        work.reserve("scoring", _SCORING_BYTES_PER_ROW * self.layout.rows)
        return datasets.unpack_answers(self.read("answers"), self.layout)

    def former_ids(self) -> datasets.RowIds | None:
        """Return the ids that neutral ones replaced. Never serve them: they may tell labels."""
        return datasets.unpack_ids(self.read("former_ids")) if self.layout.has_neutral_ids else None

    def dev(self) -> tuple[datasets.RowIds, datasets.Answers]:
        answers = datasets.unpack_answers(self.read("dev/answers"), self.layout)
        return datasets.unpack_ids(self.read("dev/ids")), answers

    def example_ids(self) -> datasets.RowIds:
        return datasets.unpack_ids(
            self.read("dev/ids" if "dev" in self._tables else "examples/ids")
        )

    def examples(self) -> tuple[datasets.RowIds, pl.DataFrame]:
        """Return the rows that jobs rehearse on, in the columns of the test inputs."""
        ids = self.example_ids()
        rows = self.table_to_serve("dev" if "dev" in self._tables else "examples")
        if rows.height > len(ids):  # A ranking's dev table has a row for each judgment.
            rows = rows.unique(self.layout.id_columns, keep="first", maintain_order=True)
        return ids, pl.DataFrame([rows[name] for name in self._tables["inputs"]])

    def rows_without_labels(self) -> pl.DataFrame:
        """Return the ids, inputs and groups, which is what training data is compared with."""
        if isinstance(TASKS[self.layout.task], HistoryTask):
            return self.ids().frame()  # Its series and inputs are in the history by nature.
        rows = self.table("inputs") if "inputs" in self._tables else self.ids().frame()
        if self.layout.group is None:
            return rows
        return pl.DataFrame(rows.to_dict() | {self.layout.group: self.answers().group_values})

    def table(self, part: str) -> pl.DataFrame:
        return datasets.unpack_frame(self.read(part))

    def table_to_serve(self, part: str) -> pl.DataFrame:
        stored = self._runtime.blobs.read(
            self._session, self._key, self._name(part), memory_per_byte=_SERVING_MEMORY_PER_BYTE
        )
        return datasets.unpack_frame(stored)

    def served(self, table: pl.DataFrame) -> Served:
        """Return rows of one of the set's tables with their files, if it has any."""
        has_files = self.has_files and FILE_COLUMN in table
        return Served(self.layout, table, self.files() if has_files else None)

    def files(self, *, with_thumbnails: bool = False) -> files.StoredFiles:
        blob = blobs.find_blob(self._session, self._key, self._name(files.FILES))
        index = self.table_to_serve(files.INDEX)
        if with_thumbnails:
            index = index.hstack(self.table_to_serve(files.THUMBNAILS))
        return files.StoredFiles(self._runtime.blobs, self._key, blob, index)

    def predictions(self, look: Look) -> Predicted:
        return datasets.unpack_predicted(self.read(predictions_part(look), "predictions"))

    def drafts(self) -> Drafts:
        return Drafts(self._runtime, self._key)

    def commit(self, parts: Mapping[str, DraftedPart]) -> Fingerprints:
        """Make drafts this set's own, in the caller's transaction."""
        names = {draft.blob_id: self._name(part) for part, draft in parts.items()}
        blobs.name_blobs(self._session, self._key, names)
        return {part: draft.fingerprint for part, draft in parts.items() if draft.fingerprint}

    def read(self, part: str, purpose: str = "") -> memoryview:
        return self._runtime.blobs.read(self._session, self._key, self._name(part), purpose)

    def salt(self, part: str) -> bytes:
        """Return the salt of a part's fingerprint. It may leave the vault only with that part."""
        blob = blobs.find_blob(self._session, self._key, self._name(part))
        return blobs.salt_of(self._session, self._key, blob.id)

    def _name(self, part: str) -> str:
        return f"{self._set_id}/{part}"


def stored_ids(caller: Caller, test_set: TestSet) -> datasets.RowIds:
    """Return a set's ids, holding a connection only while they are read."""
    with caller.runtime.database.read() as session:
        return Contents(session, caller.runtime, test_set).ids()


def stored_predictions(caller: Caller, test_set: TestSet, look: Look) -> Predicted:
    """Return a look's predictions, holding a connection only while they are read."""
    with caller.runtime.database.read() as session:
        return Contents(session, caller.runtime, test_set).predictions(look)


def predictions_part(look: Look) -> str:
    return f"predictions/{look.entrant}/{look.number}"


def input_column(inputs: pl.DataFrame, name: str | None) -> str | None:
    if name is None:
        return None
    if len(found := datasets.Table.of_rows(inputs).find(name)) != 1:
        message = f"The test inputs have no column {name!r}. Name one of theirs."
        raise refused("missing_column", message)
    return found[0]
