"""A folder of images or audio as tables: by its folders of classes, or by its metadata."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.datasets.files.archives import METADATA, ZipArchive
from holdout_service.datasets.files.collection import end_of
from holdout_service.datasets.files.naming import FileNames
from holdout_service.datasets.sealing.labels_file import read_labelled_table
from holdout_service.limits import Limits
from holdout_service.messages import Note, about_file, refused
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import quoted
from holdout_service.tables.formats.shards import join_tables
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.layout import LabelOptions

LABEL = "label"

_TEST = {"test", "testing"}
_PARTS = {*_TEST, "train", "training", "val", "valid", "validation", "dev", "eval", "pred"}
# Folders that say what their files are, and not of which class.
_KINDS = names.folded(
    "images imgs img photos audio clips wav wavs files data masks annotations JPEGImages"
)


@dataclass(frozen=True, repr=False)
class Folder:
    """Each table names its files in `FILE_COLUMN`. `test` is what lay in a folder of that name."""

    rest: Table | None
    test: Table | None
    has_parts: bool
    classes: tuple[str, ...] | None  # where the labels are the names of folders
    notes: list[Note]


def read_folder(
    archive: ZipArchive, full_names: Sequence[str], options: LabelOptions, limits: Limits
) -> Folder:
    """`full_names` are the archive's names among all the files of a request."""
    tops = {name.partition("/")[0] for name in archive.names if "/" in name}
    has_parts = bool(tops) and all(_words(top) & _PARTS for top in tops)
    parts = [name.partition("/")[0] if has_parts and "/" in name else "" for name in archive.names]
    files = pl.DataFrame(
        {
            FILE_COLUMN: full_names,
            "part": parts,
            "is_test": [bool(_words(part) & _TEST) for part in parts],
            LABEL: pl.Series(
                [_class_of(name, has_parts) for name in archive.names], dtype=pl.String
            ),
        }
    )
    if set(map(names.fold, files[LABEL].drop_nulls().unique())) <= _KINDS:
        files = files.with_columns(pl.lit(None, pl.String).alias(LABEL))
    metadata = [name for name in archive.others if posixpath.basename(name).lower() in METADATA]
    if not (metadata or files[LABEL].count()) and (lone := archive.lone_table()):
        table = read_labelled_table(archive.read_named(lone), options, limits)
        return Folder(table, None, has_parts=False, classes=None, notes=[])
    notes = []
    if others := [name for name in archive.others if name not in metadata]:
        # Not by their names, which tell classes, and would stay with the set.
        kinds = sorted({posixpath.splitext(name)[1].lower() for name in others})
        message = f"Left out {counted(len(others), 'file')} of other kinds: {quoted(kinds)}."
        notes.append(Note("files_ignored", message))

    if metadata:
        read = _Metadata(archive, files, options, limits)
        tables = [each for name in metadata for each in read.tables(name)]
        from_folders = read.has_folder_labels
    else:
        tables, from_folders = _by_class(files, options), True
    by_part = defaultdict(list)
    for is_test, table in tables:
        by_part[is_test].append(table)
    rest, test = (
        join_tables(by_part[is_test]) if by_part[is_test] else None for is_test in (False, True)
    )
    classes = tuple(files[LABEL].drop_nulls().unique().sort()) if from_folders else None
    return Folder(rest, test, has_parts, classes, notes)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", name.lower()))


def _class_of(name: str, has_parts: bool) -> str | None:
    """Return the first folder beneath the part's, as torchvision's ImageFolder does."""
    folders = name.split("/")[:-1]
    if has_parts and folders:
        top = folders.pop(0)
        while folders and (folders[0] == top or names.fold(folders[0]) in _KINDS):
            del folders[0]
    return folders[0].strip() if folders else None


def _by_class(files: pl.DataFrame, options: LabelOptions) -> list[tuple[bool, Table]]:
    if not files[LABEL].count():
        raise refused(
            "no_classes",
            "The folder has no folder for each class, and no metadata.csv. Send a table that names "
            "each file and gives its label.",
            options=[
                Option("files", None, "with this folder, beside that table"),
                *(
                    Option("task", task.name, "if the files are masks")
                    for task in TASKS.values()
                    if task.value_type is ValueType.MASK
                ),
            ],
        )
    # A part with no class at all is one whose labels are withheld, as a competition publishes it.
    files = files.filter(pl.col(LABEL).count().over("part") > 0)
    loose = files.filter(pl.col(LABEL).is_null())[FILE_COLUMN]
    if len(loose) and not options.drop_unlabelled:
        raise refused(
            "unlabelled",
            f"No folder of a class holds {quoted(map(end_of, loose))}. Move each file into one.",
            options=[Option("drop_unlabelled", True, "to leave such files out")],
        )
    return [
        (is_test, Table.of_rows(rows.select(FILE_COLUMN, LABEL)))
        for is_test in (False, True)
        if (rows := files.filter(pl.col("is_test") == is_test)).height
    ]


class _Metadata:
    """Reads the tables that lie beside a folder's files, as Hugging Face's loaders do."""

    def __init__(
        self, archive: ZipArchive, files: pl.DataFrame, options: LabelOptions, limits: Limits
    ) -> None:
        self._archive, self._files, self._options, self._limits = archive, files, options, limits
        self._names = FileNames(archive.names)
        self.has_folder_labels = False

    def tables(self, name: str) -> list[tuple[bool, Table]]:
        """Return the file's rows by whether they are test rows, with their files' full names."""
        with about_file(name):
            table = read_labelled_table(self._archive.read_named(name), self._options, self._limits)
            column = table.column(FILE_COLUMN)
            files = self._files[self._places(table, column, posixpath.dirname(name))]
        added = [files[FILE_COLUMN].alias(column)]
        targets = [found for target in self._options.targets for found in table.find(target)]
        if not (targets or table.named(names.TARGET)) and self._files[LABEL].n_unique() > 1:
            added, self.has_folder_labels = [*added, files[LABEL]], True
        unstripped = {key: cells for key, cells in table.unstripped.items() if key != column}
        table = replace(table, frame=table.frame.with_columns(added), unstripped=unstripped)
        is_test = files["is_test"].to_numpy()
        return [(side, table.take(is_test == side)) for side in (False, True) if side in is_test]

    def _places(self, table: Table, column: str, folder: str) -> list[int]:
        cells = as_text(table.frame[column]).fill_null("")
        places = [self._names.find(posixpath.join(folder, cell)) for cell in cells]
        findings = table.findings()
        lost = pl.Series(places) < 0
        cure = f"Add or correct {quoted(map(end_of, cells.filter(lost)))}."
        findings.flag(lost, "missing_file", "No one image or audio file has the name", cure)
        findings.settle()
        return places
