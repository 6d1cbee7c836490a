"""Metrics on the answer that a rule picks out of a text, with one sample a question or several."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.lazy import special
from holdout_service.messages import Note
from holdout_service.metrics.arrays import Takes
from holdout_service.metrics.definition import SHARE, Better, Family, Metric, Traits, metric
from holdout_service.metrics.sample import Measured, Sample
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import Findings
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.base.prediction_file import AS_SENT, PredictionFile
from holdout_service.tasks.text.extraction import (
    SOUGHT,
    Rule,
    answers_in,
    as_letters,
    references_in,
)

RULES = {"numeric_match": Rule.NUMBER, "choice_match": Rule.CHOICE}

_HITS = Traits(takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE, counts_hits=True)
_OF_SAMPLES = Traits(takes=Takes.SAMPLES, better=Better.HIGHER, bounds=SHARE)
_MOST_EXAMINED, _MOST_COLUMNS, _FEWEST_TELLING = 500, 100, 4
_A_NUMBER = r"\s*[-−]?\p{Sc}?\d[\d,./]*\s*$"
_ONLY_A_NUMBER = rf"(?:^|####){_A_NUMBER}"


def as_samples(answers: pl.Series) -> pl.Series:
    return answers if is_list(answers) else answers.reshape((-1, 1)).arr.to_list()


def _items(lists: pl.Series) -> pl.DataFrame:
    """Return each `text` of the lists, none of which is empty, with its `row` and its `place`."""
    frame = lists.to_frame("text").with_row_index("row")
    return frame.with_columns(place=pl.int_ranges(pl.col("text").list.len())).explode(
        "text", "place"
    )


def _judged(sample: Sample, rule: str, answers: pl.Series) -> pl.DataFrame:
    """Return each sample's `row`, `place` and `answer`, and whether that `is_right`."""
    normalisation = sample.truth.options.get("normalisation")
    given, wanted = _items(as_samples(answers)), _items(pl.Series(sample.truth.values))
    given = given.select("row", "place", answer=answers_in(given["text"], rule, normalisation))
    wanted = wanted.select(
        "row", answer=references_in(wanted["text"], rule, normalisation), is_right=True
    )
    judged = given.join(wanted.unique(), on=["row", "answer"], how="left", maintain_order="left")
    return judged.with_columns(pl.col("is_right").fill_null(False))


def _all_judged(sample: Sample) -> pl.DataFrame:
    return _judged(sample, sample.truth.options.get("extract", Rule.WHOLE), sample.as_sent)


def _first_is_right(sample: Sample, rule: Rule) -> Measured:
    firsts = as_samples(sample.as_sent).list.first()
    return sample.mean(_judged(sample, rule, firsts)["is_right"].to_numpy())


@metric("numeric_match", **_HITS)
def numeric_match(sample: Sample) -> Measured:
    """The share of answers whose last number equals a reference's."""
    return _first_is_right(sample, Rule.NUMBER)


@metric("choice_match", **_HITS)
def choice_match(sample: Sample) -> Measured:
    """The share of answers that choose the right letter."""
    return _first_is_right(sample, Rule.CHOICE)


def _pass_at(name: str, k: float) -> Metric:
    @metric(name, **_OF_SAMPLES)
    def pass_at_k(sample: Sample) -> Measured:
        """The chance that one of k samples is right, without bias from all samples, for any k."""
        judged = sample.shared(_all_judged)
        rows = judged["row"].to_numpy()
        count, wrong = np.bincount(rows), np.bincount(rows, ~judged["is_right"].to_numpy())
        drawn = np.minimum(count, k)
        # C(wrong, k) / C(count, k), in logarithms. With fewer than k wrong ones it is 0.
        log = special.gammaln
        all_wrong = log(wrong + 1) - log(np.maximum(wrong - drawn, 0) + 1)
        all_wrong -= log(count + 1) - log(count - drawn + 1)
        return sample.mean(np.where(wrong < drawn, 1, 1 - np.exp(all_wrong)))

    return pass_at_k


def _majority_at(name: str, k: float) -> Metric:
    @metric(name, **_OF_SAMPLES)
    def majority_at_k(sample: Sample) -> Measured:
        """The share of questions whose commonest answer in k samples is right, for any k."""
        voters = sample.shared(_all_judged).filter(pl.col("place") < k).drop_nulls("answer")
        votes = voters.group_by("row", "answer").agg(pl.len(), pl.first("is_right"))
        leaders = votes.filter(pl.col("len") == pl.max("len").over("row"))
        shares = leaders.group_by("row").agg(pl.mean("is_right"))
        credit = np.zeros(len(sample))
        credit[shares["row"].to_numpy()] = shares["is_right"].to_numpy()
        return sample.mean(credit)

    return majority_at_k


METRICS = (
    numeric_match,
    choice_match,
    Family("pass@{}", _pass_at, (5,)),
    Family("majority@{}", _majority_at, (5,)),
)


