"""What scripts/demo shows, on the Breast Cancer Wisconsin (Diagnostic) data in scikit-learn."""

import itertools
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx
import pandas as pd
from rich.console import Console
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import holdout

PROGRAMS = Path(sys.executable).parent
ALREADY_SCORED = 4

console = Console(markup=False, highlight=False, soft_wrap=True)


def say(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def run(command: str, status: int = 0) -> None:
    console.print(f"$ holdout {command}", style="cyan")
    done = subprocess.run([PROGRAMS / "holdout", *shlex.split(command)], stderr=subprocess.STDOUT)
    if done.returncode != status:
        sys.exit(f"The demo expected exit status {status}, and got {done.returncode}.")


@contextmanager
def serving() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [PROGRAMS / "holdout-server", "run", "--data=.", f"--port={port}"]
    url, log = f"http://127.0.0.1:{port}", Path("server.log")
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            while not answers(url):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()


def answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def unused_name() -> str:
    """A second run must not replay the first one's score."""
    with holdout.Vault() as vault:
        taken = {it["name"] for it in vault.test_sets()}
    names = itertools.chain(["tumours"], (f"tumours-{n}" for n in itertools.count(2)))
    return next(name for name in names if name not in taken)


def tour(name: str) -> None:
    say("1. Seal 30% of scikit-learn's breast cancer data, and delete those labels here.")
    data = load_breast_cancer(as_frame=True)
    rows, malignant = data.data.rename_axis("id"), (1 - data.target).rename_axis("id")
    train, test = train_test_split(rows.index, test_size=0.3, stratify=malignant, random_state=0)
    malignant[test].to_csv("labels.csv", header=["malignant"])
    rows.loc[test].to_csv("inputs.csv")
    run(f"seal {name} labels.csv --inputs inputs.csv --metric roc_auc --metric accuracy")
    Path("labels.csv").unlink()
    Path("inputs.csv").unlink()

    say("2. Choose a model by cross-validation on the training rows, and freeze that choice.")
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        {"logisticregression__C": [0.01, 0.1, 1, 10]},
        scoring="roc_auc",
    ).fit(rows.loc[train], malignant[train])
    pipeline = {
        "model": "logistic regression",
        "params": {"C": search.best_params_["logisticregression__C"]},
        "preprocessing": "standardised on the training rows",
    }
    Path("pipeline.json").write_text(json.dumps(pipeline, indent=2) + "\n")
    run(f"freeze {name} pipeline.json --name logistic --dev-score roc_auc={search.best_score_:.3f}")

    say("3. Only now does the vault give out the test inputs. Predict, and spend one look.")
    run(f"download {name} inputs --spec logistic --out test.csv")
    inputs = pd.read_csv("test.csv", index_col="id")
    chances = pd.Series(search.predict_proba(inputs)[:, 1], inputs.index, name="probability")
    chances.to_csv("predictions.csv")
    run(f"submit {name} predictions.csv --spec logistic")

    say("4. The same predictions again are replayed, for free.")
    run(f"submit {name} predictions.csv --spec logistic")

    say("5. Tweaked predictions for the same spec are refused, and never scored.")
    (chances**0.8).to_csv("tweaked.csv")
    run(f"submit {name} tweaked.csv --spec logistic", status=ALREADY_SCORED)

    say("6. The log has all of it.")
    run(f"log {name}")


def typed(path: Path) -> str:
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) else path))


def farewell(folder: Path, name: str) -> None:
    programs, data = typed(PROGRAMS), typed(folder)
    say("The server has stopped, and the vault is kept. To go on with it:")
    console.print(f"  {programs}/holdout-server run --data {data}")
    say("Then, in another terminal:")
    console.print(
        f"  {programs}/holdout login http://127.0.0.1:8000 --token-file {data}/admin.token"
    )
    console.print(f"  {programs}/holdout show {name}")
    say(f"Or open http://127.0.0.1:8000/ and sign in with the token in {data}/admin.token.")


def main(folder: Path) -> None:
    # Neither a real vault nor the user's saved login is touched.
    for variable in [it for it in os.environ if it.startswith("HOLDOUT_")]:
        del os.environ[variable]
    os.environ["HOLDOUT_HOME"] = str(folder / "client")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with chdir(folder), serving() as url:
        os.environ.update(HOLDOUT_URL=url, HOLDOUT_TOKEN=Path("admin.token").read_text().strip())
        name = unused_name()
        tour(name)
    farewell(folder, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
