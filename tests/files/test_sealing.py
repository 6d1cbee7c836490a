"""Folders, tables that name files, and Hugging Face's columns, through a real vault."""

import csv
import io
import re
import zipfile
from pathlib import Path

import polars as pl
import pytest

import holdout
from holdout._models.uploads import folders
from tests.support.media import (
    classes_by_pixels,
    encoded,
    pets,
    picture,
    pixels,
    png,
    wav,
    write_folder,
    zipped,
)
from tests.support.messages import codes, options, refused_with

PETS = pets(20)
CLASS_OF = classes_by_pixels(PETS)
NEUTRAL = r"r[0-9a-f]{4}-\d+"
heavy = pytest.mark.heavy


def oracle(paths):
    return [CLASS_OF[pixels(path)] for path in paths]


def all_cats(paths):
    return ["cat"] * len(paths)


def served(test_set, part="inputs"):
    test_set.freeze({"model": "any"})
    return zipfile.ZipFile(io.BytesIO(test_set._download(part, format="zip")))


def sealed_rows(test_set):
    """Each test image's pixels, with its label, by retiring the set."""
    inputs = test_set.inputs(test_set.freeze({"model": "any"}))
    test_set.close()
    test_set.retire()
    labels, (key,), (target,) = (
        test_set.labels(),
        *map(test_set.info["columns"].get, ("id", "target")),
    )
    label_of = dict(zip(labels[key], labels[target], strict=True))
    return {pixels(row["file_name"]): label_of[row[key]] for row in inputs.to_records()}


def table(header, rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [header, *rows]).encode()


def test_a_folder_of_classes_is_split_trained_on_and_scored(sqlite_vault, name, tmp_path):
    made = sqlite_vault.split(
        name, write_folder(tmp_path / "pets", PETS), test=0.25, folds=2, quiet=True
    )
    train, dev = made.train(out=tmp_path / "train"), made.dev()
    result = made.evaluate(oracle, train=train.folder)
    inputs = made.inputs()

    assert [result.scores["accuracy"].value, result.leak] == [1, None]
    for part in (train, dev):
        paths = list(map(Path, part["file_name"]))
        assert oracle(paths) == part["label"] == [path.parent.name for path in paths]
        assert sorted(part.folder.glob("*/*")) == sorted(paths)
    everything = [pixels(path) for part in (train, dev, inputs) for path in part["file_name"]]
    assert sorted(everything) == sorted(CLASS_OF)
    assert sorted(row for _, held in made.folds().split() for row in held) == [*range(len(train))]


def test_nothing_about_a_served_file_follows_its_class(sqlite_vault, name):
    tagged = {
        f"{path[:-4]}.{'JPG' if 'cat' in path else 'jpeg'}": encoded(
            picture(seed, 24), "JPEG", comment=path
        )
        for seed, path in enumerate(PETS)
    }
    archive = served(sqlite_vault.seal(name, zipped(tagged)))
    table, *files = archive.infolist()
    class_of = classes_by_pixels(tagged)

    assert all(re.fullmatch(rf"files/{NEUTRAL}\.jpg", file.filename) for file in files)
    assert {file.date_time for file in files} == {(1980, 1, 1, 0, 0, 0)}
    assert not any(re.search(rb"cat/|dog/", archive.read(file)) for file in (table, *files))
    for order in (files, sorted(files, key=lambda file: file.filename)):
        classes = [class_of[pixels(archive.read(file))] for file in order]
        assert sum(map(str.__ne__, classes, classes[1:])) > 5


def test_formats_that_follow_the_classes_are_served_as_one(sqlite_vault, name):
    files = {
        path: content if "cat" in path else encoded(picture(seed, 24), "JPEG")
        for seed, (path, content) in enumerate(PETS.items())
    }
    made = sqlite_vault.seal(name, zipped(files))
    archive = served(made)
    contents = [archive.read(file) for file in archive.namelist()[1:]]

    assert "served_as_png" in codes(made)
    assert {content[:4] for content in contents} == {b"\x89PNG"}
    assert sorted(map(pixels, contents)) == sorted(map(pixels, files.values()))


