"""The vectorised text metrics against the reference tools, on texts made to tell them apart."""

import random

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import Levenshtein

from holdout_service.metrics import Predicted, Truth
from holdout_service.tasks import TASKS
from holdout_service.tasks.text import batches
from tests.metrics.cases import estimate
from tests.metrics.oracles import expected

PIECES = [
    *"aab.,-19$'\"\\[~",
    *("   ", "\t", "\n", "-\n", "\x1c", "\x85", "\xa0", "\u3000", "\u200b", "\x00", "😀", "ÉK"),
    *("&amp;", "&amp;lt;", "&quot;", "<skipped>", "<skip", "ped>", " the ", " cat ", " 3.5 "),
    *" " * 8,
]


def tangled(seed, rows=40):
    rng = random.Random(seed)

    def changed(pieces):
        text = "".join(rng.choice(PIECES) if rng.random() < 0.2 else piece for piece in pieces)
        return text + "a" * len(text) * ("É" in text)  # Mostly Latin, as rouge-score needs.

    drawn = [rng.choices(PIECES, k=rng.choice([0, 1, 3, 12, 30])) for _ in range(rows)]
    references = [[changed(row) for _ in range(rng.randint(1, 3))] for row in drawn]
    return Truth(TASKS["text"], pl.Series(references)), Predicted(pl.Series(map(changed, drawn)))


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 100), marks=pytest.mark.heavy)])
@pytest.mark.parametrize("name", ["bleu", "chrf", "rouge_l", "wer", "cer", "token_f1"])
def test_odd_spaces_and_marks_count_as_in_the_reference_tools(name, seeds, monkeypatch):
    for seed in seeds:
        monkeypatch.setattr(batches, "_BATCH_BYTES", 2**18 if seed % 3 else 500)
        case = tangled(seed)
        assert estimate(name, *case).value == pytest.approx(expected(name, *case), abs=1e-9), seed


@pytest.mark.parametrize("name", ["bleu", "chrf", "rouge_l", "wer", "cer", "token_f1"])
def test_empty_answers_are_scored(name):
    case = Truth(TASKS["text"], pl.Series([["a b"], [""]])), Predicted(pl.Series(["", ""]))
    assert estimate(name, *case).value == pytest.approx(expected(name, *case))


@pytest.mark.parametrize("first", [0xD7FF, 0xDBFF, 0x10FFFF])
def test_any_number_of_different_words_can_be_told_apart(first):
    batch = batches.Batch(pl.Series(["answer", "reference"]), 1, np.array([0]))
    tokens = batches.Tokens(first + np.array([0, 1, 2, 0, 2]), np.array([3, 2]))
    assert batch.compare(tokens, Levenshtein.distance).tolist() == [1]
