"""A folder as a bundle: the same bytes for the same contents, and no secret in them."""

import os
import tracemalloc
import zipfile

import pytest

import holdout
from holdout._client.bundles import pack, upload_bundle

FILES = {"predict.py": "print(1)", "weights/a.bin": "aa", "weights/tokenizer.json": "{}"}
TOKEN = "a-token-that-is-long-enough"


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def packed(folder):
    """Return the zip's bytes, its files, and what was left out."""
    archive = folder.with_name(f"{folder.name}.zip")
    left_out = pack(folder, archive, token=TOKEN)
    with zipfile.ZipFile(archive) as opened:
        files = {name: opened.read(name).decode() for name in opened.namelist()}
    return archive.read_bytes(), files, left_out


def test_the_bytes_depend_on_names_and_contents_alone(tmp_path):
    one = fill(tmp_path / "one", FILES)
    other = fill(tmp_path / "other", dict(reversed(FILES.items())) | {"__pycache__/p.pyc": "x"})
    os.utime(other / "predict.py", (1e9, 1e9))
    (other / "predict.py").chmod(0o700)

    assert packed(one)[0] == packed(other)[0]
    assert packed(one)[1] == FILES
    assert packed(one)[0] != packed(fill(other, {"weights/a.bin": "ab"}))[0]


def test_clutter_and_secrets_are_left_out_and_named(tmp_path, monkeypatch):
    unwanted = {
        ".git/HEAD": ".git/",
        ".env": ".env",
        "prod.env": "prod.env",
        "admin.token": "admin.token",
        "weights/hf_token.txt": "weights/hf_token.txt",
        "env/pyvenv.cfg": "env/",
        "holdout-data/vault.key": "holdout-data/",
        "config/login.json": "config/",
        "slurm-12.out": "slurm-12.out",
    }
    kept = FILES | {"tokens.txt": "a b", "numpy/.libs/a.so": "x", "token/vocab.txt": "x"}
    folder = fill(tmp_path / "model", kept | dict.fromkeys(unwanted, "x") | {"mine": f"{TOKEN}\n"})
    (folder / "settings").symlink_to(folder / "holdout-data" / "vault.key")
    monkeypatch.setenv("HOLDOUT_HOME", str(folder / "config"))

    _, files, left_out = packed(folder)

    assert files == kept
    assert left_out == sorted([*unwanted.values(), "mine", "settings"])


def test_code_that_holds_the_token_is_refused(tmp_path):
    with pytest.raises(holdout.InvalidFile, match=r"predict\.py") as refused:
        packed(fill(tmp_path / "model", {"predict.py": f"Vault(url, {TOKEN!r})"}))
    assert refused.value.document["cause"] == "token_in_bundle"


def test_links_into_a_model_cache_are_followed(tmp_path):
    cache = fill(tmp_path / ".cache", {"blobs/1f": "weights"})
    (cache / "snapshot").mkdir()
    (cache / "snapshot" / "model.safetensors").symlink_to("../blobs/1f")
    folder = fill(tmp_path / "model", {"predict.py": ""})
    (folder / "t5").symlink_to(cache / "snapshot")

    assert packed(folder)[1] == {"predict.py": "", "t5/model.safetensors": "weights"}


def test_one_file_is_packed_alone_and_an_empty_folder_is_refused(tmp_path):
    folder = fill(tmp_path / "model", FILES | {"empty/.keep": ""})

    assert packed(folder / "predict.py")[1:] == ({"predict.py": "print(1)"}, [])
    with pytest.raises(holdout.InvalidFile) as refused:
        packed(folder / "empty")
    assert refused.value.document["cause"] == "empty_bundle"


def test_a_large_file_is_packed_in_little_memory(tmp_path):
    with (fill(tmp_path / "model", FILES) / "large").open("wb") as file:
        file.truncate(32 * 2**20)

    tracemalloc.start()
    pack(tmp_path / "model", tmp_path / "model.zip", token=TOKEN)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 4 * 2**20


def test_an_archive_goes_as_it_is_and_nothing_goes_twice(sqlite_vault, new_user, tmp_path, capsys):
    user, folder = new_user(sqlite_vault), fill(tmp_path / "model", FILES | {".env": ""})
    digest = upload_bundle(user._connection, folder)
    assert ".env" in capsys.readouterr().err
    packed(folder)
    send = user._connection.resume

    def no_content(method, *arguments, **options):
        assert method != "PUT"
        return send(method, *arguments, **options)

    user._connection.resume = no_content

    assert upload_bundle(user._connection, folder) == digest
    assert upload_bundle(user._connection, tmp_path / "model.zip") == digest
    assert [upload["name"] for upload in user.uploads.list()] == ["model.zip"]
