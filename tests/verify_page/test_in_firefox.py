"""The Verify page in a second browser, whose streams and cryptography are its own."""

import random

import pytest

from tests.proofs.forgeries import edited_cases, signed_cases
from tests.verify_page.judges import disagreements
from tests.verify_page.traps import traps

pytestmark = pytest.mark.heavy


def test_it_agrees_with_python(firefox, served, real, tmp_path):
    documents, key = real
    cases = [*signed_cases(), *traps()]
    for kind, document in documents.items():
        whole, *edited = edited_cases(kind, document, key)
        cases += [whole, *random.Random(0).sample(edited, 50)]
    firefox.goto(served)
    assert disagreements(firefox, cases, tmp_path) == []
