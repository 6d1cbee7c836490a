"""`holdout upload`."""

from pathlib import Path

from tests.support.uploads import hash_of


def test_a_file_is_added_listed_fetched_and_deleted(cli, sqlite_vault, new_user):
    cli.be(new_user(sqlite_vault))
    content = Path("labels.csv").read_bytes()

    assert cli.json("upload", "add", "labels.csv")["hash"] == hash_of(content)
    assert any(
        row[:2] == [hash_of(content)[:12], "labels.csv"] for row in cli("upload", "list").rows
    )
    cli("upload", "download", hash_of(content)[:12].upper(), "--out", "new/copy.csv")
    assert Path("new/copy.csv").read_bytes() == content

    cli("upload", "add", "good.csv", "--name", "labels.csv")
    cli("upload", "delete", "labels.csv", status=1)  # two have that name
    cli("upload", "delete", hash_of(content))
    cli("upload", "delete", "labels.csv")
    cli("upload", "delete", "labels.csv", status=5)
    assert cli.json("upload", "list")["used_bytes"] == 0


def test_a_folder_or_a_missing_file_is_refused(cli):
    for path in (".", "missing.bin"):
        cli("upload", "add", path, status=3)
