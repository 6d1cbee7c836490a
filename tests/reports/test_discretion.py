"""What a report must not show: withheld scores, rivals, names under blind review, and markup."""

import re

import pytest

import holdout
from tests.reports.pages import read
from tests.support.data import LABELS, score
from tests.vault.contest import answers, play

FORMS = ["html", "markdown"]


def test_withheld_and_private_scores_stay_out_for_every_role(host):
    contest = host(release="deferred")
    entrant, reviewer = contest.user(), contest.user("reviewer")
    spec = entrant.freeze({"n": 0}, dev_scores={"accuracy": 0.999})
    entrant.submit(spec, answers(83, 67))
    for reader in (entrant, reviewer, contest.custodian):
        text = read(reader).text
        assert "withheld" in text
        assert not re.search(r"0\.83|0\.67|beats the test|better than the whole", text)
    contest.end()
    assert re.search(r"0\.830.*0\.670", " ".join(read(entrant).rows["Every spec"][0]))


def test_a_private_score_waits_for_the_reveal(host):
    contest = host()
    play(contest.user(), 83, 67)
    contest.custodian.close()
    text = read(contest.custodian).text
    assert "0.830" in text
    assert "0.67" not in text


@pytest.mark.parametrize("form", FORMS)
def test_an_entrant_learns_nothing_of_a_rival(host, form):
    contest = host()
    (own_team, own), (rival_team, rival) = contest.team(), contest.team()
    play(own, 61, name="mine")

    def told():
        page = read(own, form)
        lasting = (it for it in page.text.split("\n") if not re.search("entries|as of", it))
        return page, list(lasting)

    _, before = told()
    theirs = play(rival, 93, name="secret-sauce")
    rival.submit(rival.freeze({"secret-key": True}), answers(61))
    rival.make_plan({"a": {"n": 1}, "b": {"n": 2}}, name="secret-plan")
    with pytest.raises(holdout.AlreadyScored):
        rival.submit(theirs.spec, answers(94))
    contest.custodian.top_up(3, reason="secret-reason", entrant=rival_team)
    contest.custodian.disqualify(rival_team, reason="secret-cheat")
    page, after = told()
    assert after == before
    assert own_team in page.text
    assert not re.search(f"{rival_team}|{rival.user}|secret", page.source)
    assert "identical predictions" in read(contest.custodian, form).text

    contest.end()
    page = read(own, form)
    assert rival_team in page.text
    assert "0.930" in page.text
    assert not re.search("secret-sauce|secret-plan|secret-key|identical", page.source)


def test_scores_on_corrected_labels_are_a_custodians_until_closing(sqlite_vault, name, new_user):
    first, reviewer = sqlite_vault.seal(name, LABELS, metrics="accuracy"), new_user(sqlite_vault)
    first.grant(reviewer.name, "reviewer")
    score(first, 10)
    second = first.amend({"r000": 0}, name=f"{name}-v2", reason="One was wrong.")
    assert "0.910" in read(second).text
    assert "0.91" not in read(reviewer.test_set(second.name)).text


def test_an_outsider_is_told_of_no_such_set(sqlite_vault, name, new_user):
    sqlite_vault.seal(name, LABELS, metrics="accuracy")
    with pytest.raises(holdout.NotFound):
        new_user(sqlite_vault).test_set(name).report()


@pytest.fixture(scope="module")
def signed(tell):
    """Each thing that anyone types holds a name that no account has."""
    names = ("lovelace", "hopper", "turing", "bletchley", "enigma")
    story = tell(typed=lambda text: f"Zuse/{text}", names=names)
    pipeline = {
        "hopper_loss": 1,
        "turingnet": {"Konrad Zuse": [{"by": "zuse@lab.example"}]},
        "training_data": {"zuse": 1},
        "params": {"max_depth": 4},
    }
    for part in pipeline.items():
        story.own.freeze(dict([part]))
    story.admin.teams.add(f"colossus-{story.name}", members=[])
    story.host.grant(f"colossus-{story.name}", "submitter")
    story.host.revoke(story.team)
    story.successor = story.amend()
    return story


@pytest.mark.parametrize("form", FORMS)
def test_a_blind_report_holds_no_name_anywhere(signed, form):
    names = "zuse|lovelace|hopper|turing|bletchley|enigma|colossus|127.0.0.1"
    assert len(set(re.findall(names, signed.host.report(format=form).lower()))) == 7
    for test_set in (signed.host, signed.successor):
        page = read(test_set, form, blind=True)
        assert not re.findall(f"{names}|commit [0-9a-f]", page.source.lower())
        assert "params.max_depth: 3 → 9" in page.text


def test_a_pseudonym_stands_for_one_name_throughout(signed):
    people = "Who held labels and inputs"
    named, blind = (read(signed.host, blind=it) for it in (False, True))
    pairs = {
        (re.search(r"\S+$", row[1])[0], re.search(r"Person \d+$", other[1])[0])
        for row, other in zip(named.rows["Every spec"], blind.rows["Every spec"], strict=True)
    }
    assert pairs == {(signed.cora, "Person 1"), (signed.sam, "Person 2")}
    assert blind.rows[people][1][1:] == ["Person 1", "Made Team 1 a submitter Members: Person 2"]


MARKUP = "<b x=1>|[a](http://b) `c` **d** _e_ ~~f~~ &amp; \\| www.g.h $i$"


@pytest.fixture(scope="module")
def marked_up(tell):
    names = ("<i>cora", "*sam*", "|rui|", "[owls](x)", "churn_")
    story = tell(typed=lambda text: f"{MARKUP} {text}", names=names)
    story.own.freeze({"n": 0}, note="one\n\n# two\n```\n</td>\n- three \u202e")
    return story


@pytest.mark.parametrize("form", FORMS)
def test_typed_text_stays_text(marked_up, signed, form):
    page, plain = read(marked_up.host, form), read(signed.host, form)
    assert (page.tags, page.attributes) == (plain.tags, plain.attributes)
    assert list(page.lines) == list(plain.lines)
    assert page.rows["Superseded specs"][0][4] == f"{MARKUP} The threshold was inverted."
    assert page.rows["Every spec"][0][0].startswith(f"{MARKUP} shallow")
    assert "one # two ``` </td> - three \\u202e" in page.rows["Every spec"][-1][2]
    assert page.says("Who held labels and inputs", f"{marked_up.cora} uploaded")
    assert f"Made {marked_up.team} a" in page.text
    assert f"Members: {marked_up.sam}" in page.text
