"""Masks in every form give their oracle's score, and mistakes are refused."""

import base64
import gzip
import struct
import zlib

import nibabel
import numpy as np
import polars as pl
import pytest
from PIL import Image

from holdout_service import datasets
from holdout_service.limits import Limits
from holdout_service.messages import Refusal
from holdout_service.metrics import Predicted, Truth
from holdout_service.tasks import TASKS
from tests.datasets.helpers import LIMITS, predict, refusal, saved, value, zipped
from tests.metrics.cases import estimate
from tests.tasks.masks import (
    expected,
    folder,
    kaggle,
    nifti,
    pairs,
    png,
    stored,
    with_palette,
)

LABELS, GUESSES = pairs(0, 6)
MANY, MANY_GUESSES = pairs(1, 6, classes=3)
VOLUMES, VOLUME_GUESSES = pairs(2, 3, (9, 9, 7), classes=3)
IDS = [f"m{n}" for n in range(6)]
SPACING = (0.5, 0.75, 3)
AFFINE = np.array([[-0.5, 0, 0, 90], [0, -0.75, 0, 20], [0, 0, 3, -7], [0, 0, 0, 1]])


def seal(data, metric="dice", *, classes=None, group=None, weight=None, **own):
    options = datasets.LabelOptions(
        metrics=(metric,), classes=classes, group=group, weight=weight, task_options=own
    )
    return datasets.read_labels(data, options, LIMITS)


def codes(*args, **options):
    return [problem.code for problem in refusal(*args, **options).problems]


def npy(array):
    return saved(np.save, array)


def volumes(arrays, affine=AFFINE, change=lambda image: image):
    return folder(arrays, lambda a: nifti(change(nibabel.Nifti1Image(a, affine))), "nii.gz")


def white(array):
    return array * np.uint8(255)


def table_of_files(arrays):
    cells = [{"bytes": png(array), "path": None} for array in arrays]
    return pl.DataFrame({"id": IDS, "annotation": cells})


FORMS = {
    "grey": folder,
    "palette": lambda arrays: folder(map(with_palette, arrays)),
    "16-bit": lambda arrays: folder(arrays.astype(np.uint16)),
    "grey as RGB": lambda arrays: folder(Image.fromarray(a).convert("RGB") for a in arrays),
    "grey as RGBA": lambda arrays: folder(Image.fromarray(a).convert("RGBA") for a in arrays),
    "optimised": lambda arrays: folder(
        with_palette(2 - a, np.repeat([2, 1, 0], 3)) for a in arrays
    ),
    "TIFF": lambda arrays: folder(arrays, lambda array: png(array, "TIFF"), "TIF"),
    "GIF": lambda arrays: folder(arrays, lambda array: png(array, "GIF"), "gif"),
    "clutter": lambda arrays: folder(arrays, **{"plans.json": "{}", ".DS_Store": "\0"}),
    "endings": lambda arrays: zipped({f"m{n}_mask.png": png(a) for n, a in enumerate(arrays)}),
    "arrays": lambda arrays: folder(arrays.astype(np.float32), npy, "npy"),
    "npz by id": lambda arrays: saved(np.savez, **dict(zip(IDS, arrays, strict=True))),
    "npz with ids": lambda arrays: saved(np.savez_compressed, ids=IDS, masks=arrays[:, None]),
    "Fortran": lambda arrays: saved(np.savez, ids=IDS, y=np.asfortranarray(arrays, ">i8")),
    "Hugging Face": lambda arrays: saved(table_of_files(arrays).write_parquet),
    "runs by column": kaggle,
    "runs by row": lambda arrays: kaggle(arrays, "C"),
}
BINARY_FORMS = {
    "white": lambda arrays: folder(white(arrays)),
    "1-bit": lambda arrays: folder(arrays == 1),
    "16-bit white": lambda arrays: folder(arrays * np.uint16(65535)),
    "red": lambda arrays: folder(arrays[..., None] * np.uint8([255, 0, 0])),
    "white palette": lambda arrays: folder(with_palette(a, [0] * 3 + [255] * 3) for a in arrays),
    "runs": kaggle,
}


@pytest.mark.parametrize("form", [*FORMS, *BINARY_FORMS])
def test_every_form_of_the_same_masks_is_the_same_labels_and_the_same_predictions(form):
    labels, guesses = (MANY, MANY_GUESSES) if form in FORMS else (LABELS, GUESSES)
    write, plain = (FORMS | BINARY_FORMS)[form], seal(folder(labels))

    sealed = seal(write(labels), height=24, width=40)

    assert sealed.answers.truth.values.to_list() == plain.answers.truth.values.to_list()
    assert predict(plain, write(guesses)).digest == predict(plain, folder(guesses)).digest
    assert value(sealed, folder(guesses)) == pytest.approx(expected("dice", labels, guesses))