def samples_needed(names: Sequence[str]) -> int:
    """Return the largest k of these metrics, or 0 if none takes samples."""
    parts = (name.partition("@") for name in names)
    return max((int(k) for stem, _, k in parts if k and stem in ("pass", "majority")), default=0)


def use_rule_alone(names: Sequence[str]) -> bool:
    return all(name in RULES or samples_needed([name]) for name in names)


def are_worked_sums(references: pl.Series) -> bool:
    """Whether they end as GSM8K's do. No answer could match such a text as a whole."""
    return references.explode().str.contains(rf"####{_A_NUMBER}").all()


def find_rule(
    references: pl.Series, names: Sequence[str], options: LabelOptions, findings: Findings
) -> Rule | None:
    """Return the rule of a set with these metrics, and flag references that it cannot read."""
    rules = {RULES[name] for name in names if name in RULES}
    if not (rules or samples_needed(names)):
        return None
    if given := options.task_options.get("extract"):
        rules.add(Rule(given))
    if len(rules) > 1:
        message = "A set picks its answers by one rule: as numbers, as choices or whole."
        raise findings.refusal("answer_rules", message, Option("metrics", None, "to name others"))
    items = _items(references)
    rule = rules.pop() if rules else _plain_rule(items["text"], findings)
    findings.flag(
        items["row"].filter(references_in(items["text"], rule).is_null()).to_numpy(),
        "reference_unreadable",
        f"A reference has no {SOUGHT[rule]}",
        "No answer could match it, so correct it.",
        Option("metrics", None, "to score the texts in another way"),
    )
    indexes = items["text"].filter(items["text"].str.contains(r"^\d$"))
    if rule is Rule.CHOICE and not options.is_settled and len(indexes) and "0" not in indexes:
        message = "The choices are numbers, and may count from 1. Write them as letters."
        findings.problem("choices_numbered", message)
    return rule


def _plain_rule(references: pl.Series, findings: Findings) -> Rule:
    """Return the rule that the references call for. Ask if only some of them do."""
    for rule, pattern in ((Rule.NUMBER, _ONLY_A_NUMBER), (Rule.CHOICE, r"^\(?[A-J]\)?$")):
        fits = references.str.contains(pattern)
        if fits.all():
            return rule
        if 2 * fits.sum() > len(fits):
            findings.ask(
                "answer_rule",
                f"Most references are a {SOUGHT[rule]}, but not all.",
                Option("extract", rule.value, "to pick that out of each text"),
                Option("extract", Rule.WHOLE.value, "to compare whole texts"),
            )
    return Rule.WHOLE


def columns_with(references: pl.Series, rule: str, inputs: pl.DataFrame) -> list[str]:
    """Return the columns in which the rule mostly finds the answer, as in a worked solution."""
    step = 1 + len(references) // _MOST_EXAMINED
    wanted = references_in(references[::step].list.first(), rule)
    by_guessing = wanted.unique_counts().to_numpy().max() / len(wanted)
    if len(wanted) * (1 - by_guessing) < _FEWEST_TELLING:
        return []
    texts = (
        cells[::step] for cells in inputs if cells.dtype == pl.String or cells.dtype.is_numeric()
    )
    return [
        cells.name
        for cells in islice(texts, _MOST_COLUMNS)
        if (answers_in(as_text(cells), rule) == wanted).sum() > len(wanted) * (1 + by_guessing) / 2
    ]


def require_answers(answers: pl.Series, file: PredictionFile) -> pl.Series:
    """Return the answers, with indexes of choices as letters. Ask if the rule finds none at all."""
    rule, texts = file.layout.own["extract"], as_samples(answers).explode()
    if rule == Rule.CHOICE and texts.str.contains(r"^\d?$").all() and "0" in texts:
        file.findings.note("choices_numbered", "The answers were read as indexes, with 0 for A.")
        return (
            answers.list.eval(as_letters(pl.element())) if is_list(answers) else as_letters(answers)
        )
    normalisation = file.layout.own.get("normalisation")
    found = (answers_in(part, rule, normalisation).count() for part in (texts[:100], texts))
    if not (AS_SENT in file.read_as or file.findings.problems or any(found)):
        file.findings.ask(
            "no_answers",
            f"The rule {rule} finds no {SOUGHT[Rule(rule)]} in any answer. Is it the right file?",
            Option("read_as", AS_SENT, "to score them all as wrong"),
        )
    return answers


def unparsed(answers: pl.Series, rule: str, normalisation: str | None) -> Iterator[Note]:
    texts = as_samples(answers).explode()
    if count := answers_in(texts, rule, normalisation).null_count():
        yield Note(
            "unparsed_answers",
            f"The rule {rule} finds no {SOUGHT[Rule(rule)]} in {count:,} of "
            f"{counted(len(texts), 'answer')}. Each such answer counts as wrong.",
        )
