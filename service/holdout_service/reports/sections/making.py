"""How the set was made, and which sets it is linked to."""

from collections.abc import Iterator
from typing import Any

from holdout._views.sets import UNSEEN_SET
from holdout._views.words import format_time, spaced
from holdout.protocol.actions import Action
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, declared, detected, prevented
from holdout_service.reports.record import Record
from holdout_service.tasks.base.options import TaskOptions, option_field
from holdout_service.vault.core.links import Kind, had_erased_rows
from holdout_service.vault.core.rules import SplitInfo
from holdout_service.vault.sealing.choices import OVERLAP, ROW_ORDER

SPLIT_METHODS = {"stratified": "at random within strata", "random": "at random", "time": "by time"}

_RELEASES = {
    "ladder": "Until the reveal, a score was shown only if it beat its entrant's best by "
    "its standard error.",
    "deferred": "No score was shown before the reveal, to custodians either.",
}

_OVERLAPS = ("once_train_rows", "once_dev_rows", "once_test_rows")
WEIGHTY_NOTES = {
    *("input_reveals_target", "id_reveals_target", "sorted_by_label", "full_digits"),
    *("test_part_overlaps", "groups_not_kept", "hidden_inputs_served", *_OVERLAPS),
}
# The other notes may quote a column or a file.
_QUOTE_NOTHING = {
    *("full_digits", "test_part_overlaps", "uneven_parts", "left_out_in_gap", "amended"),
    *("left_out_across_cut", "duplicates_together", "no_overlap", "overlap_not_checked"),
    *("overlap_dropped", "seed_keyed", "hidden_inputs_served", *_OVERLAPS),
}

_LINKS = {
    Kind.REPLACES: "It replaces {}. Looks at that set are not counted here.",
    Kind.REPLACED_BY: "It has been replaced by {}.",
    Kind.AMENDS: "It amends {}. Specs and looks carried over, and were scored "
    "again. Who held labels or fetched inputs before that, and what was refused, is in that "
    "set's report.",
    Kind.AMENDED_BY: "It was amended in {}, so the scores here rest on the old labels and rules.",
    Kind.SAME_ROWS: "The same rows are also sealed as {}. Looks at that set wear this one too, "
    "and are not counted here. Retiring that set frees its labels.",
}


def making(record: Record) -> list[Block]:
    return [*_origin(record), *_decisions(record), *_rules(record), *_warnings(record)]


def _origin(record: Record) -> Iterator[Block]:
    info, names = record.info, record.names
    sealer = f"{names.who(info.sealed_by)} on {format_time(info.sealed_at)}"
    if info.split:
        rows = info.split.rows
        parts = {"training": rows.train, "dev": rows.dev, "test": rows.test}
        sizes = listing(f"{count:,} {part}" for part, count in parts.items() if count)
        left_out = f", and {rows.left_out:,} left out" if rows.left_out else ""
        yield detected(f"Split and sealed by {sealer}: {sizes} rows{left_out}.")
        yield from _split(record, info.split)
    else:
        yield detected(f"Sealed by {sealer}, with {counted(info.rows, 'row')}.")
        yield declared(
            "The rows were chosen outside the vault. That they are apart from the training data, "
            "and like the data to come, is the sealer's word."
        )
    if description := names.text(info.description):
        yield declared(f"Its description: “{description}”")


def _split(record: Record, split: SplitInfo) -> Iterator[Block]:
    rule, names = split.rule, record.names

    def column(name: str | None) -> str | None:
        return name and f"“{names.of('Column', name)}”"

    if rule.test_came_cut:
        yield declared("The test rows came already cut. The vault chose only among the others.")
    settings = {
        "time column": column(rule.time),
        "test fraction": rule.test,
        "dev fraction": rule.dev,
        "test from": rule.test_from,
        "dev from": rule.dev_from,
        "gap": rule.gap,
        "folds": rule.folds,
        "seed": None if rule.method == "time" else rule.seed,
    }
    told = ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
    how = SPLIT_METHODS[rule.method] + (f" ({told})" if told else "")
    yield detected(f"The vault cut the parts {how}.")
    parts = "the parts that the vault cut"
    if rule.group:
        yield prevented(f"No group of {column(rule.group)} lies in two of {parts}.")
    if rule.text:
        yield prevented(
            f"No near-duplicates that it found in {column(rule.text)} lie in two of {parts}."
        )