def test_names_that_macos_zipped_are_the_ids_that_other_systems_give():
    labels = zipped({f"café{n}.png": png(array) for n, array in enumerate(LABELS)})
    # Its names are UTF-8, and lack the flag that says so.
    plain = zipped({f"cafXX{n}.png": png(array) for n, array in enumerate(GUESSES)})
    guesses = plain.replace(b"cafXX", "café".encode())

    assert value(seal(labels), guesses) == pytest.approx(expected("dice", LABELS, GUESSES))


def test_a_stack_is_matched_by_position_and_so_is_a_numbered_folder():
    labels, guesses = pairs(3, 12)
    sealed, wanted = seal(npy(labels), "miou"), expected("miou", labels, guesses)

    for file in (npy(guesses[..., None] == 1), saved(np.savez, *guesses), folder(guesses)):
        assert value(sealed, file) == pytest.approx(wanted)
    gapped = zipped({f"{2 * n}.png": png(mask) for n, mask in enumerate(guesses)})
    assert codes(predict, sealed, gapped) == ["row_order"]
    assert codes(predict, sealed, npy(guesses[1:])) == ["row_count"]


def as_scaled(image):
    scaled = nibabel.Nifti1Image(image.get_fdata(), image.affine)
    scaled.set_data_dtype(np.uint8)
    return scaled


def turned_round(image):
    return image.as_reoriented(np.array([[2, -1], [0, 1], [1, -1]]))


@pytest.mark.parametrize(
    "file",
    [
        volumes(VOLUME_GUESSES),
        volumes(VOLUME_GUESSES, change=nibabel.as_closest_canonical),
        volumes(VOLUME_GUESSES, change=turned_round),
        volumes(VOLUME_GUESSES, change=as_scaled),
        volumes(VOLUME_GUESSES, change=nibabel.Nifti2Image.from_image),
        volumes(VOLUME_GUESSES[..., None].astype(np.float32)),
        volumes(VOLUME_GUESSES, np.eye(4)),
        folder(VOLUME_GUESSES, lambda array: nibabel.Nifti1Image(array, None).to_bytes(), "nii"),
        folder(VOLUME_GUESSES, npy, "npy"),
    ],
    ids=["same", "RAS", "turned", "scaled", "2", "4-D", "bare", "no affine", "arrays"],
)
def test_volumes_are_scored_in_their_labels_orientation_and_millimetres(file):
    wanted = expected("hd95", VOLUMES, VOLUME_GUESSES, spacing=SPACING)

    assert value(seal(volumes(VOLUMES), "hd95"), file) == pytest.approx(wanted)


@pytest.mark.parametrize("name", ["dice", "miou", "hd95"])
@pytest.mark.parametrize(("ignore", "background"), [(255, 0), (-100, "none"), (255, 2)])
def test_ignored_pixels_and_the_background_are_left_out(name, ignore, background):
    labels, guesses = MANY.astype(np.int16), MANY_GUESSES.astype(np.int16)
    labels[:, 9:12], labels[0], guesses[:, :, 20] = ignore, ignore, ignore

    sealed = seal(npy(labels), name, ignore=ignore, background=background)

    wanted = expected(name, labels, guesses, ignore=ignore, background=background)
    assert sealed.layout.classes == ("0", "1", "2")
    assert value(sealed, npy(guesses)) == pytest.approx(wanted)


def test_an_empty_mask_is_right_only_beside_an_empty_one():
    empty, full = np.zeros((3, 4), int), np.ones((3, 4), int)
    truth = Truth(TASKS["segmentation"], stored([empty, empty, full]), options={"background": 0})
    predicted = Predicted(stored([empty, full, empty]))

    assert estimate("dice", truth, predicted).value == pytest.approx(1 / 3)
    assert estimate("hd95", truth, predicted).value == pytest.approx((0 + 5 + 5) / 3)


