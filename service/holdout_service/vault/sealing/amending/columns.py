"""A successor's group and slices, and today's checks at sealing on what a set serves."""

from dataclasses import replace

import polars as pl

from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout_service import datasets, splits
from holdout_service.datasets import Labels, Table
from holdout_service.datasets.sealing.details import number_groups, read_groups
from holdout_service.messages import refused
from holdout_service.metrics.support import unit_count
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import quoted
from holdout_service.vault.sealing import target_leaks as giveaways
from holdout_service.vault.sealing.amending.settings import RuleChanges
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.hiding import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.recurring import check_recurring, recurring_columns
from holdout_service.vault.sealing.splitting.checks import check_table
from holdout_service.vault.sealing.splitting.labelled_rows import LabelledRows
from holdout_service.vault.sealing.splitting.settings import SplitSettings


def known_columns(labels: Labels, served: pl.DataFrame) -> Table:
    """All that the vault kept beside the labels: ids, inputs, slices and the group."""
    answers, group = labels.answers, labels.layout.group
    of_group = {group: answers.group_values} if group and answers.group_values is not None else {}
    return Table.of_rows(pl.DataFrame(answers.slices | of_group | served.to_dict()))


def column_of(known: Table, name: str) -> str:
    if not known.find(name):
        kept = known.describe(known.frame.columns) or "none but its labels"
        message = f"The set has no column {quoted([name])}. It kept {kept}."
        raise refused("missing_column", message)
    return known.column(name)


def listed_columns(known: Table, names: tuple[str, ...]) -> list[str]:
    parts = (part for name in names for part in ([name] if known.find(name) else name.split(",")))
    return list(dict.fromkeys(column_of(known, part.strip()) for part in parts))


def with_roles(labels: Labels, known: Table, changes: RuleChanges, questions: Questions) -> Labels:
    """The labels with the group and the slices that were asked for."""
    answers, group = labels.answers, labels.layout.group
    slices, values = answers.slices, answers.group_values
    if changes.slices is not None:
        slices = {
            name: slices[name] if name in slices else as_text(known.frame[name])
            for name in listed_columns(known, changes.slices)
        }
    if changes.group is False:
        group, values = None, None
    elif changes.group:
        group, findings = column_of(known, changes.group), known.findings()
        findings.lines = replace(findings.lines, are_secret=True)  # They are no file's.
        values = read_groups(known, group, findings)
        findings.settle()

    truth = replace(answers.truth, groups=None if values is None else number_groups(values))
    if changes.group is None and unit_count(truth) != unit_count(answers.truth):
        questions.ask(
            "group_spellings",
            f"Values of {group!r} that differ only in case count as different groups.",
            Option("group", group, "to count them as one"),
        )
    return replace(
        labels,
        layout=labels.layout.model_copy(update={"group": group, "slices": tuple(slices)}),
        answers=replace(answers, truth=truth, slices=slices, group_values=values),
    )


def check_sealed(
    settings: SplitSettings,
    labels: Labels,
    served: pl.DataFrame,
    choices: Choices,
    questions: Questions,
) -> None:
    known = known_columns(labels, served).frame
    check_recurring(settings, labels.layout, known, choices, questions, is_split=False)
    rows = giveaways.rows_of(labels, served, settings.time, settings.time_format, known)
    giveaways.check_giveaways(giveaways.target_giveaways(rows), rows, choices, questions)


def check_split(
    stored: Stored,
    settings: SplitSettings,
    labels: Labels,
    served: pl.DataFrame,
    choices: Choices,
    questions: Questions,
) -> None:
    """The parts stand, so they are checked as a table whose test part came cut."""
    layout, train = labels.layout, stored.part("train", labels.layout)
    if not check_groups(stored, settings, labels, served, questions):
        check_recurring(settings, layout, served, choices, questions, is_split=False)

    features = pl.DataFrame([served[name] for name in choices.features(layout, served)])
    text = splits.prose_column(features) if settings.text is None else settings.text or None
    columns = splits.Columns(
        ids=layout.id_columns, text=text, time=settings.time, time_format=settings.time_format
    )
    table = pl.concat([train.inputs, served], how="vertical_relaxed")
    if not table.width:
        return
    found, test = Questions(), LabelledRows(labels, served, train.table)
    # Groups were checked above. Here they only keep their column from counting as a giveaway.
    grouped = train.labels.layout.model_copy(update={"group": layout.group})
    train = replace(train, labels=replace(train.labels, layout=grouped))
    check_table(settings, train, test, columns, splits.find_units(table, columns), choices, found)

    questions.notes += [note for note in found.notes if note.code != "groups_not_kept"]
    for problem in found.problems:
        if problem.code == "test_part_overlaps":  # Those training rows are out, with their labels.
            kept = [
                replace(option, effect=f"to an amendment {option.effect}")
                for option in problem.options
                if option.name == "keep"
            ]
            questions.note("rows_in_training", problem.message, *kept)
        elif problem.code != "groups_not_kept":
            ways = tuple(option for option in problem.options if option.name != "time")
            questions.problems.append(replace(problem, options=ways))


def check_groups(
    stored: Stored,
    settings: SplitSettings,
    labels: Labels,
    served: pl.DataFrame,
    questions: Questions,
) -> bool:
    """Whether the test rows share a group, or what is named like one, with train or dev."""
    layout, others = labels.layout, [stored.parts[p] for p in ("train", "dev") if p in stored.parts]
    if settings.group is False or (settings.time and not layout.group) or not served.width:
        return False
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


def _recurring(rest: pl.DataFrame, served: pl.DataFrame, layout: datasets.Layout) -> list[str]:
    if layout.id_columns:  # A query has a row for each of its documents.
        rest = rest.unique(layout.id_columns, maintain_order=True)
    own_id = layout.id_columns if len(layout.id_columns) == 1 else ()
    found = recurring_columns(pl.concat([rest, served], how="vertical_relaxed"))
    return [name for name in found if name not in own_id]
