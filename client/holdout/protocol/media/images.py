"""Images without their metadata, and the thumbnails by which copies are found.

JPEG, PNG and WebP lose whole segments, and are never encoded again. All else is saved as PNG, or
as TIFF where PNG cannot hold it. Only the orientation stays, since it says how to show the pixels.
"""

import io
import re
import struct
import zlib
from collections.abc import Callable
from typing import Any

from holdout.protocol.media import riff
from holdout.protocol.media.faults import BROKEN, Unreadable, decoding, library

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"}
)
MOST_PIXELS = 2**26
# A thumbnail is the brightness, and then two planes of colour, a byte for each pixel.
SIDE, COLOUR_SIDE = 16, 4
THUMBNAIL_BYTES = SIDE**2 + 2 * COLOUR_SIDE**2

Admit = Callable[[int], None]

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND"}
_PNG_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"}
_WEBP_CHUNKS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"EXIF")
_WEBP_ALPHA_AND_ANIMATION, _WEBP_EXIF = 0x12, 0x08
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_JFIF = b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
_EXIF = b"Exif\0\0"
_ORIENTATION, _BITS_PER_SAMPLE = 0x0112, 258
_TOO_LARGE = f"would unpack to over {MOST_PIXELS:,} pixels"


def admit_any(_pixels: int) -> None:
    pass


def clean(data: bytes, admit: Admit) -> tuple[bytes, str]:
    if data.startswith(b"\xff\xd8\xff"):
        return _clean_jpeg(data), ".jpg"
    if data.startswith(_PNG):
        return _clean_png(data), ".png"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _clean_webp(data), ".webp"
    return saved_anew(data, admit)


def _clean_jpeg(data: bytes) -> bytes:
    kept, at = [data[:2]], 2
    while found := _JPEG_MARKER.search(data, at):
        start, marker = found.start(), found[0][1]
        if marker == 0xD9:  # What follows the end may be a second image, or a maker's notes.
            return b"".join([*kept, found[0]])
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        body = data[start + 4 : at]
        if marker == 0xDA and (after_scan := _JPEG_MARKER.search(data, at)):
            at = after_scan.start()
        if marker != 0xFE and not 0xE0 <= marker <= 0xEF:
            kept.append(data[start:at])
        elif body := _needed_of_segment(marker, body):
            kept.append(found[0] + (len(body) + 2).to_bytes(2) + body)
    raise Unreadable(BROKEN)


def _needed_of_segment(marker: int, body: bytes) -> bytes:
    """JFIF's and Adobe's segments tell the colour space."""
    if marker == 0xE0 and body.startswith(b"JFIF\0"):
        return _JFIF
    if marker == 0xE1 and body.startswith(_EXIF) and (exif := _only_orientation(body)):
        return _EXIF + exif
    return body[:12] if marker == 0xEE and body.startswith(b"Adobe") else b""


def _clean_png(data: bytes) -> bytes:
    kept, at = [_PNG], len(_PNG)
    while at + 12 <= len(data):
        kind, end = data[at + 4 : at + 8], at + 12 + int.from_bytes(data[at : at + 4])
        if kind in _PNG_CHUNKS:
            if zlib.crc32(data[at + 4 : end - 4]).to_bytes(4) != data[end - 4 : end]:
                break
            kept.append(data[at:end])
        elif kind == b"eXIf" and (exif := _only_orientation(data[at + 8 : end - 4])):
            kept += [len(exif).to_bytes(4), kind, exif, zlib.crc32(kind + exif).to_bytes(4)]
        if kind == b"IEND":
            return b"".join(kept)
        at = end
    raise Unreadable(BROKEN)


def _clean_webp(data: bytes) -> bytes:
    chunks = riff.read_chunks(data, _WEBP_CHUNKS)
    exif = _only_orientation(dict(chunks).get(b"EXIF", b""))
    kept = [(kind, body) for kind, body in chunks if kind != b"EXIF"]
    if kept and kept[0][0] == b"VP8X" and (header := kept[0][1]):
        flags = header[0] & _WEBP_ALPHA_AND_ANIMATION | (_WEBP_EXIF if exif else 0)
        kept[0] = b"VP8X", bytes([flags]) + header[1:]
        kept += [(b"EXIF", exif)] if exif else []
    return riff.write_chunks(b"WEBP", kept)


