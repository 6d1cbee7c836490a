"""Sets that version 0.1.0 sealed are examined once, and those who oversee them are told."""

import json
import re
import sqlite3

import pytest

import holdout
from holdout_service.vault.sealing.amending import examination
from tests.support.clients import race

# Each fault's code, with the settings that it offers.
FAULTS = {
    "positive": {"positive": ["positive"], "losses_told_labels": ["replaces"]},
    "renamed": {"input_reveals_target": ["drop", "keep", "replaces"]},
    "paths": {"id_reveals_target": ["drop", "keep", "replaces"]},
    "sorted": {"sorted_by_label": ["drop", "keep", "replaces"]},
    "patients": {"groups_not_kept": ["group", "time"]},
    "group-case": {"group_spellings": ["group"]},
    "spellings": {"similar_classes": ["classes"]},
    "gaps": {"class_like_missing": ["classes"]},
    "lists": {"task": ["task"]},
    "grades": {"grade_order": ["classes"]},
    "scale": {"outdated_classes": ["classes"]},
    "chinese": {"outdated_tokenizer": ["tokenizer"]},
    "answers": {"outdated_normalisation": ["normalisation"]},
    "tags": {"outdated_metric": ["metrics"]},
    "ranking": {"ambiguous_metric": ["metrics"]},
    "constant": {"outdated_metric": ["metrics"]},
    "quantiles": {"one_forecast": []},
    "slices": {"slices_told_labels": ["replaces"]},
    "seed": {"seed_shown": ["replaces"]},
    "split-patients": {"groups_in_training": ["replaces", "group"]},
    "split-runs": {"id_reveals_target": ["drop", "keep", "replaces"]},
    "split-gaps": {"class_like_missing": ["classes"]},
}


def offered(test_set):
    return {
        fault["code"]: list(dict.fromkeys(option["name"] for option in fault["options"]))
        for fault in test_set.info["faults"]
    }


def test_each_fault_is_found_with_its_options_and_a_clean_set_has_none(upgraded):
    vault = upgraded.custodian
    found = {row["name"]: offered(vault.test_set(row["name"])) for row in vault.test_sets()}

    clean = {name: {} for name in found if name.startswith("clean")}
    assert len(clean) == 7
    assert found == FAULTS | clean


def test_a_fault_is_a_warning_in_place_of_the_old_note(upgraded):
    notes = {note.code: note for note in upgraded.reviewer.test_set("positive").notes}

    assert notes["positive"].level == "warning"
    assert [option.value for option in notes["positive"].options] == ["2", "1"]
    assert "positive_inferred" not in notes


def test_no_fault_counts_or_places_the_rows_of_a_class(upgraded):
    for name in ("spellings", "gaps"):
        (fault,) = upgraded.custodian.test_set(name).info["faults"]
        assert not re.search(r"\d", fault["message"])

    with pytest.raises(holdout.InvalidFile) as refused:
        upgraded.custodian.test_set("gaps").amend(name="x", reason="x", classes=["cat", "NA"])
    (problem,) = refused.value.problems
    assert (problem.code, problem.count, list(problem.lines)) == ("unknown_classes", 1, [])
    assert not re.search(r"\d", problem.message)


def test_a_submitter_is_told_nothing(upgraded, tmp_path):
    upgraded.custodian.test_set("renamed").refresh()
    theirs = upgraded.submitter.test_set("renamed")

    told = json.dumps([theirs.info, *theirs.log()], default=str)
    told += theirs.export(tmp_path / "export.json").read_text()
    told += theirs.report(tmp_path / "report.md")
    assert theirs.info["faults"] == []
    assert not re.search("reveals.target|read labels|found a fault", told)
    assert holdout.verify(tmp_path / "export.json", key=upgraded.custodian.key())


@pytest.mark.heavy
def test_the_report_weighs_a_fault_and_quotes_no_column_when_blind(upgraded, tmp_path):
    test_set = upgraded.reviewer.test_set("renamed")
    plain = test_set.report(tmp_path / "plain.md")
    blind = test_set.report(tmp_path / "blind.md", blind=True)

    assert "found a fault" in plain
    assert "'outcome'" in plain
    assert "found a fault" in blind
    assert "outcome" not in blind


@pytest.fixture
def examined(upgraded):
    """In a vault that has examined no set, a function that names those examined since."""
    with sqlite3.connect(upgraded.data / "vault.db") as database:
        earlier = database.execute("SELECT faults, id FROM test_sets").fetchall()
        database.execute("UPDATE test_sets SET faults = NULL")
    query = "SELECT name FROM test_sets WHERE faults IS NOT NULL"
    yield lambda: {name for (name,) in database.execute(query)}
    with database:
        database.executemany("UPDATE test_sets SET faults = ? WHERE id = ?", earlier)
    database.close()


def test_a_set_is_examined_once_and_only_for_those_who_oversee_it(upgraded, examined, tmp_path):
    upgraded.submitter.test_set("paths").refresh()
    upgraded.custodian.test_sets()
    assert examined() == set()

    def examinations():
        return len(list(upgraded.custodian.test_set("paths").log(action="warn")))

    upgraded.reviewer.test_set("paths").refresh()
    upgraded.custodian.test_set("clean").report(tmp_path / "report.md")
    assert examined() == {"paths", "clean"}
    before = examinations()
    upgraded.reviewer.test_set("paths").refresh()
    upgraded.custodian.test_set("paths").report(tmp_path / "report.md")
    assert examinations() == before > 0


@pytest.mark.heavy
def test_readers_who_race_are_told_the_same_and_the_log_verifies(upgraded, examined, tmp_path):
    told, errors = race(lambda: offered(upgraded.reviewer.test_set("sorted")), [()] * 3)

    assert (told, errors) == ([FAULTS["sorted"]] * 3, [])
    export = upgraded.reviewer.test_set("sorted").export(tmp_path / "export.json")
    assert holdout.verify(export, key=upgraded.custodian.key())


def test_a_set_that_cannot_be_examined_stays_readable(upgraded, examined, monkeypatch, caplog):
    def fail(*_):
        raise ValueError("a label")

    monkeypatch.setattr(examination, "revise", fail)
    assert offered(upgraded.custodian.test_set("clean")) == {"not_examined": []}
    assert "a label" not in caplog.text
