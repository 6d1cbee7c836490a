"""Notices arrive signed, in order and at least once, whatever a receiver does."""

import threading

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook, WebhookVerificationError

import holdout
from holdout_service.vault.notices import outbox
from tests.notices.helpers import notify_entries, on_both, seal, settled
from tests.support.data import score
from tests.support.databases import failing_inserts
from tests.support.processes import wait_until


@on_both
def test_a_backlog_arrives_in_order_signed_and_logged_once(admin, name, receiver, new_receiver):
    churn, on_time = seal(admin, name, looks=3), new_receiver()
    score(churn, 5)  # before subscribing
    receiver.status = 503
    late = churn.notify(receiver.url, on="look, looks-left:1,closing")
    score(churn, 10)
    assert settled(churn, failures=1).problem["cause"] == "status_503"
    score(churn, 20)
    churn.top_up(5, reason="more")
    churn.notify(on_time.url, on=["closing"])
    churn.close()
    on_time.until("set.closed")
    assert not receiver.taken

    receiver.status = 200
    admin.clock.advance(seconds=60)
    notices = receiver.until("set.closed")

    assert receiver.types == ["look.spent", "looks.low", "look.spent", "looks.low", "set.closed"]
    assert [notice["data"].get("looks_left") for notice in notices] == [None, 1, None, 0, None]
    assert [notices[at]["data"]["scores"]["accuracy"]["value"] for at in (0, 2)] == [0.9, 0.8]
    for post in receiver.posts:
        assert Webhook(late.secret).verify(post.body, post.headers) == post.json
    with pytest.raises(WebhookVerificationError):
        Webhook(late.secret).verify(on_time.posts[0].body, on_time.posts[0].headers)
    ids = [post.id for post in receiver.posts]
    assert ids[0] == ids[1], "a retry keeps its id"
    logged = [entry["body"] for entry in notify_entries(churn)]
    assert [body["id"] for body in logged if body["subscription"] == late.id] == [
        *dict.fromkeys(ids)
    ]
    assert len(logged) == 6


@pytest.mark.heavy
def test_a_receiver_that_hangs_holds_up_nothing(admin, name, receiver, new_receiver):
    churn, sound = seal(admin, name), new_receiver()
    receiver.answers.clear()
    for number in range(5):  # more than the vault has threads for notices
        churn.notify(f"{receiver.url}/{number}", on="look")
    churn.notify(sound.url, on="look")

    score(churn, 10)
    receiver.wait_for(5)
    score(churn, 20)

    assert [notice["data"]["look"] for notice in sound.wait_for(2)] == [1, 2]
    assert [notice["data"]["look"] for notice in receiver.taken] == [1] * 5
    receiver.answers.set()
    receiver.wait_for(10)


@pytest.mark.heavy
def test_nothing_leaves_while_the_log_cannot_be_written(admin, name, receiver, caplog):
    admin.clock.set("2031-05-01T00:00:00+00:00")
    churn = seal(admin, name, closes_at="2031-05-10T00:00")
    churn.notify(receiver.url, on="closing")

    with failing_inserts(admin.database, "log_entries"):
        admin.clock.set("2031-05-09T12:00:00+00:00")
        wait_until(lambda: caplog.records or receiver.posts, "an attempt")
    assert settled(churn, failures=1).problem["cause"] == "internal"
    assert not receiver.posts

    churn.subscriptions()[0].resume()
    receiver.until("deadline.near")


