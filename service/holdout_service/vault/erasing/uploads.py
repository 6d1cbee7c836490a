"""The uploads that go with a set: its bundles, and the files that it was made of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from holdout.protocol.evidence.entries import bundle_in
from holdout.protocol.jobs import BUNDLE
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Job, Spec, TestSet, Upload
from holdout_service.vault.core.uploads import FILES, StoredFile, find_file, open_files, source_mark


@dataclass(frozen=True)
class SetUploads:
    own: list[Upload]
    shared: list[Upload]  # bundles on which another set's spec or job rests


def uploads_of(session: Session, runtime: Runtime, versions: Sequence[TestSet]) -> SetUploads:
    ids = [version.id for version in versions]
    bundles = (find_file(session, runtime, *named) for named in _named_bundles(session, ids))
    files = {file.blob.id: file for file in bundles if file}
    # A rerun's job holds a bundle that somebody else sent.
    held = FILES.where(Upload.blob_id.in_(select(Job.upload_id).where(Job.test_set_id.in_(ids))))
    files |= {file.blob.id: file for file in open_files(session, runtime, held)}
    files |= {file.blob.id: file for file in _sources(session, runtime, versions)}
    found = SetUploads([], [])
    for file in files.values():
        (found.shared if _is_used_elsewhere(session, file, ids) else found.own).append(file.row)
    return found


def _named_bundles(session: Session, ids: list[str]) -> set[tuple[str, str]]:
    """Return each bundle's digest, after the user who named it: nobody else's upload is meant."""
    jobs = select(Job.queued_by, Job.bundle).where(Job.test_set_id.in_(ids))
    named = {(user, bundle["digest"]) for user, bundle in session.execute(jobs)}
    specs = select(Spec.frozen_by, Spec.id).where(
        Spec.test_set_id.in_(ids), Spec.pipeline.contains(f'"{BUNDLE}":')
    )
    for user, spec_id in session.execute(specs).all():  # One at a time, since each may be large.
        pipeline = session.scalar(select(Spec.pipeline).where(Spec.id == spec_id))
        if pipeline and (bundle := bundle_in(pipeline)):
            named.add((user, bundle.digest))
    return named


def _sources(
    session: Session, runtime: Runtime, versions: Sequence[TestSet]
) -> Iterator[StoredFile]:
    for version in versions:
        if sources := version.source_uploads:
            sealer = version.sealed_by
            for file in open_files(session, runtime, FILES.where(Upload.user == sealer)):
                if source_mark(runtime, sealer, file.hash) in sources["marks"]:
                    yield file


def _is_used_elsewhere(session: Session, file: StoredFile, ids: list[str]) -> bool:
    by_job = exists().where(Job.upload_id == file.blob.id, Job.test_set_id.not_in(ids))
    by_spec = exists().where(
        Spec.frozen_by == file.row.user,
        Spec.test_set_id.not_in(ids),
        Spec.pipeline.contains(f'"digest":"{file.hash}"'),
    )
    return bool(session.scalar(select(by_job | by_spec)))
