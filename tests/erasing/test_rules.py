import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store.schema import Entry
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.submissions import check
from tests.erasing.marked import MARK, erase, files_of, text
from tests.support.databases import behind_the_server
from tests.support.operating import operate, serving
from tests.support.processes import replicas
from tests.support.routes import api_routes, drafts
from tests.support.scenes import Scene
from tests.support.stand_ins import TEST_ROWS, Bench, predictions, refusal
from tests.web.walking import PageScene, page_routes

STILL_ANSWERED = {"log", "export", "checkpoint", "consistency", "inclusion", "restores"}


def labels(name):
    return [f"{name}-{row % 2}" for row in range(60)]


def scored(vault, name, rows, looks=1, **settings):
    test_set = vault.seal(name, rows, metrics=["accuracy"], **settings)
    for look in range(looks):
        result = test_set.submit(test_set.freeze({"seed": look}), [rows[1]] * look + rows[look:])
    return test_set, looks and result


def test_only_a_custodian_erases_and_only_with_the_name(sqlite_vault, name):
    with Bench(sqlite_vault, name) as bench:
        request = {"reason": "asked to", "confirm": name}
        limited = bench.with_token(bench.cora.post("/tokens", test_set=name)["token"])
        for user, sent, expected in (
            (bench.sam, request, ("not_allowed", None)),
            (limited, request, ("not_allowed", "limited_token")),
            (bench.cora, request | {"confirm": "yes"}, ("invalid_request", "unconfirmed")),
            (bench.cora, request | {"id": "another"}, ("not_found", None)),
        ):
            assert user.refused("POST", "erase", json=sent) == expected
        assert bench.cora.get()["state"] == "open"


def test_a_set_that_was_never_scored_frees_its_name(sqlite_vault, name, tmp_path):
    with Bench(sqlite_vault, name) as bench:
        limited = bench.with_token(bench.cora.post("/tokens", test_set=name)["token"])
        done = erase(bench.cora)
        files = {"settings": json.dumps({"name": name}).encode(), "labels": b"y\n" + b"a\nb\n" * 30}
        bench.cora.ask("POST", "/test-sets", files=files)

        assert erase(bench.cora, id=done["id"])["replayed"]
        assert bench.cora.get()["state"] == "open"
        assert limited.refused("GET", "")[0] == "not_found"
        assert bench.verified(tmp_path, f"/test-sets/{done['name']}/export")["test_set"] == name


def test_a_witness_follows_a_freed_name_and_no_other_change_of_log(sqlite_vault, name, tmp_path):
    first, _ = scored(sqlite_vault, name, labels(name), looks=0)
    other, _ = scored(sqlite_vault, f"{name}-other", labels(f"{name}-other"), looks=0)
    (tmp_path / "other.txt").write_text(other.checkpoint())
    first.witness()
    first.erase(reason="a wrong file", confirm=name)

    second, result = scored(sqlite_vault, name, labels(f"{name}-new"))

    assert "name_reused" in [note.code for note in result.notes]
    assert second.witness() == first.witness() == []
    with pytest.raises(holdout.VerificationFailed, match="another test set"):
        second.witness(tmp_path / "other.txt")


def test_the_same_rows_do_not_come_back_as_fresh(sqlite_vault, name, tmp_path):
    rows = labels(name)
    test_set, _ = scored(sqlite_vault, name, rows, looks=2)
    assert not test_set.erase(reason="asked to", confirm=name)["frees_name"]
    with pytest.raises(holdout.Erased, match="asked to"):
        sqlite_vault.test_set(name).leaderboard()
    with pytest.raises(holdout.HoldoutError, match="was erased"):
        scored(sqlite_vault, name, rows)

    _, again = scored(sqlite_vault, f"{name}-2", rows)
    _, fresh = scored(sqlite_vault, f"{name}-3", labels(f"{name}-other"))

    assert "rows_erased_before" in [note.code for note in again.notes]
    assert "rows_erased_before" not in [note.code for note in fresh.notes]
    told = holdout.verify(again.receipt.save(tmp_path / "receipt.json"), key=sqlite_vault.key())
    assert told.raw["files"][0]["erased_looks"] == 2


def test_erasing_releases_no_withheld_score(sqlite_vault, name, tmp_path):
    with Bench(sqlite_vault, name, competition=True, private=0.5, release="deferred") as bench:
        bench.run(bench.sam, 1)
        erase(bench.cora)
        for user in bench.tia, bench.cora:
            assert bench.verified(tmp_path, user=user)["looks"] == 1
            assert "scores" not in (tmp_path / "evidence.json").read_text()


@pytest.mark.parametrize(
    ("action", "spoilt"),
    [
        ("seal", sa.func.replace(Entry.body, '"looks":7', '"looks":70')),
        pytest.param("submit", "encrypted:AAAA", marks=pytest.mark.heavy),
    ],
)
def test_erasing_does_not_hide_that_the_log_was_edited(data, database, tmp_path, action, spoilt):
    with serving(data, database) as admin:
        test_set = admin.seal("edited", labels("a"), metrics=["accuracy"], looks=7)
        test_set.submit(test_set.freeze({"a": 0}), labels("a"))
        with behind_the_server(database) as connection:
            of_set = (Entry.action == action) & (Entry.log_id != "vault")
            index = connection.scalar(
                sa.update(Entry).where(of_set).values(body=spoilt).returning(Entry.index)
            )
        test_set.erase(reason="asked to", confirm="edited")

        assert next(test_set.log(action="erase"))["body"]["broken"] == index
        with pytest.raises(holdout.VerificationFailed):
            holdout.verify(test_set.export(tmp_path / "export.json"), key=admin.key())
    assert operate("check", data=data, database=database).exit_code == 6


