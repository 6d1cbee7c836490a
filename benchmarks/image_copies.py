"""How often a changed copy of an image is missed, and different images pass for copies.

    python benchmarks/image_copies.py [--copies 100] [FOLDER ...]

It uses scikit-learn's digits and crops of its two photos, made-up forms, and any folders of
different images.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import verdict
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits, load_sample_images

from holdout.protocol import media
from holdout_service.splits import file_copies
from tests.support.media import encoded

RANDOM = np.random.default_rng(0)


def scaled(image: Image.Image, factor: float, method: Image.Resampling) -> bytes:
    return encoded(image.resize([round(side * factor) for side in image.size], method))


CHANGES = {
    "JPEG 75": lambda image: encoded(image, "JPEG", quality=75),
    "JPEG 40": lambda image: encoded(image, "JPEG", quality=40),
    "WebP": lambda image: encoded(image, "WEBP"),
    "doubled": lambda image: scaled(image, 2, Image.Resampling.BILINEAR),
    "halved": lambda image: scaled(image, 0.5, Image.Resampling.BICUBIC),
    "224 × 224 JPEG": lambda image: encoded(image.resize((224, 224)), "JPEG"),
    "70%, nearest": lambda image: scaled(image, 0.7, Image.Resampling.NEAREST),
}


def crops(side: int) -> Iterator[Image.Image]:
    for photo in load_sample_images().images:
        for top in range(0, len(photo) - side + 1, side):
            for left in range(0, photo.shape[1] - side + 1, side):
                yield Image.fromarray(photo[top : top + side, left : left + side])


def form() -> Image.Image:
    page = Image.new("L", (300, 400), "white")
    pen = ImageDraw.Draw(page)
    pen.rectangle((10, 10, 290, 50), 60)
    for top in range(70, 380, 25):
        words = "".join(RANDOM.choice([*"abcdefghiklm 0123"], RANDOM.integers(8, 30)))
        pen.text((20, top), f"Name: {words}", 0)
        pen.line((20, top + 14, 280, top + 14), 0)
    return page


def firsts(found: list[media.Fingerprint]) -> np.ndarray:
    return file_copies(pl.Series([each.key for each in found]), [each.thumbnail for each in found])


def rates(images: list[Image.Image], copies: int) -> tuple[float, list[float]]:
    """Return the percentage of images that pass for an earlier one, and of copies missed."""
    known = [media.fingerprint(encoded(image)) for image in images]
    distinct = len({each.key for each in known})
    false = 100 * (distinct - len(set(firsts(known)))) / distinct
    picked, missed = RANDOM.permutation(len(images))[:copies], []
    for change in CHANGES.values():
        found = firsts([*known, *(media.fingerprint(change(images[at])) for at in picked)])
        missed.append(100 * np.mean(found[len(known) :] != found[picked]))
    return false, missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--copies", type=int, default=100)
    options = parser.parse_args()
    digits = (load_digits().images * 255 / 16).astype(np.uint8)
    collections = {
        "photos, 100 × 100": list(crops(100)),
        "photos, 32 × 32": list(crops(32)),
        "digits, 8 × 8": list(map(Image.fromarray, digits)),
        "forms, 300 × 400": [form() for _ in range(200)],
    }
    for folder in options.folders:
        paths = sorted(path for path in folder.rglob("*") if media.is_media(path.name))
        collections[folder.name] = [Image.open(path).copy() for path in paths]
    print("| images | count | false | " + " | ".join(CHANGES) + " |")
    found = {name: rates(images, options.copies) for name, images in collections.items()}
    for name, (false, missed) in found.items():
        cells = [name, f"{len(collections[name]):,}", f"{false:.2f}%"]
        print("| " + " | ".join([*cells, *(f"{rate:.0f}%" for rate in missed)]) + " |")
    worst = max(false for false, _ in found.values())
    usual = np.mean(found["photos, 100 × 100"][1])
    met = [
        verdict("Different images that pass for copies", worst, "at most", 0.5, "%"),
        verdict("Copies of photos that are missed", usual, "at most", 5, "%"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
