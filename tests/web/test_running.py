"""Sending a bundle from the pages, and following its job."""

import hashlib
import random
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from holdout._client.bundles import pack
from holdout.protocol.content_hash import CHUNK_BYTES
from tests.support.media import write_folder
from tests.support.runners import run_jobs, zipped
from tests.support.stand_ins import Bench, predictions
from tests.web.browsers import DESK, PHONE
from tests.web.steps import download, file, follow, press, says
from tests.web.test_appearance import ODD, faults_of

PREDICT = """\
import csv, os
rows = csv.DictReader(open(os.environ["HOLDOUT_INPUT"] + "/inputs.csv"))
with open(os.environ["HOLDOUT_OUTPUT"] + "/p.csv", "w") as out:
    print("id,prediction", *(f"{row['id']},{row['x']}" for row in rows), sep="\\n", file=out)
print("all predicted")
"""

# Playwright's own routing copies each body through Python, which takes a minute.
CUT_THE_SECOND_PIECE = """
const real = fetch;
window.offsets = [];
window.fetch = (url, options) => {
  const isCut = url.endsWith("/content") && offsets.push(Number(options.body.get("offset"))) === 2;
  return isCut ? Promise.reject(new TypeError()) : real(url, options);
};
"""


@pytest.fixture
def bench(sqlite_vault, name):
    with Bench(sqlite_vault, name, hidden_inputs=True, looks=9) as bench:
        yield bench


def client_of(bench, user):
    token = user.http.headers["Authorization"].removeprefix("Bearer ")
    return SimpleNamespace(url=bench.admin.url, token=token)


def choose(page, content, command="python predict.py"):
    page.get_by_label("Or a zip file").set_input_files(file("model.zip", content))
    says(page, "The bundle is uploaded")
    page.get_by_role("textbox", name="Command It starts").fill(command)


def test_a_bundle_is_reviewed_run_and_followed_to_its_score(bench, open_as):
    page = open_as(client_of(bench, bench.sam))
    page.goto(f"/sets/{bench.name}/submit")
    choose(page, zipped({"predict.py": PREDICT}))
    press(page, "Review")
    page.get_by_label("Spend a look").check()
    assert bench.sam.looks() == (0, 0, 9)
    press(page, "Run")
    status = page.locator("[data-live=status]")
    expect(status).to_contain_text("Queued")

    held = bench.box.lease().reach("rehearsal")
    held.report("rehearsal", predictions(held.rows("rehearsal")), log=f"\x1b[31m{ODD}")
    expect(status).to_contain_text("Predicting the test rows")
    expect(page.locator(".printed").last).to_have_text(ODD)
    held.report("test", predictions(held.rows("test")), log="a test row")
    says(page, "Run: a runner ran the bundle")
    says(page, "only custodians see its log")
    assert "a test row" not in page.content()
    assert page.locator("i.odd").count() == 0
    assert bench.sam.looks() == (1, 0, 8)


def test_only_the_job_that_was_reviewed_is_queued(bench, visit_as):
    visitor, path = visit_as(client_of(bench, bench.sam)), f"/sets/{bench.name}/jobs"
    fields = {"digest": bench.sam.upload(), "command": "predict", "confirm": "look"}
    stamp = visitor.review(path, **fields)
    assert visitor.send_form(path, **fields).status_code == 409
    assert visitor.send_form(path, **fields, **stamp, fit="fit").status_code == 409
    assert visitor.send_form(path, **fields, on="dev").is_redirect
    assert bench.sam.looks() == (0, 0, 9)
    assert visitor.send_form(path, **fields, **stamp).is_redirect
    assert bench.sam.looks() == (0, 1, 8)


@pytest.mark.heavy
def test_a_large_bundle_goes_in_pieces_and_a_real_runner_scores_it(bench, open_as):
    content = zipped(
        {"predict.py": PREDICT, "weights": random.Random(0).randbytes(4 * CHUNK_BYTES)}
    )
    page = open_as(client_of(bench, bench.sam))
    page.add_init_script(CUT_THE_SECOND_PIECE)
    page.goto(f"/sets/{bench.name}/run")
    page.get_by_label("Or a zip file").set_input_files(file("first.zip", content))
    says(page, "Choose it again")
    choose(page, content)
    assert page.evaluate("offsets") == [0, 4 * CHUNK_BYTES, 4 * CHUNK_BYTES]
    press(page, "Run it on the dev rows")
    says(page, "The job is queued")
    stored = download(page, "Download the bundle").read_bytes()
    assert hashlib.sha256(stored).digest() == hashlib.sha256(content).digest()

    assert run_jobs(client_of(bench, bench.box)) == 1
    says(page, "all predicted")
    says(page, "It cost no look")
    assert bench.sam.looks() == (0, 0, 9)