@on_both
def test_a_deadline_is_announced_without_any_request(admin, name, receiver):
    admin.clock.set("2031-05-01T00:00:00+00:00")
    churn = seal(admin, name, closes_at="2031-05-10T00:00")
    churn.notify(receiver.url, on="closing:48")

    admin.clock.set("2031-05-08T00:00:01+00:00")
    receiver.until("deadline.near")
    admin.clock.set("2031-05-10T00:00:00+00:00")
    receiver.until("deadline.passed")
    churn.reschedule(closes_at="2031-06-01T00:00", reason="more time")
    churn.reschedule(closes_at="2031-07-01T00:00", reason="yet more")
    admin.clock.set("2031-08-01T00:00:00+00:00")
    churn.close()

    told = [(notice["type"], notice["timestamp"][:10]) for notice in receiver.until("set.closed")]
    assert told == [
        ("deadline.near", "2031-05-08"),
        ("deadline.passed", "2031-05-10"),
        *[("deadline.moved", "2031-05-10")] * 2,
        ("deadline.near", "2031-06-29"),
        ("deadline.passed", "2031-07-01"),
        ("set.closed", "2031-08-01"),
    ]


@pytest.mark.heavy
def test_a_receiver_sets_the_pause_and_can_ask_for_no_more(admin, name, receiver, monkeypatch):
    admin.clock.set("2031-05-01T00:00:00+00:00")
    churn = seal(admin, name)
    receiver.status, receiver.headers = 429, {"Retry-After": "600"}
    subscription = churn.notify(receiver.url, on="closing")
    churn.close()
    assert "00:10:00" <= f"{settled(churn, failures=1).retry_at:%H:%M:%S}" <= "00:11:00"

    receiver.status = 410
    subscription.resume()
    assert settled(churn, state="stopped").problem["cause"] == "status_410"

    receiver.status = 500
    monkeypatch.setattr(outbox, "MOST_FAILURES", 1)
    subscription.resume()
    assert settled(churn, state="stopped").problem["cause"] == "status_500"

    receiver.status = 200
    subscription.resume()
    assert settled(churn, delivered=1).state == "active"
    assert len(notify_entries(churn)) == 1


@pytest.mark.heavy
def test_a_successor_goes_on_with_the_same_secret(admin, name, receiver):
    churn = seal(admin, name)
    score(churn, 10)
    secret = churn.notify(receiver.url, on="look,closing").secret

    successor = churn.amend(name=f"{name}-2", metrics=["accuracy", "macro_f1"], reason="one more")
    receiver.until("set.amended")
    score(successor, 20)

    _, look = receiver.until("look.spent")
    assert (look["data"]["test_set"], look["data"]["look"]) == (successor.name, 2)
    Webhook(secret).verify(receiver.posts[-1].body, receiver.posts[-1].headers)


@pytest.mark.heavy
def test_the_same_address_again_changes_its_events_and_a_removed_one_hears_nothing(
    admin, name, receiver, new_receiver
):
    churn, removed = seal(admin, name), new_receiver()
    churn.notify(removed.url).remove()
    first, again = churn.notify(receiver.url, on="look"), churn.notify(receiver.url, on="Closing")
    assert (again.id, again.secret, again.on) == (first.id, first.secret, ["closing:24"])
    for on in ("looks", "look:3", [], "looks-left:-1"):
        with pytest.raises(holdout.HoldoutError) as refused:
            churn.notify(receiver.url, on=on)
        assert refused.value.document["cause"] == "unknown_event"

    score(churn, 10)
    churn.close()

    receiver.until("set.closed")
    assert (receiver.types, removed.posts) == (["set.closed"], [])


@pytest.mark.heavy
def test_an_idle_vault_only_reads_and_rivals_entries_cost_no_turn(
    admin, name, new_user, receiver, monkeypatch
):
    contest, ada, bob = seal(admin, name, competition=True), new_user(admin), new_user(admin)
    contest.grant([ada.name, bob.name], "submitter")
    ada.test_set(name).notify(receiver.url)
    turns, statements, take = [], [], outbox.take
    monkeypatch.setattr(outbox, "take", lambda *given: turns.append(given) or take(*given))

    def note(_connection, _cursor, statement, *_):
        if threading.current_thread().name.startswith("notices"):
            statements.append(statement)

    score(bob.test_set(name), 10)
    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        wait_until(lambda: len(statements) > 40, "some polls")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)

    assert all(poll.startswith("SELECT") and "log_entries" not in poll for poll in statements[-10:])
    assert (turns, receiver.posts) == ([], [])
