"""A backup: a zip of a manifest and of the tables as a SQLite database, whatever their source.

So an old backup is brought up to date by the ordinary migrations, and zip's checksums tell damage.
The chunks that were in a bucket are in those tables too.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import AwareDatetime, BaseModel, ValidationError
from sqlalchemy import URL, Connection, NullPool, Table, create_engine, delete, func, select, update

from holdout_service.store.blobs import BlobStore, copy_blobs
from holdout_service.store.bucket import Bucket
from holdout_service.store.database import StartupError
from holdout_service.store.migrate import migrate
from holdout_service.store.private_files import create_private, draft_beside, replacing
from holdout_service.store.schema import Base, Blob, BlobChunk, Upload

_MANIFEST, _TABLES = "backup.json", "vault.db"


class Manifest(BaseModel):
    vault: str
    key_id: str
    taken_at: AwareDatetime


@dataclass(frozen=True)
class Archive:
    manifest: Manifest
    tables: Connection


def write_archive(path: Path, manifest: Manifest, source: Connection, blobs: BlobStore) -> None:
    if not path.parent.is_dir():
        raise StartupError(f"There is no folder {path.parent}. Make it first.")
    if path.exists() and not _is_archive(path):
        raise StartupError(f"{path} exists and is not a backup. Choose another name.")
    with _scratch_database(path) as (copy, target):
        migrate(target, None)
        copy_tables(source, target, live=blobs)
        target.commit()
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
            with archive.open(_TABLES, "w", force_zip64=True) as member:
                shutil.copyfileobj(copy, member)


@contextmanager
def read_archive(path: Path, scratch_in: Path, key_file: Path) -> Iterator[Archive]:
    with _scratch_database(scratch_in / path.name) as (copy, tables):
        try:
            with zipfile.ZipFile(path) as archive, archive.open(_TABLES) as member:
                manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
                shutil.copyfileobj(member, copy)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError):
            raise StartupError(
                f"{path} is damaged, or is not a file that `holdout-server backup` wrote."
            ) from None
        copy.flush()
        migrate(tables, key_file)
        yield Archive(manifest, tables)


def _is_archive(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, _MANIFEST).exists()


@contextmanager
def _scratch_database(beside: Path) -> Iterator[tuple[BinaryIO, Connection]]:
    """Give an empty SQLite database, as a file and as a connection.

    Its name is removed while it is still empty, so a killed process leaves no copy of the vault.
    """
    path = draft_beside(beside)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, poolclass=NullPool, hide_parameters=True)
    try:
        with create_private(path) as file, engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=OFF")  # a journal would need the name
            if os.name == "posix":
                path.unlink()
            yield file, connection
    finally:
        path.unlink(missing_ok=True)


def copy_tables(
    source: Connection,
    target: Connection,
    *,
    live: BlobStore | None = None,
    to_bucket: Bucket | None = None,
) -> None:
    """Copy all rows into empty tables, in batches. Neither side may have the key to the scores."""
    copy_blobs(source, target, live, to_bucket)
    for table in Base.metadata.sorted_tables:
        if table in (Blob.__table__, BlobChunk.__table__):
            continue
        # A row may point at one that comes later in its own table, so such links are set last.
        links = {key.parent for key in table.foreign_keys if key.column.table is table}
        unlinked = select(*(column for column in table.columns if column not in links))
        batch = 4 if table is Upload.__table__ else 200
        found = source.execute(unlinked.execution_options(yield_per=batch))
        for rows in found.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
        for link in links:
            (key,) = table.primary_key
            for row, value in source.execute(select(key, link).where(link.is_not(None))):
                target.execute(update(table).where(key == row).values({link: value}))
        _continue_numbering(target, table)
    target.execute(delete(Upload).where(Upload.blob_id.not_in(select(Blob.id))))  # left out above


def _continue_numbering(target: Connection, table: Table) -> None:
    """Advance a PostgreSQL sequence, which does not notice rows that bring their own ids."""
    if target.dialect.name == "postgresql" and (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        target.execute(select(func.setval(sequence, func.max(column))))
