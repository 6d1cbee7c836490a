"""A language model's answers: picked out of text, in several samples, and in other tools' logs."""

import gzip
import io
import itertools
import json
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from holdout.protocol.checkpoints import VerifierKey
from holdout_service.metrics import Predicted, Truth, score
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.text import metrics as text_metrics
from holdout_service.tasks.text.extraction import choices, last_numbers
from holdout_service.vault.evidence.recompute import recompute
from tests.datasets.helpers import predict, refusal, seal, value
from tests.metrics.cases import estimate, texts
from tests.support.messages import refused_with

NUMBERS = {
    "So she makes $18.": "18",
    "#### 1,200": "1200",
    "29.00 dollars": "29",
    r"\boxed{1{,}200}": "1200",
    "16-3": "3",
    "16 - 3": "3",
    "from 10–20": "20",
    "a loss of -$5": "-5",
    "It is −15.": "-15",
    "1.5": "3/2",
    ".5": "1/2",
    r"\frac{1}{2}": "1/2",
    "3/2": "3/2",
    "done...5": "5",
    "so 1,2345": "2345",
    "2,5": "5/2",
    "1.400,5": "2801/2",
    "-1 400,0": "-1400",
    "1 400": "1400",
    "1.400": "7/5",
    "\x1b[32m18\x1b[0m": "18",
    "18<|reserved_special_token_5|>": "18",
    "1, 2,5": "5",
    r"12 \text{ cm}^2": "12",
    "2e3": "2000",
    "50%": "50",
    "9007199254740993": "9007199254740993",
    "1/0": None,
    "I cannot answer that": None,
    "9" * 5000: None,
}
CHOICES = {
    "(B)": "B",
    "b": "B",
    "**C.**": "C",
    "The answer is B": "B",
    "The answer is (a).": "A",
    "ANSWER: D": "D",
    "**Answer:** option C": "C",
    "The answer is A because it fits": "A",
    "The answer is A. No: the answer is C.": "C",
    r"So \boxed{\text{E}}": "E",
    "B) Paris": "B",
    "A. Paris": "A",
    "I would pick (C), Paris": "C",
    "The correct option is C.": "C",
    '{"why": "(A) is wrong", "answer": "B"}': "B",
    "<answer>D</answer>": "D",
    "<pad> B</s>": "B",
    "c<|im_end|>": "C",
    "<think>The answer is A? No.</think>\nB": "B",
    "The answer is A and not E": "A",
    "A dog": None,
    "The answer is a dog": None,
    "The answer is Berlin": None,
    "Answer: I cannot say": None,
    "(A) or (B)": None,
    "": None,
}
SUMS = b"id,answer\nq1,18\nq2,3\nq3,70000\n"
SAID = ["It is $18.00", "I cannot answer that", "70,000"]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def codes(refused):
    return [problem.code for problem in refused.problems]


@pytest.mark.parametrize(("rule", "cases"), [(last_numbers, NUMBERS), (choices, CHOICES)])
def test_each_rule_picks_what_a_reader_would(rule, cases):
    assert dict(zip(cases, rule(pl.Series(list(cases))), strict=True)) == cases


def test_a_number_is_found_however_it_is_written():
    rng = np.random.default_rng(0)
    cents = rng.integers(-(10**9), 10**9, 300) // 10 ** rng.integers(0, 9, 300)
    forms = ("2 + 2 is 4, so {:,.2f}.", "A: {:.4f}", "({:,.2f} kg)", "7 days\n#### {:.2f}")
    written = [str(rng.choice(forms)).format(amount / 100) for amount in cents]
    references = [[f"{amount}/100"] for amount in cents]

    assert estimate("numeric_match", *texts(references, written)).value == 1
    assert estimate("numeric_match", *texts(references, [f"{t} 0.001" for t in written])).value == 0


