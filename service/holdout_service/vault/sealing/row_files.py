"""Giving each row its file, and leaving out what its name or its format would tell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol import media
from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import splits
from holdout_service.datasets import Table
from holdout_service.datasets.files.collection import admit_pixels, end_of
from holdout_service.datasets.files.naming import AMBIGUOUS, MISSING, FileNames
from holdout_service.lazy import special
from holdout_service.messages import FileRefused, Problem, refused
from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import quoted
from holdout_service.vault.sealing.choices import OTHER_SIZES, ROW_ORDER, SIMILAR, Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows, with_group
from holdout_service.vault.sealing.sent_files import Sent
from holdout_service.vault.sealing.settings import SealSettings

SIDES = ("height", "width")

_SAMPLED_ROWS = 50
_BY_CHANCE = 1e-4  # that formats seem to follow the labels


class NewFiles:
    """The files of a set that is being made, by their keys."""

    def __init__(self, sent: Sent) -> None:
        self._sent, self._collection, self._places = sent, sent.collection, dict[str, int]()
        self.as_png = False

    def keys(self, places: Ints) -> pl.Series:
        listed = places.tolist()
        keys = [found.key for found in self._collection.fingerprints(listed)]
        if self.as_png:
            keys = [_as_png(key) for key in keys]
        self._places |= zip(keys, listed, strict=True)
        return pl.Series(FILE_COLUMN, keys, pl.String)

    def thumbnails(self, keys: Sequence[str]) -> list[bytes]:
        found = self._collection.fingerprints(self._places[key] for key in keys)
        return [each.thumbnail for each in found]

    def copies(self, keys: pl.Series, choices: Choices) -> pl.Series:
        """Number the files, with one number for all copies of each."""
        thumbnails = [] if SIMILAR in choices.keep else self.thumbnails(keys.to_list())
        return pl.Series(FILE_COLUMN, splits.file_copies(keys, thumbnails))

    def examples(
        self, settings: SealSettings, part: bytes, ids: Sequence[str], wanted: Sequence[str]
    ) -> Table:
        """Read example inputs, with their files' keys. A mere folder gets ids and sizes too."""
        table = self._sent.examples(settings, part)
        known = FileNames(self._collection.names)
        main, _ = _columns_of_names(table.frame, ids, known, Choices())
        cells = as_text(table.frame[main.column])
        added = [self.keys(_places(cells, main.by_stem, known))]
        if len(ids) == 1 and not table.find(ids[0]):
            added.append(pl.Series(ids[0], [f"example-{n + 1}" for n in range(len(cells))]))
        if all(side in wanted and not table.find(side) for side in SIDES):
            added += map(pl.Series, SIDES, self._collection.sizes(cells).T)
        frame = table.frame.drop(table.find(FILE_COLUMN)).with_columns(added)
        return replace(table, frame=frame, unstripped={})

    def read(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        by_place = {self._places[key]: key for key in keys}
        for place, data in self._collection.read(by_place):
            cleaned, _ = media.clean(data, admit_pixels)
            if self.as_png and by_place[place].endswith(".png"):
                cleaned, _ = media.images.saved_anew(cleaned, admit_pixels)
            yield by_place[place], cleaned


def _as_png(key: str) -> str:
    digest, _, suffix = key.partition(".")
    return f"{digest}.png" if suffix in ("jpg", "webp") else key


@dataclass(frozen=True)
class _Naming:
    """A column that names files, and those of its first rows."""

    column: str
    by_stem: bool
    first: list[int]


def attach_files(
    sent: Sent, parts: list[LabelledRows], choices: Choices, questions: Questions
) -> tuple[list[LabelledRows], Choices, NewFiles]:
    """Return the parts with their files' keys as an input, and without the files' names."""
    collection = sent.collection
    ids, known = parts[0].labels.layout.id_columns, FileNames(collection.names)
    tables = [part.all_columns() for part in parts]
    main, named = _columns_of_names(tables[0], ids, known, choices)
    cells = pl.concat([as_text(table[main.column]) for table in tables])
    places = _places(cells, main.by_stem, known)
    if unused := len(collection.names) - len(np.unique(places)):
        questions.note("files_unused", f"Left out {counted(unused, 'file')} with no label.")

    if not ids and cells.is_unique().all():  # Corrections may then name a row by its file.
        parts = [
            _with_id(part, table[main.column]) for part, table in zip(parts, tables, strict=True)
        ]
        ids = (main.column,)

    if OTHER_SIZES not in choices.keep:
        _check_sizes(sent, places, parts, questions)
    files = NewFiles(sent)
    _check_formats(files, places, parts, main.column, choices, questions)
    keys, edges = files.keys(places), np.cumsum([0, *map(len, parts)]).tolist()
    # An id beside a column of names may be a stem by chance, and is checked as any other id.
    telling = [name for name in ids if name in named] if ids else [ROW_ORDER]
    drop = (*choices.drop, *(name for name in telling if name not in choices.keep))
    is_misnamed = len(ids) == 1 and ids[0] in drop and ids[0] in named and not main.by_stem
    renamed = _ids_to_rename(parts[0], named, is_misnamed=is_misnamed)
    choices = Choices(
        *(tuple(dict.fromkeys(renamed.get(n, n) for n in side)) for side in (drop, choices.keep))
    )
    attached = [
        _with_keys(part, keys[edges[at] : edges[at + 1]], named, renamed)
        for at, part in enumerate(parts)
    ]
    return attached, choices, files


def _columns_of_names(
    table: pl.DataFrame, ids: Sequence[str], known: FileNames, choices: Choices
) -> tuple[_Naming, set[str]]:
    """Return the column by which rows find their files, and all that give those files' names."""
    found = []
    for column in table.head(_SAMPLED_ROWS):
        if column.dtype != pl.String and column.name not in ids:
            continue
        cells = as_text(column).fill_null("")
        # An age or a count is no name, even where the files are numbered.
        may_be_stems = column.name in ids or not cells.str.contains(r"^\d*$").all()
        for by_stem in (False, True) if may_be_stems else (False,):
            first = list(map(known.find_stem if by_stem else known.find, cells))
            if first.count(MISSING) <= len(first) / 2:
                found.append(_Naming(column.name, by_stem, first))
                break
    if not found:
        raise refused(
            "no_file_column",
            "No column names the files, and no id is a file's name without its suffix. Add a "
            "column with each row's file, as a path within the folder.",
        )
    found.sort(key=lambda n: (n.by_stem, n.column in choices.drop, (n.column in ids) != n.by_stem))
    main, *others = found
    rivals = [
        naming.column
        for naming in others
        if naming.first != main.first and not naming.by_stem and naming.column not in choices.drop
    ]
    if rivals:
        columns = [main.column, *rivals]
        raise refused(
            "several_files",
            f"A row has one file, and several columns name files: {quoted(columns)}.",
            options=[Option("drop", name, "to leave it out") for name in columns],
        )
    same = [n for n in others if n.first == main.first and not (n.by_stem and n.column in ids)]
    return main, {naming.column for naming in (main, *same)}


def _places(cells: pl.Series, by_stem: bool, known: FileNames) -> Ints:
    cells = cells.fill_null("")
    places = pl.Series(list(map(known.find_stem if by_stem else known.find, cells)))
    # `train/7.png` and `test/7.png` cannot both be the one `7.png`.
    spelled = pl.DataFrame({"place": places, "name": cells.str.to_lowercase()})
    is_shared = spelled.select(pl.col("name").n_unique().over("place") > 1).to_series()
    faults = {
        "missing_file": (places == MISSING, "No image or audio file has the name", "Add each"),
        "ambiguous_file": (places == AMBIGUOUS, "Several files have the name", "Give whole paths"),
        "shared_file": (is_shared & (places >= 0), "One file fits several names", "Add the others"),
    }
    problems = [
        Problem(
            code,
            f"{fault} in {counted(count, 'row')}: {quoted(map(end_of, cells.filter(rows)))}. "
            f"{cure}, or correct the table.",
            count,
        )
        for code, (rows, fault, cure) in faults.items()
        if (count := int(rows.sum()))
    ]
    if problems:
        raise FileRefused(problems)
    return places.to_numpy()


def _check_sizes(sent: Sent, places: Ints, parts: list[LabelledRows], questions: Questions) -> None:
    """Labels that have a height and a width are wrong for an image of another size."""
    lengths = [part.labels.ids.lengths for part in parts]
    stated = [each[:, :2] for each in lengths if each is not None and each.ndim == 2]
    if len(stated) < len(parts):
        return
    files = pl.Series(sent.collection.names).gather(places)
    wanted, found = np.concatenate(stated), sent.collection.sizes(files)
    is_known = wanted.all(axis=1) & found.all(axis=1)
    if len(rows := np.flatnonzero(is_known & (wanted != found).any(axis=1))):
        ours, theirs = (" × ".join(map(str, sizes[rows[0]])) for sizes in (found, wanted))
        questions.ask(
            "image_size",
            f"The labels are for another size in {counted(len(rows), 'image')}: "
            f"{quoted(map(end_of, files.gather(rows)))}. The first is {ours}, and its label is "
            f"for {theirs}. Resize the images or the labels.",
            Option("keep", OTHER_SIZES, "if predictions are to have the labels' sizes"),
        )


def _check_formats(
    files: NewFiles,
    places: Ints,
    parts: list[LabelledRows],
    column: str,
    choices: Choices,
    questions: Questions,
) -> None:
    """Cats from a camera and dogs from the web may be told apart by their suffixes alone."""

    def follow_labels() -> bool:
        formats = files.keys(places).str.extract(r"\.(\w+)$")
        if formats.n_unique() == 1:
            return False
        strata = (part.strata() for part in parts)
        classes = [rows.to_series().cast(pl.String) for rows in strata if rows is not None]
        return bool(classes) and _are_dependent(formats, pl.concat(classes))

    if not follow_labels():
        return
    fact = "The files' formats follow their labels."
    if column in choices.keep:
        questions.note("format_reveals_target", f"{fact} The sealer chose to keep them.")
        return
    files.as_png = True
    if follow_labels():
        questions.ask(
            "format_reveals_target",
            f"{fact} Submitters could read labels from that. Convert all to one format.",
            Option("keep", column, "to serve the files as they are"),
        )
    else:
        questions.note("served_as_png", f"{fact} So all are served as PNG, pixel for pixel.")


def _are_dependent(formats: pl.Series, classes: pl.Series) -> bool:
    """Pearson's test on the table of their counts."""
    rows, columns = splits.codes(formats), splits.codes(classes)
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(rows)
    # Yates's correction, without which one odd file in a rare class would count.
    gaps = (np.abs(counts - expected) - 0.5).clip(0)
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    statistic = (gaps**2 / np.maximum(expected, 1)).sum()
    return bool(freedom and special.chdtrc(freedom, statistic) < _BY_CHANCE)


def _ids_to_rename(rows: LabelledRows, named: set[str], *, is_misnamed: bool) -> dict[str, str]:
    """Return a new name for the id column, if it loses its paths or the files need its own."""
    layout, taken = rows.labels.layout, {*rows.table.frame.columns, *rows.inputs.columns}
    clashing = [name for name in taken if names.fold(name) == names.fold(FILE_COLUMN)]
    if others := [name for name in clashing if name not in (*named, *layout.id_columns)]:
        message = f"The column {quoted(others)} names none of the files. Rename it."
        raise refused("column_reused", message)
    old = [name for name in layout.id_columns if is_misnamed or name in clashing]
    new = "id"
    while names.fold(new) in map(names.fold, taken.difference(old)):
        new = f"row_{new}"
    return dict.fromkeys(old, new)


def _with_id(rows: LabelledRows, cells: pl.Series) -> LabelledRows:
    layout = rows.labels.layout.model_copy(update={"id_columns": (cells.name,)})
    labels = replace(
        rows.labels, layout=layout, ids=replace(rows.labels.ids, columns=cells.to_frame())
    )
    inputs = pl.DataFrame([cells, *splits.without(rows.inputs, [cells.name])])
    return LabelledRows(labels, inputs, rows.table)


def _with_keys(
    rows: LabelledRows, keys: pl.Series, named: set[str], renamed: dict[str, str]
) -> LabelledRows:
    labels, layout = rows.labels, rows.labels.layout
    gone = named - set(layout.id_columns)

    def without_names(frame: pl.DataFrame) -> pl.DataFrame:
        return splits.without(frame, gone).rename(renamed, strict=False)

    ids = tuple(renamed.get(name, name) for name in layout.id_columns)
    labels = replace(
        labels,
        layout=layout.model_copy(update={"id_columns": ids}),
        ids=replace(labels.ids, columns=without_names(labels.ids.columns)),
    )
    if layout.group in named:
        labels = with_group(labels, FILE_COLUMN, keys)
    if sliced := named.intersection(layout.slices):
        message = f"Scores name their slices, and {quoted(sliced)} names files. Slice by another."
        raise refused("column_reused", message)
    table = replace(rows.table, frame=without_names(rows.table.frame))
    return LabelledRows(labels, pl.DataFrame([*without_names(rows.inputs), keys]), table)
