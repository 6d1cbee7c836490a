import json
import re
import threading
from contextlib import suppress

import pytest

import holdout
from holdout_service.vault.results import compare as comparing
from tests.splitting.tables import on_one_database, parts_of, people
from tests.support.clients import race
from tests.support.data import LABELS, predictions, score
from tests.support.messages import codes, refused_with

# The first five labels were wrong.
CORRECT = predictions(5)
FIXES = dict(list(CORRECT.items())[:5])


def amend(test_set, fixes=FIXES, **options):
    return test_set.amend(fixes, name=f"{test_set.name}-v2", reason="relabelled", **options)


def accuracy(scores):
    return scores and scores["accuracy"]["value"]


@pytest.fixture
def old(vault, name):
    test_set = vault.seal(name, LABELS, metrics="accuracy", looks=3)
    score(test_set, 0, name="perfect")
    score(test_set, 10, name="sloppy")
    return test_set


def test_a_successor_rescores_kept_predictions_and_inherits_the_looks(old):
    new = amend(old)

    sides = [
        (accuracy(line["old_scores"]), accuracy(line["new_scores"])) for line in new.rescored()
    ]
    assert sides == [(1, 0.95), (0.9, 0.95)]
    assert new.submit("sloppy", predictions(10)).replayed
    with pytest.raises(holdout.AlreadyScored):
        new.submit("sloppy", predictions(5))
    assert new.submit(new.freeze({"renamed": True}), predictions(10)).look == 2
    third = score(new, 5)
    assert (third.look, third.looks_left, third.scores["accuracy"].value) == (3, 0, 1)
    assert amend(old).info["replayed"]


@on_one_database
def test_the_amended_set_keeps_its_scores_and_takes_no_more(old):
    new = amend(old)

    assert old.spec("sloppy").result.scores["accuracy"].value == 0.9
    assert {"kind": "amended_by", "test_set": new.name} in old.refresh()["links"]
    with refused_with("closed"):
        score(old, 20)
    with refused_with("conflict"):
        old.amend(FIXES, name=f"{old.name}-v3", reason="again")


@pytest.mark.parametrize("role", ["submitter", "reviewer"])
@on_one_database
def test_until_closing_only_custodians_see_the_new_scores(vault, old, new_user, role, tmp_path):
    user = new_user(vault)
    old.grant(user.name, role)
    new = amend(old)
    theirs = user.test_set(new.name)

    theirs.export(tmp_path / "history.json")
    told = [*theirs.log(), theirs.leaderboard().raw, *(spec.raw for spec in theirs.specs())]
    text = json.dumps(told, default=str) + (tmp_path / "history.json").read_text()
    assert not re.search(r"\b(low|0\.95)\b", text)
    with refused_with("not_allowed"):
        theirs.rescored()
    new.close()
    assert accuracy(theirs.rescored()[0]["new_scores"]) == 0.95


def test_the_ladder_tells_nothing_of_a_withheld_new_score(sqlite_vault, name, new_user):
    def is_shown_after(fixed_rows):
        old = sqlite_vault.seal(
            f"{name}-{fixed_rows}", LABELS, metrics="accuracy", release="ladder"
        )
        old.grant(ada.name, "submitter")
        score(old, 30)  # Its new score is 0.7 plus a point for each fixed row.
        labels = predictions(fixed_rows)
        theirs = ada.test_set(amend(old, labels).name)
        assert theirs.specs()[0].result.scores is None
        return (
            theirs.submit(theirs.freeze({"probe": 1}), predictions(15, labels)).scores is not None
        )

    ada = new_user(sqlite_vault)
    assert is_shown_after(1) == is_shown_after(20)