@pytest.mark.parametrize(
    ("owner", "step", "method", "path"),
    [
        (Contents, "answers", "PUT", "submissions/a"),  # It then misses its labels.
        (Contents, "drafts", "PUT", "submissions/a"),
        (check.Caller, "log", "GET", "train"),  # It has read all that it would send.
    ],
)
def test_a_request_that_erasing_overtakes_gets_nothing(
    sqlite_vault, name, monkeypatch, tmp_path, owner, step, method, path
):
    with Bench(sqlite_vault, name) as bench:
        bench.run(bench.tia, 1)
        bench.sam.post("specs", pipeline={"a": 0}, name="a")
        original = getattr(owner, step)

        def erase_first(*arguments, **named):
            monkeypatch.setattr(owner, step, original)
            erase(bench.cora)
            return original(*arguments, **named)

        monkeypatch.setattr(owner, step, erase_first)
        reply = bench.sam.send(method, path, content=predictions(TEST_ROWS, 2))

        assert refusal(reply)[0] == "erased"
        assert bench.verified(tmp_path)["looks"] == 1
        last = bench.cora.get("log", actor=bench.sam.name)["items"][-1]
        assert (last["outcome"], last["body"]) == ("refused", {"code": "erased"})


@pytest.mark.heavy
def test_requests_race_an_erasure_on_another_replica(database, tmp_path):
    with replicas(tmp_path, database, 2) as (one, two), one.admin() as admin, two.admin() as far:
        test_set, _ = scored(admin, "raced", labels(MARK), looks=1, looks_per_day=None)
        test_set.top_up(5000, reason=text("more"))
        remote, busy = far.test_set("raced"), threading.Semaphore(0)

        def keep_asking(worker):
            with pytest.raises(holdout.Erased):  # noqa: PT012
                for seed in range(1000):
                    spec = remote.freeze({text(worker): seed}, note=text("note"))
                    remote.submit(spec, labels(MARK)[: seed % 9] + labels(MARK)[: 60 - seed % 9])
                    remote.set_description(text(seed))
                    remote.report()
                    busy.release()

        with ThreadPoolExecutor(4) as pool:
            asking = [pool.submit(keep_asking, worker) for worker in range(4)]
            assert all(busy.acquire(timeout=60) for _ in range(6))
            assert test_set.erase(reason="asked to", confirm="raced")["purged"]
            for future in asking:
                future.result()

        assert MARK.encode() not in files_of(database)
        assert holdout.verify(remote.export(tmp_path / "export.json"), key=admin.key())
        assert operate("check", data=one.data, database=database).exit_code == 0


def _answers(scene, routes, clients, prepare=lambda draft: draft):
    """Send each route of a set to an erased one. Returns the statuses, by the route's last word."""
    routes = [route for route in routes if "name" in route.placeholders and route.word != "erase"]
    requests = [(route, draft) for route in routes for draft in drafts(route, scene)]
    scene.act("custodian", "POST", "erase", json={"reason": "asked to", "confirm": scene.name})
    found = {}
    for route, draft in requests:
        draft.path["name"] = scene.name
        for client in clients:
            reply = prepare(draft).send(client)
            found.setdefault(f"{route.method} {route.word}", set()).add(reply.status_code)
            assert reply.status_code != 410 or "asked to" in reply.text
    return found


@pytest.mark.heavy
def test_every_route_says_that_the_set_was_erased(sqlite_vault):
    with Scene(sqlite_vault) as scene:
        found = _answers(scene, api_routes(scene.url), [scene.clients["custodian"]])
        assert scene.clients["outsider"].get(f"/api/v1/test-sets/{scene.name}").status_code == 404
    assert {route: codes for route, codes in found.items() if codes != {410}} == {
        **{f"GET {word}": {200} for word in (*STILL_ANSWERED, "erasure", "grants")},
        **{f"{method} grants": {200} for method in ("POST", "DELETE")},
        "GET export": {200, 410},  # with labels
        "POST transfer": {403},  # for admins
    }


@pytest.mark.heavy
def test_every_page_says_that_the_set_was_erased(sqlite_vault):
    with PageScene(sqlite_vault) as scene:
        found = _answers(scene, page_routes(), [scene.visitors["custodian"]], scene.request_for)
    assert {route: codes for route, codes in found.items() if codes != {410}} == {
        **{f"GET {word}": {200} for word in ("checkpoint", "log")},
        **{f"POST {word}": {204} for word in ("grants", "revoke")},
        "GET export": {200, 410},  # with labels
        # These forms are refused before the set is read, since no review came before them.
        **{f"POST {word}": {409} for word in ("amend", "jobs", "plan", "submissions")},
    }
