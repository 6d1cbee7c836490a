"""Whatever a parser is given, it reads it or refuses it: no crash, hang or runaway memory."""

import os
import random
import re
import subprocess
import sys

import pytest

from tests.fuzz.targets import TARGETS

SECONDS = os.environ.get("HOLDOUT_FUZZ_SECONDS", "30")


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_small_changes_of_them(name):
    (target, make_seeds), draw = TARGETS[name], random.Random(0)
    seeds = make_seeds()
    for seed in draw.choices(seeds, k=20):
        at = draw.randrange(len(seed))
        target(seed)
        target(seed[:at] + draw.randbytes(draw.randrange(3)) + seed[at + draw.randrange(3) :])


@pytest.mark.heavy
@pytest.mark.parametrize("name", TARGETS)
def test_atheris_finds_nothing(name, tmp_path, pytestconfig):
    pytest.importorskip("atheris")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(TARGETS[name][1]()):
        (corpus / str(number)).write_bytes(seed)
    options = f"-max_total_time={SECONDS} -timeout=20 -rss_limit_mb=2048 -seed=1"
    command = [sys.executable, "-m", "tests.fuzz", name, corpus, f"-artifact_prefix={tmp_path}/"]

    # A direct child would start with this process's peak memory as its own.
    apart = ["sh", "-c", '"$@"; exit', "sh"]

    done = subprocess.run(
        [*apart, *command, *options.split()], cwd=pytestconfig.rootpath, capture_output=True
    )

    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, output[-6000:]
    print(name, re.search(r"Done \d+ runs.*", output)[0])