def _only_orientation(exif: bytes) -> bytes:
    """Return EXIF data with just that tag, or nothing if the image is upright."""
    if not exif:
        return b""
    tags = _pillow().Exif()
    try:
        with decoding():
            tags.load(exif)
            return _orientation_tag(tags.get(_ORIENTATION))
    except Unreadable:  # No viewer could read it either.
        return b""


def _orientation_tag(orientation: object) -> bytes:
    if not (isinstance(orientation, int) and 2 <= orientation <= 8):
        return b""
    return b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, _ORIENTATION, 3, 1, orientation, 0, 0)


def saved_anew(data: bytes, admit: Admit) -> tuple[bytes, str]:
    """Return the decoded pixels in a new file, and its suffix."""
    image, file = _opened(data, admit), io.BytesIO()
    with decoding():
        bits = getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, ())
        if len(bits) > 1 and max(bits) > 8:  # Pillow would drop the lower bits.
            raise Unreadable("is a colour TIFF of over 8 bits, which is not read")
        if image.format in ("TIFF", "GIF") and getattr(image, "is_animated", False):
            raise Unreadable("holds several images")
        image.load()
        exif = _orientation_tag(image.getexif().get(_ORIENTATION))
        is_cmyk_photo = image.mode == "CMYK" and image.format == "JPEG"
        bare = image.convert("RGB") if is_cmyk_photo else image.copy()
        bare.info = {key: image.info[key] for key in image.info.keys() & {"transparency"}}
        if bare.mode not in _PNG_MODES:
            bare.save(file, "TIFF")
            return file.getvalue(), ".tif"
        bare.save(file, "PNG", exif=exif, compress_level=3)
        return file.getvalue(), ".png"


def thumbnail(data: bytes, admit: Admit) -> bytes:
    """Decode the whole image, and return its thumbnail.

    A turned photo gets a second one as it is shown: some programs apply the orientation when they
    save a copy, and others drop it.
    """
    image, pillow = _opened(data, admit), _pillow()
    with decoding():
        image.draft(None, (8 * SIDE, 8 * SIDE))  # A JPEG decodes several times as fast.
        image.load()
        small = _as_seen(image).resize((SIDE, SIDE), pillow.Resampling.BICUBIC, reducing_gap=8)
        views = [small]
        if _orientation_tag(orientation := image.getexif().get(_ORIENTATION)):
            views.append(small.copy())
            views[1].getexif()[_ORIENTATION] = orientation
            library("PIL.ImageOps", "Pillow").exif_transpose(views[1], in_place=True)
        planes = []
        for view in views:
            brightness, *colours = view.convert("YCbCr").split()
            planes += [brightness, *(plane.reduce(SIDE // COLOUR_SIDE) for plane in colours)]
        return b"".join(plane.tobytes() for plane in planes)


def shown_size(data: bytes) -> tuple[int, int]:
    """Return the height and width of an image, turned as its orientation says."""
    image = _opened(data, admit_any)
    with decoding():
        # Pillow decodes a whole PNG in search of its tags.
        has_tags = image.format != "PNG" or "exif" in image.info
        is_turned = has_tags and image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
    return (image.width, image.height) if is_turned else (image.height, image.width)


def _as_seen(image: Any) -> Any:
    """Return the image with 8 bits of grey or RGB, and on white where it is transparent."""
    if image.mode.startswith(("I", "F")):
        numbers = image.convert("F")
        low, high = numbers.getextrema()
        scale = 255 / ((high - low) or 1)
        return numbers.point(lambda value: (value - low) * scale).convert("L")
    if image.has_transparency_data:
        white = _pillow().new("RGBA", image.size, "white")
        return _pillow().alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _opened(data: bytes, admit: Admit) -> Any:
    """Return an image whose header alone is read."""
    pillow = _pillow()
    with decoding():
        try:
            image = pillow.open(io.BytesIO(data), formats=_FORMATS)
        except pillow.UnidentifiedImageError:
            raise Unreadable("is no image or audio of a format that is read") from None
        except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
            raise Unreadable(_TOO_LARGE) from None
    if image.width * image.height > MOST_PIXELS:
        raise Unreadable(_TOO_LARGE)
    admit(image.width * image.height)
    return image


def _pillow() -> Any:
    return library("PIL.Image", "Pillow")
