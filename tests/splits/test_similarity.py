import random
import string

import numpy as np
import polars as pl
import pytest

from holdout_service.splits import similarity
from holdout_service.splits.similarity import clusters, near_across


def jaccard(*texts):
    squeezed = ["".join(filter(str.isalnum, text.lower())) for text in texts]
    first, second = ({text[i : i + 5] for i in range(len(text) - 4)} for text in squeezed)
    return len(first & second) / len(first | second)


def planted(count, opening=""):
    """Texts, an edited copy of each, and each pair's similarity."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(3000)]
    odds = np.cumsum(1 / np.arange(1, 3001)).tolist()
    originals, copies = [], []
    for _ in range(count):
        text = rng.choices(words, cum_weights=odds, k=rng.randint(8, 40))
        originals.append(opening + " ".join(text))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(words)
        copies.append(opening + ", ".join(text).title() + "!")
    return originals, copies, np.array(list(map(jaccard, originals, copies)))


@pytest.mark.parametrize(
    "opening",
    [
        pytest.param("", marks=pytest.mark.heavy),
        "Dear customer, thank you for writing to us about ",
    ],
)
def test_planted_near_duplicates_are_found_and_lesser_likenesses_are_not(opening):
    originals, copies, likeness = planted(2000, opening)
    linked = clusters(pl.Series(originals + copies))
    barely = (likeness >= 0.8) & (likeness < 0.83)
    assert min(barely.sum(), (likeness < 0.8).sum()) > 100

    across = near_across(pl.Series(copies), pl.Series(originals))
    # Across, a pair does not count if it is alike mostly by the opening.
    leasts = [0.85 if opening else 0.95] * 2 + [0.95]
    for found, least in zip([*across, linked[2000:] == linked[:2000]], leasts, strict=True):
        assert found[likeness >= 0.8].mean() >= least
        assert found[barely].mean() >= least
        assert found[likeness < 0.8].mean() < 0.01
    assert len(set(linked[:2000])) > 0.99 * 2000


def test_case_punctuation_and_width_are_set_aside_in_any_script():
    texts = [
        "Don't go!",
        "dont go",
        "ＯＫ",
        "ok.",
        "今天天气很好。",
        "今天天气很好",
        "Ёлка",
        "ёлка",
    ]
    assert clusters(pl.Series(texts)).tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


def test_texts_with_nothing_in_them_match_nothing():
    texts = pl.Series(["", None, "...", "!"])
    assert clusters(texts).tolist() == [0, 1, 2, 3]
    for sides in (texts, texts), (texts[:0], texts), (texts, texts[:0]):
        assert [found.tolist() for found in near_across(*sides)] == [
            [False] * len(side) for side in sides
        ]


def test_many_alike_texts_take_a_bounded_number_of_comparisons_each(monkeypatch):
    compared = []
    are_near = similarity._Corpus.are_near

    def counting(corpus, left, right):
        compared.append(len(left))
        return are_near(corpus, left, right)

    monkeypatch.setattr(similarity._Corpus, "are_near", counting)
    template = "Your parcel left our warehouse today and should be with you by Friday, number"
    assert not clusters(pl.Series([f"{template} {n}" for n in range(3000)])).any()
    assert sum(compared) < 3000 * similarity.BANDS
