"""Whatever a set hands out for training is never a leak, however it was split."""

import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests.leaks.exam import heavy_but
from tests.splitting.tables import people, sentences

TABLE = people(300).assign(
    review=[f"{text} {row % 2}" for row, text in enumerate(sentences(150) * 2)]
)
NUMBERED = [part.assign(id=range(1, len(part) + 1)) for part in (TABLE[:240], TABLE[::5])]
FEW = pd.DataFrame({"id": range(300), "old": TABLE.age > 50, "rich": TABLE.income > 2e4})
SPLITS = {
    "random": (TABLE.drop(columns="street"), {}),
    "group": (TABLE, {"group": "street"}),
    "text": (TABLE.drop(columns="street"), {"text": "review"}),
    "time": (TABLE.drop(columns="review"), {"time": "day"}),
    "cut before": (
        NUMBERED[0],
        {"test_data": NUMBERED[1], "group": "street", "keep": "overlapping-rows"},
    ),
    "few rows": (FEW.assign(churned=TABLE.churned), {}),
    "few rows and no ids": (FEW.assign(churned=TABLE.churned).drop(columns="id"), {}),
}


@pytest.mark.parametrize("split", heavy_but(["cut before", "few rows and no ids"], SPLITS))
def test_a_splits_own_parts_are_no_leak(sqlite_vault, name, split):
    table, options = SPLITS[split]
    test_set = sqlite_vault.split(name, table, target="churned", quiet=True, **options)
    train, dev = test_set.train().to_pandas(), test_set.dev().to_pandas()
    features = train.drop(columns=["id", "churned"], errors="ignore")

    for honest in train, [train, dev], features, train.sample(500, replace=True, random_state=0):
        assert test_set.leaks(honest).findings == []
    assert test_set.leaks(train, on="dev").findings == []
    assert test_set.leaks([train, dev], on="dev").too_large
    assert "test_data" in options or test_set.leaks(table).too_large


def test_a_dropped_id_is_not_compared_so_it_tells_nothing(sqlite_vault, name):
    iris = load_iris(as_frame=True).frame.rename_axis("Id").reset_index()
    others = iris.assign(**{column: iris[column] + 0.013 for column in iris.columns[1:5]})
    test_set = sqlite_vault.split(name, iris, target="target", drop="Id", quiet=True)

    assert test_set.leaks(iris).leaked == test_set.rows
    asked = [test_set.leaks(others.assign(Id=ids)).raw for ids in (iris.Id, iris.Id + 1000)]
    assert asked[0]["leaked"] == asked[1]["leaked"]
    assert "shared_ids" not in [finding["code"] for finding in asked[0]["findings"]]
