"""The frames of an MP3 file, without whatever lies around or between them."""

import re

from holdout.protocol.media.faults import BROKEN, Unreadable

SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")

_ID3 = re.compile(rb"ID3[\2-\4].(.)([\0-\x7f]{4})", re.DOTALL)
_FRAME_OR_TAG = re.compile(SYNC.pattern + b"|ID3")
_KILOBITS_1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_2 = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_HERTZ = (44_100, 48_000, 32_000, 0)
_RUN = 3  # Other bytes may look like one frame, but hardly like so many in a row.
_MOST_FALSE_STARTS = 10_000


def id3_size(data: bytes, at: int) -> int:
    """Return the size of the tag that starts there, or 0."""
    if not (tag := _ID3.match(data, at)):
        return 0
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[2])))
    has_footer = tag[1][0] & 0x10
    return size + (20 if has_footer else 10)


def frames(data: bytes) -> bytes:
    runs, at, false_starts = [], 0, 0
    while (found := _FRAME_OR_TAG.search(data, at)) and false_starts < _MOST_FALSE_STARTS:
        start = end = found.start()
        count = 0
        while size := _frame_size(data, end):
            end, count = end + size, count + 1
        if count >= _RUN or (count and end == len(data)):
            runs.append(data[start:end])
            at = end
        else:
            at, false_starts = start + (id3_size(data, start) or 1), false_starts + 1
    if found or not runs:
        raise Unreadable(BROKEN)
    return b"".join(runs)


def _frame_size(data: bytes, at: int) -> int:
    """Return the size of the whole frame that starts there, or 0."""
    if at + 4 > len(data) or not SYNC.match(data, at):
        return 0
    version, settings = data[at + 1] >> 3 & 3, data[at + 2]
    samples, kilobits = (1152, _KILOBITS_1) if version == 3 else (576, _KILOBITS_2)
    rate, hertz = kilobits[settings >> 4], _HERTZ[settings >> 2 & 3] // {3: 1, 2: 2, 0: 4}[version]
    if not (rate and hertz):
        return 0
    size = samples * rate * 125 // hertz + (settings >> 1 & 1)
    return size if at + size <= len(data) else 0
