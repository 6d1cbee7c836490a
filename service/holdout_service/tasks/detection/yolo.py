"""A folder as YOLO's trainers and predictors have it: a text file of boxes for each image."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from holdout_service.messages import refused
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.faults import quoted
from holdout_service.tables.formats.folders import Folder, open_folder
from holdout_service.tables.formats.text import as_utf8
from holdout_service.tables.memory import reserve_parsing
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table
from holdout_service.tasks.detection import coco
from holdout_service.tasks.detection.classes import MOST_CLASSES
from holdout_service.tasks.detection.columns import YOLO_BOX, YOLO_PART

_IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}
_CLASS_LISTS = r"(?i)_?(classes|labels)\.txt|.*\.names|_darknet\.labels"
_OTHER_TEXTS = rf"{_CLASS_LISTS}|readme.*|(train|val|valid|test)\.txt"
_COCO_NAMES = r"(?i).*(annotations|instances|coco).*\.json"
_FIRST_BOX = rb"(\xef\xbb\xbf)?\d+([ \t]+[01](\.\d*)?){4,}\s*?(\n|$)"
_LONGEST_SETTINGS = 2**20
_PARTS = {"train": "train", "training": "train", "val": "dev", "valid": "dev", "test": "test"}


def read(data: bytes | bytearray, reading: Reading) -> Table | None:
    if (folder := open_folder(data, reading)) is None:
        return None
    paths = folder.paths
    texts = _texts(paths)
    images = [path for path in paths if path.suffix.lower() in _IMAGES]
    if not texts:
        return _coco_among_images(folder, reading) if images else None
    if len(paths) == 1 and not re.match(rb"\s*(\d+([ \t]+[-+.\deE]+){4}|$)", folder.read(texts[0])):
        return None  # a table that was zipped
    if twice := [stem for stem, uses in Counter(path.stem for path in texts).items() if uses > 1]:
        message = f"Several files are called {quoted(twice)}. Send one folder, or rename them."
        raise refused("repeated_ids", message)

    settings = _settings(folder, reading)
    boxes = _boxes(folder, texts, reading, has_keypoints="kpt_shape" in settings)
    numbers: dict[str, int] = {}
    if not reading.expected.are_predictions:
        count = int(boxes["class_id"].to_numpy().max(initial=0)) + 1
        numbers = _class_names(settings.get("names")) or {str(n): n for n in range(count)}
        names = {number: name for name, number in numbers.items()}
        named = boxes["class_id"].replace_strict(names, default=None, return_dtype=pl.String)
        _refuse_lines(boxes.filter(named.is_null()), "A class is not in the folder's list")
        boxes = boxes.with_columns(class_name=named)
    frame = _images(texts, images).join(boxes, "image", "left", maintain_order="left_right")
    return replace(Table.of_rows(frame), classes=numbers)


def holds_boxes(paths: Sequence[str], read: Callable[[str], bytes]) -> bool:
    """Whether a folder has COCO's annotations, or YOLO's texts outside folders of classes."""
    files = list(map(PurePosixPath, paths))
    if any(re.fullmatch(_COCO_NAMES, path.name) for path in files):
        return any(b'"bbox"' in read(path) for path in paths if path.lower().endswith(".json"))
    texts = _texts(files)
    has_list = any(re.fullmatch(rf"{_CLASS_LISTS}|.*\.ya?ml", path.name) for path in files)
    has_layout = has_list or any("labels" in path.parts for path in texts)
    if len(texts) < 2 or not (has_layout or len({path.parent for path in texts}) == 1):
        return False
    contents = filter(None, (read(str(path)).strip() for path in texts))
    return bool(re.match(_FIRST_BOX, next(contents, b"")))


def _texts(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    texts = [path for path in paths if path.suffix.lower() == ".txt"]
    texts = [path for path in texts if not re.fullmatch(_OTHER_TEXTS, path.name)]
    return [path for path in texts if "labels" in path.parts] or texts


def _coco_among_images(folder: Folder, reading: Reading) -> Table | None:
    found = [path for path in folder.paths if path.suffix.lower() == ".json"]
    if len(found) > 1:
        message = f"The folder holds {quoted(map(str, found))}. Send one of them."
        raise refused("several_tables", message)
    return coco.read(_text(folder, found[0], reading), reading) if found else None


def _images(texts: list[PurePosixPath], images: list[PurePosixPath]) -> pl.DataFrame:
    """Return each image's name and part. Among labelled ones, one without a text has no object."""
    parts = {
        path.stem: next((_PARTS[name] for name in path.parts if name in _PARTS), None)
        for path in texts
    }
    folders = {path.parent: parts[path.stem] for path in images if path.stem in parts}
    parts = {path.stem: folders[path.parent] for path in images if path.parent in folders} | parts
    schema = {"image": pl.String, YOLO_PART: pl.String}
    return pl.DataFrame(sorted(parts.items()), schema, orient="row")


