"""The server does only what was reviewed, and overwrites only what was shown."""

import re

import numpy as np
import pytest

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
    # The private half of these groups has 46 rows in some draws, and 54 in the others.
    groups = np.repeat(list("abcd"), [10, 20, 26, 44])
    files = {"labels": table(id=LABELS, patient_id=groups, y=LABELS.values())}
    for attempt in range(6):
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


@pytest.mark.parametrize("form", ["description", "schedule", "close", "grants/admin/revoke"])
def test_an_older_page_overwrites_nothing_unseen(ada, visitor, name, form):
    churn = ada.seal(name, LABELS, metrics="accuracy", closes_at="2098-01-01")
    churn.grant("admin", "reviewer")
    path = f"/sets/{name}/{form}"

    def send(page):
        seen = re.search(rf'action="{path}".*?name="seen" value="(\w+)"', page.text, re.DOTALL)[1]
        fields = {"description": "Mine", "closes_at": "", "reason": "a test", "confirm": name}
        return visitor.send_form(path, seen=seen, **fields)

    older = visitor.get(f"/sets/{name}/manage")
    churn.set_description("A teammate's")
    churn.reschedule(closes_at="2099-01-01", reason="a teammate's")
    churn.grant("admin", "submitter")
    theirs = churn.refresh(), churn.grants()

    assert "out of date" in send(older).text
    assert (churn.refresh(), churn.grants()) == theirs
    assert send(visitor.get(f"/sets/{name}/manage")).is_redirect
    assert (churn.refresh(), churn.grants()) != theirs
