"""From files to scores, against pycocotools."""

from dataclasses import replace

import numpy as np
import pytest

from holdout_service.metrics import Sample, score
from holdout_service.tasks import find_metric
from holdout_service.tasks.detection import coco, matching, metrics
from holdout_service.tasks.detection.metrics import THRESHOLDS
from tests.datasets.helpers import predict, seal, value
from tests.detection.scenes import SIZES, dumped, evaluated, expected, mean, scene
from tests.support.messages import codes


@pytest.mark.parametrize("shape", ["box", "mask"])
@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 120), marks=pytest.mark.heavy)])
def test_every_threshold_size_and_class_equals_pycocotools(shape, seeds, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 7)
    monkeypatch.setattr(coco, "_PIECE_BYTES", 500)
    for seed in seeds:
        document, results = scene(seed, masks=shape == "mask")
        if shape == "mask" and seed % 2:
            results = [{k: v for k, v in each.items() if k != "bbox"} for each in results]
        precisions = evaluated(document, results, shape)
        wanted = {f"{shape}_ap_{s}".strip("_"): precisions[..., n] for n, s in enumerate(SIZES)}
        for level, threshold in enumerate(THRESHOLDS):
            wanted[f"{shape}_ap@{round(threshold, 2)}"] = precisions[level, ..., 0]
        for place, key in enumerate(["person", "traffic_light", "dog"]):
            wanted[f"{shape}_ap:{key}"] = precisions[:, :, place, 0]
        wanted = {name: mean(part) for name, part in wanted.items() if mean(part) is not None}

        labels = seal(dumped(document), *wanted)
        predicted = predict(labels, dumped(results)).predicted
        found = score(labels.layout.newest_metrics(), labels.answers.truth, predicted).estimates

        assert {n: each.value for n, each in found.items()} == pytest.approx(wanted, abs=1e-12), (
            seed
        )


@pytest.mark.parametrize("name", ["box_ap@0.3", "box_ap@1", "box_ap_small@0.5"])
def test_other_thresholds_equal_pycocotools(name):
    document, results = scene(1)

    found = value(seal(dumped(document), name), dumped(results))

    assert found == pytest.approx(expected(name, document, results), abs=1e-12)


@pytest.mark.parametrize(("alarms", "is_found"), [(99, True), (100, False)])
def test_only_a_hundred_boxes_of_a_class_count_in_an_image(alarms, is_found):
    hit = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20], "score": 0.5}
    document = {
        "images": [{"id": n, "width": 99, "height": 99} for n in (1, 2)],
        "annotations": [hit | {"id": 1, "area": 400, "iscrowd": 0}],
        "categories": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}],
    }
    alarm = hit | {"bbox": [60, 60, 5, 5]}
    results = [*[alarm | {"category_id": 2}] * 50, *[alarm] * alarms, hit]
    labels = seal(dumped(document))

    found = value(labels, dumped(results))

    assert found == pytest.approx(expected("box_ap", document, results))
    assert found == pytest.approx(0.01 * is_found)
    assert ("boxes_capped" in codes(predict(labels, dumped(results)))) != is_found


def test_influences_are_the_derivatives_of_the_area_under_the_curve(monkeypatch):
    document, results = scene(5, 30, ties=False)
    labels = seal(dumped(document))
    predicted, rng = predict(labels, dumped(results)).predicted, np.random.default_rng(0)
    truth = replace(labels.answers.truth, weights=rng.uniform(1, 3, 30))
    metric, direction, step = find_metric("box_ap", "detection"), rng.normal(size=30), 1e-7
    monkeypatch.setattr(metrics, "_concentrations", lambda *_: np.zeros(3))
    sample, curve = Sample(truth, predicted), metrics._curve
    measured = metric.measure(sample)

    monkeypatch.setattr(metrics, "_curve", lambda *a: curve(*a)._replace(value=curve(*a).area))
    up, down = (
        metric.measure(Sample(replace(truth, weights=truth.weights * (1 + move)), predicted)).value
        for move in (step * direction, -step * direction)
    )

    assert up == pytest.approx(measured.value, abs=0.01)
    assert sample.weights * measured.influences @ direction == pytest.approx((up - down) / 2 / step)


@pytest.mark.parametrize(("order", "found"), [((0, 4), 1), ((4, 0), 51 / 101)])
def test_of_two_objects_with_equal_ious_the_later_is_taken(order, found):
    def box(x, **others):
        return {"image_id": 1, "category_id": 1, "bbox": [x, 9, 10, 10], **others}

    document = {
        "images": [{"id": n, "width": 99, "height": 99} for n in (1, 2)],
        "annotations": [box(x, id=1 + x, area=100, iscrowd=0) for x in order],
        "categories": [{"id": 1, "name": "a"}],
    }
    results = [box(2, score=0.9), box(0, score=0.8)]

    assert value(seal(dumped(document), "box_ap@0.5"), dumped(results)) == pytest.approx(found)
    assert expected("box_ap@0.5", document, results) == pytest.approx(found)
