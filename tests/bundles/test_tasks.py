"""Jobs whose output is not a class for each row, in a real sandbox."""

import numpy as np
import pytest
from PIL import Image

import holdout
from holdout.cli import main
from tests.support.media import encoded, png, write_folder, zipped
from tests.support.runners import running_runner

pytestmark = pytest.mark.heavy

COMMAND = {"command": "sh predict.sh", "quiet": True}


@pytest.fixture
def run(sqlite_vault, new_user, tmp_path):
    box = new_user(sqlite_vault)

    def run(test_set, script, call=None, **options):
        test_set.grant(box.name, "runner")
        bundle = write_folder(tmp_path / "bundle", {"predict.sh": script})
        with running_runner(box):
            return call(bundle) if call else test_set.run(bundle, **COMMAND, **options)

    return run


def rows(program):
    return f"awk -F, '{program}' $HOLDOUT_INPUT/inputs.csv > $HOLDOUT_OUTPUT/out.csv"


def test_a_question_about_the_output_can_be_answered(sqlite_vault, name, run, monkeypatch):
    days = range(1, 81)
    data = {"id": [f"p{n * 37 % 83}" for n in days], "age": days, "days": days, "died": [1, 0] * 40}
    test_set = sqlite_vault.split(
        name, data, duration="days", event="died", keep="age", test=0.3, digits="full", quiet=True
    )
    times = rows('NR == 1 {print "id,days"; next} {print $1 "," $2}')
    monkeypatch.setenv("HOLDOUT_URL", sqlite_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    flags = ["--command", "sh predict.sh", "--on", "dev", "--read-as", "times"]

    with pytest.raises(holdout.JobFailed) as failed:
        run(test_set, times)
    with pytest.raises(holdout.InvalidFile):
        run(test_set, times, read_as="xyxy")

    assert [problem.code for problem in failed.value.problems] == ["times_or_risks"]
    assert run(test_set, times, lambda bundle: main(["run", name, str(bundle), *flags])) == 0
    assert run(test_set, times, read_as="times").scores["c_index"].value == 1


def test_a_detector_may_find_nothing_in_the_examples(sqlite_vault, name, run):
    boxes = [{"image_id": n, "label": "cat", "x": n, "y": 5, "w": 9, "h": 4} for n in range(8)]
    test_set = sqlite_vault.seal(
        name,
        boxes,
        inputs=[{"image_id": n, "light": 1} for n in range(8)],
        example_inputs=[{"image_id": 100, "light": 0}],
        hidden_inputs=True,
        digits="full",
    )
    script = rows('NR == 1 {print "image_id,x,y,w,h,score"} $2 == 1 {print $1 "," $1 ",5,9,4,1"}')

    assert run(test_set, script).scores["box_ap"].value == pytest.approx(1)


def test_samples_of_answers_to_hidden_questions_are_scored(sqlite_vault, name, run):
    data = [{"id": f"q{n}", "question": f"Double {n}", "answer": 2 * n} for n in range(1, 9)]
    test_set = sqlite_vault.seal(
        name,
        data,
        example_inputs={"id": ["e1"], "question": ["Say something"]},
        metrics=["numeric_match", "pass@2"],
        hidden_inputs=True,
        digits="full",
    )
    script = rows(
        'NR == 1 {print "id,response"; next} {n = substr($2, 8) * 2; '
        'print $1 ",No idea"; print $1 ",It is " (n ? n : "odd")}'
    )

    scores = run(test_set, script).scores

    assert (scores["numeric_match"].value, scores["pass@2"].value) == (0, 1)


@pytest.mark.parametrize("folder", ["", "masks"])
def test_a_job_may_write_a_mask_for_each_image(sqlite_vault, name, run, folder):
    marks = np.random.default_rng(len(folder)).random((10, 16, 16)) < 0.3
    files = zipped({f"{n}.png": encoded(Image.fromarray(mask)) for n, mask in enumerate(marks)})
    test_set = sqlite_vault.split(
        name, files, files=files, task="segmentation", test=0.3, hidden_inputs=True, quiet=True
    )
    script = f"cd $HOLDOUT_OUTPUT; mkdir -p ./{folder}; cp $HOLDOUT_INPUT/files/* ./{folder}"

    assert len(test_set.dev()) == 1  # so a lone mask must keep its name
    assert run(test_set, script).scores["dice"].value == 1


def test_a_job_may_write_yolos_text_for_each_image(sqlite_vault, name, run):
    box = "0 0.5 0.5 0.4 0.2"
    files = {f"images/{n}.png": png(900 + n) for n in range(20)}
    files |= {f"labels/{n}.txt": box for n in range(20)}
    test_set = sqlite_vault.split(name, zipped(files), hidden_inputs=True, quiet=True)
    script = (
        "cd $HOLDOUT_INPUT/files; "
        f"for file in *; do echo {box} 0.9 > $HOLDOUT_OUTPUT/${{file%.png}}.txt; done"
    )

    assert run(test_set, script).scores["box_ap"].value == 1
