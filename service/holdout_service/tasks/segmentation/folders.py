"""A folder of masks, or a stack of them in an array, as a table with a cell for each."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO

import numpy as np
import polars as pl

from holdout.protocol.wording import counted
from holdout_service import work
from holdout_service.messages import Note, refused
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import quoted
from holdout_service.tables.formats.folders import Folder, open_folder
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table, require_size
from holdout_service.tasks.segmentation.formats import (
    NPY,
    Decoder,
    array_header,
    head_of,
    is_mask_file,
    of_array,
)
from holdout_service.tasks.segmentation.masks import BadMask, Mask

ID, MASK = "id", "mask"
_SUFFIX = r"(?i)\.(png|gif|bmp|tiff?|jpe?g|(nii|npy)(\.gz)?)$"
_ENDING = r"(?i)[_.-](mask|seg|segmentation|label|gt|pred|prediction)$"
_OF_IMAGES = re.compile(r"(?i)(jpeg)?(images?|imgs?|files)(tr|ts)?$")
_OF_MASKS = re.compile(r"(?i)mask|label|annotation|segmentation|gt")
_DETAILS = "metadata"


def read(data: bytes | bytearray, reading: Reading) -> Table | None:
    if folder := open_folder(data, reading):
        return _of_folder(folder, reading)
    if data.startswith(NPY):
        return _of_stack(io.BytesIO(data), reading)
    if is_mask_file(head_of(data)):
        raise refused("lone_mask", "The file is one mask. Send the folder that holds them all.")
    return None


def _of_folder(folder: Folder, reading: Reading) -> Table | None:
    paths = sorted((path for path in folder.paths if re.search(_SUFFIX, path.name)), key=_naturally)
    if not paths:
        return None
    if stacked := _of_npz(folder, paths, reading):
        return stacked
    _require_masks_alone(paths)
    ids = _ids(paths)
    cells = _column((_content(folder, path, reading) for path in paths), reading)
    table = replace(Table.of_rows(pl.DataFrame({ID: ids, MASK: cells})), is_keyed=True)
    if reading.expected.is_by_position:
        return _by_position(table)

    others = sorted(set(folder.paths) - set(paths))
    details = [path for path in others if path.stem.lower() == _DETAILS][:1]
    if details and reading.expected.are_labels:
        table = _with_details(table, read_table(folder.read(details[0]), reading.limits))
    if skipped := [path for path in others if path not in details]:
        # A note on labels stays with the set, and a name may be the id of a hidden row.
        kinds = sorted({path.suffix.lower() for path in skipped})
        shown = quoted(kinds if reading.expected.are_labels else map(str, skipped))
        message = f"Left out {counted(len(skipped), 'file')} as no masks: {shown}."
        table = replace(table, notes=(Note("files_skipped", message),))
    return table


def _require_masks_alone(paths: list[PurePosixPath]) -> None:
    folders = sorted({part for path in paths for part in path.parts[:-1]})
    of_images = list(filter(_OF_IMAGES.match, folders))
    if of_images and any(map(_OF_MASKS.match, folders)):
        raise refused(
            "images_among_masks",
            f"The folder holds images too, in {quoted(of_images)}. Send the folder of masks alone. "
            "The images go beside it, as the files.",
        )


def _ids(paths: list[PurePosixPath]) -> list[str]:
    """Return the names, or if need be the paths, without a suffix or an ending such as `_mask`."""
    ids = [re.sub(_SUFFIX, "", path.name) for path in paths]
    if len(set(ids)) < len(ids):
        ids = [re.sub(_SUFFIX, "", str(path)) for path in paths]
    endings = {found and found[0] for found in (re.search(_ENDING, name) for name in ids)}
    return [re.sub(_ENDING, "", name) for name in ids] if len(endings) == 1 else ids


def _naturally(path: PurePosixPath) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _content(folder: Folder, path: PurePosixPath, reading: Reading) -> bytes:
    """Return a file as it is, or as runs if it is not compressed and so may be huge."""
    with folder.open(path) as file:
        work.reserve("member", 2 * folder.size(path))
        data = file.read()
    if path.suffix.lower() not in (".nii", ".npy"):
        return data
    try:
        return Decoder(reading.limits).decode(data).pack()
    except BadMask as bad:
        code, fault, cure = bad.args
        raise refused(code, f"{fault}: {quoted([str(path)])}. {cure}") from None


def _column(cells: Iterable[bytes], reading: Reading) -> pl.Series:
    kept, size = [], 0
    for cell in cells:
        require_size(reading.limits, size := size + len(cell))
        work.reserve("cells", 2 * size)
        kept.append(cell)
    return pl.Series(MASK, kept, pl.Binary)


def _by_position(table: Table) -> Table:
    numbers = table.frame[ID].str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False)
    if numbers[0] not in (0, 1) or not (numbers.diff().slice(1) == 1).fill_null(False).all():
        message = "This test set matches masks by position. Number the files in order, from 0 or 1."
        raise refused("row_order", message)
    return Table.of_rows(table.frame.drop(ID))


def _with_details(table: Table, details: Table) -> Table:
    """Add the columns of a table that names each mask, such as its group and its weight."""
    ids = table.frame[ID]
    for cells in details.frame:
        stems = as_text(cells).str.replace(_SUFFIX, "")
        stems = stems if ids.is_in(stems.implode()).all() else stems.str.replace(_ENDING, "")
        for names in (stems, stems.str.replace(r"^.*[/\\]", "")):
            if names.is_unique().all() and ids.is_in(names.implode()).all():
                rows = ids.replace_strict(names, np.arange(len(names)), return_dtype=pl.UInt32)
                added = details.frame.drop(cells.name, ID, MASK, strict=False)[rows]
                frame = pl.DataFrame([*table.frame, *added])
                return replace(table, frame=frame, doubtful_columns=details.doubtful_columns)
    raise refused(
        "missing_id_column",
        f"No column of the folder's {_DETAILS} names each mask once. Add one with the file names.",
    )


def _of_npz(folder: Folder, paths: list[PurePosixPath], reading: Reading) -> Table | None:
    """Read one stack, perhaps beside an array of its ids. Otherwise each array is a mask."""
    named = [path for path in paths if path.name in ("id.npy", "ids.npy")]
    stacks = [path for path in paths if path not in named[:1]]
    if len(stacks) != 1 or stacks[0].suffix != ".npy":
        return None
    with folder.open(stacks[0]) as file:
        table = _of_stack(file, reading)
    if not (table and named):
        return table
    ids = read_table(folder.read(named[0]), reading.limits).frame.to_series()
    if len(ids) != table.frame.height:
        message = f"There are {len(ids):,} ids for {table.frame.height:,} masks. Give each one."
        raise refused("row_count", message)
    return replace(table, frame=pl.DataFrame([ids.alias(ID), *table.frame]), is_keyed=True)


def _of_stack(file: IO[bytes], reading: Reading) -> Table | None:
    try:
        shape, is_fortran, dtype = array_header(file)
    except BadMask:
        return None
    if len(shape) < 3:
        return None
    reading.require_shape(shape[0], 1)
    decoder = Decoder(reading.limits)

    def masks() -> Iterator[Mask]:
        if not is_fortran:
            yield from (decoder.read_array(file, shape[1:], False, dtype) for _ in range(shape[0]))
            return
        decoder.admit((shape[0], int(np.prod(shape[1:], dtype=object))), dtype.itemsize, None)
        yield from map(of_array, np.frombuffer(file.read(), dtype).reshape(shape, order="F"))

    try:
        return Table.of_rows(_column((mask.pack() for mask in masks()), reading).to_frame())
    except BadMask as bad:
        code, fault, cure = bad.args
        raise refused(code, f"{fault}. {cure}") from None
