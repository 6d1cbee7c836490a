"""Erased rows are recognised when most come back, and nothing that is kept tells of one."""

import base64
import gzip
import itertools
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store.schema import TestSet as Stored
from holdout_service.vault.sealing import sketches
from tests.erasing.marked import files_of
from tests.support import stand_ins
from tests.support.data import LABELS
from tests.support.databases import behind_the_server
from tests.support.messages import codes
from tests.support.operating import serving

WORN = "rows_erased_before"
_SEEDS = itertools.count()


def people(rows=800, positive=0.3):
    rng = np.random.default_rng([18, next(_SEEDS)])
    return pl.DataFrame(
        {
            "id": rng.permutation(rows),
            "age": rng.integers(18, 90, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "town": rng.choice(["Faro", "Lyon", "Graz"], rows),
            "y": np.where(rng.random(rows) < positive, "yes", "no"),
        }
    )


def seal(vault, name, table, *, inputs=True, **settings):
    settings |= {"inputs": table.drop("y")} if inputs else {}
    return vault.seal(name, table["id", "y"], metrics="accuracy", **settings)


def look(test_set, table):
    return test_set.submit(test_set.freeze({"a": 0}), table.select("id", y=pl.lit("no")))


def erase(test_set):
    test_set.erase(reason="asked to", confirm=test_set.name)


@pytest.mark.parametrize("inputs", [True, False])
def test_rows_are_recognised_with_a_few_removed_or_added(sqlite_vault, name, inputs, tmp_path):
    table = people()
    look(old := seal(sqlite_vault, name, table, inputs=inputs), table)
    erase(old)
    changed = pl.concat([table[10:], people(10).with_columns(pl.col("id") + 800)]).reverse()
    if inputs:  # Other ids, and the columns in another order.
        changed = changed.with_columns(pl.format("p{}", "id"))[:, ::-1]

    result = look(again := seal(sqlite_vault, f"{name}-2", changed, inputs=inputs), changed)

    assert WORN in codes(result)
    told = holdout.verify(result.receipt.save(tmp_path / "receipt.json"), key=sqlite_vault.key())
    assert told.raw["files"][0]["erased_looks"] == 1
    assert WORN in codes(again.amend(name=f"{name}-3", metrics="f1", reason="another metric"))
    assert WORN not in codes(seal(sqlite_vault, f"{name}-4", people(), inputs=inputs))


@pytest.mark.heavy
def test_a_table_that_is_split_again_is_recognised_and_the_looks_add_up(sqlite_vault, name):
    table = people(2000)
    for turn in range(3):
        cut = sqlite_vault.split(f"{name}-{turn}", table[turn:], target="y", metrics="accuracy")
        told = [note.message for note in cut.notes if note.code == WORN]
        assert [f"had {turn} look" in message for message in told] == [True] * bool(turn)
        look(cut, cut.inputs(cut.freeze({"a": 0})).to_polars())
        erase(cut)


def test_rows_that_were_sealed_again_before_the_erasure_are_told(sqlite_vault, name, new_user):
    table = people()
    look(old := seal(sqlite_vault, name, table), table)
    again = seal(sqlite_vault, f"{name}-2", table[1:])
    fresh = seal(sqlite_vault, f"{name}-3", people())
    anothers = seal(new_user(sqlite_vault), f"{name}-4", table)
    erase(old)

    again.set_gate(at_least={"accuracy": 0.5})
    assert WORN in codes(result := look(again, table[1:]))
    assert WORN in codes(again.gate(result.spec))
    assert "no other has the same" not in str(again.report())
    assert WORN not in codes(look(fresh, table))
    assert WORN not in codes(look(anothers, table))
    assert WORN in [note["code"] for note in anothers.refresh()["notes"]]


@pytest.mark.parametrize("is_hidden", [True, False])
def test_sealing_tests_no_guess_at_anothers_labels_or_hidden_inputs(
    sqlite_vault, name, monkeypatch, is_hidden
):
    table = people(200).select(id=pl.format("test{}", "id"), x="income", y="age")
    monkeypatch.setattr(stand_ins, "TEST_ROWS", table.to_dicts())
    with stand_ins.Bench(sqlite_vault, name, hidden_inputs=is_hidden) as bench:
        bench.run(bench.sam, 1)
        sealer, guesser = map(bench.client_of, (bench.cora, bench.user("kim", "custodian")))
        erase(guesser.test_set(name))

        def is_told(user, suffix, labels, **inputs):
            return WORN in codes(user.seal(name + suffix, labels, metrics="mae", **inputs))

        unlabelled = {"labels": table.select("id", y=-pl.col("y")), "inputs": table["id", "x"]}
        assert not is_told(guesser, "a", table["id", "y"])
        assert is_told(guesser, "b", **unlabelled) != is_hidden
        assert is_told(sealer, "c", table["id", "y"])
        assert is_told(sealer, "d", **unlabelled)


def test_fresh_rows_that_agree_by_chance_are_fresh(sqlite_vault, name):
    """Both number their rows, nearly all labels are `no`, and the inputs take few values."""
    old, new = (people(2000, positive=0.05).drop("income") for _ in range(2))
    old, new = (t.with_columns(day=pl.Series(people(2000)["age"] % 9)) for t in (old, new))
    look(first := seal(sqlite_vault, name, old), old)
    erase(first)
    assert WORN not in codes(seal(sqlite_vault, f"{name}-2", new))
    assert WORN in codes(seal(sqlite_vault, f"{name}-3", old[1:]))


def test_a_replacement_is_compared_with_the_sets_before_an_erased_one(sqlite_vault, name):
    seal(sqlite_vault, name, table := people(100))
    between = seal(sqlite_vault, f"{name}-2", people(100), replaces=name)
    seal(sqlite_vault, f"{name}-3", people(100), replaces=between.name)
    erase(between)
    with pytest.raises(holdout.InvalidFile, match="not fresh"):
        seal(sqlite_vault, f"{name}-4", table, replaces=f"{name}-3")


def test_no_hash_of_the_whole_table_is_left(data, database):
    with serving(data, database) as admin:
        look(old := seal(admin, "asked", table := people()), table)
        with behind_the_server(database) as connection:
            query = sa.select(Stored.labels_fingerprint, Stored.inputs_fingerprint)
            hashes = connection.execute(query).one()
        erase(old)
        left = files_of(database)
        assert not any(each in left or each.hex().encode() in left for each in hashes)
        assert WORN in codes(seal(admin, "again", table[1:]))


@pytest.mark.parametrize(("rows", "most_odds"), [(100, 9), (1024, 2.2), (4096, 1.5)])
def test_one_row_barely_shows_in_a_sketch(rows, most_odds):
    """Even to whoever has the key: its bit is set only a little more often than a stranger's."""
    key, rng = b"k" * 32, np.random.default_rng(rows)
    members, strangers = rng.integers(0, 2**64, (2, rows), np.uint64)
    places = [sketches._places(key, hashes) for hashes in (members, strangers)]
    rates = np.zeros(2)
    for _ in range(turns := 20_000 // rows):
        sketch = sketches.sketch_of(key, [sketches.RowHashes([members])])
        bits = np.unpackbits(np.frombuffer(base64.b64decode(sketch["bits"]), np.uint8))
        rates += [bits[each].mean() / turns for each in places]
    assert rates[0] / rates[1] < most_odds * 1.15
    assert (1 - rates[1]) / (1 - rates[0]) < most_odds * 1.15
    assert sketches.recognises(key, sketch, sketches.RowHashes([members[3:]]))
    assert not sketches.recognises(key, sketch, sketches.RowHashes([strangers]))


def test_row_hashes_are_those_that_stored_sketches_rest_on():
    table = pl.DataFrame({"Age": [3, None], "town": ["Faro", None], "x": [-0.0, 1.5]})
    hashes = sketches._hashes(table.get_columns())
    assert sketches._places(b"k" * 32, hashes).tolist() == [7552, 67523]


@pytest.mark.heavy
def test_a_stored_sketch_still_knows_its_rows(data):
    kept = Path(__file__).parents[1] / "compatibility" / "format-2"
    data.mkdir()
    for file in ("vault.key", "admin.token"):
        shutil.copyfile(kept / file, data / file)
    (data / "vault.db").write_bytes(gzip.decompress((kept / "vault.db.gz").read_bytes()))
    with serving(data) as admin:
        rest = {f"gone-{row}": label for row, label in list(LABELS.items())[1:]}
        assert WORN in codes(admin.seal("again", rest))
