"""Hidden inputs are a rule of the seal, which successors keep."""

import io
import json

import numpy as np
import polars as pl
import pytest

import holdout
from tests.support.clients import http
from tests.support.messages import codes, options, refused_with
from tests.support.scenes import numbers

ROWS = 120
IDS = [f"what is {row} squared?" for row in range(500, 500 + ROWS)]
LABELS = {"id": IDS, "y": numbers(ROWS, "y")}
INPUTS = {"id": IDS, "x": numbers(ROWS, "x"), "z": numbers(ROWS, "z")}
EXAMPLES = {"id": ["e1", "e2"], "x": [101.5, 102.5], "z": [1.5, 2.5]}
TABLE = INPUTS | LABELS
OPEN = {"hidden_inputs": False, "example_inputs": None}


def seal(vault, name, **changes):
    given = {"inputs": INPUTS, "example_inputs": EXAMPLES, "hidden_inputs": True, "id": "id"}
    return vault.seal(name, LABELS, **given | changes)


def rows(vault, name, table):
    with http(vault) as client:
        reply = client.get(f"/test-sets/{name}/{table}", params={"format": "parquet"})
    return pl.read_parquet(io.BytesIO(reply.raise_for_status().content)).to_dict(as_series=False)


@pytest.fixture
def host(sqlite_vault, new_user):
    return new_user(sqlite_vault, "host")


@pytest.fixture
def join(sqlite_vault, new_user):
    def join(test_set, role="submitter"):
        user = new_user(sqlite_vault, role)
        test_set.grant(user.name, role)
        return user.test_set(test_set.name)

    return join


def test_only_a_custodian_gets_the_inputs_and_only_after_retirement(host, join, name):
    own = seal(host, name)
    others = [join(own), join(own, "reviewer")]
    others[0].freeze({"x": 1})
    for test_set in (own, *others):
        with refused_with(holdout.NotAllowed, cause="hidden_inputs"):
            test_set.inputs().to_polars()
    own.close()
    own.retire()
    assert sorted(rows(host, name, "inputs")["x"]) == sorted(INPUTS["x"])
    for test_set in others:
        with refused_with(holdout.NotAllowed, cause="hidden_inputs"):
            test_set.inputs().to_polars()


def test_no_answer_to_a_submitter_depends_on_a_test_row(host, join, name):
    own = seal(host, name)
    theirs = join(own)
    assert rows(host, name, "examples") == EXAMPLES
    assert rows(host, name, "template")["id"] == EXAMPLES["id"]
    assert "examples_checked" in codes(theirs.check({"id": ["e1", "e2"], "y": [1.5, 2.5]}))

    def told(guess):
        with pytest.raises(holdout.InvalidFile) as refusal:
            theirs.check({"id": ["e1", guess], "y": [1.5, 2.5]})
        return str(refusal.value).replace(guess, "")

    assert told(IDS[17]) == told("what is 517 doubled?")
    with refused_with(holdout.NotAllowed, cause="hidden_inputs"):
        theirs.submit(theirs.freeze({"x": 1}), LABELS)
    with refused_with(holdout.NotAllowed, cause="hidden_inputs"):
        theirs.leaks(INPUTS)


def test_a_custodian_s_leak_check_leaves_no_row_numbers_with_the_spec(host, join, name):
    own = seal(host, name)
    theirs = join(own)
    spec = theirs.freeze({"x": 1})
    assert own.leaks(INPUTS, spec=spec.hash).raw["findings"][0]["rows"]
    findings = theirs.spec(spec).raw["leaks"]["findings"]
    assert findings
    assert not any(finding["rows"] for finding in findings)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"inputs": None, "example_inputs": None}, "no_inputs"),
        ({"example_inputs": None}, "no_examples"),
        ({"example_inputs": {"id": ["e1", "e2"], "x": [1.5, 2.5]}}, "missing_column"),
        ({"example_inputs": EXAMPLES | {"z": ["red", "blue"]}}, "wrong_type"),
        ({"example_inputs": EXAMPLES | {"id": ["e1", "e1"]}}, "duplicate_ids"),
        ({"example_inputs": EXAMPLES | {"id": ["e1", IDS[7]]}}, "test_rows_in_examples"),
        (
            {"example_inputs": EXAMPLES | {key: INPUTS[key][:2] for key in "xz"}},
            "test_rows_in_examples",
        ),
    ],
)
def test_a_seal_that_could_not_keep_the_rule_is_refused(host, name, changes, code):
    with refused_with(code):
        seal(host, name, **changes)


@pytest.mark.heavy
def test_examples_are_served_as_the_inputs_are_however_they_were_saved(host, name, tmp_path):
    file = tmp_path / "examples.csv"
    file.write_text("Z;y;ID;X\n1,5;7;e1;101,5\n2,5;8;e2;102,5\n")
    seal(host, name, example_inputs=file)
    assert list(rows(host, name, "examples").items()) == list(EXAMPLES.items())


def test_a_split_rehearses_on_its_dev_rows_without_their_labels(host, join, name):
    own = host.split(name, TABLE, target="y", id="id", test=0.3, hidden_inputs=True, quiet=True)
    dev = rows(host, name, "dev")
    assert (
        pl.DataFrame(rows(host, name, "examples"))
        .sort("id")
        .equals(pl.DataFrame(dev).drop("y").sort("id"))
    )
    assert join(own).leaks(dev, on="dev")


