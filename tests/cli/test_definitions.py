"""Files whose score depends on a definition, from sealing to their value on a real server."""

import json
import shlex
from pathlib import Path

import pytest

# By how a case's labels start and how it is sealed: what answers the vault's question, what is
# frozen, and the right scores. Without scores, the predictions are refused.
CASES = [
    ("张 B-PER", "entity_f1", "", {}, [0.5]),
    ("Aspirin B", "entity_f1", "", {}, [0.571]),
    ("Anna PER", "entity_f1", "", {}, [0.5]),
    ("今天", "bleu", "", {}, [79.4]),
    ("id,y\nr0,東京", "text", "", {}, [0.333, 0.796]),
    ("id,y\nr0,low", "qwk", "", {}, [0.571]),
    ("id,y\nr0,1", "qwk", "", {}, [0.8]),
    ("user,items", "map@2", "--metric kaggle_map@2", {}, [0.75]),
    ("user,items", "map@2", "--metric map_cut_2", {}, [0.5]),
    ("id,y", "roc_auc", "--positive 2", {}, [0.833]),
    ('{"q1"', "squad_f1", "", {}, [0.667, 0.889]),
    ("1\n2", "pearson", "", {}, None),
    ("id,y", "pinball@0.9", "", {}, [0.333333, 0.433333]),
    ("id,y", "log_loss", "", {}, None),
    ("id,y", "log_loss", "", {"threshold": 0.8}, [0.597036]),
    ('id,y\na,"x y"', "f1_micro", "--task multilabel", {}, [1]),
    ("Anna NNP", "", "--target '#3'", {}, [0.667]),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1])
def test_each_known_misread_gets_its_right_value(cli, name, shared_data, case):
    start, sealed_with, answer, frozen, expected = case
    (files,) = (
        known
        for known in json.loads((shared_data / "misreads.json").read_text())
        if known["labels"].startswith(start) and sealed_with in known["seal"]
    )
    Path("labels").write_text(files["labels"])
    Path("predictions").write_text(files["predictions"])
    Path("pipeline.json").write_text(json.dumps({"model": "any", **frozen}))
    flags = shlex.split(files["seal"])
    if answer:
        asked = cli("seal", name, "labels", *flags, status=3).err
        assert answer.split()[0] in asked
        flags = [*([] if "--metric" in answer else flags), *shlex.split(answer)]
    cli("seal", name, "labels", *flags, "--digits", "full")
    submit = ("submit", name, "predictions", "--spec", "pipeline.json", "--freeze")

    if expected is None:
        cli(*submit, status=3)
        assert cli.json("show", name)["looks_left"] == 20
    else:
        scores = cli.json(*submit)["scores"].values()
        assert [score["value"] for score in scores] == pytest.approx(expected, rel=2e-3)


def test_the_tokenizer_is_shown_and_may_be_named(cli, name):
    Path("labels").write_text("我们今天去图书馆\n他喜欢喝绿茶\n")

    cli("seal", name, "labels", "--metric", "bleu")
    cli("seal", f"{name}-2", "labels", "--metric", "bleu", "--tokenizer", "Char")

    assert ["tokenizer", "zh"] in cli("show", name).rows
    assert ["tokenizer", "char"] in cli("show", f"{name}-2").rows
