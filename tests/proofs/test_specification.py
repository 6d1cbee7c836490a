"""The specification, the declarations and both verifiers' lists of rules say the same."""

import re
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

from holdout.protocol.actions import ANY_ROLE, CHANGES, KINDS, Action
from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.evidence.bodies import FORMS
from holdout.protocol.evidence.rules import RULES
from holdout.protocol.faults import Check

SPECIFICATION = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text("utf-8")

# What verifiers of version 1 replay. They are out there, so this list never changes.
VERSION_1 = """
abandon_plan plan; amend; close; describe; disqualify undo; export entries parts sealed; freeze;
grant members role who; inherit; join_team team user; leave_team team user; pick specs;
plan plan specs; reschedule closes_at opens_at; rescore predictions_fingerprint scores;
restore epoch; retire; reveal; revoke who; score_private private_scores;
seal closes_at competition finals looks looks_per_day name opens_at private_rows;
submit predictions_fingerprint scores; top_up looks; transfer to
"""
REPLAYED = {"seal": KINDS["seal"], **CHANGES}


def table(first_heading):
    """The cells of each row, by the name in its first."""
    text = SPECIFICATION.partition(f"\n| {first_heading} |")[2].partition("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.split("\n")[2:]]
    return {name.strip("`"): cells for name, *cells in rows}


def test_its_checkpoint_verifies_against_its_key():
    note, key = (text for text in SPECIFICATION.split("```\n") if text.startswith("holdout-771b"))
    assert Checkpoint.open(note, [VerifierKey.parse(key)]).size == 8


def test_it_numbers_the_checks_as_the_verifier_does():
    assert {number: name for number, (name, _) in table("check").items()} == {
        str(check.number): f"`{check}`" for check in Check
    }


def test_its_table_of_changes_is_the_declared_one():
    """A failure shows the cells to write."""

    def described(key, value):
        since = f" (version {value.version})" if value.version > 1 else ""
        return f"`{key}` {value.form}{'?' if value.nullable else ''}{since}"

    def cells(kind):
        roles = "any" if kind.roles == ANY_ROLE else ", ".join(sorted(kind.roles)) or "none"
        keys = ", ".join(described(key, value) for key, value in kind.body.items())
        return [str(kind.version), roles, "no" if kind.may_be_sealed else "yes", keys]

    specified = {action: row[:4] for action, row in table("change").items()}
    assert specified == {action: cells(kind) for action, kind in REPLAYED.items()}
    assert list(table("form")) == list(FORMS)


def test_it_lists_the_reads_of_a_sets_log():
    of_sets = list(Action)[: list(Action).index(Action.CREATE_VAULT)]
    listed = re.findall(r"`(\w+)`", SPECIFICATION.partition("Today's reads")[2].partition("##")[0])
    assert listed == sorted(set(of_sets) - REPLAYED.keys())


def test_each_rule_is_specified_and_has_its_twin_in_javascript():
    actions = defaultdict(set)
    for (action, _), rules in RULES.items():
        for rule in rules:
            actions[rule.__name__].add(action)
    specified = {name: set(re.findall(r"`(\w+)`", row[0])) for name, row in table("rule").items()}
    assert specified == actions
    script = files("holdout_service.web").joinpath("verify/scripts/rules.js").read_text("utf-8")
    assert re.findall(r"function (\w+)\(", script) == ["rule", *specified]


def test_nothing_was_added_to_version_1():
    """A new change needs a `version`, and a new checked key needs `since`."""
    released = {name: keys for name, *keys in map(str.split, VERSION_1.split(";"))}
    assert released == {
        name: sorted(key for key, value in kind.body.items() if value.version == 1)
        for name, kind in REPLAYED.items()
        if kind.version == 1
    }
