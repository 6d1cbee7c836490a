"""No request hurts another: fair slots, a budget of memory, and work that stops with its caller."""

import asyncio
import gc
import gzip
import random
import threading
import tracemalloc
from contextlib import ExitStack
from unittest.mock import patch

import pytest
import sqlalchemy as sa

import holdout
from holdout_service import datasets, work
from holdout_service.api.admission import Admission
from holdout_service.messages import Refusal
from holdout_service.ops.memory import cgroup_limits
from holdout_service.testing import temporary_vault
from holdout_service.vault.submissions import submit
from tests.promises.test_limits import bearer, unfinished
from tests.support.clients import http, race
from tests.support.data import LABELS, predictions
from tests.support.processes import forked_server, wait_until
from tests.support.scenes import table

CHECKS = "/test-sets/churn/checks"
FILE = table(id=LABELS, prediction=LABELS.values())


@pytest.fixture(scope="module")
def small_vault():
    """Its budget is 50 MB, of which one request may take 40."""
    with temporary_vault(slots=2, slot_wait_seconds=0.05, max_memory="350MB") as vault:
        vault.seal("churn", LABELS, metrics=["accuracy"])
        yield vault


def other_user(vault, name):
    token = vault.users.add(name)["token"]
    vault.test_set("churn").grant(name, "submitter")
    return holdout.Vault(vault.url, token, retries=0)


def test_a_user_cannot_take_the_last_slot_from_another(small_vault):
    headers = bearer(small_vault), "Content-Length: 9", "Expect: 100-continue"
    with (
        other_user(small_vault, "ann") as ann,
        http(small_vault) as client,
        unfinished(small_vault, "POST", f"/api/v1{CHECKS}", *headers) as slow,
    ):
        assert b"100 Continue" in slow.recv(100)
        assert client.post(CHECKS, content=FILE).json()["code"] == "busy"
        assert ann.test_set("churn").check(FILE).rows == len(LABELS)
    assert small_vault.test_set("churn").check(FILE).rows == len(LABELS)


def test_a_file_that_cannot_fit_in_memory_is_refused_by_the_setting_s_name(small_vault):
    with http(small_vault) as client:
        reply = client.post(CHECKS, content=gzip.compress(FILE.ljust(20_000_000), 1))

    assert (reply.status_code, reply.json()["limit"]) == (413, "HOLDOUT_MAX_MEMORY")


@pytest.mark.parametrize("as_form", [False, True])
def test_a_refused_file_is_freed_without_a_garbage_collection(small_vault, as_form):
    file = b"id,y\n" + b"x" * 1_000_000 + b",1\n"
    request = {"files": {"predictions": file}} if as_form else {"content": file}
    with http(small_vault) as client, patch.object(gc, "collect"), ExitStack() as stack:
        client.post(CHECKS, **request)
        gc.disable()
        stack.callback(gc.enable)
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        for _ in range(3):
            assert client.post(CHECKS, **request).status_code == 422
        kept, _ = tracemalloc.get_traced_memory()

    assert kept < 2 * len(file)


@pytest.mark.parametrize(
    ("module", "step"), [(datasets, "read_predictions"), (submit, "score"), (submit, "Candidate")]
)
def test_work_stops_when_its_caller_hangs_up_and_no_look_is_spent(
    small_vault, monkeypatch, module, step
):
    churn = small_vault.test_set("churn")
    spec, looks_left = churn.freeze({"step": step}), churn.looks_left
    began, real, ended = threading.Event(), getattr(module, step), []

    def is_abandoned():
        try:
            work.checkpoint()
        except Refusal:
            return True
        return False

    def after_the_hang_up(*arguments, **options):
        began.set()
        wait_until(is_abandoned, "the hang-up to be noticed")
        result = real(*arguments, **options)
        ended.append(step)
        return result

    def last_outcome():
        return [entry["outcome"] for entry in churn.log() if entry.get("spec") == spec.hash][-1]

    with monkeypatch.context() as patches:
        patches.setattr(module, step, after_the_hang_up)
        path = f"/api/v1/test-sets/churn/submissions/{spec.hash}"
        headers = bearer(small_vault), f"Content-Length: {len(FILE)}"
        with unfinished(small_vault, "PUT", path, *headers) as connection:
            connection.sendall(FILE)
            assert began.wait(60)
        wait_until(lambda: last_outcome() == "refused", "the refusal to be logged")

    assert bool(ended) == (step == "Candidate")  # After that only the lock is left to stop at.
    result = churn.submit(spec, predictions(len(step)))
    assert (result.replayed, result.looks_left) == (False, looks_left - 1)


def test_a_request_that_waits_for_memory_holds_no_connection(small_vault, monkeypatch):
    """Or a few of them would keep the pool from the request that they wait for, and all others."""
    large = small_vault.seal("large", ["a", "b"] * 10_000, metrics=["accuracy"])
    holders, held, grow = {}, [], Admission.grow
    events = {
        "checkout": lambda connection, *_: holders.update({connection: work._current.get()}),
        "checkin": lambda connection, *_: holders.pop(connection, None),
    }

    async def noting(admission, job):
        held.append(job in [*holders.values()])
        await grow(admission, job)

    monkeypatch.setattr(Admission, "grow", noting)
    with ExitStack() as stack:
        for name, listener in events.items():
            sa.event.listen(sa.Pool, name, listener)
            stack.callback(sa.event.remove, sa.Pool, name, listener)
        results = [large.submit({"all": label}, [label] * 20_000, freeze=True) for label in "ab"]
        large.compare(*(result.spec for result in results))

    assert held
    assert not any(held)


