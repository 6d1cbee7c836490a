"""Each metric's value by the tool that people check it against."""

import re
import string
from functools import partial

import jiwer
import numpy as np
import polars as pl
import pytrec_eval
import sacrebleu
import seqeval.metrics
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats
from sklearn import metrics as sk
from utilsforecast import losses

from holdout_service.tasks.segmentation.masks import each_mask
from tests.detection import scenes
from tests.metrics.cases import repeated
from tests.tasks import masks


def expected(name, truth, predicted):
    if truth.task.name == "forecasting":
        return _forecasting(name, truth, predicted)
    if truth.task.name in ("binary", "multiclass", "multilabel"):
        return _classification(name, truth, predicted)
    truth, predicted = repeated(truth, predicted)
    if truth.task.name == "detection":
        return scenes.expected(name, *scenes.as_files(truth, predicted))
    if truth.task.name == "survival":
        return concordance(*truth.values.T, predicted.values)
    if truth.task.name == "segmentation":
        arrays = ([m.array().squeeze() for m in each_mask(of.values)] for of in (truth, predicted))
        return masks.expected(name, *arrays)
    if truth.task.name == "regression":
        return _regression(name, truth.values, predicted.values)
    oracle = {"ranking": _ranking, "text": _text, "spans": _spans}[truth.task.name]
    return oracle(name, truth.values.to_list(), predicted.values.to_list())


def concordance(times, events, risks):
    """Pair by pair, by scikit-survival's rules. tests/tasks/test_survival.py runs that itself."""
    outlasts = (times > times[:, None]) | ((times == times[:, None]) & (events == 0))
    gaps = (risks[:, None] - risks)[outlasts & (events[:, None] == 1)]
    return np.where(np.abs(gaps) <= 1e-8, 0.5, gaps > 0).mean()


def _classification(name, truth, predicted):
    classes = np.arange(truth.class_count)
    on_classes = {
        "accuracy": sk.accuracy_score,
        "subset_accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "hamming_loss": sk.hamming_loss,
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
        "kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic", labels=classes),
    }
    if ratio := re.fullmatch(r"(precision|recall|jaccard|f([\d.]+))_?(\w*)", name):
        function = (
            partial(sk.fbeta_score, beta=float(ratio[2]))
            if ratio[2]
            else getattr(sk, f"{ratio[1]}_score")
        )
        average = {"average": ratio[3]} if ratio[3] else {"pos_label": truth.positive}
        on_classes[name] = partial(function, zero_division=0, **average)
    if name in on_classes:
        return on_classes[name](truth.values, predicted.values, sample_weight=truth.weights)
    return _on_scores(name, truth, predicted.scores)


def _on_scores(name, truth, scores):
    classes = np.arange(truth.class_count)
    function = {
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "accuracy@5": partial(sk.top_k_accuracy_score, k=5),
    }[name.removesuffix("_weighted")]
    function = partial(function, sample_weight=truth.weights)
    curve = name.startswith(("roc_auc", "average_precision"))
    if truth.task.name == "binary":
        return function(truth.values == truth.positive, scores)
    if truth.task.name == "multiclass" and not curve:
        return function(truth.values, scores, labels=classes)
    table = truth.values if truth.task.name == "multilabel" else truth.values[:, None] == classes
    if not curve:
        return np.mean([function(table[:, k], scores[:, k], labels=[False, True]) for k in classes])
    varied = table.any(axis=0) & ~table.all(axis=0)
    average = "weighted" if name.endswith("_weighted") else "macro"
    return function(table[:, varied].squeeze(), scores[:, varied].squeeze(), average=average)


def _regression(name, labels, predictions):
    def correlation(function):
        return lambda y, p: np.mean([function(*pair)[0] for pair in zip(y.T, p.T, strict=True)])

    return {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "rmsle": sk.root_mean_squared_log_error,
        "mape": sk.mean_absolute_percentage_error,
        "smape": lambda y, p: np.mean(abs(y - p) / ((abs(y) + abs(p)) / 2)),
        "pinball@0.9": partial(sk.mean_pinball_loss, alpha=0.9),
        "r2": sk.r2_score,
        "pearson": correlation(stats.pearsonr),
        "spearman": correlation(stats.spearmanr),
    }[name](labels, predictions)


