"""The server does only what was reviewed, and overwrites only what was shown."""

import re

import pytest

from tests.splitting.tables import visits
from tests.support.data import LABELS, predictions
from tests.support.scenes import table

SOME = table(id=LABELS, y=LABELS.values())
OTHER = table(id=LABELS, y=predictions(7).values())


@pytest.fixture
def ada(sqlite_vault, new_user):
    return new_user(sqlite_vault)


@pytest.fixture
def visitor(ada, visit_as):
    return visit_as(ada)


@pytest.mark.parametrize(("path", "part"), [("/seal", "labels"), ("/split", "data")])
def test_only_the_reviewed_files_and_choices_are_sealed(ada, visitor, name, path, part):
    fields = {"name": name, "confirm": "seal"}
    stamp = visitor.review(path, {part: SOME}, **fields)
    refused = [
        visitor.send_form(path, {part: SOME}, **fields),
        visitor.send_form(path, {part: OTHER}, **fields, **stamp),
        visitor.send_form(
            path, {part: SOME, "inputs": OTHER, "test_part": OTHER}, **fields, **stamp
        ),
        visitor.send_form(path, {part: SOME}, **fields, **stamp, looks=5),
        visitor.send_form(path, {part: SOME}, **fields | {"name": f"{name}-2"}, **stamp),
    ]
    assert {reply.status_code for reply in refused} == {409}
    assert ada.test_sets() == []
    assert visitor.send_form(path, {part: SOME}, **fields, **stamp, description="New").is_redirect


def test_only_the_reviewed_file_and_pipeline_are_scored(ada, visitor, name):
    churn, _ = (ada.seal(each, LABELS, metrics="accuracy") for each in (name, f"{name}-2"))
    path, fields = f"/sets/{name}/submissions", {"model": "a", "confirm": "look"}
    files = {"predictions": SOME}
    fields |= visitor.review(path, files, **fields)
    refused = [
        visitor.send_form(path, {"predictions": OTHER}, **fields),
        visitor.send_form(path, files, **fields | {"model": "b"}),
        visitor.send_form(path, files, **fields, column="y"),
        visitor.send_form(f"/sets/{name}-2/submissions", files, **fields),
    ]
    assert {reply.status_code for reply in refused} == {409}
    assert not churn.specs()
    assert visitor.send_form(path, files, **fields).is_redirect


def test_a_review_counts_the_private_rows_that_the_seal_draws(ada, visitor, name):
    rows = visits(30).assign(patient_id=lambda rows: (rows.id**2 // 997).map("P{}".format))
    files = {"labels": rows[["id", "patient_id", "y"]].to_csv(index=False).encode()}
    for attempt in range(3):
        fields = {"name": f"{name}-{attempt}", "group": "patient_id", "private_share": 0.5}
        shown = visitor.send_form("/seal/review", files, **fields).text
        visitor.send_reviewed("/seal", files, **fields, confirm="seal")
        drawn = ada.test_set(fields["name"]).info["private_rows"]
        assert re.findall(r"of which (\d+) are private", shown) == [str(drawn)]


def test_a_review_names_no_set_that_its_reader_cannot_see(ada, sqlite_vault, visitor, name):
    inputs = table(id=LABELS, x=[f"{name}{row * 37 % 101}" for row in range(100)])
    sqlite_vault.seal(name, OTHER, inputs=inputs)
    shown = visitor.send_form("/seal/review", {"labels": SOME, "inputs": inputs}).text
    assert "a set that you cannot see" in shown
    assert name not in shown
