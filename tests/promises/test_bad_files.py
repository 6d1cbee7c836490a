"""A bad file costs nothing and tells nothing."""

import random

import pytest

import holdout
from tests.support.clients import http
from tests.support.data import LABELS, predictions
from tests.support.databases import behind_the_server
from tests.support.messages import refused_with
from tests.support.scenes import table

IDS = list(LABELS)
GOOD = table(id=IDS, prediction=predictions(10).values())


def with_lines(changes):
    lines = dict(enumerate(GOOD.decode().splitlines(), start=1)) | changes
    return "\n".join(line for line in lines.values() if line is not None).encode()


SEVERAL_FAULTS = with_lines({3: "r000,1", 5: "r003,7", 6: "r004,7", 9: "nobody,1", 101: None})


def test_one_reply_names_every_kind_of_problem_and_nothing_is_spent(vault, name):
    churn = vault.seal(name, LABELS, metrics=["accuracy"], looks=1)
    spec = churn.freeze({"model": "a"})

    with pytest.raises(holdout.InvalidFile) as refusal:
        churn.submit(spec, SEVERAL_FAULTS)

    found = {(it.count, it.lines) for it in refusal.value.problems}
    assert found == {(1, (3,)), (2, (5, 6)), (1, (9,)), (3, ())}
    (entry,) = churn.log(action="submit")
    assert (entry["outcome"], entry["look"], entry["body"]["code"]) == (
        "refused",
        None,
        "invalid_file",
    )
    result = churn.submit(spec, GOOD)
    assert (result.look, result.replayed, result.scores["accuracy"].value) == (1, False, 0.9)


def spoiled_files(count):
    rng = random.Random(0)
    cells = ["", "7", "nan", "-1", "0.5", "yes", "1,1", '"', "1e999", "0", "1"]
    for _ in range(count):
        lines = rng.sample(range(1, 102), rng.randint(1, 3))
        keys = [rng.choice([IDS[line - 2], IDS[line - 2], "r000", "x", ""]) for line in lines]
        yield with_lines(
            {n: f"{key},{rng.choice(cells)}" for n, key in zip(lines, keys, strict=True)}
        )


def test_what_a_file_is_told_does_not_depend_on_the_labels(vault, name):
    """Two sets differ in their labels alone. A file that passes the check is then scored."""
    others = {key: int(row % 5 == 0) for row, key in enumerate(IDS)}
    metrics = ["accuracy", "f1", "mcc"]
    sets = [
        vault.seal(f"{name}-{n}", it, metrics=metrics, looks=99)
        for n, it in enumerate([LABELS, others])
    ]
    statuses = set()
    with http(vault) as client:
        for number, file in enumerate([SEVERAL_FAULTS, GOOD, *spoiled_files(10)]):
            checks = [client.post(f"/test-sets/{it.name}/checks", content=file) for it in sets]
            assert checks[0].text == checks[1].text.replace(sets[1].name, sets[0].name)

            spec = sets[0].freeze({"file": number})
            sent = client.put(f"/test-sets/{sets[0].name}/submissions/{spec.hash}", content=file)
            statuses.add((checks[0].status_code, sent.status_code))
            assert sent.is_success or sent.json() == checks[0].json()
    assert statuses == {(200, 201), (422, 422)}


def test_a_check_never_opens_the_labels_and_damage_gives_no_score(vault, name):
    churn = vault.seal(name, LABELS, metrics=["accuracy"])
    with behind_the_server(vault.database) as connection:
        harmed = connection.exec_driver_sql(
            "UPDATE blob_chunks SET sealed = substr(sealed, 2) "
            "WHERE blob_id = (SELECT id FROM blobs WHERE name = "
            f"(SELECT id || '/answers' FROM test_sets WHERE name = '{name}'))"
        )
        assert harmed.rowcount == 1

    assert churn.check(GOOD).rows == 100
    with refused_with("damaged", cause="damaged_data"):
        churn.submit(churn.freeze({"model": "a"}), GOOD)
    assert churn.looks_left == 20


@pytest.mark.parametrize(
    ("labels", "metric"),
    [
        ([1] * 20, "roc_auc"),
        (["cat", "dog"] * 10, "rmse"),
        ([f"c{n}" for n in range(500)], "accuracy"),
    ],
)
def test_a_metric_that_the_labels_cannot_support_is_refused_at_sealing(vault, name, labels, metric):
    with pytest.raises(holdout.InvalidFile):
        vault.seal(name, labels, metrics=[metric])
    with pytest.raises(holdout.NotFound):
        vault.test_set(name)