def test_copies_stay_in_one_part_and_the_leak_check_names_them(sqlite_vault, name, tmp_path):
    again = {
        path.replace(".png", "b.png"): encoded(picture(seed, 40)) for seed, path in enumerate(PETS)
    }
    made = sqlite_vault.split(name, zipped(PETS | again), test=0.3, quiet=True)
    seed_of = {pixels(f): seed for files in (PETS, again) for seed, f in enumerate(files.values())}
    train, dev = made.train(), made.dev()
    seen = {seed_of[pixels(path)] for path in train["file_name"] + dev["file_name"]}
    assert len(train) + len(dev) == 2 * len(seen)
    assert not made.leaks(train)

    unseen = min(set(range(40)) - seen)
    copy = encoded(picture(unseen, 100), "JPEG")
    write_folder(train.folder, {"cat/mine.jpg": copy})
    found = made.leaks(train.folder)
    assert (found.files, found.leaked) == ([str(train.folder / "cat/mine.jpg")], 2)
    assert made.leaks(zipped({"a.png": png(99), "b.jpg": copy})).rows == [2]
    with refused_with(holdout.LeakFound):
        made.evaluate(all_cats, train=train.folder)


def test_broken_files_are_named_and_nothing_is_sealed(sqlite_vault, name):
    files = PETS | {"dog/016.png": png(1)[:-30], "cat/phone.heic": b"ftypheic", "cat/none.png": b""}
    with refused_with("broken_file") as refusal:
        sqlite_vault.split(name, zipped(files))
    assert all(path in str(refusal.value) for path in ("dog/016.png", "phone.heic", "none.png"))
    assert not sqlite_vault.test_sets(search=name)
    *_, logged = sqlite_vault.log(action="seal")
    assert (logged["outcome"] == "ok", "dog/016" in str(logged)) == (False, False)


FLAT = {f"{seed:04}.png": content for seed, content in enumerate(PETS.values())}
ROWS = [(seed, path.split("/")[0]) for seed, path in enumerate(PETS)]
NAMED = table(["file_name", "label"], [(f"{seed:04}.png", label) for seed, label in ROWS])


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def parquet(paths):
    cells = [{"bytes": data, "path": path} for path, data in zip(paths, PETS.values(), strict=True)]
    kind = pl.Struct({"bytes": pl.Binary, "path": pl.String})
    rows = pl.DataFrame({"image": pl.Series(cells, dtype=kind), "label": [row[1] for row in ROWS]})
    rows.write_parquet(file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "paths": (table(["path", "label"], [(p, p[:3]) for p in PETS]), PETS),
    "parquet": (parquet(PETS), None),
    "ids": (table(["id", "label"], ROWS), FLAT),
    "metadata": (zipped(FLAT | {"metadata.csv": NAMED}), None),
    "parquet without paths": (parquet([None] * 40), None),
    "zipped by a Mac": (zipped(inside("pets", PETS) | {"__MACOSX/pets/cat/._0.png": b"x"}), None),
    "test folder": (zipped(inside("test", PETS) | pets(2, start=90, within="train/")), None),
    "nested": (zipped({p.replace("/", "/more/"): data for p, data in PETS.items()}), None),
    "metadata of classes": (
        zipped(
            PETS
            | {
                "metadata.csv": table(
                    ["file_name", "age"], [(p, n % 3) for n, p in enumerate(PETS)]
                )
            }
        ),
        None,
    ),
    "table in the zip": (zipped(inside("images", FLAT) | {"labels.csv": NAMED}), None),
    "Windows": (
        table(
            ["Image", "label"],
            [("C:\\x\\" + p.upper().replace("/", "\\"), p[:3]) for p in PETS],
            ";",
        ),
        PETS,
    ),
    "id and name": (
        table(["id", "name", "label"], [(n * 17 % 40, f"{n:04}.png", y) for n, y in ROWS]),
        FLAT,
    ),
}


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[] if at < 3 else [heavy]) for at, form in enumerate(FORMS)]
)
def test_every_form_seals_the_same_images_with_the_same_labels(sqlite_vault, name, tmp_path, form):
    labels, files = FORMS[form]
    folder = files and write_folder(tmp_path / "files", files)
    made = sqlite_vault.seal(name, labels, files=folder)
    listing = served(made).read("metadata.csv").lower()

    assert not re.search(rb"cat|dog|0001\.png", listing)
    assert sealed_rows(made) == CLASS_OF


@heavy
def test_a_correction_names_its_row_by_the_file_s_first_name(sqlite_vault, name, tmp_path):
    rows, folder = FORMS["paths"][0], write_folder(tmp_path, PETS)
    made = sqlite_vault.split(name, rows, files=folder, test=0.3, quiet=True)
    test = set(map(pixels, made.inputs(made.freeze({"n": 1}))["file_name"]))
    path = next(path for path, data in PETS.items() if "cat" in path and pixels(data) in test)
    amended = made.amend(
        table(["path", "label"], [(path, "dog")]), name=f"{name}-2", reason="a dog"
    )
    assert amended.evaluate(oracle).scores["accuracy"].value == pytest.approx(11 / 12, abs=0.005)


