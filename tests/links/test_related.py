import secrets

import pytest

import holdout
from tests.splitting.tables import on_one_database, parts_of, people


def notes_of(test_set):
    return {note["code"]: note["message"] for note in test_set.refresh()["notes"]}


def seal(vault, name, table, **options):
    inputs = table.drop(columns="churned")
    return vault.seal(name, table[["id", "churned"]], inputs=inputs, **options)


@pytest.fixture
def table():
    """Rows that no other test has sealed."""
    return people(seed=secrets.randbits(32))


@on_one_database
def test_a_replacement_reports_rows_that_were_once_training_or_test_rows(vault, name, table):
    old = vault.split(name, table[:300], target="churned")
    train, _, test = parts_of(old)
    used = table[table.id.isin([*train.id[:7], *test.id[:3]]) | (table.index >= 300)]
    renumbered = used.assign(id=[f"new{row}" for row in range(110)])

    new = seal(vault, f"{name}-2", renumbered, replaces=name, keep="overlapping-rows")

    notes = notes_of(new)
    assert notes["once_train_rows"].startswith("7 of 110 rows")
    assert notes["once_test_rows"].startswith("3 of 110 rows")
    assert "once_dev_rows" not in notes
    assert new.name in notes_of(old)["replaced_by"]
    assert [entry["body"]["test_set"] for entry in old.log(action="link")] == [new.info["id"]]


def test_without_inputs_a_replacement_is_compared_by_id(sqlite_vault, name, table):
    labels = table[["id", "churned"]]
    sqlite_vault.seal(name, labels[:100])
    assert "no_overlap" in notes_of(sqlite_vault.seal(f"{name}-a", labels[100:], replaces=name))
    worn = sqlite_vault.seal(f"{name}-b", labels[90:], replaces=name, keep="overlapping-rows")
    assert notes_of(worn)["once_test_rows"].startswith("10 of 310 ")


def test_only_its_custodian_replaces_a_set(sqlite_vault, name, table, new_user):
    old, user = seal(sqlite_vault, name, table), new_user(sqlite_vault)
    with pytest.raises(holdout.NotFound):
        seal(user, f"{name}-2", table, replaces=name)
    old.grant(user.name, "submitter")
    with pytest.raises(holdout.NotAllowed):
        seal(user, f"{name}-2", table, replaces=name)


def test_the_same_rows_again_are_noted_on_both_sets_for_those_who_oversee(
    vault, name, table, new_user
):
    labels, submitter, reviewer = table[["id", "churned"]], new_user(vault), new_user(vault)
    first = vault.seal(name, labels)
    first.grant(submitter.name, "submitter")
    first.grant(reviewer.name, "reviewer")
    second = vault.seal(f"{name}-again", labels[::-1].to_csv(sep=";", index=False).encode())

    assert second.name in notes_of(first)["same_rows"]
    assert f"as {first.name}." in notes_of(second)["same_rows"]
    assert "a set that you cannot see" in notes_of(reviewer.test_set(name))["same_rows"]
    assert second.name not in str(list(reviewer.test_set(name).log()))
    assert "same_rows" not in notes_of(submitter.test_set(name))


def test_every_set_with_the_same_rows_is_told(sqlite_vault, name, table, new_user):
    same_labels = sqlite_vault.seal(name, table[["id", "churned"]])
    same_inputs = seal(new_user(sqlite_vault), f"{name}-inputs", table)
    seal(sqlite_vault, f"{name}-both", table)

    for earlier in (same_labels, same_inputs):
        assert "same_rows" in notes_of(earlier)
        assert len(list(earlier.log(action="link"))) == 1


def test_sealing_a_guess_tests_nothing_against_anothers_labels(sqlite_vault, name, table, new_user):
    seal(sqlite_vault, name, table)
    guesser = new_user(sqlite_vault)
    wrong = table.assign(churned=table.churned.to_numpy()[::-1])

    assert "same_rows" not in notes_of(guesser.seal(f"{name}-a", table[["id", "churned"]]))
    # The same inputs are noticed, whatever the labels.
    note = notes_of(seal(guesser, f"{name}-b", wrong.sample(frac=1)))["same_rows"]
    assert "a set that you cannot see" in note
    assert name not in note


def test_splitting_a_table_again_with_another_seed_is_noted(sqlite_vault, name, table):
    first, second = (
        sqlite_vault.split(f"{name}-{seed}", table, target="churned", seed=seed) for seed in (1, 2)
    )
    assert second.name in notes_of(first)["same_rows"]
    assert first.name in notes_of(second)["same_rows"]


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_second_split_asks_before_it_serves_the_test_labels_of_a_shared_set(
    sqlite_vault, name, table, new_user, has_ids
):
    def split(suffix, **options):
        data = table if has_ids else table.drop(columns="id")
        return sqlite_vault.split(name + suffix, data, target="churned", quiet=True, **options)

    first = split("a")
    first.grant(new_user(sqlite_vault).name, "submitter")
    split("b", metrics=["f1"])  # the same parts
    with pytest.raises(holdout.InvalidFile) as refusal:
        split("c", seed=1)
    assert [problem.code for problem in refusal.value.problems] == ["earlier_test_served"]

    apart = split("c", seed=1, drop="overlapping-rows")
    assert not first.leaks([apart.train(), apart.dev()])
    kept = split("d", seed=1, keep="overlapping-rows")
    assert first.leaks(kept.train())
    assert "earlier_test_served" in notes_of(kept)

    first.close()
    first.retire()
    assert "earlier_test_served" not in notes_of(split("e", seed=2))


def test_a_successor_hears_of_its_first_labels_being_sealed_again(sqlite_vault, name, table):
    labels = table[["id", "churned"]]
    fix = {labels.id[0]: "yes" if labels.churned[0] == "no" else "no"}
    successor = sqlite_vault.seal(name, labels).amend(fix, name=f"{name}-2", reason="a typo")
    again = sqlite_vault.seal(f"{name}-again", labels)
    assert again.name in notes_of(successor)["same_rows"]


def test_a_replacement_is_compared_with_every_set_before_it(sqlite_vault, name, table):
    seal(sqlite_vault, name, table[:100])
    seal(sqlite_vault, f"{name}-2", table[200:], replaces=name)
    third = seal(
        sqlite_vault, f"{name}-3", table[95:200], replaces=f"{name}-2", keep="overlapping-rows"
    )
    assert notes_of(third)["once_test_rows"].startswith("5 of 105 rows")