def admission(slots=4, wait_seconds=60):
    """Of its 1,000 bytes the largest job may take 800, the other large ones 100."""
    return Admission(slots, wait_seconds, 1000, free_memory=lambda: None)


async def settled():
    for _ in range(20):
        await asyncio.sleep(0)


class Request:
    """It takes a slot and its memory, and keeps them until it is told to finish."""

    def __init__(self, admission, user, size=0):
        self.is_running, self.finish = False, asyncio.Event()
        self.task = asyncio.create_task(self._run(admission, user, size))

    async def _run(self, admission, user, size):
        async with admission.admit(user) as self.job:
            await self.job.reserve_body(size)
            self.is_running = True
            await self.finish.wait()

    async def end(self):
        self.finish.set()
        await self.task
        await settled()


def running(requests):
    return [request.is_running for request in requests]


def test_a_free_slot_goes_to_the_user_who_holds_fewest():
    async def scene():
        shared = admission()
        requests = [Request(shared, user) for user in "aaabac"]
        await settled()
        assert running(requests) == [True] * 4 + [False] * 2
        await requests[0].end()
        assert running(requests[4:]) == [False, True]

    asyncio.run(scene())


def test_large_requests_take_turns_while_small_ones_are_served():
    async def scene():
        shared = admission()
        large = [Request(shared, user, 700) for user in "abcd"]
        await settled()
        small = [Request(shared, user, 10) for user in "efgh"]
        await settled()
        assert running(small) == [True] * 4
        for turn, request in enumerate(large):
            assert running(large[turn:]) == [True] + [False] * (3 - turn)
            await request.end()

    asyncio.run(scene())


def test_a_request_stops_waiting_for_memory_when_its_caller_has_gone():
    async def scene():
        async def hang_up():
            return {"type": "http.disconnect"}

        shared = admission()
        first, second = Request(shared, "a", 700), Request(shared, "b", 700)
        await settled()
        second.job.watch(hang_up)
        with pytest.raises(Refusal):
            await second.task
        assert running([first, second]) == [True, False]

    asyncio.run(scene())


def test_a_request_that_only_waits_for_memory_gives_its_slot_to_another():
    async def scene():
        shared = admission(slots=1, wait_seconds=0.01)
        first, second = Request(shared, "a", 700), Request(shared, "b", 700)
        await asyncio.sleep(0.05)
        assert (first.is_running, second.task.done()) == (True, False)
        while not second.task.done():
            await asyncio.gather(Request(shared, "c").end(), return_exceptions=True)
        assert second.task.exception().code == "busy"

    asyncio.run(scene())


def test_a_reply_that_is_not_read_counts_against_its_user_and_the_budget():
    async def scene():
        shared = admission()
        with shared.replying("a", 200):
            requests = [Request(shared, "a"), Request(shared, "b"), Request(shared, "c", 700)]
            await settled()
            assert running(requests) == [False, True, False]
        await settled()
        assert all(running(requests))

    asyncio.run(scene())


def test_a_refusal_for_memory_holds_even_if_the_work_catches_it():
    async def scene():
        async with admission().admit("a") as job:
            with pytest.raises(Refusal):
                await job.reserve_body(801)
            with work.serving(job), pytest.raises(Refusal), work.uninterrupted():
                pass

    asyncio.run(scene())


@pytest.mark.parametrize("seed", range(5))
def test_growing_requests_all_finish_and_never_pass_the_budget(seed):
    rng, held, totals = random.Random(seed), {}, []

    async def request(shared, number):
        async with shared.admit(f"user{number % 5}") as job:
            for size in sorted(rng.randrange(rng.choice([12, 100, 800])) for _ in range(3)):
                await job.reserve_body(size)
                held[number] = size
                totals.append(sum(held.values()))
                for _ in range(rng.randrange(5)):
                    await asyncio.sleep(0)
            del held[number]

    async def scene():
        shared = admission()
        await asyncio.wait_for(asyncio.gather(*(request(shared, n) for n in range(200))), 50)

    asyncio.run(scene())
    assert (len(totals), 700 < max(totals) <= 1000) == (600, True)


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max\n", "a/memory.max": "5\n"}, [5]),
        ("0::/", {"memory.max": "6\n"}, [6]),
        ("4:memory:/docker/x\n1:cpu:/", {"memory/memory.limit_in_bytes": "7\n"}, [7]),
        ("0::/", {}, []),
    ],
)
def test_the_limits_of_a_cgroup_and_those_above_it_are_found(tmp_path, membership, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    assert list(cgroup_limits(tmp_path)) == limits


@pytest.mark.heavy
def test_four_large_files_at_once_stay_within_the_server_s_memory(tmp_path):
    """Each takes over a third of it."""
    remarks = ["x" * 1_000_000] * len(LABELS)
    file = gzip.compress(table(id=LABELS, y=LABELS.values(), remark=remarks), 1)
    with (
        forked_server(tmp_path, max_memory="1100MB") as server,
        server.admin() as vault,
        ExitStack() as stack,
    ):
        vault.seal("churn", LABELS, metrics=["accuracy"])
        users = [stack.enter_context(other_user(vault, f"user{n}")) for n in range(5)]
        entries = zip(users, [file] * 4 + [FILE], strict=True)
        checks, errors = race(lambda user, file: user.test_set("churn").check(file), entries)
        print(usage := server.usage())

    assert (len(checks), errors) == (5, [])
    assert int(usage.split()[0].replace(",", "")) * 2**20 < 1100 * 10**6
