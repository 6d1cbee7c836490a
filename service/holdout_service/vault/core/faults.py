"""Faults that were found in a set after sealing, as its custodians and reviewers see them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.store.schema import TestSet
from holdout_service.store.schema.base import Json

# What has left the vault cannot be called back, so these pass on to a successor.
LASTING = frozenset(
    {
        *("groups_in_training", "rows_in_training", "seed_shown", "rows_served"),
        *("losses_told_labels", "slices_told_labels", "one_forecast", "not_examined"),
    }
)
TARGET_LEAKS = frozenset({"input_reveals_target", "id_reveals_target", "sorted_by_label"})
# The warnings of version 0.1.0, by the fault that says the same today.
_RENAMED = {
    "positive_inferred": ("positive",),
    "word_among_numbers": ("class_like_missing",),
    "groups_not_kept": ("groups_not_kept", "groups_in_training"),
    "test_part_overlaps": ("rows_in_training", "groups_in_training"),
}


def faults_of(test_set: TestSet) -> list[Note]:
    return [Note.parse(fault) for fault in test_set.faults or ()]


def faults_with_advice(test_set: TestSet) -> list[Note]:
    """Return the set's faults, each with what to do about it unless the set is amended."""
    if test_set.amended_at:
        return [replace(fault, options=()) for fault in faults_of(test_set)]
    return [_with_advice(fault, test_set.name) for fault in faults_of(test_set)]


def _with_advice(fault: Note, name: str) -> Note:
    if fault.code in ("one_forecast", "not_examined"):
        return fault
    if fault.code in LASTING or not fault.options:
        replace_set = Option("replaces", name, "when you seal or split fresh rows")
        return Note(
            fault.code, f"{fault.message} No setting mends that.", (replace_set, *fault.options)
        )
    replace_set = Option(
        "replaces", name, "when you seal fresh rows, if submitters have these already"
    )
    options = (*fault.options, replace_set) if fault.code in TARGET_LEAKS else fault.options
    return Note(fault.code, f"{fault.message} Amend the set to settle this.", options)


def current_warnings(test_set: TestSet, dropped: Collection[str] = ()) -> list[Json]:
    """Return the warnings from sealing, without those that a fault repeats or about `dropped`."""
    faults = faults_of(test_set)
    codes = {fault.code for fault in faults}
    columns = {*dropped, *_columns(faults)}

    def is_outdated(warning: Json) -> bool:
        if warning["code"] == "sorted_by_label":
            return "row-order" in columns
        if warning["code"] in TARGET_LEAKS:
            return any(repr(column) in warning["message"] for column in columns)
        return not codes.isdisjoint(_RENAMED.get(warning["code"], [warning["code"]]))

    return [warning for warning in test_set.warnings if not is_outdated(warning)]


def _columns(faults: Iterable[Note]) -> set[str]:
    options = (option for fault in faults if fault.code in TARGET_LEAKS for option in fault.options)
    return {str(option.value) for option in options if option.name == "keep"}
