"""Made-up COCO files, and their scores by pycocotools."""

import contextlib
import copy
import io
import json
from functools import cache

import numpy as np
import polars as pl
from pycocotools import mask as runs
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from holdout_service.metrics import Predicted
from holdout_service.tasks.detection import outlines
from holdout_service.tasks.detection.objects import BOX, flat, ranked_by_image
from tests.datasets.helpers import predict, seal

CLASSES = {1: "person", 2: "traffic light", 5: "dog"}
SIZES = ["", "small", "medium", "large"]


def dumped(value):
    return json.dumps(value).encode()


def scene(seed, images=12, *, masks=False, ties=True, crowds=True, classes=CLASSES):
    """Annotations and results. A coarse grid makes IoUs tie, and fall on thresholds."""
    rng = np.random.default_rng(seed)
    grid = rng.choice([8, 0.01]) if ties else 0.01

    def box(width, height):
        sides = np.minimum(rng.choice([16, 32, 64, 96, 130]) * rng.choice([1, 1, 1.3], 2), 150)
        return np.append(rng.random(2) * ([width, height] - sides), sides)

    def record(image, category, numbers, compressed):
        x, y, w, h = numbers = (np.abs(numbers) / grid).round() * grid
        made = {"image_id": image["id"], "category_id": int(category), "bbox": numbers.tolist()}
        if masks:
            polygons = [
                [x, y, x + w, y, x + w, y + h, x + w / 3, y + h],
                [x, y, x, y + h, x + 3, y],
            ]
            made["segmentation"] = [list(map(float, polygon)) for polygon in polygons]
        if masks and compressed:
            drawn = runs.frPyObjects(made["segmentation"], image["height"], image["width"])
            merged = runs.merge(drawn)
            made["segmentation"] = merged | {"counts": merged["counts"].decode()}
        return made

    listed, objects, results = [], [], []
    for number in rng.permutation(3 * images)[:images].tolist():
        width, height = rng.integers(160, 260, 2).tolist()
        image = {"id": number, "file_name": f"{number:04}.png", "width": width, "height": height}
        listed.append(image)
        numbers, category = box(width, height), rng.choice(list(classes))
        for _ in range(rng.choice([0, 1, 3, 6]) if objects else 6):
            if rng.random() < 0.7:
                numbers, category = box(width, height), rng.choice(list(classes))
            is_crowd = crowds and rng.random() < 0.1
            made = record(image, category, numbers + rng.normal(0, 2, 4), is_crowd)
            area = made["bbox"][2] * made["bbox"][3] * (rng.choice([1, 0.7]) if crowds else 1)
            objects.append(made | {"id": len(objects) + 1, "area": area, "iscrowd": int(is_crowd)})
            for _ in range(rng.choice([0, 1, 1, 2, 3])):
                moved = numbers + rng.normal(0, 0.06, 4) * np.tile(numbers[2:], 2)
                results.append(record(image, category, moved, True))
        for _ in range(rng.choice([0, 0, 2])):
            results.append(record(image, rng.choice(list(classes)), box(width, height), True))
    results = [
        results[at] | {"score": round(rng.random(), 1 if ties else 9)}
        for at in rng.permutation(len(results))
    ]
    categories = [{"id": number, "name": name} for number, name in classes.items()]
    return {"images": listed, "annotations": objects, "categories": categories}, results


def evaluated(document, results, shape="box", thresholds=None):
    """pycocotools' precisions, by threshold, recall, class and size."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = copy.deepcopy(document)
        truth.createIndex()
        kind = {"box": "bbox", "mask": "segm"}[shape]
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
        evaluation.params.maxDets = [100]
        if thresholds:
            evaluation.params.iouThrs = np.array(thresholds)
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation.eval["precision"][..., 0]


def mean(precisions):
    return precisions[precisions > -1].mean() if (precisions > -1).any() else None


def expected(name, document, results):
    whole, _, threshold = name.partition("@")
    shape, _, *size = whole.split("_")
    precisions = evaluated(document, results, shape, [float(threshold)] if threshold else None)
    return mean(precisions[..., SIZES.index("".join(size))])


def corners(record):
    x, y, w, h = record["bbox"]
    return [x, y, x + w, y + h]


def fractions(record, document):
    """The box as YOLO has it."""
    (image,) = (each for each in document["images"] if each["id"] == record["image_id"])
    (x, y, w, h), wide, high = record["bbox"], image["width"], image["height"]
    return [(x + w / 2) / wide, (y + h / 2) / high, w / wide, h / high]


def yolo_files(document, records, folder="labels"):
    """A text file for each image that has a box."""
    numbers = [category["id"] for category in document["categories"]]
    files = {}
    for record in records:
        words = [numbers.index(record["category_id"]), *fractions(record, document)]
        words += [record["score"]] if "score" in record else []
        name = f"{folder}/{record['image_id']:04}.txt"
        files[name] = files.get(name, "") + " ".join(map(str, words)) + "\n"
    return files


@cache
def as_arrays(seed, images):
    document, results = scene(seed, images, masks=True, ties=False)
    labels = seal(dumped(document), "mask_ap")
    return labels.answers.truth, predict(labels, dumped(results)).predicted


def as_files(truth, predicted):
    """Stored labels and predictions as annotations and results again."""

    def records(values):
        return [
            {"image_id": image, "category_id": each["class"], "bbox": [each[side] for side in BOX]}
            | {"segmentation": json.loads(each["mask"]), "area": each["area"]}
            | {"iscrowd": each.get("crowd"), "score": each.get("score")}
            for image, objects in enumerate(values.to_list())
            for each in objects
        ]

    objects, results = records(truth.values), records(predicted.values)
    sizes = {each["image_id"]: each["segmentation"]["size"] for each in results}
    images = [(n, *sizes.get(n, (260, 260))) for n in range(len(truth))]
    return {
        "images": [{"id": n, "height": height, "width": width} for n, height, width in images],
        "annotations": [each | {"id": number} for number, each in enumerate(objects, 1)],
        "categories": [{"id": number} for number in range(truth.class_count)],
    }, results


def perfect_boxes(labels):
    objects, images = flat(labels)
    is_single = ~objects["crowd"].to_numpy()
    runs_of = objects["mask"].str.extract_groups(r'"size":\[(\d+),(\d+)').struct.unnest()
    sizes = runs_of.cast(pl.Float64).with_columns(pl.all().max().over(pl.Series(images)))
    masks = outlines.draw(objects["mask"], sizes.fill_null(260).to_numpy()).masks
    found = objects.with_columns(masks, score=1.0).filter(is_single)
    return Predicted(ranked_by_image(found, images[is_single], np.arange(len(labels))))