def test_a_successor_hides_its_inputs_and_drops_a_column_from_its_examples(host, name):
    new = seal(host, name).amend(name=f"{name}-2", drop=["z", "id"], reason="for a test")
    assert new.info["hidden_inputs"]
    assert rows(host, new.name, "examples") == {
        "id": ["example-1", "example-2"],
        "x": EXAMPLES["x"],
    }
    assert rows(host, new.name, "template")["id"] == ["example-1", "example-2"]


@pytest.mark.heavy
def test_a_replacement_hides_its_inputs_unless_told_not_to(host, name):
    seal(host, name)
    fresh = {"inputs": INPUTS | {"x": numbers(ROWS, "new")}, "replaces": name}
    with refused_with("no_examples") as refusal:
        seal(host, f"{name}-2", **fresh, hidden_inputs=None, example_inputs=None)
    assert ("hidden_inputs", False) in options(refusal.value)
    assert seal(host, f"{name}-2", **fresh, hidden_inputs=None).info["hidden_inputs"]
    fresh["inputs"] = INPUTS | {"x": numbers(ROWS, "newer")}
    assert not seal(host, f"{name}-3", **fresh, hidden_inputs=False).info["hidden_inputs"]


def test_sealing_the_same_rows_warns_their_custodian_and_tells_nobody_else(
    host, sqlite_vault, new_user, name
):
    inputs = INPUTS | {"x": numbers(ROWS, name)}
    seal(host, name, inputs=inputs)
    with refused_with("serves_hidden_inputs"):
        seal(host, f"{name}-2", inputs=inputs, hidden_inputs=False)
    with refused_with("serves_hidden_inputs"):
        host.split(f"{name}-2", inputs | LABELS, target="y", id="id", hidden_inputs=True)

    guess = seal(new_user(sqlite_vault), f"{name}-guess", inputs=inputs, hidden_inputs=False)
    assert guess.info["links"] == host.test_set(name).info["links"] == []
    assert "hidden_inputs_served" in codes(seal(host, f"{name}-3", inputs=inputs))


@pytest.mark.heavy
def test_slices_name_no_hidden_value_unless_the_custodian_says_so(host, name):
    inputs = INPUTS | {"topic": ["tides", "moons"] * (ROWS // 2)}
    secret = {"inputs": inputs, "example_inputs": EXAMPLES | {"topic": ["tides", "suns"]}}
    with refused_with("slices_name_inputs"):
        seal(host, name, **secret, slices="topic")
    with refused_with("slices_name_inputs"):
        seal(host, name, **secret).amend(name=f"{name}-2", slices="topic", reason="for a test")
    seal(host, f"{name}-3", **secret, slices="topic", keep="topic")
    public = EXAMPLES | {"topic": ["tides", "moons"]}
    seal(host, f"{name}-4", inputs=inputs, example_inputs=public, slices="topic")


@pytest.mark.heavy
def test_an_unrelated_set_with_one_column_alike_meets_no_question(host, name):
    seal(host, name)
    seal(host, f"{name}-2", inputs={"id": IDS, "x": INPUTS["x"]}, **OPEN)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("task", "label", "given", "example", "right", "wrong"),
    [
        ("spans", ["B-X", "O"], lambda n: [f"a{n}", "b"], ["x", "y", "z"], ["O"] * 3, ["O"] * 2),
        ("spans", ["B-X", "O"], lambda n: f"a{n} b", "x y z", ["O"] * 3, ["O"] * 2),
        ("text", "an answer", lambda n: f"question {n}", "another, too", "a reply", None),
    ],
)
def test_examples_stand_in_whatever_the_task(host, name, task, label, given, example, right, wrong):
    def lines(ids, **columns):
        rows = zip(ids, *columns.values(), strict=True)
        return "\n".join(
            json.dumps(dict(zip(["id", *columns], row, strict=True))) for row in rows
        ).encode()

    own = host.seal(
        name,
        lines(IDS, y=[label] * ROWS),
        inputs=lines(IDS, x=map(given, range(ROWS))),
        example_inputs=lines(["e1", "e2"], x=[example] * 2),
        hidden_inputs=True,
        task=task,
        id="id",
        target="y",
    )
    assert own.check(lines(["e1", "e2"], y=[right] * 2)).rows == 2
    if wrong:
        with pytest.raises(holdout.InvalidFile):
            own.check(lines(["e1", "e2"], y=[wrong] * 2))


@pytest.mark.heavy
def test_masks_for_examples_may_have_another_size(host, name):
    masks = np.random.default_rng(0).integers(0, 2, (ROWS, 4, 4), np.uint8)
    inputs, examples = (pl.DataFrame(rows).drop("id") for rows in (INPUTS, EXAMPLES))
    own = host.seal(
        name, masks, inputs=inputs, example_inputs=examples, hidden_inputs=True, task="segmentation"
    )
    assert own.check(np.eye(6, dtype=np.uint8)[None].repeat(2, 0)).rows == 2
