"""Audio without its tags. The samples are never decoded."""

import io
import re

from holdout.protocol.media import riff
from holdout.protocol.media.faults import BROKEN, Unreadable, decoding, library

SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus"})

_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_OGG = {
    b"\x01vorbis": ("oggvorbis", "OggVorbis", ".ogg"),
    b"OpusHead": ("oggopus", "OggOpus", ".opus"),
}


def clean(data: bytes) -> tuple[bytes, str] | None:
    """Return the cleaned file and its suffix, or None if it is no audio."""
    if data.startswith(b"RIFF") and data[8:12] == b"WAVE":
        chunks = riff.read_chunks(data, (b"fmt ", b"fact", b"data"))
        if not all(dict(chunks).get(kind) for kind in (b"fmt ", b"data")):
            raise Unreadable(BROKEN)
        return riff.write_chunks(b"WAVE", chunks), ".wav"
    if not (data.startswith((b"ID3", b"fLaC", b"OggS")) or _MP3_FRAME.match(data)):
        return None
    file = io.BytesIO(data)
    with decoding():
        suffix = _clean_ogg(file) if data.startswith(b"OggS") else _clean_flac_or_mp3(file)
    return file.getvalue(), suffix


def _clean_flac_or_mp3(file: io.BytesIO) -> str:
    id3, ape = (library(f"mutagen.{name}", "mutagen") for name in ("id3", "apev2"))
    size = None
    while size != (size := file.seek(0, io.SEEK_END)):  # Each program may have added its own.
        for tags in (id3, ape):
            file.seek(0)
            tags.delete(file)
    file.seek(0)
    is_flac = file.read(4) == b"fLaC"
    file.seek(0)
    if not is_flac:
        library("mutagen.mp3", "mutagen").MPEGInfo(file)
        return ".mp3"
    flac = library("mutagen.flac", "mutagen").FLAC(file)
    del flac.metadata_blocks[1:]  # The first describes the stream.
    file.seek(0)
    flac.save(file, padding=lambda _: 0)
    return ".flac"


def _clean_ogg(file: io.BytesIO) -> str:
    page = library("mutagen.ogg", "mutagen").OggPage
    first = page(file).packets[0]
    module, kind, suffix = next(codec for start, codec in _OGG.items() if first.startswith(start))
    file.seek(0)
    ogg = getattr(library(f"mutagen.{module}", "mutagen"), kind)(file)
    ogg.tags.clear()
    ogg.tags.vendor = ""
    file.seek(0)
    ogg.save(file, padding=lambda _: 0)

    # Encoders make the stream's serial number from the time, or count their files with it.
    source = io.BytesIO(file.getvalue())
    size, serials = file.seek(0, io.SEEK_END), set()
    file.seek(0)
    while source.tell() < size:
        each = page(source)
        serials.add(each.serial)
        each.serial = 0
        file.write(each.write())
    if len(serials) > 1:
        raise Unreadable("holds several streams")
    return suffix
