"""Which files count as copies of each other."""

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from holdout.protocol import media
from holdout_service.splits import file_copies
from tests.support.media import encoded, picture, wav


def copies(files):
    found = [media.fingerprint(file) for file in files]
    keys = pl.Series([each.key for each in found])
    return file_copies(keys, [each.thumbnail for each in found]).tolist()


def test_saved_and_resized_copies_are_found_and_other_images_are_not():
    images = [picture(seed) for seed in range(30)]
    changed = [
        encoded(images[0], "JPEG", quality=60),
        encoded(images[1], "WEBP"),
        encoded(images[2].resize((24, 24))),
        encoded(images[3].resize((224, 100), Image.Resampling.BILINEAR), "JPEG"),
        encoded(images[4].convert("RGBA")),
        encoded(images[5].quantize(), "GIF"),
    ]
    other_colours = encoded(Image.merge("RGB", images[6].split()[::-1]))
    found = copies([*map(encoded, images), *changed, other_colours])
    assert found == [*range(30), *range(6), 36]


def test_a_turned_photo_is_found_whether_a_copy_applied_or_dropped_its_orientation():
    image = picture(1)
    image.getexif()[0x0112] = 6
    photo = encoded(image, "JPEG", exif=image.getexif())
    upright = encoded(ImageOps.exif_transpose(image))
    assert copies([photo, encoded(picture(1)), upright, encoded(picture(2))]) == [0, 0, 0, 3]


def test_plain_images_and_audio_are_copies_only_if_they_are_equal():
    grains = np.random.default_rng(0).integers(127, 130, (2, 64, 64), np.uint8)
    first, second = (encoded(Image.fromarray(grain)) for grain in grains)
    assert copies([first, second, first, wav(1), wav(2), wav(1)]) == [0, 1, 0, 3, 4, 3]


@pytest.mark.heavy
def test_digits_are_told_apart_and_their_copies_found():
    from sklearn.datasets import load_digits

    digits = [Image.fromarray((rows * 255 / 16).astype(np.uint8)) for rows in load_digits().images]
    larger = [encoded(digit.resize((32, 32), Image.Resampling.BILINEAR)) for digit in digits[:100]]
    found = copies([*map(encoded, digits), *larger])
    assert found[:-100] == [*range(len(digits))]
    assert np.mean(found[-100:] == np.arange(100)) >= 0.95
