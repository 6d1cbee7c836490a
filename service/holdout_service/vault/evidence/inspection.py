"""The operator's check of a database: every log's tree and rules, and every stored part."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.codes import Code
from holdout.protocol.content_hash import chunk_hash
from holdout.protocol.evidence.bodies import Body
from holdout.protocol.evidence.entries import is_private_scoring, is_scoring, open_entry
from holdout.protocol.evidence.erasure import Remains, is_erasure
from holdout.protocol.evidence.reading import Record
from holdout.protocol.evidence.replay import replay
from holdout.protocol.evidence.rules import SetState
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.jobs import JobState
from holdout.protocol.leaves import Leaf, part_fingerprint, timestamp
from holdout.protocol.merkle import Frontier
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.store.cipher import Cipher
from holdout_service.store.schema import (
    Blob,
    Entry,
    Job,
    LogHead,
    Spec,
    Submission,
    TestSet,
    Upload,
    WrappedKey,
)
from holdout_service.store.schema.jobs import Secret
from holdout_service.vault.core import files
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.jobs import UNDER_WAY
from holdout_service.vault.core.uploads import WITH_HASHES, open_files
from holdout_service.vault.evidence.records import ENTRY_ROWS, EntryRow, record_of

_PAGE_ENTRIES = 1000


@dataclass
class Inspection:
    logs: int = 0
    entries: int = 0
    parts: int = 0
    faults: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # logs that a later version has written to


@dataclass
class _Logged:
    """What a set's log says that its other tables must hold."""

    fingerprints: dict[str, str] = field(default_factory=dict)
    # By entry: its entrant, spec, look, how it ran, scores and private scores.
    submissions: dict[int, list[object]] = field(default_factory=dict)

    def note(self, leaf: Leaf, body: Body) -> None:
        self.fingerprints |= body.get("fingerprints", {})
        if is_scoring(leaf):
            result = [leaf.entrant, leaf.spec, leaf.look, body.get("ran"), body["scores"], None]
            self.submissions[leaf.number] = result
        elif is_private_scoring(leaf):
            self.submissions[leaf.number - 1][-1] = body["private_scores"]


def inspect_vault(runtime: Runtime) -> Inspection:
    """It only reads, so it can run beside a server. No fault quotes a label or a score."""
    found = Inspection()
    with runtime.database.read() as session:
        heads = session.scalars(select(LogHead).order_by(LogHead.id)).all()
        test_sets = {row.id: row for row in session.scalars(select(TestSet))}
    for head in heads:
        test_set, logged = test_sets.get(head.id), _Logged()
        name = test_set.name if test_set else f"The log {head.id!r}"
        found.logs += 1
        found.entries += head.size
        try:
            _check_log(runtime, head, logged)
            if test_set is None and head.id != VAULT_LOG:
                raise Fault(Check.COMPLETE, "its test set is gone.")
            if not head.is_erased:
                with runtime.database.read() as session:
                    _check_submissions(session, head, logged)
        except Fault as fault:
            found.faults.append(f"{name}: {fault}")
        except UpgradeNeeded as reason:
            found.unchecked.append(f"{name}: {reason}")
        except Refusal:
            found.faults.append(f"{name}: an encrypted score is damaged.")
        if test_set and head.is_erased:
            found.faults += [f"{name}: {fault}" for fault in _erasure_faults(runtime, test_set)]
        elif test_set:
            for part, is_sound in _parts(runtime, test_set, logged):
                found.parts += 1
                if not is_sound:
                    found.faults.append(f"{name}: the stored part {part!r} is damaged or missing.")
            found.faults += [f"{name}: {fault}" for fault in _job_faults(runtime, test_set)]
    with runtime.database.read() as session:
        uploads = session.execute(select(Upload.blob_id, Upload.user)).all()
    for blob_id, user in uploads:
        found.parts += 1
        if not _is_sound(runtime, blob_id):
            found.faults.append(f"{user}: the upload {blob_id} is damaged or missing.")
    return found


def _check_log(runtime: Runtime, head: LogHead, logged: _Logged) -> None:
    tree, state, remains, erasure = Frontier(), SetState(is_whole=True), Remains(), None
    rows = ENTRY_ROWS.add_columns(Entry.subtrees, Entry.time, Entry.actor)
    for start in range(0, head.size, _PAGE_ENTRIES):
        page = Entry.index.between(start, min(start + _PAGE_ENTRIES, head.size) - 1)
        with runtime.database.read() as session:
            for row in session.execute(rows.where(Entry.log_id == head.id, page)).all():
                record: Record = dict(record_of(session, row, lambda _: True))
                leaf, body = _check_entry(record, row, tree)
                if head.id != VAULT_LOG:
                    replay(state, leaf, body, record.get("pipeline"))
                    if not head.is_erased:
                        logged.note(leaf, body or {})
                if "remains" in record:
                    remains.add(leaf.number, record["remains"])
                erasure = body if head.id != VAULT_LOG and is_erasure(leaf) else erasure
    if tree.size < head.size:
        raise Fault(Check.INDEX, "it is missing.", tree.size)
    if b"".join(tree.subtrees) != head.frontier:
        raise Fault(Check.ROOT, "the log's head does not match its entries.")
    remains.check(erasure)
    if head.is_erased != (erasure is not None):
        raise Fault(Check.STATE, "the log and its head differ on whether the set was erased.")


