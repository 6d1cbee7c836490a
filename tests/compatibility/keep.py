"""Makes a vault that uses every stored form, and keeps it for later versions to open.

    python -m tests.compatibility.keep tests/compatibility/format-N

Do that once for each new format, and never change a folder that is there.
"""

import gzip
import hashlib
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import holdout
from tests.support.clients import http
from tests.support.data import LABELS, predictions
from tests.support.media import pets, zipped
from tests.support.operating import operate, serving
from tests.support.receivers import sink
from tests.support.stand_ins import Bench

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
    "detection": (
        "image_id,class,xmin,ymin,xmax,ymax\na,car,0,0,20,20\nb,bus,5,5,30,40\nc,,,,,",
        {"task": "detection"},
        "image_id,class,score,xmin,ymin,xmax,ymax\na,car,.9,0,0,20,18\nb,bus,.8,9,5,30,40",
    ),
    "segmentation": (
        "ImageId,EncodedPixels\na,1 3 5 3\nb,6 2\nc,",
        {"task": "segmentation", "height": 4, "width": 4, "run_order": "by-column"},
        "ImageId,EncodedPixels\na,1 3\nb,6 3\nc,",
    ),
    "survival": (
        "id,days,died\na,5,1\nb,9,0\nc,2,1\nd,7,1",
        {"duration": "days", "event": "died"},
        "id,risk\na,3\nb,2\nc,4\nd,1",
    ),
    "forecasting": (
        "unique_id,ds,y\na,4,7\na,5,9\nb,4,2\nb,5,1",
        {"season": 1, "history": b"unique_id,ds,y\na,1,3\na,2,4\na,3,6\nb,1,5\nb,2,4\nb,3,3"},
        "unique_id,ds,y\na,4,7.5\na,5,8\nb,4,2.5\nb,5,2",
    ),
}


def send(api, name, pipeline, file):
    """Plain HTTP, since the client would record this machine's packages with the spec."""
    spec = api.post(f"/test-sets/{name}/specs", json={"pipeline": pipeline}).json()["hash"]
    api.put(f"/test-sets/{name}/submissions/{spec}", content=file).raise_for_status()
    return {"test_set": name, "pipeline": pipeline, "file": file}


def all_cats(test_set):
    return dict.fromkeys(test_set.template()["id"], "cat")


def run_jobs(vault):
    """One that is scored, one that fails, and one that is still queued."""
    with Bench(vault, "hidden", hidden_inputs=True) as bench:
        bench.cora.post("grants", who="admin", role="custodian")
        bench.run(bench.sam, 1, fit="fit")
        bench.fail(bench.sam, 2)
        bench.tia.queue(3)


def gate(vault, api):
    gated = vault.seal("gated", {f"g{key}": y for key, y in LABELS.items()}, tags=["kept"])
    gated.notify(sink(), on=["reveal"])

    def score(wrong):
        file = json.dumps({f"g{key}": y for key, y in predictions(wrong).items()})
        return send(api, "gated", {"wrong": wrong}, file)

    sent = [score(30)]
    gated.promote({"wrong": 30})
    gated.set_gate(margin=0.05)
    sent.append(score(5))
    assert gated.gate({"wrong": 5}).passed
    gated.archive()
    return sent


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
        "parts", f"id,x,g,y\n{rows}".encode(), target="y", group="g", folds=2, keep="x", quiet=True
    )
    arms = {"arms": {"a": {"depth": 1}}, "seeds": [0, 1], "name": "depth"}
    api.post("/test-sets/parts/plans", json=arms).raise_for_status()
    for seed in (0, 1):
        file = json.dumps(dict.fromkeys(parts.template()["id"], seed))
        sent.append(send(api, "parts", {"depth": 1, "seed": seed}, file))

    vault.split("images", zipped(pets(5)), test=0.4, dev=0.2, quiet=True)
    sent.append(send(api, "images", {"all": "cat"}, json.dumps(all_cats(vault.test_set("images")))))
    run_jobs(vault)
    sent += gate(vault, api)

    erased = vault.seal("erased", {f"gone-{row}": label for row, label in LABELS.items()})
    send(api, "erased", {"all": 1}, json.dumps(dict.fromkeys(erased.template()["id"], 1)))
    erased.erase(reason="Consent was withdrawn.", confirm="erased")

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
    paths += [f"/test-sets/images/{it}?format=zip" for it in ("train", "inputs")]
    paths += ["/test-sets/forecasting/train", "/test-sets/erased/erasure", "/test-sets/gated/gate"]
    paths += [f"/test-sets/hidden/{it}" for it in ("jobs", "examples")]
    for job in api.get("/test-sets/hidden/jobs").json()["items"]:
        kept = ["logs"] if job["state"] == "failed" else ["logs", "bundle"]
        paths += [f"/test-sets/hidden/jobs/{job['id']}/{it}" for it in kept]
    for name in ("gated", *(it["name"] for it in vault.test_sets())):
        paths += [f"/test-sets/{name}{it}" for it in ("", "/specs", "/leaderboard", "/template")]
    return {path: without_wording(content(api.get(path))) for path in paths}


def content(response):
    kind = response.raise_for_status().headers["content-type"]
    if zipfile.is_zipfile(file := io.BytesIO(response.content)):
        with zipfile.ZipFile(file) as folder:
            return {it: hashlib.sha256(folder.read(it)).hexdigest() for it in folder.namelist()}
    return response.json() if kind == "application/json" else response.text


def without_wording(reply):
    if isinstance(reply, dict):
        return {key: without_wording(it) for key, it in reply.items() if key != "message"}
    return list(map(without_wording, reply)) if isinstance(reply, list) else reply


def keep(folder, data):
    folder.mkdir()
    with serving(data, notice_hosts="127.0.0.1") as vault, http(vault) as api:
        record = {"sent": fill(vault, api), "told": told(vault, api)}
        vault.test_set("binary").receipt({"task": "binary", "rate": 1e-3}).save(
            folder / "receipt.json"
        )
        vault.test_set("cup-2").export(folder / "export.json", labels=True)
        vault.test_set("gated").gate({"wrong": 5}).receipt.save(folder / "verdict.json")
        for name in ("hidden", "gated", "erased"):
            exported = api.get(f"/test-sets/{name}/export").raise_for_status()
            (folder / f"export-{name}.json").write_bytes(exported.content)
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
