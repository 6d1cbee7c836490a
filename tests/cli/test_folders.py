"""Images by the command."""

import csv
from pathlib import Path

from tests.support.media import classes_by_pixels, pets, pixels, write_folder

PETS = pets(15)
CLASS_OF = classes_by_pixels(PETS)


def test_a_folder_is_split_downloaded_checked_for_leaks_and_scored(cli, name):
    write_folder(Path("pets"), PETS)
    cli("split", name, "pets", "--out", "pets/parts", status=2)
    cli("split", name, "pets", "--out", "parts", "--test", "20%", "--metric", "accuracy")
    assert all(CLASS_OF[pixels(path)] == path.parent.name for path in Path("parts").glob("*/*/*"))

    cli("leaks", name, "parts/train")
    cli("leaks", name, "parts/train/metadata.csv")
    cli("leaks", name, "pets", "--out", "found.csv", status=7)
    cli("freeze", name, "pipeline.yaml", "--train", "parts/train", "--name", "knn")
    cli("download", name, "inputs", "--out", "parts/train/", status=1)
    cli("download", name, "inputs", "--out", "test/")
    paths = list(Path("test/files").iterdir())
    with Path("found.csv").open() as found:
        assert {pixels(row["file"]) for row in csv.DictReader(found)} == set(map(pixels, paths))

    lines = (f"{path},{CLASS_OF[pixels(path)]}\n" for path in paths)
    Path("predicted.csv").write_text("file_name,label\n" + "".join(lines))
    result = cli.json("submit", name, "predicted.csv", "--spec", "knn")
    assert result["scores"]["accuracy"]["value"] == 1


def test_a_set_may_be_called_as_its_folder_is(cli, name):
    write_folder(Path(name), pets(5, start=700))

    cli("split", name, name, "--test", "30%", "--dev", "0")

    assert {path.name for path in Path(f"{name}-parts/train").glob("*/")} >= {"cat", "dog"}