def _text(folder: Folder, path: PurePosixPath, reading: Reading) -> bytes:
    data = folder.read(path)
    is_plain = data.isascii() and b"\r" not in data and b"\0" not in data
    return data if is_plain else as_utf8(data, reading.dialect.encoding)[0]


def _boxes(
    folder: Folder, paths: list[PurePosixPath], reading: Reading, *, has_keypoints: bool
) -> pl.DataFrame:
    """Read lines of a class, then a box or a polygon, then in predictions a score."""
    texts, size = [], 0
    for path in paths:
        texts.append(_text(folder, path, reading))
        reading.require_size(size := size + len(texts[-1]))
    reserve_parsing(size, 30)
    reading.require_shape(sum(text.count(b"\n") for text in texts), 6)
    files = pl.DataFrame(
        {"image": [path.stem for path in paths], "text": pl.Series(texts).cast(pl.String)}
    )
    text = pl.col("text")
    lines = files.with_columns(text.str.split("\n")).explode("text")
    lines = lines.with_columns(
        text.str.strip_chars(), line=pl.int_range(1, pl.len() + 1).over("image")
    )
    lines = lines.filter(text != "", ~text.str.starts_with("#"))
    # Commas stand between the numbers, unless spaces do.
    spaced = (
        pl.when(text.str.contains(r"\d\s")).then(text).otherwise(text.str.replace_all(",", " "))
    )
    words = lines.select(spaced.str.extract_all(r"[^\s;]+")).to_series()
    counts = words.list.len().to_numpy().astype(np.intp)
    numbers = as_numbers(words.explode(empty_as_null=False)).to_numpy()
    starts = counts.cumsum() - counts

    has_scores = reading.expected.are_predictions
    sizes = counts - 1 - has_scores
    is_faulty = (sizes < 4) | ((sizes % 2 > 0) & (not has_keypoints))
    is_faulty[np.repeat(np.arange(len(counts)), counts)[~np.isfinite(numbers)]] = True
    classes = numbers[starts] if len(starts) else numbers
    is_faulty |= (classes % 1 != 0) | (classes < 0) | (classes >= MOST_CLASSES)
    score = ", and then a score (Ultralytics' save_conf)" if has_scores else ""
    _refuse_lines(
        lines.filter(is_faulty), f"A line is not a class's number with a box or a polygon{score}"
    )

    boxes = numbers[starts[:, None] + np.arange(1, 5)]
    masks: list[str | None] = [None] * len(boxes)
    for row in np.flatnonzero((sizes > 4) & (not has_keypoints)):
        polygon = numbers[starts[row] + 1 :][: sizes[row]]
        low, high = polygon.reshape(-1, 2).min(axis=0), polygon.reshape(-1, 2).max(axis=0)
        boxes[row], masks[row] = [*(low + high) / 2, *(high - low)], json.dumps([polygon.tolist()])
    return lines.select(
        "image",
        "line",
        *map(pl.Series, YOLO_BOX, boxes.T),
        class_id=classes.astype(np.int64),
        segmentation=pl.Series(masks, dtype=pl.String),
        **({"score": numbers[starts + counts - 1]} if has_scores else {}),
    )


def _refuse_lines(faulty: pl.DataFrame, fault: str) -> None:
    if faulty.height:
        first = faulty.row(0, named=True)
        place = f"line {first['line']} of {quoted([first['image'] + '.txt'])}"
        raise refused("invalid_yolo", f"{fault}: first in {place}.")


def _settings(folder: Folder, reading: Reading) -> dict[str, Any]:
    """Return data.yaml, or the `names` in a plain list of classes."""
    for path in folder.paths:
        if path.suffix.lower() in (".yaml", ".yml"):
            with suppress(YAMLError):
                text = _text(folder, path, reading)[:_LONGEST_SETTINGS]
                settings = YAML(typ="base").load(text)  # All is text: a class may be called "no".
                if isinstance(settings, dict) and "names" in settings:
                    return settings
    for path in folder.paths:
        if re.fullmatch(_CLASS_LISTS, path.name):
            return {"names": _text(folder, path, reading).decode().strip().splitlines()}
    return {}


def _class_names(listed: Any) -> dict[str, int]:
    pairs = list(listed.items() if isinstance(listed, dict) else enumerate(listed or ()))
    if isinstance(listed, str) or not all(
        str(number).isdecimal() and isinstance(name, str) for number, name in pairs
    ):
        raise refused("classes", "The folder's `names` are no list of classes. Correct them.")
    uses = Counter(name.strip() for _, name in pairs)
    return {
        name.strip() if uses[name.strip()] == 1 else f"{name.strip()} ({number})": int(number)
        for number, name in pairs
    }