def test_a_folder_is_the_same_bundle_from_the_page_as_from_the_client(bench, open_as, tmp_path):
    sam = client_of(bench, bench.sam)
    kept = [
        "predict.py",
        "a/b.txt",
        "a.b",
        "a b/ü",
        "\uff21",
        "\U0001f600",
        "x/.libs/a.so",
        "token/v",
    ]
    unwanted = [
        ".git/HEAD",
        "env/pyvenv.cfg",
        "env/a",
        "a/__pycache__/b",
        "a/HF_token.txt",
        "o.log",
    ]
    files = {name: name for name in kept + unwanted} | {"empty": "", "mine": f"{sam.token}\n"}
    folder = write_folder(tmp_path / "model", files | {"big": random.Random(0).randbytes(3 << 20)})
    left_out = pack(folder, tmp_path / "model.zip", token=sam.token)
    page = open_as(sam)
    page.goto(f"/sets/{bench.name}/run")

    page.get_by_label("Drop the model's folder").set_input_files(folder)

    says(page, f"Left out of it: {', '.join(left_out)}")
    sent = bench.sam.send("GET", f"/uploads/{page.locator('[name=digest]').input_value()}/content")
    assert sent.content == (tmp_path / "model.zip").read_bytes()
    other = write_folder(tmp_path / "other", {"predict.py": f"Vault(url, {sam.token!r})"})
    page.get_by_label("Drop the model's folder").set_input_files(other)
    says(page, "predict.py holds a token")
    assert page.locator("[name=digest]").input_value() == ""


@pytest.mark.heavy
def test_mistakes_are_told_and_a_job_can_be_cancelled(bench, open_as):
    page = open_as(client_of(bench, bench.sam))
    page.goto(f"/sets/{bench.name}/run")
    press(page, "Review")
    says(page, "Choose the bundle, and wait")
    page.get_by_label("Or a zip file").set_input_files(file("predict.py", PREDICT.encode()))
    says(page, "predict.py is not a zip file")
    choose(page, zipped({"predict.py": PREDICT}), "")
    press(page, "Review")
    says(page, "Give the command")

    job = bench.sam.queue()
    follow(page, "Jobs")
    follow(page, job["id"])
    press(page, "Cancel the job")
    says(page, "Cancelled. It cost no look.")
    assert bench.sam.looks() == (0, 0, 9)


@pytest.mark.heavy
def test_a_custodian_seals_with_hidden_inputs_and_grants_a_runner(bench, open_as):
    page, name = open_as(client_of(bench, bench.cora)), f"{bench.name}-2"
    draw = random.Random(0).random
    labels, inputs = ("\n".join([f"id,{c}", *(f"r{n},{draw()}" for n in range(60))]) for c in "yw")
    page.goto("/seal")
    page.get_by_role("textbox", name="Name").fill(name)
    page.get_by_label("Hide the test inputs").check()
    page.get_by_label("Drop the inputs").set_input_files(file("x.csv", inputs.encode()))
    page.get_by_label("Drop the labels").set_input_files(file("y.csv", labels.encode()))
    follow(page, "Example inputs")
    page.get_by_label("Drop example inputs").set_input_files(file("e.csv", b"id,w\ne1,2.5\ne2,3.5"))
    says(page, "hidden: only jobs are scored")
    page.locator("[name=confirm]").check()
    page.locator("[data-reviewed] button.primary").click()
    says(page, "The labels are sealed")
    assert download(page, "Examples as CSV").read_text().split() == ["id,w", "e1,2.5", "e2,3.5"]

    follow(page, "Manage")
    page.locator("[name=who]").fill(bench.box.name)
    page.get_by_role("combobox", name="Role").select_option("runner")
    page.locator("form:has([name=who]) button").click()
    expect(page.get_by_role("cell", name="Runner")).to_be_visible()


@pytest.mark.heavy
@pytest.mark.parametrize("colours", ["light", "dark"])
@pytest.mark.parametrize("screen", [PHONE, DESK], ids=["phone", "desk"])
def test_the_pages_of_jobs_are_accessible_and_fit(bench, open_as, screen, colours):
    jobs = [bench.run(bench.sam, 1, name=ODD, fit=ODD), bench.run(bench.sam, 2, on="dev")]
    jobs += [bench.sam.queue(3), bench.sam.queue(4), bench.sam.queue(5)]
    bench.box.lease().crash("rehearsal", log=ODD * 20, failure={"cause": "odd", "message": ODD})
    bench.box.lease().reach("test")
    page, faults = open_as(client_of(bench, bench.sam), color_scheme=colours), []
    page.set_viewport_size(screen)
    tabs = ["", "/jobs", "/specs", *(f"/jobs/{job['id']}" for job in jobs), "/submit"]
    for tab in tabs:
        assert page.goto(f"/sets/{bench.name}{tab}").ok
        faults += faults_of(page, with_axe=True)
    choose(page, zipped({"predict.py": PREDICT}), ODD)
    press(page, "Review")
    says(page, "Spend a look on this bundle")
    assert faults + faults_of(page, with_axe=True) == []
