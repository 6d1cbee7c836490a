"""Today's checks on a split whose parts stand. What train and dev have served cannot be undone."""

from dataclasses import replace

import polars as pl

from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout_service import splits
from holdout_service.datasets import Layout
from holdout_service.vault.sealing import checks
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.checks.groups import check_groups, possible_groups
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.settings import SealSettings


def check_stored_split(
    stored: Stored,
    settings: SealSettings,
    test: LabelledRows,
    choices: Choices,
    questions: Questions,
) -> None:
    """Check the parts as a table whose test part came cut."""
    layout, train = test.labels.layout, stored.part("train", test.labels.layout)
    if not check_groups_across_parts(stored, settings, test, questions):
        check_groups(settings, layout, test.inputs, choices, questions, is_split=False)

    features = splits.without(test.features(), choices.drop)
    text = splits.prose_column(features) if settings.text is None else settings.text or None
    columns = splits.Columns(
        ids=layout.id_columns, text=text, time=settings.time, time_format=settings.time_format
    )
    table = pl.concat([train.inputs, test.inputs], how="vertical_relaxed")
    if not table.width:
        return
    # Groups were checked above. Here they only keep their column from counting as a target leak.
    grouped = train.labels.layout.model_copy(update={"group": layout.group})
    train = replace(train, labels=replace(train.labels, layout=grouped))
    units, found = splits.find_units(table, columns), Questions()
    checks.check_table(settings, train, test, columns, units, choices, found)

    questions.notes += [note for note in found.notes if note.code != "groups_not_kept"]
    for problem in found.problems:
        if problem.code == "test_part_overlaps":  # Those training rows are out, with their labels.
            keep = [
                replace(option, effect=f"to an amendment {option.effect}")
                for option in problem.options
                if option.name == "keep"
            ]
            questions.note("rows_in_training", problem.message, *keep)
        elif problem.code != "groups_not_kept":
            options = tuple(option for option in problem.options if option.name != "time")
            questions.problems.append(replace(problem, options=options))


def check_groups_across_parts(
    stored: Stored, settings: SealSettings, test: LabelledRows, questions: Questions
) -> bool:
    """Note and return whether the test rows share a group, or its like, with train or dev."""
    layout, served = test.labels.layout, test.inputs
    if settings.group is False or (settings.time and not layout.group) or not served.width:
        return False
    others = [stored.parts[name] for name in ("train", "dev") if name in stored.parts]
    rest = pl.concat([part[served.columns] for part in others], how="vertical_relaxed")
    names = [layout.group] if layout.group else _recurring(rest, served, layout)
    for name in (name for name in names if name in served.columns):
        both = pl.concat([served[[name]], rest[[name]]], how="vertical_relaxed")
        keys = splits.group_keys(both.to_series())
        shared = int(keys[: len(served)].is_in(keys[len(served) :].drop_nulls().implode()).sum())
        if shared > most_leaked(len(served)):
            independent = Option("group", False, "to an amendment if the rows are independent")
            questions.note(
                "groups_in_training",
                f"{shared:,} of {len(served):,} test rows have a value of {name!r} that a training "
                "or dev row has too. If that is one person or document, a model can recognise it, "
                "and scores are too good.",
                *([] if layout.group else [independent]),
            )
            return True
    return False


def _recurring(rest: pl.DataFrame, served: pl.DataFrame, layout: Layout) -> list[str]:
    if layout.id_columns:  # A query has a row for each of its documents.
        rest = rest.unique(layout.id_columns, maintain_order=True)
    return possible_groups(pl.concat([rest, served], how="vertical_relaxed"), layout)
