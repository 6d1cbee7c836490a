"""Made-up sets with the faults that version 0.1.0 let through, and some that have none.

`sealed-by-0.1.0` holds the vault that this file made, when it was copied into that release's tree
and run there:

    python -m tests.compatibility.faulty FOLDER
"""

import gzip
import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import holdout
from tests.support.clients import http
from tests.support.operating import serving

ROWS = 200
_draws = random.Random(0)
NOISE = [[round(_draws.random(), 4) for _ in range(ROWS)] for _ in range(4)]
IDS = [f"r{row:03}" for row in range(ROWS)]
HITS = [int(draw < 0.3) for draw in NOISE[0]]
# A good model's probability of a hit.
CHANCES = [round(0.35 * hit + 0.6 * draw, 4) for hit, draw in zip(HITS, NOISE[1], strict=True)]
ONE_OR_TWO = [hit + 1 for hit in HITS]
ANIMALS = [("cat", "dog")[hit] for hit in HITS]
PATIENTS = [f"P{row // 4:02}" for row in range(ROWS)]
GRADES = [("low", "medium", "high")[int(3 * draw)] for draw in NOISE[0]]
GUESSED_GRADES = [grade if row % 4 else "medium" for row, grade in enumerate(GRADES)]
SPELLINGS = ["Cat" if row % 10 == 0 and not hit else ANIMALS[row] for row, hit in enumerate(HITS)]
WITH_GAPS = ["NA" if row % 20 == 0 else animal for row, animal in enumerate(ANIMALS)]
PATHS = [f"{animal}/{row:03}.jpg" for row, animal in enumerate(ANIMALS)]
CHINESE = ["今天天气很好我们去公园散步", "他昨天买了三本很有意思的书", "这个问题没有简单的答案"]
TRANSLATED = ["今天天气很好我们去学校散步", "他昨天买了两本很有意思的书", "这个问题没有容易的答案"]
TAGS = ["B-PER M-PER E-PER O", "O B-LOC M-LOC E-LOC"]
GUESSED_TAGS = ["B-PER M-PER E-PER O", "O O B-LOC E-LOC"]
AMOUNTS = [round(100 * draw, 2) for draw in NOISE[0]]


def table(**columns):
    rows = zip(*columns.values(), strict=False)
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows]).encode()


def by_id(values, ids=IDS):
    return table(id=ids, y=values)