def test_a_new_score_that_waits_for_the_reveal_says_so(sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy", release="deferred")
    score(old, 10, name="sloppy")
    notes = {note.code: note.message for note in amend(old).spec("sloppy").result.notes}
    assert "until the reveal" in notes["withheld"]


@on_one_database
def test_neither_version_gives_the_other_away(old):
    new = amend(old)
    for step in (old.close, old.reveal, old.retire):
        with refused_with("conflict"):
            step()

    new.close()
    for first, second in ((old, new), (new, old)):
        first.retire()
        if second.state != "retired":
            with refused_with("not_allowed"):
                first.labels()
    for version, labels in ((old, LABELS), (new, CORRECT)):
        assert [int(row["value"]) for row in version.labels().to_records()] == [*labels.values()]


def test_no_look_is_lost_or_doubled_by_a_race_with_the_amendment(vault, name):
    old = vault.seal(name, LABELS, metrics="accuracy")
    specs = [old.freeze({"wrong": wrong}) for wrong in range(8)]
    calls = [lambda n=n: old.submit(specs[n], predictions(n)) for n in range(8)]
    calls[4:4] = [lambda: amend(old)] * 2

    outcomes, errors = race(lambda call: call(), [(call,) for call in calls])

    assert {type(error) for error in errors} <= {holdout.Closed}
    scored = {outcome.spec for outcome in outcomes if isinstance(outcome, holdout.Result)}
    assert {line["spec"] for line in vault.test_set(f"{name}-v2").rescored()} == scored


def test_a_competition_goes_on_with_its_entrants_and_verifies(vault, name, new_user, tmp_path):
    old = vault.seal(name, LABELS, metrics="accuracy", competition=True, private=0.5, looks=2)
    ada, bob = new_user(vault), new_user(vault)
    old.grant([ada.name, bob.name], "submitter")
    score(ada.test_set(name), 0)
    score(bob.test_set(name), 30)
    old.top_up(1, reason="an outage", entrant=bob.name)
    new = amend(old)

    assert [user.test_set(new.name).looks_left for user in (ada, bob)] == [1, 2]
    score(bob.test_set(new.name), 5)
    new.close()
    with refused_with("conflict"):
        old.reveal()
    new.reveal()
    (line,) = (item for item in new.leaderboard().raw["items"] if item["entrant"] == bob.name)
    assert (line["rank"], accuracy(line["private_scores"])) == (1, 1)
    for version in (old, new):
        version.export(tmp_path / "history.json")
        assert holdout.verify(tmp_path / "history.json", key=vault.key())


@on_one_database
def test_a_set_that_has_ended_is_rescored_and_stays_ended(old):
    old.close()
    old.reveal()
    new = amend(old)
    assert (new.state, len(new.rescored())) == ("closed", 2)
    assert new.info["revealed_at"]


@on_one_database
def test_a_second_amendment_repeats_no_note(old):
    assert codes(amend(amend(old), LABELS).spec("sloppy").result.notes).count("rescored") == 1


def test_a_split_keeps_its_parts(sqlite_vault, name):
    old = sqlite_vault.split(name, people(), target="churned", folds=2)
    before = parts_of(old)
    new = amend(old, {old.template()["id"][0]: "YES"})

    assert all(a.equals(b) for a, b in zip(before, parts_of(new), strict=True))
    assert new.check(new.dev().to_pandas()[["id", "churned"]], on="dev").scores


@pytest.mark.parametrize(
    ("labels", "options", "fixes", "expected"),
    [
        ("id,y\na,1\nb,0\nc,1", {}, "Y;ID;comment\n0;c;a typo", "id,y\na,1\nb,0\nc,0"),
        ("id,y\na,1\nb,0\nc,1", {}, "id,right\na,0.0", "id,y\na,0\nb,0\nc,1"),
        ("y\n1\n0\n1", {}, "row,y\n3,0", "y\n1\n0\n0"),
        ("y\n1\n0\n1", {}, {3: 0}, "y\n1\n0\n0"),
        ("y\n1\n0\n1", {}, "0\n0\n1", "y\n0\n0\n1"),
        ("id,y\na,1.5\nb,2.5", {}, "id,y\nb,7", "id,y\na,1.5\nb,7.0"),
        ("id,y\na,hi\nb,so", {"task": "text"}, "id,y\nb,so long", "id,y\na,hi\nb,so long"),
        (
            "query,document,grade\nq,a,1\nq,b,2\nr,a,1",
            {},
            "query,document,grade\nq,b,0\nq,c,3",
            "query,document,grade\nq,a,1\nq,b,0\nq,c,3\nr,a,1",
        ),
    ],
)
def test_fixes_replace_just_their_rows(sqlite_vault, name, labels, options, fixes, expected):
    old = sqlite_vault.seal(name, labels.encode(), **options)
    old.close()
    new = amend(old, fixes.encode() if isinstance(fixes, str) else fixes)
    plain = sqlite_vault.seal(f"{name}-plain", expected.encode(), **options)
    plain.close()
    for version in (old, new, plain):
        version.retire()
    assert new.labels().to_records() == plain.labels().to_records()


@pytest.mark.parametrize(
    ("fixes", "code"),
    [
        ("id,value\nnobody,1", "unknown_ids"),
        ("id,value\nr001,maybe", "unknown_classes"),
        ("id,value\nr001,1\nr001,0", "repeated_ids"),
        ("id,value,corrected\nr001,0,1", "ambiguous_target"),
    ],
)
def test_bad_fixes_change_nothing(sqlite_vault, name, fixes, code):
    old = sqlite_vault.seal(name, LABELS)
    with refused_with(code):
        amend(old, fixes.encode())
    assert old.state == "open"


@on_one_database
def test_only_a_custodian_amends(vault, old, new_user):
    user = new_user(vault)
    old.grant(user.name, "submitter")
    with pytest.raises(holdout.NotAllowed):
        amend(user.test_set(old.name))


def test_amending_opens_no_competition_early(sqlite_vault, name, new_user):
    old = sqlite_vault.split(
        name, people(seed=2), target="churned", competition=True, opens_at="2999-01-01"
    )
    ada = new_user(sqlite_vault)
    old.grant(ada.name, "submitter")
    amend(old, dict.fromkeys(old.template()["id"][:9], "yes"))

    for fetch in (ada.test_set(name).inputs, ada.test_set(name).train):
        with refused_with("closed"):
            fetch()


def test_both_versions_share_one_budget_of_comparisons(sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy", looks=4)
    a, b, c, d = (score(old, wrong).spec for wrong in range(4))
    old.compare(a, b)
    new = amend(old)

    left = [
        version.compare(*pair).raw["pairs_left"] for version, pair in ((new, (a, c)), (old, (a, d)))
    ]
    assert left == [2, 1]
    assert new.compare(b, c).raw["pairs_left"] == 0
    with pytest.raises(holdout.BudgetSpent):
        old.compare(c, d)


def test_comparisons_that_race_on_both_versions_share_the_last_pair(vault, name, monkeypatch):
    old = vault.seal(name, LABELS, metrics="accuracy", looks=4)
    a, b, c, d = (score(old, wrong).spec for wrong in range(4))
    for other in (b, c, d):
        old.compare(a, other)
    new = amend(old)
    both_admitted, admit = threading.Barrier(2), comparing._admit_pair

    def admit_and_linger(access, *pair):
        admitted = admit(access, *pair)
        with suppress(threading.BrokenBarrierError):  # one lock lets only one of them get here
            both_admitted.wait(0.5)
        return admitted

    monkeypatch.setattr(comparing, "_admit_pair", admit_and_linger)
    told, refused = race(lambda version: version.compare(b, c), [(old,), (new,)])

    assert (len(told), [type(error) for error in refused]) == (1, [holdout.BudgetSpent])


def test_amending_washes_no_record_clean(sqlite_vault, name, new_user):
    sealer, heir = new_user(sqlite_vault), new_user(sqlite_vault)
    table = people().assign(left=lambda rows: rows.churned)
    old = sealer.split(name, table, target="churned", keep="left", test=0.3, quiet=True)
    old.check(old.dev().to_pandas()[["id", "churned"]], on="dev")
    old.grant(heir.name, "custodian")
    heirs = heir.test_set(name)
    heirs.revoke(sealer.name)
    heirs.grant(sealer.name, "submitter")
    guesses = dict.fromkeys(heirs.template()["id"], "no")
    new = amend(heirs, guesses | dict.fromkeys(list(guesses)[:10], "yes"))

    assert "input_reveals_target" in codes(new.notes)
    assert new.info["dev_checks"] == 1
    theirs = sealer.test_set(new.name)
    assert theirs.submit(theirs.freeze({"all": "no"}), guesses).raw["by_custodian"]


def test_amending_anothers_labels_lets_no_guess_be_tested(sqlite_vault, name, new_user):
    heir = new_user(sqlite_vault)
    sqlite_vault.seal(name, LABELS).grant(heir.name, "custodian")
    amend(heir.test_set(name))
    assert "same_rows" not in codes(heir.seal(f"{name}-guess", CORRECT).notes)


def test_a_successor_keeps_a_competitions_standing(sqlite_vault, name, new_user):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy", competition=True, looks_per_day=2)
    ada, bob = new_user(sqlite_vault), new_user(sqlite_vault)
    sqlite_vault.teams.add(name, [ada.name])
    old.grant([name, bob.name], "submitter")
    old.top_up(3, reason="more time")
    hers = ada.test_set(name)
    final = score(hers, 30).spec
    hers.pick(final)
    score(bob.test_set(name), 1)
    old.disqualify(bob.name, reason="two accounts")
    sqlite_vault.teams.leave(name, ada.name)
    old.grant(ada.name, "submitter")
    new = amend(old)

    hers = ada.test_set(new.name)
    standing = [hers.info[field] for field in ("entrant", "looks_left", "looks_left_today")]
    assert standing == [name, 22, 1]
    assert hers.spec(final).result.raw["final"]
    assert [line["new_scores"] for line in new.rescored()] == [None, None]  # until the reveal
    with refused_with("not_allowed"):
        score(bob.test_set(new.name), 2)


def test_a_submission_during_the_rescoring_is_inherited(sqlite_vault, name, while_scoring):
    old = sqlite_vault.seal(name, LABELS, metrics=["accuracy", "interrupted"])
    score(old, 20)
    while_scoring(lambda: score(old, 10))
    assert [accuracy(line["new_scores"]) for line in amend(old).rescored()] == [0.85, 0.95]


def test_a_token_for_one_set_makes_no_other(sqlite_vault, name):
    sqlite_vault.seal(name, LABELS)
    token = sqlite_vault.tokens.create(test_set=name)["token"]
    with holdout.Vault(sqlite_vault.url, token) as limited, pytest.raises(holdout.NotAllowed):
        amend(limited.test_set(name))


def test_fixes_that_leave_a_metric_unscorable_are_refused(sqlite_vault, name):
    old = sqlite_vault.seal(name, {"a": 0, "b": 1, "c": 1}, metrics="roc_auc")
    with refused_with("unsupported_metric"):
        amend(old, {"a": 1})


def test_a_correction_may_bring_a_new_kind_of_entity(sqlite_vault, name):
    tags = {"s1": "B-PER O", "s2": "O B-PER"}
    fix = {"s2": "O B-LOC"}
    new = sqlite_vault.seal(name, tags).amend(fix, name=f"{name}-2", reason="a place")
    assert "unknown_kind" not in codes(new.check(tags | fix).notes)
    assert "unknown_kind" in codes(new.check(tags | {"s2": "O B-ORG"}).notes)
