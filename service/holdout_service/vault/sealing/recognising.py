"""Whether a set's rows were in one that is erased, and who may learn that."""

from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout_service.store.schema import TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.erased import erasure_of
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.links import sharing_rows
from holdout_service.vault.sealing.serving import Tables
from holdout_service.vault.sealing.sketches import (
    RowHashes,
    input_hashes,
    label_hashes,
    recognises,
)


class Recogniser:
    """Compares one set's rows with sketches. They are hashed only once there is one to ask."""

    def __init__(self, key: bytes, test_set: TestSet, sealer: str, tables: Tables) -> None:
        self._key, self._test_set, self._sealer, self._tables = key, test_set, sealer, tables
        self._known: dict[str, bool] = {}

    @cached_property
    def _inputs(self) -> RowHashes | None:
        return input_hashes(self._tables)

    @cached_property
    def _labels(self) -> RowHashes:
        return label_hashes(self._tables)

    def matches(self, first: TestSet, sketches: Json) -> bool:
        """Labels and hidden inputs answer only their sealer, or sealing would test a guess."""
        is_own, key = first.sealed_by == self._sealer, self._key
        inputs, labels = sketches["inputs"], sketches["labels"]
        may_ask = inputs and (is_own or not sketches["hidden"])
        if may_ask and self._inputs and recognises(key, inputs, self._inputs):
            return True
        return bool(labels and is_own and recognises(key, labels, self._labels))

    def erased_looks(self, session: Session) -> int:
        """Return how many looks the rows had in erased sets. Asking again costs little."""
        erased = TestSet.erased_at.is_not(None)
        found = list(session.scalars(sharing_rows(self._test_set, [self._test_set]).where(erased)))
        for old_id in session.scalars(
            select(TestSet.id).where(TestSet.sketches.is_not(None))
        ).all():
            if old_id not in self._known:
                old = session.get_one(TestSet, old_id)
                self._known[old_id] = self.matches(old, old.sketches or {})
            if self._known[old_id]:
                found.append(session.get_one(TestSet, old_id))
        # A set's latest version has inherited the looks of all the others.
        latest = {lineage(session, old)[-1] for old in found}
        return sum(erasure_of(session, old).looks for old in latest)
