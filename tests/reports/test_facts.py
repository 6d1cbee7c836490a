"""The report tells what happened, marks how the vault knows it, and can be checked."""

import hashlib
import json
import re
import shutil
from statistics import NormalDist

import pytest

import holdout
from tests.reports.pages import Page, read
from tests.support.data import LABELS, predictions, score
from tests.support.operating import operate, serving

SCORES, PEOPLE = "Scores, looks and optimism", "Who held labels and inputs"
CHANGES, MADE = "Top-ups, dates and restores", "How the set was made"


@pytest.fixture(scope="module", params=["html", "markdown"])
def page(story, request):
    return read(story.reviewed, request.param)


def mark(line):
    return re.match(r"\w+", line)[0].lower()


def test_each_fact_has_its_true_mark(story, page):
    for section, words, expected in [
        (SCORES, "is scored once", "prevented"),
        (SCORES, "The budget is 9 looks", "prevented"),
        (SCORES, "10 specs were frozen and 8 scored, for 7 looks", "detected"),
        (SCORES, "60 configurations", "declared"),
        ("Where the predictions came from", "came from its spec's pipeline", "declared"),
        (MADE, "240 training, 80 dev and 80 test rows", "detected"),
        (MADE, "test fraction 0.2, dev fraction 0.2, seed 7", "detected"),
        (MADE, "No group of “street”", "prevented"),
        (MADE, "'outcome' spells out the target", "detected"),
        (PEOPLE, f"{story.cora} uploaded the labels", "detected"),
        (PEOPLE, "1 submission was made by a custodian", "detected"),
        (PEOPLE, "8 specs were frozen by someone who had fetched the inputs", "detected"),
        ("Dev against test scores", "2 specs were frozen with a dev", "declared"),
        ("Dev against test scores", "scored the dev rows twice", "detected"),
        ("Leak findings", "1 of 10 specs was compared", "detected"),
        ("Leak findings", "fitted on more rows", "declared"),
        ("Refusals", "2 requests were refused", "detected"),
        ("Plans", "2 plans were made, and 1 abandoned", "detected"),
        (CHANGES, "budget of 7 looks was topped up once", "detected"),
    ]:
        assert mark(page.says(section, words)) == expected, words
    for section in set(page.lines) - {"top", "How to verify it", "For a paper's methods section"}:
        assert {*map(mark, page.lines[section])} <= {"prevented", "detected", "declared"}


def test_every_spec_is_listed_with_its_change_and_its_score(story, page):
    rows, specs = page.rows["Every spec"], story.reviewed.specs()
    assert [it.hash[7:19] in row[0] for it, row in zip(specs, rows, strict=True)] == [True] * 10
    assert [
        re.match(r"[\d.]+|withheld(?=.*plan not complete)|not scored", row[4])[0] for row in rows
    ] == [
        *("0.750", "0.800", "0.900", "0.900", "not scored"),
        *("0.500", "0.625", "0.700", "withheld", "not scored"),
    ]
    assert re.search(r"^The first: model.*max_depth: 3.*files.*Note: A first try", rows[0][2])
    assert rows[1][2].startswith("params.max_depth: 3 → 9")
    assert "0a1b2c3d4e5f, with uncommitted changes" in rows[1][2]
    assert "80 of 80 leaked" in rows[1][0]
    assert "known predictions" in rows[3][0]


def test_the_tables_tell_what_happened(story, page):
    shallow, deep, loose = page.rows["Dev against test scores"]
    assert [it.split()[0] for it in shallow[2:5]] == ["0.8", "0.850", "0.750"]
    assert (shallow[5], deep[5]) == ("", "dev beats the test interval")
    assert (loose[1], loose[2][:5]) == (story.sam, "0.950")
    assert ["shared ids: 80" in it[-1] for it in page.rows["Leak findings"]] == [True, True]
    submit, labels, second_try = page.rows["Refusals"]
    assert submit[:3] == ["Submit predictions", "the spec had its score already", "1"]
    assert (labels[0], second_try[1], second_try[2][:7]) == (
        "Download the test labels",
        story.sam,
        "shallow",
    )
    ((old, old_score, new, new_score, why),) = page.rows["Superseded specs"]
    assert [old[:4], old_score[:5], new[:5], new_score[:5]] == ["deep", "0.800", "fixed", "0.900"]
    assert why == "The threshold was inverted."
    assert [it[2].split()[0] for it in page.rows["Plans"]] == ["complete", "abandoned"]
    assert [it[2:] for it in page.rows[CHANGES]] == [
        ["2 looks more for everyone", "For an ablation."],
        ["New dates: deadline 1 Jan 2099, 12:00 UTC", "The paper is due."],
    ]
    assert page.rows[PEOPLE][0][0] == story.sam


def test_the_methods_paragraph_is_last_and_made_of_the_facts(story, page):
    best = story.reviewed.spec(story.fixed).result.scores["accuracy"]
    luck = (best.high - best.low) / 3.92 * NormalDist().inv_cdf((7 - 0.375) / (7 + 0.25))
    assert list(page.lines)[-1] == "For a paper's methods section"
    for words in (
        "80 test rows, split at random within strata from 400",
        "10 pipelines were frozen. Scoring 8 took 7 looks at the test set, on a budget of 9",
        f"accuracy 0.900 (95% interval {best.low:.3f} to {best.high:.3f})",
        f"by about {luck:.2g}",
        "someone who may have seen the labels",
        "overlap was found for 1",
        "topped up once",
        page.code[0].split("\n")[2],
    ):
        assert words in page.methods