def test_surfaces_that_are_small_beside_their_box_give_the_same_distance():
    labels, guesses = pairs(4, 2, (200, 300))

    found = value(seal(npy(labels), "hd95"), npy(guesses))

    assert found == pytest.approx(expected("hd95", labels, guesses))


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore")
def test_dice_and_hd95_equal_monais():
    import monai.metrics
    import torch

    def batch(shape):
        return torch.from_numpy(shape)[None, None]

    def distance(first, second, spacing):
        shapes, steps = (batch(first), batch(second)), list(map(float, spacing))
        return monai.metrics.compute_hausdorff_distance(
            *shapes, include_background=True, percentile=95, spacing=steps
        ).item()

    for seed in range(20):
        labels, guesses = pairs(seed, 3, (60, 50, 40) if seed % 2 else (12, 9, 7))
        wanted = expected("hd95", labels, guesses, spacing=SPACING, distance=distance)
        dices = monai.metrics.compute_dice(
            batch(guesses)[0, 0, :, None], batch(labels)[0, 0, :, None], ignore_empty=False
        )

        for name, theirs in (("hd95", wanted), ("dice", dices.mean().item())):
            ours = value(seal(volumes(labels), name), volumes(guesses))
            assert ours == pytest.approx(theirs, rel=1e-5), seed


