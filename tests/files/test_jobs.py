"""Jobs on images, in a real sandbox."""

import io
from pathlib import Path

import pytest
from PIL import Image

from tests.support.media import encoded, pets, picture, write_folder, zipped
from tests.support.runners import running_runner

pytestmark = pytest.mark.heavy

# Each cat has a red pixel in its corner.
PREDICT = """
import csv, os, pathlib
from PIL import Image
inputs = pathlib.Path(os.environ["HOLDOUT_INPUT"])
rows = list(csv.DictReader((inputs / "inputs.csv").open()))
assert sorted(inputs / row["file_name"] for row in rows) == sorted(inputs.glob("files/*"))
with open(os.environ["HOLDOUT_OUTPUT"] + "/out.csv", "w") as out:
    for row in rows:
        is_cat = Image.open(inputs / row["file_name"]).getpixel((0, 0)) == (255, 0, 0)
        print(row["id"], "cat" if is_cat else "dog", sep=",", file=out)
"""
FIT = """
cd $HOLDOUT_INPUT; test $(ls files/*/*/* | wc -l) = 30
test "$(ls files)" = "$(printf 'dev\\ntrain')"
for file in $(cut -d, -f3 train.csv dev.csv | grep png); do test -f $file || exit 1; done
"""


def marked(seed):
    image = picture(seed, 24)
    image.putpixel((0, 0), (255, 0, 0) if seed < 520 else (0, 0, 0))
    return encoded(image)


@pytest.fixture
def hidden(sqlite_vault, name, new_user):
    """As a submitter sees it, with a runner at work."""
    owner, ada, box = (new_user(sqlite_vault) for _ in range(3))
    files = zipped(pets(20, start=500, make=marked))
    made = owner.split(name, files, test=0.25, hidden_inputs=True, metrics="accuracy", quiet=True)
    made.grant(ada.name, "submitter")
    made.grant(box.name, "runner")
    with running_runner(box):
        yield ada.test_set(name)


def test_each_step_has_its_own_files_and_no_others(hidden, tmp_path):
    bundle = write_folder(tmp_path / "bundle", {"predict.py": PREDICT, "fit.sh": FIT})
    result = hidden.run(bundle, command="python predict.py", fit="sh -e fit.sh", quiet=True)
    assert result.scores["accuracy"].value == 1


def test_a_function_over_paths_is_run_on_hidden_files(hidden):
    def predict(paths):
        from PIL import Image

        return ["cat" if Image.open(path).getpixel((0, 0))[0] else "dog" for path in paths]

    result = hidden.evaluate(predict, quiet=True)
    assert (result.scores["accuracy"].value, bool(result.ran)) == (1, True)


def test_a_check_of_the_dev_rows_answers_no_guess_at_a_hidden_image(sqlite_vault, name, new_user):
    """A guess that is like a hidden image, which is like a dev image, is linked to the last."""
    owner, ada = new_user(sqlite_vault), new_user(sqlite_vault)
    files = pets(10, within="train/") | pets(3, start=200, within="test/")
    settings = {"dev": 0.2, "metrics": "accuracy", "keep": "overlapping-rows", "quiet": True}
    dev = owner.split(f"{name}-0", zipped(files), **settings).dev()
    start = Image.open(io.BytesIO(Path(dev["file_name"][0]).read_bytes())).convert("RGB")
    fades = [encoded(Image.blend(start, picture(999, 24), step / 60)) for step in range(16)]
    files["test/cat/000.png"] = fades[3]
    owner.split(name, zipped(files), hidden_inputs=True, **settings).grant(ada.name, "submitter")

    def found(user):
        checks = (user.test_set(name).leaks(zipped({"a.png": it}), on="dev") for it in fades)
        return sum(check.leaked for check in checks)

    assert 0 < found(ada) < found(owner)
