"""All of an amendment that needs no lock: its questions, and the successor that it would make."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Labels
from holdout_service.messages import Note, refused
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Entry, Look, TestSet
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.core.contents import stored_predictions
from holdout_service.vault.core.faults import LASTING, current_warnings, faults_of
from holdout_service.vault.core.gates import present, why_rule_stays
from holdout_service.vault.core.lineage import lineage, require_latest, sealers_of
from holdout_service.vault.core.rules import changes_between
from holdout_service.vault.sealing.amending.attempts import admit_corrections
from holdout_service.vault.sealing.amending.corrections import Corrections, apply_corrections
from holdout_service.vault.sealing.amending.examination import examine
from holdout_service.vault.sealing.amending.inheriting import copy_of
from holdout_service.vault.sealing.amending.predictions import (
    Converter,
    check_predictions,
    class_of_scores,
)
from holdout_service.vault.sealing.amending.revising import Revised, prepare_successor, revise
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.fingerprints import labels_fingerprint
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.serving import Tables
from holdout_service.vault.sealing.settings import AmendSettings

_FETCHES = (Action.FETCH_INPUTS, Action.FETCH_TEMPLATE, Action.FETCH_TRAIN, Action.FETCH_DEV)
_OWN_NOTES = ("amended", "not_carried", "notices_stopped")  # A successor does not repeat them.


@dataclass(frozen=True, repr=False)
class Draft:
    old: TestSet
    columns: dict[str, Any]  # those of the successor's row that the amendment settles
    tables: Tables
    converter: Converter
    looks: list[Look]
    unscored: int  # of those looks
    dropped: tuple[str, ...]
    corrections: Corrections | None
    files_left: int | None

    @property
    def successor(self) -> TestSet:
        return self.successor_of(self.old)

    def successor_of(self, old: TestSet) -> TestSet:
        """Pass `old` as it is by now: its dates and budget may have changed since it was read."""
        return copy_of(
            old,
            **self.columns,
            looks=old.looks + old.extra_looks,
            archived_at=None,
            extra_looks=0,
            amends_id=old.id,
            is_linked=True,
            closed_at=None,
            revealed_at=None,
            retired_at=None,
        )


def draft_successor(
    caller: Caller, name: str, settings: AmendSettings, fixes: bytes | None
) -> Draft:
    # 1. Open the set.
    examine(caller, name)
    with peek(caller, name, caller.action) as access:
        require_latest(access)
        old, stored = access.test_set, Stored.of(access)
        looks = list(access.session.scalars(select(Look).where(Look.test_set_id == old.id)))
        sealers = {caller.name, *sealers_of(access.session, old)}
        fetchers, rule = _fetchers(access) - sealers, present(access, Action.SET_GATE)

    # 2. Ask all questions. None of them depends on how the file and the labels differ.
    questions = Questions()
    revised, corrections = _revise_and_correct(caller, stored, settings, fixes, questions)
    labels = revised.rows.labels
    scores_for = class_of_scores(settings, labels.layout, questions)
    converter = Converter(
        stored.labels.layout,
        labels.layout,
        labels.answers,
        labels.source_rows,
        revised.class_map,
        scores_for,
    )
    predictions = (stored_predictions(caller, old, look) for look in looks)
    unscored = check_predictions(converter, predictions, settings, questions)
    questions.refuse_if_open()

    # 3. Compare the corrections with the labels.
    files_left = None
    if corrections:
        files_left = admit_corrections(replace(caller), name, corrections)
        _require_change(corrections, questions)

    # 4. Prepare what is stored.
    key, dropped = caller.runtime.fingerprint_key, revised.choices.drop
    prepared = prepare_successor(stored, revised, settings, fingerprint(key, "ids", old.id))
    if dropped and fetchers:
        questions.notes.append(_rows_served(dropped, len(fetchers)))
    added = [note for note in (*questions.notes, *prepared.warnings) if note.code not in LASTING]
    earlier = [note for note in current_warnings(old, dropped) if note["code"] not in _OWN_NOTES]
    faults = _lasting_faults(old, settings, revised.choices, questions.notes)
    columns: dict[str, Any] = prepared.columns() | {
        "name": settings.name,
        # Bound to all who gave labels, or one of them could seal a guess at the others'.
        "labels_fingerprint": labels_fingerprint(key, "\n".join(sorted(sealers)), labels.digest()),
        "warnings": [*earlier, *(asdict(note) for note in dict.fromkeys(added))],
        "faults": [asdict(fault) for fault in faults],
    }
    draft = Draft(
        old, columns, prepared.tables, converter, looks, unscored, dropped, corrections, files_left
    )
    if note := why_rule_stays(rule, draft.successor):
        columns["warnings"].append(asdict(note))
    # To keep a setting that the vault doubts is a decision too.
    settled = {fault.code for fault in faults_of(old)} - {fault.code for fault in faults}
    if not (corrections or changes_between(old, draft.successor) or settled):
        raise refused(
            "nothing_changes",
            f"{name} has these settings already. Give another, or a file of corrected labels.",
        )
    return draft


def _revise_and_correct(
    caller: Caller,
    stored: Stored,
    settings: AmendSettings,
    fixes: bytes | None,
    questions: Questions,
) -> tuple[Revised, Corrections | None]:
    """Corrections may use a class that is new, or rescue a row that would go as unlabelled."""
    layout = stored.labels.layout
    others = (*stored.test_set.tables.get("inputs", ()), *layout.slices)
    others += tuple(filter(None, (layout.group, layout.weight, layout.private)))

    def correct(labels: Labels) -> Corrections | None:
        if fixes is not None:
            with questions.collect_refusal():
                options, limits = settings.file_options(), caller.runtime.limits
                return apply_corrections(labels, fixes, options, limits, stored.former_ids, others)
        return None

    if settings.drop_unlabelled and settings.classes:
        corrections = correct(stored.labels)
        mended = replace(stored, labels=corrections.labels) if corrections else stored
        return revise(mended, settings, questions), corrections
    revised = revise(stored, settings, questions)
    corrections = correct(revised.rows.labels)
    return revised.with_labels(corrections.labels) if corrections else revised, corrections


def _require_change(corrections: Corrections, questions: Questions) -> None:
    rows = counted(corrections.rows, "row")
    if not corrections.changed:
        raise refused(
            "nothing_changes",
            f"The file changes no label: the set has the same in its {rows} already. It was read "
            f"from {listing(map(repr, corrections.columns))}.",
            options=[Option("target", None, "to read the right labels from another column")],
        )
    questions.notes += corrections.labels.notes
    questions.note("amended", f"The label changed in {corrections.changed:,} of the file's {rows}.")


def _fetchers(access: Access) -> set[str]:
    """Return the users who have downloaded rows of any version."""
    versions = [version.id for version in lineage(access.session, access.test_set)]
    fetches = Entry.log_id.in_(versions), Entry.action.in_(_FETCHES), Entry.outcome == Outcome.OK
    return set(filter(None, access.session.scalars(select(Entry.actor).where(*fetches).distinct())))


def _rows_served(dropped: tuple[str, ...], people: int) -> Note:
    return Note(
        "rows_served",
        f"Before {listing(map(repr, dropped), 20)} was dropped, {counted(people, 'user')} had "
        "downloaded rows of this set, and can still read from them what it told.",
    )


def _lasting_faults(
    old: TestSet, settings: AmendSettings, choices: Choices, found: list[Note]
) -> list[Note]:
    """Return the faults that no amendment mends, but for those that this one accepts."""
    answers = {("group", settings.group), *(("keep", name) for name in choices.keep)}
    inherited = [
        fault
        for fault in faults_of(old)
        if not any((option.name, option.value) in answers for option in fault.options)
    ]
    return list({note.code: note for note in (*inherited, *found) if note.code in LASTING}.values())
