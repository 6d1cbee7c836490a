"""The board of 1,000 entrants and 50,000 submissions, against that of 100 and 5,000.

    python benchmarks/board.py [--database URL]

The submissions are written straight into the database, since the board is what is measured.
Each time is that of the client's whole call, for a custodian, who is also shown identical files.
"""

import argparse
import random
import sys
from datetime import UTC, datetime

import sqlalchemy as sa
from harness import fresh_server, paired, verdict

import holdout
from holdout_service.settings import Settings
from holdout_service.store.schema import Entrant, Look, Spec, Submission
from holdout_service.testing import temporary_vault
from holdout_service.vault.startup import open_vault
from tests.support.queries import queries_for

SIZES = (1000, 100)
LOOKS_EACH = 50


def competition(vault: holdout.Vault, settings: Settings, entrants: int) -> holdout.TestSet:
    labels = [row % 2 for row in range(1000)]
    options = {"metrics": "accuracy", "competition": True, "private": 0.5, "looks": LOOKS_EACH}
    cup = vault.seal(f"cup-{entrants}", labels, **options)
    draw, now, of_set = random.Random(0), datetime.now(UTC), {"test_set_id": cup.info["id"]}
    names = [f"team-{n}" for n in range(entrants)]

    def scores(value: float) -> dict:
        return {"accuracy": {"value": value, "low": value - 0.04, "high": value + 0.04}}

    specs, looks, submissions = [], [], []
    for turn in range(entrants * LOOKS_EACH):
        number, entrant = divmod(turn, entrants)
        row = {"id": entrants * 1000 + turn, "entrant": names[entrant], **of_set}
        public, private = (draw.randint(500, 900) / 1000 for _ in range(2))
        file = draw.randbytes(32)
        spec = {"hash": f"sha256:{file.hex()}", "pipeline": "{}", "declared": {}}
        specs.append(row | spec | {"frozen_by": "admin", "frozen_at": now})
        looks.append(
            row
            | {"number": number + 1, "fingerprint": file, "spent_at": now, "is_shown": True}
            | {"scores": scores(public), "private_scores": scores(private), "score_notes": []}
            | {"signed_score": public, "private_signed_score": private}
        )
        submissions.append(
            {"spec_id": row["id"], "look_id": row["id"], "fingerprint": file, "entry": turn}
            | {"scored_by": "admin", "scored_at": now, "by_custodian": False, "notes": []}
        )
    database = open_vault(settings).database
    with database.write() as session:
        session.execute(sa.insert(Entrant), [{"name": name, **of_set} for name in names])
        for kind, rows in ((Spec, specs), (Look, looks), (Submission, submissions)):
            session.execute(sa.insert(kind), rows)
        session.execute(sa.text("ANALYZE"))
    database.close()
    return cup


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database", help="the URL of an empty database; SQLite by default")
    given, met = parser.parse_args().database, []
    with fresh_server(given) as server, server.admin() as vault:
        url = given or f"sqlite:///{server.data / 'vault.db'}"
        settings = Settings(data=server.data, database=url)
        large, small = cups = [competition(vault, settings, entrants) for entrants in SIZES]
        for stage in ("open", "revealed"):
            for cup, entrants in zip(cups, SIZES, strict=True):
                if stage == "revealed":
                    cup.close(), cup.reveal()
                board = cup.leaderboard()
                assert (len(board), board.looks_used) == (entrants, entrants * LOOKS_EACH)
            slow, quick, ratio = paired(large.leaderboard, small.leaderboard, runs=11)
            print(
                f"{stage}: {slow * 1e3:.0f} ms for 50,000 submissions, {quick * 1e3:.0f} for 5,000"
            )
            met.append(verdict(f"{stage}, time for ten times the board", ratio, "at most", 12))

        # Queries can be counted only in a server that runs in this process.
        with temporary_vault(database=url, data=server.data) as inside:
            many, few = (queries_for(inside.test_set(cup.name).leaderboard) for cup in cups)
        print(f"queries: {many} for 50,000 submissions, {few} for 5,000")
        met.append(verdict("queries for ten times the board", many / few, "at most", 1))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
