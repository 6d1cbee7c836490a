"""The terminal, Python, a notebook, the pages and the report tell a thing in the same words."""

import html
import re
from pathlib import Path

import pytest

import holdout
from tests.cli.conftest import cli, logged_out  # noqa: F401 (fixtures)
from tests.support.data import LABELS, predictions, score
from tests.web.conftest import visit_as  # noqa: F401 (a fixture)

AMOUNTS = {f"r{row:03}": row * 37 % 100 * 1000.0 for row in range(100)}
OFF = {key: amount + (1000, 5000)[row % 2] for row, (key, amount) in enumerate(AMOUNTS.items())}


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", " ", markup))


def scores_in(text):
    """Return each value that is followed by an interval, with its ends."""
    number = r"([+-]?\d[\d,]*(?:\.\d+)?)"
    return set(re.findall(rf"{number}[\s(|]+(?:95% interval )?{number} to {number}", text))


@pytest.mark.parametrize(
    ("labels", "guesses", "rules", "value"),
    [
        (LABELS, predictions(10), {"metrics": "accuracy"}, "0.900"),
        (LABELS, predictions(0), {"metrics": "accuracy"}, "1.000"),
        (LABELS, predictions(10), {"metrics": "accuracy", "digits": "full"}, "0.9000000"),
        (AMOUNTS, OFF, {"metrics": "mse"}, "13,000,000"),
    ],
    ids=["trailing zeros", "perfect", "unrounded", "large and coarse"],
)
def test_a_score_reads_the_same_everywhere(
    cli,  # noqa: F811
    visit_as,  # noqa: F811
    sqlite_vault,
    name,
    labels,
    guesses,
    rules,
    value,
):
    test_set = sqlite_vault.seal(name, labels, **rules)
    result = test_set.submit(test_set.freeze({"model": "m"}, name="knn"), guesses)
    board, visitor = test_set.leaderboard(), visit_as(sqlite_vault)
    pages = (f"/sets/{name}{path}" for path in ("", "/wall", "/specs", "/specs/knn"))
    commands = (["show", name], ["show", name, "knn"], ["leaderboard", name])
    told = {
        "score": str(*result.scores.values()),
        "result": str(result),
        "board": str(board),
        "receipt": str(holdout.verify(result.receipt.save("r.json"), key=sqlite_vault.key())),
        **{f"notebook {type(each)}": text_of(each._repr_html_()) for each in (result, board)},
        **{" ".join(words): cli(*words).out for words in commands},
        **{path: text_of(visitor.open(path).text) for path in pages},
        "report": text_of(test_set.report()),
        "markdown": test_set.report(format="markdown"),
    }

    (expected,) = scores_in(told["score"])
    assert expected[0] == value
    for place, text in told.items():
        assert scores_in(text) == {expected}, place


def test_a_log_entry_reads_the_same_everywhere(cli, visit_as, sqlite_vault, name):  # noqa: F811
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    test_set.top_up(2, reason="a bug")
    page = visit_as(sqlite_vault).open(f"/sets/{name}/log").text

    for text in (cli("log", name).out, page, test_set.report()):
        assert "2 looks more for everyone" in text
    assert cli.json("log", name, "--action", "top-up")["items"][0]["action"] == "top_up"


def test_printing_keeps_users_text_as_text(sqlite_vault, name):
    markup = "[red]:smile:[/oops]"
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    first = score(test_set, 10, name=markup)
    fix = test_set.freeze({"n": 1}, supersedes=first.spec, reason="\x9b2J \u202e")
    later = test_set.submit(fix, predictions(20))

    for thing in (later, test_set.leaderboard(), test_set.compare(first.spec, later.spec)):
        assert markup in str(thing)
        assert str(thing).replace("\n", "").isprintable()


def test_a_question_is_not_told_as_a_refused_file(cli, name):  # noqa: F811
    rows = "".join(f"{key},{label}\n" for key, label in LABELS.items())
    Path("gap.csv").write_text(f"id,y\n{rows}last,\n")
    Path("twice.csv").write_text(f"id,y\n{rows}r000,0\n")

    assert "has 1 question" in cli("seal", name, "gap.csv", status=3).err
    assert "file was refused" in cli("seal", name, "twice.csv", status=3).err
