import json

import pytest

from tests.compatibility.surface import RECORD, lacking, surface

RECORDED = json.loads(RECORD.read_text())


@pytest.fixture(scope="module")
def present():
    return surface()


def test_no_public_name_flag_or_route_is_removed_or_made_required(present):
    assert lacking(RECORDED, present) == []


def test_all_that_is_public_is_on_record(present):
    hint = "If it is meant for good, run `python -m tests.compatibility.surface`."
    assert lacking(present, RECORDED) == [], hint
