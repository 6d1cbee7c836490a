"""Audio without its tags. The samples are never decoded."""

import re

from holdout.protocol.media import mp3, ogg, riff
from holdout.protocol.media.faults import BROKEN, Unreadable, decoding

SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus"})

_FLAC_START = b"fLaC\x80\0\0\x22"  # and then the one block that describes the stream
_LYRICS = re.compile(rb"(\d{6})LYRICS200")


def clean(data: bytes) -> tuple[bytes, str] | None:
    """Return the cleaned file and its suffix, or None if it is no audio."""
    if data.startswith(b"RIFF") and data[8:12] == b"WAVE":
        chunks = riff.read_chunks(data, (b"fmt ", b"fact", b"data"))
        if not all(dict(chunks).get(kind) for kind in (b"fmt ", b"data")):
            raise Unreadable(BROKEN)
        return riff.write_chunks(b"WAVE", chunks), ".wav"
    if not (data.startswith((b"ID3", b"fLaC", b"OggS")) or mp3.SYNC.match(data)):
        return None
    with decoding():
        data = _between_tags(data)
        if data.startswith(b"OggS"):
            return ogg.clean(data)
        return (_flac(data), ".flac") if data.startswith(b"fLaC") else (mp3.frames(data), ".mp3")


def _between_tags(data: bytes) -> bytes:
    """Programs put these around any format, and each may add its own."""
    start, end = 0, len(data)
    while size := mp3.id3_size(data, start):
        start += size
    while end > start and (size := _last_tag_size(data, end)):
        end -= size
    return data[start : max(start, end)]


def _last_tag_size(data: bytes, end: int) -> int:
    tail = data[max(0, end - 355) : end]
    if tail[-32:-24] == b"APETAGEX":
        has_header = tail[-9] >> 7
        return int.from_bytes(tail[-20:-16], "little") + 32 * has_header
    if tail[-10:-7] == b"3DI":
        return mp3.id3_size(b"ID3" + tail[-7:], 0)
    if lyrics := _LYRICS.fullmatch(tail[-15:]):
        return int(lyrics[1]) + 15
    if tail[-128:-125] == b"TAG":
        return 355 if tail[-355:-351] == b"TAG+" else 128
    return 0


def _flac(data: bytes) -> bytes:
    at, is_last = 4, False
    while not is_last:
        is_last = data[at] >= 0x80
        at += 4 + int.from_bytes(data[at + 1 : at + 4])
    describes_stream = data[4] & 0x7F == 0 and data[5:8] == _FLAC_START[5:]
    if not (describes_stream and data.startswith((b"\xff\xf8", b"\xff\xf9"), at)):
        raise Unreadable(BROKEN)
    return _FLAC_START + data[8:42] + data[at:]
