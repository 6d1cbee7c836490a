import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from holdout_service.splits import Relations, run_strength
from holdout_service.vault.sealing.checks.groups import recurring_columns
from holdout_service.vault.sealing.checks.target_leaks import View, find_target_leaks

RNG = np.random.default_rng(0)
ORDER = np.arange(600)
PATIENTS = ORDER // 6


@pytest.mark.parametrize("classes", [2, 5])
def test_the_strength_of_runs_is_the_kappa_of_neighbours(classes):
    labels = np.repeat(RNG.integers(0, classes, 200), 3)
    expected = cohen_kappa_score(labels[:-1], labels[1:])
    assert run_strength(labels, ORDER, Relations()) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("relation", ["units", "owners"])
def test_a_patient_s_rows_are_no_run_but_a_run_of_patients_is(relation):
    relations = Relations(**{relation: PATIENTS})
    assert run_strength(RNG.integers(0, 2, 100)[PATIENTS], ORDER, relations) == 0
    assert run_strength(PATIENTS // 10 % 2, ORDER, relations) > 0.7


def test_runs_within_a_few_owners_are_found():
    labels = np.repeat(RNG.integers(0, 2, 120), 5)
    assert run_strength(labels, ORDER, Relations(owners=ORDER // 200)) > 0.7


@pytest.mark.parametrize("rows", [20, 100, 1000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.1] * 10])
def test_random_labels_have_no_runs(rows, shares):
    tables = np.random.default_rng(rows).choice(len(shares), (200, rows), p=shares)
    assert not any(run_strength(labels, np.arange(rows), Relations()) for labels in tables)


def test_a_series_is_a_leak_only_among_training_rows():
    walk = pl.Series(np.sin(ORDER / 20) + RNG.normal(0, 0.1, 600))
    days = pl.Series("day", ORDER + 19_000).cast(pl.Date).cast(pl.String).to_frame()
    for ids in (days, pl.DataFrame({"id": ORDER}), pl.DataFrame()):
        rows = View([walk], ids, ids, continuous=True)
        assert find_target_leaks(rows) == []
        assert len(find_target_leaks(rows, has_training_rows=True)) == ids.width


def test_a_target_that_grows_with_time_is_not_given_away_by_the_time_or_running_ids():
    inputs = pl.DataFrame({"id": ORDER, "day": ORDER * 2.0})
    relations = Relations(times=inputs["day"].to_numpy())
    rows = View([pl.Series(ORDER**2)], inputs[["id"]], inputs, True, None, "day", relations)
    assert find_target_leaks(rows, has_training_rows=True) == []


def test_group_numbers_that_sort_the_labels_are_a_leak():
    inputs = pl.DataFrame({"patient": PATIENTS})

    def found(labels):
        rows = View([pl.Series(labels[PATIENTS])], pl.DataFrame(), inputs, False, "patient")
        return [leak.column for leak in find_target_leaks(rows, has_training_rows=True)]

    assert found(np.arange(100) // 50) == ["patient"]
    assert found(RNG.integers(0, 2, 100)) == []


@pytest.mark.parametrize(
    "name",
    [
        *("patient_id", "PatientID", "patientid", "Patient", "patient_nbr", "subject#", "MRN"),
        *("user", "speaker", "Customer No.", "doc", "id_patient", "store_id", "file", "author"),
        *("household", "group", "hhid", "id_paciente", "Patientennummer", "PatNr", "患者ID"),
        *("用户", "пациент", "StudyInstanceUID", "id_lesion"),
    ],
)
def test_a_recurring_column_is_known_by_its_name(name):
    assert recurring_columns(pl.DataFrame({name: PATIENTS})) == [name]


def test_other_columns_that_recur_name_nobody():
    names = (
        "patient_age",
        "customer_type",
        "users",
        "valid",
        "paid",
        "category_id",
    )
    columns = dict.fromkeys(names, PATIENTS)
    columns |= {"student": ["yes", "no"] * 300, "member": ORDER % 2 == 0, "user": PATIENTS / 7}
    columns |= {"patient_id": ORDER, "doc_id": np.maximum(ORDER, 1), "site_id": [1] * 600}
    columns |= {"household": ORDER % 8, "key": ORDER % 12, "vendor_id": ORDER % 3}
    columns |= {"Name": [f"Ann {row % 580}" for row in ORDER]}
    assert recurring_columns(pl.DataFrame(columns)) == []
