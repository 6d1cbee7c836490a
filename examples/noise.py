"""Selecting features before cross-validation finds skill in pure noise. A sealed test set does not.

    python examples/noise.py [--repeats 10] [--features 200] [--out noise.png] [--hidden-inputs]

The labels are balanced and the features are random, so the true accuracy is always 50%.
The experiment seals many sets, and so runs on a throwaway vault. With hidden inputs, its
runner fits each pipeline and predicts, which takes a few seconds each time.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

from holdout_service.testing import temporary_vault

ROWS, KEPT = [50, 100, 200, 400, 800], [2, 5, 10, 25, 50, 100]
USUAL = {"rows": 100, "features kept": 10}
WAYS = ["CV, selected before the folds", "CV, selected in each fold", "sealed test rows"]


def experiment(vault, rows, seed):
    random = np.random.default_rng([rows, seed])
    data = random.normal(size=(rows, options.features)), random.permutation(rows) % 2
    noise = vault.split(
        f"noise-{rows}-{seed}",
        data,
        test=0.2,
        dev=0.1 if options.hidden_inputs else 0,  # A job rehearses on the dev rows.
        metrics=["accuracy"],
        hidden_inputs=options.hidden_inputs,
        quiet=True,
    )
    train = noise.train().to_pandas()
    x, y = train.drop(columns="target").to_numpy(), train["target"]

    for kept in KEPT if rows == USUAL["rows"] else [USUAL["features kept"]]:
        model = make_pipeline(SelectKBest(k=kept), NearestCentroid())
        leaky = cross_val_score(
            NearestCentroid(), SelectKBest(k=kept).fit_transform(x, y), y
        ).mean()
        honest = cross_val_score(model, x, y).mean()
        result = noise.evaluate(model, fit=True, dev_scores={"accuracy": leaky}, quiet=True)
        yield {
            "rows": rows,
            "features kept": kept,
            **dict(zip(WAYS, [leaky, honest, result.scores["accuracy"].value], strict=True)),
            "fitted and run": bool(result.ran and result.ran.fitted),
            "noted": any(note.code == "dev_score_above_interval" for note in result.notes),
        }


def plot(runs, path):
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for panel, varied, fixed in zip(panels, USUAL, reversed(USUAL), strict=True):
        groups = runs[runs[fixed] == USUAL[fixed]].groupby(varied)[WAYS]
        means, errors = 100 * groups.mean(), 100 * groups.sem()
        means.plot(ax=panel, yerr=errors, marker="o", capsize=3, logx=True, legend=False)
        panel.axhline(50, color="grey", linestyle=":")
        panel.set(title=f"{USUAL[fixed]} {fixed}", ylabel="accuracy (%) ± standard error")
        panel.set_xticks(means.index, means.index)
        panel.set_xlim(means.index[0] / 1.2, means.index[-1] * 1.2)
        panel.minorticks_off()
    panels[0].legend()
    figure.suptitle(f"Accuracy on {options.features} features of pure noise")
    figure.savefig(path, dpi=120)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=10)
parser.add_argument("--features", type=int, default=200, help="at least 100")
parser.add_argument("--out", default="noise.png")
parser.add_argument("--hidden-inputs", action="store_true")
options = parser.parse_args()

with temporary_vault(with_runner=options.hidden_inputs) as vault:
    seeds = range(options.repeats)
    runs = pd.DataFrame(run for n in ROWS for seed in seeds for run in experiment(vault, n, seed))
plot(runs, options.out)
for way in WAYS:
    print(f"{way}: {runs[way].mean():.1%}")
print(f"The vault noted the leaky score in {runs.noted.mean():.0%} of {len(runs)} results.")
if options.hidden_inputs:
    print(f"{runs['fitted and run'].sum()} of them were fitted and run.")
