"""Detection on a real server, from sealing to the export."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.mask import encode

from holdout.protocol.checkpoints import VerifierKey
from holdout_service.vault.evidence.recompute import recompute
from tests.detection.scenes import corners, evaluated, expected, mean, scene
from tests.support.media import png
from tests.support.media import zipped as zipped_files
from tests.support.messages import options, refused_with


def submit(test_set, predictions, model="any", **settings):
    return test_set.submit(test_set.freeze({"model": model}), predictions, **settings)


def only(document, results, images):
    images = set(map(int, images))
    return (
        document
        | {
            "images": [each for each in document["images"] if each["id"] in images],
            "annotations": [each for each in document["annotations"] if each["image_id"] in images],
        },
        [each for each in results if each["image_id"] in images],
    )


def test_cocos_published_figures(sqlite_vault, name, shared_data):
    folder = shared_data / "coco"
    test_set = sqlite_vault.seal(name, folder / "instances_val2014_100.json")

    result = submit(test_set, folder / "instances_val2014_fakebbox100_results.json")

    assert [score.value for score in result.scores.values()] == [0.505, 0.697, 0.573]


def test_a_question_spends_nothing_and_nothing_served_tells_of_a_box(sqlite_vault, name):
    document, results = scene(0, 20)
    for image in document["images"]:
        image["objects_seen"] = sum(a["image_id"] == image["id"] for a in document["annotations"])
    test_set = sqlite_vault.split(name, document, test=0.5, digits="full", looks=1)
    spec = test_set.freeze({"model": "any"})
    inputs = test_set.inputs(spec)
    document, results = only(document, results, inputs["image_id"])
    wrong = [each | {"bbox": corners(each)} for each in results]

    with refused_with("box_form") as refused:
        test_set.submit(spec, wrong)
    result = test_set.submit(spec, wrong, read_as=options(refused.value)[0][1])

    assert result.scores["box_ap"].value == pytest.approx(expected("box_ap", document, results))
    assert inputs.columns == ["image_id", "file_name", "width", "height"]
    assert {
        cell for row in test_set.template().to_records() for cell in list(row.values())[1:]
    } == {None}


@pytest.mark.heavy
def test_weights_groups_slices_and_comparisons(sqlite_vault, name):
    document, results = scene(1, 120, ties=False)
    for place, image in enumerate(document["images"]):
        image |= {"w": 1 + place % 2, "video_id": place // 3, "light": ["day", "night"][place % 2]}
    with refused_with("invalid_file") as refused:
        sqlite_vault.seal(name, document)
    assert ("group", "video_id") in options(refused.value)
    settings = {"weight": "w", "group": "video_id", "slices": "light", "open_slices": True}
    test_set = sqlite_vault.seal(name, document, digits="full", **settings)
    night, at_night = only(document, results, [each["id"] for each in document["images"][1::2]])
    twice = document | {
        "images": document["images"] + [each | {"id": -1 - each["id"]} for each in night["images"]],
        "annotations": document["annotations"]
        + [
            a | {"id": 9999 + a["id"], "image_id": -1 - a["image_id"]} for a in night["annotations"]
        ],
    }
    copies = [each | {"image_id": -1 - each["image_id"]} for each in at_night]

    first, second = submit(test_set, results), submit(test_set, results[20:], "other")
    gap = test_set.compare(first.spec, second.spec).differences["box_ap"]

    score = first.scores["box_ap"]
    assert score.value == pytest.approx(expected("box_ap", twice, results + copies))
    assert first.slices["light"]["night"]["box_ap"].value == pytest.approx(
        expected("box_ap", night, at_night)
    )
    assert gap.value == pytest.approx(score.value - second.scores["box_ap"].value)
    assert 0 < gap.high - gap.low < (score.high - score.low) / 2


@pytest.mark.heavy
def test_a_test_part_that_came_cut_keeps_its_sizes_and_dev_is_scored(sqlite_vault, name):
    document, results = scene(2, 60, masks=True)
    ids = [image["id"] for image in document["images"]]
    (rest, _), (test, for_test) = (
        only(document, results, ids[:40]),
        only(document, results, ids[40:]),
    )
    settings = {"metrics": "mask_ap", "digits": "full", "dev": 0.4}
    test_set = sqlite_vault.split(name, rest, test_data=test, **settings)
    dev = only(document, results, test_set.dev()["image_id"])

    assert submit(test_set, for_test).scores["mask_ap"].value == pytest.approx(
        expected("mask_ap", test, for_test)
    )
    assert test_set.check(dev[1], on="dev").scores["mask_ap"].value == pytest.approx(
        expected("mask_ap", *dev)
    )


@pytest.mark.heavy
def test_amending_and_the_export(sqlite_vault, name, tmp_path):
    document, results = scene(3, 30, masks=True)
    test_set = sqlite_vault.seal(name, document, digits="full")
    submit(test_set, results)
    first, second = (image["id"] for image in document["images"][:2])
    fixed = document | {
        "annotations": [a for a in document["annotations"][2:] if a["image_id"] != second]
    }
    changes = {"name": f"{name}-2", "reason": "r", "metrics": ["box_ap", "box_ap:dog", "mask_ap"]}
    changes |= {"classes": ["dog", "person", "traffic light"]}
    fixes, _ = only(fixed, [], [first, second])

    with refused_with("unscored_predictions"):
        test_set.amend(fixes, **changes)
    successor = test_set.amend(fixes, allow_unscored=True, **changes)
    (carried,) = (spec.result for spec in successor.specs())
    again = submit(successor, results, "other")

    precisions = evaluated(fixed, results)
    assert {name: score.value for name, score in carried.scores.items()} == pytest.approx(
        {"box_ap": mean(precisions[..., 0]), "box_ap:dog": mean(precisions[:, :, 2, 0])}
    )
    assert again.scores["mask_ap"].value == pytest.approx(expected("mask_ap", fixed, results))
    successor.close()
    test_set.retire()
    successor.retire()
    export = successor.export(tmp_path / "export.json", labels=True)
    assert recompute(export, [VerifierKey.parse(sqlite_vault.key())], tmp_path).scores == 5


@pytest.mark.heavy
def test_cocos_own_polygons_and_crowds_as_masks(sqlite_vault, name, shared_data):
    path = shared_data / "coco" / "instances_val2014_100.json"
    truth, rng, results = COCO(path), np.random.default_rng(0), []
    for each in truth.anns.values():
        runs = encode(np.asfortranarray(np.roll(truth.annToMask(each), rng.integers(-4, 5), 1)))
        named = {key: each[key] for key in ("image_id", "category_id")}
        results.append(named | {"segmentation": runs, "score": round(rng.random(), 2)})
    metrics = ["mask_ap", "mask_ap_small", "box_ap"]
    test_set = sqlite_vault.seal(name, truth, metrics=metrics, digits="full")

    scores = submit(test_set, results).scores

    for metric in metrics:
        assert scores[metric].value == pytest.approx(expected(metric, truth.dataset, results))


def test_a_folder_tells_its_task(sqlite_vault, name):
    texts = {f"labels/{n}.txt": f"{n % 2} 0.5 0.5 0.{n + 1} 0.2\n" for n in range(6)}
    photos = {f"{kind}/{n}.png": png(n) for n, kind in enumerate(["cat", "dog"] * 3)}
    beside = {path.replace(".png", ".txt"): "0 0.5 0.5 0.2 0.2" for path in photos}

    assert sqlite_vault.seal(name, zipped_files(texts)).task == "detection"
    assert sqlite_vault.seal(f"{name}-2", zipped_files(photos | beside)).task == "binary"
