"""Transforms of every temper, and `evaluate`'s checks of a fitted model without a vault."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import cluster, decomposition, impute, kernel_approximation, manifold, preprocessing
from sklearn import feature_selection as selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomTreesEmbedding
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsTransformer, NeighborhoodComponentsAnalysis
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier

from holdout._models.checks.fit import FitCheck
from holdout._models.estimators.predictor import Predictor

NUMBERS = [f"n{n}" for n in range(12)]
GAPPY, WORDS = ["gappy", "n0"], ["town"]


def noise(rows=150, seed=0):
    """Nothing in it tells the label."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.gamma(3, size=(rows, len(NUMBERS))), columns=NUMBERS)
    words = random.zipf(1.3, size=(rows, 6)) % 500
    return frame.assign(
        id=[f"r{seed}-{n}" for n in range(rows)],
        gappy=np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
        town=[f"t{n}" for n in random.integers(0, 6, rows)],
        text=[" ".join(f"w{n}" for n in row) for row in words],
        y=random.integers(0, 2, rows),
    )


def checked(model, train, scored, parts=(), task="binary", features=None):
    """The leak that `evaluate` finds, unless it refuses the model."""
    offered = {
        name: "number" if dtype.kind in "iuf" else "text"
        for name, dtype in scored.dtypes.items()
        if name != "y"
    }
    info = {
        "value_type": "number" if task == "regression" else "class",
        "classes": ["0", "1"] if task == "binary" else None,
        "columns": {"id": ["id"], "target": ["y"], "group": None, "time": None, "text": None},
        "metric_details": [{"name": "any", "takes": "classes"}],
        "tables": {"inputs": offered},
    }
    predictor = Predictor.of(
        model, info, inputs=None, train=train, features=features, columns=None, threshold=None
    )
    check = FitCheck(predictor, info, train, scored.drop(columns="y"), lambda: list(parts))
    check.require_same_inputs(is_order_given=features is not None)
    return check.leaked_transform(only_frozen=False)


def around(fitted_step, train, columns):
    """A pipeline put together from a step that is fitted already."""
    model = RidgeClassifier().fit(fitted_step.transform(train[columns]), train.y)
    return Pipeline([("step", fitted_step), ("model", model)])


