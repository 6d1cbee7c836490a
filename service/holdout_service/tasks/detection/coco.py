"""COCO's JSON as a table with a row for each box: annotations, and lists of results."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.ids.pairing import UNKNOWN, look_up
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.tables.cells.literals import as_json
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.formats.objects import series_of
from holdout_service.tables.formats.scanning import count_byte
from holdout_service.tables.memory import PER_OBJECT, reserve_parsing
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table
from holdout_service.tasks.detection.objects import BOX

_BOX = [f"bbox_{name}" for name in BOX]
_NO_BOX = (np.nan,) * 4
_BETWEEN_RECORDS = re.compile(rb"\}\s*,\s*(?=\{)")
_PIECE_BYTES, _HEAD_BYTES = 2**19, 2**12
_BYTES_PER_RECORD = 800


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    score: float
    bbox: tuple[float, float, float, float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str | None = None
    bbox: list[float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    area: float | None = None
    iscrowd: bool | int | None = None
    score: float | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int | None = None
    supercategory: Any = None


class _Sections(msgspec.Struct):
    images: msgspec.Raw
    annotations: msgspec.Raw = msgspec.Raw(b"[]")
    categories: msgspec.Raw = msgspec.Raw(b"[]")


_decode_results = msgspec.json.Decoder(list[_Result], strict=False).decode


def read(text: bytes, reading: Reading) -> Table | None:
    start = text[:_HEAD_BYTES].lstrip()
    if start.startswith(b"["):
        return _results(text, reading)
    is_document = start.startswith((b"{", b"//")) and re.search(rb"""images["']\s*:\s*\[""", text)
    return _document(text, reading) if is_document and b"categor" in text else None


