"""A test set's encrypted contents. Labels are opened here and nowhere else."""

import polars as pl
from sqlalchemy.orm import Session

from holdout_service import frames
from holdout_service.metrics import Predicted
from holdout_service.store import blobs, keys
from holdout_service.store.schema import Look, TestSet
from holdout_service.vault.access import Access


class Contents:
    def __init__(self, session: Session, keyring: keys.Keyring, test_set: TestSet) -> None:
        self._session = session
        self._set_id = test_set.id
        self._key = keyring.get(session, test_set.id)
        self.layout = frames.Layout.model_validate(test_set.layout)

    @classmethod
    def of(cls, access: Access) -> "Contents":
        return cls(access.session, access.caller.runtime.keyring, access.test_set)

    def ids(self) -> frames.RowIds:
        return frames.unpack_ids(self.read("ids"))

    def answers(self) -> frames.Answers:
        return frames.unpack_answers(self.read("answers"), self.layout)

    def table(self, part: str) -> pl.DataFrame:
        return frames.unpack_frame(self.read(part))

    def predictions(self, look: Look) -> Predicted:
        return frames.unpack_predicted(self.read(_predictions_part(look)))

    def keep_predictions(self, look: Look, predicted: Predicted) -> None:
        self.write(_predictions_part(look), frames.pack_predicted(predicted))

    def read(self, part: str) -> bytes:
        return blobs.read_blob(self._session, self._key, f"{self._set_id}/{part}")

    def write(self, part: str, pieces: blobs.Pieces) -> None:
        blobs.write_blob(self._session, self._key, f"{self._set_id}/{part}", pieces)


def _predictions_part(look: Look) -> str:
    return f"predictions/{look.entrant}/{look.number}"
