"""What outlasts an erased set, so that its rows do not pass for fresh ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import takewhile

from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.audit.appending import Event, append, lock_log
from holdout_service.datasets import Labels
from holdout_service.messages import FileRefused, Refusal
from holdout_service.store.schema import Opens, TestSet
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.erased import worn_note
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.links import Kind, sharing_rows
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.recognising import Recogniser
from holdout_service.vault.sealing.sketches import input_hashes, label_hashes, sketch_of

_MOST_SETS = 10
_UNREADABLE = (Code.DAMAGED, Code.UNAVAILABLE, Code.TOO_LARGE)


@dataclass(frozen=True, repr=False)
class Traces:
    sketches: Json | None = None
    resealed: Sequence[str] = ()  # the ids of the sealer's later sets that have most of the rows


def traces_of(access: Access, versions: Sequence[TestSet]) -> Traces:
    """Hold no lock. Rows that cannot be read must not keep a set from being erased."""
    try:
        sketches = _sketches(access, versions)
    except Refusal as refusal:
        if refusal.code not in _UNREADABLE:
            raise
        return Traces()
    return Traces(sketches, list(_resealed(access, versions, sketches)) if sketches else ())


def _sketches(access: Access, versions: Sequence[TestSet]) -> Json | None:
    first, inputs, labels = versions[0], [], []
    # Labels that another user corrected are not the first sealer's to ask about.
    own = list(takewhile(lambda version: version.sealed_by == first.sealed_by, versions))
    for version in versions:
        stored = Stored.of(replace(access, test_set=version))
        if hashes := input_hashes(stored):
            inputs.append(hashes)
        if version in own and (others := _other_labels(stored)) is not None:
            labels.append(label_hashes(stored, others))
    key = access.caller.runtime.fingerprint_key
    sketches = {
        name: sketch_of(key, hashes) if hashes else None
        for name, hashes in (("inputs", inputs), ("labels", labels))
    }
    is_hidden = any(version.hidden_inputs for version in versions)
    return {**sketches, "hidden": is_hidden} if any(sketches.values()) else None


def _other_labels(stored: Stored) -> list[Labels] | None:
    """Return those that another cut of the table may test on. None if the file's ids are lost."""
    layout, parts = (
        stored.labels.layout,
        [part for part in ("train", "dev") if part in stored.parts],
    )
    if parts and (layout.has_neutral_ids or not layout.id_columns):
        return None
    with suppress(FileRefused):  # Not every task's training table reads as labels.
        return [stored.part(part, layout).labels for part in parts]
    return []


def _resealed(access: Access, versions: Sequence[TestSet], sketches: Json) -> Iterator[str]:
    """A careful custodian seals the rows that may stay before erasing the old set."""
    first, key = versions[0], access.caller.runtime.fingerprint_key
    later = select(TestSet).where(
        TestSet.sealed_by.in_([first.sealed_by, access.caller.name]),
        TestSet.sealed_at >= first.sealed_at,
        TestSet.id != first.id,
        TestSet.amends_id.is_(None),
        TestSet.erased_at.is_(None),
    )
    latest = later.order_by(TestSet.sealed_at.desc()).limit(_MOST_SETS)
    for other in access.session.scalars(latest).all():
        with suppress(Refusal):
            stored = Stored.of(replace(access, test_set=other))
            if Recogniser(key, other, other.sealed_by, stored).matches(first, sketches):
                yield other.id


def leave_traces(access: Locked, versions: Sequence[TestSet], traces: Traces, looks: int) -> None:
    """Tell the sets that have the same rows, and put the sketches in the fingerprints' place."""
    session, first = access.session, versions[0]
    same = session.scalars(sharing_rows(versions[-1], versions).where(TestSet.erased_at.is_(None)))
    found = [*same, *(session.get_one(TestSet, other) for other in traces.resealed)]
    others = {version for other in found for version in lineage(session, other)} - {*versions}
    for other in others if looks else ():
        head = lock_log(session, other.id)
        session.refresh(other)
        if other.erased_at:
            continue
        # Anyone who has a set's inputs can seal them, and must not get to mark its scores.
        if lineage(session, other)[0].sealed_by in (first.sealed_by, access.caller.name):
            other.erased_looks += looks
        else:
            other.warnings = [*other.warnings, asdict(worn_note(looks))]
        body = {"kind": Kind.SAME_ROWS, "test_set": first.id, "erased_looks": looks}
        append(
            session, head, access.now, [Event(Action.LINK, body=body, opens=Opens.IN_CONFIDENCE)]
        )

    # With all other rows in hand, a hash of the whole table would confirm the missing one.
    if traces.sketches or not looks:
        for version in versions:
            version.labels_fingerprint, version.inputs_fingerprint = b"", None
        first.sketches = traces.sketches if looks else None