def _faulty_seals():
    """By name: labels, options, and the predictions of each spec."""
    plain, spelled = table(id=IDS, x=NOISE[2]), ["p00", *PATIENTS[1:]]
    judged = [f"q{query} 0 d{document} 1" for query in range(3) for document in range(4)]
    ranked = [
        f"q{query} Q0 d{rank} {rank + 1} {9 - rank} x" for query in range(3) for rank in (0, 1)
    ]
    halves = [row // 100 for row in range(ROWS)]
    yield (
        "positive",
        by_id(ONE_OR_TWO),
        {"metrics": ["roc_auc", "accuracy", "brier"]},
        {
            "for-2": by_id(CHANCES),
            "for-1": by_id([round(1 - chance, 4) for chance in CHANCES]),
            "always-1": by_id([1] * ROWS),
        },
    )
    yield (
        "renamed",
        by_id(HITS),
        {"inputs": table(id=IDS, x=NOISE[2], outcome=ANIMALS)},
        {"copy": by_id(HITS)},
    )
    yield (
        "paths",
        by_id(ANIMALS, PATHS),
        {"inputs": table(id=PATHS, x=NOISE[2])},
        {"copy": by_id(ANIMALS, PATHS)},
    )
    yield "sorted", table(y=sorted(ANIMALS)), {"inputs": table(x=NOISE[2])}, {}
    yield (
        "patients",
        by_id(HITS),
        {"inputs": table(id=IDS, patient_id=PATIENTS)},
        {"some": by_id([int(chance > 0.5) for chance in CHANCES])},
    )
    yield "group-case", table(id=IDS, y=HITS, who=spelled), {"target": "y", "group": "who"}, {}
    yield (
        "spellings",
        by_id(SPELLINGS),
        {"metrics": ["accuracy", "log_loss"]},
        {
            "chances": table(
                id=IDS,
                Cat=[round((1 - chance) / 2, 5) for chance in CHANCES],
                cat=[round((1 - chance) / 2, 5) for chance in CHANCES],
                dog=CHANCES,
            )
        },
    )
    yield (
        "gaps",
        by_id(WITH_GAPS),
        {"metrics": "accuracy", "inputs": plain},
        {
            "right": by_id(ANIMALS),
            "na": by_id(["NA"] * ROWS),
        },
    )
    lists = [("a", "b", "a b", "c", "b c")[int(5 * draw)] for draw in NOISE[0]]
    yield (
        "lists",
        by_id(lists),
        {"metrics": "f1_macro"},
        {"first": by_id([one[0] for one in lists])},
    )
    yield "grades", by_id(GRADES), {"metrics": "kappa_quadratic"}, {"some": by_id(GUESSED_GRADES)}
    scale = [{"low": 1, "medium": 2, "high": 5}[grade] for grade in GRADES]
    yield "scale", by_id(scale), {"metrics": "kappa_quadratic"}, {}
    yield "chinese", by_id(CHINESE), {"metrics": "bleu"}, {"some": by_id(TRANSLATED)}
    yield (
        "answers",
        by_id(["The Nile", "Paris"]),
        {"task": "text"},
        {"some": by_id(["nile", "Rome"])},
    )
    yield "tags", by_id(TAGS), {"task": "spans"}, {"some": by_id(GUESSED_TAGS)}
    yield (
        "ranking",
        "\n".join(judged).encode(),
        {"metrics": ["map@2", "mrr"]},
        {"some": "\n".join(ranked).encode()},
    )
    yield "constant", by_id(AMOUNTS), {"metrics": "pearson"}, {"mean": by_id([50] * ROWS)}
    yield (
        "quantiles",
        by_id(AMOUNTS),
        {"metrics": ["pinball@0.1", "pinball@0.9"]},
        {"mean": by_id([50] * ROWS)},
    )
    yield (
        "slices",
        table(id=IDS, y=HITS, a=halves, b=[1, *halves[1:]]),
        {
            "target": "y",
            "slices": ["a", "b"],
        },
        {"some": by_id(HITS)},
    )


def _clean_seals():
    inputs = table(id=IDS, x=NOISE[2], note=["fine"] * ROWS)
    guesses = [int(chance > 0.5) for chance in CHANCES]
    yield "clean", by_id(HITS), {"inputs": inputs}, {"some": by_id(guesses)}
    yield "clean-chosen", by_id(ONE_OR_TWO), {"metrics": "roc_auc", "positive": 1}, {}
    yield "clean-listed", by_id(SPELLINGS), {"classes": ["Cat", "cat", "dog"]}, {}
    yield "clean-english", by_id(["so long", "good day"]), {"metrics": ["bleu", "rouge_l"]}, {}
    yield "clean-tags", by_id(["B-PER I-PER O", "O O B-LOC"]), {"task": "spans"}, {}
    yield "clean-amounts", by_id(AMOUNTS), {"metrics": "pearson"}, {}


def _splits():
    runs = [row // 20 % 2 for row in range(ROWS)]
    unstratified = {"stratify": False}
    yield "seed", table(id=IDS, x=NOISE[2], y=HITS), {}
    yield "split-patients", table(id=IDS, patient_id=PATIENTS, x=NOISE[2], y=HITS), unstratified
    yield "split-runs", table(Id=range(ROWS), x=NOISE[2], y=runs), unstratified | {"folds": 2}
    yield "split-gaps", table(id=IDS, x=NOISE[2], y=WITH_GAPS), unstratified | {"folds": 2}
    grouped = unstratified | {"group": "patient_id"}
    yield "clean-split", table(id=IDS, patient_id=PATIENTS, x=NOISE[2], y=HITS), grouped


def _fill(vault, submitter):
    for name, labels, options, sent in (*_faulty_seals(), *_clean_seals()):
        test_set = vault.seal(name, labels, **options)
        test_set.grant("ada", "submitter")
        test_set.grant("rev", "reviewer")
        # Plain HTTP, since the client would record this machine's packages with the spec.
        with http(submitter if name in ("renamed", "positive") else vault) as api:
            for spec, file in sent.items():
                frozen = {"pipeline": {"model": spec}, "name": spec}
                api.post(f"/test-sets/{name}/specs", json=frozen).raise_for_status()
                api.put(f"/test-sets/{name}/submissions/{spec}", content=file).raise_for_status()
    submitter.test_set("renamed").inputs().to_records()
    for name, data, options in _splits():
        vault.split(name, data, target="y", test=0.3, quiet=True, **options).grant(
            "ada", "submitter"
        )


def keep(folder, data):
    folder.mkdir()
    with serving(data) as vault:
        tokens = {user: vault.users.add(user)["token"] for user in ("ada", "rev")}
        with holdout.Vault(vault.url, tokens["ada"]) as submitter:
            _fill(vault, submitter)
    assert not (data / "vault.db-wal").exists()
    (folder / "vault.db.gz").write_bytes(gzip.compress((data / "vault.db").read_bytes(), mtime=0))
    (folder / "tokens.json").write_text(json.dumps(tokens) + "\n")
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(data / name, folder / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLDOUT_HOME"] = scratch
        keep(Path(sys.argv[1]), Path(scratch) / "data")