def deep_colour(array):
    """A 16-bit RGB PNG, which Pillow cannot write."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = b"".join(b"\0" + np.repeat(row, 3).astype(">u2").tobytes() for row in array)
    header = struct.pack(">2I5B", *array.shape[::-1], 16, 2, 0, 0, 0)
    parts = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def with_runs(text):
    return ("id,class,rle\n" + "".join(f"{name},1,{text}\n" for name in IDS)).encode()


COLOURS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])
MISTAKES = {
    "smaller": (folder(MANY_GUESSES[:, ::2, ::2]), "mask_size"),
    "transposed": (folder(MANY_GUESSES.transpose(0, 2, 1)), "mask_size"),
    "one-hot": (folder(np.eye(3)[MANY_GUESSES], npy, "npy"), "mask_size"),
    "255 for every class": (folder(white(MANY_GUESSES > 0)), "mask_values"),
    "classes from 1": (folder(MANY_GUESSES + 1), "unknown_class"),
    "probabilities": (folder(MANY_GUESSES * 0.3, npy, "npy"), "mask_values"),
    "colours": (folder(COLOURS[MANY_GUESSES]), "mask_colours"),
    "deep colours": (folder(MANY_GUESSES, deep_colour), "mask_format"),
    "JPEG": (folder(MANY_GUESSES, lambda array: png(array, "JPEG")), "mask_format"),
    "cut short": (folder(MANY_GUESSES, lambda array: png(array)[:60]), "not_a_mask"),
    "one missing": (folder(MANY_GUESSES[:-1]), "missing_ids"),
    "one twice": (folder(MANY_GUESSES, **{"m0.gif": png(MANY[0], "GIF")}), "repeated_ids"),
    "one alone": (png(MANY_GUESSES[0]), "lone_mask"),
    "no ids": (npy(MANY_GUESSES), "missing_id_column"),
    "the template": (with_runs("").replace(b"class,", b"").replace(b",1,", b","), "empty_cell"),
    "runs without classes": (kaggle(GUESSES), "missing_column"),
    "runs from 0": (with_runs("0 4"), "run_lengths"),
    "relative runs": (with_runs("50 4 20 4"), "run_lengths"),
    "half a run": (with_runs("50 4 70"), "run_lengths"),
    "runs of a larger image": (with_runs("960 2"), "mask_size"),
    "runs in no plain order": (with_runs("50 4"), "run_order"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_refused_in_the_same_words_whatever_the_labels(mistake):
    file, cause = MISTAKES[mistake]

    first, second = (refusal(predict, seal(folder(y)), file) for y in (MANY, MANY[::-1, ::-1]))

    assert [problem.code for problem in first.problems] == [cause]
    assert first.problems == second.problems


def test_a_mask_of_another_size_is_named_with_both_sizes_and_never_unpacked():
    huge = gzip.compress(npy(GUESSES[0]).replace(b"(24, 40)", b"(99999999, 9)", 1)[:200])
    files = {f"{name}.png": png(mask) for name, mask in zip(IDS, GUESSES, strict=True)}

    (problem,) = refusal(predict, seal(folder(LABELS)), zipped(files | {"m4.png": huge})).problems

    assert all(part in problem.message for part in ("'m4'", "99999999 × 9", "24 × 40"))


def test_a_mask_past_the_limit_is_refused_before_it_is_unpacked():
    options = datasets.LabelOptions(task="segmentation")

    with pytest.raises(Refusal) as refused:
        datasets.read_labels(
            folder(np.zeros((2, 400, 400), bool)), options, Limits(max_unpacked_bytes=10**5)
        )

    assert refused.value.code == "too_large"


def test_white_is_the_foreground_of_a_prediction_even_where_labels_ignore_it():
    labels = LABELS.copy()
    labels[:, 12] = 255

    found = value(seal(folder(labels), ignore=255), folder(white(GUESSES)))

    assert codes(seal, folder(labels), classes=("0", "1")) == ["unknown_class"]
    assert found == pytest.approx(expected("dice", labels, GUESSES, ignore=255))


def test_the_order_of_a_square_images_runs_is_asked_for():
    labels, guesses = pairs(5, 4, (20, 20))
    wanted, size = expected("dice", labels, guesses), {"height": 20, "width": 20}

    assert codes(seal, kaggle(labels)) == ["mask_size"]
    assert codes(seal, kaggle(labels), **size) == ["run_order"]
    of_runs, of_images = seal(kaggle(labels), run_order="by-column", **size), seal(folder(labels))

    assert codes(predict, of_images, kaggle(guesses)) == ["run_order"]
    assert value(of_runs, kaggle(guesses)) == pytest.approx(wanted)
    for sealed in (of_runs, of_images):
        assert value(sealed, kaggle(guesses, "C"), read_as=("by-row",)) == pytest.approx(wanted)


def test_objects_of_one_class_may_overlap_and_those_of_two_may_not():
    rows = "ImageId,EncodedPixels,height,width,class\na,1 4,2,3,1\na,2 1 4 2,2,3,{}\nb,,1,2,\n"

    sealed = seal(rows.format(1).encode(), run_order="by-row")

    wanted = stored([np.array([[1, 1, 1], [1, 1, 0]]), np.zeros((1, 2))])
    assert sealed.answers.truth.values.to_list() == wanted.to_list()
    assert codes(seal, rows.format(2).encode(), run_order="by-row") == ["overlapping_classes"]


def blurred(array):
    return np.asarray(Image.fromarray(white(array)).resize((90, 70), Image.Resampling.LANCZOS))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (folder(np.where(MANY == 2, 255, MANY).astype(np.uint8)), "void_pixels"),
        (npy(MANY.astype(int) - 1), "mask_values"),
        (folder(map(blurred, LABELS)), "blurred_masks"),
        (folder(COLOURS[MANY]), "mask_colours"),
        (folder(with_palette(a, [0, 0, 0, 9, n, 0]) for n, a in enumerate(LABELS)), "mask_palette"),
        (npy(np.eye(6)[MANY]), "mask_shape"),
        (npy(np.stack([LABELS] * 3, axis=-1)), "mask_shape"),
        (
            zipped({f"{part}/a.png": png(MANY[0]) for part in ("images", "masks")}),
            "images_among_masks",
        ),
    ],
    ids=["void", "negative", "blurred", "colours", "palettes", "one-hot", "channels", "images"],
)
def test_labels_that_read_in_two_ways_are_not_sealed(file, cause):
    assert codes(seal, file) == [cause]


def test_a_file_beside_the_labels_is_not_named_in_the_notes_that_reviewers_read():
    file = folder(LABELS, **{"m3.json": "{}"})

    sealed = seal(file)

    (kept,) = (note.message for note in sealed.notes if note.code == "files_skipped")
    assert "'.json'" in kept
    assert "m3" not in kept
    assert "m3.json" in str(predict(sealed, file).notes)


def test_a_table_in_the_folder_gives_groups_and_weights():
    details = "file_name;patient;w\n" + "".join(
        f"x/m{n}.png;p{n // 2};{n + 1},0\n" for n in range(6)
    )
    header, *rows = details.splitlines(keepends=True)

    file = folder(LABELS, **{"metadata.csv": header + "".join(reversed(rows))})
    sealed = seal(file, group="patient", weight="w")

    assert sealed.answers.group_values.to_list() == ["p0", "p0", "p1", "p1", "p2", "p2"]
    assert sealed.answers.truth.weights.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("file", [folder(MANY), volumes(VOLUMES)], ids=["images", "volumes"])
def test_served_labels_are_files_that_seal_the_same_set(file, form):
    sealed = seal(file)

    frame = datasets.labels_frame(sealed.layout, sealed.ids, sealed.answers)

    assert seal(datasets.write_table(frame, form)).digest() == sealed.digest()


def test_a_stored_mask_keeps_its_bytes_and_takes_few():
    (small,) = stored([np.array([[0, 0, 7], [7, 7, 0]])])
    (large,) = stored([np.pad(np.ones((50, 50), int), 1000)])

    assert base64.b16encode(small[:19] + small[-6:]) == (
        b"FF4D4B31020000000300000001000000010100020301000700"
    )
    assert len(large) < 600