def _erasure_faults(runtime: Runtime, test_set: TestSet) -> Iterator[str]:
    key = select(WrappedKey.name).where(WrappedKey.name == test_set.id)
    parts = select(Blob.id).where(Blob.name.startswith(f"{test_set.id}/"))
    with runtime.database.read() as session:
        if session.scalar(key) or session.scalar(parts):
            yield "it was erased, but its key or one of its parts is stored."
    if not test_set.purged_at:
        yield "it was erased, but its bytes are not purged from the database's files or the bucket."


def _check_entry(record: Record, row: EntryRow, tree: Frontier) -> tuple[Leaf, Body | None]:
    if row.number != tree.size:
        raise Fault(Check.INDEX, "it is missing.", tree.size)
    if b"".join(tree.append(row.leaf.encode())) != row.subtrees:
        raise Fault(Check.ROOT, "the leaf does not match its stored hashes.", row.number)
    leaf, body = open_entry(record, row.number)
    copies = (row.action, row.outcome, row.actor, row.entrant, row.spec, row.look)
    if Leaf(row.number, timestamp(row.time), *copies, leaf.commitment, leaf.version) != leaf:
        raise Fault(Check.FORM, "the columns that filters read differ from the leaf.", row.number)
    return leaf, body


def _check_submissions(session: Session, head: LogHead, logged: _Logged) -> None:
    query = select(Submission).join(Spec).where(Spec.test_set_id == head.id)
    for kept in session.scalars(query.where(Submission.entry < head.size)):
        spec, look = kept.spec, kept.look
        stored = [spec.entrant, spec.hash, look.number, kept.ran, look.scores, look.private_scores]
        if logged.submissions.pop(kept.entry, None) != stored:
            raise Fault(Check.COMMITMENT, "the stored result is not the logged one.", kept.entry)
    for entry in logged.submissions:
        raise Fault(Check.ONCE, "the submission is gone, so its spec can be scored again.", entry)


def _parts(runtime: Runtime, test_set: TestSet, logged: _Logged) -> Iterator[tuple[str, bool]]:
    prefix = f"{test_set.id}/"
    with runtime.database.read() as session:
        blobs = session.scalars(select(Blob.name).where(Blob.name.startswith(prefix)))
        stored = {blob.removeprefix(prefix) for blob in blobs if blob}
    tables = {"inputs", "train", "dev", "folds", "examples"}.intersection(test_set.tables)
    tables |= set(files.PARTS if files.has_files(test_set) else ())
    for part in sorted(stored | tables | logged.fingerprints.keys()):
        try:
            with runtime.database.read() as session:
                contents = Contents(session, runtime, test_set)
                # A set's files may be larger than the memory.
                pieces = contents.files().chunks() if part == files.FILES else [contents.read(part)]
                salt = contents.salt(part)
            fingerprint = part_fingerprint(salt, pieces)
        except Refusal as refusal:
            _require_damage(refusal)
            yield part, False
        else:
            yield part, logged.fingerprints.get(part, fingerprint) == fingerprint


def _job_faults(runtime: Runtime, test_set: TestSet) -> Iterator[str]:
    of_set = select(Job.id).where(Job.test_set_id == test_set.id)
    needs_bundle = UNDER_WAY | ((Job.state == JobState.SCORED) & ~Job.on_dev)
    with runtime.database.read() as session:
        job_ids = session.scalars(of_set).all()
        bare = set(session.scalars(of_set.where(needs_bundle, Job.upload_id.is_(None))))
    for job_id in job_ids:
        with runtime.database.read() as session:
            job = session.get_one(Job, job_id)
            try:
                cipher = Cipher(runtime.keyring.get(session, test_set.id))
                for column in get_args(Secret):
                    job.decrypted(cipher, column)
            except Refusal:
                yield f"the logs of the job {job.name} are damaged."
        if job_id in bare:
            yield f"the bundle of the job {job.name} is missing."


def _is_sound(runtime: Runtime, blob_id: str) -> bool:
    try:
        with runtime.database.read() as session:
            files = open_files(session, runtime, WITH_HASHES.where(Upload.blob_id == blob_id))
        for file in files:  # None, if its owner has deleted it meanwhile.
            is_finished = file.row.expires_at is None
            expected = file.chunk_hashes()[: None if is_finished else file.blob.chunks]
            if list(map(chunk_hash, file.read(runtime))) != expected:
                return False
    except Refusal as refusal:
        if refusal.code is Code.NOT_FOUND:
            return True
        _require_damage(refusal)
        return False
    return True


def _require_damage(refusal: Refusal) -> None:
    """A bucket that is out of reach says nothing about what it holds."""
    if refusal.code is not Code.DAMAGED:
        raise refusal
