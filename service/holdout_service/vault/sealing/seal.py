"""Sealing: labels go in, and stay in."""

from dataclasses import replace
from functools import partial

from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Table
from holdout_service.store.keys import fingerprint
from holdout_service.vault.core.overview import Sealed
from holdout_service.vault.sealing import checks
from holdout_service.vault.sealing.checks import overlap
from holdout_service.vault.sealing.checks.hidden import settle_hiding
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.creation import create_once
from holdout_service.vault.sealing.histories import history_task, prepare_with_history
from holdout_service.vault.sealing.preparation import Prepared, prepare
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.reading import columns_of, read_for_seal
from holdout_service.vault.sealing.row_files import attach_files
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.sent_files import Sent
from holdout_service.vault.sealing.serving import neutral_ids, serve
from holdout_service.vault.sealing.settings import SealSettings


def seal(
    caller: Caller,
    settings: SealSettings,
    labels: bytes,
    inputs: bytes | None,
    examples: bytes | None = None,
    files: bytes | None = None,
    history: bytes | None = None,
) -> Sealed:
    steps = partial(prepare_seal, caller, Sent(caller, files), labels, inputs, examples, history)
    beside = [*filter(None, [examples, files]), *([None, history] if history else [])]
    return create_once(caller, settings, [labels, inputs, *beside], steps)


def prepare_seal(
    caller: Caller,
    sent: Sent,
    labels_file: bytes,
    inputs_file: bytes | None,
    examples_file: bytes | None,
    history_file: bytes | None,
    settings: SealSettings,
    questions: Questions,
) -> Prepared:
    """Do all of a seal that needs no lock."""
    history = [] if history_file is None else [history_file]
    if task := history_task(settings, has_history=bool(history)):
        return prepare_with_history(
            caller,
            sent,
            task,
            settings,
            questions,
            history,
            labels_file,
            examples_file,
            inputs_file,
        )

    # 1. Read.
    sources = sent.for_seal(settings, labels_file, inputs_file)
    labels, inputs, table, notes = read_for_seal(
        sources.settings, sources.data[0], sources.other, caller.runtime.limits, sources.images
    )
    rows = LabelledRows(labels, labels.ids.frame() if inputs is None else inputs, table)
    searched = [table] if inputs is None else [Table.of_rows(inputs), table]
    choices = Choices.of(settings, labels.layout, *searched)
    files = None
    if sources.has_files:
        (rows,), choices, files = attach_files(sent, [rows], choices, questions)
        if {*columns_of(rows.labels.layout), *rows.inputs.columns} >= {*rows.table.frame.columns}:
            notes = [note for note in notes if note.code != "columns_unused"]
    questions.notes += [*sources.notes, *notes, *choices.notes(rows.labels.layout, rows.inputs)]

    # 2. Check.
    checks.check_test_rows(settings, rows, rows.all_columns(), choices, questions)
    replaced = None
    if settings.replaces:
        replaced = overlap.compare_with_replaced(caller, settings.replaces, rows)
        fresh = overlap.fresh_rows(replaced, choices)
        overlap.check_fresh(replaced, fresh, choices, questions)
        rows = rows.take(fresh)

    # 3. Leave out what was dropped.
    neutral = {}
    if choices.replaces_ids(rows.labels.layout):
        key = caller.runtime.fingerprint_key
        secret = fingerprint(key, "ids", caller.name, rows.labels.digest())
        neutral["test"] = neutral_ids(len(rows), secret)
    tables = serve({"test": rows}, choices, neutral, has_inputs=inputs is not None or bool(files))
    tables = replace(tables, files=files)
    tables = settle_hiding(caller, settings, tables, examples_file, choices, questions)

    # 4. Add the private rows, the metrics and the warnings.
    return prepare(
        caller,
        settings,
        tables,
        questions.notes,
        decisions=choices.decisions(settings),
        source=rows.labels,
        replaces_id=replaced.id if replaced else None,
    )
