"""What pages say and do, without a browser."""

import html
import re

import pytest

import holdout
from tests.support.data import LABELS, predictions, score
from tests.support.messages import without_seconds
from tests.support.scenes import table


def guesses(wrong):
    return {"predictions": table(id=LABELS, guess=predictions(wrong).values())}


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


@pytest.fixture
def ada(sqlite_vault, new_user):
    return new_user(sqlite_vault)


@pytest.fixture
def churn(ada, name):
    return ada.seal(name, LABELS, metrics=["accuracy"], looks=3)


@pytest.fixture
def visitor(ada, visit_as):
    return visit_as(ada)


def test_a_look_is_spent_only_when_confirmed_and_only_once(churn, name, visitor):
    def submit(wrong, **fields):
        return visitor.send_reviewed(
            f"/sets/{name}/submissions", guesses(wrong), model="a", **fields
        )

    assert "Nothing was done" in submit(10).text
    assert submit(10, confirm="look").headers["location"].endswith("done=scored")
    assert submit(10, confirm="look").headers["location"].endswith("done=replayed")
    other = submit(37, confirm="look")

    assert other.status_code == 409
    assert "See that result" in other.text
    assert "0.63" not in without_seconds(other.text)
    assert churn.refresh()["looks_used"] == 1


@pytest.mark.parametrize("step", ["close", "reveal", "retire"])
def test_what_cannot_be_undone_needs_the_sets_name(churn, name, visitor, step):
    if step != "close":
        churn.close()
    before = churn.refresh()
    assert visitor.send_form(f"/sets/{name}/{step}", confirm="yes").status_code == 422
    assert churn.refresh() == before
    assert visitor.send_form(f"/sets/{name}/{step}", confirm=name).is_redirect
    assert churn.refresh() != before


@pytest.mark.parametrize(
    ("fields", "pipeline"),
    [
        ({"model": " knn "}, {"model": "knn"}),
        ({"details": '{"model": "knn", "k": 1e-3}'}, {"model": "knn", "k": 0.001}),
        ({"model": "llm", "details": "p: |\r\n  a\r\n  b\r\n"}, {"model": "llm", "p": "a\nb\n"}),
    ],
)
def test_a_typed_pipeline_has_the_hash_that_python_gives_it(churn, name, visitor, fields, pipeline):
    reply = visitor.send_form(f"/sets/{name}/specs", **fields)
    assert holdout.spec_hash(pipeline) in reply.headers["location"]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "name the model"),
        ({"details": "a: [1"}, "at line 1"),
        ({"details": "just words"}, "holds no keys and values"),
        ({"model": "a", "details": "model: b"}, "Name it in one place"),
        ({"model": "a", "files": {"pipeline": b"model: a"}}, "but not both"),
        ({"model": "a", "dev_metric": "accuracy", "dev_score": "high"}, "valid number"),
        ({"model": "a", "details": "#" * 3_000_000}, "A form takes at most"),
    ],
)
def test_a_pipeline_that_is_unclear_gets_advice(churn, name, visitor, fields, advice):
    assert advice in text_of(visitor.send_form(f"/sets/{name}/specs", **fields))
    assert not churn.specs()


def test_a_review_stores_nothing_and_offers_the_columns_of_an_unclear_file(ada, visitor, name):
    labels = {"labels": table(id=LABELS, red=LABELS.values(), blue=predictions(50).values())}
    unclear = visitor.send_form("/seal/review", labels, name=name, target="green")
    clear = visitor.send_form("/seal/review", labels, name=name, target="blue")

    offered = re.findall(r'name="target" value="(\w+)"', unclear.text)
    assert offered == ["green", "id", "red", "blue"]
    assert 'name="confirm"' not in unclear.text
    assert 'name="confirm"' in clear.text
    assert visitor.send_form("/seal", labels, name=name, target="blue").status_code == 422
    assert ada.test_sets() == []


def test_an_emptied_deadline_is_removed(churn, name, visitor):
    for typed, kept in (("2099-01-02T03:04", "2099-01-02T03:04:00Z"), ("", None)):
        visitor.send_form(f"/sets/{name}/schedule", closes_at=typed, reason="a test")
        assert churn.refresh()["closes_at"] == kept


