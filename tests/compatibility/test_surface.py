import json

from tests.compatibility.surface import RECORD, lacking, surface


def test_no_name_that_a_manual_has_shown_is_removed_or_made_required():
    assert lacking(json.loads(RECORD.read_text()), surface()) == []
