"""Training labels as trainers read them: COCO's annotations, and YOLO's texts by the images."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

import msgspec
import numpy as np
import polars as pl

from holdout.protocol.media import FILE_COLUMN
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.detection.classes import classes_of
from holdout_service.tasks.detection.labels import TARGET
from holdout_service.tasks.detection.objects import flat


def files(layout: Layout, table: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    has_sizes = {"width", "height"} <= set(table.columns)
    if layout.own["box_units"] == "pixels":
        yield "annotations.json", _coco(layout, table)
    if has_sizes and FILE_COLUMN in table:
        yield from _yolo(layout, table)


def _coco(layout: Layout, table: pl.DataFrame) -> bytes:
    # torchvision takes no other ids than whole numbers.
    ids = table[layout.id_columns[0]].cast(pl.Int64, strict=False)
    if ids.has_nulls() or ids.is_duplicated().any():
        ids = pl.int_range(1, table.height + 1, eager=True)
    known = enumerate(classes_of(layout).items(), 1)
    numbers = {name: place if number is None else number for place, (name, number) in known}
    objects, images = flat(table[TARGET])
    annotations = objects.select(
        "bbox",
        "area",
        "iscrowd",
        id=pl.int_range(1, pl.len() + 1),
        image_id=ids[images],
        category_id=pl.col("category").replace_strict(numbers, return_dtype=pl.Int64),
    ).to_dicts()
    for annotation, mask in zip(annotations, objects["segmentation"], strict=True):
        if mask:
            annotation["segmentation"] = msgspec.Raw(mask)
    shown = [name for name in (FILE_COLUMN, "width", "height") if name in table]
    return msgspec.json.encode(
        {
            "info": {},
            "images": table.select(ids.alias("id"), *shown).to_dicts(),
            "annotations": annotations,
            "categories": [{"id": number, "name": name} for name, number in numbers.items()],
        }
    )


def _yolo(layout: Layout, table: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Ultralytics looks beside an image for its text, if no folder is called `images`."""
    places = {name: place for place, name in enumerate(layout.classes or ())}
    names = json.dumps(list(places), ensure_ascii=False)
    yield "data.yaml", f"train: files\nval: ../dev/files\nnames: {names}\n".encode()
    rows = table.unique(FILE_COLUMN, keep="first", maintain_order=True)
    for path, width, height, objects in rows[[FILE_COLUMN, "width", "height", TARGET]].iter_rows():
        lines = []
        for each in objects:
            if not each["iscrowd"] and width and height:  # YOLO has no crowds.
                x, y, w, h = np.divide(each["bbox"], [float(width), float(height)] * 2)
                box = " ".join(f"{side:.6f}" for side in (x + w / 2, y + h / 2, w, h))
                lines.append(f"{places[each['category']]} {box}\n")
        yield str(PurePosixPath(path).with_suffix(".txt")), "".join(lines).encode()