def sampled(seed, rows=12):
    """Questions whose answer is 1, with 4 to 7 samples, of which some have no number."""
    rng = np.random.default_rng(seed)
    words = ["1", "so 1.0", "2", "3", "no idea"]
    samples = [rng.choice(words, rng.integers(4, 8)).tolist() for _ in range(rows)]
    options, weights = {"extract": "last_number_v1"}, rng.random(rows) + 0.1
    truth = Truth(TASKS["text"], pl.Series([["1"]] * rows), weights=weights, options=options)
    return truth, samples


@pytest.mark.parametrize("k", [1, 2, 4])
def test_pass_at_k_is_the_share_of_all_draws_with_a_right_sample(k):
    for seed in range(2):
        truth, samples = sampled(seed)
        draws = [list(itertools.combinations(each, k)) for each in samples]
        shares = [np.mean(["1" in "".join(draw) for draw in each]) for each in draws]

        found = estimate(f"pass@{k}", truth, Predicted(pl.Series(samples)))

        assert found.value == pytest.approx(np.average(shares, weights=truth.weights), abs=1e-12)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_majority_at_k_shares_the_credit_of_a_tie(k):
    for seed in range(2):
        truth, samples = sampled(seed)
        credits = []
        for each in samples:
            votes = Counter("1" if "1" in text else text for text in each[:k] if text != "no idea")
            leaders = [answer for answer in votes if votes[answer] == max(votes.values())]
            credits.append(leaders.count("1") / max(1, len(leaders)))

        found = estimate(f"maj@{k}", truth, Predicted(pl.Series(samples)))

        assert found.value == pytest.approx(np.average(credits, weights=truth.weights), abs=1e-12)


@pytest.mark.heavy
@pytest.mark.parametrize("questions", [50, 300])
def test_intervals_of_samples_cover_their_truth(questions):
    rng, names = np.random.default_rng(0), ("pass@1", "pass@5", "majority@5")
    metrics = [find_metric(name, "text") for name in names]

    def run(rows):
        is_right = rng.random((rows, 8)) < rng.beta(0.6, 0.6, (rows, 1))
        said = np.where(is_right, 0, rng.integers(1, 4, (rows, 8)))
        samples = pl.Series(said).cast(pl.List(pl.String))
        truth = Truth(TASKS["text"], pl.Series([["0"]] * rows))
        return score(metrics, truth, Predicted(samples)).estimates

    truths, runs = run(200_000), [run(questions) for _ in range(600)]
    covered = {
        name: np.mean([each[name].low <= truths[name].value <= each[name].high for each in runs])
        for name in names
    }

    print(covered)
    assert min(covered.values()) > 0.93


def test_an_answer_without_a_number_is_wrong_and_counted_beforehand():
    labels = seal(SUMS, "numeric_match")
    file = lines({"id": f"q{n + 1}", "answer": text} for n, text in enumerate([*SAID[:2], None]))

    (note,) = predict(labels, file).warnings

    assert labels.layout.own["extract"] == "last_number_v1"
    assert (note.code, value(labels, file)) == ("unparsed_answers", 1 / 3)
    assert "2 of 3" in note.message


@pytest.mark.parametrize("normalisation", [None, "squad"])
def test_no_normalisation_reaches_a_number_that_a_rule_reads(normalisation):
    labels = seal(b"id,y\na,1.5\nb,2\n", "numeric_match", normalisation=normalisation)

    assert value(labels, b"id,y\na,-15\nb,2\n") == 0.5


@pytest.mark.parametrize(
    ("reference", "answer", "f1"),
    [
        *(("1.5", "-15", 0), ("15", "-15", 0), ("12", "1/2", 0), ("5", ".5", 0), ("1,5", "15", 0)),
        *(("1,200", "$1200.", 1), ("The -1.5%", "−1.5", 1), ("The U.S.", "us", 1)),
    ],
)
def test_token_f1_keeps_the_value_of_numbers(reference, answer, f1):
    labels = seal(lines([{"y": reference}] * 2), "token_f1")

    assert value(labels, lines([{"y": answer}] * 2)) == f1


