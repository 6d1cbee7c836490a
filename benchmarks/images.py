"""Splitting folders of images: the server's memory and CPU time, by files and by bytes. On Linux.

    python benchmarks/images.py [--files 100000] [--megabytes 400]

Every split meets a server that has split only a few images before.
"""

import argparse
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import psutil
from harness import peak_megabytes, verdict
from PIL import Image

from tests.support.media import encoded
from tests.support.processes import forked_server


def write_zip(path: Path, count: int, side: int) -> Path:
    """Ten classes of noise, which takes as many bytes in a PNG file as it has pixels."""
    random = np.random.default_rng(count)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            image = Image.fromarray(random.integers(0, 256, (side, side), np.uint8))
            archive.writestr(f"{number % 10}/{number}.png", encoded(image, compress_level=0))
    return path


def measure(count: int, side: int) -> tuple[float, float]:
    """Return by how many megabytes a split raised the server's peak, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with forked_server(folder) as server:
            vault, process = server.admin(), psutil.Process(server.process.pid)
            vault.split("few", write_zip(folder / "few.zip", 200, 8), quiet=True)
            images = write_zip(folder / "images.zip", count, side)
            peak, seconds = peak_megabytes(process.pid), sum(process.cpu_times()[:2])
            made = vault.split("many", images, quiet=True)
            seconds = sum(process.cpu_times()[:2]) - seconds
            assert len(made.inputs(made.freeze({"n": 1}), out=folder / "test")) == count // 10
            rise = peak_megabytes(process.pid) - peak
        size = images.stat().st_size / 1e6
    print(f"{count:,} images, {size:,.0f} MB: {rise:,.0f} MB more, {seconds:,.1f} CPU s")
    return rise, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--megabytes", type=int, default=400)
    options = parser.parse_args()
    side = int((options.megabytes * 1000) ** 0.5)
    (lighter, _), (heavier, _) = (measure(1000, side // shrunk) for shrunk in (2, 1))
    (few, quick), (many, slow) = (measure(options.files // part, 16) for part in (10, 1))
    a_file = (many - few) * 1024 / (0.9 * options.files)
    met = [
        verdict("Memory for four times the bytes", heavier / lighter, "at most", 1.25),
        verdict("Memory for each further file's row", a_file, "at most", 4, " KB"),
        verdict("Time for ten times the files", slow / quick, "at most", 13),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
