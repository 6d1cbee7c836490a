"""Made-up images and audio, and folders of them."""

import io
import wave
import zipfile

import numpy as np
from PIL import Image


def picture(seed, side=48):
    """Smooth blotches of colour, unlike those of any other seed."""
    blotches = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)
    return Image.fromarray(blotches).resize((side, side), Image.Resampling.BICUBIC)


def encoded(image, form="PNG", **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def png(seed):
    return encoded(picture(seed, 24), compress_level=1)


def wav(seed):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.random.default_rng(seed).bytes(400))
    return file.getvalue()


def pixels(file):
    """Of a path or of a file's bytes."""
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        return image.convert("RGB").tobytes()


def pets(each=10, *, start=0, within="", classes=("cat", "dog"), make=png, suffix="png"):
    """The files of a folder of classes. Every class numbers its own from 0."""
    return {
        f"{within}{label}/{number:03}.{suffix}": make(start + place * each + number)
        for place, label in enumerate(classes)
        for number in range(each)
    }


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def classes_by_pixels(files):
    return {pixels(content): name.split("/")[-2] for name, content in files.items()}