def test_a_set_sealed_with_squads_numbers_keeps_its_scores_and_its_custodian_is_told(
    sqlite_vault, name, monkeypatch
):
    labels, answers = {"a": "1.5", "b": "two", "c": "3"}, {"a": "-15", "b": "two", "c": "3"}
    with monkeypatch.context() as earlier:
        find = lambda *asked: replace(find_metric(*asked), version=2)  # noqa: E731
        earlier.setattr("holdout_service.vault.sealing.preparation.find_metric", find)
        old = sqlite_vault.seal(name, labels, metrics="token_f1")
    spec = old.freeze({"model": 1})

    assert old.submit(spec, answers).scores["token_f1"].value == 1
    assert "outdated_metric" in [note.code for note in sqlite_vault.test_set(name).notes]
    new = old.amend(name=f"{name}-2", reason="Signs count.", metrics="token_f1")
    assert new.spec(spec.hash).result.scores["token_f1"].value == pytest.approx(2 / 3, abs=0.01)
    assert "outdated_metric" not in [note.code for note in new.notes]


@pytest.mark.parametrize(
    ("references", "rule"),
    [
        (["So 2 + 2\n#### 4", "$1,200"], "last_number_v1"),
        (["A", "(C)"], "choice_v1"),
        (["Paris", "Apollo 11"], "whole_v1"),
    ],
)
def test_the_rule_for_samples_follows_the_references(references, rule):
    assert seal(lines({"y": text} for text in references), "pass@2").layout.own["extract"] == rule


@pytest.mark.parametrize(
    ("references", "metrics", "code"),
    [
        (["4", "four"], ["numeric_match"], "reference_unreadable"),
        (["A", "Paris"], ["choice_match"], "reference_unreadable"),
        (["1", "4"], ["choice_match"], "choices_numbered"),
        (["1", "2", "many"], ["pass@2"], "answer_rule"),
        (["1", "2"], ["numeric_match", "choice_match"], "answer_rules"),
    ],
)
def test_references_that_no_answer_could_match_are_refused(references, metrics, code):
    assert codes(refusal(seal, lines({"y": text} for text in references), *metrics)) == [code]


SAMPLES = {"q1": ["18", "17"], "q2": ["2", "no idea"], "q3": ["7", "70,000"]}
ROWS = [
    {"id": key, "sample": n, "completion": texts[n]}
    for n in (0, 1)
    for key, texts in SAMPLES.items()
]


def harness_log(responses, filters=("strict", "flexible")):
    """As `lm_eval --log_samples` writes it. Its targets and scores all claim to be right."""
    return lines(
        {
            "doc_id": number,
            "doc": {"id": key, "answer": "18"},
            "target": "18",
            "arguments": {f"gen_args_{n}": {"arg_0": "Q", "arg_1": "A"} for n in range(len(said))},
            "resps": said,
            "filtered_resps": ["18"],
            "filter": name,
            "exact_match": 1.0,
        }
        for name in filters
        for number, (key, said) in reversed(list(enumerate(responses.items())))
    )


def inspect_log(**dataset):
    def output(text):
        parts = [{"type": "reasoning", "reasoning": "18"}, {"type": "text", "text": text}]
        return {"choices": [{"message": {"content": parts[::-1]}}]}

    samples = [
        {"id": key, "epoch": n + 1, "target": "18", "output": output(texts[n]), "scores": {}}
        for n in (1, 0)
        for key, texts in reversed(SAMPLES.items())
    ]
    about = {"dataset": {"sample_ids": list(SAMPLES), **dataset}}
    return {"version": 2, "status": "success", "eval": about, "samples": samples}