def test_the_form_of_the_dates_keeps_a_date_that_is_left_alone(churn, name, visitor):
    visitor.send_form(f"/sets/{name}/schedule", closes_at="2099-01-02T23:59:59", reason="a test")
    page = visitor.get(f"/sets/{name}/manage")
    [shown] = re.findall(r'name="closes_at"[^>]* value="([^"]+)"', page.text)
    visitor.send_form(f"/sets/{name}/schedule", closes_at=shown, reason="a test")
    assert churn.refresh()["closes_at"] == "2099-01-02T23:59:59Z"


def test_a_refusal_sends_nobody_to_the_command_line(churn, name, visitor):
    refusals = [
        visitor.get("/sets/none"),
        *(visitor.get(f"/sets/{name}/{it}") for it in ("specs/none", "plans/none")),
        *(visitor.get(f"/sets/{name}/downloads/{it}") for it in ("labels", "train")),
        visitor.send_form(f"/sets/{name}/grants", who="nobody", role="reviewer"),
        visitor.send_form(f"/sets/{name}/retire", confirm=name),
        visitor.send_form("/tokens", test_set="none"),
    ]
    assert all(it.is_client_error for it in refusals)
    assert [text_of(it) for it in refusals if "<code>holdout" in it.text] == []


def test_a_spec_is_set_against_the_one_it_corrects_or_else_the_one_before(churn, name, visitor):
    first, second = (churn.freeze({"model": it}) for it in "ab")
    third = churn.freeze({"model": "c"}, supersedes=first.hash, reason="a bug")

    def against(spec, **query):
        page = visitor.get(f"/sets/{name}/specs/{spec.hash}", params=query)
        return re.findall(r'<option value="([^"]+)/everyone" selected', page.text)

    assert [against(it) for it in (first, second, third)] == [[], [first.hash], [first.hash]]
    assert against(first, against=f"{third.hash}/everyone") == [third.hash]


def test_the_log_is_paged_from_its_newest_entry_and_keeps_its_filter(churn, name, visitor):
    for _ in range(105):
        churn.refresh()
    expected = [it["index"] for it in churn.log(action="show")]
    first = visitor.get(f"/sets/{name}/log?action=show&actor=&since=")
    [older] = re.findall(r'href="([^"]+)">Older entries', first.text)
    pages = first.text + visitor.get(html.unescape(older)).text

    shown = re.findall(r'<th scope="row" class="number">(\d+)', pages)
    assert list(map(int, shown)) == expected[::-1]


def test_the_plots_tables_count_a_known_score_as_no_look(churn, name, visitor, clock):
    clock.set("2031-03-01T23:59Z")
    score(churn, 10, name="first", dev_scores={"accuracy": 0.97})
    clock.advance(minutes=2)
    churn.submit(churn.freeze({"model": "renamed"}), predictions(10))
    score(churn, 20)
    clock.time = None

    text = text_of(visitor.get(f"/sets/{name}"))
    assert "1 Mar 2031 1 1 2 Mar 2031 1 2" in text
    assert re.search(r"first look 1 0.97 0.900 0.8\d\d to 0.9\d\d", text)


def test_slices_are_plotted_for_a_metric_with_a_dot_in_its_name(ada, visitor, name):
    labels = table(id=range(200), y=range(200), part=["odd", "even"] * 100)
    sales = ada.seal(name, labels, target="y", keep="id", slices=["part"], metrics=["pinball@0.9"])
    sales.submit(sales.freeze({"model": "flat"}, name="flat"), dict.fromkeys(range(200), 90))
    assert visitor.get(f"/sets/{name}/specs/flat").text.count('<line class="dot"') == 2


def test_quotes_keep_a_comma_in_a_name(sqlite_vault, churn, name, visitor):
    sqlite_vault.teams.add(f"Smith, {name}")
    visitor.send_form(f"/sets/{name}/grants", who=f'admin, "Smith, {name}"', role="reviewer")
    assert {it["who"] for it in churn.grants()} >= {"admin", f"Smith, {name}"}


def test_a_lost_browser_gets_a_page_and_a_program_a_problem_document(visitor):
    page = visitor.get("/nowhere", headers={"Accept": "text/html"})
    assert (page.status_code, "no page at this address" in page.text) == (404, True)
    assert visitor.get("/nowhere").json()["code"] == "not_found"
