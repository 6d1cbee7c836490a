"""Turning whatever a script holds into a file that the vault reads."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._client.files import local_path
from holdout._client.folders import files_in, pack_folder
from holdout._models.libraries import is_a
from holdout._models.uploads.arrays import as_array, is_array
from holdout._models.uploads.columns import as_list, is_frame, is_keyed_by_id
from holdout._models.uploads.ids import columns_with_ids
from holdout._models.uploads.writers import write, write_json

__all__ = ["are_misnumbered", "are_shards", "as_upload"]

_LARGEST_FOLDER_BYTES = 2**31  # that is zipped in memory


def as_upload(
    data: Any,
    *,
    ids: Any = None,
    id_columns: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> Path | bytes:
    """Return labels, inputs or predictions as a file: its path if it is one, else its bytes.

    A folder is zipped. `ids` go beside the values, by position. `id_columns` are the test set's,
    where known. `columns` names the columns of a matrix. Equal input gives equal bytes.
    """
    if isinstance(data, str | os.PathLike | bytes | bytearray | memoryview) or _is_open(data):
        if ids is not None or columns is not None:
            raise InvalidFile(
                "ids= and columns= go with values in memory, not with a file. "
                "Put the ids and the header in the file."
            )
        return _as_file(data)

    if is_a(data, "pycocotools.coco", "COCO"):
        data = data.dataset
    if ids is None and columns is None:
        if isinstance(data, Mapping) and data.keys() >= {"images", "annotations"}:
            return write_json(data)  # COCO's document
        if is_array(data):
            data = as_array(data)
            if type(data).__name__ == "ndarray" and data.dtype.kind in "biuf":
                return _npy(data)
        elif _is_scores_by_id(data, id_columns) or _are_unnamed_rows(data):
            return write_json(data)
    elif columns is None and _are_sparse_scores(data):
        *keys, _ = columns_with_ids(range(len(data)), ids, id_columns, None).values()
        by_id = dict(zip(as_list(keys[0]), data, strict=True)) if len(keys) == 1 else {}
        if len(by_id) == len(data):
            return write_json(by_id)
    return write(columns_with_ids(data, ids, id_columns, columns))


def are_shards(data: object) -> bool:
    """Whether `data` lists the parts of one table, as files or frames, rather than its values."""
    if not isinstance(data, list | tuple) or not data:
        return False
    # A Path is never a class name, so a missing one is reported as a missing file. And
    # os.path.isfile, unlike Path's, takes text that is too long to be a file's name.
    return all(
        is_frame(part)
        or isinstance(part, os.PathLike)
        or (isinstance(part, str) and os.path.isfile(local_path(part)))  # noqa: PTH113
        for part in data
    )


def are_misnumbered(shards: Sequence[object]) -> bool:
    """Whether files of one name stand out of the order of their numbers, as `*` may list them.

    >>> are_misnumbered(["p1.csv", "p10.csv", "p2.csv"]), are_misnumbered(["p2.csv", "p10.csv"])
    (True, False)
    """
    paths = [str(shard) for shard in shards if isinstance(shard, str | os.PathLike)]
    numbers = [list(map(int, re.findall(r"\d+", path))) for path in paths]
    is_series = len({re.sub(r"\d+", "#", path) for path in paths}) == 1
    return is_series and numbers != sorted(numbers)


def _is_open(data: object) -> bool:
    # A pandas object answers to the name of any of its columns, "read" included.
    return not is_a(data, "pandas", "DataFrame", "Series") and hasattr(data, "read")


def _as_file(data: Any) -> Path | bytes:
    if isinstance(data, str | os.PathLike):
        path = local_path(os.fsdecode(data))
        if os.path.isdir(path):  # noqa: PTH112
            return _zipped(path)
        if not os.path.exists(path):  # noqa: PTH110
            raise InvalidFile(f"There is no file {str(path)[:200]!r}. Check the path.")
        # A pipe can be read only once, and a retry has to send the same bytes.
        return path if path.is_file() else path.read_bytes()
    if not _is_open(data):
        return bytes(data)
    try:
        # A buffer that was just written stands at its end.
        if getattr(data, "seekable", bool)():
            data.seek(0)
        content = data.read()
    except (OSError, ValueError) as error:
        raise InvalidFile(
            f"The open file cannot be read ({type(error).__name__}). Pass its path instead."
        ) from None
    return content.encode() if isinstance(content, str) else bytes(content)


def _zipped(folder: Path) -> bytes:
    sizes = [Path(path).stat().st_size for _, path in files_in(folder)]
    if not sizes or sum(sizes) > _LARGEST_FOLDER_BYTES:
        holds = "over 2 GiB" if sizes else "no file"
        raise InvalidFile(f"The folder {str(folder)!r} holds {holds}. Check the path.")
    file = io.BytesIO()
    pack_folder(folder, file)
    return file.getvalue()


def _is_scores_by_id(data: object, id_columns: Sequence[str]) -> bool:
    """Whether it is {id: {class or document: score}}, which is too sparse for columns."""
    return (
        isinstance(data, Mapping)
        and len(data) > 0
        and all(isinstance(scores, Mapping) for scores in data.values())
        and not any(isinstance(key, tuple) for key in data)
        and is_keyed_by_id(data, id_columns)
    )


def _are_sparse_scores(data: object) -> bool:
    """Whether it is a {document: score} for each row. Records would all have the same keys."""
    return (
        isinstance(data, list)
        and all(isinstance(scores, Mapping) for scores in data)
        and any(scores.keys() != data[0].keys() for scores in data)
    )


def _are_unnamed_rows(data: object) -> bool:
    """Whether it could be rows such as (id, class), or lists of tags. The vault tells which."""
    if not isinstance(data, list) or not data or not set(map(type, data)) <= {list, tuple}:
        return False
    is_rectangle = len(set(map(len, data))) == 1 and len(data[0]) > 1
    return is_rectangle and not isinstance(data[0][0], float)


def _npy(array: Any) -> bytes:
    import numpy as np

    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(array), allow_pickle=False)
    return file.getvalue()