class Centre(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.feature_names_in_, self.means_ = x.columns, x.mean()
        return self

    def transform(self, x):
        return x - self.means_


class PickAny(Centre):
    """Draws from a generator of its own, among few outcomes."""

    def fit(self, x, y=None):
        self.sign_ = int(np.random.default_rng().choice([-1, 1]))
        return super().fit(x)

    def transform(self, x):
        return self.sign_ * super().transform(x)


class FirstSeen(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.feature_names_in_, self.towns_ = x.columns, pd.Index(x.town.unique())
        return self

    def transform(self, x):
        return self.towns_.get_indexer(x.town)[:, None]


def jitter(x):
    return x + np.random.default_rng().normal(size=x.shape)


def nested():
    numbers = make_column_transformer(
        (impute.SimpleImputer(), [1]), remainder=preprocessing.RobustScaler()
    )
    return make_column_transformer(
        (make_pipeline(numbers, decomposition.PCA(2)), ["n0", "gappy", "n1"]),
        (preprocessing.OneHotEncoder(), make_column_selector("town")),
        (TfidfVectorizer(), "text"),
    )


def then_scaled(step):
    return make_pipeline(step, preprocessing.StandardScaler(with_mean=False))


def from_model(model):
    return selection.SelectFromModel(model, max_features=3, threshold=-np.inf)


TREES = partial(ExtraTreesClassifier, 5)

# Whichever rows they are fitted on, these leave a trace. Each has the columns that it takes.
COMMON = {
    "scaler": (preprocessing.StandardScaler(), NUMBERS),
    "mean imputer": (impute.SimpleImputer(), GAPPY),
    "k best": (selection.SelectKBest(k=3), NUMBERS),
    "chi2": (selection.SelectKBest(selection.chi2, k=3), NUMBERS),
    "tf-idf": (TfidfVectorizer(), "text"),
    "one's own": (Centre(), NUMBERS),
    "unseeded k-means": (cluster.KMeans(2), NUMBERS),
    "unseeded forest": (from_model(TREES()), NUMBERS),
    "target encoder": (then_scaled(preprocessing.TargetEncoder()), WORDS),
    "nested": (nested(), ["n0", "n1", "gappy", "town", "text"]),
}
RARER = {
    "min-max": (preprocessing.MinMaxScaler(), NUMBERS),
    "max-abs": (preprocessing.MaxAbsScaler(), NUMBERS),
    "robust": (preprocessing.RobustScaler(), NUMBERS),
    "power": (preprocessing.PowerTransformer(), NUMBERS[:2]),
    "quantiles": (preprocessing.QuantileTransformer(n_quantiles=20), NUMBERS),
    "bins": (preprocessing.KBinsDiscretizer(), NUMBERS),
    "splines": (preprocessing.SplineTransformer(), NUMBERS),
    "median imputer": (impute.SimpleImputer(strategy="median", add_indicator=True), GAPPY),
    "knn imputer": (impute.KNNImputer(), GAPPY),
    "iterative imputer": (impute.IterativeImputer(), GAPPY),
    "percentile": (selection.SelectPercentile(percentile=30), NUMBERS),
    "mutual information": (selection.SelectKBest(selection.mutual_info_classif, k=3), NUMBERS),
    "elimination": (selection.RFE(LogisticRegression(), n_features_to_select=3, step=3), NUMBERS),
    "linear model": (from_model(LogisticRegression(solver="liblinear")), NUMBERS),
    "seeded forest": (from_model(TREES(random_state=0)), NUMBERS),
    "one tree": (from_model(DecisionTreeClassifier(max_depth=3)), NUMBERS),
    "pca": (decomposition.PCA(3, whiten=True), NUMBERS),
    "randomised pca": (decomposition.PCA(1, svd_solver="randomized", n_oversamples=1), NUMBERS),
    "incremental pca": (decomposition.IncrementalPCA(2, batch_size=30), NUMBERS),
    "kernel pca": (then_scaled(decomposition.KernelPCA(2, kernel="rbf")), NUMBERS),
    "discriminants": (LinearDiscriminantAnalysis(), NUMBERS),
    "counts": (CountVectorizer(), "text"),
    "neighbours": (KNeighborsTransformer(), NUMBERS),
    "union": (make_union(decomposition.PCA(2), selection.SelectKBest(k=1)), NUMBERS),
    "after a function": (then_scaled(preprocessing.FunctionTransformer(np.log1p)), NUMBERS),
    "polynomials": (then_scaled(preprocessing.PolynomialFeatures()), NUMBERS[:3]),
}
# No refit can tell what these were fitted on.
FICKLE = {
    "own generator": (PickAny(), NUMBERS),
    "first seen": (FirstSeen(), WORDS),
    "after noise": (then_scaled(preprocessing.FunctionTransformer(jitter)), NUMBERS),
    "seeded landmarks": (kernel_approximation.Nystroem(n_components=5, random_state=0), NUMBERS),
}
RARER_FICKLE = {
    "projection": (then_scaled(GaussianRandomProjection(3)), NUMBERS),
    "fourier": (kernel_approximation.RBFSampler(n_components=5), NUMBERS),
    "ica": (then_scaled(decomposition.FastICA(2)), NUMBERS),
    "nmf": (then_scaled(decomposition.NMF(2, init="random")), NUMBERS),
    "svd": (then_scaled(decomposition.TruncatedSVD(2)), NUMBERS),
    "factors": (decomposition.FactorAnalysis(2), NUMBERS),
    "topics": (then_scaled(decomposition.LatentDirichletAllocation(2, max_iter=2)), NUMBERS),
    "mini-batches": (cluster.MiniBatchKMeans(2, batch_size=32, random_state=0), NUMBERS),
    "birch": (cluster.Birch(threshold=4), NUMBERS),
    "isomap": (then_scaled(manifold.Isomap()), NUMBERS),
    "local embedding": (then_scaled(manifold.LocallyLinearEmbedding()), NUMBERS),
    "components": (NeighborhoodComponentsAnalysis(2, max_iter=3), NUMBERS),
    "boltzmann": (BernoulliRBM(3, n_iter=2, random_state=0), NUMBERS),
    "tree embedding": (then_scaled(RandomTreesEmbedding(3)), NUMBERS),
    "subsampled": (preprocessing.QuantileTransformer(n_quantiles=9, subsample=40), NUMBERS),
    "k-means bins": (preprocessing.KBinsDiscretizer(3, strategy="kmeans"), NUMBERS),
    "posterior": (then_scaled(impute.IterativeImputer(sample_posterior=True, max_iter=2)), GAPPY),
    "elimination by cv": (selection.RFECV(RidgeClassifier(), step=4, cv=3), NUMBERS),
    "one-hot": (preprocessing.OneHotEncoder(), WORDS),
    "in place": (preprocessing.StandardScaler(copy=False), NUMBERS),
}
