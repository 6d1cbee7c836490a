import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "competition.py"


@pytest.mark.heavy
def test_forty_teams_end_on_the_board_that_is_worked_out_without_the_vault():
    played = runpy.run_path(str(EXAMPLE), run_name="__main__")

    board, expected = played["board"], played["work_out"](played["qualified"])
    assert played["ranked"] == expected
    assert (len(board), len(expected)) == (41, 39), "one is disqualified, and one a baseline"
    assert any(move for _, _, move in expected.values())
