"""Erasing a set with all its versions. One transaction decides it, and purging follows."""

from collections.abc import Sequence

from pydantic import BaseModel, Field
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.evidence.erasure import freed_name
from holdout.protocol.options import Option
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.store.purging import purge_erased
from holdout_service.store.schema import Job, Spec, TestSet, Token
from holdout_service.vault.core.access import Access, Locked, admit_locked, peek, read, write
from holdout_service.vault.core.erased import Erasure, erasure_of
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import has_role, roles_of
from holdout_service.vault.core.uploads import discard_file
from holdout_service.vault.erasing.bodies import erase_bodies, looks_spent
from holdout_service.vault.erasing.inventory import destroy
from holdout_service.vault.erasing.traces import Traces, leave_traces, traces_of
from holdout_service.vault.erasing.uploads import SetUploads, uploads_of


class EraseRequest(Request):
    reason: Text = Field(description="It stays in the log for ever, so name no person in it.")
    confirm: str = Field(max_length=200, description="The set's name, once more.")
    id: ShortText | None = Field(
        default=None, description="The review's. Then a repeat never hits a later set of that name."
    )


class Version(BaseModel):
    name: str
    rows: int
    specs: int
    looks: int
    jobs: int


class Review(BaseModel):
    id: str
    name: str
    versions: list[Version] = Field(description="It, and all that amending links it to.")
    uploads: int = Field(description="Bundles, and files that it was made of, which go with it.")
    shared_uploads: int = Field(description="Those that stay, since another set rests on them.")
    frees_name: bool = Field(description="Whether it was never scored.")
    erased: Erasure | None


class Erased(Review):
    """`name` is the one under which its log is kept. The rest is as it stood before."""

    purged: bool = Field(description="Whether the database's files and the bucket are rid of it.")
    replayed: bool


def review(caller: Caller, name: str) -> Review:
    with read(caller, name, Action.PREVIEW_ERASURE) as access:
        versions = _versions_in_custody(access)
        return _review(access, versions, uploads_of(access.session, caller.runtime, versions))


def erase(caller: Caller, name: str, request: EraseRequest) -> Erased:
    runtime = caller.runtime
    if request.id:
        _find_reviewed(caller, name, request.id)

    traces = _traces(caller, name) if request.confirm == name else Traces()

    # 1. Under the locks of the vault and of every version, destroy the keys and delete the rest.
    with write(caller, name, Action.ERASE, after=VAULT_LOG) as access:
        test_set, versions = access.test_set, _versions_in_custody(access)
        if request.confirm != name:
            raise Refusal(
                Code.INVALID_REQUEST,
                f"Erasing cannot be undone. Confirm it with the set's name, {name}.",
                options=[Option("confirm", name)],
                cause="unconfirmed",
            )
        locked = [
            admit_locked(access.tx.also(lock_log(access.session, version.id)), version)
            for version in versions
        ]
        uploads = uploads_of(access.session, runtime, versions)
        before = _review(access, versions, uploads)
        if before.erased:
            access.log(outcome=Outcome.REPLAYED)
        else:
            leave_traces(access, versions, traces, before.versions[-1].looks)
            for version in locked:
                _erase_version(version, request.reason, frees_name=before.frees_name)
            for upload in uploads.own:
                discard_file(access.session, upload)
            _log_in_vault(access, before, uploads)

    # 2. A crash from here on leaves only bytes that nothing reads, and the next start purges them.
    purge_erased(runtime.database, runtime.blobs)
    with runtime.database.read() as session:
        after = session.get_one(TestSet, test_set.id)
        now = {"name": after.name, "erased": erasure_of(session, after)}
    is_repeat = before.erased is not None
    return Erased(**(dict(before) | now), purged=bool(after.purged_at), replayed=is_repeat)


def _traces(caller: Caller, name: str) -> Traces:
    if caller.log_id != VAULT_LOG:  # The reviewed set, whose name may be another's by now.
        with caller.runtime.database.read() as session:
            if session.get_one(TestSet, caller.log_id).erased_at:
                return Traces()
    with peek(caller, name, Action.ERASE) as access:
        versions = _versions_in_custody(access)
        return Traces() if access.test_set.erased_at else traces_of(access, versions)


def _find_reviewed(caller: Caller, name: str, set_id: str) -> None:
    """Send the request to the set that was reviewed, which may have given up its name since."""
    own = select(TestSet.id).where(TestSet.id == set_id, has_role(caller.name))
    with caller.runtime.database.read() as session:
        if not session.scalar(own.where(TestSet.name.in_([name, freed_name(name, set_id)]))):
            message = f"You have no test set called {name} with that id. Review it again."
            raise Refusal(Code.NOT_FOUND, message)
    caller.log_id = set_id


def _versions_in_custody(access: Access) -> list[TestSet]:
    access.caller.require_whole_vault()
    versions = lineage(access.session, access.test_set)
    for version in versions:
        if Role.CUSTODIAN not in roles_of(access.session, version, access.caller.name).roles:
            raise Refusal(
                Code.NOT_ALLOWED,
                f"{access.test_set.name} shares its rows with a version of which you are no "
                "custodian. Ask an admin to hand the set over to you, which covers every version.",
                cause="other_version",
            )
    return versions


def _review(access: Access, versions: Sequence[TestSet], uploads: SetUploads) -> Review:
    session, test_set = access.session, access.test_set
    counts = [_counts(session, version) for version in versions]
    # How a job ends tells of the test rows too.
    tried = select(Job.id).where(Job.test_set_id.in_([version.id for version in versions]))
    is_used = any(version.looks for version in counts) or bool(
        session.scalar(tried.where(Job.saw_test_rows))
    )
    return Review(
        id=test_set.id,
        name=test_set.name,
        versions=counts,
        uploads=len(uploads.own),
        shared_uploads=len(uploads.shared),
        frees_name="~" in test_set.name if test_set.erased_at else not is_used,
        erased=erasure_of(session, test_set) if test_set.erased_at else None,
    )


def _counts(session: Session, version: TestSet) -> Version:
    specs, jobs = (
        session.scalars(select(func.count()).where(table.test_set_id == version.id)).one()
        for table in (Spec, Job)
    )
    rows, looks = version.layout["rows"], looks_spent(session, version.id)
    return Version(name=version.name, rows=rows, specs=specs, looks=looks, jobs=jobs)


def _erase_version(access: Locked, reason: str, *, frees_name: bool) -> None:
    session, test_set = access.session, access.test_set
    restated = erase_bodies(access)
    destroy(session, test_set, access.now)
    access.tx.head.is_erased = True
    if frees_name:
        name, test_set.name = test_set.name, freed_name(test_set.name, test_set.id)
        # A token that is limited to this set must not open the next one of its name.
        session.execute(update(Token).where(Token.test_set == name).values(test_set=test_set.name))
    access.log({"reason": reason, "looks": looks_spent(session, test_set.id), **vars(restated)})


def _log_in_vault(access: Locked, before: Review, uploads: SetUploads) -> None:
    with access.tx.also(lock_log(access.session, VAULT_LOG)).batch() as batch:
        for version in before.versions:
            batch.log({"test_set": version.name})
        for upload in uploads.own:
            batch.log({"upload": upload.blob_id, "user": upload.user}, action=Action.DELETE_UPLOAD)
