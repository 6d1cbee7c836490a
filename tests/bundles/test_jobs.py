"""A submitter's jobs, from the command and from Python, with a real vault and a real runner."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import holdout
from holdout._client.http import Connection
from holdout.cli import main
from tests.support.processes import forked_server
from tests.support.runners import run_jobs, running_runner

# Everyone over a seed's age, or else over 0, is gone.
PREDICT = """
seed=$(sed -n 's/.*"seed":\\([0-9]*\\).*/\\1/p' $HOLDOUT_INPUT/pipeline.json)
awk -F, -v cut="${seed:-0}" 'NR == 1 {print "id,left"; next}
    {print $1 "," ($2 > cut ? "gone" : "stays")}' \\
    $HOLDOUT_INPUT/inputs.csv > $HOLDOUT_OUTPUT/left.csv
"""
COMMAND = "sh predict.sh"


def hidden_set(vault, name):
    labels = {f"c{n}": "gone" if n % 4 else "stays" for n in range(40)}
    inputs = {"id": list(labels), "age": [n % 4 if n % 5 else 0 for n in range(40)]}
    return vault.seal(
        name,
        {"id": list(labels), "left": list(labels.values())},
        inputs=inputs,
        example_inputs={"id": ["e1", "e2"], "age": [0, 3]},
        id="id",
        metrics=["accuracy"],
        keep=["age"],
        digits="full",
        hidden_inputs=True,
    )


ACCURACY = 1 - 6 / 40  # Of the eight rows whose age is blanked, six are gone.


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "predict.sh").write_text(PREDICT)
    return tmp_path / "model"


@pytest.fixture
def box(sqlite_vault, new_user):
    return new_user(sqlite_vault, "box")


@pytest.fixture
def ada(sqlite_vault, new_user, box, name, monkeypatch):
    """A submitter's view of a set with hidden inputs. The command is logged in as her."""
    user, sealed = new_user(sqlite_vault, "ada"), hidden_set(new_user(sqlite_vault), name)
    sealed.grant(user.name, "submitter")
    sealed.grant(box.name, "runner")
    monkeypatch.setenv("HOLDOUT_URL", user.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", user.token)
    return user.test_set(name)


@pytest.fixture
def cli(capsys):
    def run(*words, status=0):
        found, printed = main(list(map(str, words))), capsys.readouterr()
        assert found == status, printed
        return json.loads(printed.out) if "--json" in words else printed.out + printed.err

    return run


def test_a_folder_is_run_once_and_one_can_leave_and_come_back(ada, box, folder, capsys):
    job = ada.run(folder, command=COMMAND, wait=False)
    with pytest.raises(TimeoutError, match=job.id):
        job.wait(0.01)
    assert "queued" in capsys.readouterr().err
    assert ada.run(folder, command=COMMAND, wait=False).id == job.id

    assert run_jobs(box) == 1
    result = ada.job(job.id).wait()

    assert result.scores["accuracy"].value == pytest.approx(ACCURACY)
    assert (result.ran.runner, result.ran.fitted, result.replayed) == (box.name, False, False)
    assert result.receipt
    again = ada.run(folder, command=COMMAND)
    assert (again.replayed, again.look, ada.looks_left) == (True, 1, 19)


def test_a_failure_comes_with_the_log_that_one_may_see(ada, box, folder, cli):
    peek = f"cat $HOLDOUT_INPUT/inputs.csv; grep -q e1 $HOLDOUT_INPUT/inputs.csv && {COMMAND}"
    early = ada.run(folder, command="echo no weights; exit 3", wait=False)
    late = ada.run(folder, command=peek, wait=False)
    run_jobs(box)

    with pytest.raises(holdout.JobFailed, match="no weights") as failed:
        early.wait()
    assert (failed.value.cause, failed.value.job) == ("crashed", early.id)
    with pytest.raises(holdout.JobFailed) as failed:
        late.wait()
    assert (failed.value.cause, failed.value.log) == ("withheld", "")
    assert "no weights" in cli("jobs", ada.name, early.id, "--wait", status=9)
    assert "e1,0" in cli("jobs", ada.name, late.id)
    assert "c39" not in cli("jobs", ada.name, late.id)
    assert ada.looks_left == 20


def test_the_command_leaves_on_ctrl_c_and_cancels(ada, folder, cli, monkeypatch):
    get = Connection.get

    def interrupted(connection, path, **query):
        if query.get("wait"):
            raise KeyboardInterrupt
        return get(connection, path, **query)

    monkeypatch.setattr(Connection, "get", interrupted)
    told = cli("run", ada.name, folder, "--command", COMMAND, status=130)

    (job,) = ada.jobs()
    assert f"holdout jobs {ada.name} {job.id} --wait" in told
    assert job.id in cli("jobs", ada.name)
    assert cli("jobs", ada.name, job.id, "--cancel", "--json")["state"] == "cancelled"
    assert cli("jobs", ada.name, job.id, "--wait", "--json", status=9)["cause"] == "cancelled"
    assert ada.looks_left == 20


@pytest.mark.heavy
def test_the_command_shows_a_dev_score_or_why_the_output_was_refused(
    sqlite_vault, split, box, folder, cli, monkeypatch
):
    test_set = split(metrics=["roc_auc"])
    test_set.grant(box.name, "runner")
    monkeypatch.setenv("HOLDOUT_URL", sqlite_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    scores = "cut -d, -f1,3 $HOLDOUT_INPUT/inputs.csv > $HOLDOUT_OUTPUT/p.csv"
    run = ("run", test_set.name, folder, "--on", "dev", "--command")

    with running_runner(box):
        assert "roc_auc" in cli(*run, scores)
        assert "'id'" in cli(*run, scores.replace("1,3", "3"), status=9)
    assert test_set.specs() == []


@pytest.mark.heavy
def test_a_plan_is_run_as_jobs(ada, box, folder, cli):
    arm = {"bundle": {"path": "model", "command": COMMAND}}
    plan = {"name": "cuts", "seeds": [0, 9], "arms": {"rule": arm}}
    folder.with_name("plan.json").write_text(json.dumps(plan))
    assert "--plan cuts" in cli("plan", ada.name, folder.with_name("plan.json"))

    with running_runner(box):
        done = cli("run", ada.name, "--plan", "cuts", "--json")

    scores = [run["scores"]["accuracy"]["value"] for run in done["runs"]]
    assert scores == pytest.approx([ACCURACY, 0.25])
    assert ada.run_plan("cuts").state == "complete"


@pytest.mark.heavy
def test_waiting_outlasts_a_restart_and_tells_of_a_missing_runner(tmp_path, folder, monkeypatch):
    told, is_lost = [], threading.Event()

    class Terminal:
        isatty = bool
        flush = list

        def write(self, text):
            told.append(text)
            if "does not answer" in text:
                is_lost.set()

    with forked_server(tmp_path) as server, ThreadPoolExecutor() as pool:
        vault = holdout.Vault(server.url, server.token, retries=0)
        sealed = hidden_set(vault, "ages")
        job = sealed.run(folder, command=COMMAND, wait=False)
        monkeypatch.setattr("sys.stderr", Terminal())
        waiting = pool.submit(job.wait, 120)
        server.kill()
        assert is_lost.wait(60)
        server.start()
        token = vault.users.add("box")["token"]
        sealed.grant("box", "runner")
        run_jobs(holdout.Vault(server.url, token))

        assert waiting.result().scores["accuracy"].value == pytest.approx(ACCURACY)
    assert "has no runner" in told[0]
