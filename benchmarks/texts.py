"""BLEU, chrF, ROUGE-L and WER with their intervals, against the reference tools without any.

`python benchmarks/texts.py [ROWS]`. Both sides score texts that are in memory, in CPU time.
"""

import statistics
import sys
import time

import jiwer
import numpy as np
import polars as pl
from harness import verdict
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

from holdout_service.metrics import Predicted, Truth, score
from holdout_service.tasks import TASKS, find_metric

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000


def sentences(seed: int) -> tuple[list[str], list[str]]:
    """References of 10 to 40 words from a Zipf vocabulary, and answers with a quarter changed."""
    rng = np.random.default_rng(seed)
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(20_000)])
    words = np.char.add(words, rng.choice(["", ",", "'s"], len(words), p=[0.9, 0.08, 0.02]))
    odds = 1 / np.arange(3, len(words) + 3)
    ends = rng.integers(10, 41, ROWS).cumsum()
    right, wrong = rng.choice(words, (2, ends[-1]), p=odds / odds.sum())
    said = np.where(rng.random(len(right)) < 0.25, wrong, right)
    return tuple(
        [" ".join(row).capitalize() + "." for row in np.split(drawn, ends[:-1])]
        for drawn in (right, said)
    )


def rouge_l(references: list[str], answers: list[str]) -> float:
    scores = map(RougeScorer(["rougeL"]).score, references, answers)
    return statistics.fmean(each["rougeL"].fmeasure for each in scores)


TOOLS = {
    "bleu": lambda references, answers: BLEU().corpus_score(answers, [references]).score,
    "chrf": lambda references, answers: CHRF().corpus_score(answers, [references]).score,
    "rouge_l": rouge_l,
    "wer": jiwer.wer,
}


def cpu_seconds(seed: int) -> np.ndarray:
    """Holdout's and the tool's, for each metric. New texts each time, as sacrebleu has a cache."""
    references, answers = sentences(seed)
    truth = Truth(TASKS["text"], pl.Series([[text] for text in references]))
    predicted, taken = Predicted(pl.Series(answers)), []
    for name, tool in TOOLS.items():
        start = time.process_time()
        ours = score([find_metric(name, "text")], truth, predicted).estimates[name]
        between = time.process_time()
        theirs = tool(references, answers)
        taken.append((between - start, time.process_time() - between))
        assert abs(ours.value - theirs) < 1e-9
        assert ours.low < ours.value < ours.high
    return np.array(taken)


runs = np.array([cpu_seconds(seed) for seed in range(3)])
for name, (ours, theirs) in zip(TOOLS, np.median(runs, axis=0), strict=True):
    print(f"{name}: Holdout {ours:.2f} CPU s, the tool {theirs:.2f}")
ratio = statistics.median(theirs / ours for ours, theirs in runs.sum(axis=1))
sys.exit(not verdict(f"Speed-up of all four on {ROWS:,} texts", ratio, "at least", 2))