def as_eval_file(log):
    """A zip file whose members are packed with Zstandard, which zipfile cannot write."""
    members = {f"samples/{s['id']}_epoch_{s['epoch']}.json": s for s in log.pop("samples")}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, document in (members | {"header.json": log}).items():
            text = json.dumps(document).encode()
            archive.writestr(path, pa.compress(text, "zstd", asbytes=True))
            member = archive.getinfo(path)
            member.compress_type, member.file_size, member.CRC = 93, len(text), 0
    return file.getvalue()


HARNESS = harness_log({key: [texts] for key, texts in SAMPLES.items()})
LOGS = {
    "harness": HARNESS,
    "harness in gzip": gzip.compress(HARNESS),
    "inspect": json.dumps(inspect_log(), indent=2).encode(),
    "inspect in gzip": gzip.compress(json.dumps(inspect_log()).encode()),
    "inspect's eval": as_eval_file(inspect_log()),
}
FORMS = {
    "lists": json.dumps(SAMPLES).encode(),
    "rows": lines(ROWS),
    "rows in csv": pl.DataFrame(ROWS).write_csv().encode(),
    **LOGS,
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_are_the_same_in_every_form(form):
    predictions = predict(seal(SUMS, "pass@2"), FORMS[form])

    assert predictions.predicted.values.to_list() == list(SAMPLES.values())


@pytest.mark.parametrize("form", LOGS)
def test_a_log_is_put_in_order_for_a_set_without_ids(form):
    predictions = predict(seal(b"target\n18\n3\n70000\n", "pass@2"), LOGS[form])

    assert predictions.predicted.values.to_list() == list(SAMPLES.values())


def test_no_other_task_takes_a_log_s_targets_for_predictions():
    log = harness_log({key: [texts] for key, texts in SAMPLES.items()}, filters=["none"])

    assert codes(refusal(predict, seal(b"target\n18\n18\n3\n"), log)) == ["evaluation_log"]


def test_a_log_of_likelihoods_answers_with_the_likeliest_choice():
    odds = {"q1": (-3, -1, -2), "q2": (-1, -3, -2), "q3": (-10, -11, -9)}
    log = harness_log({key: [[[str(n), "False"]] for n in each] for key, each in odds.items()})

    assert value(seal(b"id,answer\nq1,1\nq2,0\nq3,1\n", "choice_match"), log) == 2 / 3
    assert codes(refusal(predict, seal(SUMS, "numeric_match"), log)) == ["log_of_likelihoods"]


@pytest.mark.parametrize(
    ("labels", "metric", "file", "code"),
    [
        (SUMS, "pass@3", lines(ROWS), "too_few_samples"),
        (SUMS, "numeric_match", HARNESS, "several_answers"),
        (SUMS.replace(b"id,", b"qid,"), "pass@2", HARNESS, "missing_id_column"),
        (b"y\n1\n2\n3\n", "pass@2", json.dumps(inspect_log(shuffled=True)).encode(), "log_order"),
        (b"y\n1\n2\n3\n", "pass@2", HARNESS.replace(b'"doc_id": 1', b'"doc_id": 7'), "log_order"),
        (SUMS, "pass@2", LOGS["inspect's eval"][:-30], "unreadable"),
    ],
    ids=range(6),
)
def test_samples_that_do_not_fit_the_set_are_refused(labels, metric, file, code):
    assert codes(refusal(predict, seal(labels, metric), file)) == [code]


@pytest.mark.heavy
def test_reasoning_may_be_long_where_no_metric_compares_whole_texts():
    long = lines({"y": "x" * text_metrics.MAX_ANSWER_CHARACTERS + f" {n}"} for n in (1, 2))

    assert value(seal(b"y\n1\n2\n", "numeric_match"), long) == 1
    assert codes(refusal(predict, seal(b"y\n1\n2\n", "numeric_match", "cer"), long)) == ["too_long"]


@pytest.mark.heavy
def test_samples_are_scored_amended_and_scored_again_from_the_export(sqlite_vault, name, tmp_path):
    metrics = ["pass@2", "numeric_match"]
    test_set = sqlite_vault.seal(name, SUMS, metrics=metrics, extract="number", digits="full")
    spec = test_set.freeze({"model": "a"})

    assert test_set.info["task_options"]["extract"] == "last_number_v1"
    assert "unparsed_answers" in [note.code for note in test_set.check(HARNESS).notes]
    scores = test_set.submit(spec, HARNESS).scores
    assert [scores[metric].value for metric in metrics] == pytest.approx([2 / 3, 1 / 3])

    fixed = test_set.amend({"q2": "2"}, name=f"{name}-2", reason="A slip.", metrics="majority@2")
    assert fixed.spec(spec.hash).result.scores["majority@2"].value == pytest.approx(2 / 3)
    for step in (fixed.close, fixed.reveal, fixed.retire, test_set.retire):
        step()
    export, key = fixed.export(tmp_path / "export", labels=True), sqlite_vault.key()
    assert recompute(export, [VerifierKey.parse(key)], tmp_path / "out").scores == 1


@pytest.mark.heavy
def test_gsm8k_gives_its_published_counts(sqlite_vault, name, shared_data):
    folder = shared_data / "gsm8k"
    test_set = sqlite_vault.seal(
        name, folder / "test.jsonl", metrics="numeric_match", digits="full"
    )

    for model, right in (("6b_finetuning", 286), ("175b_verification", 742)):
        result = test_set.submit(test_set.freeze({"model": model}), folder / f"{model}.jsonl")

        assert result.scores["numeric_match"].value == pytest.approx(right / 1319)
    assert test_set.info["columns"]["inputs"] == ["question"]


@pytest.mark.parametrize("reply", ["response", "model_answer"])
@pytest.mark.parametrize("more", [{}, {"score": 1}])
def test_a_copy_of_the_labels_beside_a_reply_is_not_scored_unasked(reply, more):
    labels, rows = seal(SUMS, "numeric_match"), {"q1": "18", "q2": "3", "q3": "70000"}
    file = lines({"id": key, "answer": gold, reply: "It is 3"} | more for key, gold in rows.items())

    assert codes(refusal(predict, labels, file)) == ["several_columns"]
    assert value(labels, file, column=reply) == pytest.approx(1 / 3)


def test_choices_may_be_indexes_from_0_and_a_file_without_any_answer_is_a_question():
    labels = seal(b"id,answer\nq1,0\nq2,2\nq3,1\n", "choice_match")
    from_one = b"id,answer\nq1,1\nq2,3\nq3,2\n"

    assert value(labels, b"id,answer\nq1,0\nq2,2\nq3,3\n") == pytest.approx(2 / 3)
    assert codes(refusal(predict, labels, from_one)) == ["no_answers"]
    assert value(labels, from_one, read_as=("as-sent",)) == 0


def test_an_input_that_holds_the_answer_is_a_question(sqlite_vault, name):
    numbers = np.random.default_rng(0).permutation(40).tolist()
    rows = [
        {"problem": f"{n} times 7?", "solution": f"So {7 * n}.", "answer": f"#### {7 * n}"}
        for n in numbers
    ]
    settings = {"target": "answer", "metrics": "numeric_match", "quiet": True}

    with refused_with("input_reveals_target", match="solution") as refused:
        sqlite_vault.split(name, rows, **settings)

    assert len(refused.value.problems) == 1
    assert (
        "solution" not in sqlite_vault.split(name, rows, drop="solution", **settings).dev().columns
    )


def test_worked_sums_are_scored_by_their_numbers_unless_a_metric_is_named():
    file = lines({"answer": f"Ann has {n} pens and buys two. #### {n + 2}"} for n in range(60))

    assert seal(file).layout.metrics == ("numeric_match",)
    assert seal(file, "token_f1").layout.metrics == ("token_f1",)
    assert seal(file.replace(b"####", b"So")).layout.metrics == ("exact_match", "token_f1")
