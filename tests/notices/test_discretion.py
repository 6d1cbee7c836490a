"""A notice holds only what its subscriber may read when it is sent."""

import json
import re

import pytest

import holdout
from holdout_service.vault.notices.messages import inert
from tests.notices.helpers import notify_entries, on_both, seal, settled
from tests.support import stand_ins
from tests.support.data import predictions, score
from tests.support.messages import without_seconds
from tests.support.stand_ins import TEST_ROWS, Bench


@pytest.mark.parametrize(
    "cause",
    [
        "no_role",
        *(
            pytest.param(cause, marks=pytest.mark.heavy)
            for cause in ("disabled", "revoked", "expired")
        ),
    ],
)
def test_a_waiting_notice_stays_in_once_access_has_ended(admin, name, new_user, receiver, cause):
    churn, ada = seal(admin, name), new_user(admin)
    churn.grant(ada.name, "reviewer")
    token = admin.tokens.create(user=ada.name, expires_at="2098-01-01")
    receiver.status = 500
    with holdout.Vault(admin.url, token["token"]) as client:
        subscription = client.test_set(name).notify(receiver.url, on="look")
    assert [note.code for note in subscription.notes] == ["notices_expire"]
    score(churn, 10)
    settled(churn, failures=1)

    receiver.status = 200
    {
        "no_role": lambda: churn.revoke(ada.name),
        "disabled": lambda: admin.users.change(ada.name, disabled=True),
        "revoked": lambda: admin.tokens.revoke(token["id"]),
        "expired": lambda: admin.clock.set("2099-01-01T00:00:00+00:00"),
    }[cause]()
    admin.clock.advance(minutes=1)
    after_a_turn(churn, receiver)

    stopped = churn.subscriptions()[0]
    assert (stopped.state, stopped.problem["cause"]) == ("stopped", cause)
    assert "look.spent" not in receiver.types
    churn.grant(ada.name, "reviewer")
    admin.users.change(ada.name, disabled=False)
    ada.test_set(name).subscriptions()[0].resume()
    receiver.until("look.spent")


def after_a_turn(test_set, receiver):
    """Return once the vault has looked twice at every subscription."""
    test_set.notify(f"{receiver.url}/probe", on="closing")
    for count in (1, 2):
        test_set.reschedule(closes_at=f"220{count}-01-01", reason="a probe")
        receiver.wait_for(count)


@pytest.mark.heavy
def test_a_token_for_one_set_hears_nothing_of_its_successor(admin, name, receiver):
    churn = seal(admin, name)
    with holdout.Vault(admin.url, admin.tokens.create(test_set=name)["token"]) as limited:
        limited.test_set(name).notify(receiver.url, on="look")
    successor = churn.amend(name=f"{name}-2", metrics=["accuracy", "macro_f1"], reason="one more")

    score(successor, 10)
    after_a_turn(successor, receiver)

    assert "look.spent" not in receiver.types
    assert successor.subscriptions()[0].problem["cause"] == "limited_token"


@on_both
def test_an_entrant_hears_of_no_rival_and_nobody_of_private_rows(
    admin, name, new_user, new_receiver
):
    contest = seal(admin, name, competition=True, private=0.5, looks=2)
    ada, bob, cy = (new_user(admin, prefix) for prefix in ("ada", "bob", "cy"))
    admin.teams.add(team := f"team-{name}", members=[ada.name, cy.name])
    contest.grant([team, bob.name], "submitter")
    cys, custodians = new_receiver(), new_receiver()
    cy.test_set(name).notify(cys.url)
    theirs = contest.notify(custodians.url, on="look,reveal")

    score(bob.test_set(name), 30)
    public = score(ada.test_set(name), 10).raw["scores"]
    contest.close()
    contest.reveal()

    notices = cys.until("set.revealed")
    assert cys.types == ["look.spent", "looks.low", "set.closed", "set.revealed"]
    assert (notices[0]["data"]["entrant"], notices[0]["data"]["scores"]) == (team, public)
    assert bob.name not in json.dumps(notices)
    everything = custodians.until("set.revealed")
    assert [notice["data"].get("entrant") for notice in everything] == [bob.name, team, None]
    assert "private" not in json.dumps([notice["data"] for notice in everything])
    assert not bob.test_set(name).subscriptions()
    with pytest.raises(holdout.NotFound):
        type(theirs)._parse(bob._connection, theirs.raw).remove()
    with pytest.raises(holdout.NotAllowed):
        contest.subscriptions()[0].resume()


def test_a_withheld_score_stays_in_and_is_logged_again_once_released(admin, name, receiver):
    churn = seal(admin, name, release="deferred")
    receiver.status = 500
    subscription = churn.notify(receiver.url, on="look")
    score(churn, 37)
    settled(churn, failures=1)
    data = receiver.posts[0].json["data"]
    assert (data["scores"], data["withheld"]) == (None, "deferred")
    assert b"0.63" not in without_seconds(receiver.posts[0].body)

    churn.close()
    churn.reveal()
    receiver.status = 200
    subscription.resume()

    assert receiver.wait_for(1)[0]["data"]["scores"]["accuracy"]["value"] == 0.63
    assert len(notify_entries(churn)) == 2


@pytest.mark.heavy
def test_a_plans_score_is_held(admin, name, receiver):
    churn = seal(admin, name)
    churn.notify(receiver.url, on="look")
    plan = churn.make_plan({"a": {"model": 1}, "b": {"model": 2}})

    churn.submit(plan.runs[0].spec, predictions(37))

    assert receiver.wait_for(1)[0]["data"]["withheld"] == "plan"
    assert b"0.63" not in without_seconds(receiver.posts[0].body)