def _results(text: bytes, reading: Reading) -> Table | None:
    """A short way through a plain list of results. Any other is read as JSON records are."""
    head, expected = text[:_HEAD_BYTES], reading.expected
    others = (f'"{name}"'.encode() for name in expected.columns if name != "image_id")
    if not expected.are_predictions or any(name in head for name in others):
        return None
    reading.require_shape(count_byte(text, b"{") // 2, 7)  # A mask is a second object.
    reserve_parsing(len(text), 3)
    try:
        frames = [_frame(_decode_results(piece)) for piece in _pieces(text)]
    except msgspec.DecodeError:
        return None
    frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    has_shapes = frame[_BOX[0]].count() or frame["segmentation"].count()
    return Table.of_rows(frame) if has_shapes else None


def _pieces(text: bytes) -> Iterator[bytes]:
    """Cut a list into short ones, which spares memory. One that is cut badly does not parse."""
    start, opening, view = 0, b"", memoryview(text)
    while gap := _BETWEEN_RECORDS.search(text, start + _PIECE_BYTES):
        work.checkpoint()
        yield b"".join((opening, view[start : gap.start()], b"}]"))
        start, opening = gap.end(), b"["
    yield opening + text[start:]


def _frame(records: Sequence[_Result] | Sequence[_Annotation]) -> pl.DataFrame:
    numbers = chain.from_iterable([record.bbox or _NO_BOX for record in records])
    boxes = np.fromiter(numbers, np.float64, 4 * len(records)).reshape(-1, 4)
    masks = [record.segmentation for record in records]
    texts = pl.repeat(None, len(masks), dtype=pl.String, eager=True)
    if any(masks):
        texts = pl.Series(list(map(bytes, masks))).cast(pl.String).str.replace_all(r"\s", "")
        texts = texts.replace(["", "null", "[]"], None)
    return pl.DataFrame(
        {
            "image_id": _ids([record.image_id for record in records]),
            "category_id": _ids([record.category_id for record in records]),
            **{name: pl.Series(boxes[:, at], nan_to_null=True) for at, name in enumerate(_BOX)},
            "score": pl.Series([record.score for record in records], dtype=pl.Float64),
            "segmentation": texts,
        }
    )


def _ids(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.Int64)
    except (TypeError, OverflowError):
        return series_of(values)


def _sections(text: bytes) -> _Sections | None:
    try:
        try:
            return msgspec.json.decode(text, type=_Sections)
        except msgspec.ValidationError:
            return None
        except msgspec.DecodeError:  # It may hold NaN or comments, or be a printed dict.
            reserve_parsing(count_byte(text, b",") + count_byte(text, b"["), PER_OBJECT)
            source = as_json(text[text.index(b"{") :].decode())
            strict = msgspec.json.encode(json.loads(source, strict=False))
            return msgspec.json.decode(strict, type=_Sections)
    except ValueError:
        return None


def _records(sections: _Sections, name: str, kind: Any) -> list[Any]:
    try:
        return list(msgspec.json.decode(getattr(sections, name), type=list[kind], strict=False))
    except msgspec.ValidationError as error:
        place = re.search(r"`\$\[(\d+)\]", str(error))  # Its other words may quote the file.
    which = f"Number {int(place[1]) + 1} of the {name}" if place else f"The list of {name}"
    raise refused("invalid_coco", f"{which} lacks a field or has one of another type than COCO's.")


def _document(text: bytes, reading: Reading) -> Table | None:
    reading.require_shape(objects := count_byte(text, b"{"), 1)
    reserve_parsing(objects, _BYTES_PER_RECORD, "records")
    sections = _sections(text)
    if not sections or not re.match(rb"\[\s*\{", sections.images):
        return None
    annotations = _records(sections, "annotations", _Annotation)
    if annotations and not any(each.bbox or each.segmentation for each in annotations):
        return None  # captions, or an image's classes
    table = Table.of_rows(pl.DataFrame({"annotation": np.arange(len(annotations))}))
    findings = table.findings()
    is_odd = np.array([len(each.bbox or _NO_BOX) != 4 for each in annotations], np.bool_)
    findings.flag(is_odd, "not_a_box", "An annotation's box is not four numbers", "Give four.")
    findings.settle()

    frame = _frame(annotations).with_columns(
        area=pl.Series([each.area for each in annotations], dtype=pl.Float64),
        iscrowd=pl.Series([bool(each.iscrowd) for each in annotations], dtype=pl.Boolean),
    )
    used = as_text(frame["category_id"])
    listed = _categories(_records(sections, "categories", _Category), set(used.unique()))
    if listed:
        frame = frame.with_columns(category=used.replace_strict(listed, default=None))
        fault = "An annotation's category is not among the categories"
        findings.flag(frame["category"].is_null(), "unknown_classes", fault, "List it.")
    images = _images(_records(sections, "images", dict[str, Any]), frame.columns, reading)
    places = look_up(as_text(frame["image_id"]), as_text(images["image_id"]))
    fault = "An annotation's image is not among the images"
    findings.flag(places == UNKNOWN, "unknown_ids", fault, "List it, or remove the annotation.")
    findings.settle()

    # So that a row's number is its annotation's, images without any come last.
    empty = np.setdiff1d(np.arange(images.height), places)
    frame = pl.concat([frame, frame.clear(len(empty))]).drop("image_id")
    table = Table.of_rows(images[np.append(places, empty)].hstack(frame))
    numbers = {
        name: int(key) if re.fullmatch(r"\d{1,9}", key) else None for key, name in listed.items()
    }
    return replace(table, classes=numbers)


def _images(records: list[dict[str, Any]], taken: list[str], reading: Reading) -> pl.DataFrame:
    keys = dict.fromkeys(chain.from_iterable(records))
    reading.require_shape(len(records), len(keys))
    ids = series_of([record.get("id") for record in records])
    if ids.has_nulls() or ids.is_duplicated().any():
        raise refused("invalid_coco", "Each of the images needs an id of its own.")
    others = {
        names.literal(key): series_of([record.get(key) for record in records])
        for key in keys
        if key and names.fold(key) not in {"id", "category", *map(names.fold, taken)}
    }
    return pl.DataFrame({"image_id": ids, **others})


def _categories(categories: list[_Category], used: set[str]) -> dict[str, str]:
    """Return the classes' names by their ids, in the order of those.

    A background or a parent that no annotation has is no class. Left in, it would hide that
    predictions count from 0.
    """
    parents = {str(each.supercategory) for each in categories if each.supercategory != each.name}
    named = {
        str(each.id): str(each.id if each.name in (None, "") else each.name).strip()
        for each in sorted(categories, key=lambda each: str(each.id).zfill(20))
    }
    named = {
        key: name
        for key, name in named.items()
        if key in used or not (name in parents or name.strip("_").lower() == "background")
    }
    uses = Counter(named.values())
    return {key: name if uses[name] == 1 else f"{name} ({key})" for key, name in named.items()}
