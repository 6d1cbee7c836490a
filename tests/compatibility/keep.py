"""Makes a vault that uses every stored form, and keeps it for later versions to open.

    python -m tests.compatibility.keep tests/compatibility/format-N

Do that once for each new format, and never change a folder that is there.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import holdout
from tests.support.clients import http
from tests.support.data import LABELS, predictions
from tests.support.operating import operate, serving

# Labels, options and predictions.
TASKS = {
    "binary": ("id,y\na,1\nb,0\nc,1\nd,0", {"metrics": "roc_auc"}, "id,y\na,.9\nb,.4\nc,.3\nd,.1"),
    "multiclass": (
        "y\nfig\npear\nplum",
        {"metrics": "log_loss"},
        "fig,pear,plum\n" + ".5,.3,.2\n" * 3,
    ),
    "multilabel": ("id,y\na,x y\nb,\nc,y", {"task": "multilabel"}, "id,y\na,x\nb,\nc,y"),
    "regression": (
        "id,y,w\na,1.5,1\nb,2.5,2\nc,4,1",
        {"target": "y", "weight": "w"},
        "id,y\na,1\nb,2\nc,3",
    ),
    "ranking": ("q 0 a 1\nq 0 b 2\nr 0 a 1", {"task": "ranking"}, "q Q0 a 1 9 x\nr Q0 b 1 9 x"),
    "text": ("id,y\na,so long\nb,hello", {"task": "text"}, "id,y\na,so long\nb,hi"),
    "spans": ("id,y\na,B-PER O\nb,O B-LOC", {"task": "spans"}, "id,y\na,B-PER O\nb,O O"),
}


def send(api, name, pipeline, file):
    """Plain HTTP, since the client would record this machine's packages with the spec."""
    spec = api.post(f"/test-sets/{name}/specs", json={"pipeline": pipeline}).json()["hash"]
    api.put(f"/test-sets/{name}/submissions/{spec}", content=file).raise_for_status()
    return {"test_set": name, "pipeline": pipeline, "file": file}


def fill(vault, api):
    """Returns what was submitted by the admin."""
    sent = []
    for task, (labels, options, file) in TASKS.items():
        vault.seal(task, labels.encode(), **options)
        sent.append(send(api, task, {"task": task, "rate": 1e-3}, file))

    rows = "".join(
        f"{key},{row * 37 % 101},g{row // 2},{y}\n" for row, (key, y) in enumerate(LABELS.items())
    )
    parts = vault.split(
        "parts", f"id,x,g,y\n{rows}".encode(), target="y", group="g", folds=2, quiet=True
    )
    arms = {"arms": {"a": {"depth": 1}}, "seeds": [0, 1], "name": "depth"}
    api.post("/test-sets/parts/plans", json=arms).raise_for_status()
    for seed in (0, 1):
        file = json.dumps(dict.fromkeys(parts.template()["id"], seed))
        sent.append(send(api, "parts", {"depth": 1, "seed": seed}, file))

    cup = vault.seal("cup", LABELS, competition=True, private=0.5, looks_per_day=5)
    for wrong, user in enumerate(("ada", "bob"), start=10):
        with holdout.Vault(vault.url, vault.users.add(user)["token"]) as theirs:
            vault.teams.add(f"team-{user}", [user])
            cup.grant(f"team-{user}", "submitter")
            with http(theirs) as their_api:
                send(their_api, "cup", {"wrong": wrong}, json.dumps(predictions(wrong)))
    amended = cup.amend({"r000": 0}, name="cup-2", reason="One label was wrong.")
    for version in (amended, cup):
        version.close()
        version.reveal()
        version.retire()
    return sent


def told(vault, api):
    """Replies by path. A later version may add to them."""
    paths = ["/test-sets/parts/plans/depth", "/test-sets/cup-2/rescored", "/teams", "/key"]
    paths += [f"/test-sets/parts/{it}" for it in ("train", "dev", "folds", "inputs")]
    paths += ["/test-sets/cup-2/labels"]
    for name in (it["name"] for it in vault.test_sets()):
        paths += [f"/test-sets/{name}{it}" for it in ("", "/specs", "/leaderboard", "/template")]
    return {path: without_wording(content(api.get(path))) for path in paths}


def content(response):
    is_json = response.raise_for_status().headers["content-type"] == "application/json"
    return response.json() if is_json else response.text


def without_wording(reply):
    if isinstance(reply, dict):
        return {key: without_wording(it) for key, it in reply.items() if key != "message"}
    return list(map(without_wording, reply)) if isinstance(reply, list) else reply


def keep(folder, data):
    folder.mkdir()
    with serving(data) as vault, http(vault) as api:
        record = {"sent": fill(vault, api), "told": told(vault, api)}
        vault.test_set("binary").receipt({"task": "binary", "rate": 1e-3}).save(
            folder / "receipt.json"
        )
        vault.test_set("cup-2").export(folder / "export.json", labels=True)
        assert operate("backup", "--out", folder / "vault.backup", data=data).exit_code == 0
    lines = (f"{json.dumps(key)}: {json.dumps(it)}" for key, it in record.items())
    (folder / "record.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert not (data / "vault.db-wal").exists()
    (folder / "vault.db.gz").write_bytes(gzip.compress((data / "vault.db").read_bytes(), mtime=0))
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(data / name, folder / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLDOUT_HOME"] = scratch
        keep(Path(sys.argv[1]), Path(scratch) / "data")
