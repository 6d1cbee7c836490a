"""Masks through a real server, from files and from what a script holds."""

import io
import zipfile

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import holdout
from tests.proofs.test_check import check
from tests.support.media import encoded, picture, zipped
from tests.support.messages import refused_with
from tests.tasks.masks import expected, folder, nifti, pairs, png

LABELS, GUESSES = pairs(0, 12, classes=3)
IDS = [f"m{n}" for n in range(12)]
TASK = {"task": "segmentation", "digits": "full"}


def on_disk(path, arrays):
    zipfile.ZipFile(io.BytesIO(folder(arrays))).extractall(path)
    return path / "masks"


def test_masks_are_sealed_scored_compared_amended_and_recomputed(sqlite_vault, name, tmp_path):
    masks = on_disk(tmp_path / "labels", LABELS)
    details = pd.DataFrame({"id": IDS, "patient": np.arange(12) // 2, "site": [*"ab"] * 6})
    details.to_csv(masks / "metadata.csv", index=False)
    options = {"metrics": ["dice", "miou", "hd95"], "group": "patient", "slices": "site"}
    test_set = sqlite_vault.seal(name, masks, **TASK, **options)

    with pytest.raises(holdout.InvalidFile) as refused:
        test_set.submit({"model": "small"}, GUESSES[:, ::2], ids=IDS, freeze=True)
    shifted = test_set.submit({"model": "a"}, on_disk(tmp_path / "a", GUESSES), freeze=True)
    exact = test_set.submit({"model": "b"}, dict(zip(IDS, LABELS, strict=True)), freeze=True)

    assert (refused.value.problems[0].code, shifted.look, exact.scores["hd95"].value) == (
        "mask_size",
        1,
        0,
    )
    for metric, score in shifted.scores.items():
        assert score.low < score.value == pytest.approx(expected(metric, LABELS, GUESSES))
    assert test_set.compare(exact.spec, shifted.spec).differences["dice"].low > 0

    fixed = np.concatenate([GUESSES[:1], LABELS[1:]])
    fix = {"m0": fixed[0]}
    successor = test_set.amend(fix, name=f"{name}-2", reason="Redrawn.", background="none")
    rescored = successor.spec(shifted.spec).result.scores["dice"].value
    assert rescored == pytest.approx(expected("dice", fixed, GUESSES, background=None))

    for step in (successor.close, successor.reveal, successor.retire, test_set.retire):
        step()
    export = successor.export(tmp_path / "export.json", labels=True)
    done = check(export, "--key", sqlite_vault.key(), "--out", tmp_path / "out")
    assert (done.exit_code, "Looks recomputed: 2." in done.output) == (0, True), done.output


@pytest.mark.heavy
def test_what_a_script_holds_is_the_same_predictions(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, list(LABELS), **TASK)
    forms = [
        GUESSES.astype(np.int64),
        GUESSES[:, None].astype(np.float32),
        [GUESSES[:5], GUESSES[5:10], GUESSES[10:]],
        [Image.fromarray(mask) for mask in GUESSES],
        [nibabel.Nifti1Image(mask, np.eye(4)) for mask in GUESSES],
        pd.DataFrame({"mask": list(GUESSES)}),
    ]

    results = [test_set.submit({"n": n}, form, freeze=True) for n, form in enumerate(forms)]

    assert {result.look for result in results} == {1}
    assert results[0].scores["miou"].value == pytest.approx(expected("miou", LABELS, GUESSES))


@pytest.mark.heavy
def test_tensors_are_masks_too(sqlite_vault, name):
    import torch

    test_set = sqlite_vault.seal(name, torch.from_numpy(LABELS).long(), **TASK)
    batches = list(torch.from_numpy(GUESSES).bfloat16().split(5))

    result = test_set.submit({"model": "a"}, batches, freeze=True)

    assert result.scores["dice"].value == pytest.approx(expected("dice", LABELS, GUESSES))


@pytest.mark.heavy
def test_a_split_serves_training_masks_as_files(sqlite_vault, name):
    labels, guesses = pairs(1, 40)
    rows = {"id": range(40), "depth": np.arange(40.0) % 7.3, "mask": [png(m * 255) for m in labels]}
    test_set = sqlite_vault.split(name, pd.DataFrame(rows), dev=0.25, quiet=True, **TASK)
    dev = test_set.dev().to_pandas()
    places = dev["id"].astype(int)

    served = [np.asarray(Image.open(io.BytesIO(cell))) for cell in dev["mask"]]
    checked = test_set.check(guesses[places], ids=places, on="dev")

    assert test_set.inputs(test_set.freeze({"model": "a"})).columns == ["id", "depth"]
    assert np.array_equal(served, labels[places])
    assert checked.scores["dice"].value == pytest.approx(expected("dice", served, guesses[places]))


@pytest.mark.parametrize("kind", ["images", pytest.param("volumes", marks=pytest.mark.heavy)])
def test_images_are_split_with_their_masks_under_neutral_names(sqlite_vault, name, tmp_path, kind):
    labels, _ = pairs(2, 20, (24, 40) if kind == "images" else (9, 8, 7))
    noise = np.random.default_rng(0).integers(0, 100, labels.shape, np.uint8)
    for part, arrays in {"images": 150 * labels + noise, "masks": labels}.items():
        (tmp_path / part).mkdir()
        for n, array in enumerate(arrays):
            if kind == "images":
                (tmp_path / part / f"tumour{n}.png").write_bytes(png(array))
                continue
            volume = nibabel.Nifti1Image(array, np.diag([-1, 2, 3, 1]))
            volume.header["descrip"] = b"tumour"
            channel = "_0000" if part == "images" else ""
            (tmp_path / part / f"tumour{n}{channel}.nii.gz").write_bytes(nifti(volume))

    def opened(path):
        assert b"tumour" not in path.name.encode() + path.read_bytes()
        return np.asarray(Image.open(path) if kind == "images" else nibabel.load(path).dataobj)

    options = {"files": tmp_path / "images", "test": 0.25, "quiet": True, **TASK}
    test_set = sqlite_vault.split(name, tmp_path / "masks", **options)
    spec = test_set.freeze({"threshold_of_grey": 120})
    test_set.train(out=tmp_path / "train")
    test_set.inputs(spec, out=tmp_path / "test")

    train = pd.read_csv(tmp_path / "train/metadata.csv")
    assert len(train) == 13
    for image, mask in zip(train["file_name"], train["mask"], strict=True):
        image, mask = opened(tmp_path / "train" / image), opened(tmp_path / "train" / mask)
        assert np.array_equal(image > 120, mask)
    assert sorted(path.name for path in (tmp_path / "test").iterdir()) == ["files", "metadata.csv"]
    found = {path.stem: opened(path) > 120 for path in (tmp_path / "test/files").iterdir()}
    assert test_set.submit(spec, found).scores["dice"].value == 1


def test_a_column_of_masks_beside_one_of_images_is_never_served(sqlite_vault, name, tmp_path):
    labels, _ = pairs(3, 20)
    noise = np.random.default_rng(0).integers(9, 100, labels.shape, np.uint8)
    columns = {"annotation": labels, "image": 150 * labels + noise}
    cells = {key: [{"bytes": png(a), "path": None} for a in each] for key, each in columns.items()}
    pd.DataFrame(cells).to_parquet(tmp_path / "rows.parquet")

    test_set = sqlite_vault.split(name, tmp_path / "rows.parquet", test=0.25, quiet=True, **TASK)
    inputs = test_set.inputs(test_set.freeze({"model": "a"}), out=tmp_path / "test")

    served = [np.asarray(Image.open(path)) for path in inputs["file_name"]]
    assert inputs.columns == ["id", "file_name"]
    assert len(served) == len(list((tmp_path / "test").rglob("*.png"))) == 5
    assert min(image.min() for image in served) >= 9


def test_masks_of_another_size_than_their_images_are_a_question(sqlite_vault, name):
    images = zipped({f"{each}.png": encoded(picture(n, 70)) for n, each in enumerate(IDS)})

    with refused_with("image_size"):
        sqlite_vault.seal(name, folder(LABELS), files=images, **TASK)
    assert (
        sqlite_vault.seal(name, folder(LABELS), files=images, keep="other-sizes", **TASK).rows == 12
    )
