"""Images, volumes and audio as the vault serves and compares them: with only their content.

The vault cleans the files that it is sent. A client fingerprints its training files in the same
way, so that a leak check need not be sent them.
"""

import hashlib
from dataclasses import dataclass
from pathlib import PurePosixPath

from holdout.protocol.media import audio, images, volumes
from holdout.protocol.media.faults import LibraryMissing, Unreadable

__all__ = [
    "FILE_COLUMN",
    "FILE_KIND",
    "TABLE_NAME",
    "THUMBNAIL_COLUMN",
    "Fingerprint",
    "LibraryMissing",
    "Unreadable",
    "clean",
    "fingerprint",
    "is_media",
]

# The column of a set's tables that has each row's file, its kind, and the table beside the files.
# Hugging Face's loaders of folders look for these names.
FILE_COLUMN, FILE_KIND, TABLE_NAME = "file_name", "file", "metadata.csv"
# In a table for a leak check, it has thumbnails in base64, and the file column has keys.
THUMBNAIL_COLUMN = "file_thumbnail"

# These are refused by name, where a file of another kind is only left out.
_NOT_READ = {".heic", ".heif", ".avif", ".jp2", ".dcm", ".m4a", ".aac", ".aif", ".aiff", ".wma"}
_SUFFIXES = images.SUFFIXES | audio.SUFFIXES | {volumes.SUFFIX} | _NOT_READ


@dataclass(frozen=True, slots=True)
class Fingerprint:
    key: str  # a digest of the cleaned file, and its format's suffix
    thumbnail: bytes  # empty but for an image


def is_media(name: str) -> bool:
    """Whether a file is named like an image or audio. Only its content tells its format."""
    return PurePosixPath(name.lower().replace(".nii.gz", ".nii")).suffix in _SUFFIXES


def clean(data: bytes, admit: images.Admit = images.admit_any) -> tuple[bytes, str]:
    """Return a file without names, times and tags, and its format's suffix.

    Its pixels or samples stay as they are, and cleaning it again changes nothing.
    """
    if not data:
        raise Unreadable("is empty")
    return audio.clean(data) or volumes.clean(data, admit) or images.clean(data, admit)


def fingerprint(data: bytes, admit: images.Admit = images.admit_any) -> Fingerprint:
    """Raise `Unreadable` if the file is broken. `admit` hears an image's pixels before decoding."""
    cleaned, suffix = clean(data, admit)
    thumbnail = images.thumbnail(cleaned, admit) if suffix in images.SUFFIXES else b""
    return Fingerprint(hashlib.sha256(cleaned).hexdigest()[:32] + suffix, thumbnail)
