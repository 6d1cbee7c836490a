"""Whatever a set hands out for training is never a leak, however it was split."""

import pandas as pd
import pytest

from tests.splitting.tables import people, sentences

TABLE = people(300).assign(
    review=[f"{text} {row % 2}" for row, text in enumerate(sentences(150) * 2)]
)
NUMBERED = [part.assign(id=range(1, len(part) + 1)) for part in (TABLE[:240], TABLE[::5])]
FEW = pd.DataFrame({"id": range(300), "old": TABLE.age > 50, "rich": TABLE.income > 2e4})


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE.drop(columns="household"), {}),
        (TABLE, {"group": "household"}),
        (TABLE.drop(columns="household"), {"text": "review"}),
        (TABLE.drop(columns="review"), {"time": "day"}),
        (NUMBERED[0], {"test_data": NUMBERED[1], "group": "household"}),
        (FEW.assign(churned=TABLE.churned), {}),
        (FEW.assign(churned=TABLE.churned).drop(columns="id"), {}),
    ],
    ids=["random", "group", "text", "time", "cut before", "few rows", "few rows and no ids"],
)
def test_a_splits_own_parts_are_no_leak(sqlite_vault, name, table, options):
    test_set = sqlite_vault.split(name, table, target="churned", quiet=True, **options)
    train, dev = test_set.train().to_pandas(), test_set.dev().to_pandas()
    features = train.drop(columns=["id", "churned"], errors="ignore")

    for honest in train, [train, dev], features, train.sample(500, replace=True, random_state=0):
        assert test_set.leaks(honest).findings == []
    assert test_set.leaks(train, on="dev").findings == []
    assert test_set.leaks([train, dev], on="dev").too_large
    assert "test_data" in options or test_set.leaks(table).too_large
