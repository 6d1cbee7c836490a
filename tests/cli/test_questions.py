"""The vault's questions at sealing, to a script and to a person at a terminal."""

from pathlib import Path

import pytest

from tests.splitting.tables import visits


@pytest.fixture
def split(cli, name):
    table = visits().assign(code=lambda rows: rows.y + 7)
    table.to_csv("visits.csv", index=False)
    return ["split", name, "visits.csv", "--target", "y"]


def test_a_script_gets_every_question_with_its_flags_and_status_3(cli, name, split):
    told = " ".join(cli(*split, status=3).err.split())

    for flag in ("--group patient_id", "--time …", "--no-group", "--drop code", "--keep code"):
        assert flag in told
    assert not Path(name, "train.csv").exists()
    cli(*split, "--no-group", "--group", "patient_id", status=2)
    info = cli.json(*split, "--no-group", "--drop", "code", "--no-text")
    assert info["decisions"] == {"group": False, "text": False, "drop": ["code"]}


def test_a_terminal_asks_for_a_value_that_only_the_sealer_knows(cli, name):
    cli.is_at_terminal = True
    Path("y.csv").write_text("id,y\na,1\nb,2\nc,2\nd,1\n")
    run = cli("seal", name, "y.csv", "--metric", "roc_auc", "--json", stdin=b"2\n")
    assert run.json["positive"] == "2"


@pytest.mark.parametrize(
    ("typed", "decisions"),
    [
        ("1\nnine\n2\n", {"group": "patient_id", "keep": ["code"]}),
        ("2\nid\n1\n", {"time": "id", "drop": ["code"]}),
    ],
)
def test_a_terminal_asks_them_in_turn(cli, split, typed, decisions):
    cli.is_at_terminal = True

    cli(*split, stdin=b"1\n\n", status=3)
    run = cli(*split, "--json", stdin=typed.encode())

    assert "Question 2 of 2" in run.err
    assert run.json["decisions"] == decisions
