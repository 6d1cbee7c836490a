"""A whole submission of boxes, with its intervals, against pycocotools' and hotcoco's bare scores.

`python benchmarks/detection.py [IMAGES]`. An image has about 7 objects and 100 predictions, as in
COCO's validation set. The tools have the annotations loaded already, as the vault has them sealed.
pycocotools takes long, and runs once. The second figure compares IMAGES with a tenth of them.
"""

import contextlib
import io
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hotcoco
import numpy as np
import polars as pl
import psutil
from harness import fresh_server, verdict
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

IMAGES = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
CLASSES, PREDICTIONS, RUNS = 80, 100, 3
SLOWEST = 5000  # images. On more, the tools are left out.


def records(images: np.ndarray, classes: np.ndarray, boxes: np.ndarray, **others: Any) -> Any:
    bbox = pl.Series(boxes.round(2)).arr.to_list()
    return pl.DataFrame({"image_id": images, "category_id": classes + 1, "bbox": bbox, **others})


def write_files(folder: Path, images: int) -> tuple[Path, list[Path]]:
    """Write annotations, and results for each run. Half of the results lie near an object."""
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1, CLASSES + 1) ** 1.1
    odds /= odds.sum()

    def random_boxes(count: int) -> np.ndarray:
        sides = np.minimum(
            rng.lognormal(4, 0.9, (count, 1)) * rng.uniform(0.6, 1.4, (count, 2)), 470
        )
        return np.hstack([rng.random((count, 2)) * ([640, 480] - sides), sides])

    counts = 1 + rng.negative_binomial(1, 0.137, images)
    owners = np.repeat(np.arange(images), counts)
    boxes, classes = random_boxes(len(owners)), rng.choice(CLASSES, len(owners), p=odds)
    crowds = (rng.random(len(owners)) < 0.01).astype(int)
    areas, ids = 0.6 * boxes[:, 2] * boxes[:, 3], np.arange(1, len(owners) + 1)
    document = {
        "images": [{"id": n, "width": 640, "height": 480} for n in range(images)],
        "annotations": records(
            owners, classes, boxes, area=areas, iscrowd=crowds, id=ids
        ).to_dicts(),
        "categories": [{"id": n + 1, "name": f"c{n}"} for n in range(CLASSES)],
    }
    (annotations := folder / f"{images}.json").write_text(json.dumps(document))

    places, paths = np.repeat(np.arange(images), PREDICTIONS), []
    for run in range(RUNS):
        count = len(places)
        sources = (counts.cumsum() - counts)[places] + rng.integers(counts[places])
        blur, is_near = rng.uniform(0.02, 0.5, (count, 1)), rng.random(count) < 0.5
        near = boxes[sources] + blur * rng.normal(size=(count, 4)) * np.tile(boxes[sources, 2:], 2)
        found = np.where(is_near[:, None], near, random_boxes(count)).clip(0, 470)
        found[:, 2:] = np.minimum(found[:, 2:], [640, 480] - found[:, :2])
        kinds = np.where(is_near, classes[sources], rng.choice(CLASSES, count, p=odds))
        scores = (rng.random(count) * np.where(is_near, np.exp(-12 * blur[:, 0]), 0.1)).round(5)
        paths.append(folder / f"{images}-{run}.json")
        records(places, kinds, found, score=scores).write_json(paths[-1])
    return annotations, paths


def timed(call: Callable[[], float], *others: psutil.Process) -> tuple[float, float, float]:
    """Return the value, the seconds, and the CPU seconds of this process and the `others`."""

    def clocks() -> np.ndarray:
        used = time.process_time() + sum(sum(each.cpu_times()[:2]) for each in others)
        return np.array([time.perf_counter(), used])

    start = clocks()
    return call(), *(clocks() - start)


def by_tool(load: Any, evaluator: Any, annotations: Path, results: Path) -> tuple[float, ...]:
    def score() -> float:
        evaluation = evaluator(truth, truth.loadRes(str(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return float(evaluation.stats[0])

    with contextlib.redirect_stdout(io.StringIO()):
        truth = load(str(annotations))
        return timed(score)


def by_vault(server: Any, annotations: Path, results: list[Path]) -> tuple[float, ...]:
    """Return the first file's value, and the median times."""
    vault = server.admin()
    test_set = vault.seal(f"set-{annotations.stem}", annotations, digits="full")
    process, runs = psutil.Process(server.process.pid), []
    for path in results:
        spec = test_set.freeze({"model": path.name})

        def submit(spec: Any = spec, path: Path = path) -> float:
            return test_set.submit(spec, path).scores["box_ap"].value

        runs.append(timed(submit, process, *process.children(recursive=True)))
    values, *times = zip(*runs, strict=True)
    return values[0], *map(statistics.median, times)


with tempfile.TemporaryDirectory() as temporary, fresh_server() as server:
    tenth = by_vault(server, *write_files(Path(temporary), IMAGES // 10))
    annotations, results = write_files(Path(temporary), IMAGES)
    figures = {"Holdout": by_vault(server, annotations, results)}
    if IMAGES <= SLOWEST:
        figures["hotcoco"] = by_tool(hotcoco.COCO, hotcoco.COCOeval, annotations, results[0])
        figures["pycocotools"] = by_tool(COCO, COCOeval, annotations, results[0])

ours = figures["Holdout"]
for name, (value, seconds, cpu) in {"Holdout, a tenth": tenth, **figures}.items():
    print(f"{name}: box_ap {value:.6f} in {seconds:.2f} s, {cpu:.2f} CPU s")
are_met = [verdict("Ten times the images, in CPU time", ours[2] / tenth[2], "at most", 13)]
if theirs := figures.get("pycocotools"):
    assert abs(ours[0] - theirs[0]) < 1e-9
    print(f"hotcoco's speed-up, in CPU time: {theirs[2] / figures['hotcoco'][2]:.2f}×")
    are_met.append(verdict("Holdout's speed-up, in CPU time", theirs[2] / ours[2], "at least", 15))
sys.exit(not all(are_met))