@pytest.mark.heavy
def test_of_a_test_job_a_submitter_hears_only_how_it_ended(admin, name, new_receiver):
    sams, coras = new_receiver(), new_receiver()
    with Bench(admin, name, hidden_inputs=True, looks=2) as bench:
        bench.sam.post("subscriptions", url=sams.url, on="job,look,looks-left:0")
        bench.cora.post("subscriptions", url=coras.url, on="job")
        admin.clock.set("2031-05-01T00:00:00+00:00")
        bench.run(bench.sam, 0, on="dev")
        for seed in (1, 2):
            bench.sam.queue(seed)
        lease = bench.box.lease()
        admin.clock.advance(seconds=17)
        lease.crash(log="test0", failure={"cause": "crashed", "message": "test0"})
        bench.box.lease().finish()
        last = bench.sam.queue(3)
        bench.sam.post(f"jobs/{last['id']}/cancel")

    _, *on_test_rows, _ = sams.until("job.cancelled")
    assert sams.types == ["job.scored", "job.failed", "look.spent", "job.scored", "job.cancelled"]
    assert {notice["timestamp"] for notice in on_test_rows} == {"2031-05-01T00:00:00Z"}
    assert coras.until("job.cancelled")[1]["timestamp"] == "2031-05-01T00:00:17Z"
    for receiver in (sams, coras):
        assert not any("test0" in json.dumps([it["data"], it["summary"]]) for it in receiver.taken)


@pytest.mark.heavy
def test_a_look_that_failures_cost_counts(admin, name, receiver):
    with Bench(admin, name, looks=2) as bench:
        bench.sam.post("subscriptions", url=receiver.url, on="looks-left:5")
        for seed in range(4):
            bench.fail(bench.sam, seed)
        bench.run(bench.sam, 9)

    assert [notice["data"]["looks_left"] for notice in receiver.wait_for(2)] == [1, 0]


def test_a_reserved_look_is_not_left(admin, name, receiver):
    with Bench(admin, name, looks=9) as bench:
        receiver.answers.clear()  # A backlog tells the same.
        bench.sam.post("subscriptions", url=receiver.url, on="looks-left:9")
        test_set, shown = bench.client_of(bench.sam).test_set(name), []

        def spend(spec, shift):
            bench.sam.ask(
                "PUT", f"submissions/{spec}", content=stand_ins.predictions(TEST_ROWS, shift)
            )
            shown.append([test_set.refresh()[key] for key in ("looks_left", "looks_reserved")])

        specs = [test_set.freeze({"file": number}).hash for number in range(3)]
        plan = bench.sam.post("plans", name="seeds", arms={"a": {"a": 0}}, seeds=[1, 2, 3])
        job = bench.sam.queue(1)
        spend(specs[0], 0)
        spend(plan["runs"][0]["spec"], 1)
        bench.sam.post(f"jobs/{job['id']}/cancel")
        spend(specs[1], 2)
        test_set.abandon_plan("seeds", reason="no time")
        spend(specs[2], 3)
        receiver.answers.set()

        told = [notice["data"] for notice in receiver.wait_for(4)]
    assert [[data["looks_left"], data["looks_reserved"]] for data in told] == shown
    assert shown == [[4, 4], [4, 3], [4, 2], [5, 0]]


@pytest.mark.heavy
def test_leaks_and_verdicts_are_announced(admin, name, receiver):
    with Bench(admin, name) as bench:
        churn = holdout.Vault(admin.url, bench.cora.http.headers["Authorization"].split()[1])
    with churn:
        test_set = churn.test_set(name)
        test_set.notify(receiver.url, on="leak,gate")
        first = test_set.freeze({"model": 1}, name="first")
        rows = test_set.inputs()
        guesses = dict(zip(rows["id"], rows["x"], strict=True))
        test_set.set_gate(at_most={"mae": 50})
        test_set.submit(first, guesses)
        test_set.gate(first)
        test_set.gate(first)
        test_set.promote(first)
        second = test_set.freeze({"model": 2})
        for spec in (first, second):
            test_set.leaks(rows, spec=spec)
        with pytest.raises(holdout.LeakFound):
            test_set.submit(second, guesses)

    verdict, *_, marked, _, _ = receiver.until("leak.refused")
    assert receiver.types == [
        *("gate.verdict", "gate.promoted"),
        *("leak.found", "leak.marked", "leak.found", "leak.refused"),
    ]
    assert (verdict["data"]["verdict"], verdict["data"]["name"]) == ("pass", "first")
    assert (marked["data"]["rows"], marked["data"]["ranked"]) == (40, False)


def test_users_text_calls_nobody_in_a_chat(admin, name, receiver):
    churn = seal(admin, name)
    assert churn.notify(f"{receiver.url}/slack", on="look").secret is None
    hostile = "``` <!channel> <@U1> @here <http://a.invalid|x> [x](http://10.a.invalid) &lt;"

    churn.submit(churn.freeze({"model": 1}, name=hostile), predictions(10))

    (message,) = receiver.wait_for(1)
    assert list(message) == ["text"]
    opening, line, _, _, closing = message["text"].split("\n")
    assert (opening, closing) == ("```", "```")
    assert not re.search(r"[<>`]|@\w|://|\.invalid", line)
    assert "&amp;lt;" in line
    assert "accuracy 0.90" in line
    assert inert("at 12:30, 0.91 (0.8 to 1).") == "at 12:30, 0.91 (0.8 to 1)."