def test_names_that_fit_no_file_or_several_are_named(sqlite_vault, name, tmp_path):
    rows = [*((path, path[:3]) for path in PETS), ("cat/gone.png", "cat"), ("003.png", "dog")]
    with refused_with("missing_file", match=r"(?s)cat/gone\.png.*003\.png") as refusal:
        sqlite_vault.seal(name, table(["path", "label"], rows), files=write_folder(tmp_path, PETS))
    assert codes(refusal.value) == ["missing_file", "ambiguous_file"]


@pytest.mark.parametrize("files", [FLAT, inside("images", FLAT) | inside("masks", FLAT)])
def test_a_folder_without_classes_is_asked_about(sqlite_vault, name, files):
    with refused_with("no_classes") as refusal:
        sqlite_vault.split(name, zipped(files))
    assert ("files", None) in options(refusal.value)


@heavy
def test_a_test_folder_is_the_test_part_and_its_copies_are_asked_about(sqlite_vault, name):
    test = pets(5, start=100, within="test/")
    files = inside("train", PETS) | pets(2, start=50, within="val/") | test
    files["train/cat/copy.jpg"] = encoded(picture(100), "JPEG")
    with refused_with("test_part_overlaps"):
        sqlite_vault.split(name, zipped(files))
    made = sqlite_vault.split(name, zipped(files), drop="overlapping-rows", quiet=True)
    assert len(made.train()) + len(made.dev()) == 44
    assert sealed_rows(made) == classes_by_pixels(test)


@heavy
def test_similar_images_can_be_declared_different_cases(sqlite_vault, name):
    frames = pets(10, make=lambda seed: encoded(picture(1, 30 + seed)))
    frames = dict(list(frames.items())[:6] + list(frames.items())[-6:])
    with refused_with("impossible_split") as refusal:
        sqlite_vault.split(name, zipped(frames), test=0.3)
    assert ("keep", "similar-images") in options(refusal.value)
    made = sqlite_vault.split(name, zipped(frames), test=0.3, keep="similar-images", quiet=True)
    assert not made.leaks(zipped({"other.png": encoded(picture(1, 99))}))


@heavy
def test_any_folder_name_is_a_class_and_stays_inside_the_download(sqlite_vault, name, tmp_path):
    numbers = sqlite_vault.seal(name, zipped(pets(1, classes=[str(n * 7) for n in range(30)])))
    assert (numbers.task, len(numbers.classes)) == ("multiclass", 30)

    odd = {"cat": "../up", "dog": "hot dog: é"}
    rows = table(["path", "label"], [(path, odd[path[:3]]) for path in PETS])
    made = sqlite_vault.split(
        f"{name}-2", rows, files=write_folder(tmp_path / "in", PETS), quiet=True
    )
    folders = sorted(path.name for path in made.train(out=tmp_path / "out").folder.iterdir())
    assert folders == ["%2E.%2Fup", "hot dog%3A é", "metadata.csv"]


@heavy
def test_groups_slices_competitions_and_amending(vault, name, new_user, tmp_path):
    rows = [(path, path[:3], f"owner{n // 2}", "ab"[n % 2]) for n, path in enumerate(PETS)]
    made = vault.split(
        name,
        table(["path", "label", "owner", "camera"], rows),
        files=write_folder(tmp_path / "pets", PETS),
        group="owner",
        slices="camera",
        test=0.5,
        competition=True,
        private=0.5,
        keep="owner",
        metrics="accuracy",
        quiet=True,
    )
    ada = new_user(vault)
    made.grant(ada.name, "submitter")
    inputs = ada.test_set(name).inputs()
    assert set(inputs["owner"]).isdisjoint(made.train()["owner"])
    assert ada.test_set(name).evaluate(oracle).scores["accuracy"].value == 1

    path = next(
        path for path, data in PETS.items() if pixels(data) == pixels(inputs["file_name"][0])
    )
    other = "dog" if path.startswith("cat") else "cat"
    amended = made.amend(
        table(["path", "label"], [(path, other)]), name=f"{name}-2", reason="wrong"
    )
    again = amended.inputs()
    assert list(map(pixels, again["file_name"])) == list(map(pixels, inputs["file_name"]))
    assert oracle(amended.train()["file_name"]) == made.train()["label"]
    assert (
        vault.test_set(f"{name}-2")
        .amend(name=f"{name}-3", reason="unknown then", drop="camera")
        .dev()
        .folder
    )


