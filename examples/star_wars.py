"""Who calls themselves a Star Wars fan? From a survey's published file to one test score.

    python examples/star_wars.py StarWars.csv [--hidden-inputs]

The file is star-wars-survey/StarWars.csv in https://github.com/fivethirtyeight/data, by
FiveThirtyEight, under CC BY 4.0. Its labels are the respondents' own answers. With hidden inputs,
the vault's runner makes the final fit and the predictions.
"""

import sys

from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import holdout


class WithoutOutliers(ClassifierMixin, BaseEstimator):
    """Leaves outliers out of the fit, in each fold. Every test row still gets a prediction."""

    def __init__(self, model, share=0.03):
        self.model, self.share = model, share

    def fit(self, x, y):
        is_usual = LocalOutlierFactor(contamination=self.share).fit_predict(x) == 1
        self.model_ = clone(self.model).fit(x[is_usual], y[is_usual])
        self.classes_ = self.model_.classes_
        return self

    def predict(self, x):
        return self.model_.predict(x)

    def predict_proba(self, x):
        return self.model_.predict_proba(x)


fans = holdout.Vault().split(
    "star-wars",
    sys.argv[1],
    header_rows=2,
    drop_unlabelled=True,
    target="#3",
    metrics=["roc_auc", "accuracy"],
    test=0.2,
    dev=0.15,
    folds=5,
    seed=0,
    hidden_inputs="--hidden-inputs" in sys.argv,
)

# Every step that learns from rows is inside the pipeline, so it sees only the rows it is fitted on.
ranks = make_pipeline(SimpleImputer(strategy="median"), KBinsDiscretizer(3, strategy="uniform"))
answers = make_pipeline(
    SimpleImputer(strategy="constant", fill_value="no answer"),
    OneHotEncoder(handle_unknown="ignore"),
)
encode = make_column_transformer(
    (ranks, make_column_selector(dtype_include="number")),
    (answers, make_column_selector(dtype_exclude="number")),
    sparse_threshold=0,
)
classify = make_pipeline(
    VarianceThreshold(), SelectKBest(), PCA(10, svd_solver="full"), LogisticRegression()
)
grid = {
    "withoutoutliers__model__selectkbest__k": [20, 80],
    "withoutoutliers__model__logisticregression__C": [0.1, 1],
}
search = GridSearchCV(make_pipeline(encode, WithoutOutliers(classify)), grid, scoring="roc_auc")

# The search chooses by the set's folds of the train part, and the dev rows rehearse its choice.
print(fans.evaluate(search, fit="train+dev", on="dev"))

# The choice is made. The final fit may use the dev rows too, since the spec says that it does.
print(fans.evaluate(search, fit="train+dev", name="logistic"))
