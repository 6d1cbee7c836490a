"""A served file has its pixels or samples, and nothing that names its class or its origin."""

import io
import struct
import wave
import zlib

import numpy as np
import pytest
import soundfile
from PIL import Image, PngImagePlugin

from holdout.protocol import media
from tests.support.media import encoded, picture, wav

SECRET = b"dog/016"


def exif(orientation=1):
    tags = Image.Exif()
    tags.update({0x010E: SECRET.decode(), 0x0132: "2024:01:02 03:04:05", 0x0112: orientation})
    return tags


def png_text():
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", SECRET.decode())
    return info


TAGGED = {
    "jpeg": (
        "RGB",
        "JPEG",
        {"exif": exif(), "comment": SECRET, "icc_profile": SECRET, "xmp": SECRET},
    ),
    "progressive": (
        "RGB",
        "JPEG",
        {"progressive": True, "restart_marker_rows": 1, "comment": SECRET},
    ),
    "cmyk": ("CMYK", "JPEG", {"comment": SECRET}),
    "png": ("RGBA", "PNG", {"pnginfo": png_text(), "exif": exif()}),
    "palette": ("P", "PNG", {"pnginfo": png_text(), "transparency": 3}),
    "webp": ("RGBA", "WEBP", {"exif": exif(), "xmp": SECRET, "icc_profile": SECRET}),
    "gif": ("P", "GIF", {"comment": SECRET}),
    "tiff": ("RGB", "TIFF", {"description": SECRET.decode()}),
    "floats": ("F", "TIFF", {"description": SECRET.decode()}),
    "bmp": ("L", "BMP", {}),
}


def decoded(data):
    image = Image.open(io.BytesIO(data))
    return np.asarray(image.convert("RGBA") if image.mode == "P" else image)


@pytest.mark.parametrize("kind", TAGGED)
def test_an_image_keeps_its_pixels_and_loses_its_tags(kind):
    mode, form, tags = TAGGED[kind]
    original = encoded(picture(1).convert(mode), form, **tags) + SECRET
    cleaned, suffix = media.clean(original)

    assert SECRET not in cleaned
    assert b"2024" not in cleaned
    assert np.array_equal(decoded(cleaned), decoded(original))
    assert Image.open(io.BytesIO(cleaned)).format == Image.registered_extensions()[suffix]
    assert media.fingerprint(cleaned) == media.fingerprint(original)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_a_turned_photo_stays_turned(form):
    cleaned, _ = media.clean(encoded(picture(1), form, exif=exif(6)))
    assert dict(Image.open(io.BytesIO(cleaned)).getexif()) == {0x0112: 6}


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "wav"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_file_that_is_cut_short_is_unreadable(form, kept):
    whole = wav(1) if form == "wav" else encoded(picture(1), form)
    with pytest.raises(media.Unreadable):
        media.fingerprint(whole[: int(kept * len(whole))])


@pytest.mark.parametrize("side", [9000, 60_000])
def test_a_decompression_bomb_is_refused_before_it_is_decoded(side):
    small = encoded(Image.new("1", (8, 8)))
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    bomb = small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:]
    admitted = []
    with pytest.raises(media.Unreadable, match="pixels"):
        media.fingerprint(bomb, admitted.append)
    assert not admitted


@pytest.mark.filterwarnings("ignore:::PIL")
def test_a_damaged_file_raises_nothing_but_unreadable():
    random = np.random.default_rng(0)
    for form in ("JPEG", "PNG", "WEBP", "GIF"):
        whole = np.frombuffer(encoded(picture(1, 16), form, exif=exif(3)), np.uint8)
        outcomes = set()
        for _ in range(40):
            damaged = whole.copy()
            damaged[random.integers(0, len(whole), 2)] = random.integers(0, 256, 2)
            try:
                outcomes.add(len(media.fingerprint(damaged.tobytes()).key) > 32)
            except media.Unreadable:
                outcomes.add("refused")
        assert "refused" in outcomes
        assert False not in outcomes


def test_a_wav_file_keeps_its_samples_and_loses_its_tags():
    plain = wav(1)
    tagged = plain[:36] + b"LIST" + struct.pack("<I", 7) + SECRET + b"\0" + plain[36:] + b"id3 "
    cleaned, suffix = media.clean(tagged)
    assert (cleaned, suffix) == (plain, ".wav")
    assert wave.open(io.BytesIO(cleaned)).getnframes() == 200  # noqa: SIM115


CODECS = {
    ".wav": ("WAV", "FLOAT"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
COMPRESSED = list(CODECS)[1:]


def recording(suffix, title=None, hertz=48_000):
    form, codec = CODECS[suffix]
    with soundfile.SoundFile(file := io.BytesIO(), "w", hertz, 1, codec, format=form) as sound:
        sound.title = sound.comment = title or SECRET.decode()
        sound.write(np.sin(np.arange(12_000) * 0.05) / 2)
    return file.getvalue()


def samples(data):
    return soundfile.read(io.BytesIO(data))[0]


@pytest.mark.parametrize(
    ("suffix", "hertz"),
    [*((suffix, 48_000) for suffix in CODECS), (".mp3", 44_100), (".mp3", 22_050), (".mp3", 8000)],
)
def test_audio_decodes_as_before_without_its_tags(suffix, hertz):
    original = recording(suffix, hertz=hertz)
    cleaned, found = media.clean(original)

    assert SECRET in original
    assert (found, SECRET in cleaned) == (suffix, False)
    assert np.array_equal(samples(original), samples(cleaned))
    assert media.clean(cleaned)[0] == cleaned
    assert media.clean(recording(suffix, "a longer title, for a cat", hertz))[0] == cleaned


def test_comments_may_span_oggs_pages():
    long = recording(".ogg", "cat " * 20_000)

    assert len(long) > 2**17
    assert media.clean(long) == media.clean(recording(".ogg"))


def id3(body, footer=False):
    fields = bytes([4, 0, 16 * footer, 0, 0, len(body) >> 7, len(body) & 127])
    return b"ID3" + fields + body + (b"3DI" + fields) * footer


def ape(body):
    ends = (struct.pack("<4I8x", 2000, len(body) + 32, 1, flags << 29) for flags in (5, 4))
    return body.join(b"APETAGEX" + end for end in ends)


@pytest.mark.parametrize("suffix", COMPRESSED)
def test_the_tags_that_programs_put_around_audio_are_removed(suffix):
    cleaned, _ = media.clean(recording(suffix))
    lyrics = b"LYRICSBEGIN" + SECRET + b"000018LYRICS200"
    version_1 = (b"TAG+" + SECRET).ljust(227) + (b"TAG" + SECRET).ljust(128)
    after = ape(SECRET) + id3(SECRET, footer=True) + lyrics + version_1

    assert media.clean(id3(SECRET * 40) + id3(SECRET) + cleaned + after) == (cleaned, suffix)


def test_only_the_frames_of_joined_mp3_files_are_kept():
    cleaned, _ = media.clean(original := recording(".mp3"))
    like_a_frame = cleaned[:4] + SECRET * 300
    joined = original + id3(cleaned[:4000]) + like_a_frame + original + SECRET

    assert media.clean(joined)[0] == cleaned * 2


def test_joined_ogg_files_are_refused_since_each_has_its_comments():
    with pytest.raises(media.Unreadable, match="several"):
        media.clean(recording(".ogg") * 2)


@pytest.mark.parametrize("suffix", COMPRESSED)
def test_audio_that_ends_within_its_headers_is_refused(suffix):
    whole = recording(suffix)
    for size in (4, 20, 41, 60):
        with pytest.raises(media.Unreadable):
            media.clean(whole[:size])
