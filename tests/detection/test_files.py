"""Each form of the same boxes gives the same score, and each likely mistake a question."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdout._models.uploads import as_upload
from holdout_service import datasets
from holdout_service.messages import Refusal
from holdout_service.tasks.detection import outlines
from tests.datasets.helpers import LIMITS, predict, refusal, seal, value, zipped
from tests.detection.scenes import CLASSES, corners, dumped, expected, fractions, scene, yolo_files
from tests.support.messages import codes, options, refused_with

DOCUMENT, RESULTS = scene(0, 20, ties=False, crowds=False)
OBJECTS, IMAGES = DOCUMENT["annotations"], {image["id"]: image for image in DOCUMENT["images"]}
CORNERS = ["xmin", "ymin", "xmax", "ymax"]
NAMES = "names: [person, traffic light, dog]\n"


@pytest.fixture(scope="module")
def labels():
    return seal(dumped(DOCUMENT))


@pytest.fixture(scope="module")
def right():
    return pytest.approx(expected("box_ap", DOCUMENT, RESULTS), abs=1e-12)


def mostly_heavy(forms, *quick):
    return [pytest.param(form, marks=[] if form in quick else pytest.mark.heavy) for form in forms]


def table(records, columns, numbers=lambda record: record["bbox"], **others):
    rows = [
        {name: read(record) for name, read in others.items()}
        | dict(zip(columns, numbers(record), strict=True))
        for record in records
    ]
    return pd.DataFrame(rows)


def csv(frame, **style):
    return frame.to_csv(index=False, **style).encode()


def changed(**fields):
    return dumped([each | {name: read(each) for name, read in fields.items()} for each in RESULTS])


def per_image(records, **fields):
    return {
        image: {
            name: np.array([read(each) for each in records if each["image_id"] == image])
            for name, read in fields.items()
        }
        for image in IMAGES
    }


def voc_table():
    frame = table(
        OBJECTS, CORNERS, corners, image_id=lambda r: r["image_id"],
        label=lambda r: CLASSES[r["category_id"]], size=lambda r: r["area"],
    )  # fmt: skip
    sizes = pd.DataFrame(IMAGES.values()).rename(columns={"id": "image_id"})
    return sizes.merge(frame, how="left")


BY_NAME = {"image_id": lambda r: r["image_id"], "conf": lambda r: r["score"]}
BY_NAME["class"] = lambda r: CLASSES[r["category_id"]]
TORCHVISION = {"boxes": corners, "labels": lambda r: r["category_id"], "scores": BY_NAME["conf"]}

PREDICTIONS = {
    "indented": lambda: json.dumps(RESULTS, indent=2).encode("utf-16"),
    "lines": lambda: b"\n".join(map(dumped, RESULTS)),
    "envelope": lambda: dumped({"annotations": RESULTS}),
    "document": lambda: dumped(DOCUMENT | {"annotations": RESULTS}),
    "zipped": lambda: zipped({"results.json": dumped(RESULTS)}),
    "ids as text": lambda: changed(image_id=lambda r: f"{r['image_id']:04}.png"),
    "printed lists": lambda: csv(pd.DataFrame(RESULTS)),
    "corners": lambda: csv(table(RESULTS, ["X1", "Y1", "X2", "Y2"], corners, **BY_NAME)),
    "European": lambda: csv(
        table(RESULTS, ["left", "top", "width", "height"], **BY_NAME), sep=";", decimal=","
    ),
    "records": lambda: as_upload(RESULTS),
    "torchvision": lambda: as_upload(
        list(per_image(RESULTS, **TORCHVISION).values()), ids=list(IMAGES), id_columns=["image_id"]
    ),
    "by id": lambda: as_upload(per_image(RESULTS, **TORCHVISION), id_columns=["image_id"]),
    "pipeline": lambda: dumped(
        {
            image: [
                {
                    "score": r["score"],
                    "label": BY_NAME["class"](r),
                    "box": dict(zip(CORNERS, corners(r), strict=True)),
                }
                for r in RESULTS
                if r["image_id"] == image
            ]
            for image in IMAGES
        }
    ),
}


@pytest.mark.parametrize("form", mostly_heavy(PREDICTIONS, "corners", "torchvision"))
def test_predictions_score_the_same_in_every_form(labels, right, form):
    assert value(labels, PREDICTIONS[form]()) == right


LABELS = {
    "object": lambda: as_upload(DOCUMENT),
    "NaN": lambda: dumped(DOCUMENT | {"info": {"year": float("nan")}}),
    "floats": lambda: dumped(json.loads(dumped(DOCUMENT), parse_int=float)),
    "table": lambda: csv(voc_table()),
    "records of lists": lambda: as_upload(
        [
            IMAGES[image] | {"image_id": image, "objects": objects}
            for image, objects in per_image(
                OBJECTS, bbox=lambda r: r["bbox"], category=BY_NAME["class"]
            ).items()
        ]
    ),
}


@pytest.mark.parametrize("form", mostly_heavy(LABELS, "table"))
def test_labels_score_the_same_in_every_form_and_are_recognised(right, form):
    labels = seal(LABELS[form]())

    assert (labels.layout.task, labels.layout.rows) == ("detection", 20)
    assert value(labels, PREDICTIONS["corners"]()) == right


def test_a_yolo_folder_without_images_takes_fractions(right):
    empty = {f"labels/{image:04}.txt": "" for image in IMAGES}
    folder = zipped(empty | yolo_files(DOCUMENT, OBJECTS) | {"data.yaml": NAMES})

    labels = seal(folder, task="detection")

    assert (labels.layout.rows, labels.layout.classes) == (20, tuple(CLASSES.values()))
    assert value(labels, zipped(yolo_files(DOCUMENT, RESULTS))) == right
    assert codes(refusal(predict, labels, PREDICTIONS["corners"]())) == ["image_sizes"]


def test_of_a_yolo_folder_with_parts_only_the_test_part_is_sealed():
    line = "0 0.5 0.5 0.2 0.2"
    files = {"labels/train/a.txt": line, "labels/val/b.txt": line}
    test = {"labels/test/c.txt": line, "images/test/c.png": "", "images/test/d.png": ""}

    labels = seal(zipped(files | test | {"images/new/e.png": ""}), task="detection")

    assert labels.ids.columns["image"].to_list() == ["c", "d"]
    assert codes(refusal(seal, zipped(files), task="detection")) == ["no_test_part"]


def test_yolo_predictions_need_their_scores(labels):
    refused = refusal(predict, labels, zipped(yolo_files(DOCUMENT, OBJECTS)))

    assert codes(refused) == ["invalid_yolo"]


@pytest.mark.parametrize("form", mostly_heavy(["csv", "parquet"], "csv"))
def test_what_the_vault_serves_reads_back(labels, right, form):
    predicted = predict(labels, dumped(RESULTS)).predicted
    served = datasets.labels_frame(labels.layout, labels.ids, labels.answers)
    sent = datasets.predictions_frame(labels.layout, labels.ids, predicted)

    again = seal(datasets.write_table(served, form))

    assert again.digest() == labels.digest()
    assert value(again, datasets.write_table(sent, form)) == right


def test_shards_in_any_order_are_the_same_predictions(labels):
    shards = dumped(RESULTS[20:][::-1]), dumped(RESULTS[:20])

    assert predict(labels, *shards).digest == predict(labels, dumped(RESULTS)).digest


def scaled(record):
    image = IMAGES[record["image_id"]]
    return (np.array(record["bbox"]) / ([image["width"], image["height"]] * 2)).tolist()


MISTAKES = {
    "xyxy": ("box_form", lambda: changed(bbox=corners)),
    "xywh": ("box_form", lambda: csv(table(RESULTS, CORNERS, **BY_NAME))),
    "fractions": ("box_units", lambda: changed(bbox=scaled)),
    "cxcywh fractions": (
        "box_units box_form",
        lambda: changed(bbox=lambda r: fractions(r, DOCUMENT)),
    ),
    "classes-plus-1": (
        "unknown_classes",
        lambda: changed(category_id=lambda r: r["category_id"] - 1),
    ),
    "classes-minus-1": (
        "unknown_classes",
        lambda: changed(category_id=lambda r: r["category_id"] + 1),
    ),
    "classes-from-0": ("unknown_classes", lambda: zipped(yolo_files(DOCUMENT, RESULTS))),
    "known-classes": (
        "unknown_classes",
        lambda: dumped([*RESULTS, RESULTS[0] | {"category_id": 77}]),
    ),
}


@pytest.mark.parametrize("answer", MISTAKES)
def test_a_mistake_is_a_question_whose_answer_gives_the_right_score(labels, right, answer):
    asked, make = MISTAKES[answer]

    refused = refusal(predict, labels, make())

    assert codes(refused) == asked.split()
    assert {problem.options[0].value for problem in refused.problems} == set(answer.split())
    assert value(labels, make(), read_as=tuple(answer.split())) == right


@pytest.mark.heavy
def test_corners_are_noticed_without_the_images_sizes():
    labels = seal(csv(voc_table().drop(columns=["width", "height"])))
    wrong = csv(table(RESULTS, "xywh", corners, **BY_NAME))

    assert options(refusal(predict, labels, wrong))[0] == ("read_as", "xyxy")


def test_boxes_of_resized_images_are_a_question(labels):
    refused = refusal(predict, labels, changed(bbox=lambda r: [3 * n for n in r["bbox"]]))

    assert codes(refused) == ["boxes_outside"]


@pytest.mark.heavy
def test_labels_with_corners_are_a_question_too(labels):
    wrong = DOCUMENT | {"annotations": [each | {"bbox": corners(each)} for each in OBJECTS]}

    assert codes(refusal(seal, dumped(wrong))) == ["box_form"]
    assert value(seal(dumped(wrong), read_as=("xyxy",)), dumped(RESULTS)) == pytest.approx(
        value(labels, dumped(RESULTS))
    )


@pytest.mark.heavy
def test_an_unused_parent_category_does_not_hide_a_shift():
    names = {1: "a", 2: "b"}
    document, results = scene(0, classes=names)
    document["categories"] = [{"id": 0, "name": "things", "supercategory": "none"}] + [
        {"id": number, "name": name, "supercategory": "things"} for number, name in names.items()
    ]
    shifted = [each | {"category_id": each["category_id"] - 1} for each in results]

    assert codes(refusal(predict, seal(dumped(document)), dumped(shifted))) == ["unknown_classes"]


@pytest.mark.heavy
def test_a_file_that_is_cut_short_is_a_question():
    document, results = scene(0, 60)
    labels, first_half = seal(dumped(document)), dumped([r for r in results if r["image_id"] < 90])

    assert options(refusal(predict, labels, first_half)) == [("read_as", "complete")]
    assert codes(predict(labels, first_half, read_as=("complete",))) == ["images_without_boxes"]


@pytest.mark.parametrize("has_sizes", [False, True])
def test_large_centred_objects_meet_no_question(has_sizes):
    starts = np.random.default_rng(0).uniform(0, 20, (40, 2))
    boxes = pl.DataFrame(np.hstack([starts, 100 - 2 * starts]), list("xywh")).with_row_index(
        "image"
    )
    boxes = boxes.with_columns(
        label=1, score=1, **({"width": 100, "height": 100} if has_sizes else {})
    )
    file = boxes.write_csv().encode()

    assert value(seal(file), file) == 1


def test_replies_do_not_depend_on_the_labels(labels):
    others = seal(dumped(DOCUMENT | {"annotations": OBJECTS[:1]}))

    assert others.layout == labels.layout
    for _, make in MISTAKES.values():
        assert (
            refusal(predict, others, make()).problems == refusal(predict, labels, make()).problems
        )


def test_boxes_in_a_file_of_inputs_are_never_served():
    file = csv(voc_table().dropna().drop_duplicates("image_id"))

    inputs, _ = datasets.read_inputs(file, seal(file), datasets.LabelOptions(), LIMITS)

    assert inputs.columns == ["image_id", "file_name", "width", "height"]


FAULTS = [
    ("unknown_ids", {"image_id": 999}),
    ("not_a_box", {"bbox": [1, 2, 3]}),
    ("not_finite", {"score": float("nan")}),
    ("empty_cell", {"score": None}),
    ("empty_cell", {"category_id": None}),
]


@pytest.mark.parametrize(("code", "fault"), FAULTS)
def test_a_faulty_result_is_named(labels, code, fault):
    (problem,) = refusal(predict, labels, dumped([*RESULTS[:9], RESULTS[9] | fault])).problems

    assert (problem.code, problem.lines) == (code, (10,))


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("unknown_ids", {"image_id": 999}),
        ("unknown_classes", {"category_id": 999}),
        ("not_a_box", {"bbox": [987.5, 2, 3]}),
        ("not_a_box", {"bbox": [987.5, 2, -3, 4]}),
        ("invalid_coco", {"bbox": [987.5, 2, 3, "987.5x"]}),
        ("empty_cell", {"bbox": None}),
    ],
)
def test_a_faulty_annotation_is_named_and_not_quoted(code, fault):
    refused = refusal(seal, dumped(DOCUMENT | {"annotations": [*OBJECTS, OBJECTS[0] | fault]}))

    assert codes(refused) == [code]
    assert "987" not in refused.message


@pytest.mark.parametrize(
    ("code", "mask"),
    [
        ("invalid_mask", None),
        ("invalid_mask", [[0, 0, 1e9, 0, 0, 1e9]]),
        ("invalid_mask", [[0, 0, 9]]),
        ("mask_size", {"size": [9, 9], "counts": [81]}),
    ],
)
def test_a_faulty_mask_is_named(code, mask):
    document, results = scene(0, 3, masks=True)
    faulty = dumped([*results, results[0] | {"segmentation": mask}])

    assert codes(refusal(predict, seal(dumped(document), "mask_ap"), faulty)) == [code]


def test_masks_need_the_extra_and_boxes_do_not(monkeypatch):
    monkeypatch.setattr(outlines, "find_spec", lambda name: None)
    document, results = map(dumped, scene(0, 3, masks=True))

    with pytest.raises(Refusal, match=r"holdout-vault\[detection\]"):
        seal(document, "mask_ap")
    assert value(seal(document), results) > 0


def test_numbered_classes_can_be_named():
    folder = zipped(yolo_files(DOCUMENT, OBJECTS))
    labels = seal(folder, "box_ap:each", task="detection", classes=("z", "y", "x"))

    assert labels.layout.metrics == ("box_ap:z", "box_ap:y", "box_ap:x")
    assert labels.layout.own["class_ids"] == "0-2"


def test_an_unfilled_template_is_no_submission(labels):
    template = datasets.write_table(datasets.template(labels.layout, labels.ids), "csv")

    assert pl.read_csv(io.BytesIO(template)).shape == (20, 7)
    assert codes(refusal(predict, labels, template)) == ["empty_file"]


def test_a_class_in_two_spellings_is_a_question():
    file = csv(voc_table()).replace(b",dog,", b",Dog,", 1)

    assert codes(refusal(seal, file)) == ["similar_classes"]


@pytest.mark.heavy
def test_labels_without_any_object_are_refused(sqlite_vault, name):
    with refused_with("unsupported_metric"):
        sqlite_vault.seal(name, DOCUMENT | {"annotations": []})


@pytest.mark.parametrize(
    "file",
    [b"[]", b"image_id,category_id,x,y,w,h,score\n", zipped({f"{n}.txt": "" for n in IMAGES})],
)
def test_a_file_without_any_box_is_a_question_and_then_scores_nothing(labels, file):
    assert options(refusal(predict, labels, file)) == [("read_as", "complete")]
    assert value(labels, file, read_as=("complete",)) == 0


def test_boxes_for_a_smaller_input_are_a_question(labels):
    halved = changed(bbox=lambda each: [number / 2 for number in each["bbox"]])

    assert codes(refusal(predict, labels, halved)) == ["boxes_in_corner"]
    assert predict(labels, halved, read_as=("pixels",))


def test_cocos_results_at_the_size_of_a_models_input_are_a_question(shared_data):
    document = json.loads((shared_data / "coco/instances_val2014_100.json").read_text())
    results = json.loads(
        (shared_data / "coco/instances_val2014_fakebbox100_results.json").read_text()
    )
    sides = {each["id"]: [each["width"], each["height"]] * 2 for each in document["images"]}
    for each in results:
        each["bbox"] = (224 * np.divide(each["bbox"], sides[each["image_id"]])).tolist()

    assert codes(refusal(predict, seal(dumped(document)), dumped(results))) == ["boxes_in_corner"]


@pytest.mark.parametrize(("start", "unseen"), [(0, "dog"), (1, "person")])
def test_class_numbers_off_by_one_are_a_question_though_all_are_the_sets(start, unseen):
    places = {number: place for place, number in enumerate(CLASSES)}
    categories = [{"id": start + places[n], "name": name} for n, name in CLASSES.items()]
    seen = [each for each in RESULTS if CLASSES[each["category_id"]] != unseen]

    def counted_from(first, records):
        return [each | {"category_id": first + places[each["category_id"]]} for each in records]

    document = DOCUMENT | {"annotations": counted_from(start, OBJECTS), "categories": categories}
    labels, file = seal(dumped(document)), dumped(counted_from(1 - start, seen))
    word, right = f"classes-from-{1 - start}", pytest.approx(expected("box_ap", DOCUMENT, seen))

    assert options(refusal(predict, labels, file)) == [("read_as", word), ("read_as", "as-sent")]
    assert value(labels, file, read_as=(word,)) == right
    assert value(labels, file, read_as=("as-sent",)) != right
    assert value(labels, dumped(counted_from(start, seen))) == right