def features(rows):
    return [list(pixels(path)) for path in rows["file_name"]]


@heavy
def test_a_pipeline_is_fitted_on_paths_and_a_replacement_knows_old_images(
    sqlite_vault, new_user, name
):
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    ada = new_user(sqlite_vault)
    made = ada.split(name, zipped(PETS), test=0.3, quiet=True)
    model = make_pipeline(FunctionTransformer(features), KNeighborsClassifier(1))
    result = made.evaluate(model, fit=True)
    assert "copied_files" in made.spec(result.spec).raw["leaks"]["checked"]

    with refused_with("rows_not_fresh"):
        ada.seal(f"{name}-2", zipped(pets(20, start=20)), replaces=name)


@heavy
def test_audio_is_split_and_its_exact_copies_are_found(sqlite_vault, name, tmp_path):
    sounds = pets(10, classes=("yes", "no"), make=wav, suffix="wav")
    folder = write_folder(tmp_path / "sounds", sounds)
    made = sqlite_vault.split(name, folder, test=0.2, quiet=True)
    label_of = {content.hex(): path.split("/")[0] for path, content in sounds.items()}

    def listen(paths):
        return [label_of[path.read_bytes().hex()] for path in paths]

    result = made.evaluate(listen)

    assert result.scores["accuracy"].value == 1
    found = {Path(file).read_bytes() for file in made.leaks(folder).files}
    assert found == {Path(path).read_bytes() for path in made.inputs()["file_name"]}


def test_a_large_folder_goes_ahead_as_an_upload_which_is_then_deleted(
    sqlite_vault, new_user, name, tmp_path, monkeypatch
):
    monkeypatch.setattr(folders, "INLINE_BYTES", 0)
    ada, folder = new_user(sqlite_vault), write_folder(tmp_path / "pets", PETS)
    with refused_with("missing_column"):
        ada.seal(name, folder, group="owner")
    (upload,) = ada.uploads.list()
    with refused_with(holdout.NotFound):
        sqlite_vault.seal(name, f"upload:{upload['hash']}".encode())

    assert ada.seal(name, folder).rows == 40
    assert ada.uploads.list() == []


def test_files_are_withheld_as_their_rows_are(sqlite_vault, name, new_user):
    shared = sqlite_vault.seal(name, zipped(PETS))
    with refused_with(holdout.NotAllowed):
        shared._download("inputs", format="zip")

    settings = {"hidden_inputs": True, "example_inputs": zipped({"dog/a.png": png(77)})}
    hidden = sqlite_vault.seal(f"{name}-2", zipped(pets(5, start=200)), **settings)
    with refused_with(holdout.NotAllowed, cause="hidden_inputs"):
        served(hidden)
    examples = served(hidden, "examples")
    (row,) = csv.DictReader(examples.read("metadata.csv").decode().splitlines())
    assert (len(examples.namelist()), examples.read(row["file_name"])) == (2, png(77))

    settings["example_inputs"] = zipped({"a.jpg": encoded(picture(300), "JPEG")})
    with refused_with("test_rows_in_examples"):
        sqlite_vault.seal(f"{name}-3", zipped(pets(5, start=300)), **settings)


@heavy
def test_a_hugging_face_dataset_is_split_and_a_download_is_one(
    sqlite_vault, name, tmp_path, monkeypatch
):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(folders, "INLINE_BYTES", 0)
    paths = [str(write_folder(tmp_path / "pets", PETS) / path) for path in PETS]
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["c", "d"])
    )
    rows = datasets.Dataset.from_dict({"image": paths, "label": [0] * 20 + [1] * 20}, features)
    parts = rows.train_test_split(10, seed=0)
    made = sqlite_vault.split(name, parts, quiet=True)

    assert made.leaks(rows).leaked == 10
    assert not made.leaks(parts["train"])
    numbers = {"cat": 0, "dog": 1}
    loaded = datasets.load_dataset(
        "imagefolder", data_dir=made.train(out=tmp_path / "rows").folder, cache_dir=tmp_path / "hf"
    )["train"]
    assert [numbers[CLASS_OF[image.tobytes()]] for image in loaded["image"]] == list(
        loaded["label"]
    )
    expected = {row["image"].tobytes(): str(row["label"]) for row in parts["test"]}
    assert {key: str(label) for key, label in sealed_rows(made).items()} == expected

    rows.map(lambda row: {"image": row["image"].copy()}).to_parquet(tmp_path / "rows.parquet")
    assert sqlite_vault.seal(f"{name}-2", tmp_path / "rows.parquet").rows == 40
