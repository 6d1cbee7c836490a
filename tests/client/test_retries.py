"""A request is sent again where that is safe, and takes effect once."""

import pytest

import holdout
from tests.support.data import LABELS, predictions
from tests.support.messages import refused_with
from tests.support.servers import free_port

LOSSES = ["lose request", "lose reply", "cut reply"]


@pytest.fixture
def sealed(far_vault, name):
    return far_vault.seal(name, LABELS, metrics=["accuracy"])


@pytest.mark.parametrize("loss", LOSSES)
def test_every_step_survives_a_lost_connection_and_one_look_is_spent(
    far_vault, proxy, name, loss, tmp_path
):
    file = tmp_path / "predictions.csv"
    file.write_text("id,y\n" + "".join(f"{k},{v}\n" for k, v in predictions(10).items()))

    def twice_lost(call, *arguments, **options):
        proxy.faults += [loss, loss]
        answer = call(*arguments, **options)
        assert not proxy.faults
        return answer

    sealed = twice_lost(far_vault.seal, name, LABELS, metrics=["accuracy"])
    spec = twice_lost(sealed.freeze, {"model": "m"})
    assert twice_lost(sealed.template)["id"] == sorted(LABELS)
    result = twice_lost(sealed.submit, spec, file)

    assert (result.scores["accuracy"].value, result.look, result.looks_left) == (0.9, 1, 19)
    assert len(sealed.specs()) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_the_client_waits_as_long_as_it_is_asked_to(sealed, proxy, waits, status):
    proxy.faults += [(status, {"Retry-After": "7"}), (status, {"Retry-After": "86400"})]
    assert sealed.looks_left == 20
    assert 7 <= waits[0] <= 10.5
    assert 60 <= waits[1] <= 90


def test_waits_grow_and_then_the_client_gives_up(sealed, proxy, waits):
    proxy.faults += [(502, {}), (504, {}), (503, {"Retry-After": "soon"}), (503, {}), (503, {})]
    with pytest.raises(holdout.Unreachable, match="503"):
        sealed.refresh()
    assert (len(proxy.faults), len(waits)) == (1, 3)
    assert waits == sorted(waits)


def test_a_refusal_is_not_sent_again(sealed, waits):
    with pytest.raises(holdout.NotFound):
        sealed.submit("nothing", predictions(0))
    assert not waits


@pytest.mark.parametrize("fault", ["lose reply", (503, {"Retry-After": "1"}), (504, {})], ids=str)
def test_a_token_is_never_asked_for_twice(far_vault, proxy, fault):
    before = len(far_vault.tokens.list())
    proxy.faults.append(fault)
    with refused_with(holdout.Unreachable, cause="outcome_unknown"):
        far_vault.tokens.create()
    assert len(far_vault.tokens.list()) == before + (fault == "lose reply")


def test_what_must_happen_once_is_sent_again_after_a_429(far_vault, sealed, proxy, name, new_user):
    ada = new_user(far_vault)
    sealed.grant(ada.name, "reviewer")

    def after_429(call, *arguments, **options):
        proxy.faults.append((429, {}))
        return call(*arguments, **options)

    assert after_429(sealed.top_up, 5, reason="review")["looks"] == 25
    assert [it["role"] for it in after_429(sealed.revoke, ada.name)] == ["reviewer"]
    assert after_429(far_vault.teams.add, f"{name}-team")["members"] == []


def test_what_never_left_is_sent_again_and_is_not_said_to_have_taken_effect(waits):
    with (
        holdout.Vault(f"http://127.0.0.1:{free_port()}", "holdout_x", retries=2) as vault,
        refused_with(holdout.Unreachable, cause="no_answer"),
    ):
        vault.teams.add("owls")
    assert len(waits) == 2
