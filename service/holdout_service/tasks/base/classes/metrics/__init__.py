"""The metrics that tasks with classes share."""

ALIASES = {
    "accuracy": "acc",
    "average_precision": "ap auprc aucpr auc_pr pr_auc average_precision_macro",
    "balanced_accuracy": "bacc balanced_acc",
    "brier": "brier_score_loss brier_loss",
    "hamming_loss": "hamming",
    "jaccard": "iou",
    "kappa": "cohen_kappa cohens_kappa",
    "kappa_quadratic": "qwk quadratic_kappa quadratic_weighted_kappa",
    "log_loss": "logloss mlogloss cross_entropy nll",
    "mcc": "matthews matthews_corrcoef matthews_correlation",
    "recall": "sensitivity tpr",
    "roc_auc": "auc auroc auc_roc rocauc roc_auc_ovr roc_auc_macro auc_macro mean_column_auc mcauc",
    "roc_auc_weighted": "roc_auc_ovr_weighted auc_weighted",
}
REWRITES = (
    (r"^(macro|micro|weighted|samples)_(.+)", r"\2_\1"),
    (r"^top_?(\d+)(_acc|_accuracy)?$", r"accuracy@\1"),
    (r"^acc@", "accuracy@"),
    (r"^accuracy@1$", "accuracy"),
    (r"^(fbeta|f_beta)[@_]", "f"),
)
