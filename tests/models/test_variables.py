"""What a function takes from outside itself counts in its hash. Its working state does not."""

import importlib
import sys

import pytest

from holdout import describe, spec_hash
from tests.models.test_describe import defined

# Each is a script with a setting, which stands for `@`, and with a function that changes a global.
SETTINGS = {
    "a counter beside it": "S = {'by': @, 'n': 0}\ndef it(x):\n S['n'] += 1\n return x * S['by']",
    "declared global": "BY = @\ndef it(x):\n global BY\n return x * BY",
    "a default": "S = {'by': @}\ndef it(x):\n S.setdefault('by', 1)\n return x * S['by']",
    "set afterwards": "S = {}\nS[1] = @\ndef it(x):\n S.setdefault(x, 1)\n return S[x]",
    "updated": "S = {}\nS.update({1: @})\ndef it(x):\n S.setdefault(x, 1)\n return S[x]",
    "a setter": (
        "BY = None\ndef choose(n):\n global BY\n BY = n\nchoose(@)\n"
        "def it(x):\n global BY\n if BY is None:\n  BY = 1\n return x * BY"
    ),
    "a loop": "BY = 0\nfor BY in [@]: pass\ndef it(x):\n global BY\n BY = abs(BY)\n return x * BY",
    "a set": "STOP = {@, 1}\ndef it(x):\n STOP.add(1)\n return x in STOP",
    "a closure": (
        "def make(by):\n def it(x):\n  nonlocal by\n  by = abs(by)\n  return x * by\n return it\n"
        "it = make(@)"
    ),
}
STATE = {
    "a cache": "C = {}\ndef it(x):\n if x not in C:\n  C[x] = x * 2\n return C[x]",
    "a cache that is cleared": "C = dict()\nC.clear()\ndef it(x):\n C[x] = 2\n return C.get(x)",
    "a shared cache": (
        "C = {}\ndef other(x):\n C[x] = 1\n return C[x]\ndef it(x):\n C[x] = 2\n return C[x]"
    ),
    "a local namesake": "C = {}\ndef other():\n C = 5\ndef it(x):\n C[x] = 2\n return C[x]",
    "a lazy load": "M = None\ndef it(x):\n global M\n if M is None:\n  M = [2]\n return x * M[0]",
    "declared global": "C = {}\ndef it(x):\n global C\n return C.setdefault(x, 2)",
    "a log": "LOG = ['start']\ndef it(x):\n LOG.append(x)\n return x",
    "a counter": "N = 1\ndef it(x):\n global N\n N = N + 1\n return x",
    "a progress count": "N = 0\ndef it(x):\n global N\n N += 1\n if N > 99:\n  print(N)\n return x",
    "a closure's cache": (
        "def make():\n c = {}\n def it(x):\n  c[x] = 2\n  return c[x]\n return it\nit = make()"
    ),
}


@pytest.mark.parametrize("script", SETTINGS.values(), ids=SETTINGS)
def test_a_setting_counts_though_the_function_changes_its_variable(script):
    two, three = (defined(script.replace("@", setting) + "\n") for setting in "23")
    before = spec_hash(two)
    two(1)
    assert before == spec_hash(two) != spec_hash(three)


@pytest.mark.parametrize("script", STATE.values(), ids=STATE)
def test_working_state_does_not_count(script):
    function = defined(script + "\n")
    before = spec_hash(function)
    function(1)
    assert spec_hash(function) == before


def test_a_notebooks_cache_may_be_made_in_another_cell():
    function = defined("def it(x):\n C[x] = 2\n return C[x]\n")
    function.__globals__.update(C={}, _ih=["", "C = {}", "a slip ("])
    before = spec_hash(function)
    function(1)
    assert spec_hash(function) == before


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes `word_lists.py` into a new folder on the path, and returns that folder."""

    def write(source):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        (folder / "word_lists.py").write_text(source)
        monkeypatch.syspath_prepend(folder)
        sys.modules.pop("word_lists", None)
        return folder

    yield write
    sys.modules.pop("word_lists", None)


@pytest.mark.parametrize(
    "body",
    [
        "from word_lists import clean\n return clean(x)",
        "import word_lists as words\n return words.clean(x)",
    ],
)
def test_an_import_inside_a_function_is_followed(write_module, body):
    hashes = set()
    for setting in "23":
        write_module(f"def clean(x):\n return x * {setting}\n")
        function = defined(f"def it(x):\n import json\n {body}\n")
        hashes.add(spec_hash(function))
        function(1)
        hashes.add(spec_hash(function))
    assert len(hashes) == 2


@pytest.mark.parametrize(("listed", "is_read"), [("word_lists.py", False), ("other.py", True)])
def test_a_package_that_pip_put_in_any_folder_is_only_named(write_module, listed, is_read):
    record = write_module("def clean(x):\n return x\n") / "words-1.0.dist-info" / "RECORD"
    record.parent.mkdir()
    record.write_text(f"{listed},sha256=abc,24\n")

    described = describe(importlib.import_module("word_lists").clean)

    assert ("$source" in described["model"]) == is_read


@pytest.mark.heavy
def test_a_global_network_counts_by_its_layers_and_not_by_its_training():
    torch = pytest.importorskip("torch")
    function = defined("def it(x):\n return NET(x)\n")
    hashes = []
    for width in (2, 2, 3):
        function.__globals__["NET"] = torch.nn.Sequential(torch.nn.Linear(2, width))
        hashes.append(spec_hash(function))
    assert hashes[0] == hashes[1] != hashes[2]
