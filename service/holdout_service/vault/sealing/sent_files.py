"""What a seal or a split was sent, as tables and a collection of images or audio.

Any part of the request may be a zipped folder, Hugging Face's Parquet, or the name of an upload.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, cast

import polars as pl

from holdout.protocol.codes import Code
from holdout.protocol.content_hash import CHUNK_BYTES
from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.options import run
from holdout_service import work
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Dialect, Table, read_table
from holdout_service.datasets.files.archives import (
    METADATA,
    ParquetArchive,
    ZipArchive,
    open_archive,
)
from holdout_service.datasets.files.collection import Collection
from holdout_service.datasets.files.folders import Folder, read_folder
from holdout_service.datasets.sealing.inference import (
    infer_task,
    inferred,
    possible_tasks,
    stated_task,
)
from holdout_service.messages import Note, Refusal, refused
from holdout_service.store.seeking import ChunkedFile
from holdout_service.tables.faults import sanitise_errors
from holdout_service.tables.formats.archives import ZIP_STARTS
from holdout_service.tasks import Task
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.vault.core.uploads import SEE_UPLOADS, find_file
from holdout_service.vault.sealing.settings import SealSettings

Source = bytes | Table


@dataclass(frozen=True, repr=False)
class _Opened:
    archive: ZipArchive | ParquetArchive
    names: list[str]  # in the collection


@dataclass(repr=False)
class Sources:
    """The tables to read, the settings to read them with, and notes on where they came from."""

    settings: SealSettings
    data: list[Source] = field(default_factory=list)
    other: Source | None = None  # a seal's inputs, or a split's test part
    notes: list[Note] = field(default_factory=list)
    has_files: bool = False
    images: Collection | None = None


class Sent:
    """It lasts through the trial answers of a request, so that no file is decoded twice."""

    def __init__(self, caller: Caller, files: bytes | None = None) -> None:
        self._caller, self._files, self._limits = caller, files, caller.runtime.limits
        self._opened: dict[int, bytes | _Opened] = {}
        self.collection = Collection()

    def for_seal(self, settings: SealSettings, labels: bytes, inputs: bytes | None) -> Sources:
        sources = Sources(settings)
        read = self._labelled(labels, sources)
        if isinstance(read, Folder):
            if read.has_parts and not read.test:
                raise refused(
                    "no_test_part",
                    "The folder has parts, and no test part with labels. Send the part to seal.",
                    options=[run("split", effect="to cut a test part from them")],
                )
            sources.data = [table for table in [read.test or read.rest] if table]
            if read.test and read.rest:
                sources.notes.append(Note("test_folder_sealed", "Only the test folder was sealed."))
        else:
            sources.data = [read]
        if inputs is not None:
            sources.other = self._table_in(self._open(inputs, settings))
        return self._with_files(sources)

    def for_split(
        self, settings: SealSettings, data: Sequence[bytes], test: bytes | None
    ) -> Sources:
        sources, tests = Sources(settings), list[Source]()
        for read in (self._labelled(part, sources) for part in data):
            sources.data += filter(None, [read.rest]) if isinstance(read, Folder) else [read]
            tests += filter(None, [read.test]) if isinstance(read, Folder) else []
        if test is not None:
            read = self._labelled(test, sources)
            tests += filter(None, [read.rest, read.test]) if isinstance(read, Folder) else [read]
        if len(tests) > 1:
            message = "Several test parts came, as folders called test or as test data. Send one."
            raise refused("several_tables", message)
        if sources.data:
            sources.other = tests[0] if tests else None
        else:
            sources.data = tests
        return self._with_files(sources)

    def table(self, part: bytes) -> bytes:
        """Return a part of a request that can have no images or audio."""
        if self._files is not None:
            raise refused("no_files", "This task takes no images or audio. Send its tables alone.")
        return self._whole(part)

    def examples(self, settings: SealSettings, part: bytes) -> Table:
        opened = self._open(part, settings)
        found, names = self._table_in(opened), [] if isinstance(opened, bytes) else opened.names
        if isinstance(found, bytes):
            return read_table(found, self._limits, Dialect(encoding=settings.encoding))
        return found or Table.of_rows(pl.DataFrame({FILE_COLUMN: names}))

    @staticmethod
    @sanitise_errors
    def _table_in(opened: bytes | _Opened) -> Source | None:
        """Return the table of a part that holds no labels, or None if it is a mere folder."""
        if isinstance(opened, bytes):
            return opened
        if isinstance(opened.archive, ParquetArchive):
            return opened.archive.table(opened.names)
        name = opened.archive.lone_table()
        return opened.archive.read_named(name) if name else None

    def _labelled(self, part: bytes, sources: Sources) -> Source | Folder:
        settings = sources.settings
        options = settings.label_options()
        task = stated_task(options)
        if task is None and (task := self._task_of_folder(part, options)):
            sources.settings = settings.model_copy(update={"task": task.name})
            sources.notes.append(inferred(task))
        if task and task.binary_readers and not self._is_parquet(part):  # Its files are its labels.
            is_mixed = task.has_inputs_among_labels and self._files is None
            return self._labels_among_files(part, settings) if is_mixed else self._whole(part)
        targets = (options.targets or task.file_targets) if task and task.file_targets else ()
        if isinstance(opened := self._open(part, settings, targets), bytes):
            return opened
        if isinstance(opened.archive, ParquetArchive):
            return opened.archive.table(opened.names)
        folder = sanitise_errors(read_folder)(opened.archive, opened.names, options, self._limits)
        sources.notes += folder.notes
        if folder.classes and not task:  # Names such as 7 or "hot dog" are classes all the same.
            labels = Table.of_rows(pl.DataFrame({"label": folder.classes}))
            classed = replace(options, classes=options.classes or folder.classes)
            task = infer_task(labels.frame, classed, labels.findings())
            sources.settings = settings.model_copy(update={"task": task.name})
        return folder

    @sanitise_errors
    def _task_of_folder(self, part: bytes, options: LabelOptions) -> Task | None:
        if options.targets or not (file := self._file(part)).read(4).startswith(ZIP_STARTS):
            return None
        archive = ZipArchive(file, self._limits)
        if not METADATA.isdisjoint(name.rpartition("/")[2] for name in archive.others):
            return None
        tasks = possible_tasks(options)
        return next(
            (t for t in tasks if t.recognises_folder(archive.others, archive.read_named)), None
        )

    @sanitise_errors
    def _labels_among_files(self, part: bytes, settings: SealSettings) -> bytes:
        """Take a folder's images as the set's files, and return it with those left empty."""
        if isinstance(opened := self._open(part, settings), bytes):
            return opened
        archive, file = cast(ZipArchive, opened.archive), io.BytesIO()
        with zipfile.ZipFile(file, "w") as rest:
            for name in archive.names:
                rest.writestr(name, b"")
            for name in archive.others:
                rest.writestr(name, archive.read_named(name))
                self._limits.require("max_upload_bytes", file.tell(), "bytes of labels")
                work.reserve(("labels", id(part)), 2 * file.tell(), work.Phase.THROUGHOUT)
        return file.getvalue()

    def _with_files(self, sources: Sources) -> Sources:
        if self._files is not None and isinstance(self._open(self._files, sources.settings), bytes):
            raise refused(
                "no_files",
                "The files are no folder or zip file with images or audio in it.",
            )
        images = self.collection if self.collection.names else None
        return replace(sources, has_files=images is not None, images=images)

    @sanitise_errors
    def _open(
        self, part: bytes, settings: SealSettings, targets: Iterable[str] = ()
    ) -> bytes | _Opened:
        if id(part) not in self._opened:
            archive = open_archive(self._file(part), self._limits, settings.drop, list(targets))
            opened = archive and _Opened(archive, self.collection.add(archive))
            self._opened[id(part)] = opened or self._whole(part)
        return self._opened[id(part)]

    def _file(self, part: bytes) -> IO[bytes]:
        return self._upload(part) or io.BytesIO(part)

    def _upload(self, part: bytes) -> IO[bytes] | None:
        """Return the caller's upload, if the part is the name of one."""
        if not (named := re.fullmatch(rb"upload:([0-9a-f]{64})", part)):
            return None
        runtime = self._caller.runtime
        with runtime.database.read() as session:
            file = find_file(session, runtime, self._caller.name, named[1].decode())
        if not (file and file.is_complete):
            message = "You have no finished upload with that hash."
            raise Refusal(Code.NOT_FOUND, message, options=[SEE_UPLOADS])
        self._caller.sent_uploads.add(file.hash)
        work.reserve("chunks", 4 * CHUNK_BYTES)

        def fetch(index: int) -> bytes:
            return next(file.read(runtime, index * CHUNK_BYTES))

        return cast(IO[bytes], ChunkedFile(fetch, CHUNK_BYTES, file.size))

    def _is_parquet(self, part: bytes) -> bool:
        return self._file(part).read(4) == b"PAR1"

    def _whole(self, part: bytes) -> bytes:
        if (file := self._upload(part)) is None:
            return part
        size = file.seek(0, io.SEEK_END)
        self._limits.require("max_upload_bytes", size, "bytes in a table")
        work.reserve(("upload", part), 2 * size, work.Phase.THROUGHOUT)
        file.seek(0)
        return file.read()
