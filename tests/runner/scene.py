"""A set with hidden inputs, its submitter and its runner."""

from types import SimpleNamespace

from tests.support.runners import zipped

MARKER = "hidden7319"
# It needs no Python, and so starts at once.
PREDICT = "cut -d, -f1,2 /input/inputs.csv | sed '1s/.*/id,y/' >/output/p.csv"


def hidden_set(vault, name, new_user, folder):
    rows = [f"r{row},{row % 7},{MARKER}x{row},{row * 5 % 11}" for row in range(100)]
    data = "\n".join(["id,x,note,y", *rows]).encode()
    options = {"id": "id", "target": "y", "task": "regression", "metrics": ["mae"], "looks": 20}
    custodian = vault.split(name, data, hidden_inputs=True, quiet=True, **options)
    ada, box = new_user(vault, "ada"), new_user(vault, "box")
    custodian.grant(ada.name, "submitter")
    custodian.grant(box.name, "runner")

    def ask(client, method, path="", **content):
        return client._connection.request(method, f"/test-sets/{name}/jobs{path}", **content)

    def queue(command=PREDICT, files=None, fit=None, **request):
        (folder / "bundle.zip").write_bytes(zipped(files or {"README": ""}))
        digest = ada.uploads.add(folder / "bundle.zip")["hash"]
        bundle = {"digest": digest, "command": command, "fit": fit}
        return ask(ada, "POST", body={"bundle": bundle, **request})["id"]

    return SimpleNamespace(
        ada=ada,
        box=box,
        queue=queue,
        job=lambda job, **query: ask(vault, "GET", f"/{job}", query=query),
        cancel=lambda job: ask(ada, "POST", f"/{job}/cancel"),
        logs=lambda job, client=vault: {
            step["step"]: step["log"] for step in ask(client, "GET", f"/{job}/logs")["steps"]
        },
    )
