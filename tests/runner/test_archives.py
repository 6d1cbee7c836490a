import io
import random
import stat
import zipfile

import pytest

from holdout._runner import archives
from holdout._runner.failures import Failure
from tests.support.runners import zipped


def entry(name, mode=0o644, method=zipfile.ZIP_STORED):
    info = zipfile.ZipInfo(name)
    info.external_attr, info.compress_type = mode << 16, method
    return info


def unpack(content, folder):
    archives.unpack(io.BytesIO(content), folder, 10**5, lambda: None)
    return {
        str(path.relative_to(folder)): (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_files_keep_their_content_and_only_their_right_to_run(tmp_path):
    files = {
        entry("run.sh", 0o4777): "a",
        entry("deep/é.bin", 0o000, zipfile.ZIP_DEFLATED): "b" * 999,
        "from\\windows.txt": "",
        "empty/": "",
    }

    assert unpack(zipped(files), tmp_path / "bundle") == {
        "run.sh": (b"a", 0o755),
        "deep/é.bin": (b"b" * 999, 0o644),
        "from/windows.txt": (b"", 0o644),
    }
    assert (tmp_path / "bundle/empty").is_dir()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"../out": ""}, "outside"),
        ({"a/..\\..\\out": ""}, "outside"),
        ({"HERE/out": ""}, "outside"),
        ({"C:\\out": ""}, "outside"),
        ({entry("link", stat.S_IFLNK | 0o777): ".."}, "link"),
        ({entry("device", stat.S_IFCHR): ""}, "device"),
        ({"a": "", "./a": ""}, "twice"),
        ({"a": "", "a/b": ""}, "twice"),
        ({"a" * 300: ""}, "too long"),
        ({"a/" * 60 + "b": ""}, "deep"),
        ({entry("bomb", method=zipfile.ZIP_DEFLATED): bytes(10**6)}, "more than"),
        ({entry("bomb", method=zipfile.ZIP_BZIP2): "a"}, "ordinary zip"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, files, words):
    # The absolute name leads here, in case it is not refused.
    files = {f"{tmp_path}/out" if name == "HERE/out" else name: files[name] for name in files}

    with pytest.raises(Failure, match=words) as raised:
        unpack(zipped(files), tmp_path / "bundle")

    assert raised.value.cause == "bad_bundle"
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_an_entry_that_is_larger_than_it_says_is_not_written(tmp_path):
    size = (10**6).to_bytes(4, "little")
    honest = zipped({entry("bomb", method=zipfile.ZIP_DEFLATED): bytes(10**6)})

    with pytest.raises(Failure):
        unpack(honest.replace(size, (9).to_bytes(4, "little")), tmp_path / "bundle")

    assert (tmp_path / "bundle/bomb").stat().st_size <= 9


def test_a_damaged_archive_is_the_bundles_fault_and_never_the_runners(tmp_path):
    whole = zipped({entry("a/b.py", method=zipfile.ZIP_DEFLATED): "print(1)" * 9, "c": "d"})
    draw, refused = random.Random(0), 0
    for trial in range(300):
        damaged = bytearray(whole[: draw.randrange(len(whole))] if trial % 9 == 0 else whole)
        for _ in range(3 if damaged else 0):
            damaged[draw.randrange(len(damaged))] = draw.randrange(256)
        try:
            unpack(bytes(damaged), tmp_path / str(trial))
        except Failure:
            refused += 1

    assert refused > 150


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("python predict.py", "model"),
        ("python model.py --kind modelled", "model"),
        ("python model/predict.py", "."),
        ("python -m model.predict", "."),
        ("cd ./model && python predict.py", "."),
    ],
)
def test_a_zipped_folder_starts_inside_it_unless_the_command_names_it(tmp_path, command, start):
    folder = tmp_path / "bundle"
    unpack(zipped({"model/predict.py": "", "model/model.py": "", "__MACOSX/._model": ""}), folder)

    assert archives.top_folder(folder, [command]) == folder / start
