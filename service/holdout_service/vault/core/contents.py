"""A test set's encrypted contents. Labels are opened here and nowhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
from sqlalchemy.orm import Session

from holdout.protocol import leaves
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.messages import refused
from holdout_service.metrics import Predicted
from holdout_service.store import blobs, keys
from holdout_service.store.database import Database
from holdout_service.store.schema import Look, TestSet
from holdout_service.vault.core.access import Access

Fingerprints = dict[str, str]  # by part, for the log entry that goes with it


@dataclass(frozen=True)
class DraftedPredictions:
    """Predictions that are stored, but belong to no look yet."""

    blob_id: str
    fingerprint: str


class Contents:
    def __init__(self, session: Session, keyring: keys.Keyring, test_set: TestSet) -> None:
        self._session = session
        self._set_id = test_set.id
        self._tables = test_set.tables
        self._key = keyring.get(session, test_set.id)
        self.layout = datasets.Layout.model_validate(test_set.layout)

    @classmethod
    def of(cls, access: Access) -> "Contents":
        return cls(access.session, access.caller.runtime.keyring, access.test_set)

    def ids(self) -> datasets.RowIds:
        return datasets.unpack_ids(self.read("ids"))

    def answers(self) -> datasets.Answers:
        return datasets.unpack_answers(self.read("answers"), self.layout)

    def store_labels(self, ids: datasets.RowIds, answers: datasets.Answers) -> Fingerprints:
        fingerprints = self._write_fingerprinted("ids", [datasets.pack_ids(ids)])
        return fingerprints | self._write_fingerprinted("answers", [datasets.pack_answers(answers)])

    def former_ids(self) -> datasets.RowIds | None:
        """Return the ids that neutral ones replaced. Never serve them: they may tell labels."""
        return datasets.unpack_ids(self.read("former_ids")) if self.layout.has_neutral_ids else None

    def store_former_ids(self, ids: datasets.RowIds) -> None:
        self.write("former_ids", [datasets.pack_ids(ids)])

    def dev(self) -> tuple[datasets.RowIds, datasets.Answers]:
        answers = datasets.unpack_answers(self.read("dev/answers"), self.layout)
        return datasets.unpack_ids(self.read("dev/ids")), answers

    def store_dev(self, ids: datasets.RowIds, answers: datasets.Answers) -> None:
        self.write("dev/ids", [datasets.pack_ids(ids)])
        self.write("dev/answers", [datasets.pack_answers(answers)])

    def rows_without_labels(self) -> pl.DataFrame:
        """Return the ids, inputs and groups, which is what training data is compared with."""
        rows = self.table("inputs") if "inputs" in self._tables else self.ids().frame()
        if self.layout.group is None:
            return rows
        return pl.DataFrame(rows.to_dict() | {self.layout.group: self.answers().group_values})

    def table(self, part: str) -> pl.DataFrame:
        return datasets.unpack_frame(self.read(part))

    def predictions(self, look: Look) -> Predicted:
        return datasets.unpack_predicted(self.read(predictions_part(look)))

    def store_predictions(self, look: Look, predicted: Predicted) -> Fingerprints:
        return self._write_fingerprinted(
            predictions_part(look), list(datasets.pack_predicted(predicted))
        )

    @contextmanager
    def draft_predictions(
        self, database: Database, predicted: Predicted
    ) -> Iterator[DraftedPredictions]:
        """Store predictions without the lock. They are deleted unless `commit_draft` is called."""
        pieces = list(datasets.pack_predicted(predicted))
        with blobs.draft_blob(database, self._key, pieces) as blob_id:
            yield DraftedPredictions(blob_id, self._fingerprint(blob_id, pieces))

    def commit_draft(self, look: Look, draft: DraftedPredictions) -> Fingerprints:
        part = predictions_part(look)
        blobs.name_blob(self._session, self._key, draft.blob_id, self._name(part))
        return {part: draft.fingerprint}

    def read(self, part: str) -> memoryview:
        return blobs.read_blob(self._session, self._key, self._name(part))

    def write(self, part: str, pieces: blobs.Pieces) -> str:
        """Store a part, and return its blob's id."""
        return blobs.write_blob(self._session, self._key, self._name(part), pieces)

    def salt(self, part: str) -> bytes:
        """Return the salt of a part's fingerprint. It may leave the vault only with that part."""
        return self._salt_of(blobs.find_blob(self._session, self._key, self._name(part)))

    def _name(self, part: str) -> str:
        return f"{self._set_id}/{part}"

    def _salt_of(self, blob_id: str) -> bytes:
        return keys.fingerprint(self._key, "salt", blob_id)[: leaves.SALT_BYTES]

    def _fingerprint(self, blob_id: str, pieces: blobs.Pieces) -> str:
        return leaves.part_fingerprint(self._salt_of(blob_id), pieces)

    def _write_fingerprinted(self, part: str, pieces: list[bytes | memoryview]) -> Fingerprints:
        return {part: self._fingerprint(self.write(part, pieces), pieces)}


def stored_predictions(caller: Caller, test_set: TestSet, look: Look) -> Predicted:
    """Return a look's predictions, holding a connection only while they are read."""
    with caller.runtime.database.read() as session:
        return Contents(session, caller.runtime.keyring, test_set).predictions(look)


def predictions_part(look: Look) -> str:
    return f"predictions/{look.entrant}/{look.number}"


def input_column(inputs: pl.DataFrame, name: str | None) -> str | None:
    if name is None:
        return None
    if len(found := datasets.Table.of_rows(inputs).find(name)) != 1:
        message = f"The test inputs have no column {name!r}. Name one of theirs."
        raise refused("missing_column", message)
    return found[0]
