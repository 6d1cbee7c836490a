"""The many ways in which people write a metric's name."""

import re

_ALIASES = {
    "accuracy": "acc",
    "average_precision": "ap auprc aucpr auc_pr pr_auc average_precision_macro",
    "balanced_accuracy": "bacc balanced_acc",
    "bleu": "sacrebleu bleu4 bleu_4",
    "brier": "brier_score_loss brier_loss",
    "cer": "character_error_rate",
    "chrf": "chrf2",
    "entity_f1": "span_f1 seqeval",
    "exact_match": "em",
    "hamming_loss": "hamming",
    "jaccard": "iou",
    "kappa": "cohen_kappa cohens_kappa",
    "kappa_quadratic": "qwk quadratic_kappa quadratic_weighted_kappa",
    "log_loss": "logloss mlogloss cross_entropy nll",
    "mae": "mean_absolute_error",
    "map": "mean_average_precision",
    "mape": "mean_absolute_percentage_error",
    "mcc": "matthews matthews_corrcoef matthews_correlation",
    "mrr": "recip_rank mean_reciprocal_rank",
    "mse": "mean_squared_error",
    "pearson": "pearsonr pearson_r pearson_correlation",
    "pinball@0.5": "pinball",
    "r2": "r² r^2 r_squared",
    "recall": "sensitivity tpr",
    "rmse": "root_mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "roc_auc": "auc auroc auc_roc rocauc roc_auc_ovr roc_auc_macro auc_macro mean_column_auc mcauc",
    "roc_auc_weighted": "roc_auc_ovr_weighted auc_weighted",
    "rouge_l": "rougel",
    "spearman": "spearmanr spearman_rho spearman_correlation",
    "squad_exact_match": "squad_em",
    "wer": "word_error_rate",
}
_CANONICAL = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}

_REWRITES = (
    (r"[\s-]+", "_"),
    (r"_(score|binary)$", ""),
    (r"^(macro|micro|weighted|samples)_(.+)", r"\2_\1"),
    (r"^top_?(\d+)(_acc|_accuracy)?$", r"accuracy@\1"),
    (r"_?@_?|_(at|cut)_(?=\d)", "@"),
    (r"^acc@", "accuracy@"),
    (r"^trec_map", "map"),
    (r"^p[@_](?=\d)", "precision@"),
    (r"^(r@|recall_)(?=\d)", "recall@"),
    (r"^(mean_)?(pinball|quantile)(_loss)?", "pinball"),
    (r"^pinball_(?=\d)", "pinball@"),
    (r"^accuracy@1$", "accuracy"),
    (r"^(fbeta|f_beta)[@_]", "f"),
)


def names_trec_eval(name: str) -> bool:
    """Whether a name says that trec_eval's definition is meant, as `map_cut_10` does."""
    return bool(re.search(r"(?i)trec|cut", name))


def respelled(name: str) -> str:
    """A name in Holdout's own spelling, whether or not such a metric exists.

    >>> [respelled(name) for name in ("AUC", "Macro-F1", "top_5_accuracy", "ndcg_cut_10")]
    ['roc_auc', 'f1_macro', 'accuracy@5', 'ndcg@10']
    """
    name = name.strip().lower()
    for pattern, replacement in _REWRITES:
        name = re.sub(pattern, replacement, name)
    return _CANONICAL.get(name, name)
