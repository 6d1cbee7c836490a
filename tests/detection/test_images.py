"""Boxes with their images, on a real server."""

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.mask import encode

from tests.detection.scenes import corners, dumped, expected, scene, yolo_files
from tests.detection.test_served import only, submit
from tests.support.messages import options, refused_with
from tests.support.runners import run_jobs

pytestmark = pytest.mark.heavy

DOCUMENT, RESULTS = scene(0, 30, ties=False, crowds=False)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def draw_images(folder, images):
    """The first pixel tells which image it is."""
    folder.mkdir(parents=True)
    for each in images:
        noise = np.random.default_rng(each["id"]).integers(0, 256, (6, 6), np.uint8)
        image = Image.fromarray(noise).resize((each["width"], each["height"]))
        image.putpixel((0, 0), each["id"])
        image.save(folder / each["file_name"])
    return folder


def number_of(path):
    with Image.open(path) as image:
        return image.getpixel((0, 0))


@pytest.mark.parametrize("form", ["coco", "yolo", "yolo apart"])
def test_a_split_serves_what_trainers_read_and_scores_the_served_images(
    sqlite_vault, name, tmp_path, form
):
    images = draw_images(tmp_path / "data" / "images", DOCUMENT["images"])
    texts = yolo_files(DOCUMENT, DOCUMENT["annotations"])
    write(tmp_path / "data", texts | {"labels/classes.txt": "person\ntraffic light\ndog"})
    settings = {"digits": "full", "test": 0.4}
    if form == "coco":
        test_set = sqlite_vault.split(name, DOCUMENT, files=images, digits="full", test=0.4)
    elif form == "yolo":
        test_set = sqlite_vault.split(name, tmp_path / "data", **settings)
    else:
        labels = tmp_path / "data" / "labels"
        with refused_with("unlabelled_images") as refused:
            sqlite_vault.split(name, labels, files=images, **settings)
        answer = options(refused.value)[0][1]
        test_set = sqlite_vault.split(name, labels, files=images, read_as=answer, **settings)

    train, test = tmp_path / "train", tmp_path / "test"
    test_set.train(out=train)
    served = COCO(train / "annotations.json")
    for image in served.imgs.values():
        number, found = number_of(train / image["file_name"]), served.imgToAnns[image["id"]]
        objects = only(DOCUMENT, [], [number])[0]["annotations"]
        lines = (train / image["file_name"]).with_suffix(".txt").read_text()
        assert np.allclose([a["bbox"] for a in found], [a["bbox"] for a in objects])
        assert list(map(float, lines.split())) == pytest.approx(
            list(map(float, texts.get(f"labels/{number:04}.txt", "").split())), abs=1e-6
        )

    spec = test_set.freeze({"model": "any"}, train=train)
    test_set.inputs(spec, out=test)
    stems = {number_of(path): path.stem for path in (test / "files").iterdir()}
    document, results = only(DOCUMENT, RESULTS, stems)
    names = {each["id"]: each["name"] for each in DOCUMENT["categories"]}
    sent = [
        each | {"image_id": stems[each["image_id"]], "category_id": names[each["category_id"]]}
        for each in results
    ]

    assert {path.suffix for path in test.rglob("*.*")} == {".png", ".csv"}
    assert sum(test_set.info["split"]["rows"].values()) == 30
    assert test_set.submit(spec, dumped(sent)).scores["box_ap"].value == pytest.approx(
        expected("box_ap", document, results)
    )


def test_yolo_polygons_are_masks_and_corrections_take_the_sets_sizes(sqlite_vault, name, tmp_path):
    triangle, box = "0.1 0.1 0.9 0.1 0.9 0.9", "0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9"
    images = [{"id": n, "file_name": f"{n}.png", "width": 200, "height": 100} for n in (1, 2)]
    folder = write(draw_images(tmp_path / "data", images), {"1.txt": f"0 {triangle}"})
    settings = {"task": "detection", "metrics": ["mask_ap@0.75", "box_ap"], "keep": "image"}
    test_set = sqlite_vault.seal(name, folder, **settings)

    result = submit(test_set, write(tmp_path / "found", {"1.txt": f"0 {box} 0.9"}))
    fixes = write(tmp_path / "fixes", {"1.txt": f"0 {box}"})
    (carried,) = test_set.amend(fixes, name=f"{name}-2", reason="r").specs()

    assert [score.value for score in result.scores.values()] == [0, 1]
    assert [score.value for score in carried.result.scores.values()] == [1, 1]


def test_evaluating_a_function_that_answers_as_torchvision_does(sqlite_vault, name, tmp_path):
    images = draw_images(tmp_path / "images", DOCUMENT["images"])
    test_set = sqlite_vault.seal(name, DOCUMENT, files=images, digits="full")

    def detect(paths):
        found = ([r for r in RESULTS if r["image_id"] == number_of(path)] for path in paths)
        return [
            {
                "boxes": np.reshape(list(map(corners, boxes)), (-1, 4)),
                "labels": np.array([box["category_id"] for box in boxes], int),
                "scores": np.array([box["score"] for box in boxes]),
            }
            for boxes in found
        ]

    assert test_set.evaluate(detect).scores["box_ap"].value == pytest.approx(
        expected("box_ap", DOCUMENT, RESULTS)
    )


WHOLE_IMAGES = """
import csv, json, os
found = [
    {"image_id": row["image_id"], "category_id": 1, "score": 1}
    | {"segmentation": [[0, 0, w, 0, w, h, 0, h]]}
    for row in csv.DictReader(open(os.environ["HOLDOUT_INPUT"] + "/inputs.csv"))
    for w, h in [(int(row["width"]), int(row["height"]))]
]
json.dump(found, open(os.environ["HOLDOUT_OUTPUT"] + "/results.json", "w"))
"""


def test_a_job_finds_masks_in_hidden_images(sqlite_vault, new_user, name, tmp_path):
    document, _ = scene(0, 12, masks=True)
    examples = [{"id": 200, "file_name": "e.png", "width": 50, "height": 70}]
    settings = {"metrics": "mask_ap@0.1", "digits": "full", "hidden_inputs": True}
    test_set = sqlite_vault.seal(
        name,
        document,
        files=draw_images(tmp_path / "images", document["images"]),
        example_inputs=draw_images(tmp_path / "examples", examples),
        **settings,
    )
    test_set.grant((runner := new_user(sqlite_vault, "box")).name, "runner")
    model = write(tmp_path / "model", {"main.py": WHOLE_IMAGES})

    job = test_set.run(model, command="python main.py", wait=False)
    run_jobs(runner)

    results = [
        {"image_id": each["id"], "category_id": 1, "score": 1}
        | {"segmentation": encode(np.ones((each["height"], each["width"]), np.uint8, order="F"))}
        for each in document["images"]
    ]
    score = job.wait().scores["mask_ap@0.1"].value
    assert 0 < score == pytest.approx(expected("mask_ap@0.1", document, results))
