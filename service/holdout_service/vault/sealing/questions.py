"""Gathering every open question of a seal, a split or an amendment into one refusal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from holdout.protocol.options import Option, answered
from holdout_service.messages import FileRefused, Note, Problem
from holdout_service.vault.sealing.settings import SealSettings

Settings = TypeVar("Settings", bound=SealSettings)
Result = TypeVar("Result")


# Each trial reads the files again.
_MOST_TRIALS = 8
# No answer is tried for these settings: it would raise nothing new, or change every later question.
_NOT_TRIED = frozenset({"drop", "keep", "text", "target", "id"})
# What lets the reading go on where a question cannot list its answers.
_STAND_INS: dict[str, dict[str, Any]] = {"positive": {"positive": None, "metrics": ("accuracy",)}}


@dataclass
class Questions:
    """What the checks found: open questions and faults, and notes on what has been settled."""

    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def ask(self, code: str, message: str, *options: Option) -> None:
        self.problems.append(Problem(code, message, options=options))

    def note(self, code: str, message: str, *options: Option) -> None:
        self.notes.append(Note(code, message, options))

    @contextmanager
    def collect_refusal(self) -> Iterator[None]:
        """Record a step's refusal and go on, so that later questions come in the same reply."""
        try:
            yield
        except FileRefused as refusal:
            self.problems += [each for each in refusal.problems if each not in self.problems]

    def refuse_if_open(self) -> None:
        if self.problems:
            raise FileRefused(self.problems)


def ask_once(settings: Settings, steps: Callable[[Settings, Questions], Result]) -> Result:
    """Return what `steps` make, or refuse with their questions and all that would follow.

    A question about how to read a file stops the reading. So it is answered on trial, and the
    files are read again to find the later ones. Nothing that a trial makes is kept.
    """
    try:
        return _attempt(settings, steps)
    except FileRefused as refusal:
        problems = latest = list(refusal.problems)
    choice = 0
    for _ in range(_MOST_TRIALS):
        if (trial := _answered_on_trial(settings, latest, choice)) is None:
            break
        try:
            _attempt(trial, steps)
            break
        except FileRefused as refusal:
            found = [problem for problem in refusal.problems if _is_question(problem)]
        # A fault may be the trial answer's own, and is left for the real one to meet.
        if not found:
            choice += 1
            continue
        asked = set(map(_subject, problems))
        problems = problems + [problem for problem in found if _subject(problem) not in asked]
        settings, latest, choice = trial, found, 0
    raise FileRefused(problems)


def _attempt(settings: Settings, steps: Callable[[Settings, Questions], Result]) -> Result:
    questions = Questions()
    with questions.collect_refusal():
        result = steps(settings, questions)
    questions.refuse_if_open()
    return result


def _subject(problem: Problem) -> tuple[str, Any]:
    dropped = [option.value for option in problem.options if option.name == "drop"]
    return problem.code, tuple(dropped)


def _is_question(problem: Problem) -> bool:
    return problem.is_question and problem.code != "impossible_split"


def _answered_on_trial(settings: Settings, problems: list[Problem], choice: int) -> Settings | None:
    """Give each question its answer number `choice`. None if that changes nothing."""
    given = settings.model_dump(exclude_unset=True)
    for problem in filter(_is_question, problems):
        for answer in problem.options[choice : choice + 1]:
            if answer.value is None:
                given |= _STAND_INS.get(answer.name, {})
            elif answer.name not in _NOT_TRIED:
                given = answered(given, [answer])
    try:
        trial = type(settings).model_validate(given)
    except ValidationError:
        return None
    return None if trial == settings else trial
