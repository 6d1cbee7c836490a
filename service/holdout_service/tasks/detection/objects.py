"""The form in which labels and predictions are stored: a list of records for each image.

| field        | of a label                           | of a prediction                       |
|--------------|--------------------------------------|---------------------------------------|
| `class`      | its index in the class list          | the same                              |
| `x y w h`    | pixels, or fractions of the image    | in the labels' units                  |
| `area`       | pixels; null where boxes are not     | what decides its size if it is wrong  |
| `mask`       | COCO's polygons or run lengths, JSON | run lengths, if the set scores masks  |
| `crowd`      | whether it is a crowd                |                                       |
| `score`      |                                      | higher is surer                       |
| `image_rank` |                                      | its image's place among the ids       |

Labels keep the file's order. Predictions are sorted by class and falling score, and equal ones keep
the file's order. Both orders, and `image_rank`, break ties as pycocotools does.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from holdout_service.metrics import Ints, Values
from holdout_service.tables.cells.lists import items_of

BOX = ("x", "y", "w", "h")


def by_image(objects: pl.DataFrame, images: Ints, count: int) -> pl.Series:
    """Return a list for each of `count` images. `images` has each object's, and order is kept."""
    if (np.diff(images) < 0).any():
        objects = objects[np.argsort(images, kind="stable")]
    ends = np.append(0, np.bincount(images, minlength=count).cumsum())
    records = objects.to_struct().rechunk().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(ends, records))


def ranked_by_image(found: pl.DataFrame, images: Ints, image_ranks: Ints) -> pl.Series:
    """Return predictions in their stored form. `image_ranks` has a number for every image."""
    ranks = pl.Series("image_rank", image_ranks[images], pl.Int32)
    found = found.with_columns(ranks, image=images).sort(
        "image", "class", "score", descending=[False, False, True], maintain_order=True
    )
    return by_image(found.drop("image"), found["image"].to_numpy(), len(image_ranks))


def flat(values: Values) -> tuple[pl.DataFrame, Ints]:
    """Return a row for each object, and each one's image."""
    records, images = items_of(pl.Series(values))
    return records.struct.unnest(), images


def has_masks(values: Values) -> bool:
    return "mask" in flat(values[:0])[0].columns
