"""Opening, closing, and times as people type them."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdout
from holdout_service.dates import read_time
from tests.support.messages import refused_offering, refused_with
from tests.vault.contest import IDS, play
from tests.web.visitors import Visitor


def test_a_competition_is_upcoming_then_open_then_closed(host_on_each, clock):
    clock.set("2031-03-01T00:00Z")
    inputs = [{"id": key, "x": 1} for key in IDS]
    contest = host_on_each(opens_at="2031-03-02", closes_at="2031-03-03 12:00", inputs=inputs)
    ada = contest.user()

    assert ada.state == "upcoming"
    for early in (lambda: play(ada, 60), lambda: ada.inputs().to_records()):
        with pytest.raises(holdout.Closed) as refusal:
            early()
        assert refusal.value.document["opens_at"] == "2031-03-02T00:00:00Z"
    assert play(contest.custodian, 55).entrant == "baselines"

    clock.set("2031-03-02T00:00Z")
    assert len(ada.inputs().to_records()) == len(IDS), "open without a freeze"
    clock.set("2031-03-03T11:59:59.999999Z")
    first = play(ada, 60)

    clock.advance(microseconds=1)
    assert ada.state == "closed"
    for late in (lambda: play(ada, 61), lambda: ada.pick(first.spec)):
        with pytest.raises(holdout.Closed) as refusal:
            late()
        assert refusal.value.document["closed_at"] == "2031-03-03T12:00:00Z"
    assert play(ada, 60).replayed


def test_a_lapsed_deadline_can_be_moved_until_the_close_and_entrants_see_why(host, clock):
    clock.set("2031-03-01T00:00Z")
    contest = host(closes_at="2031-03-02 00:00", looks_per_day=3)
    ada = contest.user()
    clock.set("2031-03-02T08:00Z")

    reply = contest.custodian.reschedule(closes_at="4 March 2031 6pm CET", reason="an outage")

    assert (reply["looks"], reply["notes"][-1]["code"]) == (3, "budget_unchanged")
    assert play(ada, 60).look == 1
    (entry,) = ada.log(action="reschedule")
    assert entry["body"] == {
        "opens_at": None,
        "closes_at": "2031-03-04T17:00:00Z",
        "reason": "an outage",
    }
    assert contest.custodian.reschedule(closes_at="never", reason="x")["closes_at"] is None
    contest.custodian.close()
    with pytest.raises(holdout.Closed):
        contest.custodian.reschedule(closes_at="2031-04-01", reason="x")


def test_the_reveal_comes_after_the_closing_and_is_final(host, clock):
    clock.set("2031-03-01T00:00Z")
    contest = host(closes_at="2031-03-02 00:00")
    ada = contest.user()
    with refused_offering(holdout.HoldoutError, "close"):
        contest.custodian.reveal()
    clock.set("2031-03-02T00:00Z")
    with pytest.raises(holdout.NotAllowed):
        ada.reveal()
    with refused_offering(holdout.HoldoutError, "reveal"):
        contest.custodian.retire()

    contest.custodian.reveal()

    with pytest.raises(holdout.Closed):
        contest.custodian.reschedule(closes_at="2031-04-01", reason="x")


@pytest.mark.parametrize(
    ("change", "code", "told"),
    [
        ({}, "invalid_request", {"match": "opens_at=.*closes_at="}),
        ({"closes_at": "2031-02-01"}, "invalid_request", {"cause": "closes_too_early"}),
        ({"opens_at": "2031-03-05"}, "conflict", {"cause": "opened"}),
        ({"closes_at": "04/05/2031"}, "invalid_request", {"match": "2031-05-04.*2031-04-05"}),
    ],
)
def test_a_senseless_change_of_dates_is_refused(host, clock, change, code, told):
    clock.set("2031-03-01T00:00Z")
    custodian = host(closes_at="2031-03-20 00:00").custodian

    with refused_with(code, **told):
        custodian.reschedule(reason="x", **change)
    assert custodian.refresh()["closes_at"] == "2031-03-20T00:00:00Z"


def test_a_deadline_that_has_passed_is_refused_at_the_review_already(sqlite_vault, name):
    with Visitor(sqlite_vault.url) as visitor:
        visitor.sign_in(sqlite_vault.token)
        files = {"labels": b"id,y\na,0\nb,1\n"}
        page = visitor.send_form("/seal/review", files, name=name, closes_at="2001-03-14")
    assert "before anyone could submit" in page.text


def test_an_opening_can_be_brought_forward(host, clock):
    clock.set("2031-03-01T10:00Z")
    contest = host(opens_at="March 10, 2031", closes_at="20.03.2031")
    assert contest.custodian.info["closes_at"] == "2031-03-21T00:00:00Z", "the day counts whole"

    assert contest.custodian.reschedule(opens_at="2031-03-01", reason="ready")["state"] == "open"


def test_the_description_is_markdown_that_a_custodian_can_replace(host):
    contest = host(description="# Churn\n\nNo *outside* data.\n")
    ada = contest.user()
    assert ada.info["description"] == "# Churn\n\nNo *outside* data.\n"

    contest.custodian.set_description("Outside data is fine.")

    assert ada.refresh()["description"] == "Outside data is fine."
    assert [it["body"] for it in ada.log(action="describe")] == [
        {"description": "Outside data is fine."}
    ]


@pytest.mark.parametrize(
    "typed",
    [
        "2031-03-15T18:00:00Z",
        " 2031-03-15  18:00 ",
        "20310315T180000Z",
        "2031/03/15 18:00 utc",
        "15/03/2031 18:00",
        "3/15/2031 6:00 PM",
        "15.3.2031 18h00",
        "15-Mar-2031 6pm",
        "Saturday, March 15th, 2031 at 6pm",
        "Sat, 15 Mar 2031 13:00:00 -0500",
        "Sat Mar 15 19:00:00 CET 2031",
        "2031-03-15 19:00 (CET)",
        "2031-03-15 20:00 UTC+2",
        "2031-03-15 14:30 GMT−03:30",
        "2031-03-15 06:00 AoE",
        "2031-03-15 14:00 America/New_York",
        "2031-03-15 24:00 +06:00",
    ],
)
def test_a_time_is_read_however_it_is_typed(typed):
    assert read_time(typed, end_of_day=True) == datetime(2031, 3, 15, 18, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/04/2031 18:00", "day or the month first"),
        ("3-4-2031", "day or the month first"),
        ("15/03/31", "all of the year"),
        ("15 March", "all of the year"),
        ("March 2031", "give the day"),
        ("2031-02-30", "no date of the calendar"),
        ("next Friday", "no date of the calendar"),
        ("2031-03-15 18:00 IST", "not one time zone"),
        ("2031-03-15 18:00 Europe/Atlantis", "not known"),
        ("2031-03-15T18:00:00 01:00", "%2B"),
    ],
)
def test_a_time_that_could_be_another_gets_a_message(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_time(typed)


@settings(derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(8999, 1, 1)),  # noqa: DTZ001
    st.integers(-48, 56),
)
def test_whatever_python_writes_is_read_back(time, quarters):
    time = time.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert read_time(time.isoformat()) == read_time(str(time), end_of_day=True) == time
