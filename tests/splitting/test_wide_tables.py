"""Tables with many columns are worked on in stacks, with the results of one column at a time."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata

from holdout_service import datasets, splits
from holdout_service.splits.cells import stack_columns, stack_values
from holdout_service.splits.target_leaks.dependence import rank_correlation

CELLS = [
    *("1", "0", "-3", "007", "1.5", "1,5", "1,250", "0,125", "1e5", "9" * 20, "5%", " 4"),
    *("NA", "nan", "", None, "true", "False", "inf", "i.n.f", "x", "e5", "2020-01-02"),
]


def odd_columns(count):
    rng = np.random.default_rng(0)
    drawn = (rng.choice(rng.choice(len(CELLS), rng.integers(1, 4)), 6) for _ in range(count))
    return [pl.Series(f"c{n}", [CELLS[at] for at in c], pl.String) for n, c in enumerate(drawn)]


def samples(seed, columns, rows=100):
    rng = np.random.default_rng(seed)
    makers = (
        lambda: rng.normal(size=rows).round(3),
        lambda: rng.poisson(3000, rows),
        lambda: rng.choice(["AA", "AB", "BB"], rows),
        lambda: rng.choice(["NA", "1.5", "2"], rows),
    )
    genes = {f"gene{n}": makers[n % 4]() for n in range(columns)}
    ids = [f"s{seed}-{n}" for n in rng.permutation(rows)]
    return pl.DataFrame({"id": ids, **genes, "label": rng.integers(0, 2, rows)})


def test_columns_get_the_types_that_each_would_get_alone():
    columns = odd_columns(100)
    for cells, together in zip(columns, datasets.typed(pl.DataFrame(columns)), strict=True):
        alone = datasets.typed(cells.to_frame()).to_series()
        assert together.equals(alone, check_dtypes=True, check_names=True), cells.to_list()


def test_pairs_are_spelled_alike_as_each_would_be_alone():
    columns = odd_columns(25)
    pairs = list(pairwise(columns))
    for pair, together in zip(pairs, stack_columns(pairs), strict=True):
        assert together.equals(stack_values(*pair), check_dtypes=True)


def test_rank_correlations_with_ties_and_gaps_equal_scipys():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((5, 60)) < 0.2, np.nan, rng.integers(0, 20, (5, 60)))
    targets = rng.permuted(np.tile(np.arange(60.0), (2, 1)), axis=1)

    found = rank_correlation(values, targets, evidence=3)

    for column, scores in zip(values, found, strict=True):
        known = ~np.isnan(column)
        ranks = rankdata(column[known])
        assert scores == pytest.approx([abs(np.corrcoef(ranks, t[known])[0, 1]) for t in targets])


def test_each_leak_is_found_among_thousands_of_columns():
    table = samples(0, 3000)
    label = pl.col("label")
    inputs = table.with_columns(
        gene4=label.cast(pl.Float64),
        gene1501=label.shift(2, fill_value=0),
        gene2502=label.replace_strict({0: "AA", 1: "BB"}),
        gene2999=pl.format("scan_{}.png", label),
    ).drop("id", "label")

    found = splits.find_dependent_columns([table["label"]], table[:, :1], inputs, continuous=False)

    assert [(leak.column, leak.how) for leak in found] == [
        ("gene4", "is a copy of the target"),
        ("gene1501", "is a copy of the target 2 rows further up"),
        ("gene2502", "is a relabelling of the target"),
        ("gene2999", "spells out the target"),
    ]


@pytest.mark.heavy
def test_more_columns_take_no_more_queries(sqlite_vault, name, tmp_path, monkeypatch):
    """A query of polars' costs as much as a thousand cells. There were twenty for each column."""
    collect, queries = pl.LazyFrame.collect, []

    def counted(*args, **options):
        queries.append(1)
        return collect(*args, **options)

    def count(columns):
        data, other = samples(columns, columns), samples(columns + 1, columns)
        files = tmp_path / "data.csv", tmp_path / "inputs.csv"
        data.write_csv(files[0], quote_style="non_numeric")
        other.drop("label").write_csv(files[1])
        queries.clear()
        parts = sqlite_vault.split(f"{name}-{columns}", files[0], target="label", quiet=True)
        parts.train().save(tmp_path / "train.csv")
        assert not parts.leaks(files[1]).findings
        fixes = parts.template().to_polars().with_columns(label=pl.int_range(pl.len()) % 2)
        parts.amend(fixes, name=f"{name}-{columns}-2", reason="why")
        sqlite_vault.seal(f"{name}-{columns}-3", other.select("id", "label"), inputs=files[1])
        return len(queries)

    monkeypatch.setattr(pl.LazyFrame, "collect", counted)
    few, many = count(240), count(480)

    assert 0 < many < few + 50
