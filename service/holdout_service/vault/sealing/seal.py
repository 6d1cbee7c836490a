"""Sealing: labels go in, and stay in."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from holdout.protocol.actions import Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.store.keys import fingerprint
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.core.overview import Sealed, describe
from holdout_service.vault.core.state import require_dates_in_order
from holdout_service.vault.sealing import replacing
from holdout_service.vault.sealing.creation import create, draft, keep_contents
from holdout_service.vault.sealing.files import read_files
from holdout_service.vault.sealing.hiding import Choices, as_served, neutral_ids
from holdout_service.vault.sealing.preparation import Prepared, prepare_labels
from holdout_service.vault.sealing.private_column import check_private_column
from holdout_service.vault.sealing.questions import Questions, asking_once
from holdout_service.vault.sealing.recurring import check_recurring
from holdout_service.vault.sealing.retries import is_retry, replay, request_fingerprint
from holdout_service.vault.sealing.settings import SealSettings
from holdout_service.vault.sealing.target_leaks import check_giveaways, rows_of, target_giveaways


def seal(caller: Caller, settings: SealSettings, labels: bytes, inputs: bytes | None) -> Sealed:
    files = [labels, inputs]
    return seal_once(caller, settings, files, lambda: prepare(caller, settings, labels, inputs))


def prepare(
    caller: Caller, settings: SealSettings, labels: bytes, inputs: bytes | None
) -> Prepared:
    """All of a seal that needs no lock."""
    return asking_once(settings, partial(_prepare, caller, labels, inputs))


def _prepare(
    caller: Caller,
    labels_file: bytes,
    inputs_file: bytes | None,
    settings: SealSettings,
    questions: Questions,
) -> Prepared:
    # 1. Read.
    files = read_files(settings, labels_file, inputs_file, caller.runtime.limits)
    labels, inputs, layout = files.labels, files.inputs, files.labels.layout
    known = labels.ids.frame() if inputs is None else inputs
    choices = Choices.of(settings, layout, *files.tables())
    questions.notes += [*files.notes, *choices.notes(layout, inputs)]

    # 2. Check.
    check_private_column(settings, labels, choices, questions)
    all_columns, time = files.all_columns(), input_column(known, settings.time)
    rows = rows_of(labels, inputs, time, settings.time_format, all_columns)
    check_recurring(
        settings, layout, all_columns, choices, questions, is_split=False, targets=rows.targets
    )
    check_giveaways(target_giveaways(rows), rows, choices, questions)
    replaced = None
    if settings.replaces:
        replaced = replacing.compare(caller, settings.replaces, labels, inputs)
        fresh = replacing.fresh_rows(replaced, choices)
        replacing.check_fresh(replaced, fresh, choices, questions)
        labels, known = labels.take(fresh), known[fresh] if known.width else known

    # 3. Hide what was dropped.
    neutral = None
    if choices.replaces_ids(layout):
        key = caller.runtime.fingerprint_key
        neutral = neutral_ids(
            len(labels.ids), fingerprint(key, "ids", caller.name, labels.digest())
        )
    served, known = as_served(labels, known, choices, neutral)

    has_inputs = inputs is not None and known.width > 0
    return replace(
        prepare_labels(caller, settings, served, known if has_inputs else None, questions.notes),
        decisions=choices.decisions(settings),
        former_ids=None if neutral is None else labels.ids,
        drawn_from=labels,
        replaces_id=replaced.id if replaced else None,
    )


def seal_once(
    caller: Caller,
    settings: SealSettings,
    files: Sequence[bytes | None],
    make: Callable[[], Prepared],
) -> Sealed:
    """Seal what `make` makes of `files`, unless this very request has been sealed before."""
    caller.require_whole_vault()
    request = request_fingerprint(caller, settings, files)
    with caller.runtime.database.read() as session:
        is_repeat = is_retry(session, settings.name, request)
    if is_repeat:
        return replay(caller, settings.name)

    require_dates_in_order(settings.opens_at, settings.closes_at, caller.runtime.clock())
    prepared = make()
    test_set = draft(caller, settings, prepared)
    # The vault's own lock guards the names.
    with caller.locked() as tx:
        is_repeat = is_retry(tx.session, settings.name, request)
        tx.log({"test_set": settings.name}, outcome=Outcome.REPLAYED if is_repeat else Outcome.OK)
        if not is_repeat:
            access = create(tx, test_set, request, partial(keep_contents, prepared))
            return Sealed(**dict(describe(access)), replayed=False)
    return replay(caller, settings.name)