def test_following_its_instructions_verifies_it(story, page, tmp_path):
    report = tmp_path / "report.html"
    report.write_bytes(page.source.encode())
    export = story.reviewed.export(tmp_path / "history.json")
    assert holdout.verify(export, report, key=story.admin.key()).raw["one_history"]
    bodies = [json.loads(it["body"] or "{}") for it in json.loads(export.read_bytes())["entries"]]
    digest = hashlib.sha256(page.source.encode()).hexdigest()
    assert [it.get("sha256") for it in bodies].index(digest) == int(page.code[0].split("\n")[1])


def test_a_new_set_claims_nothing(sqlite_vault, name):
    page = read(sqlite_vault.seal(name, LABELS, metrics="accuracy"))
    assert not page.rows
    assert mark(page.says(MADE, "chosen outside the vault")) == "declared"
    assert mark(page.says(PEOPLE, "holds no inputs")) == "declared"
    assert "No pipeline has been frozen." in page.methods


def test_a_refusal_is_told_by_its_own_code_and_not_by_a_files_problem(vault, name):
    test_set = vault.seal(name, [row * 13 % 50 / 7 for row in range(50)], metrics="mae")
    with pytest.raises(holdout.InvalidFile) as refusal:
        test_set.submit({"n": 0}, [1e35] * 50, freeze=True)
    assert [it.code for it in refusal.value.problems] == ["too_large"]
    assert read(test_set).rows["Refusals"][0][:2] == [
        "Submit predictions",
        "the file could not be used",
    ]


def test_downloads_of_labels_are_told(vault, name, new_user, tmp_path):
    test_set, helper = vault.seal(name, LABELS, metrics="accuracy"), new_user(vault)
    test_set.grant(helper.name, "custodian")
    test_set.close()
    test_set.retire()
    test_set.export(tmp_path / "plain.json")
    assert read(test_set).says(PEOPLE, "Nobody has downloaded")
    helper.test_set(name).export(tmp_path / "whole.json", labels=True)
    assert "admin" not in read(test_set).says(PEOPLE, f"downloaded by {helper.name}")
    test_set.labels().to_pandas()
    assert "and admin (first on" in read(test_set).says(PEOPLE, "downloaded by")


def test_linked_sets_are_named_only_to_those_who_may_see_them(sqlite_vault, name, new_user):
    owner, reviewer = new_user(sqlite_vault), new_user(sqlite_vault)
    first = owner.seal(name, LABELS, metrics="accuracy")
    owner.seal(f"{name}-twin", LABELS, metrics="accuracy")
    first.grant(reviewer.name, "reviewer")
    second = first.amend({"r000": 0}, name=f"{name}-v2", reason="One was wrong.")

    assert read(first).says("To weigh", f"also sealed as {name}-twin")
    assert read(second).says("Linked sets", f"It amends {name}.")
    page = read(reviewer.test_set(name))
    assert page.says("Linked sets", "also sealed as a set that you cannot see")
    assert mark(page.says("Linked sets", "One was wrong.")) == "declared"
    assert "-twin" not in page.source
    assert "rest on the old ones" in page.methods


def test_a_restore_weakens_once_and_the_report_says_so(tmp_path):
    old, new, backup = tmp_path / "old", tmp_path / "new", tmp_path / "vault.backup"
    with serving(old) as admin:
        score(admin.seal("churn", LABELS, metrics="accuracy"), 10)
        assert operate("backup", "--out", backup, data=old).exit_code == 0
    new.mkdir()
    shutil.copy(old / "vault.key", new)
    assert operate("restore", backup, data=new).exit_code == 0
    with serving(new) as admin:
        page = read(admin.test_set("churn"))
    assert page.says("To weigh", "restored from a backup once")
    assert "the history that the restore kept" in page.says(SCORES, "is scored once")
    assert page.rows[CHANGES][0][2].startswith("Restored from a backup of")
    assert "looks may be missing" in page.methods


def test_many_params_hide_neither_the_model_nor_the_seed(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    test_set.freeze({"batch": 8, "params": dict.fromkeys("abcdef", 1), "seed": 7, "model": "knn"})
    assert (
        read(test_set)
        .rows["Every spec"][0][2]
        .startswith('The first: model: "knn" params.a: 1 params.b: 1 seed: 7 batch: 8 and 4 more')
    )


def test_a_long_prompt_shows_where_it_changed(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    for ending in ("Be brief.", "Think first.", "x" * 200_000):
        test_set.freeze({"prompt": "Answer the question. " * 50 + ending})
    _, changed, huge = (row[2] for row in read(test_set).rows["Every spec"])
    assert re.fullmatch(r'prompt: ….*Be brief\." → ….*Think first\."', changed)
    assert huge == "Too long to compare here."


def test_the_file_name_chooses_the_format(sqlite_vault, name, tmp_path):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    test_set.submit(test_set.freeze({"n": 0}), predictions(1))
    for file, start in (("new/r.html", "<!doctype"), ("R.MD", "# "), ("r", "<!doctype")):
        text = test_set.report(tmp_path / file)
        assert text.startswith(start)
        assert (tmp_path / file).read_bytes() == text.encode()
    assert "The only pipeline" in Page(text).methods
    with pytest.raises(holdout.HoldoutError, match="prints the HTML to PDF"):
        test_set.report(tmp_path / "r.pdf")
    with pytest.raises(holdout.HoldoutError, match="Cannot write"):
        test_set.report(tmp_path)
    with pytest.raises(holdout.HoldoutError, match="markdown"):
        test_set.report(format="latex")
