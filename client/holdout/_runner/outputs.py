"""What a command wrote, as the one file that the vault is sent. None of it is trusted."""

import stat
import zipfile
from pathlib import Path

from holdout._runner import failures
from holdout._runner.failures import Failure
from holdout.protocol.jobs import JobLimits

_WRITE_ONE = (
    "Write the predictions as one file into the folder $HOLDOUT_OUTPUT, or there write a mask or "
    "YOLO's text for each image."
)
_FOR_AN_IMAGE = (".png", ".tif", ".tiff", ".gif", ".bmp", ".nii", ".nii.gz", ".npy", ".txt")
_DEEPEST = 3
_BYTES_PER_ENTRY = 128  # in a zip file, besides its name, which stands twice


def find_output(folder: Path, inputs: Path, limits: JobLimits) -> Path:
    """Return the one file, or a zip file of those for each image. No process may still be alive."""
    found = _visible(folder)
    if not found:
        raise Failure("no_output", f"The command ended well, but wrote no output. {_WRITE_ONE}")
    status = found[0].lstat()
    is_lone = len(found) == 1 and stat.S_ISREG(status.st_mode)
    if is_lone and not any(_stem(path) == _stem(found[0]) for path in inputs.glob("files/*")):
        if status.st_size > limits.output_bytes:
            raise failures.output_too_large(limits)
        found[0].chmod(0o600)
        return found[0]
    if files := _for_each_image(found, folder, limits):
        return _packed(files, folder)
    names = ", ".join(ascii(path.name) for path in found[:5])
    if len(found) > 1:
        message = f"The command wrote {len(found):,} files: {names}. {_WRITE_ONE}"
        raise Failure("several_outputs", message)
    raise Failure("bad_output", f"{names} is no file of predictions. {_WRITE_ONE}")


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem.removesuffix("_mask")


def _for_each_image(found: list[Path], folder: Path, limits: JobLimits) -> list[Path]:
    """Return the files at any depth, or none if there is anything else. No link is followed."""
    files, waiting, size = [], [*found], 0
    while waiting:
        status = (path := waiting.pop()).lstat()
        name = path.relative_to(folder)
        size += status.st_size + _BYTES_PER_ENTRY + 2 * len(bytes(name))
        if size > limits.output_bytes:
            raise failures.output_too_large(limits)
        is_for_image = path.name.lower().endswith(_FOR_AN_IMAGE) and str(name).isprintable()
        if stat.S_ISDIR(status.st_mode) and len(name.parts) < _DEEPEST:
            path.chmod(0o700)
            waiting += _visible(path)
        elif stat.S_ISREG(status.st_mode) and is_for_image:
            files.append(path)
        else:
            return []
    return sorted(files)


def _packed(files: list[Path], folder: Path) -> Path:
    packed = folder.with_suffix(".zip")
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for path in files:
            path.chmod(0o600)
            archive.write(path, path.relative_to(folder))
    return packed
