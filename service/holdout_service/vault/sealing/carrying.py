"""What a new set takes over from the one that it replaces. What is given explicitly wins."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import select

from holdout.protocol.actions import Action, Role
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem, Refusal
from holdout_service.store.schema import Account, Entrant, TestSet
from holdout_service.tasks import find_metric
from holdout_service.vault.core.access import Access, Locked, no_such_set, peek
from holdout_service.vault.core.gates import carry_rule, present, why_rule_stays
from holdout_service.vault.core.roles import give_role, grants_on
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.subscriptions import carry_subscriptions
from holdout_service.vault.core.succession import latest_in_custody, replaced_set
from holdout_service.vault.sealing.preparation import Prepared
from holdout_service.vault.sealing.questions import Questions, Settings
from holdout_service.vault.sealing.settings import SealSettings

Steps = Callable[[Settings, Questions], Prepared]


def with_carried_settings(
    caller: Caller, steps: Steps[Settings], settings: Settings, questions: Questions
) -> Prepared:
    """Prepare a set that is scored as the replaced one was. Ask if the files do not allow it."""
    if not settings.replaces:
        return steps(settings, questions)
    # A copy, because the request itself is logged with the new set.
    with peek(replace(caller), settings.replaces, Action.LINK) as named:
        old = latest_in_custody(caller, named.session, named.test_set, named.now) or named
        scoring, slices = _scoring(old, settings), _slices(old, settings)
    try:
        return steps(_with(settings, scoring | slices), questions)
    except FileRefused as refusal:
        problems = list(refusal.problems)

    # A problem that goes away without what was taken over is of that one's making.
    suspects = [
        (scoring, slices, Option("leave_behind", "gate", "to seal it without that gate")),
        ({}, scoring, Option("leave_behind", "metrics", "to choose anew how it is scored")),
    ]
    unexplained = list(problems)
    for kept, suspect, way in suspects:
        if suspect and unexplained:
            left = _problem_codes(steps, _with(settings, kept))
            why = f"From {settings.replaces}, this set takes {_in_words(suspect)}."
            for problem in [problem for problem in unexplained if problem.code not in left]:
                problems[problems.index(problem)] = _asked(problem, why, way)
                unexplained.remove(problem)
    raise FileRefused(problems)


def _with(settings: Settings, carried: dict[str, Any]) -> Settings:
    return type(settings).model_validate(settings.model_dump(exclude_unset=True) | carried)


def _problem_codes(steps: Steps[Settings], settings: Settings) -> set[str]:
    questions = Questions()
    with questions.collect_refusal():
        steps(settings, questions)
    return {problem.code for problem in questions.problems}


def _asked(problem: Problem, why: str, way: Option) -> Problem:
    return replace(problem, message=f"{why} {problem.message}", options=(*problem.options, way))


def _scoring(old: Access, settings: SealSettings) -> dict[str, Any]:
    """Return the old metrics with all that defines them, as far as `settings` leave that open."""
    rules = rules_of(old.test_set)
    if "metrics" in settings.leave_behind or settings.task not in (None, rules.task):
        return {}
    try:
        given = {find_metric(name, rules.task).name for name in settings.metrics}
    except FileRefused:  # They are another task's.
        return {}
    # A probability means the same on both sets only if their positive class is the same.
    carried: dict[str, Any] = {"task": rules.task, "positive": rules.positive}
    if given <= set(rules.metrics):
        carried |= {"metrics": rules.metrics, **rules.task_options}
    return {
        name: value
        for name, value in carried.items()
        if value is not None and getattr(settings, name) in (None, ())
    }


def _slices(old: Access, settings: SealSettings) -> dict[str, Any]:
    """Return the old slices if the gate tests them. Only an amendment could add them later."""
    rule = present(old, Action.SET_GATE)
    is_needed = rule and rule.body["each_slice"] and "gate" not in settings.leave_behind
    if not is_needed or settings.slices or settings.competition:
        return {}
    return {"slices": rules_of(old.test_set).columns.slices}


def _in_words(carried: dict[str, Any]) -> str:
    """
    >>> _in_words({"task": "binary", "metrics": ["roc_auc", "f1"]})
    'its task (binary) and its metrics (roc_auc, f1)'
    """
    return listing(_phrases(carried), len(carried))


def _phrases(carried: dict[str, Any]) -> list[str]:
    phrases = []
    for name, value in carried.items():
        what = "positive class" if name == "positive" else name.replace("_", " ")
        shown = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        phrases.append(f"its {what} ({shown})")
    return phrases


def carry_over(new: Locked, settings: SealSettings) -> None:
    """Give a stored set the replaced one's roles, gate and notices, and note all that it took.

    `new` holds the locks of the vault and of both sets.
    """
    if not settings.replaces:
        return
    if (old := replaced_set(new)) is None:  # The caller lost it while the files were read.
        raise no_such_set(settings.replaces)
    test_set, notes = new.test_set, []
    taken = _phrases(_scoring(old, settings) | _slices(old, settings))

    if "roles" not in settings.leave_behind:
        if old.test_set.is_competition == test_set.is_competition:
            taken += _carry_roles(old, new)
        else:  # Rivals would see each other's work, or colleagues would be made rivals.
            message = "No role was taken over, since only one of the two sets is a competition."
            notes.append(Note("not_carried", message))
    if "gate" not in settings.leave_behind:
        if carry_rule(old, new):
            taken.append("its gate")
        elif note := why_rule_stays(present(old, Action.SET_GATE), test_set):
            notes.append(note)
    # After the roles: a subscriber needs one.
    if "notices" not in settings.leave_behind and (count := carry_subscriptions(old.test_set, new)):
        taken.append(f"{counted(count, 'subscription')} to notices")

    if taken:
        notes.insert(
            0, Note("carried", f"From the replaced set it took {listing(taken, len(taken))}.")
        )
    test_set.warnings = [*test_set.warnings, *map(asdict, notes)]


def _carry_roles(old: Access, new: Locked) -> list[str]:
    """Grant the old roles, and return words for them. They name nobody: reports may be blind."""
    session, passed_over = new.session, _passed_over(old.test_set, new)
    holders = defaultdict(list)
    for account, role in grants_on(session, old.test_set):
        is_sealers = (account.name, role) == (new.caller.name, Role.CUSTODIAN)
        if not (is_sealers or account.is_disabled or account.name in passed_over):
            holders[role].append(account)
    try:
        for role, accounts in holders.items():
            give_role(new.tx, new.test_set, accounts, role)
    except Refusal as refusal:
        refusal.members["options"] = [Option("leave_behind", "roles", "to grant them yourself")]
        raise
    counts = ", ".join(counted(len(accounts), role) for role, accounts in holders.items())
    return [f"its roles ({counts})"] if holders else []


def _passed_over(old: TestSet, new: Locked) -> set[str]:
    """Return the disqualified, and the vault's own runner, which comes with the first job."""
    barred = select(Entrant.name).filter_by(test_set_id=old.id)
    barred = barred.where(Entrant.disqualified_for.is_not(None))
    return set(
        new.session.scalars(barred.union(select(Account.name).where(Account.runs_every_set)))
    )
