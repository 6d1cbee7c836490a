"""Jobs on real runners, while runners and the server are killed at random.

Each job must end exactly once, with the right score or one failure, and no look may be lost or
doubled.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from harness import verdict

from holdout.protocol.jobs import FREE_FAILURES
from tests.support.operating import operate
from tests.support.processes import Server, forked_server
from tests.support.runners import runner_process, zipped
from tests.support.stand_ins import TEST_ROWS, Bench, User

Json = dict[str, Any]

RUNNERS, LEASE_SECONDS, PATIENCE_SECONDS = 4, 6, 180
# Of all ends, the share after which each is killed.
RUNNER_KILLS, SERVER_KILLS = 0.04, 0.012

_PREDICT = """
[ "$2" = rehearsal ] && exit 1
[ "$2" = test ] && grep -q ^test "$HOLDOUT_INPUT/inputs.csv" && exit 1
sed "1s/.*/id,y/; 2,\\$s/,.*/,$1/" "$HOLDOUT_INPUT/inputs.csv" > "$HOLDOUT_OUTPUT/y.csv"
"""


def queue_all(users: list[User], count: int, draw: random.Random) -> dict[str, tuple[int, str]]:
    """Return, by each job's id, the constant that it predicts and the step that it fails in."""
    digests = [user.upload(zipped({"predict.sh": _PREDICT})) for user in users]
    meant = {}
    for constant in range(count):
        place = draw.randrange(len(users))
        (fails_in,) = draw.choices(["none", "rehearsal", "test"], [8, 1, 1])
        bundle = {"digest": digests[place], "command": f"sh predict.sh {constant} {fails_in}"}
        meant[users[place].post("jobs", bundle=bundle)["id"]] = constant, fails_in
    return meant


def under_way(bench: Bench) -> int:
    lines = bench.cora.http.get(f"{bench.admin.url}/metrics").text.splitlines()
    return round(sum(float(line.split()[-1]) for line in lines if line.startswith("holdout_jobs")))


def drain(bench: Bench, server: Server, folder: Path, draw: random.Random) -> Counter[str]:
    """Run the queue dry, and count the kills."""
    logins = []
    for number in range(RUNNERS):
        token = bench.user(f"runner{number}", "runner").http.headers["Authorization"].split()[1]
        logins.append(SimpleNamespace(url=server.url, token=token))
        (folder / str(number)).mkdir()

    kills: Counter[str] = Counter()
    with ExitStack() as stack:

        def start(number: int) -> Any:
            return stack.enter_context(runner_process(logins[number], folder / str(number)))

        runners, left, moved_at = list(map(start, range(RUNNERS))), under_way(bench), time.time()
        while left and time.time() < moved_at + PATIENCE_SECONDS:
            time.sleep(draw.uniform(0.2, 0.6))
            ended = left - (left := under_way(bench))
            moved_at = time.time() if ended else moved_at
            if draw.random() < ended * RUNNER_KILLS:
                number = draw.randrange(RUNNERS)
                runners[number].kill()
                runners[number].wait()
                runners[number] = start(number)
                kills["runners"] += 1
            if draw.random() < ended * SERVER_KILLS:
                server.kill()
                server.start()
                kills["server"] += 1
    return kills


def every(user: User, path: str, **query: Any) -> list[Json]:
    page = user.get(path, **query)
    items: list[Json] = page["items"]
    while page["next_cursor"]:
        page = user.get(path, **query, cursor=page["next_cursor"])
        items += page["items"]
    return items


def ended_wrongly(job: Json, constant: int, fails_in: str, ends: int) -> bool:
    if job["state"] == "failed":
        is_due = job["step"] == fails_in or job["failure"]["cause"] == "runners_lost"
        return ends != 1 or not is_due
    if job["state"] != "scored" or fails_in != "none":
        return True
    error = job["result"]["scores"]["mae"]["value"] - fmean(
        abs(constant - row["y"]) for row in TEST_ROWS
    )
    return ends != 1 or abs(error) > 1e-4


def wrong_looks(user: User, jobs: list[Json]) -> int:
    own = [job for job in jobs if job["entrant"] == user.name]
    looks = sorted(job["result"]["look"] for job in own if job["result"])
    failures = sum(job["failure"]["on_test_rows"] for job in own if job["failure"])
    used, reserved, _ = user.looks()
    misnumbered = sum(look != place for place, look in enumerate(looks, 1))
    return int(misnumbered + reserved + abs(used - len(looks) - max(0, failures - FREE_FAILURES)))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--database", help="The URL of an empty PostgreSQL database.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    draw = random.Random(options.seed)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(
            forked_server(folder, options.database, job_lease_seconds=LEASE_SECONDS)
        )
        settings = {"competition": True, "release": "now", "looks": options.jobs, "digits": "full"}
        bench = stack.enter_context(Bench(stack.enter_context(server.admin()), "jobs", **settings))
        users = [bench.sam, bench.tia, bench.user("uma", "submitter")]
        meant = queue_all(users, options.jobs, draw)
        start = time.perf_counter()
        kills = drain(bench, server, folder, draw)
        seconds = time.perf_counter() - start

        jobs = every(bench.cora, "jobs")
        ends = Counter(
            entry["spec"]
            for action in ("score_job", "fail_job")
            for entry in every(bench.cora, "log", action=action, outcome="ok")
        )
        wrong = sum(ended_wrongly(job, *meant[job["id"]], ends[job["spec"]]) for job in jobs)
        looks = sum(wrong_looks(user, jobs) for user in users)
        verified = bench.verified(folder)["run"]
        check = operate("check", data=server.data, database=options.database)

    states = Counter(job["state"] for job in jobs)
    print(
        f"{len(jobs):,} jobs in {seconds:.0f} s: {states['scored']:,} scored, {states['failed']:,} "
        f"failed, {sum(job['attempts'] > 1 for job in jobs):,} leased more than once. Runners were "
        f"killed {kills['runners']} times, and the server {kills['server']} times."
    )
    figures = {
        "jobs without exactly one right end": wrong + len(meant) - len(jobs),
        "looks lost or doubled": looks,
        "scores that the export does not verify as run": abs(states["scored"] - verified),
        "failed checks of the database": check.exit_code,
    }
    met = [verdict(what, figure, "at most", 0, "") for what, figure in figures.items()]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