def _decisions(record: Record) -> Iterator[Block]:
    if decisions := record.info.decisions:
        told = "; ".join(_decision(record, name, value) for name, value in decisions.items())
        yield declared(f"What the sealer decided: {told}.")


def _decision(record: Record, setting: str, value: Any) -> str:
    if setting == "drop_unlabelled":
        return "left out rows without a label"
    if value is False and setting in ("group", "text"):
        return "no groups" if setting == "group" else "no search for near-duplicates"
    if _is_a_choice(setting) or not isinstance(value, str | list):
        return f"{spaced(setting)} {value}"
    kind = "Column" if setting in ("drop", "keep", "group", "time", "text") else "Setting"
    values = value if isinstance(value, list) else [value]
    named = (
        name if name in (ROW_ORDER, OVERLAP) else record.names.of(kind, str(name))
        for name in values
    )
    verbs = {"drop": "dropped", "keep": "kept", "positive": "positive class"}
    what = verbs.get(setting, spaced(setting))
    return f"{what} {listing((f'“{name}”' for name in named), 50)}"


def _is_a_choice(setting: str) -> bool:
    """Whether its value is one of the vault's own words, which an anonymous report may show."""
    is_option = setting in TaskOptions.model_fields
    return setting == "task" or (is_option and bool(option_field(setting).choices))


def _rules(record: Record) -> Iterator[Block]:
    info = record.info
    metrics = [
        f"{record.names.setting(metric.name)} (v{metric.version})" for metric in info.metric_details
    ]
    rounding = "not rounded" if info.digits == "full" else "rounded"
    count = len(info.classes or ())
    classes = f" with {count:,} classes" if count > 2 else ""
    named = [f"the {_decision(record, *option)}" for option in info.task_options.items()]
    options = f" with {listing(named, 50)}" if named else ""
    yield prevented(
        f"Rows, metrics and rounding cannot change after sealing. The task is "
        f"{info.task}{classes}, scored by {listing(metrics, 50)}{options}, {rounding}."
    )
    if info.release in _RELEASES:
        yield prevented(_RELEASES[info.release])
    if info.private_rows:
        yield prevented(
            f"{info.private_rows:,} of the rows are private: no score on them is shown before "
            "the reveal."
        )


def _warnings(record: Record) -> Iterator[Block]:
    notes = [note for note in record.info.notes if note.code not in set(Kind)]
    notes = [note for note in notes if note not in record.info.faults]
    for fault in record.info.faults:
        told = f"{spaced(fault.code)}." if record.names.is_blind else f"“{fault.message}”"
        yield detected(f"After sealing, the vault found a fault: {told}", weighs=True)
    for note in notes:
        may_quote = record.names.is_blind and note.code not in _QUOTE_NOTHING
        told = f"{spaced(note.code)}." if may_quote else f"“{note.message}”"
        yield detected(f"At sealing, the vault noted: {told}", weighs=note.code in WEIGHTY_NOTES)
    if not record.oversees:
        yield prevented("Only custodians and reviewers read the warnings given at sealing.")
    elif not notes:
        yield detected("The checks at sealing gave no warning.")


def links(record: Record) -> Iterator[Block]:
    info, names = record.info, record.names
    for kind, text in _LINKS.items():
        if found := [link.test_set for link in info.links if link.kind is kind]:
            named = dict.fromkeys(names.of("Set", name) if name else UNSEEN_SET for name in found)
            weighs = kind not in (Kind.REPLACES, Kind.REPLACED_BY)
            yield detected(text.format(listing(named)), weighs=weighs)
    if changed := [spaced(change.setting) for change in info.changes]:
        yield detected(f"The amendment changed its {listing(changed, 20)}.")
    for entry in record.log.of(Action.AMEND).latest:
        if reason := names.text(entry.body["reason"]):
            yield declared(f"Why it was amended: {reason}")
    if had_erased_rows(info.notes):
        yield detected("All or most of its rows were in a set that was erased.", weighs=True)
    elif not info.links:
        twins = ", and no other has the same inputs, or the same labels from the same sealer"
        if info.hidden_inputs:  # whose fingerprint is bound to the sealer
            twins = ", and no other has the same labels from the same sealer"
        yield detected(
            "It neither replaces nor amends a set in this vault, none replaces or amends "
            f"it{twins if record.oversees else ''}."
        )