def _forecasting(name, truth, predicted):
    series, past = truth.context[:, 0].astype(int), truth.options["history"]
    shares = np.ones(len(truth)) if truth.weights is None else truth.weights
    shares = np.array([shares[series == each].mean() for each in np.unique(series)])
    truth, predicted = repeated(truth, predicted)
    is_pooled = name in ("wape", "crps")
    rows = pl.DataFrame(
        predicted.values, ["m", "m-lo-90", "median", "q0.9", "m-hi-90"], orient="row"
    )
    keys = (truth.context[:, 0].astype(int) * (not is_pooled)).astype(str)
    rows = rows.with_columns(unique_id=keys, y=truth.values)
    scaled = {"models": ["m"], "seasonality": 2, "train_df": past}
    function, options = {
        "mase": (losses.mase, scaled),
        "rmsse": (losses.rmsse, scaled),
        "crps": (
            losses.scaled_crps,
            {"models": {"m": ["median", "q0.9", "m-hi-90"]}, "quantiles": [0.5, 0.9, 0.95]},
        ),
        "pinball@0.9": (losses.quantile_loss, {"models": {"m": "q0.9"}, "q": 0.9}),
        "coverage@0.9": (losses.coverage, {"models": ["m"], "level": 90}),
    }.get(name) or (getattr(losses, name), {"models": ["m"]})
    values = function(rows, **options).sort("unique_id")["m"].to_numpy()
    if is_pooled:
        return values[0]
    has_scale = np.isfinite(values)
    # Its smape runs from 0 to 1, which is half of the usual one.
    return np.average(values[has_scale], weights=shares[has_scale]) * (2 if name == "smape" else 1)


def kaggle_average_precision(relevant, ranked, k):
    places = [place for place, document in enumerate(ranked[:k], 1) if document in relevant]
    precisions = [found / place for found, place in enumerate(places, 1)]
    return sum(precisions) / min(len(relevant), k) if relevant else 0


def _ranking(name, judged, runs):
    if name.startswith("kaggle_map@"):
        relevant = [{each["document"] for each in query if each["grade"] > 0} for query in judged]
        of_query = partial(kaggle_average_precision, k=int(name.partition("@")[2]))
        return np.mean(list(map(of_query, relevant, runs)))
    measure = {
        "map": "map",
        "map@10": "map_cut_10",
        "mrr": "recip_rank",
        "mrr@10": "recip_rank",
        "ndcg": "ndcg",
        "ndcg@10": "ndcg_cut_10",
        "precision@10": "P_10",
        "recall@100": "recall_100",
        "recall@5": "recall_5",
        "hit@10": "success_10",
    }[name]
    depth = 10 if name == "mrr@10" else None
    qrels = {
        str(query): {each["document"]: max(each["grade"], 0) for each in documents}
        for query, documents in enumerate(judged)
    }
    run = {
        str(query): {document: -float(rank) for rank, document in enumerate(documents[:depth])}
        for query, documents in enumerate(runs)
        if documents
    }
    results = pytrec_eval.RelevanceEvaluator(qrels, {measure}).evaluate(run)
    return sum(result[measure] for result in results.values()) / len(judged)


def _text(name, references, answers):
    rows = list(zip(references, answers, strict=True))
    if name in ("bleu", "chrf"):
        most = max(map(len, references))
        streams = list(
            zip(*(each + [None] * (most - len(each)) for each in references), strict=True)
        )
        return getattr(sacrebleu, f"corpus_{name}")(answers, streams).score
    if name in ("wer", "cer"):
        align = jiwer.process_words if name == "wer" else jiwer.process_characters

        def cost(answer, reference):
            edits = align(reference, answer)
            missed = edits.substitutions + edits.deletions
            return missed + edits.insertions, -(missed + edits.hits)

        closest = [min(each, key=partial(cost, answer)) for each, answer in rows]
        return getattr(jiwer, name)(closest, answers)
    rouge = RougeScorer(["rougeL"])
    of_pair = {
        "exact_match": str.__eq__,
        "token_f1": word_f1,
        "squad_exact_match": lambda *pair: str.__eq__(*map(as_in_squad, pair)),
        "squad_f1": lambda *pair: word_f1(*map(as_in_squad, pair)),
        "rouge_l": lambda reference, answer: rouge.score(reference, answer)["rougeL"].fmeasure,
        # These texts have one number, one choice and one sample. tests/tasks has harder ones.
        "numeric_match": lambda *pair: {*map(number_of, pair)} in ({5}, {3.5}),
        "choice_match": lambda *pair: {*map(letter_of, pair)} in ({"A"}, {"B"}),
        "pass@5": lambda reference, answer: reference.strip() == answer.strip() != "",
        "majority@5": lambda reference, answer: reference.strip() == answer.strip() != "",
    }[name]
    return np.mean([max(of_pair(one, answer) for one in each) for each, answer in rows])


def number_of(text):
    """Only a number that stands alone has a decimal comma."""
    return 3.5 if text.strip() == "3,5" else 5 if "3,5" in text else None


def letter_of(text):
    return "B" if "(B)" in text else "A" if text.strip() == "a" else None


def as_in_squad(text):
    bare = text.lower().translate(dict.fromkeys(map(ord, string.punctuation)))
    return " ".join(re.sub(r"\b(?:an?|the)\b", " ", bare).split())


def word_f1(reference, answer):
    wanted, given = reference.split(), answer.split()
    shared = sum(min(wanted.count(word), given.count(word)) for word in set(given))
    if not shared:
        return float(wanted == given)
    return stats.hmean([shared / len(given), shared / len(wanted)])


def _spans(name, tags, guesses):
    function = getattr(seqeval.metrics, f"{name.removeprefix('entity_')}_score")
    return function(tags, guesses, zero_division=0)
